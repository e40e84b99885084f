"""An axis-aligned 2D grid of free, occupied and unknown space, in the map frame."""

import io
import json
import math
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property

import cv2
import numpy as np
from PIL import Image, PngImagePlugin

from xiao_hei_vln.geometry.arrays import Bools, Floats, Ints, Pixels, compute_norms
from xiao_hei_vln.geometry.boxes import Box, rotate_about_z

MIN_RESOLUTION_M = 0.05  # increased if the grid would exceed MAX_CELL_COUNT
MAX_CELL_COUNT = 2_000_000
OBSTACLE_HEIGHT_RANGE_M = (0.1, 1.3)  # above the floor
GEOMETRY_PNG_KEY = "geometry"


class CellState(IntEnum):
    """The state of a cell. Each value is a gray level that Nav2's map server reads as such."""

    WALL = 0  # occupied, and too tall to see over
    OBSTACLE = 60
    UNKNOWN = 205
    FREE = 254


@dataclass(frozen=True, eq=False)
class OccupancyGrid:
    """`states[row, column]` is the `CellState` at x = column, y = row, in units of `resolution`
    meters from `origin`. Only the function that builds a grid may modify `states`.
    """

    states: Pixels
    origin: tuple[float, float]  # the corner of cell [0, 0]
    resolution: float
    floor_height: float = 0.0

    @classmethod
    def create_unknown(cls, lower: Floats, upper: Floats, floor_height: float) -> "OccupancyGrid":
        """Return a grid of unknown cells that covers the xy rectangle from `lower` to `upper`."""
        extent = np.asarray(upper - lower, float)
        min_resolution = max(math.sqrt(extent.prod() / MAX_CELL_COUNT), extent.max() / 20_000)
        resolution = MIN_RESOLUTION_M * max(1, math.ceil(min_resolution / MIN_RESOLUTION_M))
        # Aligned to multiples of the resolution, so that cells stay fixed as the map grows.
        x, y = np.round(np.floor(np.asarray(lower, float) / resolution) * resolution, 3).tolist()
        shape = (extent[::-1] / resolution).astype(int) + 2
        states = np.full(shape, CellState.UNKNOWN, np.uint8)
        return cls(states, (x, y), round(resolution, 3), round(float(floor_height), 3))

    @cached_property
    def occupied_mask(self) -> Bools:
        """True for each obstacle or wall cell."""
        return self.states <= CellState.OBSTACLE

    @cached_property
    def wall_mask(self) -> Bools:
        """The wall cells, dilated so that a ray sampled once per cell meets at least two."""
        return cv2.dilate((self.states == CellState.WALL).view(np.uint8), np.ones((2, 2))) > 0

    @cached_property
    def clearances(self) -> Floats:
        """A lower bound on the distance from each cell's center to an occupied cell, in meters."""
        return self.compute_clearances(self.occupied_mask)

    def compute_clearances(self, mask: Bools) -> Floats:
        """Return a lower bound on the distance from each cell's center to a cell of `mask`."""
        distances = cv2.distanceTransform(
            (~mask).view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_PRECISE
        )
        return (distances.astype(np.float32) - math.sqrt(0.5)) * self.resolution

    def contains(self, positions: Floats) -> Bools:
        """Return true for each of `positions` (... x 2) that lies in the grid."""
        cells = (positions - np.array(self.origin)) / self.resolution
        return np.asarray(((cells >= 0) & (cells < self.states.shape[::-1])).all(axis=-1))

    def find_cells(self, positions: Floats) -> Ints:
        """Return the flat index of the cell nearest to each of `positions` (... x 2 or more)."""
        row_count, column_count = self.states.shape
        columns, rows = (
            np.clip((positions[..., axis] - self.origin[axis]) / self.resolution, 0, count - 1)
            for axis, count in enumerate((column_count, row_count))
        )
        return rows.astype(np.int32) * column_count + columns.astype(np.int32)

    def compute_centers(self, cell_indices: Ints) -> Floats:
        """Return the xy center of each of `cell_indices`, which are flat."""
        rows, columns = np.divmod(cell_indices, self.states.shape[1])
        return (np.stack([columns, rows], axis=-1) + 0.5) * self.resolution + self.origin

    def find_cells_near(self, box: Box, max_distance: float) -> Ints:
        """Return the cells whose center is within `max_distance` of the footprint of `box`."""
        bounds = np.reshape(box.bounds, (2, 3))[:, :2] + [[-max_distance], [max_distance]]
        rows, columns = np.divmod(self.find_cells(bounds), self.states.shape[1])
        cell_indices = np.add.outer(
            np.arange(rows[0], rows[1] + 1) * self.states.shape[1],
            np.arange(columns[0], columns[1] + 1),
        ).ravel()
        centers = self.compute_centers(cell_indices)
        distances = compute_norms(centers - project_onto_footprint(centers, box))
        return cell_indices[distances <= max_distance + 1e-6]

    def fill_box(self, box: Box, state: CellState) -> None:
        """Set the cells under `box` to `state`. A box of no thickness still leaves no gap."""
        self.states.ravel()[self.find_cells_near(box.with_margin(self.resolution / 2), 0)] = state

    def trace_segments(self, starts: Floats, ends: Floats, step_cells: float = 1.0) -> Ints:
        """Return the cells (segments x samples) along the segments from `starts` to `ends`.

        Samples are `step_cells` cells apart; those past the end of a segment repeat its end.
        """
        offsets = np.atleast_2d(ends - starts)
        lengths = np.maximum(compute_norms(offsets), 1e-9)[:, None]
        step = step_cells * self.resolution
        fractions = np.minimum(np.arange(0, lengths.max(initial=0) + step, step) / lengths, 1)
        return self.find_cells(
            np.reshape(starts, (-1, 1, 2)) + fractions[..., None] * offsets[:, None]
        )

    def count_crossed_cells(self, mask: Bools, starts: Floats, ends: Floats) -> Ints:
        """Return how many cells of `mask` each segment crosses, not counting that of its end."""
        cell_indices = self.trace_segments(starts, ends)
        return (mask.ravel()[cell_indices] & (cell_indices != cell_indices[:, -1:])).sum(axis=1)

    def has_line_of_sight(self, positions: Floats, box: Box) -> Bools:
        """Return true for each of `positions`, which surround `box`, that no wall hides it from.

        Wall cells that every position looks through, as for a book in a bookcase, do not count.
        """
        counts = self.count_crossed_cells(
            self.wall_mask, positions, project_onto_footprint(positions, box)
        )
        return counts <= counts.min(initial=MAX_CELL_COUNT) + 1

    def encode_png(self) -> bytes:
        """Return a grayscale PNG with y upward, and the grid's geometry in a text chunk."""
        metadata, buffer = PngImagePlugin.PngInfo(), io.BytesIO()
        geometry = {key: getattr(self, key) for key in ("origin", "resolution", "floor_height")}
        metadata.add_text(GEOMETRY_PNG_KEY, json.dumps(geometry))
        Image.fromarray(self.states[::-1]).save(buffer, "PNG", pnginfo=metadata)
        return buffer.getvalue()


def project_onto_footprint(positions: Floats, box: Box) -> Floats:
    """Return the point of the footprint of `box` that is nearest to each of `positions` (xy)."""
    center, half_size = np.array(box.center[:2]), np.array(box.size[:2]) / 2
    local_positions = np.clip(rotate_about_z(positions - center, -box.yaw), -half_size, half_size)
    return rotate_about_z(local_positions, box.yaw) + center


def is_in_obstacle_range(box: Box, floor_height: float) -> bool:
    """Return whether `box` overlaps the heights that a robot on the floor occupies."""
    low, high = OBSTACLE_HEIGHT_RANGE_M
    return box.top > floor_height + low and box.bottom < floor_height + high
