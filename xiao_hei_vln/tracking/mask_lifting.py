"""Lifts a 2D mask to the object's voxels, rejecting background voxels inside the mask."""

import math

import numpy as np

from xiao_hei_vln.geometry.arrays import Floats, Ints
from xiao_hei_vln.geometry.cameras import Camera
from xiao_hei_vln.geometry.masks import Mask
from xiao_hei_vln.geometry.voxels import label_connected_components
from xiao_hei_vln.mapping.structure_segmentation import StructureClass
from xiao_hei_vln.mapping.voxel_projection import VoxelProjection
from xiao_hei_vln.records import ClassProbabilities

MIN_VOXEL_COUNT = 3  # fewer are noise
LIKELY_CLASS_COUNT = 3  # of a detection's classes; the best one alone is often wrong
MAX_SIZE_RATIO = 1.5  # of the greatest size that a likely class allows
MIN_MASK_COVERAGE = 0.12  # of the mask's pixels; with less, the voxels are something else
MIN_LINK_DISTANCE_M = 0.06  # two voxels
LINK_DISTANCE_RADII = 2.2  # beams spread with range, so the link distance follows the voxel radii
LINK_SIZE_FRACTION = 0.03  # of the mask's extent; a large top at a grazing angle has wide gaps
# The nearest cluster with at least this fraction of the largest cluster's area is the object.
MIN_FOREGROUND_AREA_RATIO = 0.35
# An occluder can split an object into clusters. The others may be this much nearer or farther, as a
# fraction of the mask's extent in meters.
MAX_PART_RANGE_OFFSET = 0.35


def lift_mask(
    mask: Mask, class_probabilities: ClassProbabilities, projection: VoxelProjection
) -> Ints | None:
    """Return the sorted indices into `projection` of the voxels of the object in `mask`.

    Returns None if the lidar has not scanned the object: the voxels cover too little of the mask,
    or are so far away that the object would be too large for any of its likely classes.
    """
    indices = projection.find_indices_in_mask(mask)
    unit_chord = float(compute_unit_chords(mask, projection.camera).max())
    max_size = max(
        (object_class.size[1] for object_class in list(class_probabilities)[:LIKELY_CLASS_COUNT]),
        default=math.inf,
    )
    indices = indices[projection.ranges[indices] * unit_chord <= MAX_SIZE_RATIO * max_size]
    structures = projection.structure_classes[indices]
    areas = np.bincount(structures, projection.areas[indices], len(StructureClass))
    backing = 1 + int(areas[1:].argmax())
    is_coplanar = areas[backing] > areas[StructureClass.NONE]  # as a picture is with its wall
    indices = indices[(structures == StructureClass.NONE) | (is_coplanar & (structures == backing))]
    if len(indices) < MIN_VOXEL_COUNT:
        return None
    link_distance = max(
        MIN_LINK_DISTANCE_M,
        LINK_DISTANCE_RADII * _get_lower_quartile(projection.radii[indices]),
        LINK_SIZE_FRACTION * unit_chord * _get_lower_quartile(projection.ranges[indices]),
    )
    labels = label_connected_components(projection.points[indices], link_distance)
    counts = np.bincount(labels)
    areas = np.bincount(labels, projection.areas[indices]) * (counts >= MIN_VOXEL_COUNT)
    ranges = np.bincount(labels, projection.ranges[indices]) / counts
    main = np.where(areas >= MIN_FOREGROUND_AREA_RATIO * areas.max(), ranges, np.inf).argmin()
    is_near = np.abs(ranges - ranges[main]) <= MAX_PART_RANGE_OFFSET * unit_chord * ranges[main]
    is_part = is_near & (areas > MIN_FOREGROUND_AREA_RATIO * areas[main])
    is_covered = areas[is_part].sum() >= MIN_MASK_COVERAGE * mask.area
    return np.sort(indices[is_part[labels]]) if is_covered else None


def _get_lower_quartile(values: Floats) -> float:
    return float(np.partition(values, len(values) // 4)[len(values) // 4])


def compute_unit_chords(mask: Mask, camera: Camera) -> Floats:
    """Return the chords, at unit range, that the width and the height of `mask` subtend."""
    size = np.array(mask.bitmap.shape[::-1])
    center: Floats = np.array([[mask.left, mask.top]]) + size / 2
    angles = size / camera.compute_pixels_per_radian(center)[0]
    return 2 * np.sin(np.minimum(angles, math.pi) / 2)
