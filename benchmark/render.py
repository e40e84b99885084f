"""Simulates a camera and a lidar by ray casting."""

import math
from collections.abc import Sequence

import cv2
import numpy as np
import open3d as o3d

from benchmark.meshes import TexturedMesh
from xiao_hei_vln.geometry.arrays import Floats, Ints, Pixels
from xiao_hei_vln.geometry.boxes import Vector
from xiao_hei_vln.geometry.cameras import Camera, compute_pixel_centers

SKY_COLOR = (170, 200, 235)


def sample_banded_beams(rng: np.random.Generator) -> Floats:
    """Return the challenge simulator's scan: 10,602 unit directions in bands 2 degrees apart."""
    azimuth, elevation = np.meshgrid((np.arange(342) + rng.random()) / 342, np.arange(-11, 50, 2))
    return _compute_directions(math.tau * azimuth.ravel(), np.radians(elevation.ravel()))


def sample_mid360_beams(rng: np.random.Generator) -> Floats:
    """Return a Livox Mid-360 scan: 20,000 non-repeating directions, elevation -7 to 52 degrees."""
    phases = np.arange(20_000) + rng.uniform(0, 1e6)
    elevation = np.radians(-7 + 59 * np.abs(2 * (phases / 93.137 % 1) - 1))
    return _compute_directions(math.tau * phases / 1103.71, elevation)


def _compute_directions(azimuth: Floats, elevation: Floats) -> Floats:
    return np.stack(
        [
            np.cos(elevation) * np.cos(azimuth),
            np.cos(elevation) * np.sin(azimuth),
            np.sin(elevation),
        ],
        axis=-1,
    )


def _compute_rays(world_from_camera: Floats, camera: Camera) -> tuple[Floats, Floats]:
    """Return the camera's position and the direction of each pixel, in the world frame."""
    rays = camera.unproject_pixels(compute_pixel_centers(camera)).reshape(-1, 3)
    origin, rotation = world_from_camera[:3, 3], world_from_camera[:3, :3]
    return origin.astype(np.float32), (rays @ rotation.T).astype(np.float32)


class Renderer:
    """Casts rays against static meshes that are lit by point lights."""

    def __init__(self, meshes: Sequence[TexturedMesh], lights: Sequence[Vector]) -> None:
        self._lights = np.array(lights, np.float32)
        triangles = np.concatenate([mesh.triangles for mesh in meshes]).astype(np.float32)
        self._raycasting_scene = o3d.t.geometry.RaycastingScene()
        vertex_indices = np.arange(3 * len(triangles), dtype=np.uint32).reshape(-1, 3)
        self._raycasting_scene.add_triangles(triangles.reshape(-1, 3), vertex_indices)
        # Normals and texture coordinates share one array, so that one gather interpolates both.
        attributes = [np.concatenate([mesh.normals, mesh.uv], axis=-1) for mesh in meshes]
        self._vertex_attributes = np.nan_to_num(np.concatenate(attributes)).astype(np.float32)
        self._mesh_index_by_triangle = np.repeat(
            np.arange(len(meshes)), [len(mesh.triangles) for mesh in meshes]
        )
        self._is_emissive = np.array([mesh.is_emissive for mesh in meshes])
        self._texels = np.concatenate([mesh.texture.reshape(-1, 4) for mesh in meshes])
        self._texture_sizes = np.array([mesh.texture.shape[1::-1] for mesh in meshes])
        texel_counts = self._texture_sizes.prod(axis=1)
        self._texture_offsets = np.cumsum(texel_counts) - texel_counts

    def measure_ranges(self, world_from_sensor: Floats, beams: Floats) -> Floats:
        """Return the range in meters along each of `beams` (sensor frame), or inf if no hit."""
        return self._trace_rays(world_from_sensor[:3, 3], beams @ world_from_sensor[:3, :3].T)[0]

    def render_mesh_indices(self, world_from_camera: Floats, camera: Camera) -> Ints:
        """Return the index of the mesh that each pixel of `camera` shows, or -1 for none."""
        ranges, _, _, mesh_indices = self._trace_rays(*_compute_rays(world_from_camera, camera))
        return np.where(np.isfinite(ranges), mesh_indices, -1).reshape(camera.height, camera.width)

    def render_image(self, world_from_camera: Floats, camera: Camera) -> Pixels:
        """Return the RGB image that `camera` captures at the pose `world_from_camera`."""
        origin, rays = _compute_rays(world_from_camera, camera)
        ranges, normals, colors, mesh_indices = self._trace_rays(origin, rays)
        is_hit = np.isfinite(ranges)
        normals /= np.maximum(np.linalg.norm(normals, axis=1, keepdims=True), 1e-6)
        incidence_cosines = np.einsum("ij,ij->i", normals, rays)
        normals *= -np.sign(incidence_cosines)[:, None]
        points = origin + rays * np.where(is_hit, ranges, 0)[:, None] + 0.01 * normals
        illumination = (
            0.42 + 0.18 * np.abs(incidence_cosines) + 0.16 * np.maximum(-normals[:, 2], 0)
        )
        illumination += self._compute_direct_lighting(
            points, normals, (camera.height, camera.width)
        )
        illumination[self._is_emissive[mesh_indices]] = 1
        image = np.where(is_hit[:, None], colors[:, :3] * illumination[:, None] ** 0.8, SKY_COLOR)
        image = np.clip(image, 0, 255).astype(np.uint8).reshape(camera.height, camera.width, 3)
        return cv2.GaussianBlur(image, (3, 3), 0.55)  # simulated lens blur, for antialiasing

    def _compute_direct_lighting(
        self, points: Floats, normals: Floats, image_shape: tuple[int, int]
    ) -> Floats:
        """Return the diffuse illumination of `points` by the point lights, with soft shadows."""
        illumination = np.zeros(len(points), np.float32)
        for light_position in self._lights:
            to_light = light_position - points
            squared_distances = np.einsum("ij,ij->i", to_light, to_light)
            diffuse = np.maximum(np.einsum("ij,ij->i", to_light, normals), 0) / np.sqrt(
                squared_distances
            )
            # Shadows are blurred, so one shadow ray per 3 x 3 pixels is sufficient.
            rays = (
                np.hstack([points, to_light])
                .reshape(*image_shape, 6)[1::3, 1::3]
                .astype(np.float32)
            )
            visibility = 1 - self._raycasting_scene.test_occlusions(rays, tfar=0.97).numpy().astype(
                np.float32
            )
            visibility = cv2.resize(cv2.blur(visibility, (3, 3)), image_shape[::-1]).ravel()
            illumination += 0.5 * diffuse * visibility / (1 + squared_distances / 9)
        return illumination

    def _trace_rays(self, origin: Floats, rays: Floats) -> tuple[Floats, Floats, Pixels, Ints]:
        """Return the range, normal, color and mesh index of each ray's first opaque hit."""
        ranges = np.zeros(len(rays), np.float32)
        normals = np.zeros((len(rays), 3), np.float32)
        colors, mesh_indices = np.zeros((len(rays), 4), np.uint8), np.zeros(len(rays), int)
        active = np.arange(len(rays))
        for _ in range(4):  # continue through transparent texels, such as those of foliage
            ray_origins = origin + rays[active] * (ranges[active, None] + 1e-3)
            hits = self._raycasting_scene.cast_rays(
                np.hstack([ray_origins, rays[active]]).astype(np.float32)
            )
            ranges[active] += hits["t_hit"].numpy() + 1e-3
            is_hit = np.isfinite(ranges[active])
            triangle_indices = np.where(is_hit, hits["primitive_ids"].numpy(), 0)
            uv = hits["primitive_uvs"].numpy()
            weights = np.column_stack([1 - uv.sum(axis=1), uv])
            attributes = np.einsum("ij,ijk->ik", weights, self._vertex_attributes[triangle_indices])
            hit_meshes = self._mesh_index_by_triangle[triangle_indices]
            texture_sizes = self._texture_sizes[hit_meshes]
            texel = (
                np.floor(attributes[:, 3:] * np.array([1, -1]) * texture_sizes).astype(int)
                % texture_sizes
            )
            hit_colors = self._texels[
                self._texture_offsets[hit_meshes] + texel[:, 1] * texture_sizes[:, 0] + texel[:, 0]
            ]
            normals[active], colors[active], mesh_indices[active] = (
                attributes[:, :3],
                hit_colors,
                hit_meshes,
            )
            active = active[is_hit & (hit_colors[:, 3] < 128)]
            if not len(active):
                break
        return ranges, normals, colors, mesh_indices
