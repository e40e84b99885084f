"""Matches two sets of labeled objects: the check of a geometric fit, and the only way to recognize
a place without a lidar.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import cdist

from xiao_hei_vln.geometry.arrays import Floats, Ints
from xiao_hei_vln.geometry.transforms import create_pose, create_transform, transform_points
from xiao_hei_vln.localization.global_registration import Verdict

MAX_MATCH_DISTANCE_M = 0.4  # the error of two triangulated centers
MIN_BASELINE_M = 1.0  # between the two objects that give a hypothesis its yaw
MAX_HYPOTHESIS_COUNT = 3000
# A certain match needs this many objects of this many classes, and this fraction of the source.
MIN_MATCH_COUNT, MIN_LABEL_COUNT, MIN_MATCH_FRACTION = 4, 3, 0.5
MIN_PRIOR_MATCH_COUNT = 2  # suffices for a pose that was predicted
RIVAL_FRACTION = 0.7  # of the best match count
MIN_CHECKED_COUNT, MIN_LABEL_AGREEMENT = 4, 0.3


@dataclass(frozen=True)
class Constellation:
    """The centers (N x 3) and labels (N) of objects."""

    centers: Floats
    labels: Sequence[str]


def are_labels_consistent(source: Constellation, target: Constellation, transform: Floats) -> bool:
    """Return false if `transform` puts many objects of `source` on objects of other classes."""
    distances = cdist(transform_points(transform, source.centers), target.centers)
    checked_count = int((distances < MAX_MATCH_DISTANCE_M).any(axis=1).sum())
    match_count = len(_find_matches(source, target, transform)[0])
    return checked_count < MIN_CHECKED_COUNT or match_count >= MIN_LABEL_AGREEMENT * checked_count


def match_constellations(
    source: Constellation, target: Constellation, priors: Sequence[Floats] = ()
) -> tuple[Verdict, Floats]:
    """Return the verdict and the best `target_from_source`, in translation and yaw.

    One of `priors` that the objects confirm is returned unchanged, since it is the more exact.
    """
    min_count = MIN_MATCH_FRACTION * len(source.labels)
    for prior in priors:
        if len(_find_matches(source, target, prior)[0]) > max(min_count, MIN_PRIOR_MATCH_COUNT - 1):
            return Verdict.CERTAIN, prior
    hypotheses = [_find_matches(source, target, t) for t in _generate_hypotheses(source, target)]
    if not hypotheses:
        return Verdict.UNKNOWN, np.eye(4)
    indices, target_indices = max(hypotheses, key=lambda matches: len(matches[0]))
    label_count = len({source.labels[index] for index in indices})
    if len(indices) < max(min_count, MIN_MATCH_COUNT) or label_count < MIN_LABEL_COUNT:
        return Verdict.UNKNOWN, np.eye(4)
    transform = _fit_transform(source.centers[indices], target.centers[target_indices])
    centers = transform_points(transform, source.centers)
    has_rival = any(
        len(i) >= RIVAL_FRACTION * len(indices)
        and np.median(np.linalg.norm(centers[i] - target.centers[j], axis=1)) > MIN_BASELINE_M
        for i, j in hypotheses
    )
    return Verdict.AMBIGUOUS if has_rival else Verdict.CERTAIN, transform


def _generate_hypotheses(source: Constellation, target: Constellation) -> list[Floats]:
    """Return a transform for each two pairs of equal labels that are equally far apart."""
    i, j = np.nonzero(np.equal.outer(np.array(source.labels, str), np.array(target.labels, str)))
    # Objects of a rare class come first, in case there are too many pairs.
    order = np.argsort(np.bincount(i)[i], kind="stable")[:MAX_HYPOTHESIS_COUNT]
    points, target_points = source.centers[i[order]], target.centers[j[order]]
    baselines = cdist(points, points)
    is_compatible = np.abs(baselines - cdist(target_points, target_points)) < MAX_MATCH_DISTANCE_M
    pairs = np.argwhere(np.tril(is_compatible & (baselines > MIN_BASELINE_M)))
    return [_fit_transform(points[p], target_points[p]) for p in pairs[:MAX_HYPOTHESIS_COUNT]]


def _find_matches(
    source: Constellation, target: Constellation, transform: Floats
) -> tuple[Ints, Ints]:
    """Return the indices of the source and target objects that coincide and have equal labels."""
    distances = cdist(transform_points(transform, source.centers), target.centers)
    pairs = np.argwhere(distances < MAX_MATCH_DISTANCE_M).tolist()
    source_by_target = {j: i for i, j in pairs if source.labels[i] == target.labels[j]}
    matches = {i: j for j, i in source_by_target.items()}
    return np.array([*matches], int), np.array([*matches.values()], int)


def _fit_transform(points: Floats, target_points: Floats) -> Floats:
    """Return the translation and yaw that take `points` nearest to `target_points`."""
    center, target_center = points.mean(axis=0), target_points.mean(axis=0)
    covariance = (points - center).T @ (target_points - target_center)
    yaw = math.atan2(covariance[0, 1] - covariance[1, 0], covariance[0, 0] + covariance[1, 1])
    return create_pose(target_center, yaw=yaw) @ create_transform(-center)
