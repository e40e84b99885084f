"""Reads and writes `map.zip`, the complete map state from which mapping can resume.

The archive holds only JSON and numeric arrays, never code. The models' field names are its keys.
"""

import io
import zipfile
from dataclasses import replace
from pathlib import Path

from pydantic import ValidationError

from xiao_hei_vln.config import Config
from xiao_hei_vln.errors import UserError
from xiao_hei_vln.graph.serialization import load_graph
from xiao_hei_vln.persistence.archive_fields import check_valid, decode_voxel_map_state
from xiao_hei_vln.persistence.archive_migration import migrate_version_1
from xiao_hei_vln.persistence.archive_model import MapModel, decode_map_state, encode_map_state
from xiao_hei_vln.tracking.state import MapState

MAP_ARCHIVE_FILENAME = "map.zip"
ARCHIVE_VERSION = 2
ANNOTATIONS_MEMBER = "annotations.json"  # optional
# Masks and voxel ids are compressed within `map.json`; these bound the memory that they take.
MIN_MEMORY_LIMIT_BYTES, MAX_EXPANSION_RATIO = 256 << 20, 200
MAX_COMPRESSION_RATIO = 50  # allows for an archive that a user has recompressed


def load_map_state(config: Config) -> MapState | None:
    """Load the map at the path `map.resume`; return None if it is unset.

    Raises `UserError` if the archive is unreadable or invalid, or its frame is not `map.frame`.
    """
    path = Path(config.map.resume).expanduser() if config.map.resume else None
    if path is None:
        return None
    path = path / MAP_ARCHIVE_FILENAME if path.is_dir() else path
    try:
        map_state = deserialize_map_state(path.read_bytes(), path.with_name("graph.json"))
    except (OSError, UserError) as error:
        raise UserError(f"cannot resume {path}: {getattr(error, 'strerror', error)}") from error
    if config.map.frame.lstrip("/") not in ("", map_state.frame_id):
        raise UserError(
            f"{path} has frame_id={map_state.frame_id!r}, but map.frame={config.map.frame!r}"
        )
    return map_state


def serialize_map_state(map_state: MapState) -> bytes:
    """Return `map_state` as the content of a `map.zip` file."""
    members = {
        "version": str(ARCHIVE_VERSION).encode(),
        "map.json": encode_map_state(map_state).model_dump_json().encode(),
        "voxels.bin": map_state.voxel_map_state.voxels.tobytes(),
    }
    if map_state.annotations:
        members[ANNOTATIONS_MEMBER] = map_state.annotations
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        for name, content in members.items():
            # ZipInfo has a fixed default date, which keeps the output reproducible.
            archive.writestr(zipfile.ZipInfo(name), content)
    return file.getvalue()


def deserialize_map_state(data: bytes, graph_path: Path | None = None) -> MapState:
    """Parse `data`, the content of a `map.zip` file. Raises `UserError` if it is invalid or has an
    unsupported version.

    A version 1 map takes its objects from the graph that was saved with it, at `graph_path`.
    """
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            uncompressed_size = sum(member.file_size for member in archive.infolist())
            check_valid(
                uncompressed_size < MAX_COMPRESSION_RATIO * len(data),
                "archive",
                f"uncompressed size {uncompressed_size:,} bytes must be less than "
                f"{MAX_COMPRESSION_RATIO} times the file size of {len(data):,} bytes",
            )
            if (version := int(archive.read("version"))) not in (1, ARCHIVE_VERSION):
                raise UserError(
                    f"unsupported archive version {version}; expected 1 or {ARCHIVE_VERSION}"
                )
            map_json, voxel_bytes = archive.read("map.json"), archive.read("voxels.bin")
            has_annotations = ANNOTATIONS_MEMBER in archive.namelist()
            annotations = archive.read(ANNOTATIONS_MEMBER) if has_annotations else b""
        if version == 1:
            graph = load_graph(graph_path) if graph_path and graph_path.exists() else None
            model = migrate_version_1(map_json, graph)
        else:
            model = MapModel.model_validate_json(map_json)
        map_state = decode_map_state(
            model,
            decode_voxel_map_state(model, voxel_bytes),
            MIN_MEMORY_LIMIT_BYTES + MAX_EXPANSION_RATIO * len(data),
        )
        return replace(map_state, annotations=annotations)
    except ValidationError as error:
        first_error = error.errors()[0]
        field_path = ".".join(map(str, first_error["loc"]))
        raise UserError(f"invalid map.json: {field_path}: {first_error['msg'].lower()}") from error
    except UserError:
        raise
    except Exception as error:  # zipfile, zlib, base64 and NumPy raise unrelated types
        raise UserError(f"corrupt file or not a map archive: {error}") from error
