"""Reads from the map when an object was seen, whether it is new, and what it looks like."""

import math
from collections.abc import Sequence

import numpy as np

from xiao_hei_vln.geometry.boxes import Box, Vector, compute_iou
from xiao_hei_vln.history.state import Appearance, ObjectRecord
from xiao_hei_vln.mapping.submaps import SubmapIntegrator
from xiao_hei_vln.objects.candidates import Candidate
from xiao_hei_vln.records import NS_PER_SECOND
from xiao_hei_vln.tracking.keyframe_views import KeyframeView
from xiao_hei_vln.tracking.tracks import sample_evenly

MIN_SCANNED_FRACTION = 1 / 3  # of an object's voxels that the lidar hits when it sees the object
MAX_VIEW_RANGE_M = 6.0  # a farther view cannot tell an object from the surface behind it
# A more recent view may show free space only because the lidar had not yet scanned the object.
MIN_VIEW_AGE_NS = 20 * NS_PER_SECOND
MIN_VOTING_FRACTION = 0.5  # of an object's points that a view must show as free, or as occupied
MIN_FREE_VOTE_RATIO = 0.5  # of the views that show it occupied, as oblique views often do
MIN_HISTOGRAM_VALUE = 0.01
MIN_VOTE_SIMILARITY = 0.7  # the cosine at which detector votes match although the labels differ
# A new position shows other sides, so lengths agree less well than heights.
HEIGHT_TOLERANCE, LENGTH_TOLERANCE, SIZE_TOLERANCE_M = 0.2, 0.35, 0.06
BOX_MARGIN_M = 0.04  # gives flat boxes a volume


def get_seen_interval(candidate: Candidate, integrator: SubmapIntegrator) -> tuple[int, int]:
    """Return the first stamp at which a camera saw `candidate`, and the last of any sensor.

    The models skip what is already well mapped, so a later visit is known only from the lidar.
    """
    tracks = (candidate.track, *candidate.merged_tracks)
    stamps = [observation.view.stamp for track in tracks for observation in track.observations]
    scan_stamp = None
    if len(voxel_ids := candidate.evidence.shape.voxel_ids):
        submap_numbers = np.sort(integrator.voxel_map.rows["last_hit_submap"][voxel_ids])
        number = submap_numbers[int((1 - MIN_SCANNED_FRACTION) * len(submap_numbers))]
        scan_stamp = integrator.get_submap_stamp(int(number))
    return min(stamps), max(*stamps, scan_stamp or 0)


def was_space_free(candidate: Candidate, views: Sequence[KeyframeView]) -> bool:
    """Return whether the `views` from before its first detection saw through `candidate`."""
    track = candidate.track
    if track.is_triangulated:  # the lidar gets no return from it, so every view sees through it
        return False
    first_view = min((o.view for o in track.observations), key=lambda view: view.id)
    points, free_count, occupied_count = sample_evenly(candidate.evidence.shape.points), 0, 0
    for view in views:
        is_earlier = view.id < first_view.id and (
            abs(first_view.stamp - view.stamp) > MIN_VIEW_AGE_NS
            or view.viewpoint_id == first_view.viewpoint_id
        )
        if is_earlier and math.dist(view.sensor_origin, candidate.box.center) < MAX_VIEW_RANGE_M:
            result = view.compute_visibility(points)
            free_count += int(result.is_free.mean() >= MIN_VOTING_FRACTION)
            occupied_count += int(
                (result.is_visible & result.has_surface & ~result.is_free).mean()
                > MIN_VOTING_FRACTION
            )
    return free_count > 0 and free_count >= MIN_FREE_VOTE_RATIO * occupied_count


def describe_appearance(candidate: Candidate) -> Appearance:
    """Return the detector's votes and the mean color histogram of `candidate`."""
    votes = {c.label: total for c, total in list(candidate.track.probability_sums.items())[:5]}
    observations = candidate.evidence.shape.best_observations
    histogram = np.sum([o.detection.color_histogram for o in observations], axis=0, dtype=float)
    histogram /= np.linalg.norm(histogram) or 1
    vote_norm, bins = (
        math.hypot(*votes.values()) or 1,
        np.flatnonzero(histogram > MIN_HISTOGRAM_VALUE),
    )
    return Appearance(
        {label: round(total / vote_norm, 3) for label, total in votes.items()},
        dict(zip(bins.tolist(), histogram[bins].round(3).tolist(), strict=True)),
    )


def compute_similarity(record: ObjectRecord, candidate: Candidate, appearance: Appearance) -> float:
    """Return the color similarity, from 0 to 1, of an absent object and `candidate`, which has
    `appearance`. It is 0 if their classes or sizes differ.
    """
    if not (recorded := record.appearance):
        return 0.0
    vote_similarity = sum(v * appearance.votes.get(k, 0) for k, v in recorded.votes.items())
    size = candidate.box.size
    if not (
        (record.label == candidate.object_class.label or vote_similarity > MIN_VOTE_SIMILARITY)
        and _is_similar_length(record.size[2], size[2], HEIGHT_TOLERANCE)
        and _is_similar_length(max(record.size[:2]), max(size[:2]), LENGTH_TOLERANCE)
    ):
        return 0.0
    histogram = appearance.color_histogram
    return sum(value * histogram.get(i, 0) for i, value in recorded.color_histogram.items())


def compute_size_difference(first: Vector, second: Vector) -> float:
    """Return the relative difference of two heights, plus half that of the two lengths."""
    heights, lengths = (first[2], second[2]), (max(first[:2]), max(second[:2]))
    return float(
        sum(
            np.ptp(sides) / (max(sides) + SIZE_TOLERANCE_M) * weight
            for sides, weight in ((heights, 1), (lengths, 0.5))
        )
    )


def compute_overlap(first: Box, second: Box) -> float:
    """Return the IoU of two boxes, each expanded by `BOX_MARGIN_M`."""
    return compute_iou(first.with_margin(BOX_MARGIN_M), second.with_margin(BOX_MARGIN_M))


def _is_similar_length(first: float, second: float, tolerance: float) -> bool:
    return abs(first - second) <= SIZE_TOLERANCE_M + tolerance * max(first, second)
