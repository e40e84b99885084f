"""A small RGB-D robot in the block scene, and functions that vary how its data is published.

A variant is correct if its posed records equal those of the reference, `make_rig()`.
"""

import math
from dataclasses import dataclass, field
from functools import cache

import numpy as np

from benchmark.messages import make_header, make_message, make_odometry, make_point_cloud
from support import block_scene
from support.message_factories import make_camera_info, make_image, make_tf_message
from xiao_hei_vln.config import Config
from xiao_hei_vln.geometry.cameras import Pinhole, compute_pixel_centers
from xiao_hei_vln.geometry.transforms import (
    OPTICAL_FROM_CAMERA,
    create_pose,
    invert_transform,
    transform_points,
)
from xiao_hei_vln.records import MAX_STAMP_NS, NS_PER_SECOND, LidarScan
from xiao_hei_vln.sensors.faults import FaultLog
from xiao_hei_vln.sensors.image_topics import get_encoding
from xiao_hei_vln.sensors.synchronizer import Synchronizer
from xiao_hei_vln.sensors.topics import resolve_topics

CAMERA = Pinhole(160, 120, 70.0, 72.0, 78.0, 62.0)
BASE_FROM_CAMERA = create_pose((0.1, 0, 0.2), yaw=1.2, pitch=0.1)
BASE_FROM_OPTICAL = BASE_FROM_CAMERA @ OPTICAL_FROM_CAMERA.T
BASE_FROM_LIDAR = create_pose((0, 0, 0.1), yaw=1.2, pitch=0.1)
POSE_TIMES = np.arange(101) / 10
SENSOR_TIMES = np.arange(0.5, 10, 1.0)
VISIBLE_LABELS = ("cabinet", "box", "picture")
get_base_pose = cache(block_scene.TRAJECTORY.interpolate_pose)


def to_stamp(time):
    """Return the stamp `time` seconds after the start."""
    return block_scene.START_STAMP + round(time * NS_PER_SECOND)


@cache
def render_sensors(time):
    """Return the RGB image and the lidar-frame points at `time`."""
    renderer, world_from_base = block_scene.get_renderer(), get_base_pose(time)
    beams = CAMERA.unproject_pixels(compute_pixel_centers(CAMERA)).reshape(-1, 3)
    ranges = renderer.measure_ranges(world_from_base @ BASE_FROM_LIDAR, beams)
    rgb = renderer.render_image(world_from_base @ BASE_FROM_CAMERA, CAMERA)
    return rgb, beams * ranges[:, None]


def make_mounts(*edges, base_from_optical=BASE_FROM_OPTICAL, topic="/tf_static"):
    """Return the static transforms of the camera and the lidar, followed by `edges`."""
    sensor_edges = ("base", "lens", base_from_optical), ("base", "lidar", BASE_FROM_LIDAR)
    return [(topic, make_tf_message(0, *sensor_edges, *edges), to_stamp(0))]


def make_tf(parent, child, get_pose=get_base_pose, *, times=POSE_TIMES, delay=0, topic="/tf"):
    """Return one dynamic edge at `times`, stamped `delay` seconds before it arrives."""
    return [
        (
            topic,
            make_tf_message(to_stamp(time - delay), (parent, child, get_pose(time))),
            to_stamp(time),
        )
        for time in times
    ]


def make_poses(parent, child, get_pose=get_base_pose, *, type_name="Odometry"):
    """Return a pose topic of `type_name`: Odometry, PoseStamped or PoseWithCovarianceStamped."""
    records = []
    for time in POSE_TIMES:
        message = make_odometry(to_stamp(time), get_pose(time), (parent, child))
        if type_name != "Odometry":
            pose = message.pose.pose if type_name == "PoseStamped" else message.pose
            header = make_header(to_stamp(time), parent)
            message = make_message(f"geometry_msgs/{type_name}", header, pose)
        records.append(("/localization", message, to_stamp(time)))
    return records


def make_images(convert=lambda rgb: rgb, camera=CAMERA, frame_id="lens"):
    """Return the images, after `convert`, with the CameraInfo of `camera`."""
    records = []
    for time in SENSOR_TIMES:
        header = {"stamp": to_stamp(time), "frame_id": frame_id}
        image = make_image(np.ascontiguousarray(convert(render_sensors(time)[0])), "rgb8", **header)
        records.append(("/front/camera_info", make_camera_info(camera, **header), to_stamp(time)))
        records.append(("/front/image_raw", image, to_stamp(time + 0.02)))
    return records


def make_scans(convert=lambda time, points: points, frame_id="lidar", *, clock_offset=0):
    """Return the clouds, after `convert(time, lidar-frame points)`."""
    return [
        (
            "/points",
            make_point_cloud(
                to_stamp(time + clock_offset), frame_id, convert(time, render_sensors(time)[1])
            ),
            to_stamp(time + 0.01),
        )
        for time in SENSOR_TIMES
    ]


def register_points(time, points):
    """Return lidar-frame `points` in the world frame."""
    return transform_points(get_base_pose(time) @ BASE_FROM_LIDAR, points)


def make_rolled_camera(quarter_turns):
    """Return the `mounts` and `images` of the camera, rolled about its axis."""
    intrinsics, size = np.array([CAMERA.fx, CAMERA.fy]), np.array([CAMERA.width, CAMERA.height])
    rotation = create_pose((0, 0, 0), yaw=quarter_turns * math.pi / 2)
    center = rotation[:2, :2].T @ ((CAMERA.cx, CAMERA.cy) - size / 2)
    if quarter_turns % 2:
        intrinsics, size = intrinsics[::-1], size[::-1]
    camera = Pinhole(*size.tolist(), *intrinsics, *(center + size / 2))
    return {
        "mounts": make_mounts(base_from_optical=BASE_FROM_OPTICAL @ rotation),
        "images": make_images(lambda rgb: np.rot90(rgb, quarter_turns), camera),
    }


def get_inverse_base_pose(time):
    """Return base_from_world at `time`."""
    return invert_transform(get_base_pose(time))


def make_rig(namespace="", **parts):
    """Return the reference's (topic, message, receive time) records, with `parts` replaced."""
    factories = {
        "mounts": make_mounts,
        "poses": lambda: make_tf("map", "base"),
        "images": make_images,
        "scans": make_scans,
    }
    parts = {name: make() for name, make in factories.items() if name not in parts} | parts
    records = [(namespace + topic, *rest) for part in parts.values() for topic, *rest in part]
    return sorted(records, key=lambda record: record[2])


@dataclass
class PosedRig:
    """The output of the synchronizer for one rig."""

    faults: FaultLog
    map_frame: str = ""
    scans: list = field(default_factory=list)
    frames: list = field(default_factory=list)


def pose_rig(records, **settings):
    """Resolve the topics of `records`, synchronize them, and return a `PosedRig`."""
    topic_types = {topic: message.__msgtype__ for topic, message, _ in records}
    encodings = {
        topic: get_encoding(message)
        for topic, message, _ in records
        if hasattr(message, "encoding")
    }
    config = resolve_topics(Config().with_overrides(settings), topic_types, encodings)
    result = PosedRig(FaultLog())
    synchronizer = Synchronizer(config, result.faults)
    for topic, message, receive_time in [*records, ("", None, MAX_STAMP_NS)]:
        synchronizer.add_message(topic, message, receive_time)
        for record in synchronizer.pop_ready_records(receive_time):
            (result.scans if isinstance(record, LidarScan) else result.frames).append(record)
    result.map_frame = synchronizer.map_frame
    return result
