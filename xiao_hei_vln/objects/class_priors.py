"""How badly a measured box contradicts the vocabulary's priors for a class."""

import math
from dataclasses import dataclass

from xiao_hei_vln.geometry.boxes import Box
from xiao_hei_vln.mapping.structure_segmentation import StructureClass
from xiao_hei_vln.records import ObjectClass, SupportType
from xiao_hei_vln.tracking.tolerances import MEASUREMENT_ERROR_M

PRIOR_FEATURE_NAMES = ("too_small", "too_large", "support_gap", "is_wrongly_coplanar")
APPARENT_SIZE_FRACTION = 0.8  # an object is at least this large; its mask also shows its depth
MAX_VIOLATION = 1.5  # a class whose size is wrong by this log ratio, 4.5 times, is ruled out
MAX_FLAT_THICKNESS_RATIO = 0.25  # of the longest side; real depth noise thickens flat objects
MAX_UNSEEN_BASE_M = 1.0  # between the floor and the lowest measured point of what stands on it
# The height of an object's bottom above the floor, for each support.
BOTTOM_HEIGHT_RANGES_M = {
    "floor": (-math.inf, 0.15),
    "furniture": (0.25, 1.9),
    "wall": (0.3, 2.6),
    "ceiling": (1.7, math.inf),
}
SUPPORT_BY_STRUCTURE: dict[StructureClass, SupportType] = {
    StructureClass.FLOOR: "floor",
    StructureClass.WALL: "wall",
    StructureClass.CEILING: "ceiling",
}


@dataclass(frozen=True)
class Measurement:
    """What the map shows of one track."""

    box: Box  # around the measured points only
    floor_height: float  # NaN if unknown
    structure_class: StructureClass  # what the track is coplanar with, if anything
    # The width and height that its masks subtend; sparse points span less.
    apparent_size: tuple[float, float] = (0.0, 0.0)


def compute_prior_features(
    object_class: ObjectClass, measurement: Measurement
) -> tuple[float, float, float, float]:
    """Return the violations named in `PRIOR_FEATURE_NAMES`; each is 0 if the prior holds."""
    box, supports = measurement.box, object_class.rests
    length, _, height = box.size
    elevation = box.bottom - measurement.floor_height
    standing_height = height + get_unseen_base_height(object_class, measurement)
    apparent_width, apparent_height = measurement.apparent_size
    min_length = max(length, APPARENT_SIZE_FRACTION * apparent_width)
    standing_height = max(standing_height, APPARENT_SIZE_FRACTION * apparent_height)
    too_small = max(
        _compute_excess(object_class.size[0], max(min_length, standing_height)),
        _compute_excess(object_class.height[0], standing_height),
        _compute_excess(
            object_class.depth, min_length
        ),  # not the width: the far side is often unseen
    )
    max_thickness = MAX_FLAT_THICKNESS_RATIO * max(box.size)
    too_large = max(
        _compute_excess(max(length, height), object_class.size[1]),
        _compute_excess(height, object_class.height[1]),
        _compute_excess(length, object_class.span),
        _compute_excess(min(box.size), max_thickness) * (object_class.shape == "flat"),
    )
    gaps = (
        max(low - elevation, elevation - high, 0)
        for low, high in map(BOTTOM_HEIGHT_RANGES_M.__getitem__, supports)
    )
    support_gap = 0 if math.isnan(elevation) else min(min(gaps, default=0), MAX_VIOLATION)
    backing = SUPPORT_BY_STRUCTURE.get(measurement.structure_class)
    # A door is coplanar with a wall, although it rests on the floor.
    backings = (*supports, "wall") if object_class.shape == "flat" else supports
    is_allowed = not (backing and supports) or (
        object_class.can_be_coplanar and backing in backings
    )
    return too_small, too_large, support_gap, float(not is_allowed)


def get_unseen_base_height(object_class: ObjectClass, measurement: Measurement) -> float:
    """Return the gap under the box of a floor-standing class, since legs return few points."""
    elevation = measurement.box.bottom - measurement.floor_height
    is_standing = object_class.rests[:1] == ("floor",) and 0 < elevation < MAX_UNSEEN_BASE_M
    return elevation if is_standing else 0.0


def _compute_excess(value: float, limit: float) -> float:
    """Return the log of the ratio by which `value` exceeds `limit`, or 0."""
    if value <= limit:
        return 0.0
    return min(
        math.log((value + MEASUREMENT_ERROR_M) / (limit + MEASUREMENT_ERROR_M)), MAX_VIOLATION
    )
