"""Tracks each voxel's view coverage, to find the image regions that still need inference."""

from collections.abc import Sequence

import cv2
import numpy as np
from numba import njit

from xiao_hei_vln.geometry.arrays import Bools, Floats, Ints, Pixels
from xiao_hei_vln.geometry.zbuffer import project_visible_points
from xiao_hei_vln.mapping.structure_segmentation import StructureClass
from xiao_hei_vln.mapping.voxel_map import VoxelMap, VoxelRows
from xiao_hei_vln.mapping.voxel_projection import VoxelProjection
from xiao_hei_vln.records import CameraImage, Detection
from xiao_hei_vln.tracking.keyframe_selection import Keyframe

FULL_COVERAGE_RANGE_M = 3.0  # a view within this range adds 1 to a voxel's coverage
# Voxels with less coverage need inference from a new viewpoint.
NEW_VIEWPOINT_COVERAGE_THRESHOLD = 4.0
# Voxels with less coverage need inference again from an existing viewpoint.
REVISIT_COVERAGE_THRESHOLD = 0.5
UNEXPLAINED_MARGIN_RAD = 0.03  # fills the gaps between voxels, and covers mask errors
MIN_ROI_FRACTION = 0.002  # of the image; a smaller region does not justify inference


def compute_keyframe_roi_mask(
    keyframe: Keyframe, voxel_map: VoxelMap, voxel_ids: Ints, world_from_camera: Floats
) -> Bools | None:
    """Return the mask of the pixels of `keyframe` that changed, or that show voxels of `voxel_ids`
    with insufficient coverage. Return None if the latter are under `MIN_ROI_FRACTION` of the image.
    """
    camera = keyframe.image.camera
    if keyframe.change_mask is not None:
        coarse_mask = cv2.dilate(keyframe.change_mask.view(np.uint8), _create_square_kernel(3))
    else:
        voxel_rows = voxel_map.get_rows(voxel_ids)
        index_buffer = project_visible_points(
            np.ascontiguousarray(voxel_rows["point"]),
            voxel_rows["radius"],
            world_from_camera,
            camera,
        ).index_buffer
        # Pixels without a voxel (index -1) need inference once per viewpoint, or always if there is
        # no lidar.
        include_unscanned = keyframe.is_first_from_viewpoint or not len(voxel_map)
        needs_inference = np.append(
            voxel_rows["view_coverage"]
            < (
                NEW_VIEWPOINT_COVERAGE_THRESHOLD
                if keyframe.is_first_from_viewpoint
                else REVISIT_COVERAGE_THRESHOLD
            ),
            include_unscanned,
        )
        coarse_mask = cv2.morphologyEx(
            needs_inference[index_buffer].view(np.uint8), cv2.MORPH_OPEN, _create_square_kernel(4)
        )
        if coarse_mask.mean() < MIN_ROI_FRACTION:
            return None
        coarse_mask = cv2.dilate(coarse_mask, _create_square_kernel(5))
    return (
        cv2.resize(coarse_mask, (camera.width, camera.height), interpolation=cv2.INTER_NEAREST) > 0
    )


def compute_unexplained_mask(projection: VoxelProjection, detections: Sequence[Detection]) -> Bools:
    """Return the pixels of voxels that are neither structure nor near one of `detections`."""
    camera, is_object = projection.camera, projection.structure_classes == StructureClass.NONE
    object_pixels, detected_pixels = np.zeros((2, camera.height, camera.width), np.uint8)
    object_pixels[projection.rows[is_object], projection.columns[is_object]] = 1
    for detection in detections:
        detected_pixels[detection.mask.get_pixel_indices()] = 1
    kernel = _create_square_kernel(round(UNEXPLAINED_MARGIN_RAD * camera.focal_length) | 1)
    return cv2.dilate(object_pixels, kernel) > cv2.dilate(detected_pixels, kernel)


def sample_roi_mask(projection: VoxelProjection, image: CameraImage) -> Bools:
    """Return, for each voxel of `projection`, whether it lies in the ROI mask of `image`."""
    if image.roi_mask is None:
        return np.ones(len(projection.voxel_ids), bool)
    return image.roi_mask[projection.rows, projection.columns]


def update_coverage_and_color(
    voxel_map: VoxelMap, projection: VoxelProjection, image: CameraImage
) -> None:
    """Increase the view coverage of the projected voxels inside the ROI mask of `image`, and
    recolor the voxels for which this view has the highest color weight so far.
    """
    projection_arrays = (
        projection.voxel_ids,
        projection.rows,
        projection.columns,
        projection.ranges,
        projection.areas,
    )
    _update_voxel_rows(
        voxel_map.rows, *projection_arrays, sample_roi_mask(projection, image), image.rgb
    )


@njit(cache=True, nogil=True)
def _update_voxel_rows(
    voxel_rows: VoxelRows,
    voxel_ids: Ints,
    rows: Ints,
    columns: Ints,
    ranges: Floats,
    areas: Floats,
    is_in_roi: Bools,
    rgb: Pixels,
) -> None:
    for i in range(len(voxel_ids)):
        voxel = voxel_rows[voxel_ids[i]]
        voxel.view_coverage += is_in_roi[i] * min((FULL_COVERAGE_RANGE_M / ranges[i]) ** 2, 1)
        # A voxel with zero projected area may be occluded.
        color_weight = (1 if areas[i] else 0.1) / ranges[i]
        if color_weight > voxel.color_weight:
            voxel.color_weight = color_weight
            for channel in range(3):
                voxel.color[channel] = rgb[rows[i], columns[i], channel]


def _create_square_kernel(side_length: int) -> Ints:
    return np.ones((side_length, side_length), np.uint8)
