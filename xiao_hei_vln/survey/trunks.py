"""Distinguishes trunks from masts by stem shape and by the surrounding crown."""

from collections.abc import Sequence

import numpy as np
from scipy.spatial import KDTree

from xiao_hei_vln.geometry.arrays import Bools, Floats
from xiao_hei_vln.survey.stems import Stem
from xiao_hei_vln.survey.voxel_cloud import VoxelCloud

COMPETITION_RADIUS_M = 5.0  # stems within this distance compete for the same crown
MAX_CENTROID_OFFSET_M, MAX_APEX_OFFSET_M = 0.6, 0.3  # from a conifer's stem to its crown


def compute_trunk_log_odds(
    cloud: VoxelCloud, stems: Sequence[Stem], is_foliage: Bools, *, detect_masts: bool
) -> tuple[Floats, Bools]:
    """Return each stem's log odds of being a trunk, and whether it has a crown.

    `is_foliage` is per point. Without `detect_masts`, every stem with a crown is a trunk.
    """
    crown_scores = np.array([_compute_crown_score(cloud, stem, is_foliage) for stem in stems])
    if not detect_masts:
        return 10 * (crown_scores - 0.2), crown_scores > 0.2
    shape_log_odds = np.array([_compute_shape_log_odds(stem) for stem in stems])
    log_odds = shape_log_odds + 5 * crown_scores - 2.5
    bases = np.reshape([stem.base_xy for stem in stems], (-1, 2))
    max_nearby_log_odds = np.array(
        [
            log_odds[neighbors].max()
            for neighbors in KDTree(bases).query_ball_point(bases, COMPETITION_RADIUS_M)
        ]
    )
    # A crown has one trunk: discount the crown of a straight, smooth stem near a likelier trunk.
    return log_odds - np.minimum(4 * crown_scores, 2) * (
        (max_nearby_log_odds > log_odds + 2) & (shape_log_odds < 1)
    ), crown_scores > 0.2


def _compute_shape_log_odds(stem: Stem) -> float:
    """Return trunk log odds from shape: trunks are thicker, rougher and more tilted than posts."""
    surface_terms = (stem.radius - 0.13) / 0.12, (stem.roughness - 0.011) / 0.004
    return float(np.clip([*surface_terms, (stem.tilt - 0.02) / 0.015], -1, 1.5).sum())


def _compute_crown_score(cloud: VoxelCloud, stem: Stem, is_foliage: Bools) -> float:
    """Return the confidence (0 to 1) that the foliage around `stem` is its own crown."""
    indices = cloud.find_nearby_points(stem.base_xy, 3)
    indices = indices[is_foliage[indices] & (cloud.point_heights[indices] > 2)]
    x, y = stem.compute_axis_offsets(cloud, indices).T
    heights, distances = cloud.point_heights[indices], np.sqrt(x * x + y * y) - stem.radius
    is_in_annulus = (distances > 0.15) & (distances < 1.5)
    is_around_stem = is_in_annulus & (heights < stem.top_height + 3)
    if is_around_stem.sum() < 10:
        return 0.0
    angles = np.arctan2(y[is_around_stem], x[is_around_stem])
    sector_counts = np.histogram(angles, 8, (-np.pi, np.pi))[0]
    canopy_height = heights[is_in_annulus].max()
    angular_coverage = np.mean(sector_counts > 0.03 * sector_counts.max())
    # A trunk is under the apex of its crown, ends inside it, and is thick enough for its height.
    centrality_score = np.interp(
        canopy_height / heights[distances < 3].max(), (0.8, 0.97), (0.6, 1)
    )
    containment_score = np.interp(stem.top_height - canopy_height, (0.3, 1.5), (1, 0.2))
    thickness_score = np.interp(canopy_height / (2 * stem.radius), (50, 110), (1, 0.4))
    # A conifer's trunk is as slender and smooth as a mast, but it is the axis of its crown.
    is_crown_axis = (
        np.hypot(x.mean(), y.mean()) < MAX_CENTROID_OFFSET_M
        and heights[distances < MAX_APEX_OFFSET_M].max(initial=0) > 0.97 * heights.max()
        and heights[is_in_annulus].min() < stem.top_height < canopy_height
    )
    score = angular_coverage * centrality_score * containment_score * thickness_score
    return float(max(score, is_crown_axis))
