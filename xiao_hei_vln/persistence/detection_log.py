"""`views.json`: each keyframe's detections in a replay and their outcomes, which the recall funnel
reads. The dataclass field names are the JSON keys.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import TypeAdapter, ValidationError

from xiao_hei_vln.errors import UserError
from xiao_hei_vln.files import read_text
from xiao_hei_vln.geometry.boxes import Vector, to_vector
from xiao_hei_vln.geometry.cameras import Panorama, Pinhole
from xiao_hei_vln.geometry.transforms import transform_points
from xiao_hei_vln.records import ClassProbabilities
from xiao_hei_vln.tracking.semantic_mapper import SemanticMapper

DETECTION_LOG_FILENAME = "views.json"


@dataclass(frozen=True)
class DetectionRecord:
    """One detection. `lifted_to` is its box center in the map frame, or None if not located."""

    mask: list[Any]  # from `Mask.to_json_fields`
    phrase: str  # the detector's prompt; empty for a region proposal
    labels: list[str]  # the detector's label, then its track's most probable label, if any
    lifted_to: Vector | None


@dataclass(frozen=True)
class KeyframeRecord:
    """One keyframe's stamp (ns), camera model, pose and detections."""

    stamp: int
    camera: Pinhole | Panorama
    map_from_camera: list[list[float]]
    entries: list[DetectionRecord]


@dataclass(frozen=True)
class DetectionLog:
    """The detector's prompts and the record of every keyframe of a replay."""

    prompts: list[str]
    looks: list[KeyframeRecord]
    version: int = 1

    def to_json(self) -> bytes:
        """Return the content of `views.json`."""
        return TypeAdapter(DetectionLog).dump_json(self)


def build_detection_log(
    mapper: SemanticMapper,
    probabilities_by_track: dict[int, ClassProbabilities],
    prompts: list[str],
) -> DetectionLog:
    """Return the log of every keyframe of `mapper`, which must not be in live mode."""
    assert mapper.keyframe_history is not None
    assignments = mapper.get_track_assignments()
    keyframe_records = []
    for keyframe in mapper.keyframe_history.values():
        detection_records = []
        for detection in keyframe.detections:
            track_id, center = assignments.get(detection, (-1, None))
            track_labels = [
                object_class.label
                for object_class in list(probabilities_by_track.get(track_id, ()))[:1]
            ]
            frame = (
                mapper.submap_integrator.find_map_from_world(np.array(center)) if center else None
            )
            map_center = (
                None if frame is None else to_vector(transform_points(frame, np.array(center)))
            )
            detection_records.append(
                DetectionRecord(
                    detection.mask.to_json_fields(),
                    detection.prompt,
                    [detection.object_class.label, *track_labels],
                    map_center,
                )
            )
        keyframe_records.append(
            KeyframeRecord(
                keyframe.camera_pose.stamp,
                keyframe.camera,
                keyframe.camera_pose.map_from_camera.tolist(),
                detection_records,
            )
        )
    return DetectionLog(prompts, keyframe_records)


def load_detection_log(run_directory: Path) -> DetectionLog:
    """Read `views.json` from `run_directory`; raise `UserError` if it is unreadable or invalid."""
    try:
        return TypeAdapter(DetectionLog).validate_json(
            read_text(run_directory / DETECTION_LOG_FILENAME)
        )
    except ValidationError as error:
        raise UserError(
            f"{run_directory / DETECTION_LOG_FILENAME}: invalid detection log: "
            f"{error.errors()[0]['msg']}"
        ) from error
