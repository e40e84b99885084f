"""Moves the views and tracks with a correction of the pose graph, and merges what was doubled."""

import itertools
import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from xiao_hei_vln.geometry.arrays import Floats, Ints, compute_norms
from xiao_hei_vln.geometry.boxes import find_nearby_box_pairs
from xiao_hei_vln.geometry.transforms import transform_points
from xiao_hei_vln.tracking.association import MAX_LINK_DISTANCE_M, merge_linked_tracks
from xiao_hei_vln.tracking.keyframe_views import KeyframeView
from xiao_hei_vln.tracking.mask_lifting import MIN_VOXEL_COUNT
from xiao_hei_vln.tracking.track_store import Link, TrackStore
from xiao_hei_vln.tracking.tracks import Observation, Track
from xiao_hei_vln.tracking.view_consensus import compare_observations

# A voxel that moved this much more or less than a view was wrongly lifted into its mask.
MAX_VOXEL_SLIP_M = 0.08
MIN_RELATIVE_MOTION_M = (
    0.05  # two tracks that moved more, relative to each other, are compared anew
)
MAX_TRIANGULATION_ERROR_M = 0.4


@dataclass
class MapCorrection:
    """One correction, after the voxel map has been moved."""

    node_corrections: Floats  # N x 4 x 4
    node_id_by_view: Mapping[int, int]
    new_voxel_ids: Ints  # by former id
    voxel_points: Floats  # by new id
    _views: dict[KeyframeView, KeyframeView] = field(default_factory=dict)

    def get_transform(self, view: KeyframeView) -> Floats:
        """Return the world transform that applies to `view`."""
        return np.asarray(self.node_corrections[self.node_id_by_view.get(view.id, 0)])

    def correct_view(self, view: KeyframeView) -> KeyframeView:
        """Return the corrected `view`: the same object at each call, and `view` if it stays."""
        if view not in self._views:
            transform = self.get_transform(view)
            moved_view = replace(view, world_from_camera=transform @ view.world_from_camera)
            self._views[view] = view if np.array_equal(transform, np.eye(4)) else moved_view
        return self._views[view]

    def correct_track(self, track: Track) -> Track:
        """Return the corrected `track`, without observations that lose their voxels."""
        observations = [self._correct_observation(o, MAX_VOXEL_SLIP_M) for o in track.observations]
        if observations == list(track.observations):
            return track
        best = track.observations[0]
        if not track.is_triangulated:
            observations = [o for o in observations if len(o.voxel_ids) >= MIN_VOXEL_COUNT]
        saved = track.saved_result
        return replace(
            track,
            observations=tuple(observations or [self._correct_observation(best, math.inf)]),
            saved_result=saved
            and replace(saved, box=saved.box.apply_transform(self.get_transform(best.view))),
        )

    def _correct_observation(self, observation: Observation, max_slip: float) -> Observation:
        view, transform = self.correct_view(observation.view), self.get_transform(observation.view)
        voxel_ids = self.new_voxel_ids[observation.voxel_ids]
        points = transform_points(transform, observation.points)
        is_kept = compute_norms(self.voxel_points[voxel_ids] - points) < max_slip
        voxel_ids = np.unique(voxel_ids[is_kept])
        if view is observation.view and np.array_equal(voxel_ids, observation.voxel_ids):
            return observation
        box, points = observation.box.apply_transform(transform), self.voxel_points[voxel_ids]
        return replace(observation, view=view, box=box, voxel_ids=voxel_ids, points=points)


def correct_tracks(store: TrackStore, correction: MapCorrection) -> None:
    """Apply `correction` to `store`, then merge the tracks that it has brought together."""
    old_tracks = list(store.tracks.values())
    tracks = list(map(correction.correct_track, old_tracks))
    store.tracks |= {track.id: track for track in tracks}
    for viewpoint_id, views in store.views_by_viewpoint.items():
        store.views_by_viewpoint[viewpoint_id] = tuple(map(correction.correct_view, views))
    boxes = [track.bounding_box for track in tracks]
    motions = [
        np.subtract(box.center, old.bounding_box.center)
        for box, old in zip(boxes, old_tracks, strict=True)
    ]
    pairs = [
        (tracks[i], tracks[j])
        for i, j in find_nearby_box_pairs(boxes, boxes, max_distance=MAX_LINK_DISTANCE_M)
        if tracks[i].id < tracks[j].id
        and tracks[i].is_triangulated == tracks[j].is_triangulated
        and math.dist(motions[i], motions[j]) > MIN_RELATIVE_MOTION_M
    ]
    for older, newer in pairs:
        if not older.is_triangulated:
            _relink_tracks(store, older, newer)
        elif {older.id, newer.id} <= store.tracks.keys() and _are_duplicates(older, newer):
            # Each observation of a triangulated track carries the track's one box.
            box = max(older, newer, key=lambda t: len(t.observations)).observations[0].box
            for track in (older, newer):
                observations = tuple(
                    replace(o, box=box) for o in store.tracks[track.id].observations
                )
                store.tracks[track.id] = replace(store.tracks[track.id], observations=observations)
            store.merge_tracks(older.id, newer.id, records_id=True)
    lifted_ids = {t.id for t in itertools.chain(*pairs) if not t.is_triangulated}
    merge_linked_tracks(store, sorted(lifted_ids), store.next_id)


def _relink_tracks(store: TrackStore, first: Track, second: Track) -> None:
    """Replace the link of two lifted tracks by a new comparison of all their observations."""
    ious, containments, weights = compare_observations(first.observations, second.observations)
    link = Link(*(float((values * weights).sum()) for values in (ious, containments, 1)))
    store.links[first.id][second.id] = store.links[second.id][first.id] = link


def _are_duplicates(first: Track, second: Track) -> bool:
    """Return whether two triangulated tracks coincide, and no viewpoint saw both."""
    classes = [next(iter(track.probability_sums), None) for track in (first, second)]
    centers = [track.observations[0].box.center for track in (first, second)]
    return (
        classes[0] == classes[1]
        and math.dist(*centers) < MAX_TRIANGULATION_ERROR_M
        and first.probabilities_by_viewpoint.keys().isdisjoint(second.probabilities_by_viewpoint)
    )
