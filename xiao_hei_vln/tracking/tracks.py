"""Observations and tracks: immutable data that holds no reference to the map."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from xiao_hei_vln.geometry.arrays import Floats, Ints, compute_norms
from xiao_hei_vln.geometry.boxes import Box
from xiao_hei_vln.geometry.masks import Mask
from xiao_hei_vln.mapping.voxel_map import EMPTY_VOXEL_IDS
from xiao_hei_vln.records import (
    ClassProbabilities,
    Detection,
    ObjectClass,
    merge_class_probabilities,
)
from xiao_hei_vln.tracking.keyframe_views import KeyframeView
from xiao_hei_vln.tracking.mask_lifting import compute_unit_chords

MAX_OBSERVATION_COUNT = 24  # per track; enough to cover a bed from close range
SAMPLE_POINT_COUNT = 32  # per observation; estimates an overlap to about 0.1
POSE_TOLERANCE_M = 0.012  # real poses misplace a surface by this much between two views
BORDER_FRACTION = 0.025  # of the image height; a mask this close to the border is truncated by it


@dataclass(frozen=True, eq=False)
class Observation:
    """A detection located in the world frame. A triangulated one has no voxels."""

    view: KeyframeView
    detection: Detection
    box: Box
    voxel_ids: Ints = field(default_factory=lambda: EMPTY_VOXEL_IDS)  # sorted
    points: Floats = field(default_factory=lambda: np.empty((0, 3), np.float32))  # of the voxels

    @property
    def is_truncated(self) -> bool:
        """Whether the mask touches the image border."""
        mask, camera = self.detection.mask, self.view.camera
        height, width = mask.bitmap.shape
        margins = [mask.top, camera.height - mask.top - height]
        if not camera.wraps_horizontally:
            margins += [mask.left, camera.width - mask.left - width]
        return min(margins) < BORDER_FRACTION * camera.height

    @property
    def weight(self) -> float:
        """The rank of this observation: confident detections with good, large masks come first."""
        detection = self.detection
        return (
            (1 + detection.probability) * detection.mask_quality * math.log1p(detection.mask.area)
        )

    @property
    def apparent_size(self) -> tuple[float, float]:
        """The width and height, in meters, that the mask subtends at the range of `box`."""
        distance = math.dist(self.view.sensor_origin, self.box.center)
        width, height = compute_unit_chords(self.detection.mask, self.view.camera) * distance
        return float(width), float(height)

    @cached_property
    def sample_points(self) -> Floats:
        """`SAMPLE_POINT_COUNT` of `points`, evenly spaced in their order."""
        return sample_evenly(self.points)

    @cached_property
    def tolerant_mask(self) -> Mask:
        """The detection's mask, dilated by `POSE_TOLERANCE_M` at the object's range."""
        distance = compute_norms(self.view.sensor_origin - self.box.center) + POSE_TOLERANCE_M
        radius = round(float(POSE_TOLERANCE_M * self.view.camera.focal_length / distance))
        return self.detection.mask.dilate(radius)


@dataclass(frozen=True)
class SavedResult:
    """The class, score and box that a version 1 map published for a track; 0 if it was unlisted."""

    object_class: ObjectClass
    score: float
    box: Box


@dataclass(frozen=True, eq=False)
class Track:
    """Observations of one surface: an object, a part of one, or a group."""

    id: int
    observations: tuple[Observation, ...]  # the `MAX_OBSERVATION_COUNT` best, best first
    # For every viewpoint that detected it, including those whose observation was not kept.
    probabilities_by_viewpoint: Mapping[int, ClassProbabilities]
    saved_result: SavedResult | None = None  # holds until the track is observed again

    @property
    def is_triangulated(self) -> bool:
        """Whether it is located by its masks alone, rather than lifted onto voxels."""
        return not len(self.observations[0].voxel_ids)

    @cached_property
    def probability_sums(self) -> dict[ObjectClass, float]:
        """The detector's probability of each class, summed over viewpoints, highest first."""
        sums: dict[ObjectClass, float] = defaultdict(float)
        for probabilities in self.probabilities_by_viewpoint.values():
            for object_class, probability in probabilities.items():
                sums[object_class] += probability
        return merge_class_probabilities(sums.items())

    @cached_property
    def voxel_ids(self) -> Ints:
        """The sorted ids of the voxels of all observations."""
        return np.unique(np.concatenate([o.voxel_ids for o in self.observations]))

    @cached_property
    def bounding_box(self) -> Box:
        """The axis-aligned box around the boxes of all observations."""
        bounds = np.array([observation.box.bounds for observation in self.observations])
        low, high = bounds[:, :3].min(axis=0), bounds[:, 3:].max(axis=0)
        return Box(tuple(((low + high) / 2).tolist()), tuple((high - low).tolist()))


def create_track(track_id: int, observations: Sequence[Observation]) -> Track:
    """Return the track of `observations`, which are from different viewpoints."""
    probabilities = {o.view.viewpoint_id: o.detection.class_probabilities for o in observations}
    return Track(track_id, _select_observations(observations), probabilities)


def merge_tracks(first: Track, second: Track) -> Track:
    """Return the union of two tracks, with the id of `first`. Each viewpoint has one vote."""
    probabilities = dict(first.probabilities_by_viewpoint)
    for viewpoint_id, added in second.probabilities_by_viewpoint.items():
        entries = (*probabilities.get(viewpoint_id, {}).items(), *added.items())
        probabilities[viewpoint_id] = merge_class_probabilities(entries)
    observations = _select_observations(first.observations + second.observations)
    return Track(first.id, observations, probabilities)


def sample_evenly(points: Floats) -> Floats:
    """Return `SAMPLE_POINT_COUNT` of the non-empty `points`, repeating some if there are fewer."""
    return points[(2 * np.arange(SAMPLE_POINT_COUNT) + 1) * len(points) // (2 * SAMPLE_POINT_COUNT)]


def _select_observations(observations: Sequence[Observation]) -> tuple[Observation, ...]:
    """Keep the newest keyframe of each viewpoint, and of those observations the best."""
    ordered = sorted(observations, key=lambda o: o.view.id)
    newest_view_ids = {o.view.viewpoint_id: o.view.id for o in ordered}
    current = [o for o in ordered if o.view.id == newest_view_ids[o.view.viewpoint_id]]
    return tuple(sorted(current, key=lambda o: -o.weight)[:MAX_OBSERVATION_COUNT])
