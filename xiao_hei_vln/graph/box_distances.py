"""Vectorized distances between packed boxes: rows of center, size and yaw (N x 7)."""

import itertools
from collections.abc import Callable, Iterable
from typing import Protocol

import numpy as np
from scipy.spatial import KDTree

from xiao_hei_vln.geometry.arrays import Floats, Ints
from xiao_hei_vln.geometry.boxes import Vector

# Neighbors are fetched in these batches. The last rank bounds the time in a heap of boxes.
_NEIGHBOR_RANKS = (0, 4, 16, 48, 128)
_TOLERANCE_M = 1e-6
_FOOTPRINT_SAMPLES = np.array([(0.5, 0.5), (-0.5, 0.5), (-0.5, -0.5), (0.5, -0.5), (0, 0)])

PairCost = Callable[[Floats, Floats], Floats]  # row-wise, of packed boxes and packed anchors


class Boxed(Protocol):
    """A `Box`, a `SceneObject` or a `Room`."""

    @property
    def center(self) -> Vector: ...
    @property
    def size(self) -> Vector: ...
    @property
    def yaw(self) -> float: ...


def pack_boxes(boxes: Iterable[Boxed]) -> Floats:
    """Return an N x 7 array of center, size and yaw."""
    return np.array([(*box.center, *box.size, box.yaw) for box in boxes], float).reshape(-1, 7)


def compute_axis_offsets(points: Floats, boxes: Floats) -> list[Floats]:
    """Return how far `points` lie outside `boxes` along each box axis; negative inside.

    `points` have two or three coordinates. All axes but the last broadcast.
    """
    x, y, *z = (points[..., axis] - boxes[..., axis] for axis in range(points.shape[-1]))
    cos, sin = np.cos(boxes[..., 6]), np.sin(boxes[..., 6])
    coordinates = (x * cos + y * sin, y * cos - x * sin, *z)
    return [np.abs(value) - boxes[..., 3 + axis] / 2 for axis, value in enumerate(coordinates)]


def compute_point_distances(points: Floats, boxes: Floats) -> Floats:
    """Return the distances from 2D or 3D `points` to `boxes`; 0 inside. Leading axes broadcast."""
    offsets = compute_axis_offsets(points, boxes)
    return np.sqrt(sum(np.square(np.maximum(offset, 0)) for offset in offsets))


def sample_footprints(boxes: Floats) -> Floats:
    """Return the four xy corners and the center of each of `boxes` (5 x N x 2)."""
    u, v = (_FOOTPRINT_SAMPLES[:, axis, None] * boxes[:, 3 + axis] for axis in range(2))
    cos, sin = np.cos(boxes[:, 6]), np.sin(boxes[:, 6])
    return np.stack([boxes[:, 0] + u * cos - v * sin, boxes[:, 1] + u * sin + v * cos], axis=-1)


def compute_footprint_gaps(a: Floats, b: Floats) -> Floats:
    """Return the row-wise gaps between the footprints of `a` and `b`."""
    # The minimum distance between two footprints is attained at a corner, unless they intersect.
    return np.minimum(
        compute_point_distances(sample_footprints(a), b),
        compute_point_distances(sample_footprints(b), a),
    ).min(axis=0)


def compute_vertical_gaps(a: Floats, b: Floats) -> Floats:
    """Return the row-wise gaps between the z ranges of `a` and `b`; 0 where they overlap."""
    return np.maximum(np.abs(a[:, 2] - b[:, 2]) - (a[:, 5] + b[:, 5]) / 2, 0)


def compute_gaps(a: Floats, b: Floats) -> Floats:
    """Return the row-wise distances between the nearest points of `a` and `b`."""
    return np.hypot(compute_footprint_gaps(a, b), compute_vertical_gaps(a, b))


def compute_center_distances(a: Floats, b: Floats) -> Floats:
    """Return the row-wise distances between the centers of `a` and `b`."""
    return np.linalg.norm(a[:, :3] - b[:, :3], axis=1)


def find_candidate_pairs(boxes: Floats, max_gap: float) -> Ints:
    """Return the sorted pairs (i < j) whose footprints' bounding circles are within `max_gap`."""
    radii = np.hypot(boxes[:, 3], boxes[:, 4]) / 2
    groups = _group_by_radius(np.arange(len(boxes)), radii)
    trees = [(group, KDTree(boxes[group, :2])) for group in groups]
    pairs = [np.empty((0, 2), int)]
    for (a, tree_a), (b, tree_b) in itertools.combinations_with_replacement(trees, 2):
        radius = radii[a].max() + radii[b].max() + max_gap + _TOLERANCE_M
        neighbors = tree_a.sparse_distance_matrix(tree_b, radius, output_type="ndarray")
        i, j = a[neighbors["i"]], b[neighbors["j"]]
        is_kept = neighbors["v"] <= radii[i] + radii[j] + max_gap + _TOLERANCE_M
        pairs.append(np.sort(np.column_stack([i, j])[is_kept & ((a is not b) | (i < j))]))
    all_pairs = np.vstack(pairs)
    return all_pairs[np.lexsort(all_pairs.T[::-1])]


def find_best_anchors(
    boxes: Floats,
    indices: Ints,
    anchor_indices: Ints,
    compute_costs: PairCost,
    max_gap: float = np.inf,
) -> tuple[Floats, Ints]:
    """Return the least cost of each of `boxes[indices]` with an anchor, and that anchor.

    A cost must be at least the pair's gap; anchors beyond `max_gap` may be skipped. A box is never
    its own anchor, and the cost is infinite where there is no other. The time is O(N log N).
    """
    best_costs, best_anchors = np.full(len(indices), np.inf), np.full(len(indices), -1)
    radii = np.linalg.norm(boxes[:, 3:6], axis=1) / 2
    for group in _group_by_radius(anchor_indices, radii[anchor_indices]):
        tree, active = KDTree(boxes[group, :3]), np.arange(len(indices))
        for first_rank, last_rank in itertools.pairwise(_NEIGHBOR_RANKS):
            if not (ranks := range(first_rank + 1, min(last_rank, len(group)) + 1)):
                break
            distances, neighbors = tree.query(boxes[indices[active], :3], ranks)
            min_gaps = distances.T - radii[indices[active]] - radii[group].max()
            for anchors, lower_bounds in zip(group[neighbors.T], min_gaps, strict=True):
                can_improve = lower_bounds <= np.minimum(best_costs[active], max_gap)
                is_tested = can_improve & (anchors != indices[active])
                rows, anchors = active[is_tested], anchors[is_tested]
                costs = compute_costs(boxes[indices[rows]], boxes[anchors])
                is_better = costs < best_costs[rows]
                best_costs[rows[is_better]] = costs[is_better]
                best_anchors[rows[is_better]] = anchors[is_better]
            active = active[can_improve & (best_costs[active] > 0)]
    return best_costs, best_anchors


def _group_by_radius(indices: Ints, radii: Floats) -> list[Ints]:
    """Split `indices` by octave of `radii`, so that a large box widens no search of small ones."""
    octaves = np.log2(radii.clip(0.25)) // 1
    return [indices[octaves == octave] for octave in np.unique(octaves)]


def compute_between_costs(boxes: Floats, indices: Ints, first: Ints, second: Ints) -> Floats:
    """Return how far each of `boxes[indices]` is from lying between a `first` and a `second` box.

    The test is in the xy plane. The cost is infinite for a box that is not between two anchors.
    """
    centers, offsets = boxes[indices, :2], []
    for anchors in (first, second):
        ranks = range(1, min(5, len(anchors)) + 1)
        neighbors = KDTree(boxes[anchors, :2]).query(centers, ranks)[1]
        offsets.append(boxes[anchors[neighbors.T], :2] - centers)
    a, b = offsets[0][:, None], offsets[1][None]
    baseline = np.linalg.norm(a - b, axis=-1)
    excess_length = np.linalg.norm(a, axis=-1) + np.linalg.norm(b, axis=-1) - baseline
    # The anchors subtend more than 90 degrees at the box, which excludes the box itself.
    is_between = ((a * b).sum(axis=-1) < 0) & (excess_length < 0.3 * baseline)
    return np.where(is_between, excess_length + 0.1 * baseline, np.inf).min(axis=(0, 1))
