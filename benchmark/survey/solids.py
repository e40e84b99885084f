"""Geometric primitives, as arrays of N triangles x 3 vertices x 3 coordinates."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from xiao_hei_vln.geometry.arrays import Floats
from xiao_hei_vln.geometry.boxes import Box, Vector, rotate_about_z


def triangulate_grid(grid: Floats) -> Floats:
    """Return two triangles for each cell of `grid` (rows x columns x 3)."""
    a, b, c, d = grid[:-1, :-1], grid[1:, :-1], grid[1:, 1:], grid[:-1, 1:]
    return np.stack([a, b, c, a, c, d], axis=2).reshape(-1, 3, 3)


def make_tube(path: Floats | Sequence[ArrayLike], radii: ArrayLike) -> Floats:
    """Return a 12-sided tube along `path` (N x 3), capped at the last point.

    `radii` is a scalar, one value per path point (N x 1), or one per point and side (N x 12).
    """
    path = np.asarray(path, float)
    axis = (path[-1] - path[0]) / np.linalg.norm(path[-1] - path[0])
    u, v = np.linalg.svd(axis[None])[2][1:]
    angles = np.arange(12)[:, None] * np.pi / 6
    rings = path[:, None] + np.asarray(radii)[..., None] * (np.cos(angles) * u + np.sin(angles) * v)
    rings = np.concatenate([rings, np.repeat(path[-1:, None], 12, axis=1)])
    return triangulate_grid(np.concatenate([rings, rings[:, :1]], axis=1))


def make_block(center: Vector, size: Vector, yaw: float = 0.0) -> Floats:
    """Return the 12 triangles of an upright box."""
    faces = [[0, 1, 2, 3], [4, 5, 6, 7], [0, 1, 4, 5], [2, 3, 6, 7], [0, 2, 4, 6], [1, 3, 5, 7]]
    corners = Box(center, size, yaw).compute_corners()
    return np.concatenate([triangulate_grid(corners[face].reshape(2, 2, 3)) for face in faces])


def make_plate(center: Vector, radius: float, side_count: int, yaw: float) -> Floats:
    """Return a vertical regular polygon whose normal points along `yaw`."""
    angles = (np.arange(side_count + 1) + 0.5) * 2 * np.pi / side_count
    rim = radius * np.column_stack([0 * angles, np.sin(angles), -np.cos(angles)])
    return rotate_about_z(np.stack([0 * rim[1:], rim[:-1], rim[1:]], axis=1), yaw) + np.array(
        center
    )


def make_leaves(rng: np.random.Generator, centers: Floats, size: float) -> Floats:
    """Return one random triangle of about `size` meters at each of `centers` (N x 3)."""
    return centers[:, None] + rng.normal(0, size / 2, (len(centers), 3, 3))


def sample_unit_ball(rng: np.random.Generator, count: int, inner_radius: float = 0.0) -> Floats:
    """Return `count` points distributed uniformly between radii `inner_radius` and 1."""
    directions = rng.normal(size=(count, 3))
    radii = rng.uniform(inner_radius**3, 1, (count, 1)) ** (1 / 3)
    return directions / np.linalg.norm(directions, axis=1, keepdims=True) * radii
