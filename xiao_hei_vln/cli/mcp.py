"""Serve a saved graph to a language-model agent, as MCP tools on stdin and stdout."""

import argparse
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the arguments of `mcp` to `parser`."""
    parser.add_argument(
        "graph",
        type=Path,
        help="a run directory, a graph.json, an object list, or the node's output.directory",
    )
    parser.add_argument(
        "--baseline",
        type=Path,
        metavar="GRAPH",
        help="what `list_changes` compares with; by default, the first save that is served",
    )
    parser.add_argument(
        "--allow-edits", action="store_true", help="add a tool that does what `xiao-hei edit` does"
    )


def run(arguments: argparse.Namespace) -> None:
    """Serve `arguments.graph` until the client closes standard input."""
    from xiao_hei_vln.mcp_server.scene_source import SceneSource
    from xiao_hei_vln.mcp_server.server import create_server

    source = SceneSource(arguments.graph, arguments.baseline)
    create_server(source, allow_edits=arguments.allow_edits).run("stdio")
