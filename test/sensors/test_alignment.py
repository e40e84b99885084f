import math
from dataclasses import replace
from functools import cache

import pytest

from support import block_scene
from support.rig_variants import CAMERA
from xiao_hei_vln.config import Config
from xiao_hei_vln.files import DATA_DIRECTORY
from xiao_hei_vln.geometry.cameras import Pinhole, compute_pixel_centers
from xiao_hei_vln.geometry.transforms import create_pose, transform_points
from xiao_hei_vln.inspection.bag_analysis import inspect_bag
from xiao_hei_vln.records import NS_PER_SECOND, CameraFrame, CameraImage, LidarScan
from xiao_hei_vln.sensors.alignment import AlignmentMonitor
from xiao_hei_vln.sensors.faults import FaultLog

IMAGE_CAMERA = Pinhole.create_square(320, math.radians(80))


def get_pose(time):
    """Return the pose of a camera that pans left and right in front of the cabinet."""
    return create_pose(
        (3, 1, 0.9), yaw=math.pi / 2 + 0.3 * math.asin(math.sin(math.pi * time / 1.2))
    )


@cache
def render_records(index):
    time, stamp, renderer = 0.2 * index, index * NS_PER_SECOND // 5, block_scene.get_renderer()
    pose = get_pose(time)
    beams = CAMERA.unproject_pixels(compute_pixel_centers(CAMERA)).reshape(-1, 3)
    points = transform_points(pose, beams * renderer.measure_ranges(pose, beams)[:, None])
    image = CameraImage(renderer.render_image(pose, IMAGE_CAMERA), IMAGE_CAMERA)
    frame = CameraFrame(stamp, 0, pose, "/image", 0, False, lambda: image)
    return LidarScan(stamp, 0, pose, points), frame


@pytest.mark.parametrize(
    ("clock_error", "expected_warnings"), [(0, []), (0.1, ["/image=-0.10 added to topics.clock"])]
)
def test_late_image_stamps_are_reported_with_their_correction(clock_error, expected_warnings):
    faults = FaultLog()
    monitor = AlignmentMonitor(faults, lambda stamp: get_pose(stamp / NS_PER_SECOND))
    for index in range(24):
        scan, frame = render_records(index)
        stamp = frame.stamp + round(clock_error * NS_PER_SECOND)
        pose = get_pose(stamp / NS_PER_SECOND)
        monitor.add_record(scan)
        monitor.add_record(replace(frame, stamp=stamp, map_from_camera=pose))
    for expected_text, warning in zip(expected_warnings, faults.get_warnings(), strict=True):
        assert expected_text in warning


def test_inspect_reports_a_rotated_mount_with_its_correction():
    config = Config().with_overrides({"camera.rotation": [0, -2, 4]})
    (warning,) = inspect_bag(DATA_DIRECTORY / "demo.mcap", config).warnings
    assert "[0, 2, -4] degrees added to camera.rotation" in warning
