"""A mutable copy of the history, with the operations that keep its ids consistent."""

from dataclasses import replace

from xiao_hei_vln.history.state import History, ObjectRecord

MAX_EVENT_COUNT = 500
MAX_ABSENT_COUNT = 200  # records of removed objects, which can still be recognized elsewhere
MAX_TRACK_ID_COUNT = 16  # per record


class HistoryEditor:
    """`records` are by id. A track id belongs to at most one of them."""

    def __init__(self, history: History) -> None:
        self.records = {record.id: record for record in history.objects}
        self.events = list(history.events)
        self.deleted_ids = history.get_corrected_ids("delete")
        self.fixed_ids = history.get_corrected_ids("delete", "pin")  # these never move
        self._corrections = history.corrections

    def add_track(self, record_id: int, track_id: int) -> None:
        """Make `track_id` the current track of a record."""
        record = self.records[record_id]
        if record.track_ids[-1] != track_id:
            self.records[record_id] = _append_track_ids(record, (track_id,))

    def merge_records(self, surviving_id: int, retired_id: int) -> None:
        """Move the tracks, events and corrections of one record to another.

        A deletion is not moved: the surviving object is one that the user has kept.
        """
        survivor, retired = self.records[surviving_id], self.records.pop(retired_id)
        self.records[surviving_id] = replace(
            _append_track_ids(survivor, retired.track_ids),
            first_seen=min(survivor.first_seen, retired.first_seen),
            last_seen=max(survivor.last_seen, retired.last_seen),
        )
        self.events = [
            replace(event, object_id=surviving_id) if event.object_id == retired_id else event
            for event in self.events
        ]
        records = list(self._corrections)
        for index, record in enumerate(records):
            if (
                retired_id in (correction := record.correction).ids
                and correction.action != "delete"
            ):
                ids = dict.fromkeys(surviving_id if i == retired_id else i for i in correction.ids)
                records[index] = replace(record, correction=replace(correction, ids=tuple(ids)))
        self._corrections = tuple(records)

    def discard_last_event(self, record_id: int, kind: str) -> None:
        """Remove the newest event of a record, if it is of `kind`."""
        indices = [i for i, event in enumerate(self.events) if event.object_id == record_id]
        if indices and self.events[indices[-1]].kind == kind:
            del self.events[indices[-1]]

    def build_history(self) -> History:
        """Return the edited history, less the oldest events and absent objects over the limits."""
        absent = [
            record
            for record in self.records.values()
            if record.removal_stamp is not None and record.id not in self.fixed_ids
        ]
        absent.sort(key=lambda record: record.removal_stamp or 0)
        expired_ids = {record.id for record in absent[:-MAX_ABSENT_COUNT]}
        records = tuple(record for record in self.records.values() if record.id not in expired_ids)
        return History(records, tuple(self.events[-MAX_EVENT_COUNT:]), self._corrections)


def _append_track_ids(record: ObjectRecord, track_ids: tuple[int, ...]) -> ObjectRecord:
    combined = [*(i for i in record.track_ids if i not in track_ids), *track_ids]
    recent = combined[-MAX_TRACK_ID_COUNT:]
    return replace(record, track_ids=(*[record.id] * (record.id not in recent), *recent))
