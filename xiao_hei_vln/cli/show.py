"""Publish a saved graph for RViz and answer queries on it, without sensors or a detector."""

import argparse
from pathlib import Path

from xiao_hei_vln.cli.node import require_ros


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the arguments of `show` to `parser`."""
    parser.usage = "%(prog)s GRAPH [--ros-args ...]"
    parser.add_argument("graph", type=Path, help="a run directory, a graph.json or an object list")


def run(arguments: argparse.Namespace) -> None:
    """Publish `arguments.graph` until shutdown. Raises UserError if ROS 2 is not installed."""
    require_ros()
    from xiao_hei_vln.ros.show_node import show_graph

    show_graph(arguments.graph, arguments.ros_args)
