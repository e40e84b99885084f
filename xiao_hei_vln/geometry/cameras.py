"""Camera models. Axes are x forward, y left, z up; pixel (0, 0) spans coordinates 0 to 1."""

import math
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from xiao_hei_vln.geometry.arrays import Bools, Floats


@dataclass(frozen=True)
class Panorama:
    """A 360-degree equirectangular camera with square pixels and the horizon on the center row."""

    width: int
    height: int
    wraps_horizontally: ClassVar[bool] = True

    @property
    def focal_length(self) -> float:
        """The angular resolution in pixels per radian."""
        return self.width / math.tau

    def project_points(self, points: Floats) -> Floats:
        """Return the (u, v) pixel coordinates of camera-frame `points`."""
        x, y, z = points[..., 0], points[..., 1], points[..., 2]
        u = self.width / 2 - np.arctan2(y, x) * self.focal_length
        u = np.where(u < self.width, np.maximum(u, 0), 0)
        v = self.height / 2 - np.arctan2(z, np.sqrt(x * x + y * y)) * self.focal_length
        return np.stack([u, v], axis=-1)

    def unproject_pixels(self, pixels: Floats) -> Floats:
        """Return the camera-frame unit ray through each (u, v) of `pixels`."""
        yaw = (self.width / 2 - pixels[..., 0]) / self.focal_length
        elevation = (self.height / 2 - pixels[..., 1]) / self.focal_length
        return np.stack(
            [np.cos(elevation) * np.cos(yaw), np.cos(elevation) * np.sin(yaw), np.sin(elevation)],
            axis=-1,
        )

    def compute_pixels_per_radian(self, pixels: Floats) -> Floats:
        """Return the horizontal and vertical pixels per radian at each of `pixels` (N x 2)."""
        cos_elevation = np.cos((self.height / 2 - pixels[:, 1]) / self.focal_length)
        return self.focal_length / np.stack(
            [np.maximum(cos_elevation, 0.1), np.ones_like(cos_elevation)], axis=-1
        )


@dataclass(frozen=True)
class Pinhole:
    """An undistorted perspective camera."""

    width: int
    height: int
    fx: float
    fy: float
    cx: float
    cy: float
    wraps_horizontally: ClassVar[bool] = False

    @classmethod
    def create_square(cls, size: int, fov: float) -> "Pinhole":
        """Return a centered camera of `size` x `size` pixels with field of view `fov` radians."""
        focal_length = size / 2 / math.tan(fov / 2)
        return cls(size, size, focal_length, focal_length, size / 2, size / 2)

    @property
    def focal_length(self) -> float:
        """The horizontal focal length in pixels."""
        return self.fx

    def project_points(self, points: Floats) -> Floats:
        """Return the (u, v) of camera-frame `points`; those with x <= 0 map outside the image."""
        x, y, z = points[..., 0], points[..., 1], points[..., 2]
        depth = np.maximum(x, 1e-6)
        u = np.where(x > 1e-6, self.cx - self.fx * y / depth, -1e6)
        return np.stack([u, self.cy - self.fy * z / depth], axis=-1)

    def unproject_pixels(self, pixels: Floats) -> Floats:
        """Return the camera-frame unit ray through each (u, v) of `pixels`."""
        y, z = (self.cx - pixels[..., 0]) / self.fx, (self.cy - pixels[..., 1]) / self.fy
        rays = np.stack([np.ones_like(y), y, z], axis=-1)
        unit_rays: Floats = rays / np.linalg.norm(rays, axis=-1, keepdims=True)
        return unit_rays

    def compute_pixels_per_radian(self, pixels: Floats) -> Floats:
        """Return the horizontal and vertical pixels per radian at each of `pixels` (N x 2)."""
        u, v = ((self.cx - pixels[:, 0]) / self.fx) ** 2, ((self.cy - pixels[:, 1]) / self.fy) ** 2
        scales = [f * np.sqrt((1 + t) * (1 + u + v)) for f, t in ((self.fx, u), (self.fy, v))]
        return np.stack(scales, axis=-1)


Camera = Panorama | Pinhole


def compute_pixel_centers(camera: Camera) -> Floats:
    """Return the (u, v) center of every pixel, as a height x width x 2 array."""
    return np.stack(np.meshgrid(np.arange(camera.width), np.arange(camera.height)), axis=-1) + 0.5


def is_in_image(camera: Camera, pixels: Floats) -> Bools:
    """Return true for each (u, v) of `pixels` inside the image bounds of `camera`."""
    u, v = pixels[..., 0], pixels[..., 1]
    return (u >= 0) & (u < camera.width) & (v >= 0) & (v < camera.height)
