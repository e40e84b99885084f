"""Finds the walls and the ceiling of a point cloud, so that the viewer can cut them away."""

import numpy as np
from scipy.spatial import KDTree

from xiao_hei_vln.geometry.arrays import Floats
from xiao_hei_vln.geometry.voxels import compute_voxel_means

PATCH_SIZE_M = 0.12
NEIGHBOR_COUNT = 16  # patches in one plane fit
MIN_CEILING_HEIGHT_M = 1.9  # above the lowest patches
CEILING_MARGIN_M = 0.2
MIN_CEILING_AREA_M2 = 1.0


def compute_cutaway(points: Floats, trajectory: Floats) -> tuple[Floats, float | None]:
    """Return a normal for each of `points`, and a z just under the ceiling (None without one).

    A normal points to the side of the surface on which the nearest `trajectory` position lies, so
    hiding back faces removes the walls between a viewer and the room. It is zero on horizontal
    surfaces, which are clipped by height instead.
    """
    patches = compute_voxel_means(points, PATCH_SIZE_M) if len(points) else points
    if len(patches) < NEIGHBOR_COUNT or not len(trajectory):
        return np.zeros_like(points), None
    patch_tree = KDTree(patches)
    neighbors = patches[patch_tree.query(patches, NEIGHBOR_COUNT)[1]]
    neighbors -= neighbors.mean(axis=1, keepdims=True)
    normals = np.linalg.eigh(neighbors.transpose(0, 2, 1) @ neighbors)[1][..., 0]
    sensor_offsets = trajectory[KDTree(trajectory).query(patches)[1]] - patches
    normals *= np.sign(np.sum(normals * sensor_offsets, axis=1, keepdims=True))

    is_high = patches[:, 2] > np.percentile(patches[:, 2], 2) + MIN_CEILING_HEIGHT_M
    ceiling_heights = patches[is_high & (normals[:, 2] < -0.9), 2]
    has_ceiling = len(ceiling_heights) * PATCH_SIZE_M**2 >= MIN_CEILING_AREA_M2
    wall_normals = normals * [1, 1, 0] * (np.abs(normals[:, 2:]) < 0.8)
    return (
        wall_normals[patch_tree.query(points)[1]],
        float(np.percentile(ceiling_heights, 20)) - CEILING_MARGIN_M if has_ceiling else None,
    )
