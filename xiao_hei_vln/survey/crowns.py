"""Segments the canopy into individual trees by region growing from trunks and canopy peaks."""

import numpy as np
from scipy.sparse import coo_matrix
from scipy.sparse.csgraph import dijkstra
from scipy.spatial import KDTree

from xiao_hei_vln.geometry.arrays import Bools, Floats, Ints
from xiao_hei_vln.survey.vegetation import MAX_SHRUB_HEIGHT_M

NEIGHBOR_RADIUS_M = 0.75  # maximum distance between adjacent columns


def split_crowns(xy: Floats, heights: Floats, has_trunk: Bools) -> Ints:
    """Return, for each column of tree points, the index of its tree's seed column, or -1."""
    i, j = KDTree(xy).query_pairs(NEIGHBOR_RADIUS_M, output_type="ndarray").astype(np.int32).T
    i, j, shape = np.append(i, j), np.append(j, i), (len(xy),) * 2
    # Pulses penetrate gaps in a crown: dilate the height model to fill them, then smooth it.
    canopy_heights = heights.copy()
    np.maximum.at(canopy_heights, i, heights[j])
    for _ in range(3):
        canopy_heights = (canopy_heights + np.bincount(i, canopy_heights[j], len(xy))) / (
            1 + np.bincount(i, None, len(xy))
        )
    is_peak = canopy_heights > MAX_SHRUB_HEIGHT_M
    is_peak[i[canopy_heights[j] > canopy_heights[i]]] = False

    seeds = _select_seeds(xy, canopy_heights, np.flatnonzero(has_trunk), np.flatnonzero(is_peak))
    # Height gain adds to the edge cost, so that crown boundaries follow the canopy's minima.
    costs = np.hypot(*(xy[i] - xy[j]).T) + np.maximum(canopy_heights[j] - canopy_heights[i], 0)
    graph = coo_matrix((costs, (i, j)), shape).tocsr()
    tree_labels = dijkstra(graph, indices=seeds, min_only=True, return_predecessors=True)[2]
    # A column that is connected to no seed joins the nearest crown within 3 m.
    labeled, unlabeled = np.flatnonzero(tree_labels >= 0), np.flatnonzero(tree_labels < 0)
    nearest = KDTree(xy[labeled]).query(xy[unlabeled], distance_upper_bound=3)[1]
    tree_labels[unlabeled] = np.append(tree_labels[labeled], -1)[nearest]
    return tree_labels


def _select_seeds(xy: Floats, canopy_heights: Floats, trunks: Ints, peaks: Ints) -> Ints:
    """Return all `trunks`, and the `peaks` outside the crown radius of a trunk or a higher peak."""
    ranked = np.append(trunks, peaks[np.argsort(-canopy_heights[peaks], kind="stable")])
    kd_tree, is_kept = KDTree(xy[ranked]), np.ones(len(ranked), bool)
    for rank, column in enumerate(ranked):
        if is_kept[rank]:
            neighbors = np.array(
                kd_tree.query_ball_point(xy[column], 1.5 + 0.17 * canopy_heights[column])
            )
            is_kept[neighbors[(neighbors > rank) & (neighbors >= len(trunks))]] = False
    return np.unique(ranked[is_kept])
