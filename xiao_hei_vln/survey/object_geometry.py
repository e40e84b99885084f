"""Fits boxes, outlines and center lines to the columns of one object."""

import numpy as np
import shapely

from xiao_hei_vln.geometry.arrays import Floats
from xiao_hei_vln.geometry.boxes import Box

_FOOTPRINT_CLOSING_RADIUS_M = 1.0  # fills the gaps between the points of a sparse roof
_LINE_VERTEX_SPACING_M = 2.0


def fit_principal_axis_box(xy: Floats) -> Box:
    """Return the zero-height bounding box of `xy`, aligned with its principal axis.

    `fit_box` quantizes the yaw and discards outliers; neither suits a 500 m guardrail.
    """
    centroid = xy.mean(axis=0)
    axes = np.linalg.eigh((xy - centroid).T @ (xy - centroid))[1][:, ::-1]
    local_xy = (xy - centroid) @ axes
    x, y = centroid + axes @ (local_xy.min(axis=0) + local_xy.max(axis=0)) / 2
    length, width = np.ptp(local_xy, axis=0)
    return Box((x, y, 0), (length, width, 0), float(np.arctan2(*axes[::-1, 0]))).to_canonical()


def build_crown_polygon(xy: Floats, column_width: float) -> shapely.Geometry:
    """Return the convex hull of the columns centered at `xy`, of which there are at least two."""
    corners = np.array([[-1, -1], [-1, 1], [1, -1], [1, 1]]) * column_width / 4
    return shapely.convex_hull(shapely.linestrings((xy[:, None] + corners).reshape(-1, 2)))


def build_footprint(xy: Floats, column_width: float) -> shapely.Geometry:
    """Return the outline of the columns centered at `xy`, sorted by x and then y.

    Courtyards are holes in it.
    """
    # One rectangle for each run of columns is much faster to merge than one for each column.
    x_steps, y_steps = np.diff(xy, axis=0).T
    breaks = np.flatnonzero((x_steps > 0) | (y_steps > 2 * _FOOTPRINT_CLOSING_RADIUS_M))
    margin = column_width / 2 + _FOOTPRINT_CLOSING_RADIUS_M
    lower, upper = xy[np.append(0, breaks + 1)] - margin, xy[np.append(breaks, -1)] + margin
    dilated = shapely.union_all(shapely.box(*lower.T, *upper.T))
    # Columns on the outline are only partly covered by the building.
    closed = dilated.buffer(-_FOOTPRINT_CLOSING_RADIUS_M - column_width / 4, join_style="mitre")
    return closed.simplify(column_width)


def build_center_line(xy: Floats, box: Box) -> shapely.Geometry:
    """Return a line through the columns centered at `xy`, from one end of `box` to the other."""
    distances = (xy - box.center[:2]) @ [np.cos(box.yaw), np.sin(box.yaw)]
    bins = np.unique(distances // _LINE_VERTEX_SPACING_M, return_inverse=True)[1]
    means = np.column_stack([np.bincount(bins, axis) / np.bincount(bins) for axis in xy.T])
    return shapely.linestrings([xy[distances.argmin()], *means, xy[distances.argmax()]]).simplify(
        0.1
    )
