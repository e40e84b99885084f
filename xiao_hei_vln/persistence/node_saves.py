"""The run directories under `output.directory`: which is a node's latest, and which are obsolete.

Each has a `save.json`, because file times and names follow a clock that can be reset.
"""

import hashlib
import logging
import shutil
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from xiao_hei_vln.config import Config
from xiao_hei_vln.errors import UserError
from xiao_hei_vln.history.state import deserialize_history
from xiao_hei_vln.persistence import run_directory
from xiao_hei_vln.persistence.map_archive import MAP_ARCHIVE_FILENAME, load_map_state
from xiao_hei_vln.tracking.state import MapState

log = logging.getLogger(__name__)

SAVE_INFO_FILENAME = "save.json"
KEPT_ANCESTOR_COUNT = 2  # earlier versions of a map, in case the newest is damaged


@dataclass(frozen=True)
class SaveInfo:
    """The content of `save.json`."""

    node: str  # fully qualified name
    sequence_number: int  # greater than that of every earlier run in the output directory
    directory_name: str  # a directory that a user has renamed or copied is never removed
    source_name: str = ""  # the run directory that was resumed
    source_digest: str = ""  # of its map at that time, if `map.resume` was `latest`
    is_empty: bool = False
    follows_reset: bool = False  # `latest` does not look past it

    def to_json(self) -> bytes:
        """Return the file's content."""
        return _SAVE_INFO_ADAPTER.dump_json(self, indent=1)


@dataclass(frozen=True)
class ResumedMap:
    """A loaded map with its run directory."""

    map_state: MapState
    directory: Path


_SAVE_INFO_ADAPTER = TypeAdapter(SaveInfo)


def list_runs(output_directory: Path) -> dict[Path, SaveInfo | None]:
    """Return the run directories, newest first. Those without a valid `save.json` are last."""
    infos: dict[Path, SaveInfo | None] = {}
    for directory in sorted(output_directory.glob("[!.]*"), reverse=True):
        infos[directory] = None
        with suppress(OSError, ValidationError):
            content = (directory / SAVE_INFO_FILENAME).read_bytes()
            infos[directory] = _SAVE_INFO_ADAPTER.validate_json(content)
    return dict(sorted(infos.items(), key=lambda item: -item[1].sequence_number if item[1] else 0))


def resume_map(config: Config, node_name: str | None = None) -> ResumedMap | None:
    """Load the map that `map.resume` specifies, or return None if there is none.

    `latest` is the newest map of `node_name` (by default, of any node) since its last reset that
    loads and is not empty. Raises UserError if there are maps and none loads.
    """
    if config.map.resume != "latest":
        return _load_map(config)
    errors = []
    for directory, info in list_runs(Path(config.output.directory).expanduser()).items():
        if info and node_name not in (None, info.node):
            continue
        if not info.is_empty if info else (directory / MAP_ARCHIVE_FILENAME).is_file():
            try:
                resumed = _load_map(
                    config.with_overrides({"map.resume": str(directory.absolute())})
                )
                if resumed and not is_map_empty(resumed.map_state):
                    log.info("resuming %s", directory)
                    return resumed
            except UserError as error:
                log.warning("skipping a saved map: %s", error)
                errors.append(error)
        if info and info.follows_reset:
            break
    if errors:
        raise errors[0]
    log.info("starting a new map: %s has none to resume", config.output.directory)
    return None


def is_map_empty(map_state: MapState) -> bool:
    """Return whether `map_state` has no voxels, tracks or annotations."""
    has_voxels = len(map_state.voxel_map_state.voxels) > 0
    return not (has_voxels or map_state.track_store.tracks or map_state.annotations)


def compute_map_digest(directory: Path) -> str:
    """Return the SHA-256 of the map in `directory`, or "" if it cannot be read."""
    try:
        return hashlib.sha256((directory / MAP_ARCHIVE_FILENAME).read_bytes()).hexdigest()
    except OSError:
        return ""


def remove_temporary_files(output_directory: Path) -> None:
    """Remove what killed nodes left in `output_directory`."""
    run_directory.remove_staging_directories(output_directory)
    for directory in list_runs(output_directory):
        with run_directory.lock_directory(directory, exclusive=True) as is_unused:
            if is_unused:
                run_directory.remove_temporary_files(directory)


def remove_obsolete_runs(newest_directory: Path) -> None:
    """Remove the runs of a node that hold nothing which its run in `newest_directory` lacks.

    These are its earlier empty runs, and the versions of the same map beyond `KEPT_ANCESTOR_COUNT`.
    A run is kept if it is in use, or if a user has edited, renamed, added to or named it.
    """
    runs = list_runs(newest_directory.parent)
    if not (newest := runs.get(newest_directory)):
        return
    own_runs = {d: i for d, i in runs.items() if i and i.node == newest.node}
    obsolete = [
        directory
        for directory, info in own_runs.items()
        if info.is_empty
        and directory != newest_directory
        and (not info.follows_reset or newest.follows_reset)
    ]
    child, ancestors = newest, dict[Path, str]()
    while (
        child.source_digest
        and (parent := newest_directory.with_name(child.source_name)) in own_runs
    ):
        if parent in ancestors:
            break
        ancestors[parent], child = child.source_digest, own_runs[parent]
    obsolete += [
        directory
        for directory, digest in list(ancestors.items())[KEPT_ANCESTOR_COUNT:]
        if compute_map_digest(directory) == digest
    ]
    named_sources = {info.source_name for info in runs.values() if info and not info.source_digest}
    for directory in obsolete:
        if directory.name == own_runs[directory].directory_name not in named_sources:
            _remove_run(directory)


def _load_map(config: Config) -> ResumedMap | None:
    if not (map_state := load_map_state(config)):
        return None
    deserialize_history(map_state.annotations)  # so that invalid ones make the map unusable
    path = Path(config.map.resume).expanduser()
    return ResumedMap(map_state, path if path.is_dir() else path.parent)


def _remove_run(directory: Path) -> None:
    with suppress(OSError), run_directory.lock_directory(directory, exclusive=True) as is_unused:
        if is_unused and all(p.name in run_directory.RUN_FILENAMES for p in directory.iterdir()):
            # After the rename, a kill leaves a staging directory rather than part of a run.
            staging_name = f"{run_directory.STAGING_PREFIX}{directory.name}"
            shutil.rmtree(directory.rename(directory.with_name(staging_name)))
