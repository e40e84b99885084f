"""The goals of a path, and the grid cells that satisfy them or that avoiding them forbids."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from xiao_hei_vln.errors import UserError
from xiao_hei_vln.geometry.arrays import Bools, Ints, compute_norms
from xiao_hei_vln.geometry.boxes import Box
from xiao_hei_vln.navigation.approach_pose import STANDOFF_MARGINS_M
from xiao_hei_vln.navigation.grid_search import Crossings
from xiao_hei_vln.navigation.occupancy_grid import OccupancyGrid, project_onto_footprint

PASS_DISTANCE_M = 0.7  # from the footprint; `pass` gains nothing by coming nearer
AVOID_DISTANCE_M = 1.0  # from the footprint, for an avoided `pass`
AVOIDED_GAP_WIDTH_M = 0.6  # along the direction of travel, for an avoided `between`
CROSSING_HALF_LENGTHS_M = (0.5, 0.25, 0.1)  # the straight run on each side of a gap
# Costs, in meters of path per meter. Above 2, they outweigh the way there and back.
STANDOFF_COST = 6.0
OFF_CENTER_COST = 3.0
OFF_POSITION_COST = 8.0
MISSING_MARGIN_COST = 15.0  # so that a path does not end at the limit of its clearance

GoalKind = Literal["go", "pass", "between"]


@dataclass(frozen=True)
class Goal:
    """Go to any of `boxes`, pass by any of them, or go between exactly two.

    `position` is where a `go` preferably ends, such as the object's approach pose.
    """

    kind: GoalKind
    boxes: tuple[Box, ...]
    position: tuple[float, float] | None = None

    def __post_init__(self) -> None:
        if self.kind not in ("go", "pass", "between"):
            raise UserError(f"unknown goal kind {self.kind!r}; expected go, pass or between")
        if not self.boxes or (self.kind == "between" and len(self.boxes) != 2):
            expected_count = "exactly 2 objects" if self.kind == "between" else "at least 1 object"
            raise UserError(f"`{self.kind}` takes {expected_count}, got {len(self.boxes)}")


def find_goal_crossings(
    goal: Goal, grid: OccupancyGrid, traversable_mask: Bools, robot_radius: float
) -> Crossings:
    """Return the ways to satisfy `goal` within `traversable_mask`."""
    if goal.kind == "between":
        return _find_gap_crossings(_compute_gap(*goal.boxes), grid, traversable_mask)
    cell_arrays, cost_arrays = [], []
    for box in goal.boxes:
        cell_indices = grid.find_cells_near(box, robot_radius + STANDOFF_MARGINS_M[-1])
        cell_indices = cell_indices[~grid.occupied_mask.ravel()[cell_indices]]
        positions = grid.compute_centers(cell_indices)
        is_valid = grid.has_line_of_sight(positions, box) & traversable_mask.ravel()[cell_indices]
        distances = compute_norms(positions - project_onto_footprint(positions, box))
        if goal.kind == "pass":
            costs = STANDOFF_COST * np.maximum(distances - PASS_DISTANCE_M, 0)
        elif goal.position:
            costs = OFF_POSITION_COST * compute_norms(positions - goal.position)
        else:
            costs = OFF_CENTER_COST * compute_norms(positions - box.center[:2])
            margins = grid.clearances.ravel()[cell_indices] - robot_radius
            costs += STANDOFF_COST * distances
            costs += MISSING_MARGIN_COST * np.maximum(STANDOFF_MARGINS_M[0] - margins, 0)
        cell_arrays.append(cell_indices[is_valid])
        cost_arrays.append(costs[is_valid])
    cell_indices = np.concatenate(cell_arrays)
    return Crossings(cell_indices, cell_indices, np.concatenate(cost_arrays))


def find_forbidden_cells(region: Goal, grid: OccupancyGrid) -> Ints:
    """Return the cells that the robot's center may not enter if it avoids `region`."""
    margin = grid.resolution  # keeps a path out of the region between cell centers too
    if region.kind == "between":
        return grid.find_cells_near(_compute_gap(*region.boxes), AVOIDED_GAP_WIDTH_M / 2 + margin)
    distance = margin + (AVOID_DISTANCE_M if region.kind == "pass" else 0)
    return np.concatenate([grid.find_cells_near(box, distance) for box in region.boxes])


def _compute_gap(first: Box, second: Box) -> Box:
    """Return the segment, as a box of no width, that spans the gap between the two footprints.

    It lies on the line from the center of the shorter box to the nearest point of the longer one.
    """
    shorter, longer = sorted((first, second), key=lambda box: max(box.size[:2]))
    start = np.array(shorter.center[:2])
    end = project_onto_footprint(start, longer)
    (x, y), (dx, dy) = ((start + end) / 2).tolist(), (end - start).tolist()
    return Box((x, y, 0), (math.hypot(dx, dy), 0, 0), math.atan2(dy, dx))


def _find_gap_crossings(gap: Box, grid: OccupancyGrid, traversable_mask: Bools) -> Crossings:
    """Return the straight runs across `gap`, in both directions. Longer runs cost less."""
    positions = grid.compute_centers(grid.find_cells_near(gap, grid.resolution * 0.6))
    normal = np.array([-math.sin(gap.yaw), math.cos(gap.yaw)])
    half_lengths = np.repeat(CROSSING_HALF_LENGTHS_M, len(positions))
    centers = np.tile(positions, (len(CROSSING_HALF_LENGTHS_M), 1))
    first_cells, second_cells = (
        grid.find_cells(centers + sign * half_lengths[:, None] * normal) for sign in (-1, 1)
    )
    crossed_cells = grid.trace_segments(
        grid.compute_centers(first_cells), grid.compute_centers(second_cells), step_cells=0.5
    )
    is_valid = traversable_mask.ravel()[crossed_cells].all(axis=1)
    costs = STANDOFF_COST * (CROSSING_HALF_LENGTHS_M[0] - half_lengths)
    costs -= np.minimum(grid.clearances.ravel()[crossed_cells].min(axis=1), 1) - 1
    first_cells, second_cells = first_cells[is_valid], second_cells[is_valid]
    return Crossings(
        np.concatenate([first_cells, second_cells]),
        np.concatenate([second_cells, first_cells]),
        np.tile(costs[is_valid], 2),
    )
