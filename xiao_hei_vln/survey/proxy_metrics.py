"""Metrics that need no ground truth: return counts identify foliage cells and hard cells."""

from collections import Counter

import numpy as np

from xiao_hei_vln.evaluation.metrics import Scores
from xiao_hei_vln.geometry.arrays import Bools
from xiao_hei_vln.survey.point_classes import PointClass
from xiao_hei_vln.survey.point_classification import ClassifiedCloud
from xiao_hei_vln.survey.vegetation import TREE_SLAB_M
from xiao_hei_vln.survey.voxel_cloud import voxelize_points

# Fractions of the points in a 1 m cell.
FOLIAGE_MIN_MULTI_RETURN_FRACTION = 0.2
FOLIAGE_MIN_TRIPLE_RETURN_FRACTION = 0.02
HARD_MAX_MULTI_RETURN_FRACTION = 0.05
HARD_MIN_AREA_M2 = 0.3  # a hard cell has at least as many tree points as this area of ground
RECALL_HEIGHT_BANDS_M = {
    "canopy recall above 10 m": (TREE_SLAB_M[1], np.inf),
    "canopy recall from 4 to 10 m": (4, TREE_SLAB_M[1]),
    "foliage-cell recall": (TREE_SLAB_M[0], np.inf),
}
HARD_CELL_METRICS = ("hard cells in tree paint", "hard points in tree paint")


def compute_metric_counts(classified: ClassifiedCloud, is_in_tile: Bools) -> Counter[str]:
    """Return the metrics' numerators and denominators, which can be summed over tiles.

    `is_in_tile` is a per-point mask that excludes the tile's margin.
    """
    cloud, point_classes = classified.cloud, classified.point_classes
    first_voxels, cell_indices = voxelize_points(cloud.centers, 1.0)
    cell_indices, return_counts = cell_indices[cloud.voxel_indices], cloud.points.return_counts
    point_counts, multi_return_counts, triple_return_counts = (
        np.bincount(cell_indices, is_in_tile & (return_counts > n)) for n in (0, 1, 2)
    )
    is_foliage_cell = (
        (point_counts > 0)
        & (multi_return_counts >= FOLIAGE_MIN_MULTI_RETURN_FRACTION * point_counts)
        & (triple_return_counts >= FOLIAGE_MIN_TRIPLE_RETURN_FRACTION * point_counts)
    )
    is_vegetation, metric_counts = (
        (point_classes >= PointClass.GRASS) & (point_classes <= PointClass.TREE),
        Counter[str](),
    )
    for name, (min_height, max_height) in RECALL_HEIGHT_BANDS_M.items():
        is_in_band = (
            is_foliage_cell[cell_indices]
            & (cloud.point_heights > min_height)
            & (cloud.point_heights <= max_height)
        )
        metric_counts[name], metric_counts[f"all {name}"] = (
            int((is_in_band & is_vegetation).sum()),
            int(is_in_band.sum()),
        )
    tree_counts = np.bincount(
        cell_indices, is_in_tile & (point_classes == PointClass.TREE) & (return_counts > 0)
    )
    min_tree_counts = np.maximum(
        HARD_MIN_AREA_M2 / cloud.estimate_point_spacing(cloud.centers[first_voxels]) ** 2, 10
    )
    is_hard_cell = (tree_counts >= min_tree_counts) & (
        multi_return_counts < HARD_MAX_MULTI_RETURN_FRACTION * point_counts
    )
    metric_counts.update(
        dict(
            zip(
                HARD_CELL_METRICS,
                (int(is_hard_cell.sum()), int(tree_counts[is_hard_cell].sum())),
                strict=True,
            )
        )
    )
    return metric_counts


def compute_proxy_metrics(metric_counts: Counter[str]) -> Scores:
    """Return each height band's recall (None for an empty band) and the hard-cell counts."""
    recalls = {
        name: metric_counts[name] / total if (total := metric_counts[f"all {name}"]) else None
        for name in RECALL_HEIGHT_BANDS_M
    }
    return recalls | {name: metric_counts[name] for name in HARD_CELL_METRICS}
