"""Decoding of Image and CompressedImage messages to RGB with OpenCV."""

import io
import math
from types import SimpleNamespace
from typing import Any

import cv2
import numpy as np
import PIL.Image

from xiao_hei_vln.errors import BadMessageError
from xiao_hei_vln.geometry.arrays import Pixels
from xiao_hei_vln.sensors.video import MAX_PIXELS, VideoImage

_COMPRESSED_FORMATS = ("JPEG", "PNG", "TIFF", "WEBP", "BMP")
# Importing Ultralytics, which happens later, replaces `PIL.Image.open` with a function that raises
# ModuleNotFoundError for a corrupt image.
_open_image = PIL.Image.open

# OpenCV names a Bayer pattern by its second row, ROS by its first.
_BAYER_CONVERSIONS = {
    "rggb": cv2.COLOR_BayerBG2RGB,
    "bggr": cv2.COLOR_BayerRG2RGB,
    "gbrg": cv2.COLOR_BayerGR2RGB,
    "grbg": cv2.COLOR_BayerGB2RGB,
}
_SEMIPLANAR_CONVERSIONS = {"nv12": cv2.COLOR_YUV2RGB_NV12, "nv21": cv2.COLOR_YUV2RGB_NV21}
# encoding: (channel count, bytes per channel, OpenCV color conversion code)
_ENCODINGS: dict[str, tuple[int, int, int | None]] = {
    "8UC1": (1, 1, None),
    "8UC3": (3, 1, cv2.COLOR_BGR2RGB),
    "8UC4": (4, 1, cv2.COLOR_BGRA2RGB),
    **dict.fromkeys(("yuv422", "uyvy"), (2, 1, cv2.COLOR_YUV2RGB_UYVY)),
    **dict.fromkeys(("yuv422_yuy2", "yuyv"), (2, 1, cv2.COLOR_YUV2RGB_YUY2)),
    **{
        f"{name}{8 * channel_bytes}": (channel_count, channel_bytes, conversion)
        for channel_bytes in (1, 2)
        for name, channel_count, conversion in (
            ("mono", 1, None),
            ("rgb", 3, None),
            ("bgr", 3, cv2.COLOR_BGR2RGB),
            ("rgba", 4, cv2.COLOR_RGBA2RGB),
            ("bgra", 4, cv2.COLOR_BGRA2RGB),
            *((f"bayer_{pattern}", 1, code) for pattern, code in _BAYER_CONVERSIONS.items()),
        )
    },
}


def decode_image(message: Any) -> tuple[Pixels, bool]:
    """Return the pixels of `message` as H x W x 3 uint8 RGB, and whether the source has color.

    Raises BadMessageError if the image is corrupt, empty, larger than MAX_PIXELS or has an
    unsupported encoding.
    """
    if isinstance(message, VideoImage):
        return message.convert_to_rgb(), message.frame.format.name != "gray"
    try:
        pixels = (
            _decode_raw_image(message)
            if hasattr(message, "encoding")
            else _decode_compressed_image(message)
        )
    except cv2.error as error:
        raise BadMessageError("corrupt image", "the data field cannot be decoded") from error
    if pixels.dtype.kind != "u":
        raise BadMessageError(
            "unknown image encoding", f"pixel type {pixels.dtype} is not an unsigned integer"
        )
    if pixels.dtype != np.uint8:
        # 10- and 12-bit sensors fill only the low bits.
        shift_bits = max(int(pixels.max()).bit_length() - 8, 0)
        pixels = (pixels >> shift_bits).astype(np.uint8)
    if pixels.ndim == 2:
        return cv2.cvtColor(pixels, cv2.COLOR_GRAY2RGB), False
    return np.ascontiguousarray(pixels), True


def create_gray_thumbnail(rgb: Pixels) -> tuple[Pixels, float]:
    """Return `rgb` in grayscale with at most 640 x 480 pixels, and the scale that was applied."""
    gray = cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY)
    scale = min(math.sqrt(640 * 480 / gray.size), 1)
    return cv2.resize(gray, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA), scale


def _check_image_size(width: int, height: int) -> None:
    if not 0 < width * height <= MAX_PIXELS:
        raise BadMessageError("bad image size", f"{width} x {height}; limit {MAX_PIXELS} pixels")


def read_pixel_buffer(message: Any, dtype: str, channel_count: int) -> Pixels:
    """Return a copy of a raw image's data as H x W x `channel_count` values of `dtype`.

    Raises BadMessageError if the size is invalid or the data is too short.
    """
    _check_image_size(message.width, message.height)
    channel_bytes = np.dtype(dtype).itemsize
    row_bytes = message.width * channel_count * channel_bytes
    row_step = max(message.step, row_bytes)
    data = memoryview(message.data)
    required_bytes = (message.height - 1) * row_step + row_bytes
    if data.nbytes < required_bytes:
        raise BadMessageError(
            "image too short", f"data has {data.nbytes} bytes, expected at least {required_bytes}"
        )
    return np.ndarray(
        (message.height, message.width, channel_count),
        f"{'>' if message.is_bigendian else '<'}{dtype}",
        data,
        strides=(row_step, channel_count * channel_bytes, channel_bytes),
    ).astype(dtype)


def decode_image_file(data: Pixels) -> Pixels:
    """Return the pixels of an encoded image file, in OpenCV's channel order.

    Raises BadMessageError if it is corrupt or larger than MAX_PIXELS.
    """
    flags = cv2.IMREAD_ANYCOLOR | cv2.IMREAD_ANYDEPTH | cv2.IMREAD_IGNORE_ORIENTATION
    try:
        # PIL parses only the header, so the size is checked before decoding.
        _check_image_size(*_open_image(io.BytesIO(data.data), formats=_COMPRESSED_FORMATS).size)
        pixels = cv2.imdecode(data, flags)
    except PIL.Image.DecompressionBombError as error:
        raise BadMessageError(
            "bad image size", f"exceeds the limit of {MAX_PIXELS} pixels"
        ) from error
    except (cv2.error, OSError, ValueError):
        pixels = None
    if pixels is None:
        raise BadMessageError("corrupt image", "the data field cannot be decoded")
    return pixels


def _decode_raw_image(message: Any) -> Pixels:
    if message.encoding.lower() in _SEMIPLANAR_CONVERSIONS:
        return _decode_semiplanar_image(message)
    if message.encoding not in _ENCODINGS:
        raise BadMessageError("unknown image encoding", repr(message.encoding))
    channel_count, channel_bytes, conversion = _ENCODINGS[message.encoding]
    pixels = read_pixel_buffer(message, f"u{channel_bytes}", channel_count)
    if channel_count == 1:
        pixels = pixels[..., 0]
    return pixels if conversion is None else cv2.cvtColor(pixels, conversion)


def _decode_semiplanar_image(message: Any) -> Pixels:
    """Decode NV12 or NV21: `height` rows of luma, then half as many of interleaved chroma."""
    row_count, byte_count = message.height * 3 // 2, memoryview(message.data).nbytes
    # Some drivers set `step` to the buffer's size divided by `height`.
    step = message.step if row_count * message.step <= byte_count else message.width
    planes = SimpleNamespace(
        width=message.width, height=row_count, step=step, is_bigendian=False, data=message.data
    )
    conversion = _SEMIPLANAR_CONVERSIONS[message.encoding.lower()]
    return cv2.cvtColor(read_pixel_buffer(planes, "u1", 1)[..., 0], conversion)


def _decode_compressed_image(message: Any) -> Pixels:
    pixels = decode_image_file(np.frombuffer(message.data, np.uint8))
    # The format is "jpeg", or "<camera's encoding>; jpeg compressed <stored encoding>".
    source_encoding, _, stored_format = message.format.partition(";")
    if pixels.ndim == 2:
        bayer_encoding = (
            _ENCODINGS.get(source_encoding) if source_encoding.startswith("bayer") else None
        )
        return (
            cv2.cvtColor(pixels, bayer_encoding[2])
            if bayer_encoding and bayer_encoding[2]
            else pixels
        )
    return pixels if "compressed rgb" in stored_format else cv2.cvtColor(pixels, cv2.COLOR_BGR2RGB)
