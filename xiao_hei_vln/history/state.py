"""The immutable state of the history. The field names are the keys of `annotations.json`."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from pydantic import TypeAdapter

from xiao_hei_vln.errors import UserError
from xiao_hei_vln.geometry.boxes import Vector
from xiao_hei_vln.graph.model import Correction, CorrectionAction, EventKind
from xiao_hei_vln.graph.serialization import parse_json, validate_content
from xiao_hei_vln.history.anchors import Anchor, MapFrame


@dataclass(frozen=True)
class Appearance:
    """What identifies an object at another position, apart from its label and size."""

    votes: dict[str, float]  # the detector's probability sums by label, as a unit vector
    color_histogram: dict[int, float]  # the significant bins of a unit vector


@dataclass(frozen=True)
class ObjectRecord:
    """An object that has been listed. Its `id` is published, and outlasts its tracks."""

    id: int  # that of its first track
    track_ids: tuple[int, ...]  # includes `id`; the last is the current track
    label: str
    size: Vector
    anchor: Anchor
    first_seen: int
    last_seen: int
    is_listed: bool = True
    has_appeared: bool = False  # its space was observed to be free before `first_seen`
    removal_stamp: int | None = None  # set while the object is absent
    appearance: Appearance | None = None  # set while the object is absent


@dataclass(frozen=True)
class EventRecord:
    """A `graph.model.Event` with anchored positions."""

    stamp: int
    kind: EventKind
    object_id: int
    label: str
    size: Vector
    origin: Anchor | None = None
    destination: Anchor | None = None
    last_seen: int | None = None


@dataclass(frozen=True)
class CorrectionRecord:
    """A correction with the anchor of its pose, if it has one."""

    correction: Correction
    anchor: Anchor | None = None


@dataclass(frozen=True)
class History:
    """The objects that have been listed, their events, and the user's corrections."""

    objects: tuple[ObjectRecord, ...] = ()
    events: tuple[EventRecord, ...] = ()
    corrections: tuple[CorrectionRecord, ...] = ()

    def get_corrected_ids(self, *actions: CorrectionAction) -> set[int]:
        """Return the ids of the objects that have a correction with any of `actions`."""
        corrections = (record.correction for record in self.corrections)
        return {i for c in corrections if c.action in actions for i in c.ids}

    def with_corrections(self, corrections: Sequence[Correction], frame: MapFrame) -> "History":
        """Return a copy with `corrections`; the poses of the new ones are anchored in `frame`."""
        record_by_number = {record.correction.number: record for record in self.corrections}
        records = (
            record_by_number.get(c.number)
            or CorrectionRecord(c, frame.create_anchor((c.position, c.yaw)) if c.position else None)
            for c in corrections
        )
        return replace(self, corrections=tuple(records))

    def resolve_corrections(self, frame: MapFrame) -> list[Correction]:
        """Return the corrections with their current poses in `frame`."""
        corrections = []
        for record in self.corrections:
            position, yaw = frame.resolve_anchor(record.anchor) or (None, 0.0)
            corrections.append(replace(record.correction, position=position, yaw=yaw))
        return corrections


_HISTORY_ADAPTER = TypeAdapter(History)


def serialize_history(history: History) -> bytes:
    """Return `history` as JSON, or no bytes if it is empty."""
    return b"" if history == History() else _HISTORY_ADAPTER.dump_json(history)


def deserialize_history(data: bytes) -> History:
    """Parse the result of `serialize_history`. Raises UserError if `data` is invalid."""
    try:
        return validate_content(_HISTORY_ADAPTER, parse_json(data.decode(errors="replace") or "{}"))
    except UserError as error:
        raise UserError(f"invalid annotations.json in the saved map: {error}") from error
