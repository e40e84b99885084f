"""Equivalent ways to publish one robot's data must give the same posed records."""

import math

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from support import block_scene
from support import rig_variants as rig
from support.message_factories import make_image
from support.rig_variants import (
    make_images,
    make_mounts,
    make_poses,
    make_rig,
    make_scans,
    make_tf,
    pose_rig,
)
from xiao_hei_vln.config import Config
from xiao_hei_vln.errors import BadMessageError, UserError
from xiao_hei_vln.geometry.transforms import (
    create_pose,
    create_transform,
    invert_transform,
)
from xiao_hei_vln.inspection.bag_analysis import inspect_bag

MAP_FROM_ODOM = create_pose((1, 2, 0), yaw=0.5)
IDENTITY = np.eye(4)


def make_wheel(**options):
    return make_tf("base", "wheel", lambda time: create_pose((0, 0.2, 0), pitch=time), **options)


def make_corrected_poses(frame_ids=("map", "odom"), **options):
    odom_from_map = invert_transform(MAP_FROM_ODOM)
    return make_tf(*frame_ids, lambda _: MAP_FROM_ODOM, **options) + make_tf(
        frame_ids[1], "base", lambda time: odom_from_map @ rig.get_base_pose(time)
    )


def add_robot_body(time, points):
    rng = np.random.default_rng(round(10 * time))
    mast = rng.uniform((0.25, 0.1, -0.3), (0.28, 0.13, 0.2), (400, 3))
    deck = rng.uniform((-0.3, -0.25, -0.3), (0.3, 0.25, -0.29), (1500, 3))
    return np.concatenate([points, mast, deck])


def make_pan_joint():
    """Return a joint between the base and the camera whose first sample is 0.6 rad off."""
    edges = ("head", "lens", rig.BASE_FROM_OPTICAL)
    return {
        "mounts": make_mounts(edges),  # the camera's newest parent is `head`
        "joint": make_tf(
            "base", "head", lambda time: create_pose((0, 0, 0), yaw=0.6 * (time == 0))
        ),
    }


def make_optical_odometry():
    optical_from_lidar = invert_transform(rig.BASE_FROM_OPTICAL) @ rig.BASE_FROM_LIDAR
    return {
        "mounts": [
            ("/tf_static", rig.make_tf_message(0, ("lens", "lidar", optical_from_lidar)), 0)
        ],
        "poses": make_poses(
            "map", "lens", lambda time: rig.get_base_pose(time) @ rig.BASE_FROM_OPTICAL
        ),
    }


def make_nested_poses(parent, child):
    """Return the motion from `parent` to `child`, and a constant `child` to base edge on /tf."""
    return make_tf(parent, child) + make_tf(child, "base", lambda _: IDENTITY)


def make_drifting_odometry():
    return make_poses(
        "wheel_odom", "base", lambda time: MAP_FROM_ODOM @ rig.get_base_pose(0.9 * time)
    )


def copy_records(records, topic):
    return [(topic, message, receive_time) for _, message, receive_time in records]


def make_extra_camera_streams():
    """Return an infrared pair, and image_proc's grayscale and color copies of the camera."""
    color = [record for record in make_images() if record[0].endswith("image_raw")]
    gray = [
        (topic, make_image(np.zeros((12, 16), np.uint8), "mono8", stamp=receive_time), receive_time)
        for topic, _, receive_time in color
    ]
    topics = ("/infra1/image_rect_raw", "/infra2/image_rect_raw", "/front/image_mono")
    gray_records = [record for topic in topics for record in copy_records(gray, topic)]
    return gray_records + copy_records(color, "/front/image_color")


def make_foreign_outputs():
    """Return the clouds and images of SLAM, a costmap and an earlier run of this node."""
    clouds = make_scans(lambda _, points: points[:50] + 1, "map")
    topics = ("/rtabmap/cloud_map", "/local_costmap/clearing_endpoints", "/scene_graph/points")
    records = [record for topic in topics for record in copy_records(clouds, topic)]
    return records + copy_records(make_images(np.flipud)[1::2], "/scene_graph/image")


def make_inverted_x_forward_camera():
    base_from_camera = rig.BASE_FROM_CAMERA @ create_transform(
        (0, 0, 0), Rotation.from_euler("x", math.pi)
    )
    return rig.make_rolled_camera(2) | {"mounts": make_mounts(base_from_optical=base_from_camera)}


VARIANTS = {  # name: (expected map frame, function that returns the arguments of `make_rig`)
    "inverted odometry TF": (
        "start",
        lambda: {
            "poses": make_tf("base", "start", rig.get_inverse_base_pose)
            + make_poses("start", "base")
        },
    ),
    "wheel and PoseStamped": (
        "map",
        lambda: {"poses": make_wheel() + make_poses("map", "", type_name="PoseStamped")},
    ),
    "PoseWithCovarianceStamped": (
        "lab",
        lambda: {"poses": make_poses("lab", "", type_name="PoseWithCovarianceStamped")},
    ),
    "stale wheel stamps": (
        "map",
        lambda: {
            "wheel": make_wheel(times=rig.POSE_TIMES[::2])
            + make_wheel(times=rig.POSE_TIMES[1::2], delay=3)
        },
    ),
    "stale base stamps": (
        "map",
        lambda: {"stale": make_tf("map", "base", lambda _: IDENTITY, times=[4.25, 7.25], delay=3)},
    ),
    "registered cloud": (
        "map",
        lambda: {
            "mounts": make_mounts(("map", "camera_init", IDENTITY)),
            "poses": make_tf("camera_init", "base"),
            "scans": make_scans(rig.register_points, "camera_init"),
        },
    ),
    "namespace": ("map", lambda: {"namespace": "/a200"}),
    "slow correction": ("map", lambda: {"poses": make_corrected_poses(times=[0, 3, 6, 9])}),
    "late correction": ("map", lambda: {"poses": make_corrected_poses(delay=4)}),
    "future correction": ("map", lambda: {"poses": make_corrected_poses(delay=-1)}),
    "renamed correction": (
        "a",
        lambda: {"poses": make_corrected_poses(("a", "b"), times=[0, 3, 6, 9])},
    ),
    "unrelated map frame": (
        "odom",
        lambda: {
            "mounts": make_mounts(("map", "map_ned", IDENTITY)),
            "poses": make_tf("odom", "base"),
        },
    ),
    "optical odometry": ("map", make_optical_odometry),
    "x-forward image frame": (
        "map",
        lambda: {"mounts": make_mounts(base_from_optical=rig.BASE_FROM_CAMERA)},
    ),
    "camera rolled left": ("map", lambda: rig.make_rolled_camera(1)),
    "camera upside down": ("map", lambda: rig.make_rolled_camera(2)),
    "camera rolled right": ("map", lambda: rig.make_rolled_camera(3)),
    "robot body in view": ("map", lambda: {"scans": make_scans(add_robot_body)}),
    "pan joint": ("map", make_pan_joint),
    "constant edge to base on /tf": ("init", lambda: {"poses": make_nested_poses("init", "body")}),
    "mounts sent once on /tf": ("map", lambda: {"mounts": make_mounts(topic="/tf")}),
    "odometry in a frame that TF lacks": ("map", lambda: {"wheels": make_drifting_odometry()}),
    "infrared and image_proc streams": ("map", lambda: {"extra": make_extra_camera_streams()}),
    "other nodes' outputs": ("map", lambda: {"extra": make_foreign_outputs()}),
    "inverted x-forward image frame": ("map", make_inverted_x_forward_camera),
}
MIXTURES = {
    "namespace, upside down, registered, slow correction": lambda: {
        "namespace": "/r1",
        **rig.make_rolled_camera(2),
        "poses": make_corrected_poses(times=[0, 3, 6, 9]),
        "scans": make_scans(rig.register_points, "map"),
    },
    "inverted TF, sideways, robot body": lambda: {
        **rig.make_rolled_camera(1),
        **VARIANTS["inverted odometry TF"][1](),
        "scans": make_scans(add_robot_body),
    },
    "PoseStamped, wheel, x-forward frame, registered": lambda: {
        **VARIANTS["wheel and PoseStamped"][1](),
        **VARIANTS["x-forward image frame"][1](),
        "scans": make_scans(rig.register_points, "map"),
    },
}


def assert_equals_reference(result, epoch_count=1):
    assert result.faults.get_drop_counts() == {}
    assert result.faults.get_warnings() == []
    assert [scan.stamp for scan in result.scans] == list(map(rig.to_stamp, rig.SENSOR_TIMES))
    assert len({record.epoch for record in (*result.scans, *result.frames)}) == epoch_count
    for time, scan, frame in zip(rig.SENSOR_TIMES, result.scans, result.frames, strict=True):
        rgb, points = rig.render_sensors(time)
        np.testing.assert_allclose(scan.points, rig.register_points(time, points), atol=1e-4)
        assert math.dist(scan.map_from_sensor[:3, 3], rig.get_base_pose(time)[:3, 3]) < 0.11
        expected_pose, image = rig.get_base_pose(time) @ rig.BASE_FROM_CAMERA, frame.decode_image()
        np.testing.assert_allclose(frame.map_from_camera, expected_pose, atol=1e-6)
        assert np.array_equal(image.rgb, rgb)
        assert vars(image.camera) == pytest.approx(vars(rig.CAMERA))


@pytest.mark.parametrize("name", VARIANTS)
def test_variant_gives_reference_records_with_no_settings(name):
    expected_frame, make_parts = VARIANTS[name]
    result = pose_rig(make_rig(**make_parts()))
    assert_equals_reference(result)
    assert result.map_frame == expected_frame


@pytest.mark.parametrize("name", MIXTURES)
def test_mixture_gives_reference_graph_with_no_settings(name, tmp_path):
    records = make_rig(**MIXTURES[name]())
    assert_equals_reference(pose_rig(records))
    result = block_scene.replay_bag(block_scene.write_bag(tmp_path / "bag", records))
    block_scene.assert_blocks_found(result.snapshot.graph.objects, labels=rig.VISIBLE_LABELS)


def test_namespace_setting_selects_one_of_two_robots():
    other_robot = make_rig("/b", poses=make_tf("map", "base", lambda _: IDENTITY))
    records = sorted(make_rig("/a") + other_robot, key=lambda record: record[2])
    with pytest.raises(UserError, match=r"topics.namespace.* /a/tf, /b/tf"):
        pose_rig(records)
    assert_equals_reference(pose_rig(records, **{"topics.namespace": "a"}))


def test_inverted_tf_without_odometry_names_the_candidates():
    records = make_rig(poses=make_tf("base", "start", rig.get_inverse_base_pose) + make_wheel())
    result = pose_rig(records)
    assert result.scans == []
    assert (
        "['start', 'wheel'] is a fixed frame, set map.frame" in result.faults.get_most_common_drop()
    )
    assert_equals_reference(pose_rig(records, **{"map.frame": "start"}))


def test_wheel_joint_is_not_taken_for_odometry_that_starts_late():
    result = pose_rig(
        make_rig(poses=make_wheel() + make_tf("map", "base", times=rig.POSE_TIMES[23:]))
    )
    assert result.map_frame == "map"
    assert [scan.stamp for scan in result.scans] == list(map(rig.to_stamp, rig.SENSOR_TIMES[2:]))


def test_motion_above_constant_odometry_is_identified_when_the_robot_starts_to_move():
    result = pose_rig(make_rig(poses=make_nested_poses("map", "odom")))
    assert_equals_reference(result, epoch_count=2)


def test_late_map_frame_is_adopted_in_a_new_epoch():
    result = pose_rig(make_rig(poses=make_corrected_poses(times=rig.POSE_TIMES[40:])))
    first_scan, last_scan = result.scans[0], result.scans[-1]
    assert result.map_frame == "map"
    assert first_scan.epoch < last_scan.epoch
    expected_pose = rig.get_base_pose(rig.SENSOR_TIMES[-1]) @ rig.BASE_FROM_LIDAR
    assert last_scan.map_from_sensor == pytest.approx(expected_pose)


def test_small_corrections_are_held_and_large_ones_start_an_epoch():
    def get_correction(time):
        return create_transform((0.03 * math.sin(9 * time) + (time > 5), 0, 0))

    result = pose_rig(
        make_rig(poses=make_tf("map", "odom", get_correction) + make_tf("odom", "base"))
    )
    shifts = [
        scan.map_from_sensor[0, 3] - (rig.get_base_pose(time) @ rig.BASE_FROM_LIDAR)[0, 3]
        for time, scan in zip(rig.SENSOR_TIMES, result.scans, strict=True)
    ]
    assert shifts == pytest.approx([shifts[0]] * 5 + [shifts[-1]] * 5)
    assert (shifts[0], shifts[-1]) == pytest.approx((0, 1), abs=0.03)
    assert [scan.epoch > result.scans[0].epoch for scan in result.scans] == [False] * 5 + [True] * 5


@pytest.mark.parametrize("angles", [(30, 0, 0), (0, -20, 40), (180, 0, 90), (90, 0, 0)])
def test_tilted_map_frame_is_an_error_whose_setting_levels_it(angles):
    tilt = create_transform((0, 0, 0), Rotation.from_euler("xyz", angles, degrees=True))
    records = make_rig(poses=make_tf("map", "base", lambda time: tilt @ rig.get_base_pose(time)))
    with pytest.raises(UserError, match="is not up") as error:
        pose_rig(records, **{"camera.axes": "optical"})
    up = str(error.value).partition("map.up=[")[2].partition("]")[0].split(",")
    result = pose_rig(records, **{"map.up": up})
    assert result.map_frame == "map_level"
    expected_points = rig.register_points(0.5, rig.render_sensors(0.5)[1])
    np.testing.assert_allclose(result.scans[0].points[:, 2], expected_points[:, 2], atol=0.05)


def test_ned_frame_is_an_error_without_a_range_sensor_but_an_inverted_camera_is_not():
    ned_from_world = create_transform((0, 0, 0), Rotation.from_euler("x", math.pi))
    poses = make_tf("map", "base", lambda time: ned_from_world @ rig.get_base_pose(time))
    with pytest.raises(UserError, match="tilted by 180 degrees"):
        pose_rig(make_rig(poses=poses, scans=[]))
    assert len(pose_rig(make_rig(scans=[], **rig.make_rolled_camera(2))).frames) == 10


def test_camera_rotation_setting_corrects_the_mount():
    mount = rig.BASE_FROM_CAMERA @ create_pose((0, 0, 0), pitch=-math.radians(10))
    records = make_rig(mounts=make_mounts(base_from_optical=mount @ rig.OPTICAL_FROM_CAMERA.T))
    assert_equals_reference(pose_rig(records, **{"camera.rotation": [0, 10, 0]}))


def test_min_range_removes_near_points():
    scan = pose_rig(make_rig(), **{"map.min_range": 2}).scans[0]
    ranges = np.linalg.norm(rig.render_sensors(0.5)[1], axis=1)
    assert 0 < len(scan.points) == np.sum(ranges >= 2) < len(ranges)


def test_cloud_in_millimeters_is_dropped_with_a_question_about_units():
    result = pose_rig(make_rig(scans=make_scans(lambda _, points: 1000 * points)))
    assert result.scans == []
    assert "units" in result.faults.get_most_common_drop()


def test_inspect_writes_the_clock_offset_that_restores_the_reference(tmp_path):
    records = make_rig(scans=make_scans(clock_offset=37))
    result = inspect_bag(block_scene.write_bag(tmp_path / "bag", records), Config())
    assert result.blocking_errors == []
    assert result.config.topics.clock_offsets == ["/points=-37.000"]
    assert_equals_reference(pose_rig(records, **result.config.to_flat_dict()))


def test_clock_offset_follows_the_namespace_and_rejects_an_unknown_topic(tmp_path):
    records = make_rig("/r1", scans=make_scans(clock_offset=37))
    settings = {"topics.namespace": "r1", "topics.clock_offsets": "points=-37"}
    assert_equals_reference(pose_rig(records, **settings))
    bag = block_scene.write_bag(tmp_path / "bag", records)
    with pytest.raises(UserError, match="names /points, which the bag does not have"):
        block_scene.replay_bag(bag, **{"topics.clock_offsets": "/points=-37"})


def test_calibration_for_another_aspect_ratio_is_an_error_with_both_sizes():
    frame = pose_rig(make_rig(images=make_images(lambda rgb: rgb[15:105]))).frames[0]
    with pytest.raises(BadMessageError, match="for 160 x 120 but the image is 160 x 90"):
        frame.decode_image()
