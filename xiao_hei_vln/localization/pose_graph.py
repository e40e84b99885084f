"""Pose graph optimization in translation and yaw. A pose is (x, y, z, yaw)."""

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import spsolve

from xiao_hei_vln.geometry.arrays import Floats, Ints
from xiao_hei_vln.geometry.transforms import create_pose

ITERATION_COUNT = 4  # Gauss-Newton steps; the initial yaws are within a few degrees
_FIXED_POSE_WEIGHT = 1e12
_DAMPING = 1e-6  # holds a pose that no edge links to a fixed one


def to_matrix(pose: Floats) -> Floats:
    """Return `pose` as a 4 x 4 transform."""
    return create_pose(pose[:3], yaw=float(pose[3]))


def to_pose(transform: Floats) -> Floats:
    """Return the position and yaw of the 4 x 4 `transform`."""
    return np.append(transform[:3, 3], np.arctan2(transform[1, 0], transform[0, 0]))


def compute_relative_poses(first: Floats, second: Floats) -> Floats:
    """Return each pose of `second` (... x 4) in the frame of the matching pose of `first`."""
    x, y, z, yaw = np.moveaxis(second - first, -1, 0)
    cosine, sine = np.cos(first[..., 3]), np.sin(first[..., 3])
    return np.stack([cosine * x + sine * y, cosine * y - sine * x, z, yaw], axis=-1)


def optimize_poses(
    poses: Floats, edges: Ints, measurements: Floats, stddevs: Floats, fixed_indices: Ints
) -> Floats:
    """Return the `poses` (N x 4) that best fit the measured relative poses.

    Row i of `measurements` and `stddevs` (M x 4) describes pose `edges[i, 1]` in the frame of pose
    `edges[i, 0]`. The solver is sparse and keeps gravity; Open3D's is dense and would tilt.
    """
    (first, second), rows = edges.T, np.arange(4 * len(edges)).reshape(-1, 4, 1)
    columns = (4 * edges[:, :, None] + np.arange(4)).reshape(-1, 1, 8)
    indices = tuple(array.ravel() for array in np.broadcast_arrays(rows, columns))
    diagonal = np.full(poses.shape, _DAMPING)
    diagonal[fixed_indices] = _FIXED_POSE_WEIGHT
    optimized = poses.copy()
    for _ in range(ITERATION_COUNT):
        relative = compute_relative_poses(optimized[first], optimized[second])
        errors = relative - measurements
        errors[:, 3] = (errors[:, 3] + np.pi) % (2 * np.pi) - np.pi
        blocks = np.tile(np.eye(4), (len(edges), 1, 1))
        blocks[:, 0, 0] = blocks[:, 1, 1] = np.cos(optimized[first, 3])
        blocks[:, 0, 1] = np.sin(optimized[first, 3])
        blocks[:, 1, 0] = -blocks[:, 0, 1]
        blocks = np.concatenate([-blocks, blocks], axis=2)
        blocks[:, 0, 3], blocks[:, 1, 3] = relative[:, 1], -relative[:, 0]
        values = (blocks / stddevs[..., None]).ravel()
        jacobian = sparse.csr_array((values, indices), (errors.size, poses.size))
        hessian = jacobian.T @ jacobian + sparse.diags(diagonal.ravel())
        gradient = jacobian.T @ (errors / stddevs).ravel()
        optimized -= spsolve(hessian.tocsc(), gradient).reshape(-1, 4)
    optimized[fixed_indices] = poses[fixed_indices]
    return optimized
