"""Conversion of depth images to points in the depth camera's frame."""

import struct
from typing import Any

import numpy as np

from xiao_hei_vln.errors import BadMessageError
from xiao_hei_vln.geometry.arrays import Bools, Floats, Ints
from xiao_hei_vln.records import NS_PER_SECOND
from xiao_hei_vln.sensors import calibration
from xiao_hei_vln.sensors.image_topics import get_encoding
from xiao_hei_vln.sensors.images import decode_image_file, read_pixel_buffer
from xiao_hei_vln.sensors.sampling import sample_indices

MAX_POINTS_PER_IMAGE = 20_000
MIN_DEPTH_PERIOD_NS = 95 * NS_PER_SECOND // 1000  # about 10 images per second are decoded
MAX_DEPTH_M = 20.0  # stereo noise exceeds an object's size beyond this; also rejects 65535 mm
# A depth step between adjacent pixels is a discontinuity if it exceeds both of these.
MIN_EDGE_STEP_FRACTION = 0.03  # of the depth
MIN_EDGE_SLOPE = 12.0  # times the pixel footprint; a surface at 85 degrees to the image plane
_DTYPE_BY_ENCODING = {"16UC1": "u2", "mono16": "u2", "32FC1": "f4"}
_COMPRESSED_DEPTH_HEADER = struct.Struct("<iff")  # format, depthQuantA, depthQuantB


def decode_depth_points(message: Any, camera_info: Any, *, rectified: bool, seed: int) -> Floats:
    """Return up to MAX_POINTS_PER_IMAGE evenly sampled points (N x 3; x forward, z up; meters).

    Invalid, saturated and flying pixels are excluded. `seed` varies the sample between images.
    Raises BadMessageError if `message` or `camera_info` is invalid.
    """
    depth = decode_depth_image(message)
    height, width = depth.shape
    camera = calibration.create_pinhole(camera_info, width, height, rectified=rectified)
    indices = np.flatnonzero(depth > 0)
    if len(indices) > MAX_POINTS_PER_IMAGE:
        indices = indices[sample_indices(len(indices), MAX_POINTS_PER_IMAGE, seed)]
    rows, columns = np.divmod(indices, width)
    is_surface = ~_is_flying_pixel(depth, rows, columns, camera.focal_length)
    rows, columns = rows[is_surface], columns[is_surface]
    pixels = np.column_stack([columns, rows]) + 0.5
    if not rectified:
        pixels = calibration.undistort_pixels(pixels, camera, camera_info)
    tangents = ((camera.cx, camera.cy) - pixels) / (camera.fx, camera.fy)
    points: Floats = np.column_stack([np.ones(len(pixels)), tangents]) * depth[rows, columns, None]
    return points


def decode_depth_image(message: Any) -> Floats:
    """Return the depth of each pixel in meters, with 0 for invalid pixels.

    Integer images are in millimeters and float images in meters, as in REP 118.
    """
    encoding = get_encoding(message)
    if not hasattr(message, "encoding"):
        depth = _decode_compressed_depth(message)
    elif encoding in _DTYPE_BY_ENCODING:
        depth = read_pixel_buffer(message, _DTYPE_BY_ENCODING[encoding], 1)[..., 0]
    else:
        raise BadMessageError(
            "unknown depth encoding", f"{encoding!r}; expected {', '.join(_DTYPE_BY_ENCODING)}"
        )
    with np.errstate(invalid="ignore"):  # signaling NaNs
        meters: Floats = depth * np.float32(1 if depth.dtype.kind == "f" else 0.001)
        is_valid = (meters > 0) & (meters < MAX_DEPTH_M)
        if not is_valid.any() and ((meters > 100) & (meters < np.inf)).any():
            raise BadMessageError(
                "depth out of range", "all depths exceed 20 m; are the 32FC1 units metres?"
            )
    meters[~is_valid] = 0
    return meters


def _decode_compressed_depth(message: Any) -> Any:
    data = np.frombuffer(message.data, np.uint8)
    if "rvl" in message.format:
        raise BadMessageError(
            "unknown depth encoding", "RVL; set the compressedDepth transport's format to png"
        )
    has_header = "compressedDepth" in message.format and data[:4].tobytes() != b"\x89PNG"
    pixels = decode_image_file(data[_COMPRESSED_DEPTH_HEADER.size * has_header :])
    if pixels.ndim != 2 or pixels.dtype != np.uint16:
        raise BadMessageError(
            "unknown depth encoding", f"format={message.format!r} is not a 16-bit, 1-channel image"
        )
    if not (has_header and get_encoding(message) == "32FC1"):
        return pixels
    # Float depth is stored as quantized inverse depth, with 0 for invalid pixels.
    _, scale, offset = _COMPRESSED_DEPTH_HEADER.unpack_from(data.data)
    with np.errstate(all="ignore"):
        return np.where(pixels > 0, scale / (pixels.astype(np.float32) - offset), 0)


def _is_flying_pixel(depth: Floats, rows: Ints, columns: Ints, focal_length: float) -> Bools:
    """Return true for pixels with a depth discontinuity on both sides, in either image axis."""
    padded, center = np.pad(depth, 1), depth[rows, columns]
    min_step = center * max(MIN_EDGE_STEP_FRACTION, MIN_EDGE_SLOPE / focal_length)
    above, below, left, right = (
        (neighbor > 0) & (np.abs(neighbor - center) > min_step)
        for neighbor in (
            padded[rows + row_offset, columns + column_offset]
            for row_offset, column_offset in ((0, 1), (2, 1), (1, 0), (1, 2))
        )
    )
    is_flying: Bools = (above & below) | (left & right)
    return is_flying
