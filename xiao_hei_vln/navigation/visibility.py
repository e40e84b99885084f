"""Line of sight in all directions from cells of an occupancy grid."""

import math
from collections.abc import Iterator

import numpy as np

from xiao_hei_vln.geometry.arrays import Bools, Floats, Ints
from xiao_hei_vln.navigation.occupancy_grid import OccupancyGrid

INTEGRATION_RAY_COUNT = 72
ORIGIN_BATCH_SIZE = 64  # bounds the size of the temporary arrays


class RayCaster:
    """Casts rays of `max_range` meters in `grid`. A ray ends before a cell of `opaque_mask`."""

    def __init__(self, grid: OccupancyGrid, opaque_mask: Bools, max_range: float) -> None:
        self._grid, self._length = grid, math.ceil(max_range / grid.resolution)
        self._opaque_mask = np.pad(opaque_mask, self._length, constant_values=True)

    def compute_visible_mask(self, origin_cells: Ints) -> Bools:
        """Return true for each cell that is visible from any of `origin_cells` (flat indices)."""
        visible_mask, margin = np.zeros_like(self._opaque_mask), self._length
        for cell_indices, is_visible in self._cast_rays(origin_cells, 8 * self._length):
            visible_mask.ravel()[cell_indices[is_visible]] = True
        return visible_mask[margin:-margin, margin:-margin]

    def compute_visible_areas(self, origin_cells: Ints, mask: Bools) -> tuple[Floats, Floats]:
        """Return the area of `mask`, in square meters, that each of `origin_cells` sees, and the
        sum of the unit directions (N x 2) to it, weighted by area.
        """
        padded_mask = np.pad(mask, self._length).ravel()
        sample_areas = np.arange(1, self._length + 1, dtype=np.float32) * (
            self._grid.resolution**2 * math.tau / INTEGRATION_RAY_COUNT
        )
        batches = [
            (padded_mask[cell_indices] & is_visible) @ sample_areas
            for cell_indices, is_visible in self._cast_rays(origin_cells, INTEGRATION_RAY_COUNT)
        ]
        ray_areas = np.concatenate([np.empty((0, INTEGRATION_RAY_COUNT)), *batches])
        return ray_areas.sum(axis=1), ray_areas @ _compute_directions(INTEGRATION_RAY_COUNT)

    def _cast_rays(self, origin_cells: Ints, ray_count: int) -> Iterator[tuple[Ints, Bools]]:
        """Yield batches of padded cell indices (origins x rays x samples) and their visibility."""
        column_count = self._opaque_mask.shape[1]
        steps = _compute_directions(ray_count)[:, None] * np.arange(1, self._length + 1)[:, None]
        offsets = np.round(steps).astype(np.int32) @ np.array([1, column_count], np.int32)
        rows, columns = np.divmod(origin_cells, self._grid.states.shape[1])
        origins = ((rows + self._length) * column_count + columns + self._length).astype(np.int32)
        for start in range(0, len(origins), ORIGIN_BATCH_SIZE):
            cell_indices = origins[start : start + ORIGIN_BATCH_SIZE, None, None] + offsets
            is_occluded = np.logical_or.accumulate(self._opaque_mask.take(cell_indices), axis=2)
            yield cell_indices, ~is_occluded


def _compute_directions(ray_count: int) -> Floats:
    angles = np.arange(ray_count) * math.tau / ray_count
    return np.column_stack([np.cos(angles), np.sin(angles)])
