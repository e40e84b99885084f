"""Run a bag through the pipeline, and write graph.json and report.html."""

import argparse
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from xiao_hei_vln.cli.tables import print_objects

if TYPE_CHECKING:
    from xiao_hei_vln.config import Config


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the arguments of `replay` to `parser`."""
    parser.add_argument(
        "bag", type=Path, help="a rosbag2 directory, or an .mcap, .db3 or .bag file"
    )
    parser.add_argument("--out", type=Path, required=True, metavar="DIR")
    add_config_arguments(parser)
    parser.add_argument(
        "--record", action="store_true", help="also write the node's topics to scene_graph.mcap"
    )


def add_config_arguments(parser: argparse.ArgumentParser) -> None:
    """Add `--config`, `--detector` and `--set`, which `build_config` reads, to `parser`."""
    parser.add_argument("--config", default="default", metavar="NAME|FILE")
    parser.add_argument("--detector", choices=("yolo-world", "owl-vit", "detr"))
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")


def build_config(arguments: argparse.Namespace) -> "Config":
    """Return the config named by `--config`, with `--set` and `--detector` applied."""
    from xiao_hei_vln.config import load_config, parse_assignment

    overrides = dict(map(parse_assignment, arguments.set))
    if arguments.detector:
        overrides["detector.name"] = arguments.detector
    return load_config(arguments.config).with_overrides(overrides)


def run(arguments: argparse.Namespace) -> None:
    """Replay `arguments.bag` into `arguments.out`."""
    replay_to_directory(
        arguments.out, arguments.bag, build_config(arguments), record=arguments.record
    )


def replay_to_directory(
    output_directory: Path, bag_path: Path, config: "Config", *, record: bool = False
) -> None:
    """Replay a bag, write the run's files to `output_directory`, and print a summary.

    Existing results are backed up. With `record`, the node's topics are also written as MCAP.
    """
    from tqdm import tqdm

    from xiao_hei_vln.persistence import detection_log
    from xiao_hei_vln.persistence.run_directory import check_writable, write_files
    from xiao_hei_vln.pipeline.replay import replay_bag
    from xiao_hei_vln.records import NS_PER_SECOND
    from xiao_hei_vln.report import mcap_recorder
    from xiao_hei_vln.report.run_artifacts import build_run_files

    check_writable(output_directory)
    bar_format = (
        "{percentage:3.0f}%|{bar}| {n:.0f}/{total:.0f} s of the bag [{elapsed}<{remaining}]"
    )
    # The delay prevents the progress bar from appearing before a bag or model loading error.
    with tqdm(total=1, bar_format=bar_format, delay=0.1, smoothing=0, disable=None) as progress_bar:

        def update_progress(elapsed_ns: int, duration_ns: int) -> None:
            progress_bar.total = max(duration_ns, 1) / NS_PER_SECOND
            progress_bar.update(elapsed_ns / NS_PER_SECOND - progress_bar.n)

        recorder = mcap_recorder.McapRecorder() if record else None
        result = replay_bag(
            bag_path,
            config,
            on_progress=update_progress,
            on_message=recorder.record_keyframe if recorder else None,
        )
    title = str(Path(*bag_path.resolve().parts[-2:]))
    files = build_run_files(result.snapshot, result.config, title, result.pipeline.export_state())
    if recorder:
        files[mcap_recorder.FILENAME] = recorder.finish_recording(result.snapshot)
    files[detection_log.DETECTION_LOG_FILENAME] = result.pipeline.export_detection_log().to_json()
    backup_directory = write_files(output_directory, files, keep_backup=True)

    graph, pipeline = result.snapshot.graph, result.pipeline
    print_objects(
        sorted(graph.objects, key=lambda scene_object: (scene_object.label, scene_object.id))
    )
    counts = pipeline.counts
    stage_times = ", ".join(
        f"{stage} {seconds:.1f} s" for stage, seconds in pipeline.stage_seconds.items()
    )
    print(
        f"\n{len(graph.objects)} objects from {counts['looks']} of {counts['frames']} images and "
        f"{counts['scans']} scans, with {graph.models['detector']} ({stage_times})."
    )
    if graph.rooms:
        print(
            "Rooms:",
            ", ".join(f"{room.label} ({len(room.objects)} objects)" for room in graph.rooms),
        )
    if not graph.has_lidar:
        print("There was no lidar, so objects are placed from their masks alone.")
    for cause, count in pipeline.faults.get_drop_counts().items():
        print(f"Dropped {count} from {cause}.", file=sys.stderr)
    if backup_directory:
        print(f"The earlier result is kept in {backup_directory}.")
    print(f"Wrote {output_directory / 'graph.json'} and {output_directory / 'report.html'}.")
