"""Saves the node's map on a thread of its own, into one directory for each run."""

import logging
import os
import threading
import time
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from xiao_hei_vln.config import Config
from xiao_hei_vln.errors import BadMessageError, UserError
from xiao_hei_vln.persistence import node_saves
from xiao_hei_vln.persistence.node_saves import SAVE_INFO_FILENAME, ResumedMap, SaveInfo
from xiao_hei_vln.persistence.run_directory import check_writable, lock_directory, write_files
from xiao_hei_vln.pipeline.pipeline import Pipeline
from xiao_hei_vln.report.run_artifacts import build_run_files

log = logging.getLogger(__name__)

WARNING_SOURCE, WARNING_CAUSE = "output.directory", "save failed"


class MapSaver:
    """Captures the graph and the map of `pipeline` together, and writes them.

    A failed save is a warning in `pipeline.faults` until one succeeds. The directories that the
    node has resumed or written are locked, so that nothing edits or removes them meanwhile.
    """

    def __init__(
        self, pipeline: Pipeline, config: Config, node_name: str, resumed: ResumedMap | None = None
    ) -> None:
        self._pipeline, self._node_name = pipeline, node_name
        self._output_directory = Path(config.output.directory).expanduser()
        self._executor = ThreadPoolExecutor(1, "map_saver")
        self._periodic_save: Future[Path | None] | None = None
        self._saved_revision = pipeline.revision  # a resumed map needs no save until it changes
        self._run_lock = threading.Lock()  # pairs a captured map with the info of its run
        self._source_lock, self._directory_lock = ExitStack(), ExitStack()
        self._run_info = self._create_run_info()
        check_writable(self._output_directory / self._run_info.directory_name)
        node_saves.remove_temporary_files(self._output_directory)
        if resumed:
            self._source_lock.enter_context(lock_directory(resumed.directory))
            is_latest = config.map.resume == "latest"
            digest = node_saves.compute_map_digest(resumed.directory) if is_latest else ""
            source_name = resumed.directory.resolve().name
            self._run_info = replace(self._run_info, source_name=source_name, source_digest=digest)

    def submit_save(self, config: Config, *, only_if_changed: bool) -> Future[Path | None]:
        """Start a save. The result is its directory, or None if it was skipped.

        `only_if_changed` skips a map that is empty or that has not changed since its last save.
        """
        return self._executor.submit(self._save_map, config, only_if_changed)

    def submit_periodic_save(self, config: Config) -> None:
        """Start a save of a changed map, unless the previous one is running."""
        if self._periodic_save is None or self._periodic_save.done():
            self._periodic_save = self.submit_save(config, only_if_changed=True)
            self._periodic_save.add_done_callback(_log_unexpected_error)

    def start_new_run(self) -> None:
        """Clear the pipeline's map and save to a new directory, so that earlier saves are kept.

        The reset is recorded at once, so that `latest` does not resume the cleared map.
        """
        with self._run_lock:
            self._pipeline.reset_map()
            self._run_info = replace(self._create_run_info(self._run_info), follows_reset=True)
            self._executor.submit(self._record_reset, replace(self._run_info, is_empty=True))

    def close(self) -> None:
        """Wait for the pending saves, and unlock the directories."""
        self._executor.shutdown()
        self._source_lock.close()
        self._directory_lock.close()

    def _create_run_info(self, previous: SaveInfo | None = None) -> SaveInfo:
        infos = [*filter(None, (previous, *node_saves.list_runs(self._output_directory).values()))]
        name = f"{time.strftime('%Y-%m-%d-%H-%M-%S')}-{os.getpid()}"
        # Nodes in containers can share a process id, but not a namespace.
        name += self._node_name.rpartition("/")[0].replace("/", "-")
        used_names = {info.directory_name for info in infos}
        while name in used_names or (self._output_directory / name).exists():
            name += "+"
        sequence_number = max((info.sequence_number for info in infos), default=0) + 1
        return SaveInfo(self._node_name, sequence_number, name)

    def _record_reset(self, info: SaveInfo) -> None:
        self._source_lock.close()
        # A save that was queued before the reset may have written this run already.
        if not (self._output_directory / info.directory_name).exists():
            self._write_run(info, {})

    def _save_map(self, config: Config, only_if_changed: bool) -> Path | None:
        revision, has_models = self._pipeline.revision, self._pipeline.frontend is not None
        if only_if_changed and (revision == self._saved_revision or not has_models):
            return None
        if not has_models:
            raise UserError("there is nothing to save until the models have loaded")
        with self._run_lock:
            info, (snapshot, map_state) = self._run_info, self._pipeline.capture_state()
        info = replace(info, is_empty=node_saves.is_map_empty(map_state))
        if only_if_changed and info.is_empty:
            return None
        files = build_run_files(snapshot, config, info.directory_name, map_state)
        directory, self._saved_revision = self._write_run(info, files), revision
        return directory

    def _write_run(self, info: SaveInfo, files: dict[str, bytes]) -> Path:
        directory, faults = self._output_directory / info.directory_name, self._pipeline.faults
        try:
            write_files(directory, files | {SAVE_INFO_FILENAME: info.to_json()}, keep_backup=False)
        except UserError as error:
            faults.set_warning(WARNING_SOURCE, BadMessageError(WARNING_CAUSE, str(error)))
            raise
        faults.clear_warning(WARNING_SOURCE, WARNING_CAUSE)
        with self._directory_lock:  # releases the previous lock after the new one is taken
            self._directory_lock = ExitStack()
            self._directory_lock.enter_context(lock_directory(directory))
        node_saves.remove_obsolete_runs(directory)
        return directory


def _log_unexpected_error(save: Future[Path | None]) -> None:
    if (error := save.exception()) and not isinstance(error, UserError):
        log.error("a save failed: %r", error)
