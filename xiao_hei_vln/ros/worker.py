"""The thread that runs the models and writes the map."""

import logging
import math
import threading
import time
from collections.abc import Callable

from xiao_hei_vln.config import ModelSettings
from xiao_hei_vln.errors import UserError
from xiao_hei_vln.pipeline.pipeline import Pipeline
from xiao_hei_vln.pipeline.scheduler import MAPPING_JOBS
from xiao_hei_vln.report.mask_overlay import draw_masks
from xiao_hei_vln.ros.publishers import MapPublishers
from xiao_hei_vln.vision.device import describe_device
from xiao_hei_vln.vision.frontend import VisionFrontend

log = logging.getLogger(__name__)

IDLE_WAIT_SECONDS = 0.05
MAX_MAPPING_JOBS_PER_STEP = 4
MIN_PUBLISH_PERIOD_SECONDS = 1.0
PUBLISH_TIME_FRACTION = 0.1  # of this thread's time while jobs are pending, for any map size


class PipelineWorker(threading.Thread):
    """Loads the models, runs the jobs of `pipeline` and publishes its snapshots."""

    def __init__(
        self,
        pipeline: Pipeline,
        publishers: MapPublishers,
        load_frontend: Callable[[], VisionFrontend],
        model_settings: ModelSettings,
    ) -> None:
        super().__init__(daemon=True)
        self.snapshot = pipeline.create_snapshot()
        self.device_description = ""  # empty until the models have loaded
        self.exception: Exception | None = None
        self._last_idle_time = self._last_publish_time = -math.inf
        self._last_publish_seconds = 0.0
        self._pipeline = pipeline
        self._publishers = publishers
        self._load_frontend, self._model_settings = load_frontend, model_settings
        self._commands: dict[object, Callable[[], object]] = {}
        self._command_lock = threading.Lock()
        self._stop_event = threading.Event()

    @property
    def is_busy(self) -> bool:
        """Whether the published graph may be out of date, including during a long job."""
        return time.monotonic() - self._last_idle_time > 4 * IDLE_WAIT_SECONDS

    def submit_command(self, command: Callable[[], object], key: str | None = None) -> None:
        """Call `command` on this thread, between two jobs, and then publish a snapshot.

        It replaces a pending command with the same `key`, so that a burst costs one call.
        """
        with self._command_lock:
            self._commands[key or object()] = command

    def stop(self, timeout: float) -> None:
        """End the thread after the current job, waiting at most `timeout` seconds."""
        self._stop_event.set()
        self.join(timeout)

    def run(self) -> None:
        """Load the models and run jobs until `stop`. An exception ends the thread and is kept."""
        try:
            self._pipeline.frontend = frontend = self._load_frontend()
            self.device_description = describe_device(self._model_settings)
            log.info("inference device: %s", self.device_description)
            log.info("ready, with %s", ", ".join(frontend.model_names.values()))
            self._run_loop()
        except Exception as error:  # the main thread raises it, after saving
            self.exception = error

    def _run_loop(self) -> None:
        pipeline, is_stale, published_detections = self._pipeline, True, None
        while not self._stop_event.is_set():
            self._run_commands()
            has_run_job = pipeline.run_next_job()
            # Lift the new detections now, so that the next snapshot includes them.
            for _ in range(MAX_MAPPING_JOBS_PER_STEP):
                if not (has_run_job and pipeline.run_next_job(MAPPING_JOBS)):
                    break
            is_stale |= has_run_job or pipeline.sensor_input.sample_robot_pose(only_if_moved=True)
            detections = pipeline.latest_detections
            if detections and detections is not published_detections:
                frame_id = self.snapshot.graph.frame_id
                self._publishers.publish_image(draw_masks(*detections), frame_id)
                published_detections = detections
            period = self._last_publish_seconds / (PUBLISH_TIME_FRACTION if has_run_job else 1)
            period = max(period, MIN_PUBLISH_PERIOD_SECONDS)
            if is_stale and time.monotonic() - self._last_publish_time > period:
                self._publish_snapshot()
                is_stale = False
            if not (is_stale or has_run_job):
                self._last_idle_time = time.monotonic()
            if not has_run_job:
                self._stop_event.wait(IDLE_WAIT_SECONDS)

    def _run_commands(self) -> None:
        with self._command_lock:
            commands, self._commands = self._commands, {}
        for command in commands.values():
            try:
                command()
            except UserError as error:
                log.error("%s", error)
        if commands:
            self._publish_snapshot()

    def _publish_snapshot(self) -> None:
        start_time = time.monotonic()
        self.snapshot = self._pipeline.create_snapshot()
        self._publishers.publish_map(self.snapshot)
        self._last_publish_time = time.monotonic()
        self._last_publish_seconds = self._last_publish_time - start_time
