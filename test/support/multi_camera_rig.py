"""The block scene as recorded by three pinhole cameras and a lidar, with all poses on TF."""

import math

import cv2
import numpy as np

from benchmark.messages import make_point_cloud
from benchmark.render import sample_banded_beams
from support import block_scene
from support.message_factories import make_camera_info, make_image, make_tf_message
from xiao_hei_vln.geometry.cameras import Pinhole, compute_pixel_centers
from xiao_hei_vln.geometry.transforms import OPTICAL_FROM_CAMERA, create_pose

CAMERA = Pinhole.create_square(320, math.radians(100))
CAMERA_MOUNTS = {  # camera name: base_from_camera
    name: create_pose((0.1, 0, 0.2), yaw=yaw) for name, yaw in (("a", 0), ("b", 1.2), ("c", 2.4))
}
TOPIC_SETTINGS = {
    "topics.image": [f"/{name}/image_raw" for name in CAMERA_MOUNTS],
    "topics.scan": "/points",
}


def apply_fisheye_distortion(rgb):
    """Warp `rgb`, an image from `CAMERA`, to an equidistant lens of the same focal length."""
    offsets = compute_pixel_centers(CAMERA) - CAMERA.cx
    angles = np.linalg.norm(offsets, axis=-1, keepdims=True) / CAMERA.fx
    source_pixels = offsets * np.tan(np.minimum(angles, 1.5)) / angles + CAMERA.cx - 0.5
    return cv2.remap(rgb, source_pixels.astype(np.float32), None, cv2.INTER_LINEAR)


def record_messages(mounts=CAMERA_MOUNTS, *, fisheye=False):
    """Yield (topic, message, receive time in ns): TF at 10 Hz, scans at 5 Hz, images every 1.5 s.

    `mounts` maps each camera name to its base_from_camera. `fisheye` selects equidistant lenses.
    """
    rng, renderer = np.random.default_rng(0), block_scene.get_renderer()
    base_from_lidar = create_pose((0, 0, 0), pitch=0.35)
    lens_options = {"model": "equidistant", "distortion": (0,) * 4} if fisheye else {}
    camera_edges = [("base", name, pose @ OPTICAL_FROM_CAMERA.T) for name, pose in mounts.items()]
    static_transforms = make_tf_message(0, ("base", "lidar", base_from_lidar), *camera_edges)
    yield "/tf_static", static_transforms, block_scene.START_STAMP
    for tick in range(int(block_scene.TRAJECTORY.duration * 10)):
        stamp = block_scene.START_STAMP + tick * 10**8
        world_from_base = block_scene.TRAJECTORY.interpolate_pose(tick / 10)
        edges = ("map", "odom", np.eye(4)), ("/odom", "base", world_from_base)
        yield "/tf", make_tf_message(stamp, *edges), stamp
        if tick % 2 == 0:
            beams = sample_banded_beams(rng)
            ranges = renderer.measure_ranges(world_from_base @ base_from_lidar, beams)
            yield "/points", make_point_cloud(stamp, "lidar", beams * ranges[:, None]), stamp
        for name, base_from_camera in mounts.items() if tick % 15 == 0 else ():
            rgb = renderer.render_image(world_from_base @ base_from_camera, CAMERA)
            rgb = apply_fisheye_distortion(rgb) if fisheye else rgb
            yield f"/{name}/image_raw", make_image(rgb, "rgb8", stamp=stamp, frame_id=name), stamp
            camera_info = make_camera_info(CAMERA, stamp=stamp, frame_id=name, **lens_options)
            yield f"/{name}/camera_info", camera_info, stamp + 1
