"""Registration of a submap against the existing map, using Open3D's point-to-plane ICP."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from xiao_hei_vln.geometry.arrays import Bools, Floats
from xiao_hei_vln.geometry.transforms import create_pose, transform_points
from xiao_hei_vln.geometry.voxels import compute_voxel_means

INLIER_DISTANCE_M = 0.1  # maximum distance from an inlier to its target point
DRIFT_TOLERANCE_M = 0.008  # a smaller correction is not applied
# A correction must reduce the mean residual to this fraction. A sensor that faces one way, such as
# a depth camera, cannot tell its range bias from drift, and would bend good poses by degrees.
MAX_RESIDUAL_RATIO = 0.98
MAX_DIRECTIONAL_RESIDUAL_RATIO = 0.6
# A lidar that sees all around is held along a corridor by this many returns that face that way,
# and in yaw by returns at this range.
MIN_FACING_POINT_COUNT = 15
YAW_LEVER_ARM_M = 10.0
_MIN_POINT_COUNT = 300


def subsample_points(points: Floats, is_usable: Bools, max_count: int = 3000) -> Floats:
    """Return the `points` selected by `is_usable`, deterministically sampled to `max_count`."""
    indices = np.flatnonzero(is_usable)
    if len(indices) > max_count:
        indices = np.random.default_rng(0).choice(indices, max_count)
    return points[indices]


def register_points(
    source_points: Floats, target_points: Floats, initial_transforms: Sequence[Floats]
) -> Floats:
    """Return `target_from_source` after a pose jump.

    Scores each of `initial_transforms`, then its ICP refinement. A later transform replaces the
    best only if it scores over 0.03 higher. With too few points, returns the first.
    """
    if min(len(source_points), len(target_points)) < _MIN_POINT_COUNT:
        return initial_transforms[0]
    problem = _IcpProblem(source_points, target_points)
    best_transform, best_score = initial_transforms[0], -1.0
    for transform in (
        *initial_transforms,
        *(
            problem.refine_transform(initial, (0.6, 0.25, INLIER_DISTANCE_M))
            for initial in initial_transforms
        ),
    ):
        if (
            score := (1 - problem.compute_residuals(transform)[0] / INLIER_DISTANCE_M).sum()
            / len(problem.source_points)
        ) > best_score + 0.03:
            best_transform, best_score = transform, score
    return best_transform


def correct_drift(
    source_points: Floats, target_points: Floats, initial_transform: Floats, *, is_directional: bool
) -> tuple[Floats, float | None]:
    """Return `target_from_source` and the residual standard deviation in meters.

    The transform is `initial_transform` unless ICP finds a small correction in translation and
    yaw that reduces the mean residual enough. The deviation is None if there are too few points or
    under 40% inliers.
    """
    if min(len(source_points), len(target_points)) < _MIN_POINT_COUNT:
        return initial_transform, None
    problem = _IcpProblem(source_points, target_points)
    initial_residuals, normals = problem.compute_residuals(initial_transform)
    if len(initial_residuals) < 0.4 * len(problem.source_points):
        return initial_transform, None
    refined = problem.refine_transform(initial_transform, (INLIER_DISTANCE_M,))
    # Odometry knows the direction of gravity, so keep only the yaw, about the points' centroid.
    rotation = refined[:3, :3] @ initial_transform[:3, :3].T
    centroid = source_points.mean(axis=0)
    target_centroid = transform_points(refined, centroid)
    yaw = math.atan2(rotation[1, 0], rotation[0, 0])
    refined = create_pose((0, 0, 0), yaw=yaw) @ initial_transform
    refined[:3, 3] += target_centroid - transform_points(refined, centroid)
    # Discard the translation along unconstrained directions, such as the axis of a corridor.
    eigenvalues, eigenvectors = np.linalg.eigh(normals.T @ normals / len(normals))
    facing_counts = (np.abs(normals @ eigenvectors) > 0.9).sum(axis=0) * (not is_directional)
    is_degenerate = (eigenvalues < 0.03) & (facing_counts < MIN_FACING_POINT_COUNT)
    degenerate_axes = eigenvectors[:, is_degenerate]
    refined[:3, 3] -= (
        degenerate_axes @ degenerate_axes.T @ (refined[:3, 3] - initial_transform[:3, 3])
    )
    mean_displacement = np.linalg.norm(
        transform_points(refined, problem.source_points)
        - transform_points(initial_transform, problem.source_points),
        axis=1,
    ).mean()
    yaw_displacement = 0 if is_directional else abs(yaw) * YAW_LEVER_ARM_M
    if (
        max(mean_displacement, yaw_displacement) > DRIFT_TOLERANCE_M
        and mean_displacement < INLIER_DISTANCE_M
        and (refined_residuals := problem.compute_residuals(refined)[0]).mean()
        < (MAX_DIRECTIONAL_RESIDUAL_RATIO if is_directional else MAX_RESIDUAL_RATIO)
        * initial_residuals.mean()
    ):
        return refined, 1.48 * float(np.median(refined_residuals))
    return initial_transform, 1.48 * float(np.median(initial_residuals))


class _IcpProblem:
    """A source cloud and a downsampled target cloud with normals."""

    def __init__(self, source_points: Floats, target_points: Floats) -> None:
        import open3d as o3d  # deferred, because the import is slow

        def create_cloud(xyz: Floats) -> Any:
            return o3d.geometry.PointCloud(o3d.utility.Vector3dVector(xyz))

        self.source_points, self._source_cloud = source_points, create_cloud(source_points)
        self._icp = o3d.pipelines.registration
        self._target_cloud = create_cloud(compute_voxel_means(target_points, 0.08))
        self._target_cloud.estimate_normals(o3d.geometry.KDTreeSearchParamKNN(12))

    def refine_transform(self, transform: Floats, max_distances: Sequence[float]) -> Floats:
        """Return `transform` after one ICP run per correspondence distance in `max_distances`."""
        for max_distance in max_distances:
            estimator = self._icp.TransformationEstimationPointToPlane(
                self._icp.TukeyLoss(max_distance / 2)
            )
            result = self._icp.registration_icp(
                self._source_cloud, self._target_cloud, max_distance, transform, estimator
            )
            transform = result.transformation
        # Rounding keeps replays deterministic, since the threads' summation order varies.
        return np.round(transform, 7)

    def compute_residuals(self, transform: Floats) -> tuple[Floats, Floats]:
        """Return the point-to-plane distance and target normal of each inlier under `transform`."""
        result = self._icp.evaluate_registration(
            self._source_cloud, self._target_cloud, INLIER_DISTANCE_M, transform
        )
        correspondences = np.asarray(result.correspondence_set).reshape(-1, 2)
        source_indices, target_indices = correspondences[np.argsort(correspondences[:, 0])].T
        normals = np.asarray(self._target_cloud.normals)[target_indices]
        offsets = (
            transform_points(transform, self.source_points[source_indices])
            - np.asarray(self._target_cloud.points)[target_indices]
        )
        return np.abs((offsets * normals).sum(axis=1)), normals
