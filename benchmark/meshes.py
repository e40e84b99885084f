"""Textured triangle meshes, and procedural primitives and textures."""

from dataclasses import dataclass, replace

import numpy as np
import trimesh

from xiao_hei_vln.geometry.arrays import Floats, Pixels
from xiao_hei_vln.geometry.boxes import rotate_about_z

Color = tuple[float, float, float]


@dataclass(frozen=True, eq=False)
class TexturedMesh:
    """Triangles of one material. Arrays are triangles x 3 vertices x coordinates."""

    triangles: Floats
    normals: Floats
    uv: Floats
    texture: Pixels  # RGBA; one pixel for a solid color
    is_emissive: bool = False

    def apply_pose(self, position: Floats, yaw: float) -> "TexturedMesh":
        """Return a copy rotated by `yaw` about the z axis, then translated by `position`."""
        triangles = rotate_about_z(self.triangles, yaw) + position
        return replace(self, triangles=triangles, normals=rotate_about_z(self.normals, yaw))


def make_solid_texture(color: Color) -> Pixels:
    """Return an opaque 1 x 1 RGBA texture of `color`."""
    return np.array([[[*color, 255]]], np.uint8)


def make_opaque_texture(rgb: Pixels) -> Pixels:
    """Return `rgb`, clipped to 0-255, as an opaque RGBA texture."""
    return np.dstack([np.clip(rgb, 0, 255), np.full(rgb.shape[:2], 255)]).astype(np.uint8)


def make_cuboid(
    min_corner: Floats, max_corner: Floats, texture: Pixels, *, tile_size: float | None = None
) -> TexturedMesh:
    """Return an axis-aligned cuboid from `min_corner` to `max_corner`.

    `texture` repeats every `tile_size` meters or, if that is None, covers each face once.
    """
    mesh = trimesh.creation.box(bounds=[min_corner, max_corner])
    triangles, normals = np.array(mesh.triangles), np.array(mesh.face_normals)
    texture_coordinates = (triangles - min_corner) / (tile_size or (max_corner - min_corner))
    in_plane_axes = np.array([[1, 2], [0, 2], [0, 1]])[np.abs(normals).argmax(axis=1)]
    uv = np.take_along_axis(texture_coordinates, in_plane_axes[:, None, :], axis=2)
    return TexturedMesh(triangles, np.repeat(normals[:, None], 3, axis=1), uv, texture)


def make_floor_texture(rng: np.random.Generator) -> Pixels:
    """Return a random texture of staggered planks for a 2 m x 2 m tile."""
    rows = []
    for _ in range(14):
        shade = np.repeat(rng.uniform(0.85, 1.1, 2), 252) + rng.normal(0, 0.03, (36, 1))
        shade[0] = shade[:, ::252] = 0.65
        rows.append(np.roll(shade, rng.integers(504), axis=1))
    wood_color = np.array([176, 146, 112]) * rng.uniform(0.7, 1.1) + rng.uniform(-8, 8, 3)
    return make_opaque_texture(np.vstack(rows)[..., None] * wood_color)
