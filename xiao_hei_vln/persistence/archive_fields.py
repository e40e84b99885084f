"""The fields that every version of `map.zip` shares, with their encoding and validation."""

import zlib
from typing import Annotated

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from xiao_hei_vln.errors import UserError
from xiao_hei_vln.geometry.arrays import Floats, Ints
from xiao_hei_vln.geometry.boxes import Box, Vector
from xiao_hei_vln.geometry.cameras import Camera
from xiao_hei_vln.geometry.masks import Mask
from xiao_hei_vln.geometry.voxels import MAX_VOXEL_COORDINATE
from xiao_hei_vln.mapping.state import VoxelMapState
from xiao_hei_vln.mapping.structure_segmentation import StructureClass
from xiao_hei_vln.mapping.submap_graph import create_rigid_graph
from xiao_hei_vln.mapping.voxel_map import VOXEL_DTYPE
from xiao_hei_vln.records import COLOR_HISTOGRAM_BIN_COUNT, ObjectClass

MAX_IMAGE_SIDE_PX = 4096

BoundedFloat = Annotated[float, Field(gt=-1e9, lt=1e9)]
NonNegativeInt32 = Annotated[int, Field(ge=0, lt=2**31)]
SideLength = Annotated[int, Field(ge=1, le=MAX_IMAGE_SIDE_PX)]
FlatPose = Annotated[list[BoundedFloat], Field(min_length=16, max_length=16)]


class ArchiveModel(BaseModel):
    """A JSON object of the archive. Bytes are base64."""

    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64", allow_inf_nan=False)


class DetectionFields(ArchiveModel):
    """The fields of an observation that have not changed since version 1."""

    box: Box
    voxels: bytes  # sorted ids as zlib-compressed int32 deltas
    mask: tuple[NonNegativeInt32, NonNegativeInt32, SideLength, SideLength, SideLength, str]
    phrase: str
    color: str | None
    jpeg: bytes
    embedding: bytes  # float32; empty if the crop has not been embedded
    palette: bytes  # float32 color histogram


class MapFields(ArchiveModel):
    """The shared fields of `map.json`. The voxel map's rows are in `voxels.bin`."""

    frame_id: str
    namer: str
    voxel: float = Field(ge=0.01, le=0.5)
    noise: float = Field(ge=0, le=1)
    has_walls: bool
    path: list[Vector]
    map_from_world: FlatPose
    world_from_map: FlatPose
    world_from_sensor: FlatPose
    # Each is (id, camera topic, map_from_camera, stamp).
    viewpoints: list[tuple[NonNegativeInt32, str, FlatPose, int]]
    next_id: NonNegativeInt32
    merged: dict[NonNegativeInt32, NonNegativeInt32]
    kinds: list[ObjectClass]


def decode_voxel_map_state(model: MapFields, voxel_bytes: bytes) -> VoxelMapState:
    """Return the validated voxel map that `model` and `voxels.bin` describe, as one rigid part."""
    voxel_rows, max_coordinate = (
        np.frombuffer(voxel_bytes, VOXEL_DTYPE),
        MAX_VOXEL_COORDINATE * model.voxel,
    )
    check_valid(
        (np.abs(voxel_rows["point"]) < max_coordinate).all(),
        "voxels.bin",
        f"point coordinates must be within {max_coordinate:g} m of the origin",
    )
    check_valid(
        ((voxel_rows["radius"] > 0) & (voxel_rows["radius"] < 1e3)).all(),
        "voxels.bin",
        "radius must be between 0 and 1000 m, exclusive",
    )
    check_valid(
        not (np.abs(voxel_rows["floor"]) > max_coordinate).any(),
        "voxels.bin",
        f"floor height must be within {max_coordinate:g} m of the origin",
    )
    check_valid(
        (voxel_rows["surface"] < len(StructureClass)).all(),
        "voxels.bin",
        f"structure class must be less than {len(StructureClass)}",
    )
    map_from_world, world_from_map, world_from_sensor = map(
        decode_pose, (model.map_from_world, model.world_from_map, model.world_from_sensor)
    )
    trajectory = np.reshape(model.path, (-1, 3))
    check_valid(
        (np.abs(trajectory) < max_coordinate).all(),
        "map.json",
        f"path coordinates must be within {max_coordinate:g} m of the origin",
    )
    graph = create_rigid_graph(world_from_sensor[:3, 3], len(voxel_rows), len(trajectory))
    frames = (map_from_world, world_from_map, world_from_sensor)
    return VoxelMapState(
        model.voxel, voxel_rows, model.noise, model.has_walls, trajectory, *frames, graph
    )


def decode_mask(model: DetectionFields, camera: Camera) -> Mask:
    """Return the mask of `model`, after validating it against `camera`, and the model's box."""
    mask, box = Mask.from_json_fields(list(model.mask)), model.box
    check_valid(mask.area > 0, "map.json", "a mask has area 0")
    check_valid(
        mask.image_width == camera.width and mask.top + len(mask.bitmap) <= camera.height,
        "map.json",
        f"a mask must fit its camera's {camera.width} x {camera.height} pixels",
    )
    check_valid(
        min(box.size) > 0 and max(map(abs, (*box.center, *box.size))) < 1e6,
        "map.json",
        f"box size={box.size} must be positive, and size and center={box.center} below 1e6 m",
    )
    return mask


def decode_histogram(data: bytes) -> Floats:
    """Return the validated color histogram in `data`."""
    histogram = decode_unit_vector(data)
    check_valid(
        histogram.size == COLOR_HISTOGRAM_BIN_COUNT,
        "map.json",
        f"palette has {histogram.size} bins; expected {COLOR_HISTOGRAM_BIN_COUNT}",
    )
    check_valid(
        histogram.min() >= 0, "map.json", f"palette has a negative bin: {histogram.min():g}"
    )
    return histogram


def encode_pose(pose: Floats) -> list[float]:
    """Return the 16 values of `pose`, row by row."""
    return list(pose.ravel().tolist())


def decode_pose(values: list[float]) -> Floats:
    """Return the 4 x 4 pose of `values`, which must be rigid."""
    pose = np.reshape(values, (4, 4))
    check_valid(
        np.allclose(pose[:3, :3] @ pose[:3, :3].T, np.eye(3), atol=0.01),
        "map.json",
        f"pose rotation must be orthonormal, got {pose[:3, :3].tolist()}",
    )
    check_valid(
        np.allclose(pose[3], (0, 0, 0, 1)),
        "map.json",
        f"last pose row must be [0, 0, 0, 1], got {values[12:]}",
    )
    return pose


def encode_voxel_ids(voxel_ids: Ints) -> bytes:
    """Return the sorted `voxel_ids` as compressed deltas."""
    return zlib.compress(np.diff(voxel_ids, prepend=-1).astype("<i4").tobytes(), 1)


def decode_voxel_ids(data: bytes, voxel_count: int) -> Ints:
    """Return the ids in `data`, which must be less than `voxel_count`."""
    deltas = np.frombuffer(zlib.decompressobj().decompress(data, 4 * voxel_count + 4), "<i4")
    check_valid(
        (deltas > 0).all() and deltas.sum(dtype=np.int64) <= voxel_count,
        "map.json",
        f"voxel ids must be strictly increasing and less than the voxel count {voxel_count}",
    )
    return np.cumsum(deltas, dtype=np.int32) - 1


def decode_unit_vector(data: bytes) -> Floats:
    """Return the float32 vector in `data`, whose values must fit a unit vector."""
    values = np.frombuffer(data, "<f4")
    check_valid(
        (np.abs(values) <= 1.001).all() and np.abs(values).max() > 1e-3,
        "map.json",
        "palette or embedding must be a unit vector with largest magnitude in (0.001, 1.001]",
    )
    return values


def check_valid(condition: object, location: str, message: str) -> None:
    """Raise `UserError`, naming `location` and `message`, unless `condition` holds."""
    if not condition:
        raise UserError(f"invalid {location}: {message}")
