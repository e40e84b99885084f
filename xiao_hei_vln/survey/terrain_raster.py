"""Removes low noise and large roofs, which defeat the ground filter, from a minimum-z raster."""

import numpy as np
from numba import njit
from scipy import ndimage
from scipy.spatial import KDTree

from xiao_hei_vln.geometry.arrays import Bools, Floats, Ints
from xiao_hei_vln.geometry.voxels import find_root

MAX_STEP_M = 1.0  # between adjacent cells of one continuous region
MIN_WALL_HEIGHT_M = 2.0
MAX_TERRAIN_SLOPE = 0.7  # across a gap in the scan
MIN_LEVEL_NEIGHBOR_COUNT = 3
MAX_GAP_M = 4  # empty cells this close to a point take its z, which bridges sparse scans
LARGE_REGION_AREA_M2 = 400  # low noise covers less; the ground filter removes smaller roofs
MAX_ROOF_EXTENT_M = 430  # along x or y: a 300 m square at any yaw
MIN_WALL_FRACTION = 0.6  # of a roof's outline; a terrace or a quay has a wall on one side only


def compute_terrain_raster(min_z: Floats, max_z: Floats) -> Floats:
    """Return `min_z` with low noise removed and large roofs lowered to the adjacent terrain.

    The inputs have 1 m cells and are NaN where empty. The result is infinite where empty.
    """
    min_z = np.where(_find_outliers(min_z), np.nan, min_z)
    is_empty = np.isnan(min_z)
    if is_empty.all():
        return np.full_like(min_z, np.inf)
    distances, nearest = _find_nearest_cells(~is_empty)
    filled = np.where(distances <= MAX_GAP_M, min_z[nearest], np.nan)
    filled = np.pad(filled, 1, constant_values=np.nan)
    regions = _label_regions(filled)
    is_noise, is_roof = (
        flags[regions[1:-1, 1:-1]]
        for flags in _classify_regions(filled, np.pad(max_z[nearest], 1), regions)
    )
    is_empty |= is_noise
    if is_roof.any():
        _, nearest = _find_nearest_cells(~is_roof & ~is_empty)
        # The nearest cell can be on a facade, so take the lowest one around it.
        lowest = ndimage.minimum_filter(np.where(is_empty, np.inf, min_z), 9)[nearest]
        min_z = np.where(is_roof, np.minimum(lowest, min_z), min_z)
    return np.where(is_empty, np.inf, min_z)


def _find_nearest_cells(is_target: Bools) -> tuple[Floats, tuple[Ints, ...]]:
    """Return each cell's distance to the nearest cell in `is_target`, and that cell's index."""
    distances, indices = ndimage.distance_transform_edt(~is_target, return_indices=True)
    return distances, tuple(indices)


def _find_outliers(min_z: Floats) -> Bools:
    """Return a mask of the cells with few neighbors at their z and no slope to a cell with more."""
    is_supported = _count_level_neighbors(min_z) >= MIN_LEVEL_NEIGHBOR_COUNT
    if not is_supported.any():
        return is_supported
    distances, nearest = _find_nearest_cells(is_supported)
    return np.abs(min_z - min_z[nearest]) > MAX_STEP_M + MAX_TERRAIN_SLOPE * distances


@njit(cache=True, nogil=True)
def _count_level_neighbors(z: Floats) -> Ints:
    """Count the other cells of each 5 x 5 window that are within `MAX_STEP_M` of its center's z."""
    counts = np.full(z.shape, -1, np.int8)
    for i, j in np.ndindex(z.shape):
        if not np.isnan(z[i, j]):
            for u in range(max(i - 2, 0), min(i + 3, z.shape[0])):
                for v in range(max(j - 2, 0), min(j + 3, z.shape[1])):
                    counts[i, j] += abs(z[u, v] - z[i, j]) <= MAX_STEP_M
    return counts


@njit(cache=True, nogil=True)
def _label_regions(z: Floats) -> Ints:
    """Label the 4-connected regions without steps, from 1. Cells that are NaN have the label 0."""
    values, parents = z.ravel(), np.arange(z.size)
    for n in range(z.shape[1], z.size):
        for neighbor in (n - 1, n - z.shape[1]):
            if abs(values[n] - values[neighbor]) <= MAX_STEP_M:
                a, b = find_root(parents, n), find_root(parents, neighbor)
                parents[max(a, b)] = min(a, b)
    labels, region_count = np.zeros(z.size, np.int32), 0
    for n in range(z.size):
        if parents[n] != n:
            labels[n] = labels[parents[n]]
        elif not np.isnan(values[n]):
            labels[n] = region_count = region_count + 1
    return labels.reshape(z.shape)


def _find_boundary_cells(values: Bools | Ints) -> tuple[Ints, Ints]:
    """Return the flat indices of each pair of adjacent cells that differ, in both directions."""
    flat, strides = values.ravel(), (1, values.shape[1])
    starts = [np.flatnonzero(flat[:-stride] != flat[stride:]) for stride in strides]
    ends = [start + stride for start, stride in zip(starts, strides, strict=True)]
    return np.concatenate(starts + ends), np.concatenate(ends + starts)


def _classify_regions(z: Floats, max_z: Floats, regions: Ints) -> tuple[Bools, Bools]:
    """Return, for each region label, whether it is low noise and whether it is a large roof."""
    areas = np.bincount(regions.ravel())
    bounds = np.array(
        [(0, 0, 0, 0)]
        + [(x.start, y.start, -x.stop, -y.stop) for x, y in ndimage.find_objects(regions)]
    )
    labels, (cells, neighbors) = regions.ravel(), _find_boundary_cells(regions)
    inner, outer = labels[cells], labels[neighbors]
    steps = z.ravel()[neighbors] - z.ravel()[cells]  # NaN at the edge of the scan

    def count_edges(is_selected: Bools) -> Ints:
        return np.bincount(inner[is_selected], minlength=len(areas))

    # Low noise is a pit in a smooth surface that continues over it, unlike a courtyard or a glade.
    is_large = areas >= LARGE_REGION_AREA_M2
    is_rough = np.abs(np.diff(z, 2, prepend=np.nan, append=np.nan)) > 0.3
    is_smooth = is_large & (np.bincount(labels, is_rough.ravel()) < 0.3 * areas)
    is_covered = max_z.ravel()[cells] > z.ravel()[neighbors] - MAX_STEP_M
    is_rim = (steps > MIN_WALL_HEIGHT_M) & is_smooth[outer] & is_covered
    is_noise = ~is_large & (count_edges(is_rim) > 0.5 * count_edges(outer > 0))
    is_noise &= np.bincount(labels, (max_z - z > MIN_WALL_HEIGHT_M).ravel()) > 0.8 * areas

    is_outline = ~(bounds[outer] > bounds[inner]).all(axis=1) & ~is_noise[outer]  # not a hole
    wall_counts = count_edges(is_outline & (steps < -MIN_WALL_HEIGHT_M))
    outline_counts = count_edges(is_outline)
    is_candidate = is_smooth & ((-bounds[:, 2:] - bounds[:, :2]).max(axis=1) <= MAX_ROOF_EXTENT_M)
    is_roof = is_candidate & (wall_counts > MIN_WALL_FRACTION * outline_counts)
    # A scan that is clipped to a roof shows no walls, but ground far below it across the gap.
    for label in np.flatnonzero(is_candidate & (count_edges(outer == 0) > 0.9 * outline_counts)):
        is_other = is_large[regions] & (regions != label) & (regions > 0)
        is_roof[label] |= _is_far_above(z, cells[(inner == label) & (outer == 0)], is_other)
    # Rooftop units and upper storeys belong to the roof that they stand on.
    is_roof |= count_edges(is_roof[outer] & (steps < 0)) > 0.5 * count_edges(outer > 0)
    return is_noise, is_roof


def _is_far_above(z: Floats, outline_cells: Ints, is_other: Bools) -> bool:
    """Return whether the drop from an outline to the closest other cells exceeds any slope."""
    other_cells, _ = _find_boundary_cells(is_other)
    other_cells = other_cells[is_other.ravel()[other_cells]]
    if not len(other_cells):
        return False
    outline_xy, other_xy = (
        np.column_stack(np.divmod(c, z.shape[1])) for c in (outline_cells, other_cells)
    )
    distances, nearest = KDTree(other_xy).query(outline_xy)
    drops = z.ravel()[outline_cells] - z.ravel()[other_cells[nearest]]
    is_close = distances <= distances.min() + MAX_GAP_M
    return bool(np.median((drops / (distances + 2 * MAX_GAP_M))[is_close]) > MAX_TERRAIN_SLOPE)
