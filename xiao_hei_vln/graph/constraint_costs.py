"""Evaluates one constraint of a noun phrase on the nodes of a scene graph."""

import math
from collections.abc import Sequence
from typing import Literal

import numpy as np

from xiao_hei_vln.geometry.arrays import Bools, Floats, Ints
from xiao_hei_vln.geometry.boxes import Vector
from xiao_hei_vln.graph import box_distances
from xiao_hei_vln.graph.graph_index import FLOOR_CONTACT_M, GraphIndex
from xiao_hei_vln.graph.noun_resolution import SCENE_NOUNS, STRUCTURE_NOUNS, singularize_noun
from xiao_hei_vln.graph.query_lexer import COLORS, DIMENSIONS, EMPTY_WORDS
from xiao_hei_vln.graph.query_syntax import (
    ROBOT,
    Attribute,
    Comparison,
    Constraint,
    NounPhrase,
    RelationClause,
    Superlative,
)

NEAR_STRUCTURE_DISTANCE_M = 0.5
TOUCHING_DISTANCE_M = 0.2
MAX_DIRECTIONAL_GAP_M = 3.0  # "left of the table" is also near the table
_ROBOT_BOX_HEIGHT_M = 1e5  # the robot's pose has no z, so its distances are horizontal

# Queries use these interchangeably: a book is "on" or "in" a bookcase, a picture is "on" a wall.
_GRAPH_PREDICATES = {
    "on": ("on", "in", "hanging on", "in room"),
    "in": ("in", "on", "in room"),
    "hanging on": ("hanging on", "on"),
}
# The direction from the anchor, counterclockwise from the robot's line of sight to the anchor, and
# the half-width of the sector around it.
_SECTORS_DEGREES = {
    "left of": (90, 70),
    "right of": (-90, 70),
    "behind": (0, 55),
    "in front of": (180, 55),
}


class UndecidableError(Exception):
    """The graph lacks what a constraint needs. The message is a sentence for the user."""

    def __init__(
        self, reason: str, status: Literal["cannot tell", "not looked for"] = "cannot tell"
    ) -> None:
        super().__init__(reason)
        self.status = status


def get_structure_noun(phrase: NounPhrase) -> str:
    """Return "wall", "floor" or "ceiling" if `phrase` is just that word, or else ""."""
    noun = singularize_noun(phrase.noun)
    is_bare = noun in STRUCTURE_NOUNS and not phrase.constraints and phrase.object_id is None
    return noun.replace("ground", "floor") if is_bare else ""


def _to_costs(is_satisfied: Bools, costs: Floats | float = 0.0) -> Floats:
    return np.where(is_satisfied, costs, np.inf)


def _compute_ranking_distances(boxes: Floats, anchors: Floats) -> Floats:
    """Return center-to-box distances; 5% of the center distance breaks ties at contact."""
    distances = box_distances.compute_point_distances(boxes[:, :3], anchors)
    return distances + 0.05 * box_distances.compute_center_distances(boxes, anchors)


class ConstraintEvaluator:
    """Gives each node a cost for a constraint, which is infinite if the node fails it.

    `boxes` are those of `index`, followed by the robot at `pose`, whose row is `robot_index`.
    """

    def __init__(self, index: GraphIndex, pose: Vector | None) -> None:
        self._index, self._pose, self.robot_index = index, pose, len(index.nodes)
        x, y, yaw = pose or (0, 0, 0)
        z = np.median(index.boxes[:, 2]) if index.nodes else 0
        robot_box = np.array([x, y, z, 0, 0, _ROBOT_BOX_HEIGHT_M, yaw])
        self.boxes: Floats = np.vstack([index.boxes, robot_box])

    def get_pose(self) -> Vector:
        """Return the robot's pose. Raise UndecidableError if it is unknown."""
        if self._pose is None:
            raise UndecidableError("The robot's pose is unknown; give it as `at`.")
        return self._pose

    def compute_costs(
        self, constraint: Constraint, phrase: NounPhrase, indices: Ints, anchors: Sequence[Ints]
    ) -> Floats:
        """Return the cost of each of `indices` for `constraint`, ignoring its negation.

        `anchors` holds the node indices of each of `constraint.anchors`. Raises UndecidableError.
        """
        if ROBOT in constraint.anchors:
            self.get_pose()
        if isinstance(constraint, Attribute):
            costs = [self._judge_adjective(word, phrase, indices) for word in constraint.words]
            return np.min(costs, axis=0)
        if isinstance(constraint, Superlative):
            return self._rank_nodes(constraint, phrase.quantity or 1, indices, anchors)
        if isinstance(constraint, Comparison):
            return self._compare_nodes(constraint, indices, anchors)
        assert isinstance(constraint, RelationClause)
        noun = get_structure_noun(constraint.anchors[0])
        if noun and constraint.relation != "between" and not constraint.is_inverse:
            return self._relate_to_structure(constraint.relation, noun, indices)
        return self._relate_nodes(constraint, indices, anchors)

    def compute_distances(
        self,
        indices: Ints,
        anchor: NounPhrase,
        anchor_indices: Ints,
        compute_costs: box_distances.PairCost = box_distances.compute_gaps,
    ) -> tuple[Floats, Ints]:
        """Return the distance of each node to its nearest anchor, and that anchor's index or -1."""
        if not (noun := get_structure_noun(anchor)):
            return box_distances.find_best_anchors(
                self.boxes, indices, anchor_indices, compute_costs
            )
        distances = self._index.compute_structure_distances(noun, indices)
        if np.isnan(distances).all():
            raise UndecidableError(f"The graph has no {noun} and no room.", "not looked for")
        return np.nan_to_num(distances, nan=np.inf, posinf=np.inf), np.full(len(indices), -1)

    def _judge_adjective(self, word: str, phrase: NounPhrase, indices: Ints) -> Floats:
        if word in COLORS:
            colors = self._index.colors[indices]
            if (colors == "").any() and not (colors == COLORS[word]).any():
                raise UndecidableError("The graph does not record these objects' colors.")
            return _to_costs(colors == COLORS[word])
        # "big" splits at the geometric mean of the extremes, so "is it big" has no reference.
        if word in DIMENSIONS and (len(indices) > 1 or not phrase.members):
            dimension, sign = DIMENSIONS[word]
            magnitudes = self._index.get_magnitudes(dimension, indices).clip(1e-3)
            threshold = math.sqrt(magnitudes.min() * magnitudes.max())
            return _to_costs(sign * (magnitudes - threshold) > -1e-9, -sign * magnitudes)
        if word in (*EMPTY_WORDS, "occupied"):
            labels = {self._index.nodes[index].label: index for index in indices.tolist()}
            # The contents of a container, such as a bottle, are not observed.
            if all(
                index >= self._index.object_count
                or any(definition.holds for definition in self._index.get_definitions(index))
                for index in labels.values()
            ):
                supports = self._index.get_edges(_GRAPH_PREDICATES["in"])[:, 1]
                return _to_costs(np.isin(indices, supports) == (word == "occupied"))
        raise UndecidableError(f"The graph does not record what is {word!r}.")

    def _rank_nodes(
        self, superlative: Superlative, count: int, indices: Ints, anchors: Sequence[Ints]
    ) -> Floats:
        if superlative.measure == "distance":
            values, _ = self.compute_distances(
                indices, superlative.anchors[0], anchors[0], _compute_ranking_distances
            )
        elif superlative.measure == "bearing":
            values = self._compute_bearings(indices)
        elif superlative.measure == "count":
            _, counts = self._follow_edges(_GRAPH_PREDICATES["on"], True, indices, anchors[0])
            return _to_costs(counts == max(counts.max(), 1))
        else:
            values = self._index.get_magnitudes(superlative.measure, indices)
        ranked = np.flatnonzero(np.isfinite(values))
        ranked = ranked[np.argsort(-superlative.sign * values[ranked], kind="stable")]
        ranked = ranked[superlative.rank - 1 :][:count]
        costs = np.full(len(indices), np.inf)
        costs[ranked] = range(len(ranked))
        return costs

    def _compute_bearings(self, indices: Ints) -> Floats:
        """Return the bearings of nodes, positive to the left, as the robot turns to face them."""
        x, y, yaw = self.get_pose()
        offsets = self.boxes[indices, 0] - x + 1j * (self.boxes[indices, 1] - y)
        bearings = np.angle(offsets * np.exp(-1j * np.angle(np.exp(1j * np.angle(offsets)).sum())))
        # Nodes that surround the robot have no mean direction.
        return bearings if np.ptp(bearings) < math.pi else np.angle(offsets * np.exp(-1j * yaw))

    def _compare_nodes(
        self, comparison: Comparison, indices: Ints, anchors: Sequence[Ints]
    ) -> Floats:
        sign, limit = comparison.sign, comparison.limit
        if comparison.measure == "distance" and limit is not None:
            distances, _ = self.compute_distances(indices, comparison.anchors[0], anchors[0])
            return _to_costs((distances <= limit) == (sign < 0), distances)
        values = sign * self._index.get_magnitudes(comparison.measure, indices)
        if limit is not None:
            return _to_costs(values > sign * limit, -values)
        if self.robot_index in anchors[0]:
            raise UndecidableError("The graph does not record the robot's size.")
        references = sign * self._index.get_magnitudes(comparison.measure, anchors[0])
        return _to_costs(values > (references.max() if len(references) else np.inf), -values)

    def _relate_to_structure(self, relation: str, noun: str, indices: Ints) -> Floats:
        if relation in ("on", "in", "hanging on"):
            return _to_costs(self._index.is_on_structure(noun, indices))
        distances, _ = self.compute_distances(indices, NounPhrase(noun), indices[:0])
        if (relation, noun) in (("above", "floor"), ("below", "ceiling")):
            return _to_costs(distances > FLOOR_CONTACT_M)
        if relation not in ("near", "touching"):
            raise UndecidableError(f"The graph does not record what is {relation} the {noun}.")
        limit = NEAR_STRUCTURE_DISTANCE_M if relation == "near" else TOUCHING_DISTANCE_M
        return _to_costs(distances <= limit, distances)

    def _relate_nodes(
        self, clause: RelationClause, indices: Ints, anchors: Sequence[Ints]
    ) -> Floats:
        relation, anchor = clause.relation, clause.anchors[0]
        if relation in ("in", "on") and not (anchor.constraints or clause.is_inverse):
            if (anchor.determiner, anchor.noun) == ("this", "room") and len(self._index.rooms) > 1:
                anchors = [np.array([self.find_robot_room()])]
            elif anchor.noun in SCENE_NOUNS and anchor.object_id is None:
                return np.zeros(len(indices))
        if not all(map(len, anchors)):
            if any(map(get_structure_noun, clause.anchors)):
                raise UndecidableError("The graph has no box for a wall.", "not looked for")
            return np.full(len(indices), np.inf)
        if relation == "same as":
            return _to_costs(np.isin(indices, anchors[0]))
        if relation == "between":
            return box_distances.compute_between_costs(self.boxes, indices, anchors[0], anchors[-1])
        if relation in _SECTORS_DEGREES:
            return self._relate_by_direction(clause, indices, anchors[0])
        if relation == "touching":
            gaps, _ = self.compute_distances(indices, anchor, anchors[0])
            return _to_costs(gaps <= TOUCHING_DISTANCE_M, gaps)
        if relation == "facing":
            raise UndecidableError("The graph does not record which way an object faces.")
        costs, counts = self._follow_edges(
            _GRAPH_PREDICATES.get(relation, (relation,)), clause.is_inverse, indices, anchors[0]
        )
        if anchor.quantity_sign < 0:
            return _to_costs(counts <= (anchor.quantity or 0))
        return _to_costs(counts >= (anchor.quantity or 1), costs)

    def find_robot_room(self) -> int:
        """Return the node index of the room that contains the robot, or else of the nearest."""
        self.get_pose()
        rooms = self.boxes[self._index.object_count :][: len(self._index.rooms)]
        if not len(rooms):
            raise UndecidableError("The graph has no rooms.", "not looked for")
        distances = _compute_ranking_distances(self.boxes[[self.robot_index]], rooms)
        return self._index.object_count + int(distances.argmin())

    def _follow_edges(
        self, predicates: Sequence[str], is_inverse: bool, indices: Ints, anchor_indices: Ints
    ) -> tuple[Floats, Ints]:
        """Return each node's center distance to its nearest related anchor, and their number."""
        edges = self._index.get_edges(predicates)[:, :: -1 if is_inverse else 1]
        subjects, anchors = edges[np.isin(edges[:, 1], anchor_indices)].T
        costs = np.full(len(self.boxes), np.inf)
        distances = box_distances.compute_center_distances(
            self.boxes[subjects], self.boxes[anchors]
        )
        np.minimum.at(costs, subjects, distances)
        return costs[indices], np.bincount(subjects, minlength=len(costs))[indices]

    def _relate_by_direction(
        self, clause: RelationClause, indices: Ints, anchor_indices: Ints
    ) -> Floats:
        """Return the gap to an anchor that the node is left of, right of, behind or in front of."""
        x, y, yaw = self.get_pose()
        direction, half_width = np.radians(_SECTORS_DEGREES[clause.relation])
        is_robot = clause.anchors[0] == ROBOT
        max_gap = np.inf if is_robot else MAX_DIRECTIONAL_GAP_M

        def compute_costs(boxes: Floats, anchors: Floats) -> Floats:
            if clause.is_inverse:
                boxes, anchors = anchors, boxes
            sight_lines = np.arctan2(anchors[:, 1] - y, anchors[:, 0] - x)
            if is_robot:  # its front is away from the viewer, and its left is the viewer's
                sight_lines[:] = yaw + math.pi * (clause.relation in ("behind", "in front of"))
            bearings = np.arctan2(boxes[:, 1] - anchors[:, 1], boxes[:, 0] - anchors[:, 0])
            is_in_sector = np.cos(bearings - sight_lines - direction) > math.cos(half_width)
            # What is on, in or under the anchor is not beside it.
            is_outside = box_distances.compute_point_distances(boxes[:, :2], anchors) > 0
            gaps = box_distances.compute_gaps(boxes, anchors)
            return _to_costs(is_in_sector & is_outside & (gaps <= max_gap), gaps)

        costs, anchors = box_distances.find_best_anchors(
            self.boxes, indices, anchor_indices, compute_costs, max_gap
        )
        if not self._index.graph.rooms:
            return costs
        rooms = np.append(self._index.room_indices, self.find_robot_room())
        return _to_costs(rooms[indices] == rooms[anchors], costs)
