import re

import numpy as np
import pytest

from benchmark.messages import make_jpeg_image, make_odometry, make_point_cloud
from support import message_factories
from xiao_hei_vln.config import Config
from xiao_hei_vln.errors import UserError
from xiao_hei_vln.geometry.transforms import OPTICAL_FROM_CAMERA, create_pose, create_transform
from xiao_hei_vln.records import MAX_STAMP_NS, NS_PER_SECOND
from xiao_hei_vln.sensors.faults import FaultLog
from xiao_hei_vln.sensors.synchronizer import Synchronizer
from xiao_hei_vln.sensors.topics import COMPRESSED_IMAGE_TYPE, IMAGE_TYPE, TopicRole, resolve_topics

TENTH_SECOND_NS = NS_PER_SECOND // 10
PANORAMA = np.zeros((8, 24, 3), np.uint8)


@pytest.fixture
def faults():
    return FaultLog()


@pytest.fixture
def synchronizer(faults):
    return Synchronizer(
        Config().with_overrides({"camera.model": "panorama", "camera.offset": [1, 0, 0]}), faults
    )


def add_odometry(synchronizer, stamp, x, yaw=0.0, frame_ids=("map", "sensor")):
    synchronizer.add_message(
        "/state_estimation", make_odometry(stamp, create_pose((x, 0, 0), yaw=yaw), frame_ids), stamp
    )


def test_early_image_gets_interpolated_pose_with_rotated_camera_offset(synchronizer):
    add_odometry(synchronizer, 0, 0, yaw=np.pi / 2 - 0.1)
    synchronizer.add_message(
        "/camera/image", make_jpeg_image(TENTH_SECOND_NS // 2, "camera", PANORAMA), 0
    )
    assert synchronizer.pop_ready_records(0) == []
    add_odometry(synchronizer, TENTH_SECOND_NS, 0.1, yaw=np.pi / 2 + 0.1)
    (frame,) = synchronizer.pop_ready_records(TENTH_SECOND_NS)
    assert frame.map_from_camera[:3, 3] == pytest.approx([0.05, 1, 0])
    assert frame.angular_speed == pytest.approx(2)


@pytest.mark.parametrize("frame_rotation", [np.eye(4), OPTICAL_FROM_CAMERA.T])
def test_panorama_extrinsics_come_from_tf_in_either_axis_convention(synchronizer, frame_rotation):
    add_odometry(synchronizer, 0, 0)
    synchronizer.add_message(
        "/tf_static",
        message_factories.make_tf_message(
            0, ("sensor", "/camera", create_transform((0, 0, 0.3)) @ frame_rotation)
        ),
        0,
    )
    synchronizer.add_message("/camera/image", make_jpeg_image(0, "camera", PANORAMA), 0)
    assert synchronizer.pop_ready_records(0)[0].map_from_camera == pytest.approx(
        create_transform((0, 0, 0.3))
    )


@pytest.mark.parametrize(
    ("stamp", "frame_id", "expected_text"),
    [
        (90 * NS_PER_SECOND, "sensor", "clock offset: its stamps are +90.000 s"),
        (NS_PER_SECOND, "sensor", "poses stopped"),
        (0, "lidar", "links 'lidar' to 'map'"),
    ],
)
def test_scan_without_pose_is_dropped_with_cause(
    synchronizer, faults, stamp, frame_id, expected_text
):
    add_odometry(synchronizer, 0, 0)
    synchronizer.add_message(
        "/registered_scan", make_point_cloud(stamp, frame_id, np.ones((1, 3))), 0
    )
    assert synchronizer.pop_ready_records(MAX_STAMP_NS) == []
    assert expected_text in faults.get_most_common_drop()
    assert sum(faults.get_drop_counts().values()) == 1


def synchronize_scan(synchronizer, stamp, now_ns):
    """Add a one-point scan that arrives at `now_ns`, and return the records that are ready."""
    synchronizer.add_message(
        "/registered_scan", make_point_cloud(stamp, "sensor", np.ones((1, 3))), now_ns
    )
    return synchronizer.pop_ready_records(now_ns)


@pytest.mark.parametrize(
    ("compute_stamp", "expected_text"),
    [
        (lambda now_ns: now_ns - 900 * NS_PER_SECOND, "clock offset: its stamps are -900.000 s"),
        (lambda now_ns: 0, "stamp of zero: its stamps are -10"),
    ],
)
def test_offset_or_zero_stamps_are_reported_and_counted(
    synchronizer, faults, compute_stamp, expected_text
):
    for now_ns in range(1000 * NS_PER_SECOND, 1040 * NS_PER_SECOND, NS_PER_SECOND):
        add_odometry(synchronizer, now_ns, 0)
        assert synchronize_scan(synchronizer, compute_stamp(now_ns), now_ns) == []
    assert synchronizer.pop_ready_records(MAX_STAMP_NS) == []
    assert list(faults.get_drop_counts().values()) == [40]
    assert expected_text in faults.get_most_common_drop()


@pytest.mark.parametrize(("lag_seconds", "expected_offsets"), [(1, []), (4, ["-4.000 s"])])
def test_clock_offset_within_pose_history_sets_warning(
    synchronizer, faults, lag_seconds, expected_offsets
):
    for now_ns in range(100 * NS_PER_SECOND, 120 * NS_PER_SECOND, NS_PER_SECOND):
        add_odometry(synchronizer, now_ns, 0)
        records = synchronize_scan(synchronizer, now_ns - lag_seconds * NS_PER_SECOND, now_ns)
    assert records
    assert [re.search(r"\S+ s(?= )", text)[0] for text in faults.get_warnings()] == expected_offsets
    synchronize_scan(synchronizer, now_ns, now_ns)
    assert faults.get_warnings() == []


@pytest.mark.parametrize(("offsets", "expected_count"), [([], 0), (["/registered_scan=0"], 10)])
def test_stamps_far_in_the_pose_history_are_dropped_unless_a_setting_confirms_them(
    faults, offsets, expected_count
):
    synchronizer = Synchronizer(Config().with_overrides({"topics.clock_offsets": offsets}), faults)
    records = []
    for now_ns in range(100 * NS_PER_SECOND, 120 * NS_PER_SECOND, NS_PER_SECOND):
        add_odometry(synchronizer, now_ns, 0)
        if now_ns >= 110 * NS_PER_SECOND:
            records += synchronize_scan(synchronizer, now_ns - 8 * NS_PER_SECOND, now_ns)
    assert len(records) == expected_count
    assert faults.get_drop_counts().get("/registered_scan: clock offset", 0) == 10 - expected_count


def test_zero_stamps_do_not_assign_first_pose_to_every_scan(synchronizer, faults):
    records = []
    for x in range(5):
        synchronizer.add_message(
            "/state_estimation",
            make_odometry(0, create_transform((x, 0, 0)), ("map", "sensor")),
            x * TENTH_SECOND_NS,
        )
        records += synchronize_scan(synchronizer, 0, x * TENTH_SECOND_NS)
    assert len(records) == 1
    assert faults.get_drop_counts() == {
        "/state_estimation: repeated stamp": 4,
        "/registered_scan: stamp of zero": 4,
    }


def test_rewind_keeps_static_transforms_and_counts_dropped_scans(synchronizer, faults):
    synchronizer.add_message(
        "/tf_static",
        message_factories.make_tf_message(0, ("sensor", "camera", create_transform((0, 0, 0.3)))),
        0,
    )
    add_odometry(synchronizer, 50 * NS_PER_SECOND, 0)
    now_ns = 50 * NS_PER_SECOND + TENTH_SECOND_NS
    assert synchronize_scan(synchronizer, now_ns, now_ns) == []
    synchronizer.add_message(
        "/state_estimation", make_odometry(NS_PER_SECOND, np.eye(4), ("map", "sensor")), now_ns
    )
    synchronizer.add_message(
        "/camera/image", make_jpeg_image(NS_PER_SECOND, "camera", PANORAMA), now_ns
    )
    (frame,) = synchronizer.pop_ready_records(MAX_STAMP_NS)
    assert frame.map_from_camera[2, 3] == 0.3
    assert faults.get_drop_counts() == {"/registered_scan: time went back": 1}


@pytest.mark.parametrize(("offset", "expects_warning"), [((0, 0, 0.1), True), ((0, 0, 0.5), False)])
def test_camera_offset_is_used_after_timeout_until_transform_arrives(
    faults, offset, expects_warning
):
    settings = {"camera.model": "panorama", "camera.offset": offset}
    synchronizer = Synchronizer(Config().with_overrides(settings), faults)
    synchronizer.add_message(
        "/tf_static", message_factories.make_tf_message(0, ("sensor", "lidar", np.eye(4))), 0
    )
    add_odometry(synchronizer, 1, 0)
    synchronizer.add_message("/camera/image", make_jpeg_image(1, "camera", PANORAMA), 0)
    assert synchronizer.pop_ready_records(TENTH_SECOND_NS) == []
    assert synchronizer.pop_ready_records(MAX_STAMP_NS)[0].map_from_camera[2, 3] == offset[2]
    assert ("camera.offset is used" in "".join(faults.get_warnings())) == expects_warning

    synchronizer.add_message(
        "/tf_static",
        message_factories.make_tf_message(0, ("sensor", "camera", create_transform((0, 0, 2)))),
        0,
    )
    synchronizer.add_message("/camera/image", make_jpeg_image(1, "camera", PANORAMA), 0)
    assert synchronizer.pop_ready_records(0)[0].map_from_camera[2, 3] == 2
    assert faults.get_warnings() == []


@pytest.mark.parametrize(("message_bytes", "expected_queue_length"), [(16, 64), (100 << 20, 2)])
def test_queue_is_bounded_in_length_and_bytes(
    synchronizer, faults, message_bytes, expected_queue_length
):
    message = make_point_cloud(1, "sensor", np.ones((1, 3)))
    message.data = np.zeros(message_bytes, np.uint8)
    for _ in range(100):
        synchronizer.add_message("/registered_scan", message, 0)
        synchronizer.pop_ready_records(0)
    assert faults.get_drop_counts() == {"/registered_scan: queue full": 100 - expected_queue_length}


def test_map_frame_defaults_to_odometry_frame(synchronizer):
    add_odometry(synchronizer, 0, 2, frame_ids=("odom", "base"))
    synchronizer.add_message("/registered_scan", make_point_cloud(0, "base", np.ones((1, 3))), 0)
    assert synchronizer.pop_ready_records(MAX_STAMP_NS)[0].points.tolist() == [[3, 1, 1]]
    assert synchronizer.map_frame == "odom"


def test_epoch_changes_only_on_pose_jump_or_rewind(synchronizer):
    epochs = []
    # 10 m/s is below the jump threshold.
    for tenths, x in ((50, 0), (51, 1), (52, 2), (53, 3), (54, 6), (0, 0)):
        add_odometry(synchronizer, tenths * TENTH_SECOND_NS, x)
        synchronizer.add_message(
            "/registered_scan",
            make_point_cloud(tenths * TENTH_SECOND_NS, "map", np.ones((1, 3))),
            0,
        )
        epochs += [scan.epoch for scan in synchronizer.pop_ready_records(MAX_STAMP_NS)]
    assert np.unique(epochs, return_inverse=True)[1].tolist() == [0, 0, 0, 0, 1, 2]


TOPIC_TYPES = {
    "/points": TopicRole.SCAN.message_types[0],
    "/odom": TopicRole.ODOMETRY.message_types[0],
    "/cam/image": IMAGE_TYPE,
}


def test_unambiguous_topics_are_resolved():
    topic_types = TOPIC_TYPES | {
        "/cam/image/compressed": COMPRESSED_IMAGE_TYPE,
        "/cam/depth": IMAGE_TYPE,
    }
    topics = resolve_topics(Config(), topic_types).topics
    assert (topics.image, topics.scan, topics.odometry) == (["/cam/image"], "/points", "/odom")


@pytest.mark.parametrize(
    ("topic_types", "settings", "expected_text"),
    [
        ({"/rear": IMAGE_TYPE}, {}, "set topics.image to one of: /cam/image, /rear"),
        ({"/points": "livox_ros_driver2/msg/CustomMsg"}, {}, "xfer_format"),
        (
            {"/cam/image": "", "/ouster/range_image": IMAGE_TYPE},
            {},
            "no camera image for topics.image",
        ),
        ({}, {"topics.scan": "/pionts"}, "no /pionts"),
    ],
)
def test_ambiguous_or_invalid_topics_raise_user_error(topic_types, settings, expected_text):
    with pytest.raises(UserError, match=expected_text):
        resolve_topics(Config().with_overrides(settings), TOPIC_TYPES | topic_types)
