"""Detects noise above the ground: birds, clouds and spurious returns."""

import numpy as np

from xiao_hei_vln.geometry.arrays import Bools, Floats
from xiao_hei_vln.geometry.voxels import label_connected_components
from xiao_hei_vln.survey.local_features import LocalFeatures
from xiao_hei_vln.survey.nearest_neighbors import MAX_NEIGHBOR_DISTANCE_M
from xiao_hei_vln.survey.voxel_cloud import VoxelCloud, compute_group_max, compute_group_sum

LINK_DISTANCE_M = 3.0  # cell size of the connected components
MAX_OUTLIER_VOXEL_COUNT, MIN_OUTLIER_HEIGHT_M = 5, 10.0
MAX_DENSE_SPACING_M = 0.35
MIN_CLOUD_HEIGHT_M = 50.0  # no crown that is detached from all lower points starts this high


def find_noise(cloud: VoxelCloud, features: LocalFeatures, min_z: Floats) -> Bools:
    """Return a per-voxel mask of isolated voxels, and of components that float in the air.

    `min_z` is the tile's raster of the minimum z per 1 m cell.
    """
    components = label_connected_components(cloud.centers, LINK_DISTANCE_M)
    base_heights = -compute_group_max(components, -cloud.voxel_heights)
    voxel_counts = np.bincount(components)[components]
    # A tower's roof can also be detached, but it is a smooth surface or hides the ground.
    x, y = cloud.centers[:, :2].astype(int).T
    is_diffuse = (cloud.centers[:, 2] - min_z[x, y] > MIN_CLOUD_HEIGHT_M) & (
        features.principal_deviations[:, 0] > 0.05
    )
    # In a dense scan, every real object gives a voxel several neighbors.
    is_dense = cloud.estimate_point_spacing(cloud.centers) < MAX_DENSE_SPACING_M
    lacks_first, lacks_third = (
        features.neighbor_distances[:, rank] >= MAX_NEIGHBOR_DISTANCE_M for rank in (1, 3)
    )
    return (
        lacks_first
        | lacks_third & is_dense & (cloud.voxel_heights > MIN_OUTLIER_HEIGHT_M)
        | (voxel_counts <= MAX_OUTLIER_VOXEL_COUNT) & (base_heights > MIN_OUTLIER_HEIGHT_M)
        | (compute_group_sum(components, is_diffuse) > 0.5 * voxel_counts)
        & (base_heights > MIN_CLOUD_HEIGHT_M)
    )
