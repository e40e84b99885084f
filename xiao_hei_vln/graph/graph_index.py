"""A scene graph as arrays, with the walls, floor and ceiling that it implies."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from xiao_hei_vln.geometry.arrays import Bools, Floats, Ints
from xiao_hei_vln.geometry.boxes import to_vector
from xiao_hei_vln.graph import box_distances
from xiao_hei_vln.graph.embedding_search import EmbeddingSearch
from xiao_hei_vln.graph.model import Room, SceneGraph
from xiao_hei_vln.graph.noun_resolution import NounResolver
from xiao_hei_vln.graph.query_lexer import COLORS
from xiao_hei_vln.graph.query_syntax import Measure
from xiao_hei_vln.graph.room_classification import MIN_ROOM_SCORE, compute_room_scores
from xiao_hei_vln.vocabulary.classes import ClassDefinition, Vocabulary

FLOOR_CONTACT_M = 0.1
WALL_CONTACT_M = 0.2
CEILING_CONTACT_M = 0.3
MIN_MOUNTING_HEIGHT_M = 0.3  # of the bottom of an object that is on a wall
MIN_CEILING_HEIGHT_M = 2.0


class GraphIndex:
    """`nodes` lists the objects, rooms and locations of `graph`. Every array is indexed like it."""

    def __init__(
        self, graph: SceneGraph, vocabulary: Vocabulary, search: EmbeddingSearch | None
    ) -> None:
        self.graph, self._vocabulary, self.object_count = graph, vocabulary, len(graph.objects)
        object_boxes = box_distances.pack_boxes(graph.objects)
        self.rooms = graph.rooms or _infer_single_room(graph, object_boxes)
        self.nodes = (*graph.objects, *(room.as_object for room in self.rooms + graph.locations))
        self.boxes = np.vstack(
            [object_boxes, box_distances.pack_boxes(self.rooms + graph.locations)]
        )
        self.bottoms = self.boxes[:, 2] - self.boxes[:, 5] / 2
        self.index_by_id = {node.id: index for index, node in enumerate(self.nodes)}
        self.nouns = NounResolver(graph, self.nodes, vocabulary, search)

    def create_index_of(self, graph: SceneGraph) -> "GraphIndex":
        """Return the index of another `graph`, with this vocabulary and no embedding search."""
        return GraphIndex(graph, self._vocabulary, None)

    @cached_property
    def colors(self) -> NDArray[np.str_]:
        """The basic color name of each node; "" where it is unknown."""
        return np.array([COLORS.get(node.color or "", node.color or "") for node in self.nodes])

    @cached_property
    def room_indices(self) -> Ints:
        """The node index of each object's room, or -1."""
        room_indices = np.full(len(self.nodes), -1)
        for room_index, room in enumerate(self.rooms, self.object_count):
            room_indices[[self.index_by_id[object_id] for object_id in room.objects]] = room_index
        return room_indices

    @cached_property
    def is_structure(self) -> Bools:
        """True for the walls, floors and ceilings of an object list."""
        nouns = ("wall", "floor", "ceiling")
        return np.isin(range(len(self.nodes)), np.hstack([*map(self._get_structure, nouns)]))

    @cached_property
    def _edges_by_predicate(self) -> dict[str, Ints]:
        edges: dict[str, list[int]] = defaultdict(list)
        index_by_id = self.index_by_id
        for relation in self.graph.relations:
            edges[relation.predicate] += index_by_id[relation.subject], index_by_id[relation.object]
        arrays = {name: np.reshape(values, (-1, 2)) for name, values in edges.items()}
        if "near" in arrays:
            arrays["near"] = np.vstack([arrays["near"], arrays["near"][:, ::-1]])
        members = np.flatnonzero(self.room_indices >= 0)
        return {**arrays, "in room": np.column_stack([members, self.room_indices[members]])}

    def get_edges(self, predicates: Sequence[str]) -> Ints:
        """Return the (subject, anchor) node indices of all `predicates`; "in room" is one."""
        no_edges = np.empty((0, 2), int)
        return np.vstack([self._edges_by_predicate.get(name, no_edges) for name in predicates])

    def get_magnitudes(self, measure: Measure, indices: Ints) -> Floats:
        """Return the dimension `measure` of the nodes at `indices`."""
        sizes = self.boxes[indices, 3:6]
        if measure == "elevation":
            return self.boxes[indices, 2] - self._floor_heights[indices]
        if measure == "size":
            return np.sort(sizes)[:, 1:].prod(axis=1)
        return (
            sizes[:, 2]
            if measure == "height"
            else np.sort(sizes[:, :2])[:, int(measure == "length")]
        )

    def get_definitions(self, index: int) -> list[ClassDefinition]:
        """Return the vocabulary's definitions of the class of a node and of its ancestors."""
        nouns = sorted(self.nouns.expand_label(self.nodes[index].label), key=len, reverse=True)
        classes = filter(None, map(self._vocabulary.find_class, nouns))
        return [self._vocabulary.definitions[object_class.label] for object_class in classes]

    def compute_structure_distances(self, noun: str, indices: Ints) -> Floats:
        """Return the distance of each node to the "wall", "floor" or "ceiling"; NaN if unknown.

        These are the graph's objects of that name, or else the faces of the node's room.
        """
        if noun == "floor":
            return self.bottoms[indices] - self._floor_heights[indices]
        if len(structure := self._get_structure(noun)):
            if noun == "wall":  # a box that is over 1 m thick encloses a room
                structure = structure[self.boxes[structure, 3:5].min(axis=1) < 1]
            return box_distances.find_best_anchors(
                self.boxes, indices, structure, box_distances.compute_gaps
            )[0]
        boxes, rooms = self.boxes[indices], self.boxes[self.room_indices[indices]]
        if noun == "wall":
            corners = box_distances.sample_footprints(boxes)
            distances = -np.max(box_distances.compute_axis_offsets(corners, rooms), axis=(0, 1))
        else:
            distances = rooms[:, 2] + rooms[:, 5] / 2 - boxes[:, 2] - boxes[:, 5] / 2
        has_room = (self.room_indices[indices] >= 0) & bool(self.graph.rooms)
        return np.where(has_room, distances.clip(0), np.nan)

    def is_on_structure(self, noun: str, indices: Ints) -> Bools:
        """Return whether each node rests on the "floor", or is mounted on a "wall" or "ceiling"."""
        heights = self.compute_structure_distances("floor", indices)
        if noun == "floor":
            return (heights < FLOOR_CONTACT_M) & ~self.is_structure[indices]
        labels = [self.nodes[index].label for index in indices]
        supports_by_label = {
            label: next((item.rests for item in self.get_definitions(index) if item.rests), ())
            for label, index in dict(zip(labels, indices.tolist(), strict=True)).items()
        }

        def can_rest_on(support: str) -> Bools:
            return np.array([support in supports_by_label[label] for label in labels], bool)

        is_mounted = ~np.isin(indices, self.get_edges(("on", "in"))[:, 0])
        is_mounted &= (heights > MIN_MOUNTING_HEIGHT_M) & ~self.is_structure[indices]
        wall_distances = self.compute_structure_distances("wall", indices)
        is_on_ceiling = (heights + self.boxes[indices, 5] > MIN_CEILING_HEIGHT_M) & np.where(
            can_rest_on("wall"),
            can_rest_on("ceiling") & (wall_distances > WALL_CONTACT_M),
            can_rest_on("ceiling")
            | (self.compute_structure_distances("ceiling", indices) < CEILING_CONTACT_M),
        )
        if noun == "ceiling":
            return is_mounted & is_on_ceiling
        return (
            is_mounted & ~is_on_ceiling & (can_rest_on("wall") | (wall_distances < WALL_CONTACT_M))
        )

    def _get_structure(self, noun: str) -> Ints:
        return np.array(self.nouns.get_label_indices(noun), int)

    @cached_property
    def _floor_heights(self) -> Floats:
        """The z of the floor under each node: a floor object's, its room's, or an estimate."""
        object_bottoms = self.bottoms[: self.object_count]
        estimate = np.percentile(object_bottoms, 10) if self.object_count else 0.0
        heights = np.full(len(self.nodes), estimate)
        if self.graph.rooms:
            heights = np.where(self.room_indices >= 0, self.bottoms[self.room_indices], heights)

        def compute_drops(boxes: Floats, floors: Floats) -> Floats:
            drops = boxes[:, 2] - floors[:, 2]
            is_over = box_distances.compute_point_distances(boxes[:, :2], floors) < 0.3
            return np.where(is_over & (drops > 0), drops, np.inf)

        _, floors = box_distances.find_best_anchors(
            self.boxes, np.arange(len(self.nodes)), self._get_structure("floor"), compute_drops
        )
        return np.where(floors >= 0, self.bottoms[floors] + self.boxes[floors, 5], heights)


def _infer_single_room(graph: SceneGraph, boxes: Floats) -> tuple[Room, ...]:
    """Return one room that contains all objects if one room type dominates, or else none."""
    (label, best_score), (_, second_score), *_ = compute_room_scores(
        scene_object.label for scene_object in graph.objects
    )
    if best_score < max(MIN_ROOM_SCORE, 1.8 * second_score):
        return ()
    corners = box_distances.sample_footprints(boxes).reshape(-1, 2)
    min_corner = np.append(corners.min(axis=0), np.min(boxes[:, 2] - boxes[:, 5] / 2))
    max_corner = np.append(corners.max(axis=0), np.max(boxes[:, 2] + boxes[:, 5] / 2))
    object_ids = tuple(scene_object.id for scene_object in graph.objects)
    center, size = to_vector((min_corner + max_corner) / 2), to_vector(max_corner - min_corner)
    return (Room(min(*object_ids, 0) - 1, label, center, size, 0.0, object_ids),)
