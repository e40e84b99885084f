"""The occupancy grid from voxels, its file, and approach poses."""

import math
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from support import block_scene
from support.object_factories import make_scene_objects
from xiao_hei_vln.errors import UserError
from xiao_hei_vln.geometry.boxes import Box, rotate_about_z, to_vector
from xiao_hei_vln.geometry.transforms import create_pose, transform_points
from xiao_hei_vln.graph.approach_fallback import find_approach_pose_from_boxes
from xiao_hei_vln.graph.relations import compute_distances_to_boxes
from xiao_hei_vln.mapping.voxel_map import VOXEL_DTYPE
from xiao_hei_vln.navigation.approach_pose import ApproachPoseSelector
from xiao_hei_vln.navigation.occupancy_grid import CellState
from xiao_hei_vln.navigation.voxel_occupancy import build_grid_from_voxels
from xiao_hei_vln.persistence.occupancy_file import read_occupancy_file


def get_states(grid, *positions):
    return grid.states.ravel()[grid.find_cells(np.array(positions, float))].tolist()


def make_voxels_without_floor(*extents):
    """Return voxels 4 cm apart in each (lower, upper) corner pair, with no floor height."""
    points = [
        np.stack(np.meshgrid(*(np.arange(a, b + 1e-9, 0.04) for a, b in zip(*e, strict=True))), -1)
        for e in extents
    ]
    points = np.concatenate([array.reshape(-1, 3) for array in points])
    rows = np.zeros(len(points), VOXEL_DTYPE)
    rows["point"], rows["floor"] = points, np.nan
    return rows


def test_replay_grid_has_free_floor_occupied_blocks_and_unknown_outside(block_run):
    grid = block_run.snapshot.occupancy_grid
    assert get_states(grid, (1, 1), (1, 3), (5.5, 3)) == [CellState.FREE] * 3
    assert get_states(grid, (3, 2.7), (3, -0.6)) == [CellState.OBSTACLE, CellState.UNKNOWN]
    assert grid.floor_height == pytest.approx(0, abs=0.03)
    positions = grid.compute_centers(np.flatnonzero(grid.states == CellState.FREE))
    assert ((positions > -0.05) & (positions < np.add(block_scene.ROOM_SIZE[:2], 0.05))).all()
    assert len(positions) * grid.resolution**2 > 0.85 * math.prod(block_scene.ROOM_SIZE[:2])


@pytest.mark.parametrize(
    "map_from_world", [np.eye(4), create_pose((500_000.3, 5_400_000.7, 120), yaw=0.5)]
)
def test_without_floor_only_the_space_in_front_of_surfaces_is_free(map_from_world):
    walls = [((0, y, 0.4), (5, y, 2.6)) for y in (0, 4)]
    walls += [((x, 0, 0.4), (x, 4, 2.6)) for x in (0, 5)]
    counter_front, outlier = ((0, 2.7, 0.5), (3.7, 2.7, 0.7)), ((2, 2, 1),) * 2
    trajectory = np.array([(x, 0.8, 0.75) for x in np.arange(0.8, 2.5, 0.2)])
    grid = build_grid_from_voxels(
        make_voxels_without_floor(*walls, counter_front, outlier),
        trajectory,
        [],
        map_from_world=map_from_world,
        robot_radius=0.35,
    )
    positions = np.array(
        [(2, 2, 0), (4.5, 1, 0), (2, 3.2, 0), (2, -0.5, 0), (2, 2.7, 0), (2, 4, 0)]
    )
    assert get_states(grid, *transform_points(map_from_world, positions.astype(float))) == [
        *[CellState.FREE] * 2,
        *[CellState.UNKNOWN] * 2,
        CellState.OBSTACLE,
        CellState.WALL,
    ]
    cabinet = Box((2, 3.7, 0.8), (1, 0.5, 1.6)).apply_transform(map_from_world)
    origins = transform_points(map_from_world, trajectory)
    x, y, _ = ApproachPoseSelector(grid, origins, 0.35).select_object_pose(cabinet, origins)
    position = transform_points(np.linalg.inv(map_from_world), np.array([x, y, 0]))
    assert 1.8 < position[1] < 2.7 - 0.35


def test_driven_path_makes_a_box_unknown_but_a_pose_jump_does_not():
    trajectory = np.array([(x, 0, 0.7) for x in (0, 1, 2, 6)])
    grid = build_grid_from_voxels(
        make_voxels_without_floor(((0, 3, 0.2), (6, 3, 1))),
        trajectory,
        [Box((x, 0, 0.5), (0.4, 0.4, 1)) for x in (1.5, 4)],
        map_from_world=np.eye(4),
        robot_radius=0.35,
    )
    assert get_states(grid, (0.5, 0), (1.5, 0), (4, 0)) == [
        CellState.FREE,
        CellState.UNKNOWN,
        CellState.OBSTACLE,
    ]


def test_approach_pose_faces_the_front_and_is_clear_by_the_radius(rng):
    yaw, robot_radius = rng.uniform(-3, 3), rng.uniform(0.2, 0.6)
    objects = make_scene_objects(
        ("tv", (2, 0.25, 0.9), (1.1, 0.2, 0.7)),
        ("refrigerator", (5.45, 3.25, 0.9), (0.9, 0.96, 1.8)),
        ("tv cabinet", (2, 0.25, 0.25), (1.3, 0.45, 0.5)),
        ("walls", (3, 2, 1.3), (6.2, 4.2, 2.6)),
        ("floor", (3, 2, -0.05), (6, 4, 0.1)),
    )
    objects = [
        replace(o, center=to_vector(rotate_about_z(np.array(o.center), yaw)), yaw=yaw)
        for o in objects
    ]
    for target, expected_yaw in zip(objects, (-math.pi / 2, 0), strict=False):
        x, y, heading = find_approach_pose_from_boxes(target, objects, robot_radius)
        assert abs(math.remainder(heading - yaw - expected_yaw, math.tau)) < 0.3
        boxes = [o.box for o in objects[:3]]
        assert compute_distances_to_boxes(np.array([[x, y, 0.4]]), boxes).min() > robot_radius
    assert find_approach_pose_from_boxes(objects[0], objects, robot_radius=2.5) is None


def test_file_round_trips_and_a_damaged_one_is_refused(block_run, tmp_path):
    grid, path = block_run.snapshot.occupancy_grid, tmp_path / "occupancy.png"
    path.write_bytes(grid.encode_png())
    loaded_grid = read_occupancy_file(path)
    assert (loaded_grid.states == grid.states).all()
    assert (loaded_grid.origin, loaded_grid.resolution) == (grid.origin, grid.resolution)
    path.write_bytes(grid.encode_png()[:-200])
    with pytest.raises(UserError, match="truncated"):
        read_occupancy_file(path)
    for size, cause in ((10, "no text chunk"), (3000, "exceeds 4,000,000 cells")):
        Image.new("1", (size, size)).save(path)
        with pytest.raises(UserError, match=cause):
            read_occupancy_file(path)


def test_replay_room_has_an_approach_pose_clear_of_the_blocks(block_run):
    (room,) = block_run.snapshot.graph.rooms
    position = np.array([[*room.approach[:2], 0.5]])
    boxes = [box for box, _ in block_scene.BLOCKS.values()]
    assert room.as_object.box.contains(position, margin=-0.35)
    assert compute_distances_to_boxes(position, boxes).min() > 0.35


def test_unclassified_floor_with_reflections_under_it_is_no_obstacle():
    floor, wall, reflections = (
        ((0, 0, 0), (4, 3, 0)),
        ((0, 3, 0), (4, 3, 2)),
        ((1, 1, -2), (2, 1, -2)),
    )
    grid = build_grid_from_voxels(
        make_voxels_without_floor(floor, wall, reflections),
        np.array([(2, 0.5, 0.7)]),
        [],
        map_from_world=np.eye(4),
        robot_radius=0.35,
    )
    assert get_states(grid, (2, 2), (2, 3.01)) == [CellState.FREE, CellState.WALL]
