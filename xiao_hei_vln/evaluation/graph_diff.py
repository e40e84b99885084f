"""Differences between two scene graphs of the same scene."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np

from xiao_hei_vln.evaluation.assignment import expand_boxes, find_close_box_pairs, solve_assignment
from xiao_hei_vln.evaluation.batch_iou import compute_batch_intersections, compute_batch_iou
from xiao_hei_vln.evaluation.label_synonyms import canonicalize_label
from xiao_hei_vln.evaluation.metrics import MAX_MATCH_DISTANCE_M, SceneMatching
from xiao_hei_vln.geometry.arrays import Bools, Floats, Ints
from xiao_hei_vln.geometry.boxes import (
    Box,
)
from xiao_hei_vln.graph.box_distances import pack_boxes
from xiao_hei_vln.graph.model import SceneObject

BOX_MARGIN_M = 0.02  # so that thin boxes overlap
MIN_PAIR_OVERLAP = 0.25
MIN_MERGED_FRACTION = 0.5
MIN_UNCHANGED_IOU = 0.7
MAX_UNCHANGED_RESIZE_M = 1.0  # the IoU of a tree's boxes hides a change of this size
MIN_REGRESSION_IOU_DROP = 0.15


@dataclass(frozen=True)
class ObjectChange:
    """A change to one object. `before` is None if it is new, `after` if it no longer exists."""

    kind: str  # such as "removed" or "grew"
    amount: str  # the change in words and numbers
    before: SceneObject | None
    after: SceneObject | None
    affected_fraction: float = 1.0

    @property
    def scene_object(self) -> SceneObject:
        """The object after the change, or before it if it no longer exists."""
        scene_object = self.after or self.before
        assert scene_object
        return scene_object

    @property
    def affected_area(self) -> float:
        """The affected part of the largest face of the object's box, in square meters."""
        return self.affected_fraction * math.prod(sorted(self.scene_object.size)[1:])


class _Pairs(NamedTuple):
    """Arrays over the pairs of nearby objects. The fractions are of each object's points, or else
    of its box, that the other shares.
    """

    old_indices: Ints
    new_indices: Ints
    distances: Floats
    is_same_label: Bools
    old_fractions: Floats
    new_fractions: Floats


def find_changes(
    before: Sequence[SceneObject],
    after: Sequence[SceneObject],
    point_object_ids: tuple[Ints, Ints] | None = None,
) -> list[ObjectChange]:
    """Return the changes from `before` to `after`, by descending affected area.

    If both graphs were made from the same points, `point_object_ids` gives each point's object id
    before and after, and objects are paired by their shared points instead of their boxes.
    """
    old_boxes, new_boxes = (
        expand_boxes(pack_boxes(group), BOX_MARGIN_M) for group in (before, after)
    )
    pairs = _find_pairs(before, after, (old_boxes, new_boxes), point_object_ids)
    matches = solve_assignment(pairs.old_indices, pairs.new_indices, _compute_pair_weights(pairs))
    old_indices, new_indices = pairs.old_indices[matches], pairs.new_indices[matches]
    same = _Pairs._make(values[pairs.is_same_label] for values in pairs)
    successors = _group_counterparts(
        same.old_indices, same.new_indices, same.old_fractions, old_indices, after
    )
    predecessors = _group_counterparts(
        same.new_indices, same.old_indices, same.new_fractions, new_indices, before
    )
    changes = [
        ObjectChange(
            *_describe_unpaired(before[i], successors[i], "merged", "into", "removed"),
            before[i],
            None,
        )
        for i in np.setdiff1d(np.arange(len(before)), old_indices).tolist()
    ]
    changes += [
        ObjectChange(
            *_describe_unpaired(after[j], predecessors[j], "split", "from", "added"), None, after[j]
        )
        for j in np.setdiff1d(np.arange(len(after)), new_indices).tolist()
    ]
    old_boxes, new_boxes = old_boxes[old_indices], new_boxes[new_indices]
    ious = compute_batch_iou(old_boxes, new_boxes)
    old_sizes, new_sizes = (
        np.column_stack([np.sort(b[:, 3:5]), b[:, 5]]) for b in (old_boxes, new_boxes)
    )
    is_reshaped = (ious < MIN_UNCHANGED_IOU) | (
        np.linalg.norm(old_sizes - new_sizes, axis=1) > MAX_UNCHANGED_RESIZE_M
    )
    for k in np.flatnonzero(is_reshaped | ~pairs.is_same_label[matches]).tolist():
        old, new = before[old_indices[k]], after[new_indices[k]]
        changes += filter(None, [_compare_pair(old, new, float(ious[k]), bool(is_reshaped[k]))])
    return sorted(changes, key=lambda change: -change.affected_area)


def find_regressions(before: SceneMatching, after: SceneMatching) -> list[ObjectChange]:
    """Return lost matches, IoU drops and new false positives, by descending affected area."""
    matches_after = {j: after.objects[i] for i, j in after.matches}
    changes = []
    old_ious, new_ious = (
        dict(
            zip(
                m.matched_pairs["true_index"].tolist(),
                m.compute_ious(m.matched_pairs).tolist(),
                strict=True,
            )
        )
        for m in (before, after)
    )
    for i, j in before.matches:
        old, new, truth = before.objects[i], matches_after.get(j), before.true_objects[j]
        true_name = f"the true {truth.label} {truth.id}"
        if new is None:
            changes.append(ObjectChange("no longer found", f"it matched {true_name}", old, None))
            continue
        old_iou, new_iou = old_ious[j], new_ious[j]
        if old_iou - new_iou > MIN_REGRESSION_IOU_DROP:
            amount = f"IoU with {true_name} fell from {old_iou:.2f} to {new_iou:.2f}"
            changes.append(ObjectChange("worse box", amount, old, new, old_iou - new_iou))
    changes += [
        ObjectChange("false positive", "it matches no true object", None, change.after)
        for change in find_changes(_list_false_positives(before), _list_false_positives(after))
        if change.before is None
    ]
    return sorted(changes, key=lambda change: -change.affected_area)


def _list_false_positives(matching: SceneMatching) -> list[SceneObject]:
    matched_indices = {i for i, _ in matching.matches}
    return [item for i, item in enumerate(matching.objects) if i not in matched_indices]


def _find_pairs(
    before: Sequence[SceneObject],
    after: Sequence[SceneObject],
    boxes: tuple[Floats, Floats],
    point_object_ids: tuple[Ints, Ints] | None,
) -> _Pairs:
    i, j, distances = find_close_box_pairs(*boxes, MAX_MATCH_DISTANCE_M)
    old_boxes, new_boxes = boxes[0][i], boxes[1][j]
    volumes = compute_batch_intersections(old_boxes, new_boxes)
    old_fractions, new_fractions = (
        volumes / b[:, 3:6].prod(axis=1) for b in (old_boxes, new_boxes)
    )
    if point_object_ids:
        old_ids, new_ids = (ids.tolist() for ids in point_object_ids)
        old_counts, new_counts = Counter(old_ids), Counter(new_ids)
        shared_counts = Counter(zip(old_ids, new_ids, strict=True))
        for k, (old_index, new_index) in enumerate(zip(i.tolist(), j.tolist(), strict=True)):
            old_id, new_id = before[old_index].id, after[new_index].id
            if old_counts[old_id] and new_counts[new_id]:
                old_fractions[k] = shared_counts[old_id, new_id] / old_counts[old_id]
                new_fractions[k] = shared_counts[old_id, new_id] / new_counts[new_id]
    get_name = cache(canonicalize_label)
    old_names, new_names = (
        np.array([get_name(o.label) for o in group], object) for group in (before, after)
    )
    return _Pairs(i, j, distances, old_names[i] == new_names[j], old_fractions, new_fractions)


def _compute_pair_weights(pairs: _Pairs) -> Floats:
    """Return the assignment weight of each of `pairs`; 0 if it cannot be one object."""
    old, new = pairs.old_fractions, pairs.new_fractions
    ious = old * new / np.maximum(old + new - old * new, 1e-12)
    closeness = 1 - pairs.distances / MAX_MATCH_DISTANCE_M
    is_possible = (closeness >= 0) | (np.maximum(old, new) > MIN_PAIR_OVERLAP)
    return np.where(
        pairs.is_same_label,
        is_possible * (1 + 4 * ious + closeness.clip(min=0)),
        (ious > MIN_PAIR_OVERLAP) * 4 * ious,
    )


def _group_counterparts(
    indices: Ints,
    other_indices: Ints,
    fractions: Floats,
    matched_indices: Ints,
    others: Sequence[SceneObject],
) -> dict[int, list[tuple[float, int]]]:
    """Return, for each unmatched one of `indices`, (shared fraction, id) of its pairs' `others`."""
    counterparts = defaultdict(list)
    for k in np.flatnonzero((fractions > 0) & ~np.isin(indices, matched_indices)).tolist():
        counterparts[int(indices[k])].append((float(fractions[k]), others[other_indices[k]].id))
    return counterparts


def _describe_unpaired(
    scene_object: SceneObject,
    counterparts: list[tuple[float, int]],
    shared_kind: str,
    preposition: str,
    unshared_kind: str,
) -> tuple[str, str]:
    """Return the kind and amount for an object without a partner in the other graph.

    `counterparts` holds (shared fraction, id) for the other graph's objects with its label.
    """
    if sum(fraction for fraction, _ in counterparts) < MIN_MERGED_FRACTION:
        return unshared_kind, _format_size(scene_object.box)
    fraction, counterpart_id = max(counterparts)
    return shared_kind, f"{fraction:.0%} {preposition} {scene_object.label} {counterpart_id}"


def _compare_pair(
    old: SceneObject, new: SceneObject, iou: float, is_box_changed: bool
) -> ObjectChange | None:
    """Return the change from `old` to `new`, or None if it is insignificant."""
    differences = list(_iter_box_differences(old.box, new.box)) if is_box_changed else []
    if is_relabeled := canonicalize_label(old.label) != canonicalize_label(new.label):
        differences.insert(0, ("relabelled", f"from {old.label} to {new.label}"))
    if not differences:
        return None
    amount = "; ".join([differences[0][1], *map(" ".join, differences[1:])])
    return ObjectChange(differences[0][0], amount, old, new, 1.0 if is_relabeled else 1 - iou)


def _iter_box_differences(old: Box, new: Box) -> Iterator[tuple[str, str]]:
    """Yield the kind and amount of each of a resize, a translation and a rotation."""
    old, new = old.to_canonical(), new.to_canonical()
    resize, distance = math.dist(old.size, new.size), math.dist(old.center, new.center)
    angle = math.degrees(abs(math.remainder(new.yaw - old.yaw, math.pi)))
    if resize >= 0.01:
        kind = "grew" if sum(new.size) > sum(old.size) else "shrank"
        yield kind, f"from {_format_size(old)} to {_format_size(new)}"
    # Gaining or losing points also displaces and rotates a fitted box; that is not reported.
    if distance > max(resize, 0.005):
        yield "moved", f"by {distance:.2f} m"
    if angle >= 5 and resize < 0.1 * math.hypot(*old.size):
        yield "turned", f"by {angle:.0f}°"


def _format_size(box: Box) -> str:
    return " x ".join(f"{side:.2f}" for side in box.size) + " m"
