"""The query and answer topics, including those of the challenge."""

import json
import logging
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import lru_cache, partial
from typing import Any

from rclpy.clock import Clock, ClockType
from rclpy.node import Node
from std_msgs.msg import Int32, String
from visualization_msgs.msg import Marker

from xiao_hei_vln.config import ChallengeSettings
from xiao_hei_vln.errors import UserError
from xiao_hei_vln.geometry.boxes import Vector
from xiao_hei_vln.graph.instruction_tracking import InstructionTracker
from xiao_hei_vln.graph.model import SceneObject
from xiao_hei_vln.graph.query import Answer, Answerer, validate_pose
from xiao_hei_vln.graph.query_parser import MAX_QUERY_LENGTH
from xiao_hei_vln.report.ros_messages import serialize_cube_marker
from xiao_hei_vln.ros import qos
from xiao_hei_vln.ros.route_publisher import RoutePublisher

log = logging.getLogger(__name__)

MAX_PENDING_QUERY_COUNT = 100
MAX_REQUEST_LENGTH = 10_000
REPLANNING_PERIOD_SECONDS = 0.5


class ChallengeAnswerPublisher:
    """Owns the challenge's topics /numerical_response and /selected_object_marker."""

    def __init__(self, node: Node) -> None:
        self._clock = node.get_clock()
        self._count_publisher = node.create_publisher(Int32, "/numerical_response", qos.EVENTS)
        self._marker_publisher = node.create_publisher(
            Marker, "/selected_object_marker", qos.EVENTS
        )

    def publish_answer(
        self, count: int | None, selected_object: SceneObject | None, frame_id: str
    ) -> None:
        """Publish `count`, or else the cube of `selected_object`; nothing if both are None."""
        if count is not None:
            self._count_publisher.publish(Int32(data=count))
        elif selected_object:
            stamp = self._clock.now().nanoseconds
            self._marker_publisher.publish(serialize_cube_marker(selected_object, frame_id, stamp))


class QueryServer:
    """Answers scene_graph/query and the challenge's question topic on scene_graph/answer.

    Queries run in order on a thread of their own, since one may have to load the text encoder.
    The latest instruction is replanned on that thread whenever the graph has changed.
    """

    def __init__(
        self,
        node: Node,
        challenge: ChallengeSettings,
        get_query_engine: Callable[[], Answerer],
        on_answer: Callable[[Answer], None] = lambda answer: None,
    ) -> None:
        """Create the topics on `node`. `on_answer` is called with each newly computed answer.

        `get_query_engine` must return the same instance while the graph is unchanged, because the
        instance is part of the answer cache's key.
        """
        self.on_answer, self.route_publisher = on_answer, RoutePublisher(node)
        self.latest_query: str | None = None  # the text of the last query that parsed
        self._node, self._get_query_engine = node, get_query_engine
        self._evaluate_query_cached = lru_cache(maxsize=2)(self._evaluate_query)
        self._executor = ThreadPoolExecutor(1, "query_server")
        self._is_stopped = False
        self._future_by_job: dict[Callable[[], None], Future[None] | None] = {}
        self._pending_queries: set[Future[None]] = set()
        self._last_challenge_reply: dict[str, Any] = {}
        self._challenge_instruction: str | None = None  # its repeats must not restart it
        self._instruction_tracker: InstructionTracker | None = None
        self.add_periodic_job(REPLANNING_PERIOD_SECONDS, self._replan_route)
        self._answer_publisher = node.create_publisher(String, "scene_graph/answer", qos.EVENTS)
        self._challenge_publisher: ChallengeAnswerPublisher | None = None
        self.subscribe_to_text("scene_graph/query", self._answer_query)
        if not challenge.autonomous:  # otherwise `NavigationServer` decides when to answer
            self.subscribe_to_text(challenge.question, self._answer_challenge_question)
            if challenge.answers:
                self._challenge_publisher = ChallengeAnswerPublisher(node)

    def subscribe_to_text(self, topic: str, on_text: Callable[[str], None]) -> None:
        """Call `on_text` on the query thread with each String on `topic`, unless that is empty."""

        def submit_text(message: String) -> None:
            self._submit_job(partial(on_text, message.data))

        if topic:
            self._node.create_subscription(String, topic, submit_text, qos.EVENTS)

    def add_periodic_job(self, period: float, job: Callable[[], None]) -> None:
        """Run `job` on the query thread every `period` seconds, unless it is still pending."""

        def submit_if_done() -> None:
            if self._future_by_job.get(job) not in self._pending_queries:
                self._future_by_job[job] = self._submit_job(job)

        self._node.create_timer(
            period, submit_if_done, clock=Clock(clock_type=ClockType.STEADY_TIME)
        )

    def publish_reply(self, reply: dict[str, Any]) -> None:
        """Publish `reply` as JSON on scene_graph/answer."""
        self._answer_publisher.publish(String(data=json.dumps(reply)))

    def stop(self) -> None:
        """Cancel the pending queries and wait for the running one."""
        self._is_stopped = True
        self._executor.shutdown(cancel_futures=True)

    def _submit_job(self, job: Callable[[], None]) -> Future[None] | None:
        if self._is_stopped:  # a timer can fire while a shared node still spins
            return None
        if len(self._pending_queries) >= MAX_PENDING_QUERY_COUNT:
            log.warning("dropped a query: %d are already pending", MAX_PENDING_QUERY_COUNT)
            return None
        future = self._executor.submit(job)
        self._pending_queries.add(future)
        future.add_done_callback(self._finish_query)
        return future

    def _finish_query(self, future: Future[None]) -> None:
        self._pending_queries.discard(future)
        if not future.cancelled() and (error := future.exception()):
            log.error("a query failed: %r", error)

    def _answer_query(self, data: str) -> None:
        """Answer `data`: the text of a query, or a JSON request whose `id` the reply repeats."""
        request: dict[str, Any] = {}
        try:
            request = _parse_request(data)
            if not isinstance(text := request.get("question"), str):
                raise UserError("a JSON request needs the key `question`, with a string")
            if unknown_keys := sorted(request.keys() - {"id", "question", "at"}):
                raise UserError(f"unknown keys {unknown_keys}; expected id, question and at")
            pose = None if request.get("at") is None else validate_pose(request["at"])
        except UserError as error:
            reply = _create_error_reply(data, error)
        else:
            query_engine = self._get_query_engine()
            answer, reply = self._evaluate_query_cached(query_engine, text, pose, False)
            if answer and answer.route:
                self._start_instruction(InstructionTracker(text, pose), query_engine)
        self.publish_reply(reply | ({"id": request["id"]} if "id" in request else {}))

    def _answer_challenge_question(self, text: str) -> None:
        """Answer a question. It repeats at 1 Hz, so the JSON reply is published only on change."""
        if text == self._challenge_instruction:
            return
        query_engine = self._get_query_engine()
        is_guessing = bool(self._challenge_publisher)
        answer, reply = self._evaluate_query_cached(query_engine, text, None, is_guessing)
        if (content := reply | {"stamp": None}) != self._last_challenge_reply:
            self._last_challenge_reply = content
            self.publish_reply(reply)
        self._challenge_instruction = text if answer and answer.route else None
        if self._challenge_instruction:
            self._start_instruction(InstructionTracker(text, None, is_guessing), query_engine)
        elif self._challenge_publisher and answer and query_engine.graph.objects:
            count = len(answer.best_guess) if answer.is_count_query else None
            selected_object = next(iter(answer.best_guess), None)
            self._challenge_publisher.publish_answer(count, selected_object, answer.frame_id)

    def _start_instruction(self, tracker: InstructionTracker, query_engine: Answerer) -> None:
        self._instruction_tracker = tracker
        self._update_route(query_engine, is_new_instruction=True)

    def _replan_route(self) -> None:
        if self._instruction_tracker and not self._instruction_tracker.is_complete:
            self._update_route(self._get_query_engine())

    def _update_route(self, query_engine: Answerer, is_new_instruction: bool = False) -> None:
        tracker = self._instruction_tracker
        if tracker and (route := tracker.update_route(query_engine)):
            self.route_publisher.publish_route(
                route, query_engine.graph.frame_id, is_new_instruction
            )

    def _evaluate_query(
        self, query_engine: Answerer, text: str, pose: Vector | None, is_guessing: bool
    ) -> tuple[Answer | None, dict[str, Any]]:
        """Return (answer, JSON reply) for `text`, or (None, error reply) if it is invalid."""
        try:
            answer = query_engine.ask(text, pose, guess=is_guessing)
        except UserError as error:
            return None, _create_error_reply(text, error)
        self.latest_query = text
        self.on_answer(answer)
        return answer, answer.to_dict()


def _parse_request(data: str) -> dict[str, Any]:
    if not data.lstrip().startswith("{"):
        return {"question": data}
    if len(data) > MAX_REQUEST_LENGTH:
        raise UserError(
            f"the request has {len(data)} characters; the limit is {MAX_REQUEST_LENGTH}"
        )
    try:
        return json.loads(data)
    except (ValueError, RecursionError) as error:
        raise UserError(f"the request is not valid JSON: {error}") from error


def _create_error_reply(text: str, error: UserError) -> dict[str, Any]:
    return {"question": text[:MAX_QUERY_LENGTH], "status": "error", "error": str(error)}
