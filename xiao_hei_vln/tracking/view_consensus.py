"""Compares observations on the points that both of their views could see."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from numba import njit

from xiao_hei_vln.geometry.arrays import Bools, Floats, Ints
from xiao_hei_vln.tracking.keyframe_views import KeyframeView
from xiao_hei_vln.tracking.tracks import SAMPLE_POINT_COUNT, Observation


def compare_observations(
    first: Sequence[Observation], second: Sequence[Observation]
) -> tuple[Floats, Floats, Floats]:
    """Return three matrices, `first` x `second`. Over what both views could see: each pair's IoU,
    and the greater fraction of either observation that lies inside the other. Then their weight,
    the lesser fraction of either observation that the other's view could see.

    A truncated or occluded mask therefore says nothing about what lies beyond its view.
    """
    inside_a, visible_a = _count_sample_points(first, second)
    inside_b, visible_b = (counts.T for counts in _count_sample_points(second, first))
    a, b = inside_a / np.maximum(visible_a, 1), inside_b / np.maximum(visible_b, 1)
    ious = a * b / np.maximum(a + b - a * b, 1e-9)
    return ious, np.maximum(a, b), np.minimum(visible_a, visible_b) / SAMPLE_POINT_COUNT


def _count_sample_points(
    mask_observations: Sequence[Observation], point_observations: Sequence[Observation]
) -> tuple[Ints, Ints]:
    """Count, for each pair, the second's sample points in the first's mask, and in its view."""
    points = np.array([observation.sample_points for observation in point_observations])
    inside_counts, visible_counts = np.zeros((2, len(mask_observations), len(points)), np.int32)
    indices_by_view: dict[KeyframeView, list[int]] = defaultdict(list)
    for index, observation in enumerate(mask_observations):
        indices_by_view[observation.view].append(index)
    for view, indices in indices_by_view.items():
        result = view.compute_visibility(points)
        visible_counts[indices] = result.is_visible.sum(axis=1)
        pixels = (result.rows, result.columns, result.is_visible)
        period = view.camera.width * view.camera.wraps_horizontally
        for index in indices:
            mask = mask_observations[index].tolerant_mask
            inside_counts[index] = _count_in_mask(*pixels, mask.left, mask.top, mask.bitmap, period)
    return inside_counts, visible_counts


@njit(cache=True, nogil=True)
def _count_in_mask(
    rows: Ints, columns: Ints, is_visible: Bools, left: int, top: int, bitmap: Bools, period: int
) -> Ints:
    """Count the visible pixels of each row of the arrays that are set in `bitmap`."""
    counts = np.zeros(len(rows), np.int32)
    height, width = bitmap.shape
    for i in range(rows.shape[0]):
        for j in range(rows.shape[1]):
            row, column = rows[i, j] - top, columns[i, j] - left
            if is_visible[i, j] and 0 <= row < height:
                column = column % period if period else column
                counts[i] += 0 <= column < width and bitmap[row, column]
    return counts
