"""An earlier run moves as a whole, a user's files never move, and no scratch files remain."""

import os
import shutil
import signal

import pytest

from xiao_hei_vln.cli.main import main
from xiao_hei_vln.errors import UserError
from xiao_hei_vln.graph.model import SceneGraph
from xiao_hei_vln.graph.serialization import serialize_graph
from xiao_hei_vln.survey import run
from xiao_hei_vln.survey.output_directory import open_scratch_directory
from xiao_hei_vln.survey.settings import SurveyConfig


def list_names(directory):
    return {path.name for path in directory.iterdir()}


@pytest.fixture
def scan_path(grove, tmp_path):
    return grove.write_las(tmp_path / "a.las", selection=slice(3000))


def test_earlier_survey_moves_as_a_whole_and_user_files_stay(scan_path, tmp_path):
    run.run_survey([scan_path], output_directory := tmp_path / "out", SurveyConfig())
    first_names = list_names(output_directory)
    shutil.copy(output_directory / "a.laz", output_directory / "copy.laz")
    run.run_survey([scan_path.rename(tmp_path / "b.las")], output_directory, SurveyConfig())
    assert list_names(output_directory / "earlier-1") == first_names
    assert list_names(output_directory) ^ first_names == {"a.laz", "b.laz", "copy.laz", "earlier-1"}


def test_earlier_replay_moves_as_a_whole(scan_path, tmp_path):
    replay_names = {"graph.json", "map.zip", "views.json", "likeness.npz", "report.html"}
    for name in replay_names:
        (tmp_path / name).write_text(serialize_graph(SceneGraph()))
    run.run_survey([scan_path], tmp_path, SurveyConfig())
    assert list_names(tmp_path / "earlier-1") == replay_names


@pytest.mark.parametrize("name", ["a.laz", "objects.csv", "settings.yaml", "graph.json"])
def test_user_file_with_an_output_name_is_refused(scan_path, tmp_path, name):
    (tmp_path / name).write_text("[1]")
    with pytest.raises(UserError, match=f"{name} is not from an earlier run"):
        run.run_survey([scan_path], tmp_path, SurveyConfig())
    assert list_names(tmp_path) == {"a.las", name}


def test_directory_is_its_tiles_and_a_symlinked_tile_counts_once(scan_path, tmp_path):
    (tmp_path / "link.LAZ").symlink_to(scan_path)
    (tmp_path / "._a.las").write_text("macOS metadata")
    result = run.run_survey([tmp_path, scan_path], tmp_path / "out", SurveyConfig())
    assert result.point_counts.sum() == 3000


def test_sigterm_removes_the_scratch_directory(scan_path, tmp_path, monkeypatch):
    monkeypatch.setattr(run, "write_inventory", lambda *_: os.kill(os.getpid(), signal.SIGTERM))
    with pytest.raises(SystemExit, match="143"):
        main(["survey", str(scan_path), "--out", str(tmp_path / "out")])
    assert not list_names(tmp_path / "out")


def test_scratch_directory_is_removed_only_if_its_run_is_dead(tmp_path):
    with open_scratch_directory(tmp_path) as live_directory:
        shutil.copytree(live_directory, tmp_path / ".survey-killed")  # its lock is not held
        with open_scratch_directory(tmp_path) as new_directory:
            assert list_names(tmp_path) == {live_directory.name, new_directory.name}
    assert not list_names(tmp_path)
