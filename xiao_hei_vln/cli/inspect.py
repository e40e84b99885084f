"""Report a bag's contents and problems, and write a config for it."""

import argparse
import shlex
from pathlib import Path
from typing import TYPE_CHECKING

from xiao_hei_vln.cli.tables import print_table

if TYPE_CHECKING:
    from xiao_hei_vln.inspection.bag_analysis import InspectionResult


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the arguments of `inspect` to `parser`."""
    parser.add_argument(
        "bag", type=Path, help="a rosbag2 directory, or an .mcap, .db3 or .bag file"
    )
    parser.add_argument(
        "--out", type=Path, metavar="DIR", help="default: inspect-NAME; nothing is overwritten"
    )
    parser.add_argument("--config", default="default", metavar="NAME|FILE")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")


def run(arguments: argparse.Namespace) -> None:
    """Print the inspection report of `arguments.bag`, and write its config and lidar overlays."""
    from xiao_hei_vln.config import load_config, parse_assignment
    from xiao_hei_vln.inspection.bag_analysis import inspect_bag
    from xiao_hei_vln.inspection.output import write_inspection_files

    config = load_config(arguments.config).with_overrides(
        dict(map(parse_assignment, arguments.set))
    )
    result = inspect_bag(arguments.bag, config)
    _print_topics(result)
    sections = {
        "Frames": [
            f"{parent} -> {child} ({topic})" for parent, child, topic in sorted(result.tf_edges)
        ],
        "Cameras": result.camera_summaries,
        "Warnings": result.warnings,
        "What stops a replay": result.blocking_errors,
    }
    for title, lines in sections.items():
        if lines:
            print()
            print_table([f"{title}:"], [[f"  {line}"] for line in lines])

    output_directory = arguments.out or Path(f"inspect-{arguments.bag.resolve().stem}")
    written_paths = write_inspection_files(result, output_directory)
    if written_paths:
        print(f"\nWrote {', '.join(map(str, written_paths))}.")
    if result.overlays:
        print("If the mounts and clocks are right, the dots change colour at the edges of things.")
    if not result.blocking_errors:
        replay_command = [
            "xiao-hei",
            "replay",
            arguments.bag,
            "--config",
            written_paths[0],
            "--out",
            output_directory / "run",
        ]
        print(f"Nothing stops a replay: {shlex.join(map(str, replay_command))}")


def _print_topics(result: "InspectionResult") -> None:
    from xiao_hei_vln.records import NS_PER_SECOND

    rows = []
    for topic, statistics in result.topic_statistics.items():
        is_periodic = not topic.endswith("_static")
        rate, clock_offset = (
            (statistics.rate, statistics.clock_offset) if is_periodic else (None, None)
        )
        rows.append(
            (
                topic,
                statistics.message_type.replace("/msg/", "/"),
                len(statistics.receive_times),
                f"{rate:.1f}" if rate else "",
                f"{statistics.find_longest_gap(result.start_time, result.end_time)[0]:.2f}"
                if rate
                else "",
                "" if clock_offset is None else f"{clock_offset:+.3f}",
                ", ".join(sorted(statistics.frame_ids)),
                statistics.content_summary,
            )
        )
    message_count = sum(
        len(statistics.receive_times) for statistics in result.topic_statistics.values()
    )
    duration_seconds = (result.end_time - result.start_time) / NS_PER_SECOND
    print(f"{message_count} messages over {duration_seconds:.1f} s.\n")
    headers = ("topic", "type", "count", "Hz", "gap (s)", "stamp - recorded (s)", "frame", "holds")
    print_table(headers, rows)
