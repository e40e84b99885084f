"""A pose that jumps and returns at once is dropped; a jump that lasts starts a new epoch."""

import numpy as np
import pytest

from benchmark import messages
from xiao_hei_vln.config import Config
from xiao_hei_vln.geometry.transforms import create_pose
from xiao_hei_vln.sensors.faults import FaultLog
from xiao_hei_vln.sensors.synchronizer import Synchronizer

PERIOD_NS = 50_000_000


def pose_scans(error, error_ticks):
    """Drive along x at 1 m/s, with `error` applied at `error_ticks`; return scans and drops."""
    synchronizer, scans = Synchronizer(Config(), faults := FaultLog()), []
    for tick in range(40):
        stamp, pose = 10**18 + tick * PERIOD_NS, create_pose((tick / 20, 0, 0))
        pose = pose @ error if tick in error_ticks else pose
        odometry = messages.make_odometry(stamp, pose, ("map", "sensor"))
        cloud = messages.make_point_cloud(stamp, "sensor", np.full((10, 3), 2.0))
        for topic, message in (("/state_estimation", odometry), ("/registered_scan", cloud)):
            synchronizer.add_message(topic, message, stamp)
            scans += synchronizer.pop_ready_records(stamp)
    return scans, faults.get_drop_counts()


@pytest.mark.parametrize("error_ticks", [[20], [20, 21, 22]])
@pytest.mark.parametrize(
    "error", [create_pose((0.6, 0, 0)), create_pose((0, 1e5, 0)), create_pose((0, 0, 0), yaw=2)]
)
def test_pose_outlier_is_dropped_and_counted(error, error_ticks):
    scans, drop_counts = pose_scans(error, error_ticks)
    assert drop_counts == {"/state_estimation: pose outlier": 1}
    assert len({scan.epoch for scan in scans}) == 1
    expected_poses = [create_pose((tick / 20, 0, 0)) for tick in range(40)]
    assert np.allclose([scan.map_from_sensor for scan in scans], expected_poses)


def test_lasting_jump_starts_an_epoch_and_drops_nothing():
    scans, drop_counts = pose_scans(create_pose((3, 0, 0)), range(20, 40))
    assert not drop_counts
    assert [scan.epoch - scans[0].epoch for scan in scans] == [0] * 20 + [1] * 20
