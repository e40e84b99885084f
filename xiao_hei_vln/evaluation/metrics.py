"""Recall, precision and box quality metrics, for one scene or pooled over several."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence

import numpy as np

from xiao_hei_vln.evaluation.matching import MAX_MATCH_DISTANCE_M, SceneMatching
from xiao_hei_vln.geometry.arrays import Bools, Floats
from xiao_hei_vln.graph.noun_resolution import singularize_noun

__all__ = [
    "LOWER_IS_BETTER",
    "MAX_MATCH_DISTANCE_M",
    "NEUTRAL_METRICS",
    "SceneMatching",
    "Scores",
    "compute_class_scores",
    "compute_scores",
    "format_score",
]

Scores = dict[str, float | None]
LOWER_IS_BETTER = {"centre_error", "count_error", "duplicates", "pathology", "over_1m3", "largest"}
NEUTRAL_METRICS = {"truths", "objects", "unknown", "inflation"}


def compute_scores(
    scenes: Sequence[SceneMatching], class_scores: dict[str, Scores] | None = None
) -> Scores:
    """Return the metrics pooled over `scenes`. A statistic of an empty sample is None.

    `class_scores` is the result of `compute_class_scores(scenes)`, if the caller has it.
    """
    class_scores = class_scores or compute_class_scores(scenes)

    def sum_over_scenes(get_count: Callable[[SceneMatching], float]) -> float:
        return sum(map(get_count, scenes))

    def average_over_classes(name: str) -> float | None:
        values = (scores[name] for scores in class_scores.values())
        return _aggregate_or_none(np.mean, [value for value in values if value is not None])

    object_count = sum_over_scenes(lambda scene: len(scene.objects))
    true_count = sum_over_scenes(lambda scene: len(scene.true_objects))
    match_count = sum_over_scenes(lambda scene: len(scene.matches))
    label_counts = [counts for scene in scenes for counts in _count_labels(scene)]
    known_count = sum(count for count, expected_count in label_counts if expected_count)
    volume_ratios = [ratio for scene in scenes for ratio in _compute_volume_ratios(scene)]
    volumes = [volume for scene in scenes for volume in scene.sizes.prod(axis=1).tolist()]
    return {
        "truths": true_count,
        "objects": object_count,
        "unknown": sum_over_scenes(lambda scene: scene.unknown_count),
        "recall": _divide_or_zero(match_count, true_count),
        "precision": _divide_or_zero(match_count, object_count),
        "known_precision": _divide_or_zero(match_count, known_count),
        "map": average_over_classes("ap"),
        "map_25": average_over_classes("ap_25"),
        "map_50": average_over_classes("ap_50"),
        "strict_f1": _divide_or_zero(
            2 * sum_over_scenes(lambda scene: scene.strict_match_count), object_count + true_count
        ),
        "points": _divide_or_zero(sum_over_scenes(lambda scene: scene.iou_points), true_count),
        "counted_exactly": _aggregate_or_none(
            np.mean, [count == expected for count, expected in label_counts if expected]
        ),
        "count_error": _aggregate_or_none(
            np.mean, [abs(count - expected) for count, expected in label_counts]
        ),
        "centre_error": _aggregate_or_none(
            np.median,
            [distance for scene in scenes for distance in scene.matched_pairs["distance"].tolist()],
        ),
        "duplicates": _divide_or_zero(
            sum_over_scenes(lambda scene: scene.duplicate_count), object_count
        ),
        "inflation": _aggregate_or_none(np.median, volume_ratios),
        "pathology": _aggregate_or_none(np.mean, [ratio > 10 for ratio in volume_ratios]),
        "over_1m3": sum(volume > 1 for volume in volumes),
        "largest": _aggregate_or_none(np.max, volumes),
    }


def compute_class_scores(scenes: Sequence[SceneMatching]) -> dict[str, Scores]:
    """Return each class's metrics, pooled over `scenes` and sorted by class name.

    Recall and average precision are None for a class without truth; precision, without objects.
    """
    labels = [label for scene in scenes for label in scene.labels]
    true_labels = [label for scene in scenes for label in scene.true_labels]
    name_by_key: dict[str, str] = {}
    name_by_label = {
        label: name_by_key.setdefault(singularize_noun(label), label)
        for label in sorted({*labels, *true_labels}, key=lambda label: (len(label), label))
    }
    true_counts = Counter(map(name_by_label.__getitem__, true_labels))
    scores = np.concatenate([np.empty(0), *(scene.scores for scene in scenes)])
    ranked_indices_by_name = defaultdict(list)
    for index in np.argsort(-scores, kind="stable").tolist():
        ranked_indices_by_name[name_by_label[labels[index]]].append(index)
    all_flags = np.hstack([np.empty((5, 0), bool), *map(_find_true_positives, scenes)])

    class_scores: dict[str, Scores] = {}
    for name in sorted(name_by_key.values()):
        is_match, is_strict, *ranked_flags = all_flags[:, ranked_indices_by_name[name]]
        object_count, true_count, match_count = (
            len(is_match),
            true_counts[name],
            int(is_match.sum()),
        )
        by_distance, at_25, at_50 = (
            _interpolate_precision(flags, true_count) for flags in ranked_flags
        )
        # The number of true positives that reaches each of 101 recall levels, from 1.
        required_counts = np.maximum(-(-np.arange(101) * true_count // 100), 1)
        class_scores[name] = {
            "truths": true_count,
            "objects": object_count,
            "recall": match_count / true_count if true_count else None,
            "precision": match_count / object_count if object_count else None,
            "strict_f1": 2 * int(is_strict.sum()) / (object_count + true_count),
            "ap": float(by_distance[required_counts - 1].mean()) if true_count else None,
            "ap_25": float(at_25.mean()) if true_count else None,
            "ap_50": float(at_50.mean()) if true_count else None,
        }
    return class_scores


def format_score(value: float | None) -> str:
    """Format `value` for a table: "-" for None, an integer unchanged, a float to 3 decimals."""
    return "-" if value is None else str(value) if isinstance(value, int) else f"{value:.3f}"


def _divide_or_zero(numerator: float, denominator: float) -> float:
    return numerator / denominator if denominator else 0.0


def _aggregate_or_none(aggregate: Callable[..., object], values: Sequence[float]) -> float | None:
    return float(np.asarray(aggregate(values))) if values else None


def _count_labels(scene: SceneMatching) -> list[tuple[int, int]]:
    """Return (object count, true count) for each class of `scene`."""
    counts, true_counts = Counter(scene.labels), Counter(scene.true_labels)
    return [(counts[label], true_counts[label]) for label in counts | true_counts]


def _compute_volume_ratios(scene: SceneMatching) -> list[float]:
    """Return each object's volume divided by the median true volume of its class, if any."""
    volumes_by_label = defaultdict(list)
    for label, volume in zip(
        scene.true_labels, scene.true_sizes.prod(axis=1).tolist(), strict=True
    ):
        volumes_by_label[label].append(volume)
    medians = {label: float(np.median(volumes)) for label, volumes in volumes_by_label.items()}
    return [
        volume / medians[label]
        for label, volume in zip(scene.labels, scene.sizes.prod(axis=1).tolist(), strict=True)
        if medians.get(label)
    ]


def _find_true_positives(scene: SceneMatching) -> Bools:
    """Return 5 x N flags for the objects: matched; strict; greedy by distance, IoU 0.25 and 0.5."""
    indices = np.arange(len(scene.objects))
    return np.array(
        [
            np.isin(indices, scene.matched_pairs["index"]),
            np.isin(indices, [index for index, _ in scene.strict_matches]),
            scene.match_greedily_by_distance(),
            scene.match_greedily_by_iou(0.25),
            scene.match_greedily_by_iou(0.5),
        ]
    )


def _interpolate_precision(is_true_positive: Bools, true_count: int) -> Floats:
    """Return the best precision with at least k true positives, for k from 1 to `true_count`.

    `is_true_positive` is in descending order of score. An unreached recall has precision 0.
    """
    ranks = np.flatnonzero(is_true_positive) + 1
    precisions = np.zeros(true_count)
    precisions[: len(ranks)] = np.arange(1, len(ranks) + 1) / ranks
    return np.maximum.accumulate(precisions[::-1])[::-1]
