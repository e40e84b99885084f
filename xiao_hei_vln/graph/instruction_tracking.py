"""Follows the robot's progress through one instruction, and replans as the graph changes."""

import numpy as np

from xiao_hei_vln.geometry.boxes import Vector
from xiao_hei_vln.graph.instruction_planning import Route, RouteProgress
from xiao_hei_vln.graph.query import DEFAULT_START_POSE, Answerer

GOAL_TOLERANCE_M = 0.5


class InstructionTracker:
    """Tracks the instruction `text`, which was given at the pose `origin`."""

    def __init__(self, text: str, origin: Vector | None, is_guessing: bool = False) -> None:
        self.text, self._origin, self._is_guessing = text, origin, is_guessing
        self._progress: RouteProgress | None = None
        self._answerer: Answerer | None = None
        self._route = Route((), (), (), ())

    @property
    def is_complete(self) -> bool:
        """Whether the robot has reached every goal."""
        return bool(
            self._progress and self._progress.completed_goal_count >= len(self._route.goals)
        )

    def update_route(self, answerer: Answerer) -> Route | None:
        """Return the route that remains in the graph of `answerer`, or None if it is unchanged."""
        if answerer is self._answerer or self.is_complete:
            return None
        if self._progress and answerer.graph.robot_pose:
            self._progress = self._advance_progress(self._progress, answerer.graph.robot_pose)
        # A node that has had no pose yet takes the first one as the origin.
        self._origin = self._origin or answerer.graph.robot_pose
        progress = self._progress or RouteProgress(self._origin or DEFAULT_START_POSE, 0)
        answer = answerer.ask(self.text, self._origin, guess=self._is_guessing, progress=progress)
        self._answerer, self._progress = answerer, progress
        self._route = answer.route or Route((), (), (), ())
        return self._route

    def _advance_progress(self, progress: RouteProgress, pose: Vector) -> RouteProgress:
        """Complete each next goal that the robot came near on its way to `pose`."""
        positions, count = np.linspace(progress.pose[:2], pose[:2]), progress.completed_goal_count
        for goal_pose in self._route.goal_poses:
            is_near = np.linalg.norm(positions - goal_pose[:2], axis=1) < GOAL_TOLERANCE_M
            if not is_near.any():
                break
            positions, count = positions[is_near.argmax() :], count + 1
        return RouteProgress(pose, count)
