"""Accuracy on simulated corridors, which have exact ground-truth labels."""

import tempfile
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from benchmark.survey.runs import run_survey
from benchmark.survey.scanner import PULSES_PER_METER, simulate_scan
from benchmark.survey.scoring import ConfusionCounts, print_markdown_table

VALIDATION_SEEDS = range(1000, 1012)  # the rules were designed on seeds 0 to 11


def report_corridor_accuracy(seeds: Iterable[int]) -> None:
    """Print precision, recall, F1 and confusion rates, summed over the corridors of `seeds`."""
    counts_by_condition: dict[str, ConfusionCounts] = defaultdict(ConfusionCounts)
    for seed in seeds:
        dense_scan, sparse_scan = (
            simulate_scan(seed),
            simulate_scan(seed, pulses_per_meter=PULSES_PER_METER // 4),
        )
        for name, scan, overrides in (
            ("defaults", dense_scan, {}),
            ("shape alone", dense_scan, {"input.returns": False}),
            ("a quarter of the pulses", sparse_scan, {}),
        ):
            with tempfile.TemporaryDirectory() as temp_directory:
                predicted_classes, objects = run_survey(
                    scan.write_las(Path(temp_directory) / "scan.las"), overrides
                )
            counts_by_condition[name].add_roadside_points(predicted_classes, scan.point_classes)
            counts_by_condition[name].add_objects(objects, scan.compute_ground_truth_objects())

    def format_row(name: str) -> list[object]:
        cells = [
            "{:.3f} / {:.3f} / {:.3f}".format(
                *counts.compute_precision_recall(name), counts.compute_f1(name)
            )
            for counts in counts_by_condition.values()
        ]
        return [name, f"{counts_by_condition['defaults'][name, 'expected']:,}", *cells]

    metric_names = list(dict.fromkeys(name for name, _ in counts_by_condition["defaults"]))
    rows = [format_row(name) for name in metric_names if " as " not in name]
    rows += [
        [
            name,
            "",
            *(f"{counts.compute_recall(name):.2%}" for counts in counts_by_condition.values()),
        ]
        for name in metric_names
        if " as " in name
    ]
    print_markdown_table(",".join(["precision / recall / F1", "true", *counts_by_condition]), rows)
