"""The node's sensor subscriptions, and the diagnosis of topics that have timed out."""

import time
from collections.abc import Callable
from functools import partial
from typing import Any

from xiao_hei_vln.config import Config
from xiao_hei_vln.ros.lifecycle import ManagedNode
from xiao_hei_vln.ros.subscription import SensorSubscription
from xiao_hei_vln.ros.topic_discovery import TopicDiscovery
from xiao_hei_vln.sensors.topics import (
    SENSOR_ROLES,
    TopicRole,
    find_candidate_topics,
    get_topic_roles,
)

TOPIC_TIMEOUT_SECONDS = 3.0


class SensorSubscriptions:
    """Subscribes to the configured or discovered sensor topics.

    Calls `on_message(topic, message, queue_depth)` for each message, and `on_topics(config)` before
    the first message on newly discovered topics.
    """

    def __init__(
        self,
        node: ManagedNode,
        config: Config,
        on_message: Callable[[str, Any, int], None],
        on_topics: Callable[[Config], None],
    ) -> None:
        self._node, self._config = node, config
        self._on_message, self._on_topics = on_message, on_topics
        self._discovery = TopicDiscovery(node, config)
        self.by_topic: dict[str, SensorSubscription] = {}

    def refresh_subscriptions(self) -> None:
        """Follow the discovered topics, and match each one's publishers in type and QoS."""
        if (config := self._discovery.resolve_config()) != self._config:
            self._config = config
            self._on_topics(config)
        # An inactive node still follows poses and calibrations, which may be published only once.
        roles = {
            name: role
            for name, role in get_topic_roles(config).items()
            if self._node.is_active or role not in SENSOR_ROLES
        }
        for name, subscription in list(self.by_topic.items()):
            if roles.get(name) is not subscription.role:
                self.by_topic.pop(name).close()
        for name, role in roles.items():
            if name not in self.by_topic:
                callback = partial(self._on_message, name)
                self.by_topic[name] = SensorSubscription(self._node, name, role, callback)
            self.by_topic[name].match_publishers()

    def get_warnings(self) -> list[str]:
        """Return a warning for each required topic without a message for `TOPIC_TIMEOUT_SECONDS`.

        Sensor topics are always required; pose topics only if all of them have timed out.
        Any other timed-out topic is reported if it has publishers but cannot be subscribed to.
        """
        subscriptions = self.by_topic.values() if self._node.is_active else ()
        timed_out = [
            subscription
            for subscription in subscriptions
            if time.monotonic() - subscription.last_receive_time > TOPIC_TIMEOUT_SECONDS
        ]
        pose_subscriptions = [
            subscription
            for subscription in subscriptions
            if subscription.role in (TopicRole.ODOMETRY, TopicRole.TF)
        ]
        required = [
            subscription for subscription in subscriptions if subscription.role in SENSOR_ROLES
        ]
        if all(subscription in timed_out for subscription in pose_subscriptions):
            required += pose_subscriptions
        return [
            subscription.subscription_error or self._format_timeout_warning(subscription)
            for subscription in timed_out
            if subscription in required
            or (subscription.subscription_error and subscription.publishers)
        ]

    def _format_timeout_warning(self, subscription: SensorSubscription) -> str:
        if subscription.publishers and not subscription.is_reliable:
            return (
                f"{subscription.topic} is silent, and its QoS is best effort, "
                "which loses large messages"
            )
        if subscription.publishers:
            return f"{subscription.topic} is silent"
        if subscription.received_count:
            return f"{subscription.topic} is silent: its publisher has gone"
        topic_types, encodings = self._discovery.topic_types, self._discovery.encodings
        candidate_topics = ", ".join(
            find_candidate_topics(subscription.role, topic_types, encodings)
        )
        hint = (
            f"; set topics.{subscription.role.value} to one of: {candidate_topics}"
            if candidate_topics
            else ""
        )
        return f"nothing publishes {subscription.topic}{hint}"
