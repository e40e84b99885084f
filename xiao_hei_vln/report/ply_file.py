"""Reads and writes `points.ply`: the map's points with their object ids and object colors."""

from pathlib import Path

import numpy as np

from xiao_hei_vln.errors import UserError
from xiao_hei_vln.geometry.arrays import Floats, Ints
from xiao_hei_vln.report.palette import compute_point_colors

FILENAME = "points.ply"
_VERTEX_DTYPE = np.dtype([("xyz", "<f8", 3), ("rgb", "u1", 3), ("object", "<i4")])
_VERTEX_PROPERTIES = [
    "double x",
    "double y",
    "double z",
    "uchar red",
    "uchar green",
    "uchar blue",
    "int object",
]


def _build_header(vertex_count: int) -> bytes:
    lines = ["ply", "format binary_little_endian 1.0", f"element vertex {vertex_count}"]
    return "\n".join(
        [*lines, *(f"property {declaration}" for declaration in _VERTEX_PROPERTIES), "end_header\n"]
    ).encode()


def serialize_ply(points: Floats, object_ids: Ints) -> bytes:
    """Return a binary PLY file of `points` (N x 3), each with its entry of `object_ids`."""
    rows = np.zeros(len(points), _VERTEX_DTYPE)
    rows["xyz"], rows["rgb"], rows["object"] = points, compute_point_colors(object_ids), object_ids
    return _build_header(len(rows)) + rows.tobytes()


def read_ply(path: Path) -> tuple[Floats, Ints]:
    """Return the points and object ids in `path`.

    Raise UserError unless the file has exactly the layout that `serialize_ply` writes.
    """
    header, terminator, body = path.read_bytes().partition(b"end_header\n")
    vertex_count, remainder = divmod(len(body), _VERTEX_DTYPE.itemsize)
    if remainder or header + terminator != _build_header(vertex_count):
        raise UserError(
            f"{path}: invalid PLY: expected a header for {vertex_count} vertices of "
            f"{_VERTEX_DTYPE.itemsize} bytes; body has {len(body)} bytes"
        )
    rows = np.frombuffer(body, _VERTEX_DTYPE)
    return rows["xyz"], rows["object"]
