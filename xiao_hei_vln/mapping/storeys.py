"""Finds the storeys of a building from the heights at which the robot has driven."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.spatial import cKDTree

from xiao_hei_vln.geometry.arrays import Bools, Floats
from xiao_hei_vln.mapping.submap_graph import SubmapGraph

MIN_STOREY_HEIGHT_M = 2.0
LEVEL_TOLERANCE_M = 0.3  # a sensor whose height varies more is on stairs or in a lift
MIN_LEVEL_EXTENT_M = 2.0  # a smaller level is a landing, unless the robot is or started on it
MAX_STACKING_DISTANCE_M = 8.0  # levels farther apart horizontally are parts of one sloping ground
FLOOR_MARGIN_M = 0.15  # under a floor, and thinner than its slab
MAX_FLOOR_RANGE_M = 8.0
NOMINAL_CAMERA_HEIGHT_M = 1.2  # assumed without a lidar


@dataclass(frozen=True)
class StoreyBounds:
    """The world heights of one storey of a partition."""

    partition_id: int
    first_node_id: int = 0
    min_z: float = -math.inf
    max_z: float = math.inf

    def contains(self, z: Floats) -> Bools:
        """Return true for each of the world heights `z` that belongs to this storey."""
        return (z >= self.min_z) & (z < self.max_z)


def estimate_sensor_height(points: Floats, ranges: Floats, sensor_heights: Floats) -> float:
    """Return the height of a submap's sensor above its lowest nearby `points`; NaN if none is
    near, or if `sensor_heights` are not level.
    """
    if not len(points):
        return NOMINAL_CAMERA_HEIGHT_M
    z = points[::7, 2][ranges[::7] < MAX_FLOOR_RANGE_M]
    if not len(z) or np.ptp(sensor_heights) > LEVEL_TOLERANCE_M:
        return math.nan
    floor_height = np.median(z[z <= np.percentile(z, 2) + 0.05])
    return max(float(sensor_heights[-1] - floor_height), 0)


def find_storeys(graph: SubmapGraph, partition_id: int) -> list[StoreyBounds]:
    """Return the storeys of a partition, lowest first. Together they cover every height."""
    node_ids = np.flatnonzero(graph.nodes["partition"] == partition_id)
    first_node_id = int(node_ids[0]) if len(node_ids) else len(graph.nodes)
    node_ids = node_ids[~np.isnan(graph.nodes["sensor_height"][node_ids])]
    positions = graph.positions[node_ids]
    z, floor_heights = positions[:, 2], positions[:, 2] - graph.nodes["sensor_height"][node_ids]
    levels: dict[float, Bools] = {}  # the nodes of each, by floor height
    is_unassigned = np.ones(len(z), bool)
    while is_unassigned.any():
        heights = np.sort(z[is_unassigned])
        ends, starts = (np.searchsorted(heights, heights + s * LEVEL_TOLERANCE_M) for s in (1, -1))
        offsets = np.abs(z - heights[(ends - starts).argmax()])
        is_member = offsets <= LEVEL_TOLERANCE_M
        floor_height = float(np.median(floor_heights[is_member]))
        is_level = np.ptp(positions[is_member, :2], axis=0).max() >= MIN_LEVEL_EXTENT_M or bool(
            np.isin(node_ids[is_member], (node_ids[0], graph.current_node_id)).any()
        )
        # A drone changes its height over one floor.
        if is_level and all(abs(floor_height - other) >= MIN_STOREY_HEIGHT_M for other in levels):
            levels[floor_height] = is_member
            is_unassigned &= offsets >= MIN_STOREY_HEIGHT_M
        is_unassigned &= ~is_member
    storeys = [StoreyBounds(partition_id, first_node_id)]
    ordered_levels = sorted(levels.items())
    for index, (floor_height, is_member) in enumerate(ordered_levels[1:]):
        is_below = np.any([members for _, members in ordered_levels[: index + 1]], axis=0)
        distances = cKDTree(positions[is_below, :2]).query(positions[is_member, :2])[0]
        if distances.min() < MAX_STACKING_DISTANCE_M:
            lower, boundary = storeys.pop(), floor_height - FLOOR_MARGIN_M
            lower_node_ids = node_ids[is_below & (z >= lower.min_z)]
            storeys += [
                StoreyBounds(
                    partition_id,
                    int(lower_node_ids.min(initial=len(graph.nodes))),
                    lower.min_z,
                    boundary,
                ),
                StoreyBounds(partition_id, int(node_ids[is_member][0]), boundary),
            ]
    return storeys
