"""Discovery of the files of a bag, and dispatch to the reader for each format."""

import re
from collections.abc import Mapping
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from tempfile import mkdtemp
from typing import NamedTuple

import zstandard

from xiao_hei_vln.errors import UserError
from xiao_hei_vln.files import read_yaml_mapping
from xiao_hei_vln.records import NS_PER_SECOND
from xiao_hei_vln.sensors.storage import mcap, ros1, sqlite
from xiao_hei_vln.sensors.storage.bag_file import BagFile

MAX_SPLIT_GAP_NS = NS_PER_SECOND  # between differently named files of one recording
_SPLIT_SUFFIX = re.compile(r"_\d{1,4}\.[a-z3.]+$")
_FORMAT_BY_SUFFIX = {".mcap": mcap, ".db3": sqlite, ".bag": ros1, ".active": ros1}


class UnreadableFileError(UserError):
    """One file yields no messages; the bag's other files may still be readable."""


class BagMetadata(NamedTuple):
    """The contents of `metadata.yaml`. A recorder writes it last, so it may be missing or empty."""

    files: list[Path]
    message_count: int = 0


def read_metadata(directory: Path) -> BagMetadata:
    """Parse `metadata.yaml` in `directory`; return empty metadata if it is missing or invalid."""
    with suppress(UserError, KeyError, TypeError, ValueError):
        metadata = read_yaml_mapping(directory / "metadata.yaml")["rosbag2_bagfile_information"]
        files = [directory / Path(name).name for name in metadata["relative_file_paths"]]
        return BagMetadata(files, int(metadata["message_count"]))
    return BagMetadata([])


def find_bag_files(directory: Path) -> list[Path]:
    """Return the bag files in `directory` in numeric order, preferring uncompressed copies."""
    paths = {strip_zstd_suffix(path): path for path in sorted(directory.iterdir(), reverse=True)}
    bag_paths = [
        path
        for uncompressed_path, path in paths.items()
        if uncompressed_path.suffix in _FORMAT_BY_SUFFIX
    ]
    return sorted(
        bag_paths, key=lambda path: re.sub(r"\d+", lambda match: match[0].zfill(20), path.name)
    )


def list_recording_files(directory: Path, listed_paths: list[Path]) -> list[Path]:
    """Return `listed_paths`, those of `metadata.yaml`, and then the bag files that it omits."""
    listed = set(map(strip_zstd_suffix, listed_paths))
    unlisted = [path for path in find_bag_files(directory) if strip_zstd_suffix(path) not in listed]
    return [*listed_paths, *unlisted]


def check_single_recording(directory: Path, files: Mapping[str, BagFile]) -> None:
    """Raise UserError if `files`, keyed by name, are not the parts of one recording.

    Parts are adjacent in time. Files that overlap in time must have different topics.
    """
    named_files = sorted(
        (item for item in files.items() if item[1].message_counts.total()),
        key=lambda item: item[1].start_time_ns,
    )
    for (name, file), (next_name, next_file) in pairwise(named_files):
        gap_ns = next_file.start_time_ns - file.end_time_ns
        shares_topics = any(
            "tf" not in topic for topic in (+file.message_counts & +next_file.message_counts)
        )
        is_same_series = _SPLIT_SUFFIX.sub("", name) == _SPLIT_SUFFIX.sub("", next_name)
        if shares_topics and not is_same_series and abs(gap_ns) > MAX_SPLIT_GAP_NS:
            raise UserError(
                f"{directory} holds two recordings, {name} and {next_name}; give the path of one "
                "file, or move each recording to its own directory"
            )


def strip_zstd_suffix(path: Path) -> Path:
    """Return `path` without a trailing `.zstd`."""
    return path.with_name(path.name.removesuffix(".zstd"))


def open_bag_file(path: Path, temp_directory: Path) -> BagFile:
    """Open one bag file, first decompressing it under `temp_directory` if it ends in `.zstd`.

    Raises UnreadableFileError if it is missing or unreadable, and UserError if the decompressed
    copy cannot be written.
    """
    if strip_zstd_suffix(path).suffix not in _FORMAT_BY_SUFFIX or not path.is_file():
        raise UnreadableFileError("no such .mcap, .db3 or .bag file")
    if path != strip_zstd_suffix(path):
        path = _decompress_file(
            path, Path(mkdtemp(dir=temp_directory), strip_zstd_suffix(path).name)
        )
    try:
        bag_file: BagFile = _FORMAT_BY_SUFFIX[path.suffix].open_file(path)
    except Exception as error:  # exception types vary by storage and compression library
        raise UnreadableFileError(str(error) or "the file is empty") from error
    if not (bag_file.is_complete or bag_file.message_counts):
        raise UnreadableFileError("the file ends before its first complete message")
    return bag_file


def _decompress_file(compressed_path: Path, output_path: Path) -> Path:
    try:
        # Corrupt input produces a truncated output file, which is read up to the truncation.
        with (
            compressed_path.open("rb") as source,
            output_path.open("wb") as target,
            suppress(zstandard.ZstdError),
        ):
            zstandard.ZstdDecompressor().copy_stream(source, target)
    except OSError as error:
        raise UserError(
            f"cannot decompress {compressed_path} into TMPDIR: {error.strerror}"
        ) from error
    return output_path
