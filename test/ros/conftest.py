"""Fixtures for tests of live nodes."""

import os

import pytest


@pytest.fixture
def harness(tmp_path, monkeypatch):
    """A `NodeHarness` on a localhost-only ROS domain; its processes are killed at teardown."""
    rclpy = pytest.importorskip("rclpy")
    from support.node_harness import NodeHarness

    monkeypatch.setenv("ROS_AUTOMATIC_DISCOVERY_RANGE", "LOCALHOST")
    monkeypatch.setenv("ROS_LOCALHOST_ONLY", "1")  # the equivalent variable in Humble
    monkeypatch.setenv("ROS_DOMAIN_ID", str(20 + os.getpid() % 70))
    monkeypatch.setenv("ROS_LOG_DIR", str(tmp_path / "log"))
    rclpy.init(args=[])
    yield (node_harness := NodeHarness(tmp_path))
    for process in node_harness.processes:
        process.kill()
        process.wait()
    node_harness.node.destroy_node()
    rclpy.shutdown()
