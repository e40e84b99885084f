"""A track with its class, score and completed box: a candidate for the scene graph."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from xiao_hei_vln.geometry.arrays import Floats
from xiao_hei_vln.geometry.boxes import Box
from xiao_hei_vln.mapping.structure_segmentation import StructureClass, find_dominant_structure
from xiao_hei_vln.mapping.voxel_map import VoxelMap
from xiao_hei_vln.objects.box_completion import complete_box
from xiao_hei_vln.objects.class_priors import Measurement
from xiao_hei_vln.objects.scoring import (
    ClassContext,
    TrackEvidence,
    classify_track,
    compute_existence_features,
    compute_score,
    create_shortlist,
)
from xiao_hei_vln.objects.track_shape import TrackShape
from xiao_hei_vln.records import UNKNOWN_CLASS, ClassProbabilities, ObjectClass
from xiao_hei_vln.tracking.tolerances import MEASUREMENT_ERROR_M
from xiao_hei_vln.tracking.tracks import Track

MIN_OBJECT_SCORE = 0.2  # maximizes the strict F1 of the real rooms, each left out of the fit
MIN_MAJORITY_FRACTION = 0.7  # of a track's voxels in one structure, for the others to be spill
MAX_CAMERA_HEIGHT_M = 2.6  # a lower floor is another storey's
MIN_STANDING_HEIGHT_M = 0.5  # a taller track that ends below the camera may stand on the floor


@dataclass(frozen=True, eq=False)
class Candidate:
    """A scored track. `merged_tracks` are the other sections or duplicates of the same object."""

    evidence: TrackEvidence
    class_probabilities: ClassProbabilities
    score: float  # the probability that it is an object of `object_class`
    box: Box
    max_similarity: float = 0.0  # of its embedding with any object class
    merged_tracks: tuple[Track, ...] = ()

    @property
    def track(self) -> Track:
        """The track that gives the object its id."""
        return self.evidence.track

    @property
    def object_class(self) -> ObjectClass:
        """The most probable class; `UNKNOWN_CLASS` for a region proposal not yet classified."""
        return next(iter(self.class_probabilities), UNKNOWN_CLASS)


def measure_track(
    track: Track, shape: TrackShape, voxel_map: VoxelMap, default_floor_height: float
) -> Measurement:
    """Return the box of `shape`, the floor height under it and the structure that it lies in."""
    if track.is_triangulated:
        return Measurement(track.observations[0].box, default_floor_height, StructureClass.NONE)
    rows = voxel_map.get_rows(shape.voxel_ids)
    structure_class = find_dominant_structure(rows["surface"])
    is_own = rows["surface"] == structure_class
    # Leave out a minority of another structure, such as the wall around a lamp.
    box = voxel_map.fit_object_box(
        shape.points[is_own] if is_own.mean() > MIN_MAJORITY_FRACTION else shape.points
    )
    floor_heights = rows["floor"][~np.isnan(rows["floor"])]
    floor_height = float(np.median(floor_heights)) if len(floor_heights) else default_floor_height
    return Measurement(box, floor_height, structure_class, shape.best_observations[0].apparent_size)


def estimate_floor_height(tracks: Sequence[Track], voxel_map: VoxelMap, camera_z: int) -> float:
    """Return the usual floor height under a camera at `camera_z` decimeters or, without one, the
    height at which most tall tracks end there. Returns NaN if neither is known.
    """

    def select_storey(heights: Floats) -> Floats:
        camera_heights = camera_z / 10 - heights
        return heights[(camera_heights >= 0) & (camera_heights < MAX_CAMERA_HEIGHT_M)]

    heights = voxel_map.rows["floor"][:: len(voxel_map) // 1000 + 1]
    if len(heights := select_storey(heights)):
        return round(float(np.median(heights)), 2)
    observations = (track.observations[0] for track in tracks if len(track.observations) > 2)
    standing = (
        o
        for o in observations
        if o.box.size[2] > MIN_STANDING_HEIGHT_M and o.box.center[2] < o.view.sensor_origin[2]
    )
    bottoms = select_storey(np.array([o.box.bottom for o in standing]))
    neighbor_counts = (np.abs(bottoms[:, None] - bottoms) < MEASUREMENT_ERROR_M).sum(axis=1)
    return round(float(bottoms[neighbor_counts.argmax()]), 2) if len(bottoms) > 3 else math.nan


def create_candidate(
    evidence: TrackEvidence, context: ClassContext, voxel_map: VoxelMap | None
) -> Candidate:
    """Classify and score a track. Its box is completed from `voxel_map`, unless that is None."""
    if saved := evidence.track.saved_result:
        return Candidate(evidence, {saved.object_class: 1.0}, saved.score, saved.box)
    shortlist, box = create_shortlist(evidence, context), evidence.measurement.box
    if not shortlist.classes:
        return Candidate(evidence, {}, 0.0, box)
    model = context.model
    coefficients = model.without_embedding if evidence.embedding is None else model.with_embedding
    probabilities = classify_track(shortlist, coefficients, context.vocabulary)
    object_class = next(iter(probabilities))
    features = compute_existence_features(evidence, shortlist, probabilities, context)
    score = compute_score(features, coefficients)
    if evidence.embedding is not None and evidence.shape.best_observations[0].is_truncated:
        # The best crop shows only an edge, which can look like anything, so the detector's
        # result stands if it is clearly good after scaling by its class's relative probability.
        detected = create_candidate(replace(evidence, embedding=None), context, None)
        ratio = probabilities.get(detected.object_class, 0) / max(probabilities.values())
        if ratio * detected.score > max(score, 2 * MIN_OBJECT_SCORE):
            object_class, score = detected.object_class, ratio * detected.score
            probabilities = {object_class: probabilities[object_class]} | probabilities
    if voxel_map is not None and score >= MIN_OBJECT_SCORE:
        box = complete_box(evidence, object_class, voxel_map)
    return Candidate(evidence, probabilities, score, box, shortlist.max_similarity)
