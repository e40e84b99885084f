"""Parses a user's edit, and turns it into a change of a graph's list of corrections."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from xiao_hei_vln.errors import UserError
from xiao_hei_vln.geometry.boxes import Vector
from xiao_hei_vln.graph.corrections import revert_corrections
from xiao_hei_vln.graph.model import Correction, CorrectionAction, SceneGraph, SceneObject
from xiao_hei_vln.graph.query import validate_pose

EditAction = Literal[CorrectionAction, "undo"]

MAX_CORRECTION_COUNT = 1000
MAX_NAME_LENGTH = 100
# The syntax of each action, with the minimum and maximum number of its ids.
_SYNTAX_BY_ACTION: dict[str, tuple[str, int, int]] = {
    "rename": ("ID NAME", 1, 1),
    "delete": ("ID...", 1, 100),
    "merge": ("ID ID...", 2, 100),
    "pin": ("ID", 1, 1),
    "name-room": ("ROOM_ID NAME", 1, 1),
    "name-location": ("NAME [--at X,Y,YAW]", 0, 0),
    "undo": ("[NUMBER]", 0, 1),
}
EDIT_USAGE = "; ".join(f"{action} {syntax}" for action, (syntax, *_) in _SYNTAX_BY_ACTION.items())


@dataclass(frozen=True)
class Edit:
    """A request to add or undo a correction. Raises UserError if its arguments are invalid."""

    action: EditAction
    ids: tuple[int, ...] = ()  # for "undo", the correction's number; by default the newest
    name: str = ""
    at: Vector | None = None  # a location's x, y and yaw; by default the robot's pose

    def __post_init__(self) -> None:
        if self.action not in _SYNTAX_BY_ACTION:
            raise UserError(f"unknown edit {self.action!r:.80}; expected one of: {EDIT_USAGE}")
        syntax, min_id_count, max_id_count = _SYNTAX_BY_ACTION[self.action]
        if not (
            min_id_count <= len(self.ids) <= max_id_count
            and bool(self.name.strip()) == ("NAME" in syntax)
            and (self.at is None or "--at" in syntax)
        ):
            raise UserError(f"invalid arguments; expected: {self.action} {syntax}")
        if len(self.name) > MAX_NAME_LENGTH or not self.name.isprintable():
            raise UserError(
                f"a name must be at most {MAX_NAME_LENGTH} printable characters, "
                f"got {self.name!r:.120}"
            )


def parse_edit(text: str) -> Edit:
    """Parse `text`, such as `rename 12 Anna's mug`. Only double quotes group words."""
    lexer = shlex.shlex(text, posix=True)
    lexer.quotes, lexer.commenters, lexer.escape, lexer.whitespace_split = '"', "", "", True
    try:
        return parse_edit_words(list(lexer))
    except ValueError as error:
        raise UserError(f"invalid edit {text!r:.80}: {str(error).lower()}") from error


def parse_edit_words(words: Sequence[str]) -> Edit:
    """Return the edit of `words`: an action, its ids, its name and `--at X,Y,YAW`."""
    action, *arguments = words or [""]
    at = None
    if "--at" in arguments:
        index = arguments.index("--at")
        at = validate_pose("".join(arguments[index + 1 : index + 2]).split(","))
        del arguments[index : index + 2]
    id_count = _SYNTAX_BY_ACTION.get(action, ("", 0, 0))[2]
    try:
        ids = tuple(map(int, arguments[:id_count]))
    except ValueError as error:
        raise UserError(f"an id must be an integer, got {arguments[:id_count]!s:.80}") from error
    return Edit(action, ids, " ".join(arguments[id_count:]).strip(), at)  # type: ignore[arg-type]


def evaluate_edit(graph: SceneGraph, edit: Edit) -> tuple[tuple[Correction, ...], str]:
    """Return the corrections of `graph` after `edit`, and a sentence that reports the change.

    Raises UserError if `edit` refers to something that `graph` lacks.
    """
    if edit.action == "undo":
        matches = [c for c in graph.corrections if not edit.ids or c.number in edit.ids]
        if not matches:
            raise UserError(f"there is no correction {' '.join([*map(str, edit.ids), 'to undo'])}")
        remaining = tuple(c for c in graph.corrections if c is not matches[-1])
        return remaining, f"Undid correction {matches[-1].number}: {format_correction(matches[-1])}"
    if len(graph.corrections) >= MAX_CORRECTION_COUNT:
        raise UserError(f"the graph has reached the limit of {MAX_CORRECTION_COUNT} corrections")
    number = max((correction.number for correction in graph.corrections), default=0) + 1
    correction = _resolve_targets(graph, edit, Correction(number, edit.action, name=edit.name))
    return (*graph.corrections, correction), f"Correction {number}: {format_correction(correction)}"


def format_correction(correction: Correction) -> str:
    """Return `correction` in one line, such as `rename 12 "mug"`."""
    words = [correction.action, *map(str, correction.ids)]
    words += [f'"{correction.name}"'] * bool(correction.name)
    if correction.position:
        words.append("at ({:.2f}, {:.2f})".format(*correction.position))
    return " ".join(words)


def _resolve_targets(graph: SceneGraph, edit: Edit, correction: Correction) -> Correction:
    """Return `correction` with the ids or the pose that `edit` refers to in `graph`."""
    if edit.action == "name-location":
        if not (pose := edit.at or graph.robot_pose):
            raise UserError("the graph has no robot pose, so the location needs --at X,Y,YAW")
        position = (*pose[:2], _estimate_floor_height(graph, pose))
        return replace(correction, position=position, yaw=pose[2])
    if edit.action == "name-room":
        if not (room := next((room for room in graph.rooms if room.id in edit.ids), None)):
            room_names = ", ".join(f"{room.label} ({room.id})" for room in graph.rooms[:50])
            raise UserError(f"the graph has no room {edit.ids[0]}; it has {room_names or 'none'}")
        return replace(correction, position=room.center)  # room ids change as the map grows
    objects = _find_objects(graph, edit.ids)
    if edit.action == "merge" and len(objects) < 2:
        raise UserError(f"the ids {list(edit.ids)} are all of one object")
    correction = replace(correction, ids=tuple(scene_object.id for scene_object in objects))
    if edit.action != "pin":
        return correction
    # It has the uncorrected label, so that an earlier rename can still be undone.
    current, originals = objects[0], revert_corrections(graph).objects
    original = next((o for o in originals if o.id == current.id), current)
    pinned_object = replace(original, center=current.center, size=current.size, yaw=current.yaw)
    return replace(
        correction, position=current.center, yaw=current.yaw, pinned_object=pinned_object
    )


def _find_objects(graph: SceneGraph, ids: Sequence[int]) -> list[SceneObject]:
    """Return the distinct objects that have `ids`, or that these were merged into."""
    object_by_id = {scene_object.id: scene_object for scene_object in graph.objects}
    current_ids = [i if i in object_by_id else graph.merged.get(i, i) for i in ids]
    if missing_ids := [i for i in current_ids if i not in object_by_id]:
        raise UserError(f"the graph has no object with id {missing_ids[0]}")
    return [object_by_id[i] for i in dict.fromkeys(current_ids)]


def _estimate_floor_height(graph: SceneGraph, pose: Vector) -> float:
    """Return the bottom of the nearest room on the robot's storey, or else of the lowest object."""
    if not (rooms := [room for room in graph.rooms if room.storey == graph.robot_storey]):
        return round(min((o.box.bottom for o in graph.objects), default=0.0), 3)
    offsets = np.array([room.center[:2] for room in rooms]) - pose[:2]
    return round(rooms[int(np.hypot(*offsets.T).argmin())].as_object.box.bottom, 3)
