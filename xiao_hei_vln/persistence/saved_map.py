"""Reads the parts of a run's `map.zip` that its other files lack."""

from pathlib import Path

from xiao_hei_vln.errors import UserError
from xiao_hei_vln.graph.model import SceneGraph
from xiao_hei_vln.graph.serialization import find_run_file
from xiao_hei_vln.objects.track_shape import MAX_CROP_COUNT
from xiao_hei_vln.persistence.map_archive import MAP_ARCHIVE_FILENAME, deserialize_map_state
from xiao_hei_vln.tracking.state import MapState
from xiao_hei_vln.vision.appearance import render_outlined_crop


def read_saved_map(path: Path) -> MapState | None:
    """Return the map of the run at `path`, or None if it has none. Raises UserError if invalid."""
    if not (archive_path := find_run_file(path, MAP_ARCHIVE_FILENAME)):
        return None
    try:
        return deserialize_map_state(
            archive_path.read_bytes(), archive_path.with_name("graph.json")
        )
    except (OSError, UserError) as error:
        raise UserError(f"cannot read {archive_path}: {error}") from error


def render_best_crops(map_state: MapState, graph: SceneGraph) -> dict[int, tuple[bytes, ...]]:
    """Return the outlined JPEG crops of the best observations of each object of `graph`, by id."""
    tracks = map_state.track_store.tracks
    # An object that has moved keeps its id, and the id of its new track is merged into it.
    track_by_id = {new: tracks[old] for old, new in graph.merged.items() if old in tracks} | tracks
    return {
        scene_object.id: tuple(
            render_outlined_crop(observation.detection, observation.view.camera)
            for observation in track_by_id[scene_object.id].observations[:MAX_CROP_COUNT]
        )
        for scene_object in graph.objects
        if scene_object.id in track_by_id
    }
