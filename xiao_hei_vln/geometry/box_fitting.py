"""Fitting of upright oriented boxes to point sets."""

import math

import numpy as np
from numba import njit

from xiao_hei_vln.geometry.arrays import Floats
from xiao_hei_vln.geometry.boxes import MIN_BOX_SIZE_M, Box, to_vector

POINTS_PER_OUTLIER = 200  # one point in this many may lie outside each face of the box
YAW_STEP_RAD = math.radians(1.5)
MAX_YAW_SAMPLE_COUNT = 399  # points used for the yaw search


def fit_box(points: Floats) -> Box:
    """Fit an upright box to `points` (N x 3, N >= 1), ignoring the outermost N // 200 points on
    each side as outliers.
    """
    center, size, yaw = _fit_box_parameters(np.ascontiguousarray(points, np.float64))
    return Box(to_vector(center), to_vector(size), yaw).to_canonical()


@njit(cache=True, nogil=True)
def _fit_box_parameters(points: Floats) -> tuple[Floats, Floats, float]:
    """Return the (center, size, yaw) of the box fitted to `points`."""
    x, y = points[:, 0] - points[0, 0], points[:, 1] - points[0, 1]
    stride = len(points) // MAX_YAW_SAMPLE_COUNT + 1
    yaw = _fit_yaw(x[::stride].copy(), y[::stride].copy())
    cos, sin = math.cos(yaw), math.sin(yaw)
    back, front = _compute_trimmed_bounds(x * cos + y * sin)
    right, left = _compute_trimmed_bounds(y * cos - x * sin)
    bottom, top = _compute_trimmed_bounds(points[:, 2].copy())
    along, across = (back + front) / 2, (right + left) / 2
    center_xy = (
        points[0, 0] + along * cos - across * sin,
        points[0, 1] + along * sin + across * cos,
    )
    size = np.maximum(np.array([front - back, left - right, top - bottom]), MIN_BOX_SIZE_M)
    return np.array([center_xy[0], center_xy[1], (bottom + top) / 2]), size, yaw


@njit(cache=True, nogil=True)
def _fit_yaw(x: Floats, y: Floats) -> float:
    """Return the yaw in [0, pi / 2) that minimizes a cost of area and point-to-edge distance.

    Area alone is ambiguous for the L shape formed by two visible faces.
    """
    best_yaw, min_cost = 0.0, np.inf
    for step in range(round(math.pi / 2 / YAW_STEP_RAD)):
        cos, sin = math.cos(step * YAW_STEP_RAD), math.sin(step * YAW_STEP_RAD)
        along, across = x * cos + y * sin, y * cos - x * sin
        (back, front), (right, left) = (
            _compute_trimmed_bounds(along),
            _compute_trimmed_bounds(across),
        )
        edge_distance_sum = 0.0
        for i in range(len(x)):
            end_distance = abs(min(along[i] - back, front - along[i]))
            edge_distance_sum += min(end_distance, abs(min(across[i] - right, left - across[i])))
        cost = math.sqrt(
            (front - back + 0.02) * (left - right + 0.02)
        ) + 2 * edge_distance_sum / len(x)
        if cost < min_cost:
            best_yaw, min_cost = step * YAW_STEP_RAD, cost
    return best_yaw


@njit(cache=True, nogil=True)
def _compute_trimmed_bounds(values: Floats) -> tuple[float, float]:
    """Return (min, max) of `values`, excluding the outliers at each end."""
    outlier_count = len(values) // POINTS_PER_OUTLIER
    if outlier_count > 4:
        partitioned = np.partition(values, (outlier_count, len(values) - 1 - outlier_count))
        return partitioned[outlier_count], partitioned[-1 - outlier_count]
    # For at most 4 outliers, insertion sort of the extremes is much faster than partitioning.
    extremes = np.full((2, outlier_count + 1), np.inf)
    for value in values:
        for side, signed_value in enumerate((value, -value)):
            rank = outlier_count
            while rank >= 0 and signed_value < extremes[side, rank]:
                if rank < outlier_count:
                    extremes[side, rank + 1] = extremes[side, rank]
                extremes[side, rank] = signed_value
                rank -= 1
    return extremes[0, outlier_count], -extremes[1, outlier_count]
