"""Evaluates the readings of a question, and decides the answer's status."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import TypeVar

import numpy as np

from xiao_hei_vln.geometry.boxes import Vector
from xiao_hei_vln.graph import answer_text
from xiao_hei_vln.graph.answer_text import Value, make_sentence
from xiao_hei_vln.graph.constraint_costs import UndecidableError, get_structure_noun
from xiao_hei_vln.graph.graph_index import GraphIndex
from xiao_hei_vln.graph.history_questions import HISTORY_KINDS, HistoryEvaluator
from xiao_hei_vln.graph.noun_resolution import (
    SCENE_NOUNS,
    STRUCTURE_NOUNS,
    ResolvedNoun,
    singularize_noun,
)
from xiao_hei_vln.graph.phrase_matching import Caveat, Match, PhraseMatcher, Resolution
from xiao_hei_vln.graph.query_syntax import ROBOT, NounPhrase, Question

T = TypeVar("T")
_STATUS_PRECEDENCE = ("not looked for", "cannot tell", "uncertain")
_UNRECORDED_REASON = "The graph records only an object's label, color, size and position."


class QuestionEvaluator:
    """Answers questions on `index` from the robot's `pose`."""

    def __init__(self, index: GraphIndex, pose: Vector | None) -> None:
        self._index, self._create_matcher = index, partial(PhraseMatcher, index, pose)
        self._matcher = self._create_matcher()
        self._lenient_matcher = self._create_matcher(is_lenient=True)
        self._history = HistoryEvaluator(
            index,
            lambda other, phrase: QuestionEvaluator(other, pose).resolve_phrase([phrase], False),
        )

    def keep_best_known(self, readings: Sequence[tuple[T, Sequence[NounPhrase]]]) -> list[T]:
        """Return those of the (reading, phrases) pairs that have the fewest unknown words."""

        def count_unknown_words(phrase: NounPhrase) -> int:
            noun, unknown_words = self._index.nouns.find_known_noun(phrase.noun)
            # In "on the floor in the kitchen", the second clause is not about the floor.
            is_qualified_structure = noun in STRUCTURE_NOUNS and bool(phrase.constraints)
            return 0 if phrase == ROBOT else len(unknown_words.split()) + is_qualified_structure

        counts = [
            sum(
                count_unknown_words(item) for phrase in phrases for item, _ in phrase.iter_phrases()
            )
            for _, phrases in readings
        ]
        min_count = min(counts)
        return [r for (r, _), count in zip(readings, counts, strict=True) if count == min_count]

    def resolve_nouns(self, phrase: NounPhrase) -> list[ResolvedNoun]:
        """Return the nouns of `phrase`, less the robot, the structure and "the room"."""
        nouns = (
            nested.noun
            for nested, depth in phrase.iter_phrases()
            if nested.noun
            and nested != ROBOT
            and not (depth and (get_structure_noun(nested) or nested.noun in SCENE_NOUNS))
        )
        return list(map(self._index.nouns.resolve_noun, dict.fromkeys(nouns)))

    def resolve_phrase(self, readings: Sequence[NounPhrase], is_presupposed: bool) -> Resolution:
        """Resolve the most plausible of `readings`.

        If the phrase `is_presupposed` to exist, has a relation and matches nothing, one of its
        objects may be mislabeled, so each noun is tried in turn with runner-up labels.
        """
        readings = self.keep_best_known([(reading, [reading]) for reading in readings])
        phrase = readings[self._matcher.select_reading(readings)]
        match, nouns = self._matcher.match_phrase(phrase), list(phrase.iter_phrases())
        if is_presupposed and any(depth for _, depth in nouns):
            for noun in dict.fromkeys(nested.noun for nested, _ in nouns if nested != ROBOT):
                if len(match.indices):
                    break
                if noun and self._index.nouns.resolve_noun(noun).alternative_indices:
                    matcher = self._create_matcher(noun)
                    relaxed_phrase = readings[matcher.select_reading(readings)]
                    if len((relaxed := matcher.match_phrase(relaxed_phrase)).indices):
                        phrase, match = relaxed_phrase, relaxed
        caveats = [
            Caveat("not looked for", make_sentence(f"{noun.query_noun!r} was not looked for"))
            for noun in self.resolve_nouns(phrase)
            if not noun.was_searched
        ]
        caveats += (c for c in match.caveats if len(match.indices) or c.status != "uncertain")
        caveats.sort(key=lambda caveat: _STATUS_PRECEDENCE.index(caveat.status))
        status = caveats[0].status if caveats else "found" if len(match.indices) else "none"
        reason = caveats[0].reason if caveats else ""
        if status in ("found", "uncertain"):
            return Resolution(phrase, status, self._rank(match), self._rank(match), reason)
        guess_indices = self._rank(self._lenient_matcher.match_phrase(phrase))
        return Resolution(phrase, status, [], guess_indices, reason or f"Found no {phrase}.")

    def answer_question(self, readings: Sequence[Question]) -> tuple[Question, Resolution]:
        """Return the most plausible of `readings` with its answer."""
        readings = self.keep_best_known(
            [(item, [item.subject, item.anchor or ROBOT]) for item in readings]
        )
        question = readings[0]
        readings = [reading for reading in readings if reading.kind == question.kind]
        try:
            if question.subject == ROBOT:
                return question, self._locate_robot()
            if question.kind in HISTORY_KINDS:
                return question, self._history.answer_question(question)
            if question.kind == "verify":
                return self._verify(readings)
            result = self.resolve_phrase([r.subject for r in readings], question.kind != "count")
            question = next(reading for reading in readings if reading.subject == result.phrase)
            if result.indices:
                return question, self._describe(question, result)
            if question.kind == "locate" and self._index.graph.events:
                removals = self._history.describe_removals(question.subject)
                result = replace(result, text=f"{result.text} {removals}".strip())
        except UndecidableError as error:
            return question, Resolution(question.subject, error.status, text=str(error))
        value = 0 if (question.kind, result.status) == ("count", "none") else None
        return question, replace(result, value=value)

    def _rank(self, match: Match) -> list[int]:
        nodes = self._index.nodes
        costs = dict(zip(match.indices.tolist(), match.costs.tolist(), strict=True))
        costs.pop(len(nodes), None)  # the robot
        return sorted(costs, key=lambda i: (costs[i], -nodes[i].score, nodes[i].id))

    def _locate_robot(self) -> Resolution:
        evaluator = self._matcher.evaluator
        x, y, yaw = evaluator.get_pose()
        rooms = [evaluator.find_robot_room()] if self._index.rooms else []
        room_text = "".join(f"in {answer_text.name_node(self._index, i)} " for i in rooms)
        text = f"The robot is {room_text}at ({x:.2f}, {y:.2f}), with a yaw of {yaw:.2f}."
        return Resolution(ROBOT, "found", rooms, rooms, text, [x, y, yaw])

    def _verify(self, readings: Sequence[Question]) -> tuple[Question, Resolution]:
        """Answer yes or no. A quantity in the subject is compared with the number of matches."""
        phrases = [_remove_quantity(reading.subject) for reading in readings]
        result = self.resolve_phrase(phrases, is_presupposed=False)
        question = readings[phrases.index(result.phrase)]
        if result.status in ("not looked for", "cannot tell"):
            return question, result
        head, count = _get_predicated_subject(question.subject), len(result.indices)
        is_true = count > 0
        if head.quantity is not None:
            is_true = count == head.quantity or (count - head.quantity) * head.quantity_sign > 0
        elif is_true:
            outcomes = [
                self._is_included(member, result.indices) for member in head.members or [head]
            ]
            is_true = any(outcomes) if head.is_disjunction else all(outcomes)
        nodes = answer_text.list_nodes(self._index, result.indices)
        if is_true:
            text = f"Yes: {nodes}. {result.text}" if count else "Yes: none was found."
            return question, replace(result, text=text.strip(), value=True)
        text = f"No: {count} found, {nodes}." if count else "No."
        return question, replace(result, status="none", indices=[], text=text, value=False)

    def _is_included(self, phrase: NounPhrase, indices: Sequence[int]) -> bool:
        """Return whether `indices` has all of "the chairs" or "every chair", or "a chair"."""
        is_plural = phrase.noun != singularize_noun(phrase.noun)
        is_universal = phrase.determiner in ("all", "every", "both", *["the"] * is_plural)
        is_included = np.isin(self._matcher.match_phrase(phrase).indices, indices)
        return bool(is_included.any() and (is_included.all() or not is_universal))

    def _describe(self, question: Question, result: Resolution) -> Resolution:
        """Return `result`, which has matches, with the text and the value that `question` asks."""
        index, indices = self._index, result.indices
        listed_indices = indices[: answer_text.MAX_LISTED_COUNT]
        value: Value = None
        if question.kind == "unrecorded":
            location = make_sentence(answer_text.describe_location(index, indices[0]))
            return replace(
                result, status="cannot tell", indices=[], text=f"{_UNRECORDED_REASON} {location}"
            )
        if question.anchor:
            anchor = Resolution(question.anchor, "found", [self._matcher.evaluator.robot_index])
            if question.anchor == ROBOT:
                self._matcher.evaluator.get_pose()
            elif not get_structure_noun(question.anchor):
                anchor = self.resolve_phrase([question.anchor], is_presupposed=True)
            text, value, indices = answer_text.describe_distance(
                index, self._matcher.evaluator, indices, question.anchor, anchor.indices
            )
            if not indices:
                status = "none" if anchor.indices else anchor.status
                return Resolution(
                    result.phrase, status, text=anchor.text or f"Found no other {question.anchor}."
                )
            if anchor.status == "uncertain":
                result = replace(result, status=anchor.status, text=anchor.text)
        elif question.kind == "locate":
            locations = [answer_text.describe_location(index, i) for i in listed_indices]
            text = answer_text.join_items(locations, len(indices), "; ")
        elif question.kind in ("color", "measure"):
            describe = (
                answer_text.describe_color
                if question.kind == "color"
                else partial(answer_text.describe_dimension, dimension=question.dimension)
            )
            texts, values = zip(*(describe(index, i) for i in listed_indices), strict=True)
            text, value = answer_text.join_items(texts, len(indices), "; "), values[0]
        else:
            text = answer_text.list_nodes(index, indices)
            if question.kind == "count":
                text, value = f"{len(indices)}: {text}", len(indices)
        text = f"{make_sentence(text)} {result.text}".strip()
        return replace(result, indices=indices, text=text, value=value)


def _get_predicated_subject(phrase: NounPhrase) -> NounPhrase:
    """Return "the cups" for "the cups are on the table", and any other `phrase` as it is."""
    return phrase.members[0] if len(phrase.members) == 1 else phrase


def _remove_quantity(phrase: NounPhrase) -> NounPhrase:
    if len(phrase.members) == 1:
        return replace(phrase, members=(_remove_quantity(phrase.members[0]),))
    return replace(phrase, quantity=None, quantity_sign=0)
