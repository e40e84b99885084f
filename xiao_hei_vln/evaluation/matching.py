"""Matches one scene's predicted objects to its ground truth."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.distance import cdist

from xiao_hei_vln.evaluation.assignment import expand_boxes, find_close_box_pairs, solve_assignment
from xiao_hei_vln.evaluation.batch_iou import compute_batch_iou
from xiao_hei_vln.evaluation.label_synonyms import LabelRules, is_scored
from xiao_hei_vln.geometry.arrays import Bools, Floats, Ints
from xiao_hei_vln.geometry.boxes import Box
from xiao_hei_vln.graph.box_distances import pack_boxes
from xiao_hei_vln.graph.model import SceneObject

MAX_MATCH_DISTANCE_M = 1.0  # between box centers
STRICT_MATCH_DISTANCE_M, STRICT_IOU = 0.3, 0.1
SAME_OBJECT_IOU = 0.25  # at which two boxes are the same object, whatever their labels
DUPLICATE_MARGIN_M = 0.1  # around a true box, within which a center of its class is a duplicate

Outcome = Literal["true", "duplicate", "misnamed", "false"]
Pairs = NDArray[np.void]
_PAIR_DTYPE = np.dtype(
    [("index", int), ("true_index", int), ("distance", float), ("is_same_class", bool)]
)


class SceneMatching:
    """The scored objects of one scene, their class names and their matches.

    An (index, true index) pair refers to `objects` and `true_objects`, which omit unscored labels
    and those that `rules` does not select. `labels` and `true_labels` hold their class names.
    """

    def __init__(
        self,
        objects: Iterable[SceneObject],
        true_objects: Iterable[SceneObject],
        rules: LabelRules | None = None,
    ) -> None:
        self.rules = rules = rules or LabelRules()
        groups = list(objects), list(true_objects)
        self.unknown_count = sum(rules.get_class_key(item.label) == "unknown" for item in groups[0])
        scored_labels = [
            label
            for label in {scene_object.label for group in groups for scene_object in group}
            if is_scored(rules.get_class_name(label)) and rules.is_selected(label)
        ]
        # A class that occurs in both singular and plural takes the shorter name.
        scored_labels.sort(key=lambda label: (-len(name := rules.get_class_name(label)), name))
        name_by_key = {
            rules.get_class_key(label): rules.get_class_name(label) for label in scored_labels
        }
        name_by_label = {label: name_by_key[rules.get_class_key(label)] for label in scored_labels}
        self.objects, self.true_objects = (
            [scene_object for scene_object in group if scene_object.label in name_by_label]
            for group in groups
        )
        scored_groups = self.objects, self.true_objects
        self.labels, self.true_labels = (
            np.array([name_by_label[scene_object.label] for scene_object in group], object)
            for group in scored_groups
        )
        self._boxes, self._true_boxes = map(pack_boxes, scored_groups)
        self.centers, self.true_centers = self._boxes[:, :3], self._true_boxes[:, :3]
        self.sizes, self.true_sizes = self._boxes[:, 3:6], self._true_boxes[:, 3:6]
        self.scores = np.array([scene_object.score for scene_object in self.objects], float)

    @cached_property
    def pairs(self) -> Pairs:
        """The pairs that may match or overlap, sorted by index and then by true index."""
        i, j, distances = find_close_box_pairs(
            self._boxes, expand_boxes(self._true_boxes, DUPLICATE_MARGIN_M), MAX_MATCH_DISTANCE_M
        )
        pairs = np.empty(len(i), _PAIR_DTYPE)
        pairs["index"], pairs["true_index"], pairs["distance"] = i, j, distances
        pairs["is_same_class"] = self.labels[i] == self.true_labels[j]
        return pairs

    @cached_property
    def distance_matrix(self) -> Floats:
        """The center distance of every pair. Quadratic in size, so no metric uses it."""
        return np.asarray(cdist(self.centers, self.true_centers))

    @cached_property
    def matched_pairs(self) -> Pairs:
        """The one-to-one, same-class pairs within `MAX_MATCH_DISTANCE_M`.

        The assignment maximizes the match count first and minimizes the total distance second.
        """
        distances = self._same_class_pairs["distance"]
        return self._same_class_pairs[
            self._solve_assignment((distances <= MAX_MATCH_DISTANCE_M) * (1e6 - distances))
        ]

    @cached_property
    def matches(self) -> list[tuple[int, int]]:
        """`matched_pairs` as (index, true index) tuples."""
        return list(self.matched_pairs[["index", "true_index"]].tolist())

    @cached_property
    def strict_matches(self) -> list[tuple[int, int]]:
        """The one-to-one, same-class (index, true index) pairs within 0.3 m and over IoU 0.1."""
        pairs, ious = self._same_class_pairs, self._same_class_ious
        is_strict = (pairs["distance"] <= STRICT_MATCH_DISTANCE_M) & (ious > STRICT_IOU)
        strict_pairs = pairs[self._solve_assignment(is_strict * (1e6 + ious))]
        return list(strict_pairs[["index", "true_index"]].tolist())

    @property
    def strict_match_count(self) -> int:
        """The number of `strict_matches`."""
        return len(self.strict_matches)

    @property
    def iou_points(self) -> float:
        """The total of the best same-class assignment: 1 point at IoU 0.25, 2 at IoU 0.5."""
        points = 1.0 * (self._same_class_ious >= 0.25) + (self._same_class_ious >= 0.5)
        return float(points[self._solve_assignment(points)].sum())

    @cached_property
    def outcomes(self) -> list[Outcome]:
        """The outcome of each of `objects`.

        It is "true" if matched; else "duplicate" if it is the same object as a matched true one;
        else "misnamed" if it is the same object as a true one of another class; else "false".
        """
        outcomes: list[Outcome] = ["false"] * len(self.objects)
        for index, _ in self.matches:
            outcomes[index] = "true"
        matched_true_indices = {true_index for _, true_index in self.matches}
        pairs = self.pairs[~np.isin(self.pairs["index"], self.matched_pairs["index"])]
        for (i, j, _, is_same_class), iou in zip(
            pairs.tolist(), self.compute_ious(pairs).tolist(), strict=True
        ):
            if outcomes[i] == "duplicate":
                continue
            if j in matched_true_indices and (
                iou >= SAME_OBJECT_IOU
                or (
                    is_same_class
                    and self.true_objects[j].box.contains(
                        self.centers[i], margin=DUPLICATE_MARGIN_M
                    )
                )
            ):
                outcomes[i] = "duplicate"
            elif iou >= SAME_OBJECT_IOU and not is_same_class:
                outcomes[i] = "misnamed"
        return outcomes

    @property
    def duplicate_count(self) -> int:
        """The number of unmatched objects that duplicate an already matched true object."""
        return self.outcomes.count("duplicate")

    def compute_ious(self, pairs: Pairs) -> Floats:
        """Return the 3D IoU of each of `pairs`."""
        return compute_batch_iou(self._boxes[pairs["index"]], self._true_boxes[pairs["true_index"]])

    def match_greedily_by_distance(self) -> Bools:
        """Return whether each object is a true positive when, in descending order of score, each
        takes the nearest free true object of its class within `MAX_MATCH_DISTANCE_M`.
        """
        pairs = self._same_class_pairs[self._same_class_pairs["distance"] <= MAX_MATCH_DISTANCE_M]
        return self._match_greedily(pairs[np.argsort(pairs["distance"], kind="stable")])

    def match_greedily_by_iou(self, min_iou: float) -> Bools:
        """Return whether each object is a true positive by the PASCAL VOC rule.

        In descending order of score, an object takes the true object of its class that it overlaps
        most, if their IoU is over `min_iou`. If that one is taken, it gets no other.
        """
        order = np.argsort(-self._same_class_ious, kind="stable")
        pairs = self._same_class_pairs[order[self._same_class_ious[order] > min_iou]]
        return self._match_greedily(pairs[np.unique(pairs["index"], return_index=True)[1]])

    @cached_property
    def _same_class_pairs(self) -> Pairs:
        return self.pairs[self.pairs["is_same_class"]]

    @cached_property
    def _same_class_ious(self) -> Floats:
        return self.compute_ious(self._same_class_pairs)

    def _solve_assignment(self, weights: Floats) -> Ints:
        pairs = self._same_class_pairs
        return solve_assignment(pairs["index"], pairs["true_index"], weights)

    def _match_greedily(self, pairs: Pairs) -> Bools:
        """Match by descending score, then by index. `pairs` is in order of preference."""
        pairs = pairs[np.lexsort((pairs["index"], -self.scores[pairs["index"]]))]
        is_matched, is_taken = [False] * len(self.objects), [False] * len(self.true_objects)
        for i, j in zip(pairs["index"].tolist(), pairs["true_index"].tolist(), strict=True):
            if not (is_matched[i] or is_taken[j]):
                is_matched[i] = is_taken[j] = True
        return np.array(is_matched, bool)


def remove_ignored_objects(matching: SceneMatching, regions: Sequence[Box]) -> SceneMatching:
    """Return `matching` without the objects whose centers are inside any of `regions`.

    A matched object is kept or removed with its true object, so a region's edge causes no error.
    """
    is_ignored, is_true_ignored = (
        np.zeros(len(centers), bool) for centers in (matching.centers, matching.true_centers)
    )
    for region in regions:
        is_ignored |= region.contains(matching.centers)
        is_true_ignored |= region.contains(matching.true_centers)
    pairs = matching.matched_pairs
    is_ignored[pairs["index"]] = is_true_ignored[pairs["true_index"]]
    result = SceneMatching(
        (matching.objects[i] for i in np.flatnonzero(~is_ignored)),
        (matching.true_objects[j] for j in np.flatnonzero(~is_true_ignored)),
        matching.rules,
    )
    result.unknown_count = matching.unknown_count
    return result
