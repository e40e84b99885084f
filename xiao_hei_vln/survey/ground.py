"""Estimates height above ground by progressive morphological opening of a minimum-z raster."""

import numpy as np
from numba import njit
from scipy import ndimage

from xiao_hei_vln.geometry.arrays import Bools, Floats, Ints
from xiao_hei_vln.survey.tiles import TilePoints

GROUND_TOLERANCE_M = 0.15  # maximum height of a ground point above the fitted surface
_OPENING_RADII_M = (1, 2, 3, *range(4, 27, 2))
_MAX_LEVEL_STEP_M, _MAX_EXTENSION_M = 0.1, 6


def compute_heights(points: TilePoints, min_z: Floats, *, assume_level_ground: bool) -> Floats:
    """Return each point's height above ground in meters. `min_z` is a raster of 1 m cells.

    With `assume_level_ground`, the ground is a horizontal plane at the 5th percentile of z.
    """
    if assume_level_ground or np.isinf(min_z).all():
        return points.xyz[:, 2] - np.percentile(points.xyz[:, 2], 5).astype(np.float32)
    is_candidate = points.is_input_ground
    if not is_candidate.any():
        is_ground_cell = np.isfinite(min_z)
        (bounds,) = ndimage.find_objects(is_ground_cell.view(np.uint8))
        is_ground_cell[bounds] = _find_ground_cells(min_z[bounds])
        coarse_surface = _fill_gaps(min_z, is_ground_cell)
        # On a slope a cell's minimum is at its edge, below the surface at the cell center.
        coarse_surface += (
            sum(np.minimum(np.abs(slope), 0.8) for slope in np.gradient(coarse_surface)) / 2
        )
        heights = _subtract_surface(points.xyz, coarse_surface)
        is_candidate = (
            (heights > -0.5)
            & (heights < 0.25)
            & ~points.has_later_return
            & is_ground_cell.ravel()[_compute_cell_indices(points, is_ground_cell)]
        )
    return (
        _subtract_surface(points.xyz, _fit_surface(points, is_candidate, min_z))
        if is_candidate.any()
        else heights
    )


def count_ground_points(points: TilePoints, heights: Floats, raster: Floats) -> Ints:
    """Return the number of ground points in each cell of `raster`."""
    return _average_cells(points.xyz, heights, GROUND_TOLERANCE_M, len(raster))[1]


def compute_ground_density(counts: Ints) -> Floats:
    """Return ground points per square meter, from the raster of `count_ground_points`.

    Each value is the mean over the occupied cells of a 5 x 5 m window.
    """
    mean_counts, occupancy = (
        ndimage.uniform_filter(values * 1.0, 5) for values in (counts, counts > 0)
    )
    return mean_counts / np.maximum(occupancy, 0.01)


def _compute_cell_indices(points: TilePoints, raster: Floats | Bools) -> Ints:
    """Return each point's flat index into the square `raster` of 1 m cells."""
    return points.xyz[:, 0].astype(np.int32) * len(raster) + points.xyz[:, 1].astype(np.int32)


def _find_ground_cells(min_z: Floats) -> Bools:
    """Return a mask of the cells whose lowest point is on the ground."""
    is_valid = np.isfinite(min_z)
    is_ground, surface, previous_radius = is_valid.copy(), np.where(is_valid, min_z, np.inf), 0
    eroded = surface
    for radius in _OPENING_RADII_M:
        eroded = ndimage.minimum_filter(eroded, 2 * (radius - previous_radius) + 1)
        opened = ndimage.maximum_filter(np.where(is_valid, eroded, -np.inf), 2 * radius + 1)
        # Each larger window lowers a hill slightly, whereas a roof drops in a single step.
        is_ground[is_valid] &= surface[is_valid] - opened[is_valid] < min(
            0.15 + 0.15 * radius, 1
        ) * (radius - previous_radius)
        surface, previous_radius = opened, radius
    return _extend_over_level_cells(is_ground, np.where(is_valid, min_z, np.nan))


def _extend_over_level_cells(is_ground: Bools, min_z: Floats) -> Bools:
    """Restore the ground that the opening removes beside ditches, banks and the scan's edge."""
    is_level_in_x, is_level_in_y = (
        np.abs(np.diff(min_z, axis=axis)) < _MAX_LEVEL_STEP_M for axis in (0, 1)
    )
    for _ in range(_MAX_EXTENSION_M):
        for mask, is_level in ((is_ground, is_level_in_x), (is_ground.T, is_level_in_y.T)):
            is_linked = (mask[1:] | mask[:-1]) & is_level
            mask[1:] |= is_linked
            mask[:-1] |= is_linked
    return is_ground


def _fit_surface(points: TilePoints, is_candidate: Bools, raster: Floats) -> Floats:
    """Fit a z raster to the candidate ground points, rejecting grass and curbs as outliers."""
    xyz = points.xyz.compress(is_candidate, axis=0)
    surface: Floats = np.zeros(raster.shape)
    for max_residual in (np.inf, 0.04, 0.04):
        corrections, counts = _average_cells(
            xyz, _subtract_surface(xyz, surface), max_residual, len(raster)
        )
        surface = _fill_gaps(surface + corrections, counts > 0)
    return surface


@njit(cache=True, nogil=True)
def _average_cells(xyz: Floats, values: Floats, max_value: float, size: int) -> tuple[Floats, Ints]:
    """Return `size` x `size` rasters of the mean and the count of `values` below `max_value`."""
    sums, counts = np.zeros((size, size)), np.zeros((size, size), np.int64)
    for n in range(len(xyz)):
        if values[n] < max_value:
            sums[int(xyz[n, 0]), int(xyz[n, 1])] += values[n]
            counts[int(xyz[n, 0]), int(xyz[n, 1])] += 1
    return sums / np.maximum(counts, 1), counts


def _fill_gaps(values: Floats, is_valid: Bools) -> Floats:
    """Return `values` with invalid cells filled by smoothed nearest-neighbor interpolation."""
    nearest = ndimage.distance_transform_edt(~is_valid, return_distances=False, return_indices=True)
    filled = values[tuple(nearest)].astype(float)
    return np.where(is_valid, filled, ndimage.uniform_filter(filled, 3))


@njit(cache=True, nogil=True)
def _subtract_surface(xyz: Floats, surface: Floats) -> Floats:
    """Return each point's z minus the bilinear interpolation of `surface` at its x and y."""
    heights = np.empty(len(xyz), np.float32)
    for n in range(len(xyz)):
        x, y = xyz[n, 0] - 0.5, xyz[n, 1] - 0.5
        i, j = int(x), int(y)
        u, v = x - i, y - j
        west_z = surface[i, j] * (1 - v) + surface[i, j + 1] * v
        east_z = surface[i + 1, j] * (1 - v) + surface[i + 1, j + 1] * v
        heights[n] = xyz[n, 2] - west_z * (1 - u) - east_z * u
    return heights
