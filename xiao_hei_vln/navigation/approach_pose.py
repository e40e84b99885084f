"""Selects a reachable pose from which to view the front of an object, or the inside of a room."""

import math

import numpy as np
from scipy import ndimage

from xiao_hei_vln.geometry.arrays import Bools, Floats, compute_norms
from xiao_hei_vln.geometry.boxes import Box, Vector, rotate_about_z
from xiao_hei_vln.navigation.occupancy_grid import CellState, OccupancyGrid

STANDOFF_MARGINS_M = np.array([0.15, 0.35, 0.6, 0.9, 1.25, 1.65])  # from the robot to the box
MIN_FREE_AREA_M2 = 1.0  # without a trajectory, a smaller free region counts as unreachable
MAX_BACKING_GAP_M = 0.5  # more free space behind a side says nothing about the object's front
# Costs, in meters of standoff.
NARROW_SIDE_COST = 3.0  # for a side of no width
BACKING_GAP_COST = 3.0  # per meter of free space behind the opposite side
UNOBSERVED_SIDE_COST = 0.7
OBLIQUE_VIEW_COST = 2.0  # per radian from the side's normal

_ANGLES_RAD = np.arange(32) * math.tau / 32
_DIRECTIONS = np.column_stack([np.cos(_ANGLES_RAD), np.sin(_ANGLES_RAD)])
_SIDE_NORMALS = _DIRECTIONS[::8]
_ANGLES_FROM_SIDE_RAD = np.arccos(np.clip(_DIRECTIONS @ _SIDE_NORMALS.T, -1, 1))


class ApproachPoseSelector:
    """Selects poses in `grid` that have free space for `robot_radius` around them, and a path to
    any of `visited_positions` (N x 2 or more).
    """

    def __init__(self, grid: OccupancyGrid, visited_positions: Floats, robot_radius: float) -> None:
        self._grid, self._robot_radius = grid, robot_radius
        is_free = grid.states == CellState.FREE
        component_ids, _ = ndimage.label(
            is_free & (grid.clearances >= robot_radius), np.ones((3, 3))
        )
        component_ids = component_ids.ravel()
        is_reachable = np.zeros(component_ids.max() + 1, bool)
        is_reachable[component_ids[grid.find_cells(visited_positions)]] = True
        if not is_reachable[1:].any():
            is_reachable = np.bincount(component_ids) * grid.resolution**2 >= MIN_FREE_AREA_M2
        is_reachable[0] = False
        self._known_clearances = grid.compute_clearances(~is_free).ravel()
        self._is_usable: Bools = is_reachable[component_ids]
        self._is_usable &= self._known_clearances >= robot_radius

    def select_object_pose(self, box: Box, sensor_origins: Floats) -> Vector | None:
        """Return a pose (x, y, yaw) that faces `box` and sees it, or None if there is none.

        The pose is as near to the normal of the front as free space allows. `sensor_origins`
        (N x 2 or more, N >= 0) are the positions from which the object was observed.
        """
        grid, center = self._grid, np.array(box.center[:2])
        half_size = np.maximum(box.size[:2], 1e-3) / 2
        edge_distances = (half_size / np.maximum(np.abs(_DIRECTIONS), 1e-9)).min(axis=1)
        distances = edge_distances + self._robot_radius + STANDOFF_MARGINS_M[:, None]
        offsets = rotate_about_z((distances[..., None] * _DIRECTIONS).reshape(-1, 2), box.yaw)
        cell_indices = grid.find_cells(center + offsets)
        positions = grid.compute_centers(cell_indices)

        side_costs = self._compute_side_costs(box, half_size, sensor_origins)
        direction_costs = (side_costs + OBLIQUE_VIEW_COST * _ANGLES_FROM_SIDE_RAD).min(axis=1)
        costs = (direction_costs + STANDOFF_MARGINS_M[:, None]).ravel()
        is_valid = grid.contains(center + offsets) & ~grid.occupied_mask.ravel()[cell_indices]
        is_valid[is_valid] = grid.has_line_of_sight(positions[is_valid], box)
        is_valid &= self._is_usable[cell_indices]
        if not is_valid.any():
            return None
        return create_pose_facing(positions[is_valid][costs[is_valid].argmin()], center)

    def select_room_pose(self, box: Box, interior_positions: Floats) -> Vector | None:
        """Return the pose at one of `interior_positions` (N x 2) that best combines clearance with
        nearness to the center of the room's `box`, or None if none is reachable.
        """
        cell_indices = self._grid.find_cells(interior_positions)
        cell_indices = cell_indices[self._is_usable[cell_indices]]
        if not len(cell_indices):
            return None
        positions, center = self._grid.compute_centers(cell_indices), np.array(box.center[:2])
        clearances = np.minimum(self._known_clearances[cell_indices], 2 * self._robot_radius)
        costs = compute_norms(positions - center) - 4 * clearances
        return create_pose_facing(positions[costs.argmin()], center)

    def _compute_side_costs(self, box: Box, half_size: Floats, sensor_origins: Floats) -> Floats:
        """Return a cost for each of `_SIDE_NORMALS`, lowest for the side most likely the front:
        one that is wide, has no free space behind the object, and was observed.
        """
        center, normals = np.array(box.center[:2]), rotate_about_z(_SIDE_NORMALS, box.yaw)
        half_depths, half_widths = np.tile(half_size, 2), np.tile(half_size[::-1], 2)
        gaps = np.linspace(1.5 * self._grid.resolution, MAX_BACKING_GAP_M, 20)
        # Rays run backward from the opposite side: three behind the box, and one on each flank.
        # A flank ray's first sample is beside the center, to tell whether there is free space.
        lateral_distances = np.array([*np.outer((-0.5, 0, 0.5), half_widths), half_widths + 0.2])
        lateral_distances = np.vstack([lateral_distances, -lateral_distances[-1]])
        starts = center + lateral_distances[..., None] * np.roll(normals, 1, axis=0)
        depths = np.pad(half_depths[:, None] + gaps, ((0, 0), (1, 0)))
        cell_indices = self._grid.find_cells(
            starts[:, :, None] - depths[..., None] * normals[:, None]
        )
        is_free = self._grid.states.take(cell_indices) == CellState.FREE
        ray_gaps = np.where(is_free[..., 1:], MAX_BACKING_GAP_M, gaps).min(axis=2)
        # The space behind a tall object is unobserved, so only the flanks show its depth.
        flank_gaps = np.where(is_free[3:, :, 0], ray_gaps[3:], np.inf).min(axis=0)
        backing_gaps = np.maximum(
            np.median(ray_gaps[:3], axis=0), np.nan_to_num(flank_gaps, posinf=0)
        )
        view_offsets = sensor_origins[:, :2] - center
        view_cosines = view_offsets @ normals.T / (compute_norms(view_offsets)[:, None] + 1e-9)
        return (
            NARROW_SIDE_COST * (1 - half_widths / half_widths.max())
            + BACKING_GAP_COST * backing_gaps
            + UNOBSERVED_SIDE_COST * (1 - view_cosines.max(axis=0, initial=0))
        )


def create_pose_facing(position: Floats, target: Floats) -> Vector:
    """Return the rounded pose (x, y, yaw) at `position` that faces `target`."""
    x, y = position.tolist()
    return round(x, 3), round(y, 3), round(math.atan2(target[1] - y, target[0] - x), 2)
