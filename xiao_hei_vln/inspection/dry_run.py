"""A replay without models: resolves every message's pose and decodes a sample of the images."""

from collections import Counter, defaultdict, deque
from typing import Any

from xiao_hei_vln.config import Config
from xiao_hei_vln.errors import BadMessageError, UserError
from xiao_hei_vln.inspection.lidar_overlay import SCANS_PER_OVERLAY, LidarOverlay
from xiao_hei_vln.records import NS_PER_SECOND, CameraFrame, LidarScan
from xiao_hei_vln.sensors.alignment import AlignmentMonitor
from xiao_hei_vln.sensors.faults import FaultLog
from xiao_hei_vln.sensors.synchronizer import Synchronizer
from xiao_hei_vln.sensors.topics import get_topic_roles

OVERLAYS_PER_CAMERA = 3


class DryRun:
    """Counts the usable messages of a bag and collects lidar overlays. Times are in ns."""

    def __init__(self, config: Config, faults: FaultLog, start_time: int, duration_ns: int) -> None:
        self.synchronizer = Synchronizer(config, faults)
        self.used_message_counts: Counter[str] = Counter()  # by camera topic
        self.scan_count = 0
        self.blocking_error: UserError | None = None  # an error that would end a replay
        # By camera topic, then by the index of the bag segment.
        self.overlays: dict[str, dict[int, LidarOverlay]] = defaultdict(dict)
        self._config, self._faults, self._roles = config, faults, get_topic_roles(config)
        self._alignment_monitor = AlignmentMonitor(faults, self.synchronizer.lookup_body_pose)
        self._start_time, self._duration_ns = start_time, duration_ns + 1
        self._recent_scans: deque[LidarScan] = deque(maxlen=10 * SCANS_PER_OVERLAY)
        self._last_decoded_second: dict[str, int] = {}

    def add_message(self, topic: str, message: Any, receive_time: int) -> None:
        """Pass `message` to the synchronizer if the config uses `topic`."""
        if topic in self._roles:
            self.synchronizer.add_message(topic, message, receive_time)
            self.process_ready_records(receive_time)

    def process_ready_records(self, receive_time: int) -> None:
        """Process the scans and camera frames that are ready at `receive_time`."""
        try:
            records = self.synchronizer.pop_ready_records(receive_time)
        except UserError as error:
            self.blocking_error, records = error, []
        for record in records:
            self._alignment_monitor.add_record(record)
            if isinstance(record, CameraFrame):
                self._add_frame(record, min(receive_time - self._start_time, self._duration_ns - 1))
                continue
            self.scan_count += 1
            self._recent_scans.append(record)
            for overlays in self.overlays.values():
                for overlay in overlays.values():
                    overlay.add_scan(record)

    def _add_frame(self, frame: CameraFrame, elapsed_ns: int) -> None:
        """Decode `frame`, unless its topic already has an image in this second of the bag."""
        if self._last_decoded_second.get(frame.topic) == elapsed_ns // NS_PER_SECOND:
            return
        try:
            image = frame.decode_image()
        except BadMessageError as error:
            self._faults.record_drop(frame.topic, error)
            return
        self._last_decoded_second[frame.topic] = elapsed_ns // NS_PER_SECOND
        self.used_message_counts[frame.topic] += 1
        # Keep the first overlay in each segment of the bag, but replace one that has no scans.
        overlays, segment = (
            self.overlays[frame.topic],
            elapsed_ns * OVERLAYS_PER_CAMERA // self._duration_ns,
        )
        if segment not in overlays or not overlays[segment].scans:
            overlays[segment] = LidarOverlay(frame, image, elapsed_ns / NS_PER_SECOND)
            for scan in self._recent_scans:
                overlays[segment].add_scan(scan)
