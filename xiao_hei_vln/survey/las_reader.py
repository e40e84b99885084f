"""Reads LAS, LAZ and COPC files and converts their coordinates to meters."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

import laspy
import lazrs
import numpy as np
from numpy.typing import NDArray

from xiao_hei_vln.errors import UserError
from xiao_hei_vln.geometry.arrays import Bools, Floats
from xiao_hei_vln.survey.coordinate_system import (
    CoordinateSystem,
    parse_crs_setting,
    read_coordinate_system,
    select_common_system,
)
from xiao_hei_vln.survey.settings import InputSettings

CHUNK_POINT_COUNT = 1_000_000
MAX_SURVEY_POINT_COUNT = 1_000_000_000
NOISE_CLASS_CODES = (7, 18)  # ASPRS low and high noise
_UNCHUNKED_COMPRESSOR = b"\x01\x00"  # first field of the LASzip VLR, as LASzip 1 wrote it
_VARIABLE_CHUNK_SIZE = b"\xff" * 4  # at offset 12 of that VLR; used by COPC

PointRecords: TypeAlias = laspy.ScaleAwarePointRecord
StructuredArray = NDArray[np.void]
Fields: TypeAlias = laspy.DecompressionSelection
ALL_FIELDS = Fields.all()
GEOMETRY_FIELDS = Fields.XY_RETURNS_CHANNEL | Fields.Z | Fields.CLASSIFICATION | Fields.FLAGS


@dataclass(frozen=True, eq=False)
class LasFile:
    """One LAS, LAZ or COPC file of a survey. It is sent to workers, so it holds no open file."""

    path: Path  # absolute, since a worker has its own working directory
    survey_indices: range  # of its points, which are numbered consecutively across all files
    coordinate_system: CoordinateSystem  # the survey's, if the file specifies no units
    meters_per_unit: Floats  # x, y and z, including the projection's scale factor
    is_seekable: bool

    def __len__(self) -> int:
        return len(self.survey_indices)

    @property
    def chunks(self) -> list[range]:
        """The survey indices of each chunk of at most `CHUNK_POINT_COUNT` points."""
        starts = range(0, len(self), CHUNK_POINT_COUNT)
        return [self.survey_indices[start : start + CHUNK_POINT_COUNT] for start in starts]

    @property
    def chunk_groups(self) -> list[list[range]]:
        """`chunks`, divided into runs that workers can read independently."""
        return [[chunk] for chunk in self.chunks] if self.is_seekable else [self.chunks]

    def read_chunks(
        self, chunks: Sequence[range], fields: Fields = ALL_FIELDS
    ) -> Iterator[PointRecords]:
        """Yield the records of `chunks`, which is `self.chunks` or one of `chunk_groups`.

        Attributes outside `fields` are undefined. Raise UserError if the file is unreadable.
        """
        with _open_reader(self.path, fields) as reader:
            if chunks and (start := chunks[0].start - self.survey_indices.start):
                reader.seek(start)
            for chunk in chunks:
                if len(records := reader.read_points(len(chunk))) != len(chunk):
                    raise UserError(
                        f"{self.path} is truncated: its header declares {len(self)} points"
                    )
                yield records

    def convert_to_meters(self, records: PointRecords) -> Floats:
        """Return the N x 3 coordinates of `records` in meters."""
        xyz = np.empty((3, len(records)))  # contiguous axes are faster to compute with
        for axis, name in enumerate("XYZ"):
            np.multiply(records.array[name], records.scales[axis], out=xyz[axis])
        xyz += records.offsets[:, None]
        xyz *= self.meters_per_unit[:, None]
        return xyz.T


@dataclass(frozen=True, eq=False)
class SurveyInput:
    """The files of a survey, and the coordinate system in which its inventory is written."""

    files: list[LasFile]
    coordinate_system: CoordinateSystem
    meters_per_unit: Floats  # x, y and z
    warnings: list[str]  # assumptions made about the files


def open_survey_input(paths: Sequence[Path], settings: InputSettings) -> SurveyInput:
    """Validate the headers of `paths`, which are files or directories of files.

    Raise UserError for an unsupported file, conflicting coordinate systems, or a total point count
    outside 1 to `MAX_SURVEY_POINT_COUNT`.
    """
    headers, systems, warnings = {}, {}, []
    first_positions: list[tuple[float, float]] = []
    path_by_inode: dict[tuple[int, int], Path] = {}
    for path in _expand_directories(paths):
        header, status = read_header(path), path.stat()
        if other_path := path_by_inode.get((status.st_dev, status.st_ino)):
            warnings.append(f"{path} is the same file as {other_path}, and is read once.")
            continue
        path_by_inode[status.st_dev, status.st_ino] = path
        _validate_header(path, header)
        headers[path] = header
        systems[path] = read_coordinate_system(path, header, settings)
        with _open_reader(path) as reader:  # the header's bounds can be stale
            records = reader.read_points(1)
            first_positions += zip(np.asarray(records.x), np.asarray(records.y), strict=True)
    point_count = sum(int(header.point_count) for header in headers.values())
    if not 0 < point_count <= MAX_SURVEY_POINT_COUNT:
        raise UserError(
            f"survey point count must be 1 to {MAX_SURVEY_POINT_COUNT:,}, got {point_count:,}"
        )
    common_system, files, start = select_common_system(systems), [], 0
    default_crs, crs = parse_crs_setting(settings.crs), common_system.horizontal_crs
    if default_crs and crs and not crs.equals(default_crs.to_2d(), ignore_axis_order=True):
        warnings.append(f"input.crs is unused, because the input is in {crs.name}.")
    position = np.median(first_positions or [(0, 0)], axis=0)
    meters_per_unit = common_system.compute_meters_per_unit(position)
    for path, system in systems.items():
        if not system.unit_lengths:
            assumption = "the other files' units" if common_system.unit_lengths else "metres"
            warnings.append(f"{path} states no CRS or units: {assumption} assumed (see input.crs).")
            system = common_system
        xy_ratio, z_ratio = np.divide(
            system.unit_lengths or 1, common_system.unit_lengths or (1, 1)
        )
        indices = range(start, start := start + int(headers[path].point_count))
        scales = meters_per_unit * [xy_ratio, xy_ratio, z_ratio]
        # After a seek in variable-size chunks, lazrs 0.8 silently returns wrong points.
        is_seekable = _get_laszip_record(headers[path])[12:16] != _VARIABLE_CHUNK_SIZE
        files.append(LasFile(path.absolute(), indices, system, scales, is_seekable))
    return SurveyInput(files, common_system, meters_per_unit, warnings)


def read_header(path: Path) -> laspy.LasHeader:
    """Return the header of `path`. Raise UserError if it is unreadable."""
    with _open_reader(path) as reader:
        return reader.header


def find_excluded_points(records: PointRecords) -> Bools:
    """Return a mask of the `records` that are withheld or already classified as noise."""
    return (np.asarray(records.withheld) > 0) | np.isin(records.classification, NOISE_CLASS_CODES)


def _expand_directories(paths: Sequence[Path]) -> Iterator[Path]:
    """Yield `paths`, replacing each directory by the visible LAS and LAZ files directly in it."""
    for path in paths:
        tile_paths = sorted(path.glob("[!.]*.[lL][aA][sSzZ]")) if path.is_dir() else [path]
        if not tile_paths:
            raise UserError(f"the directory {path} contains no .las or .laz file")
        yield from tile_paths


@contextmanager
def _open_reader(path: Path, fields: Fields = ALL_FIELDS) -> Iterator[laspy.LasReader]:
    """Yield a reader for `path`, converting I/O and format errors to UserError."""
    try:
        with laspy.open(path, decompression_selection=fields) as reader:
            yield reader
    except OSError as error:
        raise UserError(f"cannot read {path}: {error.strerror or error}") from error
    except (laspy.LaspyException, lazrs.LazrsError, ValueError) as error:
        raise UserError(f"{path} is not a valid LAS, LAZ or COPC file: {error}") from error


def _get_laszip_record(header: laspy.LasHeader) -> bytes:
    return b"".join(vlr.record_data for vlr in header.vlrs.get("LasZipVlr"))


def _validate_header(path: Path, header: laspy.LasHeader) -> None:
    if not (np.isfinite([header.scales, header.offsets]).all() and header.scales.all()):
        raise UserError(
            f"{path}: header scales must be finite and nonzero, and offsets finite; "
            f"got scales={header.scales.tolist()}, offsets={header.offsets.tolist()}"
        )
    if (
        header.global_encoding.waveform_data_packets_internal
        and header.start_of_waveform_data_packet_record
    ):
        raise UserError(
            f"{path} has internal waveform packets, which LAZ cannot store; "
            "move them to a .wdp file"
        )
    if _get_laszip_record(header).startswith(_UNCHUNKED_COMPRESSOR):
        raise UserError(
            f"{path} uses the unchunked compressor of LASzip 1, which is unsupported; "
            "recompress it with a current laszip or PDAL"
        )
