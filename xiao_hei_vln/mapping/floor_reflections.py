"""Finds the returns that a wet or polished floor mirrors to beneath itself."""

import numpy as np

from xiao_hei_vln.geometry.arrays import Floats, Ints
from xiao_hei_vln.geometry.voxels import compute_voxel_keys

LAYER_THICKNESS_M = 0.05
MIN_DEPTH_M = 0.12  # under the floor
MIN_SENSOR_HEIGHT_M = 0.1
FLOOR_CELL_SIZE_M = 0.25
MIN_CROSSING_FRACTION = 0.7


def find_floor_reflections(points: Floats, sensor_origins: Floats, scan_ends: Ints) -> Ints:
    """Return the indices of the `points` whose beams went through the floor, which is the densest
    layer under the sensor. Scan i was taken at `sensor_origins[i]`, and ends at `scan_ends[i]`.

    Beams into a stairwell cross no floor. If most of the lower points are like that, the layer is
    a tabletop or a gallery, and nothing is a reflection.
    """
    z = points[:, 2]
    heights = z[::5][z[::5] < sensor_origins[:, 2].min() - MIN_SENSOR_HEIGHT_M]
    if not len(heights):
        return np.empty(0, int)
    counts = np.bincount(((heights - heights.min()) / LAYER_THICKNESS_M).astype(int))
    floor_height = heights.min() + (counts.argmax() + 0.5) * LAYER_THICKNESS_M
    indices = np.flatnonzero(z < floor_height - MIN_DEPTH_M)
    if not len(indices):
        return indices
    origins = sensor_origins[np.searchsorted(scan_ends, indices, side="right")]
    rays = points[indices] - origins
    crossings = origins + rays * ((floor_height - origins[:, 2]) / rays[:, 2])[:, None]
    crossing_keys, floor_keys = (
        compute_voxel_keys(layer * (1, 1, 0), FLOOR_CELL_SIZE_M)
        for layer in (crossings, points[np.abs(z - floor_height) < LAYER_THICKNESS_M])
    )
    is_crossing = np.isin(crossing_keys, floor_keys)
    return indices[is_crossing] if is_crossing.mean() > MIN_CROSSING_FRACTION else indices[:0]
