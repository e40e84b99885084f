"""Drives from one next best view to another, until no view is worth the way."""

import math
from collections.abc import Sequence

import numpy as np

from xiao_hei_vln.challenge.driver import Driver
from xiao_hei_vln.challenge.robot_state import RobotState
from xiao_hei_vln.geometry.boxes import Vector
from xiao_hei_vln.graph.instruction_planning import find_avoided_regions
from xiao_hei_vln.graph.query import Answer
from xiao_hei_vln.graph.view_targets import select_query_targets, select_side_targets
from xiao_hei_vln.navigation.goals import Goal
from xiao_hei_vln.navigation.next_view import NextView, ViewPlanner
from xiao_hei_vln.navigation.occupancy_grid import OccupancyGrid
from xiao_hei_vln.navigation.path_follower import PathFollower
from xiao_hei_vln.vocabulary.classes import Vocabulary

MAX_PENDING_KEYFRAME_COUNT = 8  # with more, the robot waits at its view for the detector
SETTLING_TIME_S = 3.0  # longer than a submap, so that the last scans are in the map
BUSY_TIMEOUT_S = 30.0  # perception that is busy this long with no keyframe pending is not awaited
POSITION_SPACING_M = 0.2


class Explorer:
    """Explores through `driver`: first the whole map, then what the query needs."""

    def __init__(self, driver: Driver, vocabulary: Vocabulary, robot_radius: float) -> None:
        self.next_view: NextView | None = None
        self.coverage = 0.0
        self.is_finished = False
        self.is_query_directed = False  # set once the map is covered, or earlier by the caller
        self._driver, self._vocabulary, self._robot_radius = driver, vocabulary, robot_radius
        self._driven_positions: list[tuple[float, float]] = []  # the snapshot's trajectory lags
        self._used_positions: list[tuple[float, float]] = []  # of views reached or given up
        self._checked_grid: OccupancyGrid | None = None
        self._wait_start_time: float | None = None
        self._has_started = False

    def update_exploration(self, state: RobotState, answer: Answer) -> None:
        """Advance by one step. `answer` is the query's answer on the graph of `state`."""
        grid, pose = state.snapshot.occupancy_grid, state.pose
        if grid is None or pose is None:
            return
        positions = self._driven_positions
        if not positions or math.dist(positions[-1], pose[:2]) > POSITION_SPACING_M:
            positions.append(pose[:2])
        # The first keyframe may show a region to avoid, so the robot waits for it.
        self._has_started = self._has_started or self.has_perception_settled(state)
        if not self._has_started:
            return
        avoid = find_avoided_regions(answer.route, state.answerer.graph, grid)
        is_new_grid, self._checked_grid = grid is not self._checked_grid, grid
        status = self._driver.update_waypoint(state.time, pose)
        if self.next_view:
            if status != "driving":
                self._used_positions.append(self.next_view.pose[:2])
            elif not (is_new_grid and self._driver.is_path_obstructed(grid, avoid)):
                return
            self.stop_driving()
        elif not (is_new_grid or self._can_finish(state)):
            return
        if state.pending_keyframe_count > MAX_PENDING_KEYFRAME_COUNT:
            return
        if view := self._select_view(state, grid, pose, answer, avoid):
            self.next_view, self._wait_start_time = view, None
            self._driver.start_path(PathFollower(view.path, [view.pose], state.time), grid, avoid)
            self._driver.update_waypoint(state.time, pose)
        else:
            self.is_finished = self._can_finish(state)

    def stop_driving(self) -> None:
        """Discard the current view and the path to it."""
        self.next_view = None
        self._driver.cancel_path()

    def has_perception_settled(self, state: RobotState) -> bool:
        """Return whether the graph holds all that the robot saw before it began to wait."""
        if self._wait_start_time is None:
            self._wait_start_time = state.time
        min_duration = BUSY_TIMEOUT_S if state.is_perception_busy else SETTLING_TIME_S
        return (
            not state.pending_keyframe_count and state.time - self._wait_start_time >= min_duration
        )

    def _can_finish(self, state: RobotState) -> bool:
        # With no object in the graph, the camera may not have started yet.
        return self.has_perception_settled(state) and bool(state.answerer.graph.objects)

    def _select_view(
        self,
        state: RobotState,
        grid: OccupancyGrid,
        pose: Vector,
        answer: Answer,
        avoid: Sequence[Goal],
    ) -> NextView | None:
        graph = state.answerer.graph
        positions = np.vstack([state.snapshot.trajectory[:, :2], self._driven_positions])
        planner = ViewPlanner(grid, positions, self._robot_radius)
        self.coverage = planner.coverage
        targets, avoid = select_side_targets(graph, pose), [*avoid, *self._driver.blocked_regions]
        if not self.is_query_directed:
            if view := planner.select_next_view(pose, targets, avoid, self._used_positions):
                return view
            self.is_query_directed = True
        targets += select_query_targets(graph, answer, self._vocabulary, pose)
        return planner.select_next_view(pose, targets, avoid, self._used_positions)
