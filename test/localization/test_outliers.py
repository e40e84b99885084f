"""Wrong poses, people, the robot's body and reflections leave nothing and erase nothing."""

import math

import numpy as np
import pytest

from benchmark.localization.box_world import Solid, cast_rays, create_object, create_room
from support.box_rooms import LAP_SECONDS, ROOM, assert_objects_found, create_lap, get_lap_pose
from xiao_hei_vln.geometry.transforms import create_transform, transform_points


def create_shiny_floor(fraction):
    """Return a range model in which `fraction` of the beams that meet the floor are mirrored."""
    rng, mirrored_room = np.random.default_rng(1), [Solid((0, 0, -2.7, 6, 5, 2.7))]

    def measure_ranges(pose, beams, ranges):
        is_on_floor = np.abs(transform_points(pose, beams * ranges[:, None])[:, 2]) < 0.01
        is_mirrored = is_on_floor & (rng.random(len(beams)) < fraction)
        return np.where(is_mirrored, cast_rays(mirrored_room, pose, beams)[0], ranges)

    return measure_ranges


def test_wild_pose_is_counted_and_leaves_no_object_or_room():
    def report_pose(time, pose):
        return create_transform((3, 0, 0)) @ pose if time == 5 else pose

    pipeline = create_lap(report_pose=report_pose).run_pipeline(live=True)
    graph = pipeline.create_snapshot().graph
    assert_objects_found(graph.objects)
    assert len(graph.rooms) == 1
    assert pipeline.faults.get_drop_counts() == {"/state_estimation: pose outlier": 1}


def test_floor_survives_reflections():
    snapshot = create_lap(measure_ranges=create_shiny_floor(0.1)).run_pipeline().create_snapshot()
    assert_objects_found(snapshot.graph.objects)
    (room,) = snapshot.graph.rooms
    assert room.size == pytest.approx((6, 5, 2.7), abs=0.2)
    assert np.mean(snapshot.points[:, 2] < -0.15) < 1e-3


@pytest.mark.parametrize(
    "fields", [{"min_elevation_degrees": -7}, {"measure_ranges": create_shiny_floor(0.01)}]
)
def test_approach_pose_is_clear_of_an_unnamed_counter_without_a_usable_floor(fields):
    counter = Solid((1.3, 3.9, 0, 3.7, 4.3, 0.7))
    solids = [create_room(6, 5), counter, Solid((2, 4.5, 0, 3, 5, 1.6), "cabinet")]
    graph = create_lap(solids, end_time=5, **fields).run_pipeline().create_snapshot().graph
    (cabinet,) = graph.objects
    position = np.array(cabinet.approach[:2])
    for solid in solids[1:]:
        assert math.dist(position, np.clip(position, solid.bounds[:2], solid.bounds[3:5])) > 0.3


def test_robot_body_is_not_mapped():
    body = [
        Solid((-0.45, -0.05, -0.3, -0.35, 0.05, 0.5)),
        Solid((-0.5, -0.3, -0.5, 0.3, 0.3, -0.2)),
    ]

    def measure_ranges(_, beams, ranges):
        return np.minimum(ranges, cast_rays(body, np.eye(4), beams)[0])

    graph = (
        create_lap(measure_ranges=measure_ranges).run_pipeline(live=True).create_snapshot().graph
    )
    assert_objects_found(graph.objects)


def test_passers_by_leave_nothing_and_erase_nothing():
    lanes = [(2.4, 1.2, 1.85), (2.4, 1.2, 2.95), (2, 1.2, 0.6), (4.2, 1.4, 4.2), (4.2, 1.4, 4.65)]

    def get_solids(time):
        people = [
            create_object("person", x + amplitude * math.sin(0.7 * time + 1.1 * index), y)
            for index, (x, amplitude, y) in enumerate(lanes)
        ]
        return ROOM + people * (time < LAP_SECONDS)

    drive = create_lap(
        get_solids=get_solids,
        get_pose=lambda time: get_lap_pose(LAP_SECONDS - abs(time - LAP_SECONDS)),
        end_time=2 * LAP_SECONDS,
    )
    assert_objects_found(drive.run_pipeline(live=True).create_snapshot().graph.objects)
