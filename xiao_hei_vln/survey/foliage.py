"""Detects foliage voxels from multi-return pulses and volumetric scatter."""

import numpy as np

from xiao_hei_vln.geometry.arrays import Bools, Floats
from xiao_hei_vln.survey.local_features import LocalFeatures
from xiao_hei_vln.survey.settings import FoliageSettings
from xiao_hei_vln.survey.surfaces import SurfaceSegmentation
from xiao_hei_vln.survey.voxel_cloud import VoxelCloud, compute_group_sum

SMOOTHING_ITERATION_COUNT = 8


def compute_foliage_scores(
    cloud: VoxelCloud,
    features: LocalFeatures,
    surfaces: SurfaceSegmentation,
    settings: FoliageSettings,
) -> Floats:
    """Return a per-voxel score that is positive for foliage and negative for hard structure.

    Scores are diffused between neighbors, with smooth surfaces fixed at -1.
    """
    thickness, width, length = features.principal_deviations.T
    shape_score = np.clip((thickness / length - settings.scatter) / 0.2, -1, 1)
    shape_score = np.maximum(
        shape_score - 3 * features.average_neighbors(_flag_planar_voxels(cloud)), -1
    )
    multi_return_fraction, counted_fraction = (
        cloud.average_per_voxel(cloud.points.return_counts > n) for n in (1, 0)
    )
    return_score = np.clip(
        (features.average_neighbors(multi_return_fraction) - settings.multi_return) / 0.3, -1, 1
    )
    # Cars and clutter are low: a scattered non-building voxel above 2 m is nearly always a tree.
    height_score = np.interp(cloud.voxel_heights, (1.4, 2), (0, 1)) * ~surfaces.is_building
    initial_score = (shape_score + counted_fraction * return_score) / (
        1 + counted_fraction
    ) + settings.height_bias * height_score

    # Foliage that intercepts many pulses in one voxel always produces some multiple returns.
    multi_return_counts, pulse_counts = (
        features.diffuse_values(fraction * cloud.point_counts, 2)
        for fraction in (multi_return_fraction, counted_fraction)
    )
    is_solid = (pulse_counts > 3) & (multi_return_counts < 0.1 * pulse_counts)
    # Wires and poles also produce multiple returns.
    is_linear = width < np.where(width < 0.1, 0.35, 0.25) * length
    initial_score[is_solid | is_linear | surfaces.is_under_roof] = -1
    score = initial_score
    for _ in range(SMOOTHING_ITERATION_COUNT):
        score = np.where(
            surfaces.is_smooth, -1, 0.9 * features.average_neighbors(score) + 0.1 * initial_score
        )
    is_foliage = _exclude_building_parts(features, surfaces, score > 0)
    return np.where(is_foliage, score, np.minimum(score, 0))


def _flag_planar_voxels(cloud: VoxelCloud) -> Floats:
    """Return 1 for each voxel with 8 or more coplanar points, and 0 for the others.

    In a dense scan this resolves structure smaller than a neighborhood, such as a girder's faces.
    """
    is_dense = cloud.point_counts >= 8
    point_indices = np.flatnonzero(is_dense[cloud.voxel_indices])
    offsets = cloud.points.xyz[point_indices] - cloud.centers[cloud.voxel_indices[point_indices]]
    covariances = np.zeros((is_dense.sum(), 3, 3))
    for i, j in zip(*np.tril_indices(3), strict=True):
        sums = np.bincount(
            cloud.voxel_indices[point_indices], offsets[:, i] * offsets[:, j], len(is_dense)
        )
        covariances[:, i, j] = (sums / cloud.point_counts)[is_dense]
    min_variance, middle_variance, _ = np.linalg.eigvalsh(covariances).T
    planar_flags = np.zeros(len(is_dense))
    planar_flags[is_dense] = (min_variance < 0.012**2) & (middle_variance > 0.035**2)
    return planar_flags


def _exclude_building_parts(
    features: LocalFeatures, surfaces: SurfaceSegmentation, is_foliage: Bools
) -> Bools:
    """Return `is_foliage` without the components that are at least 60% building voxels.

    Chimneys and balconies score as foliage, but unlike a crown they do not extend beyond the roof.
    """
    foliage_indices = np.flatnonzero(is_foliage)
    components = features.label_components(
        foliage_indices, is_foliage[features.neighbor_indices[foliage_indices]]
    )
    return is_foliage & (
        compute_group_sum(components, surfaces.is_building)
        < 0.6 * compute_group_sum(components, is_foliage)
    )
