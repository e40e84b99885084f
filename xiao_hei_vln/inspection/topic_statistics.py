"""Per-topic statistics: rate, gaps, frame ids and clock offset."""

from array import array
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from xiao_hei_vln.records import NS_PER_SECOND
from xiao_hei_vln.sensors.headers import get_frame_id, get_stamp

MAX_FRAME_ID_COUNT = 4  # per topic


@dataclass
class TopicStatistics:
    """Accumulates the statistics of one topic of a bag."""

    message_type: str
    frame_ids: set[str] = field(default_factory=set)
    has_nonzero_stamp: bool = False
    content_summary: str = ""  # of the first message
    receive_times: "array[int]" = field(default_factory=lambda: array("q"))
    _clock_offsets: "array[float]" = field(default_factory=lambda: array("d"))

    def add_message(self, message: Any, receive_time: int) -> None:
        """Record `message`, which the recorder received at `receive_time` (ns)."""
        self.content_summary = self.content_summary or _summarize_content(message)
        self.receive_times.append(receive_time)
        stamped = next(iter(getattr(message, "transforms", ())), message)
        if hasattr(stamped, "header"):
            self._clock_offsets.append((get_stamp(stamped) - receive_time) / NS_PER_SECOND)
            self.has_nonzero_stamp |= get_stamp(stamped) != 0
            if stamped is message and len(self.frame_ids) < MAX_FRAME_ID_COUNT:
                self.frame_ids.add(get_frame_id(stamped))

    @property
    def rate(self) -> float | None:
        """Mean message rate in Hz, or None with fewer than two distinct receive times."""
        duration_ns = self.receive_times[-1] - self.receive_times[0] if self.receive_times else 0
        return (len(self.receive_times) - 1) * NS_PER_SECOND / duration_ns if duration_ns else None

    @property
    def clock_offset(self) -> float | None:
        """Median of header stamp minus `receive_time` in seconds, or None without headers."""
        return float(np.median(self._clock_offsets)) if self._clock_offsets else None

    def find_longest_gap(self, start_time: int, end_time: int) -> tuple[float, float]:
        """Return the duration and offset from `start_time`, in seconds, of the longest message gap.

        The gaps after `start_time` and before `end_time` (both in ns) are included.
        """
        times = (np.array([start_time, *self.receive_times, end_time]) - start_time) / NS_PER_SECOND
        index = np.diff(times).argmax()
        return float(times[index + 1] - times[index]), float(times[index])

    @property
    def median_period(self) -> float:
        """Median interval between messages in seconds, or infinity if there is no rate."""
        return (
            float(np.median(np.diff(self.receive_times))) / NS_PER_SECOND if self.rate else np.inf
        )


def _summarize_content(message: Any) -> str:
    if hasattr(message, "point_step"):
        return f"{message.width * message.height:,} points"
    if hasattr(message, "encoding"):
        return f"{message.width} x {message.height} {message.encoding}"
    return str(getattr(message, "format", "") or getattr(message, "distortion_model", ""))
