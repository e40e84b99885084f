"""A resumed map is merged if, and only if, the robot's place in it is certain."""

from dataclasses import replace

import numpy as np
import pytest

from benchmark.localization.box_world import Drive, Solid, create_object, create_room
from benchmark.localization.resume import save_and_load
from support.box_rooms import ROOM, assert_objects_found, create_lap, get_lap_pose
from xiao_hei_vln.geometry.transforms import create_pose, invert_transform

ODOMETRY_FROM_BUILDING = create_pose((-13, 40, 0.4), yaw=2.2)
OTHER_ROOM = [create_room(6, 5), create_object("table", 2.6, 2.4), create_object("shelf", 0.3, 2.4)]


def report_in(frame):
    return lambda _, pose: frame @ pose


@pytest.fixture(scope="module")
def first_session():
    return create_lap(end_time=5).run_pipeline()


def test_resume_after_power_cut_keeps_ids_and_lists_each_object_once(first_session):
    frame = invert_transform(get_lap_pose(7))  # odometry restarts at zero, 2 s after the save
    drive = create_lap(start_time=7, report_pose=report_in(frame))
    pipeline = drive.run_pipeline(save_and_load(first_session), live=True)
    graph = pipeline.create_snapshot().graph
    assert_objects_found(graph.objects, map_from_building=frame)
    saved_objects = first_session.create_snapshot().graph.objects
    assert {(o.id, o.label) for o in saved_objects} <= {(o.id, o.label) for o in graph.objects}
    assert len(graph.rooms) == 1
    assert pipeline.mapper.localization_status == "localised"
    assert not pipeline.faults.get_warnings()


def test_room_with_the_same_walls_is_not_merged_and_the_saved_map_is_kept(first_session):
    pipeline = create_lap(OTHER_ROOM, end_time=5).run_pipeline(save_and_load(first_session))
    assert_objects_found(pipeline.create_snapshot().graph.objects, OTHER_ROOM, tolerance=0.25)
    (warning,) = pipeline.faults.get_warnings()
    assert "not relocalised" in warning
    assert "not in the map" in warning

    drive = create_lap(start_time=7, report_pose=report_in(ODOMETRY_FROM_BUILDING))
    objects = drive.run_pipeline(save_and_load(pipeline)).create_snapshot().graph.objects
    assert_objects_found(objects, map_from_building=ODOMETRY_FROM_BUILDING)
    assert {o.id for o in first_session.create_snapshot().graph.objects} <= {o.id for o in objects}


def test_featureless_corridor_is_reported_as_ambiguous_although_the_old_frame_fits():
    corridor = [Solid((-200, -1, -0.75, 200, 1, 1.9))]
    drive = Drive(lambda _: corridor, lambda time: create_pose((time, 0, 0)), end_time=2)
    pipeline = drive.run_pipeline(save_and_load(drive.run_pipeline()))
    assert pipeline.mapper.is_relocalizing
    assert "ambiguous" in pipeline.mapper.localization_status


def test_symmetric_room_is_merged_only_in_the_frame_of_a_localizer():
    room = [create_room(6, 5), create_object("cabinet", 2, 4.6), create_object("cabinet", 4, 0.4)]
    drive = create_lap(room, end_time=2)
    saved_state = save_and_load(drive.run_pipeline())
    carried = replace(drive, report_pose=report_in(ODOMETRY_FROM_BUILDING)).run_pipeline(
        saved_state
    )
    assert "ambiguous" in carried.mapper.localization_status
    assert not drive.run_pipeline(saved_state).mapper.is_relocalizing


@pytest.mark.parametrize("solids", [ROOM, OTHER_ROOM])
def test_objects_alone_relocalize_a_robot_without_lidar(solids):
    saved_state = save_and_load(create_lap(has_lidar=False).run_pipeline())
    drive = create_lap(solids, has_lidar=False, report_pose=report_in(ODOMETRY_FROM_BUILDING))
    pipeline = drive.run_pipeline(saved_state)
    objects = pipeline.create_snapshot().graph.objects
    assert_objects_found(objects, solids, ODOMETRY_FROM_BUILDING, tolerance=0.4)
    assert pipeline.mapper.is_relocalizing == (solids is OTHER_ROOM)
    assert np.all([o.id in saved_state.track_store.tracks for o in objects]) == (solids is ROOM)
