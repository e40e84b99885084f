"""Generates unambiguous questions from ground truth, with rules independent of the product."""

import itertools
import math
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from xiao_hei_vln.evaluation.label_synonyms import canonicalize_label
from xiao_hei_vln.geometry.boxes import compute_iou
from xiao_hei_vln.graph.model import SceneObject
from xiao_hei_vln.graph.query import Answerer
from xiao_hei_vln.vocabulary.classes import load_vocabulary

MAX_QUESTIONS_PER_FORM = 6  # in each scene
DISTANCE_MARGIN_M = 0.5  # minimum difference between distances for an unambiguous answer
SceneObjects = Sequence[SceneObject]


@dataclass(frozen=True)
class Question:
    """A question, its template name (`form`), and the expected count or object."""

    form: str
    text: str
    expected_answer: int | SceneObject

    def is_answered_by(self, answerer: Answerer) -> bool:
        """Return whether `answerer` gives the expected count, or the expected object first.

        An object matches if its center is within 0.15 m or its IoU exceeds 0.1.
        """
        objects, expected = answerer.ask(self.text).objects, self.expected_answer
        if isinstance(expected, int):
            return len(objects) == expected
        return bool(objects) and (
            math.dist(objects[0].center, expected.center) < 0.15
            or compute_iou(objects[0].box, expected.box) > 0.1
        )


def generate_questions(ground_truth: SceneObjects, seed: int) -> list[Question]:
    """Return up to MAX_QUESTIONS_PER_FORM questions of each form, sampled with `seed`."""
    questions_by_form = defaultdict(list)
    for question in _generate_all_questions(_group_by_unambiguous_label(ground_truth)):
        questions_by_form[question.form].append(question)
    rng = np.random.default_rng(seed)
    return [
        questions[index]
        for questions in questions_by_form.values()
        for index in rng.permutation(len(questions))[:MAX_QUESTIONS_PER_FORM]
    ]


def _group_by_unambiguous_label(ground_truth: SceneObjects) -> dict[str, list[SceneObject]]:
    """Group objects by label, omitting labels that could also denote another group.

    For example, "table" is ambiguous in a scene that also has a desk.
    """
    groups, vocabulary = defaultdict(list), load_vocabulary()
    for obj in ground_truth:
        groups[obj.label].append(obj)

    def is_hypernym(label: str, other_label: str) -> bool:
        object_class = vocabulary.find_class(other_label)
        ancestors = vocabulary.get_label_and_ancestors(object_class.label) if object_class else []
        return label in (
            canonicalize_label(other_label),
            other_label.rpartition(" ")[2],
            *ancestors,
        )

    return {
        a: group
        for a, group in groups.items()
        if not any(is_hypernym(a, b) for b in groups if b != a)
    }


def _generate_all_questions(groups: dict[str, list[SceneObject]]) -> Iterator[Question]:
    """Yield every question that has an unambiguous answer for the objects in `groups`."""
    unique_objects = {label: group[0] for label, group in groups.items() if len(group) == 1}
    for target_label, targets in groups.items():
        plural = (
            re.sub("(x|ch|ss)$", r"\1e", target_label).replace("shelf", "shelve").removesuffix("s")
            + "s"
        )
        yield Question("count", f"How many {plural} are in the room?", len(targets))
        for anchor_label, anchors in (
            (anchor_label, anchors)
            for anchor_label, anchors in groups.items()
            if anchor_label != target_label
        ):
            for preposition, has_relation in (("on", _is_on), ("above", _is_above)):
                related_targets = [
                    obj for obj in targets if any(has_relation(obj, a) for a in anchors)
                ]
                if related_targets and anchor_label in unique_objects:
                    yield Question(
                        f"count {preposition}",
                        f"How many {plural} are {preposition} the {anchor_label}?",
                        len(related_targets),
                    )
                if len(related_targets) == 1 < len(targets):
                    yield Question(
                        preposition,
                        f"Find the {target_label} {preposition} the {anchor_label}.",
                        related_targets[0],
                    )
            supports = [a for a in anchors if any(_is_on(obj, a) for obj in targets)]
            if len(supports) == 1 < len(anchors):
                yield Question(
                    "with", f"Find the {anchor_label} with a {target_label} on it.", supports[0]
                )
            for reference_label, reference in (
                unique_objects.items() if len(supports) == len(anchors) > 1 else ()
            ):
                if reference_label not in (target_label, anchor_label) and (
                    support := _find_distance_extreme(anchors, reference, 1)
                ):
                    supported_targets = [obj for obj in targets if _is_on(obj, support)]
                    if len(supported_targets) == 1:
                        yield Question(
                            "nested",
                            f"The {target_label} on the {anchor_label} "
                            f"closest to the {reference_label}.",
                            supported_targets[0],
                        )
        if len(targets) > 1:
            yield from _generate_distance_questions(target_label, targets, unique_objects)


def _generate_distance_questions(
    target_label: str, targets: SceneObjects, unique_objects: dict[str, SceneObject]
) -> Iterator[Question]:
    """Yield the "closest", "farthest" and "between" questions about `targets`."""
    for anchor_label, reference in unique_objects.items():
        for form, phrase, sign in (("closest", "closest to", 1), ("farthest", "farthest from", -1)):
            if answer := _find_distance_extreme(targets, reference, sign):
                yield Question(
                    form, f"Find the {target_label} {phrase} the {anchor_label}.", answer
                )
    for (anchor_label, a), (reference_label, b) in itertools.combinations(
        unique_objects.items(), 2
    ):
        anchor_distance = _compute_xy_distance(a, b)
        detour_ratios = sorted(
            (
                (_compute_xy_distance(a, t) + _compute_xy_distance(t, b))
                / max(anchor_distance, 0.01),
                t.id,
                t,
            )
            for t in targets
        )
        (best_ratio, _, answer), (second_ratio, *_) = detour_ratios[:2]
        if (
            best_ratio < 1.05
            and second_ratio > 1.5
            and min(_compute_xy_distance(a, answer), _compute_xy_distance(b, answer))
            > DISTANCE_MARGIN_M
        ):
            yield Question(
                "between",
                f"Find the {target_label} between the {anchor_label} and the {reference_label}.",
                answer,
            )


def _compute_xy_distance(a: SceneObject, b: SceneObject) -> float:
    return math.dist(a.center[:2], b.center[:2])


def _find_distance_extreme(
    targets: SceneObjects, reference: SceneObject, sign: int
) -> SceneObject | None:
    """Return the target closest to (`sign` 1) or farthest from (`sign` -1) `reference`.

    Returns None unless it leads by DISTANCE_MARGIN_M plus half the size of `reference`, so that the
    answer does not depend on which end of `reference` is measured from.
    """
    sorted_targets = sorted(targets, key=lambda obj: sign * math.dist(obj.center, reference.center))
    best_distance, second_distance = (
        math.dist(obj.center, reference.center) for obj in sorted_targets[:2]
    )
    return (
        sorted_targets[0]
        if abs(best_distance - second_distance) > DISTANCE_MARGIN_M + max(reference.size) / 2
        else None
    )


def _is_within_footprint(obj: SceneObject, anchor: SceneObject, margin: float) -> bool:
    return bool(anchor.box.contains(np.array([*obj.center[:2], anchor.center[2]]), margin=margin))


def _is_on(obj: SceneObject, anchor: SceneObject) -> bool:
    is_at_support_height = (
        max(anchor.box.bottom + 0.15, 0.2) < obj.box.bottom < anchor.box.top + 0.02
    )
    return (
        is_at_support_height
        and obj.box.volume < anchor.box.volume
        and _is_within_footprint(obj, anchor, 0)
    )


def _is_above(obj: SceneObject, anchor: SceneObject) -> bool:
    is_large_furniture = (
        anchor.box.bottom < 0.1 and anchor.box.top > 0.3 and max(anchor.size[:2]) > 0.9
    )
    return (
        is_large_furniture
        and obj.box.bottom > anchor.box.top + 0.12
        and _is_within_footprint(obj, anchor, 0.15)
    )
