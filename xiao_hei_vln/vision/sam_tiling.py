"""Tiling for SAM: image strips resized to the encoder's canvas, and decoder windows within them."""

from dataclasses import dataclass

import numpy as np

from xiao_hei_vln.geometry.arrays import Floats, Ints, Pixels
from xiao_hei_vln.geometry.cameras import Camera
from xiao_hei_vln.geometry.masks import Mask
from xiao_hei_vln.vision.device_arrays import (
    Array,
    get_namespace,
    move_to_host,
    resize_image,
    sample_grid,
)

# Each (width, height) needs its own conversion of the encoder, so there are few.
WIDE_CANVAS_SIZE = (896, 448)  # for each half of a panorama too
CANVAS_SIZES = (WIDE_CANVAS_SIZE, (672, 448), (896, 672))
TOKEN_STRIDE_PIXELS = 16  # canvas pixels per encoder token
LOGIT_STRIDE_PIXELS = 4  # canvas pixels per mask logit
STRIP_WIDTH_FRACTION = 225 / 360  # of a panorama's width, for each of its two strips


@dataclass(frozen=True)
class DecoderWindow:
    """The rectangle of a strip's features that the mask decoder receives, in token units."""

    strip: "ImageStrip"
    left: int
    top: int
    right: int
    bottom: int

    @property
    def origin(self) -> Floats:
        """The top-left corner, in canvas pixels."""
        return TOKEN_STRIDE_PIXELS * np.array([self.left, self.top], float)

    def crop_padding(self, logits: Array) -> Array:
        """Return the part of `logits` (N x rows x columns) that belongs to this window."""
        k = TOKEN_STRIDE_PIXELS // LOGIT_STRIDE_PIXELS
        return logits[:, : k * (self.bottom - self.top), : k * (self.right - self.left)]

    def is_mask_truncated(self, bitmap: Pixels) -> bool:
        """Return whether `bitmap` touches a window edge beyond which the image continues."""
        wraps_horizontally = self.strip.camera.wraps_horizontally
        width, height = (side // TOKEN_STRIDE_PIXELS for side in self.strip.canvas_size)
        edges = (
            (bitmap[:, 0], self.left > 0 or wraps_horizontally),
            (bitmap[:, -1], self.right < width or wraps_horizontally),
            (bitmap[0], self.top > 0),
            (bitmap[-1], self.bottom < height),
        )
        return any(is_interior and np.count_nonzero(edge) > 1 for edge, is_interior in edges)

    def convert_logits_to_mask(self, logits: Array) -> Mask | None:
        """Return this window's positive `logits` as a mask in image pixels, or None if empty."""
        x, y, width, height = compute_bounding_rectangles(logits[None] > 0)[0]
        if not width:
            return None
        logits_per_pixel, origin = (
            self.strip.scale / LOGIT_STRIDE_PIXELS,
            self.origin / self.strip.scale,
        )
        logit_bounds = np.clip(
            [(x - 1, y - 1), (x + width + 1, y + height + 1)], 0, logits.shape[::-1]
        )
        start, end = np.round(origin + logit_bounds / logits_per_pixel)
        column_count, row_count = np.maximum(end - start, 1).astype(int).tolist()
        first_sample = (start + 0.5 - origin) * logits_per_pixel - 0.5
        samples = sample_grid(logits, first_sample, logits_per_pixel, (column_count, row_count))
        left, top = self.strip.left + int(start[0]), int(start[1])
        return Mask.create_trimmed(left, top, move_to_host(samples > 0), self.strip.camera.width)


@dataclass(frozen=True)
class ImageStrip:
    """A range of image columns, resized to a canvas of `canvas_size` (width, height)."""

    camera: Camera
    left: int
    width: int
    canvas_size: tuple[int, int]

    @property
    def scale(self) -> Floats:
        """Canvas pixels per image pixel, as (x, y)."""
        return np.divide(self.canvas_size, (self.width, self.camera.height))

    def render_canvas(self, rgb: Array) -> Array:
        """Return this strip's columns of `rgb`, resized to the canvas, on the device of `rgb`."""
        right = self.left + self.width
        parts = [rgb[:, self.left : right], rgb[:, : max(right - self.camera.width, 0)]]
        return resize_image(get_namespace(rgb).concatenate(parts, axis=1), self.canvas_size)

    def convert_to_canvas(self, pixels: Floats) -> Floats:
        """Convert image `pixels` (N x 2) to canvas pixels, with one wraparound shift for all."""
        strip_pixels = pixels - np.array([self.left, 0.0])
        if self.camera.wraps_horizontally:
            center_u = (strip_pixels[0, 0] + strip_pixels[-1, 0]) / 2
            strip_pixels[:, 0] -= (
                round((center_u - self.width / 2) / self.camera.width) * self.camera.width
            )
        return strip_pixels * self.scale

    def compute_edge_clearance(self, pixels: Floats) -> float:
        """Return the distance from image `pixels` to the nearer side edge, in canvas pixels.

        The distance is negative if any of them is outside the strip.
        """
        x = self.convert_to_canvas(pixels)[:, 0].tolist()
        return float(min(min(x), self.canvas_size[0] - max(x)))

    def create_window(self, points: Floats, margin: float) -> DecoderWindow:
        """Return a window around canvas `points`, extended by `margin` canvas pixels.

        Its sides are multiples of four tokens, which limits the number of compiled shapes.
        """
        canvas_size = np.array(self.canvas_size) // TOKEN_STRIDE_PIXELS
        low, high = (
            (points.min(axis=0) - margin) / TOKEN_STRIDE_PIXELS,
            (points.max(axis=0) + margin) / TOKEN_STRIDE_PIXELS,
        )
        size = np.minimum(4 * np.maximum(np.ceil((high - low) / 4), 3), canvas_size)
        start = np.clip(np.round((low + high - size) / 2), 0, canvas_size - size)
        return DecoderWindow(self, *np.concatenate([start, start + size]).astype(int).tolist())


def compute_bounding_rectangles(bitmaps: Array) -> Ints:
    """Return (x, y, width, height) of the set pixels in each of `bitmaps`; zeros if it is empty."""
    columns, rows = move_to_host(bitmaps.any(1)), move_to_host(bitmaps.any(2))
    x, y = columns.argmax(axis=1), rows.argmax(axis=1)
    width = columns.shape[1] - columns[:, ::-1].argmax(axis=1) - x
    height = rows.shape[1] - rows[:, ::-1].argmax(axis=1) - y
    return (np.array([x, y, width, height]) * rows.any(axis=1)).T


def create_strips(camera: Camera) -> list[ImageStrip]:
    """Return one strip for a pinhole camera, or a front and a rear strip for a panorama.

    The two strips overlap so that their edges truncate few objects.
    """
    if not camera.wraps_horizontally:
        log_scales = np.log(np.divide(CANVAS_SIZES, (camera.width, camera.height)))
        canvas_size = CANVAS_SIZES[np.abs(log_scales).sum(axis=1).argmin()]
        return [ImageStrip(camera, 0, camera.width, canvas_size)]
    width = round(camera.width * STRIP_WIDTH_FRACTION)
    center_columns = (camera.width // 2, camera.width)
    return [
        ImageStrip(camera, center_u - width // 2, width, WIDE_CANVAS_SIZE)
        for center_u in center_columns
    ]
