"""Synchronization of scans and images with the pose at their header stamps."""

from collections import deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from xiao_hei_vln.config import Config
from xiao_hei_vln.errors import BadMessageError
from xiao_hei_vln.geometry.arrays import Floats
from xiao_hei_vln.geometry.transforms import OPTICAL_FROM_CAMERA
from xiao_hei_vln.records import MAX_STAMP_NS, NS_PER_SECOND, CameraFrame, LidarScan
from xiao_hei_vln.sensors.clocks import ClockMonitor
from xiao_hei_vln.sensors.depth_images import MIN_DEPTH_PERIOD_NS
from xiao_hei_vln.sensors.faults import FaultLog
from xiao_hei_vln.sensors.headers import get_frame_id, get_stamp
from xiao_hei_vln.sensors.image_topics import get_base_topic
from xiao_hei_vln.sensors.record_builder import RecordBuilder
from xiao_hei_vln.sensors.robot_frames import POSE_TOPIC_FRAME_ID, RobotFrames
from xiao_hei_vln.sensors.topics import TopicRole, get_topic_roles
from xiao_hei_vln.sensors.transform_history import (
    PoseUnavailableError,
    StampedTransform,
    StampOutOfRangeError,
    TransformSource,
)
from xiao_hei_vln.sensors.video import VideoDecoder, find_codec_name

POSE_TIMEOUT_NS = 3 * NS_PER_SECOND // 2  # maximum wait for a pose or a CameraInfo
MAX_QUEUE_LENGTH = 64  # per topic
MAX_QUEUE_BYTES = 256 << 20


@dataclass(frozen=True)
class _QueuedMessage:
    message: Any
    stamp: int  # with the topic's clock offset applied
    arrival_time_ns: int


class Synchronizer:
    """Queues scans and images until their map poses are available.

    Accepts rclpy and rosbags messages. Every `now_ns` must come from the same monotonic clock.
    """

    def __init__(self, config: Config, faults: FaultLog) -> None:
        self.frames = RobotFrames(config.map)
        self.record_builder = builder = RecordBuilder(config, self.frames, faults)
        self._build_by_role: dict[TopicRole, Callable[..., LidarScan | CameraFrame]] = {
            TopicRole.SCAN: builder.build_scan,
            TopicRole.DEPTH: builder.build_depth_scan,
            TopicRole.IMAGE: builder.build_camera_frame,
        }
        self._clock_monitor = ClockMonitor(self.frames.tree, faults)
        self._faults = faults
        self._topic_roles: dict[str, TopicRole] = {}
        self._queues: dict[str, deque[_QueuedMessage]] = {}
        self._last_depth_stamps: dict[str, int] = {}
        self._video_decoders: dict[str, VideoDecoder] = {}
        self.set_topics(config)

    @property
    def map_frame(self) -> str:
        """The frame that records are given in; empty until it is known."""
        return self.frames.map_frame_id

    def set_topics(self, config: Config) -> None:
        """Accept the topics of `config` from now on. Poses and queued messages are kept."""
        previous_roles, self._topic_roles = self._topic_roles, get_topic_roles(config)
        self.record_builder.set_topics(config)
        self._clock_offsets_ns = {
            get_base_topic(topic): offset_ns
            for topic, offset_ns in config.topics.clock_offsets_ns.items()
        }
        self._queues = {
            topic: self._queues[topic]
            if previous_roles.get(topic) is self._topic_roles[topic]
            else deque()
            for topic in (*config.topics.range_topics, *config.topics.image)
        }

    def add_message(self, topic: str, message: Any, now_ns: int) -> None:
        """Store a pose or CameraInfo, or enqueue a scan or image, that arrived at `now_ns`."""
        role = self._topic_roles.get(topic)
        if role is TopicRole.CAMERA_INFO:
            self.record_builder.camera_infos[topic] = message
        elif role is TopicRole.ODOMETRY:
            self._add_odometry(topic, message, now_ns)
        elif role in (TopicRole.TF, TopicRole.TF_STATIC):
            source: TransformSource = "tf" if role is TopicRole.TF else "static"
            for transform in message.transforms:
                child_frame_id, pose = transform.child_frame_id.lstrip("/"), transform.transform
                pose_fields = child_frame_id, pose.translation, pose.rotation
                self._add_pose(topic, transform, *pose_fields, source, now_ns)
        elif role:
            try:
                for decoded_message in self._decode_video(topic, message):
                    self._enqueue_message(topic, decoded_message, now_ns)
            except BadMessageError as error:
                self._faults.record_drop(topic, error)

    def pop_ready_records(self, now_ns: int) -> list[LidarScan | CameraFrame]:
        """Dequeue and return the scans and camera frames whose poses are available.

        A message without a pose is dropped and counted after POSE_TIMEOUT_NS, or earlier if its
        queue is full. Raises UserError if the map frame's z axis is not up, or a camera is turned.
        """
        records: list[LidarScan | CameraFrame] = []
        for topic, queue in self._queues.items():
            build_record = self._build_by_role[self._topic_roles[topic]]
            while queue:
                queued = queue[0]
                is_timed_out = now_ns >= queued.arrival_time_ns + POSE_TIMEOUT_NS
                is_final_attempt = (
                    is_timed_out
                    or len(queue) > MAX_QUEUE_LENGTH
                    or len(queue) * len(queued.message.data) > MAX_QUEUE_BYTES
                )
                try:
                    self.frames.update_structure(is_final_attempt)
                    records.append(
                        build_record(topic, queued.message, queued.stamp, is_final_attempt)
                    )
                except PoseUnavailableError as error:
                    if not is_final_attempt:
                        break
                    self._faults.record_drop(
                        topic, self._diagnose_drop(error, queued, is_timed_out=is_timed_out)
                    )
                except BadMessageError as error:
                    self._faults.record_drop(topic, error)
                queue.popleft()
        self.record_builder.up_check.check_frame(
            self.map_frame, is_input_finished=now_ns == MAX_STAMP_NS
        )
        return records

    def lookup_body_pose(self, stamp: int) -> Floats | None:
        """Return the map pose of the robot's body (x forward) at `stamp`, or None if unknown."""
        if body_frame_id := self.frames.body_frame_id:
            with suppress(BadMessageError):
                pose = self.frames.lookup_pose(body_frame_id, stamp, True)[0]
                is_optical = abs(pose[2, 1]) > abs(pose[2, 2])
                return pose @ OPTICAL_FROM_CAMERA if is_optical else pose
        return None

    def _decode_video(self, topic: str, message: Any) -> list[Any]:
        """Return the images that a video packet completes, or `[message]` for any other message."""
        if not (codec_name := find_codec_name(message)):
            if hasattr(message, "pts") or not hasattr(message, "header"):
                raise BadMessageError("unknown video codec", "expected H.264 or H.265")
            return [message]
        if topic not in self._video_decoders:
            self._video_decoders[topic] = VideoDecoder(codec_name)
        return self._video_decoders[topic].decode_packet(message)

    def _enqueue_message(self, topic: str, message: Any, now_ns: int) -> None:
        stamp, role = self._get_corrected_stamp(topic, message), self._topic_roles[topic]
        if role is TopicRole.DEPTH:  # limit the rate before decoding
            if 0 < stamp - self._last_depth_stamps.get(topic, stamp) < MIN_DEPTH_PERIOD_NS:
                return
            self._last_depth_stamps[topic] = stamp
        frames = self.frames
        frame_ids = frames.camera_frame_ids if role is TopicRole.IMAGE else frames.range_frame_ids
        frame_ids[topic] = get_frame_id(message)
        has_offset_setting = get_base_topic(topic) in self._clock_offsets_ns
        self._clock_monitor.check_stamp(topic, stamp, now_ns, has_offset_setting=has_offset_setting)
        self._queues[topic].append(_QueuedMessage(message, stamp, now_ns))

    def _get_corrected_stamp(self, topic: str, message: Any) -> int:
        return get_stamp(message) + self._clock_offsets_ns.get(get_base_topic(topic), 0)

    def _diagnose_drop(
        self, error: BadMessageError, queued: _QueuedMessage, *, is_timed_out: bool
    ) -> BadMessageError:
        if isinstance(error, StampOutOfRangeError):
            error = self._clock_monitor.diagnose_missing_pose(
                error.history, queued.stamp, queued.arrival_time_ns
            )
        return error if is_timed_out else BadMessageError("queue full", str(error))

    def _add_odometry(self, topic: str, message: Any, now_ns: int) -> None:
        """Store an Odometry, PoseStamped or PoseWithCovarianceStamped message."""
        child_frame_id = getattr(message, "child_frame_id", "").lstrip("/") or POSE_TOPIC_FRAME_ID
        pose = getattr(message.pose, "pose", message.pose)
        pose_fields = child_frame_id, pose.position, pose.orientation
        if self._add_pose(topic, message, *pose_fields, "odometry", now_ns):
            self.frames.odometry_frame_ids = get_frame_id(message), child_frame_id

    def _add_pose(
        self,
        topic: str,
        message: Any,
        child_frame_id: str,
        position: Any,
        orientation: Any,
        source: TransformSource,
        now_ns: int,
    ) -> bool:
        """Add one pose to the tree; return false if it was dropped."""
        sample = StampedTransform(
            self._get_corrected_stamp(topic, message),
            (position.x, position.y, position.z),
            (orientation.x, orientation.y, orientation.z, orientation.w),
        )
        try:
            self.frames.tree.add_transform(
                get_frame_id(message), child_frame_id, sample, source, now_ns
            )
        except BadMessageError as error:
            self._faults.record_drop(topic, error)
            return False
        return True
