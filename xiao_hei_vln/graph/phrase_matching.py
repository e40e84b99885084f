"""Finds the nodes of a scene graph that a noun phrase describes."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np
from scipy.spatial import KDTree

from xiao_hei_vln.geometry.arrays import Floats, Ints
from xiao_hei_vln.geometry.boxes import Vector
from xiao_hei_vln.graph.answer_text import Value
from xiao_hei_vln.graph.constraint_costs import (
    ConstraintEvaluator,
    UndecidableError,
    get_structure_noun,
)
from xiao_hei_vln.graph.graph_index import GraphIndex
from xiao_hei_vln.graph.model import Event
from xiao_hei_vln.graph.noun_resolution import WILDCARD_NOUNS, singularize_noun
from xiao_hei_vln.graph.query_lexer import COLORS, DIMENSIONS
from xiao_hei_vln.graph.query_syntax import (
    ROBOT,
    Attribute,
    Constraint,
    NounPhrase,
    RelationClause,
    Superlative,
)

Status = Literal["found", "uncertain", "none", "not looked for", "cannot tell"]

# Lighting shifts these colors into each other.
_SIMILAR_COLORS = {"black": ["gray"], "white": ["beige"], "beige": ["white"]}
_SIMILAR_COLORS |= {"gray": ["white", "black"]}


@dataclass(frozen=True)
class Caveat:
    """Why a match is not simply `found` or `none`. `reason` is a sentence for the user."""

    status: Status
    reason: str


@dataclass(frozen=True, eq=False)
class Match:
    """The node `indices` that fit a phrase, with their `costs`; lower is better."""

    indices: Ints
    costs: Floats
    caveats: tuple[Caveat, ...] = ()
    redundant_count: int = 0  # superlatives that had fewer than two nodes to rank

    def add_costs(self, costs: Floats) -> "Match":
        """Return the match with `costs` added, less the nodes whose cost is infinite."""
        is_kept = np.isfinite(costs)
        return replace(self, indices=self.indices[is_kept], costs=(self.costs + costs)[is_kept])

    def add_caveat(self, status: Status, reason: str) -> "Match":
        """Return the match with one more caveat."""
        return replace(self, caveats=(*self.caveats, Caveat(status, reason)))

    def inherit_caveats(self, others: Sequence["Match"]) -> "Match":
        """Return the match with the caveats and the redundant superlatives of `others`."""
        return replace(
            self,
            caveats=tuple(dict.fromkeys(sum((o.caveats for o in others), self.caveats))),
            redundant_count=self.redundant_count + sum(o.redundant_count for o in others),
        )


@dataclass(frozen=True)
class Resolution:
    """The nodes that a phrase refers to, best first, and the status of the match."""

    phrase: NounPhrase
    status: Status
    indices: list[int] = field(default_factory=list)  # empty unless "found" or "uncertain"
    guess_indices: list[int] = field(default_factory=list)
    text: str = ""  # the reason for the status; for a question, the whole answer
    value: Value = None
    events: Sequence[Event] = ()  # newest first, for a question about the history


class PhraseMatcher:
    """Matches phrases from the robot's `pose`, and caches the result of each nested phrase.

    `relaxed_noun` also matches the objects that have it as a runner-up label. If `is_lenient`, a
    noun also matches similar objects, and a constraint that nothing satisfies is skipped.
    """

    def __init__(
        self,
        index: GraphIndex,
        pose: Vector | None,
        relaxed_noun: str = "",
        is_lenient: bool = False,
    ) -> None:
        self._index, self._relaxed_noun, self._is_lenient = index, relaxed_noun, is_lenient
        self.evaluator = ConstraintEvaluator(index, pose)
        self._match_by_phrase: dict[NounPhrase, Match] = {}

    def match_phrase(self, phrase: NounPhrase) -> Match:
        """Return the nodes that match `phrase`."""
        if phrase not in self._match_by_phrase:
            match = self._match_head(phrase)
            constraints = [_convert_side_clause(item, phrase) for item in phrase.constraints]
            noun, unknown_words = self._index.nouns.find_known_noun(phrase.noun)
            if noun and self._index.nouns.is_room_name(unknown_words):  # "the kitchen table"
                constraints.append(RelationClause("in", anchors=(NounPhrase(unknown_words),)))
            elif noun and unknown_words and phrase != ROBOT:
                constraints.append(Attribute((unknown_words,)))
            for constraint in sorted(constraints, key=_get_evaluation_order):
                if len(match.indices):
                    match = self._apply_constraint(match, constraint, phrase)
            self._match_by_phrase[phrase] = self._apply_quantity(match, phrase)
        return self._match_by_phrase[phrase]

    def match_anchor(self, phrase: NounPhrase) -> Match:
        """Return all candidates for the anchor `phrase`; the relation picks "the two" of them."""
        if any(isinstance(constraint, Superlative) for constraint in phrase.constraints):
            return self.match_phrase(phrase)
        return self.match_phrase(replace(phrase, quantity=None))

    def _match_head(self, phrase: NounPhrase) -> Match:
        if phrase.members:
            members = [self.match_phrase(member) for member in phrase.members]
            all_indices = np.hstack([member.indices for member in members])
            indices, positions = np.unique(all_indices, return_index=True)
            costs = np.hstack([member.costs for member in members])[positions]
            return Match(indices, costs).inherit_caveats(members)
        if phrase == ROBOT:
            return Match(np.array([self.evaluator.robot_index]), np.zeros(1))
        if get_structure_noun(phrase):
            indices = np.array(self._index.nouns.get_label_indices(get_structure_noun(phrase)), int)
            return Match(indices, np.zeros(len(indices)))
        noun = self._index.nouns.resolve_noun(phrase.noun)
        candidates = noun.node_indices
        if self._is_lenient and (noun.unknown_words or not candidates):
            candidates = noun.similar_indices or candidates
        alternatives = noun.alternative_indices if phrase.noun == self._relaxed_noun else ()
        indices = np.array([*candidates, *alternatives], int)
        match = Match(indices, (np.arange(len(indices)) >= len(candidates)).astype(float))
        if alternatives:
            match = match.add_caveat("uncertain", f"'{noun.resolved_noun}' is a runner-up name.")
        if noun.is_retrieved:
            match = match.add_caveat("uncertain", f"'{noun.query_noun}' is matched by appearance.")
        if phrase.object_id is not None:
            object_id = self._index.graph.merged.get(phrase.object_id, phrase.object_id)
            node_index = self._index.index_by_id.get(object_id, -1)
            return match.add_costs(np.where(indices == node_index, 0, np.inf))
        if noun.resolved_noun in WILDCARD_NOUNS:
            return match.add_costs(np.where(self._index.is_structure[indices], np.inf, 0))
        return match

    def _apply_constraint(self, match: Match, constraint: Constraint, phrase: NounPhrase) -> Match:
        anchors = [self.match_anchor(anchor) for anchor in constraint.anchors]
        match = match.inherit_caveats(anchors)
        if isinstance(constraint, Superlative) and len(match.indices) < 2:
            match = replace(match, redundant_count=match.redundant_count + 1)
        try:
            costs = self.evaluator.compute_costs(
                constraint, phrase, match.indices, [anchor.indices for anchor in anchors]
            )
        except UndecidableError as error:
            return match.add_caveat(error.status, str(error))
        if constraint.is_negated:
            costs = np.where(np.isfinite(costs), np.inf, 0)
        elif isinstance(constraint, Superlative):
            match = replace(match, costs=np.zeros(len(costs)))
        result = match.add_costs(costs)
        if len(result.indices):
            return result
        if isinstance(constraint, Attribute) and not constraint.is_negated:
            colors = [
                c for w in constraint.words for c in _SIMILAR_COLORS.get(COLORS.get(w, ""), ())
            ]
            if (is_similar := np.isin(self._index.colors[match.indices], colors)).any():
                result = match.add_costs(np.where(is_similar, 0, np.inf))
                return result.add_caveat("uncertain", f"Only a color similar to {constraint} fits.")
        return match if self._is_lenient else result

    def _apply_quantity(self, match: Match, phrase: NounPhrase) -> Match:
        """Keep `phrase.quantity` nodes: the best if they are ranked, or else the tightest group."""
        quantity = phrase.quantity
        if not quantity or phrase.quantity_sign or len(match.indices) == quantity:
            return match
        if len(match.indices) < quantity:
            return match if self._is_lenient else match.add_costs(np.full(len(match.costs), np.inf))
        centers = self._index.boxes[match.indices, :3]
        tree = KDTree(centers)
        seed = np.lexsort((match.costs, tree.query(centers, [min(quantity, 16)])[0][:, 0]))[0]
        costs = np.full(len(centers), np.inf)
        costs[tree.query(centers[seed], quantity)[1]] = 0
        return match.add_costs(costs)

    def select_reading(self, phrases: Sequence[NounPhrase]) -> int:
        """Return the position in `phrases` of the first reading that the graph satisfies."""
        keys = []
        for position, phrase in enumerate(phrases):
            match = self.match_phrase(phrase)
            # A superlative implies several candidates, so a redundant one makes a reading unlikely.
            keys.append((not len(match.indices), match.redundant_count, position))
            if keys[-1][:2] == (False, 0):
                break
        return min(keys)[2]


def _convert_side_clause(constraint: Constraint, phrase: NounPhrase) -> Constraint:
    """Read "the pillow on the left" as the leftmost, and "the pillows" as those on my left."""
    if not (isinstance(constraint, RelationClause) and constraint.relation.startswith("on the ")):
        return constraint
    relation, head = constraint.relation.removeprefix("on the "), (*phrase.members, phrase)[0]
    if head.noun != "object" and head.noun == singularize_noun(head.noun):
        return Superlative(
            "bearing", 1 if "left" in relation else -1, is_negated=constraint.is_negated
        )
    return replace(constraint, relation=relation)


def _get_evaluation_order(constraint: Constraint) -> int:
    """Order colors and clauses first, then what the graph may not judge, then rankings."""
    if isinstance(constraint, Attribute):
        return 0 if constraint.words[0] in COLORS else 3 if constraint.words[0] in DIMENSIONS else 2
    return 4 if isinstance(constraint, Superlative) else 1
