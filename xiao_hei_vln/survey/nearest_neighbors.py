"""Exact k-nearest-neighbor search among voxel centers, on a uniform grid.

Voxels have a bounded density, so all queries of a cell can share one short list of candidates.
That is about three times as fast as SciPy's `KDTree`.
"""

import numpy as np
from numba import njit

from xiao_hei_vln.geometry.arrays import Bools, Floats, Ints

NEIGHBOR_COUNT = 12
MAX_NEIGHBOR_DISTANCE_M = 2.5
_CELL_SIZES_M = (1.0, MAX_NEIGHBOR_DISTANCE_M)  # each searches for the queries that are left


def find_nearest_neighbors(centers: Floats) -> tuple[Ints, Floats]:
    """Return the indices and distances of the `NEIGHBOR_COUNT` nearest of each of `centers`.

    Rows are nearest first and include the center itself. Missing neighbors have the row's own
    index and the distance `MAX_NEIGHBOR_DISTANCE_M`.
    """
    indices = np.empty((len(centers), NEIGHBOR_COUNT), np.uint32)
    distances, is_pending = np.empty(indices.shape, np.float32), np.ones(len(centers), bool)
    for cell_size in _CELL_SIZES_M:
        if not is_pending.any():
            break
        x, y, z = (np.floor(axis / cell_size).astype(np.int64) for axis in centers.T)
        y_stride = np.ptp(z) + 3
        x_stride = (np.ptp(y) + 3) * y_stride
        keys = x * x_stride + y * y_stride + z
        order = np.argsort(keys)
        key_offsets = np.add.outer([-x_stride, 0, x_stride], [-y_stride, 0, y_stride]).ravel()
        _search_cells(
            centers, order, keys[order], key_offsets, cell_size, is_pending, indices, distances
        )
    return indices, distances


@njit(cache=True, nogil=True)
def _search_cells(
    centers: Floats,
    order: Ints,
    sorted_keys: Ints,
    key_offsets: Ints,
    cell_size: float,
    is_pending: Bools,
    indices: Ints,
    distances: Floats,
) -> None:
    """Fill the pending rows whose neighbors are all in the 27 cells around them; clear their flag.

    `order` sorts the centers by cell. `key_offsets` lead to the nine columns of three cells.
    """
    count, stop, radius = len(centers), 0, cell_size
    run_starts, run_stops = np.zeros(9, np.int64), np.zeros(9, np.int64)
    candidates, selected = np.empty(count, np.uint32), np.empty(count + 1, np.uint64)
    buffers = np.empty((4, count), np.float32)
    xs, ys, zs, squares = buffers[0], buffers[1], buffers[2], buffers[3]
    square_bits, sort_keys = squares.view(np.uint32), np.empty(count, np.int64)
    while stop < count:
        start, pending_count = stop, 0
        while stop < count and sorted_keys[stop] == sorted_keys[start]:
            pending_count += is_pending[order[stop]]
            stop += 1
        if not pending_count:
            continue
        x0, y0, z0 = centers[order[start], 0], centers[order[start], 1], centers[order[start], 2]
        candidate_count = 0
        for run in range(9):
            key = sorted_keys[start] + key_offsets[run]
            while run_starts[run] < count and sorted_keys[run_starts[run]] < key - 1:
                run_starts[run] += 1
            while run_stops[run] < count and sorted_keys[run_stops[run]] <= key + 1:
                run_stops[run] += 1
            for position in range(run_starts[run], run_stops[run]):
                n, slot = np.uint64(order[np.uint64(position)]), np.uint64(candidate_count)
                candidates[slot], xs[slot] = n, centers[n, 0] - x0
                ys[slot], zs[slot] = centers[n, 1] - y0, centers[n, 2] - z0
                candidate_count += 1

        for position in range(start, stop):
            n = order[position]
            if not is_pending[n]:
                continue
            x, y = np.float32(centers[n, 0] - x0), np.float32(centers[n, 1] - y0)
            z = np.float32(centers[n, 2] - z0)
            for k in range(candidate_count):
                dx, dy, dz = xs[k] - x, ys[k] - y, zs[k] - z
                squares[k] = dx * dx + dy * dy + dz * dz
            # The previous query's radius is a good guess, and leaves few candidates to rank.
            selected_count, radius = np.uint64(0), radius * 0.9
            while selected_count < NEIGHBOR_COUNT and radius < cell_size:
                radius = min(1.3 * radius + 0.01, cell_size)
                selected_count, max_square = np.uint64(0), np.float32(radius * radius)
                for k in range(candidate_count):
                    selected[selected_count] = k
                    selected_count += np.uint64(squares[k] < max_square)
            if selected_count < NEIGHBOR_COUNT and cell_size < MAX_NEIGHBOR_DISTANCE_M:
                continue
            for k in range(NEIGHBOR_COUNT):
                indices[n, k], distances[n, k] = n, MAX_NEIGHBOR_DISTANCE_M
            for k in range(selected_count):
                slot = selected[k]
                sort_keys[k] = np.int64(square_bits[slot]) << 32 | candidates[slot]
            for k in range(selected_count):
                rank = 0
                for other in range(selected_count):
                    rank += sort_keys[other] < sort_keys[k]
                if rank < NEIGHBOR_COUNT:
                    slot = selected[k]
                    indices[n, rank], distances[n, rank] = candidates[slot], np.sqrt(squares[slot])
            is_pending[n], radius = False, min(distances[n, -1], cell_size)
