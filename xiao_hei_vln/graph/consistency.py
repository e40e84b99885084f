"""Updates what is derived from a graph's boxes, after an editor or a script has changed them."""

import hashlib
import math
from dataclasses import replace

import numpy as np

from xiao_hei_vln.graph.box_distances import pack_boxes
from xiao_hei_vln.graph.model import SceneGraph, SceneObject
from xiao_hei_vln.graph.relations import compute_relations
from xiao_hei_vln.graph.room_membership import assign_rooms

MAX_ROOM_OFFSET_M = 1.0  # of a member's center from its room's box
MAX_APPROACH_GAP_M = 4.0  # from an approach pose to its object's footprint


def compute_objects_digest(graph: SceneGraph) -> str:
    """Return a checksum of all that the relations of `graph` depend on."""
    digest = hashlib.sha256(pack_boxes(graph.objects).astype("<f8").tobytes())
    digest.update(ascii([f"{o.id} {o.storey} {o.label}" for o in graph.objects]).encode())
    return digest.hexdigest()[:16]


def update_derived_fields(graph: SceneGraph) -> SceneGraph:
    """Return `graph` with the relations of its boxes, and without room memberships and approach
    poses that are far from them.
    """
    room_boxes = {
        room.id: room.as_object.box.with_margin(MAX_ROOM_OFFSET_M) for room in graph.rooms
    }
    object_by_id = {scene_object.id: scene_object for scene_object in graph.objects}
    displaced_objects = [
        object_by_id[object_id]
        for room in graph.rooms
        for object_id in room.objects
        if object_id in object_by_id
        and not room_boxes[room.id].contains(np.array(object_by_id[object_id].center))
    ]
    return replace(
        graph,
        objects=tuple(map(_drop_distant_approach, graph.objects)),
        relations=compute_relations(graph.objects),
        rooms=assign_rooms(graph.rooms, displaced_objects),
    )


def _drop_distant_approach(scene_object: SceneObject) -> SceneObject:
    approach, max_distance = scene_object.approach, MAX_APPROACH_GAP_M + max(scene_object.size[:2])
    if approach and math.dist(approach[:2], scene_object.center[:2]) > max_distance:
        return replace(scene_object, approach=None)
    return scene_object
