"""Z-buffered projection of points into a camera."""

from dataclasses import dataclass

import numpy as np
from numba import njit

from xiao_hei_vln.geometry.arrays import Floats, Ints, compute_norms
from xiao_hei_vln.geometry.cameras import Camera, is_in_image
from xiao_hei_vln.geometry.transforms import invert_transform, transform_points

CELL_SIZE_PX = 2  # side length of a z-buffer cell
MAX_SPLAT_ANGLE_RAD = 0.1  # maximum angular radius of one point's splat
_EMPTY_CELL = 0x7F800000_FFFFFFFF  # packed value of infinite range and point index -1


@dataclass(frozen=True)
class PointProjection:
    """The visible points of one projection, sorted by image column."""

    point_indices: Ints
    rows: Ints
    columns: Ints
    ranges: Floats
    areas: Floats  # number of pixels in which each point is the nearest
    index_buffer: Ints  # index of the nearest point in each z-buffer cell; -1 if empty
    range_buffer: Floats  # range of that point; infinite if empty


def project_visible_points(
    points: Floats, radii: Floats, world_from_camera: Floats, camera: Camera
) -> PointProjection:
    """Project world-frame `points` into `camera` and return those that are not occluded.

    Each point occludes as a surface patch whose radius, in meters, is given by `radii`.
    """
    camera_points = transform_points(
        invert_transform(world_from_camera).astype(points.dtype), points
    )
    pixels = camera.project_points(camera_points)
    # A pinhole camera sees few of the points around it.
    inside_indices = np.flatnonzero(is_in_image(camera, pixels))
    pixels, radii = pixels.take(inside_indices, axis=0), radii[inside_indices]
    ranges = np.maximum(compute_norms(camera_points.take(inside_indices, axis=0)), 1e-6)
    half_extents = (
        camera.compute_pixels_per_radian(pixels)
        * (np.minimum(radii / ranges, MAX_SPLAT_ANGLE_RAD) / CELL_SIZE_PX)[:, None]
    )
    shape = (-(-camera.height // CELL_SIZE_PX), -(-camera.width // CELL_SIZE_PX))
    depth_buffer, index_buffer = splat_points(
        pixels / CELL_SIZE_PX, half_extents, ranges, shape, camera.wraps_horizontally
    )
    point_indices, areas = _select_visible_points(pixels, ranges, radii, depth_buffer, index_buffer)
    columns, rows = pixels.take(point_indices, axis=0).T.astype(np.int32, order="C")
    index_buffer = np.append(inside_indices, -1).astype(np.int32).take(index_buffer)
    return PointProjection(
        inside_indices[point_indices],
        rows,
        columns,
        ranges[point_indices],
        areas,
        index_buffer,
        depth_buffer,
    )


@njit(cache=True, nogil=True)
def _select_visible_points(
    pixels: Floats, ranges: Floats, radii: Floats, depth_buffer: Floats, index_buffer: Ints
) -> tuple[Ints, Floats]:
    """Return the visible points' indices, counting-sorted by column, and their areas in pixels."""
    areas = np.zeros(len(ranges) + 1, np.float32)
    for index in index_buffer.ravel():
        areas[index] += CELL_SIZE_PX**2
    columns, offsets = (
        np.full(len(ranges), -1),
        np.zeros(CELL_SIZE_PX * depth_buffer.shape[1] + 1, np.int64),
    )
    for i in range(len(ranges)):
        column, row = int(pixels[i, 0]), int(pixels[i, 1])
        # The depth tolerance prevents self-occlusion of surfaces at a grazing angle.
        if (
            ranges[i]
            <= depth_buffer[row // CELL_SIZE_PX, column // CELL_SIZE_PX] + 0.03 + 4 * radii[i]
        ):
            columns[i] = column
            offsets[column + 1] += 1
    offsets = np.cumsum(offsets)
    point_indices = np.empty(offsets[-1], np.int64)
    for index in np.flatnonzero(columns >= 0):
        point_indices[offsets[columns[index]]] = index
        offsets[columns[index]] += 1
    return point_indices, areas[point_indices]


@njit(cache=True, nogil=True)
def splat_points(
    centers: Floats,
    half_extents: Floats,
    ranges: Floats,
    shape: tuple[int, int],
    wraps_horizontally: bool,
) -> tuple[Floats, Ints]:
    """Rasterize a rectangle of `half_extents` at each of `centers`, both in cells.

    Returns two arrays of `shape`: the minimum range per cell (infinite if empty) and the index of
    the point with that range (-1 if empty).
    """
    height, width = shape
    # Positive floats sort like their bit patterns, so one integer minimum selects both the range
    # and the point index.
    range_bits = ranges.astype(np.float32).view(np.uint32)
    packed_buffer = np.full(height * width, _EMPTY_CELL, np.int64)
    for i in np.flatnonzero(np.isfinite(ranges)):
        u, v = centers[i, 0], centers[i, 1]
        top, bottom = (
            min(int(v - half_extents[i, 1] + 0.5), int(v)),
            max(int(v + half_extents[i, 1] - 0.5), int(v)),
        )
        left = min(int(np.floor(u - half_extents[i, 0] + 0.5)), int(u))
        right = max(int(u + half_extents[i, 0] - 0.5), int(u))
        if not wraps_horizontally:
            left, right = max(left, 0), min(right, width - 1)
        packed_value = np.int64(range_bits[i]) << 32 | i
        for row in range(max(top, 0), min(bottom + 1, height)):
            for column in range(left, right + 1):
                cell = np.uint64(row * width + column + width * ((column < 0) - (column >= width)))
                packed_buffer[cell] = min(packed_buffer[cell], packed_value)
    depth_buffer = (packed_buffer >> 32).astype(np.uint32).view(np.float32)
    return depth_buffer.reshape(shape), packed_buffer.astype(np.int32).reshape(shape)
