"""Detects guardrails: long, thin, low beams with no solid structure above or below them."""

import numpy as np
from numba import njit
from scipy.spatial import KDTree

from xiao_hei_vln.geometry.arrays import Bools, Floats, Ints
from xiao_hei_vln.geometry.boxes import rotate_about_z
from xiao_hei_vln.survey.voxel_cloud import VoxelCloud, voxelize_points

BEAM_MIN_HEIGHT_M, BEAM_MAX_HEIGHT_M = 0.35, 0.9  # above ground
FIT_HALF_LENGTH_M = 1.5  # length of beam fitted on each side of a seed position
BEAM_DEPTH_M = 0.12  # horizontal thickness
MIN_GUARDRAIL_LENGTH_M = 5.5
_MAX_VOTER_COUNT = 300  # points per Hough transform


def find_guardrails(cloud: VoxelCloud, is_foliage: Bools, *, exclude_foliage: bool) -> Bools:
    """Return a per-point mask of guardrail beams and their posts. `is_foliage` is per point.

    With `exclude_foliage`, leaves that grow through a guardrail are omitted.
    """
    is_guardrail = np.zeros(len(cloud.point_heights), bool)
    is_in_band = (cloud.voxel_heights > BEAM_MIN_HEIGHT_M + 0.1) & (
        cloud.voxel_heights < BEAM_MAX_HEIGHT_M
    )
    first_indices, cell_indices = voxelize_points(cloud.centers[is_in_band] * [1, 1, 0], 1.0)
    seeds = cloud.centers[is_in_band][
        first_indices[np.bincount(cell_indices, cloud.point_counts[is_in_band]) >= 3]
    ]
    beams = np.reshape(
        [beam for seed in seeds if (beam := _detect_beam(cloud, seed)) is not None], (-1, 3)
    )
    for x, y, yaw in beams[_find_long_runs(beams)]:
        is_guardrail[
            _select_guardrail_points(cloud, is_foliage, np.array([x, y]), yaw, exclude_foliage)
        ] = True
    return is_guardrail


def _detect_beam(cloud: VoxelCloud, position: Floats) -> tuple[float, float, float] | None:
    """Return the (x, y, yaw) of a beam segment near `position`, or None if there is none."""
    nearby_indices = cloud.find_nearby_points(position, FIT_HALF_LENGTH_M, 1.7)
    beam = _fit_beam(
        cloud.points.xyz,
        cloud.point_heights,
        cloud.points.has_later_return,
        nearby_indices,
        position[0],
        position[1],
    )
    return None if np.isnan(beam[0]) else beam


@njit(cache=True, nogil=True)
def _fit_beam(
    xyz: Floats, heights: Floats, has_later_return: Bools, nearby_indices: Ints, x: float, y: float
) -> tuple[float, float, float]:
    """Return (x, y, yaw) of the strongest Hough line near (`x`, `y`); x is NaN if not a beam."""
    voters, voter_count = np.empty(len(nearby_indices), np.int64), 0
    for n in nearby_indices:
        if BEAM_MIN_HEIGHT_M + 0.1 < heights[n] < BEAM_MAX_HEIGHT_M and not has_later_return[n]:
            voters[voter_count] = n
            voter_count += 1
    if voter_count < 12:
        return np.nan, 0.0, 0.0
    best_score, yaw, offset, bin_width, votes = (
        0.0,
        0.0,
        0.0,
        BEAM_DEPTH_M / 3,
        np.zeros(32, np.int64),
    )
    for yaw_index in range(90):
        cos, sin = np.cos(yaw_index * np.pi / 90), np.sin(yaw_index * np.pi / 90)
        votes[:] = 0
        for k in range(0, voter_count, voter_count // _MAX_VOTER_COUNT + 1):
            offset_bin = (
                (xyz[voters[k], 1] - y) * cos - (xyz[voters[k], 0] - x) * sin
            ) / bin_width + 16
            if 0 <= offset_bin < 32:
                votes[int(offset_bin)] += 1
        for k in range(1, 31):
            score = votes[k - 1] + 1.2 * votes[k] + votes[k + 1]
            if score > best_score:
                best_score, yaw, offset = score, yaw_index * np.pi / 90, (k - 15.5) * bin_width
    cos, sin = np.cos(yaw), np.sin(yaw)
    x, y = x - offset * sin, y + offset * cos

    beam_count, side_count, above_count, below_count, occupancy = 0, 0, 0, 0, np.zeros(8, np.int64)
    for n in nearby_indices:
        dx, dy, height = xyz[n, 0] - x, xyz[n, 1] - y, heights[n]
        longitudinal, lateral = dx * cos + dy * sin, abs(dy * cos - dx * sin)
        if has_later_return[n] or abs(longitudinal) >= FIT_HALF_LENGTH_M:
            continue
        if lateral > 0.6 * BEAM_DEPTH_M:
            side_count += (
                lateral < 1.8 * BEAM_DEPTH_M and BEAM_MIN_HEIGHT_M < height < BEAM_MAX_HEIGHT_M
            )
        elif BEAM_MIN_HEIGHT_M < height < BEAM_MAX_HEIGHT_M:
            beam_count += 1
            occupancy[int((longitudinal / FIT_HALF_LENGTH_M + 1) * 4)] = 1
        else:
            above_count += 1.0 < height < 1.55
            below_count += 0.2 < height < BEAM_MIN_HEIGHT_M
    if (
        occupancy.sum() < 7
        or side_count > 0.7 * beam_count
        or above_count > 0.2 * beam_count
        or below_count > 0.15 * beam_count
    ):
        return np.nan, 0.0, 0.0
    return x, y, yaw


def _find_long_runs(beams: Floats) -> Bools:
    """Return a mask of the `beams` (x, y, yaw) in collinear runs of `MIN_GUARDRAIL_LENGTH_M`.

    A car's sill fits the beam model as well as a guardrail does, but over a shorter length.
    """
    positions, is_in_long_run = beams * [1, 1, 0], np.zeros(len(beams), bool)
    for n, neighbors in enumerate(
        KDTree(positions).query_ball_point(positions, MIN_GUARDRAIL_LENGTH_M)
    ):
        longitudinal, lateral, _ = rotate_about_z(
            positions[neighbors] - positions[n], -beams[n, 2]
        ).T
        longitudinal = np.sort(longitudinal[np.abs(lateral) < 0.15 + 0.1 * np.abs(longitudinal)])
        runs = np.split(
            longitudinal, np.flatnonzero(np.diff(longitudinal) > 2 * FIT_HALF_LENGTH_M) + 1
        )
        is_in_long_run[n] = any(
            run[0] <= 0 <= run[-1] and np.ptp(run) > MIN_GUARDRAIL_LENGTH_M - FIT_HALF_LENGTH_M
            for run in runs
        )
    return is_in_long_run


def _select_guardrail_points(
    cloud: VoxelCloud, is_foliage: Bools, position: Floats, yaw: float, exclude_foliage: bool
) -> Ints:
    """Return the point indices of the beam segment at `position` and `yaw`, and of its posts."""
    indices = cloud.find_nearby_points(position, FIT_HALF_LENGTH_M, 1.2)
    longitudinal, lateral = rotate_about_z(cloud.points.xyz[indices, :2] - position, -yaw).T
    is_in_segment = (np.abs(longitudinal) < FIT_HALF_LENGTH_M) & (np.abs(lateral) < 0.3)
    indices, lateral = indices[is_in_segment], np.abs(lateral[is_in_segment])
    heights, has_later_return = cloud.point_heights[indices], cloud.points.has_later_return[indices]
    is_in_plane = lateral < 0.6 * BEAM_DEPTH_M
    counts, bin_edges = np.histogram(
        heights[is_in_plane & ~has_later_return],
        14,
        (BEAM_MIN_HEIGHT_M - 0.05, BEAM_MAX_HEIGHT_M + 0.1),
    )
    dense_bins = np.flatnonzero(counts >= 0.3 * counts.max())
    bottom, top = bin_edges[dense_bins[0]] - 0.03, bin_edges[dense_bins[-1] + 1] + 0.03
    if not exclude_foliage:
        return indices[heights < top]
    # The beam's edges can produce a non-final return, but its face cannot.
    is_on_face = (heights > bottom + 0.08) & (heights < top - 0.08)
    is_beam = is_in_plane & (heights > bottom) & ~(has_later_return & is_on_face)
    return indices[(heights < top) & (is_beam | ~is_foliage[indices])]


def apply_guardrail_mask(cloud: VoxelCloud, is_foliage: Bools, *, exclude_foliage: bool) -> Bools:
    """Return the per-point guardrail mask from `input.rail_mask`. `is_foliage` is per point.

    With `exclude_foliage`, non-final returns in foliage are omitted, because they are leaves.
    """
    return cloud.points.is_masked_guardrail & ~(
        is_foliage & cloud.points.has_later_return & exclude_foliage
    )
