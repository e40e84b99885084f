"""Builds the images and metrics that `compare` shows for two surveys of the same points."""

from collections.abc import Iterator

import numpy as np

from xiao_hei_vln.geometry.arrays import Bools, Floats, Pixels
from xiao_hei_vln.report.comparison_report import SurveyComparison
from xiao_hei_vln.report.palette import get_point_class_color
from xiao_hei_vln.survey import proxy_metrics
from xiao_hei_vln.survey.point_classes import POST_CLASSES, PointClass
from xiao_hei_vln.survey.preview_sample import PreviewSample
from xiao_hei_vln.survey.rendering import align_to_subject, render_close_up, render_overview
from xiao_hei_vln.survey.voxel_cloud import voxelize_points

MAX_CLOSE_UP_COUNT = 8
CLASS_COLORS = {point_class: get_point_class_color(point_class.label) for point_class in PointClass}
_METRIC_DESCRIPTIONS = {
    **{
        name: (
            name.capitalize(),
            f"Of the points over {min_height:g} m high"
            + f" and under {max_height:g} m" * (max_height < np.inf)
            + " in 1 m cells whose returns show foliage, the fraction classified as vegetation.",
        )
        for name, (min_height, max_height) in proxy_metrics.RECALL_HEIGHT_BANDS_M.items()
    },
    proxy_metrics.HARD_CELL_METRICS[0]: (
        "Hard cells classified as tree",
        "1 m cells with almost only single returns, as on a roof or a mast, and many tree points.",
    ),
    proxy_metrics.HARD_CELL_METRICS[1]: (
        "Hard points classified as tree",
        "The tree points in those cells.",
    ),
}
_CLASS_PALETTE = np.zeros((256, 3), np.uint8)
_CLASS_PALETTE[list(CLASS_COLORS)] = list(CLASS_COLORS.values())
_RETURN_COUNT_PALETTE = np.array([(175, 175, 175)] * 2 + [(250, 150, 30), (215, 30, 30)], np.uint8)
# Rows 0 to 3 are indexed by 2 * was_tree + is_tree; row 4 is any other class change.
_CHANGE_PALETTE = np.array(
    [(215, 215, 215), (40, 230, 40), (230, 30, 30), (20, 90, 40), (60, 110, 240)], np.uint8
)


def build_survey_comparison(before: PreviewSample, after: PreviewSample) -> SurveyComparison | None:
    """Return both surveys' proxy metrics, an overview and close-ups of the class changes.

    Return None if `before` and `after` do not contain the same points.
    """
    if not np.array_equal(before.xyz, after.xyz):
        return None
    colors_by_caption = {
        "colour": after.rgb,
        "returns: grey 1, orange 2, red 3+": _RETURN_COUNT_PALETTE[np.minimum(after.returns, 3)],
        "before": _CLASS_PALETTE[before.kinds],
        "after": _CLASS_PALETTE[after.kinds],
    }
    was_tree, is_tree = before.kinds == PointClass.TREE, after.kinds == PointClass.TREE
    is_changed = before.kinds != after.kinds
    overview_colors = {
        caption: colors for caption, colors in colors_by_caption.items() if "returns" not in caption
    }
    overview_colors["tree: green added, red removed; blue: other changes"] = _CHANGE_PALETTE[
        np.where(is_changed & (was_tree == is_tree), 4, 2 * was_tree + is_tree)
    ]
    overview_caption = (
        f"The whole survey: {is_changed.mean():.2%} of the points changed class, "
        f"and the tree class went from {was_tree.mean():.1%} to {is_tree.mean():.1%}"
    )
    return SurveyComparison(
        proxy_metrics=(before.gates, after.gates),
        lower_is_better=proxy_metrics.HARD_CELL_METRICS,
        metric_descriptions=_METRIC_DESCRIPTIONS,
        point_object_ids=(before.owners, after.owners),
        legend={point_class.label: color for point_class, color in CLASS_COLORS.items()},
        images=[
            (overview_caption, render_overview(after.xyz, overview_colors)),
            *_render_close_ups(before, after, colors_by_caption),
        ],
    )


def _render_close_ups(
    before: PreviewSample, after: PreviewSample, colors_by_caption: dict[str, Pixels]
) -> Iterator[tuple[str, Pixels]]:
    """Yield a caption and a close-up of the densest 4 m cell of each frequent class transition.

    One image per transition keeps small objects, such as signs, from being outranked by crowns.
    """
    xyz, transitions = after.xyz, before.kinds.astype(int) * 256 + after.kinds
    unique_transitions, counts = np.unique(
        transitions[before.kinds != after.kinds], return_counts=True
    )
    for transition in unique_transitions[np.argsort(-counts, kind="stable")][
        :MAX_CLOSE_UP_COUNT
    ].tolist():
        old_class, new_class = map(PointClass, divmod(transition, 256))
        changed_xyz = xyz[transitions == transition]
        cell_indices = voxelize_points((changed_xyz - changed_xyz[0]) * [1, 1, 0], 4.0)[1]
        densest_xyz = changed_xyz[cell_indices == np.bincount(cell_indices).argmax()]
        center = densest_xyz[len(densest_xyz) // 2]
        distances = np.hypot(*(xyz[:, :2] - center[:2]).T)
        ground_z = _estimate_ground_z(
            xyz, (distances < 5) & (after.kinds == PointClass.GROUND), distances < 5
        )
        radius = max(
            4 if {old_class, new_class} & {*POST_CLASSES} else 8,
            0.6 * (densest_xyz[:, 2].max() - ground_z),
        )
        is_nearby = distances < radius
        points = xyz[is_nearby] - [*center[:2], ground_z]
        nearby_colors = {
            caption: colors[is_nearby] for caption, colors in colors_by_caption.items()
        }
        yield (
            f"{old_class.label} to {new_class.label}: "
            f"{np.sum(transitions[is_nearby] == transition):,} of the {is_nearby.sum():,} points "
            f"within {radius:.0f} m of {center[0]:.1f}, {center[1]:.1f}",
            render_close_up(
                align_to_subject(points, points[transitions[is_nearby] == transition]),
                nearby_colors,
                radius,
            ),
        )


def _estimate_ground_z(xyz: Floats, is_ground: Bools, is_nearby: Bools) -> float:
    """Return the median z of the ground points, or the minimum nearby z if there are none."""
    return float(np.median(xyz[is_ground, 2]) if is_ground.any() else xyz[is_nearby, 2].min())
