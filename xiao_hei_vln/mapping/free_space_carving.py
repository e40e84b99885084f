"""Free-space carving: clears voxels that lidar beams pass through, such as a moving object's."""

from collections.abc import Sequence

import numpy as np
from numba import njit

from xiao_hei_vln.geometry.arrays import Bools, Floats, Ints, compute_norms
from xiao_hei_vln.geometry.cameras import Panorama
from xiao_hei_vln.geometry.transforms import invert_transform, transform_points
from xiao_hei_vln.geometry.voxels import compute_voxel_keys
from xiao_hei_vln.geometry.zbuffer import splat_points
from xiao_hei_vln.mapping.structure_segmentation import StructureClass
from xiao_hei_vln.mapping.voxel_map import VoxelMap
from xiao_hei_vln.records import LidarScan

MAX_CARVING_RANGE_M = 6.0  # at longer range, beams are too sparse to clear a voxel
MIN_PASS_THROUGH_M = 0.12  # minimum distance from a voxel to the return behind it
CELL_SIZE_M = 0.36  # about the width of a person
MAX_SCANS_PER_SUBMAP = 4
_RANGE_IMAGE_CAMERA = Panorama(720, 360)


def carve_free_space(
    voxel_map: VoxelMap,
    local_voxel_ids: Ints,
    scans: Sequence[LidarScan],
    world_from_map: Floats,
    beam_spacing_rad: float,
    *,
    is_directional: bool,
) -> None:
    """Record one miss for each of `local_voxel_ids` that `scans` passed through and did not hit.

    `scans` are those of the latest submap. Floor, wall and ceiling voxels are never carved.
    Unless `is_directional`, the beams are sparse, so one also speaks for the voxels around it.
    """
    sampled_scans = scans[:: -(-len(scans) // MAX_SCANS_PER_SUBMAP)]
    rows = voxel_map.get_rows(local_voxel_ids)
    candidate_indices = np.flatnonzero(
        (rows["surface"] == StructureClass.NONE) & voxel_map.is_unhit_by_last_submap(rows)
    )
    sensor_origin = transform_points(
        world_from_map, sampled_scans[len(sampled_scans) // 2].map_from_sensor[:3, 3]
    )
    candidate_indices = candidate_indices[
        compute_norms(rows["point"][candidate_indices] - sensor_origin) < MAX_CARVING_RANGE_M
    ]
    candidate_ids, points = local_voxel_ids[candidate_indices], rows["point"][candidate_indices]
    is_missed, is_surrounded = np.zeros((2, len(candidate_ids)), bool)
    for scan in sampled_scans:
        scan_points = transform_points(invert_transform(scan.map_from_sensor), scan.points)
        voxel_points = transform_points(
            invert_transform(world_from_map @ scan.map_from_sensor), points
        )
        pixels, ranges = _RANGE_IMAGE_CAMERA.project_points(scan_points), compute_norms(scan_points)
        shape = (_RANGE_IMAGE_CAMERA.height, _RANGE_IMAGE_CAMERA.width)
        beam_ranges = splat_points(pixels, np.zeros_like(pixels), ranges, shape, True)[0]
        # Adjacent beams must also pass, or a surface at a grazing angle would clear itself.
        neighborhood_ranges = splat_points(
            pixels,
            1.5 * beam_spacing_rad * _RANGE_IMAGE_CAMERA.compute_pixels_per_radian(pixels),
            ranges,
            shape,
            True,
        )[0]
        has_beam, is_passed = _test_beams(
            _RANGE_IMAGE_CAMERA.project_points(voxel_points),
            compute_norms(voxel_points),
            beam_ranges,
            neighborhood_ranges,
        )
        is_missed |= has_beam & is_passed
        is_surrounded |= is_passed
    if not is_directional and is_missed.any():
        # Where a beam has passed through a voxel, the small cells without any return are empty.
        keys = compute_voxel_keys(points, CELL_SIZE_M)
        indices = np.flatnonzero(is_surrounded & np.isin(keys, keys[is_missed]))
        hit_points = rows["point"][~voxel_map.is_unhit_by_last_submap(rows)]
        is_missed[indices] |= ~np.isin(
            compute_voxel_keys(points[indices], CELL_SIZE_M / 3),
            compute_voxel_keys(hit_points, CELL_SIZE_M / 3),
        )
    voxel_map.record_misses(candidate_ids[is_missed])


@njit(cache=True, nogil=True)
def _test_beams(
    pixels: Floats, ranges: Floats, beam_ranges: Floats, neighborhood_ranges: Floats
) -> tuple[Bools, Bools]:
    """Return whether each voxel's pixel has a return, and whether all nearby ones are behind it."""
    has_beam, is_passed = np.zeros(len(ranges), np.bool_), np.zeros(len(ranges), np.bool_)
    for i in range(len(ranges)):
        row, column = (
            min(int(pixels[i, 1]), len(beam_ranges) - 1),
            int(pixels[i, 0]) % beam_ranges.shape[1],
        )
        has_beam[i] = np.isfinite(beam_ranges[row, column])
        is_passed[i] = ranges[i] + MIN_PASS_THROUGH_M < neighborhood_ranges[row, column] < np.inf
    return has_beam, is_passed
