import numpy as np

from xiao_hei_vln.config import MapSettings
from xiao_hei_vln.geometry.transforms import create_pose
from xiao_hei_vln.records import LidarScan
from xiao_hei_vln.sensors.self_filter import SelfFilter


def test_deck_is_removed_but_floor_and_followed_wall_are_kept():
    rng, self_filter = np.random.default_rng(0), SelfFilter(MapSettings())
    for index in range(8):
        position = np.array([0.3 * index, 0, 0.55])
        deck = rng.uniform((-0.5, -0.3, -0.2), (0.3, 0.3, -0.2), (2000, 3))
        floor = rng.uniform((-2, -1, -0.55), (2, 0.6, -0.55), (6000, 3))
        wall = rng.uniform((-2, 0.6, -0.55), (2, 0.6, 1), (6000, 3))
        points = np.concatenate([floor, wall, deck]) + position
        scan = self_filter.filter_scan(LidarScan(index, 0, create_pose(position), points))
        if index >= 2:
            assert np.array_equal(scan.points, points[: -len(deck)])


def test_parked_close_up_is_kept():
    points = np.random.default_rng(0).uniform((0.3, -0.2, -0.2), (0.35, 0.2, 0.2), (500, 3))
    scan = SelfFilter(MapSettings()).filter_scan(LidarScan(0, 0, np.eye(4), points))
    assert len(scan.points) == len(points)
