"""Changes the ids of a snapshot's objects."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from xiao_hei_vln.geometry.arrays import Ints
from xiao_hei_vln.graph.model import Relation
from xiao_hei_vln.graph.snapshot import Snapshot


def renumber_objects(snapshot: Snapshot, new_ids: Mapping[int, int]) -> Snapshot:
    """Return `snapshot` with each object id that is a key of `new_ids` replaced by its value."""
    if not (new_ids := {old: new for old, new in new_ids.items() if old != new}):
        return snapshot

    def get_id(object_id: int) -> int:
        return new_ids.get(object_id, object_id)

    def get_triple(relation: Relation) -> tuple[int, str, int]:
        ids = [get_id(relation.subject), get_id(relation.object)]
        subject_id, anchor_id = sorted(ids) if relation.predicate == "near" else ids
        return subject_id, relation.predicate, anchor_id

    graph = snapshot.graph
    objects = (replace(o, id=new_ids[o.id]) if o.id in new_ids else o for o in graph.objects)
    graph = replace(
        graph,
        objects=tuple(sorted(objects, key=lambda scene_object: scene_object.id)),
        relations=tuple(Relation(*triple) for triple in sorted(map(get_triple, graph.relations))),  # type: ignore[arg-type]
        rooms=tuple(replace(r, objects=tuple(sorted(map(get_id, r.objects)))) for r in graph.rooms),
        merged={old: get_id(new) for old, new in graph.merged.items() if old != get_id(new)},
    )
    return replace(
        snapshot,
        graph=graph,
        point_object_ids=renumber_points(snapshot.point_object_ids, new_ids),
        crops={get_id(i): crops for i, crops in snapshot.crops.items()},
        embeddings={get_id(i): embedding for i, embedding in snapshot.embeddings.items()},
    )


def renumber_points(object_ids: Ints, new_ids: Mapping[int, int]) -> Ints:
    """Return `object_ids` with each key of `new_ids` replaced by its value."""
    if not new_ids:
        return object_ids
    keys, values = np.array(sorted(new_ids.items())).T
    indices = np.searchsorted(keys, object_ids).clip(max=len(keys) - 1)
    return np.where(keys[indices] == object_ids, values[indices], object_ids)
