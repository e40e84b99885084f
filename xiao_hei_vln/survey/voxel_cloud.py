"""Voxelizes the non-ground points, so that counts are independent of the scanner's density."""

from typing import Any

import numpy as np
from numba import njit

from xiao_hei_vln.geometry.arrays import Bools, Floats, Ints
from xiao_hei_vln.geometry.voxels import assign_key_indices, compute_voxel_keys, create_key_table
from xiao_hei_vln.survey.tiles import TilePoints

VOXEL_SIZE_M = 0.25
_ROW_STRIDE = 4096  # exceeds the voxel count along one side of a tile


class VoxelCloud:
    """Points sorted by voxel key, so that each voxel and each vertical column is contiguous."""

    def __init__(
        self, points: TilePoints, heights: Floats, indices: Ints, ground_density: Floats
    ) -> None:
        """Voxelize the `points` at `indices`.

        `heights` are above ground, and `ground_density` is a raster of points per square meter.
        """
        keys = compute_voxel_keys(points.xyz.take(indices, axis=0), VOXEL_SIZE_M)
        order = np.argsort(keys, kind="stable")
        self.source_indices = indices[order]
        self.points, self.point_heights = points[self.source_indices], heights[self.source_indices]
        is_voxel_start = np.diff(keys[order], prepend=-1) > 0
        self.voxel_indices: Ints = np.cumsum(is_voxel_start) - 1
        self.voxel_starts: Ints = np.append(np.flatnonzero(is_voxel_start), len(is_voxel_start))
        self.point_counts: Ints = np.diff(self.voxel_starts)
        self.centers = np.column_stack([self.average_per_voxel(axis) for axis in self.points.xyz.T])
        self.voxel_heights = self.average_per_voxel(self.point_heights)
        self._ground_density = ground_density
        first_points = self.points.xyz.take(self.voxel_starts[:-1], axis=0)
        x, y = ((axis / VOXEL_SIZE_M).astype(np.int64) for axis in first_points.T[:2])
        self._column_keys = x * _ROW_STRIDE + y

    def average_per_voxel(self, values: Floats | Bools) -> Floats:
        """Return the mean of the per-point `values` in each voxel."""
        return np.bincount(self.voxel_indices, values) / self.point_counts

    def compute_column_indices(self, column_width: float) -> Ints:
        """Return each voxel's column index in a horizontal grid of `column_width` meters."""
        x, y = ((axis / column_width).astype(np.int64) for axis in self.centers.T[:2])
        if not len(x):
            return x
        return (x - x.min()) * (np.ptp(y) + 1) + y - y.min()

    def estimate_point_spacing(self, positions: Floats) -> Any:
        """Return the ground point spacing in meters (at most 0.5) at one or more `positions`."""
        x, y = positions[..., :2].astype(int).T
        return np.maximum(self._ground_density[x, y], 4) ** -0.5

    def find_nearby_points(
        self, position: Floats, radius: float, max_height: float = np.inf
    ) -> Ints:
        """Return the point indices of the voxels around `position` that are below `max_height`.

        The search region is a square of half-width `radius` meters.
        """
        return _find_nearby_points(
            self._column_keys,
            self.voxel_starts,
            self.voxel_heights,
            position[0],
            position[1],
            radius,
            max_height,
        )


def voxelize_points(points: Floats, voxel_size: float) -> tuple[Ints, Ints]:
    """Return the index of the first point of each occupied voxel, and each point's voxel index."""
    voxel_indices, _ = assign_key_indices(
        create_key_table(len(points)), compute_voxel_keys(points, voxel_size), 0
    )
    # Voxel indices are assigned in order of first occurrence.
    return np.flatnonzero(np.diff(np.maximum.accumulate(voxel_indices), prepend=-1)), voxel_indices


def compute_group_max(group_labels: Ints, values: Floats) -> Floats:
    """Return, for each element, the maximum of `values` over the elements with its label."""
    maxima = np.full(group_labels.max(initial=0) + 1, -np.inf)
    np.maximum.at(maxima, group_labels, values)
    return maxima[group_labels]


def compute_group_sum(group_labels: Ints, values: Floats | Bools) -> Floats:
    """Return, for each element, the sum of `values` over the elements with its label."""
    return np.bincount(group_labels, values).astype(float)[group_labels]


@njit(cache=True, nogil=True)
def _find_nearby_points(
    column_keys: Ints,
    voxel_starts: Ints,
    voxel_heights: Floats,
    x: float,
    y: float,
    radius: float,
    max_height: float,
) -> Ints:
    row_keys = (
        np.arange(int((x - radius) / VOXEL_SIZE_M), int((x + radius) / VOXEL_SIZE_M) + 1)
        * _ROW_STRIDE
    )
    row_starts = np.searchsorted(column_keys, row_keys + int((y - radius) / VOXEL_SIZE_M))
    row_stops = np.searchsorted(column_keys, row_keys + int((y + radius) / VOXEL_SIZE_M) + 1)
    point_indices, point_count = (
        np.empty((voxel_starts[row_stops] - voxel_starts[row_starts]).sum(), np.int64),
        0,
    )
    for row in range(len(row_keys)):
        for voxel in range(row_starts[row], row_stops[row]):
            if voxel_heights[voxel] < max_height:
                for point_index in range(voxel_starts[voxel], voxel_starts[voxel + 1]):
                    point_indices[point_count] = point_index
                    point_count += 1
    return point_indices[:point_count]
