"""Estimation of each sensor's clock offset from the pose clock."""

from collections.abc import Mapping

from xiao_hei_vln.config import Config
from xiao_hei_vln.inspection.topic_statistics import TopicStatistics
from xiao_hei_vln.records import NS_PER_SECOND
from xiao_hei_vln.sensors.clocks import MAX_CLOCK_OFFSET_NS

TIME_SCALE_OFFSETS_SECONDS = (37, 19, 18)  # TAI - UTC, TAI - GPS, GPS - UTC
MAX_LATENCY_SECONDS = 0.5


def estimate_clock_offsets(config: Config, statistics: Mapping[str, TopicStatistics]) -> list[str]:
    """Return a `topics.clock_offsets` entry for each sensor on another clock that has none yet."""
    topics = config.topics
    offsets = {
        topic: entry.clock_offset for topic, entry in statistics.items() if entry.has_nonzero_stamp
    }
    pose_topic = topics.odometry if topics.odometry in offsets else topics.tf
    if (pose_offset := offsets.get(pose_topic)) is None:
        return []
    pose_offset += topics.clock_offsets_ns.get(pose_topic, 0) / NS_PER_SECOND
    entries = []
    for topic in (*topics.image, *topics.range_topics):
        if (offset := offsets.get(topic)) is None or topic in topics.clock_offsets_ns:
            continue
        correction = pose_offset - offset
        for exact_offset in TIME_SCALE_OFFSETS_SECONDS:
            if abs(abs(correction) - exact_offset) < MAX_LATENCY_SECONDS:
                correction = exact_offset if correction > 0 else -exact_offset
        if abs(correction) * NS_PER_SECOND > MAX_CLOCK_OFFSET_NS:
            entries.append(f"{topic}={correction:.3f}")
    return entries
