"""Score real rooms beside the seed recipes, or fit the object model to them."""

import argparse
import json
from collections.abc import Collection, Sequence
from dataclasses import asdict
from pathlib import Path

import numpy as np

from benchmark import baselines
from benchmark.accuracy import load_ground_truth, print_table
from benchmark.real.contact_sheet import draw_contact_sheet
from benchmark.real.model_fitting import TrainingScene, fit_object_model
from benchmark.real.rooms import Room, create_training_scene, find_rooms, load_label_rules
from benchmark.runtime import CachingRuntime
from benchmark.scenes import BenchmarkCase
from benchmark.seed_vision import CONFIG, SeedVision
from xiao_hei_vln.config import Config, load_config, parse_assignment
from xiao_hei_vln.evaluation.label_synonyms import LabelRules
from xiao_hei_vln.evaluation.metrics import SceneMatching, compute_scores
from xiao_hei_vln.evaluation.recall_funnel import analyze_misses
from xiao_hei_vln.graph.model import SceneObject
from xiao_hei_vln.graph.serialization import serialize_graph
from xiao_hei_vln.objects.scoring import MODEL_PATH
from xiao_hei_vln.persistence.detection_log import DETECTION_LOG_FILENAME
from xiao_hei_vln.persistence.run_directory import write_files
from xiao_hei_vln.pipeline.pipeline import Pipeline
from xiao_hei_vln.pipeline.replay import ReplayResult, replay_bag
from xiao_hei_vln.vision.frontend import VisionFrontend

COLUMNS = "objects recall precision known_precision strict_f1 map_25 points duplicates".split()
HIGH_SCORE = 0.8
# Examples of classes that a detector lacks, and of triangulated tracks. A run without a range
# sensor halves the spacing, so doubling it keeps the keyframes whose model outputs are cached.
FIT_VARIANTS = (
    {"detector.name": "detr"},
    {"topics.scan": "", "topics.depth": [], "views.spacing": 2 * CONFIG.views.spacing},
)
Results = dict[str, dict[str, SceneMatching]]  # by system, then by room


class RoomBenchmark:
    """Replays rooms with one configuration, and scores them by `rules`."""

    def __init__(self, config: Config, rules: LabelRules) -> None:
        self._config, self._rules = config, rules
        self._frontend = VisionFrontend(config, CachingRuntime(config.models))
        self.results: Results = {}

    def replay_room(self, room: Room) -> ReplayResult:
        """Replay `room`, with the topics of its `config.yaml` if it has one."""
        config = self._config
        if (path := room.bag_path.with_name("config.yaml")).exists():
            config = config.with_overrides({"topics": load_config(path).topics.model_dump()})
        return replay_bag(room.bag_path, config, load_frontend=lambda _: self._frontend)

    def add_result(self, system: str, room: Room, objects: Sequence[SceneObject]) -> SceneMatching:
        """Match the `objects` that `system` found in `room`, and keep the matching."""
        matching = SceneMatching(objects, room.true_objects, self._rules)
        self.results.setdefault(system, {})[room.name] = matching
        return matching

    def score_product(self, room: Room, directory: Path) -> None:
        """Score this product; write its graph, funnel and contact sheet to `directory`."""
        result = self.replay_room(room)
        graph = result.snapshot.graph
        files = {
            "graph.json": serialize_graph(graph).encode(),
            "settings.yaml": result.config.to_yaml().encode(),
            DETECTION_LOG_FILENAME: result.pipeline.export_detection_log().to_json(),
        }
        write_files(directory, files, keep_backup=False)
        funnel = analyze_misses(graph, room.true_objects, directory, room.bag_path, self._rules)
        (directory / "funnel.json").write_text(json.dumps(funnel, indent=1))
        matching = self.add_result("xiao_hei_vln", room, graph.objects)
        draw_contact_sheet(matching, result.snapshot.crops).save(directory / "contact_sheet.png")

    def score_seed_recipes(self, room: Room) -> None:
        """Score recipes A and B, on the same keyframes and model outputs as the product."""
        vision = SeedVision(self._frontend)
        points = baselines.collect_masked_points(room.bag_path, vision)
        for name, recipe in (("seed A", baselines.RECIPE_A), ("seed B", baselines.RECIPE_B)):
            objects = baselines.run_recipe(recipe, points, vision, room.true_objects, self._rules)
            self.add_result(name, room, objects)

    def create_training_scene(self, room: Room) -> tuple[Pipeline, TrainingScene]:
        """Replay `room`; return its pipeline, and its tracks with its truth."""
        pipeline = self.replay_room(room).pipeline
        rules = LabelRules() if room.is_rendered else self._rules
        return pipeline, create_training_scene(pipeline, room, rules)

    def fit_model(self, rooms: Sequence[Room], variant_names: Collection[str]) -> None:
        """Score each real room with a model fitted without it; then write the model of all `rooms`.

        Rooms in `variant_names` are also replayed with each of `FIT_VARIANTS`.
        """
        runs = [(room, *self.create_training_scene(room)) for room in rooms]
        scenes = [(room.name, scene) for room, _, scene in runs]
        if variant_rooms := [room for room in rooms if room.name in variant_names]:
            for overrides in FIT_VARIANTS:
                variant = RoomBenchmark(self._config.with_overrides(overrides), self._rules)
                scenes += [(r.name, variant.create_training_scene(r)[1]) for r in variant_rooms]
        for room, pipeline, _ in runs:
            if not room.is_rendered:
                other_scenes = [scene for name, scene in scenes if name != room.name]
                pipeline.set_object_model(fit_object_model(other_scenes))
                self.add_result("left out", room, pipeline.create_snapshot().graph.objects)
        model = fit_object_model([scene for _, scene in scenes])
        MODEL_PATH.write_text(json.dumps(asdict(model), indent=1) + "\n")


def print_results(results: Results) -> None:
    """Print each system's scores for each room, their mean, and the accuracy of high scores."""
    rows = []
    for system, matchings in results.items():
        scores = {name: compute_scores([matching]) for name, matching in matchings.items()}
        values = {name: [s[column] or 0 for column in COLUMNS] for name, s in scores.items()}
        values["mean"] = np.mean(list(values.values()), axis=0).tolist()
        rows += [
            [system, name, f"{row[0]:.0f}", *(f"{value:.2f}" for value in row[1:])]
            for name, row in values.items()
        ]
    print_table(f"system room {' '.join(COLUMNS)}", rows)
    system, matchings = next(iter(results.items()))
    outcomes = [
        outcome == "true"
        for m in matchings.values()
        for o, label, outcome in zip(m.objects, m.labels, m.outcomes, strict=True)
        if o.score >= HIGH_SCORE and label in m.true_labels
    ]
    print(f"\n{system}: {sum(outcomes)} of {len(outcomes)} with a score of {HIGH_SCORE} are true.")


def main() -> None:
    """Run the benchmark that the command line describes."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path, help="one subdirectory for each room")
    parser.add_argument("--rooms", nargs="+", default=[], metavar="NAME", help="default: all")
    parser.add_argument("--bag", default="bag", metavar="NAME", help="each room's bag")
    parser.add_argument("--label-map", type=Path, metavar="FILE", help="as for `xiao-hei eval`")
    parser.add_argument("--out", type=Path, default=Path("out/real"), metavar="DIR")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    parser.add_argument("--no-baselines", action="store_true", help="skip the seed recipes")
    parser.add_argument(
        "--fit", nargs="*", metavar="SCENE", help="refit the model, with these rendered scenes too"
    )
    parser.add_argument(
        "--fit-variants",
        nargs="+",
        default=[],
        metavar="NAME",
        help="rooms or scenes that also run with DETR, and without a range sensor",
    )
    arguments = parser.parse_args()
    rooms = find_rooms(arguments.directory, arguments.rooms, arguments.bag)
    if not rooms:
        parser.error(f"{arguments.directory} has no room with {arguments.bag} and an object list")
    config = CONFIG.with_overrides(dict(map(parse_assignment, arguments.set)))
    benchmark = RoomBenchmark(config, load_label_rules(arguments.label_map))
    if arguments.fit is not None:
        for name in arguments.fit:
            case = BenchmarkCase("tuning", name)
            rooms.append(
                Room(name, case.ensure_bag("clean"), load_ground_truth(case), is_rendered=True)
            )
        benchmark.fit_model(rooms, arguments.fit_variants)
    else:
        for room in rooms:
            benchmark.score_product(room, arguments.out / room.name)
            if not arguments.no_baselines:
                benchmark.score_seed_recipes(room)
    print_results(benchmark.results)


if __name__ == "__main__":
    main()
