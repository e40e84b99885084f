"""CDR serialization of the output topics without ROS, for both the node and the replay recorder.

Fields are serialized by their declared types, so an int in a float field is converted correctly.
Every `stamp` is in nanoseconds.
"""

import math
from collections.abc import Iterable, Iterator
from functools import cache
from typing import Any

import numpy as np
from rosbags.interfaces import Nodetype
from rosbags.typesys import Stores, get_typestore

from xiao_hei_vln.geometry.arrays import Pixels
from xiao_hei_vln.geometry.boxes import BOX_EDGES, MIN_BOX_SIZE_M, Box, rotate_about_z, to_vector
from xiao_hei_vln.graph.model import SceneGraph, SceneObject
from xiao_hei_vln.graph.serialization import serialize_graph
from xiao_hei_vln.graph.snapshot import Snapshot
from xiao_hei_vln.records import NS_PER_SECOND
from xiao_hei_vln.report.label_layout import assign_label_rows
from xiao_hei_vln.report.palette import (
    RELATION_COLORS,
    ROOM_COLOR,
    UNASSIGNED_COLOR,
    compute_point_colors,
    get_id_color,
)

TYPESTORE = get_typestore(Stores.ROS2_JAZZY)  # the types used have the same layout in Humble
MESSAGE_TYPE_BY_TOPIC = {
    "scene_graph": "std_msgs/msg/String",
    "scene_graph/markers": "visualization_msgs/msg/MarkerArray",
    "scene_graph/points": "sensor_msgs/msg/PointCloud2",
    "scene_graph/image": "sensor_msgs/msg/Image",
    "scene_graph/map": "nav_msgs/msg/OccupancyGrid",
}
TEXT_HEIGHT_M, LINE_HEIGHT_M = 0.12, 0.14
CHARACTER_WIDTH = 0.5  # in line heights
MAX_LABEL_ROW_COUNT = 5
VIEW_YAW_RAD, VIEW_PITCH_RAD = 4.2, 0.95  # of the orbit view in rviz/scene_graph.rviz
CUBE, LINE_LIST, TEXT, DELETE_ALL = 1, 5, 9, 3  # Marker types and action
FLOAT32, FLOAT64 = 7, 8  # PointField datatypes
MAX_FLOAT32_COORDINATE_M = 131_072  # beyond this, as in UTM, float32 steps exceed 1 cm


def make_message(message_type: str, **fields: Any) -> Any:
    """Return a message of `message_type` with `fields` set and defaults in the other fields."""
    return TYPESTORE.types[message_type](**(_get_default_fields(message_type) | fields))


def serialize_message(message: Any) -> bytes:
    """Return `message` in CDR encoding."""
    return bytes(TYPESTORE.serialize_cdr(message, message.__msgtype__))


def make_header(frame_id: str, stamp: int) -> Any:
    """Return a `std_msgs/Header` with `frame_id` and `stamp`."""
    time = make_message(
        "builtin_interfaces/msg/Time", sec=stamp // NS_PER_SECOND, nanosec=stamp % NS_PER_SECOND
    )
    return make_message("std_msgs/msg/Header", stamp=time, frame_id=frame_id)


def serialize_graph_messages(graph: SceneGraph, stamp: int) -> dict[str, bytes]:
    """Return the serialized JSON and marker messages of `graph`, by topic."""
    markers = list(_iter_markers(graph, make_header(graph.frame_id, stamp)))
    return {
        "scene_graph": serialize_message(
            make_message(MESSAGE_TYPE_BY_TOPIC["scene_graph"], data=serialize_graph(graph))
        ),
        "scene_graph/markers": serialize_message(
            make_message(MESSAGE_TYPE_BY_TOPIC["scene_graph/markers"], markers=markers)
        ),
    }


def serialize_cloud_message(snapshot: Snapshot, stamp: int) -> dict[str, bytes]:
    """Return the serialized point cloud of `snapshot`, colored by object, keyed by its topic."""
    is_far = np.abs(snapshot.points).max(initial=0) > MAX_FLOAT32_COORDINATE_M
    coordinate_size, datatype = (8, FLOAT64) if is_far else (4, FLOAT32)
    rows = np.zeros(len(snapshot.points), [("xyz", f"<f{coordinate_size}", 3), ("bgra", "u1", 4)])
    rows["xyz"] = snapshot.points
    # PCL packs the color into a float32, in BGR byte order.
    rows["bgra"][:, :3] = compute_point_colors(snapshot.point_object_ids)[:, ::-1]
    fields = [
        make_message(
            "sensor_msgs/msg/PointField",
            name=name,
            offset=coordinate_size * index,
            datatype=FLOAT32 if name == "rgb" else datatype,
            count=1,
        )
        for index, name in enumerate(("x", "y", "z", "rgb"))
    ]
    layout = {"height": 1, "width": len(rows), "point_step": rows.itemsize, "row_step": rows.nbytes}
    header, data = make_header(snapshot.graph.frame_id, stamp), rows.view(np.uint8).ravel()
    message_type = MESSAGE_TYPE_BY_TOPIC["scene_graph/points"]
    cloud = make_message(
        message_type, header=header, fields=fields, data=data, is_dense=True, **layout
    )
    return {"scene_graph/points": serialize_message(cloud)}


def serialize_image_message(rgb: Pixels, frame_id: str, stamp: int) -> dict[str, bytes]:
    """Return `rgb` as a serialized `rgb8` image message, keyed by its topic."""
    layout = {"height": len(rgb), "width": rgb.shape[1], "step": 3 * rgb.shape[1]}
    message_type, header = MESSAGE_TYPE_BY_TOPIC["scene_graph/image"], make_header(frame_id, stamp)
    image = make_message(message_type, header=header, encoding="rgb8", data=rgb.ravel(), **layout)
    return {"scene_graph/image": serialize_message(image)}


def serialize_cube_marker(scene_object: SceneObject, frame_id: str, stamp: int) -> bytes:
    """Return the serialized cube marker that answers a reference query in the challenge."""
    marker = _make_marker(
        make_header(frame_id, stamp), scene_object.label, scene_object.id, CUBE, (0, 0, 255), 1
    )
    marker.pose, marker.scale = (
        _make_pose(scene_object.box),
        _make_xyz("Vector3", np.maximum(scene_object.size, MIN_BOX_SIZE_M)),
    )
    return serialize_message(marker)


def _iter_markers(graph: SceneGraph, header: Any) -> Iterator[Any]:
    # Clears the markers of merged and removed objects. The namespace is empty because RViz would
    # otherwise clear only that namespace.
    yield make_message("visualization_msgs/msg/Marker", header=header, action=DELETE_ALL)
    for scene_object in graph.objects:
        yield _make_box_marker(
            header, "boxes", scene_object.id, scene_object.box, get_id_color(scene_object.id)
        )
    for room in graph.rooms:
        floor_box = room.as_object.box.with_z_range(*[room.as_object.box.bottom] * 2)
        yield _make_box_marker(header, "rooms", room.id, floor_box, ROOM_COLOR)
    yield from _iter_label_markers(graph, header)
    centers = {
        scene_object.id: _make_xyz("Point", scene_object.center) for scene_object in graph.objects
    }
    for marker_id, (predicate, color) in enumerate(RELATION_COLORS.items()):
        edges = [edge for edge in graph.relations if edge.predicate == predicate]
        if edges:
            # `near` connects almost all objects, so it has a namespace that can be hidden alone.
            namespace = "near" if predicate == "near" else "relations"
            marker = _make_marker(header, namespace, marker_id, LINE_LIST, color, 0.008)
            marker.points = [
                centers[object_id] for edge in edges for object_id in (edge.subject, edge.object)
            ]
            yield marker


def _make_box_marker(
    header: Any, namespace: str, marker_id: int, box: Box, color: tuple[int, ...]
) -> Any:
    marker = _make_marker(header, namespace, marker_id, LINE_LIST, color, 0.015)
    corners = [
        _make_xyz("Point", corner) for corner in Box((0, 0, 0), box.size).compute_corners().tolist()
    ]
    marker.pose, marker.points = _make_pose(box), [corners[i] for edge in BOX_EDGES for i in edge]
    return marker


def _iter_label_markers(graph: SceneGraph, header: Any) -> Iterator[Any]:
    """Yield the text markers, raised so that they do not overlap in the RViz config's view.

    A raised label gets a line to its box. One with no free row is in a namespace that is hidden.
    """
    objects = sorted(graph.objects, key=lambda scene_object: -scene_object.box.volume)
    labels = [("rooms", -room.id, room.as_object.box, room.label) for room in graph.rooms]
    labels += [("labels", item.id, item.box, f"{item.label} {item.id}") for item in objects]
    anchors = np.reshape([(*box.center[:2], box.top) for _, _, box, _ in labels], (-1, 3))
    depths, xs, zs = rotate_about_z(anchors, -VIEW_YAW_RAD).T / LINE_HEIGHT_M
    ys = zs * math.cos(VIEW_PITCH_RAD) - depths * math.sin(VIEW_PITCH_RAD)
    widths = [CHARACTER_WIDTH * len(text) for *_, text in labels]
    rows = assign_label_rows(zip(xs, ys, widths, strict=True), range(1, MAX_LABEL_ROW_COUNT + 1))
    leaders = _make_marker(header, "label_lines", 0, LINE_LIST, UNASSIGNED_COLOR, 0.004)
    leaders.points = []
    for (namespace, marker_id, _, text), anchor, y, row in zip(
        labels, anchors, ys, rows, strict=True
    ):
        row_offset = 1 if row is None else row - y
        position = anchor + np.array([0, 0, row_offset * LINE_HEIGHT_M / math.cos(VIEW_PITCH_RAD)])
        if row_offset > 1.5:
            leaders.points += [_make_xyz("Point", anchor), _make_xyz("Point", position)]
        namespace = f"crowded_{namespace}" if row is None else namespace
        marker = _make_marker(header, namespace, marker_id, TEXT, (255, 255, 255), TEXT_HEIGHT_M)
        marker.scale.x = TEXT_HEIGHT_M / 3  # the width of a space character
        marker.pose = _make_pose(Box(to_vector(position), (0, 0, 0)))
        marker.text = text.encode(errors="replace").decode()
        yield marker
    if leaders.points:
        yield leaders


def _make_marker(
    header: Any,
    namespace: str,
    marker_id: int,
    marker_type: int,
    color: tuple[int, ...],
    scale: float,
) -> Any:
    rgba = TYPESTORE.types["std_msgs/msg/ColorRGBA"](*(channel / 255 for channel in color), 1)
    style = {"type": marker_type, "scale": _make_xyz("Vector3", (scale,) * 3), "color": rgba}
    return make_message(
        "visualization_msgs/msg/Marker", header=header, ns=namespace, id=marker_id, **style
    )


def _make_pose(box: Box) -> Any:
    orientation = make_message(
        "geometry_msgs/msg/Quaternion", z=math.sin(box.yaw / 2), w=math.cos(box.yaw / 2)
    )
    return make_message(
        "geometry_msgs/msg/Pose", position=_make_xyz("Point", box.center), orientation=orientation
    )


def _make_xyz(type_name: str, values: Iterable[float]) -> Any:
    return TYPESTORE.types[f"geometry_msgs/msg/{type_name}"](*values)


@cache
def _get_default_fields(message_type: str) -> dict[str, Any]:
    """Return zero or empty values for all fields; a quaternion defaults to the identity."""
    fields: dict[str, Any] = {}
    field_definitions: Any = TYPESTORE.fielddefs[message_type][1]
    for name, (node_type, type_info) in field_definitions:
        if node_type == Nodetype.NAME:
            fields[name] = make_message(type_info)
        elif node_type == Nodetype.BASE:
            fields[name] = "" if type_info[0] == "string" else 0
        else:
            fields[name] = np.empty(0, np.uint8) if type_info[0][0] == Nodetype.BASE else []
    return fields | ({"w": 1.0} if message_type.endswith("Quaternion") else {})
