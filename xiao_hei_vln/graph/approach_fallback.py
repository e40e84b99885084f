"""Approach pose selection from bounding boxes, for a graph that has no voxel map."""

from collections.abc import Sequence

import numpy as np

from xiao_hei_vln.config import NavigationSettings
from xiao_hei_vln.geometry.boxes import Vector
from xiao_hei_vln.graph.model import SceneObject
from xiao_hei_vln.graph.obstacles import build_grid_from_objects
from xiao_hei_vln.navigation.approach_pose import STANDOFF_MARGINS_M, ApproachPoseSelector

DEFAULT_ROBOT_RADIUS_M = NavigationSettings().robot_radius


def find_approach_pose_from_boxes(
    target: SceneObject,
    objects: Sequence[SceneObject],
    robot_radius: float = DEFAULT_ROBOT_RADIUS_M,
) -> Vector | None:
    """Return an (x, y, yaw) pose that faces `target`, or None if no position is free.

    The position is clear of `objects` by `robot_radius`, and no wall separates it from `target`.
    """
    window = target.box.with_margin(2 * robot_radius + STANDOFF_MARGINS_M[-1] + 0.5)
    window = window.with_z_range(target.box.bottom, target.box.top)
    objects = [o for o in objects if o.storey == target.storey]
    grid, no_positions = build_grid_from_objects(objects, window=window), np.empty((0, 2))
    selector = ApproachPoseSelector(grid, no_positions, robot_radius)
    return selector.select_object_pose(target.box, no_positions)
