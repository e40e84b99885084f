"""Binary image masks, stored by bounding rectangle, that may wrap around a panorama's seam."""

import base64
import zlib
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import cv2
import numpy as np

from xiao_hei_vln.geometry.arrays import Bools, Ints, Pixels


@dataclass(frozen=True, eq=False)
class Mask:
    """An image region: `bitmap` with its top-left pixel at column `left` and row `top`."""

    left: int
    top: int
    bitmap: Bools
    image_width: int  # column indices are modulo this width

    @classmethod
    def create_trimmed(cls, left: int, top: int, bitmap: Bools, image_width: int) -> "Mask | None":
        """Return a mask trimmed to the set pixels of `bitmap`, or None if no pixel is set."""
        rows, columns = np.flatnonzero(bitmap.any(axis=1)), np.flatnonzero(bitmap.any(axis=0))
        if not len(rows):
            return None
        trimmed = bitmap[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1].copy()
        return cls(int(left + columns[0]) % image_width, int(top + rows[0]), trimmed, image_width)

    @cached_property
    def area(self) -> int:
        """The number of set pixels."""
        return int(np.count_nonzero(self.bitmap))

    def get_pixel_indices(self, *, max_count: int | None = None) -> tuple[Ints, Ints]:
        """Return the image (rows, columns) of the set pixels, strided to at most `max_count`."""
        flat_indices = np.flatnonzero(self.bitmap)[
            :: self.area // max_count + 1 if max_count else 1
        ]
        rows, columns = np.divmod(flat_indices, self.bitmap.shape[1])
        return rows + self.top, (columns + self.left) % self.image_width

    def contains_pixels(self, rows: Ints, columns: Ints) -> Bools:
        """Return true for each image pixel (`rows[i]`, `columns[i]`) that is set in the mask."""
        rows, columns = rows - self.top, (columns - self.left) % self.image_width
        height, width = self.bitmap.shape
        inside = (rows >= 0) & (rows < height) & (columns < width)
        inside[inside] = self.bitmap[rows[inside], columns[inside]]
        return inside

    def contains_pixel(self, row: int, column: int) -> bool:
        """Return whether the image pixel (`row`, `column`) is set in the mask."""
        row, column = row - self.top, (column - self.left) % self.image_width
        height, width = self.bitmap.shape
        return bool(0 <= row < height and column < width and self.bitmap[row, column])

    def count_shared_pixels(self, other: "Mask") -> int:
        """Return the number of pixels set in both this mask and `other`."""
        first, second = (self, other) if self._contains_left_edge(other) else (other, self)
        if not first._contains_left_edge(second):
            return 0
        column_offset, row_offset = (
            (second.left - first.left) % self.image_width,
            second.top - first.top,
        )
        a = first.bitmap[max(row_offset, 0) :, column_offset:]
        b = second.bitmap[max(-row_offset, 0) :]
        height, width = min(len(a), len(b)), min(a.shape[1], b.shape[1])
        return int(np.count_nonzero(a[:height, :width] & b[:height, :width]))

    def has_min_iou(self, other: "Mask", min_iou: float) -> bool:
        """Return whether the intersection over union with `other` is at least `min_iou`."""
        if min(self.area, other.area) < min_iou * max(self.area, other.area):
            return False
        intersection = self.count_shared_pixels(other)
        return intersection >= min_iou * (self.area + other.area - intersection)

    def to_json_fields(self) -> list[Any]:
        """Return [left, top, height, width, image_width, base64 of the compressed bitmap]."""
        encoded_bitmap = base64.b64encode(
            zlib.compress(np.packbits(self.bitmap).tobytes())
        ).decode()
        return [self.left, self.top, *self.bitmap.shape, self.image_width, encoded_bitmap]

    @classmethod
    def from_json_fields(cls, fields: list[Any]) -> "Mask":
        """Return the mask that `to_json_fields` serialized as `fields`."""
        left, top, height, width, image_width, encoded_bitmap = fields
        packed_bytes = zlib.decompressobj().decompress(
            base64.b64decode(encoded_bitmap), height * width // 8 + 1
        )
        bits = np.frombuffer(packed_bytes, np.uint8)
        bitmap = np.unpackbits(bits, count=height * width).reshape(height, width).view(bool)
        return cls(left, top, bitmap, image_width)

    def union(self, other: "Mask") -> "Mask":
        """Return the union with `other`, which must overlap this mask or lie near it."""
        leftmost = min(
            (self, other),
            key=lambda mask: max(mask._compute_end_offset(self), mask._compute_end_offset(other)),
        )
        rows, columns = np.concatenate(
            [self.get_pixel_indices(), other.get_pixel_indices()], axis=1
        )
        top, columns = int(rows.min()), (columns - leftmost.left) % self.image_width
        bitmap = np.zeros((rows.max() - top + 1, columns.max() + 1), bool)
        bitmap[rows - top, columns] = True
        return Mask(leftmost.left, top, bitmap, self.image_width)

    def dilate(self, radius: int) -> "Mask":
        """Return this mask grown by `radius` pixels. `left` and `top` may become negative."""
        kernel = np.ones((2 * radius + 1, 2 * radius + 1), np.uint8)
        bitmap = cv2.dilate(np.pad(self.bitmap, radius).view(np.uint8), kernel).view(bool)
        return Mask(self.left - radius, self.top - radius, bitmap, self.image_width)

    def crop_image(self, image: Pixels, *, margin: int, wraps_horizontally: bool) -> Pixels:
        """Return the mask's bounding rectangle of `image`, expanded by `margin` pixels.

        Columns outside the image wrap around if `wraps_horizontally` and are dropped otherwise.
        """
        height, width = self.bitmap.shape
        columns = np.arange(self.left - margin, self.left + width + margin)
        if not wraps_horizontally:
            columns = columns[(columns >= 0) & (columns < self.image_width)]
        rows = image[max(self.top - margin, 0) : self.top + height + margin]
        return rows.take(columns, axis=1, mode="wrap")

    def _compute_end_offset(self, other: "Mask") -> int:
        """Return the column count from this mask's left edge to the right edge of `other`."""
        return (other.left - self.left) % self.image_width + int(other.bitmap.shape[1])

    def _contains_left_edge(self, other: "Mask") -> bool:
        """Return whether the left edge of `other` is within this mask's column range."""
        return bool((other.left - self.left) % self.image_width < self.bitmap.shape[1])
