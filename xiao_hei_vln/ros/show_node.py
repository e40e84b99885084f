"""The node of `show`: publishes a saved run, answers queries, and rehearses the challenge."""

import logging
import math
import time
from pathlib import Path

import rclpy
from nav_msgs.msg import Odometry
from rclpy.node import Node
from rclpy.qos import qos_profile_sensor_data

from xiao_hei_vln.asking import answerer_of
from xiao_hei_vln.challenge.robot_state import RobotState
from xiao_hei_vln.geometry.boxes import Vector
from xiao_hei_vln.graph.query import DEFAULT_START_POSE, Answerer
from xiao_hei_vln.graph.snapshot import Snapshot
from xiao_hei_vln.report.saved_snapshot import load_full_run
from xiao_hei_vln.ros.navigation_server import NavigationServer
from xiao_hei_vln.ros.parameters import declare_config
from xiao_hei_vln.ros.process import init_ros
from xiao_hei_vln.ros.publishers import MapPublishers
from xiao_hei_vln.ros.query_server import QueryServer

log = logging.getLogger(__name__)


class ShowNode(Node):
    """Serves `snapshot`. With `challenge.autonomous`, it reads the robot's pose from odometry."""

    def __init__(self, snapshot: Snapshot, answerer: Answerer) -> None:
        super().__init__("scene_graph", automatically_declare_parameters_from_overrides=True)
        self._snapshot, self._answerer = snapshot, answerer
        self._odometry: Odometry | None = None
        config = declare_config(self)
        MapPublishers(self).publish_map(snapshot)
        self.query_server = QueryServer(self, config.challenge, lambda: answerer)
        NavigationServer(
            self, config, self.query_server, self._get_robot_state, is_map_complete=True
        )
        self._odometry_topic = config.topics.odometry if config.challenge.autonomous else ""
        if self._odometry_topic:
            self.create_subscription(
                Odometry, self._odometry_topic, self._on_odometry, qos_profile_sensor_data
            )

    def _on_odometry(self, message: Odometry) -> None:
        self._odometry = message

    def _get_robot_state(self) -> RobotState:
        return RobotState(time.monotonic(), self._get_robot_pose(), self._snapshot, self._answerer)

    def _get_robot_pose(self) -> Vector | None:
        """Return the latest odometry; with no publisher of it, the run's last pose."""
        if self._odometry:
            position, q = (pose := self._odometry.pose.pose).position, pose.orientation
            yaw = math.atan2(2 * (q.w * q.z + q.x * q.y), 1 - 2 * (q.y**2 + q.z**2))
            values = position.x, position.y, yaw
            return values if all(map(math.isfinite, values)) else None
        if self._odometry_topic and self.count_publishers(self._odometry_topic):
            return None
        return self._snapshot.graph.robot_pose or DEFAULT_START_POSE


def show_graph(path: Path, ros_args: list[str]) -> None:
    """Publish the saved run at `path` and answer queries on it, until SIGINT or SIGTERM."""
    snapshot, answerer = load_full_run(path), answerer_of(path)
    stop_event = init_ros(ros_args)
    node, graph = ShowNode(snapshot, answerer), snapshot.graph
    log.info("showing %d objects in the frame %s", len(graph.objects), graph.frame_id)
    while not stop_event.is_set():
        rclpy.spin_once(node, timeout_sec=0.1)
    node.query_server.stop()
    node.destroy_node()
    rclpy.shutdown()
