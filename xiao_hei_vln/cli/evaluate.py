"""Score graphs against ground truth and, given a bag, report where objects were lost."""

import argparse
import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from xiao_hei_vln.cli.garbage_collection import suspend_garbage_collection
from xiao_hei_vln.cli.tables import print_table
from xiao_hei_vln.errors import UserError

if TYPE_CHECKING:
    from xiao_hei_vln.evaluation.label_synonyms import LabelRules
    from xiao_hei_vln.evaluation.matching import SceneMatching
    from xiao_hei_vln.graph.model import SceneGraph

_T = TypeVar("_T")
_VIEW_CURVE_METRICS = ("objects", "recall", "precision", "strict_f1", "count_error")
_SCENE_METRICS = ("truths", "objects", "recall", "precision", "strict_f1", "map_25", "map_50")
_MATCH_RULE_BY_METRIC = {
    **dict.fromkeys(("recall", "precision", "known_precision"), "centre within 1 m"),
    "map": "centre within 1 m; box size is ignored",
    "map_25": "IoU over 0.25",
    "map_50": "IoU over 0.5",
    "strict_f1": "centre within 0.3 m and IoU over 0.1",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the arguments of `eval` to `parser`."""
    parser.add_argument(
        "graphs",
        type=Path,
        nargs="+",
        metavar="graph",
        help="a run directory, a graph.json or a file of boxes; several are pooled",
    )
    scene_options = parser.add_argument_group(
        "per-scene options",
        "With several graphs, give each once for all or once per graph. "
        "In a FILE, {} stands for the graph's name.",
    )
    for option, description in {
        "--truth": "a graph, object list, CSV, KITTI labels, labelCloud JSON or ScanNet .npy",
        "--ignore": "boxes, in the truth's frame, inside which nothing is scored",
        "--calibration": "for KITTI labels (default: ../calib/ beside them)",
    }.items():
        scene_options.add_argument(
            option, action="append", required=option == "--truth", metavar="FILE", help=description
        )
    scene_options.add_argument(
        "--truth-pose",
        action="append",
        type=float,
        nargs=4,
        metavar=("X", "Y", "Z", "YAW"),
        help="the truth's frame in the graph's, in meters and radians",
    )
    parser.add_argument("--yaw-unit", choices=("radians", "degrees"), help="of the truth")
    parser.add_argument(
        "--label-map", type=Path, metavar="FILE", help="one comma-separated group of labels a line"
    )
    parser.add_argument("--no-synonyms", action="store_true", help="omit the built-in synonyms")
    for option, description in {"--classes": "score only", "--exclude": "do not score"}.items():
        parser.add_argument(
            option,
            action="extend",
            type=lambda text: [label.strip() for label in text.split(",") if label.strip()],
            metavar="A,B",
            help=f"{description} these classes",
        )
    parser.add_argument("--bag", type=Path, help="the run's bag, for the recall funnel")
    parser.add_argument("--json", action="store_true")


@suspend_garbage_collection()
def run(arguments: argparse.Namespace) -> None:
    """Print the pooled, per-class and per-scene scores and, with `--bag`, the recall funnel."""
    from xiao_hei_vln.evaluation.label_synonyms import LabelRules, load_label_map
    from xiao_hei_vln.evaluation.metrics import compute_class_scores, compute_scores

    if arguments.bag and len(arguments.graphs) > 1:
        raise UserError(f"--bag needs exactly one graph, got {len(arguments.graphs)}")
    rules = LabelRules(
        arguments.label_map and load_label_map(arguments.label_map),
        arguments.exclude or (),
        arguments.classes or None,
        use_synonyms=not arguments.no_synonyms,
    )
    graphs, scenes = zip(
        *(_load_scene(arguments, index, rules) for index in range(len(arguments.graphs))),
        strict=True,
    )
    class_scores = compute_class_scores(scenes)
    scores = compute_scores(scenes, class_scores)
    present_keys = {rules.get_class_key(name) for name in class_scores}
    absent_labels = [
        label for label in arguments.classes or () if rules.get_class_key(label) not in present_keys
    ]
    details: dict[str, Any] = {"classes": class_scores}
    if absent_labels:
        if not class_scores:
            raise UserError(f"--classes matches no scored object: {', '.join(absent_labels)}")
        details["absent_classes"] = absent_labels
    if len(scenes) > 1:
        details["scenes"] = [
            {"graph": str(path), **compute_scores([scene])}
            for path, scene in zip(arguments.graphs, scenes, strict=True)
        ]
    if arguments.bag:
        from xiao_hei_vln.evaluation.recall_funnel import analyze_misses

        path = arguments.graphs[0]
        run_directory = path if path.is_dir() else path.parent
        details |= analyze_misses(
            graphs[0], scenes[0].true_objects, run_directory, arguments.bag, rules
        )
    if arguments.json:
        print(json.dumps(scores | details))
    else:
        _print_report(scores, details)


def _load_scene(
    arguments: argparse.Namespace, index: int, rules: "LabelRules"
) -> tuple["SceneGraph", "SceneMatching"]:
    """Return the scored objects of the graph at `index`, as a graph and matched to its truth."""
    from dataclasses import replace

    from xiao_hei_vln.evaluation.box_files import align_boxes, check_length_units, load_box_file
    from xiao_hei_vln.evaluation.matching import SceneMatching, remove_ignored_objects

    path = arguments.graphs[index].absolute()
    name = path.name if path.is_dir() else path.parent.name if path.stem == "graph" else path.stem

    def get_paths(option: str) -> list[Path]:
        templates: list[str] = _get_scene_values(arguments, option, index)
        paths = (Path(template.replace("{}", name)) for template in templates)
        return list({path.resolve(): path for path in paths}.values())

    calibration_path = _get_single_value(get_paths("calibration"), "calibration")
    pose = _get_single_value(_get_scene_values(arguments, "truth-pose", index), "truth-pose")
    graph_file = load_box_file(arguments.graphs[index], calibration_path)
    truth_files, region_files = (
        [load_box_file(path, calibration_path, arguments.yaw_unit) for path in get_paths(option)]
        for option in ("truth", "ignore")
    )
    for truth_file in truth_files:
        check_length_units(truth_file, graph_file)
    true_objects, regions = (
        [item for box_file in box_files for item in align_boxes(box_file, graph_file, pose)]
        for box_files in (truth_files, region_files)
    )
    matching = SceneMatching(graph_file.graph.objects, true_objects, rules)
    if regions:
        matching = remove_ignored_objects(matching, [region.box for region in regions])
    return replace(graph_file.graph, objects=tuple(matching.objects)), matching


def _get_scene_values(arguments: argparse.Namespace, option: str, index: int) -> list[Any]:
    """Return the values of a per-scene `option` that apply to the graph at `index`."""
    values, graph_count = getattr(arguments, option.replace("-", "_")) or [], len(arguments.graphs)
    if graph_count == 1 or len(values) <= 1:
        return values
    if len(values) != graph_count:
        raise UserError(
            f"--{option} is given {len(values)} times for {graph_count} graphs; "
            "give it once, or once per graph"
        )
    return [values[index]]


def _get_single_value(values: Sequence[_T], option: str) -> _T | None:
    if len(values) > 1:
        raise UserError(f"--{option} is given {len(values)} times for one graph")
    return values[0] if values else None


def _print_report(scores: Mapping[str, float | None], details: dict[str, Any]) -> None:
    from xiao_hei_vln.evaluation.metrics import format_score

    def print_section(title: str, rows: Sequence[Mapping[str, Any]]) -> None:
        print(f"\n{title}")
        print_table(
            list(rows[0]) if rows else ["none"],
            (
                [cell if isinstance(cell, str) else format_score(cell) for cell in row.values()]
                for row in rows
            ),
        )

    print_table(
        ("metric", "value", "match rule"),
        (
            (name, format_score(value), _MATCH_RULE_BY_METRIC.get(name, ""))
            for name, value in scores.items()
        ),
    )
    print_section("Classes", [{"class": name} | row for name, row in details["classes"].items()])
    if "absent_classes" in details:
        print("\nClasses with no scored object:", ", ".join(details["absent_classes"]))
    if "scenes" in details:
        columns = ("graph", *_SCENE_METRICS)
        print_section(
            "Scenes", [{name: row[name] for name in columns} for row in details["scenes"]]
        )
    if "funnel" in details:
        print_section("The funnel", details["funnel"])
        print_section("Misses", details["misses"])
        print_section(
            "Requiring more views",
            [
                {"views": min_view_count} | {name: row[name] for name in _VIEW_CURVE_METRICS}
                for min_view_count, row in details["views"].items()
            ],
        )
        print("\nPrompts that never fired:", ", ".join(details["silent_prompts"]) or "none")
