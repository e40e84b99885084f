"""Builds the occupancy grid from the voxel map and the sensor's trajectory."""

import math
from collections.abc import Sequence

import cv2
import numpy as np
from numba import njit

from xiao_hei_vln.geometry.arrays import Bools, Floats, Ints, compute_norms
from xiao_hei_vln.geometry.boxes import Box
from xiao_hei_vln.geometry.transforms import transform_points
from xiao_hei_vln.mapping.structure_segmentation import StructureClass
from xiao_hei_vln.mapping.voxel_map import VoxelRows
from xiao_hei_vln.navigation.occupancy_grid import (
    OBSTACLE_HEIGHT_RANGE_M,
    CellState,
    OccupancyGrid,
    is_in_obstacle_range,
)

GRID_MARGIN_M = 1.0
WALL_HEIGHT_RANGE_M = (1.5, 1.9)  # an obstacle that reaches these heights blocks the view
MAX_FLOOR_GAP_M = 0.45  # between floor returns, such as two lidar rings
MIN_FLOOR_VOXEL_FRACTION = 0.1
MAX_TRAJECTORY_STEP_M = 1.5  # a longer step is a pose jump or a restart, and was not driven
RAY_ORIGIN_SPACING_M = 0.5
MAX_RAY_LENGTH_M = 6.0
RAY_COUNT = 360


def build_grid_from_voxels(
    voxel_rows: VoxelRows,
    trajectory: Floats,
    object_boxes: Sequence[Box],
    *,
    map_from_world: Floats,
    robot_radius: float,
) -> OccupancyGrid:
    """Return the grid of the occupied `voxel_rows` (not empty) and `trajectory` (world frame).

    Each of these overrides those before it: observed floor, the driven path and the space between
    it and the surfaces around it (free), `object_boxes` in the map frame (occupied, or unknown on
    the driven path), and voxels in `OBSTACLE_HEIGHT_RANGE_M` (occupied).
    """
    heights, floor_height = _compute_heights_above_floor(voxel_rows)
    points = transform_points(map_from_world, voxel_rows["point"])
    positions = transform_points(map_from_world, trajectory)[:, :2]
    x, y = (np.concatenate([points[:, axis], positions[:, axis]]) for axis in (0, 1))
    grid = OccupancyGrid.create_unknown(
        np.array([x.min(), y.min()]) - GRID_MARGIN_M,
        np.array([x.max(), y.max()]) + GRID_MARGIN_M,
        floor_height + map_from_world[2, 3],
    )
    cell_indices, surfaces = grid.find_cells(points), voxel_rows["surface"]

    def count_voxels(is_selected: Bools) -> Ints:
        counts = np.bincount(cell_indices[is_selected], minlength=grid.states.size)
        return counts.reshape(grid.states.shape)

    is_floor = (surfaces == StructureClass.FLOOR) & (heights > -OBSTACLE_HEIGHT_RANGE_M[0])
    is_obstacle = ~is_floor & _is_in_range(heights, OBSTACLE_HEIGHT_RANGE_M)
    obstacle_counts = count_voxels(is_obstacle).astype(np.float32)
    # A voxel with no other in its own or an adjacent cell is an outlier.
    obstacle_mask = (obstacle_counts > 0) & (
        cv2.boxFilter(obstacle_counts, -1, (3, 3), normalize=False) > 1.5
    )
    is_tall = (surfaces == StructureClass.WALL) | _is_in_range(heights, WALL_HEIGHT_RANGE_M)

    free_mask = _close_gaps(count_voxels(is_floor) > 0, MAX_FLOOR_GAP_M / grid.resolution)
    free_mask |= _compute_visible_mask(grid, obstacle_mask, positions)
    driven_mask = _compute_driven_mask(grid, positions, robot_radius)
    grid.states[free_mask | driven_mask] = CellState.FREE
    for box in object_boxes:
        if is_in_obstacle_range(box, grid.floor_height):
            grid.fill_box(box, CellState.OBSTACLE)
    # Either the box is wrong, or the sensor was carried over the object.
    grid.states[driven_mask & (grid.states == CellState.OBSTACLE)] = CellState.UNKNOWN
    grid.states[obstacle_mask] = CellState.OBSTACLE
    grid.states[obstacle_mask & (count_voxels(is_tall) > 0)] = CellState.WALL
    return grid


def _is_in_range(heights: Floats, height_range: tuple[float, float]) -> Bools:
    return (heights > height_range[0]) & (heights < height_range[1])


def _compute_heights_above_floor(voxel_rows: VoxelRows) -> tuple[Floats, float]:
    """Return each voxel's height above the floor, and the median z of the floor.

    If the map has no floor, its lowest voxels are the floor if they form a large layer. Otherwise
    the floor is taken to be just under them, which makes them obstacles.
    """
    z, floor_heights = voxel_rows["point"][:, 2], voxel_rows["floor"]
    has_floor = np.isfinite(floor_heights)
    stride = len(z) // 100_000 + 1
    if has_floor.any():
        floor_height = float(np.median(floor_heights[has_floor][::stride]))
    else:
        floor_height = float(np.percentile(z[::stride], 1))
        if np.mean(np.abs(z[::stride] - floor_height) < 0.04) < MIN_FLOOR_VOXEL_FRACTION:
            floor_height -= 1.5 * OBSTACLE_HEIGHT_RANGE_M[0]
    return z - np.where(has_floor, floor_heights, floor_height), floor_height


def _close_gaps(mask: Bools, gap_cells: float) -> Bools:
    kernel = np.ones((int(gap_cells) | 1,) * 2, np.uint8)
    return cv2.morphologyEx(mask.view(np.uint8), cv2.MORPH_CLOSE, kernel) > 0


def _compute_driven_mask(grid: OccupancyGrid, positions: Floats, robot_radius: float) -> Bools:
    """Return the cells that the robot's footprint covered along `positions`."""
    is_driven = compute_norms(np.diff(positions, axis=0)) < MAX_TRAJECTORY_STEP_M
    center_mask = np.zeros(grid.states.shape, bool)
    center_mask.ravel()[grid.find_cells(positions)] = True
    center_mask.ravel()[
        grid.trace_segments(positions[:-1][is_driven], positions[1:][is_driven])
    ] = True
    return grid.compute_clearances(center_mask) <= robot_radius + grid.resolution


def _compute_visible_mask(grid: OccupancyGrid, obstacle_mask: Bools, positions: Floats) -> Bools:
    """Return the cells between any of `positions` and the first obstacle in each direction."""
    _, indices = np.unique(np.floor(positions / RAY_ORIGIN_SPACING_M), axis=0, return_index=True)
    visible_mask = np.zeros_like(obstacle_mask)
    _cast_rays(
        _close_gaps(obstacle_mask, 3),
        (positions[indices] - grid.origin) / grid.resolution,
        int(MAX_RAY_LENGTH_M / grid.resolution),
        visible_mask,
    )
    return _close_gaps(visible_mask, 3)


@njit(cache=True, nogil=True)
def _cast_rays(obstacle_mask: Bools, origins: Floats, max_length: int, visible_mask: Bools) -> None:
    """Set `visible_mask` along each ray from `origins` (column, row) that ends on an obstacle."""
    row_count, column_count = obstacle_mask.shape
    for x, y in origins:
        for ray_index in range(RAY_COUNT):
            angle = 2 * math.pi * ray_index / RAY_COUNT
            dx, dy, previous_row = math.cos(angle), math.sin(angle), int(y)
            for length in range(max_length):
                row, column = int(y + length * dy), int(x + length * dx)
                if not (0 <= row < row_count and 0 <= column < column_count):
                    break
                # The second test stops a diagonal step through a wall that is one cell thick.
                if obstacle_mask[row, column] or obstacle_mask[previous_row, column]:
                    for step in range(length):
                        visible_mask[int(y + step * dy), int(x + step * dx)] = True
                    break
                previous_row = row
