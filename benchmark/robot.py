"""Simulates the challenge robot's sensors along an episode's trajectory."""

import math
from collections.abc import Iterator

import numpy as np

from benchmark import messages
from benchmark.episode import Episode
from benchmark.render import Renderer, sample_banded_beams, sample_mid360_beams
from xiao_hei_vln.geometry.arrays import Floats, Pixels
from xiao_hei_vln.geometry.cameras import Panorama
from xiao_hei_vln.geometry.transforms import create_pose, create_transform, transform_points
from xiao_hei_vln.records import NS_PER_SECOND

START_STAMP_NS = 1_790_000_000 * NS_PER_SECOND
IMAGE_DELAY_NS = 360_000_000
CAMERA = Panorama(1920, 640)
SENSOR_FROM_CAMERA = create_transform((0, 0, 0.10))
# name: (beam sampler, mounting pitch in radians)
LIDAR_MODELS = {
    "banded": (sample_banded_beams, math.radians(21)),
    "mid360": (sample_mid360_beams, 0.0),
}
POSE_RATE_HZ, SCAN_RATE_HZ, IMAGE_RATE_HZ = 100, 4, 1
# Errors applied in the noisy variant only.
RANGE_NOISE_M = 0.02
CLOCK_OFFSET_NS = 40_000_000
DRIFT_PER_SECOND = 0.002, math.radians(0.02)  # odometry translation in meters, yaw in radians


class RobotSimulator:
    """Renders an episode's scans and images once, for both clean and noisy recordings."""

    def __init__(self, episode: Episode) -> None:
        self._episode = episode
        self._scans: list[tuple[float, Floats, Floats]] = []  # time, beams, ranges
        self._images: list[tuple[float, Pixels]] = []
        rng = np.random.default_rng(episode.seed)
        sample_beams, pitch = LIDAR_MODELS[episode.lidar_model]
        state_key, image_key = None, None
        for scan_index, time in enumerate(
            np.arange(0, episode.trajectory.duration, 1 / SCAN_RATE_HZ).tolist()
        ):
            if state_key != (state_key := episode.get_state_key(time)):
                renderer = Renderer(
                    episode.build_scene_at(time).get_world_meshes(), episode.scene.lights
                )
            pose = episode.trajectory.interpolate_pose(time)
            beams = transform_points(create_pose((0, 0, 0), pitch=pitch), sample_beams(rng))
            ranges = renderer.measure_ranges(pose, beams)
            self._scans.append((time, beams[np.isfinite(ranges)], ranges[np.isfinite(ranges)]))
            if scan_index % (SCAN_RATE_HZ // IMAGE_RATE_HZ) == 0:
                if image_key != (image_key := (state_key, pose.tobytes())):
                    rgb = renderer.render_image(pose @ SENSOR_FROM_CAMERA, CAMERA)
                self._images.append((time, rgb))

    def generate_messages(self, *, noisy: bool) -> Iterator[messages.RecordedMessage]:
        """Yield all odometry messages, then all scans, then all images.

        `noisy` adds range noise, odometry drift and a camera clock offset.
        """
        trajectory, rng = self._episode.trajectory, np.random.default_rng(self._episode.seed)
        drift_heading, start_position = (
            rng.uniform(0, math.tau),
            trajectory.interpolate_pose(0)[:3, 3],
        )

        def compute_odometry_pose(time: float) -> Floats:
            drift_distance, drift_yaw = np.array(DRIFT_PER_SECOND) * time * noisy
            drift_translation = drift_distance * np.array(
                [math.cos(drift_heading), math.sin(drift_heading), 0.1]
            )
            return (
                create_pose(start_position + drift_translation, yaw=drift_yaw)
                @ create_transform(-start_position)
                @ trajectory.interpolate_pose(time)
            )

        for time in np.arange(0, trajectory.duration + 0.1, 1 / POSE_RATE_HZ).tolist():
            pose = messages.make_odometry(
                convert_to_stamp(time), compute_odometry_pose(time), ("map", "sensor")
            )
            yield "/state_estimation", pose, convert_to_stamp(time)
        for time, beams, ranges in self._scans:
            measured_ranges = ranges + rng.normal(0, RANGE_NOISE_M * noisy, len(ranges))
            points = transform_points(compute_odometry_pose(time), beams * measured_ranges[:, None])
            # Quantizing to 1/256 m makes the bag more compressible.
            scan = messages.make_point_cloud(
                convert_to_stamp(time), "map", np.round(points * 256) / 256
            )
            yield "/registered_scan", scan, convert_to_stamp(time + 0.02)
        for time, rgb in self._images:
            image = messages.make_jpeg_image(
                convert_to_stamp(time) + CLOCK_OFFSET_NS * noisy, "camera", rgb
            )
            yield "/camera/image/compressed", image, convert_to_stamp(time) + IMAGE_DELAY_NS


def convert_to_stamp(time: float) -> int:
    """Return the stamp, in nanoseconds, of `time` seconds after the start."""
    return START_STAMP_NS + round(time * NS_PER_SECOND)
