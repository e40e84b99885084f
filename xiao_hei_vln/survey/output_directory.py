"""Manages a survey's scratch directory, and replaces an earlier run without touching user files."""

import fcntl
import filecmp
import json
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from xiao_hei_vln.errors import UserError
from xiao_hei_vln.graph import embedding_search
from xiao_hei_vln.persistence import occupancy_file
from xiao_hei_vln.persistence.detection_log import DETECTION_LOG_FILENAME
from xiao_hei_vln.persistence.map_archive import MAP_ARCHIVE_FILENAME
from xiao_hei_vln.persistence.run_directory import create_backup_directory
from xiao_hei_vln.report import mcap_recorder, ply_file
from xiao_hei_vln.survey.inventory import CSV_FILE_NAME, GEOPACKAGE_FILE_NAME
from xiao_hei_vln.survey.las_reader import read_header
from xiao_hei_vln.survey.las_writer import OBJECT_ID_DIMENSION
from xiao_hei_vln.survey.preview_sample import SAMPLE_FILE_NAME

_SCRATCH_PREFIX, _LOCK_FILE_NAME = ".survey-", "survey.lock"
_COMMON_FILE_NAMES = ("graph.json", "report.html", ply_file.FILENAME, "settings.yaml")
_INVENTORY_FILE_NAMES = (GEOPACKAGE_FILE_NAME, CSV_FILE_NAME)
_REPLAY_FILE_NAMES = (
    MAP_ARCHIVE_FILENAME,
    DETECTION_LOG_FILENAME,
    embedding_search.FILENAME,
    mcap_recorder.FILENAME,
    occupancy_file.FILENAME,
)


def plan_output_names(input_paths: Sequence[Path], output_directory: Path) -> list[str]:
    """Return the name of each input's output file, followed by the survey's other file names.

    Raise UserError if two outputs collide, or if one would replace an input or a user's file.
    """
    input_by_name: dict[str, Path] = {}
    for path in input_paths:
        output_path = output_directory / f"{path.stem}.laz"
        if (other_path := input_by_name.setdefault(output_path.name.casefold(), path)) is not path:
            raise UserError(f"{other_path} and {path} would both be written to {output_path}")
        if output_path.exists() and any(map(output_path.samefile, input_paths)):
            raise UserError(
                f"{output_path} is an input and would be overwritten; choose another --out"
            )
    names = [f"{path.stem}.laz" for path in input_paths]
    names += [*_COMMON_FILE_NAMES, *_INVENTORY_FILE_NAMES, SAMPLE_FILE_NAME]
    _find_earlier_run(output_directory, names)
    return names


@contextmanager
def open_scratch_directory(output_directory: Path) -> Iterator[Path]:
    """Yield a temporary directory in `output_directory`, after removing those of killed runs."""
    output_directory.mkdir(parents=True, exist_ok=True)
    for lock_path in output_directory.glob(f"{_SCRATCH_PREFIX}*/{_LOCK_FILE_NAME}"):
        with suppress(OSError), lock_path.open("r+") as lock_file:
            fcntl.flock(lock_file, fcntl.LOCK_EX | fcntl.LOCK_NB)  # fails while its run is alive
            shutil.rmtree(lock_path.parent)
    directory = Path(tempfile.mkdtemp(prefix=_SCRATCH_PREFIX, dir=output_directory)).resolve()
    try:
        with (directory / _LOCK_FILE_NAME).open("w") as lock_file:
            fcntl.flock(lock_file, fcntl.LOCK_EX)
            yield directory
    finally:
        # After the rename, tasks that outlive an interruption cannot create files in it.
        removed_directory = directory.rename(directory.with_suffix(".removed"))
        shutil.rmtree(removed_directory, ignore_errors=True)


def commit_output_files(
    names: Sequence[str], scratch_directory: Path, output_directory: Path
) -> Path | None:
    """Move `names` to `output_directory`; return the backup directory of a differing earlier run.

    The files are renamed, because they may be too large to copy or to load into memory.
    """
    earlier_names, backup_directory = _find_earlier_run(output_directory, names), None
    identical_names, *_ = filecmp.cmpfiles(
        output_directory, scratch_directory, earlier_names, shallow=False
    )
    if identical_names != earlier_names:
        backup_directory = create_backup_directory(output_directory)
        for name in reversed(earlier_names):  # `graph.json` identifies the others, so it is last
            (output_directory / name).rename(backup_directory / name)
    for name in sorted(names, key=lambda name: name != "graph.json"):
        (scratch_directory / name).replace(output_directory / name)
    return backup_directory


def _find_earlier_run(directory: Path, output_names: Sequence[str]) -> list[str]:
    """Return the names of the files that an earlier survey or replay wrote to `directory`.

    Raise UserError if any other file has one of `output_names`.
    """
    graph: dict[str, Any] = {}
    with suppress(OSError, ValueError, TypeError):
        graph = dict(json.loads((directory / "graph.json").read_bytes()))
    names: list[str] = []
    if {"version", "frame_id", "objects", "models"} <= graph.keys():
        is_survey, point_files = "survey" in graph["models"], graph.get("point_files")
        names += [*_COMMON_FILE_NAMES, *([SAMPLE_FILE_NAME] if is_survey else _REPLAY_FILE_NAMES)]
        names += _INVENTORY_FILE_NAMES if point_files else ()
        names += [
            path.name
            for path in sorted(directory.glob("*.laz"))
            if is_survey and (not point_files or path.name in point_files) and _is_classified(path)
        ]
    for name in output_names:
        if name not in names and (directory / name).exists():
            raise UserError(
                f"{directory / name} is not from an earlier run and would be overwritten; "
                "choose another --out"
            )
    return [name for name in names if (directory / name).exists()]


def _is_classified(path: Path) -> bool:
    try:
        return OBJECT_ID_DIMENSION in read_header(path).point_format.dimension_names
    except UserError:
        return False
