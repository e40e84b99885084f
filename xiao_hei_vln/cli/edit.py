"""Correct a saved run: rename, delete, merge or pin objects, name a room or a location, or undo."""

import argparse
from pathlib import Path

from xiao_hei_vln.cli.tables import print_table


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the arguments of `edit` to `parser`."""
    parser.add_argument("run", type=Path, metavar="RUN", help="a run directory or a graph.json")
    parser.add_argument(
        "edit",
        nargs=argparse.REMAINDER,
        metavar="EDIT",
        help="rename ID NAME; delete ID...; merge ID ID...; pin ID; name-room ROOM_ID NAME; "
        "name-location NAME [--at X,Y,YAW]; undo [NUMBER]; or nothing, to list the corrections",
    )


def run(arguments: argparse.Namespace) -> None:
    """Apply `arguments.edit` to `arguments.run`, or list the run's corrections."""
    from xiao_hei_vln.graph.edits import format_correction, parse_edit_words
    from xiao_hei_vln.graph.serialization import load_graph

    if arguments.edit:
        edit = parse_edit_words(arguments.edit)
        from xiao_hei_vln.api.editing import edit_run

        print(edit_run(arguments.run, edit))
    elif corrections := load_graph(arguments.run).corrections:
        rows = [
            [str(correction.number), format_correction(correction)] for correction in corrections
        ]
        print_table(["number", "correction"], rows)
    else:
        print("There are no corrections.")
