"""Builds ROS messages from arrays and writes them to bags. Stamps are integer nanoseconds."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from rosbags.rosbag2 import CompressionFormat, CompressionMode, StoragePlugin, Writer
from rosbags.typesys import Stores, get_typestore
from scipy.spatial.transform import Rotation

from xiao_hei_vln.geometry.arrays import Floats, Pixels
from xiao_hei_vln.records import NS_PER_SECOND

TYPESTORE = get_typestore(Stores.ROS2_JAZZY)
RecordedMessage = tuple[str, Any, int]  # topic, message, receive time in ns


def make_message(type_name: str, *fields: Any, **named_fields: Any) -> Any:
    """Return a message of `type_name` (such as "std_msgs/Header") with the given field values."""
    message_type: Any = TYPESTORE.types[type_name.replace("/", "/msg/")]
    return message_type(*fields, **named_fields)


def make_header(stamp: int, frame_id: str) -> Any:
    """Return a std_msgs/Header."""
    return make_message(
        "std_msgs/Header",
        make_message("builtin_interfaces/Time", *divmod(stamp, NS_PER_SECOND)),
        frame_id,
    )


def make_quaternion(transform: Floats) -> Any:
    """Return the rotation of the 4 x 4 `transform` as a geometry_msgs/Quaternion."""
    return make_message(
        "geometry_msgs/Quaternion", *Rotation.from_matrix(transform[:3, :3]).as_quat()
    )


def make_odometry(stamp: int, map_from_sensor: Floats, frame_ids: tuple[str, str]) -> Any:
    """Return a nav_msgs/Odometry with zero twist; `frame_ids` is (parent, child)."""
    position = make_message("geometry_msgs/Point", *map_from_sensor[:3, 3])
    pose = make_message("geometry_msgs/Pose", position, make_quaternion(map_from_sensor))
    zero_twist = make_message(
        "geometry_msgs/Twist", *[make_message("geometry_msgs/Vector3", 0.0, 0.0, 0.0)] * 2
    )
    return make_message(
        "nav_msgs/Odometry",
        make_header(stamp, frame_ids[0]),
        frame_ids[1],
        make_message("geometry_msgs/PoseWithCovariance", pose, np.zeros(36)),
        make_message("geometry_msgs/TwistWithCovariance", zero_twist, np.zeros(36)),
    )


def make_point_cloud(stamp: int, frame_id: str, points: Floats) -> Any:
    """Return `points` (N x 3) as a float32 sensor_msgs/PointCloud2 with zero intensity."""
    field_names = ("x", "y", "z", "intensity")
    fields = [
        make_message("sensor_msgs/PointField", name, 4 * i, 7, 1)
        for i, name in enumerate(field_names)
    ]
    data = np.column_stack([points, np.zeros(len(points))]).astype("<f4").ravel().view(np.uint8)
    layout = (1, len(points), fields, False, 16, len(data))
    return make_message(
        "sensor_msgs/PointCloud2", make_header(stamp, frame_id), *layout, data, True
    )


def make_jpeg_image(stamp: int, frame_id: str, rgb: Pixels) -> Any:
    """Return `rgb` as a sensor_msgs/CompressedImage with JPEG quality 88."""
    data = cv2.imencode(".jpg", rgb[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, 88])[1]
    return make_message(
        "sensor_msgs/CompressedImage", make_header(stamp, frame_id), "jpeg", data.ravel()
    )


def write_bag(directory: Path, messages: Iterable[RecordedMessage]) -> Path:
    """Write `messages` to a rosbag2 `directory` in receive-time order; return its MCAP's path."""
    writer = Writer(directory, version=9, storage_plugin=StoragePlugin.MCAP)
    writer.set_compression(CompressionMode.STORAGE, CompressionFormat.ZSTD)
    connections = {}
    with writer:
        for topic, message, receive_time in sorted(messages, key=lambda recorded: recorded[2]):
            type_name = message.__msgtype__
            if topic not in connections:
                connections[topic] = writer.add_connection(topic, type_name, typestore=TYPESTORE)
            writer.write(
                connections[topic], receive_time, TYPESTORE.serialize_cdr(message, type_name)
            )
    return next(directory.glob("*.mcap"))
