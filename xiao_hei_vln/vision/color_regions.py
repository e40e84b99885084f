"""Salient regions of uniform color, used as point prompts for SAM."""

from dataclasses import dataclass

import cv2
import numpy as np
from numba import njit

from xiao_hei_vln.geometry.arrays import Floats, Ints, compute_norms
from xiao_hei_vln.geometry.voxels import find_root
from xiao_hei_vln.records import CameraImage

MAX_PIXEL_COUNT = 700_000  # larger images are downscaled to this pixel count
MIN_CONTRAST = 0.08  # across a region's boundary; black to white is 1
SEGMENTATION_SCALE = 100 / 255  # Felzenszwalb's k: a larger value gives larger regions
MIN_REGION_AREA_PIXELS = 10
_NEIGHBOR_OFFSETS = ((0, 1), (1, 0), (1, 1), (1, -1))


@dataclass(frozen=True)
class ColorRegion:
    """A region of uniform color. Lengths and areas are in pixels of the original image."""

    point: Floats  # (u, v) of the pixel farthest from the boundary
    area: float
    extent: float  # longer side of the bounding box
    salience: float


def find_color_regions(image: CameraImage) -> list[ColorRegion]:
    """Return the color regions of `image` whose boundary contrast is at least `MIN_CONTRAST`."""
    height, width = image.rgb.shape[:2]
    scale = min(1, (MAX_PIXEL_COUNT / (height * width)) ** 0.5)
    resized = cv2.resize(image.rgb, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    lab = cv2.cvtColor(resized, cv2.COLOR_RGB2LAB) * np.array([1, 2, 2], np.float32) / 255
    region_ids = _segment_image(np.asarray(cv2.GaussianBlur(lab, (5, 5), 0.5)))
    is_boundary = _compute_morphological_gradient(region_ids.astype(np.float32), 3) > 0
    boundary_distances = (
        cv2.distanceTransform(np.pad(~is_boundary, 1).view(np.uint8), cv2.DIST_L2, 3)[1:-1, 1:-1]
        + 1
    )
    gradients = np.maximum.reduce(cv2.split(_compute_morphological_gradient(lab, 7)))

    order = np.argsort(region_ids.ravel(), kind="stable")
    measurements = _measure_regions(
        region_ids.ravel()[order], order, boundary_distances.ravel(), gradients.ravel(), len(lab[0])
    )
    return [
        # Salience favors thick regions: thin ones are texture or blur along an edge.
        ColorRegion(
            (np.array([column, row]) + 0.5) / scale,
            area / scale**2,
            extent / scale,
            inner_radius * min(contrast, 0.3) * min(6 * inner_radius / extent, 1) ** 0.5,
        )
        for row, column, area, extent, inner_radius, contrast in measurements
        if contrast >= MIN_CONTRAST
    ]


def _compute_morphological_gradient(image: Floats, kernel_size: int) -> Floats:
    return np.asarray(
        cv2.morphologyEx(image, cv2.MORPH_GRADIENT, np.ones((kernel_size, kernel_size), np.uint8))
    )


def _segment_image(lab: Floats) -> Ints:
    """Return a region id per pixel (Felzenszwalb-Huttenlocher).

    This implementation is several times faster than scikit-image's.
    """
    height, width = lab.shape[:2]
    edge_costs = np.full((height, width, len(_NEIGHBOR_OFFSETS)), np.inf, np.float32)
    for offset_index, (row_offset, column_offset) in enumerate(_NEIGHBOR_OFFSETS):
        source_slice = np.s_[
            : height - row_offset, max(-column_offset, 0) : width - max(column_offset, 0)
        ]
        neighbor_slice = np.s_[row_offset:, max(column_offset, 0) : width - max(-column_offset, 0)]
        edge_costs[(*source_slice, offset_index)] = compute_norms(
            lab[source_slice] - lab[neighbor_slice]
        )
    edge_order = np.argsort(edge_costs.astype(np.float16).view(np.uint16), axis=None, kind="stable")
    offsets = np.array(_NEIGHBOR_OFFSETS) @ (width, 1)
    return _merge_components(
        edge_costs.ravel(), edge_order[: np.isfinite(edge_costs).sum()], offsets
    ).reshape(height, width)


@njit(cache=True, nogil=True)
def _merge_components(edge_costs: Floats, edge_order: Ints, offsets: Ints) -> Ints:
    """Return each pixel's union-find root after merging similar, then undersized, components."""
    pixel_count = len(edge_costs) // len(offsets)
    parents, sizes = np.arange(pixel_count).astype(np.int32), np.ones(pixel_count, np.int32)
    merge_thresholds = np.full(pixel_count, SEGMENTATION_SCALE, np.float32)
    for is_small_region_pass in (False, True):
        unmerged_count = 0
        for edge in edge_order:
            pixel = edge // len(offsets)
            a, b = (
                find_root(parents, pixel),
                find_root(parents, pixel + offsets[edge % len(offsets)]),
            )
            if a == b:
                continue
            is_similar = not is_small_region_pass and edge_costs[edge] < min(
                merge_thresholds[a], merge_thresholds[b]
            )
            if is_similar or (
                is_small_region_pass and min(sizes[a], sizes[b]) < MIN_REGION_AREA_PIXELS
            ):
                a, b = (a, b) if sizes[a] > sizes[b] else (b, a)
                parents[b], sizes[a] = a, sizes[a] + sizes[b]
                merge_thresholds[a] = edge_costs[edge] + SEGMENTATION_SCALE / sizes[a]
            else:
                edge_order[unmerged_count], unmerged_count = edge, unmerged_count + 1
        edge_order = edge_order[:unmerged_count]
    return np.array([find_root(parents, pixel) for pixel in range(pixel_count)], np.int32)


@njit(cache=True, nogil=True)
def _measure_regions(
    region_ids: Ints, pixel_indices: Ints, boundary_distances: Floats, gradients: Floats, width: int
) -> list[tuple[int, int, int, int, float, float]]:
    """Return (row, column, area, extent, inner radius, boundary contrast) for each region.

    `region_ids` must be sorted. The row and column are those of the innermost pixel.
    """
    measurements, start = [], 0
    for end in np.append(np.flatnonzero(np.diff(region_ids)) + 1, len(region_ids)):
        region_pixels, start = pixel_indices[start:end], end
        boundary_gradients, innermost_pixel = (
            np.sort(gradients[region_pixels[boundary_distances[region_pixels] == 1]]),
            region_pixels[boundary_distances[region_pixels].argmax()],
        )
        extent = max(np.ptp(region_pixels // width), np.ptp(region_pixels % width)) + 1
        contrast = (
            boundary_gradients[int(0.7 * len(boundary_gradients))]
            if len(boundary_gradients)
            else 0.0
        )
        row, column = divmod(innermost_pixel, width)
        measurements.append(
            (
                row,
                column,
                len(region_pixels),
                extent,
                float(boundary_distances[innermost_pixel]),
                float(contrast),
            )
        )
    return measurements
