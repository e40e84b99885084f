"""Perspective projections (cube faces) of a camera image, used as detector inputs."""

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from xiao_hei_vln.geometry.arrays import Bools, Floats, Pixels
from xiao_hei_vln.geometry.cameras import (
    Camera,
    Panorama,
    Pinhole,
    compute_pixel_centers,
    is_in_image,
)
from xiao_hei_vln.geometry.transforms import create_pose
from xiao_hei_vln.vision.device_arrays import (
    Array,
    Device,
    get_device,
    get_namespace,
    move_to_device,
    remap_image,
)

FACE_CAMERA = Pinhole.create_square(640, math.radians(100))
_SIDE_FACE_MAX_ELEVATION_RADIANS = math.radians(46)  # approximate mean over the four side faces
_GRID_FRACTIONS = np.linspace(0, 1, 17)


@dataclass(frozen=True, eq=False)
class CubeFace:
    """A virtual pinhole `camera` that covers part of the image of `source_camera`."""

    source_camera: Camera
    camera: Camera
    source_from_face: Floats  # 3 x 3 rotation
    coverage_mask: Bools  # source pixels that this face covers
    remap_tables: tuple[Pixels, Pixels] | None  # source x and y; None if the face is the source

    @property
    def is_ceiling(self) -> bool:
        """Whether the optical axis points upward."""
        return bool(self.source_from_face[2, 0] > 0.5)

    def has_roi_overlap(self, roi_mask: Bools | None) -> bool:
        """Return whether this face covers any pixel of `roi_mask` (None selects all pixels)."""
        return roi_mask is None or bool((roi_mask & self.coverage_mask).any())

    def render_image(self, rgb: Array) -> Array:
        """Resample the source image `rgb` into this face, on the device of `rgb`."""
        if self.remap_tables is None:
            return rgb
        padded = get_namespace(rgb).concatenate([rgb[:, -1:], rgb, rgb[:, :1]], axis=1)
        return remap_image(padded, _get_remap_tables(self, get_device(rgb)), border_value=128)

    def project_box_to_source(self, corners: tuple[float, ...]) -> Floats:
        """Return the source-image bounding box of `corners` (left, top, right, bottom).

        The right edge exceeds the image width if the box crosses a panorama's wraparound.
        """
        if self.remap_tables is None:
            return np.array(corners)
        low, high = np.reshape(corners, (2, 2))
        grid = low + np.stack(np.meshgrid(_GRID_FRACTIONS, _GRID_FRACTIONS), axis=-1).reshape(
            -1, 2
        ) * (high - low)
        u, v = self.source_camera.project_points(
            self.camera.unproject_pixels(grid) @ self.source_from_face.T
        ).T
        width = self.source_camera.width
        center_u = u[len(u) // 2]
        u = center_u + (u - center_u + width / 2) % width - width / 2
        u += width * (u.min() < 0)
        v = v.clip(0, self.source_camera.height)
        return np.array([u.min(), v.min(), u.max(), v.max()])


@lru_cache(maxsize=8)
def get_cube_faces(camera: Camera) -> tuple[CubeFace, ...]:
    """Return a pinhole camera's single face, or a panorama's four side faces.

    A panorama also gets a ceiling face if its vertical field of view exceeds the side faces'.
    """
    if isinstance(camera, Pinhole):
        coverage_mask = np.ones((camera.height, camera.width), bool)
        return (CubeFace(camera, camera, np.eye(3), coverage_mask, None),)
    orientations = [(quadrant * math.pi / 2, 0.0) for quadrant in range(4)]
    if camera.height / 2 / camera.focal_length > _SIDE_FACE_MAX_ELEVATION_RADIANS:
        orientations.append((0.0, -math.pi / 2))
    rays = camera.unproject_pixels(compute_pixel_centers(camera))
    return tuple(_create_face(camera, rays, yaw, pitch) for yaw, pitch in orientations)


@lru_cache(maxsize=40)
def _get_remap_tables(face: CubeFace, device: Device) -> tuple[Array, Array]:
    assert face.remap_tables
    x, y = face.remap_tables
    return move_to_device(x, device), move_to_device(y, device)


def _create_face(panorama: Panorama, rays: Floats, yaw: float, pitch: float) -> CubeFace:
    rotation = create_pose((0, 0, 0), yaw=yaw, pitch=pitch)[:3, :3]
    pixels = panorama.project_points(
        FACE_CAMERA.unproject_pixels(compute_pixel_centers(FACE_CAMERA)) @ rotation.T
    ).astype(np.float32)
    # Subtract 0.5 for OpenCV's pixel convention; add one column for the wraparound padding.
    remap_tables = (pixels[..., 0] + 0.5, pixels[..., 1] - 0.5)
    return CubeFace(
        panorama,
        FACE_CAMERA,
        rotation,
        is_in_image(FACE_CAMERA, FACE_CAMERA.project_points(rays @ rotation)),
        remap_tables,
    )
