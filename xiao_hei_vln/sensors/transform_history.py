"""The pose buffer of one TF edge. It uses Python floats for speed, as poses arrive at 200 Hz."""

import math
from bisect import bisect_left, bisect_right
from operator import attrgetter, mul
from typing import Literal, NamedTuple

from xiao_hei_vln.errors import BadMessageError
from xiao_hei_vln.geometry.arrays import Floats
from xiao_hei_vln.geometry.transforms import (
    MAX_COORDINATE_M,
    compute_pose_distance,
    create_transform_from_quaternion,
    invert_transform,
    slerp,
)
from xiao_hei_vln.records import MAX_STAMP_NS, NS_PER_SECOND

HISTORY_DURATION_NS = 30 * NS_PER_SECOND
MAX_INTERPOLATION_GAP_NS = 2 * NS_PER_SECOND
MAX_EXTRAPOLATION_NS = NS_PER_SECOND // 20  # maximum time to the nearest sample
REWIND_THRESHOLD_NS = 2 * NS_PER_SECOND  # a sample this much older than the newest is stale
REWIND_SAMPLE_COUNT = 3  # this many consecutive, advancing stale samples mean a time rewind
MOVING_SAMPLE_COUNT = 3
MAX_OUTLIER_DURATION_NS = NS_PER_SECOND // 4  # a jump that is undone within this is an outlier
_REWIND_SHIFT = 24  # bits of an epoch that count jumps

TransformSource = Literal["odometry", "tf", "static"]
_STAMP_KEY = attrgetter("stamp")


class PoseUnavailableError(BadMessageError):
    """No pose is available for the stamp yet; a later lookup may succeed."""


class StampOutOfRangeError(PoseUnavailableError):
    """The frames are connected, but the edge `history` has no pose near the requested stamp."""

    def __init__(self, history: "TransformHistory") -> None:
        super().__init__("no pose at its stamp", history.child)
        self.history = history


class StampedTransform(NamedTuple):
    """A child frame's pose in its parent frame at `stamp` (ns)."""

    stamp: int
    position: tuple[float, ...]
    quaternion: tuple[float, ...]  # x, y, z, w

    def is_valid(self) -> bool:
        """Return whether all values are in range and the quaternion's norm is at least 0.5."""
        is_in_range = math.hypot(*self.position) < MAX_COORDINATE_M
        return is_in_range and 0.5 <= math.hypot(*self.quaternion) < MAX_COORDINATE_M

    def to_matrix(self) -> Floats:
        """Return the 4 x 4 parent_from_child transform."""
        return create_transform_from_quaternion(self.position, self.quaternion)

    def invert_pose(self) -> "StampedTransform":
        """Return the parent frame's pose in the child frame."""
        x, y, z, w = self.quaternion
        position = invert_transform(self.to_matrix())[:3, 3]
        return StampedTransform(self.stamp, tuple(position.tolist()), (-x, -y, -z, w))

    def interpolate_pose(self, next_sample: "StampedTransform", stamp: int) -> "StampedTransform":
        """Return the pose at `stamp`, interpolated between this sample and `next_sample`."""
        fraction = (stamp - self.stamp) / (next_sample.stamp - self.stamp)
        coordinate_pairs = zip(self.position, next_sample.position, strict=True)
        position = tuple(a + fraction * (b - a) for a, b in coordinate_pairs)
        return StampedTransform(
            stamp, position, slerp(self.quaternion, next_sample.quaternion, fraction)
        )


class TransformHistory:
    """The recent poses of frame `child` in frame `parent`, ordered by stamp."""

    def __init__(
        self,
        parent: str,
        child: str,
        source: TransformSource,
        first_sample: StampedTransform,
        now_ns: int,
    ) -> None:
        self.parent, self.child, self.source = parent, child, source
        self.arrival_delay_ns = now_ns - first_sample.stamp  # of the newest pose
        self.max_travel_m = 0.0  # the largest distance from the first position
        self.is_constant = True  # until a sample differs from the first
        self.is_moving = False  # true once several consecutive samples have differed
        self.rewind_count = 0
        self.last_rewind_time_ns = -MAX_STAMP_NS  # arrival time of the last stale sample
        self.is_inverted = False  # true if the parent is the frame that moves
        self._first_sample = first_sample
        self._samples = [first_sample]
        self._stale_samples: list[StampedTransform] = []  # consecutive; a possible rewind
        self._jump_stamps: list[int] = []  # stamp of the first sample after each jump
        self._pruned_jump_count = 0

    @property
    def latest_stamp(self) -> int:
        """The stamp of the newest sample, in nanoseconds."""
        return self._samples[-1].stamp

    def add_sample(self, sample: StampedTransform, now_ns: int) -> None:
        """Insert `sample`, which arrived at `now_ns`, or replace the pose of a static edge.

        A sample far older than the newest is ignored, unless later samples or a lookup confirm
        that time was rewound. Raises BadMessageError for a second pose at stamp zero, a second
        odometry pose at any stamp, or if `sample` shows that those before it were outliers.
        """
        samples = self._samples
        if self.source == "static":
            samples[0] = sample
            return
        if sample.stamp < self.latest_stamp - REWIND_THRESHOLD_NS:
            earlier_samples = [old for old in self._stale_samples if old.stamp < sample.stamp]
            self._stale_samples, self.last_rewind_time_ns = [*earlier_samples, sample], now_ns
            if len(self._stale_samples) == REWIND_SAMPLE_COUNT:
                self._confirm_rewind()
            return
        self._stale_samples = []
        first_sample = self._first_sample
        self.max_travel_m = max(
            self.max_travel_m, math.dist(sample.position, first_sample.position)
        )
        self.is_constant &= sample[1:] == first_sample[1:]
        self.is_moving = self.is_moving or (
            len({recent[1:] for recent in samples[-MOVING_SAMPLE_COUNT:]}) == MOVING_SAMPLE_COUNT
            and sample.stamp - samples[-MOVING_SAMPLE_COUNT].stamp < MAX_INTERPOLATION_GAP_NS
        )
        if sample.stamp > self.latest_stamp:
            self._remove_outliers(sample)
            recent_samples = [samples[max(len(samples) - 2, 0)], samples[-1], sample]
            if self.is_inverted:  # a turn far from the origin would look like a jump
                recent_samples = [recent.invert_pose() for recent in recent_samples]
            if _is_pose_jump(*recent_samples):
                self._jump_stamps.append(sample.stamp)
            samples.append(sample)
            if sample.stamp - samples[0].stamp > 2 * HISTORY_DURATION_NS:
                self._prune_samples(sample.stamp - HISTORY_DURATION_NS)
        elif samples[index := self._find_index(sample.stamp)].stamp != sample.stamp:
            samples.insert(index, sample)
        elif self.source == "tf" and sample.stamp:
            samples[index] = sample  # a localizer may revise its pose between two scans
        elif samples[index] != sample:
            detail = (
                f"{self.parent} to {self.child} has two poses "
                f"at {sample.stamp / NS_PER_SECOND:.3f} s"
            )
            raise BadMessageError("repeated stamp", detail)
        self.arrival_delay_ns = now_ns - self.latest_stamp

    def get_held_sample(self, stamp: int) -> StampedTransform:
        """Return the last sample at or before `stamp`, or else the first."""
        return self._samples[max(bisect_right(self._samples, stamp, key=_STAMP_KEY) - 1, 0)]

    def lookup_sample(self, stamp: int, *, allow_extrapolation: bool) -> StampedTransform:
        """Return the pose at `stamp`, interpolated if necessary.

        With `allow_extrapolation`, the nearest sample within MAX_EXTRAPOLATION_NS is accepted.
        Raises StampOutOfRangeError if no sample applies, and BadMessageError if `stamp` falls
        within a pose jump.
        """
        stale_samples = self._stale_samples
        if stale_samples and (
            abs(stamp - stale_samples[-1].stamp) < REWIND_THRESHOLD_NS < self.latest_stamp - stamp
        ):
            self._confirm_rewind()
        samples = self._samples
        if self.source == "static":
            return samples[0]
        if not allow_extrapolation and stamp > samples[self._count_confirmed_samples() - 1].stamp:
            raise StampOutOfRangeError(self)
        index = self._find_index(stamp)
        before, after = samples[max(index - 1, 0)], samples[min(index, len(samples) - 1)]
        is_between = before.stamp < stamp < after.stamp
        if is_between and after.stamp in self._jump_stamps[-8:]:
            raise BadMessageError(
                "pose jumped", "the stamp lies between the samples before and after a pose jump"
            )
        if is_between and after.stamp - before.stamp <= MAX_INTERPOLATION_GAP_NS:
            return before.interpolate_pose(after, stamp)
        nearest = min(before, after, key=lambda sample: abs(sample.stamp - stamp))
        if abs(stamp - nearest.stamp) > (MAX_EXTRAPOLATION_NS if allow_extrapolation else 0):
            raise StampOutOfRangeError(self)
        return nearest

    def compute_clock_offset(self, stamp: int, arrival_time_ns: int) -> int:
        """Return how far a sensor's `stamp` leads this edge's clock at its arrival, in ns."""
        return stamp - arrival_time_ns + self.arrival_delay_ns

    def compute_epoch(self, stamp: int) -> int:
        """Return a number that increases with each rewind, and each pose jump up to `stamp`."""
        jump_count = self._pruned_jump_count + bisect_right(self._jump_stamps, stamp)
        return (self.rewind_count << _REWIND_SHIFT) + jump_count

    def _count_confirmed_samples(self) -> int:
        """Return the sample count, less those after a jump that may yet prove to be an outlier."""
        if (
            self._jump_stamps
            and self.latest_stamp - self._jump_stamps[-1] < MAX_OUTLIER_DURATION_NS
        ):
            return self._find_index(self._jump_stamps[-1])
        return len(self._samples)

    def _remove_outliers(self, sample: StampedTransform) -> None:
        """If `sample` undoes a recent jump, put it in place of the samples since that jump, and
        raise BadMessageError.
        """
        samples, count = self._samples, self._count_confirmed_samples()
        if count == len(samples):
            return
        before, outlier = samples[count - 1].to_matrix(), samples[count].to_matrix()
        distance, angle = compute_pose_distance(before, outlier)
        remaining_distance, remaining_angle = compute_pose_distance(before, sample.to_matrix())
        if remaining_distance + remaining_angle < (distance + angle) / 2 and not _is_pose_jump(
            samples[max(count - 2, 0)], samples[count - 1], sample
        ):
            samples[count:] = [sample]
            self._jump_stamps.pop()
            detail = (
                f"{self.parent} to {self.child} moved by {distance:.2f} m and "
                f"{math.degrees(angle):.0f} degrees, and back"
            )
            raise BadMessageError("pose outlier", detail)

    def _confirm_rewind(self) -> None:
        self._samples, self._stale_samples = self._stale_samples, []
        self._jump_stamps, self._pruned_jump_count = [], 0
        self.rewind_count += 1
        self.arrival_delay_ns = self.last_rewind_time_ns - self.latest_stamp

    def _find_index(self, stamp: int) -> int:
        return bisect_left(self._samples, stamp, key=_STAMP_KEY)

    def _prune_samples(self, cutoff_stamp: int) -> None:
        del self._samples[: self._find_index(cutoff_stamp)]
        pruned_count = bisect_left(self._jump_stamps, cutoff_stamp)
        self._pruned_jump_count += pruned_count
        del self._jump_stamps[:pruned_count]


def _is_pose_jump(
    previous: StampedTransform, latest: StampedTransform, incoming: StampedTransform
) -> bool:
    """Return whether the motion from `latest` to `incoming` exceeds plausible acceleration."""
    elapsed_seconds = (incoming.stamp - latest.stamp) / NS_PER_SECOND
    speed = 30.0  # m/s; an upper bound, used until there are two samples
    if previous.stamp != latest.stamp:
        speed = (
            math.dist(previous.position, latest.position)
            * NS_PER_SECOND
            / (latest.stamp - previous.stamp)
        )
    dot_product = abs(sum(map(mul, latest.quaternion, incoming.quaternion)))
    angle = 2 * math.acos(
        min(dot_product / math.hypot(*latest.quaternion) / math.hypot(*incoming.quaternion), 1)
    )
    distance = math.dist(latest.position, incoming.position)
    return (
        distance > 0.1 + speed * elapsed_seconds + 3 * elapsed_seconds**2
        or angle > 0.05 + 4 * elapsed_seconds
    )
