"""Room segmentation, free space and room classification."""

import math

import numpy as np
import pytest

from xiao_hei_vln.geometry.boxes import rotate_about_z
from xiao_hei_vln.graph.room_classification import classify_room
from xiao_hei_vln.mapping.voxel_map import VoxelMap
from xiao_hei_vln.navigation.floor_plan import FloorPlan
from xiao_hei_vln.navigation.occupancy_grid import CellState
from xiao_hei_vln.navigation.voxel_occupancy import build_grid_from_voxels


def make_point_grid(low, high):
    axes = [np.arange(a, b + 1e-9, 0.05) for a, b in zip(low, high, strict=True)]
    return np.stack(np.meshgrid(*axes), axis=-1).reshape(-1, 3)


@pytest.mark.parametrize(
    ("opening_width", "has_lintel", "expected_room_count"),
    [(0.9, False, 2), (2, True, 2), (2.6, False, 1)],
)
@pytest.mark.parametrize("yaw", [0, 0.6])
def test_doorway_or_lintel_separates_rooms_but_wide_opening_does_not(
    opening_width, has_lintel, expected_room_count, yaw
):
    surfaces = [make_point_grid((0, 0, z), (9, 4, z)) for z in (0, 2.6)]
    surfaces += [make_point_grid((0, y, 0), (9, y, 2.6)) for y in (0, 4)]
    surfaces += [make_point_grid((x, 0, 0), (x, 4, 2.6)) for x in (0, 9)]
    # The dividing wall and a table.
    surfaces += [
        make_point_grid((5, opening_width, 0), (5, 4, 2.6)),
        make_point_grid((1, 1, 0.7), (2, 2, 0.7)),
    ]
    surfaces += [make_point_grid((5, 0, 2), (5, opening_width, 2.6))] * has_lintel
    voxel_map, points = VoxelMap(0.03), rotate_about_z(np.concatenate(surfaces), yaw)
    voxel_map.classify_structure(
        voxel_map.integrate_points(points, np.full(len(points), 0.05)),
        rotate_about_z(np.array([4, 1, 0.8]), yaw),
    )
    floor_plan = FloorPlan(
        voxel_map.rows,
        has_walls=voxel_map.has_walls,
    )

    query_points = rotate_about_z(
        np.array([[1.5, 1.5, 0], [4.6, 3.5, 0], [5.4, 3.5, 0], [8, 2, 0], [7, 6, 0]]), yaw
    )
    left_id, left_wall_id, right_wall_id, right_id, outside_id = floor_plan.get_room_ids(
        query_points
    )
    assert (left_id, right_wall_id, outside_id) == (left_wall_id, right_id, 0)
    assert len({left_id, right_wall_id} - {0}) == expected_room_count
    grid = build_grid_from_voxels(
        voxel_map.rows,
        rotate_about_z(np.array([[4.0, 1, 0.8]]), yaw),
        [],
        map_from_world=np.eye(4),
        robot_radius=0.35,
    )
    is_free = grid.states.ravel()[grid.find_cells(query_points)] == CellState.FREE
    assert is_free[[0, 3, 4]].tolist() == [False, True, False]
    box = floor_plan.compute_room_box(left_id)
    assert box.size == pytest.approx((5 if expected_room_count == 2 else 9, 4, 2.6), abs=0.45)
    assert math.remainder(box.yaw - yaw, math.pi) == pytest.approx(0, abs=0.05)


def test_classify_room_uses_object_labels_or_aspect_ratio():
    assert classify_room(["bed", "desk", "chair", "tv"], 4, 3) == "bedroom"
    assert classify_room(["angled sofa", "table", "chair"], 4, 3) == "living room"
    assert classify_room(["picture"], 9, 1.5) == "corridor"
    assert classify_room(["picture"], 4, 3) == "room"
