"""A node's saves over restarts, resets and faults, with `MapSaver` and no ROS."""

import errno
import logging
import os
import shutil
import signal
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import pytest

from support.block_scene import ColorFrontend
from xiao_hei_vln.config import Config
from xiao_hei_vln.errors import UserError
from xiao_hei_vln.graph.edits import parse_edit
from xiao_hei_vln.persistence import run_directory
from xiao_hei_vln.persistence.map_archive import serialize_map_state
from xiao_hei_vln.persistence.node_saves import KEPT_ANCESTOR_COUNT, list_runs, resume_map
from xiao_hei_vln.pipeline.pipeline import Pipeline
from xiao_hei_vln.ros import map_saver

FRONTEND = ColorFrontend()


@pytest.fixture
def run_node(tmp_path, monkeypatch):
    """A function that starts a node, performs `actions` and stops it.

    An action is "reset", "save", or a name for a location, which identifies the map later.
    """
    monkeypatch.setattr(
        map_saver,
        "build_run_files",
        lambda *arguments: {"graph.json": b"{}", "map.zip": serialize_map_state(arguments[-1])},
    )

    def run(*actions, name="/node", resume="latest", output_directory=tmp_path):
        settings = {
            "map.resume": str(resume),
            "map.frame": "map",
            "output.directory": str(output_directory),
        }
        config = Config().with_overrides(settings)
        resumed = resume_map(config, name)
        pipeline = Pipeline(config, FRONTEND, live=True, map_state=resumed and resumed.map_state)
        names = [location.label for location in pipeline.create_snapshot().graph.locations]
        with closing(map_saver.MapSaver(pipeline, config, name, resumed)) as saver:
            for action in actions:
                if action == "reset":
                    saver.start_new_run()
                elif action == "save":
                    saver.submit_save(config, only_if_changed=False).result()
                elif callable(action):
                    action(
                        pipeline, lambda: saver.submit_save(config, only_if_changed=False).result()
                    )
                else:
                    pipeline.apply_edit(parse_edit(f"name-location {action} --at 0,0,0"))
            directory = saver.submit_save(config, only_if_changed=True).result()
        return SimpleNamespace(resumed_names=names, directory=directory)

    return run


def test_latest_does_not_resume_cleared_map(run_node):
    first = run_node("a")
    assert run_node("reset").resumed_names == ["a"]
    assert run_node("b").resumed_names == []
    assert run_node().resumed_names == ["b"]
    assert run_node(resume=first.directory).resumed_names == ["a"]


def test_each_node_resumes_its_own_map_and_logs_it(run_node, caplog):
    directory = run_node("a", name="/a/node").directory
    run_node("b", name="/b/node")
    with caplog.at_level(logging.INFO, "xiao_hei_vln"):
        assert run_node(name="/a/node").resumed_names == ["a"]
    assert f"resuming {directory}" in caplog.text


def test_latest_skips_empty_saves_which_do_not_accumulate(run_node, tmp_path):
    run_node("a")
    for _ in range(3):
        run_node("save", resume="")
    assert run_node().resumed_names == ["a"]
    assert len(list_runs(tmp_path)) == 2


def test_latest_skips_damaged_map_and_fails_only_if_all_are(run_node):
    first, second = run_node("a"), run_node("b")
    (second.directory / "map.zip").write_bytes(b"")
    assert run_node().resumed_names == ["a"]
    (first.directory / "map.zip").unlink()
    with pytest.raises(UserError, match="cannot resume"):
        run_node()


def test_latest_ignores_clock_and_file_times(run_node, tmp_path, monkeypatch):
    first = run_node("a")
    monkeypatch.setattr(map_saver.time, "strftime", lambda _: "1970-01-01-00-00-00")
    run_node("b")
    os.utime(first.directory / "map.zip", (2**32, 2**32))
    assert run_node().resumed_names == ["a", "b"]


def test_latest_of_released_version_goes_by_dated_name(tmp_path):
    for name in ("2027-01-02-00-00-00-1", "2027-01-01-00-00-00-1"):
        (tmp_path / name).mkdir()
        shutil.copy(Path(__file__).with_name("map_v1.zip"), tmp_path / name / "map.zip")
    config = Config().with_overrides({"map.resume": "latest", "output.directory": str(tmp_path)})
    assert resume_map(config, "/node").directory.name == "2027-01-02-00-00-00-1"


def test_restarts_keep_bounded_versions_and_every_distinct_map(run_node, tmp_path):
    distinct = run_node("other").directory
    run_node("reset")
    directories = [run_node(name).directory for name in "abcdef"]
    assert run_node().directory is None  # nothing changed
    kept = {path for path, info in list_runs(tmp_path).items() if not info.is_empty}
    assert kept == {distinct, *directories[-1 - KEPT_ANCESTOR_COUNT :]}
    assert run_node().resumed_names == [*"abcdef"]


@pytest.mark.parametrize("usage", ["notes", "edited", "resumed by path"])
def test_old_version_that_user_has_used_is_kept(run_node, usage):
    first = run_node("a").directory
    if usage == "resumed by path":
        run_node("x", resume=first, name="/other")
    run_node("b")
    if usage != "resumed by path":
        (first / ("notes.txt" if usage == "notes" else "map.zip")).write_text("changed")
    for name in "cde":
        run_node(name)
    assert (first / "map.zip").exists()


def test_failed_save_keeps_earlier_one_and_warns_until_one_succeeds(
    run_node, tmp_path, monkeypatch
):
    def fill_disk(pipeline, save_map):
        def raise_error(_):
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

        contents = {path: path.read_bytes() for path in tmp_path.glob("*/*")}
        with monkeypatch.context() as patch:
            patch.setattr(os, "fsync", raise_error)
            with pytest.raises(UserError):
                save_map()
        assert {path: path.read_bytes() for path in tmp_path.glob("*/*")} == contents
        (warning,) = pipeline.faults.get_warnings()
        assert "save failed" in warning
        assert "No space left" in warning
        save_map()
        assert pipeline.faults.get_warnings() == []

    run_node("a", "save", "b", fill_disk)


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize("has_earlier_save", [False, True])
def test_save_is_whole_or_absent_after_sigkill_at_any_step(tmp_path, run_node, has_earlier_save):
    directory, filenames = tmp_path / "run", ("graph.json", "map.zip", "points.ply")
    outcomes = set()
    for kill_index in range(100):
        shutil.rmtree(directory, ignore_errors=True)
        if has_earlier_save:
            run_directory.write_files(
                directory, dict.fromkeys((*filenames, "notes"), b"old"), keep_backup=False
            )
        if not (process_id := os.fork()):
            countdown = iter(range(kill_index))

            def add_kill(function, countdown=countdown):
                def call_or_kill(*arguments, **options):
                    if next(countdown, None) is None:
                        os.kill(os.getpid(), signal.SIGKILL)
                    return function(*arguments, **options)

                return call_or_kill

            try:
                for name in ("fsync", "link", "replace", "rename"):
                    setattr(os, name, add_kill(getattr(os, name)))
                run_directory.write_files(
                    directory, dict.fromkeys(filenames, b"new"), keep_backup=False
                )
            finally:
                os._exit(0)
        is_killed = os.waitpid(process_id, 0)[1] != 0
        contents = {path.name: path.read_bytes() for path in directory.glob("*")}
        assert contents.pop("notes", None) == (b"old" if has_earlier_save else None)
        outcomes.add(tuple(contents.get(filename) for filename in filenames))
        if not is_killed:
            break
    assert outcomes == {(b"new",) * 3, (b"old" if has_earlier_save else None,) * 3}
    assert not list(tmp_path.rglob(".*"))  # the last write removed what the others left


def test_start_removes_only_temporary_files_that_have_no_writer(run_node, tmp_path):
    directory = run_node("a").directory
    stale, active = (tmp_path / f"{run_directory.STAGING_PREFIX}{index}" for index in range(2))
    for path in (
        stale / "map.zip",
        active / "map.zip",
        directory / ".77.map.zip",
        directory / ".notes",
    ):
        path.parent.mkdir(exist_ok=True)
        path.touch()
    with run_directory.lock_directory(active):
        run_node()
    assert set(tmp_path.rglob(".*")) == {active, directory / ".notes"}


def test_rewritten_directory_stays_open_in_other_processes(tmp_path):
    inodes = set()
    for content in (b"1", b"2", b"3"):
        run_directory.write_files(tmp_path / "run", {"graph.json": content}, keep_backup=True)
        inodes.add((tmp_path / "run").stat().st_ino)
    assert len(inodes) == 1
    assert [path.read_bytes() for path in sorted(tmp_path.rglob("*.json"))] == [b"1", b"2", b"3"]
