"""A 30-minute soak test: the looped demo with outages, corrupt messages, a SIGKILL and a resume."""

import tempfile
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmark.speed.node_process import NodeProcess, SerializedMessage, serialize_message
from benchmark.speed.recording import ResultRows
from xiao_hei_vln.evaluation.metrics import SceneMatching
from xiao_hei_vln.files import DATA_DIRECTORY
from xiao_hei_vln.graph.model import SceneObject
from xiao_hei_vln.graph.serialization import load_graph
from xiao_hei_vln.sensors.bags import open_bag
from xiao_hei_vln.sensors.faults import FaultLog

DURATION_MINUTES = 30
CORRUPT_FRACTION = 0.03  # fraction of the images and scans that are truncated
# Each loop takes the next entry, and omits topics containing it during its middle half.
OUTAGE_TOPICS = ("", "scan", "", "image", "", "state_estimation")


def run_soak_test() -> ResultRows:
    """Yield the object stability, duplicate count, dropped messages and memory use of the run."""
    with open_bag(DATA_DIRECTORY / "demo.mcap") as bag:
        recorded_messages = list(bag.read_messages(bag.topic_types, FaultLog()))
    valid_messages, rng = list(map(serialize_message, recorded_messages)), np.random.default_rng(0)
    corrupt_messages = [
        serialize_message(
            (
                topic,
                replace(message, data=message.data[:300]) if hasattr(message, "data") else message,
                receive_time_ns,
            )
        )
        for topic, message, receive_time_ns in recorded_messages
    ]

    def generate_loop_messages(loop_index: int) -> Iterator[SerializedMessage]:
        outage_topic = OUTAGE_TOPICS[loop_index % len(OUTAGE_TOPICS)]
        for index, message in enumerate(valid_messages):
            if not (
                outage_topic
                and outage_topic in message[0]
                and 0.25 < index / len(valid_messages) < 0.75
            ):
                yield corrupt_messages[index] if rng.random() < CORRUPT_FRACTION else message

    with tempfile.TemporaryDirectory() as temporary_directory:
        node = NodeProcess(Path(temporary_directory))
        node.launch_node()
        node.advertise_topics(valid_messages)
        node.play_messages(valid_messages)
        node.wait_until_idle()
        node.stop_node()
        single_pass_furniture = _select_furniture(node.objects)
        rss_megabytes: list[list[float]] = []
        for phase_index, settings in enumerate(([], ["map.resume:=latest"])):
            node.launch_node(*settings)
            node.advertise_topics(valid_messages)
            end_time, rss_megabytes = time.monotonic() + DURATION_MINUTES * 30, [*rss_megabytes, []]
            while time.monotonic() < end_time:
                node.play_messages(generate_loop_messages(len(rss_megabytes[-1]) + 1))
                rss_megabytes[-1].append(node.read_resident_megabytes())
            if not phase_index:
                node.process.kill()
        node.wait_until_idle()
        node.stop_node()

    final_furniture = _select_furniture(node.objects)
    matching = SceneMatching(final_furniture, single_pass_furniture)
    match_count = sum(matching.distance_matrix[pair] < 0.3 for pair in matching.matches)
    result = (
        f"{len(single_pass_furniture)} after one pass, "
        f"{len(final_furniture)} after the soak, {match_count} the same"
    )
    yield "Furniture", result
    true_objects = load_graph(Path(__file__).parents[1] / "demo_truth.txt").objects
    yield "Duplicates", str(SceneMatching(node.objects, true_objects).duplicate_count)
    yield "Messages dropped since the resume", str(node.dropped_message_count)
    for phase_name, series in zip(
        ("before the kill", "after the resume"), rss_megabytes, strict=True
    ):
        result = ", ".join(f"{series[i * (len(series) - 1) // 3]:.0f}" for i in (1, 2, 3))
        yield f"Memory {phase_name}, at 5, 10 and 15 minutes", f"{result} MB"


def _select_furniture(objects: Sequence[SceneObject]) -> Sequence[SceneObject]:
    """Return the classified objects whose bottom is below 0.1 m and whose length exceeds 0.4 m."""
    classified_objects = (
        scene_object for scene_object in objects if scene_object.label != "unknown"
    )
    return [
        scene_object
        for scene_object in classified_objects
        if scene_object.box.bottom < 0.1 and scene_object.size[0] > 0.4
    ]
