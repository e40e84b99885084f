"""Scores tracks, recomputing only what a change of tracks, views or tiles affects."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, partial

import numpy as np

from xiao_hei_vln.geometry.arrays import Floats, compute_norms
from xiao_hei_vln.mapping.voxel_map import VoxelMap, compute_tile_keys
from xiao_hei_vln.objects.candidates import (
    Candidate,
    create_candidate,
    estimate_floor_height,
    measure_track,
)
from xiao_hei_vln.objects.scoring import ClassContext, TrackEvidence
from xiao_hei_vln.objects.track_shape import TrackShape, compute_detectability, compute_track_shape
from xiao_hei_vln.records import NS_PER_SECOND, Detection
from xiao_hei_vln.tracking.keyframe_views import KeyframeView
from xiao_hei_vln.tracking.tolerances import MAX_MISS_RANGE_M
from xiao_hei_vln.tracking.track_store import TrackStore
from xiao_hei_vln.tracking.tracks import Observation, Track

# A track with less detector probability, summed over its viewpoints, never reaches a listing score.
MIN_PROBABILITY_SUM = 0.3
USUAL_VIEWPOINT_COUNT = 4  # that detect an object which a moving robot passes
CROP_BATCH_SIZE = 8
MIN_EMBEDDING_SCORE = 0.1  # a detected track with a lower score is not classified
MIN_REFINEMENT_SCORE = 0.15  # a classified track with a lower score gets no more crops
SETTLED_PROBABILITY = 0.95  # more crops will not change a class with this probability


@dataclass
class _CacheEntry:
    shape: TrackShape
    tile_keys: list[int]
    detectability_by_view: dict[KeyframeView, float] = field(default_factory=dict)
    inputs: object = None  # all else that `candidate` depends on
    candidate: Candidate | None = None


class ObjectExtractor:
    """A cache in front of pure functions: equal arguments give equal results, whatever came before.

    `crop_embeddings` maps a detection to its crop's embedding, which is empty if the model failed.
    """

    def __init__(self, *, box_completion_enabled: bool) -> None:
        self._box_completion_enabled = box_completion_enabled
        self._entries: dict[Track, _CacheEntry] = {}
        self._views: set[KeyframeView] = set()

    def compute_candidates(
        self,
        store: TrackStore,
        voxel_map: VoxelMap,
        crop_embeddings: Mapping[Detection, Floats],
        context: ClassContext,
    ) -> list[Candidate]:
        """Return a scored candidate for each track that has enough evidence to be an object."""
        factor = _compute_viewpoint_factor(store)
        tracks = [track for track in store.tracks.values() if _is_plausible(track, factor)]
        self._update_entries(tracks, store.views)
        get_floor_height, candidates = cache(partial(estimate_floor_height, tracks, voxel_map)), []
        for track, entry in self._entries.items():
            detections = (o.detection for o in entry.shape.best_observations)
            embeddings = [e for d in detections if len(e := crop_embeddings.get(d, ()))]
            floor_height = get_floor_height(
                math.ceil(10 * track.observations[0].view.sensor_origin[2])
            )
            miss_weight = self._sum_misses(track, entry)
            revision = voxel_map.get_revision(entry.tile_keys)
            inputs = (miss_weight, len(embeddings), revision, str(floor_height), factor, context)
            if entry.candidate is None or entry.inputs != inputs:
                measurement = measure_track(track, entry.shape, voxel_map, floor_height)
                embedding = np.mean(embeddings, axis=0) if embeddings else None
                evidence = TrackEvidence(
                    track, entry.shape, measurement, miss_weight, embedding, factor
                )
                completion_map = voxel_map if self._box_completion_enabled else None
                entry.candidate = create_candidate(evidence, context, completion_map)
                entry.inputs = inputs
            candidates.append(entry.candidate)
        return candidates

    def _update_entries(self, tracks: list[Track], views: list[KeyframeView]) -> None:
        """Keep an entry for each of `tracks`, tested against each of `views` within range."""
        old_entries, old_views = self._entries, self._views
        self._entries = {t: old_entries.get(t) or _create_entry(t) for t in tracks}
        self._views, entries = set(views), list(self._entries.values())
        is_new = np.array([track not in old_entries for track in tracks], bool)
        centers = np.reshape([track.bounding_box.center for track in tracks], (-1, 3))
        for view in views if is_new.any() else self._views - old_views:
            is_near = compute_norms(centers - view.sensor_origin) < MAX_MISS_RANGE_M
            untested = [
                entries[i] for i in np.flatnonzero(is_near & (is_new | (view not in old_views)))
            ]
            if untested:
                values = compute_detectability(view, [entry.shape for entry in untested])
                for index in np.flatnonzero(values):
                    untested[index].detectability_by_view[view] = float(values[index])

    def _sum_misses(self, track: Track, entry: _CacheEntry) -> float:
        miss_by_viewpoint: dict[int, float] = {}
        for view, value in list(entry.detectability_by_view.items()):
            if view not in self._views:
                del entry.detectability_by_view[view]
            elif (viewpoint_id := view.viewpoint_id) not in track.probabilities_by_viewpoint:
                miss_by_viewpoint[viewpoint_id] = max(value, miss_by_viewpoint.get(viewpoint_id, 0))
        return round(sum(miss_by_viewpoint.values()), 3)


def select_crops_to_embed(
    candidates: Sequence[Candidate],
    embedded_detections: Collection[Detection],
    priority_labels: Collection[str],
    *,
    unclassified_only: bool,
) -> list[Observation]:
    """Return the observations whose crops the classifier should see next.

    Candidates that may have one of `priority_labels` come first, then those with fewest crops.
    """
    ranked = []
    for candidate in candidates:
        observations = candidate.evidence.shape.best_observations
        pending = [o for o in observations if o.detection not in embedded_detections]
        embedded_count, probabilities = (
            len(observations) - len(pending),
            candidate.class_probabilities,
        )
        is_priority = any(
            object_class.label in priority_labels and probability > 1 - SETTLED_PROBABILITY
            for object_class, probability in probabilities.items()
        )
        is_uncertain = (
            candidate.score > MIN_REFINEMENT_SCORE
            and probabilities[candidate.object_class] < SETTLED_PROBABILITY
        )
        needs_refinement = is_uncertain and (is_priority or not unclassified_only)
        # A region proposal may be of a class that the detector lacks, whatever else it was called.
        has_proposal = not all(candidate.track.probabilities_by_viewpoint.values())
        is_promising = candidate.score * candidate.evidence.viewpoint_factor > MIN_EMBEDDING_SCORE
        needs_first_crop = is_priority or has_proposal or is_promising
        if pending and (needs_refinement if embedded_count else needs_first_crop):
            ranked.append(((not is_priority, embedded_count, -candidate.score), pending[0]))
    ranked.sort(key=lambda entry: entry[0])
    return [observation for _, observation in ranked[:CROP_BATCH_SIZE]]


def _compute_viewpoint_factor(store: TrackStore) -> float:
    """Return by how much the run falls short of `USUAL_VIEWPOINT_COUNT` viewpoints, at least 1.

    Viewpoints of one instant, as a rig's cameras give, count as one.
    """
    stamps = [views[0].stamp for views in store.views_by_viewpoint.values()]
    instant_count = 1 + np.count_nonzero(np.diff(np.sort(stamps)) > NS_PER_SECOND // 4)
    return max(USUAL_VIEWPOINT_COUNT / int(instant_count), 1)


def _is_plausible(track: Track, viewpoint_factor: float) -> bool:
    """A region proposal has no probability, so it needs a second viewpoint."""
    if track.saved_result:
        return track.saved_result.score > 0
    if viewpoint_factor * next(iter(track.probability_sums.values()), 0) >= MIN_PROBABILITY_SUM:
        return True
    return sum(not votes for votes in track.probabilities_by_viewpoint.values()) > 1


def _create_entry(track: Track) -> _CacheEntry:
    shape = compute_track_shape(track)
    return _CacheEntry(shape, np.unique(compute_tile_keys(shape.points)).tolist())
