"""Scaling of geometry time and memory use with map size and run duration."""

import resource
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache, partial

import numpy as np

from benchmark.seed_vision import CONFIG
from benchmark.speed.recording import BENCHMARK_CASE, MemoizingFrontend, ResultRows, measure_seconds
from xiao_hei_vln.geometry.transforms import create_transform
from xiao_hei_vln.graph.query import Answerer
from xiao_hei_vln.persistence.map_archive import serialize_map_state
from xiao_hei_vln.pipeline.pipeline import Pipeline
from xiao_hei_vln.records import NS_PER_SECOND, CameraFrame, LidarScan
from xiao_hei_vln.sensors.bags import read_posed_records

ROOM_COUNT, ROOMS_PER_ROW = 22, 5
WALL_THICKNESS_M = 0.25
QUERIES = (
    "How many pillows are on the sofa?",
    "The pillow closest to the book on the table",
    "The potted plant between a lamp and the cabinet with a TV on it",
    "The chair near the table with a vase on it that is farthest from the window",
)


@cache
def _load_records() -> list[LidarScan | CameraFrame]:
    return list(read_posed_records(BENCHMARK_CASE.ensure_bag("clean"), CONFIG))


def _repeat_recording(
    pipeline: Pipeline, repeat_count: int, get_offset: Callable[[int], np.ndarray]
) -> Iterator[float]:
    """Process the recording `repeat_count` times, translated by `get_offset(repeat_index)`.

    Yields the geometry seconds per camera frame of each repetition.
    """
    records = _load_records()
    period_ns = records[-1].stamp - records[0].stamp + 3 * NS_PER_SECOND
    for repeat_index in range(repeat_count):
        initial_seconds, offset = _get_geometry_seconds(pipeline), get_offset(repeat_index)
        for record in records:
            stamp = record.stamp + repeat_index * period_ns
            if isinstance(record, LidarScan):
                pose = create_transform(offset) @ record.map_from_sensor
                pipeline.sensor_input.enqueue_record(
                    LidarScan(stamp, record.epoch, pose, record.points + offset)
                )
            else:
                pose = create_transform(offset) @ record.map_from_camera
                pipeline.sensor_input.enqueue_record(
                    replace(record, stamp=stamp, map_from_camera=pose)
                )
            while pipeline.run_next_job():
                pass
        yield (_get_geometry_seconds(pipeline) - initial_seconds) / sum(
            isinstance(record, CameraFrame) for record in records
        )


def _get_geometry_seconds(pipeline: Pipeline) -> float:
    return pipeline.stage_seconds["scans"] + pipeline.stage_seconds["lift"]


def _get_peak_rss_gigabytes() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20


def measure_map_size_scaling() -> ResultRows:
    """Yield the geometry, snapshot, save and query times for `ROOM_COUNT` adjacent room copies."""
    points = np.concatenate(
        [record.points for record in _load_records()[::9] if isinstance(record, LidarScan)]
    )
    room_spacing, frontend = (
        (np.ptp(points, axis=0) + WALL_THICKNESS_M) * (1, 1, 0),
        MemoizingFrontend(),
    )

    def get_offset(room_index: int) -> np.ndarray:
        return room_spacing * (room_index % ROOMS_PER_ROW, room_index // ROOMS_PER_ROW, 0)

    # Warm up the detection cache and the JIT-compiled functions.
    list(_repeat_recording(Pipeline(CONFIG, frontend), 1, get_offset))
    pipeline = Pipeline(CONFIG, frontend)
    first_room_seconds, *_, a, b, c = _repeat_recording(pipeline, ROOM_COUNT, get_offset)
    pipeline.drain_queues()
    graph, last_room_seconds = pipeline.create_snapshot().graph, (a + b + c) / 3
    result = (
        f"{1000 * last_room_seconds:.0f} ms, "
        f"{last_room_seconds / first_room_seconds:.1f} times that in one room; "
        f"{_get_peak_rss_gigabytes():.1f} GB"
    )
    yield f"Geometry a frame, in {ROOM_COUNT} rooms with {len(graph.objects):,} objects", result
    seconds = (
        measure_seconds(pipeline.create_snapshot),
        measure_seconds(lambda: serialize_map_state(pipeline.export_state())),
    )
    yield "Making that graph; saving that map", "{:.1f} s; {:.1f} s".format(*seconds)
    indexing_seconds = measure_seconds(partial(Answerer, graph, frontend.vocabulary))
    run_query = Answerer(graph, frontend.vocabulary).ask
    max_query_seconds = max(measure_seconds(partial(run_query, query)) for query in QUERIES)
    result = (
        f"{1000 * max_query_seconds:.1f} ms at most, "
        f"after {1000 * indexing_seconds:.0f} ms to index the graph"
    )
    yield "A query on it", result


def measure_duration_scaling() -> ResultRows:
    """Yield the geometry time, peak memory and keyframe count over one hour in a single room."""
    repeat_count = round(
        3600 * NS_PER_SECOND / (_load_records()[-1].stamp - _load_records()[0].stamp)
    )
    pipeline = Pipeline(CONFIG, MemoizingFrontend())
    samples = [
        (seconds, _get_peak_rss_gigabytes(), pipeline.counts["looks"])
        for seconds in _repeat_recording(pipeline, repeat_count, lambda _: np.zeros(3))
    ]
    (_, early_gigabytes, early_keyframe_count), (seconds, final_gigabytes, final_keyframe_count) = (
        samples[repeat_count // 6],
        samples[-1],
    )
    result = (
        f"{1000 * seconds:.0f} ms a frame at the end; "
        f"{early_gigabytes:.2f} GB and {early_keyframe_count} looks after ten minutes, "
        f"{final_gigabytes:.2f} GB and {final_keyframe_count} after sixty"
    )
    yield "An hour in one room", result
