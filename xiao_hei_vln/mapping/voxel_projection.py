"""Projection of the voxel map into one camera frame, computed once for all its detections."""

from dataclasses import dataclass

import numpy as np
from numba import njit

from xiao_hei_vln.geometry.arrays import Floats, Ints
from xiao_hei_vln.geometry.cameras import Camera
from xiao_hei_vln.geometry.masks import Mask
from xiao_hei_vln.geometry.zbuffer import project_visible_points
from xiao_hei_vln.mapping.voxel_map import VoxelMap


@dataclass(frozen=True)
class VoxelProjection:
    """The voxels visible to one camera. Arrays have one element per voxel, sorted by column."""

    camera: Camera
    world_from_camera: Floats
    voxel_ids: Ints
    points: Floats
    radii: Floats
    rows: Ints
    columns: Ints
    ranges: Floats
    areas: Floats
    structure_classes: Ints
    range_buffer: Floats  # the z-buffer's range image, infinite where it is empty

    def find_indices_near_mask(self, mask: Mask, margin: int) -> Ints:
        """Return the indices of the voxels within `margin` pixels of the rectangle of `mask`."""
        (height, width), image_width = mask.bitmap.shape, self.camera.width
        left, right = mask.left - margin, mask.left + min(width + margin, image_width - margin)
        top, bottom = mask.top - margin, mask.top + height + margin
        wrap_period = image_width * self.camera.wraps_horizontally
        return _find_indices_in_rectangle(
            self.rows, self.columns, (left, top, right, bottom), wrap_period
        )

    def find_indices_in_mask(self, mask: Mask) -> Ints:
        """Return the indices of the voxels that project onto a set pixel of `mask`."""
        indices = self.find_indices_near_mask(mask, 0)
        return indices[mask.contains_pixels(self.rows[indices], self.columns[indices])]


@njit(cache=True, nogil=True)
def _find_indices_in_rectangle(
    rows: Ints, columns: Ints, bounds: tuple[int, int, int, int], wrap_period: int
) -> Ints:
    """Return the indices of the pixels inside `bounds` (left, top, right, bottom).

    `columns` must be sorted. `wrap_period` is the width of a panorama, or 0 for no wrapping.
    """
    left, top, right, bottom = bounds
    indices, count = np.empty(len(rows) + 1, np.int64), 0
    for shift in range(-wrap_period, wrap_period + 1, max(wrap_period, 1)):
        start, end = np.searchsorted(columns, left + shift), np.searchsorted(columns, right + shift)
        for index in range(start, end):
            indices[count] = index
            count += (top <= rows[index]) & (rows[index] < bottom)
    return indices[:count].copy()


def project_voxels(
    voxel_map: VoxelMap, voxel_ids: Ints, world_from_camera: Floats, camera: Camera
) -> VoxelProjection:
    """Project the potentially visible `voxel_ids` into `camera`, keeping the unoccluded voxels."""
    voxel_rows = voxel_map.get_rows(voxel_ids)
    projection = project_visible_points(
        np.ascontiguousarray(voxel_rows["point"]), voxel_rows["radius"], world_from_camera, camera
    )
    voxel_ids, voxel_rows = (
        voxel_ids[projection.point_indices],
        voxel_rows.take(projection.point_indices),
    )
    return VoxelProjection(
        camera,
        world_from_camera,
        voxel_ids,
        np.ascontiguousarray(voxel_rows["point"]),
        voxel_rows["radius"],
        projection.rows,
        projection.columns,
        projection.ranges,
        projection.areas,
        voxel_rows["surface"],
        projection.range_buffer,
    )
