"""Saved runs and graph files, for tests of what reads them."""

import shutil
from pathlib import Path

from xiao_hei_vln.graph.serialization import serialize_graph
from xiao_hei_vln.persistence.run_directory import write_files


def unpack_released_run(directory):
    """Unpack the block scene's run as release 0.2 saved it, which has no grid file."""
    shutil.unpack_archive(Path(__file__).parents[1] / "persistence" / "run_v1.zip", directory)
    return directory


def save_graph(directory, graph):
    """Write `graph` to `directory` as the node does, and return the file's path."""
    write_files(directory, {"graph.json": serialize_graph(graph).encode()}, keep_backup=False)
    return directory / "graph.json"
