"""A track's consensus voxels, and how well each view saw them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from xiao_hei_vln.geometry.arrays import Floats, Ints, compute_norms
from xiao_hei_vln.records import NS_PER_SECOND
from xiao_hei_vln.tracking.keyframe_views import KeyframeView
from xiao_hei_vln.tracking.mask_lifting import MIN_VOXEL_COUNT
from xiao_hei_vln.tracking.tracks import Observation, Track, sample_evenly

# A voxel belongs to the track if this fraction of the views that saw it have it in their mask.
# Masks spill differently from each viewpoint, so the vote removes the spill.
MIN_VOTE_FRACTION = 0.45
BASE_VOTE_WEIGHT = 0.2  # added to a detection's probability, so that a region proposal has a vote
# A voxel that no other view saw escapes the vote, so it must come from a typical observation: one
# whose IoU with the consensus is at least this fraction of the median.
MIN_TYPICAL_IOU_FRACTION = 0.7
MAX_CROP_COUNT = 3  # classified per track
FULLY_DETECTABLE_SIZE_PX = 40  # a smaller object is missed so often that a miss counts for less
MAX_VIEW_AGE_NS = 600 * NS_PER_SECOND


@dataclass(frozen=True, eq=False)
class TrackShape:
    """What the observations of one track agree on. A triangulated track has no voxels."""

    voxel_ids: Ints  # sorted
    points: Floats  # of the voxels; for a triangulated track, a few points inside its box
    best_observations: tuple[Observation, ...]  # whole, sharp and typical; from distinct viewpoints


def compute_track_shape(track: Track) -> TrackShape:
    """Return the consensus of the observations of `track`."""
    observations = track.observations
    if track.is_triangulated:
        box = observations[0].box
        points = ((box.compute_corners() + np.array(box.center)) / 2).astype(np.float32)
        qualities = np.array([0.5 if o.is_truncated else 1 for o in observations])
        return TrackShape(track.voxel_ids, points, _select_best(observations, qualities))

    all_ids = np.concatenate([o.voxel_ids for o in observations])
    voxel_ids, first_indices = np.unique(all_ids, return_index=True)
    points = np.concatenate([o.points for o in observations])[first_indices]
    is_own, is_visible, is_inside = np.zeros((3, len(observations), len(points)), bool)
    for index, observation in enumerate(observations):
        is_own[index, np.searchsorted(voxel_ids, observation.voxel_ids)] = True
        result = observation.view.compute_visibility(points)
        is_visible[index] = result.is_visible
        is_inside[index] = observation.detection.mask.contains_pixels(result.rows, result.columns)
    is_inside, is_visible = is_own | (is_inside & is_visible), is_own | is_visible
    weights = np.array([BASE_VOTE_WEIGHT + o.detection.probability for o in observations])
    is_member = weights @ is_inside >= MIN_VOTE_FRACTION * (weights @ is_visible)
    ious = (is_inside & is_member).sum(axis=1) / (is_inside | (is_visible & is_member)).sum(axis=1)
    is_member &= is_inside[ious >= MIN_TYPICAL_IOU_FRACTION * np.median(ious)].any(axis=0)
    if is_member.sum() < MIN_VOXEL_COUNT:
        is_member = is_own[0]
    completeness = (is_inside & is_member).sum(axis=1) / is_member.sum()
    return TrackShape(
        voxel_ids[is_member],
        points[is_member],
        _select_best(observations, ious * completeness),
    )


def compute_detectability(view: KeyframeView, shapes: Sequence[TrackShape]) -> Floats:
    """Return, from 0 to 1, how plainly `view` showed each of `shapes` to the detector."""
    points = np.array([sample_evenly(shape.points) for shape in shapes])
    result = view.compute_visibility(points)
    # A much earlier view with no range there cannot show that the object had already arrived.
    is_recent = [
        not len(shape.voxel_ids)
        or shape.best_observations[0].view.stamp - view.stamp < MAX_VIEW_AGE_NS
        for shape in shapes
    ]
    fractions = (result.is_detectable & (result.has_surface | np.array(is_recent)[:, None])).mean(
        axis=1
    )
    ranges = compute_norms(points.mean(axis=1) - view.sensor_origin) + 1e-6
    sizes_px = compute_norms(np.ptp(points, axis=1)) * view.camera.focal_length / ranges
    return fractions * np.minimum(sizes_px / FULLY_DETECTABLE_SIZE_PX, 1)


def _select_best(observations: Sequence[Observation], qualities: Floats) -> tuple[Observation, ...]:
    # A JPEG's size grows with both the crop's resolution and its sharpness.
    qualities = qualities * np.sqrt([len(o.detection.crop_jpeg) for o in observations])
    best_by_viewpoint: dict[int, Observation] = {}
    for index in np.argsort(-qualities, kind="stable"):
        best_by_viewpoint.setdefault(observations[index].view.viewpoint_id, observations[index])
    return tuple(best_by_viewpoint.values())[:MAX_CROP_COUNT]
