"""The 3D IoU of many box pairs at once; equal to `geometry.boxes.compute_iou` for each pair."""

import numpy as np

from xiao_hei_vln.geometry.arrays import Floats

_BATCH_SIZE = 5000  # pairs; bounds the size of temporary arrays


def compute_batch_iou(first: Floats, second: Floats) -> Floats:
    """Return the IoU of each row of `first` with the same row of `second`.

    A row is an upright box: cx, cy, cz, length, width, height and yaw.
    """
    intersections = compute_batch_intersections(first, second)
    unions = first[:, 3:6].prod(axis=1) + second[:, 3:6].prod(axis=1) - intersections
    is_solid = np.minimum(first[:, 3:6], second[:, 3:6]).min(axis=1) > 0
    return np.asarray(np.divide(intersections, unions, out=np.zeros(len(first)), where=is_solid))


def compute_batch_intersections(first: Floats, second: Floats) -> Floats:
    """Return the intersection volume of each row of `first` with the same row of `second`."""
    radii = sum(np.hypot(boxes[:, 3], boxes[:, 4]) / 2 for boxes in (first, second))
    indices = np.flatnonzero(np.hypot(*(first[:, :2] - second[:, :2]).T) < radii)
    volumes = np.zeros(len(first))
    for batch in np.array_split(indices, len(indices) // _BATCH_SIZE + 1):
        volumes[batch] = _compute_intersections(first[batch], second[batch])
    return volumes


def _compute_intersections(first: Floats, second: Floats) -> Floats:
    offsets = first[:, :3] - second[:, :3]
    heights = np.minimum(first[:, 5], second[:, 5])
    heights = np.clip((first[:, 5] + second[:, 5]) / 2 - np.abs(offsets[:, 2]), 0, heights)
    # The corners of `first`, counterclockwise, as complex numbers in the frame of `second`.
    centers = (offsets[:, 0] + 1j * offsets[:, 1]) * np.exp(-1j * second[:, 6])
    rotations = np.exp(1j * (first[:, 6] - second[:, 6]))
    corners = [
        centers + rotations * (u * first[:, 3] + 1j * v * first[:, 4]) / 2
        for u, v in ((1, 1), (-1, 1), (-1, -1), (1, -1))
    ]
    half_length, half_width = second[:, 3] / 2, second[:, 4] / 2
    # Clamping an outline into a rectangle gives a path that encloses their intersection. That path
    # is straight between the points where an edge crosses the line of one of the rectangle's sides.
    areas = np.zeros(len(first))
    for start, end in zip(corners, corners[1:] + corners[:1], strict=True):
        edge = end - start
        with np.errstate(divide="ignore", invalid="ignore"):
            crossings = [
                *((sign * half_length - start.real) / edge.real for sign in (-1, 1)),
                *((sign * half_width - start.imag) / edge.imag for sign in (-1, 1)),
            ]
        fractions = np.sort(np.nan_to_num(crossings).clip(0, 1), axis=0)
        points = np.vstack([start, start + fractions * edge, end])
        x, y = (
            points.real.clip(-half_length, half_length),
            points.imag.clip(-half_width, half_width),
        )
        areas += ((x[1:] + x[:-1]) * np.diff(y, axis=0)).sum(axis=0) / 2
    return np.asarray(heights * areas.clip(min=0))
