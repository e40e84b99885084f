"""Segments smooth, opaque surfaces and identifies the roofs and walls among them."""

from dataclasses import dataclass

import numpy as np
from numba import njit
from scipy import ndimage
from scipy.spatial import KDTree

from xiao_hei_vln.geometry.arrays import Bools, Floats, Ints
from xiao_hei_vln.survey.local_features import LocalFeatures
from xiao_hei_vln.survey.voxel_cloud import VoxelCloud, compute_group_max, compute_group_sum

MIN_SURFACE_AREA_M2 = 1.5  # leaves and twigs are not coplanar over this area
MIN_ROOF_AREA_M2, MIN_WALL_AREA_M2 = 5.0, 25.0
ROOF_MARGIN_M = 0.8  # from the planar part of a roof to the outside of its walls


@dataclass(frozen=True, eq=False)
class SurfaceSegmentation:
    """Surface attributes, with one element per voxel."""

    is_smooth: Bools
    is_roof_or_wall: Bools
    height_above_roof: Floats  # meters; infinite if no roof is within `ROOF_MARGIN_M`
    is_under_roof: Bools  # excludes voxels that are only beside a roof

    @property
    def is_building(self) -> Bools:
        """A per-voxel mask of roofs, walls and attached parts such as balconies and chimneys."""
        return self.is_roof_or_wall | (self.height_above_roof < 2)


def segment_surfaces(
    cloud: VoxelCloud, features: LocalFeatures, flatness: float, *, detect_buildings: bool
) -> SurfaceSegmentation:
    """Group planar voxels into patches, and classify the patches by area, height and normal.

    `flatness` is the maximum standard deviation from a plane, in meters.
    """
    thickness, width, length = features.principal_deviations.T
    is_opaque = (
        features.average_neighbors(cloud.average_per_voxel(cloud.points.has_later_return)) < 0.3
    )
    is_planar = (
        (thickness < flatness) & (thickness < 0.25 * width) & (width > 0.25 * length) & is_opaque
    )
    planar_indices = np.flatnonzero(is_planar)
    neighbors = features.neighbor_indices[planar_indices]
    is_in_plane, is_parallel = _compare_with_neighbors(
        cloud.centers, features.normals, planar_indices, neighbors, 2 * flatness
    )
    patches = features.label_components(
        planar_indices, is_in_plane & is_parallel & is_planar[neighbors]
    )

    voxel_count, area = (
        compute_group_sum(patches, is_planar),
        compute_group_sum(patches, features.surface_areas * is_planar),
    )
    mean_height, mean_normal_z, mean_thickness = (
        compute_group_sum(patches, values) / np.maximum(voxel_count, 1)
        for values in (cloud.voxel_heights, np.abs(features.normals[:, 2]), thickness)
    )
    # The outside of a dense crown can be nearly planar, but only in small patches.
    is_smooth = (
        (voxel_count >= 10)
        & (area >= MIN_SURFACE_AREA_M2)
        & ((mean_thickness < 0.55 * flatness) | (area >= MIN_WALL_AREA_M2))
    )
    is_roof = is_smooth & (area >= MIN_ROOF_AREA_M2) & (mean_height > 2) & (mean_normal_z > 0.4)
    is_roof_or_wall = is_roof | (
        is_smooth
        & (area >= MIN_WALL_AREA_M2)
        & (compute_group_max(patches, cloud.voxel_heights) > 4.5)
    )
    is_roof_or_wall, is_roof = is_roof_or_wall & detect_buildings, is_roof & detect_buildings
    # Dilate each mask to ridges and edges, which are not locally planar but lie in the plane.
    for mask in (is_smooth, is_roof_or_wall, is_roof):
        mask[neighbors[is_in_plane & mask[planar_indices, None]]] = True
    return SurfaceSegmentation(is_smooth, is_roof_or_wall, *_locate_roofs(cloud.centers, is_roof))


def _locate_roofs(centers: Floats, is_roof: Bools) -> tuple[Floats, Bools]:
    """Return `height_above_roof` and `is_under_roof`. A roof voxel is at height 0 and under it."""
    heights, is_under_roof = np.where(is_roof, 0, np.inf), is_roof.copy()
    if not is_roof.any():
        return heights, is_under_roof
    x, y = (axis.astype(int) for axis in centers.T[:2])
    has_roof = np.zeros((x.max() + 1, y.max() + 1), bool)
    has_roof[x[is_roof], y[is_roof]] = True
    indices = np.flatnonzero(ndimage.maximum_filter(has_roof, 3)[x, y] & ~is_roof)
    roof_centers = centers[is_roof]
    distances, roof_indices = KDTree(roof_centers[:, :2], balanced_tree=False).query(
        centers[indices, :2], 6, distance_upper_bound=ROOF_MARGIN_M
    )
    roof_z = np.append(roof_centers[:, 2], -np.inf)[roof_indices].max(axis=1)
    heights[indices] = centers[indices, 2] - roof_z
    is_under_roof[indices] = (heights[indices] < 0.3) & (distances[:, 0] < 0.3)
    return heights, is_under_roof


@njit(cache=True, nogil=True)
def _compare_with_neighbors(
    centers: Floats, normals: Floats, voxel_indices: Ints, neighbors: Ints, max_distance: float
) -> tuple[Bools, Bools]:
    """Return whether each of `neighbors` is near its voxel's plane, and whether it is parallel."""
    is_in_plane, is_parallel = (
        np.empty(neighbors.shape, np.bool_),
        np.empty(neighbors.shape, np.bool_),
    )
    for row, n in enumerate(voxel_indices):
        for k in range(neighbors.shape[1]):
            distance = cosine = 0.0
            for axis in range(3):
                distance += (centers[neighbors[row, k], axis] - centers[n, axis]) * normals[n, axis]
                cosine += normals[neighbors[row, k], axis] * normals[n, axis]
            is_in_plane[row, k], is_parallel[row, k] = (
                abs(distance) < max_distance,
                abs(cosine) > 0.94,
            )
    return is_in_plane, is_parallel
