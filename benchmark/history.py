"""Scores the history over simulated days, without models: `python -m benchmark.history`.

A rendered hall has uniformly colored objects, some of them identical. Each night some are moved,
removed or added. Each day the robot resumes its saved map, drives one lap and saves.
"""

import argparse
import gc
import math
import tempfile
import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, cast

import cv2
import numpy as np

from benchmark.meshes import make_cuboid, make_solid_texture
from benchmark.render import Renderer, sample_banded_beams
from benchmark.trajectory import Trajectory
from xiao_hei_vln.config import Config
from xiao_hei_vln.geometry.boxes import Box, Vector
from xiao_hei_vln.geometry.cameras import Panorama
from xiao_hei_vln.geometry.masks import Mask
from xiao_hei_vln.geometry.transforms import create_pose, create_transform, transform_points
from xiao_hei_vln.graph.model import Event, SceneGraph
from xiao_hei_vln.persistence.node_saves import resume_map
from xiao_hei_vln.pipeline.pipeline import Pipeline
from xiao_hei_vln.records import NS_PER_SECOND, CameraFrame, CameraImage, Detection, LidarScan
from xiao_hei_vln.ros.map_saver import MapSaver
from xiao_hei_vln.vision.appearance import create_detection
from xiao_hei_vln.vocabulary.classes import load_vocabulary

START_STAMP = 1_700_000_000 * NS_PER_SECOND
NS_PER_DAY = 86_400 * NS_PER_SECOND
CAMERA = Panorama(960, 320)
HALL_SIZE_M = (12.0, 8.0, 2.6)
LAP = Trajectory([(2.0, 2.0), (10.0, 2.0), (10.0, 6.0), (2.0, 6.0), (2.0, 2.0)], {0: 2.0})
SCAN_RATE_HZ = 3
RANGE_NOISE_M = 0.01
PROBABILITY_RANGE = (0.45, 0.95)  # of a detection
OBJECT_COUNT, DUPLICATE_COUNT = 22, 4  # on the first day
MIN_GAP_M = 0.35  # between objects, and between an object and where one stood the day before
MATCH_DISTANCE_M = 0.4
SIZE_BY_LABEL = {
    "box": (0.45, 0.35, 0.35),
    "trash can": (0.3, 0.3, 0.55),
    "suitcase": (0.45, 0.25, 0.65),
    "chair": (0.5, 0.5, 0.9),
    "cabinet": (0.8, 0.45, 0.9),
    "stool": (0.35, 0.35, 0.5),
}
LEVELS = (10, 90, 170, 250)
COLORS = [(r, g, b) for r in LEVELS for g in LEVELS for b in LEVELS if not r == g == b]


@dataclass(frozen=True)
class Block:
    """One true object. Its color gives its label, so two of one color are identical."""

    color_index: int
    box: Box


@dataclass(frozen=True)
class Change:
    """A true change: `before` is None for an appearance, and `after` for a removal."""

    before: Block | None
    after: Block | None


def get_label(color_index: int) -> str:
    """Return the class of the objects with the color `color_index`."""
    return list(SIZE_BY_LABEL)[color_index % len(SIZE_BY_LABEL)]


class NoisyColorFrontend:
    """Detects the blocks by color, with random misses and probabilities."""

    classifier = embedder = None
    is_open_vocabulary, has_region_proposals = True, False

    def __init__(self, rng: np.random.Generator, miss_probability: float = 0.15) -> None:
        self._rng, self._miss_probability, self.vocabulary = (
            rng,
            miss_probability,
            load_vocabulary(),
        )
        self.model_names, self.detectable_labels = {"detector": "colors"}, tuple(SIZE_BY_LABEL)
        self.detector_classes = frozenset(self.vocabulary.class_by_label.values())

    def detect_objects(self, image: CameraImage) -> list[Detection]:
        """Return a detection for each region of one block color that reaches into the ROI."""
        levels = np.rint((image.rgb - np.float32(LEVELS[0])) / (LEVELS[1] - LEVELS[0]))
        is_pure = np.abs(np.take(LEVELS, levels.astype(int)) - image.rgb).max(axis=2) < 12
        codes, detections = np.where(is_pure, levels @ (16, 4, 1), -1), []
        for color_index, color in enumerate(COLORS):
            bitmap = codes == np.dot([*map(LEVELS.index, color)], (16, 4, 1))
            shift = CAMERA.width // 2 * bool(bitmap[:, 0].any())  # joins it across the seam
            count, components = cv2.connectedComponents(np.roll(bitmap, -shift, 1).view(np.uint8))
            for component in range(1, count):
                mask = Mask.create_trimmed(shift, 0, components == component, CAMERA.width)
                if not mask or mask.area < 60 or self._rng.random() < self._miss_probability:
                    continue
                if image.roi_mask is None or image.roi_mask[mask.get_pixel_indices()].any():
                    label, probability = (
                        get_label(color_index),
                        self._rng.uniform(*PROBABILITY_RANGE),
                    )
                    votes = {self.vocabulary.class_by_label[label]: probability}
                    detections.append(create_detection(image, mask, votes, label))
        return detections


class Hall:
    """The true objects, which change between days."""

    def __init__(self, rng: np.random.Generator) -> None:
        self._rng, self._unused_colors = rng, rng.permutation(len(COLORS)).tolist()
        self.blocks: list[Block] = []
        for _ in range(OBJECT_COUNT - DUPLICATE_COUNT):
            self.blocks.append(self._place_block(self._create_block(), ()))
        for block in self.blocks[:DUPLICATE_COUNT]:
            self.blocks.append(self._place_block(block, ()))

    def change_objects(self, change_count: int) -> list[Change]:
        """Move 40% of `change_count` objects, remove 30% and add 30%."""
        previous_blocks, removal_count = list(self.blocks), round(0.3 * change_count)
        changes: list[Change] = []
        for index in self._rng.permutation(len(previous_blocks))[: change_count - removal_count]:
            self.blocks.remove(block := previous_blocks[index])
            is_removed = len(changes) < removal_count
            changes.append(
                Change(block, None if is_removed else self._place_block(block, previous_blocks))
            )
            self.blocks += filter(None, [changes[-1].after])
        for _ in range(removal_count):
            self.blocks.append(self._place_block(self._create_block(), previous_blocks))
            changes.append(Change(None, self.blocks[-1]))
        return changes

    def _create_block(self) -> Block:
        color_index = self._unused_colors.pop()
        size = np.array(SIZE_BY_LABEL[get_label(color_index)]) * self._rng.uniform(0.85, 1.15, 3)
        return Block(color_index, Box((0, 0, 0), tuple(size.tolist())))

    def _place_block(self, block: Block, previous_blocks: Sequence[Block]) -> Block:
        """Return `block` at a random position that is clear of the walls, the lap and the rest."""
        radius = math.hypot(*block.box.size[:2]) / 2
        path = [LAP.interpolate_pose(t)[:2, 3] for t in np.arange(0, LAP.duration, 0.25)]
        while True:
            x, y = self._rng.uniform(radius + 0.15, np.array(HALL_SIZE_M[:2]) - radius - 0.15)
            if min(math.dist((x, y), point) for point in path) > radius + 0.5 and all(
                math.dist((x, y), b.box.center[:2])
                > radius + math.hypot(*b.box.size[:2]) / 2 + MIN_GAP_M
                for b in (*self.blocks, *previous_blocks)
            ):
                box = Box(
                    (x, y, block.box.size[2] / 2), block.box.size, self._rng.uniform(0, math.pi)
                )
                return replace(block, box=box)


def generate_records(
    blocks: Sequence[Block], day: int, size: Vector = HALL_SIZE_M, lap: Trajectory = LAP
) -> Iterator[LidarScan | CameraFrame]:
    """Yield the scans and panoramas of one `lap` of a hall with `size` and `blocks`."""
    rng, start_stamp = np.random.default_rng(day), START_STAMP + day * NS_PER_DAY
    meshes = [make_cuboid(np.zeros(3), np.array(size), make_solid_texture((150,) * 3))]
    for block in blocks:
        half_size, texture = (
            np.array(block.box.size) / 2,
            make_solid_texture(COLORS[block.color_index]),
        )
        mesh = make_cuboid(-half_size, half_size, texture)
        meshes.append(
            replace(mesh.apply_pose(np.array(block.box.center), block.box.yaw), is_emissive=True)
        )
    renderer, tilt = Renderer(meshes, []), create_pose((0, 0, 0), pitch=math.radians(21))
    for tick in range(int(lap.duration * SCAN_RATE_HZ)):
        stamp = start_stamp + tick * NS_PER_SECOND // SCAN_RATE_HZ
        pose = lap.interpolate_pose(tick / SCAN_RATE_HZ)
        beams = transform_points(tilt, sample_banded_beams(rng))
        ranges = renderer.measure_ranges(pose, beams) + rng.normal(0, RANGE_NOISE_M, len(beams))
        points = (beams * ranges[:, None])[np.isfinite(ranges)]
        yield LidarScan(stamp, 0, pose, transform_points(pose, points))
        if tick % SCAN_RATE_HZ == 0:
            camera_pose = pose @ create_transform((0, 0, 0.1))

            def render_image(camera_pose: Any = camera_pose) -> CameraImage:
                return CameraImage(renderer.render_image(camera_pose, CAMERA), CAMERA)

            yield CameraFrame(stamp, 0, camera_pose, "camera", 0, True, render_image)


def is_report_of(event: Event, change: Change) -> bool:
    """Return whether `event` has the kind, the label and the positions of `change`."""
    ends = ((event.origin, change.before), (event.destination, change.after))
    return all(
        math.dist(position, block.box.center) < MATCH_DISTANCE_M
        and event.label == get_label(block.color_index)
        if position and block
        else not (position or block)
        for position, block in ends
    )


def process_records(pipeline: Pipeline, records: Iterable[LidarScan | CameraFrame]) -> None:
    """Run `pipeline` on `records`, to the end."""
    for record in records:
        pipeline.sensor_input.advance_clock(record.stamp)
        pipeline.sensor_input.enqueue_record(record)
        while pipeline.run_next_job():
            pass
    pipeline.drain_queues()


def run_day(hall: Hall, day: int, frontend: Any, config: Config) -> SceneGraph:
    """Resume the latest map, drive one lap as a node would, save, and return the graph."""
    resumed = resume_map(config, "/history")
    pipeline = Pipeline(
        config, frontend, live=True, map_state=resumed.map_state if resumed else None
    )
    saver = MapSaver(pipeline, config, "/history", resumed)
    process_records(pipeline, generate_records(hall.blocks, day))
    saver.submit_save(config, only_if_changed=True).result()
    saver.close()
    return pipeline.create_snapshot().graph


def read_resident_megabytes() -> float:
    """Return this process's resident memory after a garbage collection."""
    gc.collect()
    return int(Path("/proc/self/statm").read_text().split()[1]) * 4096 / 1e6


def main() -> None:
    """Print each day's results, and the totals."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--days", type=int, default=10, help="after the first, which maps the hall")
    parser.add_argument("--changes", type=int, default=10, help="per day")
    parser.add_argument(
        "--verbose", action="store_true", help="list missed changes and false events"
    )
    arguments = parser.parse_args()
    rng = np.random.default_rng(arguments.seed)
    hall, frontend, totals = Hall(rng), cast(Any, NoisyColorFrontend(rng)), np.zeros(4, int)
    print("day  changes  reported  events  true  objects  memory MB  disk MB  CPU s")
    with tempfile.TemporaryDirectory() as directory:
        settings = {"map.resume": "latest", "map.frame": "map", "output.directory": directory}
        config = Config().with_overrides(settings)
        for day in range(arguments.days + 1):
            changes, start_time = (
                hall.change_objects(arguments.changes * (day > 0)),
                time.process_time(),
            )
            graph = run_day(hall, day, frontend, config)
            events = [e for e in graph.events if e.stamp >= START_STAMP + day * NS_PER_DAY]
            missed = [c for c in changes if not any(is_report_of(e, c) for e in events)]
            false_events = [e for e in events if not any(is_report_of(e, c) for c in changes)]
            counts = (
                len(changes),
                len(changes) - len(missed),
                len(events),
                len(events) - len(false_events),
            )
            totals += counts
            disk_size = sum(path.stat().st_size for path in Path(directory).glob("*/*")) / 1e6
            print(
                "{:3}  {:7}  {:8}  {:6}  {:4}  {:7}  {:9.0f}  {:7.1f}  {:5.1f}".format(
                    day,
                    *counts,
                    len(graph.objects),
                    read_resident_megabytes(),
                    disk_size,
                    time.process_time() - start_time,
                ),
                flush=True,
            )
            if arguments.verbose:
                print(*missed, *false_events, sep="\n")
    print("{1} of {0} changes were reported; {3} of {2} events were true.".format(*totals))


if __name__ == "__main__":
    main()
