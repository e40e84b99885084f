"""Decoding of PointCloud2 messages to point arrays."""

from types import SimpleNamespace
from typing import Any

import numpy as np

from xiao_hei_vln.errors import BadMessageError
from xiao_hei_vln.geometry.arrays import Floats
from xiao_hei_vln.geometry.transforms import MAX_COORDINATE_M
from xiao_hei_vln.records import NS_PER_SECOND
from xiao_hei_vln.sensors.headers import get_stamp
from xiao_hei_vln.sensors.sampling import sample_indices

try:
    from sensor_msgs_py.point_cloud2 import dtype_from_fields
except ImportError:  # without ROS, use the PyPI port of the same function
    from pointcloud2 import dtype_from_fields

MAX_POINTS = 10_000_000
MAX_POINT_STEP_BYTES = 1 << 20
MAX_SWEEP_SECONDS = 0.5
_TIME_FIELD_NAMES = ("t", "time", "timestamp", "offset_time", "time_stamp")
_TIME_BYTES_BY_DATATYPE = {5: 4, 6: 4, 7: 4, 8: 8}  # int32, uint32, float32, float64


def decode_cloud(message: Any) -> Floats:
    """Return the points of `decode_timed_cloud(message)`."""
    return decode_timed_cloud(message)[0]


def decode_timed_cloud(
    message: Any, max_point_count: int = MAX_POINTS
) -> tuple[Floats, Floats | None]:
    """Return the valid points (N x 3 float64), and their times in seconds after the header stamp.

    The times are None if `message` has none that are plausible. The message is not modified.
    Of a cloud with more than `max_point_count` points, an even sample of that size is decoded.

    Points that are non-finite, at the origin or beyond MAX_COORDINATE_M are removed. Raises
    BadMessageError if the layout is invalid or there are more than MAX_POINTS points.
    """
    row_count, column_count, point_step = message.height, message.width, message.point_step
    # Some drivers leave `count` at zero.
    fields = [
        SimpleNamespace(name=field.name, offset=field.offset, datatype=field.datatype, count=1)
        for field in message.fields
        if field.name in ("x", "y", "z") and field.count <= 1
    ]
    if len(fields) != 3:
        field_names = ", ".join(field.name for field in message.fields)[:200] or "none"
        raise BadMessageError("cloud without x, y, z", f"the fields are {field_names}")
    if row_count * column_count > MAX_POINTS:
        raise BadMessageError(
            "cloud too large", f"{row_count * column_count} points; limit {MAX_POINTS}"
        )
    if not row_count * column_count:
        return np.empty((0, 3)), None

    data = memoryview(message.data)
    row_step = max(message.row_step, column_count * point_step)
    if data.nbytes == row_count * column_count * point_step:  # whatever `row_step` says
        row_step = column_count * point_step
    required_bytes = (row_count - 1) * row_step + column_count * point_step
    if data.nbytes < required_bytes:
        raise BadMessageError(
            "cloud too short", f"data has {data.nbytes} bytes, expected at least {required_bytes}"
        )
    fields += [
        SimpleNamespace(name="time", offset=field.offset, datatype=field.datatype, count=1)
        for field in message.fields
        if field.name in _TIME_FIELD_NAMES
        and field.datatype in _TIME_BYTES_BY_DATATYPE
        and field.offset + _TIME_BYTES_BY_DATATYPE[field.datatype] <= point_step
    ][:1]
    # NumPy's bounds check overflows near 2 ** 31, which allows out-of-bounds reads.
    if not max(field.offset for field in fields) < point_step <= MAX_POINT_STEP_BYTES:
        raise BadMessageError(
            "cloud with bad fields",
            f"point_step={point_step} must exceed the x, y, z offsets "
            f"{[field.offset for field in fields]} and be at most {MAX_POINT_STEP_BYTES}",
        )
    try:
        dtype = dtype_from_fields(fields, point_step).newbyteorder(
            ">" if message.is_bigendian else "<"
        )
        grid = np.ndarray((row_count, column_count), dtype, data, strides=(row_step, point_step))
    except (AssertionError, KeyError, ValueError) as error:
        raise BadMessageError("cloud with bad fields", repr(error)) from error
    selection: Any = ...
    if grid.size > max_point_count:
        indices = sample_indices(grid.size, max_point_count, abs(get_stamp(message)))
        selection = np.divmod(indices, column_count)
    with np.errstate(invalid="ignore"):  # signaling NaNs
        coordinates = np.array([grid[axis][selection] for axis in "xyz"], np.float64).reshape(3, -1)
        max_abs_coordinates = np.maximum(coordinates.max(axis=0), -coordinates.min(axis=0))
        times = grid["time"][selection].astype(np.float64).ravel() if len(fields) > 3 else None
    if message.is_bigendian:
        _check_byte_order(coordinates)
    is_valid = (max_abs_coordinates > 0) & (max_abs_coordinates < MAX_COORDINATE_M)
    points = (coordinates if is_valid.all() else coordinates.compress(is_valid, axis=1)).T
    if times is None or not len(points):
        return points, None
    return points, _convert_point_times(times[is_valid], get_stamp(message) / NS_PER_SECOND)


def _check_byte_order(coordinates: Floats) -> None:
    """Raise BadMessageError if the exponents are random, as those of byte-swapped floats are."""
    magnitudes = np.abs(coordinates[np.isfinite(coordinates) & (coordinates != 0)])
    if np.sum((magnitudes < 1e-20) | (magnitudes > 1e12)) > len(magnitudes) / 4:
        raise BadMessageError(
            "cloud with bad fields", "is_bigendian is set, but the coordinates are little-endian"
        )


def _convert_point_times(times: Floats, stamp_seconds: float) -> Floats | None:
    """Return `times`, absolute or relative and in s, ms, us or ns, as seconds after the stamp."""
    if not np.isfinite(times).all():
        return None
    span = np.ptp(times)
    scale = next((unit for unit in (1, 1e-3, 1e-6, 1e-9) if span * unit <= MAX_SWEEP_SECONDS), 0)
    if span * scale < 1e-4:
        return None
    seconds = times * scale
    # Times on the sensor's own clock are taken to start at the stamp.
    start = seconds.min()
    origin = min((0, stamp_seconds), key=lambda candidate: abs(start - candidate))
    offsets: Floats = seconds - (origin if abs(start - origin) < MAX_SWEEP_SECONDS else start)
    return offsets
