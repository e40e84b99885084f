"""Finds a cloud in a map with no initial guess, and says whether the result is certain.

Gravity leaves four unknowns. Histograms of normals give the likely yaws, and a cross-correlation of
normal grids scores every translation at each. Unlike a RANSAC search, this yields the competing
poses too, which is what tells a unique place from a repeated one.
"""

import math
from collections.abc import Sequence
from enum import Enum

import numpy as np
from scipy import fft, ndimage

from xiao_hei_vln.geometry.arrays import Floats
from xiao_hei_vln.geometry.transforms import (
    compute_pose_distance,
    create_pose,
    create_transform,
    transform_points,
)
from xiao_hei_vln.localization.surface_fit import (
    SurfaceCloud,
    SurfaceFit,
    align_clouds,
    evaluate_fit,
)

MIN_CELL_SIZE_M = 0.2  # increased if the correlation grid would exceed MAX_CELL_COUNT
MAX_CELL_COUNT = 3_000_000
YAW_PEAK_COUNT = 4  # each gives two opposite yaws
HYPOTHESIS_COUNT = 10
FURNITURE_WEIGHT = 3.0  # rooms differ more by their furniture than by their walls
HORIZONTAL_WEIGHT = 0.3
MIN_NET_AREA_M2 = 6.0
MIN_PREDICTED_NET_AREA_M2 = 2.0  # for a pose that was predicted, not searched for
MIN_LOCALIZED_FURNITURE_AGREEMENT = 0.2
MIN_CONSTRAINING_AREA_M2 = 0.7
RIVAL_AREA_FRACTION = 0.6  # of the best fit's net area, furniture and floor
PRIOR_TOLERANCE = (0.2, math.radians(3))  # meters, radians
RESTART_COUNT, RESTART_DISTANCE_M = 6, 0.25
CONVERGENCE_TOLERANCE = (0.04, math.radians(0.5))
SAME_POSE_TOLERANCE = (0.4, math.radians(5))


class Verdict(Enum):
    """The outcome of a search. Each value completes the sentence "The place is ..."."""

    CERTAIN = "recognized"
    AMBIGUOUS = "ambiguous: it fits the map in more than one pose"
    UNKNOWN = "not in the map, or too little of it has been seen"


def find_fits(
    source: SurfaceCloud,
    target: SurfaceCloud,
    priors: Sequence[Floats] = (),
    max_error: tuple[float, float] | None = None,
) -> list[SurfaceFit]:
    """Return the fits of `priors` and of the best hypotheses for `target_from_source`, refined.

    With `max_error` (meters, radians), only poses that near to the first prior are searched.
    """
    prior = priors[0] if max_error else np.eye(4)
    hypotheses = _search_transforms(source, target, prior, *(max_error or (math.inf, math.pi)))
    fits = _refine_transforms(source, target, [*priors, *hypotheses], [])
    if best := _find_best_fit(fits):
        # ICP can settle on the far side of a wall, so it restarts all around the best pose.
        angles = np.arange(RESTART_COUNT) * math.tau / RESTART_COUNT
        shifts = RESTART_DISTANCE_M * np.column_stack([np.cos(angles), np.sin(angles), 0 * angles])
        transforms = [create_transform(shift) @ best.target_from_source for shift in shifts]
        fits = _refine_transforms(source, target, transforms, fits)
    distinct_fits: list[SurfaceFit] = []
    for fit in sorted(fits, key=_rank_fit, reverse=True):
        if not _is_among(source, fit.target_from_source, distinct_fits, SAME_POSE_TOLERANCE):
            distinct_fits.append(fit)
    return distinct_fits


def select_fit(fits: Sequence[SurfaceFit], min_bare_area: float) -> tuple[Verdict, int]:
    """Return the verdict on the distinct `fits` of one source, and the index of the best.

    A fit without furniture needs `min_bare_area` square meters of walls.
    """
    best = _find_best_fit(fits)
    if best is None or best.net_area < MIN_NET_AREA_M2:
        return Verdict.UNKNOWN, 0
    has_rival = any(
        fit is not best
        and fit.is_consistent
        and fit.net_area > RIVAL_AREA_FRACTION * best.net_area
        and fit.level_area >= RIVAL_AREA_FRACTION * best.level_area
        and (
            fit.matched_furniture_area > RIVAL_AREA_FRACTION * best.matched_furniture_area
            or not best.has_furniture
        )
        for fit in fits
    )
    if has_rival or min(best.constraining_area, best.level_area) < MIN_CONSTRAINING_AREA_M2:
        return Verdict.AMBIGUOUS, fits.index(best)
    is_distinctive = best.has_furniture or (best.net_area > min_bare_area and best.shares_floor)
    return Verdict.CERTAIN if is_distinctive else Verdict.UNKNOWN, fits.index(best)


def confirm_prior(
    source: SurfaceCloud, fit: SurfaceFit, prior: Floats, is_localized: bool = False
) -> bool:
    """Return whether `fit` is at the predicted pose `prior`, and fixed there by its surfaces.

    If `prior` is a localizer's (`is_localized`), most of the furniture may have been moved.
    """
    return (
        _is_among(source, prior, [fit], PRIOR_TOLERANCE)
        and (
            fit.has_agreement(MIN_LOCALIZED_FURNITURE_AGREEMENT)
            if is_localized
            else fit.is_consistent
        )
        and fit.net_area >= MIN_PREDICTED_NET_AREA_M2
        and fit.constraining_area >= MIN_CONSTRAINING_AREA_M2
    )


def _rank_fit(fit: SurfaceFit) -> float:
    return fit.net_area + fit.matched_furniture_area + fit.level_area


def _find_best_fit(fits: Sequence[SurfaceFit]) -> SurfaceFit | None:
    return max((fit for fit in fits if fit.is_consistent), key=_rank_fit, default=None)


def _refine_transforms(
    source: SurfaceCloud, target: SurfaceCloud, transforms: Sequence[Floats], fits: list[SurfaceFit]
) -> list[SurfaceFit]:
    """Return `fits`, and the fit of each of `transforms` that ICP takes to a new pose."""
    for initial_transform in transforms:
        transform = align_clouds(source, target, initial_transform)
        if not _is_among(source, transform, fits, CONVERGENCE_TOLERANCE):
            fits = [*fits, evaluate_fit(source, target, transform)]
    return fits


def _is_among(
    source: SurfaceCloud, transform: Floats, fits: list[SurfaceFit], tolerance: tuple[float, float]
) -> bool:
    """Return whether `transform` and one of `fits` give the source's last sensor the same pose."""
    pose = create_transform(source.sensor_positions[-1])
    errors = (compute_pose_distance(transform @ pose, f.target_from_source @ pose) for f in fits)
    return any(distance < tolerance[0] and angle < tolerance[1] for distance, angle in errors)


def _search_transforms(
    source: SurfaceCloud, target: SurfaceCloud, prior: Floats, max_distance: float, max_yaw: float
) -> list[Floats]:
    """Return the `HYPOTHESIS_COUNT` transforms with the highest local correlation peaks."""
    pivot, target_origin = source.sensor_positions[-1], target.points.min(axis=0)
    source_extent = np.ptp(source.points, axis=0)
    source_extent[:2] = math.hypot(*source_extent[:2])  # at any yaw
    extent = np.ptp(target.points, axis=0) + source_extent
    cell_size = max(MIN_CELL_SIZE_M, float(np.prod(extent + 1) / MAX_CELL_COUNT) ** (1 / 3))
    shape = tuple(fft.next_fast_len(int(side / cell_size) + 3, real=True) for side in extent)
    target_cells = (target.points - target_origin) / cell_size
    target_grids = _rasterize_normals(target_cells, target.normals, np.ones(1), shape)
    target_spectra = [fft.rfftn(ndimage.gaussian_filter(grid, 0.6)) for grid in target_grids]
    weights = np.where(source.is_upright & source.is_furniture, FURNITURE_WEIGHT, 1)
    prior_position, prior_yaw = transform_points(prior, pivot), math.atan2(prior[1, 0], prior[0, 0])
    hypotheses = []
    for yaw in _find_likely_yaws(source, target, prior_yaw, max_yaw):
        rotation = create_pose((0, 0, 0), yaw=yaw) @ create_transform(-pivot)
        points, normals = (
            transform_points(rotation, source.points),
            source.normals @ rotation[:3, :3].T,
        )
        # The source's far corner is at index 0, so every overlapping shift has a positive index.
        corner = points.max(axis=0)
        grids = _rasterize_normals((points - corner) / cell_size, normals, weights, shape)
        spectra = zip(target_spectra, map(fft.rfftn, grids), strict=True)
        scores = fft.irfftn(sum(a * b.conj() for a, b in spectra), shape)
        positions = [
            target_origin[axis] - corner[axis] + cell_size * np.arange(shape[axis])
            for axis in range(3)
        ]
        for axis in range(3):
            scores.swapaxes(0, axis)[
                np.abs(positions[axis] - prior_position[axis]) > max_distance
            ] = 0
        for _ in range(HYPOTHESIS_COUNT // 2):
            peak = np.unravel_index(scores.argmax(), shape)
            if scores[peak] > 0:
                position = [positions[axis][index] for axis, index in enumerate(peak)]
                hypotheses.append((float(scores[peak]), create_transform(position) @ rotation))
            scores[tuple(slice(max(index - 3, 0), index + 4) for index in peak)] = 0
    hypotheses.sort(key=lambda hypothesis: -hypothesis[0])
    return [transform for _, transform in hypotheses[:HYPOTHESIS_COUNT]]


def _rasterize_normals(
    cells: Floats, normals: Floats, weights: Floats, shape: tuple[int, ...]
) -> list[Floats]:
    """Return three grids of the mean normal in each cell, in a form that ignores its sign."""
    indices = np.ravel_multi_index(tuple(np.rint(cells).astype(int).T), shape, mode="wrap")
    unique_indices, inverse, counts = np.unique(indices, return_inverse=True, return_counts=True)
    x, y, z = normals.T
    grids = []
    for values in (x * x - y * y, 2 * x * y, math.sqrt(HORIZONTAL_WEIGHT) * z * z):
        grids.append(np.zeros(shape, np.float32))
        grids[-1].ravel()[unique_indices] = np.bincount(inverse, values * weights) / counts
    return grids


def _find_likely_yaws(
    source: SurfaceCloud, target: SurfaceCloud, prior_yaw: float, max_yaw: float
) -> list[float]:
    """Return the yaws within `max_yaw` of `prior_yaw` at which upright surfaces agree best."""
    spectra = []
    for cloud in (target, source):
        x, y, _ = cloud.normals[cloud.is_upright].T
        counts = np.bincount(np.rint(np.degrees(np.arctan2(y, x))).astype(int) % 180, minlength=180)
        spectra.append(fft.rfft(ndimage.gaussian_filter1d(counts.astype(float), 2, mode="wrap")))
    scores = np.tile(fft.irfft(spectra[0] * spectra[1].conj()), 2)
    yaws = np.radians(np.arange(-180, 180))
    is_peak = scores == ndimage.maximum_filter1d(scores, 15, mode="wrap")
    indices = np.flatnonzero(
        is_peak & (np.cos(yaws - prior_yaw) >= math.cos(min(max_yaw, math.pi)))
    )
    ranked_indices = indices[np.argsort(-scores[indices], kind="stable")]
    return list(yaws[ranked_indices[: 2 * YAW_PEAK_COUNT]].tolist())
