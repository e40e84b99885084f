import math

import numpy as np
import pytest

from xiao_hei_vln.geometry.boxes import Box
from xiao_hei_vln.navigation.goals import Goal
from xiao_hei_vln.navigation.next_view import COVERAGE_RANGE_M, ViewPlanner, ViewTarget
from xiao_hei_vln.navigation.occupancy_grid import CellState, OccupancyGrid
from xiao_hei_vln.navigation.path_follower import STALL_TIMEOUT_S, PathFollower
from xiao_hei_vln.navigation.visibility import RayCaster

ROBOT_RADIUS_M = 0.35


def make_rectangle(x_min, y_min, x_max, y_max):
    return Box(((x_min + x_max) / 2, (y_min + y_max) / 2, 0), (x_max - x_min, y_max - y_min, 1))


def make_room(length, width, *layers):
    """Return a walled room at the origin, with `layers` of (bounds, state) drawn over it."""
    grid = OccupancyGrid.create_unknown(np.array([-2, -2]), np.array([length, width]) + 2, 0)
    grid.fill_box(make_rectangle(-0.1, -0.1, length + 0.1, width + 0.1), CellState.WALL)
    for bounds, state in (((0, 0, length, width), CellState.FREE), *layers):
        grid.fill_box(make_rectangle(*bounds), state)
    return grid


def create_planner(grid, *positions):
    return ViewPlanner(grid, np.array(positions, float), ROBOT_RADIUS_M)


def test_visible_area_equals_that_of_the_disk_on_the_near_side_of_a_wall(rng):
    distance = rng.uniform(0.5, 1.8)
    grid = make_room(8, 8, ((4 + distance, 0, 4.1 + distance, 8), CellState.WALL))
    caster, origins = RayCaster(grid, grid.occupied_mask, 2), grid.find_cells(np.array([[4, 4]]))
    segment_area = 4 * math.acos(distance / 2) - distance * math.sqrt(4 - distance**2)
    expected_area = pytest.approx(4 * math.pi - segment_area, rel=0.06)
    areas, directions = caster.compute_visible_areas(origins, np.ones(grid.states.shape, bool))
    assert areas[0] == expected_area
    assert caster.compute_visible_mask(origins).sum() * grid.resolution**2 == expected_area
    assert directions[0, 0] < 0


@pytest.mark.parametrize("seed", range(2))
def test_views_cover_two_rooms_and_then_end(seed):
    rng = np.random.default_rng(seed)
    door_y = rng.uniform(0.5, 3)
    grid = make_room(
        10, 5, ((5, 0, 5.1, 5), CellState.WALL), ((4.9, door_y, 5.2, door_y + 1), CellState.FREE)
    )
    positions = rng.uniform(1, 4, (1, 2))
    assert create_planner(grid, *positions).coverage < 0.5
    for _ in range(20):
        planner = create_planner(grid, *positions)
        if not (view := planner.select_next_view(positions[-1])):
            break
        assert grid.clearances.take(grid.find_cells(view.path)).min() >= ROBOT_RADIUS_M - 0.05
        positions = np.vstack([positions, view.path])
    assert view is None
    assert planner.coverage > 0.93


def test_opening_into_unknown_space_is_a_frontier_and_a_lidar_gap_is_not():
    assert COVERAGE_RANGE_M > 2.2  # so that the room itself is covered from its center
    gap = ((0.4, 0.4, 0.5, 2.6), CellState.UNKNOWN)
    assert create_planner(make_room(3.6, 3, gap), (1.8, 1.5)).select_next_view((1.8, 1.5)) is None
    grid = make_room(3.6, 3, ((3.6, 1, 4, 2), CellState.UNKNOWN))
    x, y, yaw = create_planner(grid, (1.8, 1.5)).select_next_view((1.8, 1.5)).pose
    assert x > 2.4
    assert abs(math.remainder(yaw - math.atan2(1.5 - y, 3.6 - x), math.tau)) < 0.5


def test_target_is_viewed_from_a_new_side_and_not_through_an_avoided_region():
    planner = create_planner(make_room(3.6, 3), (1.8, 1.5))
    target = ViewTarget(make_rectangle(2.4, 1.4, 2.6, 1.6), 2, 1.2, bearings=(math.pi / 2,))
    view = planner.select_next_view((1.8, 1.5), [target])
    bearing = math.atan2(view.pose[1] - 1.5, view.pose[0] - 2.5)
    assert math.radians(-120) < bearing < math.radians(30)
    assert abs(math.remainder(view.pose[2] - bearing - math.pi, math.tau)) < 0.2
    avoid = [Goal("go", (make_rectangle(1.85, 0, 1.9, 3),))]
    assert planner.select_next_view((1.0, 1.5), [target], avoid) is None


def test_follower_drives_out_and_back_without_skipping_the_far_goal():
    outward = np.column_stack([np.arange(0, 3.01, 0.25), np.zeros(13)])
    follower = PathFollower(np.vstack([outward, outward[-2::-1]]), [(3, 0, 0), (0, 0, 2)], 0)
    x, positions = 0.0, []
    for time in np.arange(0, 30, 0.25):
        waypoint = follower.update_waypoint(time, (x, 0, 0))
        if abs(waypoint[0] - x) > 0.45:  # a local planner that stops short of its waypoint
            x += math.copysign(0.1, waypoint[0] - x)
        positions.append(x)
        assert follower.is_complete or not follower.has_stalled(time)
    assert max(positions) > 2.5
    assert (follower.is_complete, waypoint) == (True, (0, 0, 2))


def test_follower_does_not_cut_a_corner_and_detects_a_stall():
    path = np.array([(0, 0), (0.25, 0), (0.5, 0), *((0.75, y / 4) for y in range(9))])
    follower = PathFollower(path, [(0.75, 2, 0)], 0)
    assert follower.update_waypoint(0, (0, 0, 0))[:2] == (0.75, 0)
    follower.update_waypoint(STALL_TIMEOUT_S + 1, (0, 0, 0))
    assert follower.has_stalled(STALL_TIMEOUT_S + 1)
