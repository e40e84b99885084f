"""Updates the history from the listed objects, and records physical changes as events.

An event needs range evidence: an object has appeared if earlier views saw through it, and has been
removed if the lidar now does. It has moved if it is the only match of a removed one.
"""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import cache

import numpy as np

from xiao_hei_vln.geometry.boxes import to_vector
from xiao_hei_vln.history import evidence
from xiao_hei_vln.history.anchors import create_anchor, resolve_anchor
from xiao_hei_vln.history.editor import HistoryEditor
from xiao_hei_vln.history.identities import (
    assign_records,
    follow_track_merges,
    merge_joined_records,
)
from xiao_hei_vln.history.state import EventRecord, History, ObjectRecord
from xiao_hei_vln.mapping.submaps import SubmapIntegrator
from xiao_hei_vln.objects.candidates import Candidate
from xiao_hei_vln.records import NS_PER_SECOND
from xiao_hei_vln.tracking.track_store import TrackStore

MIN_SIMILARITY = 0.8  # of the colors of one object at two positions
MIN_SCORE_MARGIN = 0.07  # of color and size, over the next best match in either direction
MIN_DISPLACEMENT_M = 0.2
MAX_TRANSIT_NS = 3600 * NS_PER_SECOND  # a longer absence is a removal and an appearance
SCAN_STAMP_TOLERANCE_NS = 3 * NS_PER_SECOND  # `last_seen` can be the end of a submap
VACATED_MARGIN_M = 0.15
TRANSIENT_LABELS = ("person",)  # these have no events


def update_history(
    history: History,
    candidates: Sequence[Candidate],
    store: TrackStore,
    integrator: SubmapIntegrator,
    *,
    first_relocalized_id: int | None = None,
) -> History:
    """Return `history` with `candidates`, the objects now listed, as its listed records.

    Objects with ids from `first_relocalized_id` on were mapped separately and have just joined the
    resumed map, so they are compared with its objects and views.
    """
    editor = HistoryEditor(history)
    follow_track_merges(editor, store)
    candidate_by_id = assign_records(editor, candidates, store)
    min_joined_id = math.inf if first_relocalized_id is None else first_relocalized_id
    if first_relocalized_id is not None:
        merge_joined_records(editor, candidate_by_id, first_relocalized_id, store)
    corrected_ids = history.get_corrected_ids("rename", "delete", "merge", "pin")
    for record in [r for r in editor.records.values() if r.id not in candidate_by_id]:
        has_track = any(track_id in store.tracks for track_id in record.track_ids)
        if has_track or record.removal_stamp is not None or record.id in corrected_ids:
            editor.records[record.id] = replace(record, is_listed=False)
        else:
            del editor.records[record.id]
    for object_id, candidate in candidate_by_id.items():
        box, viewpoint_id = candidate.box, candidate.track.observations[0].view.viewpoint_id
        record = ObjectRecord(
            object_id,
            (object_id,),
            candidate.object_class.label,
            to_vector(np.round(box.size, 3)),
            create_anchor(store, (box.center, box.yaw), viewpoint_id),
            *evidence.get_seen_interval(candidate, integrator),
        )
        if previous := editor.records.get(object_id):
            record = _continue_record(editor, previous, record)
        if not previous or (object_id >= min_joined_id and not record.has_appeared):
            record = _detect_appearance(editor, record, candidate, store)
        editor.records[object_id] = record
    for absent_id, listed_id in _match_absent_objects(editor, candidate_by_id):
        _record_return(editor, editor.records[absent_id], editor.records[listed_id], store)
    return editor.build_history()


def record_removals(
    history: History, candidates: Sequence[Candidate], track_ids: Collection[int], stamp: int
) -> History:
    """Return `history` with the objects of the departed `track_ids` removed at `stamp`.

    `history` must be up to date with `candidates`, which were listed just before the departure.
    """
    editor, candidate_by_track_id = HistoryEditor(history), {c.track.id: c for c in candidates}
    ids_with_events = {event.object_id for event in history.events}
    for record in history.objects:
        track_id = record.track_ids[-1]
        if (
            track_id in track_ids
            and record.removal_stamp is None
            and (record.is_listed or record.id in ids_with_events)
            and record.label not in TRANSIENT_LABELS
        ):
            candidate = candidate_by_track_id.get(track_id)
            appearance = evidence.describe_appearance(candidate) if candidate else None
            editor.records[record.id] = replace(
                record, is_listed=False, removal_stamp=stamp, appearance=appearance
            )
            fields = (record.id, record.label, record.size, record.anchor, None, record.last_seen)
            editor.events.append(EventRecord(stamp, "removed", *fields))
    return editor.build_history()


def _continue_record(
    editor: HistoryEditor, previous: ObjectRecord, current: ObjectRecord
) -> ObjectRecord:
    if previous.removal_stamp is not None:  # another of its tracks remains, so it has not left
        editor.discard_last_event(previous.id, "removed")
    return replace(
        current,
        track_ids=previous.track_ids,
        first_seen=min(previous.first_seen, current.first_seen),
        last_seen=max(previous.last_seen, current.last_seen),
        has_appeared=previous.has_appeared,
    )


def _detect_appearance(
    editor: HistoryEditor, record: ObjectRecord, candidate: Candidate, store: TrackStore
) -> ObjectRecord:
    """Return `record`, with `has_appeared` set and an event added if its space used to be free."""
    if record.label in TRANSIENT_LABELS:
        return record
    vacated_positions = [
        resolve_anchor(store, event.origin)[0]
        for event in editor.events
        if event.origin and (event.last_seen or 0) < record.first_seen
    ]
    is_vacated = candidate.box.contains(
        np.reshape(vacated_positions, (-1, 3)), margin=VACATED_MARGIN_M
    )
    if not (is_vacated.any() or evidence.was_space_free(candidate, store.views)):
        return record
    editor.events.append(_create_appearance_event(record.id, record))
    return replace(record, has_appeared=True)


def _create_appearance_event(object_id: int, record: ObjectRecord) -> EventRecord:
    fields = (object_id, record.label, record.size)
    return EventRecord(record.first_seen, "appeared", *fields, destination=record.anchor)


def _match_absent_objects(
    editor: HistoryEditor, candidate_by_id: Mapping[int, Candidate]
) -> list[tuple[int, int]]:
    """Return the (absent id, listed id) pairs that are unambiguously one object."""
    records = [record for record in editor.records.values() if record.id not in editor.fixed_ids]
    listed = [record for record in records if record.id in candidate_by_id]
    newest_stamp = max((record.last_seen for record in listed), default=0)
    recent = [r for r in listed if newest_stamp - r.first_seen < MAX_TRANSIT_NS]
    get_appearance = cache(lambda i: evidence.describe_appearance(candidate_by_id[i]))

    def compute_similarity(absent: ObjectRecord, other: ObjectRecord) -> float:
        return evidence.compute_similarity(
            absent, candidate_by_id[other.id], get_appearance(other.id)
        )

    scores: dict[tuple[int, int], float] = {}
    for absent in records:
        if absent.removal_stamp is None:
            continue
        # An old ambiguity is not reconsidered: one side of a pair must be recent.
        is_recent = newest_stamp - absent.removal_stamp < MAX_TRANSIT_NS
        for other in listed if is_recent else recent:
            if other.first_seen < absent.last_seen - SCAN_STAMP_TOLERANCE_NS:
                continue  # both were seen at one time
            if (similarity := compute_similarity(absent, other)) < MIN_SIMILARITY:
                continue
            # In unexplored space, it may have been there all along if the map has others like it.
            if other.has_appeared or not any(
                compute_similarity(absent, r) >= MIN_SIMILARITY for r in listed if r is not other
            ):
                is_in_transit = other.first_seen - absent.removal_stamp < MAX_TRANSIT_NS
                scores[absent.id, other.id] = (
                    similarity
                    + is_in_transit
                    - evidence.compute_size_difference(absent.size, other.size)
                )
    return [
        pair
        for pair, score in scores.items()
        if all(
            score - other_score >= MIN_SCORE_MARGIN
            for other_pair, other_score in scores.items()
            if other_pair != pair and (other_pair[0] == pair[0] or other_pair[1] == pair[1])
        )
    ]


def _record_return(
    editor: HistoryEditor, absent: ObjectRecord, listed: ObjectRecord, store: TrackStore
) -> None:
    """Give `listed` the id of `absent`, and replace their events by what happened to the object."""
    assert absent.removal_stamp is not None
    editor.discard_last_event(listed.id, "appeared")
    event = _create_appearance_event(absent.id, listed)
    if listed.first_seen - absent.removal_stamp > MAX_TRANSIT_NS:
        editor.events.append(event)
    else:
        editor.discard_last_event(absent.id, "removed")
        positions = (resolve_anchor(store, record.anchor)[0] for record in (absent, listed))
        if math.dist(*positions) >= MIN_DISPLACEMENT_M:
            stamp = max(listed.first_seen, absent.removal_stamp)
            editor.events.append(
                replace(
                    event,
                    stamp=stamp,
                    kind="moved",
                    origin=absent.anchor,
                    last_seen=absent.last_seen,
                )
            )
    editor.records[absent.id] = replace(
        listed, id=absent.id, track_ids=absent.track_ids, first_seen=absent.first_seen
    )
    editor.merge_records(absent.id, listed.id)
