import numpy as np
import pytest

from xiao_hei_vln.geometry.cameras import Panorama
from xiao_hei_vln.geometry.masks import Mask
from xiao_hei_vln.records import ObjectClass
from xiao_hei_vln.vision.cube_faces import get_cube_faces
from xiao_hei_vln.vision.detection_merging import FaceDetection, merge_face_detections
from xiao_hei_vln.vision.sam_tiling import (
    LOGIT_STRIDE_PIXELS,
    TOKEN_STRIDE_PIXELS,
    create_strips,
)

CAMERA = Panorama(1920, 640)
FACES = get_cube_faces(CAMERA)
SOFA, PILLOW = ObjectClass("sofa"), ObjectClass("pillow")


def test_faces_cover_upper_half_and_only_tall_panoramas_have_ceiling_face():
    assert not np.any([face.coverage_mask[:320] for face in FACES[:4]], axis=0).all()
    assert np.any([face.coverage_mask[:320] for face in FACES], axis=0).all()
    assert len(get_cube_faces(Panorama(1920, 480))) == 4


def test_patch_round_trips_through_face_and_canvas(rng):
    patch = Mask(
        int(rng.integers(-20, 20) + 240 * rng.integers(8)) % 1920,
        int(rng.integers(20, 480)),
        np.ones((24, 24), bool),
        1920,
    )
    image = np.zeros((640, 1920, 3), np.uint8)
    image[patch.get_pixel_indices()] = 255
    face = max(FACES, key=lambda face: face.coverage_mask[patch.get_pixel_indices()].sum())
    white_pixels = np.argwhere(face.render_image(image)[..., 0] > 200)[:, ::-1]
    box = face.project_box_to_source(
        (*white_pixels.min(axis=0), *white_pixels.max(axis=0) + 1)
    ).reshape(2, 2)
    assert box.mean(axis=0) % 1920 == pytest.approx(
        np.array([patch.left + 12, patch.top + 12]) % 1920, abs=3
    )

    strip = max(create_strips(CAMERA), key=lambda strip: strip.compute_edge_clearance(box))
    logits = strip.render_canvas(image)[..., 0].astype(np.float32) - 127
    logits = logits.reshape(
        -1, LOGIT_STRIDE_PIXELS, strip.canvas_size[0] // LOGIT_STRIDE_PIXELS, LOGIT_STRIDE_PIXELS
    ).mean(axis=(1, 3))
    window, k = (
        strip.create_window(strip.convert_to_canvas(box), 32),
        TOKEN_STRIDE_PIXELS // LOGIT_STRIDE_PIXELS,
    )
    assert window.convert_logits_to_mask(
        logits[k * window.top : k * window.bottom, k * window.left : k * window.right]
    ).has_min_iou(patch, 0.85)


def make_face_detection(object_class, face_index, left, right, *, top=300, bottom=380, score=0.9):
    return FaceDetection(
        {object_class: score},
        object_class.label,
        Mask(left % 1920, top, np.ones((bottom - top, right - left), bool), 1920),
        1.0,
        FACES[face_index],
    )


def test_detections_merge_across_seams_and_wraparound():
    # Faces 1, 2 and 3 meet at columns 240 and 1680, and overlap by 27 pixels on each side.
    detections = [
        make_face_detection(SOFA, 2, -267, 267),
        make_face_detection(SOFA, 3, 1500, 1707),
        make_face_detection(PILLOW, 1, 213, 300, score=0.7),
    ]
    (merged,) = merge_face_detections(detections)
    assert (merged.class_probabilities, merged.mask.left, merged.mask.bitmap.shape) == (
        {SOFA: 0.9, PILLOW: 0.7},
        1500,
        (80, 720),
    )


def test_adjacent_and_nested_objects_are_not_merged():
    detections = [
        make_face_detection(SOFA, 0, 1100, 1200),
        make_face_detection(SOFA, 3, 1200, 1300),
        make_face_detection(PILLOW, 0, 1120, 1150, bottom=330),
    ]
    assert len(merge_face_detections(detections)) == 3


def test_box_enclosing_two_objects_does_not_merge_them():
    detections = [
        make_face_detection(SOFA, 0, 900, 950),
        make_face_detection(SOFA, 0, 950, 1000),
        make_face_detection(SOFA, 0, 900, 1000, score=0.7),
    ]
    assert [merged.mask for merged in merge_face_detections(detections)] == [
        d.mask for d in detections
    ]
