"""The pipeline's input stage: sensor messages to queues of posed scans and keyframes."""

import math
import threading
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from xiao_hei_vln.config import Config
from xiao_hei_vln.errors import BadMessageError
from xiao_hei_vln.geometry.arrays import Floats
from xiao_hei_vln.geometry.boxes import Vector
from xiao_hei_vln.geometry.transforms import compute_pose_distance
from xiao_hei_vln.records import MAX_STAMP_NS, NS_PER_SECOND, CameraFrame, LidarScan
from xiao_hei_vln.sensors.alignment import AlignmentMonitor
from xiao_hei_vln.sensors.faults import FaultLog
from xiao_hei_vln.sensors.pose_continuity import LiftDetector, PoseBreakDetector
from xiao_hei_vln.sensors.synchronizer import Synchronizer
from xiao_hei_vln.tracking.keyframe_selection import Keyframe, KeyframeSelector, Viewpoint

MAX_QUEUED_POINTS = 30_000_000
MAX_QUEUED_SCANS = 2000
MIN_MOTION_M, MIN_MOTION_RAD = 0.05, 0.05  # less is pose noise, which needs no new snapshot
POSE_SAMPLE_PERIOD_NS = NS_PER_SECOND // 2  # of the trajectory, when there is no lidar
LIDAR_TIMEOUT_NS = 3 * NS_PER_SECOND  # after this long without a scan, keyframes wait for none


class SensorInput:
    """Poses and decodes messages, and queues the results. Every method is thread-safe."""

    def __init__(self, config: Config, faults: FaultLog, counts: dict[str, int]) -> None:
        """`counts["scans"]` and `counts["frames"]` are incremented for each posed record."""
        self._config, self._faults, self._counts = config, faults, counts
        self._lock = threading.RLock()
        self._synchronizer = Synchronizer(config, faults)
        self._alignment_monitor = AlignmentMonitor(faults, self._synchronizer.lookup_body_pose)
        self._now = self._last_scan_time = 0
        self._scan_queue: deque[LidarScan] = deque()
        self._sampled_pose: Floats | None = None
        # The stamp and the robot's (x, y, yaw) at the last `sample_robot_pose`.
        self.robot_state: tuple[int | None, Vector | None] = None, None
        self._latest_record: LidarScan | CameraFrame | None = None
        self._lift_detector = LiftDetector()
        self._break_detector = PoseBreakDetector(self._lookup_body_pose_and_epoch)
        self._pose_sample: LidarScan | None = None
        self.reset_queues(())

    @property
    def map_frame(self) -> str:
        """The frame that poses are given in; empty until it is known."""
        return self._synchronizer.map_frame

    @property
    def pending_keyframe_count(self) -> int:
        """The number of keyframes that wait for the detector."""
        return len(self._keyframe_selector.backlog)

    @property
    def has_lidar_timed_out(self) -> bool:
        """Whether no scan has arrived for `LIDAR_TIMEOUT_NS`, or the input has finished."""
        return self._now - self._last_scan_time > LIDAR_TIMEOUT_NS

    def sample_robot_pose(self, *, only_if_moved: bool = False) -> bool:
        """Set `robot_state` from the newest record; return whether it was set."""
        with self._lock:
            if (record := self._latest_record) is None:
                return False
            pose = self._synchronizer.lookup_body_pose(record.stamp)
            if pose is None:  # the record was posed by the caller
                pose = (
                    record.map_from_sensor
                    if isinstance(record, LidarScan)
                    else record.map_from_camera
                )
            if only_if_moved and self._sampled_pose is not None:
                distance, angle = compute_pose_distance(pose, self._sampled_pose)
                if distance < MIN_MOTION_M and angle < MIN_MOTION_RAD:
                    return False
            x, y, yaw = float(pose[0, 3]), float(pose[1, 3]), math.atan2(pose[1, 0], pose[0, 0])
            self._sampled_pose = pose
            self.robot_state = record.stamp, (round(x, 3), round(y, 3), round(yaw, 3))
            return True

    def set_topics(self, config: Config) -> None:
        """Accept the topics of `config` from now on. Poses and queued messages are kept."""
        with self._lock:
            self._config = config
            self._synchronizer.set_topics(config)

    def ingest_message(self, topic: str, message: Any, now: int) -> None:
        """Add `message`, received on `topic` at `now`, and queue what can be posed."""
        with self._lock:
            self._synchronizer.add_message(topic, message, now)
            self.advance_clock(now)

    def advance_clock(self, now: int) -> None:
        """Queue the messages that can be posed at `now` (ns, on a steady clock or the bag's)."""
        with self._lock:
            self._now, self._last_scan_time = now, self._last_scan_time or now
            for record in self._synchronizer.pop_ready_records(now):
                self.enqueue_record(record)
                self._alignment_monitor.add_record(record)

    def flush_messages(self) -> None:
        """Queue or drop every held message, since no more will arrive."""
        with self._lock:
            self.advance_clock(MAX_STAMP_NS)
            self._last_scan_time = 0

    def enqueue_record(self, record: LidarScan | CameraFrame) -> None:
        """Enqueue `record`, a scan or camera frame whose map pose is already resolved."""
        with self._lock:
            latest = self._latest_record
            if latest is None or (record.epoch, record.stamp) >= (latest.epoch, latest.stamp):
                self._latest_record = record
            if isinstance(record, LidarScan):
                self._last_scan_time = self._now
                self._counts["scans"] += 1
            else:
                self._counts["frames"] += 1
            if not (usable_record := self._lift_detector.filter_record(record)):
                return
            if isinstance(usable_record, LidarScan):
                self._enqueue_scan(usable_record)
                return
            self._sample_pose_without_lidar(usable_record)
            try:
                self._keyframe_selector.add_frame(usable_record)
            except BadMessageError as error:
                self._faults.record_drop(usable_record.topic, error)

    def pop_scans(self) -> deque[LidarScan]:
        """Remove and return every queued scan, oldest first."""
        with self._lock:
            scans, self._scan_queue, self._queued_point_count = self._scan_queue, deque(), 0
            return scans

    def pop_keyframe(self) -> Keyframe | None:
        """Remove and return the newest queued keyframe, if there is one."""
        with self._lock:
            backlog = self._keyframe_selector.backlog
            return backlog.pop() if backlog else None

    def copy_viewpoints(self) -> list[Viewpoint]:
        """Return a copy of every viewpoint that has had a keyframe."""
        with self._lock:
            return [replace(viewpoint) for viewpoint in self._keyframe_selector.viewpoints]

    def exchange_viewpoints(self, exchange: Callable[[list[Viewpoint]], list[Viewpoint]]) -> None:
        """Replace the visited viewpoints by what `exchange` returns for them."""
        with self._lock:
            self._keyframe_selector.viewpoints = exchange(self._keyframe_selector.viewpoints)

    def reset_queues(self, saved_viewpoints: Sequence[Viewpoint]) -> None:
        """Discard the queued records and the viewpoints. New ids follow `saved_viewpoints`."""
        with self._lock:
            self._keyframe_selector = KeyframeSelector(self._config, saved_viewpoints)
            self._keyframe_selector.viewpoints = []  # their poses in this frame are unknown
            self._scan_queue = deque()
            self._queued_point_count = 0

    def _lookup_body_pose_and_epoch(self, stamp: int) -> tuple[Floats, int]:
        frames = self._synchronizer.frames
        if not frames.body_frame_id:
            raise BadMessageError("no poses", "the records were posed by the caller")
        return frames.lookup_pose(frames.body_frame_id, stamp, False)

    def _sample_pose_without_lidar(self, frame: CameraFrame) -> None:
        """Queue the pose of `frame` as a scan without points, if no lidar gives the trajectory."""
        has_lidar = self._config.topics.has_range_sensor and not self.has_lidar_timed_out
        last = self._pose_sample
        if has_lidar or self._counts["scans"]:
            return
        if (
            not last
            or frame.epoch > last.epoch
            or abs(frame.stamp - last.stamp) >= POSE_SAMPLE_PERIOD_NS
        ):
            scan = LidarScan(frame.stamp, frame.epoch, frame.map_from_camera, np.empty((0, 3)))
            self._pose_sample = scan
            self._enqueue_scan(scan)

    def _enqueue_scan(self, scan: LidarScan) -> None:
        self._scan_queue.append(self._break_detector.annotate_scan(scan))
        self._queued_point_count += len(scan.points)
        while (
            self._queued_point_count > MAX_QUEUED_POINTS or len(self._scan_queue) > MAX_QUEUED_SCANS
        ):
            detail = (
                f"dropped the oldest scan: queue has {len(self._scan_queue)} scans "
                f"(limit {MAX_QUEUED_SCANS:,}) and {self._queued_point_count:,} points "
                f"(limit {MAX_QUEUED_POINTS:,})"
            )
            self._queued_point_count -= len(self._scan_queue.popleft().points)
            error = BadMessageError("scans piled up", detail)
            self._faults.record_drop(", ".join(self._config.topics.range_topics), error)
