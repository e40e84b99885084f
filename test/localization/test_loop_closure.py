"""A loop closure bends the map and merges what was doubled; a change of frame moves it whole."""

import numpy as np
import pytest

from benchmark.localization.box_world import measure_errors
from benchmark.localization.loop import create_loop_drive
from support.box_rooms import assert_objects_found, create_lap
from xiao_hei_vln.config import Config
from xiao_hei_vln.geometry.transforms import create_pose
from xiao_hei_vln.localization.pose_graph import compute_relative_poses, optimize_poses
from xiao_hei_vln.mapping import submaps
from xiao_hei_vln.mapping.voxel_map import VoxelMap
from xiao_hei_vln.records import LidarScan


def test_optimization_recovers_poses_from_exact_measurements():
    rng = np.random.default_rng(0)
    poses = rng.uniform(-3, 3, (30, 4)) * (5, 5, 1, 1)
    edges = np.array([*((i, i + 1) for i in range(29)), (29, 0), (4, 17)])
    measurements = compute_relative_poses(*poses[edges.T])
    noisy_poses = poses + rng.normal(0, 0.1, poses.shape) * (np.arange(30) > 0)[:, None]
    stddevs = np.full(measurements.shape, 0.01)
    assert optimize_poses(
        noisy_poses, edges, measurements, stddevs, np.array([0])
    ) == pytest.approx(poses, abs=1e-4)


def test_trajectory_of_repeated_laps_is_bounded_and_keeps_the_places_seen_once(monkeypatch):
    monkeypatch.setattr(submaps, "MIN_THINNED_TRAJECTORY_LENGTH", 40)
    integrator = submaps.SubmapIntegrator(Config())
    for stamp, x in enumerate([-5, *[0, 1, 2, 3, 2, 1] * 30]):
        integrator.add_scan(LidarScan(stamp, 0, create_pose((x, 0, 0)), np.empty((0, 3))))
    assert len(integrator.trajectory) == len(integrator.graph.trajectory_node_ids) <= 40
    assert {point[0] for point in integrator.trajectory} == {0, 5, 6, 7, 8}


def test_moved_voxels_merge_into_older_ones_whose_ids_are_kept():
    voxel_map, points = VoxelMap(0.1), np.array([[x, 0.05, 0.05] for x in (0.05, 1.05, 5.05, 6.05)])
    voxel_map.integrate_points(points, np.zeros(4))
    new_ids, kept_ids = voxel_map.move_voxels(np.array([2, 3]), points[2:] - (4, 0, 0))
    assert (new_ids.tolist(), kept_ids.tolist()) == ([0, 1, 1, 2], [0, 1, 3])
    assert voxel_map.integrate_points(np.array([[2.06, 0.05, 0.05]]), np.zeros(1)).tolist() == [2]


@pytest.mark.parametrize("is_corrected_by_slam", [False, True])
def test_loop_closure_lists_each_object_once_in_its_place(is_corrected_by_slam):
    drive = create_loop_drive(11, 8, yaw_error=0.09, is_corrected_by_slam=is_corrected_by_slam)
    # Without the registration of each submap, all of the drift is left to the loop closure.
    pipeline = drive.run_pipeline(**{"stages.registration": False})
    assert pipeline.mapper.loop_closure_count > 0
    assert_objects_found(
        pipeline.create_snapshot().graph.objects, drive.get_solids(0), tolerance=0.1
    )


def test_slam_correction_bends_the_map_of_a_robot_without_lidar():
    drive = create_loop_drive(11, 8, yaw_error=0.09, is_corrected_by_slam=True, has_lidar=False)
    pipeline = drive.run_pipeline()
    assert pipeline.mapper.loop_closure_count > 0
    errors, unused_objects = measure_errors(
        pipeline.create_snapshot().graph.objects, drive.get_solids(0)
    )
    assert not unused_objects
    # Triangulation misses one of the ten objects with exact poses too.
    assert sorted(errors)[-2] < 0.2


def test_jump_that_drift_cannot_explain_moves_the_whole_map_without_lidar():
    jump = create_pose((0.8, 0.6, 0), yaw=0.2)
    drive = create_lap(
        has_lidar=False, report_pose=lambda t, pose: jump @ pose if t > 5.2 else pose
    )
    objects = drive.run_pipeline().create_snapshot().graph.objects
    assert_objects_found(objects, map_from_building=jump, tolerance=0.2)
