"""Benchmarks of the live node at a real robot's sensor rates."""

import heapq
import itertools
import math
import tempfile
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from benchmark import messages
from benchmark.accuracy import load_ground_truth, run_product
from benchmark.episode import Episode
from benchmark.robot import RobotSimulator
from benchmark.scenes import generate_episode
from benchmark.speed.node_process import NodeProcess, SerializedMessage, serialize_message
from benchmark.speed.recording import BENCHMARK_CASE, ResultRows
from benchmark.trajectory import Trajectory
from xiao_hei_vln.evaluation.metrics import SceneMatching, compute_scores
from xiao_hei_vln.graph.model import SceneObject
from xiao_hei_vln.records import NS_PER_SECOND
from xiao_hei_vln.sensors.bags import open_bag
from xiao_hei_vln.sensors.faults import FaultLog
from xiao_hei_vln.sensors.images import decode_image

TOPIC_RATES_HZ = {"/camera/image/compressed": 10, "/registered_scan": 10, "/state_estimation": 200}
INSERTED_LABELS = ("armchair", "chair", "potted plant")
INSERTION_TIME_SECONDS = 15


def measure_live_throughput() -> ResultRows:
    """Yield the live node's startup time, backlog and dropped messages, and its recall."""

    def compute_live_recall() -> float | None:
        matching = SceneMatching(node.objects, load_ground_truth(BENCHMARK_CASE))
        return compute_scores([matching])["recall"]

    replay_recall = compute_scores(
        [SceneMatching(run_product(BENCHMARK_CASE, "clean"), load_ground_truth(BENCHMARK_CASE))]
    )["recall"]
    with open_bag(BENCHMARK_CASE.ensure_bag("clean")) as bag:
        serialized_messages = _resample_topics(list(bag.read_messages(TOPIC_RATES_HZ, FaultLog())))
    pending_frame_counts: list[int] = []
    with tempfile.TemporaryDirectory() as temporary_directory:
        node = NodeProcess(Path(temporary_directory))
        yield "Launch to first graph", f"{node.launch_node():.1f} s"
        node.advertise_topics(serialized_messages)
        node.play_messages(
            serialized_messages,
            lambda: pending_frame_counts.append(int(node.diagnostics.get("frames waiting", 0))),
        )
        recall_at_end, lag_seconds = compute_live_recall(), node.wait_until_idle()
        node.close()
    result = (
        f"at most {max(pending_frame_counts)} frames waiting; "
        f"{node.dropped_message_count} of {len(serialized_messages):,} messages"
    )
    yield "Live: lag", f"{result} dropped; all done within {lag_seconds:.0f} s of its end"
    result = (
        f"{recall_at_end:.2f} as the tour ends and {compute_live_recall():.2f} then; "
        f"replay's {replay_recall:.2f}"
    )
    yield "Live: recall", result


def measure_detection_latency() -> ResultRows:
    """Yield the time to detect furniture inserted on the floor 2 m ahead of a stationary robot."""
    episode = generate_episode(BENCHMARK_CASE)
    scene, sample_times = episode.scene, range(int(episode.trajectory.duration))
    (x, y), *later_positions = (
        episode.trajectory.interpolate_pose(t)[:2, 3].tolist() for t in sample_times
    )
    target_xy = min(later_positions, key=lambda xy: abs(math.dist(xy, (x, y)) - 2))
    target_position = target_xy[0], target_xy[1], 0.0
    stationary_trajectory = Trajectory(
        [(x, y), (x + (target_position[0] - x) / 1e3, y + (target_position[1] - y) / 1e3)],
        {0: INSERTION_TIME_SECONDS + 10},
    )
    for label in INSERTED_LABELS:
        instances = (instance for instance in scene.objects if instance.label == label)
        largest_object = max(instances, key=lambda instance: instance.box.volume)
        inserted_object = replace(largest_object, position=target_position)
        final_scene = replace(scene, objects=[*scene.objects, inserted_object])
        robot = RobotSimulator(
            Episode(
                final_scene,
                stationary_trajectory,
                initial_objects=scene.objects,
                change_time=INSERTION_TIME_SECONDS,
            )
        )
        box = inserted_object.box
        expected_object = SceneObject(0, label, box.center, box.size, box.yaw)
        first_object_seconds, match_seconds = _measure_detection_times(
            _resample_topics(list(robot.generate_messages(noisy=False))), [expected_object]
        )
        latency_text = (
            f"after {match_seconds - INSERTION_TIME_SECONDS:.1f} s"
            if match_seconds < math.inf
            else "not within 10 s"
        )
        yield (
            f"Live: a new {label}",
            f"listed {latency_text}; the run's first object, {first_object_seconds:.1f} s",
        )


def _measure_detection_times(
    serialized_messages: list[SerializedMessage], expected_objects: list[SceneObject]
) -> tuple[float, float]:
    """Return the seconds from the first message to any object, and to one of `expected_objects`.

    A time is infinite if no such object was published.
    """
    first_seen_seconds: dict[str, float] = {}

    def record_first_detections() -> None:
        if node.objects:
            first_seen_seconds.setdefault("any", time.monotonic() - start_time)
        if (
            time.monotonic() > start_time + INSERTION_TIME_SECONDS
            and SceneMatching(node.objects, expected_objects).strict_match_count
        ):
            first_seen_seconds.setdefault("expected", time.monotonic() - start_time)

    with tempfile.TemporaryDirectory() as temporary_directory:
        node = NodeProcess(Path(temporary_directory))
        node.launch_node()
        node.advertise_topics(serialized_messages)
        start_time = time.monotonic()
        node.play_messages(serialized_messages, record_first_detections)
        node.close()
    return first_seen_seconds.get("any", math.inf), first_seen_seconds.get("expected", math.inf)


def _resample_topics(recorded_messages: list[messages.RecordedMessage]) -> list[SerializedMessage]:
    """Return all topics at `TOPIC_RATES_HZ`, merged in order of publish time."""
    topic_streams = (
        _resample_topic(topic, [m for m in recorded_messages if m[0] == topic])
        for topic in TOPIC_RATES_HZ
    )
    return list(heapq.merge(*topic_streams, key=lambda message: message[3]))


def _resample_topic(
    topic: str, recorded_messages: list[messages.RecordedMessage]
) -> Iterator[SerializedMessage]:
    """Yield `topic` at its rate in `TOPIC_RATES_HZ`, with images uncompressed.

    Rendering is slow, so each recorded message is repeated until the next one's time.
    """
    publish_time_ns = recorded_messages[0][2]
    for (_, message, _), (*_, next_time_ns) in itertools.pairwise(recorded_messages):
        if "image" in topic:
            rgb = decode_image(message)[0]
            layout_fields = (*rgb.shape[:2], "rgb8", 0, 3 * rgb.shape[1])
            message = messages.make_message(
                "sensor_msgs/Image", message.header, *layout_fields, rgb.ravel()
            )
        output_topic, message_type, data, _ = serialize_message(
            (topic.removesuffix("/compressed"), message, 0)
        )
        while publish_time_ns < next_time_ns:
            yield output_topic, message_type, data, publish_time_ns
            publish_time_ns += NS_PER_SECOND // TOPIC_RATES_HZ[topic]
