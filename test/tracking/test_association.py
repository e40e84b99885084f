"""View-consensus association, on voxels with known membership."""

import pytest

from support.slab_scene import NARROW_CAMERA, SlabScene
from xiao_hei_vln.tracking.association import MAX_MISS_COUNT, prune_unconfirmed_tracks
from xiao_hei_vln.tracking.view_consensus import compare_observations


def get_extents(scene):
    return sorted(
        (round(track.bounding_box.center[1], 1), len(track.probabilities_by_viewpoint))
        for track in scene.store.tracks.values()
    )


def test_observations_with_different_labels_form_one_track_with_both_votes():
    scene = SlabScene()
    for label in ("sofa", "bed", "sofa"):
        scene.add_keyframe((label, -1, 1))
    (track,) = scene.store.tracks.values()
    assert track.id == 0
    assert {c.label: total for c, total in track.probability_sums.items()} == {
        "sofa": 1.8,
        "bed": 0.9,
    }


def test_truncated_pieces_join_in_any_order(rng):
    scene = SlabScene()
    for camera_y in rng.permutation([-1.2, -0.6, 0, 0.6, 1.2]):
        scene.add_keyframe(("sofa", -1.2, 1.2), camera=NARROW_CAMERA, camera_y=camera_y)
    assert get_extents(scene) == [(0, 5)]
    assert set(scene.store.merged_ids.values()) <= {0}


def test_piece_that_joins_two_tracks_records_the_surviving_id():
    scene = SlabScene()
    for camera_y in (-0.7, 0.7, 0):
        scene.add_keyframe(("sofa", -1.2, 1.2), camera=NARROW_CAMERA, camera_y=camera_y)
    assert (list(scene.store.tracks), scene.store.merged_ids) == ([0], {1: 0})


def test_adjacent_objects_stay_apart_despite_a_mask_that_spans_both(rng):
    scene, chairs = SlabScene(), [("chair", -0.6, 0), ("chair", 0, 0.6)]
    keyframes = [chairs, chairs[::-1], chairs, [("chair", -0.6, 0.6), *chairs]]
    for index in rng.permutation(4):
        scene.add_keyframe(*keyframes[index])
    assert [view_count for _, view_count in get_extents(scene)].count(4) == 2


def test_comparison_is_symmetric_and_gives_the_iou_of_the_regions(rng):
    scene, start = SlabScene(), rng.uniform(-0.9, 0.1)
    scene.add_keyframe(("sofa", -1, 0))
    scene.add_keyframe(("sofa", start, start + 1), camera_y=rng.uniform(-0.5, 0.5))
    observations = [o for track in scene.store.tracks.values() for o in track.observations]
    ious, containments, weights = compare_observations(observations, observations)
    overlap = max(-start, 0)
    assert (
        ious[0, 1] == pytest.approx(ious[1, 0]) == pytest.approx(overlap / (2 - overlap), abs=0.1)
    )
    assert containments[0, 1] == pytest.approx(overlap, abs=0.1)
    assert weights.min() == 1


def test_repeated_viewpoint_adds_no_observation_and_no_view():
    scene = SlabScene()
    for _ in range(5):
        scene.add_keyframe(("sofa", -1, 1), viewpoint_id=0)
    (track,) = scene.store.tracks.values()
    assert (len(track.observations), len(scene.store.views)) == (1, 2)


def test_unconfirmed_track_is_pruned_only_by_views_that_could_see_it():
    scene = SlabScene()
    scene.add_keyframe(("box", -1.2, -0.9), ("box", 0.9, 1.2))
    for _ in range(MAX_MISS_COUNT):
        prune_unconfirmed_tracks(scene.store, scene.add_keyframe(camera=NARROW_CAMERA, camera_y=1))
    assert list(scene.store.tracks) == [0]
    assert not any(scene.store.links.values())


@pytest.mark.parametrize(("is_seen_together", "expected_count"), [(False, 1), (True, 2)])
def test_contained_track_merges_unless_a_viewpoint_shows_both(is_seen_together, expected_count):
    scene, whole, part = SlabScene(), ("sofa", -1, 1), ("sofa", 0.4, 1)
    scene.add_keyframe(whole)
    scene.add_keyframe(whole)
    scene.add_keyframe(*([whole, part] if is_seen_together else [part]))
    assert len(scene.store.tracks) == expected_count
