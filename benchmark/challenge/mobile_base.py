"""A differential-drive base with a local planner, which drives to one waypoint at a time."""

import math
from collections.abc import Sequence

import numpy as np

from benchmark.instructions import compute_clearances
from benchmark.trajectory import SPEED_M_PER_S, TURN_RATE_RAD_PER_S
from xiao_hei_vln.geometry.boxes import Vector
from xiao_hei_vln.graph.model import SceneObject

BODY_RADIUS_M = 0.25
WAYPOINT_TOLERANCE_M = 0.2
MAX_DRIVING_HEADING_ERROR_RAD = 0.5  # with more, the base rotates in place
PROBE_DISTANCES_M = np.array([0.1, 0.2, 0.3])
DEFLECTIONS_RAD = np.radians([0, 15, -15, 30, -30, 45, -45, 60, -60])


class MobileBase:
    """Keeps `BODY_RADIUS_M` from `obstacles` by deflecting its heading, or else stands still."""

    def __init__(self, pose: Vector, obstacles: Sequence[SceneObject]) -> None:
        self.pose = pose
        self.waypoint: Vector | None = None
        self._obstacles = obstacles

    def advance_time(self, duration: float) -> None:
        """Drive toward `waypoint` for `duration` seconds, which should be a fraction of one."""
        x, y, yaw = self.pose
        if not self.waypoint or math.dist((x, y), self.waypoint[:2]) < WAYPOINT_TOLERANCE_M:
            return
        headings = math.atan2(self.waypoint[1] - y, self.waypoint[0] - x) + DEFLECTIONS_RAD
        heading = next(filter(self._is_heading_clear, headings.tolist()), None)
        if heading is None:
            return
        error, max_turn = math.remainder(heading - yaw, math.tau), TURN_RATE_RAD_PER_S * duration
        yaw = math.remainder(yaw + min(max(error, -max_turn), max_turn), math.tau)
        if abs(error) < MAX_DRIVING_HEADING_ERROR_RAD and self._is_heading_clear(yaw):
            distance = SPEED_M_PER_S * duration
            x, y = x + distance * math.cos(yaw), y + distance * math.sin(yaw)
        self.pose = x, y, yaw

    def _is_heading_clear(self, heading: float) -> bool:
        points = self.pose[:2] + np.outer(PROBE_DISTANCES_M, [math.cos(heading), math.sin(heading)])
        return bool(compute_clearances(points, self._obstacles).min() > BODY_RADIUS_M)
