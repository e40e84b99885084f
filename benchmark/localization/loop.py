"""A drive around a ring corridor, with odometry that drifts."""

import math

import numpy as np

from benchmark.localization.box_world import (
    CEILING_HEIGHT_M,
    POSE_RATE_HZ,
    Drive,
    Solid,
    create_object,
    create_room,
)
from benchmark.trajectory import Trajectory
from xiao_hei_vln.geometry.arrays import Floats
from xiao_hei_vln.geometry.transforms import create_pose, invert_transform

CORRIDOR_WIDTH_M = 3.0
SPEED_FACTOR = 2  # of `Trajectory`: 1.4 m/s
SLAM_DELAY_S = 1.5  # from the end of the lap to its correction
OBJECT_SPACING_M = 4.0
LABELS = ("cabinet", "chair", "trash can")


def create_loop_drive(
    length: float,
    width: float,
    *,
    scale_error: float = 0.0,
    yaw_error: float = 0.0,
    is_corrected_by_slam: bool = False,
    has_lidar: bool = True,
) -> Drive:
    """Return one lap of a `length` x `width` meter path, and its first 10 m again.

    Odometry overstates distances by the fraction `scale_error`, and its heading drifts by
    `yaw_error` radians over the lap. With `is_corrected_by_slam` it is exact after the lap.
    """
    margin, outer_x, outer_y = (
        CORRIDOR_WIDTH_M / 2,
        length + CORRIDOR_WIDTH_M,
        width + CORRIDOR_WIDTH_M,
    )
    core = Solid((CORRIDOR_WIDTH_M, CORRIDOR_WIDTH_M, 0, length, width, CEILING_HEIGHT_M))
    positions = [
        *(
            (x, y)
            for y in (0.4, outer_y - 0.4)
            for x in np.arange(2.5, outer_x - 2, OBJECT_SPACING_M)
        ),
        *(
            (x, y)
            for x in (0.6, outer_x - 0.6)
            for y in np.arange(3.5, outer_y - 2, OBJECT_SPACING_M)
        ),
    ]
    solids = [create_room(outer_x, outer_y), core]
    solids += [create_object(LABELS[i % len(LABELS)], x, y) for i, (x, y) in enumerate(positions)]
    corners = [(0, 0), (length, 0), (length, width), (0, width), (0, 0)]
    waypoints = [(x + margin, y + margin) for x, y in (*corners, (min(10, length), 0))]
    trajectory, lap_time = Trajectory(waypoints), Trajectory(waypoints[:5]).duration / SPEED_FACTOR
    end_time = trajectory.duration / SPEED_FACTOR

    def get_pose(time: float) -> Floats:
        return trajectory.interpolate_pose(SPEED_FACTOR * time)

    odometry = [get_pose(0)]
    for tick in range(math.ceil(end_time * POSE_RATE_HZ)):
        step = invert_transform(get_pose(tick / POSE_RATE_HZ)) @ get_pose((tick + 1) / POSE_RATE_HZ)
        step[:3, 3] *= 1 + scale_error
        yaw_step = create_pose((0, 0, 0), yaw=yaw_error / lap_time / POSE_RATE_HZ)
        odometry.append(odometry[-1] @ step @ yaw_step)

    def report_pose(time: float, pose: Floats) -> Floats:
        is_exact = is_corrected_by_slam and time >= lap_time + SLAM_DELAY_S
        return pose if is_exact else odometry[round(time * POSE_RATE_HZ)]

    return Drive(lambda _: solids, get_pose, end_time, report_pose=report_pose, has_lidar=has_lidar)
