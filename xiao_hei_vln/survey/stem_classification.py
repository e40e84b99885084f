"""Classifies each stem as a trunk, pole, sign or delineator, or rejects it."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from xiao_hei_vln.geometry.arrays import Bools, Floats, Ints
from xiao_hei_vln.geometry.voxels import label_connected_components
from xiao_hei_vln.survey.point_classes import PointClass
from xiao_hei_vln.survey.settings import RuleSettings
from xiao_hei_vln.survey.sign_plates import ATTACHMENT_RADIUS_M, Plate, find_plate, measure_plate
from xiao_hei_vln.survey.stems import SLICE_HEIGHT_M, Stem, find_stems
from xiao_hei_vln.survey.trunks import compute_trunk_log_odds
from xiao_hei_vln.survey.voxel_cloud import VoxelCloud

MIN_POST_WIDTH_M = 0.01  # a post has at least as many points per meter as a ground strip this wide
_DELINEATOR_HEIGHT_RANGE_M = (0.8, 1.6)


@dataclass(frozen=True, eq=False)
class StemMeasurement:
    """The attributes of a stem that the inventory lists. Lengths are in meters."""

    position: Floats  # x and y of the axis at ground level
    diameter: float
    confidence: float
    plate: Plate | None


@dataclass(frozen=True, eq=False)
class ClassifiedStem:
    """A stem's class, measurement and points, including any attached plate or arms."""

    point_class: PointClass  # `TREE` for a trunk
    measurement: StemMeasurement
    point_indices: Ints


def _measure_stem(stem: Stem, confidence: float, plate: Plate | None = None) -> StemMeasurement:
    return StemMeasurement(stem.base_xy, 2 * stem.radius, float(confidence), plate)


def classify_stems(
    cloud: VoxelCloud, is_foliage_voxel: Bools, is_excluded_point: Bools, rules: RuleSettings
) -> list[ClassifiedStem]:
    """Return the trunks, poles, signs and delineators detected among the non-excluded points."""
    is_foliage = is_foliage_voxel[cloud.voxel_indices]
    is_usable = ~is_excluded_point & ~(
        is_foliage & cloud.points.has_later_return & rules.strip_foliage
    )
    stems = [stem for stem in find_stems(cloud, is_foliage_voxel, is_usable) if stem.tilt < 0.25]
    stems = [stem for stem in stems if _compute_ground_support(cloud, stem) or not rules.sign_post]
    classified_stems, is_hard = [], is_usable & ~is_foliage
    log_odds, crown_flags = compute_trunk_log_odds(
        cloud, stems, is_foliage, detect_masts=rules.masts
    )
    for stem, trunk_log_odds, has_crown in zip(stems, log_odds, crown_flags, strict=True):
        classified = (
            _classify_post(cloud, stem, trunk_log_odds, is_usable, is_hard) if rules.posts else None
        )
        if (
            not classified
            and trunk_log_odds > 0
            and has_crown
            and _compute_ground_support(cloud, stem)
        ):
            classified = ClassifiedStem(
                PointClass.TREE, _measure_stem(stem, expit(trunk_log_odds)), stem.point_indices
            )
        classified_stems += [classified] if classified else []
    return classified_stems


def _classify_post(
    cloud: VoxelCloud, stem: Stem, trunk_log_odds: float, is_usable: Bools, is_hard: Bools
) -> ClassifiedStem | None:
    """Return `stem` as a delineator, sign or pole, or None if it matches none of them."""
    support = _compute_ground_support(cloud, stem)
    is_slender = stem.radius < 0.12 and stem.roughness < 0.03 and stem.tilt < 0.09
    if (
        support
        and is_slender
        and _DELINEATOR_HEIGHT_RANGE_M[0] < stem.top_height < _DELINEATOR_HEIGHT_RANGE_M[1]
        and _has_isolated_top(cloud, stem, is_hard)
    ):
        return ClassifiedStem(
            PointClass.DELINEATOR, _measure_stem(stem, 0.95 * support), stem.point_indices
        )
    if stem.top_height < 1.3 or trunk_log_odds > 1.5:
        return None
    plate_indices = find_plate(cloud, is_usable, stem)
    point_indices = np.union1d(stem.point_indices, plate_indices)
    if (
        len(plate_indices)
        and stem.radius < 0.3
        and stem.top_height < cloud.point_heights[plate_indices].max() + 2
    ):
        confidence = max(support * expit(2 - trunk_log_odds), 0.2)
        measurement = _measure_stem(stem, confidence, measure_plate(cloud, stem, plate_indices))
        return ClassifiedStem(PointClass.SIGN, measurement, point_indices)
    is_mast = (
        trunk_log_odds <= 0
        and stem.top_height > _DELINEATOR_HEIGHT_RANGE_M[1]
        and stem.isolated_length >= 1
        and stem.roughness < 0.03
    )
    if support and is_mast:
        point_indices = np.union1d(point_indices, _extend_to_arms(cloud, stem, is_hard))
        return ClassifiedStem(
            PointClass.POLE, _measure_stem(stem, support * expit(-trunk_log_odds)), point_indices
        )
    return None


def _compute_ground_support(cloud: VoxelCloud, stem: Stem) -> float:
    """Return the confidence (0 to 1) that `stem` stands on the ground; its base may be occluded."""
    heights, spacing = (
        cloud.point_heights[stem.point_indices],
        cloud.estimate_point_spacing(stem.base_xy),
    )
    bin_height = max(SLICE_HEIGHT_M, 3 * spacing)
    occupancy = len(np.unique(heights // bin_height)) / (stem.top_height // bin_height + 1)
    max_occluded_height = max(0.7 + bin_height, min(0.4 * stem.top_height, 3))
    is_dense = len(heights) / stem.top_height >= MIN_POST_WIDTH_M / spacing**2
    return (
        min(occupancy, 1)
        if is_dense and occupancy >= 0.5 and heights.min() < max_occluded_height
        else 0.0
    )


def _has_isolated_top(cloud: VoxelCloud, stem: Stem, is_hard: Bools) -> bool:
    """Return whether nothing is attached to the top of `stem`, unlike a leg or a fence post."""
    indices = cloud.find_nearby_points(stem.base_xy, 0.6, stem.top_height + 0.6)
    indices = indices[is_hard[indices] & (cloud.point_heights[indices] > stem.top_height - 0.2)]
    is_on_stem = np.hypot(*stem.compute_axis_offsets(cloud, indices).T) < stem.radius + 0.1
    return bool(is_on_stem.sum() >= 0.6 * len(indices))


def _extend_to_arms(cloud: VoxelCloud, stem: Stem, is_hard: Bools) -> Ints:
    """Return the point indices of `stem` and of any arms connected to its top."""
    nearby_indices = cloud.find_nearby_points(
        stem.base_xy, ATTACHMENT_RADIUS_M, stem.top_height + 1
    )
    nearby_indices = nearby_indices[
        is_hard[nearby_indices]
        & (cloud.point_heights[nearby_indices] > max(stem.top_height - 1.5, 2.5))
    ]
    candidates = np.concatenate([stem.point_indices, nearby_indices])
    components = label_connected_components(cloud.points.xyz[candidates], 0.2)
    connected_indices = np.unique(
        candidates[np.isin(components, components[: len(stem.point_indices)])]
    )
    # A component that reaches the search radius is a beam or wire, and would merge adjacent poles.
    is_unbounded = (
        np.hypot(*stem.compute_axis_offsets(cloud, connected_indices).T).max()
        > ATTACHMENT_RADIUS_M - 0.3
    )
    return stem.point_indices if is_unbounded or stem.radius > 0.17 else connected_indices
