"""Find trees, signs, poles and guardrails in outdoor lidar scans."""

import argparse
import signal
import sys
from collections import Counter
from pathlib import Path

from xiao_hei_vln.cli.tables import print_table


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the arguments of `survey` to `parser`."""
    parser.add_argument(
        "scans",
        type=Path,
        nargs="+",
        metavar="SCAN",
        help="LAS, LAZ or COPC, or a directory of them",
    )
    parser.add_argument("--out", type=Path, required=True, metavar="DIR")
    parser.add_argument(
        "--config", type=Path, metavar="FILE", help="a file in the format of settings.yaml"
    )
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")


def run(arguments: argparse.Namespace) -> None:
    """Classify `arguments.scans` into `arguments.out`, and print class counts and proxy metrics."""
    from xiao_hei_vln.config import parse_assignment
    from xiao_hei_vln.files import read_yaml_mapping
    from xiao_hei_vln.survey.settings import SurveyConfig

    config = SurveyConfig().with_overrides(
        read_yaml_mapping(arguments.config, keep_strings=True) if arguments.config else {}
    )
    config = config.with_overrides(dict(map(parse_assignment, arguments.set)))

    from tqdm.dask import TqdmCallback

    from xiao_hei_vln.evaluation.metrics import format_score
    from xiao_hei_vln.survey.point_classes import PointClass
    from xiao_hei_vln.survey.run import run_survey

    # The exception unwinds the run, which removes its scratch directory.
    previous_handler = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        with TqdmCallback(desc="tasks", delay=2, leave=False, disable=None):
            result = run_survey(arguments.scans, arguments.out, config)
    finally:
        signal.signal(signal.SIGTERM, previous_handler)
    labeling = result.labeling
    object_counts = Counter(scene_object.label for scene_object in labeling.objects)
    label_by_code = {int(point_class): point_class.label for point_class in PointClass}
    rows = [
        (
            code,
            label := label_by_code.get(code, "as input"),
            f"{count:,}",
            object_counts.pop(label, ""),
        )
        for code, count in enumerate(result.point_counts)
        if count
    ]
    # The remaining objects have a class that the point format cannot store.
    object_rows = [("", label, "", count) for label, count in object_counts.items()]
    print_table(("class", "kind", "points", "objects"), [*rows, *object_rows])
    print()
    print_table(
        ("gate metric", "value"),
        [(name, format_score(value)) for name, value in labeling.proxy_metrics.items()],
    )
    print()
    for warning in result.warnings:
        print(warning, file=sys.stderr)
    if result.backup_directory:
        print(f"The earlier result is kept in {result.backup_directory}.")
    print(f"Wrote graph.json, report.html, the inventory and the points to {arguments.out}.")
