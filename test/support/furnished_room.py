"""A small synthetic snapshot of a furnished room, for the tests of the pages."""

import cv2
import numpy as np

from support.object_factories import make_scene_objects
from xiao_hei_vln.geometry.boxes import Box
from xiao_hei_vln.graph.model import Room, SceneGraph
from xiao_hei_vln.graph.relations import compute_relations
from xiao_hei_vln.graph.snapshot import Snapshot
from xiao_hei_vln.navigation.occupancy_grid import CellState, OccupancyGrid

HTML_LABEL = '</script><img src=x>"🙂'
ROOM_BOX = Box((3, 2, 1.3), (6, 4, 2.6))
FLOOR_COLOR, WALL_COLOR, CEILING_COLOR = (40, 90, 160), (200, 190, 170), (255, 0, 255)
OBJECT_COLOR = (110, 70, 40)
OBJECTS = make_scene_objects(
    ("tv", (1.5, 0.3, 0.9), (1.0, 0.06, 0.6), {"score": 0.3}),
    ("tv cabinet", (1.5, 0.45, 0.3), (1.4, 0.7, 0.6)),
    ("table", (4.5, 1.5, 0.375), (1.4, 0.9, 0.75)),
    ("bottle", (4.5, 1.5, 0.85), (0.08, 0.08, 0.2), {"views": 4, "bearings": (0.0, 3.0)}),
    ("sofa", (1.5, 3.4, 0.45), (2.0, 0.9, 0.9)),
    ("pillow", (1.1, 3.3, 0.6), (0.45, 0.3, 0.4), {"color": "green"}),
    ("door", (0.02, 1.8, 1.05), (0.04, 0.9, 2.1)),
    ("window", (5.98, 2.5, 1.6), (0.04, 1.2, 1.0)),
    (HTML_LABEL, (4.5, 3.5, 0.2), (0.4, 0.4, 0.4)),
)
OBJECT_BY_LABEL = {scene_object.label: scene_object for scene_object in OBJECTS}
LABELS_WITH_POINTS = ("tv cabinet", "pillow", "door")


def sample_box_surface(box, spacing=0.08):
    """Return a grid of points on the faces of the axis-aligned `box`."""
    axes = [np.linspace(-0.5, 0.5, round(side / spacing) + 2) for side in box.size]
    grid = np.stack(np.meshgrid(*axes), axis=-1).reshape(-1, 3)
    return grid[np.abs(grid).max(axis=1) == 0.5] * box.size + box.center


def create_snapshot():
    """Return the room's snapshot. Only the objects in `LABELS_WITH_POINTS` have points."""
    points = sample_box_surface(ROOM_BOX)
    surfaces = np.digitize(points[:, 2], [0.001, ROOM_BOX.top - 0.001])
    colors = np.array([FLOOR_COLOR, WALL_COLOR, CEILING_COLOR])[surfaces]
    object_ids = np.full(len(points), -1)
    for scene_object in map(OBJECT_BY_LABEL.get, LABELS_WITH_POINTS):
        object_points = sample_box_surface(scene_object.box)
        points = np.vstack([points, object_points])
        colors = np.vstack([colors, [OBJECT_COLOR] * len(object_points)])
        object_ids = np.append(object_ids, [scene_object.id] * len(object_points))
    room = Room(-1, "living room", ROOM_BOX.center, ROOM_BOX.size, 0, tuple(range(len(OBJECTS))))
    states = np.full((40, 60), CellState.FREE, np.uint8)
    states[25:35, 28:36] = CellState.OBSTACLE  # around x = 3.2, y = 3
    jpeg = cv2.imencode(".jpg", np.full((64, 64, 3), 128, np.uint8))[1].tobytes()
    return Snapshot(
        SceneGraph(
            objects=OBJECTS, relations=compute_relations(OBJECTS), rooms=(room,), merged={99: 4}
        ),
        points,
        object_ids,
        trajectory=np.linspace((1, 2, 0.7), (3.5, 2.5, 0.7), 5),
        crops={OBJECT_BY_LABEL["bottle"].id: (jpeg, jpeg)},
        colors=colors.astype(np.uint8),
        occupancy_grid=OccupancyGrid(states, (0, 0), 0.1),
    )
