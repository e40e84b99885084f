"""Answer a question or plan an instruction on a saved graph."""

import argparse
import json
import re
from pathlib import Path
from typing import TYPE_CHECKING

from xiao_hei_vln.cli.garbage_collection import suspend_garbage_collection
from xiao_hei_vln.cli.tables import print_objects, print_table
from xiao_hei_vln.errors import UserError

if TYPE_CHECKING:
    from xiao_hei_vln.graph.query import Answer


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the arguments of `query` to `parser`."""
    parser.add_argument("graph", type=Path, help="a run directory, a graph.json or an object list")
    parser.add_argument(
        "text", nargs="+", help='such as "what is on the table" or "go to the sofa"'
    )
    parser.add_argument(
        "--at",
        metavar="X,Y,YAW",
        type=lambda text: text.split(","),
        help="the robot's pose, in meters and radians (default: the run's last)",
    )
    parser.add_argument("--json", action="store_true")
    parser.add_argument(
        "--html", type=Path, metavar="FILE", help="also write the 3D viewer, with the planned path"
    )
    # By default, argparse takes the value in `--at -1,2,0` for an option.
    parser._negative_number_matcher = re.compile(r"-\.?\d")


@suspend_garbage_collection()
def run(arguments: argparse.Namespace) -> None:
    """Print the answer to the query `arguments.text`, as text or as JSON."""
    from xiao_hei_vln.asking import answerer_of

    answer = answerer_of(arguments.graph).ask(" ".join(arguments.text), arguments.at)
    if arguments.html:
        _write_viewer_page(arguments.html, arguments.graph, answer)
    if arguments.json:
        print(json.dumps(answer.to_dict()))
        return
    is_counted = answer.status == "found" and not (answer.route or answer.events)
    summary = f"{answer.interpretation}: {len(answer.objects) if is_counted else answer.status}"
    print_table([summary], [[answer.text]])
    if answer.objects:
        print_objects(answer.objects)
    if answer.route:
        for x, y, yaw in answer.route.goal_poses:
            print(f"Goal at x {x}, y {y}, with a yaw of {yaw}.")
    elif answer.approach_pose and not answer.is_count_query:
        print("Approach from x {}, y {}, with a yaw of {}.".format(*answer.approach_pose))


def _write_viewer_page(page_path: Path, graph_path: Path, answer: "Answer") -> None:
    from xiao_hei_vln.persistence.run_directory import write_files
    from xiao_hei_vln.report.html_report import render_report_page
    from xiao_hei_vln.report.saved_snapshot import load_full_run

    if page_path.suffix not in (".html", ".htm"):
        raise UserError(f"--html must name an .html file, not {page_path}")
    path = answer.route.path if answer.route else ()
    page = render_report_page(load_full_run(graph_path), answer.question, path)
    write_files(page_path.parent, {page_path.name: page.encode(errors="replace")}, keep_backup=True)
