"""Fits the coefficients of `objects/scoring.py` to the tracks of scenes with known objects."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, log_expit, logsumexp

from xiao_hei_vln.geometry.arrays import Bools, Floats
from xiao_hei_vln.geometry.boxes import Box, compute_iou
from xiao_hei_vln.graph.model import SceneObject
from xiao_hei_vln.mapping.voxel_map import VoxelMap
from xiao_hei_vln.objects.box_completion import complete_box
from xiao_hei_vln.objects.class_priors import PRIOR_FEATURE_NAMES
from xiao_hei_vln.objects.scoring import (
    CLASS_FEATURE_NAMES,
    ClassContext,
    Coefficients,
    ObjectModel,
    Shortlist,
    TrackEvidence,
    classify_track,
    compute_existence_features,
    create_shortlist,
)

MIN_MATCH_IOU = 0.25
# A track with less of the best track's IoU is a part or a group, and should rank below the whole.
MIN_IOU_FRACTION = 0.7
BOX_TOLERANCE_M = 0.03  # gives flat objects a volume
# Where the truth is incomplete, a track that matches nothing and has a label that the truth never
# uses may be a real object. It is a negative example of this weight.
UNVERIFIED_WEIGHT = 0.5
LABEL_NOISE = 0.02  # so that a true label that no model could give does not flatten the weights
CLASS_L2_PENALTY = 0.1
EXISTENCE_L2_PENALTY = 15.0  # on standardized features
PRIOR_WEIGHT = 0.3  # that the penalty draws a standardized feature of known sign toward
MIN_FEATURE_SCALE = 0.5  # so that a feature that is rarely nonzero is penalized too
# A few rooms cannot overrule the sign that these features have by their meaning.
SUPPORTING_FEATURES = (
    "similarity",
    "detector",
    "proposal_rate",
    "frequency",
    "viewpoint_count",
    "class_probability",
    "background_margin",
    "shape_likelihood",
)
OPPOSING_FEATURES = ("background_excess", "truncated_fraction", *PRIOR_FEATURE_NAMES)


@dataclass(frozen=True)
class TrainingScene:
    """The tracks of one replay, and the true objects in the same frame."""

    evidence: Sequence[TrackEvidence]
    context: ClassContext
    voxel_map: VoxelMap
    true_objects: Sequence[SceneObject]  # with canonical labels
    canonicalize_label: Callable[[str], str | None]  # None for a label that is not scored
    is_truth_complete: bool
    weight: float = 1.0


@dataclass(frozen=True)
class _Example:
    scene: TrainingScene
    evidence: TrackEvidence
    shortlist: Shortlist
    ious: Floats  # of its measured box with each true object's box


def fit_object_model(scenes: Sequence[TrainingScene]) -> ObjectModel:
    """Return the model that best explains `scenes`, with and without their image embeddings."""
    all_tracks = [(scene, evidence) for scene in scenes for evidence in scene.evidence]
    embedded = [(scene, e) for scene, e in all_tracks if e.embedding is not None]
    unembedded = [(scene, replace(e, embedding=None)) for scene, e in all_tracks]
    return ObjectModel(_fit_coefficients(embedded), _fit_coefficients(unembedded))


def _fit_coefficients(tracks: Sequence[tuple[TrainingScene, TrackEvidence]]) -> Coefficients:
    examples = [
        _Example(scene, evidence, shortlist, _compute_true_ious(scene, evidence))
        for scene, evidence in tracks
        if (shortlist := create_shortlist(evidence, scene.context)).classes
    ]
    coefficients = Coefficients(_fit_class_weights(examples), {})
    rows, matches, weights = [], [], []
    best_ious: dict[tuple[int, int], float] = defaultdict(float)  # by scene and true object
    for example in examples:
        scene, evidence, shortlist = example.scene, example.evidence, example.shortlist
        probabilities = classify_track(shortlist, coefficients, scene.context.vocabulary)
        object_class = next(iter(probabilities))
        label = scene.canonicalize_label(object_class.label)
        matched_labels = {
            scene.true_objects[i].label for i in np.flatnonzero(example.ious).tolist()
        }
        if label is None or "unknown" in matched_labels:
            continue
        true_boxes = {i: o.box for i, o in enumerate(scene.true_objects) if o.label == label}
        is_verified = scene.is_truth_complete or bool(true_boxes or matched_labels)
        rows.append(compute_existence_features(evidence, shortlist, probabilities, scene.context))
        box = evidence.measurement.box
        if true_boxes:
            box = complete_box(evidence, object_class, scene.voxel_map)
        ious = ((_compute_padded_iou(box, true_box), i) for i, true_box in true_boxes.items())
        iou, index = max(ious, default=(0.0, -1))
        best_ious[id(scene), index] = max(iou, best_ious[id(scene), index])
        matches.append((iou, (id(scene), index)))
        weights.append(scene.weight * (1 if is_verified else UNVERIFIED_WEIGHT))
    targets = [iou > max(MIN_MATCH_IOU, MIN_IOU_FRACTION * best_ious[key]) for iou, key in matches]
    names, features = list(rows[0]), np.array([list(row.values()) for row in rows])
    fitted = _fit_logistic_regression(features, np.array(targets), np.array(weights), names)
    existence_weights = dict(zip(names, np.round(fitted, 3).tolist(), strict=True))
    return replace(coefficients, existence_weights=existence_weights)


def _compute_padded_iou(a: Box, b: Box) -> float:
    if math.dist(a.center, b.center) > max(b.size) + BOX_TOLERANCE_M:
        return 0.0
    return compute_iou(a.with_margin(BOX_TOLERANCE_M), b.with_margin(BOX_TOLERANCE_M))


def _compute_true_ious(scene: TrainingScene, evidence: TrackEvidence) -> Floats:
    """Return the IoU of the measured box, as it is or extended to the floor, with each true box;
    0 where it is under `MIN_MATCH_IOU`.
    """
    box, floor_height = evidence.measurement.box, evidence.measurement.floor_height
    boxes = [box, box.with_z_range(floor_height, box.top)] if floor_height < box.bottom else [box]
    ious = np.array([max(_compute_padded_iou(b, o.box) for b in boxes) for o in scene.true_objects])
    return ious * (ious > MIN_MATCH_IOU)


def _get_bounds(names: Sequence[str]) -> list[tuple[float | None, float | None]]:
    return [
        (0 if name in SUPPORTING_FEATURES else None, 0 if name in OPPOSING_FEATURES else None)
        for name in names
    ]


def _fit_class_weights(examples: Sequence[_Example]) -> dict[str, float]:
    """Maximize the softmax probability of the true label, for each true object's best track."""
    best_by_object: dict[tuple[int, int], _Example] = {}
    for example in examples:
        for index in np.flatnonzero(example.ious).tolist():
            best = best_by_object.setdefault((id(example.scene), index), example)
            if example.ious[index] > best.ious[index]:
                best_by_object[id(example.scene), index] = example
    examples = list(best_by_object.values())
    labels = [e.scene.true_objects[index].label for (_, index), e in best_by_object.items()]
    length = max(len(example.shortlist.classes) for example in examples)
    features = np.zeros((len(examples), length, len(CLASS_FEATURE_NAMES)))
    is_listed, is_target = np.zeros((2, len(examples), length), bool)
    for index, example in enumerate(examples):
        classes = example.shortlist.classes
        features[index, : len(classes)] = example.shortlist.features
        is_listed[index, : len(classes)] = True
        is_target[index, : len(classes)] = [
            example.scene.canonicalize_label(c.label) == labels[index] for c in classes
        ]
    is_usable = is_target.any(axis=1)
    features, is_listed, is_target = features[is_usable], is_listed[is_usable], is_target[is_usable]
    example_weights = np.array([example.scene.weight for example in examples])[is_usable]

    def compute_loss(weights: Floats) -> float:
        logits = features @ weights
        log_odds = logsumexp(logits, axis=1, b=is_target) - logsumexp(logits, axis=1, b=is_listed)
        losses = -np.log(np.exp(log_odds) + LABEL_NOISE)
        return float(example_weights @ losses + CLASS_L2_PENALTY * weights @ weights)

    fitted = minimize(
        compute_loss, np.zeros(len(CLASS_FEATURE_NAMES)), bounds=_get_bounds(CLASS_FEATURE_NAMES)
    ).x
    return dict(zip(CLASS_FEATURE_NAMES, np.round(fitted, 3).tolist(), strict=True))


def _fit_logistic_regression(
    features: Floats, targets: Bools, weights: Floats, names: Sequence[str]
) -> Floats:
    """Return L2-regularized coefficients. The first feature is the constant 1."""
    means, scales = features.mean(axis=0), np.maximum(features.std(axis=0), MIN_FEATURE_SCALE)
    means[0], scales[0] = 0, 1
    standardized, signs = (features - means) / scales, np.where(targets, 1, -1)
    penalties = EXISTENCE_L2_PENALTY * (np.arange(len(means)) > 0)

    prior_means = PRIOR_WEIGHT * np.array(
        [(name in SUPPORTING_FEATURES) - (name in OPPOSING_FEATURES) for name in names]
    )

    def compute_loss_and_gradient(coefficients: Floats) -> tuple[float, Floats]:
        margins = signs * (standardized @ coefficients)
        offsets = coefficients - prior_means
        loss = penalties @ offsets**2 - weights @ log_expit(margins)
        gradient = 2 * penalties * offsets - (weights * signs * expit(-margins)) @ standardized
        return float(loss), gradient

    fitted = (
        minimize(
            compute_loss_and_gradient, np.zeros(len(means)), jac=True, bounds=_get_bounds(names)
        ).x
        / scales
    )
    fitted[0] -= fitted @ means
    return fitted
