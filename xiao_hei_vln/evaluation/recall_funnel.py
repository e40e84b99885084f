"""Recall funnel: seven independent checks per true object, one for each pipeline stage."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from xiao_hei_vln.config import load_config
from xiao_hei_vln.errors import UserError
from xiao_hei_vln.evaluation.label_synonyms import LabelRules
from xiao_hei_vln.evaluation.matching import MAX_MATCH_DISTANCE_M, SAME_OBJECT_IOU, SceneMatching
from xiao_hei_vln.evaluation.metrics import Scores, compute_scores
from xiao_hei_vln.geometry.arrays import Floats
from xiao_hei_vln.geometry.masks import Mask
from xiao_hei_vln.geometry.transforms import invert_transform, transform_points
from xiao_hei_vln.graph.model import SceneGraph, SceneObject
from xiao_hei_vln.persistence.detection_log import (
    DetectionLog,
    DetectionRecord,
    KeyframeRecord,
    load_detection_log,
)
from xiao_hei_vln.records import NS_PER_SECOND, CameraFrame, LidarScan
from xiao_hei_vln.sensors.bags import read_posed_records

STAGES = ("in_vocab", "observed", "seen_2d", "named", "lifted", "node", "recalled")
MIN_RETURN_COUNT = 8  # lidar returns in a true box for it to count as observed in a keyframe
MIN_COVERAGE_FRACTION = 0.3  # of those returns, that a detection's mask must cover
BOX_TOLERANCE_M = 0.02  # lidar returns are scattered around a box's faces
KEYFRAME_POSE_TOLERANCE = 0.05  # per element of `map_from_camera`
MIN_FOUND_KEYFRAME_FRACTION = 0.9  # for a bag to be the run's recording


@dataclass(frozen=True)
class FunnelResult:
    """The stages that one true object passed."""

    true_object: SceneObject
    passed_by_stage: dict[str, bool]
    miss_cause: str | None  # None if the object was matched


def analyze_misses(
    graph: SceneGraph,
    true_objects: Sequence[SceneObject],
    run_directory: Path,
    bag_path: Path,
    rules: LabelRules | None = None,
) -> dict[str, Any]:
    """Return the funnel table, misses, prompts without detections and scores by view count.

    `run_directory` and `bag_path` are the output and the input of the run that built `graph`.
    Raises UserError if the bag is another recording.
    """
    detection_log = load_detection_log(run_directory)
    records = read_posed_records(bag_path, load_config(run_directory / "settings.yaml"))
    scans = iter_verified_scans(records, detection_log.looks, bag_path)
    results = evaluate_funnel(
        graph,
        true_objects,
        detection_log,
        find_nearest_scan_points(detection_log.looks, scans),
        rules,
    )
    column_names = ("stage", "alone", "cumulative", "lost")
    return {
        "funnel": [dict(zip(column_names, row, strict=True)) for row in build_stage_table(results)],
        "misses": [
            {
                "id": result.true_object.id,
                "label": result.true_object.label,
                "cause": result.miss_cause,
                "fails": " ".join(stage for stage in STAGES if not result.passed_by_stage[stage]),
            }
            for result in results
            if result.miss_cause
        ],
        "silent_prompts": find_prompts_without_detections(detection_log),
        "views": compute_scores_by_min_views(graph, true_objects, rules),
    }


def iter_verified_scans(
    records: Iterable[object], keyframes: Sequence[KeyframeRecord], bag_path: Path
) -> Iterator[LidarScan]:
    """Yield the scans in `records`. At the end, raise UserError unless their camera frames include
    `keyframes`, by stamp and pose.
    """
    stamps = np.array([keyframe.stamp for keyframe in keyframes], np.int64)
    poses = np.reshape([keyframe.map_from_camera for keyframe in keyframes], (-1, 4, 4))
    is_found = np.zeros(len(keyframes), bool)
    for record in records:
        if isinstance(record, LidarScan):
            yield record
        elif isinstance(record, CameraFrame):
            indices = np.flatnonzero(np.abs(stamps - record.stamp) < NS_PER_SECOND // 10)
            pose_errors = np.abs(poses[indices] - record.map_from_camera).max(axis=(1, 2))
            is_found[indices] |= pose_errors < KEYFRAME_POSE_TOLERANCE
    if is_found.sum() < MIN_FOUND_KEYFRAME_FRACTION * len(keyframes):
        raise UserError(
            f"{bag_path} is not the recording of this run: it has the stamp and camera pose of "
            f"{is_found.sum()} of the run's {len(keyframes)} keyframes"
        )


def find_nearest_scan_points(
    keyframes: Sequence[KeyframeRecord], scans: Iterable[LidarScan]
) -> list[Floats]:
    """Return the points of the scan nearest in time to each keyframe (empty beyond 1 s)."""
    min_time_offsets = [NS_PER_SECOND] * len(keyframes)
    point_clouds: list[Floats] = [np.empty((0, 3))] * len(keyframes)
    for scan in scans:
        for index, keyframe in enumerate(keyframes):
            if abs(scan.stamp - keyframe.stamp) < min_time_offsets[index]:
                min_time_offsets[index], point_clouds[index] = (
                    abs(scan.stamp - keyframe.stamp),
                    scan.points,
                )
    return point_clouds


def evaluate_funnel(
    graph: SceneGraph,
    true_objects: Sequence[SceneObject],
    detection_log: DetectionLog,
    point_clouds: Sequence[Floats],
    rules: LabelRules | None = None,
) -> list[FunnelResult]:
    """Return a result per scored true object. `point_clouds` has one entry per logged keyframe."""
    matching = SceneMatching(graph.objects, true_objects, rules)
    get_class_key = matching.rules.get_class_key
    matched_true_indices = {true_index for _, true_index in matching.matches}
    detectable_labels = {get_class_key(label) for label in graph.looked_for or ()}
    masks = [
        [Mask.from_json_fields(detection.mask) for detection in keyframe.entries]
        for keyframe in detection_log.looks
    ]
    results = []
    for true_index, true_object in enumerate(matching.true_objects):
        label = get_class_key(true_object.label)
        returns = [
            points[true_object.box.contains(points, margin=BOX_TOLERANCE_M)]
            for points in point_clouds
        ]
        observations = [
            observation
            for observation in zip(detection_log.looks, masks, returns, strict=True)
            if len(observation[2]) >= MIN_RETURN_COUNT
        ]
        covering_detections = [
            detection
            for observation in observations
            for detection in _find_covering_detections(*observation)
        ]
        labeled_detections = [
            detection
            for detection in covering_detections
            if label in map(get_class_key, detection.labels)
        ]
        pairs = matching.pairs[matching.pairs["true_index"] == true_index]
        is_near = pairs["distance"] <= MAX_MATCH_DISTANCE_M
        passed_by_stage = {
            "in_vocab": label in detectable_labels,
            "observed": bool(observations),
            "seen_2d": bool(covering_detections),
            "named": bool(labeled_detections),
            "lifted": any(
                detection.lifted_to
                and math.dist(detection.lifted_to, true_object.center) <= MAX_MATCH_DISTANCE_M
                for detection in labeled_detections
            ),
            "node": bool(is_near.any()),
            "recalled": bool((is_near & pairs["is_same_class"]).any()),
        }
        results.append(
            FunnelResult(
                true_object,
                passed_by_stage,
                None
                if true_index in matched_true_indices
                else _determine_miss_cause(passed_by_stage, matching, true_index),
            )
        )
    return results


def build_stage_table(results: Sequence[FunnelResult]) -> list[tuple[str, int, int, int]]:
    """Return (stage, independent pass count, cumulative pass count, loss count) for each stage."""
    rows, remaining = [], list(results)
    for stage in STAGES:
        previous_count, remaining = (
            len(remaining),
            [result for result in remaining if result.passed_by_stage[stage]],
        )
        rows.append(
            (
                stage,
                sum(result.passed_by_stage[stage] for result in results),
                len(remaining),
                previous_count - len(remaining),
            )
        )
    return rows


def find_prompts_without_detections(detection_log: DetectionLog) -> list[str]:
    """Return the sorted detector prompts that produced no detection."""
    detected_prompts = {
        detection.phrase for keyframe in detection_log.looks for detection in keyframe.entries
    }
    return sorted(set(detection_log.prompts) - detected_prompts)


def compute_scores_by_min_views(
    graph: SceneGraph, true_objects: Sequence[SceneObject], rules: LabelRules | None = None
) -> dict[int, Scores]:
    """Return the scores of `graph` after filtering its objects by each minimum view count."""
    return {
        min_view_count: compute_scores(
            [
                SceneMatching(
                    (
                        scene_object
                        for scene_object in graph.objects
                        if scene_object.views >= min_view_count
                    ),
                    true_objects,
                    rules,
                )
            ]
        )
        for min_view_count in (1, 2, 3, 4, 6, 8)
    }


def _find_covering_detections(
    keyframe: KeyframeRecord, masks: list[Mask], returns: Floats
) -> list[DetectionRecord]:
    pixels = keyframe.camera.project_points(
        transform_points(invert_transform(np.array(keyframe.map_from_camera)), returns)
    )
    columns, rows = np.floor(pixels).astype(np.int64).T
    is_in_image = (columns >= 0) & (columns < keyframe.camera.width)
    pairs = zip(keyframe.entries, masks, strict=True)
    return [
        detection
        for detection, mask in pairs
        if (mask.contains_pixels(rows, columns) & is_in_image).mean() >= MIN_COVERAGE_FRACTION
    ]


def _determine_miss_cause(
    passed_by_stage: dict[str, bool], matching: SceneMatching, true_index: int
) -> str:
    pairs = matching.pairs[
        (matching.pairs["true_index"] == true_index) & ~matching.pairs["is_same_class"]
    ]
    ious = matching.compute_ious(pairs)
    if ious.max(initial=0) >= SAME_OBJECT_IOU:
        return f"misnamed: {matching.objects[pairs['index'][ious.argmax()]].label}"
    if passed_by_stage["recalled"]:
        return "taken"  # the object is matched to another true object with this label
    if passed_by_stage["lifted"]:
        return "unlisted"
    return "far" if matching.true_labels[true_index] in matching.labels else "never formed"
