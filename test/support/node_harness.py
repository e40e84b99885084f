"""A test harness for live nodes. Importing this module requires rclpy."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

import rclpy
from diagnostic_msgs.msg import DiagnosticArray
from sensor_msgs.msg import Image, PointCloud2
from std_msgs.msg import String
from visualization_msgs.msg import MarkerArray

from xiao_hei_vln.graph.serialization import parse_graph_json
from xiao_hei_vln.ros import qos

REPOSITORY_ROOT = Path(__file__).parents[2]


class NodeHarness:
    """Starts subprocesses, and keeps the latest message on each of the node's output topics."""

    def __init__(self, directory):
        self.node, self.directory = rclpy.create_node("harness"), directory
        self.latest_messages, self.processes = {}, []
        latched_types = {
            "": String,
            "/markers": MarkerArray,
            "/points": PointCloud2,
            "/image": Image,
        }
        topics = [
            (f"/scene_graph{suffix}", message_type, qos.LATCHED)
            for suffix, message_type in latched_types.items()
        ]
        topics += [
            ("/scene_graph/answer", String, qos.EVENTS),
            ("/diagnostics", DiagnosticArray, qos.EVENTS),
        ]
        for topic, message_type, profile in topics:
            self.node.create_subscription(
                message_type,
                topic,
                lambda message, key=topic: self.latest_messages.update({key: message}),
                profile,
            )

    def start_process(self, *arguments):
        """Start `python -m` with `arguments`, logging to `directory`; return the process."""
        env = os.environ | {
            "PYTHONPATH": os.pathsep.join(
                [
                    str(REPOSITORY_ROOT),
                    str(REPOSITORY_ROOT / "test"),
                    os.environ.get("PYTHONPATH", ""),
                ]
            )
        }
        with (self.directory / f"{len(self.processes)}.log").open("w") as log_file:
            command = [sys.executable, "-m", *map(str, arguments)]
            self.processes.append(
                subprocess.Popen(command, env=env, stdout=log_file, stderr=log_file)
            )
        return self.processes[-1]

    def start_node(self, *settings, module="support.block_node"):
        """Start `module` with `settings` (`name:=value`) as ROS parameters; return the process."""
        settings = (f"output.directory:={self.directory}/saves", *settings)
        return self.start_process(
            *module.split(),
            "--ros-args",
            *(argument for setting in settings for argument in ("-p", setting)),
        )

    @property
    def logs(self):
        """The concatenated stdout and stderr of all started processes."""
        return "\n".join(path.read_text() for path in sorted(self.directory.glob("*.log")))

    @property
    def diagnostics(self):
        """The latest /diagnostics values by key, with the status message under the empty key."""
        message = self.latest_messages.get("/diagnostics")
        return (
            {
                "": message.status[0].message,
                **{entry.key: entry.value for entry in message.status[0].values},
            }
            if message
            else {"": ""}
        )

    @property
    def graph(self):
        """The latest scene graph on /scene_graph."""
        return parse_graph_json(self.latest_messages["/scene_graph"].data)

    def wait_until(self, condition, timeout=60):
        """Spin until `condition()` is true; fail after `timeout` seconds or if a process fails."""
        deadline = time.monotonic() + timeout
        while not condition():
            assert time.monotonic() < deadline, (self.diagnostics, self.logs)
            assert not any(process.poll() for process in self.processes), self.logs
            rclpy.spin_once(self.node, timeout_sec=0.1)

    def play_bag(self, bag, *options, timeout=60):
        """Publish `bag` with the `support.bag_player` `options`; wait until the node is idle."""
        self.wait_until(lambda: "/scene_graph" in self.latest_messages, timeout)
        player = self.start_process("support.bag_player", bag, *options)
        self.wait_until(lambda: player.poll() == 0)
        min_end_time = time.monotonic() + 4  # the last submap closes after the lidar timeout
        self.wait_until(
            lambda: time.monotonic() > min_end_time and self.diagnostics["busy"] == "False", timeout
        )

    def call_service(self, service_type, name, **fields):
        """Call the service `name` with the request `fields`, and return the response."""
        client = self.node.create_client(service_type, name)
        self.wait_until(client.service_is_ready)
        future = client.call_async(service_type.Request(**fields))
        self.wait_until(future.done)
        return future.result()

    def send_query(self, text):
        """Publish `text` on /scene_graph/query, and return the parsed JSON answer."""
        publisher = self.node.create_publisher(String, "/scene_graph/query", 1)
        self.wait_until(publisher.get_subscription_count)
        self.latest_messages.pop("/scene_graph/answer", None)
        publisher.publish(String(data=text))
        self.wait_until(lambda: "/scene_graph/answer" in self.latest_messages)
        return json.loads(self.latest_messages["/scene_graph/answer"].data)
