"""Data records shared by the sensor, vision and mapping layers. Stamps are in nanoseconds."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Literal

from xiao_hei_vln.geometry.arrays import Bools, Floats, Pixels
from xiao_hei_vln.geometry.cameras import Camera
from xiao_hei_vln.geometry.masks import Mask

NS_PER_SECOND = 1_000_000_000
MAX_STAMP_NS = 1 << 62
COLOR_HISTOGRAM_BIN_COUNT = 512


@dataclass(frozen=True, eq=False)
class LidarScan:
    """One lidar point cloud with the sensor's pose."""

    stamp: int
    epoch: int  # changes at each pose jump
    map_from_sensor: Floats
    points: Floats  # N x 3, in the map frame


@dataclass(frozen=True, eq=False)
class CameraImage:
    """A decoded RGB image with its camera model."""

    rgb: Pixels
    camera: Camera
    has_color: bool = True
    roi_mask: Bools | None = None  # true for pixels that need inference; None means all


@dataclass(frozen=True, eq=False)
class StampedCameraPose:
    """The stamp, pose epoch and camera pose of one image."""

    stamp: int
    epoch: int
    map_from_camera: Floats


@dataclass(frozen=True, eq=False)
class CameraFrame(StampedCameraPose):
    """A posed image message that is decoded on demand."""

    topic: str
    angular_speed: float  # rad/s
    is_panoramic: bool
    decode_image: Callable[[], CameraImage]  # lazy, because few frames become keyframes


SupportType = Literal["floor", "furniture", "wall", "ceiling"]


@dataclass(frozen=True, eq=False)
class ObjectClass:
    """An object class with its priors. The default vocabulary file documents each field."""

    label: str
    size: tuple[float, float] = (0.0, 1000.0)
    height: tuple[float, float] = (0.0, 1000.0)
    depth: float = 0.0
    span: float = 1000.0
    rests: tuple[SupportType, ...] = ()  # empty means any support
    shape: Literal["flat", "round"] | None = None
    holds: bool = False
    joins: bool = False
    stands_in: tuple[str, ...] = ()
    footprint: tuple[float, float] | None = None
    rare: bool = False
    part: bool = False
    part_of: tuple[str, ...] = ()
    frequency: float | None = None

    def __eq__(self, other: object) -> bool:
        """Compare by label only, so that detector votes stay valid after a vocabulary edit."""
        return isinstance(other, ObjectClass) and self.label == other.label

    def __hash__(self) -> int:
        return hash(self.label)

    @property
    def can_be_coplanar(self) -> bool:
        """Whether an object of this class can be coplanar with a floor, wall or ceiling."""
        return self.shape == "flat" or not self.rests or bool({"wall", "ceiling"} & set(self.rests))


UNKNOWN_CLASS = ObjectClass("unknown")


ClassProbabilities = dict[ObjectClass, float]  # in descending order of probability


@dataclass(frozen=True, eq=False)
class Detection:
    """One segmented object in one image."""

    # Independent probabilities on the scale that all detectors share; empty for a region proposal.
    class_probabilities: ClassProbabilities
    mask: Mask
    mask_quality: float  # the segmenter's estimate of the mask's IoU
    prompt: str  # the detector's best prompt or class name
    color: str | None
    crop_jpeg: bytes
    color_histogram: Floats  # unit vector; similar colors give a large dot product

    @property
    def object_class(self) -> ObjectClass:
        """The most probable class; `UNKNOWN_CLASS` for a region proposal."""
        return next(iter(self.class_probabilities), UNKNOWN_CLASS)

    @property
    def probability(self) -> float:
        """The probability of `object_class`; 0 for a region proposal."""
        return next(iter(self.class_probabilities.values()), 0.0)


@dataclass(frozen=True, eq=False)
class ObjectEmbedding:
    """The classifier's image embedding of an object, used for text search."""

    embedding: Floats
    max_label_similarity: float  # dot product with the most similar label's embedding


def merge_class_probabilities(
    probabilities: Iterable[tuple[ObjectClass, float]],
) -> ClassProbabilities:
    """Return the highest of `probabilities` for each class, in descending order."""
    merged: ClassProbabilities = {}
    for object_class, probability in sorted(probabilities, key=lambda entry: -entry[1]):
        merged.setdefault(object_class, probability)
    return merged
