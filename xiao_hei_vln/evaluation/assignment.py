"""Sparse bipartite neighbor search and assignment, in near-linear time and memory."""

from itertools import chain

import numpy as np
from scipy.sparse import csr_matrix
from scipy.sparse.csgraph import connected_components, min_weight_full_bipartite_matching
from scipy.spatial import KDTree

from xiao_hei_vln.errors import UserError
from xiao_hei_vln.geometry.arrays import Floats, Ints

MAX_PAIR_COUNT = 5_000_000
_BATCH_EDGE_COUNT = 1000


def find_close_box_pairs(
    first: Floats, second: Floats, max_distance: float
) -> tuple[Ints, Ints, Floats]:
    """Return the sorted index pairs of packed boxes whose bounding spheres intersect or whose
    centers are within `max_distance`, with their center distances.
    """
    radii, other_radii = (np.linalg.norm(boxes[:, 3:6], axis=1) / 2 for boxes in (first, second))
    centers, other_centers = first[:, :3], second[:, :3]
    # Two spheres intersect only within twice the larger radius.
    i, j = find_neighbor_pairs(centers, np.maximum(2 * radii, max_distance + 1e-6), other_centers)
    other_j, other_i = find_neighbor_pairs(other_centers, 2 * other_radii, centers)
    keys = np.sort(np.append(i * len(second) + j, other_i * len(second) + other_j))
    i, j = np.divmod(keys[np.diff(keys, prepend=-1) > 0], len(second))
    distances = np.linalg.norm(centers[i] - other_centers[j], axis=1)
    is_close = distances <= np.maximum(radii[i] + other_radii[j], max_distance)
    return i[is_close], j[is_close], distances[is_close]


def expand_boxes(boxes: Floats, margin: float) -> Floats:
    """Return the packed `boxes` expanded by `margin` on every side."""
    return boxes + np.array([0, 0, 0, 2, 2, 2, 0]) * margin


def find_neighbor_pairs(centers: Floats, radii: Floats, points: Floats) -> tuple[Ints, Ints]:
    """Return the index arrays (i, j) for which `points[j]` is within `radii[i]` of `centers[i]`.

    Raises UserError if there are more than `MAX_PAIR_COUNT` pairs.
    """
    tree = KDTree(points, balanced_tree=False)
    batches = []
    pair_count, batch_size = 0, MAX_PAIR_COUNT // max(len(points), 1) + 1
    for start in range(0, len(centers), batch_size):
        batch = slice(start, start + batch_size)
        neighbor_lists = tree.query_ball_point(centers[batch], radii[batch], return_sorted=False)
        neighbor_counts = list(map(len, neighbor_lists))
        if (pair_count := pair_count + sum(neighbor_counts)) > MAX_PAIR_COUNT:
            raise UserError(
                f"too many overlapping boxes to match: the limit is {MAX_PAIR_COUNT:,} nearby pairs"
            )
        i = np.repeat(np.arange(len(neighbor_lists)) + start, neighbor_counts)
        batches.append([i, np.fromiter(chain.from_iterable(neighbor_lists), np.int64)])
    i, j = np.hstack([np.empty((2, 0), np.int64), *batches])
    return i, j


def solve_assignment(rows: Ints, columns: Ints, weights: Floats) -> Ints:
    """Return the sorted indices of the edges in a one-to-one matching of maximum total weight.

    Edge k joins `rows[k]` and `columns[k]`; edges are distinct. Weights of 0 or less never match.
    """
    edges = np.flatnonzero(weights > 0)
    if not len(edges):
        return edges
    row_count = rows.max() + 1
    node_count = row_count + columns.max() + 1
    adjacency = csr_matrix(
        (weights[edges], (rows[edges], row_count + columns[edges])), (node_count, node_count)
    )
    components = connected_components(adjacency, directed=False)[1][rows[edges]]
    is_uncontested = np.bincount(components)[components] == 1
    matched_edges = [edges[is_uncontested]]
    edges, components = edges[~is_uncontested], components[~is_uncontested]
    # The solver is quadratic in the node count, so it is given a few components at a time.
    order = np.argsort(components)
    edges, components = edges[order], components[order]
    batch_starts = np.unique(np.searchsorted(components, components[::_BATCH_EDGE_COUNT]))
    matched_edges += [
        batch[_solve_batch(rows[batch], columns[batch], weights[batch])]
        for batch in np.split(edges, batch_starts[1:])
        if len(batch)
    ]
    return np.sort(np.concatenate(matched_edges))


def _solve_batch(rows: Ints, columns: Ints, weights: Floats) -> Ints:
    rows, columns = (np.unique(nodes, return_inverse=True)[1] for nodes in (rows, columns))
    # One dummy column per row lets it stay unmatched. The solver requires nonzero weights.
    dummy_rows = np.arange(rows.max() + 1)
    biadjacency = csr_matrix(
        (
            np.concatenate([weights + 1, np.ones(len(dummy_rows))]),
            (np.append(rows, dummy_rows), np.append(columns, columns.max() + 1 + dummy_rows)),
        )
    )
    _, column_by_row = min_weight_full_bipartite_matching(biadjacency, maximize=True)
    return np.flatnonzero(column_by_row[rows] == columns)
