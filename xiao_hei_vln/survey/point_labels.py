"""The class and object of each point, in scratch files that workers write and read."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from xiao_hei_vln.geometry.arrays import Ints
from xiao_hei_vln.survey.block_store import FileSegment, sort_small_keys
from xiao_hei_vln.survey.las_reader import StructuredArray
from xiao_hei_vln.survey.point_classes import PointClass

# `column_index` is relative to the tile, and -1 for a point that is in no column.
LABEL_DTYPE = np.dtype([("survey_index", "u4"), ("point_class", "u1"), ("column_index", "i4")])


def write_labels(path: Path, labels: StructuredArray, chunk_starts: Ints) -> dict[int, FileSegment]:
    """Write one tile's `labels` to `path`; return their segments by the start of their chunk."""
    chunk_indices = np.searchsorted(chunk_starts, labels["survey_index"], "right") - 1
    path.write_bytes(labels.take(sort_small_keys(chunk_indices)).data)
    counts = np.bincount(chunk_indices)
    first_rows = np.cumsum(counts) - counts
    return {
        int(chunk_starts[n]): FileSegment(path, int(first_rows[n]), int(counts[n]))
        for n in np.flatnonzero(counts)
    }


@dataclass(frozen=True, eq=False)
class ChunkLabels:
    """Locates the labels of one chunk of an input file."""

    chunk: range  # survey indices
    segments: list[tuple[FileSegment, int]]  # each with the survey's index of its tile's column 0
    object_id_path: Path  # a `.npy` file of each column's object id

    def read(self) -> tuple[Ints, Ints]:
        """Return each point's class (`OTHER` outside every tile) and object id (0 for none)."""
        point_classes = np.full(len(self.chunk), PointClass.OTHER, np.uint8)
        object_ids = np.zeros(len(self.chunk), np.uint32)
        id_by_column = np.load(self.object_id_path, mmap_mode="r")
        for segment, first_column in self.segments:
            labels = segment.read_rows(LABEL_DTYPE)
            indices, columns = labels["survey_index"] - self.chunk.start, labels["column_index"]
            point_classes[indices] = labels["point_class"]
            object_ids[indices[columns >= 0]] = id_by_column[columns[columns >= 0] + first_column]
        return point_classes, object_ids
