"""Publishes the path of the current instruction and its next goal."""

import math

from geometry_msgs.msg import PoseStamped
from nav_msgs.msg import Path
from rclpy.node import Node
from std_msgs.msg import Header

from xiao_hei_vln.geometry.boxes import Vector
from xiao_hei_vln.graph.instruction_planning import Route
from xiao_hei_vln.ros import qos

MIN_GOAL_SHIFT_M = 0.2  # each new goal preempts the consumer's navigation


class RoutePublisher:
    """Owns the latched topics scene_graph/path and scene_graph/goal."""

    def __init__(self, node: Node) -> None:
        self._clock = node.get_clock()
        self._path_publisher = node.create_publisher(Path, "scene_graph/path", qos.LATCHED)
        self._goal_publisher = node.create_publisher(PoseStamped, "scene_graph/goal", qos.LATCHED)
        self._last_goal: Vector | None = None

    def publish_route(self, route: Route, frame_id: str, is_new_instruction: bool) -> None:
        """Publish the path of `route`, empty if no goal can be reached, and a changed next goal."""
        header = Header(stamp=self._clock.now().to_msg(), frame_id=frame_id)
        poses = [
            (x, y, math.atan2(next_y - y, next_x - x))
            for (x, y), (next_x, next_y) in zip(route.path, route.path[1:], strict=False)
        ]
        poses += route.goal_poses[-1:]
        messages = [create_pose_message(header, pose) for pose in poses]
        self._path_publisher.publish(Path(header=header, poses=messages))
        if is_new_instruction or not route.goal_poses:
            self._last_goal = None
        for goal in route.goal_poses[:1]:
            if not self._last_goal or math.dist(goal[:2], self._last_goal[:2]) > MIN_GOAL_SHIFT_M:
                self._last_goal = goal
                self._goal_publisher.publish(create_pose_message(header, goal))


def create_pose_message(header: Header, pose: Vector) -> PoseStamped:
    """Return `pose` (x, y, yaw) as a message with `header`."""
    message, (x, y, yaw) = PoseStamped(header=header), map(float, pose)
    message.pose.position.x, message.pose.position.y = x, y
    message.pose.orientation.z, message.pose.orientation.w = math.sin(yaw / 2), math.cos(yaw / 2)
    return message
