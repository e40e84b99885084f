"""Builds an occupancy grid from labeled boxes, for a graph that has no voxel map."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from xiao_hei_vln.geometry.boxes import Box
from xiao_hei_vln.graph.model import SceneObject
from xiao_hei_vln.navigation.occupancy_grid import CellState, OccupancyGrid, is_in_obstacle_range

OPEN_AREA_MARGIN_M = 3.0  # free space around the objects of a graph without floors or walls
MAX_WALL_THICKNESS_M = 1.0  # a thicker wall box is the outline of a room
OUTLINE_THICKNESS_M = 0.1
MAX_FLOOR_STEP_M = 0.3  # between two floors of one story

_ROLE_BY_NOUN = {
    **dict.fromkeys(("floor", "ground"), "floor"),
    **dict.fromkeys(("wall", "walls", "window"), "wall"),
    **dict.fromkeys(("door frame", "doorframe", "doorway"), "opening"),
    # The box does not say at which end the robot can pass underneath.
    **dict.fromkeys(("stairs", "stair", "staircase"), "stairs"),
    **dict.fromkeys(("ceiling", "carpet", "rug", "mat"), "passable"),
    "door": "door",
}


def get_solid_boxes(objects: Iterable[SceneObject]) -> list[Box]:
    """Return the boxes of the `objects` that are neither part of the building nor passable."""
    return [scene_object.box for scene_object in objects if _get_role(scene_object) == "solid"]


def build_grid_from_objects(
    objects: Sequence[SceneObject], *, window: Box | None = None
) -> OccupancyGrid:
    """Return the grid of the lowest story, in which floors are free and other boxes occupied.

    Without floors, the area around `objects` is free. With `window`, the grid covers only its
    footprint, on the highest story under its top.
    """
    roles = np.array([_get_role(scene_object) for scene_object in objects], str)
    bounds = np.array([scene_object.box.bounds for scene_object in objects] or [(0.0,) * 6])
    floor_heights = np.sort(bounds[np.flatnonzero(roles == "floor"), 5])
    floor_height = floor_heights[0] if len(floor_heights) else np.percentile(bounds[:, 2], 10)
    if window:
        floor_height = floor_heights[floor_heights < window.top].max(initial=floor_height)
    is_enclosed = sum(o.label.endswith(("wall", "walls")) for o in objects) > 0
    margin = 0 if is_enclosed or len(floor_heights) else OPEN_AREA_MARGIN_M
    lower, upper = bounds[:, :2].min(axis=0) - margin, bounds[:, 3:5].max(axis=0) + margin
    if window:
        lower, upper = np.maximum(lower, window.bounds[:2]), np.minimum(upper, window.bounds[3:5])
    grid = OccupancyGrid.create_unknown(lower, np.maximum(lower, upper), floor_height)
    is_in_grid = ((bounds[:, :2] <= upper) & (bounds[:, 3:5] >= lower)).all(axis=1)

    def get_boxes(role: str) -> list[Box]:
        boxes = [objects[i].box for i in np.flatnonzero((roles == role) & is_in_grid).tolist()]
        if role == "floor":
            return [box for box in boxes if abs(box.top - floor_height) < MAX_FLOOR_STEP_M]
        return [box for box in boxes if is_in_obstacle_range(box, floor_height)]

    if not len(floor_heights):
        grid.states[:] = CellState.FREE
    # Each layer overrides those before it.
    for boxes, state in (
        (get_boxes("floor"), CellState.FREE),
        (get_boxes("stairs"), CellState.UNKNOWN),
        ([side for box in get_boxes("wall") for side in _split_wall(box)], CellState.WALL),
        (map(_widen_opening, get_boxes("opening")), CellState.FREE),
        (get_boxes("door"), CellState.WALL),
    ):
        for box in boxes:
            grid.fill_box(box, state)
    wall_mask = grid.states == CellState.WALL
    for box in get_boxes("solid"):
        grid.fill_box(box, CellState.OBSTACLE)
    grid.states[wall_mask] = CellState.WALL
    return grid


def _get_role(scene_object: SceneObject) -> str:
    """Return the role of the label or of its last word, as in "bathroom walls"."""
    label = scene_object.label.lower()
    return _ROLE_BY_NOUN.get(label) or _ROLE_BY_NOUN.get(label.rpartition(" ")[2], "solid")


def _split_wall(box: Box) -> list[Box]:
    """Return `box`, or its four sides if it is the outline of a room."""
    if min(box.size[:2]) <= MAX_WALL_THICKNESS_M:
        return [box]
    corners = box.with_margin(-OUTLINE_THICKNESS_M / 2).compute_footprint()
    midpoints = ((corners + np.roll(corners, -1, axis=0)) / 2).tolist()
    sizes = (box.size[0], OUTLINE_THICKNESS_M), (OUTLINE_THICKNESS_M, box.size[1])
    return [
        Box((x, y, box.center[2]), (*sizes[index % 2], box.size[2]), box.yaw)
        for index, (x, y) in enumerate(midpoints)
    ]


def _widen_opening(frame: Box) -> Box:
    """Return the passage through a door `frame`: inside its posts, and through the whole wall."""
    frame = frame.to_canonical()
    length, depth, height = frame.size
    return replace(frame, size=(max(length - 0.2, 0), depth + 0.3, height))
