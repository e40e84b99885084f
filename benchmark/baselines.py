"""Seed recipes A and B: each mask is lifted to a box, and nearby boxes of one label are merged."""

import math
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

import numpy as np

from benchmark import clustering
from benchmark.seed_vision import SeedDetection, SeedVision, read_scans_and_keyframes
from xiao_hei_vln.evaluation.label_synonyms import LabelRules
from xiao_hei_vln.geometry.arrays import Floats
from xiao_hei_vln.geometry.boxes import Box, compute_iou, to_vector
from xiao_hei_vln.geometry.cameras import is_in_image
from xiao_hei_vln.geometry.transforms import (
    compute_pose_distance,
    invert_transform,
    transform_points,
)
from xiao_hei_vln.geometry.voxels import compute_voxel_keys
from xiao_hei_vln.graph.model import SceneObject
from xiao_hei_vln.records import LidarScan
from xiao_hei_vln.tracking.keyframe_selection import Keyframe
from xiao_hei_vln.vision.cube_faces import get_cube_faces
from xiao_hei_vln.vision.detectors.yolo_world import YoloWorld

MIN_POINT_COUNT = 10


@dataclass(frozen=True)
class Recipe:
    """Parameters of one seed recipe."""

    min_probability: float
    uses_ground_truth_prompts: bool
    # True (A): the last 10 keyframe scans, the nearest cluster, the bounds of all points.
    # False (B): the latest scan, the largest cluster, the median of per-observation boxes.
    accumulates_points: bool
    clustering: clustering.Clustering
    reclassifies: bool = False  # replace the detector's label with SigLIP's
    overlap_policy: Literal["suppress", "keep both", "alias"] = "suppress"


def convert_yolo_score(score: float) -> float:
    """Return the probability of a YOLO-World `score`, the scale of the recipes' thresholds."""
    return float(YoloWorld.score_scale.convert_to_probabilities(np.array(score)))


RECIPE_A = Recipe(
    convert_yolo_score(0.25),
    uses_ground_truth_prompts=True,
    accumulates_points=True,
    clustering=clustering.cluster_by_voxels,
)
RECIPE_B = Recipe(
    convert_yolo_score(0.35),
    uses_ground_truth_prompts=False,
    accumulates_points=False,
    clustering=clustering.cluster_by_range_gap,
)
RECIPE_B_SIGLIP = replace(RECIPE_B, reclassifies=True)


@dataclass(frozen=True)
class MaskedPoints:
    """One detection and the unoccluded points in its mask, from each choice of scans."""

    detection: SeedDetection
    sensor_origin: Floats
    latest_scan_points: Floats
    accumulated_points: Floats


def collect_masked_points(bag_path: Path, vision: SeedVision) -> list[MaskedPoints]:
    """Return the detections in all keyframes of `bag_path`, each with its lidar points."""
    keyframe_scans: deque[LidarScan] = deque(maxlen=10)
    recent_scans: deque[LidarScan] = deque(maxlen=8)
    masked_detections = []
    for record in read_scans_and_keyframes(bag_path):
        if isinstance(record, LidarScan):
            recent_scans.append(record)
            pose_distance = (
                compute_pose_distance(record.map_from_sensor, keyframe_scans[-1].map_from_sensor)
                if keyframe_scans
                else (1, 1)
            )
            if pose_distance[0] >= 0.25 or pose_distance[1] >= math.radians(15):
                keyframe_scans.append(record)
        elif recent_scans:
            accumulated_points = np.concatenate([scan.points for scan in keyframe_scans])
            accumulated_points = accumulated_points[
                np.unique(compute_voxel_keys(accumulated_points, 0.05), return_index=True)[1]
            ]
            detections = vision.detect_objects(record.image)
            points_by_source = [
                select_masked_points(points, record, detections)
                for points in (recent_scans[-1].points, accumulated_points)
            ]
            sensor_origin = record.frame.map_from_camera[:3, 3]
            masked_detections += [
                MaskedPoints(detection, sensor_origin, *points)
                for detection, *points in zip(detections, *points_by_source, strict=True)
            ]
    return masked_detections


def select_masked_points(
    points: Floats, keyframe: Keyframe, detections: list[SeedDetection]
) -> Iterator[Floats]:
    """Yield, for each of `detections`, the map-frame `points` that project into its mask.

    A point more than 0.2 m behind the nearest point in its pixel is dropped as occluded.
    """
    camera, camera_points = (
        keyframe.image.camera,
        transform_points(invert_transform(keyframe.frame.map_from_camera), points),
    )
    pixels, ranges = camera.project_points(camera_points), np.linalg.norm(camera_points, axis=1)
    _, pixel_indices = np.unique(np.floor(pixels) @ np.array([1, 1e4]), return_inverse=True)
    min_ranges = np.full(len(points), np.inf)
    np.minimum.at(min_ranges, pixel_indices, ranges)
    is_visible = is_in_image(camera, pixels) & (ranges <= min_ranges[pixel_indices] + 0.2)
    faces = get_cube_faces(camera)[:4]
    face_points = np.array([camera_points @ face.source_from_face for face in faces])
    face_indices = face_points[..., 0].argmax(axis=0)
    columns, rows = (
        np.floor(faces[0].camera.project_points(face_points[face_indices, np.arange(len(points))]))
        .astype(int)
        .T
    )
    for detection in detections:
        yield points[
            is_visible
            & (face_indices == detection.face_index)
            & detection.mask.contains_pixels(rows, columns)
        ]


@dataclass
class ObjectNode:
    """One object in a recipe's map, with the points of each observation."""

    label: str
    box: Box
    score: float = 0
    observations: list[Floats] = field(default_factory=list)

    def add_observation(self, points: Floats, score: float, *, accumulates_points: bool) -> None:
        """Add one observation's `points`, and update the box and the maximum score.

        The box bounds all points if `accumulates_points`; otherwise it is the median of the
        per-observation boxes.
        """
        self.observations.append(points)
        self.score = max(self.score, score)
        boxes = (
            [_compute_bounding_box(np.concatenate(self.observations))]
            if accumulates_points
            else list(map(_compute_bounding_box, self.observations))
        )
        center, size = np.median([(box.center, box.size) for box in boxes], axis=0)
        self.box = Box(to_vector(center), to_vector(size))


def _compute_bounding_box(points: Floats) -> Box:
    min_corner, max_corner = points.min(axis=0), points.max(axis=0)
    return Box(
        to_vector((min_corner + max_corner) / 2),
        to_vector(np.maximum(max_corner - min_corner, 1e-3)),
    )


def run_recipe(
    recipe: Recipe,
    masked_detections: Sequence[MaskedPoints],
    vision: SeedVision,
    ground_truth: Sequence[SceneObject],
    rules: LabelRules,
) -> list[SceneObject]:
    """Associate `masked_detections` into objects according to `recipe`, and return the objects.

    `ground_truth` supplies recipe A's prompts, as in its seed report; `rules` compares labels.
    """
    prompts = {rules.get_class_key(obj.label) for obj in ground_truth}
    nodes: list[ObjectNode] = []
    for masked_points in masked_detections:
        detection = masked_points.detection
        allowed_labels = (
            entry
            for entry in detection.labels
            if not recipe.uses_ground_truth_prompts or rules.get_class_key(entry[0]) in prompts
        )
        label, probability = next(allowed_labels, ("", 0.0))
        if probability < recipe.min_probability:
            continue
        if (points := select_object_cluster(recipe, masked_points)) is None:
            continue
        label, box = (
            vision.classify_crop(detection) if recipe.reclassifies else label,
            _compute_bounding_box(points),
        )
        matches = [
            (compute_iou(box, n.box), math.dist(box.center, n.box.center), n)
            for n in nodes
            if n.label == label
        ]
        matches = [match for match in matches if match[0] >= 0.3 or match[1] <= 0.4]
        if not matches:
            nodes.append(ObjectNode(label, box))
        node = (
            max(matches, key=lambda match: match[0] + 1 / (match[1] + 0.001))[2]
            if matches
            else nodes[-1]
        )
        node.add_observation(points, probability, accumulates_points=recipe.accumulates_points)
    return _export_objects(nodes, recipe)


def select_object_cluster(recipe: Recipe, masked_points: MaskedPoints) -> Floats | None:
    """Return the points of the cluster that `recipe` assigns to the object, or None.

    None means fewer than MIN_POINT_COUNT points, or only noise.
    """
    points = (
        masked_points.accumulated_points
        if recipe.accumulates_points
        else masked_points.latest_scan_points
    )
    if len(points) < MIN_POINT_COUNT:
        return None
    ranges = np.linalg.norm(points - masked_points.sensor_origin, axis=1)
    labels = recipe.clustering(points, ranges)
    clusters = [np.flatnonzero(labels == label) for label in np.unique(labels[labels >= 0])]
    large_clusters = [cluster for cluster in clusters if len(cluster) >= MIN_POINT_COUNT]
    if not clusters:
        return None
    if recipe.accumulates_points and large_clusters:
        return points[min(large_clusters, key=lambda cluster: np.median(ranges[cluster]))]
    return points[max(clusters, key=len)]


def _export_objects(nodes: list[ObjectNode], recipe: Recipe) -> list[SceneObject]:
    """Apply the overlap policy at IoU >= 0.5; drop single observations of under 15 points."""
    retained: list[tuple[ObjectNode, list[str]]] = []
    for node in sorted(nodes, key=lambda node: (-len(node.observations), -node.score)):
        overlapping = next(
            (pair for pair in retained if compute_iou(node.box, pair[0].box) >= 0.5), None
        )
        if overlapping is None or recipe.overlap_policy == "keep both":
            retained.append((node, []))
        elif recipe.overlap_policy == "alias":
            overlapping[1].append(node.label)
    return [
        SceneObject(
            index,
            node.label,
            node.box.center,
            node.box.size,
            0,
            node.score,
            tuple(aliases),
            views=len(node.observations),
        )
        for index, (node, aliases) in enumerate(retained)
        if len(node.observations) > 1 or len(node.observations[0]) >= 15
    ]
