"""Edits a saved run."""

from dataclasses import replace
from os import PathLike
from pathlib import Path

from xiao_hei_vln.errors import UserError
from xiao_hei_vln.graph.corrections import correct_snapshot
from xiao_hei_vln.graph.edits import Edit, evaluate_edit, parse_edit
from xiao_hei_vln.graph.serialization import resolve_graph_path, serialize_graph
from xiao_hei_vln.history.anchors import MapFrame
from xiao_hei_vln.history.state import deserialize_history, serialize_history
from xiao_hei_vln.persistence.map_archive import MAP_ARCHIVE_FILENAME, serialize_map_state
from xiao_hei_vln.persistence.run_directory import lock_directory, write_files
from xiao_hei_vln.persistence.saved_map import read_saved_map
from xiao_hei_vln.report.run_artifacts import build_snapshot_files, load_run
from xiao_hei_vln.report.saved_snapshot import add_map_contents


def edit_run(path: str | PathLike[str], edit: str | Edit) -> str:
    """Apply `edit`, such as "rename 12 mug" or "undo", to a run directory or a `graph.json`.

    Returns a sentence that reports the change. Raises UserError, and changes nothing, if the edit
    is invalid or a running node is using the run.
    """
    edit = parse_edit(edit) if isinstance(edit, str) else edit
    graph_path = resolve_graph_path(Path(path).expanduser())
    if graph_path.suffix != ".json":
        raise UserError(f"cannot edit {graph_path}: expected a run directory or a graph.json")
    with lock_directory(graph_path.parent, exclusive=True) as is_unused:
        if not is_unused:
            raise UserError(
                f"cannot edit {graph_path.parent}: it is in use; "
                "if its node is running, publish the edit on scene_graph/edit"
            )
        snapshot = load_run(graph_path)
        corrections, report = evaluate_edit(snapshot.graph, edit)
        map_state = read_saved_map(graph_path)
        snapshot = correct_snapshot(snapshot, corrections)
        files = {graph_path.name: serialize_graph(snapshot.graph).encode()}
        is_migrated = False
        if map_state:
            tracks = map_state.track_store.tracks.values()
            is_migrated = not map_state.annotations and any(track.saved_result for track in tracks)
            frame = MapFrame(map_state.track_store, map_state.voxel_map_state.find_map_from_world)
            history = deserialize_history(map_state.annotations).with_corrections(
                corrections, frame
            )
            map_state = replace(map_state, annotations=serialize_history(history))
            files = build_snapshot_files(
                add_map_contents(snapshot, map_state), graph_path.parent.resolve().name
            )
            files[MAP_ARCHIVE_FILENAME] = serialize_map_state(map_state)
        backup_directory = write_files(graph_path.parent, files, keep_backup=is_migrated)
    if backup_directory:
        return f"{report}. The run in its earlier format is kept in {backup_directory}."
    return (
        f"{report}." if map_state else f"{report}. There is no map, so only {graph_path} changed."
    )
