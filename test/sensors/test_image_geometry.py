"""Errors in a rig's frames that only its images reveal: a tilted map, and a turned camera."""

import json
import math
import re
from functools import cache

import cv2
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from benchmark.meshes import make_cuboid, make_opaque_texture
from benchmark.render import Renderer
from support import rig_variants as rig
from support.message_factories import make_camera_info, make_image
from xiao_hei_vln.errors import UserError
from xiao_hei_vln.geometry.cameras import Pinhole
from xiao_hei_vln.geometry.transforms import create_pose, create_transform, invert_transform

CAMERA = Pinhole(320, 240, 220.0, 220.0, 160.0, 120.0)


def get_base_pose(time):
    return create_pose((2 + 0.25 * time, 1.5 + 0.02 * time**2, 1), yaw=0.18 * time - 1, pitch=0.1)


def create_rotation(angles):
    return create_transform((0, 0, 0), Rotation.from_euler("xyz", angles, degrees=True))


@cache
def render_images():
    """Return the records of a camera in a room that is tiled with random shades."""
    tiles = np.random.default_rng(0).uniform(20, 250, (16, 16, 1)).repeat(3, axis=2)
    texture = make_opaque_texture(cv2.resize(tiles, (512, 512), interpolation=cv2.INTER_NEAREST))
    room = make_cuboid(np.zeros(3), np.array([6.0, 6, 3]), texture, tile_size=6)
    renderer, records = Renderer([room], []), []
    for time in rig.SENSOR_TIMES:
        header = {"stamp": rig.to_stamp(time), "frame_id": "lens"}
        rgb = renderer.render_image(get_base_pose(time) @ rig.BASE_FROM_CAMERA, CAMERA)
        records += [
            ("/front/camera_info", make_camera_info(CAMERA, **header), header["stamp"]),
            ("/front/image_raw", make_image(rgb, "rgb8", **header), header["stamp"]),
        ]
    return records


def make_camera_rig(map_from_world, base_from_lens=rig.BASE_FROM_OPTICAL):
    return rig.make_rig(
        mounts=rig.make_mounts(base_from_optical=base_from_lens),
        poses=rig.make_tf("map", "base", lambda time: map_from_world @ get_base_pose(time)),
        images=render_images(),
        scans=[],
    )


def parse_setting(error, name):
    return json.loads(re.search(rf"{name}=(\[.*?\])", str(error.value))[1])


def test_level_frame_and_true_mount_are_accepted():
    assert len(rig.pose_rig(make_camera_rig(np.eye(4))).frames) == len(rig.SENSOR_TIMES)


@pytest.mark.parametrize(
    "map_from_world",
    [
        create_rotation((30, 0, 0)),
        create_rotation((0, -20, 40)),
        invert_transform(get_base_pose(0.5) @ rig.BASE_FROM_OPTICAL),  # as in monocular SLAM
    ],
)
def test_tilted_frame_without_a_range_sensor_is_an_error_that_gives_up(map_from_world):
    with pytest.raises(UserError, match="is not up") as error:
        rig.pose_rig(make_camera_rig(map_from_world), **{"camera.axes": "optical"})
    up = parse_setting(error, "map.up")
    assert np.dot(up, map_from_world[:3, 2]) > math.cos(math.radians(2))


@pytest.mark.parametrize("angles", [(180, 0, 0), (0, 0, 180), (0, 0, 90)])
def test_turned_camera_is_an_error_whose_setting_restores_its_poses(angles):
    base_from_lens = rig.BASE_FROM_CAMERA @ create_rotation(angles) @ rig.OPTICAL_FROM_CAMERA.T
    records = make_camera_rig(np.eye(4), base_from_lens)
    with pytest.raises(UserError, match="do not move as its poses predict") as error:
        rig.pose_rig(records)
    frames = rig.pose_rig(
        records, **{"camera.rotation": parse_setting(error, "camera.rotation")}
    ).frames
    assert frames[0].map_from_camera == pytest.approx(get_base_pose(0.5) @ rig.BASE_FROM_CAMERA)
