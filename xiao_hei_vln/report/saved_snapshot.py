"""Loads all that a saved run holds, including what only its `map.zip` has."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from xiao_hei_vln.graph.snapshot import MAX_POINT_COUNT, Snapshot
from xiao_hei_vln.mapping.published_map import PublishedMap
from xiao_hei_vln.persistence.occupancy_file import derive_occupancy_grid
from xiao_hei_vln.persistence.saved_map import read_saved_map, render_best_crops
from xiao_hei_vln.report.palette import UNASSIGNED_COLOR
from xiao_hei_vln.report.run_artifacts import load_run
from xiao_hei_vln.tracking.state import MapState


def load_full_run(path: Path) -> Snapshot:
    """Return `load_run(path)` with a grid and, if it has a map, colors, trajectory and crops."""
    snapshot, map_state = load_run(path), read_saved_map(path)
    grid = snapshot.occupancy_grid or derive_occupancy_grid(snapshot.graph, map_state)
    snapshot = replace(snapshot, occupancy_grid=grid)
    return add_map_contents(snapshot, map_state) if map_state else snapshot


def add_map_contents(snapshot: Snapshot, map_state: MapState) -> Snapshot:
    """Return a loaded `snapshot` with the colors, trajectory and crops of the same run's map."""
    published_map = PublishedMap(map_state.voxel_map_state)
    voxel_ids, points = published_map.sample_voxels(MAX_POINT_COUNT)
    voxel_rows = map_state.voxel_map_state.voxels.take(voxel_ids)
    has_color = voxel_rows["color_weight"][:, None] > 0
    # `points.ply` is the same sample of the voxels, unless the two files are of different saves.
    is_same_sample = len(voxel_rows) == len(snapshot.points)
    return replace(
        snapshot,
        points=points,
        point_object_ids=snapshot.point_object_ids
        if is_same_sample
        else np.full(len(voxel_rows), -1),
        colors=np.where(has_color, voxel_rows["color"], np.array(UNASSIGNED_COLOR, np.uint8)),
        trajectory=published_map.compute_trajectory(),
        crops=render_best_crops(map_state, snapshot.graph),
    )
