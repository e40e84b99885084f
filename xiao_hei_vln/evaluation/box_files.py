"""Loads the boxes to be scored from any supported format, and checks their units and frames."""

import math
import statistics
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from xiao_hei_vln.errors import UserError
from xiao_hei_vln.evaluation import annotation_formats
from xiao_hei_vln.evaluation.annotation_formats import AngleUnit
from xiao_hei_vln.evaluation.label_synonyms import is_scored
from xiao_hei_vln.geometry.boxes import rotate_about_z, to_vector
from xiao_hei_vln.graph import serialization
from xiao_hei_vln.graph.model import SceneGraph, SceneObject
from xiao_hei_vln.graph.object_list import parse_objects

# Limits on a file's median box side, above which its unit cannot be the meter.
MAX_MEDIAN_SIDE_M = 100.0
SUSPECT_MEDIAN_SIDE_M, SUSPECT_SIDE_RATIO = 5.0, 30.0  # together; the ratio is to the other file


@dataclass(frozen=True)
class BoxFile:
    """A loaded file. The `frame_id` of `graph` is empty if the format states none."""

    path: Path
    graph: SceneGraph


def load_box_file(
    path: Path, calibration_path: Path | None = None, yaw_unit: AngleUnit | None = None
) -> BoxFile:
    """Load a graph, object list, CSV table, or KITTI, labelCloud or ScanNet file.

    Relations are not computed. `calibration_path` is for KITTI; the default is the file of the same
    name in `../calib`. Raises UserError for invalid content, or for degrees without `yaw_unit`.
    """
    path = serialization.resolve_graph_path(path)
    text = "" if path.suffix == ".npy" else serialization.read_graph_text(path)
    try:
        if path.suffix == ".npy":
            objects = annotation_formats.load_scannet_boxes(path)
        elif serialization.is_json(path, text):
            content = serialization.parse_json(text)
            if not isinstance(content, dict) or "version" in content or "objects" not in content:
                return BoxFile(path, serialization.deserialize_graph(content, with_relations=False))
            objects = annotation_formats.parse_label_cloud(content, yaw_unit)
        elif annotation_formats.is_kitti_labels(text):
            objects = annotation_formats.parse_kitti_labels(
                text, calibration_path or _find_kitti_calibration(path)
            )
        else:
            objects = _convert_yaw_to_radians(parse_objects(text), yaw_unit)
        return BoxFile(path, serialization.validate_graph(SceneGraph("", tuple(objects))))
    except UserError as error:
        raise UserError(f"{path}: {error}") from error


def align_boxes(
    box_file: BoxFile, reference: BoxFile, pose: tuple[float, ...] | None = None
) -> tuple[SceneObject, ...]:
    """Return the objects of `box_file` in the frame of `reference`.

    `pose` is the x, y, z and yaw of the frame of `box_file` in that of `reference`. Raises
    UserError if the files state different frames and `pose` is None.
    """
    frame_id, reference_frame_id = (
        file.graph.frame_id.lstrip("/") for file in (box_file, reference)
    )
    if pose is None:
        if frame_id and reference_frame_id and frame_id != reference_frame_id:
            raise UserError(
                f"{box_file.path} has frame_id {frame_id!r}, but {reference.path} has "
                f"{reference_frame_id!r}: pass --truth-pose to relate the frames"
            )
        return box_file.graph.objects
    *translation, yaw = pose
    if not (all(abs(value) < 1e9 for value in translation) and abs(yaw) <= 2 * math.pi):
        raise UserError(f"--truth-pose must be finite, with the yaw in radians; got {pose}")
    objects = box_file.graph.objects
    centers = rotate_about_z(np.reshape([item.center for item in objects], (-1, 3)), yaw)
    return tuple(
        replace(scene_object, center=to_vector(center), yaw=scene_object.yaw + yaw)
        for scene_object, center in zip(objects, centers + translation, strict=True)
    )


def check_length_units(first: BoxFile, second: BoxFile) -> None:
    """Raise UserError if the box sizes of either file show that it is not in meters."""
    sides = _compute_median_side(first), _compute_median_side(second)
    for box_file, side, other_side in zip((first, second), sides, sides[::-1], strict=True):
        if side > MAX_MEDIAN_SIDE_M or (
            other_side and side > max(SUSPECT_MEDIAN_SIDE_M, SUSPECT_SIDE_RATIO * other_side)
        ):
            raise UserError(
                f"{box_file.path}: the median box side is {side:g}, which suggests millimeters "
                "or centimeters; lengths must be in meters"
            )


def _compute_median_side(box_file: BoxFile) -> float:
    """Return the median of the scored boxes' second-longest sides, or 0 if there are none."""
    objects = box_file.graph.objects
    scored_labels = set(filter(is_scored, {scene_object.label for scene_object in objects}))
    return statistics.median(
        [sorted(item.size)[1] for item in objects if item.label in scored_labels] or [0.0]
    )


def _find_kitti_calibration(label_path: Path) -> Path:
    path = label_path.absolute().parent.parent / "calib" / label_path.name
    if not path.is_file():
        raise UserError(f"KITTI labels need a calibration: pass --calibration, or put it at {path}")
    return path


def _convert_yaw_to_radians(
    objects: tuple[SceneObject, ...], yaw_unit: AngleUnit | None
) -> list[SceneObject]:
    if yaw_unit == "degrees":
        return [replace(item, yaw=math.radians(item.yaw)) for item in objects]
    for scene_object in objects:
        if yaw_unit is None and abs(scene_object.yaw) > 2 * math.pi + 0.01:
            raise UserError(
                f"object {scene_object.id} has yaw {scene_object.yaw:g}, which suggests degrees: "
                "convert it to radians or, for a truth file, pass --yaw-unit"
            )
    return list(objects)
