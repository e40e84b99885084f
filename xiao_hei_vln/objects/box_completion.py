"""Extends a track's measured box to include the object's unobserved parts."""

import math

import numpy as np

from xiao_hei_vln.geometry.arrays import Floats
from xiao_hei_vln.geometry.boxes import Box, rotate_about_z, to_vector
from xiao_hei_vln.geometry.voxels import subtract_sorted_ids
from xiao_hei_vln.mapping.structure_segmentation import StructureClass
from xiao_hei_vln.mapping.voxel_map import VoxelMap, find_tiles_in_radius
from xiao_hei_vln.objects.class_priors import BOTTOM_HEIGHT_RANGES_M, MAX_UNSEEN_BASE_M
from xiao_hei_vln.objects.scoring import TrackEvidence
from xiao_hei_vln.records import ObjectClass
from xiao_hei_vln.tracking.tolerances import CONTACT_GAP_M, MEASUREMENT_ERROR_M
from xiao_hei_vln.tracking.triangulation import compute_angular_extent

MIN_THICKNESS_M = 0.02  # of any object, such as a rug or a picture
MIN_DEPTH_TO_LENGTH_RATIO = 0.12  # of a free-standing object of which only the front was seen
MAX_CABINET_DEPTH_M = 0.7  # from the front of storage furniture to its wall
SEARCH_MARGIN_M = 0.3  # around a box, for the wall, support or ceiling that it touches
MIN_PLANE_POINT_COUNT = 8


def complete_box(evidence: TrackEvidence, object_class: ObjectClass, voxel_map: VoxelMap) -> Box:
    """Return the measured box, extended using the priors of `object_class` and the nearby map."""
    box, structure_class = evidence.measurement.box, evidence.measurement.structure_class
    bounds = np.outer([-0.5, 0.5], box.size)  # the lower and upper corner, in the box's frame
    origins = np.array([o.view.sensor_origin for o in evidence.track.observations])
    origins = box.to_local_frame(origins)
    tile_keys = find_tiles_in_radius(np.array(box.center), box.size[0] / 2 + MAX_CABINET_DEPTH_M)
    nearby_ids = np.sort(voxel_map.get_ids_in_tiles(tile_keys))
    rows = voxel_map.get_rows(subtract_sorted_ids(nearby_ids, evidence.shape.voxel_ids))

    def get_points(*structures: StructureClass) -> Floats:
        return box.to_local_frame(rows["point"][np.isin(rows["surface"], structures)])

    min_depth = object_class.depth * (object_class.shape is None)
    if object_class.footprint:
        _extend_away(bounds, _orient_footprint(box, object_class.footprint, origins[0]), origins[0])
    elif object_class.shape == "round":
        _extend_away(
            bounds, np.full(2, (box.size[0] + max(box.size[:2])) / 2), origins.mean(axis=0)
        )
    else:
        is_freestanding = structure_class == StructureClass.NONE and (
            object_class.shape != "flat" or "furniture" in object_class.rests
        )
        is_seen_from_one_side = len(set(np.sign(origins[:, 1]))) == 1
        is_front_only = is_seen_from_one_side and box.size[1] < MEASUREMENT_ERROR_M
        if is_freestanding and is_front_only:
            min_size = np.array([0, MIN_DEPTH_TO_LENGTH_RATIO * box.size[0]])
            _extend_away(bounds, min_size, origins[0] * (0, 1, 0))
        # Real walls are often unlabeled, since few sensors look above the furniture.
        wall_points = get_points(StructureClass.WALL, StructureClass.NONE)
        depth = bounds[1, 1] - bounds[0, 1]
        _extend_to_walls(bounds, object_class, wall_points, origins)
        if bounds[1, 1] - bounds[0, 1] > depth + CONTACT_GAP_M:  # the wall gave the full depth
            min_depth = 0

    if not evidence.track.is_triangulated:
        _extend_to_masks(bounds, evidence)
    floor_z = evidence.measurement.floor_height - box.center[2]
    elevation, supports = bounds[0, 2] - floor_z, object_class.rests
    is_low = elevation < BOTTOM_HEIGHT_RANGES_M["wall"][0]
    is_on_floor = supports == ("floor",) or (supports[:1] == ("floor",) and is_low)
    if is_on_floor and structure_class == StructureClass.FLOOR:  # a rug's top is taken for floor
        bounds[0, 2] = bounds[1, 2] - MIN_THICKNESS_M
    elif is_on_floor and -box.size[2] - MIN_THICKNESS_M < elevation < MAX_UNSEEN_BASE_M:
        bounds[0, 2] = floor_z
    elif supports == ("ceiling",) and object_class.shape != "flat":  # its cord returns no points
        _extend_to_plane(bounds, get_points(StructureClass.CEILING), 2, 1, MAX_UNSEEN_BASE_M)
    elif "furniture" in supports:
        _extend_to_plane(bounds, get_points(StructureClass.NONE), 2, -1, CONTACT_GAP_M)
    _extend_into_unseen_space(bounds, min_depth, evidence)
    bounds[1] = np.maximum(bounds[1], bounds[0] + MIN_THICKNESS_M * np.array([0.5, 0.5, 1]))
    center = rotate_about_z(bounds.mean(axis=0), box.yaw) + np.array(box.center)
    return Box(to_vector(center), to_vector(bounds[1] - bounds[0]), box.yaw).to_canonical()


def _orient_footprint(box: Box, footprint: tuple[float, float], origin: Floats) -> Floats:
    """Return `footprint` (length, width) ordered as the x and y axes of `box`."""
    # A face closer to the footprint's width than to its length is the object's end, so the length
    # runs along the line of sight.
    long_axis = 0 if box.size[0] > sum(footprint) / 2 else int(np.abs(origin[:2]).argmax())
    return np.array(footprint[::-1] if long_axis else footprint)


def _extend_away(bounds: Floats, min_size: Floats, origin: Floats) -> None:
    """Extend the x and y `bounds` in place to `min_size`, on the sides away from `origin`."""
    extension = np.maximum(min_size - (bounds[1] - bounds[0])[:2], 0)
    direction = np.clip(2 * origin[:2] / max(math.hypot(*origin[:2]), 1e-6), -1, 1)
    bounds[0, :2] -= extension * (1 + direction) / 2
    bounds[1, :2] += extension * (1 - direction) / 2


def _extend_to_masks(bounds: Floats, evidence: TrackEvidence) -> None:
    """Extend the z `bounds` in place to the height that the best masks certainly span, since
    sparse beams miss an object's top and bottom.
    """
    box, limits = evidence.measurement.box, []
    for observation in evidence.shape.best_observations:
        offset = box.center - observation.view.sensor_origin
        _, elevation, _, half_height = compute_angular_extent(
            observation.view, observation.detection.mask
        )
        ranges = math.hypot(*offset[:2]) + np.array([-1, 1]) * (box.size[0] / 2 + SEARCH_MARGIN_M)
        slopes = np.tan([elevation - half_height, elevation + half_height])
        heights = np.outer(slopes, np.maximum(ranges, 0)) - offset[2]
        limits.append((heights[0].max(), heights[1].min()))
    bottom, top = np.median(limits, axis=0)
    bounds[:, 2] = min(bounds[0, 2], bottom), max(bounds[1, 2], top)


def _extend_into_unseen_space(bounds: Floats, min_depth: float, evidence: TrackEvidence) -> None:
    """Extend the y `bounds` in place to `min_depth`, mostly on the side that fewer of the track's
    views saw to be free. The seat of a chair under a table is on the viewer's side of its back.
    """
    extension, box = min_depth - (bounds[1, 1] - bounds[0, 1]), evidence.measurement.box
    if extension <= 0:
        return
    grid = np.stack(np.meshgrid(*[np.linspace(0.2, 0.8, 3)] * 3), axis=-1).reshape(-1, 3)
    points = np.repeat([bounds[0] + grid * (bounds[1] - bounds[0])], 2, axis=0)
    points[..., 1] = bounds[:, 1:2] + np.outer([-extension, extension], grid[:, 1])
    points = rotate_about_z(points.reshape(-1, 3), box.yaw).reshape(2, -1, 3) + box.center
    is_free = np.zeros(points.shape[:2], bool)
    for observation in evidence.track.observations:
        is_free |= observation.view.compute_visibility(points).is_free
    weights = np.mean(~is_free, axis=1) ** 2 + 1e-6
    bounds[:, 1] += np.array([-1, 1]) * extension * weights / weights.sum()


def _extend_to_walls(
    bounds: Floats, object_class: ObjectClass, wall_points: Floats, origins: Floats
) -> None:
    """Extend in place each side that no view could see, to a wall close behind it."""
    size, is_storage = bounds[1] - bounds[0], object_class.holds and object_class.shape != "flat"
    for axis in (0, 1):
        # Storage furniture hides the space behind its front, but is not much deeper than wide.
        max_depth = min(MAX_CABINET_DEPTH_M, size[1 - axis]) * is_storage
        for sign in (-1, 1):
            if (sign * origins[:, axis]).max() < sign * bounds[int(sign > 0), axis]:
                max_gap = max(CONTACT_GAP_M, max_depth - size[axis])
                _extend_to_plane(bounds, wall_points, axis, sign, max_gap)


def _extend_to_plane(bounds: Floats, points: Floats, axis: int, sign: int, max_gap: float) -> None:
    """Move the `sign` side of `bounds` along `axis`, in place, to a parallel plane of `points`
    that is at most `max_gap` meters beyond it.
    """
    side = int(sign > 0)
    is_near = (points > bounds[0] - SEARCH_MARGIN_M) & (points < bounds[1] + SEARCH_MARGIN_M)
    is_near[:, axis] = True
    gaps = sign * (points[is_near.all(axis=1), axis] - bounds[side, axis])
    gaps = gaps[(gaps > -MIN_THICKNESS_M) & (gaps < max_gap)]
    if len(gaps) >= MIN_PLANE_POINT_COUNT:
        lower_quartile, median, upper_quartile = np.percentile(gaps, [25, 50, 75])
        if upper_quartile - lower_quartile < MEASUREMENT_ERROR_M:
            bounds[side, axis] += sign * max(median, 0)
