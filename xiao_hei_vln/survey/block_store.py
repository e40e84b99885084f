"""Partitions the points into square blocks on disk. Each worker writes the chunks that it reads."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from xiao_hei_vln.errors import UserError
from xiao_hei_vln.geometry.arrays import Floats, Ints
from xiao_hei_vln.survey.guardrail_mask import PointFilter, create_guardrail_filter
from xiao_hei_vln.survey.las_reader import (
    ALL_FIELDS,
    GEOMETRY_FIELDS,
    Fields,
    LasFile,
    PointRecords,
    StructuredArray,
    find_excluded_points,
)
from xiao_hei_vln.survey.point_classes import PointClass
from xiao_hei_vln.survey.settings import InputSettings
from xiao_hei_vln.survey.task_execution import TaskMapper

BLOCK_SIZE_M = 32
MIN_MEAN_BLOCK_POINTS, MAX_BLOCK_POINTS = 16, 20_000_000
MAX_EXTENT_M = 200_000  # keeps voxel keys unique across the whole survey
MIN_MULTI_RETURN_FRACTION = 0.002  # at or below this, a file's return counts are uninformative
STEPS_PER_METER = 1024  # a power of two, so that a point is in the same voxel in every tile
ROW_DTYPE = np.dtype(
    [("xy", "u2", 2), ("z", "f4"), ("survey_index", "u4"), ("return_count", "u1"), ("flags", "u1")]
)
LATER_RETURN_FLAG, GUARDRAIL_FLAG, GROUND_FLAG = 1, 2, 4

BlockIndex = tuple[int, int]


class FileSegment(NamedTuple):
    """A run of consecutive rows in a scratch file."""

    path: Path
    first_row: int
    row_count: int

    def read_rows(self, dtype: np.dtype[np.void] = ROW_DTYPE) -> StructuredArray:
        """Return the rows, which have the type `dtype`."""
        return np.fromfile(self.path, dtype, self.row_count, offset=self.first_row * dtype.itemsize)


@dataclass(frozen=True, eq=False)
class _ChunkSummary:
    input_path: Path
    segment_by_block: dict[BlockIndex, FileSegment]
    counts: Counter[str]  # of the points that are used, multi-return, ground and guardrail


class BlockStore:
    """A survey's points in scratch files, so that only the tiles in progress occupy memory."""

    def __init__(
        self,
        directory: Path,
        las_files: Sequence[LasFile],
        settings: InputSettings,
        map_tasks: TaskMapper,
    ) -> None:
        """Copy the points of `las_files`, except withheld points and noise, to `directory`.

        Raise UserError for invalid input, or if `MAX_EXTENT_M` or `MAX_BLOCK_POINTS` is exceeded.
        """
        guardrail_filter = create_guardrail_filter(settings.rail_mask, las_files)
        fields = ALL_FIELDS if settings.rail_mask else GEOMETRY_FIELDS
        tasks = [
            (las_file, chunks, fields, guardrail_filter, settings.ground, directory)
            for las_file in las_files
            for chunks in las_file.chunk_groups
        ]
        self.segments_by_block: dict[BlockIndex, list[FileSegment]] = defaultdict(list)
        self.point_counts = Counter[BlockIndex]()
        counts_by_path: dict[Path, Counter[str]] = defaultdict(Counter)
        for summary in itertools.chain(*map_tasks(_partition_chunks, tasks)):
            counts_by_path[summary.input_path] += summary.counts
            for block, segment in summary.segment_by_block.items():
                self.segments_by_block[block].append(segment)
                self.point_counts[block] += segment.row_count
        self.files_without_returns = [
            las_file
            for las_file in las_files
            if (counts := counts_by_path.get(las_file.path))
            and (
                counts["multi-return"] <= MIN_MULTI_RETURN_FRACTION * counts["used"]
                or not settings.returns
            )
        ]
        self._validate_points(sum(counts_by_path.values(), Counter()), settings)

    def find_dense_blocks(self) -> list[BlockIndex]:
        """Return the blocks around which the occupied blocks average `MIN_MEAN_BLOCK_POINTS`."""

        def is_dense(block: BlockIndex) -> bool:
            counts = [self.point_counts[neighbor] for neighbor in list_neighborhood(block)]
            return sum(counts) >= MIN_MEAN_BLOCK_POINTS * sum(map(bool, counts))

        return list(filter(is_dense, self.point_counts))

    def _validate_points(self, counts: Counter[str], settings: InputSettings) -> None:
        if settings.ground and not counts["ground"]:
            raise UserError("input.ground is set, but the input has no point of class 2")
        if settings.rail_mask and not counts["guardrail"]:
            raise UserError(f"input.rail_mask={settings.rail_mask} selects no point")
        if self.point_counts:
            _validate_extent(np.pad(list(self.point_counts), ((0, 0), (0, 1))) * BLOCK_SIZE_M)
        for (i, j), point_count in self.point_counts.items():
            if point_count > MAX_BLOCK_POINTS:
                raise UserError(
                    f"point cloud is too dense: over {MAX_BLOCK_POINTS:,} points in the "
                    f"{BLOCK_SIZE_M} m block at x={i * BLOCK_SIZE_M} m, y={j * BLOCK_SIZE_M} m"
                )


def list_neighborhood(block: BlockIndex) -> list[BlockIndex]:
    """Return `block` and the eight blocks around it."""
    return [(block[0] + i, block[1] + j) for i in (-1, 0, 1) for j in (-1, 0, 1)]


def concatenate_rows(arrays: Sequence[StructuredArray]) -> StructuredArray:
    """Concatenate one or more `arrays` as bytes, which is much faster than field by field."""
    return np.concatenate([rows.view(np.uint8) for rows in arrays]).view(arrays[0].dtype)


def sort_small_keys(keys: Ints) -> Ints:
    """Return the stable sorting order of `keys`, by radix sort if their range fits 16 bits."""
    keys = keys - keys.min() if len(keys) else keys
    return np.argsort(keys.astype(np.min_scalar_type(keys.max(initial=0))), kind="stable")


def _validate_extent(xyz: Floats) -> None:
    xy_extent, max_abs_z = max(np.ptp(xyz[:, 0]), np.ptp(xyz[:, 1])), np.abs(xyz[:, 2]).max()
    if xy_extent > MAX_EXTENT_M or max_abs_z > MAX_EXTENT_M:
        raise UserError(
            f"point cloud exceeds the {MAX_EXTENT_M:,} m limit: "
            f"xy_extent={xy_extent:,.0f} m, max_abs_z={max_abs_z:,.0f} m"
        )


def _partition_chunks(
    las_file: LasFile, chunks: Sequence[range], fields: Fields, *options: Any
) -> list[_ChunkSummary]:
    return [
        _partition_chunk(las_file, chunk, records, *options)
        for chunk, records in zip(chunks, las_file.read_chunks(chunks, fields), strict=True)
    ]


def _partition_chunk(
    las_file: LasFile,
    chunk: range,
    records: PointRecords,
    guardrail_filter: PointFilter,
    use_input_ground: bool,
    directory: Path,
) -> _ChunkSummary:
    """Write the usable `records` of `chunk` to a file in `directory`, grouped by block."""
    rows, xyz = np.empty(len(chunk), ROW_DTYPE), las_file.convert_to_meters(records)
    rows["survey_index"] = np.arange(chunk.start, chunk.stop)
    rows["return_count"] = return_counts = np.maximum(np.asarray(records.number_of_returns), 1)
    is_ground = (np.asarray(records.classification) == PointClass.GROUND) & use_input_ground
    rows["flags"] = (
        (np.maximum(np.asarray(records.return_number), 1) < return_counts)
        * np.uint8(LATER_RETURN_FLAG)
        + guardrail_filter(chunk, records) * np.uint8(GUARDRAIL_FLAG)
        + is_ground * np.uint8(GROUND_FLAG)
    )
    if (is_excluded := find_excluded_points(records)).any():
        rows, xyz = rows[~is_excluded], xyz[~is_excluded]
    if not len(rows):
        return _ChunkSummary(las_file.path, {}, Counter())
    _validate_extent(xyz)
    # The epsilon gives a point the same step in files whose offsets round differently.
    steps = np.floor(xyz[:, :2].T * STEPS_PER_METER + 1e-4, order="C").astype(np.int64)
    blocks = steps // (BLOCK_SIZE_M * STEPS_PER_METER)
    steps -= blocks * (BLOCK_SIZE_M * STEPS_PER_METER)
    rows["xy"][:, 0], rows["xy"][:, 1], rows["z"] = steps[0], steps[1], xyz[:, 2]
    block_keys = blocks[0] * (np.ptp(blocks[1]) + 1) + blocks[1]
    order, path = sort_small_keys(block_keys), directory / f"points-{chunk.start}"
    path.write_bytes(rows.take(order).data)
    starts = [0, *(np.flatnonzero(np.diff(block_keys[order])) + 1).tolist()]
    counts: dict[str, Any] = {
        "used": len(rows),
        "multi-return": np.count_nonzero(rows["return_count"] > 1),
        "ground": np.count_nonzero(rows["flags"] & GROUND_FLAG),
        "guardrail": np.count_nonzero(rows["flags"] & GUARDRAIL_FLAG),
    }
    return _ChunkSummary(
        las_file.path,
        {
            tuple(blocks[:, order[start]].tolist()): FileSegment(path, start, stop - start)
            for start, stop in zip(starts, [*starts[1:], len(rows)], strict=True)
        },
        Counter({name: int(count) for name, count in counts.items()}),
    )
