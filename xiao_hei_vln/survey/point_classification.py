"""Runs the classification stages on the points of one tile."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from xiao_hei_vln.geometry.arrays import Floats, Ints
from xiao_hei_vln.survey import voxel_classifier
from xiao_hei_vln.survey.cloud_analysis import CloudAnalysis, analyze_points
from xiao_hei_vln.survey.guardrails import apply_guardrail_mask, find_guardrails
from xiao_hei_vln.survey.noise import find_noise
from xiao_hei_vln.survey.point_classes import PointClass
from xiao_hei_vln.survey.settings import RuleSettings, SurveyConfig
from xiao_hei_vln.survey.stem_classification import ClassifiedStem, classify_stems
from xiao_hei_vln.survey.tiles import TilePoints
from xiao_hei_vln.survey.vegetation import classify_vegetation, find_vegetation
from xiao_hei_vln.survey.voxel_cloud import VoxelCloud

GUARDRAIL_CONFIDENCE = 0.9


@dataclass(frozen=True, eq=False)
class ClassifiedCloud:
    """The non-ground points of a tile, with their classes and classified stems."""

    cloud: VoxelCloud
    point_classes: Ints  # one per point of `cloud`
    confidences: Floats  # in each point's class, from 0 to 1
    stems: list[ClassifiedStem]


def classify_points(
    points: TilePoints, min_z: Floats, config: SurveyConfig
) -> tuple[Ints, ClassifiedCloud]:
    """Return the `PointClass` of each of `points`, and the classified non-ground cloud.

    `min_z` is the tile's raster of the minimum z per 1 m cell.
    """
    rules, analysis = config.rules, analyze_points(points, min_z, config)
    cloud, heights, is_foliage = analysis.cloud, analysis.heights, analysis.foliage_scores > 0
    classes, confidences = _classify_voxels(analysis, rules)
    classes[find_noise(cloud, analysis.features, min_z)] = PointClass.NOISE
    classes, confidences = classes[cloud.voxel_indices], confidences[cloud.voxel_indices]

    is_guardrail = apply_guardrail_mask(
        cloud, is_foliage[cloud.voxel_indices], exclude_foliage=rules.hedge_guard
    )
    if rules.guardrails:
        is_guardrail |= find_guardrails(
            cloud, is_foliage[cloud.voxel_indices], exclude_foliage=rules.hedge_guard
        )
    stems = classify_stems(
        cloud, is_foliage, is_guardrail | (classes == PointClass.BUILDING), rules
    )
    for stem in stems:
        if stem.point_class is not PointClass.TREE or (rules.trees and rules.trunk_guard):
            classes[stem.point_indices] = stem.point_class
            confidences[stem.point_indices] = stem.measurement.confidence
    classes[is_guardrail], confidences[is_guardrail] = PointClass.GUARDRAIL, GUARDRAIL_CONFIDENCE

    tile_classes = np.where(
        (heights < -0.5) & ~points.is_input_ground, PointClass.NOISE, PointClass.GROUND
    )
    tile_classes[cloud.source_indices] = classes
    return tile_classes, ClassifiedCloud(cloud, classes, confidences, stems)


def _classify_voxels(analysis: CloudAnalysis, rules: RuleSettings) -> tuple[Ints, Floats]:
    """Return each voxel's class, which is vegetation, building or other, and its confidence."""
    is_vegetation, is_building = find_vegetation(analysis, rules), analysis.surfaces.is_building
    confidences = expit(np.where(is_vegetation, 3, -3) * analysis.foliage_scores)
    # The model separates hard structure from trees, so it is subject to that switch too.
    is_supported = voxel_classifier.find_supported_voxels(analysis)
    if rules.classifier and rules.hard_structure and is_supported.any():
        probabilities = voxel_classifier.estimate_probabilities(analysis, is_supported)
        class_indices = probabilities.argmax(axis=0)
        is_vegetation[is_supported] = class_indices == voxel_classifier.VEGETATION_INDEX
        is_building[is_supported] = class_indices == voxel_classifier.BUILDING_INDEX
        confidences[is_supported] = probabilities.max(axis=0)
    classes = classify_vegetation(analysis.cloud, is_vegetation, rules)
    classes[(classes == PointClass.OTHER) & is_building & rules.buildings] = PointClass.BUILDING
    return classes.astype(np.uint8), confidences.astype(np.float32)
