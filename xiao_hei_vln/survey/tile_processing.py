"""Classifies one tile and reduces its object points to vertical columns for object assembly."""

from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from xiao_hei_vln.geometry.arrays import Ints
from xiao_hei_vln.survey import proxy_metrics
from xiao_hei_vln.survey.block_store import FileSegment, concatenate_rows
from xiao_hei_vln.survey.las_reader import StructuredArray
from xiao_hei_vln.survey.point_classes import ROAD_FURNITURE_CLASSES, PointClass
from xiao_hei_vln.survey.point_classification import ClassifiedCloud, classify_points
from xiao_hei_vln.survey.point_labels import LABEL_DTYPE, write_labels
from xiao_hei_vln.survey.settings import SurveyConfig
from xiao_hei_vln.survey.stem_classification import StemMeasurement
from xiao_hei_vln.survey.tiles import Tile
from xiao_hei_vln.survey.voxel_cloud import voxelize_points

COLUMN_WIDTHS_M = {
    PointClass.TREE: 0.5,
    **dict.fromkeys(ROAD_FURNITURE_CLASSES, 0.125),
    PointClass.BUILDING: 0.5,
}
COLUMN_DTYPE = np.dtype(
    [
        ("point_class", "u1"),
        ("xy", "f8", 2),  # column center
        ("ground_z", "f4"),
        ("max_z", "f4"),
        ("confidence", "f4"),  # mean over its points
        ("index", "u4"),  # among the survey's columns; set by object assembly
        ("seed_index", "i4"),  # `index` of the seed column of its tree; set by object assembly
    ]
)


@dataclass(frozen=True, eq=False)
class TileResult:
    """A worker's output for one tile, excluding the points in its margin."""

    segment_by_chunk_start: dict[int, FileSegment]  # of the point labels
    column_segment: FileSegment  # of `COLUMN_DTYPE` rows
    stem_by_column: dict[int, StemMeasurement]  # keyed by the column of the stem's lowest point
    metric_counts: Counter[str]


def process_tile(
    tile: Tile, config: SurveyConfig, chunk_starts: Ints, label_path: Path
) -> TileResult:
    """Classify `tile`, and write its point labels to `label_path` and its columns beside it.

    `chunk_starts` are the survey indices at which the chunks of the input files start.
    """
    points, survey_indices, point_indices = tile.load_points()
    point_classes, classified = classify_points(points, tile.build_terrain_raster(), config)
    cloud, is_in_tile = classified.cloud, tile.contains_points(points.xyz)
    is_cloud_point_in_tile = is_in_tile[cloud.source_indices]
    column_by_point = np.full(len(is_in_tile), -1, np.int32)
    column_arrays: list[StructuredArray] = []
    for point_class in COLUMN_WIDTHS_M:
        indices = np.flatnonzero(is_cloud_point_in_tile & (classified.point_classes == point_class))
        columns, column_indices = _build_columns(classified, indices, point_class)
        columns["xy"] += tile.origin[:2]
        column_by_point[cloud.source_indices[indices]] = (
            sum(map(len, column_arrays)) + column_indices
        )
        column_arrays.append(columns)

    stem_by_column = {}
    for stem in classified.stems:
        indices = stem.point_indices[
            classified.point_classes[stem.point_indices] == stem.point_class
        ]
        if len(indices):
            base_index = cloud.source_indices[indices[cloud.point_heights[indices].argmin()]]
            if (column_index := int(column_by_point[base_index])) >= 0:
                position = stem.measurement.position + tile.origin[:2]
                stem_by_column[column_index] = replace(stem.measurement, position=position)

    is_reported = is_in_tile[point_indices]
    point_indices = point_indices[is_reported]
    labels = np.empty(len(point_indices), LABEL_DTYPE)
    labels["survey_index"] = survey_indices[is_reported]
    labels["point_class"] = point_classes[point_indices]
    labels["column_index"] = column_by_point[point_indices]
    columns, column_path = concatenate_rows(column_arrays), label_path.with_suffix(".columns")
    column_path.write_bytes(columns.data)
    return TileResult(
        write_labels(label_path, labels, chunk_starts),
        FileSegment(column_path, 0, len(columns)),
        stem_by_column,
        proxy_metrics.compute_metric_counts(classified, is_cloud_point_in_tile),
    )


def _build_columns(
    classified: ClassifiedCloud, point_indices: Ints, point_class: PointClass
) -> tuple[StructuredArray, Ints]:
    """Return the columns that the points at `point_indices` occupy, and each point's column."""
    cloud, width = classified.cloud, COLUMN_WIDTHS_M[point_class]
    xyz = cloud.points.xyz.take(point_indices, axis=0)
    first_indices, column_indices = voxelize_points(xyz * [1, 1, 0], width)
    columns, max_z = np.zeros(len(first_indices), COLUMN_DTYPE), xyz[first_indices, 2]
    columns["point_class"] = point_class
    columns["xy"] = (xyz[first_indices, :2] // width + 0.5) * width
    columns["ground_z"] = max_z - cloud.point_heights[point_indices[first_indices]]
    np.maximum.at(max_z, column_indices, xyz[:, 2].copy())
    columns["max_z"] = max_z
    confidence_sums = np.bincount(column_indices, classified.confidences[point_indices])
    columns["confidence"] = confidence_sums / np.bincount(column_indices)
    return columns, column_indices
