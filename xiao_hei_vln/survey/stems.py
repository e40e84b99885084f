"""Detects stems: near-vertical cylinders, posts or trunks, isolated from their surroundings."""

from dataclasses import dataclass

import numpy as np
from numba import njit
from scipy.spatial import KDTree

from xiao_hei_vln.geometry.arrays import Bools, Floats, Ints
from xiao_hei_vln.survey.voxel_cloud import VOXEL_SIZE_M, VoxelCloud, compute_group_sum

SLICE_HEIGHT_M = 0.2
MIN_SEARCH_HEIGHT_M, MAX_SEARCH_HEIGHT_M = 0.2, 4.0  # above ground
_CANDIDATE_RADII_M = (0.1, 0.2, 0.35, 0.55)
_ANNULUS_WIDTH_M = 0.25  # a slice is isolated if this annulus is much sparser than the stem
_SLICE_COUNT = round((MAX_SEARCH_HEIGHT_M - MIN_SEARCH_HEIGHT_M) / SLICE_HEIGHT_M)


@dataclass(frozen=True, eq=False)
class Stem:
    """A cylinder fitted to a post or trunk. Lengths are in meters."""

    base_xy: Floats  # axis position at ground level
    axis_slope: Floats  # x and y displacement per meter of height
    radius: float
    roughness: float  # deviation of the surface from circular cross-sections on a straight axis
    isolated_length: float  # total height of the isolated slices
    top_height: float  # above ground
    point_indices: Ints

    @property
    def tilt(self) -> float:
        """The horizontal displacement of the axis per meter of height."""
        return float(np.hypot(*self.axis_slope))

    def compute_axis_offsets(self, cloud: VoxelCloud, indices: Ints) -> Floats:
        """Return the horizontal offsets (N x 2) of the points at `indices` from the axis."""
        xyz, heights = cloud.points.xyz.take(indices, axis=0), cloud.point_heights.take(indices)
        # Contiguous axes are several times faster to compute with than rows of two.
        return np.array(
            [xyz[:, n] - self.base_xy[n] - heights * self.axis_slope[n] for n in (0, 1)]
        ).T


def find_stems(cloud: VoxelCloud, is_foliage: Bools, is_usable: Bools) -> list[Stem]:
    """Return the stems in `cloud`. `is_foliage` is per voxel and `is_usable` is per point."""
    usable_counts = cloud.average_per_voxel(is_usable) * cloud.point_counts
    is_in_band = (
        (cloud.voxel_heights > MIN_SEARCH_HEIGHT_M)
        & (cloud.voxel_heights < MAX_SEARCH_HEIGHT_M)
        & (usable_counts > 0)
    )
    # A post inside a crown has foliage neighbors, but intercepts more pulses than they do.
    is_solid = is_in_band & (~is_foliage | (usable_counts > 4))
    columns = cloud.compute_column_indices(VOXEL_SIZE_M)
    seed_voxels = np.flatnonzero(is_solid & (compute_group_sum(columns, is_solid) >= 2))
    candidates = np.reshape(
        [
            _score_stem_candidate(
                cloud.points.xyz,
                cloud.point_heights,
                is_usable,
                cloud.find_nearby_points(position, 1, MAX_SEARCH_HEIGHT_M),
                *position,
            )
            for position in cloud.centers[
                seed_voxels[np.unique(columns[seed_voxels], return_index=True)[1]], :2
            ]
        ],
        (-1, 5),
    )
    # This score requires 2 isolated slices at the smallest radius, or 8 at the largest.
    candidates = candidates[candidates[:, 3] > 1.05]
    candidates = candidates[np.argsort(-candidates[:, 3], kind="stable")]
    stems, is_available, kd_tree = [], np.ones(len(candidates), bool), KDTree(candidates[:, :2])
    for n, (x, y, radius, _, slice_bitmask) in enumerate(candidates):
        if is_available[n] and (
            stem := _fit_stem(cloud, is_usable, np.array([x, y]), radius, int(slice_bitmask))
        ):
            is_available[kd_tree.query_ball_point((x, y), radius + 0.4)] = False
            stems.append(stem)
    return stems


@njit(cache=True, nogil=True)
def _score_stem_candidate(
    xyz: Floats, heights: Floats, is_usable: Bools, nearby_indices: Ints, x: float, y: float
) -> tuple[float, float, float, float, float]:
    """Return (x, y, radius, score, isolated-slice bitmask) of the best cylinder near `x`, `y`."""
    best_candidate, best_score = (x, y, 0.0, 0.0, 0.0), 0.0
    # Per slice: point counts in the cylinder and in the annulus; sums of x and y in the cylinder.
    counts, sums = np.zeros((_SLICE_COUNT, 2)), np.zeros((_SLICE_COUNT, 2))
    for radius in _CANDIDATE_RADII_M:
        u, v = x, y
        for _ in range(2):
            counts[:], sums[:] = 0, 0
            for n in nearby_indices[:: len(nearby_indices) // 4000 + 1]:
                dx, dy = xyz[n, 0] - u, xyz[n, 1] - v
                squared_distance, k = (
                    dx * dx + dy * dy,
                    int((heights[n] - MIN_SEARCH_HEIGHT_M) / SLICE_HEIGHT_M + 1) - 1,
                )
                if (
                    squared_distance < (radius + _ANNULUS_WIDTH_M) ** 2
                    and 0 <= k < _SLICE_COUNT
                    and is_usable[n]
                ):
                    counts[k, int(squared_distance > radius**2)] += 1
                    if squared_distance <= radius**2:
                        sums[k, 0] += dx
                        sums[k, 1] += dy
            isolated_count, slice_bitmask, du, dv = 0, 0, 0.0, 0.0
            for k in range(_SLICE_COUNT):
                if counts[k, 0] > max(1, 0.35 / radius * counts[k, 1], 15 * radius * counts[k, 1]):
                    isolated_count, slice_bitmask = isolated_count + 1, slice_bitmask | 1 << k
                    du, dv = du + sums[k, 0] / counts[k, 0], dv + sums[k, 1] / counts[k, 0]
            # Penalize larger radii, or a sign's plate would be included in its post.
            score = np.sqrt(isolated_count) / (1 + 3 * radius)
            if score > best_score:
                best_candidate, best_score = (u, v, radius, score, float(slice_bitmask)), score
            if not isolated_count:
                break
            u, v = u + du / isolated_count, v + dv / isolated_count
    return best_candidate


def _fit_stem(
    cloud: VoxelCloud, is_usable: Bools, position: Floats, search_radius: float, slice_bitmask: int
) -> Stem | None:
    """Fit a stem to the isolated slices in `slice_bitmask`; None if it has fewer than 8 points."""
    indices = cloud.find_nearby_points(position, search_radius + 0.8)
    xy, heights = cloud.points.xyz[indices, :2] - position, cloud.point_heights[indices]
    slice_indices = np.floor((heights - MIN_SEARCH_HEIGHT_M) / SLICE_HEIGHT_M).astype(int)
    is_isolated = (
        (slice_indices >= 0)
        & (slice_indices < _SLICE_COUNT)
        & (slice_bitmask >> slice_indices.clip(0, _SLICE_COUNT) & 1 > 0)
    )
    is_valid = is_usable[indices]
    is_inlier = is_valid & is_isolated & (np.hypot(*xy.T) < search_radius + 0.05)
    if is_inlier.sum() < 8:
        return None
    sample_indices = np.flatnonzero(is_inlier)[:: is_inlier.sum() // 1500 + 1]
    base_xy, axis_slope, radius, roughness = _fit_cylinder(
        xy[sample_indices], heights[sample_indices], search_radius
    )
    distances = np.hypot(*(xy - base_xy - heights[:, None] * axis_slope).T)
    max_distance = radius + 0.03 + 2 * roughness
    distances -= 0.005 * heights  # tolerance for error in `axis_slope`
    top_height = _estimate_top_height(
        distances[is_valid],
        heights[is_valid],
        heights[is_inlier].max(),
        max_distance,
        cloud.estimate_point_spacing(position),
    )
    point_indices = indices[(distances < max_distance) & (heights <= top_height)]
    if len(point_indices) < 8:
        return None
    return Stem(
        position + base_xy,
        axis_slope,
        radius,
        roughness,
        slice_bitmask.bit_count() * SLICE_HEIGHT_M,
        top_height,
        point_indices,
    )


def _fit_cylinder(
    xy: Floats, heights: Floats, search_radius: float
) -> tuple[Floats, Floats, float, float]:
    """Return (base_xy, axis_slope, radius, roughness) from a robust Gauss-Newton fit.

    The scanner samples one side only, so the axis lies behind the points' centroid.
    """
    mean_height = heights.mean()
    basis = np.column_stack([np.ones(len(heights)), heights - mean_height])
    prior = np.zeros((3, 2))  # rows: x, y, radius; columns: value at `mean_height`, slope
    prior[:2] = np.linalg.solve(basis.T @ basis + np.diag([0, 0.02 * len(basis)]), basis.T @ xy).T
    prior[2, 0] = np.hypot(*(xy - basis @ prior[:2].T).T).mean()
    # A planar face leaves the radius unconstrained, so regularize weakly toward `prior`.
    parameters, regularizer = prior.copy(), np.diag(np.tile([0.002 / search_radius, 0.02], 3))
    for _ in range(8):
        residuals, hessian, gradient = _linearize_cylinder(xy, basis, parameters)
        gradient += regularizer @ (prior - parameters).ravel()
        parameters += np.linalg.solve(hessian + regularizer, gradient).reshape(3, 2)
    # A lamp post's radius varies with height, but each slice is circular: remove per-slice bias.
    slice_indices = (heights // SLICE_HEIGHT_M).astype(int)
    slice_biases = np.bincount(slice_indices, residuals) / (np.bincount(slice_indices) + 3)
    roughness = 1.48 * float(np.median(np.abs(residuals - slice_biases[slice_indices])))
    center, axis_slope = parameters[:2].T
    return (
        center - mean_height * axis_slope,
        axis_slope,
        float(np.clip(parameters[2, 0], 0.01, 1)),
        roughness,
    )


@njit(cache=True, nogil=True)
def _linearize_cylinder(
    xy: Floats, basis: Floats, parameters: Floats
) -> tuple[Floats, Floats, Floats]:
    """Return the radial residuals, and the Cauchy-weighted normal equations of `parameters`."""
    residuals, jacobian = np.empty(len(xy)), np.empty((len(xy), 6))
    for n in range(len(xy)):
        height = basis[n, 1]
        dx = xy[n, 0] - parameters[0, 0] - height * parameters[0, 1]
        dy = xy[n, 1] - parameters[1, 0] - height * parameters[1, 1]
        distance = np.sqrt(dx * dx + dy * dy) + 1e-6
        residuals[n] = distance - parameters[2, 0] - height * parameters[2, 1]
        for k, derivative in enumerate((dx / distance, dy / distance, 1.0)):
            jacobian[n, 2 * k], jacobian[n, 2 * k + 1] = derivative, derivative * height
    scale = 3 * np.median(np.abs(residuals)) + 0.002
    hessian, gradient = np.zeros((6, 6)), np.zeros(6)
    for n in range(len(xy)):
        weight = 1 / (1 + (residuals[n] / scale) ** 2) / len(xy)
        for i in range(6):
            gradient[i] += weight * jacobian[n, i] * residuals[n]
            for j in range(6):
                hessian[i, j] += weight * jacobian[n, i] * jacobian[n, j]
    return residuals, hessian, gradient


def _estimate_top_height(
    distances: Floats, heights: Floats, min_height: float, radius: float, spacing: float
) -> float:
    """Return the height, at least `min_height`, up to which a stem is denser than its annulus.

    `distances` are from the stem's axis, and `spacing` is the local point spacing in meters.
    """
    stem_heights, annulus_heights = (
        heights[distances < radius],
        heights[(distances >= radius) & (distances < 3 * radius)],
    )
    bin_height = max(2 * SLICE_HEIGHT_M, 2 * spacing)
    bin_count = int(max(stem_heights.max(initial=0) - min_height, 0) / bin_height) + 1
    stem_counts, annulus_counts = (
        np.histogram(values, bin_count, (min_height, min_height + bin_count * bin_height))[0]
        for values in (stem_heights, annulus_heights)
    )
    last_bin = -1
    for k in np.flatnonzero(stem_counts > 0.4 * annulus_counts + (annulus_counts > 0)).tolist():
        if (k - last_bin) * bin_height > 1.7:  # a plate or branch may occlude a shorter gap
            break
        last_bin = k
    return float(
        stem_heights[stem_heights <= min_height + (last_bin + 1) * bin_height].max(
            initial=min_height
        )
    )
