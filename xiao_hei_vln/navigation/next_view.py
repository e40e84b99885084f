"""Measures how much of the map was seen from nearby, and selects the next best view."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from scipy.spatial import KDTree

from xiao_hei_vln.geometry.arrays import Bools, Floats, Ints, compute_norms
from xiao_hei_vln.geometry.boxes import Box, Vector
from xiao_hei_vln.navigation.approach_pose import create_pose_facing
from xiao_hei_vln.navigation.goals import Goal
from xiao_hei_vln.navigation.occupancy_grid import CellState, OccupancyGrid, project_onto_footprint
from xiao_hei_vln.navigation.path_planner import plan_path_to_cheapest_cell
from xiao_hei_vln.navigation.visibility import RayCaster

COVERAGE_RANGE_M = 2.5  # a 0.15 m object spans 18 pixels there, in a panorama 1920 pixels wide
FRONTIER_RANGE_M = 1.0
MIN_UNKNOWN_WIDTH_M = 0.3  # a narrower unknown region is a gap between lidar rays
VIEW_SPACING_M = 0.5  # between candidate views, and from a position that was visited
MAX_CANDIDATE_COUNT = 4000  # a larger map gets a wider spacing
ARRIVAL_MARGIN_M = 0.3  # a visit that stops this far short of a view has the view's gain
# Gains, in square meters of newly covered area.
FRONTIER_GAIN = 3.0
MIN_GAIN = 1.0
GAIN_DECAY_DISTANCE_M = 3.0  # a view's utility is its gain times exp(-path cost / this)


@dataclass(frozen=True)
class ViewTarget:
    """A box of which a view from a new side, within `max_range` meters, is worth `gain`."""

    box: Box
    gain: float  # in square meters of newly covered area
    max_range: float
    bearings: tuple[float, ...] = ()  # from the box to its earlier views, in radians
    min_bearing_change: float = math.radians(60)  # from each of those; with pi, one view suffices


@dataclass(frozen=True, eq=False)
class NextView:
    """A reachable pose, with the path to it (N x 2) and its gain in square meters."""

    pose: Vector
    path: Floats
    gain: float


class ViewPlanner:
    """Plans views in `grid` for an all-round camera that was at `visited_positions` (N x 2)."""

    def __init__(self, grid: OccupancyGrid, visited_positions: Floats, robot_radius: float) -> None:
        self._grid, self._robot_radius = grid, robot_radius
        positions = visited_positions[grid.contains(visited_positions)]
        _, indices = np.unique(np.floor(2 * positions / VIEW_SPACING_M), axis=0, return_index=True)
        self._visited_positions = positions[indices]
        self._visited_cells = grid.find_cells(self._visited_positions)
        self._is_clear: Bools = (grid.states == CellState.FREE) & (grid.clearances >= robot_radius)
        # The camera sees over an obstacle, and what is on it, unless the obstacle is a wall.
        self._coverage_caster = RayCaster(grid, grid.wall_mask, COVERAGE_RANGE_M)
        self._is_mapped = (grid.states != CellState.UNKNOWN) & ~grid.wall_mask
        is_covered = self._coverage_caster.compute_visible_mask(self._visited_cells)
        self._is_uncovered = self._is_mapped & ~is_covered

    @property
    def coverage(self) -> float:
        """The fraction of the mapped area that was in sight within `COVERAGE_RANGE_M`."""
        mapped_count = int(self._is_mapped.sum())
        return 1 - int(self._is_uncovered.sum()) / mapped_count if mapped_count else 0.0

    def select_next_view(
        self,
        start: Sequence[float],
        targets: Sequence[ViewTarget] = (),
        avoid: Sequence[Goal] = (),
        excluded_positions: Sequence[Sequence[float]] = (),
    ) -> NextView | None:
        """Return the view with the best utility, or None if no reachable one has `MIN_GAIN`.

        The path from `start` (x, y) stays in free space and enters none of `avoid`. No view is
        within `VIEW_SPACING_M` of a visited position or of `excluded_positions` (x, y).
        """
        cell_indices = self._sample_candidates(excluded_positions)
        gains, directions = self._compute_gains(cell_indices, targets)
        is_useful = gains >= MIN_GAIN
        if not is_useful.any():
            return None
        cell_indices, gains = cell_indices[is_useful], gains[is_useful]
        costs = GAIN_DECAY_DISTANCE_M * np.log(gains.max() / gains)
        path = plan_path_to_cheapest_cell(
            self._grid, start, cell_indices, costs, avoid, robot_radius=self._robot_radius
        )
        if path is None:
            return None
        index = np.argmax(cell_indices == self._grid.find_cells(path[-1]))
        pose = create_pose_facing(path[-1], path[-1] + directions[is_useful][index])
        return NextView(pose, path, float(gains[index]))

    def _sample_candidates(self, excluded_positions: Sequence[Sequence[float]]) -> Ints:
        """Return the cell with the most clearance in each square of a lattice."""
        grid, cell_indices = self._grid, np.flatnonzero(self._is_clear)
        area = len(cell_indices) * grid.resolution**2
        spacing = max(VIEW_SPACING_M, math.sqrt(area / MAX_CANDIDATE_COUNT))
        cell_indices = cell_indices[np.argsort(-grid.clearances.take(cell_indices), kind="stable")]
        squares = np.floor(grid.compute_centers(cell_indices) / spacing) @ np.array([1, 1j])
        cell_indices = cell_indices[np.unique(squares, return_index=True)[1]]
        excluded = np.vstack([self._visited_positions, np.reshape(excluded_positions, (-1, 2))])
        distances, _ = KDTree(excluded).query(grid.compute_centers(cell_indices))
        return cell_indices[distances > VIEW_SPACING_M]

    def _compute_gains(
        self, cell_indices: Ints, targets: Sequence[ViewTarget]
    ) -> tuple[Floats, Floats]:
        """Return the gain of a view from each of `cell_indices`, and its mean direction (N x 2)."""
        grid = self._grid
        gains, directions = self._coverage_caster.compute_visible_areas(
            cell_indices, self._is_uncovered
        )
        areas, frontier_directions = RayCaster(
            grid, grid.occupied_mask, FRONTIER_RANGE_M
        ).compute_visible_areas(cell_indices, self._find_frontiers())
        gains += FRONTIER_GAIN * (areas > 0)
        directions += FRONTIER_GAIN * frontier_directions / np.maximum(areas, 1e-9)[:, None]

        positions = grid.compute_centers(cell_indices)
        for target in targets:
            indices, target_directions = self._find_new_views(target, positions)
            gains[indices] += target.gain
            directions[indices] += target.gain * target_directions
        return gains, directions

    def _find_frontiers(self) -> Bools:
        """Return the clear cells that border unknown space and were not yet seen from nearby."""
        grid = self._grid
        kernel = np.ones((int(MIN_UNKNOWN_WIDTH_M / grid.resolution) | 1,) * 2, np.uint8)
        is_unknown = (grid.states == CellState.UNKNOWN).view(np.uint8)
        unknown_regions = cv2.morphologyEx(is_unknown, cv2.MORPH_OPEN, kernel)
        is_frontier = self._is_clear & (cv2.dilate(unknown_regions, np.ones((5, 5))) > 0)
        caster = RayCaster(grid, grid.occupied_mask, FRONTIER_RANGE_M + ARRIVAL_MARGIN_M)
        return is_frontier & ~caster.compute_visible_mask(self._visited_cells)

    def _find_new_views(self, target: ViewTarget, positions: Floats) -> tuple[Ints, Floats]:
        """Return the indices of the `positions` that show a new side of `target`, and the unit
        direction from each of them to it.
        """
        all_positions = np.vstack([positions, self._visited_positions])
        is_visited = np.arange(len(all_positions)) >= len(positions)
        distances = compute_norms(all_positions - project_onto_footprint(all_positions, target.box))
        indices = np.flatnonzero(distances < target.max_range + ARRIVAL_MARGIN_M * is_visited)
        if len(indices):
            indices = indices[self._grid.has_line_of_sight(all_positions[indices], target.box)]
        offsets = all_positions[indices] - target.box.center[:2]
        bearings = np.arctan2(offsets[:, 1], offsets[:, 0])
        earlier_bearings = np.append(bearings[is_visited[indices]], target.bearings)
        cosines = np.cos(bearings[:, None] - earlier_bearings).max(axis=1, initial=-2)
        is_new = cosines < math.cos(target.min_bearing_change)
        return indices[is_new], -np.column_stack([np.cos(bearings), np.sin(bearings)])[is_new]
