import numpy as np
import pytest
from scipy.spatial.transform import Rotation, Slerp

from support.random_tf import generate_transforms
from xiao_hei_vln.errors import BadMessageError
from xiao_hei_vln.geometry.transforms import (
    create_transform,
    create_transform_from_quaternion,
    invert_transform,
    slerp,
)
from xiao_hei_vln.records import NS_PER_SECOND
from xiao_hei_vln.sensors.transform_history import StampedTransform
from xiao_hei_vln.sensors.transform_tree import MAX_EDGE_COUNT, TransformTree

IDENTITY_QUATERNION = (0.0, 0.0, 0.0, 1.0)


@pytest.mark.parametrize("perturbation", [0, 1e-9, 1e-4, 1, 100])
def test_slerp_matches_scipy_for_any_quaternion_sign_and_norm(rng, perturbation):
    position, a, fraction = rng.normal(size=3), rng.normal(size=4), rng.random()
    b = (a + perturbation * rng.normal(size=4)) * rng.choice([-2, 0.7])
    expected = create_transform(position, Slerp([0, 1], Rotation.from_quat([a, b]))(fraction))
    assert create_transform_from_quaternion(position, slerp(a, b, fraction)) == pytest.approx(
        expected, abs=1e-9
    )


def test_lookup_composes_transforms_in_random_tree(rng):
    tree, world_poses = TransformTree(), [np.eye(4)]
    for child in range(1, 9):
        parent, quaternion, translation = (
            rng.integers(child),
            rng.normal(size=4),
            rng.normal(size=3),
        )
        quaternion /= np.linalg.norm(quaternion)
        world_poses.append(
            world_poses[parent] @ create_transform(translation, Rotation.from_quat(quaternion))
        )
        is_dynamic = rng.random() < 0.5
        # Samples may arrive out of order.
        for time_step in rng.permutation([-1, 1]) if is_dynamic else [0]:
            sample = StampedTransform(
                int(time_step) * NS_PER_SECOND // 2,
                tuple(translation + time_step),
                tuple(quaternion),
            )
            tree.add_transform(str(parent), str(child), sample, "tf" if is_dynamic else "static", 0)
        # Look up after every insertion, to detect stale cached paths.
        a, b = rng.integers(child + 1, size=2)
        assert tree.lookup_transform(str(a), str(b), 0)[0] == pytest.approx(
            invert_transform(world_poses[a]) @ world_poses[b]
        )


def test_lookup_enforces_extrapolation_and_gap_limits():
    tree = TransformTree()
    for seconds in (0, 1, 9):
        tree.add_transform(
            "map",
            "base",
            StampedTransform(seconds * NS_PER_SECOND, (seconds, 0, 0), IDENTITY_QUATERNION),
            "tf",
            0,
        )
    assert (
        tree.lookup_transform("map", "base", int(9.04 * NS_PER_SECOND), allow_extrapolation=True)[
            0
        ][0, 3]
        == 9
    )
    for seconds in (-0.1, 5, 9.1):
        with pytest.raises(BadMessageError, match="no pose at its stamp"):
            tree.lookup_transform(
                "map", "base", int(seconds * NS_PER_SECOND), allow_extrapolation=True
            )


def test_pruning_old_poses_does_not_change_epoch():
    tree, epochs = TransformTree(), set()
    for seconds in range(200):
        sample = StampedTransform(
            seconds * NS_PER_SECOND, (500.0 * (seconds > 2), 0, 0), IDENTITY_QUATERNION
        )
        tree.add_transform("map", "base", sample, "tf", 0)
        epoch = tree.lookup_transform("map", "base", sample.stamp, allow_extrapolation=True)[1]
        epochs.add((seconds > 2, epoch))
    assert epochs == {(False, 0), (True, 1)}


@pytest.mark.parametrize(
    ("position", "quaternion"),
    [
        ((np.nan, 0, 0), IDENTITY_QUATERNION),
        ((1e300, 0, 0), IDENTITY_QUATERNION),
        ((0, 0, 0), (0,) * 4),
    ],
)
def test_invalid_pose_is_rejected(position, quaternion):
    with pytest.raises(BadMessageError, match="bad pose"):
        TransformTree().add_transform(
            "map", "base", StampedTransform(0, position, quaternion), "tf", 0
        )


def test_edge_count_is_limited():
    tree, sample = TransformTree(), StampedTransform(0, (0, 0, 0), IDENTITY_QUATERNION)
    for index in range(MAX_EDGE_COUNT):
        tree.add_transform("map", f"tag {index}", sample, "tf", 0)
    with pytest.raises(BadMessageError, match="too many frames"):
        tree.add_transform("map", "one more", sample, "tf", 0)


@pytest.mark.parametrize("source", ["tf", "static"])
def test_newest_parent_replaces_the_earlier_one(source):
    tree = TransformTree()
    for parent, child, x, edge_source in (
        ("map", "table", 1, "static"),
        ("map", "gripper", 10, "static"),
        ("table", "cup", 0.1, source),
        ("gripper", "cup", 0.2, source),
    ):
        sample = StampedTransform(1, (x, 0, 0), IDENTITY_QUATERNION)
        tree.add_transform(parent, child, sample, edge_source, 0)
    assert tree.lookup_transform("table", "cup", 1)[0][0, 3] == pytest.approx(9.2)


def test_tf_sample_with_a_repeated_stamp_replaces_the_earlier_one():
    tree = TransformTree()
    for x in (1, 2):
        tree.add_transform(
            "map", "odom", StampedTransform(5, (x, 0, 0), IDENTITY_QUATERNION), "tf", 0
        )
    assert tree.lookup_transform("map", "odom", 5)[0][0, 3] == 2


# The position of f6 in f7 at 23.05 s for each seed, from tf2 0.7.6's BufferCore.
TF2_POSITIONS = [
    (1.633574, -0.355369, -0.690556),
    (0.206031, -0.292182, -0.749192),
    (-0.80961, 1.248219, -0.553462),
    (-1.018149, 0.985393, -1.234574),
    (-0.386796, -0.617528, -0.066977),
    (0.644753, 0.5932, 1.635753),
]


@pytest.mark.parametrize(("seed", "expected_position"), list(enumerate(TF2_POSITIONS)))
def test_random_history_agrees_with_tf2(seed, expected_position):
    tree = TransformTree()
    for parent, child, is_static, stamp_ms, position, quaternion in generate_transforms(seed):
        sample = StampedTransform(stamp_ms * 10**6, tuple(position), tuple(quaternion))
        tree.add_transform(parent, child, sample, "static" if is_static else "tf", 0)
    transform, _ = tree.lookup_transform("f7", "f6", 23_050 * 10**6)
    assert transform[:3, 3] == pytest.approx(expected_position, abs=1e-6)
