"""Segmentation of points into floor (or outdoor ground), wall, ceiling and non-structure."""

from dataclasses import dataclass
from enum import IntEnum

import cv2
import numpy as np
from scipy import ndimage

from xiao_hei_vln.geometry.arrays import Bools, Floats, Ints

COLUMN_SIZE_M = 0.25
BLOCK_SIZE_COLUMNS = 4  # side length of a block
MAX_GROUND_SLOPE = 0.08  # rise over run
WALL_CELL_SIZE_M = 0.04
MAX_WALL_RANGE_M = 20.0
MAX_FURNITURE_HEIGHT_M = 1.9
MIN_WALL_TOP_M = 0.95  # above the floor; exceeds sofas, tables and counters
MAX_LOW_SENSOR_HEIGHT_M = 1.1


class StructureClass(IntEnum):
    """The structural surface that a point belongs to; NONE for any other point."""

    NONE = 0
    FLOOR = 1
    WALL = 2
    CEILING = 3


def find_dominant_structure(structure_classes: Ints) -> StructureClass:
    """Return the class of over 70% of `structure_classes`, or NONE if there is no such class."""
    counts = np.bincount(structure_classes, minlength=1)
    return (
        StructureClass(int(counts.argmax()))
        if counts.max() > 0.7 * counts.sum()
        else StructureClass.NONE
    )


@dataclass(frozen=True)
class StructureSegmentation:
    """The per-point result of `segment_structure`."""

    structure_classes: Ints  # StructureClass values
    floor_heights: Floats  # z of the floor below each point; NaN if no floor was observed


def segment_structure(
    points: Floats, radii: Floats, sensor_origin: Floats
) -> StructureSegmentation:
    """Return the structure class and floor height of each of `points` (N x 3).

    `radii` are the points' surface patch radii in meters. The floor must be below `sensor_origin`,
    and the ceiling above it.
    """
    structure_classes = np.zeros(len(points), np.uint8)
    if not len(points):
        return StructureSegmentation(structure_classes, np.empty(0))
    x, y, z = np.array(points.T, np.float64, order="C")
    cells, tolerance = _compute_grid_cells(x, y, COLUMN_SIZE_M), np.maximum(0.04, 0.5 * radii)
    floor_heights = _estimate_ground_heights(cells, z, max_height=sensor_origin[2] - 0.1)
    base_heights = np.where(np.isnan(floor_heights), np.percentile(z[::7], 1), floor_heights)
    ceiling_heights = -_estimate_ground_heights(
        cells, -z, max_height=-max(sensor_origin[2] + 0.2, np.median(base_heights[::7]) + 2.1)
    )

    is_above_furniture = (z > base_heights + MAX_FURNITURE_HEIGHT_M) & ~(z > ceiling_heights - 0.1)
    if (
        np.mean(z > base_heights + MAX_FURNITURE_HEIGHT_M) < 0.15
        and sensor_origin[2] < np.median(base_heights[::7]) + MAX_LOW_SENSOR_HEIGHT_M
    ):
        # A low sensor with a narrow vertical field of view, such as a VLP-16 in a small room, has
        # no returns above furniture. The highest surfaces in each neighborhood are then the walls.
        top_heights = _compute_local_top_heights(cells, z)
        is_above_furniture |= (z > top_heights - 0.35) & (
            top_heights > np.maximum(base_heights + MIN_WALL_TOP_M, sensor_origin[2] + 0.3)
        )
    structure_classes[
        _is_in_wall(x - sensor_origin[0], y - sensor_origin[1], z, is_above_furniture)
    ] = StructureClass.WALL
    structure_classes[z < floor_heights + tolerance] = StructureClass.FLOOR
    structure_classes[z > ceiling_heights - tolerance] = StructureClass.CEILING
    return StructureSegmentation(structure_classes, floor_heights)


def _compute_grid_cells(x: Floats, y: Floats, cell_size: float) -> Ints:
    """Return the zero-based grid (rows, columns) of the points, as a 2 x N array."""
    return np.array(
        [(coordinates - coordinates.min()) / cell_size for coordinates in (x, y)]
    ).astype(np.int64)


def _compute_local_top_heights(cells: Ints, z: Floats) -> Floats:
    """Return the maximum of `z` within three columns of each point."""
    max_heights = np.full(cells.max(axis=1) + 1, -np.inf)
    np.maximum.at(max_heights, tuple(cells), z)
    top_heights: Floats = ndimage.maximum_filter(max_heights, 7)[tuple(cells)]
    return top_heights


def _estimate_ground_heights(cells: Ints, z: Floats, *, max_height: float) -> Floats:
    """Return the height of the lowest flat surface under `max_height` at each point.

    A column without one uses the nearest flat column. All NaN if fewer than 4 columns are flat.
    """
    shape = tuple((cells.max(axis=1) // BLOCK_SIZE_COLUMNS + 1) * BLOCK_SIZE_COLUMNS)
    column_indices = cells[0] * shape[1] + cells[1]
    column_count = shape[0] * shape[1]
    min_heights = np.full(column_count, np.inf)
    np.minimum.at(min_heights, column_indices, z)

    # A column is flat if the heights in its lowest 0.3 m have a standard deviation under 0.03 m.
    relative_heights = z - min_heights[column_indices]
    layer_columns, relative_heights = (
        column_indices[relative_heights < 0.3],
        relative_heights[relative_heights < 0.3],
    )
    point_counts = np.bincount(layer_columns, minlength=column_count)
    mean = np.bincount(layer_columns, relative_heights, column_count) / np.maximum(point_counts, 1)
    variance = (
        np.bincount(layer_columns, relative_heights**2, column_count) / np.maximum(point_counts, 1)
        - mean**2
    )
    layer_heights = (min_heights + mean).reshape(shape)
    is_flat = ((point_counts >= 2) & (variance < 0.03**2)).reshape(shape) & (
        layer_heights < max_height
    )

    # Reject flat columns far above nearby points, such as tabletops. A block's height is that of
    # its third lowest column, so that reflections below the floor are ignored.
    blocks = min_heights.reshape(
        shape[0] // BLOCK_SIZE_COLUMNS, BLOCK_SIZE_COLUMNS, -1, BLOCK_SIZE_COLUMNS
    ).swapaxes(1, 2)
    block_heights = np.sort(blocks.reshape(*blocks.shape[:2], -1))[..., 2]
    is_flat &= (
        layer_heights
        < np.kron(
            _compute_slope_limited_envelope(
                block_heights, MAX_GROUND_SLOPE * COLUMN_SIZE_M * BLOCK_SIZE_COLUMNS
            ),
            np.ones((BLOCK_SIZE_COLUMNS, BLOCK_SIZE_COLUMNS)),
        )
        + 0.12
    )
    if np.count_nonzero(is_flat) < 4:
        return np.full(len(z), np.nan)
    nearest_flat_cells = ndimage.distance_transform_edt(
        ~is_flat, return_distances=False, return_indices=True
    )
    smoothed_heights: Floats = ndimage.median_filter(layer_heights[tuple(nearest_flat_cells)], 3)
    return smoothed_heights.ravel()[column_indices]


def _compute_slope_limited_envelope(heights: Floats, max_rise: float) -> Floats:
    """Return the highest surface not above `heights` that rises by at most `max_rise` per cell."""
    for _ in range(4):
        ramp = max_rise * np.arange(heights.shape[1])
        heights = np.rot90(np.minimum.accumulate(heights - ramp, axis=1) + ramp)
    return heights


def _is_in_wall(x: Floats, y: Floats, z: Floats, is_above_furniture: Bools) -> Bools:
    """Return true for each point on a long straight xy line of vertical cells above furniture."""
    is_in_range = (np.abs(x) < MAX_WALL_RANGE_M) & (np.abs(y) < MAX_WALL_RANGE_M)
    is_wall = np.zeros(len(z), bool)
    if not (is_above_furniture & is_in_range).any():
        return is_wall
    # Quantize first, so that cell boundaries do not depend on the outermost point.
    cells = _compute_grid_cells(
        np.floor(x[is_in_range] / WALL_CELL_SIZE_M), np.floor(y[is_in_range] / WALL_CELL_SIZE_M), 1
    )
    shape = tuple(cells.max(axis=1) + 1)
    cell_indices = cells[0] * shape[1] + cells[1]
    max_heights, min_heights = np.full(shape, -1e9), np.full(shape, 1e9)
    np.maximum.at(
        max_heights.ravel(),
        cell_indices[is_above_furniture[is_in_range]],
        z[is_above_furniture & is_in_range],
    )
    np.minimum.at(
        min_heights.ravel(),
        cell_indices[is_above_furniture[is_in_range]],
        z[is_above_furniture & is_in_range],
    )
    vertical_cells = (max_heights - min_heights > 0.15).astype(np.uint8)

    lines = cv2.HoughLinesP(vertical_cells, 1, np.pi / 360, 15, minLineLength=25, maxLineGap=12)
    wall_image = np.zeros(shape, np.uint8)
    if lines is not None:
        cv2.polylines(wall_image, list(lines.reshape(-1, 2, 2).astype(np.int32)), False, (1,), 2)
    is_wall[is_in_range] = wall_image.ravel()[cell_indices]
    return is_wall
