"""Buildings of axis-aligned boxes, a robot that senses them, and a frontend with exact masks.

No model runs, so that only the geometry of the pipeline is measured.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numba import njit

from benchmark import messages
from xiao_hei_vln.config import Config
from xiao_hei_vln.geometry.arrays import Floats, Ints, Pixels
from xiao_hei_vln.geometry.cameras import Panorama, compute_pixel_centers
from xiao_hei_vln.geometry.masks import Mask
from xiao_hei_vln.geometry.transforms import create_transform, transform_points
from xiao_hei_vln.graph.model import SceneObject
from xiao_hei_vln.pipeline.pipeline import Pipeline
from xiao_hei_vln.records import NS_PER_SECOND, CameraImage, Detection
from xiao_hei_vln.tracking.state import MapState
from xiao_hei_vln.vision.appearance import create_detection
from xiao_hei_vln.vocabulary.classes import load_vocabulary

START_STAMP = 1_700_000_000 * NS_PER_SECOND
POSE_RATE_HZ = 20
CEILING_HEIGHT_M = 2.7
RANGE_NOISE_M = 0.005
SIZE_BY_LABEL = {
    "cabinet": (1.0, 0.5, 0.9),
    "chair": (0.5, 0.5, 0.9),
    "table": (1.2, 0.8, 0.75),
    "sofa": (0.8, 1.8, 0.8),
    "trash can": (0.35, 0.35, 0.6),
    "shelf": (0.5, 1.2, 1.8),
    "picture": (0.8, 0.03, 0.6),
    "person": (0.45, 0.35, 1.7),
}
LABELS = list(SIZE_BY_LABEL)
CAMERA = Panorama(480, 160)
_CAMERA_RAYS = CAMERA.unproject_pixels(compute_pixel_centers(CAMERA)).reshape(-1, 3).astype(float)
_LABEL_STEP = 20  # the red level is this times one more than the label's index


class Solid(NamedTuple):
    """A box, seen from inside or outside. Without a label it is part of the building."""

    bounds: tuple[float, ...]  # the lower corner, then the upper
    label: str = ""

    @property
    def center(self) -> Floats:
        """The box's center."""
        return np.reshape(self.bounds, (2, 3)).mean(axis=0)


def create_room(length: float, width: float, z: float = 0) -> Solid:
    """Return a room with a corner at x = y = 0, and its floor at `z`."""
    return Solid((0, 0, z, length, width, z + CEILING_HEIGHT_M))


def create_object(label: str, x: float, y: float, z: float = 0) -> Solid:
    """Return an object of the usual size of `label`, whose base is centered on (x, y, z)."""
    length, width, height = SIZE_BY_LABEL[label]
    return Solid(
        (x - length / 2, y - width / 2, z, x + length / 2, y + width / 2, z + height), label
    )


def cast_rays(solids: Sequence[Solid], pose: Floats, rays: Floats) -> tuple[Floats, Ints]:
    """Return the range and the solid's index of each of `rays`, given in the frame `pose`."""
    bounds = np.array([solid.bounds for solid in solids], float) - np.tile(pose[:3, 3], 2)
    return _cast_rays(bounds, rays @ pose[:3, :3].T)


@njit(cache=True)
def _cast_rays(bounds: Floats, rays: Floats) -> tuple[Floats, Ints]:
    ranges, indices = np.full(len(rays), np.inf), np.full(len(rays), -1)
    inverses = 1 / (rays + 1e-12)
    for i in range(len(rays)):
        for j in range(len(bounds)):
            near, far = -np.inf, np.inf
            for axis in range(3):
                a, b = bounds[j, axis] * inverses[i, axis], bounds[j, axis + 3] * inverses[i, axis]
                near, far = max(near, min(a, b)), min(far, max(a, b))
            distance = near if near > 0 else far
            if near <= far and 0 < distance < ranges[i]:
                ranges[i], indices[i] = distance, j
    return ranges, indices


def sample_beams(rng: np.random.Generator, min_elevation_degrees: float = -30) -> Floats:
    """Return the unit directions of one turn of a 24-beam lidar that reaches 45 degrees up."""
    azimuths, elevations = np.meshgrid(
        (np.arange(240) + rng.random()) * math.tau / 240,
        np.radians(np.linspace(min_elevation_degrees, 45, 24) + rng.uniform(0, 3)),
    )
    horizontal = np.cos(elevations)
    directions = (horizontal * np.cos(azimuths), horizontal * np.sin(azimuths), np.sin(elevations))
    return np.stack(directions, axis=-1).reshape(-1, 3)


def render_image(solids: Sequence[Solid], pose: Floats) -> Pixels:
    """Return the panorama at `pose`, in which each object's color encodes its label and index."""
    colors = [
        (_LABEL_STEP * (1 + LABELS.index(label)), index * 37 % 256, 30 + index // 256)
        if label
        else (0, 150, 150)
        for index, (_, label) in enumerate([*solids, Solid(())])
    ]
    indices = cast_rays(solids, pose, _CAMERA_RAYS)[1]
    return np.array(colors, np.uint8)[indices].reshape(CAMERA.height, CAMERA.width, 3)


class ExactFrontend:
    """A stand-in for `VisionFrontend` that decodes the colors of `render_image`."""

    classifier = embedder = None
    is_open_vocabulary, has_region_proposals = True, False

    def __init__(self) -> None:
        self.model_names, self.vocabulary = {"detector": "exact"}, load_vocabulary()
        self.prompts, self.detectable_labels = LABELS, tuple(LABELS)
        self.detector_classes = frozenset(self.vocabulary.class_by_label.values())

    def detect_objects(self, image: CameraImage) -> list[Detection]:
        """Return a detection for each object with over 40 pixels."""
        codes, width = image.rgb.astype(np.int32) @ (1 << 16, 1 << 8, 1), image.camera.width
        detections = []
        for code, count in zip(
            *np.unique(codes[codes >= 1 << 16], return_counts=True), strict=True
        ):
            bitmap, label = codes == code, LABELS[(code >> 16) // _LABEL_STEP - 1]
            shift = width // 2 * bool(bitmap[:, 0].any())  # off the panorama's seam
            mask = Mask.create_trimmed(shift, 0, np.roll(bitmap, -shift, axis=1), width)
            if mask and count > 40:
                probabilities = {self.vocabulary.class_by_label[label]: 0.95}
                detections.append(create_detection(image, mask, probabilities, label))
        return detections


@dataclass(frozen=True)
class Drive:
    """A recording. Its functions take the time in seconds."""

    get_solids: Callable[[float], Sequence[Solid]]
    get_pose: Callable[[float], Floats]  # the sensor's true pose
    end_time: float
    start_time: float = 0.0
    report_pose: Callable[[float, Floats], Floats] = lambda _, pose: pose
    # Takes the pose, the beams and their true ranges; returns the measured ranges.
    measure_ranges: Callable[[Floats, Floats, Floats], Floats] = lambda _, __, ranges: ranges
    min_elevation_degrees: float = -30
    has_lidar: bool = True

    def generate_messages(self) -> Iterator[messages.RecordedMessage]:
        """Yield odometry at 20 Hz, scans at 4 Hz and panoramas at 2 Hz."""
        rng = np.random.default_rng(0)
        for tick in range(round(self.start_time * POSE_RATE_HZ), int(self.end_time * POSE_RATE_HZ)):
            time, stamp = tick / POSE_RATE_HZ, START_STAMP + tick * NS_PER_SECOND // POSE_RATE_HZ
            pose = self.get_pose(time)
            odometry = messages.make_odometry(
                stamp, self.report_pose(time, pose), ("map", "sensor")
            )
            yield "/state_estimation", odometry, stamp
            if tick % 5 == 0 and self.has_lidar:
                beams = sample_beams(rng, self.min_elevation_degrees)
                ranges = self.measure_ranges(
                    pose, beams, cast_rays(self.get_solids(time), pose, beams)[0]
                )
                points = beams * (ranges + rng.normal(0, RANGE_NOISE_M, len(ranges)))[:, None]
                cloud = messages.make_point_cloud(stamp, "sensor", points[np.isfinite(ranges)])
                yield "/registered_scan", cloud, stamp
            if tick % 10 == 0:
                rgb = render_image(self.get_solids(time), pose @ create_transform((0, 0, 0.1)))
                fields = (CAMERA.height, CAMERA.width, "rgb8", 0, 3 * CAMERA.width, rgb.ravel())
                header = messages.make_header(stamp, "camera")
                yield (
                    "/camera/image",
                    messages.make_message("sensor_msgs/Image", header, *fields),
                    stamp,
                )

    def run_pipeline(
        self, map_state: MapState | None = None, *, live: bool = False, **settings: Any
    ) -> Pipeline:
        """Return the pipeline that has processed this drive, resuming `map_state`."""
        settings |= {"topics.image": ["/camera/image"]} | (
            {} if self.has_lidar else {"topics.scan": ""}
        )
        frontend: Any = ExactFrontend()
        config = Config().with_overrides(settings)
        return feed_messages(
            Pipeline(config, frontend, live=live, map_state=map_state), self.generate_messages()
        )


def feed_messages(pipeline: Pipeline, recording: Iterable[messages.RecordedMessage]) -> Pipeline:
    """Give `recording` to `pipeline`, running every job after each message; return `pipeline`."""
    for recorded_message in recording:
        pipeline.sensor_input.ingest_message(*recorded_message)
        while pipeline.run_next_job():
            pass
    pipeline.drain_queues()
    return pipeline


def measure_errors(
    objects: Sequence[SceneObject], solids: Sequence[Solid], map_from_building: Floats | None = None
) -> tuple[list[float], list[SceneObject]]:
    """Return each labeled solid's distance to the nearest unused object with its label, infinite
    if there is none within 1 m, and the objects that remain unused.
    """
    errors, unused_objects = [], list(objects)
    for solid in (solid for solid in solids if solid.label):
        center = transform_points(
            np.eye(4) if map_from_building is None else map_from_building, solid.center
        )
        distances = [
            math.dist(o.center, center) if o.label == solid.label else math.inf
            for o in unused_objects
        ]
        errors.append(error if (error := min(distances, default=math.inf)) < 1 else math.inf)
        if error < 1:
            del unused_objects[distances.index(error)]
    return errors, unused_objects
