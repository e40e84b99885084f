"""Publishes the next best view, and runs the challenge's state machine if that is enabled."""

import math
import time
from collections.abc import Callable

from geometry_msgs.msg import Pose2D, PoseStamped
from rclpy.node import Node
from std_msgs.msg import Float32, Header

from xiao_hei_vln.challenge.controller import ChallengeController, ChallengeOutput
from xiao_hei_vln.challenge.robot_state import RobotState
from xiao_hei_vln.config import Config
from xiao_hei_vln.geometry.boxes import Vector
from xiao_hei_vln.graph.query import DEFAULT_START_POSE
from xiao_hei_vln.graph.view_targets import suggest_next_view
from xiao_hei_vln.ros import qos
from xiao_hei_vln.ros.query_server import ChallengeAnswerPublisher, QueryServer
from xiao_hei_vln.ros.route_publisher import MIN_GOAL_SHIFT_M, create_pose_message
from xiao_hei_vln.vocabulary.classes import load_vocabulary

CONTROL_PERIOD_SECONDS = 0.2
NEXT_VIEW_PERIOD_SECONDS = 1.0
NEXT_VIEW_TIME_FRACTION = 0.1  # of the query thread's time, for any map size
ANSWER_PERIOD_SECONDS = 1.0  # the answer topics are volatile, so the final answer is repeated


class NavigationServer:
    """Owns scene_graph/next_view and scene_graph/coverage, and with `challenge.autonomous` also
    /way_point_with_heading. Without that setting it has no publisher that commands motion.
    """

    def __init__(
        self,
        node: Node,
        config: Config,
        query_server: QueryServer,
        get_robot_state: Callable[[], RobotState | None],
        *,
        is_map_complete: bool = False,
    ) -> None:
        """All work runs on the thread of `query_server`, and is skipped while `get_robot_state`
        returns None. `is_map_complete` makes the challenge answer without exploring.
        """
        self._clock, self._config, self._query_server = node.get_clock(), config, query_server
        self._get_robot_state, self._is_map_complete = get_robot_state, is_map_complete
        self._vocabulary = load_vocabulary(config.detector.vocabulary)
        self._view_publisher = node.create_publisher(
            PoseStamped, "scene_graph/next_view", qos.LATCHED
        )
        self._coverage_publisher = node.create_publisher(
            Float32, "scene_graph/coverage", qos.LATCHED
        )
        self._suggestion_inputs: object = None
        self._last_view: Vector | None = None
        self._next_suggestion_time = self._next_answer_time = 0.0
        self._controller: ChallengeController | None = None
        self._last_output = ChallengeOutput()
        self._launch_time = time.monotonic()
        query_server.add_periodic_job(NEXT_VIEW_PERIOD_SECONDS, self._suggest_next_view)
        if config.challenge.autonomous:
            self._waypoint_publisher = node.create_publisher(
                Pose2D, "/way_point_with_heading", qos.EVENTS
            )
            self._answer_publisher = ChallengeAnswerPublisher(node)
            query_server.subscribe_to_text(config.challenge.question, self._start_question)
            query_server.add_periodic_job(CONTROL_PERIOD_SECONDS, self._run_challenge_step)

    def _suggest_next_view(self) -> None:
        """Publish the next view for the latest query, if it has a subscriber and may be new."""
        publishers, start_time = (self._view_publisher, self._coverage_publisher), time.monotonic()
        is_exploring = self._controller and self._last_output.phase == "exploring"
        if is_exploring or start_time < self._next_suggestion_time:
            return
        if not any(publisher.get_subscription_count() for publisher in publishers):
            return
        state, query = self._get_robot_state(), self._query_server.latest_query
        if not (state and state.snapshot.occupancy_grid):
            return
        if (inputs := (state.answerer, query)) == self._suggestion_inputs:
            return
        self._suggestion_inputs, pose = inputs, state.pose or DEFAULT_START_POSE
        view, coverage = suggest_next_view(
            state.snapshot.occupancy_grid,
            state.snapshot.trajectory,
            state.answerer,
            query,
            pose=pose,
            vocabulary=self._vocabulary,
            robot_radius=self._config.navigation.robot_radius,
        )
        self._publish_view(view.pose if view else pose, coverage, state.snapshot.graph.frame_id)
        duration = time.monotonic() - start_time
        self._next_suggestion_time = start_time + duration / NEXT_VIEW_TIME_FRACTION

    def _start_question(self, text: str) -> None:
        if not text.strip() or (self._controller and self._controller.question == text):
            return
        # The challenge's clock runs from the launch. A later question gets a time limit of its own.
        now = time.monotonic()
        is_prompt = now - self._launch_time < self._config.challenge.time_limit / 2
        self._controller = ChallengeController(
            text,
            self._launch_time if is_prompt and not self._controller else now,
            self._config,
            self._vocabulary,
            is_map_complete=self._is_map_complete,
            on_answer=self._query_server.on_answer,
        )

    def _run_challenge_step(self) -> None:
        if not (self._controller and (state := self._get_robot_state())):
            return
        previous, output = self._last_output, self._controller.compute_output(state)
        self._last_output, frame_id = output, state.snapshot.graph.frame_id
        if output.waypoint:
            x, y, theta = map(float, output.waypoint)
            self._waypoint_publisher.publish(Pose2D(x=x, y=y, theta=theta))
        if output.next_view and output.next_view != previous.next_view:
            self._publish_view(output.next_view, output.coverage, frame_id)
        if not output.answer:
            return
        if is_new_answer := output.answer is not previous.answer:
            self._query_server.publish_reply(output.answer.to_dict())
        if output.route and (is_new_answer or output.route != previous.route):
            self._query_server.route_publisher.publish_route(output.route, frame_id, is_new_answer)
        if is_new_answer or state.time >= self._next_answer_time:
            self._next_answer_time = state.time + ANSWER_PERIOD_SECONDS
            self._answer_publisher.publish_answer(output.count, output.selected_object, frame_id)

    def _publish_view(self, pose: Vector, coverage: float, frame_id: str) -> None:
        if not self._last_view or math.dist(pose[:2], self._last_view[:2]) > MIN_GOAL_SHIFT_M:
            header = Header(stamp=self._clock.now().to_msg(), frame_id=frame_id)
            self._view_publisher.publish(create_pose_message(header, pose))
            self._last_view = pose
        self._coverage_publisher.publish(Float32(data=coverage))
