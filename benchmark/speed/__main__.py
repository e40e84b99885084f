"""Run each benchmark in a separate process, to isolate its memory use and threads."""

import argparse
import subprocess
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

from benchmark.speed import commands, cuda, geometry, live, models, rooms, scale, sensors, soak

ResultRows = Iterator[tuple[str, str]]
DEFAULT_BENCHMARKS: dict[str, Callable[[], ResultRows]] = {
    "replay": models.compare_replay_with_seed,
    "panorama": models.compare_panorama_with_seed,
    "cuda": cuda.measure_cuda_inference,
    "lift": geometry.compare_lifting_with_seed,
    "scan": geometry.measure_scan_ingestion,
    "sensors": sensors.measure_sensor_load,
    "live": live.measure_live_throughput,
    "notice": live.measure_detection_latency,
    "commands": commands.measure_command_latency,
    "building": scale.measure_map_size_scaling,
    "hour": scale.measure_duration_scaling,
}
OPTIONAL_BENCHMARKS: dict[str, Callable[[], ResultRows]] = {
    "soak": soak.run_soak_test,
    "rooms": lambda: rooms.measure_rooms(arguments.rooms, arguments.label_map),
    "lengths": lambda: rooms.measure_bag_lengths(arguments.rooms[0]),
}

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument(
    "part",
    nargs="?",
    choices=DEFAULT_BENCHMARKS | OPTIONAL_BENCHMARKS,
    help="default: all but soak, rooms and lengths",
)
parser.add_argument("--rooms", type=Path, nargs="+", metavar="DIR", help="for rooms and lengths")
parser.add_argument("--label-map", type=Path, metavar="FILE", help="as for `xiao-hei eval`")
arguments: argparse.Namespace = parser.parse_args()
if arguments.part in ("rooms", "lengths") and not arguments.rooms:
    parser.error(f"{arguments.part} needs --rooms")
if benchmark_name := arguments.part:
    for description, result in (DEFAULT_BENCHMARKS | OPTIONAL_BENCHMARKS)[benchmark_name]():
        print(f"| {description} | {result} |", flush=True)
else:
    print("| what | measured |\n| --- | --- |", flush=True)
    for benchmark_name in DEFAULT_BENCHMARKS:
        subprocess.run([sys.executable, "-m", "benchmark.speed", benchmark_name], check=True)
