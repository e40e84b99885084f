"""Scoring, selection and box completion of tracks on voxels with known membership."""

from dataclasses import replace

import numpy as np
import pytest

from support.slab_scene import NARROW_CAMERA, VOCABULARY, WIDE_CAMERA, SlabScene
from xiao_hei_vln.geometry.boxes import Box
from xiao_hei_vln.mapping.structure_segmentation import StructureClass
from xiao_hei_vln.objects.candidates import estimate_floor_height
from xiao_hei_vln.objects.class_priors import Measurement
from xiao_hei_vln.objects.extractor import ObjectExtractor
from xiao_hei_vln.objects.scoring import ClassContext, load_object_model
from xiao_hei_vln.objects.selection import select_objects
from xiao_hei_vln.objects.shape_likelihood import DEFAULT_LOG_RATIO, compute_shape_log_ratio
from xiao_hei_vln.vision.classifier import ZeroShotClassifier

CLASSES = list(VOCABULARY.class_by_label.values())
# Each class has its own axis, so an embedding is a table of similarities.
CLASSIFIER = ZeroShotClassifier(np.eye(len(CLASSES)), np.arange(len(CLASSES)))
CONTEXT = ClassContext(VOCABULARY, frozenset(CLASSES), CLASSIFIER, load_object_model())


def compute_candidates(scene, similarities=None, extractor=None):
    embeddings = {}
    if similarities:
        embedding = np.array([similarities.get(c.label, 0.0) for c in CLASSES])
        tracks = scene.store.tracks.values()
        embeddings = {o.detection: embedding for track in tracks for o in track.observations}
    extractor = extractor or ObjectExtractor(box_completion_enabled=True)
    return extractor.compute_candidates(scene.store, scene.voxel_map, embeddings, CONTEXT)


def list_objects(*regions, height=0.9, scores=None):
    """Observe `regions` from three viewpoints; return the label and length of each object."""
    scene = SlabScene(height)
    for _ in range(3):
        scene.add_keyframe(*regions)
    candidates = compute_candidates(scene)
    if scores:
        candidates = [replace(c, score=score) for c, score in zip(candidates, scores, strict=True)]
    objects = select_objects(candidates, VOCABULARY)
    return [(o.object_class.label, round(o.box.size[0], 1)) for o in objects]


def test_voting_removes_voxels_masked_in_only_one_view():
    scene = SlabScene()
    for max_y in (0.6, 1.1, 0.6):
        scene.add_keyframe(("sofa", -1, max_y))
    (candidate,) = compute_candidates(scene)
    assert candidate.box.size[0] == pytest.approx(1.6, abs=0.05)


@pytest.mark.parametrize("hit_index", [0, 5, 10])
def test_object_that_ten_views_missed_is_not_listed_unless_they_could_not_see_it(hit_index):
    for camera_y, expected_count in ((0.9, 0), (-0.9, 1)):
        scene = SlabScene()
        for index in range(11):
            if index == hit_index:
                scene.add_keyframe(("chair", 0.6, 1.1))
            else:
                scene.add_keyframe(camera=NARROW_CAMERA, camera_y=camera_y)
        assert len(select_objects(compute_candidates(scene), VOCABULARY)) == expected_count


def test_cached_extraction_equals_fresh_extraction(rng):
    scene, extractor = SlabScene(), ObjectExtractor(box_completion_enabled=True)
    regions = [("chair", -1.1, -0.6), ("cabinet", -0.4, 0.4), ("chair", 0.6, 1.1)]
    for _ in range(6):
        detected = [region for region in regions if rng.random() < 0.6]
        scene.add_keyframe(*detected, viewpoint_id=int(rng.integers(4)))
        if rng.random() < 0.3:
            points = scene.voxel_map.rows["point"] + (0.4, 0, 1)
            scene.voxel_map.integrate_points(points, np.zeros(len(points)))
        cached, fresh = (
            [(c.track.id, c.score, c.box) for c in compute_candidates(scene, extractor=instance)]
            for instance in (extractor, None)
        )
        assert cached == fresh


def test_size_and_height_disambiguate_visually_similar_classes():
    for region, expected_label in (((0, 0.1, 0.75, 0.87), "cup"), ((0, 0.4, 0, 0.6), "trash can")):
        scene = SlabScene()
        for _ in range(3):
            scene.add_keyframe(("", *region))
        (candidate,) = compute_candidates(scene, {"cup": 0.12, "trash can": 0.12})
        assert candidate.object_class.label == expected_label


def test_resemblance_to_a_background_class_lowers_the_score():
    scene = SlabScene()
    scene.add_keyframe(("chair", 0, 0.5))
    (plain,), (background,) = (
        compute_candidates(scene, {"chair": 0.08, "shadow": value}) for value in (0, 0.14)
    )
    assert background.score < plain.score


def test_single_view_candidate_requires_plausible_size():
    for region, expected_count in ((("sofa", 0, 0.1, 0, 0.2), 0), (("sofa", -1, 1), 1)):
        scene = SlabScene()
        scene.add_keyframe(region)
        assert len(select_objects(compute_candidates(scene), VOCABULARY)) == expected_count


def test_selection_keeps_what_a_sofa_holds_and_suppresses_its_parts():
    regions = [("sofa", -1, 1), ("pillow", -0.9, -0.5, 0.4, 0.8), ("chair", 0.3, 0.8)]
    assert list_objects(*regions, scores=[0.8, 0.7, 0.7]) == [("sofa", 2.0), ("pillow", 0.4)]


def test_whole_replaces_its_better_scored_part_but_a_group_does_not_replace_its_members():
    assert list_objects(("cabinet", -1, 1), ("cabinet", 0.5, 1), scores=[0.7, 0.8]) == [
        ("cabinet", 2.0)
    ]
    regions = [("chair", -1, 1), ("chair", -1, -0.5), ("chair", 0.5, 1)]
    assert list_objects(*regions, scores=[0.7, 0.8, 0.8]) == [("chair", 0.5)] * 2


def test_adjacent_window_sections_merge_but_adjacent_pictures_do_not():
    for label, expected_lengths in (("window", [1.5]), ("picture", [0.7, 0.7])):
        regions = [(label, -0.75, -0.03, 1, 1.8), (label, 0.03, 0.75, 1, 1.8)]
        assert list_objects(*regions, height=1.8) == [(label, x) for x in expected_lengths]


@pytest.mark.parametrize(("label", "expected_depth"), [("stove", 0.6), ("whiteboard", 0.12)])
def test_box_completion_extends_counter_to_wall_but_not_whiteboard(label, expected_depth):
    scene = SlabScene()
    scene.add_keyframe((label, -0.5, 0.5))
    wall_points = scene.voxel_map.rows["point"] + (0.6, 0, 1)
    scene.voxel_map.integrate_points(wall_points, np.zeros(len(wall_points)))
    (candidate,) = compute_candidates(scene)
    assert candidate.box.size[:2] == pytest.approx((1, expected_depth), abs=0.04)


def test_part_of_a_class_is_no_evidence_against_it():
    scene = SlabScene()
    scene.add_keyframe(("chair", 0, 0.5, 0.2, 0.8))
    (plain,), (part,), (other_part,) = (
        compute_candidates(scene, {"chair": 0.08, label: 0.14})
        for label in ("nothing", "backrest", "cabinet door")
    )
    assert part.score == pytest.approx(plain.score, abs=1e-3)
    assert other_part.score < plain.score - 0.1


def test_rare_kind_is_listed_under_its_common_class_and_keeps_its_probability():
    scene = SlabScene()
    scene.add_keyframe(("", 0, 0.1, 0.6, 0.85))
    scene.add_keyframe(("", 0, 0.1, 0.6, 0.85))
    (candidate,) = compute_candidates(scene, {"shampoo": 0.14, "bottle": 0.05})
    probabilities = {c.label: p for c, p in candidate.class_probabilities.items()}
    assert candidate.object_class.label == "bottle"
    assert probabilities["bottle"] >= probabilities["shampoo"] > 0.9


def test_related_runner_up_keeps_its_own_probability():
    scene = SlabScene(height=1.3)
    for _ in range(2):
        scene.add_keyframe(("", 0, 0.7, 0.8, 1.25))
    (candidate,) = compute_candidates(scene, {"tv": 0.12, "monitor": 0.12})
    probabilities = {c.label: p for c, p in candidate.class_probabilities.items()}
    assert min(probabilities["tv"], probabilities["monitor"]) > 0.3


def test_typical_shape_is_likelier_than_a_fragment_and_unknown_without_a_floor():
    def compute_log_ratio(size, bottom, floor_height=0.0):
        box = Box((0, 0, bottom + size[2] / 2), size)
        measurement = Measurement(box, floor_height, StructureClass.NONE)
        return compute_shape_log_ratio(VOCABULARY.class_by_label["door"], ["door"], measurement)

    assert compute_log_ratio((0.9, 0.1, 2), 0) > 1
    assert compute_log_ratio((0.3, 0.1, 0.3), 1.2) < 0
    assert compute_log_ratio((0.3, 0.1, 0.3), 1.2, np.nan) == DEFAULT_LOG_RATIO


def test_box_extends_to_the_height_of_its_mask_where_beams_are_sparse():
    scene = SlabScene(height=1.8)
    scene.add_keyframe(("person", 0, 0.5))
    (track,) = scene.store.tracks.values()
    (observation,) = track.observations
    is_scanned = np.abs(observation.points[:, 2] - 0.8) < 0.3
    points, voxel_ids = observation.points[is_scanned], observation.voxel_ids[is_scanned]
    sparse_observation = replace(observation, points=points, voxel_ids=voxel_ids)
    scene.store.tracks[track.id] = replace(track, observations=(sparse_observation,))
    (candidate,) = compute_candidates(scene)
    assert 1.5 < candidate.box.top <= 1.8


def test_default_floor_height_is_that_of_the_camera_storey():
    voxel_map = SlabScene().voxel_map
    voxel_map.rows["floor"][: len(voxel_map) // 4] = 3.0
    assert [estimate_floor_height([], voxel_map, z) for z in (12, 42)] == [0, 3]


@pytest.mark.parametrize(("camera", "expected_count"), [(NARROW_CAMERA, 1), (WIDE_CAMERA, 0)])
def test_detector_overrules_the_classifier_only_for_a_truncated_crop(camera, expected_count):
    scene = SlabScene()
    scene.add_keyframe(("chair", 0.2, 0.8), camera=camera)
    candidates = compute_candidates(scene, {"chair": 0.05, "shadow": 0.15})
    assert len(select_objects(candidates, VOCABULARY)) == expected_count
