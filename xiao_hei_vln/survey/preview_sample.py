"""Reads and writes `survey.npz`: a point subsample for rendering, and the proxy metrics."""

import io
import json
import zipfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from xiao_hei_vln.errors import UserError
from xiao_hei_vln.evaluation.metrics import Scores
from xiao_hei_vln.geometry.arrays import Floats, Ints, Pixels
from xiao_hei_vln.graph.serialization import find_run_file
from xiao_hei_vln.survey.block_store import concatenate_rows
from xiao_hei_vln.survey.las_reader import LasFile, PointRecords, StructuredArray

SAMPLE_FILE_NAME = "survey.npz"
SAMPLE_POINT_COUNT = 2_000_000
_ROW_DTYPE = np.dtype(
    [
        ("xyz", "f8", 3),
        ("rgb", "u2", 3),
        ("return_count", "u1"),
        ("point_class", "u1"),
        ("object_id", "u4"),
    ]
)


def select_sample_indices(survey_indices: Ints, sample_count: int, total_count: int) -> Ints:
    """Return indices into `survey_indices` that sample about `sample_count` of `total_count`.

    The multiplicative hash is deterministic and does not alias with the scan pattern.
    """
    return np.flatnonzero(
        survey_indices.astype(np.uint32) * np.uint32(2654435761)
        < 2**32 * sample_count / total_count
    )


def build_sample_rows(
    las_file: LasFile,
    chunk: range,
    survey_point_count: int,
    records: PointRecords,
    point_classes: Ints,
    object_ids: Ints,
) -> StructuredArray:
    """Return the sample of the `records` of `chunk`. Intensity replaces RGB if it has no color."""
    indices = select_sample_indices(
        np.arange(chunk.start, chunk.stop), SAMPLE_POINT_COUNT, survey_point_count
    )
    records = PointRecords(
        records.array.take(indices), records.point_format, records.scales, records.offsets
    )
    rows = np.empty(len(records), _ROW_DTYPE)
    rows["xyz"], rows["return_count"] = (
        las_file.convert_to_meters(records),
        records.number_of_returns,
    )
    rows["point_class"], rows["object_id"] = point_classes[indices], object_ids[indices]
    channels = ["red", "green", "blue"]
    has_color = "red" in records.array.dtype.names and any(
        records[channel].any() for channel in channels
    )
    rows["rgb"] = np.column_stack(
        [records[channel if has_color else "intensity"] for channel in channels]
    )
    return rows


@dataclass(frozen=True, eq=False)
class PreviewSample:
    """A subsample of a survey's points. The field names are the keys of `survey.npz`."""

    xyz: Floats
    rgb: Pixels
    returns: Ints  # return count of each point's pulse
    kinds: Ints  # `PointClass` values
    owners: Ints  # object ids; -1 for none
    gates: Scores  # proxy metrics of the whole survey

    @classmethod
    def from_chunks(
        cls, chunks: Sequence[StructuredArray], proxy_metrics: Scores
    ) -> "PreviewSample":
        """Concatenate `chunks` from `build_sample_rows`, and normalize their colors to 8 bits."""
        rows = concatenate_rows(chunks)
        # Files use 8, 12 or 16 bits per channel, so the white level is estimated from the data.
        white_level = np.percentile(rows["rgb"][::10], 99.5)
        rgb = (
            np.minimum(rows["rgb"] * np.float32(235 / white_level), 255)
            if white_level
            else rows["rgb"] + 150
        )
        object_ids = np.where(rows["object_id"] > 0, rows["object_id"].astype(np.int32), -1)
        return cls(
            rows["xyz"],
            rgb.astype(np.uint8),
            rows["return_count"],
            rows["point_class"],
            object_ids,
            proxy_metrics,
        )

    def to_bytes(self) -> bytes:
        """Return the contents of `survey.npz`."""
        arrays: dict[str, Any] = vars(self) | {"gates": json.dumps(self.gates)}
        np.savez(buffer := io.BytesIO(), **arrays)
        return buffer.getvalue()


def load_preview_sample(run_path: Path) -> PreviewSample | None:
    """Load the sample of `run_path`, a survey's output directory or its `graph.json`.

    Return None if there is no `survey.npz`. Raise UserError if it is unreadable or invalid.
    """
    if not (path := find_run_file(run_path, SAMPLE_FILE_NAME)):
        return None
    try:
        with np.load(path) as arrays:
            return PreviewSample(**dict(arrays) | {"gates": json.loads(str(arrays["gates"]))})
    except (OSError, EOFError, ValueError, KeyError, TypeError, zipfile.BadZipFile) as error:
        raise UserError(
            f"{path}: invalid preview sample: expected a readable .npz archive with the arrays "
            "xyz, rgb, returns, kinds, owners and gates"
        ) from error
