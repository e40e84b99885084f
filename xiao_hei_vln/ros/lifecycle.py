"""The lifecycle base class of the perception node, which also applies `qos_overrides`."""

from copy import copy
from typing import Any

from rclpy.lifecycle import LifecycleNode, TransitionCallbackReturn
from rclpy.qos import QoSPolicyKind
from rclpy.qos_overriding_options import QoSOverridingOptions

from xiao_hei_vln.errors import UserError


class ManagedNode(LifecycleNode):
    """A lifecycle node whose publishers and subscriptions all accept `qos_overrides` parameters."""

    is_active = False

    def on_activate(self, state: Any) -> TransitionCallbackReturn:
        """Set `is_active`."""
        self.is_active = True
        return TransitionCallbackReturn.SUCCESS

    def on_deactivate(self, state: Any) -> TransitionCallbackReturn:
        """Clear `is_active`."""
        self.is_active = False
        return TransitionCallbackReturn.SUCCESS

    on_shutdown = on_deactivate

    def create_publisher(self, msg_type: Any, topic: str, qos_profile: Any, **options: Any) -> Any:
        """Create a publisher, with the topic's QoS overrides applied."""
        options |= self._get_overriding_options(topic, "publisher")
        return super().create_publisher(msg_type, topic, copy(qos_profile), **options)

    def create_subscription(
        self, msg_type: Any, topic: str, callback: Any, qos_profile: Any, **options: Any
    ) -> Any:
        """Create a subscription, with the topic's QoS overrides applied."""
        options |= self._get_overriding_options(topic, "subscription")
        return super().create_subscription(msg_type, topic, callback, copy(qos_profile), **options)

    def _get_overriding_options(self, topic: str, entity: str) -> dict[str, Any]:
        """Enable only the policies that are given, so the others still follow the publishers."""
        prefix = f"qos_overrides.{self.resolve_topic_name(topic)}.{entity}"
        try:
            kinds = [QoSPolicyKind[name.upper()] for name in self.get_parameters_by_prefix(prefix)]
        except KeyError as error:
            raise UserError(f"{prefix} has the unknown policy {str(error).lower()}") from error
        return {"qos_overriding_options": QoSOverridingOptions(kinds)} if kinds else {}
