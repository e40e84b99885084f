"""Path planning on grids built from boxes, checked against the boxes with Shapely."""

import math

import numpy as np
import pytest
import shapely

from support.object_factories import make_scene_objects
from xiao_hei_vln.errors import UserError
from xiao_hei_vln.geometry.boxes import Box
from xiao_hei_vln.graph.obstacles import build_grid_from_objects
from xiao_hei_vln.graph.serialization import load_graph
from xiao_hei_vln.navigation.goals import Goal
from xiao_hei_vln.navigation.path_planner import plan_path

ROBOT_RADIUS_M = 0.35
FLOOR = ("floor", (5, 3, -0.05), (10, 6, 0.1))
OUTLINE = ("room walls", (5, 3, 1.3), (10.2, 6.2, 2.6))
PARTITION = ("wall", (5, 3, 1.3), (0.1, 6, 2.6))
DOOR_FRAME = ("door frame", (5, 1, 1), (0.15, 1.1, 2))
PICTURE = ("picture", (5.07, 5, 1.5), (0.03, 0.8, 0.6))


def make_scene(*definitions):
    """Return the grid of a 10 x 6 m room with `definitions` in it, and their boxes."""
    objects = make_scene_objects(*definitions, FLOOR, OUTLINE)
    return build_grid_from_objects(objects), [item.box for item in objects[:-2]]


def get_footprint(box):
    return shapely.Polygon(box.compute_footprint())


def plan(grid, start, goals, avoid=(), robot_radius=ROBOT_RADIUS_M):
    return plan_path(grid, start, goals, avoid, robot_radius=robot_radius)


def test_path_meets_random_goals_in_order_with_clearance(rng):
    offset, robot_radius = rng.choice([0, 5_400_000.3]), rng.uniform(0.1, 0.45)
    centers = rng.permutation([(x, y) for x in (3, 6.5, 10) for y in (0, 3.5, 7)]) + offset
    objects = make_scene_objects(*[("table", (*center, 0.4)) for center in centers])
    boxes = [Box(o.center, (*rng.uniform(0.3, 1.4, 2), 0.8), rng.uniform(0, 3)) for o in objects]
    grid = build_grid_from_objects(
        [
            type(o)(o.id, o.label, b.center, b.size, b.yaw)
            for o, b in zip(objects, boxes, strict=True)
        ]
    )
    neighbor = min(boxes[3:], key=lambda box: math.dist(box.center, boxes[2].center))
    goals = [Goal("pass", (boxes[0],)), Goal("between", (boxes[2], neighbor))]
    goals.append(Goal("go", (boxes[1],)))
    avoided_box = next(box for box in boxes[3:] if box is not neighbor)
    start = (offset + 1.0, offset + 1.7)
    result = plan(grid, start, goals, [Goal("pass", (avoided_box,))], robot_radius)

    assert (result.status, result.reason) == ("planned", "")
    path, (pass_index, gap_index, end_index) = result.points, result.goal_point_indices
    assert path[0] == pytest.approx(start, abs=1e-3)
    assert np.linalg.norm(np.diff(path, axis=0), axis=1).max() < 0.26
    line = shapely.LineString(path)
    assert min(line.distance(get_footprint(box)) for box in boxes) > robot_radius - 0.01
    assert line.distance(get_footprint(avoided_box)) > 1
    assert shapely.Point(path[pass_index]).distance(get_footprint(boxes[0])) < 1
    gap = shapely.MultiPolygon([get_footprint(boxes[2]), get_footprint(neighbor)]).convex_hull
    assert shapely.LineString(path[pass_index : gap_index + 1]).intersects(gap)
    assert end_index == len(path) - 1
    assert shapely.Point(path[-1]).distance(get_footprint(boxes[1])) < robot_radius + 0.4
    x, y, yaw = result.goal_poses[-1]
    assert yaw == pytest.approx(
        math.atan2(boxes[1].center[1] - y, boxes[1].center[0] - x), abs=0.02
    )


def test_goal_on_a_wall_is_reached_from_its_own_side_through_the_door_frame():
    grid, (picture, *_) = make_scene(PICTURE, PARTITION, DOOR_FRAME)
    result = plan(grid, (4, 5), [Goal("go", (picture,))])
    assert result.status == "planned"
    assert result.points[-1, 0] == pytest.approx(5.6, abs=0.1)
    assert result.points[-1, 1] == pytest.approx(5, abs=picture.size[1] / 2)
    assert result.points[:, 1].min() == pytest.approx(1, abs=0.2)


def test_between_crosses_the_gap_and_avoid_closes_it():
    grid, (first, second, target) = make_scene(
        ("table", (5, 2, 0.4), (1, 1, 0.8)),
        ("table", (5, 4, 0.4), (1, 1, 0.8)),
        ("lamp", (9, 3, 0.5)),
    )
    gap, goal = Goal("between", (first, second)), Goal("go", (target,))
    gap_line = shapely.LineString([(5, 2), (5, 4)])
    for start, goals, avoid, crosses_gap in (
        ((1, 3), [goal], [], True),
        ((1, 3), [goal], [gap], False),
        ((4, 0.6), [goal], [], False),
        ((4, 0.6), [gap, goal], [], True),
    ):
        result = plan(grid, start, goals, avoid)
        assert result.status == "planned"
        assert shapely.LineString(result.points).crosses(gap_line) == crosses_gap


def test_status_names_the_cause_and_keeps_the_reachable_prefix():
    lamp_definition = ("lamp", (1, 5, 0.5))
    grid, (lamp, picture, partition, frame) = make_scene(
        lamp_definition, PICTURE, PARTITION, DOOR_FRAME
    )
    goals = [Goal("pass", (lamp,)), Goal("go", (picture,))]
    closed_grid, _ = make_scene(lamp_definition, PARTITION, DOOR_FRAME, ("door", *DOOR_FRAME[1:]))
    far_box, narrow_gap = Box((50, 3, 0), (1, 1, 1)), (partition, Box((4.4, 3, 0), (0.5, 0.5, 1)))
    narrow_grid, _ = make_scene(PARTITION, ("box", (4.4, 3, 0.25), (0.5, 0.5, 0.5)))
    for result, expected_status in (
        (plan(closed_grid, (2, 2), goals), "blocked"),
        (plan(grid, (2, 2), goals, robot_radius=0.5), "blocked"),
        (plan(grid, (2, 2), goals, [Goal("pass", (frame,))]), "forbidden"),
        (plan(grid, (2, 2), [goals[0], Goal("go", (far_box,))]), "outside map"),
        (plan(narrow_grid, (2, 2), [goals[0], Goal("between", narrow_gap)]), "no clearance"),
    ):
        assert (result.status, len(result.goal_poses)) == (expected_status, 1)
        assert "goal 2" in result.reason
        assert math.dist(result.points[-1], lamp.center[:2]) < 1.5
    assert plan(grid, (-40, 2), goals).status == "outside map"
    assert plan(grid, (2, 2), goals, robot_radius=3).status == "start blocked"


def test_unknown_space_is_crossed_only_without_another_route():
    target = ("lamp", (9, 3, 0.5))
    for width, expects_unknown in ((4, False), (6, True)):
        grid, (lamp, _) = make_scene(target, ("stairs", (5, 3, 1), (1, width, 2)))
        result = plan(grid, (1, 3), [Goal("go", (lamp,))])
        assert (result.status, "unknown space" in result.reason) == ("planned", expects_unknown)


def test_start_without_clearance_leaves_on_its_own_side_of_the_wall():
    grid, (picture, _) = make_scene(PICTURE, PARTITION)
    assert plan(grid, (5.15, 1), [Goal("go", (picture,))]).status == "planned"
    assert plan(grid, (4.85, 1), [Goal("go", (picture,))]).status == "blocked"


def test_room_goal_ends_at_its_center_and_position_is_preferred():
    grid, (table,) = make_scene(("table", (5, 3, 0.4), (1, 1, 0.8)))
    room_plan = plan(grid, (1, 1), [Goal("go", (Box((8, 3, 1), (4, 6, 2)),))])
    assert room_plan.points[-1] == pytest.approx((8, 3), abs=0.3)
    table_plan = plan(grid, (1, 3), [Goal("go", (table,), (6.2, 3))])
    assert table_plan.points[-1] == pytest.approx((6.2, 3), abs=0.06)


def test_invalid_requests_are_refused():
    grid, (picture,) = make_scene(PICTURE)
    with pytest.raises(UserError, match="exactly 2 objects, got 1"):
        Goal("between", (picture,))
    with pytest.raises(UserError, match="finite"):
        plan(grid, (math.nan, 0), [])
    with pytest.raises(UserError, match="the limit is 50"):
        plan(grid, (1, 1), [Goal("go", (picture,))] * 51)


@pytest.mark.parametrize(
    ("path_number", "goal_ids"),
    [(1, [("go", 85), ("go", 15)]), (2, [("go", 72), ("between", 10, 11), ("go", 6)])],
)
def test_path_follows_the_official_one(shared_data_directory, path_number, goal_ids):
    prefix = f"{shared_data_directory}/challenge/hotel_room_1"
    objects = load_graph(shared_data_directory / f"{prefix}_object_list.txt").objects
    goals = [Goal(kind, tuple(objects[i].box for i in ids)) for kind, *ids in goal_ids]
    result = plan(build_grid_from_objects(objects), (0, 0), goals)
    official_points = np.loadtxt(f"{prefix}_path_{path_number}.txt")
    distances = shapely.distance(shapely.points(official_points), shapely.LineString(result.points))
    assert distances.mean() < 0.7
    assert math.dist(result.points[-1], official_points[-1]) < 1.2
