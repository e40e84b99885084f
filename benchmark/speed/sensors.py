"""The CPU share of dense range sensors: decoding and posing, then registration and mapping."""

import math
import time
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from benchmark import messages
from benchmark.render import Renderer
from benchmark.robot import START_STAMP_NS
from benchmark.scenes import generate_episode
from benchmark.speed.recording import BENCHMARK_CASE, ResultRows
from xiao_hei_vln.config import Config
from xiao_hei_vln.geometry.cameras import Pinhole, compute_pixel_centers
from xiao_hei_vln.pipeline.pipeline import Pipeline
from xiao_hei_vln.records import NS_PER_SECOND

WARM_UP_SECONDS, MEASURED_SECONDS = 4, 12
ODOMETRY_RATE_HZ = 30
DEPTH_CAMERA = Pinhole(640, 480, 525.0, 525.0, 320.0, 240.0)
TimedMessage = tuple[str, Any, int]  # topic, message, stamp


def measure_sensor_load() -> ResultRows:
    """Yield the share of one core that each sensor takes, in CPU time."""
    for description, sensor in (
        ("A 128 x 1024 lidar with point times, at 10 Hz", "lidar"),
        ("A 640 x 480 depth camera, at 30 Hz", "depth"),
    ):
        input_share, mapping_share = measure_cpu_shares(generate_messages(sensor))
        yield (
            description,
            f"{input_share:.1%} of a core to decode and pose; {mapping_share:.1%} to align and map",
        )


def measure_cpu_shares(timed_messages: Iterable[TimedMessage]) -> tuple[float, float]:
    """Return the CPU seconds per recorded second of the input stage and of the mapping jobs."""
    pipeline = Pipeline(Config().with_overrides({"topics.depth": "/depth/image"}))
    input_seconds = mapping_seconds = 0.0
    for topic, message, stamp in timed_messages:
        start_time = time.process_time()
        pipeline.sensor_input.ingest_message(topic, message, stamp)
        input_end_time = time.process_time()
        pipeline.run_next_job()
        if stamp - START_STAMP_NS >= WARM_UP_SECONDS * NS_PER_SECOND:
            input_seconds += input_end_time - start_time
            mapping_seconds += time.process_time() - input_end_time
    if pipeline.counts["scans"] < 9 * MEASURED_SECONDS:
        raise RuntimeError(f"scans were dropped: {pipeline.faults.get_drop_counts()}")
    return input_seconds / MEASURED_SECONDS, mapping_seconds / MEASURED_SECONDS


def generate_messages(sensor: str) -> Iterator[TimedMessage]:
    """Yield odometry and the messages of `sensor` (`lidar` or `depth`) on the benchmark's tour."""
    episode, rng = generate_episode(BENCHMARK_CASE), np.random.default_rng(0)
    renderer = Renderer(episode.scene.get_world_meshes(), [])
    if sensor == "lidar":
        azimuth, elevation = np.meshgrid(
            np.arange(1024) * math.tau / 1024, np.radians(np.linspace(-22.5, 22.5, 128))
        )
        beams = np.stack([np.cos(azimuth), np.sin(azimuth), np.tan(elevation)], axis=-1)
        beams = (beams * np.cos(elevation)[..., None]).reshape(-1, 3)
    else:
        beams = DEPTH_CAMERA.unproject_pixels(compute_pixel_centers(DEPTH_CAMERA)).reshape(-1, 3)
        yield "/depth/camera_info", _make_camera_info(DEPTH_CAMERA), START_STAMP_NS
    for tick in range(ODOMETRY_RATE_HZ * (WARM_UP_SECONDS + MEASURED_SECONDS)):
        stamp = START_STAMP_NS + tick * NS_PER_SECOND // ODOMETRY_RATE_HZ
        pose = episode.trajectory.interpolate_pose(tick / ODOMETRY_RATE_HZ)
        yield "/state_estimation", messages.make_odometry(stamp, pose, ("map", "camera")), stamp
        if tick % 3 == 0:  # the depth images in between are repeats, to save rendering time
            ranges = renderer.measure_ranges(pose, beams) + rng.normal(0, 0.01, len(beams))
            points = np.nan_to_num(beams * ranges[:, None], posinf=0, neginf=0)
        if sensor == "depth":
            layout = DEPTH_CAMERA.height, DEPTH_CAMERA.width, "16UC1", False, 2 * DEPTH_CAMERA.width
            header, data = (
                messages.make_header(stamp, "camera"),
                (1000 * points[:, 0]).astype("<u2"),
            )
            image = messages.make_message("sensor_msgs/Image", header, *layout, data.view(np.uint8))
            yield "/depth/image", image, stamp
        elif tick % 3 == 0:
            cloud = messages.make_point_cloud(stamp, "camera", points)
            cloud.fields[3].name = "time"
            cloud.data.view("<f4")[3::4] = np.tile(np.linspace(-0.05, 0.05, 1024), 128)
            yield "/registered_scan", cloud, stamp


def _make_camera_info(camera: Pinhole) -> Any:
    k = np.array([camera.fx, 0, camera.cx - 0.5, 0, camera.fy, camera.cy - 0.5, 0, 0, 1])
    size, roi = (camera.height, camera.width), (0, 0, 0, 0, False)
    return messages.make_message(
        "sensor_msgs/CameraInfo",
        messages.make_header(START_STAMP_NS, "camera"),
        *(*size, "plumb_bob", np.zeros(5), k, np.eye(3).ravel(), np.zeros(12), 0, 0),
        messages.make_message("sensor_msgs/RegionOfInterest", *roi),
    )
