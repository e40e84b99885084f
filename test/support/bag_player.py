"""Publish a bag over DDS in real time.

Usage: `python -m support.bag_player BAG [best-effort] [two-nodes] [unmatched]`. `best-effort` sets
the QoS of the non-static topics; `two-nodes` waits for two subscribers per topic instead of one;
`unmatched` does not wait for subscribers to CameraInfo topics, which discovery adds later.
"""

import importlib
import sys
import time
from pathlib import Path

import rclpy
from rosbags.highlevel import AnyReader

from xiao_hei_vln.ros import qos

rclpy.init(args=[])
node = rclpy.create_node("player")
with AnyReader([Path(sys.argv[1])]) as reader:
    publishers = {}
    for connection in reader.connections:
        topic = connection.topic
        package, _, class_name = connection.msgtype.split("/")
        message_type = getattr(importlib.import_module(f"{package}.msg"), class_name)
        is_static = "static" in topic
        profile = qos.create_sensor_profile(
            100, reliable=is_static or "best-effort" not in sys.argv, latched=is_static
        )
        publishers[topic] = node.create_publisher(message_type, topic, profile)
    deadline = time.monotonic() + 30
    node_count = 2 if "two-nodes" in sys.argv else 1
    required_publishers = [
        publisher
        for topic, publisher in publishers.items()
        if not ("unmatched" in sys.argv and topic.endswith("camera_info"))
    ]
    while any(publisher.get_subscription_count() < node_count for publisher in required_publishers):
        assert time.monotonic() < deadline, f"fewer than {node_count} subscribers after 30 s"
        time.sleep(0.1)
    time.sleep(1)
    clock_offset_ns = time.monotonic_ns() - reader.start_time
    for connection, receive_time_ns, data in reader.messages():
        time.sleep(max(clock_offset_ns + receive_time_ns - time.monotonic_ns(), 0) / 1e9)
        publishers[connection.topic].publish(bytes(data))
time.sleep(1)
