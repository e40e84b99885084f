"""Write a saved graph as CSV, GraphML, GLB, MCAP or a Nav2 map."""

import argparse
from pathlib import Path

from xiao_hei_vln.errors import UserError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the arguments of `export` to `parser`."""
    parser.add_argument("graph", type=Path, help="a run directory, a graph.json or an object list")
    parser.add_argument(
        "--format", required=True, choices=("csv", "graphml", "glb", "mcap", "nav2")
    )
    parser.add_argument(
        "--out", type=Path, required=True, metavar="PATH", help="the file; for nav2, the YAML file"
    )


def run(arguments: argparse.Namespace) -> None:
    """Export `arguments.graph` to `arguments.out`."""
    from xiao_hei_vln.api import load_scene

    if arguments.out.resolve() == arguments.graph.resolve() and arguments.out.is_file():
        raise UserError(f"cannot export to {arguments.out}: it is the input file")
    paths = load_scene(arguments.graph).export(arguments.format, arguments.out)
    print(f"Wrote {' and '.join(map(str, paths))}.")
