"""The seed reports' strategies for clustering a mask's points. Each returns one label per point."""

from collections.abc import Callable
from functools import partial

import numpy as np
import open3d as o3d

from xiao_hei_vln.geometry.arrays import Floats, Ints
from xiao_hei_vln.geometry.voxels import label_connected_components

Clustering = Callable[[Floats, Floats], Ints]  # (points, ranges) -> labels; -1 is noise
DBSCAN_RADIUS_M = 0.15  # the seed reports specify no radius for single link or DBSCAN


def assign_single_cluster(points: Floats, ranges: Floats) -> Ints:
    """Return label 0 for every point."""
    return np.zeros(len(points), int)


def cluster_by_range_gap(points: Floats, ranges: Floats) -> Ints:
    """Return cluster labels, splitting at each gap of over 0.3 m in the sorted `ranges`."""
    sorted_ranges = np.sort(ranges)
    return np.searchsorted(sorted_ranges[:-1][np.diff(sorted_ranges) > 0.3], ranges)


def cluster_by_dbscan(points: Floats, ranges: Floats, min_point_count: int = 4) -> Ints:
    """Return DBSCAN labels; `min_point_count=1` gives single-link clustering."""
    return np.array(_to_open3d_cloud(points).cluster_dbscan(DBSCAN_RADIUS_M, min_point_count))


def cluster_by_voxels(points: Floats, ranges: Floats, voxel_size: float = 0.10) -> Ints:
    """Return the labels of connected components on a grid of `voxel_size` meters."""
    return label_connected_components(points, voxel_size)


def cluster_after_plane_removal(points: Floats, ranges: Floats) -> Ints:
    """Label the largest RANSAC plane as noise, and cluster the other points by voxels.

    The plane is not removed if it has under 30% of `points` or leaves fewer than 10 to lift.
    """
    rng = np.random.default_rng(0)
    a, b, c = points[rng.integers(len(points), size=(3, 100))]
    normals = np.cross(b - a, c - a)
    lengths = np.linalg.norm(normals, axis=1)
    inliers_by_plane = np.abs(points @ normals.T - (a * normals).sum(axis=1)) < 0.02 * lengths
    is_inlier = inliers_by_plane[:, inliers_by_plane.sum(axis=0).argmax()]
    if is_inlier.mean() < 0.3 or (~is_inlier).sum() < 10:
        return cluster_by_voxels(points, ranges)
    labels = np.full(len(points), -1)
    labels[~is_inlier] = label_connected_components(points[~is_inlier], 0.10)
    return labels


def _to_open3d_cloud(points: Floats) -> o3d.geometry.PointCloud:
    return o3d.geometry.PointCloud(o3d.utility.Vector3dVector(points))


STRATEGIES: dict[str, Clustering] = {
    "none": assign_single_cluster,
    "range gap": cluster_by_range_gap,
    "single link": partial(cluster_by_dbscan, min_point_count=1),
    "DBSCAN": cluster_by_dbscan,
    "voxel components": cluster_by_voxels,
    "plane and voxel": cluster_after_plane_removal,
}
