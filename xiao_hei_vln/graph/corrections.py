"""Applies a user's corrections to a scene graph, reversibly."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import reduce

import numpy as np

from xiao_hei_vln.geometry.boxes import (
    Box,
    Vector,
    compute_enclosing_box,
    compute_intersection_volume,
    rotate_about_z,
    to_vector,
)
from xiao_hei_vln.graph.model import Correction, Room, SceneGraph, SceneObject, UncorrectedItems
from xiao_hei_vln.graph.relations import compute_relations
from xiao_hei_vln.graph.renumbering import renumber_points
from xiao_hei_vln.graph.room_membership import find_room
from xiao_hei_vln.graph.snapshot import Snapshot

LOCATION_ID_OFFSET = -1000  # a location's id is this minus the number of its correction
LOCATION_SIZE_M = (0.2, 0.2, 0.0)
MAX_MERGE_GAP_M = 0.5  # a farther duplicate is merged without extending the box
POINT_MARGIN_M = 0.02


def apply_corrections(graph: SceneGraph, corrections: Sequence[Correction]) -> SceneGraph:
    """Return the uncorrected `graph` with `corrections`; those of absent objects have no effect."""
    if not corrections:
        return graph
    objects, merged = {o.id: o for o in graph.objects}, dict(graph.merged)
    rooms, locations = {room.id: room for room in graph.rooms}, {}
    deleted_ids, name_by_id = set[int](), dict[int, str]()
    # Pins come first, since they supply the objects that other corrections may refer to.
    for correction in sorted(corrections, key=lambda correction: correction.action != "pin"):
        ids, position = correction.ids, correction.position
        if correction.action == "pin" and ids and position and correction.pinned_object:
            pinned = _move_object(correction.pinned_object, position, correction.yaw)
            objects[ids[0]] = _combine_pinned_object(ids[0], pinned, objects.get(ids[0]))
            is_in_room = any(ids[0] in room.objects for room in rooms.values())
            if not is_in_room and (room := find_room(list(rooms.values()), position)):
                rooms[room.id] = replace(room, objects=(*room.objects, ids[0]))
        elif correction.action == "rename":
            name_by_id |= dict.fromkeys(ids, correction.name)
        elif correction.action == "delete":
            deleted_ids |= set(ids)
        elif correction.action == "merge" and (
            members := [objects[i] for i in ids if i in objects]
        ):
            objects[members[0].id] = reduce(_merge_objects, members)
            for member in members[1:]:
                merged[objects.pop(member.id).id] = members[0].id
        elif correction.action == "name-room" and position:
            if room := find_room(graph.rooms, position):
                rooms[room.id] = replace(rooms[room.id], label=correction.name)
        elif correction.action == "name-location" and position:
            locations[correction.name.casefold()] = _create_location(correction, position, graph)
    for object_id in name_by_id.keys() & objects.keys():
        name = name_by_id[object_id]
        objects[object_id] = replace(objects[object_id], label=name, aliases=(), names={name: 1.0})
    objects = {i: scene_object for i, scene_object in objects.items() if i not in deleted_ids}
    for room in rooms.values():
        rooms[room.id] = replace(room, objects=tuple(i for i in room.objects if i in objects))

    # A pinned object stays where it is, so its history does not apply to it.
    hidden_ids = deleted_ids | {i for c in corrections if c.action == "pin" for i in c.ids}
    events = tuple(
        replace(event, label=name_by_id.get(event.object, event.label))
        for event in graph.events
        if event.object not in hidden_ids
    )
    sorted_objects = tuple(objects[object_id] for object_id in sorted(objects))
    return replace(
        graph,
        objects=sorted_objects,
        relations=compute_relations(sorted_objects),
        rooms=tuple(rooms.values()),
        merged=merged,
        events=events,
        locations=tuple(locations.values()),
        corrections=tuple(corrections),
        uncorrected=UncorrectedItems(
            tuple(o for o in graph.objects if objects.get(o.id) is not o),
            tuple(room for room in graph.rooms if rooms[room.id] != room),
            tuple(e for e in graph.events if e.object in hidden_ids or e.object in name_by_id),
        ),
    )


def revert_corrections(graph: SceneGraph) -> SceneGraph:
    """Return `graph` as it was before `apply_corrections`."""
    if not (originals := graph.uncorrected):
        return graph
    pinned_ids = {i for c in graph.corrections if c.action == "pin" for i in c.ids}
    objects = {o.id: o for o in graph.objects if o.id not in pinned_ids}
    objects |= {o.id: o for o in originals.objects}
    sorted_objects = tuple(objects[object_id] for object_id in sorted(objects))
    event_object_ids = {event.object for event in originals.events}
    events = [event for event in graph.events if event.object not in event_object_ids]
    return replace(
        graph,
        objects=sorted_objects,
        relations=compute_relations(sorted_objects),
        rooms=tuple({room.id: room for room in graph.rooms + originals.rooms}.values()),
        merged={old: new for old, new in graph.merged.items() if old not in objects},
        events=tuple(sorted([*events, *originals.events], key=lambda e: (e.stamp, e.object))),
        locations=(),
        corrections=(),
        uncorrected=None,
    )


def correct_snapshot(snapshot: Snapshot, corrections: Sequence[Correction]) -> Snapshot:
    """Return `snapshot` with `corrections` in place of those that its graph has."""
    graph = apply_corrections(revert_corrections(snapshot.graph), corrections)
    if graph is snapshot.graph:
        return snapshot
    old_ids, new_ids = ({o.id for o in g.objects} for g in (snapshot.graph, graph))
    surviving_ids = {i: graph.merged.get(i, -1) for i in old_ids - new_ids}
    point_ids = renumber_points(
        snapshot.point_object_ids, {i: j if j in new_ids else -1 for i, j in surviving_ids.items()}
    )
    for restored in (o for o in graph.objects if o.id not in old_ids):
        is_inside = restored.box.contains(snapshot.points, margin=POINT_MARGIN_M)
        owner_id = snapshot.graph.merged.get(restored.id, -1)
        point_ids = np.where(is_inside & (point_ids == owner_id), restored.id, point_ids)
    return replace(snapshot, graph=graph, point_object_ids=point_ids)


def _move_object(scene_object: SceneObject, center: Vector, yaw: float) -> SceneObject:
    """Return `scene_object` at `center` and `yaw`, with its approach pose moved likewise."""
    approach, rotation = scene_object.approach, yaw - scene_object.yaw
    if approach:
        offset = rotate_about_z(np.subtract(approach[:2], scene_object.center[:2]), rotation)
        heading = math.remainder(approach[2] + rotation, math.tau)
        approach = to_vector(np.round([*(offset + center[:2]), heading], 3))
    return _replace_box(
        replace(scene_object, approach=approach), Box(center, scene_object.size, yaw)
    )


def _combine_pinned_object(
    object_id: int, pinned: SceneObject, current: SceneObject | None
) -> SceneObject:
    last_seen = current.last_seen if current else pinned.last_seen
    return replace(pinned, id=object_id, last_seen=last_seen)


def _merge_objects(first: SceneObject, second: SceneObject) -> SceneObject:
    is_near = compute_intersection_volume(
        first.box.with_margin(MAX_MERGE_GAP_M / 2), second.box.with_margin(MAX_MERGE_GAP_M / 2)
    )
    stamps = [s for o in (first, second) for s in (o.first_seen, o.last_seen) if s is not None]
    first = replace(
        first, first_seen=min(stamps, default=None), last_seen=max(stamps, default=None)
    )
    return _replace_box(first, compute_enclosing_box(first.box, second.box)) if is_near else first


def _replace_box(scene_object: SceneObject, box: Box) -> SceneObject:
    box = box.to_canonical()
    center, size = to_vector(np.round(box.center, 3)), to_vector(np.round(box.size, 3))
    return replace(scene_object, center=center, size=size, yaw=round(box.yaw, 3))


def _create_location(correction: Correction, position: Vector, graph: SceneGraph) -> Room:
    room, yaw = find_room(graph.rooms, position), correction.yaw
    location_id, storey = LOCATION_ID_OFFSET - correction.number, room.storey if room else 0
    pose = (*position[:2], yaw)
    return Room(location_id, correction.name, position, LOCATION_SIZE_M, yaw, (), pose, storey)
