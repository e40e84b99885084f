"""Turns a planned path into waypoints, one at a time, for a robot with its own local planner."""

import math
from collections.abc import Sequence

import numpy as np

from xiao_hei_vln.geometry.arrays import Floats, compute_norms
from xiao_hei_vln.geometry.boxes import Vector
from xiao_hei_vln.navigation.approach_pose import create_pose_facing

LOOKAHEAD_RANGE_M = (0.6, 1.5)  # a local planner takes a nearer waypoint as reached
MAX_SHORTCUT_OFFSET_M = 0.1  # of the path from the straight line to a waypoint
ARRIVAL_TOLERANCE_M = 0.25
# A robot that stands still this near a goal has arrived, as far as its own planner allows.
STANDSTILL_TOLERANCE_M, STANDSTILL_DURATION_S = 0.7, 2.0
MIN_MOTION_M, MIN_MOTION_RAD = 0.05, 0.1
STALL_TIMEOUT_S = 10.0


def has_moved(first: Vector, second: Vector) -> bool:
    """Return whether the poses (x, y, yaw) `first` and `second` differ by more than noise."""
    return (
        math.dist(first[:2], second[:2]) > MIN_MOTION_M
        or abs(math.remainder(first[2] - second[2], math.tau)) > MIN_MOTION_RAD
    )


class PathFollower:
    """Follows `path` (N x 2) through `goal_poses`, which are points of it, in order.

    Times are in seconds, on any clock; `time` is the start.
    """

    def __init__(self, path: Floats, goal_poses: Sequence[Vector], time: float) -> None:
        self.reached_goal_count = 0
        self._path, self._goal_poses = path, goal_poses
        self._goal_indices: list[int] = []
        index = 0
        for pose in goal_poses:
            index += int(np.argmax(compute_norms(path[index:] - pose[:2]) < 0.002))
            self._goal_indices.append(index)
        self._path_index = self._waypoint_index = 0
        self._progress_time = self._motion_time = time
        self._motion_pose: Vector | None = None

    @property
    def is_complete(self) -> bool:
        """Whether the robot has reached every goal."""
        return self.reached_goal_count == len(self._goal_poses)

    @property
    def remaining_path(self) -> Floats:
        """The path from the point that the robot has reached."""
        return self._path[self._path_index :]

    def has_stalled(self, time: float) -> bool:
        """Return whether the robot has made no progress along the path for `STALL_TIMEOUT_S`."""
        return time - self._progress_time > STALL_TIMEOUT_S

    def update_waypoint(self, time: float, pose: Vector) -> Vector:
        """Record that the robot is at `pose`, and return the waypoint to drive to."""
        if self._motion_pose is None or has_moved(self._motion_pose, pose):
            self._motion_pose, self._motion_time = pose, time
        position = np.array(pose[:2])
        window = self._path[self._path_index : self._waypoint_index + 1]
        if step_count := int(compute_norms(window - position).argmin()):
            self._path_index, self._progress_time = self._path_index + step_count, time
        while not self.is_complete:
            goal_index = self._goal_indices[self.reached_goal_count]
            self._waypoint_index = self._select_waypoint_index(position, goal_index)
            if self._waypoint_index < goal_index:
                waypoint, next_point = self._path[self._waypoint_index :][:2]
                return create_pose_facing(waypoint, next_point)
            is_stationary = time - self._motion_time > STANDSTILL_DURATION_S
            tolerance = STANDSTILL_TOLERANCE_M if is_stationary else ARRIVAL_TOLERANCE_M
            if math.dist(position, self._path[goal_index]) > tolerance:
                return self._goal_poses[self.reached_goal_count]
            self.reached_goal_count += 1
            self._path_index = goal_index
            self._progress_time = self._motion_time = time
        return self._goal_poses[-1]

    def _select_waypoint_index(self, position: Floats, goal_index: int) -> int:
        """Return the farthest point, up to `goal_index`, to which a straight line is on the path.

        It never precedes the previous waypoint.
        """
        offsets = self._path[: goal_index + 1] - position
        distances, index = compute_norms(offsets), max(self._waypoint_index, self._path_index)
        while index < goal_index:
            if distances[index] >= LOOKAHEAD_RANGE_M[0]:
                (x, y), skipped = offsets[index + 1], offsets[self._path_index : index + 1]
                max_offset = np.abs(skipped @ np.array([-y, x])).max() / distances[index + 1]
                is_ahead = distances[index] < distances[index + 1] <= LOOKAHEAD_RANGE_M[1]
                if not is_ahead or max_offset > MAX_SHORTCUT_OFFSET_M:
                    break
            index += 1
        return index
