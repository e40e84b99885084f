"""Plans the least-cost path through ordered goals on an occupancy grid."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from xiao_hei_vln.errors import UserError
from xiao_hei_vln.geometry.arrays import Floats, Ints, compute_norms
from xiao_hei_vln.geometry.boxes import Box, Vector
from xiao_hei_vln.navigation.approach_pose import create_pose_facing
from xiao_hei_vln.navigation.goals import (
    Goal,
    find_forbidden_cells,
    find_goal_crossings,
)
from xiao_hei_vln.navigation.grid_search import Crossings, search_route
from xiao_hei_vln.navigation.occupancy_grid import CellState, OccupancyGrid

MAX_GOAL_COUNT = 50
MAX_POINT_SPACING_M = 0.25
MAX_START_OFFSET_M = 1.5  # from a start that lacks clearance to the first traversable cell
PREFERRED_MARGIN_M = 0.3  # beyond the robot's radius; a cell with no margin costs double
UNKNOWN_CELL_COST = 4.0  # relative to a free cell

PlanStatus = Literal[
    "planned", "start blocked", "outside map", "no clearance", "forbidden", "blocked"
]


@dataclass(frozen=True, eq=False)
class PathPlan:
    """A path through the goals, or through those before the first one that is unreachable."""

    status: PlanStatus
    reason: str  # why a goal is unreachable, or how much of the path is in unknown space
    points: Floats  # N x 2, from the start, at most `MAX_POINT_SPACING_M` apart
    goal_poses: tuple[Vector, ...] = ()  # (x, y, yaw) at each goal that is reached
    goal_point_indices: tuple[int, ...] = ()  # the index of each of those poses in `points`

    @property
    def length(self) -> float:
        """The length of the path in meters."""
        return float(compute_norms(np.diff(self.points, axis=0)).sum())


def plan_path(
    grid: OccupancyGrid,
    start: Sequence[float],
    goals: Sequence[Goal],
    avoid: Sequence[Goal] = (),
    *,
    robot_radius: float,
) -> PathPlan:
    """Return a path from `start` (x, y) that meets `goals` in order and enters none of `avoid`.

    It is clear of occupied cells by `robot_radius`, and crosses unknown cells only if no path
    exists without. Raises UserError for a non-finite start or over `MAX_GOAL_COUNT` goals.
    """
    position = np.array(start[:2], float)
    if position.shape != (2,) or not np.isfinite(position).all():
        raise UserError(f"the start must be a finite x and y, got {tuple(start)}")
    if len(goals) > MAX_GOAL_COUNT:
        raise UserError(f"the path has {len(goals)} goals; the limit is {MAX_GOAL_COUNT}")

    def search_path(cell_costs: Floats, goal_count: int = len(goals)) -> PathPlan:
        return _search_path(grid, cell_costs, position, goals[:goal_count], robot_radius)

    unrestricted_costs = _compute_cell_costs(grid, robot_radius)
    cell_costs = _forbid_regions(grid, unrestricted_costs, avoid)
    is_unknown = grid.states == CellState.UNKNOWN
    if (plan := search_path(np.where(is_unknown, np.inf, cell_costs))).status == "planned":
        return plan
    if (plan := search_path(cell_costs)).status == "planned":
        fraction = is_unknown.ravel()[grid.find_cells(plan.points)].mean()
        reason = f"{fraction * plan.length:.1f} m of the path is in unknown space"
        return replace(plan, reason=reason if fraction else "")
    goal_number = len(plan.goal_poses) + 1
    if avoid and search_path(unrestricted_costs, goal_number).status == "planned":
        reason = f"every path to goal {goal_number} enters a region to avoid"
        return replace(plan, status="forbidden", reason=reason)
    return plan


def plan_path_to_cheapest_cell(
    grid: OccupancyGrid,
    start: Sequence[float],
    cell_indices: Ints,
    end_costs: Floats,
    avoid: Sequence[Goal] = (),
    *,
    robot_radius: float,
) -> Floats | None:
    """Return the path (N x 2) from `start` to the one of `cell_indices` for which the path's cost
    plus its entry in `end_costs` is least, or None if no path through free cells reaches any.
    """
    position = np.array(start[:2], float)
    cell_costs = _forbid_regions(grid, _compute_cell_costs(grid, robot_radius), avoid)
    cell_costs[grid.states == CellState.UNKNOWN] = np.inf
    sources = _find_start_cells(grid, cell_costs, position)
    ends = Crossings(cell_indices, cell_indices, end_costs)
    if not (legs := search_route(cell_costs, grid.resolution, sources, [ends])):
        return None
    return np.round([position, *_sample_leg(grid, cell_costs, position, legs[0])], 3)


def _forbid_regions(grid: OccupancyGrid, cell_costs: Floats, avoid: Sequence[Goal]) -> Floats:
    """Return a copy of `cell_costs` that is infinite in the regions of `avoid`."""
    cell_costs = cell_costs.copy()
    for region in avoid:
        cell_costs.ravel()[find_forbidden_cells(region, grid)] = np.inf
    return cell_costs


def _compute_cell_costs(grid: OccupancyGrid, robot_radius: float) -> Floats:
    """Return the cost per meter of each cell; infinite without clearance and on the border."""
    margins = grid.clearances - robot_radius
    costs = 2 - np.minimum(margins / PREFERRED_MARGIN_M, 1)
    costs[grid.states == CellState.UNKNOWN] *= UNKNOWN_CELL_COST
    costs[margins < 0] = costs[[0, -1]] = costs[:, [0, -1]] = np.inf
    return costs


def _search_path(
    grid: OccupancyGrid,
    cell_costs: Floats,
    start: Floats,
    goals: Sequence[Goal],
    robot_radius: float,
) -> PathPlan:
    sources = _find_start_cells(grid, cell_costs, start)
    if not len(sources.costs):
        if not grid.contains(start):
            return PathPlan("outside map", "the start is outside the map", start[None])
        reason = (
            f"no position within {MAX_START_OFFSET_M} m of the start is clear by {robot_radius} m"
        )
        return PathPlan("start blocked", reason, start[None])
    traversable_mask = np.isfinite(cell_costs)
    stages = [find_goal_crossings(goal, grid, traversable_mask, robot_radius) for goal in goals]
    legs = search_route(cell_costs, grid.resolution, sources, stages)
    status: PlanStatus = "planned"
    reason, reached_count = "", len(legs)
    if reached_count < len(goals):
        has_clear_position = len(stages[reached_count].costs) > 0
        status, reason = _describe_failure(
            grid, goals[reached_count], has_clear_position, robot_radius
        )
        reason = f"goal {reached_count + 1} {reason}"

    points, goal_poses, goal_point_indices = [start], [], []
    for goal, cell_indices in zip(goals, legs, strict=False):
        points += _sample_leg(grid, cell_costs, points[-1], cell_indices)
        box = min(goal.boxes, key=lambda box: math.dist(box.center[:2], points[-1]))
        ahead = 2 * points[-1] - points[-2:][0]
        target = np.array(box.center) if goal.kind == "go" else ahead
        goal_poses.append(create_pose_facing(points[-1], target))
        goal_point_indices.append(len(points) - 1)
    return PathPlan(
        status, reason, np.round(points, 3), tuple(goal_poses), tuple(goal_point_indices)
    )


def _sample_leg(
    grid: OccupancyGrid, cell_costs: Floats, start: Floats, cell_indices: Ints
) -> list[Floats]:
    """Return the points after `start` along the leg `cell_indices`, shortened and resampled."""
    positions, points = grid.compute_centers(cell_indices), list[Floats]()
    vertices = [start, *_shorten_path(grid, cell_costs, positions[:-1]), positions[-1]]
    for first, second in itertools.pairwise(vertices):
        step_count = math.ceil(math.dist(first, second) / MAX_POINT_SPACING_M)
        points.extend(np.linspace(first, second, step_count + 1)[1:])
    return points


def _find_start_cells(grid: OccupancyGrid, cell_costs: Floats, start: Floats) -> Crossings:
    """Return the traversable cells at which a path from `start` may begin, with their costs."""
    cell_indices = grid.find_cells_near(Box((start[0], start[1], 0), (0, 0, 0)), MAX_START_OFFSET_M)
    cell_indices = cell_indices[np.isfinite(cell_costs.ravel()[cell_indices])]
    positions = grid.compute_centers(cell_indices)
    # From a start inside an obstacle, such as a sensor held over a table, the path may leave it.
    is_inside_obstacle = grid.occupied_mask.ravel()[grid.find_cells(start)]
    barrier_mask = grid.wall_mask if is_inside_obstacle else grid.occupied_mask
    is_valid = grid.count_crossed_cells(barrier_mask, positions, start) == 0
    distances = compute_norms(positions - start)
    is_valid &= distances <= 1.5 * distances[is_valid].min(initial=np.inf)
    return Crossings(cell_indices[is_valid], cell_indices[is_valid], 10 * distances[is_valid])


def _describe_failure(
    grid: OccupancyGrid, goal: Goal, has_clear_position: bool, robot_radius: float
) -> tuple[PlanStatus, str]:
    if has_clear_position:
        return "blocked", f"has no route that is clear by {robot_radius} m"
    if not grid.contains(np.array([box.center[:2] for box in goal.boxes])).any():
        return "outside map", "is outside the map"
    location = "between its objects" if goal.kind == "between" else "near it and in sight of it"
    return "no clearance", f"has no position {location} that is clear by {robot_radius} m"


def _shorten_path(grid: OccupancyGrid, cell_costs: Floats, positions: Floats) -> list[Floats]:
    """Return the vertices of the path, with straight segments wherever they cost about the same."""
    if len(positions) <= 2:
        return list(positions)
    first, last = positions[0], positions[-1]
    straight_cost = cell_costs.take(grid.trace_segments(first, last, step_cells=0.25)).mean()
    step_costs = cell_costs.take(grid.find_cells(positions[:-1]))
    path_cost = compute_norms(np.diff(positions, axis=0)) @ step_costs
    if straight_cost * math.dist(first, last) <= 1.03 * path_cost:
        return [first, last]
    middle = len(positions) // 2
    return [
        *_shorten_path(grid, cell_costs, positions[: middle + 1])[:-1],
        *_shorten_path(grid, cell_costs, positions[middle:]),
    ]
