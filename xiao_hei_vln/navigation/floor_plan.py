"""A top-down grid of the map, with room segmentation."""

import numpy as np
from scipy import ndimage

from xiao_hei_vln.geometry.arrays import Bools, Floats, Ints
from xiao_hei_vln.geometry.box_fitting import fit_box
from xiao_hei_vln.geometry.boxes import Box
from xiao_hei_vln.mapping.structure_segmentation import StructureClass
from xiao_hei_vln.mapping.voxel_map import VoxelRows

MIN_CELL_SIZE_M = 0.1  # increased if the grid would exceed MAX_CELL_COUNT
MAX_CELL_COUNT = 2_000_000
MAX_DOORWAY_WIDTH_M = 1.3  # a narrower opening separates rooms, as does any with a lintel
MIN_ROOM_AREA_M2 = 2.0


class FloorPlan:
    """A 2D grid built from `voxel_rows` (not empty), in the world frame. It has no rooms unless
    `has_walls` is set.
    """

    def __init__(self, voxel_rows: VoxelRows, *, has_walls: bool) -> None:
        x, y, z = voxel_rows["point"].T
        self._origin = np.array([x.min(), y.min()]) - 1
        extent = np.array([x.max(), y.max()]) + 1 - self._origin
        self._cell_size = max(MIN_CELL_SIZE_M, float(np.sqrt(extent.prod() / MAX_CELL_COUNT)))
        self._shape = tuple((extent / self._cell_size + 1).astype(int).tolist())
        cell_indices = self._compute_cell_indices(voxel_rows["point"])

        observed_mask = ndimage.binary_fill_holes(
            ndimage.binary_closing(self._rasterize_cells(cell_indices), iterations=4)
        )
        wall_mask = self._rasterize_cells(
            cell_indices[voxel_rows["surface"] == StructureClass.WALL]
        )
        room_ids = (
            self._segment_rooms(observed_mask & ~wall_mask)
            if has_walls
            else np.zeros(self._shape, np.int32)
        )
        self._room_ids, self._dilated_room_ids = room_ids.ravel(), _dilate_rooms(room_ids).ravel()
        top_heights = np.full(room_ids.size, -np.inf, np.float32)
        np.maximum.at(top_heights, cell_indices, z)
        self._top_heights, self._floor_heights = (
            top_heights,
            np.full(room_ids.size, np.nan, np.float32),
        )
        self._floor_heights[cell_indices] = voxel_rows["floor"]

    def get_room_ids(self, points: Floats) -> Ints:
        """Return the room id (>= 1) at each of `points`, or 0 outside every room."""
        return self._dilated_room_ids[self._compute_cell_indices(points)]

    def compute_room_positions(self, room_id: int) -> Floats:
        """Return the centers (N x 3, with z = 0) of the cells of room `room_id`."""
        cells = np.column_stack(np.nonzero(self._room_ids.reshape(self._shape) == room_id))
        return np.pad((cells + 0.5) * self._cell_size + self._origin, ((0, 0), (0, 1)))

    def compute_room_box(self, room_id: int) -> Box:
        """Return the box of room `room_id`, from its median floor height to the 90th percentile of
        its cells' top heights.
        """
        cell_indices = np.flatnonzero(self._room_ids == room_id)
        footprint_box = fit_box(self.compute_room_positions(room_id)).with_margin(self._cell_size)
        floor_heights, top_heights = (
            heights[np.isfinite(heights)]
            for heights in (self._floor_heights[cell_indices], self._top_heights[cell_indices])
        )
        top = float(np.percentile(top_heights, 90)) if len(top_heights) else 0.0
        return footprint_box.with_z_range(
            float(np.median(floor_heights)) if len(floor_heights) else top, top
        )

    def _compute_cell_indices(self, points: Floats) -> Ints:
        grid_indices = [
            ((points[:, axis] - self._origin[axis]) / self._cell_size).astype(np.int32)
            for axis in (0, 1)
        ]
        return np.asarray(np.ravel_multi_index(grid_indices, self._shape, mode="clip"))

    def _rasterize_cells(self, cell_indices: Ints) -> Bools:
        mask = np.zeros(self._shape, bool)
        mask.ravel()[cell_indices] = True
        return mask

    def _compute_clearance(self, interior_mask: Bools) -> Floats:
        """Return each cell's distance in meters to the boundary of `interior_mask`."""
        return (ndimage.distance_transform_edt(interior_mask) - 0.5) * self._cell_size

    def _segment_rooms(self, interior_mask: Bools) -> Ints:
        """Return a grid of room ids, each grown from a seed region wider than a doorway. An
        enclosed component without a seed is also a room.
        """
        component_ids, _ = ndimage.label(interior_mask)
        seed_ids, seed_count = ndimage.label(
            self._compute_clearance(interior_mask) > MAX_DOORWAY_WIDTH_M / 2
        )
        seed_ids[
            np.bincount(seed_ids.ravel())[seed_ids] * self._cell_size**2 < MIN_ROOM_AREA_M2 / 8
        ] = 0
        nearest_indices = tuple(ndimage.distance_transform_edt(seed_ids == 0, None, False, True))
        is_connected_to_seed = (component_ids[nearest_indices] == component_ids) & (
            seed_ids[nearest_indices] > 0
        )
        room_ids = (
            np.where(is_connected_to_seed, seed_ids[nearest_indices], component_ids + seed_count)
            * interior_mask
        )
        room_ids[
            np.bincount(room_ids.ravel())[room_ids] * self._cell_size**2 < MIN_ROOM_AREA_M2
        ] = 0
        return room_ids


def _dilate_rooms(room_ids: Ints) -> Ints:
    """Extend each room by 8 cells, to cover its walls and tall furniture segmented as wall."""
    distances, nearest_indices = ndimage.distance_transform_edt(room_ids == 0, return_indices=True)
    return np.where(distances <= 8, room_ids[tuple(nearest_indices)], 0)
