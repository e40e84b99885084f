import struct

import cv2
import numpy as np
import pytest

from benchmark.messages import make_header, make_message, make_odometry
from support import block_scene, depth_rig
from support.message_factories import make_camera_info, make_image
from xiao_hei_vln.config import Config
from xiao_hei_vln.errors import BadMessageError, UserError
from xiao_hei_vln.geometry.cameras import Pinhole
from xiao_hei_vln.records import MAX_STAMP_NS, NS_PER_SECOND, LidarScan
from xiao_hei_vln.sensors.depth_images import (
    MAX_POINTS_PER_IMAGE,
    decode_depth_image,
    decode_depth_points,
)
from xiao_hei_vln.sensors.faults import FaultLog
from xiao_hei_vln.sensors.image_topics import classify_image_topic, is_rectified_topic
from xiao_hei_vln.sensors.synchronizer import Synchronizer

CAMERA = Pinhole(320, 240, 260.0, 262.0, 158.0, 123.0)


def make_compressed_image(format_name, pixels, header=b""):
    data = np.frombuffer(header + cv2.imencode(".png", pixels)[1].tobytes(), np.uint8)
    return make_message("sensor_msgs/CompressedImage", make_header(0, "camera"), format_name, data)


def decode_points(depth, **lens_options):
    message, camera_info = make_image(depth, "32FC1"), make_camera_info(CAMERA, **lens_options)
    return decode_depth_points(message, camera_info, rectified=False, seed=0)


def test_every_depth_encoding_gives_meters_and_zero_for_invalid_pixels(rng):
    millimeters = rng.integers(300, 9000, (6, 8)).astype("u2")
    expected = millimeters / 1000
    meters = expected.astype("f4")
    expected[0, :3], millimeters[0, :3], meters[0, :3] = 0, (0, 0, 65535), (np.nan, -1, np.inf)
    scale, offset = 10100.0, -1009.0  # the transport's defaults
    inverse = np.where(expected > 0, scale / np.maximum(expected, 0.3) + offset, 0).round()
    header = struct.pack("<iff", 0, scale, offset)
    for message in (
        make_image(millimeters, "16UC1", padding=3),
        make_image(millimeters, "mono16", big_endian=True),
        make_image(meters, "32FC1"),
        make_compressed_image("16UC1; compressedDepth png", millimeters, header),
        make_compressed_image("16UC1; png compressed ", millimeters),
        make_compressed_image("32FC1; compressedDepth", inverse.astype("u2"), header),
    ):
        assert decode_depth_image(message) == pytest.approx(expected, abs=0.005)


@pytest.mark.parametrize(
    ("message", "expected_text"),
    [
        (make_image(np.ones((4, 4), "u1"), "mono8"), "expected 16UC1"),
        (make_compressed_image("16UC1; compressedDepth rvl", np.ones((4, 4), "u2")), "RVL"),
        (make_compressed_image("16UC1; jpeg compressed", np.ones((4, 4), "u1")), "16-bit"),
    ],
)
def test_unusable_depth_image_raises_error_with_cause(message, expected_text):
    with pytest.raises(BadMessageError, match=expected_text):
        decode_depth_image(message)


def test_flying_pixels_are_removed_and_sample_is_even():
    depth = np.full((240, 320), 3, "f4")
    depth[:, :160], depth[:, 160] = 1, 2
    points = decode_points(depth)
    assert 0.99 * MAX_POINTS_PER_IMAGE < len(points) <= MAX_POINTS_PER_IMAGE
    assert set(points[:, 0]) == {1, 3}
    u, v = CAMERA.project_points(points).T
    cell_counts = np.histogram2d(u, v, 4, [(0, 320), (0, 240)])[0]
    assert cell_counts == pytest.approx(np.full((4, 4), len(points) / 16), rel=0.05)


def test_depth_pixels_are_undistorted():
    distortion, depth = (-0.2, 0.05, 0.001, 0.002, 0), np.zeros((240, 320), "f4")
    depth[20, 30] = 2
    ((x, y, z),) = decode_points(depth, distortion=distortion)
    intrinsics = make_camera_info(CAMERA).k.reshape(3, 3)
    pixel = cv2.projectPoints(
        np.array([[-y, -z, x]]), np.zeros(3), np.zeros(3), intrinsics, np.array(distortion)
    )[0]
    assert pixel.ravel() == pytest.approx([30, 20], abs=0.05)


def test_aligned_depth_uses_color_calibration_and_is_rate_limited():
    config = Config().with_overrides({"topics.depth": "/aligned/image"})
    synchronizer = Synchronizer(config, faults := FaultLog())
    synchronizer.add_message("/camera/camera_info", make_camera_info(CAMERA), 0)
    for stamp in range(NS_PER_SECOND, 2 * NS_PER_SECOND - 100, NS_PER_SECOND // 30):
        odometry = make_odometry(stamp, np.eye(4), ("map", "base"))
        synchronizer.add_message("/state_estimation", odometry, stamp)
        depth_image = make_image(np.full((24, 32), 2000, "u2"), "16UC1", stamp=stamp)
        synchronizer.add_message("/aligned/image", depth_image, stamp)
    scans = synchronizer.pop_ready_records(MAX_STAMP_NS)
    assert [type(scan) for scan in scans] == [LidarScan] * 10
    assert scans[0].points[:, 0] == pytest.approx(2)
    assert faults.get_drop_counts() == {}


@pytest.mark.parametrize(
    ("topic", "encoding", "expected_class"),
    [
        ("/depth_camera/image_raw", "bgr8", "image"),
        ("/oak/stereo/image_raw", "16UC1", "depth"),
        ("/camera/depth/image_raw", "mono16", "depth"),
        ("/camera/image_raw", "mono16", "image"),
        ("/camera/ir/image_raw", "16UC1", None),
        ("/ouster/range_image", "mono16", None),
    ],
)
def test_image_topics_are_classified_by_encoding(topic, encoding, expected_class):
    assert classify_image_topic(topic, encoding) == expected_class


def test_rectified_topics_are_recognized_by_whole_words():
    assert is_rectified_topic("/camera/image_rect_color/compressed")
    assert is_rectified_topic("/camera/image_undistorted")
    assert not is_rectified_topic("/camera/image_color_corrected")


def test_depth_bag_is_mapped_with_no_settings(depth_bag):
    result = block_scene.replay_bag(depth_bag)
    assert result.config.topics.depth == ["/oak/stereo/image_raw"]
    assert result.snapshot.graph.has_lidar
    block_scene.assert_blocks_found(result.snapshot.graph.objects, labels=depth_rig.VISIBLE_LABELS)


def test_depth_without_calibration_is_an_error(tmp_path):
    messages = [
        record
        for record in depth_rig.record_messages()
        if record[0] != "/oak/stereo/camera_info" and record[2] < block_scene.START_STAMP + 10**9
    ]
    with pytest.raises(UserError, match="no message on /oak/stereo/camera_info"):
        block_scene.replay_bag(block_scene.write_bag(tmp_path / "bag", messages))
