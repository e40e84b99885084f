"""The classes that a survey assigns to points."""

from enum import IntEnum


class PointClass(IntEnum):
    """LAS classification codes: seven standard ASPRS codes and four user-defined ones."""

    OTHER = 1
    GROUND = 2
    GRASS = 3
    SHRUB = 4
    TREE = 5
    BUILDING = 6
    NOISE = 7
    POLE = 64
    SIGN = 65
    DELINEATOR = 66
    GUARDRAIL = 67

    @property
    def label(self) -> str:
        """The lowercase class name, as published in graphs and reports."""
        return self.name.lower()


POST_CLASSES = (PointClass.POLE, PointClass.SIGN, PointClass.DELINEATOR)
ROAD_FURNITURE_CLASSES = (*POST_CLASSES, PointClass.GUARDRAIL)
