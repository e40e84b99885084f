"""Measure relocalization and loop closure."""

import argparse
import math
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from benchmark.accuracy import print_table
from benchmark.localization.box_world import measure_errors
from benchmark.localization.building import scan_room
from benchmark.localization.loop import create_loop_drive
from benchmark.localization.resume import (
    measure_resume,
    read_records,
    run_session,
    sample_frame,
    save_and_load,
)
from benchmark.real.rooms import load_label_rules
from benchmark.runtime import CachingRuntime
from benchmark.seed_vision import CONFIG
from xiao_hei_vln.evaluation.metrics import SceneMatching, compute_scores
from xiao_hei_vln.graph.model import SceneObject
from xiao_hei_vln.graph.serialization import load_graph
from xiao_hei_vln.vision.frontend import VisionFrontend

ROOM_COUNT = 22
LOOP_SIZE_M = (30, 20)
# Each drifts by 1 m over the 100 m: (scale error, yaw error in radians).
LOOP_DRIFTS = {"heading": (0.0, math.radians(3.2)), "heading and scale": (0.01, math.radians(3.2))}


def print_measurements(rows: Sequence[dict[str, float]]) -> None:
    """Print how many of the trials `rows` merged, and the range of each measurement."""
    merged_rows = [row for row in rows if row["merged"]]
    print(f"{len(merged_rows)} of {len(rows)} merged")
    columns = {name: [row[name] for row in merged_rows] for name in rows[0] if name != "merged"}
    if merged_rows:
        table = [
            [name, *(f"{value:.3f}" for value in np.percentile(values, (0, 50, 100)))]
            for name, values in columns.items()
        ]
        print_table("measurement min median max", table)


def measure_recordings(arguments: argparse.Namespace) -> None:
    """Resume the map of one bag with others, or of its first half with its second."""
    frontend = VisionFrontend(CONFIG, CachingRuntime(CONFIG.models)) if arguments.truth else None
    records = read_records(arguments.bag, with_images=bool(frontend))
    sessions = [read_records(path, with_images=bool(frontend)) for path in arguments.resume_with]

    def score_objects(objects: Sequence[SceneObject]) -> float:
        rules = load_label_rules(arguments.label_map)
        matching = SceneMatching(objects, load_graph(arguments.truth).objects, rules)
        print(dict(Counter(o.label for o in objects).most_common()))
        return float(compute_scores([matching])["strict_f1"] or 0)

    if not sessions:
        if frontend:
            objects = run_session(records, CONFIG, frontend).create_snapshot().graph.objects
            print(f"uncut: strict F1 {score_objects(objects):.3f}")
        records, sessions = records[: len(records) // 2], [records[len(records) // 2 :]]
    map_state, rng = save_and_load(run_session(records, CONFIG, frontend)), np.random.default_rng(0)
    rows = []
    for trial in range(arguments.trials):
        session = sessions[trial % len(sessions)]
        # Trials of another recording also start at different points of it.
        start = len(session) * (trial // len(sessions)) * len(sessions) // arguments.trials
        start *= bool(arguments.resume_with)
        row, resumed_objects = measure_resume(
            session[start : start + arguments.max_records],
            map_state,
            sample_frame(rng),
            CONFIG,
            frontend,
        )
        rows.append(row | ({"strict_f1": score_objects(resumed_objects)} if frontend else {}))
    print_measurements(rows)


def measure_building(arguments: argparse.Namespace) -> None:
    """Resume a map of `ROOM_COUNT` rooms in a random one of them."""
    rng, config = np.random.default_rng(0), CONFIG.with_overrides({"stages.registration": False})
    scans = (scan for index in range(ROOM_COUNT) for scan in scan_room(index, rng))
    pipeline = run_session(scans, config)
    map_state, closure_count = save_and_load(pipeline), pipeline.mapper.loop_closure_count
    voxel_count = len(map_state.voxel_map_state.voxels)
    print(f"{ROOM_COUNT} rooms, {voxel_count:,} voxels, {closure_count} false loop closures")
    sessions = [list(scan_room(int(i), rng)) for i in rng.choice(ROOM_COUNT, arguments.trials)]
    print_measurements(
        [measure_resume(scans, map_state, sample_frame(rng), CONFIG, None)[0] for scans in sessions]
    )


def measure_loop(arguments: argparse.Namespace) -> None:
    """Drive around the 100 m loop, and compare the objects with the truth."""
    scale_error, yaw_error = LOOP_DRIFTS[arguments.drift]
    drive = create_loop_drive(
        *LOOP_SIZE_M,
        scale_error=scale_error,
        yaw_error=yaw_error,
        is_corrected_by_slam=arguments.slam,
        has_lidar=not arguments.no_lidar,
    )
    pipeline = drive.run_pipeline()
    errors, unused_objects = measure_errors(
        pipeline.create_snapshot().graph.objects, drive.get_solids(0)
    )
    found_errors = [error for error in errors if math.isfinite(error)]
    print(
        f"{len(found_errors)} of {len(errors)} objects found, {len(unused_objects)} extra; error: "
        f"median {np.median(found_errors):.3f} m, max {max(found_errors):.3f} m; "
        f"{pipeline.mapper.loop_closure_count} closures"
    )


def main() -> None:
    """Run the measurement that the command line names."""
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(required=True)
    resume, building, loop = (
        commands.add_parser(name, help=function.__doc__)
        for name, function in (
            ("resume", measure_recordings),
            ("building", measure_building),
            ("loop", measure_loop),
        )
    )
    resume.set_defaults(measure=measure_recordings)
    resume.add_argument("bag", type=Path)
    resume.add_argument("--resume-with", type=Path, nargs="+", default=[], metavar="BAG")
    resume.add_argument("--trials", type=int, default=20)
    resume.add_argument("--max-records", type=int, default=10**9, help="of each resumed session")
    resume.add_argument("--truth", type=Path, help="run the models too, and score the objects")
    resume.add_argument("--label-map", type=Path, metavar="FILE", help="as for `xiao-hei eval`")
    building.set_defaults(measure=measure_building)
    building.add_argument("--trials", type=int, default=5)
    loop.set_defaults(measure=measure_loop)
    loop.add_argument("--drift", choices=list(LOOP_DRIFTS), default="heading and scale")
    loop.add_argument("--slam", action="store_true", help="the robot's SLAM closes the loop too")
    loop.add_argument("--no-lidar", action="store_true")
    arguments = parser.parse_args()
    arguments.measure(arguments)


if __name__ == "__main__":
    main()
