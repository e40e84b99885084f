"""Triangle meshes of roadside objects, in meters, based at the origin with the road along x."""

import numpy as np

from benchmark.survey.solids import (
    make_block,
    make_leaves,
    make_plate,
    make_tube,
    sample_unit_ball,
    triangulate_grid,
)
from xiao_hei_vln.geometry.arrays import Floats

Rng = np.random.Generator


def make_tree(rng: Rng, height: float) -> Floats:
    """Return a tree of `height` meters: a conifer with probability 0.3, otherwise a broadleaf."""
    is_conifer, crown_radius = rng.random() < 0.3, height * rng.uniform(0.18, 0.28) + 0.5
    crown_base_z = max(height * rng.uniform(0.12, 0.35), 1.8)
    trunk_z = np.linspace(-0.3, 0.85 * height, 30)
    trunk_path = np.column_stack([trunk_z[:, None] * rng.normal(0, 0.025, 2), trunk_z])
    trunk_path[:, :2] += rng.normal(0, 0.008, (30, 2)).cumsum(axis=0)
    trunk_radii = height * rng.uniform(0.009, 0.018) * (1 - trunk_z[:, None] / height)
    meshes = [make_tube(trunk_path, trunk_radii * rng.normal(1, 0.05, (30, 12)))]
    cluster_count = int(3.5 * crown_radius * (height - crown_base_z))
    if is_conifer:
        height_fractions = 1 - np.sqrt(rng.random(cluster_count))
        cluster_xy = (
            sample_unit_ball(rng, cluster_count, 0.7)[:, :2] * 0.9 * (1 - height_fractions[:, None])
        )
        cluster_centers = np.column_stack([cluster_xy, height_fractions])
    else:
        cluster_centers = sample_unit_ball(rng, cluster_count, 0.5) * [1, 1, 0.5] + [0, 0, 0.5]
    cluster_centers = cluster_centers * [
        crown_radius,
        crown_radius,
        height - crown_base_z - 0.5,
    ] + [*trunk_path[15, :2], crown_base_z + 0.3]
    for cluster_center in cluster_centers[:12]:
        branch_origin = trunk_path[
            np.searchsorted(trunk_z, np.clip(cluster_center[2] - 2, crown_base_z, trunk_z[-1]))
        ]
        meshes.append(make_tube([branch_origin, cluster_center], [[0.004 * height], [0.01]]))
    leaf_centers = cluster_centers[:, None] + rng.normal(
        0, 0.3, (cluster_count, rng.integers(70, 160), 3)
    ) * [1, 1, 0.7]
    return np.concatenate([*meshes, make_leaves(rng, leaf_centers.reshape(-1, 3), 0.12)])


def make_shrub(rng: Rng) -> Floats:
    """Return an ellipsoid of leaves, 0.9-2.0 m high."""
    radius, height = rng.uniform(0.6, 1.4), rng.uniform(0.9, 2.0)
    leaf_centers = sample_unit_ball(rng, int(1800 * radius**2 * height)) * [
        radius,
        radius,
        height / 2,
    ]
    return make_leaves(rng, leaf_centers + np.array([0, 0, height / 2]), 0.07)


def make_hedge(rng: Rng, length: float) -> Floats:
    """Return a cuboid of leaves, `length` meters long and 1.5 m high."""
    leaf_centers = rng.uniform(
        [-length / 2, -0.25, 0.1], [length / 2, 1.2, 1.5], (int(1300 * length), 3)
    )
    return make_leaves(rng, leaf_centers, 0.07)


def make_grass(rng: Rng, blade_positions: Floats) -> Floats:
    """Return one triangular blade of grass at each of `blade_positions` (N x 3)."""
    blades = rng.normal(0, 0.012, (len(blade_positions), 3, 3))
    blades[:, 2] += rng.uniform([-0.1, -0.1, 0.1], [0.1, 0.1, 0.45], (len(blade_positions), 3))
    return blades + blade_positions[:, None]


def make_sign(rng: Rng) -> Floats:
    """Return a panel on two posts with probability 0.25, otherwise a plate on one post."""
    height, yaw = rng.uniform(2.2, 3.4), rng.normal(0, 0.15)
    if rng.random() < 0.25:
        half_spacing = rng.uniform(0.6, 1.0)
        posts = [
            make_tube([[0, y, -0.3], [0, y, height + 0.5]], 0.05)
            for y in (-half_spacing, half_spacing)
        ]
        return np.concatenate(
            [*posts, make_block((0.07, 0, height), (0.03, 2 * half_spacing + 0.6, 1.4))]
        )
    post = make_tube(
        [[0, 0, -0.3], [*rng.normal(0, 0.03, 2), height + 0.2]], rng.uniform(0.03, 0.045)
    )
    plate = make_plate(
        (0.06, 0, height), rng.uniform(0.35, 0.55), int(rng.choice([3, 4, 8, 20])), yaw
    )
    return np.concatenate([post, plate])


def make_pole(rng: Rng) -> Floats:
    """Return a street light with its arm toward -y, or a pole with no arm."""
    height, radius = rng.uniform(5, 12), rng.uniform(0.06, 0.14)
    top = np.array([*rng.normal(0, 0.005 * height, 2), height])
    meshes = [make_tube([[0, 0, -0.3], top], [[radius], [0.6 * radius]])]
    if rng.random() < 0.65:
        x, y, z = top + np.array([0, -rng.uniform(0.8, 2), 0.3])
        meshes += [make_tube([top, [x, y, z]], 0.035), make_block((x, y, z), (0.3, 0.6, 0.14))]
    return np.concatenate(meshes)


def make_delineator(rng: Rng) -> Floats:
    """Return a delineator post, 0.95-1.2 m high."""
    height = rng.uniform(0.95, 1.2)
    return make_block((0, 0, height / 2 - 0.1), (rng.uniform(0.04, 0.1), 0.12, height + 0.2))


def make_guardrail(length: float) -> Floats:
    """Return a W-beam of `length` meters that faces -y, with a post every 2 m."""
    profile = zip([0.04, -0.04, 0.04, -0.04, 0.04], np.linspace(0.44, 0.75, 5), strict=True)
    x_positions = np.linspace(-length / 2, length / 2, int(length))
    beam = triangulate_grid(np.array([[(x, y, z) for x in x_positions] for y, z in profile]))
    posts = [make_block((x, 0.1, 0.25), (0.06, 0.1, 0.9)) for x in x_positions[::2]]
    return np.concatenate([beam, *posts])


def make_billboard() -> Floats:
    """Return a ground-level billboard, 4 m long and 3.5 m high."""
    return make_block((0, 0, 1.7), (4, 0.25, 3.6))


def make_car() -> Floats:
    """Return a car made of two blocks, 4.3 m long."""
    return np.concatenate(
        [make_block((0, 0, 0.6), (4.3, 1.8, 0.7)), make_block((-0.2, 0, 1.2), (2.3, 1.6, 0.5))]
    )


def make_vehicle_smear(rng: Rng) -> Floats:
    """Return the artifact of a vehicle at the scanner's speed: slices repeated along the lane."""
    length, height = rng.uniform(10, 25), rng.uniform(1.4, 3)
    slice_xs = np.arange(-length / 2, length / 2, 0.3)
    return np.concatenate(
        [
            make_block((x, rng.normal(0, 0.02), 0.3 + height / 2), (0.2, 1.8, height))
            for x in slice_xs
        ]
    )


def make_vehicle_fragment(rng: Rng) -> Floats:
    """Return a floating fragment of a passing vehicle, which resembles a sign with no post."""
    height = rng.uniform(1.7, 2.2)
    return np.concatenate(
        [
            make_plate((0, 0, height + 0.5), 0.45, 4, 0),
            make_block((0, 0, height), (0.05, 0.08, 0.7)),
        ]
    )
