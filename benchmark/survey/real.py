"""Accuracy on real scans, against their publishers' classifications."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from unittest import mock

import laspy
import numpy as np
from scipy.spatial import KDTree

from benchmark.survey.fit_classifier import extract_samples, find_tiles, fit_model
from benchmark.survey.runs import classify_with_pdal, run_survey
from benchmark.survey.scoring import VEGETATION_CLASSES, ConfusionCounts, print_markdown_table
from xiao_hei_vln.geometry.arrays import Ints
from xiao_hei_vln.geometry.voxels import label_connected_components
from xiao_hei_vln.survey import voxel_classifier
from xiao_hei_vln.survey.point_classes import POST_CLASSES, PointClass


class GroundTruthTile:
    """The published point classes of one IGN airborne tile."""

    def __init__(self, path: Path) -> None:
        las = laspy.read(path)
        self.path, classes = path, np.asarray(las.classification)
        ground_points = las.xyz[classes == PointClass.GROUND]
        height_above_ground = (
            las.z - ground_points[KDTree(ground_points[:, :2]).query(las.xyz[:, :2])[1], 2]
        )
        self._is_scored = ~np.isin(classes, (65, 66))  # IGN's artifacts and virtual points
        self._classes, self._is_above_10_m = (
            classes[self._is_scored],
            height_above_ground[self._is_scored] > 10,
        )

    def score_classes(self, predicted_classes: Ints) -> ConfusionCounts:
        """Return the confusion counts of `predicted_classes`, one per point in file order."""
        counts, predicted_classes = ConfusionCounts(), predicted_classes[self._is_scored]
        predicted, expected = (
            np.isin(x, VEGETATION_CLASSES) for x in (predicted_classes, self._classes)
        )
        counts.add_masks("vegetation", predicted, expected)
        counts.add_masks("high", predicted & self._is_above_10_m, expected & self._is_above_10_m)
        counts.add_masks(
            "building as vegetation",
            predicted | (predicted_classes == PointClass.GRASS),
            self._classes == PointClass.BUILDING,
        )
        for point_class in (PointClass.GROUND, PointClass.BUILDING):
            counts.add_masks(
                point_class.label, predicted_classes == point_class, self._classes == point_class
            )
        return counts


def score_left_out_tiles(tile_paths: Sequence[Path]) -> dict[str, ConfusionCounts]:
    """Return each tile's counts, with a classifier that is fitted to the other tiles."""
    samples, counts = {path: extract_samples(path) for path in tile_paths}, {}
    for path in tile_paths:
        model = fit_model(samples[other] for other in tile_paths if other != path)
        with mock.patch.object(voxel_classifier, "load_model", return_value=model):
            counts[path.stem] = GroundTruthTile(path).score_classes(run_survey(path)[0])
    return counts


def report_airborne_accuracy(data_directory: Path) -> None:
    """Print leave-one-tile-out accuracy, and the pooled accuracy of the rules and of PDAL."""
    paths = find_tiles(data_directory)
    rows = score_left_out_tiles(paths)
    rows["pooled"] = _sum_counts(rows.values())
    baselines: dict[str, Callable[[Path], Ints]] = {
        "rules alone": lambda path: run_survey(path, {"rules.classifier": False})[0],
        "shape alone": lambda path: run_survey(path, {"input.returns": False})[0],
        "PDAL": classify_with_pdal,
    }
    for name, classify in baselines.items():
        rows[name] = _sum_counts(GroundTruthTile(p).score_classes(classify(p)) for p in paths)
    print_markdown_table(
        "tiles,precision,recall,IoU,recall > 10 m,building as vegetation,building IoU,ground F1",
        [
            [
                name,
                *counts.compute_precision_recall("vegetation"),
                counts.compute_iou("vegetation"),
                counts.compute_recall("high"),
                counts.compute_recall("building as vegetation"),
                counts.compute_iou("building"),
                counts.compute_f1("ground"),
            ]
            for name, counts in rows.items()
        ],
    )


def _sum_counts(all_counts: Iterable[ConfusionCounts]) -> ConfusionCounts:
    total = ConfusionCounts()
    for counts in all_counts:
        total.update(counts)
    return total


def score_street_level_stems(data_directory: Path) -> tuple[dict[str, list[int]], int]:
    """Return the Amsterdam scan's stem counts by label, and the number of road furniture objects.

    The counts are of all stems, and of those classified as posts and as vegetation.
    """
    las = laspy.read(path := data_directory / "amsterdam_mobile_NO_RETURNS.laz")
    predicted_classes, objects = run_survey(path)
    counts, planar_points = {}, (las.xyz - las.header.mins) * [1, 1, 0]
    for name, label in (("street lights", 4), ("sign posts", 5), ("trees", 3)):
        point_indices = np.flatnonzero(las.label == label)
        component_ids = label_connected_components(planar_points[point_indices], 0.3)
        stems = [point_indices[component_ids == n] for n in np.unique(component_ids)]
        stems = [stem for stem in stems if np.ptp(las.z[stem]) > 1.5]  # excludes isolated twigs
        is_post = [np.isin(predicted_classes[stem], POST_CLASSES).mean() > 0.3 for stem in stems]
        is_vegetation = [
            np.isin(predicted_classes[stem], VEGETATION_CLASSES).mean() > 0.5 for stem in stems
        ]
        counts[name] = [len(stems), sum(is_post), sum(np.greater(is_vegetation, is_post))]
    return counts, sum(obj.label not in ("tree", "building") for obj in objects)


def report_street_level_accuracy(data_directory: Path) -> None:
    """Print the results of `score_street_level_stems`."""
    counts, furniture_count = score_street_level_stems(data_directory)
    rows = [[name, *row] for name, row in counts.items()]
    print_markdown_table("labelled as,stems,called a post,called vegetation", rows)
    print(f"{furniture_count} pieces of furniture in all.\n")
