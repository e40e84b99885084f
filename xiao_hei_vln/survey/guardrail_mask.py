"""Converts the `input.rail_mask` setting into a per-point filter."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from xiao_hei_vln.errors import UserError
from xiao_hei_vln.geometry.arrays import Bools
from xiao_hei_vln.survey.las_reader import LasFile, PointRecords, read_header

# Maps a chunk's survey indices and records to a per-point mask.
PointFilter = Callable[[range, PointRecords], Bools]


def create_guardrail_filter(source: str, las_files: Sequence[LasFile]) -> PointFilter:
    """Return the filter for `source`: `DIMENSION`, `DIMENSION=VALUE` or a `.npy` path.

    An empty `source` selects no points. Raise UserError if `source` is invalid for `las_files`.
    """
    if not source:
        return lambda _, records: np.zeros(len(records), bool)
    if source.endswith(".npy"):
        return _load_mask_filter(Path(source).expanduser(), sum(map(len, las_files)))
    name, separator, value_text = source.partition("=")
    for las_file in las_files:
        scalar_names = [
            dimension.name
            for dimension in read_header(las_file.path).point_format.dimensions
            if dimension.num_elements == 1
        ]
        if name not in scalar_names:
            raise UserError(
                f"input.rail_mask: {las_file.path} has no dimension {name!r}; "
                f"available dimensions: {', '.join(scalar_names)}"
            )
    try:
        value = float(value_text) if separator else 0
    except ValueError as error:
        raise UserError(
            f"input.rail_mask: the value of {name} must be a number, got {value_text!r}"
        ) from error
    return lambda _, records: (np.asarray(records[name]) == value) == bool(separator)


def _load_mask_filter(path: Path, point_count: int) -> PointFilter:
    """Return a filter that selects the points whose flag in the `.npy` file is nonzero."""
    try:
        flags = np.load(path, mmap_mode="r")
    except (OSError, ValueError, EOFError) as error:
        raise UserError(f"input.rail_mask: cannot read {path}: {error}") from error
    if flags.shape != (point_count,) or flags.dtype.kind not in "biu":
        raise UserError(
            f"input.rail_mask: {path} must contain {point_count} booleans or integers, "
            f"one for each point; got shape={flags.shape}, dtype={flags.dtype}"
        )
    # Each worker maps the file, so that the flags are not sent to it.
    absolute_path = path.absolute()
    return lambda chunk, _: np.load(absolute_path, mmap_mode="r")[chunk.start : chunk.stop] != 0
