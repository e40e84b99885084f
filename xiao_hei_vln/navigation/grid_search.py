"""The least-cost route through ordered sets of grid cells, on SciPy's Dijkstra search."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from scipy.sparse import csr_matrix
from scipy.sparse.csgraph import dijkstra

from xiao_hei_vln.geometry.arrays import Floats, Ints

MAX_DIRECT_SEARCH_CELL_COUNT = 40_000  # with more traversable cells, a coarse search comes first
BLOCK_SIZE_CELLS = 4  # the side of a cell of the coarse search
CORRIDOR_WIDTHS_BLOCKS = (9, 25)  # around the coarse route; tried in order, before the whole grid
_STEPS = [(row, column) for row in (-1, 0, 1) for column in (-1, 0, 1) if row or column]


@dataclass(frozen=True, eq=False)
class Crossings:
    """The ways to complete one stage of a route: jump from `entry_cells[i]` to `exit_cells[i]`,
    which may be the same cell, at an added cost of `costs[i]`. Cell indices are flat.
    """

    entry_cells: Ints
    exit_cells: Ints
    costs: Floats

    def select_cheapest(self) -> "Crossings":
        """Return the cheapest finite crossing into each exit cell, in ascending order of cost."""
        order = np.argsort(self.costs, kind="stable")[: np.isfinite(self.costs).sum()]
        order = order[np.sort(np.unique(self.exit_cells[order], return_index=True)[1])]
        return Crossings(self.entry_cells[order], self.exit_cells[order], self.costs[order])


def search_route(
    cell_costs: Floats, resolution: float, start: Crossings, stages: Sequence[Crossings]
) -> list[Ints]:
    """Return the cells of each stage's leg, up to the first stage that is unreachable.

    `cell_costs` are per meter, and infinite where blocked and on the grid's border. A leg's last
    two cells are its crossing's entry and exit.
    """
    if np.isfinite(cell_costs).sum() <= MAX_DIRECT_SEARCH_CELL_COUNT:
        return _search_stages(cell_costs, resolution, start, stages)
    # A block has the cost of its cheapest cell, so the coarse search misses no narrow passage.
    size, (row_count, column_count) = BLOCK_SIZE_CELLS, cell_costs.shape
    minimum_costs = cv2.erode(cell_costs, np.ones((size, size), np.uint8), anchor=(0, 0))
    minimum_costs[minimum_costs >= np.finfo(np.float32).max] = np.inf
    block_costs: Floats = np.pad(minimum_costs[::size, ::size], 1, constant_values=np.inf)
    block_by_cell = np.add.outer(
        (np.arange(row_count, dtype=np.int32) // size + 1) * block_costs.shape[1],
        np.arange(column_count, dtype=np.int32) // size + 1,
    )
    block_start, *block_stages = (
        Crossings(block_by_cell.take(s.entry_cells), block_by_cell.take(s.exit_cells), s.costs)
        for s in (start, *stages)
    )
    if not (
        block_legs := _search_stages(block_costs, size * resolution, block_start, block_stages)
    ):
        return []
    corridor = np.zeros(block_costs.shape, np.uint8)
    corridor.ravel()[np.concatenate(block_legs)] = 1
    for width in CORRIDOR_WIDTHS_BLOCKS:
        is_in_corridor = cv2.dilate(corridor, np.ones((width, width))).take(block_by_cell)
        corridor_costs = np.where(is_in_corridor, cell_costs, np.inf)
        if len(legs := _search_stages(corridor_costs, resolution, start, stages)) == len(
            block_legs
        ):
            return legs
    return _search_stages(cell_costs, resolution, start, stages)


def _search_stages(
    cell_costs: Floats, resolution: float, start: Crossings, stages: Sequence[Crossings]
) -> list[Ints]:
    """Search once per stage, each time from all exits of the previous one at their accumulated
    costs, so that the whole route is optimal and not only each leg.
    """
    cell_by_node = np.flatnonzero(np.isfinite(cell_costs)).astype(np.int32)
    # One extra node leads to all sources. It stands for the blocked cells too: no edge into it
    # can shorten a path.
    source_node = len(cell_by_node)
    node_by_cell = np.full(cell_costs.size, source_node, np.int32)
    node_by_cell[cell_by_node] = np.arange(source_node)
    offsets = np.array([row * cell_costs.shape[1] + column for row, column in _STEPS], np.int32)
    targets = node_by_cell.take(cell_by_node[:, None] + offsets).ravel()
    step_lengths = [resolution * math.hypot(*step) for step in _STEPS]
    weights = np.outer(cell_costs.take(cell_by_node), step_lengths).ravel()
    row_starts = np.arange(source_node + 2, dtype=np.int32) * len(_STEPS)

    exits, searches = start.select_cheapest(), []
    for stage in stages:
        row_starts[-1] = len(targets) + len(exits.costs)
        edges = np.append(weights, exits.costs), np.append(targets, node_by_cell[exits.exit_cells])
        adjacency = csr_matrix((*edges, row_starts), (source_node + 1,) * 2)
        node_costs, predecessors = dijkstra(
            adjacency, indices=source_node, return_predecessors=True
        )
        node_costs[source_node] = np.inf
        costs = node_costs[node_by_cell[stage.entry_cells]] + stage.costs
        costs[node_by_cell[stage.exit_cells] == source_node] = np.inf
        exits = Crossings(stage.entry_cells, stage.exit_cells, costs).select_cheapest()
        if not len(exits.costs):
            break
        searches.append((exits, predecessors))

    legs: list[Ints] = []
    for exits, predecessors in reversed(searches):
        index = int(np.argmax(exits.exit_cells == legs[0][0])) if legs else 0
        nodes = [node_by_cell[exits.exit_cells[index]], node_by_cell[exits.entry_cells[index]]]
        while (node := predecessors[nodes[-1]]) != source_node:
            nodes.append(node)
        legs.insert(0, cell_by_node[nodes[::-1]])
    return legs
