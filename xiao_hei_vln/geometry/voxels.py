"""Sparse voxel grids: integer keys, a hash table, connected components and sorted id sets."""

import itertools

import numpy as np
from numba import njit

from xiao_hei_vln.geometry.arrays import Floats, Ints

_BITS_PER_AXIS = 21
_KEY_STRIDES = np.array([1 << 2 * _BITS_PER_AXIS, 1 << _BITS_PER_AXIS, 1])
# Largest offset from the origin, in voxels, with a unique key.
MAX_VOXEL_COORDINATE = (1 << _BITS_PER_AXIS - 1) - 1
# Half of the 26 neighbors, so that each undirected edge is visited once.
_NEIGHBOR_OFFSETS = np.array([d for d in itertools.product((-1, 0, 1), repeat=3) if d > (0, 0, 0)])
_NEIGHBOR_KEY_OFFSETS = _NEIGHBOR_OFFSETS @ _KEY_STRIDES
_HASH_MULTIPLIER = -0x61C8864680B583EB  # 2**64 divided by the golden ratio


@njit(cache=True, nogil=True)
def compute_voxel_keys(points: Floats, voxel_size: float) -> Ints:
    """Return the int64 key of the voxel that contains each of `points` (N x 3)."""
    keys = np.zeros(len(points), np.int64)
    for i in range(len(points)):
        for axis in range(3):
            keys[i] += (
                int(np.floor(points[i, axis] / voxel_size)) + MAX_VOXEL_COORDINATE
            ) * _KEY_STRIDES[axis]
    return keys


@njit(cache=True, nogil=True)
def create_key_table(capacity: int) -> Ints:
    """Return an empty hash table for `capacity` keys. Rows are (key, index); -1 marks unused."""
    return np.full((2 << int(np.log2(1.5 * capacity + 1)), 2), -1, np.int64)


@njit(cache=True, nogil=True)
def _find_slot(table: Ints, key: int) -> int:
    """Return the row of `table` that holds `key`, or else the first unused row (linear probing)."""
    slot = (key * _HASH_MULTIPLIER >> 32) & len(table) - 1
    while table[slot, 1] >= 0 and table[slot, 0] != key:
        slot = slot + 1 & len(table) - 1
    return slot


@njit(cache=True, nogil=True)
def assign_key_indices(table: Ints, keys: Ints, next_index: int) -> tuple[Ints, int]:
    """Look up `keys` in `table`, inserting new keys with consecutive indices from `next_index`.

    Returns the index of each key and the updated `next_index`.
    """
    indices = np.empty(len(keys), np.int32)
    for i, key in enumerate(keys):
        slot = _find_slot(table, key)
        if table[slot, 1] < 0:
            table[slot, 0], table[slot, 1] = key, next_index
            next_index += 1
        indices[i] = table[slot, 1]
    return indices, next_index


def compute_voxel_means(points: Floats, voxel_size: float) -> Floats:
    """Return the centroid of the `points` in each occupied voxel."""
    voxel_indices, _ = assign_key_indices(
        create_key_table(len(points)), compute_voxel_keys(points, voxel_size), 0
    )
    sums = np.column_stack([np.bincount(voxel_indices, coordinates) for coordinates in points.T])
    return sums / np.bincount(voxel_indices)[:, None]


@njit(cache=True, nogil=True)
def label_connected_components(points: Floats, voxel_size: float) -> Ints:
    """Return, for each of `points`, the label of its 26-connected component of occupied voxels."""
    table = create_key_table(len(points))
    voxel_indices, voxel_count = assign_key_indices(
        table, compute_voxel_keys(points, voxel_size), 0
    )
    parents = np.arange(voxel_count)
    for slot in np.flatnonzero(table[:, 1] >= 0):
        for key_offset in _NEIGHBOR_KEY_OFFSETS:
            neighbor = table[_find_slot(table, table[slot, 0] + key_offset), 1]
            if neighbor >= 0:
                a, b = find_root(parents, table[slot, 1]), find_root(parents, neighbor)
                parents[max(a, b)] = min(a, b)
    component_count, labels = 0, np.empty(voxel_count, np.int64)
    for voxel in range(voxel_count):  # a parent's index is lower than its children's
        labels[voxel] = labels[parents[voxel]]
        if parents[voxel] == voxel:
            labels[voxel], component_count = component_count, component_count + 1
    return labels[voxel_indices]


@njit(cache=True, nogil=True)
def find_root(parents: Ints, node: int) -> int:
    """Return the root of `node` in the union-find forest `parents`, halving paths in place."""
    while parents[node] != node:
        parents[node] = parents[parents[node]]
        node = parents[node]
    return node


@njit(cache=True, nogil=True)
def subtract_sorted_ids(ids: Ints, excluded_ids: Ints) -> Ints:
    """Return the `ids` that are not in `excluded_ids`. Both must be sorted and unique."""
    remaining_ids, count, i, j = np.empty_like(ids), 0, 0, 0
    while i < len(ids) and j < len(excluded_ids):
        a, b = ids[i], excluded_ids[j]
        remaining_ids[count] = a
        count, i, j = count + (a < b), i + (a <= b), j + (b <= a)
    return np.concatenate((remaining_ids[:count], ids[i:]))


def count_shared_ids(first_ids: Ints, second_ids: Ints) -> int:
    """Return the number of ids in both arrays. Both must be sorted and unique."""
    return len(first_ids) - len(subtract_sorted_ids(first_ids, second_ids))
