"""A sparse voxel map of all lidar returns, with stable voxel ids."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

import numpy as np
from numba import njit
from numpy.typing import NDArray

from xiao_hei_vln.geometry.arrays import Bools, Floats, Ints
from xiao_hei_vln.geometry.box_fitting import fit_box
from xiao_hei_vln.geometry.boxes import MIN_BOX_SIZE_M, Box
from xiao_hei_vln.geometry.voxels import (
    MAX_VOXEL_COORDINATE,
    assign_key_indices,
    compute_voxel_keys,
    create_key_table,
)
from xiao_hei_vln.mapping.structure_segmentation import StructureClass, segment_structure

MAX_MISS_COUNT = 2  # a voxel with this many misses is cleared
MAX_WEIGHT = 50  # cap on a voxel's return count, so that its mean keeps adapting
TILE_SIZE_M = 1.0  # side length of a tile in the xy plane
EMPTY_VOXEL_IDS: Ints = np.empty(0, np.int32)
VOXEL_DTYPE = np.dtype(
    [
        ("point", "<f4", 3),  # running mean of the returns
        ("radius", "<f4"),  # radius of the surface patch that the voxel represents
        ("floor", "<f4"),  # z of the floor below; NaN if no floor was observed
        ("view_coverage", "<f4"),  # range-weighted count of the views that inference ran on
        ("color_weight", "<f4"),  # inverse range of the view that set the color; 0 if none
        ("last_hit_submap", "<i4"),  # sequence number of the last submap with a return in it
        ("last_miss_submap", "<i4"),
        ("color", "u1", 3),
        ("weight", "u1"),
        ("miss_count", "u1"),  # submaps that passed through it since the last hit
        ("surface", "u1"),  # StructureClass value
    ]
)
VoxelRows = NDArray[Any]
_BATCH_SIZE = 50_000  # returns per batch; storage is reserved for one new voxel per return


class VoxelMap:
    """Voxel rows indexed by key and by tile, so that lookup cost is independent of map size."""

    def __init__(self, voxel_size: float, rows: VoxelRows | None = None) -> None:
        self.voxel_size = voxel_size
        self.has_walls = False
        self.noise_stddev = 0.0  # standard deviation of returns about a surface, in meters
        self.rows: VoxelRows = np.zeros(0, VOXEL_DTYPE) if rows is None else rows
        self.submap_count = int(self.rows["last_hit_submap"].max(initial=0))
        self._ids_by_tile: dict[int, Ints] = {}
        self._revision_by_tile: Counter[int] = Counter()
        self._grow_storage()
        self._index_by_tile(0)

    def __len__(self) -> int:
        return len(self.rows)

    def get_rows(self, voxel_ids: Ints) -> VoxelRows:
        """Return a copy of the rows of `voxel_ids`."""
        return self.rows.take(voxel_ids)

    def integrate_points(self, points: Floats, beam_gaps: Floats) -> Ints:
        """Integrate one submap's world-frame `points` and return the unique ids of the voxels hit.

        `beam_gaps` is the distance between adjacent beams at each point, in meters. Points outside
        the range of voxel keys are dropped.
        """
        if max(-points.min(initial=0), points.max(initial=0)) >= (
            max_coordinate := (MAX_VOXEL_COORDINATE - 1) * self.voxel_size
        ):
            is_in_bounds = np.abs(points).max(axis=1) < max_coordinate
            points, beam_gaps = points[is_in_bounds], beam_gaps[is_in_bounds]
        self.submap_count += 1
        first_new_id, hit_ids, radii = (
            len(self),
            [EMPTY_VOXEL_IDS],
            0.7 * np.maximum(beam_gaps, self.voxel_size),
        )
        for start in range(0, len(points), _BATCH_SIZE):
            if len(self) + _BATCH_SIZE > len(self._storage):
                self._grow_storage()
            batch = slice(start, start + _BATCH_SIZE)
            voxel_ids, voxel_count = assign_key_indices(
                self._key_table, compute_voxel_keys(points[batch], self.voxel_size), len(self)
            )
            self.rows = self._storage[:voxel_count]
            hit_ids.append(
                _accumulate_points(
                    self.rows, voxel_ids, points[batch], radii[batch], self.submap_count
                )
            )
        self._index_by_tile(first_new_id)
        return np.concatenate(hit_ids)

    def move_voxels(self, voxel_ids: Ints, points: Floats) -> tuple[Ints, Ints]:
        """Move `voxel_ids` to `points`. One that lands in another voxel is merged into it.

        Returns the new id of each former voxel, and the former id of each remaining one.
        """
        rows = self.rows.copy()
        rows["floor"][voxel_ids] += points[:, 2] - rows["point"][voxel_ids, 2]
        rows["point"][voxel_ids] = points
        keys = compute_voxel_keys(rows["point"], self.voxel_size)
        key_indices, key_count = assign_key_indices(create_key_table(len(rows)), keys, 0)
        # The oldest voxel of each key remains, so that the ids of an unmoved map stay the same.
        first_ids = np.full(key_count, len(rows))
        np.minimum.at(first_ids, key_indices, np.arange(len(rows)))
        surviving_ids = np.arange(len(rows))
        surviving_ids[voxel_ids] = first_ids[key_indices[voxel_ids]]
        is_kept = surviving_ids == np.arange(len(rows))
        merged_rows, target_ids = rows[~is_kept], surviving_ids[~is_kept]
        for name in ("view_coverage", "last_hit_submap"):
            np.maximum.at(rows[name], target_ids, merged_rows[name])
        for name in ("miss_count", "radius"):
            np.minimum.at(rows[name], target_ids, merged_rows[name])
        self.rows, self._ids_by_tile = rows[is_kept], {}
        self._grow_storage()
        self._index_by_tile(0)
        return (np.cumsum(is_kept, dtype=np.int32) - 1)[surviving_ids], np.flatnonzero(is_kept)

    def get_ids_in_tiles(self, tile_keys: Ints) -> Ints:
        """Return the ids of the occupied voxels in the tiles `tile_keys`."""
        id_arrays = (
            self._ids_by_tile.get(key, EMPTY_VOXEL_IDS) for key in np.unique(tile_keys).tolist()
        )
        voxel_ids = np.concatenate([EMPTY_VOXEL_IDS, *id_arrays])
        return voxel_ids[self.is_occupied(voxel_ids)]

    def get_revision(self, tile_keys: Iterable[int]) -> int:
        """Return a number that grows when these tiles gain voxels or change their structure."""
        return sum(self._revision_by_tile[key] for key in tile_keys)

    def classify_structure(self, voxel_ids: Ints, sensor_origin: Floats) -> None:
        """Recompute the structure class and floor height of `voxel_ids`; update `has_walls`."""
        rows = self.get_rows(voxel_ids)
        segmentation = segment_structure(rows["point"], rows["radius"], sensor_origin)
        is_changed = (rows["surface"] != segmentation.structure_classes) | ~np.isclose(
            rows["floor"], segmentation.floor_heights, atol=1e-3, equal_nan=True
        )
        self._revision_by_tile.update(
            np.unique(compute_tile_keys(rows["point"][is_changed])).tolist()
        )
        self.rows["surface"][voxel_ids], self.rows["floor"][voxel_ids] = (
            segmentation.structure_classes,
            segmentation.floor_heights,
        )
        self.has_walls |= bool(
            np.count_nonzero(segmentation.structure_classes == StructureClass.WALL)
            > 0.1 * len(voxel_ids)
        )

    def is_occupied(self, voxel_ids: Ints) -> Bools:
        """Return true for each of `voxel_ids` with fewer than `MAX_MISS_COUNT` misses."""
        return np.asarray(self.rows["miss_count"][voxel_ids] < MAX_MISS_COUNT)

    def is_unhit_by_last_submap(self, rows: VoxelRows) -> Bools:
        """Return true for each of `rows` in which the latest submap had no return."""
        return np.asarray(rows["last_hit_submap"] < self.submap_count)

    def record_misses(self, voxel_ids: Ints) -> None:
        """Count one submap that saw through each of `voxel_ids`, up to `MAX_MISS_COUNT`."""
        miss_counts = self.rows["miss_count"][voxel_ids] + 1
        self.rows["miss_count"][voxel_ids] = np.minimum(miss_counts, MAX_MISS_COUNT)
        self.rows["last_miss_submap"][voxel_ids] = self.submap_count

    def clear_voxels(self, voxel_ids: Ints) -> None:
        """Clear `voxel_ids` without a beam having passed through them."""
        voxel_ids = voxel_ids[self.is_occupied(voxel_ids)]
        self.rows["miss_count"][voxel_ids] = MAX_MISS_COUNT
        self.rows["last_miss_submap"][voxel_ids] = -1

    def is_object_removed(self, voxel_ids: Ints) -> bool:
        """Return true if 80% of `voxel_ids` are cleared; or if beams have cleared max(4, 12%) of
        them, and the number hit since then is below 40% of that number.

        Voxels that no beam tested are ignored, because the rings of a stationary lidar cross only
        some of an object's voxels.
        """
        cleared_ids = voxel_ids[~self.is_occupied(voxel_ids)]
        if len(cleared_ids) > 0.8 * len(voxel_ids):
            return True
        miss_submaps = self.rows["last_miss_submap"][cleared_ids]
        miss_submaps = miss_submaps[miss_submaps >= 0]
        if len(miss_submaps) < max(4, 0.12 * len(voxel_ids)):
            return False
        is_hit = self.rows["last_hit_submap"][voxel_ids] >= np.median(miss_submaps) - 1
        return bool(np.count_nonzero(is_hit) < 0.4 * len(miss_submaps))

    def fit_object_box(self, points: Floats) -> Box:
        """Return the box of the voxel means `points`, corrected for quantization and noise.

        Voxel means lie slightly inside the true edges; noise creates voxels outside them.
        """
        box = fit_box(points)
        sides = [side + self.voxel_size / 2 * (side > 2 * self.voxel_size) for side in box.size]
        # The smallest dimension is normal to a surface, so noise inflates it on both sides.
        length, width, height = (
            max(
                side - (3 if side == min(sides) else 0.5) * self.noise_stddev,
                side / 3,
                MIN_BOX_SIZE_M,
            )
            for side in sides
        )
        return Box(box.center, (length, width, height), box.yaw).to_canonical()

    def _grow_storage(self) -> None:
        """Reallocate the row storage with spare capacity and rebuild the key table."""
        rows, self._storage = self.rows, np.zeros(3 * len(self) // 2 + 2 * _BATCH_SIZE, VOXEL_DTYPE)
        self._storage[: len(rows)] = rows
        self.rows = self._storage[: len(rows)]
        self._key_table = create_key_table(len(self._storage))
        # Rounding can give two voxel means the same key, so key indices are remapped to rows.
        key_indices, key_count = assign_key_indices(
            self._key_table, compute_voxel_keys(rows["point"], self.voxel_size), 0
        )
        row_by_key_index = np.full(key_count + 1, -1)
        row_by_key_index[key_indices] = np.arange(len(rows))
        self._key_table[:, 1] = row_by_key_index[self._key_table[:, 1]]

    def _index_by_tile(self, first_id: int) -> None:
        """Add the voxels from `first_id` onward to the tile index."""
        tile_keys = compute_tile_keys(self.rows["point"][first_id:])
        order = np.argsort(tile_keys, kind="stable").astype(np.int32)
        unique_keys, starts = np.unique(tile_keys[order], return_index=True)
        for key, voxel_ids in zip(
            unique_keys.tolist(), np.split(order + first_id, starts)[1:], strict=True
        ):
            self._revision_by_tile[key] += 1
            self._ids_by_tile[key] = np.concatenate(
                [self._ids_by_tile.get(key, EMPTY_VOXEL_IDS), voxel_ids]
            )


def compute_tile_keys(points: Floats) -> Ints:
    """Return the key of the xy tile that contains each of `points` (N x 3)."""
    return compute_voxel_keys(points * np.array([1, 1, 0.0]), TILE_SIZE_M)


def find_tiles_in_radius(position: Floats, radius: float) -> Ints:
    """Return the keys of the tiles within about `radius` meters of `position` in the xy plane."""
    steps = np.arange(-radius, radius + TILE_SIZE_M / 2, TILE_SIZE_M)
    offsets = np.stack(np.meshgrid(steps, steps, [0.0]), axis=-1).reshape(-1, 3)
    return compute_tile_keys(
        position + offsets[np.hypot(*offsets.T[:2]) <= radius + TILE_SIZE_M / 2]
    )


@njit(cache=True, nogil=True)
def _accumulate_points(
    rows: VoxelRows, voxel_ids: Ints, points: Floats, radii: Floats, submap_number: int
) -> Ints:
    """Average `points` into `rows[voxel_ids]`; return the ids that this submap newly hit."""
    is_first_hit = np.zeros(len(voxel_ids), np.bool_)
    for i in range(len(voxel_ids)):
        voxel = rows[voxel_ids[i]]
        if not voxel.weight:
            voxel.radius, voxel.floor = np.inf, np.nan
        voxel.radius = min(voxel.radius, radii[i])
        voxel.weight = min(voxel.weight + 1, MAX_WEIGHT)
        for axis in range(3):
            voxel.point[axis] += (points[i, axis] - voxel.point[axis]) / voxel.weight
        if voxel.miss_count >= MAX_MISS_COUNT:  # another surface, which no view has examined
            voxel.view_coverage = voxel.color_weight = 0
        is_first_hit[i] = voxel.last_hit_submap != submap_number
        voxel.last_hit_submap, voxel.miss_count = submap_number, 0
    return voxel_ids[is_first_hit]
