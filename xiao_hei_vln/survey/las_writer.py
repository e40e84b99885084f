"""Writes a LAZ copy of an input file with new classes, preserving all attributes and VLRs."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import laspy
import numpy as np
from laspy.header import Version
from laspy.vlrs.known import WktCoordinateSystemVlr
from laspy.vlrs.vlrlist import VLRList

from xiao_hei_vln.errors import UserError
from xiao_hei_vln.geometry.arrays import Ints
from xiao_hei_vln.survey import preview_sample
from xiao_hei_vln.survey.las_reader import (
    LasFile,
    PointRecords,
    StructuredArray,
    find_excluded_points,
    read_header,
)
from xiao_hei_vln.survey.point_classes import PointClass
from xiao_hei_vln.survey.point_labels import ChunkLabels

OBJECT_ID_DIMENSION, INPUT_CLASS_DIMENSION = "survey_object", "input_class"
_ADDED_DIMENSIONS = (
    laspy.ExtraBytesParams(OBJECT_ID_DIMENSION, "u4", "Id in graph.json; 0 for none"),
    laspy.ExtraBytesParams(INPUT_CLASS_DIMENSION, "u1", "The class in the input"),
)


@dataclass(eq=False)
class WrittenFile:
    """The statistics and preview sample of one output file."""

    point_counts: Ints  # indexed by the class code in the file
    unrepresentable_count: int  # points whose class the point format cannot store
    sample_chunks: list[StructuredArray]


def write_classified_file(
    las_file: LasFile, chunk_labels: Sequence[ChunkLabels], survey_point_count: int, path: Path
) -> WrittenFile:
    """Write the points of `las_file` to `path`, with the classes in `chunk_labels`.

    Withheld points and noise keep their class. Raise UserError for multi-channel waveforms.
    """
    input_header = read_header(las_file.path)
    header, result = (
        _build_output_header(las_file, input_header),
        WrittenFile(np.zeros(256, int), 0, []),
    )
    # Point formats 0 to 5 cannot store a class above 31.
    max_class, channels = header.point_format.dimension_by_name("classification").max, set[int]()
    with laspy.open(
        path, "w", header=header, do_compress=True, encoding_errors="replace"
    ) as writer:
        for labels, records in zip(
            chunk_labels, las_file.read_chunks(las_file.chunks), strict=True
        ):
            point_classes, object_ids = labels.read()
            if header.point_format.id in (9, 10):
                channels.update(np.unique(np.asarray(records.scanner_channel)))
            if len(channels) > 1:  # lazrs 0.8 corrupts multi-channel waveform fields
                raise UserError(
                    f"{las_file.path} has waveforms from several scanner channels "
                    f"({', '.join(map(str, sorted(channels)))}); split it by scanner_channel"
                )
            input_classes, is_excluded = (
                np.asarray(records.classification),
                find_excluded_points(records),
            )
            point_classes[is_excluded] = PointClass.NOISE
            class_codes = np.where(
                point_classes > max_class, np.uint8(PointClass.OTHER), point_classes
            )
            class_codes[is_excluded] = input_classes[is_excluded]
            output = _extend_records(records, header)
            output.classification, output[OBJECT_ID_DIMENSION] = class_codes, object_ids
            if INPUT_CLASS_DIMENSION not in input_header.point_format.dimension_names:
                output[INPUT_CLASS_DIMENSION] = input_classes
            writer.write_points(output)

            result.point_counts += np.bincount(class_codes, minlength=256)
            result.unrepresentable_count += int((point_classes > max_class).sum())
            result.sample_chunks.append(
                preview_sample.build_sample_rows(
                    las_file, labels.chunk, survey_point_count, records, point_classes, object_ids
                )
            )
        _restore_extra_bytes_descriptors(writer.header, input_header)
        if header.evlrs:
            writer.write_evlrs(header.evlrs)
    return result


def _build_output_header(las_file: LasFile, input_header: laspy.LasHeader) -> laspy.LasHeader:
    """Return a copy of `input_header` with `_ADDED_DIMENSIONS` and a CRS, without COPC records."""
    header = copy.copy(input_header)
    # The two COPC records contain byte offsets into the input, which are invalid in the output.
    header._vlrs, header.evlrs = (
        VLRList(record for record in records or () if record.user_id != "copc")
        for records in (input_header.vlrs, input_header.evlrs)
    )
    header = copy.deepcopy(header)
    if header.version == "1.0":  # laspy cannot write it, and 1.1 has the same layout
        header.version = Version(1, 1)
    has_crs = any(vlr.user_id == "LASF_Projection" for vlr in (*header.vlrs, *(header.evlrs or ())))
    if not has_crs and (crs := las_file.coordinate_system.crs):
        header.vlrs.append(WktCoordinateSystemVlr(crs.to_wkt()))
        header.global_encoding.wkt = header.version.minor >= 4
    existing_names = set(header.point_format.dimension_names)
    header.add_extra_dims(
        [dimension for dimension in _ADDED_DIMENSIONS if dimension.name not in existing_names]
    )
    return header


def _restore_extra_bytes_descriptors(
    header: laspy.LasHeader, input_header: laspy.LasHeader
) -> None:
    """Copy the input's extra-bytes descriptors to `header`, and clear the added ones' options.

    laspy regenerates the descriptors, dropping `no_data` and computing an incorrect range.
    """
    descriptors = header.vlrs.get("ExtraBytesVlr")[0].extra_bytes_structs
    for added_descriptor in (
        descriptor
        for descriptor in descriptors
        if descriptor.format_name() in (OBJECT_ID_DIMENSION, INPUT_CLASS_DIMENSION)
    ):
        added_descriptor.options = 0
    for record in input_header.vlrs.get("ExtraBytesVlr")[:1]:
        descriptors[: len(record.extra_bytes_structs)] = record.extra_bytes_structs


def _extend_records(records: PointRecords, header: laspy.LasHeader) -> PointRecords:
    """Return `records` zero-padded to the point format of `header`.

    Copying raw bytes is faster than copying each field, and introduces no rounding.
    """
    output = PointRecords.zeros(len(records), header=header)
    input_bytes, output_bytes = (
        chunk.array.view(np.uint8).reshape(len(records), -1) for chunk in (records, output)
    )
    output_bytes[:, : input_bytes.shape[1]] = input_bytes
    return output
