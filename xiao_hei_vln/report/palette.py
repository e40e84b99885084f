"""Deterministic object and relation colors, shared by RViz markers and HTML reports."""

import colorsys
import zlib

import numpy as np

from xiao_hei_vln.geometry.arrays import Ints, Pixels

UNASSIGNED_COLOR = (150, 155, 160)
ROOM_COLOR = (200, 200, 200)
POINT_CLASS_COLORS = {
    "other": (150, 150, 155),
    "ground": (218, 214, 205),
    "grass": (215, 205, 90),
    "shrub": (150, 200, 60),
    "tree": (25, 135, 60),
    "building": (190, 120, 95),
    "noise": (90, 70, 80),
    "pole": (120, 60, 220),
    "sign": (235, 30, 190),
    "delineator": (255, 120, 0),
    "guardrail": (0, 170, 230),
}
# `below` is the inverse of `above`, so it is not drawn separately.
RELATION_COLORS = {"on": (80, 220, 100), "in": (240, 200, 60), "hanging on": (220, 110, 230)}
RELATION_COLORS |= {"above": (90, 170, 250), "near": (120, 125, 135)}


def get_id_color(object_id: int) -> tuple[int, int, int]:
    """Return the RGB color of `object_id`."""
    # Stepping by the golden ratio gives consecutive objects well-separated hues.
    red, green, blue = colorsys.hsv_to_rgb(
        object_id * 0.618034 % 1, 0.78, 0.9 - 0.12 * (object_id % 3)
    )
    return round(255 * red), round(255 * green), round(255 * blue)


def get_label_color(label: str) -> tuple[int, int, int]:
    """Return the RGB color of `label`, derived from its CRC-32."""
    return get_id_color(zlib.crc32(label.encode(errors="replace")) % 997)


def get_point_class_color(label: str) -> tuple[int, int, int]:
    """Return the RGB color of the survey point class `label`."""
    return POINT_CLASS_COLORS.get(label) or get_label_color(label)


def compute_point_colors(point_object_ids: Ints) -> Pixels:
    """Return N x 3 RGB colors for N points; a negative id gives `UNASSIGNED_COLOR`."""
    unique_ids, inverse_indices = np.unique(point_object_ids, return_inverse=True)
    colors = [
        get_id_color(object_id) if object_id >= 0 else UNASSIGNED_COLOR
        for object_id in unique_ids.tolist()
    ]
    return np.array(colors, np.uint8).reshape(-1, 3)[inverse_indices]
