"""Finds rooms by their boxes, where the floor plan that defined them is not available."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from xiao_hei_vln.geometry.boxes import Vector
from xiao_hei_vln.graph.model import Room, SceneObject

ROOM_MARGIN_M = 0.3  # a position this far outside a room's box still belongs to it


def find_room(rooms: Sequence[Room], position: Vector) -> Room | None:
    """Return, of the rooms whose boxes contain `position`, the one with the nearest center."""
    point = np.array(position)
    containing = (r for r in rooms if r.as_object.box.contains(point, margin=ROOM_MARGIN_M))
    return min(containing, key=lambda room: math.dist(room.center, position), default=None)


def assign_rooms(rooms: Sequence[Room], objects: Sequence[SceneObject]) -> tuple[Room, ...]:
    """Return `rooms` with each of `objects` a member of only the room that contains it, if any."""
    object_ids, added_ids = {scene_object.id for scene_object in objects}, defaultdict(list)
    for scene_object in objects:
        if room := find_room(rooms, scene_object.center):
            added_ids[room.id].append(scene_object.id)
    return tuple(
        replace(
            room, objects=(*(i for i in room.objects if i not in object_ids), *added_ids[room.id])
        )
        for room in rooms
    )
