"""Drives one path at a time, and detects when the map or the robot's motion invalidates it."""

import math
from collections.abc import Sequence
from typing import Literal

import numpy as np

from xiao_hei_vln.geometry.arrays import Bools, Floats
from xiao_hei_vln.geometry.boxes import Box, Vector
from xiao_hei_vln.navigation.goals import Goal, find_forbidden_cells
from xiao_hei_vln.navigation.occupancy_grid import OccupancyGrid
from xiao_hei_vln.navigation.path_follower import PathFollower, has_moved

CLEARANCE_HYSTERESIS_M = 0.1  # a path is kept until it has this much less than the robot's radius
# The region ahead of a stalled robot that is taken to be blocked, such as by a low obstacle.
BLOCKED_REGION_DISTANCE_M = 0.3
BLOCKED_REGION_SIZE_M = (0.3, 0.8, 0.0)

DriveStatus = Literal["idle", "driving", "arrived", "stalled"]


class Driver:
    """Computes `waypoint` along the current path, and remembers where the robot could not pass."""

    def __init__(self, robot_radius: float) -> None:
        self.waypoint: Vector | None = None
        self.blocked_regions: tuple[Goal, ...] = ()
        self._robot_radius = robot_radius
        self._follower: PathFollower | None = None
        self._was_clear: Bools = np.empty(0, bool)  # each point of the path, when it was planned
        self._first_pose: Vector | None = None
        self._has_robot_moved = False

    @property
    def reached_goal_count(self) -> int:
        """The number of goals of the current path that the robot has reached."""
        return self._follower.reached_goal_count if self._follower else 0

    @property
    def remaining_path(self) -> Floats:
        """The rest of the current path (N x 2); empty if there is none."""
        return self._follower.remaining_path if self._follower else np.empty((0, 2))

    def start_path(
        self, follower: PathFollower, grid: OccupancyGrid, avoid: Sequence[Goal]
    ) -> None:
        """Drive the path of `follower`, which was planned on `grid` around `avoid`."""
        self._follower = follower
        self._was_clear = self._compute_clear_mask(grid, avoid)

    def cancel_path(self) -> None:
        """Discard the current path and its waypoint."""
        self._follower = self.waypoint = None

    def is_path_obstructed(self, grid: OccupancyGrid, avoid: Sequence[Goal]) -> bool:
        """Return whether `grid` or `avoid` blocks the remaining path where it was clear before."""
        is_clear = self._compute_clear_mask(grid, avoid)
        return bool((self._was_clear[len(self._was_clear) - len(is_clear) :] & ~is_clear).any())

    def update_waypoint(self, time: float, pose: Vector) -> DriveStatus:
        """Set `waypoint` for a robot at `pose`. After a stall, the caller must replace the path."""
        self._first_pose = self._first_pose or pose
        self._has_robot_moved |= has_moved(self._first_pose, pose)
        if not self._follower:
            return "idle"
        self.waypoint = self._follower.update_waypoint(time, pose)
        if self._follower.is_complete:
            return "arrived"
        # A robot that has never moved is still starting up, and is not blocked.
        if not (self._has_robot_moved and self._follower.has_stalled(time)):
            return "driving"
        yaw = math.atan2(self.waypoint[1] - pose[1], self.waypoint[0] - pose[0])
        x, y = pose[:2] + BLOCKED_REGION_DISTANCE_M * np.array([math.cos(yaw), math.sin(yaw)])
        self.blocked_regions += (Goal("go", (Box((x, y, 0), BLOCKED_REGION_SIZE_M, yaw),)),)
        return "stalled"

    def _compute_clear_mask(self, grid: OccupancyGrid, avoid: Sequence[Goal]) -> Bools:
        cell_indices = grid.find_cells(self.remaining_path)
        is_clear = grid.clearances.take(cell_indices) >= self._robot_radius - CLEARANCE_HYSTERESIS_M
        for region in avoid:
            is_clear &= ~np.isin(cell_indices, find_forbidden_cells(region, grid))
        return is_clear
