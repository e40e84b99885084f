"""The graph as CSV and as GraphML."""

import csv
import io
import re
from typing import Any

import networkx as nx

from xiao_hei_vln.graph.model import SceneGraph, SceneObject

BOX_COLUMNS = ("cx", "cy", "cz", "length", "width", "height", "yaw")
APPROACH_COLUMNS = ("approach_x", "approach_y", "approach_yaw")
CSV_COLUMNS = ["id", *BOX_COLUMNS, "label", "score", "color", "room_id", "room"]
CSV_COLUMNS += [*APPROACH_COLUMNS, "frame_id"]
_FORMULA_PATTERN = re.compile(r"\s*[=+\-@]|[\t\r]")
_INVALID_XML_PATTERN = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def serialize_csv(graph: SceneGraph) -> bytes:
    """Return one row for each object. Text that a spreadsheet would evaluate gets a leading `'`."""
    room_by_object = {object_id: room for room in graph.rooms for object_id in room.objects}
    buffer = io.StringIO()
    writer = csv.DictWriter(buffer, CSV_COLUMNS)
    writer.writeheader()
    for scene_object in graph.objects:
        row = {"id": scene_object.id, "frame_id": graph.frame_id, **_get_fields(scene_object)}
        if room := room_by_object.get(scene_object.id):
            row |= {"room_id": room.id, "room": room.label}
        writer.writerow(
            {
                key: f"'{value}"
                if isinstance(value, str) and _FORMULA_PATTERN.match(value)
                else value
                for key, value in row.items()
            }
        )
    return buffer.getvalue().encode(errors="replace")


def serialize_graphml(graph: SceneGraph) -> bytes:
    """Return a node for each object and room, and an edge for each relation and room member."""
    network = nx.MultiDiGraph(frame_id=_make_valid_xml(graph.frame_id))
    rooms = [room.as_object for room in graph.rooms]
    for kind, nodes in (("object", graph.objects), ("room", rooms)):
        for node in nodes:
            fields = {key: _make_valid_xml(value) for key, value in _get_fields(node).items()}
            network.add_node(node.id, kind=kind, **fields)
    edges = [(edge.subject, edge.object, str(edge.predicate)) for edge in graph.relations]
    edges += [(object_id, room.id, "in") for room in graph.rooms for object_id in room.objects]
    # GraphML requires edge ids that are unique in the whole file.
    for index, (subject_id, object_id, predicate) in enumerate(edges):
        network.add_edge(subject_id, object_id, f"e{index}", predicate=predicate)
    nx.write_graphml_xml(network, buffer := io.BytesIO(), named_key_ids=True)
    return buffer.getvalue()


def _get_fields(node: SceneObject) -> dict[str, Any]:
    """Return the columns of `node` that have a value."""
    box_values = map(float, (*node.center, *node.size, node.yaw))
    return {
        "label": node.label,
        "score": float(node.score),
        **dict(zip(BOX_COLUMNS, box_values, strict=True)),
        **dict(zip(APPROACH_COLUMNS, map(float, node.approach or ()), strict=False)),
        **({"color": node.color} if node.color else {}),
    }


def _make_valid_xml(value: Any) -> Any:
    return _INVALID_XML_PATTERN.sub("\ufffd", value) if isinstance(value, str) else value
