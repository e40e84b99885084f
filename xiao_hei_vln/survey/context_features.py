"""Describes each voxel by shape and returns at several scales, as input to `voxel_classifier`.

No feature depends on intensity or color, which differ between scanners.
"""

from collections.abc import Iterator

import numpy as np
from scipy import ndimage

from xiao_hei_vln.geometry.arrays import Floats, Ints
from xiao_hei_vln.survey.cloud_analysis import CloudAnalysis
from xiao_hei_vln.survey.voxel_cloud import compute_group_max

_DIFFUSION_STEP_COUNTS = (1, 3, 8)  # successive; each reaches further over the neighbor graph
_WINDOW_SIZES_M = (1, 3, 7)


def generate_context_features(analysis: CloudAnalysis) -> Iterator[Floats]:
    """Yield each feature's per-voxel values. Changing them requires refitting the classifier."""
    for describe in (_describe_voxels, _describe_neighborhoods, _describe_columns):
        yield from describe(analysis)


def _describe_voxels(analysis: CloudAnalysis) -> Iterator[Floats]:
    features, surfaces = analysis.features, analysis.surfaces
    thickness, width, length = features.principal_deviations.T
    yield from (analysis.cloud.voxel_heights, analysis.foliage_scores)
    yield from (thickness, thickness / length, width / length, np.abs(features.normals[:, 2]))
    yield np.clip(surfaces.height_above_roof, -5, 5)
    yield surfaces.is_under_roof * 1.0


def _describe_neighborhoods(analysis: CloudAnalysis) -> Iterator[Floats]:
    """Yield attributes averaged over growing parts of the neighbor graph."""
    cloud, features, surfaces = analysis.cloud, analysis.features, analysis.surfaces
    thickness, width, length = features.principal_deviations.T
    attributes = [
        cloud.average_per_voxel(cloud.points.return_counts > 1),
        cloud.average_per_voxel(cloud.points.has_later_return),
        thickness / length,
        width / length,
        np.abs(features.normals[:, 2]),
        surfaces.is_smooth * 1.0,
        surfaces.is_building * 1.0,
        analysis.foliage_scores,
        cloud.voxel_heights,
    ]
    for step_count in _DIFFUSION_STEP_COUNTS:
        attributes = [features.diffuse_values(values, step_count) for values in attributes]
        yield from attributes[:-1]
        yield cloud.voxel_heights - attributes[-1]


def _describe_columns(analysis: CloudAnalysis) -> Iterator[Floats]:
    """Yield what lies above, below and around each voxel, as seen from above."""
    cloud, surfaces, heights = analysis.cloud, analysis.surfaces, analysis.cloud.voxel_heights
    columns = cloud.compute_column_indices(0.5)
    yield compute_group_max(columns, heights) - heights
    yield compute_group_max(columns, -heights) + heights

    shape = analysis.ground_counts.shape
    cells = np.ravel_multi_index(tuple(cloud.centers[:, :2].astype(int).T), shape)

    def rasterize(weights: Floats | Ints) -> Floats:
        return np.bincount(cells, weights, shape[0] * shape[1]).reshape(shape).astype(float)

    point_counts, top_heights = rasterize(cloud.point_counts * 1.0), np.zeros(shape)
    np.maximum.at(top_heights.ravel(), cells, heights)
    fractions = (
        surfaces.is_roof_or_wall,
        analysis.foliage_scores > 0,
        cloud.average_per_voxel(cloud.points.has_later_return),
    )
    counts = [analysis.ground_counts * 1.0, *(rasterize(f * cloud.point_counts) for f in fractions)]
    for size in _WINDOW_SIZES_M:
        totals = ndimage.uniform_filter(point_counts + analysis.ground_counts, size).ravel()[cells]
        yield from (ndimage.uniform_filter(c, size).ravel()[cells] / totals for c in counts)
        yield ndimage.maximum_filter(top_heights, size).ravel()[cells] - heights
    roof_heights = np.zeros(shape)
    np.maximum.at(roof_heights.ravel(), cells, heights * surfaces.is_roof_or_wall)
    for size in (3, 5):
        nearby_heights = ndimage.maximum_filter(roof_heights, size).ravel()[cells]
        yield np.where(nearby_heights > 0, np.clip(heights - nearby_heights, -5, 5), 10)
