"""Detection of clock offsets between sensor stamps and pose stamps."""

from xiao_hei_vln.errors import BadMessageError
from xiao_hei_vln.records import MAX_STAMP_NS, NS_PER_SECOND
from xiao_hei_vln.sensors.faults import FaultLog
from xiao_hei_vln.sensors.transform_history import TransformHistory
from xiao_hei_vln.sensors.transform_tree import TransformTree

MAX_CLOCK_OFFSET_NS = 3 * NS_PER_SECOND // 2  # a smaller offset may be transport latency
MAX_LATENCY_NS = 5 * NS_PER_SECOND  # a larger offset is another clock, unless a setting allows it
_MIN_OFFSET_DURATION_NS = 3 * NS_PER_SECOND  # a looping bag causes a shorter offset


class ClockMonitor:
    """Compares each topic's stamps with the pose clock, and diagnoses failed pose lookups."""

    def __init__(self, transform_tree: TransformTree, faults: FaultLog) -> None:
        self._transform_tree, self._faults = transform_tree, faults
        self._last_stamps: dict[str, int] = {}
        self._offset_start_times: dict[str, int] = {}

    def check_stamp(
        self, topic: str, stamp: int, arrival_time_ns: int, *, has_offset_setting: bool
    ) -> None:
        """Raise BadMessageError if the stamps on `topic` stay zero, or are on another clock.

        A lookup at such a stamp may succeed, but return the wrong pose. An offset of up to
        MAX_LATENCY_NS, or one on a topic in `topics.clock_offsets`, only sets a warning.
        """
        dynamic_edges = [
            history for history in self._transform_tree.edges if history.source != "static"
        ]
        offset_ns = min(
            (history.compute_clock_offset(stamp, arrival_time_ns) for history in dynamic_edges),
            key=abs,
            default=0,
        )
        previous_stamp, self._last_stamps[topic] = self._last_stamps.get(topic), stamp
        if previous_stamp == stamp == 0:  # simulated time may start at zero, but then advances
            raise _create_clock_error(stamp, offset_ns)
        if abs(offset_ns) <= MAX_CLOCK_OFFSET_NS:
            self._offset_start_times.pop(topic, None)
            self._faults.clear_warning(topic, "clock offset")
            return
        is_other_clock = abs(offset_ns) > MAX_LATENCY_NS and not has_offset_setting
        # A topic that is on another clock from its first message gets no grace period.
        is_from_start = previous_stamp is None and all(
            arrival_time_ns - history.last_rewind_time_ns > _MIN_OFFSET_DURATION_NS
            for history in dynamic_edges
        )
        start_time_ns = self._offset_start_times.setdefault(
            topic, -MAX_STAMP_NS if is_other_clock and is_from_start else arrival_time_ns
        )
        if arrival_time_ns - start_time_ns > _MIN_OFFSET_DURATION_NS:
            if is_other_clock:
                raise _create_clock_error(stamp, offset_ns)
            self._faults.set_warning(topic, _create_clock_error(stamp, offset_ns))

    def diagnose_missing_pose(
        self, history: TransformHistory, stamp: int, arrival_time_ns: int
    ) -> BadMessageError:
        """Return an error that states why `history` has no pose at `stamp`."""
        edge_description, offset_ns = (
            f"poses from {history.parent} to {history.child}",
            history.compute_clock_offset(stamp, arrival_time_ns),
        )
        if abs(history.last_rewind_time_ns - arrival_time_ns) <= MAX_CLOCK_OFFSET_NS:
            return BadMessageError(
                "time went back", f"the earlier {edge_description} were discarded"
            )
        if abs(offset_ns) > MAX_CLOCK_OFFSET_NS:
            return _create_clock_error(stamp, offset_ns)
        if stamp > history.latest_stamp:
            return BadMessageError(
                "poses stopped", f"the {edge_description} end before the message stamp"
            )
        return BadMessageError(
            "no pose at its stamp", f"the {edge_description} begin later or have a gap"
        )


def _create_clock_error(stamp: int, offset_ns: int) -> BadMessageError:
    offset_description = f"its stamps are {offset_ns / NS_PER_SECOND:+.3f} s from the pose clock"
    if stamp:
        return BadMessageError(
            "clock offset",
            f"{offset_description}; do the sensors share a clock? If not, set topics.clock_offsets",
        )
    return BadMessageError(
        "stamp of zero", f"{offset_description}; the driver must set header.stamp"
    )
