"""Detects sign plates: thin vertical planes attached to a post."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from xiao_hei_vln.geometry.arrays import Bools, Floats, Ints
from xiao_hei_vln.geometry.boxes import rotate_about_z
from xiao_hei_vln.geometry.voxels import label_connected_components
from xiao_hei_vln.survey.stems import Stem
from xiao_hei_vln.survey.voxel_cloud import VoxelCloud

ATTACHMENT_RADIUS_M = 3.0  # search radius around the post
MIN_PLATE_HEIGHT_M, MAX_MOUNT_HEIGHT_M = 1.0, 4.5  # height range in which a plate meets its post
MIN_PLATE_POINT_COUNT = 15
MIN_PLATE_DEVIATION_M = 0.07  # standard deviation along the minor in-plane axis; rejects arms
_HALF_THICKNESS_M = 0.04
_CANDIDATE_YAWS_RAD = np.radians(np.arange(0, 180, 3))


@dataclass(frozen=True)
class Plate:
    """The dimensions of a sign's plate, in meters."""

    bottom_height: float  # above ground
    width: float
    height: float
    normal_yaw: float  # radians, of the side that faces away from the post


def measure_plate(cloud: VoxelCloud, stem: Stem, plate_indices: Ints) -> Plate:
    """Return the dimensions of the plate that `find_plate` found on `stem`."""
    offsets = stem.compute_axis_offsets(cloud, plate_indices)
    normal, tangent = np.linalg.eigh(np.cov(offsets.T))[1].T
    x, y = normal * np.copysign(1, np.median(offsets @ normal))
    heights = cloud.point_heights[plate_indices]
    return Plate(
        float(heights.min()),
        float(np.ptp(offsets @ tangent)),
        float(np.ptp(heights)),
        float(np.arctan2(y, x)),
    )


def find_plate(cloud: VoxelCloud, is_usable: Bools, stem: Stem) -> Ints:
    """Return the point indices of the plate attached to `stem`; empty if it has none.

    `is_usable` is a per-point mask of the points to consider.
    """
    indices = cloud.find_nearby_points(stem.base_xy, ATTACHMENT_RADIUS_M, stem.top_height + 2)
    indices = indices[cloud.point_heights[indices] > MIN_PLATE_HEIGHT_M]
    xy, heights = stem.compute_axis_offsets(cloud, indices), cloud.point_heights[indices]
    clearance = np.where(is_usable[indices], np.hypot(*xy.T) - stem.radius - 2 * stem.roughness, 0)
    is_beside_post = (clearance > 0.03) & (heights < min(stem.top_height + 0.3, MAX_MOUNT_HEIGHT_M))
    voters = xy[is_beside_post & (clearance < 0.45)]
    if len(voters) < MIN_PLATE_POINT_COUNT:
        return indices[:0]
    yaw, offset = _fit_vertical_plane(voters[:: len(voters) // 500 + 1], stem.radius + 0.12)
    tangential, normal = (rotate_about_z(xy, -yaw) - [0, offset]).T
    # Refine the yaw by least squares over the inliers.
    is_inlier = (clearance > 0.03) & (np.abs(tangential) < 1.5)
    is_inlier &= np.abs(normal) < _HALF_THICKNESS_M + 0.05 * np.abs(tangential)
    normal -= (
        tangential
        * (tangential[is_inlier] @ normal[is_inlier])
        / (tangential[is_inlier] @ tangential[is_inlier] + 1)
    )
    distances = np.abs(normal) - 0.01 * np.abs(tangential)
    projected = np.column_stack([tangential, heights, 0 * tangential])

    # Any plane through foliage also has inliers, but no more than the adjacent parallel planes.
    candidates = np.flatnonzero((distances < _HALF_THICKNESS_M) & (clearance > 0.03))
    is_adjacent = (
        (distances >= _HALF_THICKNESS_M) & (distances < 4 * _HALF_THICKNESS_M) & (clearance > 0.03)
    )
    stride = len(candidates) // 3000 + 1
    in_plane_counts, adjacent_counts = (
        KDTree(projected[selection][::stride]).query_ball_point(
            projected[candidates], 0.2, return_length=True
        )
        for selection in (candidates, is_adjacent)
    )
    candidates = candidates[in_plane_counts >= 1.5 * adjacent_counts + 2]
    components = label_connected_components(
        projected[candidates], max(0.18, cloud.estimate_point_spacing(stem.base_xy))
    )
    candidates = candidates[
        np.isin(components, components[is_beside_post[candidates] & (clearance[candidates] < 0.2)])
    ]
    if (
        len(candidates) < MIN_PLATE_POINT_COUNT
        or np.linalg.eigvalsh(np.cov(projected[candidates, :2].T))[0] < MIN_PLATE_DEVIATION_M**2
    ):
        return indices[:0]
    min_corner, max_corner = projected[candidates].min(axis=0), projected[candidates].max(axis=0)
    is_in_bounds = is_usable[indices] & ((projected >= min_corner) & (projected <= max_corner)).all(
        axis=1
    )
    is_plate = is_in_bounds & (distances < _HALF_THICKNESS_M)
    is_distinct = (is_plate & (clearance > 0.03)).sum() > 1.5 * (is_in_bounds & is_adjacent).sum()
    return indices[is_plate & is_distinct]


def _fit_vertical_plane(xy: Floats, max_offset: float) -> tuple[float, float]:
    """Return the yaw and signed offset of the strongest Hough line through `xy`."""
    offsets = np.arange(-max_offset, max_offset, 0.02)
    projections = xy @ np.array([-np.sin(_CANDIDATE_YAWS_RAD), np.cos(_CANDIDATE_YAWS_RAD)])
    votes = np.maximum(1 - np.abs(projections[..., None] - offsets) / _HALF_THICKNESS_M, 0).sum(
        axis=0
    )
    yaw_index, offset_index = np.unravel_index(votes.argmax(), votes.shape)
    return float(_CANDIDATE_YAWS_RAD[yaw_index]), float(offsets[offset_index])
