"""A harness that runs the real node as a subprocess, with DDS restricted to localhost."""

import importlib
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

from benchmark import messages
from benchmark.seed_vision import CONFIG
from xiao_hei_vln.graph.model import SceneGraph, SceneObject
from xiao_hei_vln.graph.serialization import parse_graph_json
from xiao_hei_vln.records import NS_PER_SECOND

SerializedMessage = tuple[str, str, bytes, int]  # topic, message type, CDR data, time in ns


def serialize_message(recorded_message: messages.RecordedMessage) -> SerializedMessage:
    """Return `recorded_message` as (topic, message type, CDR data, receive time in ns)."""
    topic, message, receive_time_ns = recorded_message
    message_type = message.__msgtype__
    return (
        topic,
        message_type,
        bytes(messages.TYPESTORE.serialize_cdr(message, message_type)),
        receive_time_ns,
    )


class NodeProcess:
    """Launches the node, publishes its input, and keeps its latest graph and diagnostics."""

    def __init__(self, output_directory: Path) -> None:
        os.environ.update(
            ROS_AUTOMATIC_DISCOVERY_RANGE="LOCALHOST", ROS_DOMAIN_ID=str(100 - os.getpid() % 9)
        )
        import rclpy

        from xiao_hei_vln.ros import qos

        if not rclpy.ok():
            rclpy.init(args=[])
        self._output_directory, self._node = output_directory, rclpy.create_node("benchmark")
        self._spin = lambda seconds: rclpy.spin_once(self._node, timeout_sec=seconds)
        self._publishers: dict[str, Any] = {}
        self.graph: SceneGraph | None = None
        self.diagnostics: dict[str, str] = {}
        subscribe = self._node.create_subscription
        subscribe(
            _import_message_class("std_msgs/msg/String"),
            "/scene_graph",
            self._on_graph,
            qos.LATCHED,
        )
        subscribe(
            _import_message_class("diagnostic_msgs/msg/DiagnosticArray"),
            "/diagnostics",
            self._on_diagnostics,
            1,
        )

    @property
    def objects(self) -> Sequence[SceneObject]:
        """The objects of the latest graph; empty before the first graph."""
        return self.graph.objects if self.graph else ()

    @property
    def dropped_message_count(self) -> int:
        """The sum of the drop counters in the latest diagnostics."""
        return sum(
            int(count) for key, count in self.diagnostics.items() if key.startswith("dropped")
        )

    def launch_node(self, *settings: str) -> float:
        """Start the node with `settings` (`name:=value`); return the seconds to its first graph."""
        settings = (
            f"detector.name:={CONFIG.detector.name}",
            f"output.directory:={self._output_directory}",
            *settings,
        )
        arguments = [argument for setting in settings for argument in ("-p", setting)]
        self.graph, start_time = None, time.monotonic()
        with (self._output_directory / "node.log").open("a") as log_file:
            command = [sys.executable, "-m", "xiao_hei_vln", "node", "--ros-args", *arguments]
            self.process = subprocess.Popen(command, stdout=log_file, stderr=log_file)
        self.wait_until(lambda: self.graph is not None)
        return time.monotonic() - start_time

    def advertise_topics(self, serialized_messages: Iterable[SerializedMessage]) -> None:
        """Create a publisher per topic in `serialized_messages`; wait for the node to subscribe."""
        from xiao_hei_vln.ros import qos

        for topic, message_type in {
            message[:2] for message in serialized_messages if message[0] not in self._publishers
        }:
            self._publishers[topic] = self._node.create_publisher(
                _import_message_class(message_type), topic, qos.LATCHED if "static" in topic else 50
            )
        self.wait_until(
            lambda: all(
                publisher.get_subscription_count() for publisher in self._publishers.values()
            )
        )

    def play_messages(
        self,
        serialized_messages: Iterable[SerializedMessage],
        on_poll: Callable[[], object] = lambda: None,
    ) -> None:
        """Publish `serialized_messages` in real time, calling `on_poll` between them."""
        clock_offset_ns = None
        for topic, _, data, receive_time_ns in serialized_messages:
            clock_offset_ns = clock_offset_ns or time.monotonic_ns() - receive_time_ns
            while (remaining_ns := clock_offset_ns + receive_time_ns - time.monotonic_ns()) > 0:
                self._spin(remaining_ns / NS_PER_SECOND)
                on_poll()
            self._publishers[topic].publish(data)

    def wait_until_idle(self) -> float:
        """Wait at least 2 s and until the node is not busy; return the elapsed seconds."""
        start_time = time.monotonic()
        self.wait_until(
            lambda: time.monotonic() > start_time + 2 and self.diagnostics["busy"] == "False"
        )
        return time.monotonic() - start_time

    def wait_until(self, condition: Callable[[], bool]) -> None:
        """Spin until `condition()` is true. Raises `AssertionError` if the node exits."""
        while not condition():
            assert self.process.poll() is None, (self._output_directory / "node.log").read_text()
            self._spin(0.1)

    def read_resident_megabytes(self) -> float:
        """Return the node's resident set size in MiB."""
        page_count = int(Path(f"/proc/{self.process.pid}/statm").read_text().split()[1])
        return page_count * os.sysconf("SC_PAGE_SIZE") / 2**20

    def stop_node(self) -> None:
        """Send SIGTERM to the node, and wait for it to exit."""
        self.process.terminate()
        self.process.wait()

    def close(self) -> None:
        """Stop the node's process, and destroy the harness's own ROS node."""
        self.stop_node()
        self._node.destroy_node()

    def _on_graph(self, message: Any) -> None:
        self.graph = parse_graph_json(message.data)

    def _on_diagnostics(self, message: Any) -> None:
        self.diagnostics = {entry.key: entry.value for entry in message.status[0].values}


def _import_message_class(message_type: str) -> Any:
    package, _, class_name = message_type.split("/")
    return getattr(importlib.import_module(f"{package}.msg"), class_name)
