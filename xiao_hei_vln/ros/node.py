"""The perception node. Its callbacks only hand work to threads, so none of them blocks."""

import time
from collections.abc import Callable
from functools import partial
from typing import Any

from rcl_interfaces.msg import SetParametersResult
from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.clock import Clock, ClockType
from rclpy.task import Future
from std_srvs.srv import Trigger

from xiao_hei_vln.challenge.robot_state import RobotState
from xiao_hei_vln.config import Config
from xiao_hei_vln.errors import UserError
from xiao_hei_vln.graph.embedding_search import EmbeddingSearch
from xiao_hei_vln.graph.query import Answer, Answerer
from xiao_hei_vln.parameter_files import NODE_NAME
from xiao_hei_vln.persistence.node_saves import resume_map
from xiao_hei_vln.pipeline.dynamic_vocabulary import DynamicVocabulary
from xiao_hei_vln.pipeline.pipeline import Pipeline
from xiao_hei_vln.ros.diagnostics import DiagnosticsPublisher
from xiao_hei_vln.ros.edit_server import EditServer
from xiao_hei_vln.ros.lifecycle import ManagedNode
from xiao_hei_vln.ros.map_saver import MapSaver
from xiao_hei_vln.ros.navigation_server import NavigationServer
from xiao_hei_vln.ros.parameters import declare_config
from xiao_hei_vln.ros.publishers import MapPublishers
from xiao_hei_vln.ros.query_server import QueryServer
from xiao_hei_vln.ros.sensor_subscriptions import SensorSubscriptions
from xiao_hei_vln.ros.sensor_worker import SensorWorker
from xiao_hei_vln.ros.worker import PipelineWorker
from xiao_hei_vln.vision.frontend import VisionFrontend
from xiao_hei_vln.vocabulary.classes import Vocabulary, load_vocabulary

SUBSCRIPTION_REFRESH_PERIOD_SECONDS = 0.2
DIAGNOSTICS_PERIOD_SECONDS = 1.0


class PerceptionNode(ManagedNode):
    """Connects one live pipeline to its topics, services and parameters."""

    def __init__(self, load_frontend: Callable[[Config], VisionFrontend]) -> None:
        super().__init__(NODE_NAME, automatically_declare_parameters_from_overrides=True)
        self.config = config = declare_config(self)
        resumed = resume_map(config, node_name := self.get_fully_qualified_name())
        map_state = resumed.map_state if resumed else None
        self.pipeline = pipeline = Pipeline(config, live=True, map_state=map_state)
        self.map_saver = MapSaver(pipeline, config, node_name, resumed)
        self.sensor_worker = SensorWorker(pipeline.sensor_input, pipeline.faults)
        self.worker = PipelineWorker(
            pipeline, MapPublishers(self), partial(load_frontend, config), config.models
        )
        self._dynamic_vocabulary = DynamicVocabulary(load_vocabulary(config.detector.vocabulary))
        self._query_engine: Answerer | None = None

        if self.get_parameter("autostart").value:
            self.trigger_configure()
            self.trigger_activate()
        subscriptions = SensorSubscriptions(
            self, config, self.sensor_worker.submit_message, self._on_topics_discovered
        )
        subscriptions.refresh_subscriptions()
        diagnostics = DiagnosticsPublisher(self, subscriptions, pipeline, self.worker)
        self.query_server = QueryServer(
            self, config.challenge, self._get_query_engine, self._on_query_answered
        )
        NavigationServer(self, config, self.query_server, self._get_robot_state)
        EditServer(self, pipeline, self.worker)
        # In its own group, so that other callbacks run while a request awaits its save.
        save_group = ReentrantCallbackGroup()
        self.create_service(
            Trigger, "scene_graph/save", self._on_save_request, callback_group=save_group
        )
        self.create_service(Trigger, "scene_graph/reset", self._on_reset_request)
        self.add_on_set_parameters_callback(self._on_set_parameters)
        # The steady clock runs even when simulated time does not.
        create_timer = partial(self.create_timer, clock=Clock(clock_type=ClockType.STEADY_TIME))
        create_timer(SUBSCRIPTION_REFRESH_PERIOD_SECONDS, subscriptions.refresh_subscriptions)
        create_timer(DIAGNOSTICS_PERIOD_SECONDS, diagnostics.publish_diagnostics)
        if period := config.output.save_period:
            create_timer(period, lambda: self.map_saver.submit_periodic_save(self.config))

    def _on_topics_discovered(self, config: Config) -> None:
        self.config = self.config.model_copy(
            update={"topics": config.topics, "camera": config.camera}
        )
        self.pipeline.sensor_input.set_topics(config)
        sensor_topics = ", ".join([*config.topics.image, *config.topics.range_topics])
        self.get_logger().info(f"sensor topics: {sensor_topics}")

    def _get_query_engine(self) -> Answerer:
        snapshot, frontend = self.worker.snapshot, self.pipeline.frontend
        engine = self._query_engine
        if engine is None or engine.graph is not snapshot.graph:
            search = None
            if frontend and frontend.embedder:
                search = EmbeddingSearch(snapshot.embeddings, frontend.embedder.embed_texts)
            vocabulary = self._dynamic_vocabulary.base_vocabulary
            self._query_engine = engine = Answerer(
                snapshot.graph,
                vocabulary,
                search,
                load_grid=lambda: snapshot.occupancy_grid,
                robot_radius=self.config.navigation.robot_radius,
            )
        return engine

    def _get_robot_state(self) -> RobotState | None:
        if not self.is_active:
            return None
        sensor_input = self.pipeline.sensor_input
        if self.config.challenge.autonomous:  # the worker samples the pose only between jobs
            sensor_input.sample_robot_pose()
        return RobotState(
            time.monotonic(),
            sensor_input.robot_state[1],
            self.worker.snapshot,
            self._get_query_engine(),
            sensor_input.pending_keyframe_count,
            self.worker.is_busy,
        )

    def _on_query_answered(self, answer: Answer) -> None:
        if vocabulary := self._dynamic_vocabulary.add_query_nouns(answer):
            self._submit_vocabulary(vocabulary)
        self.pipeline.priority_labels = self._dynamic_vocabulary.priority_labels

    def _submit_vocabulary(self, vocabulary: Vocabulary) -> None:
        self.worker.submit_command(partial(self.pipeline.set_vocabulary, vocabulary), "vocabulary")

    async def _on_save_request(
        self, _: Trigger.Request, response: Trigger.Response
    ) -> Trigger.Response:
        save = self.map_saver.submit_save(self.config, only_if_changed=False)
        completion = Future(executor=self.executor)
        save.add_done_callback(completion.set_result)
        await completion
        try:
            response.message, response.success = str(save.result()), True
        except UserError as error:
            response.message = str(error)
        return response

    def _on_reset_request(self, _: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        self.worker.submit_command(self.map_saver.start_new_run)
        response.success, response.message = True, "the map clears when the current frame is done"
        return response

    def _on_set_parameters(self, parameters: list[Any]) -> SetParametersResult:
        for parameter in parameters:
            if parameter.name == "detector.vocabulary":
                try:
                    vocabulary = load_vocabulary(parameter.value)
                except UserError as error:
                    return SetParametersResult(successful=False, reason=str(error))
                self.config = self.config.with_overrides({parameter.name: parameter.value})
                self._dynamic_vocabulary, self._query_engine = DynamicVocabulary(vocabulary), None
                self._submit_vocabulary(vocabulary)
        return SetParametersResult(successful=True)
