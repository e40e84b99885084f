"""A sensor subscription that matches its publishers' type and QoS, and counts lost messages."""

import importlib
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, ReliabilityPolicy
from rclpy.subscription import Subscription

from xiao_hei_vln.errors import UserError
from xiao_hei_vln.ros import qos
from xiao_hei_vln.sensors.topics import COMPRESSED_IMAGE_TYPE, TopicRole, check_message_type

try:
    from rclpy.event_handler import SubscriptionEventCallbacks
except ImportError:  # Humble
    from rclpy.qos_event import SubscriptionEventCallbacks

# Pose topics, which are not listed, have a depth of 500.
_QUEUE_DEPTH_BY_ROLE = {
    TopicRole.IMAGE: 10,
    TopicRole.DEPTH: 10,
    TopicRole.CAMERA_INFO: 10,
    TopicRole.SCAN: 50,
}
_TRANSPORT_SUFFIXES_BY_ROLE = {
    TopicRole.IMAGE: ("", "/compressed", "/ffmpeg"),
    TopicRole.DEPTH: ("", "/compressedDepth"),
}


@dataclass(frozen=True)
class _SubscriptionSpec:
    """The topic, message type name and QoS of one rclpy subscription."""

    topic: str
    message_type: str
    reliable: bool = True  # best effort loses most large images
    latched: bool = False


class SensorSubscription:
    """Subscribes to the topic `name`, and calls `on_message(message, queue_depth)` for each one."""

    def __init__(
        self, node: Node, name: str, role: TopicRole, on_message: Callable[[Any, int], None]
    ) -> None:
        self.role = role
        self._queue_depth = _QUEUE_DEPTH_BY_ROLE.get(role, 500)
        self.topic = node.resolve_topic_name(name)
        self.subscription_error = ""  # empty unless the last attempt to subscribe failed
        self.publishers: list[Any] = []
        self.received_count = 0
        self.last_receive_time = time.monotonic()
        self._node, self._message_callback = node, on_message
        self._subscriptions: dict[_SubscriptionSpec, Subscription] = {}
        # DDS reports network losses. An overflow of the subscription's queue appears only as a gap
        # in the publisher's sequence numbers, which not every middleware provides.
        self._dds_lost_count = self._sequence_gap_count = self._unconfirmed_gap_count = 0
        self._last_sequence_number = 0

    @property
    def lost_count(self) -> int:
        """The number of lost messages: DDS's count or the sequence gaps, whichever is larger."""
        return max(self._dds_lost_count, self._sequence_gap_count)

    @property
    def is_reliable(self) -> bool:
        """Whether all current subscriptions have reliable QoS."""
        return all(spec.reliable for spec in self._subscriptions)

    def match_publishers(self) -> None:
        """Resubscribe to match the current publishers; on failure, set `subscription_error`.

        An image topic with no publisher falls back to its /compressed variant.
        """
        previous_gids = [publisher.endpoint_gid for publisher in self.publishers]
        for suffix in _TRANSPORT_SUFFIXES_BY_ROLE.get(self.role, ("",)):
            topic = self.topic + suffix
            if publishers := self._node.get_publishers_info_by_topic(topic):
                break
        self.publishers = publishers
        # Sequence numbers are per publisher, so gaps count only with one unchanged publisher.
        if len(previous_gids) == 1 and previous_gids == [
            publisher.endpoint_gid for publisher in publishers
        ]:
            self._sequence_gap_count += self._unconfirmed_gap_count
        else:
            self._last_sequence_number = 0
        self._unconfirmed_gap_count = 0
        try:
            self._update_subscriptions(self._select_specs(topic))
            self.subscription_error = ""
        except UserError as error:
            self.subscription_error = str(error)

    def close(self) -> None:
        """Destroy the subscriptions."""
        self._update_subscriptions(set())

    def _select_specs(self, topic: str) -> set[_SubscriptionSpec]:
        """Return the subscriptions that `topic` needs. Raises `UserError` for a wrong type."""
        if not self.publishers:
            message_type = (
                COMPRESSED_IMAGE_TYPE if "/compressed" in self.topic else self.role.message_types[0]
            )
            default_spec = _SubscriptionSpec(
                self.topic, message_type, latched=self.role is TopicRole.TF_STATIC
            )
            return set(self._subscriptions) or {default_spec}
        message_type = self.publishers[0].topic_type
        check_message_type(topic, message_type, self.role)
        profiles = [publisher.qos_profile for publisher in self.publishers]
        reliable = [profile.reliability != ReliabilityPolicy.BEST_EFFORT for profile in profiles]
        latched = [profile.durability == DurabilityPolicy.TRANSIENT_LOCAL for profile in profiles]
        if self.role is TopicRole.TF_STATIC:
            # Static transforms are published once and are idempotent: match every publisher's QoS.
            return {
                _SubscriptionSpec(topic, message_type, *flags)
                for flags in zip(reliable, latched, strict=True)
            }
        return {
            _SubscriptionSpec(
                topic,
                message_type,
                all(reliable),
                all(latched) and self.role is TopicRole.CAMERA_INFO,
            )
        }

    def _update_subscriptions(self, specs: set[_SubscriptionSpec]) -> None:
        for spec in self._subscriptions.keys() - specs:
            self._node.destroy_subscription(self._subscriptions.pop(spec))
        for spec in specs - self._subscriptions.keys():
            package, _, class_name = spec.message_type.split("/")
            try:
                message_class = getattr(importlib.import_module(f"{package}.msg"), class_name)
            except ImportError as error:
                raise UserError(
                    f"cannot subscribe to {spec.topic}: package {package} is not installed"
                ) from error
            self._subscriptions[spec] = self._node.create_subscription(
                message_class,
                spec.topic,
                self._on_message_with_info
                if hasattr(Subscription, "CallbackType")
                else self._on_message,
                qos.create_sensor_profile(
                    self._queue_depth, reliable=spec.reliable, latched=spec.latched
                ),
                # The default callbacks log QoS mismatches that `match_publishers` then resolves.
                event_callbacks=SubscriptionEventCallbacks(
                    message_lost=self._on_message_lost, use_default_callbacks=False
                ),
            )

    def _on_message_lost(self, event: Any) -> None:
        self._dds_lost_count += event.total_count_change

    def _on_message_with_info(self, message: Any, info: dict[str, Any]) -> None:
        sequence_number = info.get("publication_sequence_number") or 0
        if 0 < self._last_sequence_number < sequence_number:
            self._unconfirmed_gap_count += sequence_number - self._last_sequence_number - 1
        self._last_sequence_number = sequence_number
        self._on_message(message)

    def _on_message(self, message: Any) -> None:
        self.received_count += 1
        self.last_receive_time = time.monotonic()
        self._message_callback(message, self._queue_depth)
