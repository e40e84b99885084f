"""Reads `occupancy.png`, or derives the grid of a saved graph that has no such file."""

from pathlib import Path

import numpy as np
from PIL import Image
from pydantic import Field

from xiao_hei_vln.config import Config, StrictModel
from xiao_hei_vln.errors import UserError
from xiao_hei_vln.graph.model import SceneGraph
from xiao_hei_vln.graph.obstacles import build_grid_from_objects, get_solid_boxes
from xiao_hei_vln.graph.serialization import find_run_file
from xiao_hei_vln.mapping.published_map import PublishedMap
from xiao_hei_vln.navigation.occupancy_grid import (
    GEOMETRY_PNG_KEY,
    MAX_CELL_COUNT,
    CellState,
    OccupancyGrid,
)
from xiao_hei_vln.navigation.voxel_occupancy import build_grid_from_voxels
from xiao_hei_vln.persistence.saved_map import read_saved_map
from xiao_hei_vln.tracking.state import MapState

FILENAME = "occupancy.png"


class _GridGeometry(StrictModel):
    origin: tuple[float, float]
    resolution: float = Field(ge=0.01)
    floor_height: float


def read_occupancy_file(path: Path) -> OccupancyGrid:
    """Return the grid that `OccupancyGrid.encode_png` wrote. Raises UserError if it is invalid."""
    try:
        with Image.open(path, formats=["PNG"]) as image:
            if image.width * image.height > 2 * MAX_CELL_COUNT:
                raise ValueError(f"size {image.size} exceeds {2 * MAX_CELL_COUNT:,} cells")
            if GEOMETRY_PNG_KEY not in image.info:
                raise ValueError(f"it has no text chunk {GEOMETRY_PNG_KEY!r}")
            geometry = _GridGeometry.model_validate_json(image.info[GEOMETRY_PNG_KEY])
            states = np.array(image.convert("L"))[::-1].copy()
        if not np.isin(states, list(CellState)).all():
            raise ValueError(f"its gray levels are not all among {[int(s) for s in CellState]}")
    except (OSError, ValueError, Image.DecompressionBombError) as error:
        raise UserError(f"{path}: invalid occupancy grid: {error}") from error
    return OccupancyGrid(states, geometry.origin, geometry.resolution, geometry.floor_height)


def load_occupancy_grid(path: Path, graph: SceneGraph) -> OccupancyGrid:
    """Return the grid of `graph`, which was loaded from `path`: from the run's `occupancy.png`,
    or else from the voxels in its `map.zip`, or else from the boxes.
    """
    # A run without lidar writes no grid, so a file there is left from an earlier run.
    if graph.has_lidar and (grid_path := find_run_file(path, FILENAME)):
        return read_occupancy_file(grid_path)
    return derive_occupancy_grid(graph, read_saved_map(path))


def derive_occupancy_grid(graph: SceneGraph, map_state: MapState | None) -> OccupancyGrid:
    """Return the grid of the robot's storey: of the voxels of `map_state`, or else of the boxes."""
    objects = [o for o in graph.objects if o.storey == graph.robot_storey]
    storey = map_state and PublishedMap(map_state.voxel_map_state).robot_storey
    if not (map_state and storey and len(storey.voxel_ids)):
        return build_grid_from_objects(objects)
    return build_grid_from_voxels(
        map_state.voxel_map_state.voxels.take(storey.voxel_ids),
        storey.trajectory,
        get_solid_boxes(objects),
        map_from_world=storey.map_from_world,
        robot_radius=Config().navigation.robot_radius,
    )
