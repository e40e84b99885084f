"""Detects breaks in a stream of posed records: pose jumps, odometry restarts and lift rides."""

import math
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from xiao_hei_vln.errors import BadMessageError
from xiao_hei_vln.geometry.arrays import Floats, compute_norms
from xiao_hei_vln.geometry.transforms import invert_transform
from xiao_hei_vln.records import NS_PER_SECOND, CameraFrame, LidarScan
from xiao_hei_vln.sensors.transform_history import MAX_INTERPOLATION_GAP_NS

JUMP_SEARCH_STEP_NS = NS_PER_SECOND // 100
MAX_ORIGIN_DISTANCE_M = 0.5  # a pose this near the origin, after a gap, is restarted odometry
MAX_CABIN_RANGE_M = 2.2  # horizontal, for 98% of the returns
MIN_OUTSIDE_RANGE_M = 3.2  # of over 2% of the returns of a scan shortly before the door closed
RECENT_SCAN_COUNT = 60
MAX_CABIN_TRAVEL_M = 0.7  # a robot that drives farther is in a small room
LIFT_RIDE_DURATION_RANGE_NS = (2 * NS_PER_SECOND, 180 * NS_PER_SECOND)
MIN_LIFT_RISE_M = 1.5  # a pose that rises less does not follow the lift

PoseLookup = Callable[[int], tuple[Floats, int]]  # stamp to the body's map pose and its epoch


@dataclass(frozen=True, eq=False)
class ScanAfterBreak(LidarScan):
    """The first scan after a break in the poses, with what is known about the break."""

    new_from_old: Floats | None = None  # the change of the map frame at a pose jump
    has_restarted: bool = False  # the poses have a new origin, and the robot may have moved
    may_be_new_storey: bool = False  # the robot rode a lift, and its pose kept its height


class PoseBreakDetector:
    """Compares the poses of consecutive scans."""

    def __init__(self, lookup_pose: PoseLookup) -> None:
        self._lookup_pose = lookup_pose
        self._previous: tuple[int, int, Floats] | None = None  # stamp, epoch and body pose

    def annotate_scan(self, scan: LidarScan) -> LidarScan:
        """Return `scan`, as a `ScanAfterBreak` if the poses jumped or restarted before it."""
        previous, current = self._previous, self._find_pose(scan.stamp)
        self._previous = current and (scan.stamp, scan.epoch, current[0])
        if not (previous and current):
            return scan
        stamp, epoch, pose = previous
        if abs(scan.stamp - stamp) > MAX_INTERPOLATION_GAP_NS:
            is_at_origin = math.hypot(*current[0][:2, 3]) < MAX_ORIGIN_DISTANCE_M
            is_interrupted = self._find_pose((stamp + scan.stamp) // 2) is None
            if (
                is_at_origin
                and is_interrupted
                and math.hypot(*pose[:2, 3]) > 2 * MAX_ORIGIN_DISTANCE_M
            ):
                return replace(_mark_scan(scan), has_restarted=True)
        elif (
            scan.epoch != epoch
            and (jump := self._measure_jump(stamp, pose, scan.stamp)) is not None
        ):
            return replace(_mark_scan(scan), new_from_old=jump)
        return scan

    def _find_pose(self, stamp: int) -> tuple[Floats, int] | None:
        with suppress(BadMessageError):
            return self._lookup_pose(stamp)
        return None

    def _measure_jump(self, start_stamp: int, start_pose: Floats, end_stamp: int) -> Floats | None:
        """Return the product of the jumps since the body was at `start_pose`, if it is known."""
        if not (start := self._find_pose(start_stamp)):
            return None
        # A localizer's correction applies to earlier stamps too.
        (pose, epoch), jump = start, start[0] @ invert_transform(start_pose)
        before = self._find_pose(start_stamp - JUMP_SEARCH_STEP_NS) or start
        motion, step_count = invert_transform(before[0]) @ pose, 0
        for stamp in range(start_stamp, end_stamp + JUMP_SEARCH_STEP_NS, JUMP_SEARCH_STEP_NS)[1:]:
            step_count += 1
            if not (sample := self._find_pose(min(stamp, end_stamp))):
                continue
            if sample[1] != epoch:
                # The motion across the gap is half that before it, and half that after it.
                after = self._find_pose(min(stamp, end_stamp) + JUMP_SEARCH_STEP_NS) or sample
                later_motion = invert_transform(sample[0]) @ after[0]
                predicted_pose = (
                    pose
                    @ np.linalg.matrix_power(motion, step_count - step_count // 2)
                    @ np.linalg.matrix_power(later_motion, step_count // 2)
                )
                jump = sample[0] @ invert_transform(predicted_pose) @ jump
            elif step_count == 1:
                motion = invert_transform(pose) @ sample[0]
            (pose, epoch), step_count = sample, 0
        return jump


class LiftDetector:
    """Recognizes a lift ride: a door closes around a 360-degree lidar, and the robot stays put.

    The cabin moves through the building, so what the sensors measure inside it is not mapped.
    """

    def __init__(self) -> None:
        self._recent_points: deque[Floats] = deque(maxlen=RECENT_SCAN_COUNT)  # xy, map frame
        self._entry: LidarScan | None = None  # the first scan of the current ride

    def filter_record(self, record: LidarScan | CameraFrame) -> LidarScan | CameraFrame | None:
        """Return None for a record of a ride, and a `ScanAfterBreak` for the scan after one whose
        poses did not rise or fall; otherwise `record`.
        """
        entry, (min_duration, max_duration) = self._entry, LIFT_RIDE_DURATION_RANGE_NS
        if isinstance(record, CameraFrame):
            return None if entry and 0 <= record.stamp - entry.stamp < max_duration else record
        points = record.points[:: len(record.points) // 500 + 1, :2].copy()
        position = record.map_from_sensor[:2, 3]
        sectors = np.floor(np.arctan2(*(points - position).T) * 6 / math.pi)
        if len(np.unique(sectors)) < 9:  # a sensor that faces one way
            return None if entry else record
        is_enclosed = not _has_far_points(points - position, MAX_CABIN_RANGE_M)
        if not entry:
            # From the middle of a small room all returns are near too, but they always were.
            if is_enclosed and any(
                _has_far_points(earlier - position, MIN_OUTSIDE_RANGE_M)
                for earlier in self._recent_points
            ):
                self._entry = record
                self._recent_points.clear()
                return None
            self._recent_points.append(points)
            return record
        offset = record.map_from_sensor[:3, 3] - entry.map_from_sensor[:3, 3]
        duration = record.stamp - entry.stamp
        if is_enclosed and math.hypot(*offset[:2]) < MAX_CABIN_TRAVEL_M and duration < max_duration:
            return None
        self._entry = None
        if is_enclosed or duration < min_duration or abs(offset[2]) > MIN_LIFT_RISE_M:
            return record
        return replace(_mark_scan(record), may_be_new_storey=True)


def _mark_scan(scan: LidarScan) -> ScanAfterBreak:
    return ScanAfterBreak(**vars(scan))


def _has_far_points(offsets: Floats, min_range: float) -> bool:
    return bool(np.mean(compute_norms(offsets) > min_range) > 0.02)
