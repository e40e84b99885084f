"""The challenge mode and the next view over DDS, with mock robots."""

import itertools
import json
import math

import numpy as np
import pytest

from benchmark import messages
from benchmark.challenge.mobile_base import MobileBase
from benchmark.render import sample_banded_beams
from support import block_scene
from support.object_factories import make_scene_objects
from xiao_hei_vln.geometry.cameras import Panorama
from xiao_hei_vln.geometry.transforms import create_pose, transform_points
from xiao_hei_vln.records import NS_PER_SECOND

pytest.importorskip("rclpy")

from geometry_msgs.msg import Pose2D, PoseStamped
from nav_msgs.msg import Odometry
from sensor_msgs.msg import CameraInfo, CompressedImage, PointCloud2
from std_msgs.msg import Float32, Int32, String
from visualization_msgs.msg import Marker

from xiao_hei_vln.ros import qos

OBJECT_LIST = """0 2 0 0.4 0.8 0.8 0.8 0 "table"
1 2 0 0.85 0.1 0.1 0.1 0 "cup"
2 2 2.5 0.4 2 0.8 0.8 0 "sofa"
"""


class MockRobot:
    """Follows the waypoints in the block scene, and publishes the challenge robot's sensors."""

    def __init__(self, node, question):
        rows = [(label, box.center, box.size) for label, (box, _) in block_scene.BLOCKS.items()]
        self.base = MobileBase((1.0, 1.0, 0.0), make_scene_objects(*rows))
        self.positions, self._step_indices = [], itertools.count()
        self._node, self._question = node, String(data=question)
        self._publishers = {
            message_type: node.create_publisher(message_type, topic, 10)
            for message_type, topic in (
                (Odometry, "/state_estimation"),
                (PointCloud2, "/registered_scan"),
                (CompressedImage, "/camera/image/compressed"),
                (String, "/challenge_question"),
                (CameraInfo, "/camera/camera_info"),  # not permitted
            )
        }
        node.create_subscription(Pose2D, "/way_point_with_heading", self._on_waypoint, 10)
        node.create_timer(0.25, self._run_step)

    def _on_waypoint(self, message):
        self.base.waypoint = message.x, message.y, message.theta

    def _run_step(self):
        if not self._publishers[PointCloud2].get_subscription_count():
            return
        self.base.advance_time(0.25)
        index, (x, y, yaw) = next(self._step_indices), self.base.pose
        self.positions.append((x, y))
        stamp, renderer = (
            block_scene.START_STAMP + index * NS_PER_SECOND // 4,
            block_scene.get_renderer(),
        )
        pose = create_pose((x, y, 0.75), yaw=yaw)
        self._publish(Odometry, messages.make_odometry(stamp, pose, ("map", "sensor")))
        beams = sample_banded_beams(np.random.default_rng(index))
        beams = transform_points(create_pose((0, 0, 0), pitch=math.radians(21)), beams)
        points = transform_points(pose, beams * renderer.measure_ranges(pose, beams)[:, None])
        self._publish(PointCloud2, messages.make_point_cloud(stamp, "map", points))
        if index % 4 == 0:
            rgb = renderer.render_image(create_pose((x, y, 0.85), yaw=yaw), Panorama(480, 160))
            self._publish(CompressedImage, messages.make_jpeg_image(stamp, "camera", rgb))
            self._publishers[String].publish(self._question)

    def _publish(self, message_type, message):
        data = messages.TYPESTORE.serialize_cdr(message, message.__msgtype__)
        self._publishers[message_type].publish(bytes(data))


def subscribe(harness, message_type, topic, profile=qos.EVENTS):
    """Return a list that receives the messages of `topic`."""
    received = []
    harness.node.create_subscription(message_type, topic, received.append, profile)
    return received


def start_show(harness, *settings):
    (path := harness.directory / "object_list.txt").write_text(OBJECT_LIST)
    return harness.start_node(*settings, module=f"xiao_hei_vln show {path}")


def test_node_explores_and_follows_an_instruction_reading_only_permitted_topics(harness):
    harness.start_node("challenge.autonomous:=true")
    robot = MockRobot(harness.node, "Go to the column and stop at the picture.")
    views = subscribe(harness, PoseStamped, "/scene_graph/next_view", qos.LATCHED)
    harness.wait_until(lambda: "/scene_graph/answer" in harness.latest_messages, timeout=600)
    reply = json.loads(harness.latest_messages["/scene_graph/answer"].data)
    assert [item["label"] for item in reply["objects"]] == ["column", "picture"]
    assert max(x for x, _ in robot.positions) > 3.5
    assert views

    def has_reached(label):
        return math.dist(robot.base.pose[:2], block_scene.BLOCKS[label][0].center[:2]) < 1.3

    harness.wait_until(lambda: has_reached("column"), timeout=180)
    harness.wait_until(lambda: has_reached("picture"), timeout=180)
    topics = dict(harness.node.get_subscriber_names_and_types_by_node("perception_node", "/"))
    assert topics.keys() - {"/camera/image", "/scene_graph/query", "/scene_graph/edit"} == {
        "/camera/image/compressed",
        "/challenge_question",
        "/registered_scan",
        "/state_estimation",
    }


def test_show_rehearses_each_kind_of_question(harness):
    start_show(harness, "challenge.autonomous:=true")
    publisher = harness.node.create_publisher(String, "/challenge_question", 1)

    def send_question(text, message_type, topic):
        responses = subscribe(harness, message_type, topic)
        harness.wait_until(publisher.get_subscription_count)
        publisher.publish(String(data=text))
        harness.wait_until(lambda: responses)
        return responses[0]

    assert send_question("How many cups are on the table?", Int32, "/numerical_response").data == 1
    assert send_question("Find the sofa.", Marker, "/selected_object_marker").id == 2
    waypoints = subscribe(harness, Pose2D, "/way_point_with_heading")
    harness.start_process("examples.mock_robot", "go between the table and the sofa", 0, 0)
    harness.wait_until(lambda: waypoints and waypoints[-1].x > 2.2)
    assert 0.7 < waypoints[-1].y < 1.8


def test_by_default_the_next_view_is_published_and_no_motion_is_commanded(harness):
    start_show(harness)
    views = subscribe(harness, PoseStamped, "/scene_graph/next_view", qos.LATCHED)
    coverages = subscribe(harness, Float32, "/scene_graph/coverage", qos.LATCHED)
    harness.wait_until(lambda: views and coverages)
    assert math.hypot(views[0].pose.position.x, views[0].pose.position.y) > 1
    assert 0.1 < coverages[0].data < 0.5
    topics = dict(harness.node.get_publisher_names_and_types_by_node("scene_graph", "/"))
    assert "/scene_graph/next_view" in topics
    assert "/way_point_with_heading" not in topics
