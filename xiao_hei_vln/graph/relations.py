"""Computes spatial relations between objects from their bounding boxes."""

import itertools
from collections.abc import Iterator, Sequence

import numpy as np

from xiao_hei_vln.errors import UserError
from xiao_hei_vln.geometry.arrays import Bools, Floats, Ints
from xiao_hei_vln.geometry.boxes import Box, compute_footprint_overlap
from xiao_hei_vln.graph import box_distances
from xiao_hei_vln.graph.model import Predicate, Relation, SceneObject

NEAR_DISTANCE_M = 1.0  # maximum gap between the boxes of a `near` pair
CONTACT_TOLERANCE_M = 0.1
MAX_PAIR_COUNT = 2_000_000  # object pairs that share a 2 m grid cell; bounds time and memory
MAX_UNOBSERVED_EXTENT_M = 0.5  # how far a support surface may extend beyond its box
ABOVE_TOLERANCE_M = 0.25  # horizontal; a picture is `above` a sofa that is offset from the wall

# These sets are matched against the last word of a label.
# An object inside the box of one of these is `on` it, not `in` it.
_OPEN_SUPPORTS = {"sofa", "couch", "bed", "chair", "armchair", "bench", "table", "desk", "shelf"}
_OPEN_SUPPORTS |= {"shelves", "rack", "counter", "stove", "blanket", "stool", "stairs"}
_LEGGED_FURNITURE = {"table", "desk", "bench", "bed", "chair"}
_STRUCTURES = {"wall", "walls", "floor", "ceiling"}
_HANGERS = {"rack", "rail", "hook", "hanger"}
_VERTICAL_SURFACES = {"wall", "walls", "door", "column", "wardrobe"}
_BATCH_SIZE = 20_000  # pairs; bounds the memory of temporary arrays


def compute_distances_to_boxes(points: Floats, boxes: Sequence[Box]) -> Floats:
    """Return the N x M distances from N `points` to M `boxes`; 0 for a point inside a box."""
    return box_distances.compute_point_distances(points[:, None], box_distances.pack_boxes(boxes))


def compute_relations(objects: Sequence[SceneObject]) -> tuple[Relation, ...]:
    """Return the sorted relations between `objects`. Raise UserError above `MAX_PAIR_COUNT`.

    `near` is symmetric and is listed once per pair. Each `above` also has its inverse `below`.
    """
    boxes, nouns = box_distances.pack_boxes(objects), np.array([*map(_get_head_noun, objects)], str)
    pairs, xy_gaps = _find_nearby_pairs(boxes, np.array([o.storey for o in objects]))
    gaps = np.hypot(xy_gaps, box_distances.compute_vertical_gaps(*boxes[pairs.T]))
    is_near = (gaps <= NEAR_DISTANCE_M) & ~np.isin(nouns, [*_STRUCTURES])[pairs].any(axis=1)
    ids = [scene_object.id for scene_object in objects]
    triples: set[tuple[int, Predicate, int]] = {
        (ids[i], "near", ids[j]) for i, j in zip(*pairs[is_near].T.tolist(), strict=True)
    }

    # The other predicates are directed. A vectorized necessary condition precedes each exact test.
    pairs = np.hstack([pairs, pairs[:, ::-1]]).reshape(-1, 2)
    xy_gaps, gaps = xy_gaps.repeat(2), gaps.repeat(2)
    (subject_z, anchor_z), (subject_height, anchor_height) = boxes[pairs.T, 2], boxes[pairs.T, 5]
    subject_volume, anchor_volume = boxes[:, 3:6].prod(axis=1)[pairs.T]

    def iter_pairs(selection: Bools | Ints) -> Iterator[tuple[SceneObject, SceneObject]]:
        return ((objects[i], objects[j]) for i, j in pairs[selection].tolist())

    is_higher_or_smaller = (subject_z > anchor_z) | (subject_volume < anchor_volume)
    for a, b in iter_pairs((xy_gaps <= ABOVE_TOLERANCE_M) & is_higher_or_smaller):
        if predicate := _classify_vertical_relation(a, b):
            triples.add((a.id, predicate, b.id))
        if predicate == "above":
            triples.add((b.id, "below", a.id))
    supported_ids = {subject for subject, predicate, _ in triples if predicate in ("on", "in")}
    # The far side of a table is often unobserved, which truncates its box. An object without
    # support is therefore assigned to the nearest surface at the height of its bottom.
    surface_offsets = subject_z - anchor_z - (subject_height + anchor_height) / 2
    candidates = np.flatnonzero(
        (xy_gaps < MAX_UNOBSERVED_EXTENT_M) & (np.abs(surface_offsets - 0.02) < 0.06)
    )
    for a, b in iter_pairs(candidates[np.argsort(xy_gaps[candidates], kind="stable")]):
        if a.id not in supported_ids and _can_support(b, a):
            triples.add((a.id, "on", b.id))
            supported_ids.add(a.id)
    can_hang = np.isin(nouns, [*_HANGERS, *_VERTICAL_SURFACES])[pairs[:, 1]]
    for a, b in iter_pairs((gaps < CONTACT_TOLERANCE_M / 2) & can_hang):
        if a.id not in supported_ids and _is_hanging_on(a, b):
            triples.add((a.id, "hanging on", b.id))
    return tuple(itertools.starmap(Relation, sorted(triples)))


def _find_nearby_pairs(boxes: Floats, storeys: Ints) -> tuple[Ints, Floats]:
    """Return the index pairs on one storey within `NEAR_DISTANCE_M` in xy, and their gaps."""
    _, cell_counts = np.unique(boxes[:, 0] // 2 + 1j * (boxes[:, 1] // 2), return_counts=True)
    if (pair_count := int(np.square(cell_counts).sum())) > MAX_PAIR_COUNT:
        raise UserError(
            f"too many objects to compute relations: {pair_count:,} pairs share a 2 m grid cell; "
            f"the limit is {MAX_PAIR_COUNT:,}"
        )
    pairs = box_distances.find_candidate_pairs(boxes, NEAR_DISTANCE_M)
    pairs = pairs[np.equal(*storeys[pairs.T])]
    batches = np.array_split(pairs, len(pairs) // _BATCH_SIZE + 1)
    gaps = np.hstack([box_distances.compute_footprint_gaps(*boxes[batch.T]) for batch in batches])
    return pairs[gaps <= NEAR_DISTANCE_M], gaps[gaps <= NEAR_DISTANCE_M]


def _get_head_noun(scene_object: SceneObject) -> str:
    return scene_object.label.lower().rpartition(" ")[2]


def _classify_vertical_relation(subject: SceneObject, anchor: SceneObject) -> Predicate | None:
    """Return whether `subject` is on, in, below or above `anchor`, or None for none of these."""
    if _get_head_noun(subject) in _STRUCTURES or _get_head_noun(anchor) in _STRUCTURES - {"floor"}:
        return None
    a, b = subject.box, anchor.box
    if a.top < b.bottom:
        return None
    padded = a.with_margin(0.01)
    overlap_fraction = compute_footprint_overlap(padded, b.with_margin(0.03)) / (
        padded.size[0] * padded.size[1]
    )
    if overlap_fraction >= 0.5 and a.size[0] * a.size[1] <= 1.5 * b.size[0] * b.size[1]:
        is_raised = a.bottom > b.bottom + min(0.15, b.size[2] / 2)
        if (
            abs(a.bottom - b.top) <= CONTACT_TOLERANCE_M
            and a.center[2] > b.center[2]
            and (is_raised or b.size[2] < CONTACT_TOLERANCE_M)
        ):
            return "on"
        if a.bottom < b.top and a.volume < b.volume:
            if _get_head_noun(anchor) in _OPEN_SUPPORTS and is_raised:
                return "on"
            if (
                a.top <= b.top + CONTACT_TOLERANCE_M / 2
                and a.bottom > b.bottom - CONTACT_TOLERANCE_M / 2
                and overlap_fraction >= 0.75
            ):
                return "below" if _get_head_noun(anchor) in _LEGGED_FURNITURE else "in"
    is_higher = a.center[2] > b.top and a.bottom > b.center[2]
    if is_higher and _get_head_noun(anchor) != "floor":
        margin = ABOVE_TOLERANCE_M if min(a.size[:2]) < 0.2 else 0
        overlap_area = compute_footprint_overlap(padded, b.with_margin(margin))
        if overlap_area > 0.2 * min(padded.size[0] * padded.size[1], b.size[0] * b.size[1]):
            return "above"
    return None


def _can_support(anchor: SceneObject, subject: SceneObject) -> bool:
    """Return whether `anchor` is furniture on which the smaller `subject` could rest."""
    is_furniture = (
        min(max(anchor.size[:2]), anchor.size[2]) > 0.3
        and _get_head_noun(anchor) not in _STRUCTURES
    )
    is_small = max(subject.size[:2]) < 0.6 * max(anchor.size[:2]) and subject.size[2] < 0.6
    return is_furniture and is_small


def _is_hanging_on(subject: SceneObject, anchor: SceneObject) -> bool:
    """Return whether the unsupported `subject` hangs on the hanger or wall that it touches."""
    a, b = subject.box, anchor.box
    if _get_head_noun(subject) in _STRUCTURES or not (
        b.bottom < a.top <= b.top + CONTACT_TOLERANCE_M
    ):
        return False
    return _get_head_noun(anchor) in _HANGERS or a.bottom > b.bottom + 0.3
