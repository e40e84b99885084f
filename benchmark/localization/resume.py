"""Resumes maps of recorded rooms, with the odometry restarted at random poses."""

import math
import time
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from xiao_hei_vln.config import Config
from xiao_hei_vln.geometry.arrays import Floats
from xiao_hei_vln.geometry.transforms import (
    compute_pose_distance,
    create_pose,
    invert_transform,
    transform_points,
)
from xiao_hei_vln.graph.model import SceneObject
from xiao_hei_vln.persistence.map_archive import deserialize_map_state, serialize_map_state
from xiao_hei_vln.pipeline.pipeline import Pipeline
from xiao_hei_vln.records import CameraFrame, LidarScan
from xiao_hei_vln.sensors.bags import open_bag, read_posed_records
from xiao_hei_vln.tracking.state import MapState
from xiao_hei_vln.vision.frontend import VisionFrontend

Record = LidarScan | CameraFrame


def read_records(bag_path: Path, *, with_images: bool) -> list[Record]:
    """Return the posed scans of a bag, and its camera frames if `with_images`."""
    with open_bag(bag_path) as bag:
        config = bag.resolve_topics(Config())
    return [
        r for r in read_posed_records(bag_path, config) if with_images or isinstance(r, LidarScan)
    ]


def sample_frame(rng: np.random.Generator) -> Floats:
    """Return a random `odometry_from_map`: any yaw, up to 50 m away and 1 m higher or lower."""
    return create_pose(rng.uniform(-1, 1, 3) * (50, 50, 1), yaw=rng.uniform(-math.pi, math.pi))


def move_record(record: Record, frame: Floats) -> Record:
    """Return `record` in the frame that the transform `frame` leads to."""
    if isinstance(record, CameraFrame):
        return replace(record, map_from_camera=frame @ record.map_from_camera)
    points = transform_points(frame, record.points)
    return replace(record, map_from_sensor=frame @ record.map_from_sensor, points=points)


def run_session(
    records: Iterable[Record],
    config: Config,
    frontend: VisionFrontend | None = None,
    map_state: MapState | None = None,
) -> Pipeline:
    """Map `records`. With `map_state` and no `frontend`, stop as soon as the maps are merged."""
    pipeline = Pipeline(config, frontend, map_state=map_state)
    for record in records:
        pipeline.sensor_input.enqueue_record(record)
        while pipeline.run_next_job():
            pass
        if map_state and not frontend and not pipeline.mapper.is_relocalizing:
            return pipeline
    pipeline.drain_queues()
    return pipeline


def save_and_load(pipeline: Pipeline) -> MapState:
    """Return the state of `pipeline` as it is read back from its archive."""
    return deserialize_map_state(serialize_map_state(pipeline.export_state()))


def measure_resume(
    records: Sequence[Record],
    map_state: MapState,
    frame: Floats,
    config: Config,
    frontend: VisionFrontend | None,
) -> tuple[dict[str, float], list[SceneObject]]:
    """Resume `map_state` with `records` moved by `frame`. Return the measurements, and the objects
    in the records' own frame. The pose error assumes that the map was made in that frame too.
    """
    start_time = time.process_time()
    pipeline = run_session((move_record(r, frame) for r in records), config, frontend, map_state)
    integrator = pipeline.mapper.submap_integrator
    sensor_pose = create_pose(integrator.sensor_origin)
    expected_from_actual = map_state.voxel_map_state.world_from_map @ invert_transform(
        integrator.world_from_map @ frame
    )
    distance, angle = compute_pose_distance(expected_from_actual @ sensor_pose, sensor_pose)
    measurements = {
        "merged": float(not pipeline.mapper.is_relocalizing),
        "error_m": distance,
        "error_degrees": math.degrees(angle),
        "scans": pipeline.counts["scans"],
        "cpu_seconds": time.process_time() - start_time,
    }
    objects = pipeline.create_snapshot().graph.objects
    boxes = [o.box.apply_transform(invert_transform(frame)) for o in objects]
    return measurements, [
        replace(o, center=box.center, size=box.size, yaw=box.yaw)
        for o, box in zip(objects, boxes, strict=True)
    ]
