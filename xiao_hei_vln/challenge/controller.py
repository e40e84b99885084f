"""The state machine of one challenge question: explore, answer, and follow an instruction."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np

from xiao_hei_vln.challenge.best_guess import guess_object, simplify_query
from xiao_hei_vln.challenge.driver import Driver
from xiao_hei_vln.challenge.explorer import Explorer
from xiao_hei_vln.challenge.instruction_follower import InstructionFollower
from xiao_hei_vln.challenge.robot_state import RobotState
from xiao_hei_vln.config import Config
from xiao_hei_vln.errors import UserError
from xiao_hei_vln.geometry.arrays import compute_norms
from xiao_hei_vln.geometry.boxes import Vector
from xiao_hei_vln.graph.instruction_planning import Route
from xiao_hei_vln.graph.model import SceneObject
from xiao_hei_vln.graph.query import Answer, Answerer
from xiao_hei_vln.vocabulary.classes import Vocabulary

log = logging.getLogger(__name__)

# Fractions of the time limit.
QUERY_DIRECTED_FRACTION = 0.4  # after this, the query directs exploration in any size of map
SETTLING_FRACTION = 0.05  # before the answer is due, for the keyframes that are still pending
SAFETY_MARGIN_FRACTION = 0.07  # for the process's startup, and for a slow step
MAX_DRIVING_FRACTION = 0.5  # reserved for following an instruction
ASSUMED_SPEED_M_PER_S = 0.3  # mean, with turns
UNPLANNED_GOAL_DISTANCE_M = 10.0

Phase = Literal["exploring", "following", "finished"]


@dataclass(frozen=True)
class ChallengeOutput:
    """What to publish after one step. Once `answer` is set, it and its values never change."""

    phase: Phase = "exploring"
    waypoint: Vector | None = None  # None: send no waypoint
    next_view: Vector | None = None
    coverage: float = 0.0
    answer: Answer | None = None
    count: int | None = None
    selected_object: SceneObject | None = None
    route: Route | None = None  # what remains of an instruction


class ChallengeController:
    """Answers `question` within `challenge.time_limit` seconds of `start_time`."""

    def __init__(
        self,
        question: str,
        start_time: float,
        config: Config,
        vocabulary: Vocabulary,
        *,
        is_map_complete: bool = False,
        on_answer: Callable[[Answer], None] = lambda answer: None,
    ) -> None:
        """With `is_map_complete`, as for a saved run, nothing is explored. `on_answer` receives
        each provisional answer, so that its nouns can steer perception.
        """
        self.question = self._query = question
        self._start_time, self._time_limit = start_time, config.challenge.time_limit
        self._vocabulary, self._on_answer = vocabulary, on_answer
        self._driver = Driver(config.navigation.robot_radius)
        self._explorer = Explorer(self._driver, vocabulary, config.navigation.robot_radius)
        self._explorer.is_finished = is_map_complete
        self._follower: InstructionFollower | None = None
        self._origin: Vector | None = None
        self._provisional_answer: tuple[Answerer, Answer] | None = None
        self._final_answer: Answer | None = None
        self._selected_object: SceneObject | None = None

    def compute_output(self, state: RobotState) -> ChallengeOutput:
        """Advance by one step, and return what to publish. Call it several times a second."""
        self._origin, previous_waypoint = self._origin or state.pose, self._driver.waypoint
        if self._final_answer is None:
            self._explore_or_answer(state)
        follower, grid = self._follower, state.snapshot.occupancy_grid
        if follower and not follower.is_finished and grid and state.pose:
            follower.update_route(state, grid, state.pose)
        answer, view = self._final_answer, self._explorer.next_view
        is_following = follower and not follower.is_finished
        return ChallengeOutput(
            "following" if is_following else "finished" if answer else "exploring",
            # A robot whose path has ended stops where it is, not at its last waypoint.
            self._driver.waypoint or (previous_waypoint and state.pose),
            view.pose if view else None,
            self._explorer.coverage,
            answer,
            len(answer.best_guess) if answer and answer.is_count_query else None,
            self._selected_object,
            follower.remaining_route if follower else None,
        )

    def _explore_or_answer(self, state: RobotState) -> None:
        answer, explorer = self._compute_answer(state), self._explorer
        elapsed_fraction = (state.time - self._start_time) / self._time_limit
        due_fraction = 1 - SAFETY_MARGIN_FRACTION - self._estimate_driving_fraction(answer.route)
        explorer.is_query_directed |= elapsed_fraction > QUERY_DIRECTED_FRACTION
        if elapsed_fraction >= due_fraction - SETTLING_FRACTION:
            explorer.stop_driving()
            has_map = state.snapshot.occupancy_grid is not None
            is_settled = has_map and explorer.has_perception_settled(state)
            explorer.is_finished |= is_settled or elapsed_fraction >= due_fraction
        elif not explorer.is_finished:
            explorer.update_exploration(state, answer)
        if not explorer.is_finished:
            return
        if answer.route:
            self._follower = InstructionFollower(self._query, self._origin, self._driver)
        elif not answer.is_count_query:
            self._selected_object = guess_object(answer, state.answerer.graph, self._vocabulary)
            if not self._selected_object:
                return  # the first object that appears is still better than no answer
        self._final_answer = answer
        log.info("challenge answer after %.0f s: %s", state.time - self._start_time, answer.text)

    def _compute_answer(self, state: RobotState) -> Answer:
        """Return the answer on the graph of `state`, computed once for each graph."""
        if self._provisional_answer and self._provisional_answer[0] is state.answerer:
            return self._provisional_answer[1]
        try:
            answer = state.answerer.ask(self._query, self._origin, guess=True)
        except UserError as error:
            self._query = simplify_query(self._query, self._vocabulary)
            log.warning("%s; answering %r instead", error, self._query)
            answer = state.answerer.ask(self._query, self._origin, guess=True)
        self._provisional_answer = state.answerer, answer
        self._on_answer(answer)
        return answer

    def _estimate_driving_fraction(self, route: Route | None) -> float:
        """Return the fraction of the time limit to reserve for driving `route`, from anywhere."""
        if route is None:
            return 0.0
        distance = compute_norms(np.diff(np.reshape(route.path, (-1, 2)), axis=0)).sum()
        distance += UNPLANNED_GOAL_DISTANCE_M * (1 + len(route.goals) - len(route.goal_poses))
        return min(distance / ASSUMED_SPEED_M_PER_S / self._time_limit, MAX_DRIVING_FRACTION)
