"""Tracks the detections that could not be lifted, by sliding-window triangulation."""

from collections import Counter
from dataclasses import replace

from xiao_hei_vln.geometry.boxes import compute_iou, find_nearby_box_pairs
from xiao_hei_vln.tracking.tolerances import MAX_DISTINCT_OVERLAP, MEASUREMENT_ERROR_M
from xiao_hei_vln.tracking.track_store import TrackStore
from xiao_hei_vln.tracking.tracks import Track, create_track
from xiao_hei_vln.tracking.triangulation import BearingObservation, triangulate_observations

WINDOW_KEYFRAME_COUNT = 24  # keyframes that are triangulated together


class TriangulationTracker:
    """Holds a window of bearing observations, and writes their tracks to a store."""

    def __init__(self) -> None:
        self._observations_by_keyframe: dict[int, list[BearingObservation]] = {}
        self._new_keyframe_ids: set[int] = set()

    def add_observations(self, keyframe_id: int, observations: list[BearingObservation]) -> None:
        """Add `observations` to `keyframe_id`; evict the oldest keyframe if the window is full."""
        self._new_keyframe_ids.add(keyframe_id)
        window = self._observations_by_keyframe
        window[keyframe_id] = [*window.pop(keyframe_id, ()), *observations]
        if len(window) > WINDOW_KEYFRAME_COUNT:
            del window[next(iter(window))]

    def triangulate_window(self, store: TrackStore, min_new_keyframe_count: int) -> bool:
        """Replace the window's triangulated tracks in `store`, if at least
        `min_new_keyframe_count` keyframes were added since the last call. Return whether it ran.
        """
        if len(self._new_keyframe_ids) < min_new_keyframe_count:
            return False
        self._new_keyframe_ids.clear()
        window = self._observations_by_keyframe
        old_tracks = [track for track in store.tracks.values() if track.is_triangulated]
        old_ids = {o.detection: track.id for track in old_tracks for o in track.observations}
        new_tracks: dict[int, Track] = {}
        for group in triangulate_observations([o for entry in window.values() for o in entry]):
            id_counts = Counter(old_ids[o.detection] for o in group if o.detection in old_ids)
            free_ids = [id_ for id_, _ in id_counts.most_common() if id_ not in new_tracks]
            track_id = free_ids[0] if free_ids else store.allocate_id()
            new_tracks[track_id] = create_track(track_id, group)
        retained_tracks = [
            track
            for track in old_tracks
            if track.id not in new_tracks
            and any(o.view.id not in window for o in track.observations)
        ]
        for track in old_tracks:
            store.remove_track(track.id)
        store.tracks |= _merge_repeated_tracks(retained_tracks, new_tracks)
        return True


def _merge_repeated_tracks(
    retained_tracks: list[Track], new_tracks: dict[int, Track]
) -> dict[int, Track]:
    """Return all tracks by id. Of two that coincide, the better is kept, with the older id."""
    fresh_tracks, tracks = list(new_tracks.values()), {t.id: t for t in retained_tracks}
    old_boxes, new_boxes = (
        [track.observations[0].box.with_margin(MEASUREMENT_ERROR_M) for track in group]
        for group in (retained_tracks, fresh_tracks)
    )
    for i, j in find_nearby_box_pairs(old_boxes, new_boxes):
        old, new = retained_tracks[i], fresh_tracks[j]
        is_unmatched = new.id in new_tracks and tracks[old.id] is old
        if is_unmatched and compute_iou(old_boxes[i], new_boxes[j]) > MAX_DISTINCT_OVERLAP:
            best = max(new_tracks.pop(new.id), old, key=lambda track: len(track.observations))
            tracks[old.id] = replace(best, id=old.id)
    return tracks | new_tracks
