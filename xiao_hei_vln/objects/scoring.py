"""Two small linear models over named features: which class a track has, and whether it is an
object of that class. `benchmark/real/model_fitting.py` fits their coefficients.
"""

import json
import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cache
from itertools import compress

import numpy as np
from scipy.special import expit, softmax

from xiao_hei_vln.files import DATA_DIRECTORY, read_text
from xiao_hei_vln.geometry.arrays import Floats
from xiao_hei_vln.objects.class_priors import (
    MAX_VIOLATION,
    PRIOR_FEATURE_NAMES,
    Measurement,
    compute_prior_features,
)
from xiao_hei_vln.objects.shape_likelihood import compute_shape_log_ratio
from xiao_hei_vln.objects.track_shape import TrackShape
from xiao_hei_vln.records import ClassProbabilities, ObjectClass, merge_class_probabilities
from xiao_hei_vln.tracking.tracks import Track
from xiao_hei_vln.vision.classifier import ZeroShotClassifier
from xiao_hei_vln.vocabulary.classes import Vocabulary

MODEL_PATH = DATA_DIRECTORY / "object_model.json"
CLASS_FEATURE_NAMES = ("similarity", "detector", "frequency", *PRIOR_FEATURE_NAMES)
DEFAULT_FREQUENCIES = (0.01, 0.002)  # instances per room of a common class and of a rare one
MAX_FREQUENCY = 0.05  # both models know the common classes equally well
MAX_BACKGROUND_VIOLATION = 0.2  # of a background class's size priors, as a log ratio
MAX_BACKGROUND_MARGIN = 2.0  # in hundredths of a cosine; a larger lead adds no certainty
SHORTLIST_LENGTH = 20  # classes from each of the detector and the classifier; others cannot win
PROBABILITY_FLOOR = 0.03  # added before a logarithm: no detection does not mean probability 0
ANCESTOR_VOTE_FRACTION = 0.7  # a vote for "chair" also supports "armchair"


@dataclass(frozen=True)
class Coefficients:
    """The weight of each named feature. The class model is a softmax, the other logistic."""

    class_weights: Mapping[str, float]
    existence_weights: Mapping[str, float]


@dataclass(frozen=True)
class ObjectModel:
    """One set of coefficients for tracks with an image embedding, and one for those without."""

    with_embedding: Coefficients
    without_embedding: Coefficients


@dataclass(frozen=True, eq=False)
class ClassContext:
    """The classes that can be assigned, and the models that score them."""

    vocabulary: Vocabulary
    detector_classes: Collection[ObjectClass]
    classifier: ZeroShotClassifier | None
    model: ObjectModel


@dataclass(frozen=True, eq=False)
class TrackEvidence:
    """All that the two models know about one track."""

    track: Track
    shape: TrackShape
    measurement: Measurement
    miss_weight: float  # viewpoints that could have detected it and did not, each up to 1
    embedding: Floats | None  # the mean over its embedded crops
    # Above 1 while the robot has hardly moved, so that no track could have been confirmed yet.
    viewpoint_factor: float = 1.0


@dataclass(frozen=True)
class Shortlist:
    """The classes that a track may have, and a row of `CLASS_FEATURE_NAMES` for each."""

    classes: list[ObjectClass]
    features: Floats
    max_similarity: float  # of the embedding with any object class
    background_similarities: Mapping[ObjectClass, float]  # such as with a wall or a handle


@cache
def load_object_model() -> ObjectModel:
    """Return the bundled coefficients."""
    content = json.loads(read_text(MODEL_PATH))
    return ObjectModel(**{name: Coefficients(**fields) for name, fields in content.items()})


def create_shortlist(evidence: TrackEvidence, context: ClassContext) -> Shortlist:
    """Return the classes that the detector or the classifier proposes, with their features."""
    track, vocabulary = evidence.track, context.vocabulary
    class_by_label, similarity_by_class = vocabulary.class_by_label, {}
    # Take the current priors, but keep a detected class that has left the vocabulary.
    classes = [class_by_label.get(c.label, c) for c in track.probability_sums][:SHORTLIST_LENGTH]
    if context.classifier and evidence.embedding is not None:
        similarities = context.classifier.compute_similarities(evidence.embedding)
        all_classes = list(class_by_label.values())
        similarity_by_class = dict(zip(all_classes, similarities.tolist(), strict=True))
        best_classes = [all_classes[i] for i in np.argsort(-similarities)[:SHORTLIST_LENGTH]]
        classes = [c for c in [*classes, *best_classes] if not c.part]
    ancestors = (a for c in classes for a in vocabulary.get_label_and_ancestors(c.label)[1:])
    classes = list(dict.fromkeys([*classes, *filter(None, map(class_by_label.get, ancestors))]))
    max_similarity = max((v for c, v in similarity_by_class.items() if not c.part), default=0.0)
    rows = []
    for object_class in classes:
        vote = _sum_votes(track, object_class, vocabulary) / len(track.probabilities_by_viewpoint)
        similarity = similarity_by_class.get(object_class, max_similarity) - max_similarity
        frequency = object_class.frequency or DEFAULT_FREQUENCIES[object_class.rare]
        rows.append(
            (
                100 * similarity,
                _compute_log_odds(vote),
                math.log(min(frequency, MAX_FREQUENCY)),
                *compute_prior_features(object_class, evidence.measurement),
            )
        )
    features = np.reshape(rows, (-1, len(CLASS_FEATURE_NAMES))).astype(float)
    size_columns = [CLASS_FEATURE_NAMES.index(name) for name in ("too_small", "too_large")]
    is_possible = features[:, size_columns].max(axis=1) < MAX_VIOLATION
    classes, features = list(compress(classes, is_possible)), features[is_possible]
    background_similarities = {c: v for c, v in similarity_by_class.items() if c.part}
    return Shortlist(classes, features, max_similarity, background_similarities)


def classify_track(
    shortlist: Shortlist, coefficients: Coefficients, vocabulary: Vocabulary
) -> ClassProbabilities:
    """Return the probability of each class of the non-empty `shortlist`, its label's first.

    A class's probability includes that of its kinds, as a chair's does an armchair's. The label is
    the likeliest kind of the likeliest class. A rare kind counts as its class, if that is in the
    shortlist: a shampoo is listed as a bottle.
    """
    weights = [coefficients.class_weights[name] for name in CLASS_FEATURE_NAMES]
    own = dict(zip(shortlist.classes, softmax(shortlist.features @ weights).tolist(), strict=True))
    class_by_label = {c.label: c for c in own}
    votes, totals = dict.fromkeys(own, 0.0), dict.fromkeys(own, 0.0)
    for object_class, probability in own.items():
        labels = vocabulary.get_label_and_ancestors(object_class.label)
        lineage = [class_by_label[label] for label in labels if label in class_by_label]
        votes[next((c for c in lineage if not c.rare), object_class)] += probability
        for ancestor in lineage:
            totals[ancestor] += probability
    family = max(totals, key=totals.__getitem__).label
    members = (c for c in own if family in vocabulary.get_label_and_ancestors(c.label))
    best_class = max(members, key=votes.__getitem__)
    return {best_class: totals[best_class]} | merge_class_probabilities(totals.items())


def compute_existence_features(
    evidence: TrackEvidence,
    shortlist: Shortlist,
    probabilities: ClassProbabilities,
    context: ClassContext,
) -> dict[str, float]:
    """Return the features that say whether the track is an object of its most probable class."""
    track, vocabulary = evidence.track, context.vocabulary
    object_class = next(iter(probabilities))
    # Doubt between an armchair and an office chair is no doubt that it is a chair.
    probability = max(
        p for c, p in probabilities.items() if vocabulary.are_related(c, object_class)
    )
    row = shortlist.features[shortlist.classes.index(object_class)].tolist()
    class_features = dict(zip(CLASS_FEATURE_NAMES, row, strict=True))
    similarity = 100 * shortlist.max_similarity + class_features["similarity"]
    labels = vocabulary.get_label_and_ancestors(object_class.label)
    background_similarities = (
        value
        for c, value in sorted(shortlist.background_similarities.items(), key=lambda e: -e[1])
        if set(c.part_of).isdisjoint(labels)
        and max(compute_prior_features(c, evidence.measurement)[:2]) < MAX_BACKGROUND_VIOLATION
    )
    margin = similarity - 100 * next(background_similarities, 0.0)
    hit_count = len(track.probabilities_by_viewpoint)
    opportunity_count = hit_count + evidence.miss_weight
    vote = _sum_votes(track, object_class, vocabulary) / opportunity_count
    is_detectable = any(
        vocabulary.class_by_label.get(label) in context.detector_classes for label in labels
    )
    return {
        "bias": 1.0,
        "detector": _compute_log_odds(vote),
        # A class that the detector lacks has only region proposals as evidence.
        "proposal_rate": (not is_detectable) * hit_count / opportunity_count,
        "viewpoint_count": math.log(hit_count * evidence.viewpoint_factor),
        "class_probability": math.log(probability),
        "similarity": class_features["similarity"],
        "background_excess": max(-margin, 0),
        "background_margin": min(max(margin, 0), MAX_BACKGROUND_MARGIN),
        "truncated_fraction": float(np.mean([o.is_truncated for o in track.observations])),
        "shape_likelihood": compute_shape_log_ratio(object_class, labels, evidence.measurement),
        "is_triangulated": float(track.is_triangulated),
        **{name: class_features[name] for name in ("frequency", *PRIOR_FEATURE_NAMES)},
    }


def compute_score(features: Mapping[str, float], coefficients: Coefficients) -> float:
    """Return the probability that a track with these existence `features` is correctly listed."""
    weights = coefficients.existence_weights
    return float(expit(sum(weights[name] * value for name, value in features.items())))


def _compute_log_odds(probability: float) -> float:
    """Return the log odds of `probability`, relative to those of no detection."""
    floor = PROBABILITY_FLOOR
    return math.log1p(probability / floor) - math.log1p(-probability / (1 + floor))


def _sum_votes(track: Track, object_class: ObjectClass, vocabulary: Vocabulary) -> float:
    """Sum the detector's probability of `object_class`, or an ancestor, over viewpoints."""
    sums, (_, *ancestors) = (
        track.probability_sums,
        vocabulary.get_label_and_ancestors(object_class.label),
    )
    inherited = max((sums.get(ObjectClass(label), 0) for label in ancestors), default=0)
    return max(sums.get(object_class, 0), ANCESTOR_VOTE_FRACTION * inherited)
