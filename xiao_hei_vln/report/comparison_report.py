"""Renders the HTML page that compares two runs."""

import math
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from xiao_hei_vln.evaluation import metrics
from xiao_hei_vln.evaluation.graph_diff import ObjectChange, find_changes, find_regressions
from xiao_hei_vln.evaluation.label_synonyms import canonicalize_label
from xiao_hei_vln.geometry.arrays import Ints, Pixels
from xiao_hei_vln.graph.model import SceneObject
from xiao_hei_vln.graph.snapshot import Snapshot
from xiao_hei_vln.report.data_uri import encode_image_uri
from xiao_hei_vln.report.html_report import render_template
from xiao_hei_vln.report.metric_descriptions import METRIC_DESCRIPTIONS
from xiao_hei_vln.report.oblique_view import render_oblique_view
from xiao_hei_vln.report.palette import get_label_color
from xiao_hei_vln.report.top_down_view import TopDownView

MAX_CLOSEUPS_PER_SECTION = 6
MAX_LISTED_COUNT = 1000  # rows in a table, and boxes in a top-down view
MAX_LABELED_COUNT = 150
_METRICS_WITHOUT_TRUTH = ("objects", "unknown", "over_1m3", "largest")
_INDOOR_METRICS = ("unknown", "over_1m3", "largest")


class _MetricRow(NamedTuple):
    title: str
    explanation: str
    before: str
    after: str
    trend: str  # "better", "worse" or empty


@dataclass(frozen=True)
class SurveyComparison:
    """Point-class metrics and images of two survey runs, shown instead of object images."""

    proxy_metrics: tuple[metrics.Scores, metrics.Scores]  # before, after
    lower_is_better: Collection[str]  # metric names
    metric_descriptions: dict[str, tuple[str, str]]  # (title, explanation) by metric name
    point_object_ids: tuple[Ints, Ints]  # of the same points, before and after
    legend: dict[str, tuple[int, int, int]]  # RGB by class name
    images: list[tuple[str, Pixels]]  # (caption, RGB image)


def render_comparison_page(
    snapshots: tuple[Snapshot, Snapshot],
    titles: Sequence[str],
    ground_truth: Sequence[SceneObject] | None,
    survey_comparison: SurveyComparison | None = None,
) -> str:
    """Return an HTML page that compares the before and after `snapshots`, named by `titles`.

    Regressions are measured against `ground_truth`; if it is None, they are the removed objects.
    """
    before, after = (snapshot.graph.objects for snapshot in snapshots)
    view = TopDownView.from_contents(before + after, *(snapshot.points for snapshot in snapshots))
    scene_center = np.array([*(view.min_corner + view.max_corner) / 2, 0])
    changes = find_changes(
        before, after, survey_comparison.point_object_ids if survey_comparison else None
    )
    matchings = [metrics.SceneMatching(objects, ground_truth or ()) for objects in (before, after)]
    old_scores, new_scores = (metrics.compute_scores([matching]) for matching in matchings)
    metric_rows = _build_survey_rows(survey_comparison, before, after) if survey_comparison else []
    metric_rows += [
        _build_metric_row(
            description,
            old_scores[name],
            new_scores[name],
            None if name in metrics.NEUTRAL_METRICS else name in metrics.LOWER_IS_BETTER,
        )
        for name, description in METRIC_DESCRIPTIONS.items()
        if name in old_scores
        and (ground_truth is not None or name in _METRICS_WITHOUT_TRUTH)
        and not (survey_comparison and name in _INDOOR_METRICS)
    ]
    regressions = [change for change in changes if change.kind == "removed"]
    if ground_truth is not None:
        regressions = find_regressions(*matchings)

    def render_closeups(object_changes: list[ObjectChange]) -> list[tuple[ObjectChange, list[str]]]:
        return [
            (
                change,
                [
                    encode_image_uri(
                        "jpeg", render_oblique_view(snapshot, change.scene_object.box, scene_center)
                    )
                    for snapshot in snapshots
                ],
            )
            for change in object_changes[: 0 if survey_comparison else MAX_CLOSEUPS_PER_SECTION]
        ]

    return render_template(
        "comparison.html.j2",
        titles=titles,
        has_ground_truth=ground_truth is not None,
        metric_rows=metric_rows,
        survey_comparison=survey_comparison,
        view=view,
        max_listed_count=MAX_LISTED_COUNT,
        max_labeled_count=MAX_LABELED_COUNT,
        run_layers=[
            (
                sorted(
                    snapshot.graph.objects, key=lambda scene_object: -math.prod(scene_object.size)
                ),
                view.render_background(snapshot.points),
            )
            for snapshot in snapshots
        ],
        changes=changes,
        change_closeups=render_closeups(changes),
        regressions=regressions,
        regression_closeups=render_closeups(regressions),
        encode_image_uri=encode_image_uri,
        get_css_color=lambda label: f"rgb{get_label_color(canonicalize_label(label))}",
    )


def _build_survey_rows(
    comparison: SurveyComparison, before: Sequence[SceneObject], after: Sequence[SceneObject]
) -> list[_MetricRow]:
    """Return table rows for the proxy metrics, followed by the object count of each label."""
    old_scores, new_scores = comparison.proxy_metrics
    old_counts, new_counts = (
        Counter(scene_object.label for scene_object in objects) for objects in (before, after)
    )
    rows = [
        _build_metric_row(
            description,
            old_scores.get(name),
            new_scores.get(name),
            name in comparison.lower_is_better,
        )
        for name, description in comparison.metric_descriptions.items()
    ]
    return rows + [
        _build_metric_row(
            (f"{label}s".capitalize(), f"The objects with the label {label}."),
            old_counts[label],
            new_counts[label],
            None,
        )
        for label in sorted(old_counts | new_counts)
    ]


def _build_metric_row(
    description: tuple[str, str], old: float | None, new: float | None, lower_is_better: bool | None
) -> _MetricRow:
    """Return the row of one metric. `lower_is_better` is None if neither direction is better."""
    trend = ""
    if lower_is_better is not None and old is not None and new is not None:
        trend = ("better" if (new < old) == lower_is_better else "worse") * (abs(new - old) >= 5e-4)
    return _MetricRow(*description, metrics.format_score(old), metrics.format_score(new), trend)
