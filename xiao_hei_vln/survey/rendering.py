"""Renders a point cloud from one viewpoint as a grid of panels, one per color scheme."""

import cv2
import numpy as np

from xiao_hei_vln.geometry.arrays import Floats, Pixels
from xiao_hei_vln.geometry.boxes import rotate_about_z
from xiao_hei_vln.geometry.zbuffer import splat_points
from xiao_hei_vln.survey.vegetation import TREE_SLAB_M

CLOSE_UP_WIDTH_PX = 400
SIDE_VIEW_PITCH_RAD = 0.25  # downward
_FONT = cv2.FONT_HERSHEY_SIMPLEX


def render_close_up(points: Floats, colors_by_caption: dict[str, Pixels], radius: float) -> Pixels:
    """Return a side view above a top view for each of four per-point color arrays.

    The origin of `points` must be the ground at their center; `radius` is in meters.
    """
    x, y, z = points.T
    view_heights = z * np.cos(SIDE_VIEW_PITCH_RAD) + y * np.sin(SIDE_VIEW_PITCH_RAD)
    scale = CLOSE_UP_WIDTH_PX / (2 * radius)
    top = min(view_heights.max(), 3 * radius) + 24 / scale
    image_shape = (int((top - max(view_heights.min(), -radius)) * scale) + 2, CLOSE_UP_WIDTH_PX)
    pixels = np.column_stack([x + radius, top - view_heights]) * scale
    side_views = _render_panels(
        pixels,
        y * np.cos(SIDE_VIEW_PITCH_RAD) - z * np.sin(SIDE_VIEW_PITCH_RAD),
        image_shape,
        colors_by_caption,
    )
    if (
        0
        < (slab_row := int((top - TREE_SLAB_M[1] * np.cos(SIDE_VIEW_PITCH_RAD)) * scale))
        < image_shape[0]
    ):
        side_views[:, slab_row, np.arange(CLOSE_UP_WIDTH_PX) % 12 < 7] = (30, 90, 230)
    top_views = _render_panels(
        np.column_stack([x + radius, radius - y]) * scale,
        -z,
        (CLOSE_UP_WIDTH_PX, CLOSE_UP_WIDTH_PX),
        colors_by_caption,
    )
    return _compose_grid(
        np.concatenate([side_views, top_views], axis=1), list(colors_by_caption), 4
    )


def render_overview(points: Floats, colors_by_caption: dict[str, Pixels]) -> Pixels:
    """Return a top view for each per-point color array, with the principal axis horizontal."""
    points = align_to_subject(points - points.mean(axis=0), points)
    min_corner, extent = points.min(axis=0), np.ptp(points, axis=0) + 1
    column_count = 1 if extent[0] > 3 * extent[1] else 2
    scale = 4 * CLOSE_UP_WIDTH_PX / column_count / extent[:2].max()
    image_shape = (int(extent[1] * scale) + 26, 4 * CLOSE_UP_WIDTH_PX // column_count)
    pixels = (points[:, :2] - min_corner[:2]) * [scale, -scale] + [0, image_shape[0] - 2]
    return _compose_grid(
        _render_panels(pixels, -points[:, 2], image_shape, colors_by_caption),
        list(colors_by_caption),
        column_count,
    )


def align_to_subject(points: Floats, subject_points: Floats) -> Floats:
    """Return `points` rotated about z so that the principal axis of `subject_points` is along x.

    Of the two solutions, use the one that puts the points above 1 m mostly in the background (+y).
    """
    x, y = (subject_points[:, :2] - subject_points[:, :2].mean(axis=0)).T
    points = rotate_about_z(points, -np.arctan2(2 * x @ y, x @ x - y @ y) / 2)
    return points if points[:, 1] @ (points[:, 2] > 1) >= 0 else rotate_about_z(points, np.pi)


def _render_panels(
    pixels: Floats,
    depths: Floats,
    image_shape: tuple[int, int],
    colors_by_caption: dict[str, Pixels],
) -> Pixels:
    """Return one z-buffered image per color array, stacked along the first axis."""
    visible_indices = np.flatnonzero(((pixels >= 0) & (pixels < image_shape[::-1])).all(axis=1))
    splat_radius = np.clip(
        0.5 * np.sqrt(image_shape[0] * image_shape[1] / (len(visible_indices) + 1)), 0.8, 2
    )
    depth_buffer, index_buffer = splat_points(
        pixels[visible_indices],
        np.full((len(visible_indices), 2), splat_radius),
        depths[visible_indices],
        image_shape,
        False,
    )
    # Eye-dome lighting: darkening the far side of each depth discontinuity conveys the shape.
    depth_steps = np.where(
        index_buffer >= 0,
        depth_buffer - cv2.erode(np.minimum(depth_buffer, 1e9), np.ones((3, 3))),
        0,
    )
    brightness = (1 - 0.25 * np.minimum(depth_steps, 1))[..., None]
    images = [
        np.vstack([colors[visible_indices], [255] * 3])[index_buffer] * brightness
        for colors in colors_by_caption.values()
    ]
    return np.array(images, np.uint8)


def _compose_grid(images: Pixels, captions: list[str], column_count: int) -> Pixels:
    """Return `images`, each with a border and its caption, tiled in `column_count` columns."""
    panels = [np.pad(image, ((0, 6), (0, 6), (0, 0)), constant_values=235) for image in images]
    for panel, caption in zip(panels, captions, strict=True):
        cv2.putText(panel, caption, (6, 18), _FONT, 0.6, (30, 36, 48), 1, cv2.LINE_AA)
    return np.vstack(
        [np.hstack(panels[i : i + column_count]) for i in range(0, len(panels), column_count)]
    )
