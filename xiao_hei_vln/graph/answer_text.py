"""Words the answer to a question, and gives its value where that is not a list of objects."""

from collections.abc import Sequence

import numpy as np

from xiao_hei_vln.graph import box_distances
from xiao_hei_vln.graph.constraint_costs import ConstraintEvaluator, UndecidableError
from xiao_hei_vln.graph.graph_index import GraphIndex
from xiao_hei_vln.graph.query_syntax import Dimension, NounPhrase

MAX_LISTED_COUNT = 5
_DIMENSION_ADJECTIVES = {"height": "tall", "length": "long", "width": "deep"}

Value = bool | int | float | str | list[float] | None


def name_node(index: GraphIndex, node_index: int) -> str:
    """Return "pillow 12" for an object, "the kitchen" for a room, or "the robot"."""
    if node_index >= len(index.nodes):
        return "the robot"
    node = index.nodes[node_index]
    return f"{node.label} {node.id}" if node_index < index.object_count else f"the {node.label}"


def join_items(items: Sequence[str], total_count: int, separator: str = ", ") -> str:
    """Return `items` as a list in words, which mentions the rest of `total_count`."""
    items = [*items, *[f"{total_count - len(items)} more"] * (total_count > len(items))]
    return " and ".join(filter(None, (separator.join(items[:-1]), *items[-1:])))


def list_nodes(index: GraphIndex, indices: Sequence[int]) -> str:
    """Return the names of the first `MAX_LISTED_COUNT` of `indices` as a list in words."""
    return join_items([name_node(index, i) for i in indices[:MAX_LISTED_COUNT]], len(indices))


def make_sentence(text: str) -> str:
    """Return `text` with a capital and a full stop."""
    return f"{text[:1].upper()}{text[1:]}."


def describe_location(index: GraphIndex, node_index: int) -> str:
    """Return the support or the nearest neighbor of a node, its room and its position."""
    parts: list[str] = []
    for predicate in ("on", "in", "hanging on", "near"):
        edges = index.get_edges([predicate])
        anchors = edges[edges[:, 0] == node_index, 1]
        anchors = anchors[~index.is_structure[anchors]]
        if predicate == "near":  # a much smaller neighbor is no landmark
            volumes = index.boxes[[node_index, *anchors], 3:6].prod(axis=1)
            anchors = anchors[volumes[1:] > volumes[0] / 4]
        if len(anchors) and not parts:
            gaps = box_distances.compute_gaps(
                index.boxes[[node_index] * len(anchors)], index.boxes[anchors]
            )
            parts.append(f"{predicate} {name_node(index, anchors[gaps.argmin()])}")
    if (room_index := index.room_indices[node_index]) >= 0:
        parts.append(f"in {name_node(index, room_index)}")
    x, y, z = index.nodes[node_index].center
    return " ".join([name_node(index, node_index), "is", *parts, f"at ({x:.2f}, {y:.2f}, {z:.2f})"])


def describe_color(index: GraphIndex, node_index: int) -> tuple[str, Value]:
    """Return the color of a node in words and as a value. Raise UndecidableError if unknown."""
    if not (color := index.nodes[node_index].color):
        raise UndecidableError(f"The graph has no color for {name_node(index, node_index)}.")
    return f"{name_node(index, node_index)} is {color}", color


def describe_dimension(
    index: GraphIndex, node_index: int, dimension: Dimension
) -> tuple[str, Value]:
    """Return `dimension` of a node in words and in meters; "size" gives all three sides."""
    name, node = name_node(index, node_index), index.nodes[node_index]
    if dimension == "size":
        length, width, height = node.box.to_canonical().size
        return f"{name} is {length:.2f} x {width:.2f} m, and {height:.2f} m tall", [
            length,
            width,
            height,
        ]
    if dimension == "elevation":
        (bottom,) = index.compute_structure_distances("floor", np.array([node_index])).clip(0)
        top = round(float(bottom + node.size[2]), 3)
        return f"{name} reaches from {bottom:.2f} to {top:.2f} m above the floor", top
    value = float(index.get_magnitudes(dimension, np.array([node_index]))[0])
    return f"{name} is {value:.2f} m {_DIMENSION_ADJECTIVES[dimension]}", value


def describe_distance(
    index: GraphIndex,
    evaluator: ConstraintEvaluator,
    indices: Sequence[int],
    anchor: NounPhrase,
    anchor_indices: Sequence[int],
) -> tuple[str, Value, list[int]]:
    """Return the gap of the nearest pair of a node and an anchor: text, meters and the pair."""
    gaps, anchors = evaluator.compute_distances(
        np.array(indices), anchor, np.array(anchor_indices, int)
    )
    if not np.isfinite(gap := float(gaps.min())):
        return "", None, []
    node_index, anchor_index = indices[int(gaps.argmin())], int(anchors[gaps.argmin()])
    text = f"{name_node(index, node_index)} is {max(gap, 0):.2f} m from "
    if anchor_index < 0:
        return f"{text}the {anchor.noun}", round(max(gap, 0), 3), [node_index]
    offset = evaluator.boxes[node_index, :3] - evaluator.boxes[anchor_index, :3]
    is_robot = anchor_index == evaluator.robot_index
    center_distance = np.linalg.norm(offset[:2] if is_robot else offset)
    text += f"{name_node(index, anchor_index)} ({center_distance:.2f} m between centers)"
    return text, round(gap, 3), [node_index, *[anchor_index] * (not is_robot)]
