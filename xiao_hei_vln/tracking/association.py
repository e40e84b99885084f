"""Incremental average-linkage clustering of lifted observations, by view consensus.

Each observation starts as a track. A link sums the comparisons between two tracks' observations,
so the linkage of merged tracks needs no new comparison. Equal labels are never required.
"""

import heapq
import math
from collections.abc import Iterable, Sequence

import numpy as np

from xiao_hei_vln.geometry.boxes import find_nearby_box_pairs
from xiao_hei_vln.tracking.keyframe_views import KeyframeView
from xiao_hei_vln.tracking.tolerances import MAX_MISS_RANGE_M
from xiao_hei_vln.tracking.track_store import Link, TrackStore
from xiao_hei_vln.tracking.tracks import Observation, Track, create_track
from xiao_hei_vln.tracking.view_consensus import compare_observations

MIN_LINKAGE = 0.42  # mean overlap at which two tracks are one surface
LINK_PRIOR_WEIGHT = 0.1  # of an assumed IoU of 0, so that a few shared points merge nothing
CLASS_SIMILARITY_WEIGHT = 0.7  # the linkage falls by this x (1 - cosine of the class votes)
MIN_CLASS_FACTOR = 0.5  # so that nearly equal masks merge, whatever their classes
PROPOSAL_CLASS_SIMILARITY = 0.8  # assumed for a region proposal, which has no class
# Two detected tracks that no viewpoint shows together may be one object, lifted to different
# extents. Their overlap is moved this far from their IoU to their containment.
CONTAINMENT_WEIGHT = 0.35
MAX_LINK_DISTANCE_M = 0.2  # tracks farther apart are not compared
MAX_MISS_COUNT = 8  # views after which a track that only one viewpoint detected is dropped


def associate_observations(store: TrackStore, observations: Sequence[Observation]) -> None:
    """Add the lifted `observations` of one keyframe to `store`, and merge the tracks that agree."""
    if not observations:
        return
    first_new_id = store.next_id
    new_tracks = [create_track(store.allocate_id(), [observation]) for observation in observations]
    store.tracks |= {track.id: track for track in new_tracks}
    _link_tracks(store, new_tracks)
    merge_linked_tracks(store, [track.id for track in new_tracks], first_new_id)


def merge_linked_tracks(store: TrackStore, track_ids: Iterable[int], first_new_id: int) -> None:
    """Merge along the links of `track_ids` that agree; record retired ids under `first_new_id`."""
    heap = _rank_links(store, track_ids)
    heapq.heapify(heap)
    while heap:
        negative_linkage, older_id, newer_id = heapq.heappop(heap)
        is_current = older_id in store.tracks and newer_id in store.tracks
        if is_current and -negative_linkage == _compute_linkage(store, older_id, newer_id):
            store.merge_tracks(older_id, newer_id, records_id=newer_id < first_new_id)
            for entry in _rank_links(store, [older_id]):
                heapq.heappush(heap, entry)


def prune_unconfirmed_tracks(store: TrackStore, view: KeyframeView) -> None:
    """Count `view` as a miss of each single-viewpoint track that it could have detected, and
    remove those with `MAX_MISS_COUNT` misses, which bounds the store's growth.
    """
    origin = view.sensor_origin.tolist()
    tracks = [
        track
        for track in store.tracks.values()
        if len(track.probabilities_by_viewpoint) == 1
        and not track.is_triangulated
        and track.observations[0].view.id != view.id
        and math.dist(track.bounding_box.center, origin) < MAX_MISS_RANGE_M
    ]
    if tracks:
        points = np.array([track.observations[0].sample_points for track in tracks])
        fractions = view.compute_visibility(points).is_detectable.mean(axis=1)
        for index in np.flatnonzero(fractions > 0.5):
            store.miss_counts[track_id := tracks[index].id] += 1
            if store.miss_counts[track_id] >= MAX_MISS_COUNT:
                store.remove_track(track_id)


def _link_tracks(store: TrackStore, new_tracks: list[Track]) -> None:
    """Compare each of `new_tracks` with the observations of the lifted tracks near it."""
    tracks = [track for track in store.tracks.values() if not track.is_triangulated]
    pairs = find_nearby_box_pairs(
        [track.bounding_box for track in new_tracks],
        [track.bounding_box for track in tracks],
        max_distance=MAX_LINK_DISTANCE_M,
    )
    column_by_index = {j: column for column, j in enumerate(sorted({j for _, j in pairs}))}
    groups = [tracks[j].observations for j in column_by_index]
    ious, containments, weights = compare_observations(
        [track.observations[0] for track in new_tracks], [o for group in groups for o in group]
    )
    starts = np.cumsum([0, *map(len, groups[:-1])])
    matrices = (ious * weights, containments * weights, weights)
    sums = np.stack([np.add.reduceat(matrix, starts, axis=1) for matrix in matrices], -1)
    for i, j in pairs:
        link = Link(*sums[i, column_by_index[j]].tolist())
        if link.weight and tracks[j].id < new_tracks[i].id:
            store.add_link(new_tracks[i].id, tracks[j].id, link)


def _rank_links(store: TrackStore, track_ids: Iterable[int]) -> list[tuple[float, int, int]]:
    """Return (-linkage, older id, newer id) for the links of `track_ids` that justify a merge."""
    # A containment is at least the IoU, so it bounds the linkage; most links fail this test.
    pairs = (
        (min(a, b), max(a, b))
        for a in track_ids
        for b, (_, weighted_containment, weight) in store.links[a].items()
        if weighted_containment >= MIN_LINKAGE * weight
    )
    linkages = ((_compute_linkage(store, *pair), pair) for pair in pairs)
    return [(-linkage, *pair) for linkage, pair in linkages if linkage >= MIN_LINKAGE]


def _compute_linkage(store: TrackStore, first_id: int, second_id: int) -> float:
    link, first, second = (
        store.links[first_id][second_id],
        store.tracks[first_id],
        store.tracks[second_id],
    )
    overlap = link.weighted_iou
    a, b = first.probability_sums, second.probability_sums
    viewpoint_ids = first.probabilities_by_viewpoint.keys()
    if a and b and viewpoint_ids.isdisjoint(second.probabilities_by_viewpoint):
        overlap += CONTAINMENT_WEIGHT * (link.weighted_containment - overlap)
    mean_overlap = overlap / (link.weight + LINK_PRIOR_WEIGHT)
    if mean_overlap < MIN_LINKAGE:
        return 0.0
    cosine = PROPOSAL_CLASS_SIMILARITY
    if a and b:
        dot_product = sum(value * b.get(object_class, 0) for object_class, value in a.items())
        cosine = dot_product / (math.hypot(*a.values()) * math.hypot(*b.values()) + 1e-9)
    return mean_overlap * max(1 - CLASS_SIMILARITY_WEIGHT * (1 - cosine), MIN_CLASS_FACTOR)
