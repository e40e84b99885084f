"""The /diagnostics topic: pipeline counters, and warnings that explain missing output."""

import logging
import socket
import time
from collections import Counter

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue

from xiao_hei_vln.errors import BadMessageError
from xiao_hei_vln.pipeline.pipeline import Pipeline
from xiao_hei_vln.ros import qos
from xiao_hei_vln.ros.lifecycle import ManagedNode
from xiao_hei_vln.ros.sensor_subscriptions import TOPIC_TIMEOUT_SECONDS, SensorSubscriptions
from xiao_hei_vln.ros.worker import PipelineWorker

log = logging.getLogger(__name__)


class DiagnosticsPublisher:
    """Publishes the state of the subscriptions, the pipeline and the worker on /diagnostics."""

    def __init__(
        self,
        node: ManagedNode,
        subscriptions: SensorSubscriptions,
        pipeline: Pipeline,
        worker: PipelineWorker,
    ) -> None:
        self._node, self._subscriptions, self._pipeline, self._worker = (
            node,
            subscriptions,
            pipeline,
            worker,
        )
        self._publisher = node.create_publisher(DiagnosticArray, "/diagnostics", qos.EVENTS)
        self._logged_warnings: list[str] = []
        self._last_frame_count, self._last_frame_time = 0, time.monotonic()
        self._logged_map_frame = ""
        self._last_drop_counts: Counter[str] = Counter()
        self._last_lost_counts: Counter[str] = Counter()
        self._last_clock_ns, self._last_clock_change_time = 0, time.monotonic()

    def publish_diagnostics(self) -> None:
        """Publish one status message, and log the topic and clock warnings that are new."""
        node, pipeline, faults = self._node, self._pipeline, self._pipeline.faults
        topic_warnings = self._subscriptions.get_warnings()
        warnings = [*topic_warnings, *self._check_clock()]
        for warning in warnings:
            if warning not in self._logged_warnings:  # FaultLog logs its own warnings
                log.warning("%s", warning)
        self._logged_warnings = list(warnings)

        self._log_map_frame()
        self._record_lost_messages()
        drop_counts = Counter(faults.get_drop_counts())
        warnings += [
            f"dropping from {faults.get_drop_detail(cause)}"
            for cause in drop_counts - self._last_drop_counts
        ]
        is_stalled = self._is_stalled(bool(topic_warnings or drop_counts - self._last_drop_counts))
        warnings += faults.get_warnings()
        self._last_drop_counts = drop_counts
        if pipeline.frontend is None:
            warnings.append(f"loading the models ({node.get_parameter('detector.name').value})")
        values = {
            "objects": len(self._worker.snapshot.graph.objects),
            "device": self._worker.device_description,
            "map frame": pipeline.sensor_input.map_frame,
            "localization": pipeline.mapper.localization_status,
            "loop closures": pipeline.mapper.loop_closure_count,
            **pipeline.counts,
            "frames waiting": pipeline.sensor_input.pending_keyframe_count,
            "busy": self._worker.is_busy or pipeline.sensor_input.pending_keyframe_count > 0,
            **{
                f"{stage} seconds": round(seconds, 1)
                for stage, seconds in pipeline.stage_seconds.items()
            },
            **{
                f"received on {subscription.topic}": subscription.received_count
                for subscription in self._subscriptions.by_topic.values()
            },
            **{f"dropped from {cause}": count for cause, count in drop_counts.items()},
        }
        level = DiagnosticStatus.WARN if warnings else DiagnosticStatus.OK
        status = DiagnosticStatus(
            level=DiagnosticStatus.ERROR if is_stalled else level,
            hardware_id=socket.gethostname(),
            name=node.get_fully_qualified_name(),
            message="; ".join(warnings) or ("mapping" if node.is_active else "inactive"),
            values=[KeyValue(key=key, value=str(value)) for key, value in values.items()],
        )
        message = DiagnosticArray(status=[status])
        message.header.stamp = node.get_clock().now().to_msg()
        self._publisher.publish(message)

    def _is_stalled(self, has_input_fault: bool) -> bool:
        """Return whether there is an input fault and no image has been posed for the timeout."""
        frame_count, now = self._pipeline.counts["frames"], time.monotonic()
        if frame_count != self._last_frame_count or not self._node.is_active:
            self._last_frame_count, self._last_frame_time = frame_count, now
        return has_input_fault and now - self._last_frame_time > TOPIC_TIMEOUT_SECONDS

    def _log_map_frame(self) -> None:
        if (frame_id := self._pipeline.sensor_input.map_frame) != self._logged_map_frame:
            self._logged_map_frame = frame_id
            hint = f"; set RViz's Fixed Frame to it, or launch with frame:={frame_id}"
            log.info("mapping in the frame %s%s", frame_id, "" if frame_id == "map" else hint)

    def _check_clock(self) -> list[str]:
        """Return a warning if the ROS clock has not changed for `TOPIC_TIMEOUT_SECONDS`."""
        if (clock_ns := self._node.get_clock().now().nanoseconds) != self._last_clock_ns:
            self._last_clock_ns, self._last_clock_change_time = clock_ns, time.monotonic()
        is_stalled = time.monotonic() - self._last_clock_change_time > TOPIC_TIMEOUT_SECONDS
        return ["use_sim_time is set, but /clock is silent"] if is_stalled else []

    def _record_lost_messages(self) -> None:
        """Add the messages that each subscription lost since the last call to the fault log."""
        for name, subscription in self._subscriptions.by_topic.items():
            new_lost_count = subscription.lost_count - self._last_lost_counts[name]
            self._last_lost_counts[name] = subscription.lost_count
            if new_lost_count > 0:  # a new subscription restarts its count
                detail = (
                    "the node fell behind" if subscription.is_reliable else "its QoS is best effort"
                )
                self._pipeline.faults.record_drop(
                    name, BadMessageError("lost in DDS", detail), new_lost_count
                )
