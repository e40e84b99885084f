"""Latency of the CLI commands that load no model."""

import subprocess
import sys
from functools import partial
from statistics import median

from benchmark.speed.recording import BENCHMARK_CASE, ResultRows, measure_seconds


def measure_command_latency() -> ResultRows:
    """Yield the median wall time of five runs of each command."""
    graph_path = str(BENCHMARK_CASE.ground_truth_path)
    arguments_by_subcommand = {
        "--help": [],
        "query": [graph_path, "the pillow closest to the book"],
        "eval": [graph_path, "--truth", graph_path],
    }
    for subcommand, arguments in arguments_by_subcommand.items():
        command = [sys.executable, "-m", "xiao_hei_vln", subcommand, *arguments]
        run_command = partial(subprocess.run, command, check=True, capture_output=True)
        yield f"`{subcommand}`", f"{median(measure_seconds(run_command) for _ in range(5)):.2f} s"
