"""Builds and loads the files of a run directory."""

from dataclasses import replace
from pathlib import Path

from xiao_hei_vln.config import Settings
from xiao_hei_vln.graph import embedding_search
from xiao_hei_vln.graph.serialization import find_run_file, load_graph, serialize_graph
from xiao_hei_vln.graph.snapshot import Snapshot
from xiao_hei_vln.persistence import map_archive, occupancy_file
from xiao_hei_vln.report import ply_file
from xiao_hei_vln.report.html_report import render_report_page
from xiao_hei_vln.tracking.state import MapState


def build_snapshot_files(snapshot: Snapshot, title: str) -> dict[str, bytes]:
    """Return the contents, by name, of the files that show the objects of `snapshot`."""
    return {
        "graph.json": serialize_graph(snapshot.graph).encode(),
        "report.html": render_report_page(snapshot, title).encode(errors="replace"),
        ply_file.FILENAME: ply_file.serialize_ply(snapshot.points, snapshot.point_object_ids),
    }


def build_run_files(
    snapshot: Snapshot, config: Settings, title: str, map_state: MapState | None = None
) -> dict[str, bytes]:
    """Return a run's file contents by name; `map_state` adds the map archive and embeddings."""
    files = build_snapshot_files(snapshot, title) | {"settings.yaml": config.to_yaml().encode()}
    if snapshot.occupancy_grid:
        files[occupancy_file.FILENAME] = snapshot.occupancy_grid.encode_png()
    if map_state:
        files |= {
            map_archive.MAP_ARCHIVE_FILENAME: map_archive.serialize_map_state(map_state),
            embedding_search.FILENAME: embedding_search.serialize_embeddings(snapshot.embeddings),
        }
    return files


def load_run(path: Path, *, with_relations: bool = True) -> Snapshot:
    """Load the graph at `path`, with its points and grid if `path` belongs to a run directory."""
    graph = load_graph(path, with_relations=with_relations)
    cloud_path = find_run_file(path, ply_file.FILENAME)
    snapshot = Snapshot(graph, *ply_file.read_ply(cloud_path)) if cloud_path else Snapshot(graph)
    if graph.has_lidar and (grid_path := find_run_file(path, occupancy_file.FILENAME)):
        return replace(snapshot, occupancy_grid=occupancy_file.read_occupancy_file(grid_path))
    return snapshot
