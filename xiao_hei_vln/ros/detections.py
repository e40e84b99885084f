"""Publishes the graph's objects as `vision_msgs/Detection3DArray`, if that package is installed."""

import math
from typing import Any

from rclpy.node import Node
from rclpy.time import Time
from std_msgs.msg import Header

from xiao_hei_vln.graph.model import SceneGraph, SceneObject
from xiao_hei_vln.ros import qos

try:
    import vision_msgs.msg as vision_messages
except ImportError:  # it is not part of ROS 2's base or desktop installation
    vision_messages = None

TOPIC = "scene_graph/detections"


class DetectionPublisher:
    """A latched publisher on `TOPIC`. It does nothing without `vision_msgs`."""

    def __init__(self, node: Node) -> None:
        self._publisher = vision_messages and node.create_publisher(
            vision_messages.Detection3DArray, TOPIC, qos.LATCHED
        )

    def publish_detections(self, graph: SceneGraph, stamp: int) -> None:
        """Publish one detection for each object of `graph`, at `stamp` nanoseconds."""
        if self._publisher:
            header = Header(stamp=Time(nanoseconds=stamp).to_msg(), frame_id=graph.frame_id)
            detections = [_build_detection(scene_object, header) for scene_object in graph.objects]
            self._publisher.publish(
                vision_messages.Detection3DArray(header=header, detections=detections)
            )


def _build_detection(scene_object: SceneObject, header: Header) -> Any:
    result = vision_messages.ObjectHypothesisWithPose()
    result.hypothesis.class_id = scene_object.label.encode(errors="replace").decode()
    result.hypothesis.score = float(scene_object.score)
    detection = vision_messages.Detection3D(header=header, id=str(scene_object.id))
    pose, size = detection.bbox.center, detection.bbox.size
    pose.position.x, pose.position.y, pose.position.z = map(float, scene_object.center)
    pose.orientation.z = math.sin(scene_object.yaw / 2)
    pose.orientation.w = math.cos(scene_object.yaw / 2)
    size.x, size.y, size.z = map(float, scene_object.size)
    result.pose.pose, detection.results = pose, [result]
    return detection
