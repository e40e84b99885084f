"""Classifies vegetation voxels as tree, shrub or grass."""

import numpy as np

from xiao_hei_vln.geometry.arrays import Bools, Ints
from xiao_hei_vln.survey.cloud_analysis import CloudAnalysis
from xiao_hei_vln.survey.local_features import LocalFeatures
from xiao_hei_vln.survey.point_classes import PointClass
from xiao_hei_vln.survey.settings import RuleSettings
from xiao_hei_vln.survey.surfaces import SurfaceSegmentation
from xiao_hei_vln.survey.voxel_cloud import VoxelCloud, compute_group_max, compute_group_sum

TREE_SLAB_M = (0.3, 10.0)  # height range of tree candidates, above ground
MAX_GRASS_HEIGHT_M, MAX_SHRUB_HEIGHT_M = 0.5, 2.5
_MIN_CROWN_GAP_M = 0.6  # vertical gap that separates undergrowth from a crown
_MAX_UNDERGROWTH_HEIGHT_M = MAX_SHRUB_HEIGHT_M + _MIN_CROWN_GAP_M  # a run that reaches it is a tree


def find_vegetation(analysis: CloudAnalysis, rules: RuleSettings) -> Bools:
    """Return a per-voxel mask of the foliage, and of the hard structure that belongs to it."""
    cloud, features, surfaces = analysis.cloud, analysis.features, analysis.surfaces
    is_foliage = analysis.foliage_scores > 0
    if not rules.hard_structure:
        return is_foliage | (
            _find_foliage_components(cloud, features, is_foliage) & ~surfaces.is_building
        )
    if rules.trunk_guard:
        return is_foliage | _find_branches(cloud, features, surfaces, is_foliage)
    return is_foliage


def classify_vegetation(cloud: VoxelCloud, is_vegetation: Bools, rules: RuleSettings) -> Ints:
    """Return each voxel's `PointClass`: `TREE`, `SHRUB`, `GRASS`, or `OTHER` if not vegetation."""
    heights, columns = cloud.voxel_heights, cloud.compute_column_indices(0.5)
    is_in_tall_column = (
        compute_group_max(columns, np.where(is_vegetation, heights, 0)) > MAX_SHRUB_HEIGHT_M
    )
    is_tree = is_in_tall_column & (heights > TREE_SLAB_M[0])
    if rules.undergrowth:
        is_tree &= ~_find_undergrowth(cloud, is_vegetation, columns)
    is_enabled = np.where(
        is_tree,
        rules.trees & (rules.canopy | (heights <= TREE_SLAB_M[1])),
        is_in_tall_column | rules.medium_vegetation,
    )
    classes = np.select(
        [is_tree, heights > MAX_GRASS_HEIGHT_M],
        [PointClass.TREE, PointClass.SHRUB],
        PointClass.GRASS,
    )
    return np.where(is_vegetation & is_enabled, classes, PointClass.OTHER)


def _find_foliage_components(
    cloud: VoxelCloud, features: LocalFeatures, is_foliage: Bools
) -> Bools:
    """Return a mask of all voxels in `TREE_SLAB_M` connected to at least 5 foliage voxels."""
    is_in_slab = (cloud.voxel_heights > TREE_SLAB_M[0]) & (cloud.voxel_heights <= TREE_SLAB_M[1])
    slab_indices = np.flatnonzero(is_in_slab)
    components = features.label_components(
        slab_indices, is_in_slab[features.neighbor_indices[slab_indices]]
    )
    return is_in_slab & (compute_group_sum(components, is_foliage) >= 5)


def _find_branches(
    cloud: VoxelCloud, features: LocalFeatures, surfaces: SurfaceSegmentation, is_foliage: Bools
) -> Bools:
    """Return a mask of hard voxels in a crown: wood, or leaves too dense for multiple returns."""
    columns = cloud.compute_column_indices(1.0)
    is_eligible = ~(surfaces.is_smooth | surfaces.is_building)
    is_under_foliage = (
        compute_group_max(columns, np.where(is_foliage, cloud.voxel_heights, 0))
        > cloud.voxel_heights - 0.5
    )
    hard_indices = np.flatnonzero(~is_foliage)
    components = features.label_components(
        hard_indices, ~is_foliage[features.neighbor_indices[hard_indices]]
    )
    component_sizes = compute_group_sum(components, ~is_foliage)
    is_enclosed = (
        compute_group_sum(components, is_under_foliage & is_eligible) > 0.7 * component_sizes
    )
    is_adjacent_to_foliage = (
        compute_group_sum(components, features.average_neighbors(is_foliage * 1.0))
        > 0.05 * component_sizes
    )
    return (
        is_eligible
        & is_enclosed
        & is_adjacent_to_foliage
        & (compute_group_max(components, cloud.voxel_heights) > 1.5)
    )


def _find_undergrowth(cloud: VoxelCloud, is_vegetation: Bools, columns: Ints) -> Bools:
    """Return a mask of the vegetation below 1.2 m, or in a low run that ends below the crown."""
    indices = np.flatnonzero(is_vegetation & (cloud.voxel_heights < _MAX_UNDERGROWTH_HEIGHT_M))
    indices = indices[np.lexsort((cloud.voxel_heights[indices], columns[indices]))]
    heights = cloud.voxel_heights[indices]
    is_run_start = (np.diff(columns[indices], prepend=-1) != 0) | (
        np.diff(heights, prepend=0) > _MIN_CROWN_GAP_M
    )
    runs = np.cumsum(is_run_start)
    is_undergrowth = np.zeros(len(is_vegetation), bool)
    is_undergrowth[indices] = (heights < 1.2) | (
        (compute_group_max(runs, heights) < MAX_SHRUB_HEIGHT_M)
        & (-compute_group_max(runs, -heights) < 1.5)
    )
    return is_undergrowth
