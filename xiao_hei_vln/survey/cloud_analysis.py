"""Separates a tile's ground, and computes the shape of everything above it."""

from dataclasses import dataclass

import numpy as np

from xiao_hei_vln.geometry.arrays import Floats, Ints
from xiao_hei_vln.survey import ground
from xiao_hei_vln.survey.foliage import compute_foliage_scores
from xiao_hei_vln.survey.local_features import LocalFeatures
from xiao_hei_vln.survey.settings import SurveyConfig
from xiao_hei_vln.survey.surfaces import SurfaceSegmentation, segment_surfaces
from xiao_hei_vln.survey.tiles import TilePoints
from xiao_hei_vln.survey.voxel_cloud import VoxelCloud


@dataclass(frozen=True, eq=False)
class CloudAnalysis:
    """The input of the classification rules and of the fitted classifier."""

    heights: Floats  # above ground, for every point of the tile
    ground_counts: Ints  # raster of ground points per 1 m cell
    cloud: VoxelCloud  # the non-ground points
    features: LocalFeatures
    surfaces: SurfaceSegmentation
    foliage_scores: Floats  # per voxel; positive for foliage


def analyze_points(points: TilePoints, min_z: Floats, config: SurveyConfig) -> CloudAnalysis:
    """Analyze `points`. `min_z` is the tile's terrain raster, with 1 m cells."""
    heights = ground.compute_heights(points, min_z, assume_level_ground=not config.rules.terrain)
    is_non_ground = (heights > ground.GROUND_TOLERANCE_M) & ~points.is_input_ground
    indices = np.flatnonzero(is_non_ground | points.is_masked_guardrail)
    ground_counts = ground.count_ground_points(points, heights, min_z)
    cloud = VoxelCloud(points, heights, indices, ground.compute_ground_density(ground_counts))
    features = LocalFeatures.from_centers(cloud.centers)
    surfaces = segment_surfaces(
        cloud, features, config.foliage.flatness, detect_buildings=config.rules.buildings
    )
    foliage_scores = compute_foliage_scores(cloud, features, surfaces, config.foliage)
    return CloudAnalysis(heights, ground_counts, cloud, features, surfaces, foliage_scores)
