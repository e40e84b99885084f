"""Assigns each listed candidate to an object record. Nothing here is a physical change.

An object keeps its record when its score falls below the listing threshold and returns, when its
track merges with another, and when selection prefers another track of the same surface.
"""

from collections.abc import Sequence
from dataclasses import replace

from xiao_hei_vln.geometry.boxes import Box, find_nearby_box_pairs
from xiao_hei_vln.history.anchors import resolve_anchor
from xiao_hei_vln.history.editor import HistoryEditor
from xiao_hei_vln.history.evidence import compute_overlap
from xiao_hei_vln.history.state import ObjectRecord
from xiao_hei_vln.objects.candidates import Candidate
from xiao_hei_vln.tracking.track_store import TrackStore

MIN_SAME_LABEL_IOU = 0.25  # at which a new track continues an unlisted object with its label
MIN_OTHER_LABEL_IOU = 0.5


def follow_track_merges(editor: HistoryEditor, store: TrackStore) -> None:
    """Give each record the tracks that its own were merged into; merge records that share one."""
    owner_by_track_id = {t: r.id for r in editor.records.values() for t in r.track_ids}
    for retired_id in [track_id for track_id in owner_by_track_id if track_id in store.merged_ids]:
        record_id, track_id = owner_by_track_id[retired_id], store.merged_ids[retired_id]
        other_id = owner_by_track_id.setdefault(track_id, record_id)
        if other_id != record_id:
            record_id, other_id = sorted(
                (record_id, other_id), key=lambda i: (i in editor.deleted_ids, i)
            )
            editor.discard_last_event(other_id, "appeared")
            editor.merge_records(record_id, other_id)
            owner_by_track_id = {
                t: record_id if owner == other_id else owner
                for t, owner in owner_by_track_id.items()
            }
        track_ids = editor.records[record_id].track_ids
        if track_id not in track_ids or track_ids[-1] == retired_id:
            editor.add_track(record_id, track_id)


def assign_records(
    editor: HistoryEditor, candidates: Sequence[Candidate], store: TrackStore
) -> dict[int, Candidate]:
    """Return `candidates` by object id. An id that `editor` lacks is that of a new object."""
    owner_by_track_id = {t: r.id for r in editor.records.values() for t in r.track_ids}
    assigned: dict[int, Candidate] = {}
    unassigned = []
    # If two tracks of one record are listed, the one with its id keeps it, so ids stay unique.
    for candidate in sorted(candidates, key=lambda c: c.track.id not in editor.records):
        track_id = candidate.track.id
        if (record_id := owner_by_track_id.get(track_id)) is None:
            unassigned.append(candidate)
        elif record_id in assigned:
            record = editor.records[record_id]
            track_ids = tuple(i for i in record.track_ids if i != track_id)
            editor.records[record_id] = replace(record, track_ids=track_ids)
            unassigned.append(candidate)
        else:
            assigned[record_id] = candidate
    unlisted = [r for r in editor.records.values() if unassigned and r.id not in assigned]
    for record_id, candidate in _match_by_overlap(editor, unlisted, unassigned, store):
        if record_id not in assigned and candidate in unassigned:
            assigned[record_id] = candidate
            unassigned.remove(candidate)
    for record_id, candidate in assigned.items():
        editor.add_track(record_id, candidate.track.id)
    return assigned | {candidate.track.id: candidate for candidate in unassigned}


def merge_joined_records(
    editor: HistoryEditor,
    candidate_by_id: dict[int, Candidate],
    first_new_id: int,
    store: TrackStore,
) -> None:
    """Merge each listed record from `first_new_id` on into an unlisted older one that it overlaps.

    `candidate_by_id` is updated to match.
    """
    new_ids = {
        c: i for i, c in candidate_by_id.items() if i >= first_new_id and i in editor.records
    }
    unlisted = [
        r for i, r in editor.records.items() if i < first_new_id and i not in candidate_by_id
    ]
    for record_id, candidate in _match_by_overlap(editor, unlisted, list(new_ids), store):
        if record_id not in candidate_by_id and new_ids[candidate] in candidate_by_id:
            editor.merge_records(record_id, new_ids[candidate])
            candidate_by_id[record_id] = candidate_by_id.pop(new_ids[candidate])


def _resolve_box(record: ObjectRecord, store: TrackStore) -> Box:
    """Return the last known box of `record`, in the world frame."""
    center, yaw = resolve_anchor(store, record.anchor)
    return Box(center, record.size, yaw)


def _match_by_overlap(
    editor: HistoryEditor,
    records: Sequence[ObjectRecord],
    candidates: Sequence[Candidate],
    store: TrackStore,
) -> list[tuple[int, Candidate]]:
    """Return the (record id, candidate) pairs that can be the same object, best first."""
    boxes, matches = [_resolve_box(record, store) for record in records], []
    for i, j in find_nearby_box_pairs(boxes, [candidate.box for candidate in candidates]):
        record, candidate = records[i], candidates[j]
        # What was first detected after a removal can be another object in the same position.
        is_later = min(o.view.stamp for o in candidate.track.observations) > record.last_seen
        if is_later and record.removal_stamp is not None and record.id not in editor.fixed_ids:
            continue
        overlap = compute_overlap(boxes[i], candidate.box)
        if record.label != candidate.object_class.label:
            is_match = overlap > MIN_OTHER_LABEL_IOU and record.removal_stamp is None
        else:
            is_part = any(track.id in record.track_ids for track in candidate.merged_tracks)
            is_match = overlap > MIN_SAME_LABEL_IOU or (
                is_part and record.id not in editor.fixed_ids
            )
        if is_match:
            matches.append((-overlap, i, j))
    return [(records[i].id, candidates[j]) for _, i, j in sorted(matches)]
