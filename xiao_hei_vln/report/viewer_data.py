"""Converts a snapshot to the data that `data/viewer/scene.js` decodes. Its size is bounded."""

import base64
import itertools
from collections.abc import Sequence
from typing import Any, get_args

import numpy as np
from scipy.spatial import KDTree

from xiao_hei_vln.geometry.arrays import Floats, Ints
from xiao_hei_vln.geometry.box_fitting import fit_box
from xiao_hei_vln.geometry.boxes import Box, rotate_about_z, to_vector
from xiao_hei_vln.graph.model import Predicate, SceneGraph, SceneObject
from xiao_hei_vln.graph.snapshot import MAX_POINT_COUNT, Snapshot
from xiao_hei_vln.navigation.occupancy_grid import CellState, OccupancyGrid
from xiao_hei_vln.report.cutaway import compute_cutaway
from xiao_hei_vln.report.data_uri import encode_data_uri, encode_image_uri
from xiao_hei_vln.report.palette import (
    RELATION_COLORS,
    ROOM_COLOR,
    UNASSIGNED_COLOR,
    get_id_color,
    get_point_class_color,
)

MAX_OBJECT_COUNT = 100_000
MAX_RELATION_COUNT = 500_000
MAX_TRAJECTORY_LENGTH = 2000  # positions
MAX_CROP_BYTE_COUNT = 6_000_000  # of all crops together
MAX_TEXTURE_SIZE_PX = 4096
PATH_HEIGHT_M = 0.1  # above the floor, so that its points do not hide the planned path
_CELL_COLORS = {
    CellState.FREE: (190, 235, 200),
    CellState.OBSTACLE: (225, 70, 70),
    CellState.WALL: (110, 30, 110),
}


def build_viewer_data(
    snapshot: Snapshot, planned_path: Sequence[Sequence[float]] = ()
) -> dict[str, Any]:
    """Return the viewer's JSON data. Geometry is relative to `origin`, as WebGL uses float32.

    `planned_path` lists x and y.
    """
    graph = snapshot.graph
    objects = sorted(graph.objects, key=lambda scene_object: -scene_object.score)[:MAX_OBJECT_COUNT]
    rooms = graph.rooms + graph.locations
    node_ids = [scene_object.id for scene_object in objects] + [room.id for room in rooms]
    index_by_id = {node_id: index for index, node_id in enumerate(node_ids)}
    # A random sample, because a stride aliases with the scan pattern.
    sample = np.sort(np.random.default_rng(0).permutation(len(snapshot.points))[:MAX_POINT_COUNT])
    trajectory = snapshot.trajectory[:: len(snapshot.trajectory) // MAX_TRAJECTORY_LENGTH + 1]
    bounds = _compute_bounds(snapshot.points[sample], objects, trajectory)
    origin = np.array(bounds.center)
    points = snapshot.points[sample] - origin
    normals, ceiling_height = compute_cutaway(points, trajectory - origin)
    normals[snapshot.point_object_ids[sample] >= 0] = 0  # objects stay visible from behind
    owners = [  # a negative id is that of a room here, but means "no object" for a point
        index_by_id.get(object_id, -1) if object_id >= 0 else -1
        for object_id in snapshot.point_object_ids[sample].tolist()
    ]
    classes, class_indices = _describe_point_classes(snapshot)
    tint_by_label = {point_class["label"]: point_class["color"] for point_class in classes}
    crop_uris = _select_crops(objects, snapshot.crops)
    floor_height = (
        snapshot.occupancy_grid.floor_height if snapshot.occupancy_grid else bounds.bottom
    )
    path_height = floor_height + PATH_HEIGHT_M - origin[2]
    return {
        "origin": bounds.center,
        "bounds": {"position": (0, 0, 0), "size": bounds.size, "yaw": bounds.yaw},
        "points": {
            "positions": _encode_array(points, "<f4"),
            "normals": _encode_array(np.round(normals, 1), "<f4"),
            "owners": _encode_array(owners, "<i4"),
            "colors": _encode_array(
                [] if snapshot.colors is None else snapshot.colors[sample], "u1"
            ),
            "classes": _encode_array(class_indices[sample] if classes else [], "u1"),
            "spacing": _estimate_spacing(points),
        },
        "classes": classes,
        "ceilingHeight": ceiling_height,
        "trajectory": np.round(trajectory - origin, 2).tolist(),
        "objects": [
            {
                **_select_fields(scene_object),
                "tint": tint_by_label.get(scene_object.label) or get_id_color(scene_object.id),
                "crops": crop_uris.get(scene_object.id),
            }
            for scene_object in objects
        ],
        "rooms": [
            vars(room) | {"tint": ROOM_COLOR, "isLocation": room in graph.locations}
            for room in rooms
        ],
        "storeys": [*map(vars, graph.storeys)],
        "events": [*map(vars, graph.events)],
        "plannedPath": [(x - origin[0], y - origin[1], path_height) for x, y in planned_path],
        "merged": graph.merged,
        **_encode_relations(graph, index_by_id),
        "relationColors": RELATION_COLORS,
        "unassignedColor": UNASSIGNED_COLOR,
        "grid": snapshot.occupancy_grid and _describe_grid(snapshot.occupancy_grid, origin),
    }


def _compute_bounds(points: Floats, objects: Sequence[SceneObject], trajectory: Floats) -> Box:
    """Return a box around `objects`, `trajectory` and all but the outermost 0.5% of `points`."""
    centers = np.reshape([scene_object.center for scene_object in objects], (-1, 3))
    positions = np.vstack([points, centers, trajectory])
    if not len(positions):
        return Box((0, 0, 0), (1, 1, 1))
    yaw = fit_box(positions - positions[0]).yaw
    sizes = np.reshape([scene_object.size for scene_object in objects], (-1, 3))
    angles = np.array([scene_object.yaw for scene_object in objects]) - yaw
    # Swapping length and width gives the sine terms of a rotated rectangle's extent.
    extents = sizes.copy()
    extents[:, :2] = (
        np.abs(np.cos(angles))[:, None] * sizes[:, :2]
        + np.abs(np.sin(angles))[:, None] * sizes[:, 1::-1]
    )
    centers, points, trajectory = (rotate_about_z(p, -yaw) for p in (centers, points, trajectory))
    point_limits = np.percentile(points, [0.5, 99.5], axis=0) if len(points) else points
    corners = np.vstack([centers - extents / 2, centers + extents / 2, trajectory, point_limits])
    center = rotate_about_z((corners.min(axis=0) + corners.max(axis=0)) / 2, yaw)
    return Box(to_vector(center), to_vector(np.maximum(np.ptp(corners, axis=0), 0.5)), yaw)


def _estimate_spacing(points: Floats) -> float:
    """Return the side of the surface area that one of `points` covers, in meters."""
    neighbor_count = 8
    if len(points) <= neighbor_count:
        return 0.03
    queries = points[:: len(points) // 1000 + 1]
    radii = KDTree(points, balanced_tree=False).query(queries, [neighbor_count + 1])[0]
    return float(np.median(radii) * np.sqrt(np.pi / neighbor_count))


def _describe_point_classes(snapshot: Snapshot) -> tuple[list[dict[str, Any]], Ints]:
    """Return the legend entry of each point class that occurs, and each point's entry index."""
    classes: list[dict[str, Any]] = []
    class_indices = np.zeros(len(snapshot.points), int)
    for label, point_indices in snapshot.point_indices_by_class.items():
        if fraction := len(point_indices) / max(len(class_indices), 1):
            class_indices[point_indices] = len(classes)
            classes.append(
                {"label": label, "color": get_point_class_color(label), "fraction": fraction}
            )
    return classes, class_indices


def _describe_grid(grid: OccupancyGrid, origin: Floats) -> dict[str, Any]:
    """Return `grid` as an image in which unknown cells are transparent, with its corners."""
    palette = np.zeros((256, 4), np.uint8)
    for state, color in _CELL_COLORS.items():
        palette[state] = (*color, 210)
    stride = max(grid.states.shape) // MAX_TEXTURE_SIZE_PX + 1
    height, width = np.array(grid.states.shape) * grid.resolution
    offsets = np.array([(0, 0, 0), (0, height, 0), (width, height, 0), (width, 0, 0)])
    return {
        "image": encode_image_uri("png", palette[grid.states[::-stride, ::stride]]),
        "corners": (offsets + np.array([*grid.origin, grid.floor_height]) - origin).tolist(),
        "legend": [(state.name.lower(), color) for state, color in _CELL_COLORS.items()],
    }


def _select_fields(scene_object: SceneObject) -> dict[str, Any]:
    """Return the fields of `scene_object` that are not empty."""
    return {
        name: value
        for name, value in vars(scene_object).items()
        if name != "box" and (value or name in ("id", "label", "yaw", "score"))
    }


def _select_crops(
    objects: Sequence[SceneObject], crops: dict[int, tuple[bytes, ...]]
) -> dict[int, list[str]]:
    """Return data URIs by object id, taking every object's first crop before any second one."""
    uris: dict[int, list[str]] = {}
    ids = [scene_object.id for scene_object in objects if scene_object.id in crops]
    byte_count = 0
    for jpegs in itertools.zip_longest(*(crops[object_id] for object_id in ids), fillvalue=b""):
        for object_id, jpeg in zip(ids, jpegs, strict=True):
            byte_count += len(jpeg)
            if jpeg and byte_count <= MAX_CROP_BYTE_COUNT:
                uris.setdefault(object_id, []).append(encode_data_uri("image/jpeg", jpeg))
    return uris


def _encode_relations(graph: SceneGraph, index_by_id: dict[int, int]) -> dict[str, Any]:
    """Return the predicates and the (subject, predicate, object) index rows, `near` last."""
    predicates = sorted(get_args(Predicate), key=lambda predicate: predicate == "near")
    rows = [
        (index_by_id[edge.subject], predicates.index(edge.predicate), index_by_id[edge.object])
        for edge in graph.relations
        if edge.subject in index_by_id and edge.object in index_by_id
    ]
    rows.sort(key=lambda row: row[1])
    return {"predicates": predicates, "relations": _encode_array(rows[:MAX_RELATION_COUNT], "<i4")}


def _encode_array(values: Any, dtype: str) -> str:
    return base64.b64encode(np.ascontiguousarray(values, dtype).tobytes()).decode()
