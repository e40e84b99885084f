"""Locates objects that the lidar misses by intersecting the viewing rays of their masks."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.optimize import nnls

from xiao_hei_vln.geometry.arrays import Floats, Ints
from xiao_hei_vln.geometry.boxes import MIN_BOX_SIZE_M, Box, to_vector
from xiao_hei_vln.geometry.masks import Mask
from xiao_hei_vln.records import Detection
from xiao_hei_vln.tracking.keyframe_views import KeyframeView
from xiao_hei_vln.tracking.silhouette_fitting import fit_box_to_silhouettes
from xiao_hei_vln.tracking.tracks import Observation

MIN_COLOR_SIMILARITY = 0.8  # dot product of two color histograms
MIN_PARALLAX_RAD = np.radians(7)  # with less, the range error exceeds a tenth of the range
POINTING_ERROR_RAD = 0.012  # combined error of the camera pose and a mask edge
LARGE_HALF_WIDTH_RAD = 0.12  # masks with a larger angular half width get silhouette fitting
MIN_RANGE_M, MAX_RANGE_M = 0.4, 15.0  # nearer is the robot; farther, rays cross by chance
CENTER_ERROR_FRACTION = 0.3  # of a mask's half extent; its center moves with the viewpoint
# The standard deviations of the log of a mask's width and height in meters, between viewpoints.
SIZE_LOG_STDDEVS = (0.7, 0.25)
MIN_INLIER_SCORE = 0.35  # a ray's agreement with a point, from 0 to 1
MIN_GROUP_SCORE = 1.5  # summed over its rays; two poor rays intersect by chance too often
MIN_UNASSIGNED_FRACTION = 0.7  # of a hypothesis's score; the rest belongs to better ones
MAX_PARTNER_COUNT = 6  # pairs for each observation, which bounds the run time
FOOTPRINT_PENALTY = 0.12  # meters of width error for each meter of side; picks the smallest fit
VISIBLE_DEPTH_FRACTION = 0.6  # of an object's depth, in its mask's height when seen from above
MIN_SILHOUETTE_COUNT = 5  # views; fewer do not determine a box's seven parameters


@dataclass(frozen=True, eq=False)
class BearingObservation:
    """A detection without range: the bearings and elevations that its mask spans."""

    view: KeyframeView
    detection: Detection

    @cached_property
    def angular_extent(self) -> Floats:
        """The result of `compute_angular_extent` for its mask."""
        return compute_angular_extent(self.view, self.detection.mask)


def compute_angular_extent(view: KeyframeView, mask: Mask) -> Floats:
    """Return the (center bearing, center elevation, half width, half height) of `mask` in the
    world frame, in radians.
    """
    rows, columns = mask.get_pixel_indices(max_count=3000)
    rays = view.camera.unproject_pixels(np.column_stack([columns, rows]) + 0.5)
    x, y, z = (rays @ view.world_from_camera[:3, :3].T).T
    mean_bearing = np.arctan2(y.mean(), x.mean())
    angles = np.array(
        [
            (np.arctan2(y, x) - mean_bearing + np.pi) % (2 * np.pi) - np.pi + mean_bearing,
            np.arcsin(z),
        ]
    )
    low, high = angles.min(axis=1), angles.max(axis=1)
    return np.concatenate([(low + high) / 2, (high - low + 1 / view.camera.focal_length) / 2])


def triangulate_observations(
    observations: Sequence[BearingObservation],
) -> list[tuple[Observation, ...]]:
    """Group `observations` by object, and return each group with its triangulated box.

    Each compatible pair is a hypothesis. Hypotheses are accepted greedily, in descending order of
    their support from all viewpoints.
    """
    if len({observation.view.viewpoint_id for observation in observations}) < 2:
        return []
    rays = _RayBundle(observations)
    hypotheses = [
        rays.find_inliers(i, j, point)
        for i, j, point in zip(*rays.find_intersections(), strict=True)
    ]
    is_unassigned, groups = np.ones(len(observations), bool), []
    for member_indices, scores in sorted(hypotheses, key=lambda hypothesis: -hypothesis[1].sum()):
        is_available = is_unassigned[member_indices]
        if scores[is_available].sum() < max(
            MIN_UNASSIGNED_FRACTION * scores.sum(), MIN_GROUP_SCORE
        ):
            continue
        if box := rays.fit_box(member_indices[is_available], scores[is_available]):
            is_unassigned[member_indices] = False
            group = (observations[index] for index in member_indices[is_available])
            groups.append(tuple(Observation(o.view, o.detection, box) for o in group))
    return groups


class _RayBundle:
    """The central viewing rays and angular extents of bearing observations, as arrays."""

    def __init__(self, observations: Sequence[BearingObservation]) -> None:
        self.origins = np.array([s.view.sensor_origin for s in observations])
        self.viewpoint_ids = np.array([s.view.viewpoint_id for s in observations])
        self.bearings, self.elevations, self.half_widths, self.half_heights = np.array(
            [s.angular_extent for s in observations]
        ).T
        cos_elevations = np.cos(self.elevations)
        self.directions = np.column_stack(
            [
                cos_elevations * np.cos(self.bearings),
                cos_elevations * np.sin(self.bearings),
                np.sin(self.elevations),
            ]
        )
        histograms = np.array([s.detection.color_histogram for s in observations])
        self.color_similarities = histograms @ histograms.T

    def find_intersections(self) -> tuple[Ints, Ints, Floats]:
        """Return the indices i and j of each compatible ray pair, and its intersection point."""
        i, j = np.nonzero(
            (self.color_similarities > MIN_COLOR_SIMILARITY)
            & (self.viewpoint_ids[:, None] < self.viewpoint_ids)
        )
        a, b, baselines = self.directions[i], self.directions[j], self.origins[j] - self.origins[i]
        cosine, along_a, along_b = (a * b).sum(1), (a * baselines).sum(1), (b * baselines).sum(1)
        sine_squared = np.maximum(1 - cosine**2, 1e-9)
        s, t = (
            (along_a - cosine * along_b) / sine_squared,
            (cosine * along_a - along_b) / sine_squared,
        )
        points = (self.origins[i] + s[:, None] * a + self.origins[j] + t[:, None] * b) / 2
        is_valid = (
            (sine_squared > np.sin(MIN_PARALLAX_RAD) ** 2)
            & (np.minimum(s, t) > MIN_RANGE_M)
            & (np.maximum(s, t) < MAX_RANGE_M)
        )
        i, j, points = i[is_valid], j[is_valid], points[is_valid]
        (error_i, size_i), (error_j, size_j) = (
            self._compute_errors_and_sizes(i, points),
            self._compute_errors_and_sizes(j, points),
        )
        errors = error_i + error_j + _compute_size_error(size_i, size_j)
        pair_indices = np.flatnonzero(np.exp(-errors) > MIN_INLIER_SCORE)
        pair_indices = pair_indices[
            np.lexsort(
                (-self.color_similarities[i[pair_indices], j[pair_indices]], i[pair_indices])
            )
        ]
        pair_indices = pair_indices[
            np.arange(len(pair_indices)) - np.searchsorted(i[pair_indices], i[pair_indices])
            < MAX_PARTNER_COUNT
        ]
        return i[pair_indices], j[pair_indices], points[pair_indices]

    def find_inliers(self, i: int, j: int, point: Floats) -> tuple[Ints, Floats]:
        """Return, for the pair (`i`, `j`), the index of the best observation of `point` from each
        viewpoint, and its score, from `MIN_INLIER_SCORE` to 1.
        """
        similarities = np.maximum(self.color_similarities[i], self.color_similarities[j])
        similar_indices = np.flatnonzero(similarities > MIN_COLOR_SIMILARITY)
        angular_errors, sizes = self._compute_errors_and_sizes(similar_indices, point)
        reference_size = np.sqrt(
            sizes[:, np.isin(similar_indices, (i, j))].prod(axis=1, keepdims=True)
        )
        scores = (
            np.exp(-(angular_errors + _compute_size_error(sizes, reference_size)) / 2)
            * (similarities[similar_indices] + self.color_similarities[i, j])
            / 2
        )
        order = np.argsort(-scores)[: np.count_nonzero(scores > MIN_INLIER_SCORE)]
        best_indices = order[
            np.unique(self.viewpoint_ids[similar_indices[order]], return_index=True)[1]
        ]
        return similar_indices[best_indices], scores[best_indices]

    def fit_box(self, member_indices: Ints, scores: Floats) -> Box | None:
        """Fit a box to the rays at `member_indices`; return None if their parallax is too small."""
        directions, origins = self.directions[member_indices], self.origins[member_indices]
        if np.abs(directions @ directions.T).min() > np.cos(MIN_PARALLAX_RAD):
            return None
        weighted_projectors = (np.eye(3) - directions[:, :, None] * directions[:, None]) * scores[
            :, None, None
        ] ** 2
        center = np.linalg.solve(
            weighted_projectors.sum(axis=0), np.einsum("nij,nj->i", weighted_projectors, origins)
        )
        widths, heights = self._compute_errors_and_sizes(member_indices, center)[1]
        # Find the smallest footprint whose projected width matches each view.
        footprints = []
        for yaw in np.radians(np.arange(0, 90, 7.5)):
            relative_bearings = self.bearings[member_indices] - yaw
            width_coefficients = np.abs(
                np.column_stack([np.sin(relative_bearings), np.cos(relative_bearings)])
            )
            side_lengths, error = nnls(
                np.vstack([width_coefficients, FOOTPRINT_PENALTY * np.eye(2)]),
                np.append(widths, (0, 0)),
            )
            footprints.append((error, yaw, side_lengths))
        _, yaw, side_lengths = min(footprints, key=lambda footprint: footprint[0])
        # At a nonzero elevation, the object's depth contributes to the mask's height.
        relative_bearings, elevations = (
            self.bearings[member_indices] - yaw,
            self.elevations[member_indices],
        )
        depths = (
            np.abs(np.cos(relative_bearings)) * side_lengths[0]
            + np.abs(np.sin(relative_bearings)) * side_lengths[1]
        )
        height = np.median(
            np.maximum(heights - VISIBLE_DEPTH_FRACTION * depths * np.abs(np.sin(elevations)), 0)
            / np.cos(elevations)
        )
        box = Box(
            to_vector(center),
            to_vector(np.maximum([*side_lengths, height], MIN_BOX_SIZE_M)),
            float(yaw),
        )
        angular_extents = np.column_stack(
            [self.bearings, self.elevations, self.half_widths, self.half_heights]
        )[member_indices]
        # At close range, a large object's center does not project to its mask's center.
        is_close_range = (
            len(member_indices) >= MIN_SILHOUETTE_COUNT
            and np.median(self.half_widths[member_indices]) > LARGE_HALF_WIDTH_RAD
        )
        return (
            fit_box_to_silhouettes(box, origins, angular_extents) if is_close_range else box
        ).to_canonical()

    def _compute_errors_and_sizes(self, indices: Ints, points: Floats) -> tuple[Floats, Floats]:
        """Return each ray's squared angular error to `points`, normalized by its tolerance, and its
        mask's width and height in meters at that range (2 x N).
        """
        x, y, z = (points - self.origins[indices]).T
        horizontal_ranges, half_widths, half_heights = (
            np.hypot(x, y),
            self.half_widths[indices],
            self.half_heights[indices],
        )
        bearing_offsets = (np.arctan2(y, x) - self.bearings[indices] + np.pi) % (2 * np.pi) - np.pi
        angular_errors = (
            bearing_offsets / (POINTING_ERROR_RAD + CENTER_ERROR_FRACTION * half_widths)
        ) ** 2
        angular_errors += (
            (np.arctan2(z, horizontal_ranges) - self.elevations[indices])
            / (POINTING_ERROR_RAD + CENTER_ERROR_FRACTION * half_heights)
        ) ** 2
        return angular_errors, 2 * np.array(
            [
                horizontal_ranges * np.sin(half_widths),
                np.hypot(horizontal_ranges, z) * np.sin(half_heights),
            ]
        ) + 1e-4


def _compute_size_error(a: Floats, b: Floats) -> Floats:
    """Return the squared log ratio of the (width, height) arrays `a` and `b`, normalized.

    The height tolerance is tighter because, unlike width, height varies little with bearing.
    """
    errors: Floats = ((np.log(a / b) / np.array(SIZE_LOG_STDDEVS)[:, None]) ** 2).sum(axis=0)
    return errors
