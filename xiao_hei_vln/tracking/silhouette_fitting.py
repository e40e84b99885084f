"""Fits a box whose angular extent from each camera position matches that of its mask."""

import math

import numpy as np
from scipy.optimize import least_squares

from xiao_hei_vln.geometry.arrays import Floats
from xiao_hei_vln.geometry.boxes import BOX_EDGES, MIN_BOX_SIZE_M, Box, to_vector

MASK_EDGE_TOLERANCE_RAD = 0.02  # a larger residual probably means partial occlusion
SIDE_PENALTY_RAD_PER_M = 0.005  # selects the smallest footprint when several fit the views


def fit_box_to_silhouettes(
    initial_box: Box, sensor_origins: Floats, angular_extents: Floats
) -> Box:
    """Return `initial_box` refined by robust least squares to match the masks' extents.

    Row i of `angular_extents` is (center bearing, center elevation, half width, half height) in
    radians, as seen from `sensor_origins[i]`.
    """

    def create_box(parameters: Floats) -> Box:
        return Box(
            to_vector(parameters[:3]),
            to_vector(np.abs(parameters[3:6]) + MIN_BOX_SIZE_M),
            float(parameters[6]),
        )

    def compute_residuals(parameters: Floats) -> Floats:
        corners = create_box(parameters).compute_corners()
        outline_points = np.vstack([corners, corners[np.array(BOX_EDGES)].mean(axis=1)])
        x, y, z = np.moveaxis(outline_points - sensor_origins[:, None], -1, 0)
        bearing_offsets = (np.arctan2(y, x) - angular_extents[:, :1] + math.pi) % math.tau - math.pi
        angles = np.stack(
            [bearing_offsets, np.arctan2(z, np.hypot(x, y)) - angular_extents[:, 1:2]], axis=-1
        )
        edge_residuals = np.hstack(
            [
                angles.max(axis=1) - angular_extents[:, 2:],
                angles.min(axis=1) + angular_extents[:, 2:],
            ]
        )
        return np.append(edge_residuals, SIDE_PENALTY_RAD_PER_M * parameters[3:5])

    initial_parameters = (
        [*initial_box.center, *initial_box.size, initial_box.yaw + yaw_offset]
        for yaw_offset in (0, math.pi / 6, -math.pi / 6)
    )
    solutions = (
        least_squares(
            compute_residuals, x, loss="soft_l1", f_scale=MASK_EDGE_TOLERANCE_RAD, max_nfev=25
        )
        for x in initial_parameters
    )
    return create_box(min(solutions, key=lambda solution: solution.cost).x)
