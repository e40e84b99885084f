"""Merges the masks of one image that show the same object, within or across cube faces."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from xiao_hei_vln.geometry.masks import Mask
from xiao_hei_vln.records import ClassProbabilities, merge_class_probabilities
from xiao_hei_vln.vision.cube_faces import CubeFace

MIN_SAME_FACE_IOU = 0.8
MIN_SEAM_IOU = 0.6  # over the pixels that both faces cover


@dataclass(frozen=True, eq=False)
class FaceDetection:
    """A detector's box from one cube face, with its mask in the source image."""

    class_probabilities: ClassProbabilities
    prompt: str
    mask: Mask
    mask_quality: float
    face: CubeFace


def merge_face_detections(detections: Sequence[FaceDetection]) -> list[FaceDetection]:
    """Return one detection for each group of matching `detections`, which are sorted best first."""
    groups: list[list[FaceDetection]] = []
    for detection in detections:
        matches = (group for group in groups if _is_group_member(detection, group))
        if group := next(matches, None):
            group.append(detection)
        else:
            groups.append([detection])
    return [_merge_group(group) for group in groups]


def _is_group_member(detection: FaceDetection, group: list[FaceDetection]) -> bool:
    """Return whether `detection` repeats the group's mask from its own face, or else continues
    one from another face.
    """
    if member := next((member for member in group if member.face is detection.face), None):
        return member.mask.has_min_iou(detection.mask, MIN_SAME_FACE_IOU)
    return any(_is_same_across_seam(detection, member) for member in group)


def _is_same_across_seam(a: FaceDetection, b: FaceDetection) -> bool:
    if not (shared_count := a.mask.count_shared_pixels(b.mask)):
        return False
    a_count = np.count_nonzero(b.face.coverage_mask[a.mask.get_pixel_indices()])
    b_count = np.count_nonzero(a.face.coverage_mask[b.mask.get_pixel_indices()])
    return bool(shared_count >= MIN_SEAM_IOU * (a_count + b_count - shared_count))


def _merge_group(group: list[FaceDetection]) -> FaceDetection:
    mask = group[0].mask
    for member in group[1:]:
        if member.face is not group[0].face:
            mask = mask.union(member.mask)
    probabilities = (entry for member in group for entry in member.class_probabilities.items())
    return replace(
        group[0], class_probabilities=merge_class_probabilities(probabilities), mask=mask
    )
