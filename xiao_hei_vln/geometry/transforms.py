"""Rigid transforms as 4 x 4 float64 matrices, each named `target_from_source`."""

import math
from collections.abc import Sequence

import numpy as np
from numba import njit
from scipy.spatial.transform import Rotation

from xiao_hei_vln.geometry.arrays import Floats

MAX_COORDINATE_M = 1e9  # a larger coordinate is treated as corrupt data

# Camera frames here are x forward, z up; ROS optical frames are z forward, y down.
OPTICAL_FROM_CAMERA = np.array([[0, -1, 0, 0], [0, 0, -1, 0], [1, 0, 0, 0], [0, 0, 0, 1]], float)


def create_transform(
    position: Sequence[float] | Floats, rotation: Rotation | None = None
) -> Floats:
    """Return the transform with translation `position` and `rotation` (default: identity)."""
    transform = np.eye(4)
    transform[:3, 3] = position
    if rotation is not None:
        transform[:3, :3] = rotation.as_matrix()
    return transform


def create_transform_from_quaternion(
    position: Sequence[float], quaternion: Sequence[float]
) -> Floats:
    """Return the transform for `position` and a nonzero (x, y, z, w) `quaternion` of any norm.

    About ten times faster than constructing a SciPy rotation.
    """
    x, y, z, w = quaternion
    s = 2 / (x * x + y * y + z * z + w * w)
    return np.array(
        [
            [1 - s * (y * y + z * z), s * (x * y - z * w), s * (x * z + y * w), position[0]],
            [s * (x * y + z * w), 1 - s * (x * x + z * z), s * (y * z - x * w), position[1]],
            [s * (x * z - y * w), s * (y * z + x * w), 1 - s * (x * x + y * y), position[2]],
            [0.0, 0.0, 0.0, 1.0],
        ]
    )


def slerp(a: Sequence[float], b: Sequence[float], fraction: float) -> tuple[float, ...]:
    """Return the quaternion at `fraction` of the shortest arc from `a` to `b`.

    The inputs need not be normalized, and the result is not normalized.
    """
    norm_a, norm_b = math.hypot(*a), math.hypot(*b)
    cosine = sum(p * q for p, q in zip(a, b, strict=True)) / (norm_a * norm_b)
    angle = max(math.acos(min(abs(cosine), 1)), 1e-9)
    weight_a = math.sin((1 - fraction) * angle) / (angle * norm_a)
    weight_b = math.sin(fraction * angle) / (angle * math.copysign(norm_b, cosine))
    return tuple(weight_a * p + weight_b * q for p, q in zip(a, b, strict=True))


def create_pose(position: Sequence[float] | Floats, *, yaw: float = 0, pitch: float = 0) -> Floats:
    """Return a pose at `position`, rotated left by `yaw`, then down by `pitch`, in radians."""
    return create_transform(position, Rotation.from_euler("ZY", [yaw, pitch]))


def invert_transform(transform: Floats) -> Floats:
    """Return the inverse of the rigid `transform`."""
    inverse = np.eye(4)
    inverse[:3, :3] = transform[:3, :3].T
    inverse[:3, 3] = -inverse[:3, :3] @ transform[:3, 3]
    return inverse


def transform_points(transform: Floats, points: Floats) -> Floats:
    """Return `points` (... x 3) mapped by `transform`; float32 only if both inputs are float32."""
    rows = np.ascontiguousarray(points, np.result_type(transform, points)).reshape(-1, 3)
    return _transform_rows(np.array(transform, np.float64), rows).reshape(np.shape(points))


@njit(cache=True, nogil=True)
def _transform_rows(transform: Floats, points: Floats) -> Floats:
    transformed = np.empty_like(points)
    for i in range(len(points)):
        x, y, z = points[i, 0], points[i, 1], points[i, 2]
        for axis in range(3):
            row = transform[axis]
            transformed[i, axis] = row[0] * x + row[1] * y + row[2] * z + row[3]
    return transformed


def compute_pose_distance(a: Floats, b: Floats) -> tuple[float, float]:
    """Return the translation (meters) and rotation angle (radians) between poses `a` and `b`."""
    cosine = (np.sum(a[:3, :3] * b[:3, :3]) - 1) / 2
    return math.dist(a[:3, 3], b[:3, 3]), math.acos(min(1.0, max(-1.0, cosine)))
