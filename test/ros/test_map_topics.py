"""The grid, the cloud and the detections, as a ROS subscriber receives them."""

import math

import numpy as np
import pytest

from support.object_factories import make_scene_objects
from xiao_hei_vln.graph.model import SceneGraph
from xiao_hei_vln.graph.obstacles import build_grid_from_objects
from xiao_hei_vln.graph.snapshot import Snapshot
from xiao_hei_vln.sensors.point_clouds import decode_cloud

pytest.importorskip("rclpy")

OBJECTS = make_scene_objects(
    ("table", (3, 1, 0.4), (1, 0.5, 0.8), {"yaw": 0.2, "score": 0.75}),
    ("floor", (2, 2, -0.05), (4, 3, 0.1)),
    ("lamp", (0, 6, 2.5)),
)


def receive_latched_messages(harness, message_type, topic):
    from xiao_hei_vln.ros import qos

    messages = []
    harness.node.create_subscription(message_type, topic, messages.append, qos.LATCHED)
    harness.wait_until(lambda: messages)
    return messages


@pytest.fixture
def publishers(harness):
    from xiao_hei_vln.ros.publishers import MapPublishers

    return MapPublishers(harness.node)


def test_late_subscriber_gets_the_grid_and_a_reset_clears_it(harness, publishers):
    from nav_msgs.msg import OccupancyGrid

    grid = build_grid_from_objects(OBJECTS)
    publishers.publish_map(Snapshot(SceneGraph("site", OBJECTS), occupancy_grid=grid))
    messages = receive_latched_messages(harness, OccupancyGrid, "/scene_graph/map")
    info, origin = messages[0].info, messages[0].info.origin.position
    values = np.reshape(messages[0].data, (info.height, info.width))
    assert (messages[0].header.frame_id, info.origin.orientation.w) == ("site", 1)
    assert [
        values[int((y - origin.y) / info.resolution), int((x - origin.x) / info.resolution)]
        for x, y in ((3, 1), (1, 3), (1, 5))
    ] == [100, 0, -1]
    publishers.publish_map(Snapshot())
    harness.wait_until(lambda: len(messages) == 2)
    assert set(messages[1].data) == {-1}


def test_cloud_in_utm_keeps_millimeters(harness, publishers):
    points = np.array([[500_000.301, 5_400_000.702, 120.003]])
    publishers.publish_map(Snapshot(points=points, point_object_ids=np.array([1])))
    harness.wait_until(lambda: "/scene_graph/points" in harness.latest_messages)
    assert (decode_cloud(harness.latest_messages["/scene_graph/points"]) == points).all()


def test_detections_carry_id_label_score_and_box(harness, publishers):
    vision_messages = pytest.importorskip("vision_msgs.msg")
    publishers.publish_map(Snapshot(SceneGraph("site", OBJECTS)))
    (message,) = receive_latched_messages(
        harness, vision_messages.Detection3DArray, "/scene_graph/detections"
    )
    assert [detection.id for detection in message.detections] == ["0", "1", "2"]
    hypothesis, box = message.detections[0].results[0].hypothesis, message.detections[0].bbox
    assert (message.header.frame_id, hypothesis.class_id, hypothesis.score) == (
        "site",
        "table",
        0.75,
    )
    assert (box.center.position.x, box.size.y) == (3, 0.5)
    assert box.center.orientation.z == pytest.approx(math.sin(0.1))
