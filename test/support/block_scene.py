"""A synthetic room of uniformly colored blocks, and a frontend that detects them by color.

The frontend replaces the neural networks in tests of geometry, timing and message handling.
"""

import math
from dataclasses import replace
from functools import cache

import numpy as np

from benchmark import messages
from benchmark.meshes import make_cuboid, make_solid_texture
from benchmark.render import Renderer, sample_banded_beams
from benchmark.trajectory import Trajectory
from xiao_hei_vln.config import Config
from xiao_hei_vln.geometry.boxes import Box
from xiao_hei_vln.geometry.cameras import Panorama
from xiao_hei_vln.geometry.masks import Mask
from xiao_hei_vln.geometry.transforms import create_pose, create_transform, transform_points
from xiao_hei_vln.pipeline import replay
from xiao_hei_vln.records import NS_PER_SECOND
from xiao_hei_vln.vision.appearance import create_detection
from xiao_hei_vln.vocabulary.classes import load_vocabulary

START_STAMP = 1_700_000_000 * NS_PER_SECOND
CAMERA = Panorama(960, 320)
TRAJECTORY = Trajectory([(1.0, 1.0), (3.0, 1.1), (4.6, 1.2), (4.7, 3.0)], {0: 1.0})
BLOCKS = {  # label: (box in the world frame, RGB color)
    "cabinet": (Box((3.0, 2.7, 0.45), (1.0, 0.5, 0.9), 0.4), (220, 30, 30)),
    "box": (Box((3.0, 2.7, 1.025), (0.3, 0.25, 0.25), 0.4), (30, 200, 30)),
    "picture": (Box((2.0, 3.985, 1.5), (0.8, 0.03, 0.6)), (30, 30, 220)),
    "column": (Box((5.6, 0.5, 1.3), (0.4, 0.4, 2.6)), (220, 220, 30)),
}
ROOM_SIZE = (6.4, 4.0, 2.6)  # meters


def make_block_mesh(box, color):
    """Return a mesh of `box` that is emissive, so that it renders as exactly `color` (RGB)."""
    half_size = np.array(box.size) / 2
    mesh = make_cuboid(-half_size, half_size, make_solid_texture(color)).apply_pose(
        np.array(box.center), box.yaw
    )
    return replace(mesh, is_emissive=True)


@cache
def get_renderer(excluded_labels=()):
    """Return the cached renderer of the room, without the blocks in `excluded_labels`."""
    meshes = [
        make_block_mesh(*block) for label, block in BLOCKS.items() if label not in excluded_labels
    ]
    room_mesh = make_cuboid(np.zeros(3), np.array(ROOM_SIZE), make_solid_texture((150, 150, 150)))
    return Renderer([room_mesh, *meshes], [])


def record_messages(
    *,
    map_from_world_at=lambda time: np.eye(4),
    removed_labels_at=lambda time: (),
    scans_in_sensor_frame=False,
    trajectory=TRAJECTORY,
):
    """Return (topic, message, receive time in ns) along `trajectory`, sorted by receive time.

    Odometry runs at 20 Hz, scans at 5 Hz and panoramas at 1 Hz. Given a time in seconds,
    `map_from_world_at` returns the localization error and `removed_labels_at` the absent blocks.
    Scans are in the map frame unless `scans_in_sensor_frame` is true.
    """
    rng, recorded_messages = np.random.default_rng(0), []
    for tick in range(int(trajectory.duration * 20)):
        time, stamp = tick / 20, START_STAMP + tick * NS_PER_SECOND // 20
        world_from_sensor = trajectory.interpolate_pose(time)
        renderer = get_renderer(removed_labels_at(time))
        map_from_sensor = map_from_world_at(time) @ world_from_sensor
        odometry = messages.make_odometry(stamp, map_from_sensor, ("map", "sensor"))
        recorded_messages.append(("/state_estimation", odometry, stamp))
        if tick % 4 == 0:
            beams = transform_points(
                create_pose((0, 0, 0), pitch=math.radians(21)), sample_banded_beams(rng)
            )
            points = beams * renderer.measure_ranges(world_from_sensor, beams)[:, None]
            frame_id, points = (
                ("sensor", points)
                if scans_in_sensor_frame
                else ("map", transform_points(map_from_sensor, points))
            )
            scan = messages.make_point_cloud(stamp, frame_id, points)
            recorded_messages.append(("/registered_scan", scan, stamp + 1000))
        if tick % 20 == 0:
            image = messages.make_jpeg_image(
                stamp, "camera", _render_panorama(time, removed_labels_at(time), trajectory)
            )
            receive_time = stamp + NS_PER_SECOND // 3
            recorded_messages.append(("/camera/image/compressed", image, receive_time))
    return sorted(recorded_messages, key=lambda recorded_message: recorded_message[2])


@cache
def _render_panorama(time, excluded_labels, trajectory):
    return get_renderer(excluded_labels).render_image(
        trajectory.interpolate_pose(time) @ create_transform((0, 0, 0.1)), CAMERA
    )


def write_bag(directory, recorded_messages):
    """Write `recorded_messages` as a bag in `directory`, and return the bag's directory."""
    return messages.write_bag(directory, recorded_messages).parent


class ColorFrontend:
    """A fake `VisionFrontend` that detects the `BLOCKS` by color thresholding."""

    classifier = embedder = None
    is_open_vocabulary = True
    has_region_proposals = False

    def __init__(self, config=None):
        self.model_names = {"detector": "colours"}
        self.prompts, self.detectable_labels = [*BLOCKS, "piano"], (*BLOCKS, "piano")
        self.vocabulary = load_vocabulary()
        self.detector_classes = frozenset(self.vocabulary.class_by_label.values())

    def set_vocabulary(self, vocabulary):
        """Switch to `vocabulary`, and append its new labels to `detectable_labels`."""
        self.detectable_labels += tuple(
            vocabulary.class_by_label.keys() - self.vocabulary.class_by_label.keys()
        )
        self.vocabulary = vocabulary

    def detect_objects(self, image):
        """Return a detection for each block in the vocabulary with over 30 pixels in `image`."""
        detections, width = [], image.camera.width
        for label, (_, color) in BLOCKS.items():
            bitmap = np.abs(image.rgb.astype(int) - color).max(axis=2) < 50
            # A block on the panorama's seam is contiguous after a shift by half the width.
            shift = width // 2 * bool(image.camera.wraps_horizontally and bitmap[:, 0].any())
            mask = Mask.create_trimmed(shift, 0, np.roll(bitmap, -shift, axis=1), width)
            if mask and mask.area > 30 and (object_class := self.vocabulary.find_class(label)):
                detections.append(create_detection(image, mask, {object_class: 0.95}, label))
        return detections


def replay_bag(bag, **settings):
    """Replay `bag` with `ColorFrontend` and the overrides in `settings`; return the result."""
    return replay.replay_bag(bag, Config().with_overrides(settings), load_frontend=ColorFrontend)


def assert_blocks_found(objects, *, tolerance=0.12, labels=tuple(BLOCKS), map_from_world=None):
    """Assert that `objects` are exactly the blocks in `labels`, each within `tolerance` meters."""
    assert sorted(scene_object.label for scene_object in objects) == sorted(labels)
    for scene_object in objects:
        expected_box = BLOCKS[scene_object.label][0].apply_transform(
            np.eye(4) if map_from_world is None else map_from_world
        )
        center_error = math.dist(scene_object.center, expected_box.center)
        assert center_error < tolerance, (scene_object, expected_box)
