"""An instruction, from the live node's own map to the completion of its goal."""

import math

import numpy as np
import pytest

from benchmark import messages
from support import block_scene
from xiao_hei_vln.geometry.transforms import create_pose
from xiao_hei_vln.records import NS_PER_SECOND

pytest.importorskip("rclpy")

from nav_msgs.msg import Odometry, Path
from sensor_msgs.msg import CompressedImage

from xiao_hei_vln.ros import qos


def test_path_starts_at_the_robot_and_ends_when_it_reaches_the_goal(harness, block_bag):
    harness.start_node()
    harness.play_bag(block_bag, timeout=180)
    last_pose = block_scene.TRAJECTORY.interpolate_pose(block_scene.TRAJECTORY.duration)
    assert math.dist(harness.graph.robot_pose[:2], last_pose[:2, 3]) < 0.3
    paths = []
    harness.node.create_subscription(Path, "/scene_graph/path", paths.append, qos.LATCHED)
    reply = harness.send_query("go to the picture")
    assert reply["path"][0] == pytest.approx(harness.graph.robot_pose[:2], abs=0.1)
    assert max(y for _, y in reply["path"]) < block_scene.ROOM_SIZE[1] - 0.3
    harness.wait_until(lambda: paths and paths[-1].poses)

    x, y, yaw = reply["goal_poses"][0]
    odometry_publisher = harness.node.create_publisher(Odometry, "/state_estimation", 10)
    image_publisher = harness.node.create_publisher(CompressedImage, "/camera/image/compressed", 10)
    stamps = iter(range(harness.graph.stamp + NS_PER_SECOND, 1 << 62, NS_PER_SECOND // 10))

    def publish_goal_pose():
        stamp, pose = next(stamps), create_pose((x, y, last_pose[2, 3]), yaw=yaw)
        for publisher, message in (
            (odometry_publisher, messages.make_odometry(stamp, pose, ("map", "sensor"))),
            (
                image_publisher,
                messages.make_jpeg_image(stamp, "camera", np.zeros((32, 96, 3), "u1")),
            ),
        ):
            publisher.publish(bytes(messages.TYPESTORE.serialize_cdr(message, message.__msgtype__)))

    harness.wait_until(lambda: publish_goal_pose() or not paths[-1].poses)
    assert harness.graph.robot_pose == pytest.approx((x, y, yaw), abs=0.01)
