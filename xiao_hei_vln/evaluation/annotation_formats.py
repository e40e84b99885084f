"""Converts KITTI labels, labelCloud JSON and ScanNet box arrays to scene objects."""

import math
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
from pydantic import FiniteFloat, TypeAdapter
from scipy.spatial.transform import Rotation

from xiao_hei_vln.errors import UserError
from xiao_hei_vln.files import read_text
from xiao_hei_vln.geometry.arrays import Floats
from xiao_hei_vln.geometry.boxes import Vector, to_vector
from xiao_hei_vln.graph.model import SceneObject
from xiao_hei_vln.graph.object_list import normalize_label
from xiao_hei_vln.graph.serialization import MAX_OBJECT_COUNT, validate_content

AngleUnit = Literal["radians", "degrees"]
MAX_TILT_DEGREES = 10  # of a labelCloud box that is read as upright

_KITTI_LINE = re.compile(r"\s*[A-Za-z_]+([ \t]+[-+.\deE]+){14,15}[ \t]*(\n|$)")
_LABEL_BY_KITTI_TYPE = {"pedestrian": "person", "person sitting": "person", "misc": "unknown"}
# Indexed by NYU40 id. 0 (unannotated), 38 (otherstructure) and 40 (otherprop) have no class.
_NYU40_LABELS = """unknown wall floor cabinet bed chair sofa table door window bookshelf picture
counter blinds desk shelves curtain dresser pillow mirror floor_mat clothes ceiling books
refrigerator television paper towel shower_curtain box whiteboard person night_stand toilet sink
lamp bathtub bag unknown otherfurniture unknown""".split()


def is_kitti_labels(text: str) -> bool:
    """Return whether the first line of `text` is a KITTI object label or result."""
    return bool(_KITTI_LINE.match(text))


def parse_kitti_labels(text: str, calibration_path: Path) -> list[SceneObject]:
    """Return the boxes of a KITTI label file in the Velodyne frame, without `DontCare` lines.

    Raises UserError for an invalid line or calibration file.
    """
    lidar_from_camera = _load_lidar_from_camera(calibration_path)
    objects = []
    for line_index, line in enumerate(text.splitlines()):
        if not line.strip() or line.split()[0] == "DontCare":
            continue
        kitti_type, *cells = line.split()
        try:
            height, width, length, x, y, z, rotation_y, *score = map(float, cells[7:])
            if len(score) > 1 or not math.isfinite(x + y + z + height + rotation_y):
                raise ValueError(line)
        except ValueError as error:
            raise UserError(
                f"line {line_index + 1}: expected a KITTI type and 14 or 15 numbers, "
                f"got {line[:120]!r}"
            ) from error
        # KITTI locates the center of the bottom face, in a camera frame whose y axis points down.
        center = lidar_from_camera @ (x, y - height / 2, z, 1)
        heading = lidar_from_camera @ (math.cos(rotation_y), 0, -math.sin(rotation_y), 0)
        label = normalize_label(kitti_type)
        objects.append(
            SceneObject(
                line_index,
                _LABEL_BY_KITTI_TYPE.get(label, label),
                to_vector(center[:3]),
                (length, width, height),
                math.atan2(heading[1], heading[0]),
                score[0] if score else 1.0,
            )
        )
    return objects


def _load_lidar_from_camera(path: Path) -> Floats:
    """Return the 4 x 4 transform from KITTI's rectified camera frame to its Velodyne frame."""
    rows = (line.replace(":", " ").split() for line in read_text(path).splitlines())
    cells_by_key = {row[0]: row[1:] for row in rows if row}
    rectified_from_lidar = np.eye(4)
    try:
        rectification = np.array(cells_by_key["R0_rect"], float).reshape(3, 3)
        camera_from_lidar = np.array(cells_by_key["Tr_velo_to_cam"], float).reshape(3, 4)
        rectified_from_lidar[:3] = rectification @ camera_from_lidar
        return np.asarray(np.linalg.inv(rectified_from_lidar), float)
    except (KeyError, ValueError) as error:  # LinAlgError is a ValueError
        raise UserError(
            f"{path}: expected a KITTI calibration with an invertible `R0_rect` (9 numbers) and "
            "`Tr_velo_to_cam` (12 numbers)"
        ) from error


@dataclass(frozen=True)
class _Xyz:
    x: FiniteFloat
    y: FiniteFloat
    z: FiniteFloat


@dataclass(frozen=True)
class _Dimensions:
    length: float
    width: float
    height: float


@dataclass(frozen=True)
class _LabelCloudBox:
    """A box in one of labelCloud's formats: `vertices`, or the other three fields."""

    name: str
    centroid: _Xyz | None = None
    dimensions: _Dimensions | None = None
    rotations: _Xyz | None = None
    vertices: list[Vector] | None = None


@dataclass(frozen=True)
class _LabelCloudFile:
    objects: list[_LabelCloudBox]


def parse_label_cloud(content: object, angle_unit: AngleUnit | None) -> list[SceneObject]:
    """Return the boxes of parsed labelCloud JSON: `centroid_abs`, `centroid_rel` or `vertices`.

    Raises UserError for a tilted box, or if `angle_unit` is None and the angles fit both units.
    """
    boxes = validate_content(TypeAdapter(_LabelCloudFile), content).objects
    angles = [angle for box in boxes if box.rotations for angle in vars(box.rotations).values()]
    is_degrees = (angle_unit or _infer_label_cloud_unit(angles)) == "degrees"
    objects = []
    for index, box in enumerate(boxes):
        if box.centroid and box.dimensions and box.rotations:
            center = np.array([*vars(box.centroid).values()])
            size = np.array([*vars(box.dimensions).values()])
            euler_angles = [*vars(box.rotations).values()]
            axes = Rotation.from_euler("xyz", euler_angles, degrees=is_degrees).as_matrix().T
        elif box.vertices and len(box.vertices) == 8:
            vertices = np.array(box.vertices)
            axes = vertices[[3, 1, 4]] - vertices[0]
            center, size = vertices.mean(axis=0), np.linalg.norm(axes, axis=1)
        else:
            raise UserError(
                f"objects.{index}: expected `centroid`, `dimensions` and `rotations`, "
                "or 8 `vertices`"
            )
        tilt = math.degrees(math.atan2(math.hypot(*axes[2, :2]), abs(axes[2, 2])))
        if tilt > MAX_TILT_DEGREES:
            raise UserError(
                f"objects.{index}: {box.name!r} is tilted by {tilt:.0f} degrees; "
                f"boxes must be upright to within {MAX_TILT_DEGREES}"
            )
        yaw = math.atan2(axes[0, 1], axes[0, 0])
        objects.append(
            SceneObject(index, normalize_label(box.name), to_vector(center), to_vector(size), yaw)
        )
    return objects


def _infer_label_cloud_unit(angles: list[float]) -> AngleUnit:
    """Return the unit by range: `centroid_abs` is 0 to 360, and `centroid_rel` is -pi to pi."""
    if max(map(abs, angles), default=0) > math.pi + 0.01:
        return "degrees"
    if any(angles) and min(angles) >= 0:
        raise UserError(
            f"the rotations (0 to {max(angles):g}) may be radians (centroid_rel) or degrees "
            "(centroid_abs): pass --yaw-unit"
        )
    return "radians"


def load_scannet_boxes(path: Path) -> list[SceneObject]:
    """Read a `.npy` array with rows of cx, cy, cz, dx, dy, dz, NYU40 id and optional instance id.

    Raises UserError if the file is anything else. Pickled arrays are never loaded.
    """
    try:
        array = np.lib.format.open_memmap(path, mode="r")
    except (OSError, ValueError) as error:
        raise UserError(f"cannot read a numeric .npy array: {error}") from error
    if array.ndim != 2 or array.shape[1] not in (7, 8) or array.dtype.kind not in "fiu":
        raise UserError(f"expected N x 7 or N x 8 numbers, got {array.shape} of {array.dtype}")
    if len(array) > MAX_OBJECT_COUNT:
        raise UserError(f"the array has {len(array)} rows; the limit is {MAX_OBJECT_COUNT}")
    objects = []
    for index, (x, y, z, length, width, height, class_id, *_) in enumerate(
        array.astype(float).tolist()
    ):
        if class_id not in range(len(_NYU40_LABELS)):
            raise UserError(f"row {index}: expected an NYU40 id from 0 to 40, got {class_id:g}")
        label = normalize_label(_NYU40_LABELS[int(class_id)])
        objects.append(SceneObject(index, label, (x, y, z), (length, width, height)))
    return objects
