import numpy as np
import pytest

from xiao_hei_vln.geometry.transforms import compute_pose_distance, create_pose, transform_points
from xiao_hei_vln.localization.registration import correct_drift


def sample_room_corner(rng, count):
    points = rng.uniform(0, 3, (count, 3))
    points[np.arange(count), rng.integers(3, size=count)] = 0
    return points - 1.5


@pytest.mark.parametrize("is_directional", [False, True])
def test_drift_correction_recovers_translation_and_yaw_and_never_tilts(is_directional):
    rng = np.random.default_rng(0)
    target, source = sample_room_corner(rng, 30_000), sample_room_corner(rng, 3000)
    for pitch in (0, 0.01):
        drift = create_pose((0.03, -0.02, 0.02), yaw=0.01, pitch=pitch)
        moved = transform_points(drift, source)
        correction, _ = correct_drift(moved, target, np.eye(4), is_directional=is_directional)
        assert correction[2, :3] == pytest.approx((0, 0, 1))
        distance, angle = compute_pose_distance(correction @ drift, np.eye(4))
        assert distance < 0.01
        assert angle < pitch + 0.002


def test_range_bias_of_a_directional_sensor_is_not_taken_for_drift():
    rng = np.random.default_rng(0)
    target, source = sample_room_corner(rng, 30_000), sample_room_corner(rng, 3000)
    biased = source * 1.01 + rng.normal(0, 0.015, source.shape)
    correction, _ = correct_drift(biased, target, np.eye(4), is_directional=True)
    assert np.array_equal(correction, np.eye(4))
    correction, _ = correct_drift(biased, target, np.eye(4), is_directional=False)
    assert not np.array_equal(correction, np.eye(4))
