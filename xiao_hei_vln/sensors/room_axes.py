"""Estimation of a room's orthogonal axes from the straight lines in posed images."""

import math
from collections.abc import Sequence
from contextlib import suppress

import cv2
import numpy as np

from xiao_hei_vln.errors import BadMessageError
from xiao_hei_vln.geometry.arrays import Floats
from xiao_hei_vln.records import CameraFrame
from xiao_hei_vln.sensors.images import create_gray_thumbnail

MIN_LINE_COUNT = 30
MIN_LINE_LENGTH_RAD = math.radians(3)
_MAX_PLANE_SINE = math.sin(math.radians(1.5))
_SAMPLE_COUNT, _FIRST_AXIS_COUNT, _SECOND_AXIS_COUNT = 1000, 30, 60
_MAX_LINE_COUNT = 1000


def find_room_axes(frames: Sequence[CameraFrame]) -> tuple[Floats, Floats]:
    """Return candidates for a room's three orthogonal axes (N x 3 x 3), and each one's support.

    The support is the fraction of the line length in `frames` that is parallel to one of the axes.
    Some candidates have the map's z axis. There are none if there are few lines.
    """
    plane_normals: list[Floats] = [np.empty((0, 3))]
    for frame in frames:
        with suppress(BadMessageError):  # reported when the frame becomes a keyframe
            plane_normals.append(_detect_line_planes(frame))
    normals = np.concatenate(plane_normals)
    if len(normals) < MIN_LINE_COUNT:
        return np.empty((0, 3, 3)), np.empty(0)
    normals = normals[np.argsort(-np.linalg.norm(normals, axis=1))[:_MAX_LINE_COUNT]]
    lengths = np.linalg.norm(normals, axis=1)
    normals, weights = normals / lengths[:, None], lengths / lengths.sum()
    samples = np.random.default_rng(0).choice(normals, (2, _SAMPLE_COUNT), p=weights)
    # Two parallel lines' planes meet along their common direction.
    directions = _normalize_vectors(np.cross(*samples))
    supports = (np.abs(directions @ normals.T) < _MAX_PLANE_SINE) @ weights
    candidates = []
    for first_axis in ((0, 0, 1), *directions[np.argsort(-supports)[:_FIRST_AXIS_COUNT]]):
        second_axes = _normalize_vectors(np.cross(first_axis, samples[0, :_SECOND_AXIS_COUNT]))
        third_axes = np.cross(first_axis, second_axes)
        candidates.append(
            np.stack(np.broadcast_arrays(first_axis, second_axes, third_axes), axis=1)
        )
    axes = np.concatenate(candidates)
    return axes, (np.abs(axes @ normals.T) < _MAX_PLANE_SINE).any(axis=1) @ weights


def _normalize_vectors(vectors: Floats) -> Floats:
    """Return unit vectors for those cross products in `vectors` that are well conditioned."""
    norms = np.linalg.norm(vectors, axis=1)
    unit_vectors: Floats = vectors[norms > 0.05] / norms[norms > 0.05, None]
    return unit_vectors


def _detect_line_planes(frame: CameraFrame) -> Floats:
    """Return the map-frame normal of each line's viewing plane, scaled by the line's length."""
    image = frame.decode_image()
    gray, scale = create_gray_thumbnail(image.rgb)
    segments = cv2.createLineSegmentDetector().detect(gray)[0]
    if segments is None:
        return np.empty((0, 3))
    pixels = (segments.reshape(-1, 2, 2).astype(float) + 0.5) / scale
    # A border left by undistortion is not a line in the scene.
    size = np.array([image.camera.width, image.camera.height])
    is_on_border = (np.abs(pixels / size - 0.5) > 0.47).all(axis=1).any(axis=1)
    rays = image.camera.unproject_pixels(pixels[~is_on_border])
    normals = np.cross(rays[:, 0], rays[:, 1]) @ frame.map_from_camera[:3, :3].T
    is_long = np.linalg.norm(normals, axis=1) > MIN_LINE_LENGTH_RAD
    long_normals: Floats = normals[is_long]
    return long_normals
