"""The robot's ground-truth trajectory."""

import itertools
import math
from collections.abc import Mapping, Sequence

import numpy as np

from xiao_hei_vln.geometry.arrays import Floats
from xiao_hei_vln.geometry.transforms import create_pose

SPEED_M_PER_S = 0.7
TURN_RATE_RAD_PER_S = 0.9
SENSOR_HEIGHT_M = 0.75


class Trajectory:
    """Straight segments between xy waypoints, with an in-place rotation at each waypoint."""

    def __init__(
        self,
        waypoints: Sequence[tuple[float, float]],
        stop_durations: Mapping[int, float] | None = None,
    ) -> None:
        """`stop_durations` maps a waypoint index to the seconds to wait there."""
        knots: list[tuple[float, float, float, float]] = []  # time, x, y, yaw
        for index, (start, end) in enumerate(itertools.pairwise(waypoints)):
            heading = math.atan2(end[1] - start[1], end[0] - start[0])
            knots = knots or [(0.0, *start, heading)]
            time, yaw = knots[-1][0] + (stop_durations or {}).get(index, 0), knots[-1][3]
            yaw_change = math.remainder(heading - yaw, math.tau)
            departure_time = time + abs(yaw_change) / TURN_RATE_RAD_PER_S
            knots += [(time, *start, yaw), (departure_time, *start, yaw + yaw_change)]
            knots.append(
                (departure_time + math.dist(start, end) / SPEED_M_PER_S, *end, yaw + yaw_change)
            )
        self._knots = np.array(knots)
        self.duration = knots[-1][0]

    def interpolate_pose(self, time: float) -> Floats:
        """Return `world_from_sensor` (4 x 4) at `time` seconds, clamped to [0, `duration`]."""
        x, y, yaw = (np.interp(time, self._knots[:, 0], self._knots[:, i]) for i in (1, 2, 3))
        return create_pose((x, y, SENSOR_HEIGHT_M), yaw=yaw)
