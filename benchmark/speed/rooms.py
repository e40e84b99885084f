"""Time and memory on real recordings, through the command, the library and the node."""

import copy
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from benchmark import messages
from benchmark.real.rooms import TRUTH_FILENAME, load_label_rules
from benchmark.speed.node_process import NodeProcess, serialize_message
from benchmark.speed.recording import UNCACHED_CONFIG, ResultRows, measure_seconds
from xiao_hei_vln.evaluation.metrics import SceneMatching, compute_scores
from xiao_hei_vln.graph.model import SceneObject
from xiao_hei_vln.graph.serialization import load_graph
from xiao_hei_vln.pipeline.replay import replay_bag
from xiao_hei_vln.records import NS_PER_SECOND
from xiao_hei_vln.sensors.bags import open_bag
from xiao_hei_vln.sensors.faults import FaultLog
from xiao_hei_vln.sensors.topics import get_topic_roles

SCORING_DELAY_SECONDS = 10  # after the recording ends, at which the live graph is scored
REPEAT_COUNT = 10
Recording = list[messages.RecordedMessage]


def measure_rooms(directories: Sequence[Path], label_map_path: Path | None) -> ResultRows:
    """Yield the replay's time and memory, and the live recall, for each room's directory."""
    rules = load_label_rules(label_map_path)
    for directory in directories:
        recording = _read_recording(directory / "bag")
        name = f"`{directory.name}`, {_get_duration_seconds(recording):.0f} s"
        result, replay_objects = _run_command(directory / "bag")
        yield f"{name}: `replay`", result
        result, live_objects = _run_node(recording)
        true_objects = load_graph(directory / TRUTH_FILENAME).objects
        live_recall, replay_recall = (
            compute_scores([SceneMatching(objects, true_objects, rules)])["recall"]
            for objects in (live_objects, replay_objects)
        )
        recalls = f"{live_recall:.2f} after {SCORING_DELAY_SECONDS} s, against {replay_recall:.2f}"
        yield f"{name}: the node", f"{result}; recall {recalls}"


def measure_bag_lengths(directory: Path) -> ResultRows:
    """Yield each interface's time on one frame of the room, and on `REPEAT_COUNT` tours of it."""
    recording = _read_recording(directory / "bag")
    image_times = [time_ns for _, m, time_ns in recording if m.__msgtype__.endswith("Image")]
    period_seconds = round(_get_duration_seconds(recording)) + 1
    recordings = {
        "One frame": [recorded for recorded in recording if recorded[2] < image_times[1]],
        f"{REPEAT_COUNT} tours, {REPEAT_COUNT * period_seconds} s": [
            _delay_message(recorded, index * period_seconds)
            for index in range(REPEAT_COUNT)
            for recorded in recording
        ],
    }
    for name, variant in recordings.items():
        with tempfile.TemporaryDirectory() as temporary_directory:
            bag_path = messages.write_bag(Path(temporary_directory) / "bag", variant)
            seconds = measure_seconds(partial(replay_bag, bag_path, UNCACHED_CONFIG))
            yield f"{name}: the library", f"{seconds:.0f} s"
            yield f"{name}: `replay`", _run_command(bag_path)[0]
        yield f"{name}: the node", _run_node(variant)[0]


def _read_recording(bag_path: Path) -> Recording:
    with open_bag(bag_path) as bag:
        topics = get_topic_roles(bag.resolve_topics(UNCACHED_CONFIG))
        return list(bag.read_messages(topics, FaultLog()))


def _get_duration_seconds(recording: Recording) -> float:
    return (recording[-1][2] - recording[0][2]) / NS_PER_SECOND


def _delay_message(recorded: messages.RecordedMessage, seconds: int) -> messages.RecordedMessage:
    topic, message, receive_time_ns = copy.deepcopy(recorded)
    for stamped in getattr(message, "transforms", [message]):
        stamped.header.stamp.sec += seconds
    return topic, message, receive_time_ns + seconds * NS_PER_SECOND


def _run_command(bag_path: Path) -> tuple[str, Sequence[SceneObject]]:
    """Return the time and peak memory of `replay`, from its start to its exit, and its objects."""
    with tempfile.TemporaryDirectory() as output_directory:
        options = ["--detector", UNCACHED_CONFIG.detector.name, "--out", output_directory]
        command = [sys.executable, "-m", "xiao_hei_vln", "replay", str(bag_path), *options]
        start_time = time.monotonic()
        with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
            usage = os.wait4(process.pid, 0)[2]
        seconds, cpu_seconds = time.monotonic() - start_time, usage.ru_utime + usage.ru_stime
        result = f"{seconds:.0f} s ({cpu_seconds:.0f} s of CPU), {usage.ru_maxrss / 2**20:.1f} GB"
        return result, load_graph(Path(output_directory)).objects


def _run_node(recording: Recording) -> tuple[str, Sequence[SceneObject]]:
    """Play `recording` to the node; return its lag, memory and objects after the delay."""
    serialized_messages = list(map(serialize_message, recording))
    with tempfile.TemporaryDirectory() as output_directory:
        node = NodeProcess(Path(output_directory))
        node.launch_node()
        node.advertise_topics(serialized_messages)
        node.play_messages(serialized_messages)
        end_time = time.monotonic()
        node.wait_until(lambda: time.monotonic() > end_time + SCORING_DELAY_SECONDS)
        objects = node.objects
        node.wait_until(lambda: node.diagnostics["busy"] == "False")
        lag_seconds, gigabytes = time.monotonic() - end_time, node.read_resident_megabytes() / 1024
        node.close()
    return f"idle within {lag_seconds:.0f} s of the end, {gigabytes:.1f} GB", objects
