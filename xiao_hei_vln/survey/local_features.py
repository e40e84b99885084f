"""Principal component analysis of each voxel's k nearest neighbors, which adapts to density."""

from dataclasses import dataclass

import numpy as np
from numba import njit

from xiao_hei_vln.geometry.arrays import Bools, Floats, Ints
from xiao_hei_vln.geometry.voxels import find_root
from xiao_hei_vln.survey.nearest_neighbors import NEIGHBOR_COUNT, find_nearest_neighbors


@dataclass(frozen=True, eq=False)
class LocalFeatures:
    """The neighbor graph and neighborhood shape of a voxel cloud, with one row per voxel."""

    neighbor_indices: Ints  # nearest first, including the voxel itself, which also pads the row
    neighbor_distances: Floats  # clamped to `MAX_NEIGHBOR_DISTANCE_M`
    principal_deviations: Floats  # standard deviations, ascending: thickness, width, length
    normals: Floats

    @classmethod
    def from_centers(cls, centers: Floats) -> "LocalFeatures":
        """Compute the features of the voxels at `centers` (N x 3, meters)."""
        neighbor_indices, distances = find_nearest_neighbors(centers)
        return cls(neighbor_indices, distances, *_compute_pca(centers, neighbor_indices))

    @property
    def surface_areas(self) -> Floats:
        """The area in square meters that each voxel represents, assuming it is on a surface."""
        return np.pi * self.neighbor_distances[:, -1].astype(float) ** 2 / NEIGHBOR_COUNT

    def average_neighbors(self, values: Floats) -> Floats:
        """Return the mean of the per-voxel `values` over each voxel's neighbors."""
        return self.diffuse_values(values, 1)

    def diffuse_values(self, values: Floats, step_count: int) -> Floats:
        """Return the per-voxel `values` after averaging them over neighbors `step_count` times."""
        values = np.ascontiguousarray(values, np.float32)
        for _ in range(step_count):
            values = _average_neighbors(values, self.neighbor_indices)
        return values

    def label_components(self, voxel_indices: Ints, is_linked: Bools) -> Ints:
        """Return a connected-component label for every voxel.

        `is_linked[i, k]` connects voxel `voxel_indices[i]` to its k-th neighbor.
        """
        return _label_components(self.neighbor_indices, voxel_indices, is_linked)


@njit(cache=True, nogil=True)
def _label_components(neighbor_indices: Ints, voxel_indices: Ints, is_linked: Bools) -> Ints:
    parents = np.arange(len(neighbor_indices))
    for row, n in enumerate(voxel_indices):
        for k in range(NEIGHBOR_COUNT):
            if is_linked[row, k]:
                root, neighbor_root = (
                    find_root(parents, n),
                    find_root(parents, np.int64(neighbor_indices[n, k])),
                )
                parents[max(root, neighbor_root)] = min(root, neighbor_root)
    for n in range(len(parents)):
        parents[n] = parents[parents[n]]
    return parents


@njit(cache=True, nogil=True)
def _compute_pca(centers: Floats, neighbor_indices: Ints) -> tuple[Floats, Floats]:
    """Return each neighborhood's principal standard deviations and unit normal.

    The closed-form 3 x 3 eigendecomposition is much faster than `np.linalg.eigh`.
    """
    deviations, normals = (
        np.empty((len(centers), 3), np.float32),
        np.empty((len(centers), 3), np.float32),
    )
    for n in range(len(centers)):
        mean_x = mean_y = mean_z = xx = yy = zz = xy = xz = yz = 0.0
        for j in neighbor_indices[n]:
            mean_x += centers[j, 0] * (1 / NEIGHBOR_COUNT)
            mean_y += centers[j, 1] * (1 / NEIGHBOR_COUNT)
            mean_z += centers[j, 2] * (1 / NEIGHBOR_COUNT)
        for j in neighbor_indices[n]:
            x, y, z = centers[j, 0] - mean_x, centers[j, 1] - mean_y, centers[j, 2] - mean_z
            xx, yy, zz = xx + x * x, yy + y * y, zz + z * z
            xy, xz, yz = xy + x * y, xz + x * z, yz + y * z
        mean_eigenvalue = (xx + yy + zz) / 3
        a, b, c = xx - mean_eigenvalue, yy - mean_eigenvalue, zz - mean_eigenvalue
        scale = np.sqrt((a * a + b * b + c * c) / 6 + (xy * xy + xz * xz + yz * yz) / 3) + 1e-12
        determinant = a * b * c + 2 * xy * xz * yz - a * yz * yz - b * xz * xz - c * xy * xy
        angle = np.arccos(min(max(determinant / (2 * scale**3), -1.0), 1.0)) / 3
        max_root, min_root = 2 * scale * np.cos(angle), 2 * scale * np.cos(angle + 2 * np.pi / 3)
        for k, root in enumerate((min_root, -min_root - max_root, max_root)):
            deviations[n, k] = np.sqrt(max((mean_eigenvalue + root) / NEIGHBOR_COUNT, 1e-8))
        # Every row of the adjugate is parallel to the normal; the longest is the most accurate.
        a, b, c, max_norm = a - min_root, b - min_root, c - min_root, -1.0
        u, v, w = xz * yz - xy * c, xy * yz - xz * b, xy * xz - yz * a
        for x, y, z in ((b * c - yz * yz, u, v), (u, a * c - xz * xz, w), (v, w, a * b - xy * xy)):
            norm = np.sqrt(x * x + y * y + z * z) + 1e-30
            if norm > max_norm:
                max_norm = norm
                normals[n, 0], normals[n, 1], normals[n, 2] = x / norm, y / norm, z / norm
    return deviations, normals


@njit(cache=True, nogil=True)
def _average_neighbors(values: Floats, neighbor_indices: Ints) -> Floats:
    means = np.empty_like(values)
    for n in range(len(values)):
        total = np.float32(0)
        for k in range(NEIGHBOR_COUNT):
            total += values[neighbor_indices[n, k]]
        means[n] = total / np.float32(NEIGHBOR_COUNT)
    return means
