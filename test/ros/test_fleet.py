"""The node's lifecycle, namespaces, QoS overrides and diagnostic levels."""

import pytest

pytest.importorskip("rclpy")

from diagnostic_msgs.msg import DiagnosticStatus
from lifecycle_msgs.msg import Transition
from lifecycle_msgs.srv import ChangeState
from rclpy.qos import ReliabilityPolicy


def test_namespaced_node_overrides_qos_reports_error_and_pauses(harness, tmp_path):
    (parameter_path := tmp_path / "fleet.yaml").write_text(
        "/**:\n ros__parameters:\n  robot_name: r1\n  topics.namespace: r1\n  models.device: cpu\n"
        f"  output.directory: {tmp_path}\n"
        "  qos_overrides: {/r1/registered_scan: {subscription: {reliability: best_effort}}}\n"
    )
    harness.start_process("support.block_node", "--ros-args", "--params-file", parameter_path)

    def get_scan_subscriptions():
        return harness.node.get_subscriptions_info_by_topic("/r1/registered_scan")

    def get_status():
        return harness.latest_messages["/diagnostics"].status[0]

    def change_state(transition_id):
        transition = Transition(id=transition_id)
        name = "/perception_node/change_state"
        assert harness.call_service(ChangeState, name, transition=transition).success

    harness.wait_until(lambda: harness.diagnostics.get("device"), timeout=180)
    harness.wait_until(lambda: get_status().level == DiagnosticStatus.ERROR)
    assert harness.diagnostics["device"] == "cpu, because models.device is cpu"
    assert "nothing publishes /r1/tf" in harness.diagnostics[""]
    assert get_status().hardware_id
    assert get_scan_subscriptions()[0].qos_profile.reliability == ReliabilityPolicy.BEST_EFFORT

    change_state(Transition.TRANSITION_DEACTIVATE)
    harness.wait_until(
        lambda: harness.diagnostics[""] == "inactive" and not get_scan_subscriptions()
    )
    assert get_status().level == DiagnosticStatus.OK
    change_state(Transition.TRANSITION_ACTIVATE)
    harness.wait_until(get_scan_subscriptions)
