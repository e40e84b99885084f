"""Keeps the history of a running map, and adds it and the corrections to the map's snapshots."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from xiao_hei_vln.graph.corrections import correct_snapshot
from xiao_hei_vln.graph.model import Correction, Event, SceneGraph
from xiao_hei_vln.graph.renumbering import renumber_objects
from xiao_hei_vln.graph.snapshot import Snapshot
from xiao_hei_vln.history.anchors import MapFrame
from xiao_hei_vln.history.changes import record_removals, update_history
from xiao_hei_vln.history.state import History, deserialize_history, serialize_history
from xiao_hei_vln.objects.candidates import Candidate
from xiao_hei_vln.records import NS_PER_SECOND
from xiao_hei_vln.tracking.semantic_mapper import SemanticMapper
from xiao_hei_vln.tracking.track_store import TrackStore
from xiao_hei_vln.tracking.tracks import Track

# Less than the interval at which a viewpoint's observations are replaced, so `first_seen` is kept.
UPDATE_PERIOD_NS = 30 * NS_PER_SECOND
MIN_SINGLE_VIEW_PROBABILITY = 0.4  # a weaker track with one observation is not worth an update


class MapAnnotator:
    """The only writer of the history of `mapper`. The caller holds the map's lock.

    `extract_objects` returns the objects that a track store lists, and `saved_state` is the result
    of `export_state`.
    """

    def __init__(
        self,
        mapper: SemanticMapper,
        extract_objects: Callable[[TrackStore], list[Candidate]],
        saved_state: bytes = b"",
    ) -> None:
        self._mapper, self._extract_objects = mapper, extract_objects
        self._history = deserialize_history(saved_state)
        self._update_stamp: int | None = None
        self._was_relocalizing = mapper.is_relocalizing  # at the last update
        self._first_new_id = mapper.track_store.next_id  # lower ids are of the resumed map

    def export_state(self) -> bytes:
        """Return the history and the corrections, serialized."""
        return serialize_history(self._history)

    def update_periodically(self, stamp: int | None) -> None:
        """Update the history if the sensors' `stamp` is `UPDATE_PERIOD_NS` from the last update."""
        if stamp is None or self._update_stamp is None:
            self._update_stamp = stamp
        elif abs(stamp - self._update_stamp) > UPDATE_PERIOD_NS:
            store, self._update_stamp = self._mapper.track_store, stamp
            self._update_history(self._extract_objects(store), store)

    def remove_departed_tracks(self, stamp: int | None) -> None:
        """Let the mapper remove its departed tracks, and record their objects as removed."""
        tracks = dict(self._mapper.track_store.tracks)
        self._mapper.remove_departed_tracks()
        departed_ids = tracks.keys() - self._mapper.track_store.tracks.keys()
        if stamp is not None and any(_may_be_listed(tracks[i]) for i in departed_ids):
            store = replace(self._mapper.track_store, tracks=tracks)
            candidates = self._extract_objects(store)
            history = self._update_history(candidates, store)
            self._history = record_removals(history, candidates, departed_ids, stamp)

    def annotate_snapshot(
        self, snapshot: Snapshot, candidates: Sequence[Candidate], *, is_preview: bool
    ) -> Snapshot:
        """Return `snapshot` of `candidates` with lasting ids, stamps, events and corrections.

        If it `is_preview`, the history is left as it is, so that later results do not depend on it.
        """
        history = self._update_history(candidates, self._mapper.track_store, is_preview)
        frame = self._create_map_frame()
        object_ids = {r.track_ids[-1]: r.id for r in history.objects if r.is_listed}
        snapshot = renumber_objects(snapshot, object_ids)
        snapshot = replace(snapshot, graph=_add_history(snapshot.graph, history, frame))
        return correct_snapshot(snapshot, history.resolve_corrections(frame))

    def set_corrections(self, corrections: Sequence[Correction]) -> None:
        """Replace the corrections by `corrections`, whose poses are in the map frame."""
        self._history = self._history.with_corrections(corrections, self._create_map_frame())

    def _update_history(
        self, candidates: Sequence[Candidate], store: TrackStore, is_preview: bool = False
    ) -> History:
        mapper = self._mapper
        has_relocalized = self._was_relocalizing and not mapper.is_relocalizing
        history = update_history(
            self._history,
            candidates,
            store,
            mapper.submap_integrator,
            first_relocalized_id=self._first_new_id if has_relocalized else None,
        )
        if not is_preview:
            self._history, self._was_relocalizing = history, mapper.is_relocalizing
        return history

    def _create_map_frame(self) -> MapFrame:
        mapper = self._mapper
        return MapFrame(mapper.track_store, mapper.submap_integrator.find_map_from_world)


def _may_be_listed(track: Track) -> bool:
    return (
        len(track.observations) > 1
        or track.observations[0].detection.probability > MIN_SINGLE_VIEW_PROBABILITY
    )


def _add_history(graph: SceneGraph, history: History, frame: MapFrame) -> SceneGraph:
    """Return `graph`, whose objects have the ids of their records, with the rest of `history`."""
    listed = {record.id: record for record in history.objects if record.is_listed}
    merged = dict(graph.merged)
    for record in history.objects:
        object_id = record.id if record.is_listed else graph.merged.get(record.track_ids[-1])
        if object_id is not None:
            merged |= dict.fromkeys(record.track_ids, object_id)
    events = []
    for event in history.events:
        poses = map(frame.resolve_anchor, (event.origin, event.destination))
        origin, destination = (pose[0] if pose else None for pose in poses)
        if origin or destination:  # otherwise its part of the map is not localized
            label = listed.get(event.object_id, event).label
            fields = (event.stamp, event.kind, event.object_id, label)
            events.append(Event(*fields, origin, destination, event.last_seen, event.size))
    return replace(
        graph,
        objects=tuple(
            replace(o, first_seen=listed[o.id].first_seen, last_seen=listed[o.id].last_seen)
            for o in graph.objects
        ),
        merged={old: new for old, new in merged.items() if old not in listed},
        events=tuple(sorted(events, key=lambda event: (event.stamp, event.object))),
    )
