"""Mask lifting, occlusion and structure segmentation on synthetic point grids."""

import math

import numpy as np
import pytest

from xiao_hei_vln.geometry.box_fitting import fit_box
from xiao_hei_vln.geometry.cameras import Panorama, Pinhole
from xiao_hei_vln.geometry.masks import Mask
from xiao_hei_vln.geometry.transforms import create_transform
from xiao_hei_vln.mapping.structure_segmentation import StructureClass, segment_structure
from xiao_hei_vln.mapping.voxel_map import VoxelMap
from xiao_hei_vln.mapping.voxel_projection import project_voxels
from xiao_hei_vln.records import ObjectClass
from xiao_hei_vln.tracking.mask_lifting import lift_mask

SENSOR_ORIGIN = np.array([0, 0, 0.85])
PANORAMA = Panorama(1920, 640)
UNCONSTRAINED_CLASS = ObjectClass("thing")  # no size or support priors


def make_point_grid(low, high, step=0.025):
    axes = [np.arange(a, b + 1e-9, step) for a, b in zip(low, high, strict=True)]
    return np.stack(np.meshgrid(*axes), axis=-1).reshape(-1, 3)


def project_clouds(*clouds, camera=PANORAMA, beam_spacing_degrees=0.3):
    voxel_map, points = VoxelMap(0.03), np.concatenate(clouds)
    voxel_map.integrate_points(
        points, np.linalg.norm(points - SENSOR_ORIGIN, axis=1) * math.radians(beam_spacing_degrees)
    )
    voxel_map.classify_structure(
        voxel_ids := np.arange(len(voxel_map), dtype=np.int32), SENSOR_ORIGIN
    )
    return project_voxels(voxel_map, voxel_ids, create_transform(SENSOR_ORIGIN), camera)


def make_bounding_mask(points, margin, camera=PANORAMA):
    pixels = camera.project_points(points - SENSOR_ORIGIN)
    (left, top), (right, bottom) = (
        (pixels.min(0) - margin).astype(int),
        (pixels.max(0) + margin).astype(int),
    )
    return Mask(left, top, np.ones((bottom - top + 1, right - left + 1), bool), camera.width)


def lift_to_box(projection, mask, object_class=UNCONSTRAINED_CLASS):
    return fit_box(projection.points[lift_mask(mask, {object_class: 1}, projection)])


def test_sparse_near_surface_occludes_dense_far_surface():
    near_points, far_points = (
        make_point_grid((2, -0.5, 0.4), (2, 0.5, 1.4), step=0.07),
        make_point_grid((4, -2, 0), (4, 2, 2.5)),
    )
    projection = project_clouds(near_points, far_points, beam_spacing_degrees=2)
    masked_points = projection.points[
        projection.find_indices_in_mask(make_bounding_mask(near_points, -4))
    ]
    assert len(masked_points) > 100
    assert masked_points[:, 0].max() < 2.1
    assert (projection.points[:, 0] > 3).sum() > 5000


def test_lift_mask_rejects_ceiling_that_covers_most_of_mask():
    lamp, ceiling = (
        make_point_grid((1.9, -0.1, 1.95), (2, 0.1, 2.4)),
        make_point_grid((1, -2, 2.76), (6, 2, 2.76)),
    )
    projection, mask = (
        project_clouds(lamp, ceiling, make_point_grid((0, -2, 0), (6, 2, 0))),
        make_bounding_mask(lamp, 16),
    )
    assert np.median(projection.points[projection.find_indices_in_mask(mask), 2]) > 2.7
    box = lift_to_box(projection, mask)
    assert box.center == pytest.approx((1.95, 0, 2.17), abs=0.06)
    assert box.volume < 0.02


def test_lift_mask_rejects_grazing_plane_without_range_gap():
    object_points, plane = (
        make_point_grid((2.5, -0.1, 1.45), (2.6, 0.1, 1.7)),
        make_point_grid((2.3, -1, 1.9), (6, 1, 1.9)),
    )
    projection, mask = project_clouds(object_points, plane), make_bounding_mask(object_points, 12)
    ranges = np.sort(projection.ranges[projection.find_indices_in_mask(mask)])
    assert np.ptp(ranges) > 2
    assert np.diff(ranges).max() < 0.3
    assert lift_to_box(projection, mask).center == pytest.approx((2.55, 0, 1.57), abs=0.06)


@pytest.mark.parametrize(("distance", "size", "step"), [(1, 0.1, 0.01), (35, 1.6, 0.25)])
def test_lift_mask_recovers_object_extent_at_near_and_far_range(distance, size, step):
    camera = Pinhole(1240, 376, 720, 720, 620, 188)
    object_points = make_point_grid(
        (distance, -size / 2, 0.8), (distance, size / 2, 0.8 + size), step
    )
    background = make_point_grid(
        (distance * 1.5, -2 * size, 0), (distance * 1.5, 2 * size, 1 + 2 * size), step
    )
    projection = project_clouds(object_points, background, camera=camera, beam_spacing_degrees=0.4)
    box = lift_to_box(projection, make_bounding_mask(object_points, 3, camera))
    assert box.center[0] == pytest.approx(distance, abs=0.02)
    assert min(box.size[0], box.size[2]) > 0.75 * size


def test_lift_mask_returns_none_for_unscanned_object_before_wall():
    projection = project_clouds(make_point_grid((6, -2, 0), (6, 2, 2.5)))
    mask = make_bounding_mask(make_point_grid((1, -0.05, 0.8), (1, 0.05, 0.9)), 0)
    assert (
        lift_mask(
            mask, {ObjectClass("cup", size=(0.07, 0.16), rests=("furniture",)): 1}, projection
        )
        is None
    )


def test_segment_structure_labels_floor_wall_and_ceiling_but_not_table(rng):
    points_by_class = {
        StructureClass.FLOOR: make_point_grid((-2, -2, 0), (2.8, 2, 0), 0.04),
        StructureClass.CEILING: make_point_grid((-2, -2, 2.6), (2.8, 2, 2.6), 0.04),
        StructureClass.WALL: make_point_grid((3, -2, 0.1), (3, 2, 2.5), 0.04),
        StructureClass.NONE: make_point_grid((0, -1, 0.7), (2, 1, 0.7), 0.04),
    }
    points_by_class[StructureClass.FLOOR] = points_by_class[StructureClass.FLOOR][
        np.abs(points_by_class[StructureClass.FLOOR][:, :2] - (1, 0)).max(1) > 1
    ]
    points = np.concatenate(list(points_by_class.values()))
    yaw = rng.uniform(0, math.tau)
    points = points @ np.array(
        [[math.cos(yaw), math.sin(yaw), 0], [-math.sin(yaw), math.cos(yaw), 0], [0, 0, 1]]
    )
    actual = segment_structure(
        points + rng.normal(0, 0.005, points.shape), np.full(len(points), 0.02), SENSOR_ORIGIN
    ).structure_classes
    expected = np.repeat(list(points_by_class), [len(part) for part in points_by_class.values()])
    assert all(
        (actual[expected == structure_class] == structure_class).mean() > 0.9
        for structure_class in points_by_class
    )
