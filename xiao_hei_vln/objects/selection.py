"""Selects objects among overlapping candidates: the one decision on parts, wholes and groups."""

from collections.abc import Iterable
from dataclasses import replace

from xiao_hei_vln.geometry.boxes import (
    Box,
    compute_enclosing_box,
    compute_intersection_volume,
    find_nearby_box_pairs,
)
from xiao_hei_vln.geometry.voxels import count_shared_ids
from xiao_hei_vln.objects.candidates import MIN_OBJECT_SCORE, Candidate
from xiao_hei_vln.tracking.tolerances import (
    CONTACT_GAP_M,
    MAX_DISTINCT_OVERLAP,
    MEASUREMENT_ERROR_M,
)
from xiao_hei_vln.vocabulary.classes import Vocabulary

WHOLE_SCORE_FRACTION = 0.7  # a part is easier to detect, so its whole wins with this of its score


def select_objects(candidates: Iterable[Candidate], vocabulary: Vocabulary) -> list[Candidate]:
    """Return the candidates that are whole, distinct objects, by ascending id."""
    ranked = sorted(
        (c for c in candidates if c.score >= MIN_OBJECT_SCORE or c.track.saved_result),
        key=lambda candidate: (candidate.track.is_triangulated, -candidate.score),
    )
    boxes = [candidate.box for candidate in ranked]
    neighbors: list[list[int]] = [[] for _ in ranked]
    for i, j in find_nearby_box_pairs(boxes, boxes, max_distance=CONTACT_GAP_M):
        neighbors[i].append(j)
    selected: dict[int, Candidate] = {}
    for index, candidate in enumerate(ranked):
        others = {j: selected[j] for j in neighbors[index] if j in selected}
        if candidate.track.saved_result:  # the saved objects were already selected together
            others = {j: other for j, other in others.items() if not other.track.saved_result}
        sections = [j for j, other in others.items() if _is_section(other, candidate)]
        conflicts = [j for j, other in others.items() if _is_conflict(other, candidate, vocabulary)]
        if sections:
            whole = others[sections[0]]
            box = compute_enclosing_box(whole.box, candidate.box)
            merged_tracks = (*whole.merged_tracks, candidate.track)
            selected[sections[0]] = replace(whole, box=box, merged_tracks=merged_tracks)
        elif _is_whole_of(candidate, [others[j] for j in conflicts], vocabulary):
            parts = tuple(selected.pop(j).track for j in conflicts)
            selected[index] = replace(candidate, merged_tracks=parts)
    return sorted(selected.values(), key=lambda candidate: candidate.track.id)


def _pad_box(candidate: Candidate) -> Box:
    return candidate.box.with_margin(MEASUREMENT_ERROR_M * (1 + candidate.track.is_triangulated))


def _is_section(whole: Candidate, other: Candidate) -> bool:
    """Return whether `other` continues `whole`, or is its base, as a pot is a plant's."""
    object_class = whole.object_class
    is_base = other.object_class.label in object_class.stands_in and (
        other.box.center[2] < whole.box.center[2]
    )
    if not (is_base or (object_class.joins and other.object_class == object_class)):
        return False
    volume = compute_intersection_volume(whole.box.with_margin(CONTACT_GAP_M), other.box)
    min_volume = MAX_DISTINCT_OVERLAP * other.box.volume if is_base else 0
    size = max(compute_enclosing_box(whole.box, other.box).size)
    return volume > min_volume and size <= object_class.size[1]


def _is_conflict(a: Candidate, b: Candidate, vocabulary: Vocabulary) -> bool:
    """Return whether `a` and `b` cannot both be objects."""
    small, large = sorted((a, b), key=lambda candidate: _pad_box(candidate).volume)
    small_box, large_box = _pad_box(small), _pad_box(large)
    volume = compute_intersection_volume(small_box, large_box)
    if volume > MAX_DISTINCT_OVERLAP * (small_box.volume + large_box.volume - volume):
        return True
    if vocabulary.are_related(small.object_class, large.object_class):
        return volume > MAX_DISTINCT_OVERLAP * small_box.volume
    if large.object_class.holds and "furniture" in small.object_class.rests:
        return False
    small_ids, large_ids = small.evidence.shape.voxel_ids, large.evidence.shape.voxel_ids
    if not (len(small_ids) and len(large_ids)):
        return volume > (1 + MAX_DISTINCT_OVERLAP) / 2 * small_box.volume
    return count_shared_ids(small_ids, large_ids) > MAX_DISTINCT_OVERLAP * len(small_ids)


def _is_whole_of(whole: Candidate, parts: list[Candidate], vocabulary: Vocabulary) -> bool:
    """Return whether `whole` should replace the better-scored `parts`; a group must not."""
    related_count = sum(vocabulary.are_related(whole.object_class, p.object_class) for p in parts)
    return related_count < 2 and all(
        whole.score > WHOLE_SCORE_FRACTION * part.score
        and whole.track.is_triangulated <= part.track.is_triangulated
        and _pad_box(part).volume < MAX_DISTINCT_OVERLAP * _pad_box(whole).volume
        for part in parts
    )
