import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from xiao_hei_vln.geometry.box_fitting import fit_box
from xiao_hei_vln.geometry.boxes import (
    Box,
    compute_enclosing_box,
    compute_intersection_volume,
    compute_iou,
    find_nearby_box_pairs,
    rotate_about_z,
)
from xiao_hei_vln.geometry.cameras import Panorama, Pinhole, is_in_image
from xiao_hei_vln.geometry.masks import Mask
from xiao_hei_vln.geometry.transforms import create_transform, invert_transform, transform_points
from xiao_hei_vln.geometry.voxels import label_connected_components


def test_inverse_transform_restores_points(rng):
    transform = create_transform(rng.normal(0, 1e5, 3), Rotation.from_rotvec(rng.normal(size=3)))
    points = rng.normal(size=(20, 3))
    assert transform_points(
        invert_transform(transform), transform_points(transform, points)
    ) == pytest.approx(points, abs=1e-8)


def test_panorama_projection_matches_challenge_formula():
    points = np.array([[1.0, 0, 0], [0, 1, 0], [0, -1, 0], [1, 0, 1]])
    expected = [[960, 320], [480, 320], [1440, 320], [960, 80]]
    assert Panorama(1920, 640).project_points(points) == pytest.approx(np.array(expected))


@pytest.mark.parametrize("camera", [Panorama(1920, 480), Pinhole(640, 480, 500, 520, 310, 250)])
def test_unprojection_and_projection_round_trip(camera, rng):
    pixels = rng.uniform(0, (camera.width, camera.height), (50, 2))
    assert camera.project_points(
        camera.unproject_pixels(pixels) * rng.uniform(1, 9, (50, 1))
    ) == pytest.approx(pixels)


def test_points_behind_pinhole_project_outside_image():
    camera = Pinhole.create_square(100, 1.5)
    assert is_in_image(
        camera, camera.project_points(np.array([[-1.0, 0, 0], [1, 0, 0]]))
    ).tolist() == [0, 1]


def test_connected_components_match_26_adjacency(rng):
    cells = rng.integers(-6, 6, (90, 3))
    is_connected = np.abs(cells[:, None] - cells).max(axis=2) <= 1
    for _ in range(7):
        is_connected = is_connected @ is_connected
    labels = label_connected_components((cells + rng.uniform(0.01, 0.99, cells.shape)) * 0.1, 0.1)
    assert ((labels[:, None] == labels) == is_connected).all()


def test_fit_box_recovers_rotated_box_from_two_faces(rng):
    expected_box = Box(
        tuple(rng.normal(size=3)),
        (rng.uniform(1, 2), rng.uniform(0.4, 0.9), 0.8),
        rng.uniform(-3, 3),
    )
    unit_points = rng.uniform(-0.5, 0.5, (800, 3))
    unit_points[:500, 1] = unit_points[500:, 0] = 0.5
    assert (
        compute_iou(
            fit_box(
                rotate_about_z(unit_points * expected_box.size, expected_box.yaw)
                + expected_box.center
            ),
            expected_box,
        )
        > 0.9
    )


@pytest.mark.parametrize("point_count", [1, 2, 3, 50])
def test_fit_box_gives_minimum_height_for_coplanar_points(point_count):
    points = np.random.default_rng(0).uniform(0, 1, (point_count, 3)) * [1, 1, 0]
    box = fit_box(points)
    assert box.size[2] == 0.01
    assert box.contains(points, margin=1e-6).all()


def test_intersection_volume_and_enclosing_box_match_sampled_points(rng):
    a, b = (
        Box(tuple(rng.normal(0, 0.3, 3)), tuple(rng.uniform(0.5, 2, 3)), rng.normal()) for _ in "ab"
    )
    points_in_a = rotate_about_z(rng.uniform(-0.5, 0.5, (40_000, 3)) * a.size, a.yaw) + a.center
    assert compute_intersection_volume(a, b) / a.volume == pytest.approx(
        b.contains(points_in_a).mean(), abs=0.012
    )
    assert compute_enclosing_box(a, b).contains(points_in_a, margin=1e-9).all()


def test_mask_intersection_union_and_serialization_across_panorama_seam(rng):
    masks = [
        Mask(
            int(rng.integers(80, 110)) % 100, int(rng.integers(9)), rng.random((12, 25)) < 0.6, 100
        )
        for _ in "ab"
    ]
    pixels_a, pixels_b = (set(zip(*mask.get_pixel_indices(), strict=True)) for mask in masks)
    union = Mask.from_json_fields(masks[0].union(masks[1]).to_json_fields())
    assert masks[0].count_shared_pixels(masks[1]) == len(pixels_a & pixels_b)
    assert set(zip(*union.get_pixel_indices(), strict=True)) == pixels_a | pixels_b
    assert union.bitmap.shape[1] < 60


def test_nearby_box_pairs_match_brute_force_bounds_check(rng):
    first_boxes, second_boxes = (
        [
            Box(tuple(rng.integers(0, 6, 3)), tuple(rng.uniform(0, 3, 3)), rng.normal())
            for _ in indices
        ]
        for indices in (range(30), range(20))
    )
    second_boxes += first_boxes[:5]

    def compute_axis_gap(a, b):
        return max((a.compute_corners().min(0) - b.compute_corners().max(0)).tolist())

    assert find_nearby_box_pairs(first_boxes, second_boxes) == [
        [i, j]
        for i, a in enumerate(first_boxes)
        for j, b in enumerate(second_boxes)
        if max(compute_axis_gap(a, b), compute_axis_gap(b, a)) < 0.1
    ]
