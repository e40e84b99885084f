"""Interoperability with the ROS message libraries; a test is skipped if its library is missing."""

from importlib import import_module

import numpy as np
import pytest

from support.object_factories import make_scene_objects
from xiao_hei_vln.graph.model import SceneGraph
from xiao_hei_vln.graph.snapshot import Snapshot
from xiao_hei_vln.report import ros_messages
from xiao_hei_vln.report.palette import get_id_color
from xiao_hei_vln.sensors.images import decode_image
from xiao_hei_vln.sensors.point_clouds import decode_cloud

pytest.importorskip("rclpy")


def deserialize_topic(data_by_topic, topic):
    """Deserialize `data_by_topic[topic]` with rclpy, as a subscriber does."""
    from rclpy.serialization import deserialize_message

    package, _, class_name = ros_messages.MESSAGE_TYPE_BY_TOPIC[topic].split("/")
    return deserialize_message(
        data_by_topic[topic], getattr(import_module(f"{package}.msg"), class_name)
    )


@pytest.mark.parametrize("module", ["sensor_msgs_py.point_cloud2", "pointcloud2"])
def test_point_cloud_round_trips_through_ros_library(module):
    from std_msgs.msg import Header

    cloud_library, points = pytest.importorskip(module), np.array([[1.0, 2, 3], [4, 5, 6]])
    data_by_topic = ros_messages.serialize_cloud_message(
        Snapshot(points=points, point_object_ids=np.array([7, -1])), 0
    )
    message = deserialize_topic(data_by_topic, "scene_graph/points")
    point_records = cloud_library.read_points(message)
    assert point_records["y"].tolist() == [2, 5]
    assert point_records["rgb"][:1].tobytes()[:3] == bytes(get_id_color(7)[::-1])
    assert (
        decode_cloud(cloud_library.create_cloud(Header(), message.fields, point_records)) == points
    ).all()


def test_image_round_trips_through_cv_bridge():
    rgb = np.random.default_rng(0).integers(0, 255, (6, 8, 3), np.uint8)
    try:
        from cv_bridge import CvBridge

        bridge = CvBridge()
    except (ImportError, AttributeError) as error:
        pytest.skip(f"cv_bridge is missing, or was built for another NumPy or OpenCV: {error}")
    assert (decode_image(bridge.cv2_to_imgmsg(rgb[..., ::-1].copy(), "bgr8"))[0] == rgb).all()
    assert (
        decode_image(bridge.cv2_to_compressed_imgmsg(rgb[..., ::-1].copy(), "png"))[0] == rgb
    ).all()
    message = deserialize_topic(
        ros_messages.serialize_image_message(rgb, "map", 0), "scene_graph/image"
    )
    assert (bridge.imgmsg_to_cv2(message) == rgb).all()


def test_markers_serialize_numpy_scalars_integers_and_unicode():
    graph = SceneGraph(objects=make_scene_objects(('<b>"🙂', (np.float32(1.5), 2, 0), (2, 1, 0))))
    delete_marker, box_marker, label_marker = deserialize_topic(
        ros_messages.serialize_graph_messages(graph, 0), "scene_graph/markers"
    ).markers
    assert (delete_marker.action, delete_marker.ns, box_marker.type) == (
        box_marker.DELETEALL,
        "",
        box_marker.LINE_LIST,
    )
    assert label_marker.type == box_marker.TEXT_VIEW_FACING
    assert (box_marker.pose.position.x, box_marker.pose.position.y, label_marker.text) == (
        1.5,
        2,
        '<b>"🙂 0',
    )
    assert {abs(point.x) for point in box_marker.points} == {1}
    assert min(box_marker.scale.x, label_marker.scale.x, label_marker.scale.z) > 0


def test_message_type_hashes_match_humble():
    from rosbags.typesys import Stores, get_typestore

    humble_typestore = get_typestore(Stores.ROS2_HUMBLE)
    for message_type in ros_messages.MESSAGE_TYPE_BY_TOPIC.values():
        assert humble_typestore.hash_rihs01(message_type) == ros_messages.TYPESTORE.hash_rihs01(
            message_type
        )
