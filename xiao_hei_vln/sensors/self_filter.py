"""Removal of the range measurements that come from the robot's own body, and a check of units."""

import math

import numpy as np
from scipy.ndimage import label, maximum_filter
from scipy.spatial import cKDTree
from scipy.spatial.distance import cdist

from xiao_hei_vln.config import MapSettings
from xiao_hei_vln.errors import BadMessageError
from xiao_hei_vln.geometry.arrays import Bools, Floats, Ints
from xiao_hei_vln.geometry.transforms import (
    compute_pose_distance,
    invert_transform,
    transform_points,
)
from xiao_hei_vln.records import LidarScan

MAX_BODY_RANGE_M = 0.8
UNVERIFIED_BODY_RANGE_M = 0.5  # until the sensor has moved, closer points are presumed to be body
MAX_MEDIAN_RANGE_M = 200.0  # a larger median means that the cloud is not in meters
CELL_SIZE_M = 0.04
MIN_BASELINE_M = 0.5  # between reference scans; or a rotation of MIN_BASELINE_RAD
MIN_BASELINE_RAD = math.radians(25)
MIN_OCCUPIED_FRACTION = 0.7  # of the reference scans, for a body cell
MAX_SURFACE_DISTANCE_M = 0.08  # a point this close to a static surface belongs to it
_GRID_SHAPE = (2 * math.ceil(MAX_BODY_RANGE_M / CELL_SIZE_M) + 1,) * 3


class SelfFilter:
    """Learns the cells near one range sensor that stay occupied while the sensor moves.

    The floor and a wall that the robot follows also stay occupied. They are kept because they are
    at the height of the distant floor, or coincide in the map frame with the previous scan.
    """

    def __init__(self, settings: MapSettings) -> None:
        self._settings = settings
        self._occupied_counts = np.zeros(_GRID_SHAPE, np.int32)
        self._moving_counts = np.zeros(_GRID_SHAPE, np.int32)
        self._is_body_cell: Bools = np.zeros(_GRID_SHAPE, bool)
        self._reference_scan: LidarScan | None = None
        self._reference_count = 0

    def filter_scan(self, scan: LidarScan) -> LidarScan:
        """Return `scan` without the robot's body and the points within `map.min_range`.

        Raises BadMessageError if the ranges are implausible for meters.
        """
        ranges = cdist(scan.map_from_sensor[None, :3, 3], scan.points)[0]
        self._check_ranges(ranges)
        near_indices = np.flatnonzero(ranges < MAX_BODY_RANGE_M)
        near_points = scan.points[near_indices]
        sensor_points = transform_points(invert_transform(scan.map_from_sensor), near_points)
        coordinates = np.rint(sensor_points / CELL_SIZE_M).astype(int) + _GRID_SHAPE[0] // 2
        cells = np.ravel_multi_index(tuple(coordinates.T), _GRID_SHAPE)
        if self._has_moved(scan):
            self._add_reference_scan(scan, ranges, near_points, cells)

        is_removed = ranges < self._settings.min_range
        if self._reference_count > 1:
            is_removed[near_indices] |= self._is_body_cell.flat[cells]
        elif (is_unverified := ranges < UNVERIFIED_BODY_RANGE_M).sum() < len(ranges) / 2:
            is_removed |= is_unverified  # a majority would be a close-up of the scene
        if not is_removed.any():
            return scan
        return LidarScan(scan.stamp, scan.epoch, scan.map_from_sensor, scan.points[~is_removed])

    def _check_ranges(self, ranges: Floats) -> None:
        if not len(ranges):
            return
        median_range = np.median(ranges[:: len(ranges) // 500 + 1])
        if median_range > MAX_MEDIAN_RANGE_M or ranges.min() > self._settings.max_range:
            raise BadMessageError(
                "cloud out of range",
                f"the median range is {median_range:,.0f} m and map.max_range is "
                f"{self._settings.max_range:g}; are the cloud's units metres, and not millimetres?",
            )

    def _has_moved(self, scan: LidarScan) -> bool:
        reference = self._reference_scan
        if reference is None:
            return True
        if reference.epoch != scan.epoch:  # a pose jump is not motion
            self._reference_scan = scan
            return False
        distance, angle = compute_pose_distance(reference.map_from_sensor, scan.map_from_sensor)
        return distance > MIN_BASELINE_M or angle > MIN_BASELINE_RAD

    def _add_reference_scan(
        self, scan: LidarScan, ranges: Floats, near_points: Floats, cells: Ints
    ) -> None:
        if self._reference_scan and len(cells):
            previous_points = self._reference_scan.points
            offsets = np.abs(previous_points - scan.map_from_sensor[:3, 3])
            tree = cKDTree(previous_points[offsets.max(axis=1) < 2 * MAX_BODY_RANGE_M])
            is_moving = tree.query(near_points)[0] > MAX_SURFACE_DISTANCE_M
            heights = scan.points[(ranges > MAX_BODY_RANGE_M) & (ranges < 4), 2]
            if len(heights):
                floor_height = np.percentile(heights, 2)
                is_moving &= np.abs(near_points[:, 2] - floor_height) > MAX_SURFACE_DISTANCE_M
            self._moving_counts += _dilate_cells(cells[is_moving])
        self._occupied_counts += _dilate_cells(cells)
        self._reference_scan, self._reference_count = scan, self._reference_count + 1
        is_persistent = self._occupied_counts >= MIN_OCCUPIED_FRACTION * self._reference_count
        is_moving_cell = is_persistent & (self._moving_counts > (self._reference_count - 1) / 4)
        # Part of a deck overlaps the deck's previous position, so whole components are judged too.
        components = label(is_persistent)[0].ravel()
        sizes = np.bincount(components)
        is_moving_component = np.bincount(components, is_moving_cell.ravel()) > sizes / 3
        self._is_body_cell = is_moving_cell | is_moving_component[components].reshape(_GRID_SHAPE)


def _dilate_cells(cells: Ints) -> Bools:
    grid = np.zeros(_GRID_SHAPE, bool)
    grid.flat[cells] = True
    dilated: Bools = maximum_filter(grid, 3) if len(cells) else grid
    return dilated
