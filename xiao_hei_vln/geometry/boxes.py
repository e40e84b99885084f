"""Upright oriented boxes and their overlap measures. Units are meters and radians."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from xiao_hei_vln.geometry.arrays import Bools, Floats, Ints

Vector = tuple[float, float, float]

MIN_BOX_SIZE_M = 0.01
# Corner index pairs.
BOX_EDGES = [(a, a | bit) for a in range(8) for bit in (1, 2, 4) if not a & bit]
_BATCH_SIZE = 1000
_UNIT_SQUARE_CORNERS = ((0.5, 0.5), (-0.5, 0.5), (-0.5, -0.5), (0.5, -0.5))


def to_vector(values: Floats) -> Vector:
    """Convert a 3-element array to a tuple of Python floats."""
    x, y, z = map(float, values)
    return x, y, z


def rotate_about_z(points: Floats, yaw: float) -> Floats:
    """Return 2D or 3D `points` rotated counterclockwise about the z axis by `yaw` radians."""
    cos, sin = math.cos(yaw), math.sin(yaw)
    dimension_count = points.shape[-1]
    return (
        points
        @ np.array([[cos, sin, 0], [-sin, cos, 0], [0, 0, 1]])[:dimension_count, :dimension_count]
    )


@dataclass(frozen=True)
class Box:
    """An upright box, rotated about the z axis by `yaw` radians."""

    center: Vector
    size: Vector  # length (along the yaw direction), width, height
    yaw: float = 0.0

    @property
    def volume(self) -> float:
        """The volume in cubic meters."""
        return math.prod(self.size)

    @property
    def bottom(self) -> float:
        """The z coordinate of the bottom face."""
        return self.center[2] - self.size[2] / 2

    @property
    def top(self) -> float:
        """The z coordinate of the top face."""
        return self.center[2] + self.size[2] / 2

    def compute_footprint(self) -> Floats:
        """Return the four xy corners (4 x 2) in counterclockwise order."""
        return np.array(self.compute_footprint_in(Box((0, 0, 0), self.size)))

    def compute_footprint_in(self, other: "Box") -> list[tuple[float, float]]:
        """Return the four xy corners, counterclockwise, in the local frame of `other`.

        Uses Python floats instead of arrays for speed, because it runs for every box pair.
        """
        dx, dy = self.center[0] - other.center[0], self.center[1] - other.center[1]
        cos, sin = math.cos(other.yaw), math.sin(other.yaw)
        x, y = dx * cos + dy * sin, dy * cos - dx * sin
        cos, sin = math.cos(self.yaw - other.yaw), math.sin(self.yaw - other.yaw)
        offsets = ((u * self.size[0], v * self.size[1]) for u, v in _UNIT_SQUARE_CORNERS)
        return [(x + u * cos - v * sin, y + u * sin + v * cos) for u, v in offsets]

    def compute_corners(self) -> Floats:
        """Return the eight corners (8 x 3), in the order that `BOX_EDGES` indexes."""
        signs = (np.arange(8)[:, None] >> np.arange(3) & 1) - 0.5
        return rotate_about_z(signs * self.size, self.yaw) + np.array(self.center)

    @cached_property
    def bounds(self) -> tuple[float, ...]:
        """The axis-aligned bounds: (min_x, min_y, min_z, max_x, max_y, max_z)."""
        cos, sin = abs(math.cos(self.yaw)), abs(math.sin(self.yaw))
        (x, y, _), (length, width, _) = self.center, self.size
        dx, dy = (length * cos + width * sin) / 2, (length * sin + width * cos) / 2
        return x - dx, y - dy, self.bottom, x + dx, y + dy, self.top

    def to_local_frame(self, points: Floats) -> Floats:
        """Return `points` relative to the box's center and axes."""
        return rotate_about_z(points - np.array(self.center), -self.yaw)

    def contains(self, points: Floats, *, margin: float = 0.0) -> Bools:
        """Return true for each of `points` inside the box expanded by `margin` on every side."""
        # Computed per axis, because NumPy is slow on rows of three elements.
        x, y, z = (points[..., axis] - self.center[axis] for axis in range(3))
        cos, sin = math.cos(self.yaw), math.sin(self.yaw)
        length, width, height = (side / 2 + margin for side in self.size)
        in_footprint = (np.abs(x * cos + y * sin) <= length) & (np.abs(y * cos - x * sin) <= width)
        return np.asarray(in_footprint & (np.abs(z) <= height))

    def with_margin(self, margin: float) -> "Box":
        """Return a copy expanded by `margin` meters on every side."""
        length, width, height = (side + 2 * margin for side in self.size)
        return Box(self.center, (length, width, height), self.yaw)

    def with_z_range(self, bottom: float, top: float) -> "Box":
        """Return a copy spanning z from `bottom` to `top`, at least `MIN_BOX_SIZE_M` high."""
        center = (*self.center[:2], (bottom + top) / 2)
        return Box(center, (*self.size[:2], max(top - bottom, MIN_BOX_SIZE_M)), self.yaw)

    def apply_transform(self, transform: Floats) -> "Box":
        """Return the canonical box after the 4 x 4 `transform`; the result stays upright."""
        center = transform[:3, :3] @ self.center + transform[:3, 3]
        yaw = self.yaw + math.atan2(transform[1, 0], transform[0, 0])
        return Box(to_vector(center), self.size, yaw).to_canonical()

    def to_canonical(self) -> "Box":
        """Return the equivalent box with length >= width and yaw in [-pi / 2, pi / 2]."""
        length, width, height = self.size
        yaw = self.yaw + (math.pi / 2 if width > length else 0)
        size = (max(length, width), min(length, width), height)
        return Box(self.center, size, math.remainder(yaw, math.pi))


def compute_enclosing_box(a: Box, b: Box) -> Box:
    """Return the smallest box that contains `a` and `b` and is aligned with the larger one."""
    larger_box = max(a, b, key=lambda box: box.volume)
    corners = larger_box.to_local_frame(np.vstack([a.compute_corners(), b.compute_corners()]))
    lower_bounds, upper_bounds = corners.min(axis=0), corners.max(axis=0)
    center = rotate_about_z((lower_bounds + upper_bounds) / 2, larger_box.yaw) + np.array(
        larger_box.center
    )
    return Box(
        to_vector(center), to_vector(upper_bounds - lower_bounds), larger_box.yaw
    ).to_canonical()


def compute_footprint_overlap(a: Box, b: Box) -> float:
    """Return the intersection area of the xy footprints of `a` and `b`, in square meters."""
    if math.dist(a.center[:2], b.center[:2]) > math.hypot(*a.size[:2]) + math.hypot(*b.size[:2]):
        return 0.0
    # In the local frame of `b`, its four edges are axis-aligned clipping lines.
    polygon = a.compute_footprint_in(b)
    for axis, sign in ((0, 1), (0, -1), (1, 1), (1, -1)):
        clipped = []
        for p, q in zip(polygon, polygon[1:] + polygon[:1], strict=True):
            clearance_p, clearance_q = (
                b.size[axis] / 2 - sign * p[axis],
                b.size[axis] / 2 - sign * q[axis],
            )
            if clearance_p >= 0:
                clipped.append(p)
            if clearance_p * clearance_q < 0:
                fraction = clearance_p / (clearance_p - clearance_q)
                clipped.append((p[0] + fraction * (q[0] - p[0]), p[1] + fraction * (q[1] - p[1])))
        polygon = clipped
    edges = zip(polygon, polygon[1:] + polygon[:1], strict=True)
    return float(abs(sum(p[0] * q[1] - p[1] * q[0] for p, q in edges)) / 2)


def compute_intersection_volume(a: Box, b: Box) -> float:
    """Return the intersection volume of `a` and `b`, in cubic meters."""
    height = min(a.top, b.top) - max(a.bottom, b.bottom)
    return height * compute_footprint_overlap(a, b) if height > 0 else 0.0


def compute_iou(a: Box, b: Box) -> float:
    """Return the volumetric intersection over union of `a` and `b`."""
    intersection = compute_intersection_volume(a, b)
    return intersection / (a.volume + b.volume - intersection) if intersection else 0.0


def find_nearby_box_pairs(
    first: Sequence[Box], second: Sequence[Box], *, max_distance: float = 0.1
) -> list[list[int]]:
    """Return the sorted index pairs [i, j] for which the axis-aligned bounds of `first[i]` and
    `second[j]` are less than `max_distance` meters apart on every axis.
    """
    if not (first and second):
        return []
    a, b = (np.array([box.bounds for box in boxes]) for boxes in (first, second))
    a[:, :3], a[:, 3:] = a[:, :3] - max_distance, a[:, 3:] + max_distance
    # Two intervals overlap if either starts inside the other, so sorting avoids testing all pairs.
    i, j = np.hstack(
        [
            *_iter_overlapping_pairs(a, b, "left"),
            *(p[::-1] for p in _iter_overlapping_pairs(b, a, "right")),
        ]
    )
    pairs: list[list[int]] = np.column_stack([i, j])[np.lexsort((j, i))].tolist()
    return pairs


def _iter_overlapping_pairs(
    outer: Floats, inner: Floats, search_side: Literal["left", "right"]
) -> Iterator[Ints]:
    """Yield index pairs (2 x N) of bounds where `inner` starts within `outer` in x and overlaps it
    in y and z. Batching keeps memory proportional to the number of overlapping pairs.
    """
    order = np.argsort(inner[:, 0])
    for batch_start in range(0, len(outer), _BATCH_SIZE):
        batch = outer[batch_start : batch_start + _BATCH_SIZE]
        starts = np.searchsorted(inner[order, 0], batch[:, 0], search_side)
        counts = np.maximum(np.searchsorted(inner[order, 0], batch[:, 3]) - starts, 0)
        sorted_indices = np.arange(counts.sum()) + np.repeat(
            starts - np.cumsum(counts) + counts, counts
        )
        i, j = np.repeat(np.arange(len(batch)), counts), order[sorted_indices]
        for axis in (1, 2):
            overlaps = (batch[i, axis] < inner[j, axis + 3]) & (inner[j, axis] < batch[i, axis + 3])
            i, j = i[overlaps], j[overlaps]
        yield np.array([i + batch_start, j])
