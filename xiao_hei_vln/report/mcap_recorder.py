"""Records the node's output topics during a replay to `scene_graph.mcap`, for RViz or Foxglove."""

import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from rosbags.interfaces import (
    Qos,
    QosDurability,
    QosHistory,
    QosLiveliness,
    QosReliability,
    QosTime,
)
from rosbags.rosbag2 import CompressionFormat, CompressionMode, StoragePlugin, Writer

from xiao_hei_vln.graph.snapshot import Snapshot
from xiao_hei_vln.records import NS_PER_SECOND
from xiao_hei_vln.report import ros_messages
from xiao_hei_vln.report.mask_overlay import draw_masks
from xiao_hei_vln.report.navigation_messages import serialize_map_message

if TYPE_CHECKING:
    from xiao_hei_vln.pipeline.pipeline import Pipeline  # imports the models

FILENAME = "scene_graph.mcap"
CLOUD_PERIOD_NS = 10 * NS_PER_SECOND
_UNSPECIFIED_DURATION = QosTime(0, 0)
# Matches the node's QoS; otherwise RViz's transient-local subscriptions receive no playback.
_LATCHED_QOS = Qos(
    history=QosHistory.KEEP_LAST,
    depth=1,
    reliability=QosReliability.RELIABLE,
    durability=QosDurability.TRANSIENT_LOCAL,
    deadline=_UNSPECIFIED_DURATION,
    lifespan=_UNSPECIFIED_DURATION,
    liveliness=QosLiveliness.AUTOMATIC,
    liveliness_lease_duration=_UNSPECIFIED_DURATION,
    avoid_ros_namespace_conventions=False,
)


class McapRecorder:
    """Records one graph per processed keyframe of a replay, and then the final graph."""

    def __init__(self) -> None:
        self._temporary_directory = tempfile.TemporaryDirectory()
        self._bag_directory = Path(self._temporary_directory.name) / "bag"
        self._writer = Writer(self._bag_directory, version=8, storage_plugin=StoragePlugin.MCAP)
        self._writer.set_compression(CompressionMode.STORAGE, CompressionFormat.ZSTD)
        self._writer.open()
        self._connections = {
            topic: self._writer.add_connection(
                f"/{topic}",
                message_type,
                typestore=ros_messages.TYPESTORE,
                offered_qos_profiles=[_LATCHED_QOS],
            )
            for topic, message_type in ros_messages.MESSAGE_TYPE_BY_TOPIC.items()
        }
        self._recorded_detections: object = None
        self._stamp = self._cloud_stamp = 0

    def record_keyframe(self, pipeline: "Pipeline", stamp: int) -> None:
        """Write the mask overlay and graph at `stamp` (ns) if `pipeline` has a new keyframe.

        The point cloud and the grid are written at most once per `CLOUD_PERIOD_NS`.
        """
        self._stamp = stamp
        if (
            detections := pipeline.latest_detections
        ) and detections is not self._recorded_detections:
            self._recorded_detections, snapshot = detections, pipeline.create_snapshot()
            self._write_messages(
                ros_messages.serialize_image_message(
                    draw_masks(*detections), snapshot.graph.frame_id, stamp
                )
            )
            self._write_map(snapshot, with_cloud=stamp - self._cloud_stamp > CLOUD_PERIOD_NS)

    def finish_recording(self, snapshot: Snapshot) -> bytes:
        """Write the final `snapshot`, close the recording and return the MCAP file's content."""
        self._stamp = self._stamp + 1 if self._stamp else snapshot.graph.stamp or 0
        self._write_map(snapshot, with_cloud=True)
        self._writer.close()
        with self._temporary_directory:
            return next(self._bag_directory.glob("*.mcap")).read_bytes()

    def _write_map(self, snapshot: Snapshot, *, with_cloud: bool) -> None:
        self._write_messages(ros_messages.serialize_graph_messages(snapshot.graph, self._stamp))
        if with_cloud and len(snapshot.points):
            self._cloud_stamp = self._stamp
            self._write_messages(ros_messages.serialize_cloud_message(snapshot, self._stamp))
        if with_cloud and (grid := snapshot.occupancy_grid):
            self._write_messages(serialize_map_message(grid, snapshot.graph.frame_id, self._stamp))

    def _write_messages(self, messages_by_topic: Mapping[str, bytes]) -> None:
        for topic, data in messages_by_topic.items():
            self._writer.write(self._connections[topic], self._stamp, data)
