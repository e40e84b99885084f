"""Groups columns into objects, and measures each object."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass

import numpy as np
import shapely

from xiao_hei_vln.geometry.arrays import Floats, Ints
from xiao_hei_vln.geometry.boxes import to_vector
from xiao_hei_vln.geometry.voxels import label_connected_components
from xiao_hei_vln.graph.model import SceneObject
from xiao_hei_vln.survey import object_geometry
from xiao_hei_vln.survey.crowns import split_crowns
from xiao_hei_vln.survey.las_reader import StructuredArray
from xiao_hei_vln.survey.point_classes import POST_CLASSES, PointClass
from xiao_hei_vln.survey.stem_classification import StemMeasurement
from xiao_hei_vln.survey.tile_processing import COLUMN_WIDTHS_M
from xiao_hei_vln.survey.vegetation import MAX_SHRUB_HEIGHT_M

MAX_GUARDRAIL_BOX_WIDTH_M = 1.5  # of one straight section
ALIASES = {
    PointClass.SIGN: ("traffic sign", "road sign"),
    PointClass.POLE: ("mast", "lamp post", "street light"),
    PointClass.DELINEATOR: ("marker post", "bollard"),
    PointClass.GUARDRAIL: ("guard rail", "rail", "barrier"),
    PointClass.BUILDING: ("house",),
}
# Minimum area of an object's columns in square meters, and its minimum height in meters.
_MIN_SIZES = {PointClass.TREE: (2.0, MAX_SHRUB_HEIGHT_M), PointClass.BUILDING: (5.0, 2.0)}
# The column area in square meters that halves the score: small objects are more often false.
_HALF_SCORE_AREAS_M2 = {PointClass.TREE: 3.0, PointClass.BUILDING: 10.0, PointClass.GUARDRAIL: 0.3}
_LINK_DISTANCES_M = {PointClass.TREE: 0.5, PointClass.GUARDRAIL: 0.5, PointClass.BUILDING: 1.0}


@dataclass(frozen=True, eq=False)
class SurveyObject:
    """An object of the inventory. Coordinates and lengths are in meters."""

    node: SceneObject
    position: Floats  # x and y of its stem, a tree's top if no stem is seen, or a point on it
    geometry: shapely.Geometry  # a crown, footprint, center line or point
    stem: StemMeasurement | None
    column_indices: Ints  # among the survey's columns


def assign_tree_seeds(columns: StructuredArray, stem_indices: Collection[int]) -> None:
    """Set `seed_index` in the tree `columns`, to -1 for one that belongs to no tree."""
    xy, indices = columns["xy"], columns["index"].astype(np.int32)
    heights = (columns["max_z"] - columns["ground_z"]).astype(float).round(2)
    seeds = split_crowns(xy - xy.min(axis=0), heights, np.isin(indices, list(stem_indices)))
    columns["seed_index"] = np.append(indices, -1)[seeds]


def label_columns(columns: StructuredArray, point_class: PointClass, *, split_trees: bool) -> Ints:
    """Return a group label for each of `columns` of `point_class`, or -1 if it is in no group."""
    if point_class is PointClass.TREE and split_trees:
        return columns["seed_index"]
    # The origin is in whole meters, so that the cells are the same for any subset of the columns.
    xy = columns["xy"] - np.floor(columns["xy"].min(axis=0))
    return label_connected_components(_append_zero_z(xy), _LINK_DISTANCES_M.get(point_class, 0.25))


def build_objects(
    columns: StructuredArray,
    group_labels: Ints,
    point_class: PointClass,
    stem_by_column: Mapping[int, StemMeasurement],
) -> Iterator[SurveyObject]:
    """Yield an object with id 0 for each large enough group. `columns` are sorted by x, then y."""
    min_area, min_height = _MIN_SIZES.get(point_class, (0, -np.inf))
    has_stem = np.isin(columns["index"], list(stem_by_column))
    for members in _iterate_groups(columns["xy"], group_labels, point_class):
        if len(members) * COLUMN_WIDTHS_M[point_class] ** 2 >= min_area:
            stems = [stem_by_column[n] for n in columns["index"][members[has_stem[members]]]]
            stem = max(stems, key=lambda stem: stem.confidence, default=None)
            survey_object = _build_object(point_class, columns.take(members), stem)
            if survey_object.node.size[2] >= min_height:
                yield survey_object


def _build_object(
    point_class: PointClass, columns: StructuredArray, stem: StemMeasurement | None
) -> SurveyObject:
    xy, width = columns["xy"], COLUMN_WIDTHS_M[point_class]
    aggregate = np.min if point_class is PointClass.GUARDRAIL else np.median
    box = object_geometry.fit_principal_axis_box(xy).with_margin(width / 4)
    box = box.with_z_range(float(aggregate(columns["ground_z"])), float(columns["max_z"].max()))
    position = stem.position if stem else xy[columns["max_z"].argmax()]
    if point_class in POST_CLASSES:
        geometry = shapely.points(position)
    elif point_class is PointClass.TREE:
        geometry = object_geometry.build_crown_polygon(xy, width)
    else:
        geometry = (
            object_geometry.build_footprint(xy, width)
            if point_class is PointClass.BUILDING
            else object_geometry.build_center_line(xy, box)
        )
        position = shapely.get_coordinates(shapely.point_on_surface(geometry))[0]

    area = len(columns) * width**2
    score = float(columns["confidence"].mean())
    score *= area / (area + _HALF_SCORE_AREAS_M2.get(point_class, 0))
    if stem and point_class is PointClass.TREE:  # a trunk is independent evidence
        score += (1 - score) * stem.confidence / 2
    node = SceneObject(
        0,
        point_class.label,
        to_vector(np.round(box.center, 3)),
        to_vector(np.round(box.size, 3)),
        round(box.yaw, 3),
        round(score, 3),
        ALIASES.get(point_class, ()),
        placed_by="lidar",
    )
    return SurveyObject(node, position, geometry, stem, columns["index"].copy())


def _iterate_groups(xy: Floats, group_labels: Ints, point_class: PointClass) -> Iterator[Ints]:
    """Yield the ascending indices into `xy` of each object of the class `point_class`."""
    order = np.argsort(group_labels, kind="stable")
    order = order[group_labels[order] >= 0]
    group_starts = np.flatnonzero(np.diff(group_labels[order], prepend=-1))
    for member_indices in np.split(order, group_starts)[1:]:
        if point_class is PointClass.GUARDRAIL:
            yield from _split_at_curves(xy, member_indices)
        else:
            yield member_indices


def _split_at_curves(xy: Floats, member_indices: Ints) -> Iterator[Ints]:
    """Bisect a guardrail until each section is straight or shorter than 8 m; yield the sections.

    A single box around a curve would cover the road.
    """
    box = object_geometry.fit_principal_axis_box(xy[member_indices])
    if box.size[1] < MAX_GUARDRAIL_BOX_WIDTH_M or box.size[0] < 8:
        yield member_indices
    else:
        longitudinal = box.to_local_frame(_append_zero_z(xy[member_indices]))[:, 0]
        for half_mask in (longitudinal < 0, longitudinal >= 0):
            yield from _split_at_curves(xy, member_indices[half_mask])


def _append_zero_z(xy: Floats) -> Floats:
    return np.pad(xy, ((0, 0), (0, 1)))
