"""Seeded procedural models of the objects that the furniture library lacks."""

from dataclasses import replace

import cv2
import numpy as np
import trimesh
from numpy.random import Generator

from benchmark.furniture import MeshModel
from benchmark.meshes import TexturedMesh, make_cuboid, make_opaque_texture, make_solid_texture
from xiao_hei_vln.geometry.arrays import Floats, Pixels


def _sample_color(rng: Generator) -> tuple[int, int, int]:
    hsv = np.array([[[rng.integers(180), rng.integers(40, 210), rng.integers(90, 235)]]], np.uint8)
    red, green, blue = cv2.cvtColor(hsv, cv2.COLOR_HSV2RGB)[0, 0].tolist()
    return red, green, blue


def _make_slab(
    size: tuple[float, float, float], texture: Pixels, base_center: Floats | float = 0
) -> TexturedMesh:
    min_corner = np.array([-size[0] / 2, -size[1] / 2, 0]) + base_center
    return make_cuboid(min_corner, min_corner + size, texture)


def _assemble_model(meshes: list[TexturedMesh]) -> MeshModel:
    vertices = np.concatenate([mesh.triangles.reshape(-1, 3) for mesh in meshes])
    min_corner, max_corner = vertices.min(axis=0), vertices.max(axis=0)
    base_center = np.array([*(min_corner + max_corner)[:2] / 2, min_corner[2]])
    return MeshModel([mesh.apply_pose(-base_center, 0) for mesh in meshes], max_corner - min_corner)


def _make_smooth_mesh(mesh: trimesh.Trimesh, texture: Pixels) -> TexturedMesh:
    uv = (mesh.triangles - mesh.bounds[0])[..., ::2] / mesh.extents[::2]
    return TexturedMesh(np.array(mesh.triangles), mesh.vertex_normals[mesh.faces], uv, texture)


def _draw_landscape(
    rng: Generator, sky_color: tuple[int, int, int], land_color: tuple[int, int, int]
) -> Pixels:
    rows = np.arange(128)[:, None, None]
    image = np.broadcast_to(
        sky_color + (250 - np.array(sky_color)) * rows / 110, (128, 128, 3)
    ).copy()
    cv2.circle(
        image, (int(rng.integers(20, 108)), int(rng.integers(15, 45))), 9, (255, 245, 200), -1
    )
    for ridge_index in range(4):
        skyline = 58 + 16 * ridge_index + np.cumsum(rng.normal(0, 1.2, 128))
        ground = np.array(land_color) * (1.25 - 0.2 * ridge_index) + rng.normal(0, 7, (128, 128, 1))
        image = np.where(rows > skyline[:, None], ground, image)
    return image


def make_picture(rng: Generator) -> MeshModel:
    """Return a framed picture of a random landscape, overlaid with ellipses half of the time."""
    image = _draw_landscape(rng, _sample_color(rng), _sample_color(rng))
    if rng.random() < 0.5:
        for x, y, a, b in rng.integers((0, 0, 6, 6), (128, 128, 45, 45), (14, 4)).tolist():
            cv2.ellipse(image, (x, y), (a, b), 3 * x, 0, 360, _sample_color(rng), -1)
    image = np.pad(image, [(int(rng.choice([1, 14])),) * 2] * 2 + [(0, 0)], constant_values=245)
    width, height = rng.uniform(0.35, 0.6), rng.uniform(0.4, 0.65)
    frame_texture = make_solid_texture(
        [(30, 28, 28), (120, 82, 50), (235, 235, 230)][rng.integers(3)]
    )
    canvas = _make_slab(
        (width - 0.05, 0.004, height - 0.05),
        make_opaque_texture(image),
        np.array([0, -0.014, 0.025]),
    )
    return _assemble_model([_make_slab((width, 0.028, height), frame_texture), canvas])


def make_window(rng: Generator) -> MeshModel:
    """Return a four-pane window that shows an emissive landscape."""
    width, height = rng.uniform(0.9, 1.4), rng.uniform(1.1, 1.4)
    pane_texture = make_opaque_texture(_draw_landscape(rng, (110, 160, 230), (95, 135, 80)))
    meshes, frame_texture = (
        [replace(_make_slab((width, 0.01, height), pane_texture), is_emissive=True)],
        make_solid_texture((240, 240, 240)),
    )
    for fraction in (0, 0.5, 1):
        meshes.append(
            _make_slab(
                (0.06, 0.06, height), frame_texture, np.array([(fraction - 0.5) * width, -0.025, 0])
            )
        )
        meshes.append(
            _make_slab(
                (width + 0.06, 0.05, 0.05), frame_texture, np.array([0, -0.02, fraction * height])
            )
        )
    return _assemble_model(meshes)


def make_pillow(rng: Generator) -> MeshModel:
    """Return a solid or striped pillow, tilted back by 0.35 rad."""
    mesh = trimesh.creation.box((2, 2, 2)).subdivide().subdivide().subdivide().subdivide()
    x, y, z = mesh.vertices.T
    thickness = ((1 - x**2) * (1 - z**2)).clip(0) ** 0.4 + 0.03
    deformed_vertices = np.column_stack(
        [x * (0.92 + 0.08 * z**2), y * thickness, z * (0.92 + 0.08 * x**2)]
    )
    mesh.vertices = deformed_vertices * (rng.uniform(0.2, 0.24), 0.075, rng.uniform(0.18, 0.21))
    mesh.apply_transform(trimesh.transformations.rotation_matrix(-0.35, (1, 0, 0)))
    fabric_rgb = np.array(_sample_color(rng)) + rng.normal(0, 5, (64, 64, 1))
    if rng.random() < 0.4:
        fabric_rgb[:, np.arange(64) % 10 < 3] = 230
    return _assemble_model([_make_smooth_mesh(mesh, make_opaque_texture(fabric_rgb))])


def make_carpet(rng: Generator) -> MeshModel:
    """Return a rectangular carpet with a diamond pattern and a border."""
    colors = [np.array(_sample_color(rng)) * 0.7 + 40 for _ in range(3)]
    v, u = np.abs(np.mgrid[-96:96, -128:128])
    pattern = np.where(((u + v) // int(rng.integers(8, 22)) % 3 == 0)[..., None], *colors[:2])
    pattern[(u > 112) | (v > 80)] = colors[2]
    size = (rng.uniform(1.8, 2.4), rng.uniform(1.3, 1.6), 0.015)
    return _assemble_model(
        [_make_slab(size, make_opaque_texture(pattern + rng.normal(0, 9, (192, 256, 1))))]
    )


def make_book(rng: Generator) -> MeshModel:
    """Return a book lying flat, with its spine facing -y."""
    length, width, thickness = (
        rng.uniform(0.21, 0.28),
        rng.uniform(0.15, 0.2),
        rng.uniform(0.03, 0.06),
    )
    cover = np.full((64, 128, 3), _sample_color(rng), np.uint8)
    title = "".join(rng.choice(list("AEIORSTLNM"), 6))
    cv2.putText(cover, title, (14, 42), cv2.FONT_HERSHEY_SIMPLEX, 0.9, (245, 235, 200), 2)
    pages_size = (length + 0.002, width - 0.004, thickness - 0.008)
    pages_mesh = _make_slab(
        pages_size, make_solid_texture((240, 234, 215)), np.array([0, 0.003, 0.004])
    )
    return _assemble_model(
        [_make_slab((length, width, thickness), make_opaque_texture(cover)), pages_mesh]
    )


def make_recessed_light(rng: Generator) -> MeshModel:
    """Return a ring with an emissive disk inside it."""
    radius, gray_level = rng.uniform(0.06, 0.09), int(rng.integers(60, 170))
    ring = trimesh.creation.annulus(0.72 * radius, radius, 0.016)
    bulb = _make_smooth_mesh(
        trimesh.creation.cylinder(0.72 * radius, 0.008), make_solid_texture((255, 252, 235))
    )
    return _assemble_model(
        [
            _make_smooth_mesh(ring, make_solid_texture((gray_level,) * 3)),
            replace(bulb, is_emissive=True),
        ]
    )


def make_wall_shelf(rng: Generator) -> MeshModel:
    """Return a wooden board 0.9-1.2 m long and 0.26 m deep."""
    wood_rgb = np.array([150, 108, 70]) * rng.uniform(0.5, 1.2) + rng.normal(0, 6, (32, 1, 1))
    return _assemble_model(
        [_make_slab((rng.uniform(0.9, 1.2), 0.26, 0.04), make_opaque_texture(wood_rgb))]
    )
