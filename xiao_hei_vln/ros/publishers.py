"""Publishers of the map's output topics."""

from collections.abc import Mapping

import numpy as np
from nav_msgs.msg import OccupancyGrid as OccupancyGridMessage
from rclpy.node import Node
from sensor_msgs.msg import Image, PointCloud2
from std_msgs.msg import String
from visualization_msgs.msg import MarkerArray

from xiao_hei_vln.geometry.arrays import Pixels
from xiao_hei_vln.graph.snapshot import Snapshot
from xiao_hei_vln.navigation.occupancy_grid import OccupancyGrid
from xiao_hei_vln.report import ros_messages
from xiao_hei_vln.report.navigation_messages import serialize_map_message
from xiao_hei_vln.ros import qos
from xiao_hei_vln.ros.detections import DetectionPublisher

_UNKNOWN_GRID = OccupancyGrid.create_unknown(np.zeros(2), np.zeros(2), 0)


class MapPublishers:
    """Latched publishers of `ros_messages.MESSAGE_TYPE_BY_TOPIC` and the detections."""

    def __init__(self, node: Node) -> None:
        self._clock = node.get_clock()
        self._detection_publisher, self._has_published_grid = DetectionPublisher(node), False
        message_classes = (String, MarkerArray, PointCloud2, Image, OccupancyGridMessage)
        type_by_name = {cls.__name__: cls for cls in message_classes}
        self._publishers = {
            topic: node.create_publisher(
                type_by_name[type_name.rpartition("/")[2]], topic, qos.LATCHED
            )
            for topic, type_name in ros_messages.MESSAGE_TYPE_BY_TOPIC.items()
        }

    def publish_map(self, snapshot: Snapshot) -> None:
        """Publish the graph, markers, cloud, grid and detections of `snapshot` at ROS time."""
        stamp = self._clock.now().nanoseconds
        self._publish_serialized(ros_messages.serialize_graph_messages(snapshot.graph, stamp))
        self._publish_serialized(ros_messages.serialize_cloud_message(snapshot, stamp))
        # After a reset, an unknown grid replaces the latched one.
        if snapshot.occupancy_grid or self._has_published_grid:
            grid, self._has_published_grid = snapshot.occupancy_grid or _UNKNOWN_GRID, True
            self._publish_serialized(serialize_map_message(grid, snapshot.graph.frame_id, stamp))
        self._detection_publisher.publish_detections(snapshot.graph, stamp)

    def publish_image(self, rgb: Pixels, frame_id: str) -> None:
        """Publish `rgb` on scene_graph/image, with `frame_id` in its header."""
        self._publish_serialized(
            ros_messages.serialize_image_message(rgb, frame_id, self._clock.now().nanoseconds)
        )

    def _publish_serialized(self, data_by_topic: Mapping[str, bytes]) -> None:
        for topic, data in data_by_topic.items():
            self._publishers[topic].publish(data)
