"""Discovery of the sensor topics in the live ROS graph, by the same rules as in a bag."""

from contextlib import suppress
from functools import partial
from typing import Any

from rclpy.node import Node

from xiao_hei_vln.config import Config
from xiao_hei_vln.errors import UserError
from xiao_hei_vln.ros.subscription import SensorSubscription
from xiao_hei_vln.sensors.image_topics import get_encoding
from xiao_hei_vln.sensors.topics import (
    INPUT_TYPES,
    TopicRole,
    find_image_topics,
    get_topic_roles,
    resolve_topics,
)


class TopicDiscovery:
    """Replaces the default topics in `config` with unambiguous matches in the node's namespace.

    Topics are remembered after their publishers exit, so a driver restart changes nothing.
    """

    def __init__(self, node: Node, config: Config) -> None:
        self.topic_types: dict[str, str] = {}
        self.encodings: dict[str, str] = {}
        self._node = node
        self._requested_config = self._resolved_config = config
        self._resolved_inputs: tuple[dict[str, str], dict[str, str]] = {}, {}
        self._probes: dict[str, SensorSubscription] = {}

    def resolve_config(self) -> Config:
        """Return the latest config that could be resolved; initially, the requested one."""
        requested = self._requested_config
        self._update_topic_types()
        if requested.topics.is_depth_automatic or requested.camera.model != "panorama":
            self._probe_encodings()
        if self._resolved_inputs == (inputs := (dict(self.topic_types), dict(self.encodings))):
            return self._resolved_config
        self._resolved_inputs = inputs
        with suppress(UserError):  # the diagnostics name the missing or ambiguous topic
            resolved = resolve_topics(requested, self.topic_types, self.encodings)
            if not resolved.topics.has_range_sensor:  # the lidar may start later
                resolved = resolved.with_overrides({"topics.scan": requested.topics.scan})
            self._resolved_config = resolved
        return self._resolved_config

    def _update_topic_types(self) -> None:
        node = self._node
        namespace = self._requested_config.topics.namespace or node.get_namespace()
        prefix = f"/{namespace.strip('/')}/".replace("//", "/")
        published_types = {
            topic: type_names[0]
            for topic, type_names in node.get_topic_names_and_types()
            if type_names[0] in INPUT_TYPES
            and (topic in self.topic_types or node.count_publishers(topic))
        }
        # The challenge permits only the configured topics.
        if not self._requested_config.challenge.autonomous:
            self.topic_types |= {
                topic: type_name
                for topic, type_name in published_types.items()
                if topic.startswith(prefix) or topic in ("/tf", "/tf_static")
            }
        # Configured topics may be remapped, or outside the namespace.
        for name in get_topic_roles(self._requested_config):
            for suffix in ("/compressed", ""):  # a subscription falls back to this transport
                if type_name := published_types.get(node.resolve_topic_name(name) + suffix):
                    self.topic_types[name] = type_name

    def _probe_encodings(self) -> None:
        """Subscribe to each image topic until its first message gives its encoding."""
        for topic in find_image_topics(self.topic_types):
            if topic not in self.encodings and topic not in self._probes:
                self._probes[topic] = SensorSubscription(
                    self._node, topic, TopicRole.IMAGE, partial(self._record_encoding, topic)
                )
        for topic, probe in list(self._probes.items()):
            if topic in self.encodings:
                self._probes.pop(topic).close()
            else:
                probe.match_publishers()

    def _record_encoding(self, topic: str, message: Any, _queue_depth: int) -> None:
        self.encodings[topic] = get_encoding(message)
