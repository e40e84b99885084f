"""Drives an instruction's route to its end, past any goal that is unknown or unreachable."""

import math
from dataclasses import replace

import numpy as np

from xiao_hei_vln.challenge.driver import Driver
from xiao_hei_vln.challenge.robot_state import RobotState
from xiao_hei_vln.geometry.boxes import Vector
from xiao_hei_vln.graph.instruction_planning import Route, RouteProgress, find_avoided_regions
from xiao_hei_vln.graph.query import Answerer
from xiao_hei_vln.navigation.occupancy_grid import OccupancyGrid
from xiao_hei_vln.navigation.path_follower import PathFollower

MAX_STALL_COUNT = 4  # on the way to one goal, which is then skipped
MIN_GOAL_SHIFT_M = 1.0  # for a change in the graph to replace a path that is still clear


class InstructionFollower:
    """Follows the instruction `text`, which was given at the pose `origin`, through `driver`."""

    def __init__(self, text: str, origin: Vector | None, driver: Driver) -> None:
        self.is_finished = False
        self._text, self._origin, self._driver = text, origin, driver
        self._route = Route((), (), (), ())
        self._first_goal_index = 0  # of the instruction's goals, the first on the current path
        self._stalled_goal_indices: list[int] = []
        self._checked_answerer: Answerer | None = None

    @property
    def remaining_route(self) -> Route:
        """The path and the goal poses that the robot has yet to drive."""
        path = tuple((x, y) for x, y in self._driver.remaining_path.tolist())
        goal_poses = self._route.goal_poses[self._driver.reached_goal_count :] if path else ()
        return replace(self._route, path=path, goal_poses=goal_poses)

    def update_route(self, state: RobotState, grid: OccupancyGrid, pose: Vector) -> None:
        """Advance by one step, for a robot at `pose` in `grid`."""
        status = self._driver.update_waypoint(state.time, pose)
        if status == "driving" and state.answerer is self._checked_answerer:
            return
        self._checked_answerer = state.answerer
        goal_index = self._first_goal_index + self._driver.reached_goal_count
        if status == "stalled":
            self._stalled_goal_indices.append(goal_index)
            goal_index += self._stalled_goal_indices.count(goal_index) >= MAX_STALL_COUNT
        route = self._plan_route(state.answerer, pose, goal_index)
        avoid = find_avoided_regions(route, state.answerer.graph, grid)
        if status == "driving" and not (
            self._has_goal_moved(route, goal_index) or self._driver.is_path_obstructed(grid, avoid)
        ):
            return
        while not route.goal_poses and goal_index + 1 < len(route.goals):
            goal_index += 1
            route = self._plan_route(state.answerer, pose, goal_index)
        self._route, self._first_goal_index = route, goal_index
        self.is_finished = not route.goal_poses
        if self.is_finished:
            self._driver.cancel_path()
        else:
            follower = PathFollower(np.array(route.path), route.goal_poses, state.time)
            self._driver.start_path(follower, grid, avoid)
            self._driver.update_waypoint(state.time, pose)

    def _plan_route(self, answerer: Answerer, pose: Vector, goal_index: int) -> Route:
        progress = RouteProgress(pose, goal_index, self._driver.blocked_regions)
        answer = answerer.ask(self._text, self._origin, guess=True, progress=progress)
        return answer.route or Route((), (), (), ())

    def _has_goal_moved(self, route: Route, goal_index: int) -> bool:
        """Return whether a goal of `route` is another object, elsewhere than on the current path.

        A goal that `route` lacks is kept, since a live graph can drop an object for a moment.
        """
        return any(
            new_goal.ids != old_goal.ids and math.dist(new[:2], old[:2]) > MIN_GOAL_SHIFT_M
            for new_goal, old_goal, new, old in zip(
                route.goals[goal_index:],
                self._route.goals[goal_index:],
                route.goal_poses,
                self.remaining_route.goal_poses,
                strict=False,
            )
        )
