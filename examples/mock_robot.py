"""A robot without sensors, to rehearse the challenge: `python examples/mock_robot.py QUESTION X Y`.

It starts at (X, Y), repeats the question, drives straight to each waypoint, and prints the replies.
"""

import contextlib
import math
import sys

import rclpy
from geometry_msgs.msg import Pose2D
from nav_msgs.msg import Odometry
from rclpy.executors import ExternalShutdownException
from std_msgs.msg import Int32, String
from visualization_msgs.msg import Marker

SPEED_M_PER_S, PERIOD_S = 0.7, 0.05

rclpy.init(args=[])
node, odometry = rclpy.create_node("mock_robot"), Odometry(child_frame_id="sensor")
odometry.header.frame_id, position = "map", odometry.pose.pose.position
position.x, position.y = map(float, sys.argv[2:4] or (0, 0))
waypoint = Pose2D(x=position.x, y=position.y)


def set_waypoint(message: Pose2D) -> None:
    """Drive to `message` from now on."""
    if (message.x, message.y) != (waypoint.x, waypoint.y):
        print(f"waypoint {message.x:.2f} {message.y:.2f}", flush=True)
    waypoint.x, waypoint.y = message.x, message.y


def advance_robot() -> None:
    """Move toward the waypoint for one period, and publish the pose."""
    dx, dy = waypoint.x - position.x, waypoint.y - position.y
    fraction = min(SPEED_M_PER_S * PERIOD_S / max(math.hypot(dx, dy), 1e-9), 1)
    position.x, position.y = position.x + fraction * dx, position.y + fraction * dy
    odometry.header.stamp = node.get_clock().now().to_msg()
    odometry_publisher.publish(odometry)


def print_marker(marker: Marker) -> None:
    """Print the label and the position of the selected object."""
    print(f"{marker.ns} at {marker.pose.position.x:.2f} {marker.pose.position.y:.2f}", flush=True)


odometry_publisher = node.create_publisher(Odometry, "/state_estimation", 10)
question_publisher = node.create_publisher(String, "/challenge_question", 10)
node.create_subscription(Pose2D, "/way_point_with_heading", set_waypoint, 10)
node.create_subscription(Int32, "/numerical_response", lambda m: print(m.data, flush=True), 10)
node.create_subscription(Marker, "/selected_object_marker", print_marker, 10)
node.create_timer(PERIOD_S, advance_robot)
node.create_timer(1.0, lambda: question_publisher.publish(String(data=sys.argv[1])))
with contextlib.suppress(KeyboardInterrupt, ExternalShutdownException):
    rclpy.spin(node)
