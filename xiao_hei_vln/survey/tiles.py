"""Groups the blocks of a `BlockStore` into overlapping tiles, and loads their points."""

import itertools
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numba import njit

from xiao_hei_vln.geometry.arrays import Bools, Floats, Ints
from xiao_hei_vln.survey import block_store
from xiao_hei_vln.survey.block_store import (
    BLOCK_SIZE_M,
    STEPS_PER_METER,
    BlockIndex,
    BlockStore,
    FileSegment,
    concatenate_rows,
)
from xiao_hei_vln.survey.task_execution import TaskMapper
from xiao_hei_vln.survey.terrain_raster import compute_terrain_raster

MAX_TILE_SIZE_BLOCKS = 8  # per side
POINT_MARGIN_M = 7  # points loaded around a tile; exceeds the search radius of every rule
GROUND_MARGIN_BLOCKS = 2  # terrain raster around a tile; exceeds the ground filter's window
ROOF_MARGIN_BLOCKS = 10  # z ranges around a tile, so that they extend beyond the largest roof
# A block is street-level if enough of its flat 1 m cells have more points than airborne scans give.
MIN_STREET_LEVEL_CELL_POINTS, MIN_STREET_LEVEL_CELL_COUNT, MAX_FLAT_CELL_RANGE_M = 200, 16, 0.5


@dataclass(frozen=True, eq=False)
class TilePoints:
    """The distinct points of a tile and its margin, as parallel arrays."""

    xyz: Floats  # meters from the tile's origin
    return_counts: Ints  # of the point's pulse; 0 if the file's return counts are not used
    has_later_return: Bools  # the point is not the last return of its pulse
    is_masked_guardrail: Bools  # selected by `input.rail_mask`
    is_input_ground: Bools  # class 2 in the input, if `input.ground` is set
    is_street_level: Bools  # in or beside a street-level block

    def __getitem__(self, indices: Ints) -> "TilePoints":
        return TilePoints(*(values.take(indices, axis=0) for values in vars(self).values()))


@dataclass(frozen=True, eq=False)
class BlockSummary:
    """What a tile needs of the blocks around it, whose points it does not load."""

    z_ranges: Floats  # two rasters: the minimum and maximum z per 1 m cell; NaN if it is empty
    is_street_level: bool


@dataclass(frozen=True, eq=False)
class Tile:
    """A worker's input for one tile. Points and block indices are relative to `origin`."""

    origin: Floats  # minimum corner of the terrain raster, in survey coordinates
    side_length: int  # meters, excluding the margins
    segments_by_block: dict[BlockIndex, list[FileSegment]]
    summary_by_block: dict[BlockIndex, BlockSummary]
    ranges_without_returns: list[range]  # survey indices of the files without return counts

    @property
    def bounds(self) -> Floats:
        """The minimum and maximum corners (2 x 2) in survey coordinates, excluding the margins."""
        lower = self.origin[:2] + GROUND_MARGIN_BLOCKS * BLOCK_SIZE_M
        return np.array([lower, lower + self.side_length])

    def contains_points(self, xyz: Floats) -> Bools:
        """Return a mask of the `xyz` that are inside the tile, excluding its margins."""
        lower = GROUND_MARGIN_BLOCKS * BLOCK_SIZE_M
        x, y, upper = xyz[:, 0], xyz[:, 1], lower + self.side_length
        return (x >= lower) & (x < upper) & (y >= lower) & (y < upper)

    def build_terrain_raster(self) -> Floats:
        """Return `compute_terrain_raster` for the tile and its ground margin."""
        size = self.side_length + 2 * GROUND_MARGIN_BLOCKS * BLOCK_SIZE_M
        corners = np.array(list(self.summary_by_block)) * BLOCK_SIZE_M
        lower, upper = corners.min(axis=0), corners.max(axis=0) + BLOCK_SIZE_M
        z_ranges = np.full((2, *(upper - lower)), np.nan, np.float32)
        for (x, y), summary in zip(corners - lower, self.summary_by_block.values(), strict=True):
            z_ranges[:, x : x + BLOCK_SIZE_M, y : y + BLOCK_SIZE_M] = summary.z_ranges
        padding = np.maximum([lower, size - upper], 0).T
        x, y = np.maximum(-lower, 0)
        terrain = np.pad(compute_terrain_raster(*z_ranges), padding, constant_values=np.inf)
        return terrain[x : x + size, y : y + size].copy()

    def load_points(self) -> tuple[TilePoints, Ints, Ints]:
        """Read the points within `POINT_MARGIN_M` of the tile, merging those that coincide.

        Also return the survey index of each input point, and the index of its distinct point.
        """
        xyz_chunks, row_chunks, survey_indices, point_indices = [], [], [], []
        point_count, lower = 0, GROUND_MARGIN_BLOCKS * BLOCK_SIZE_M - POINT_MARGIN_M
        upper = lower + self.side_length + 2 * POINT_MARGIN_M
        for block, segments in self.segments_by_block.items():
            rows = concatenate_rows([segment.read_rows() for segment in segments])
            corner = np.array(block) * BLOCK_SIZE_M
            indices, keys = _select_rows(
                rows["xy"],
                rows["z"].view(np.uint32),
                (lower - corner) * STEPS_PER_METER,
                (upper - corner) * STEPS_PER_METER,
            )
            distinct_indices, inverse = _find_distinct_keys(keys, np.argsort(keys))
            survey_indices.append(rows["survey_index"][indices])
            point_indices.append(inverse + point_count)
            row_chunks.append(rows := rows.take(indices[distinct_indices]))
            xyz_chunks.append(xyz := np.empty((len(rows), 3), np.float32))
            for axis in (0, 1):
                xyz[:, axis] = rows["xy"][:, axis] / np.float32(STEPS_PER_METER) + int(corner[axis])
            xyz[:, 2] = rows["z"]
            point_count += len(rows)
        rows = concatenate_rows(row_chunks)
        indices, return_counts = rows["survey_index"], rows["return_count"]
        for index_range in self.ranges_without_returns:
            return_counts[(indices >= index_range.start) & (indices < index_range.stop)] = 0
        points = TilePoints(
            np.concatenate(xyz_chunks),
            return_counts.copy(),
            (rows["flags"] & block_store.LATER_RETURN_FLAG > 0) & (return_counts > 0),
            rows["flags"] & block_store.GUARDRAIL_FLAG > 0,
            rows["flags"] & block_store.GROUND_FLAG > 0,
            np.repeat(
                list(map(self._is_near_street_level, self.segments_by_block)),
                list(map(len, row_chunks)),
            ),
        )
        return points, np.concatenate(survey_indices), np.concatenate(point_indices)

    def _is_near_street_level(self, block: BlockIndex) -> bool:
        summaries = map(self.summary_by_block.get, block_store.list_neighborhood(block))
        return any(summary and summary.is_street_level for summary in summaries)


def build_tiles(store: BlockStore, max_point_count: int, map_tasks: TaskMapper) -> list[Tile]:
    """Return quadtree tiles of the dense blocks, each of `max_point_count` points or one block."""
    groups = list(
        _group_blocks(store, store.find_dense_blocks(), MAX_TILE_SIZE_BLOCKS, max_point_count)
    )
    tasks = [([store.segments_by_block[block] for block in blocks],) for *_, blocks in groups]
    summaries: dict[BlockIndex, BlockSummary] = {}
    for (*_, blocks), results in zip(groups, map_tasks(_summarize_blocks, tasks), strict=True):
        summaries.update(zip(blocks, results, strict=True))
    return [_build_tile(store, summaries, corner, size) for corner, size, _ in groups]


@njit(cache=True, nogil=True)
def _select_rows(xy: Ints, z_bits: Ints, lower: Ints, upper: Ints) -> tuple[Ints, Ints]:
    """Return the indices of the rows with `lower` <= `xy` < `upper`, and their position keys."""
    indices, keys, count = np.empty(len(xy), np.int64), np.empty(len(xy), np.int64), 0
    for n in range(len(xy)):
        x, y = np.int64(xy[n, 0]), np.int64(xy[n, 1])
        indices[count], keys[count] = n, x << 47 | y << 32 | z_bits[n]
        count += (lower[0] <= x) & (x < upper[0]) & (lower[1] <= y) & (y < upper[1])
    return indices[:count], keys[:count]


@njit(cache=True, nogil=True)
def _find_distinct_keys(keys: Ints, order: Ints) -> tuple[Ints, Ints]:
    """Return the first index of each distinct key, and each key's index into that result.

    `order` sorts `keys`, so the result is independent of how files divide or order the points.
    """
    first_indices, inverse = np.empty_like(order), np.empty(len(keys), np.int32)
    count, previous_key = 0, -1
    for n in order:
        if keys[n] != previous_key:
            first_indices[count], count, previous_key = n, count + 1, keys[n]
        first_indices[count - 1], inverse[n] = min(first_indices[count - 1], n), count - 1
    return first_indices[:count], inverse


def _summarize_blocks(segment_lists: Sequence[list[FileSegment]]) -> list[BlockSummary]:
    """Return the summary of each block, given its file segments."""
    summaries = []
    for segments in segment_lists:
        z_ranges = np.full((2, BLOCK_SIZE_M**2), [[np.inf], [-np.inf]], np.float32)
        point_counts = np.zeros(BLOCK_SIZE_M**2, int)
        for rows in map(FileSegment.read_rows, segments):
            x, y = rows["xy"].T // STEPS_PER_METER
            cell_indices, z = (x * BLOCK_SIZE_M + y).astype(np.intp), rows["z"].copy()
            np.minimum.at(z_ranges[0], cell_indices, z)
            np.maximum.at(z_ranges[1], cell_indices, z)
            point_counts += np.bincount(cell_indices, minlength=len(point_counts))
        z_ranges[:, point_counts == 0] = np.nan
        flat_counts = point_counts[z_ranges[1] - z_ranges[0] < MAX_FLAT_CELL_RANGE_M]
        dense_cell_count = int((flat_counts > MIN_STREET_LEVEL_CELL_POINTS).sum())
        summaries.append(
            BlockSummary(
                z_ranges.reshape(2, BLOCK_SIZE_M, BLOCK_SIZE_M),
                dense_cell_count >= MIN_STREET_LEVEL_CELL_COUNT,
            )
        )
    return summaries


def _group_blocks(
    store: BlockStore, blocks: Sequence[BlockIndex], size: int, max_point_count: int
) -> Iterator[tuple[Ints, int, list[BlockIndex]]]:
    """Yield the minimum block, size and blocks of squares with at most `size` blocks per side."""
    blocks_by_corner = defaultdict(list)
    for i, j in blocks:
        blocks_by_corner[i // size * size, j // size * size].append((i, j))
    for corner, members in sorted(blocks_by_corner.items()):
        if size > 1 and sum(store.point_counts[block] for block in members) > max_point_count:
            yield from _group_blocks(store, members, size // 2, max_point_count)
        else:
            min_block, max_block = np.min(members, axis=0), np.max(members, axis=0)
            fitted_size = int((max_block - min_block).max()) + 1
            yield np.minimum(min_block, np.add(corner, size - fitted_size)), fitted_size, members


def _build_tile(
    store: BlockStore, summaries: dict[BlockIndex, BlockSummary], corner: Ints, size: int
) -> Tile:
    """Return the tile of `size` x `size` blocks whose minimum block index is `corner`."""
    x, y = (corner - GROUND_MARGIN_BLOCKS).tolist()

    def find_local_blocks(margin: int) -> list[BlockIndex]:
        indices = range(GROUND_MARGIN_BLOCKS - margin, GROUND_MARGIN_BLOCKS + size + margin)
        return [
            (i, j) for i, j in itertools.product(indices, indices) if (x + i, y + j) in summaries
        ]

    return Tile(
        np.array([x, y, 0.0]) * BLOCK_SIZE_M,
        size * BLOCK_SIZE_M,
        {(i, j): store.segments_by_block[x + i, y + j] for i, j in find_local_blocks(1)},
        {(i, j): summaries[x + i, y + j] for i, j in find_local_blocks(ROOF_MARGIN_BLOCKS)},
        [las_file.survey_indices for las_file in store.files_without_returns],
    )
