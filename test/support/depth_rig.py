"""The block scene as recorded by an RGB-D camera that looks to the robot's left, with no lidar."""

import math

import numpy as np

from support import block_scene
from support.message_factories import make_camera_info, make_image, make_tf_message
from xiao_hei_vln.geometry.cameras import Pinhole, compute_pixel_centers
from xiao_hei_vln.geometry.transforms import OPTICAL_FROM_CAMERA, create_pose

COLOR_CAMERA = Pinhole.create_square(320, math.radians(100))
DEPTH_CAMERA = Pinhole.create_square(160, math.radians(105))
BASE_FROM_COLOR = create_pose((0.1, 0, 0.2), yaw=1.2)
BASE_FROM_DEPTH = create_pose((0.15, 0, 0.25), yaw=1.25)
VISIBLE_LABELS = ("cabinet", "box", "picture")


def render_depth(world_from_camera, camera):
    """Return the depth image of the block scene, in meters."""
    rays = camera.unproject_pixels(compute_pixel_centers(camera))
    ranges = block_scene.get_renderer().measure_ranges(world_from_camera, rays.reshape(-1, 3))
    return ranges.reshape(rays.shape[:2]) * rays[..., 0]


def record_messages():
    """Yield (topic, message, receive time in ns): TF at 10 Hz, depth at 5 Hz, color at 1 Hz."""
    mounts = [
        ("base", frame_id, pose @ OPTICAL_FROM_CAMERA.T)
        for frame_id, pose in (("color", BASE_FROM_COLOR), ("stereo", BASE_FROM_DEPTH))
    ]
    yield "/tf_static", make_tf_message(0, *mounts), block_scene.START_STAMP
    for tick in range(int(block_scene.TRAJECTORY.duration * 10)):
        stamp = block_scene.START_STAMP + tick * 10**8
        world_from_base = block_scene.TRAJECTORY.interpolate_pose(tick / 10)
        yield "/tf", make_tf_message(stamp, ("map", "base", world_from_base)), stamp
        streams = []
        if tick % 2 == 0:
            depth = render_depth(world_from_base @ BASE_FROM_DEPTH, DEPTH_CAMERA)
            streams.append(("stereo", np.rint(1000 * depth).astype("u2"), "16UC1", DEPTH_CAMERA))
        if tick % 10 == 0:
            renderer = block_scene.get_renderer()
            rgb = renderer.render_image(world_from_base @ BASE_FROM_COLOR, COLOR_CAMERA)
            streams.append(("color", rgb, "rgb8", COLOR_CAMERA))
        for name, pixels, encoding, camera in streams:
            header = {"stamp": stamp, "frame_id": name}
            yield f"/oak/{name}/camera_info", make_camera_info(camera, **header), stamp
            yield f"/oak/{name}/image_raw", make_image(pixels, encoding, **header), stamp + 1
