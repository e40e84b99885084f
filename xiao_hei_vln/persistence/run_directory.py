"""Writes the files of a run directory atomically."""

import ctypes
import fcntl
import itertools
import os
import re
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from xiao_hei_vln.errors import UserError
from xiao_hei_vln.files import write_atomically

RUN_FILENAMES = (
    "graph.json report.html map.zip likeness.npz points.ply occupancy.png settings.yaml "
    "views.json scene_graph.mcap objects.csv save.json"
).split()
STAGING_PREFIX = ".xiao-hei-staging-"
_AT_FDCWD, _RENAME_EXCHANGE = -100, 2  # from Linux's fcntl.h and stdio.h


def check_writable(output_directory: Path) -> None:
    """Raise `UserError` if `output_directory`, or its nearest existing ancestor, is not writable.

    Call this before processing, so that the failure is reported early.
    """
    existing_ancestor = next(
        path for path in (output_directory, *output_directory.absolute().parents) if path.exists()
    )
    try:
        tempfile.TemporaryFile(dir=existing_ancestor).close()
    except OSError as error:
        raise UserError(f"cannot write to {output_directory}: {error.strerror}") from error


def create_backup_directory(output_directory: Path) -> Path:
    """Create and return the first unused `earlier-N` subdirectory of `output_directory`."""
    backup_directory = next(
        path
        for index in itertools.count(1)
        if not (path := output_directory / f"earlier-{index}").exists()
    )
    backup_directory.mkdir()
    return backup_directory


@contextmanager
def lock_directory(directory: Path, *, exclusive: bool = False) -> Iterator[bool]:
    """Try to lock `directory` without waiting, and yield false if another lock prevents it.

    A shared lock marks it as in use, and ends with its process, even after SIGKILL.
    """
    with ExitStack() as stack:
        is_available = True
        try:
            stack.callback(os.close, descriptor := os.open(directory, os.O_RDONLY))
            fcntl.flock(descriptor, (fcntl.LOCK_EX if exclusive else fcntl.LOCK_SH) | fcntl.LOCK_NB)
        except OSError as error:  # any other error means that there are no locks, as on NFS
            is_available = not isinstance(error, BlockingIOError)
        yield is_available


def write_files(
    output_directory: Path, files: Mapping[str, bytes], *, keep_backup: bool
) -> Path | None:
    """Write all of `files` (content by filename) or none; raise `UserError` on failure.

    If `keep_backup` is set and an existing file would change, the existing files are first copied
    to a new backup directory. Returns that directory, or None.
    """
    backup_directory = None
    try:
        paths = [path for name in files if (path := output_directory / name).exists()]
        if keep_backup and any(path.read_bytes() != files[path.name] for path in paths):
            backup_directory = create_backup_directory(output_directory)
            for path in paths:
                shutil.copy2(path, backup_directory)
        if not ("graph.json" in files and _replace_directory(output_directory.resolve(), files)):
            _replace_files(output_directory, files)
        return backup_directory
    except OSError as error:
        if backup_directory:
            shutil.rmtree(backup_directory, ignore_errors=True)
        raise UserError(f"cannot write to {output_directory}: {error.strerror}") from error


def remove_staging_directories(parent_directory: Path) -> None:
    """Remove what killed writers left beside their run directories in `parent_directory`."""
    for directory in parent_directory.glob(f"{STAGING_PREFIX}*"):
        with lock_directory(directory, exclusive=True) as is_unused:
            if is_unused:
                shutil.rmtree(directory, ignore_errors=True)


def remove_temporary_files(run_directory: Path) -> None:
    """Remove the temporary files of `write_atomically` from a run directory that has no writer."""
    for path in run_directory.glob(".*"):
        if (match := re.fullmatch(r"\.\d+\.(.+)", path.name)) and match[1] in RUN_FILENAMES:
            with suppress(OSError):
                path.unlink()


def _replace_files(directory: Path, files: Mapping[str, bytes]) -> None:
    """Write every file under a temporary name, and only then rename each."""
    with ExitStack() as pending_writes:
        for filename, content in files.items():
            with pending_writes.enter_context(write_atomically(directory / filename)).open(
                "wb"
            ) as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())


def _replace_directory(directory: Path, files: Mapping[str, bytes]) -> bool:
    """Write `files` so that `directory` has all of them or none, even after SIGKILL or a power cut.

    Returns false if that is impossible, as for a mount point or a directory with subdirectories
    other than backups.
    """
    entries = list(directory.iterdir()) if directory.exists() else []
    if any(entry.is_dir() and not entry.name.startswith("earlier-") for entry in entries):
        return False
    staging_directory = directory.with_name(f"{STAGING_PREFIX}{os.urandom(8).hex()}")
    with ExitStack() as stack:
        try:
            remove_staging_directories(directory.parent)
            staging_directory.mkdir(parents=True)
            stack.callback(shutil.rmtree, staging_directory, ignore_errors=True)
            stack.enter_context(lock_directory(staging_directory))
            stack.enter_context(lock_directory(directory))
            if directory.exists():  # hard links, which also fail if it is on another file system
                shutil.copytree(
                    directory, staging_directory, True, copy_function=os.link, dirs_exist_ok=True
                )
        except OSError:
            return False
        _replace_files(staging_directory, files)
        _sync_directory(staging_directory)
        if not directory.exists():
            staging_directory.rename(directory)
        elif _exchange_paths(staging_directory, directory):
            # The original directory is updated and put back, since processes may have it open.
            for filename in files:
                (staging_directory / filename).unlink(missing_ok=True)
                os.link(directory / filename, staging_directory / filename)
            _sync_directory(staging_directory)
            _exchange_paths(staging_directory, directory)
        else:
            return False
        _sync_directory(directory.parent)
    return True


def _exchange_paths(first: Path, second: Path) -> bool:
    """Swap two directory entries atomically; return false if the system cannot."""
    if not (renameat2 := getattr(ctypes.CDLL(None), "renameat2", None)):
        return False
    return bool(renameat2(_AT_FDCWD, bytes(first), _AT_FDCWD, bytes(second), _RENAME_EXCHANGE) == 0)


def _sync_directory(directory: Path) -> None:
    with suppress(OSError), ExitStack() as stack:  # not every file system supports it
        stack.callback(os.close, descriptor := os.open(directory, os.O_RDONLY))
        os.fsync(descriptor)
