"""Corrections of a map, through `xiao-hei edit`, a resume and new evidence."""

import math

import pytest

from support import changing_room
from support.changing_room import SECOND_BLOCKS, SUITCASE, create_pipeline, get_ids
from support.saved_runs import unpack_released_run
from xiao_hei_vln.api import edit_run, load_scene
from xiao_hei_vln.cli.main import main
from xiao_hei_vln.errors import UserError
from xiao_hei_vln.geometry.transforms import create_pose
from xiao_hei_vln.graph.edits import parse_edit
from xiao_hei_vln.graph.serialization import load_graph
from xiao_hei_vln.persistence.run_directory import lock_directory, write_files
from xiao_hei_vln.report.run_artifacts import build_run_files


@pytest.fixture
def run_directory(tmp_path, first_day):
    snapshot, map_state = create_pipeline(first_day.archive).capture_state()
    files = build_run_files(snapshot, changing_room.CONFIG, "run", map_state)
    write_files(tmp_path / "run", files, keep_backup=False)
    return tmp_path / "run"


def test_corrections_outlast_resume_and_new_evidence_and_can_be_undone(run_directory, capsys):
    graph = load_graph(run_directory)
    ids, (room,) = get_ids(graph), graph.rooms
    for edit in (
        f"rename {ids['chair']} Anna's seat",
        f"delete {ids['cabinet']}",
        f"pin {ids['suitcase']}",
        f"name-room {room.id} lab",
        "name-location dock --at 2,2,-1.5",
    ):
        assert main(["edit", str(run_directory), *edit.split()]) == 0
    assert main(["edit", str(run_directory)]) == 0
    assert f"3       pin {ids['suitcase']} at (1." in capsys.readouterr().out
    expected_ids = {"Anna's seat": ids["chair"], "suitcase": ids["suitcase"]}
    scene = load_scene(run_directory)
    assert get_ids(scene.graph) == expected_ids
    assert set(scene.snapshot.point_object_ids.tolist()) == {-1, *expected_ids.values()}

    day = changing_room.map_day(SECOND_BLOCKS, 1, (run_directory / "map.zip").read_bytes())
    stool_id = get_ids(day.graph)["stool"]
    assert get_ids(day.graph) == expected_ids | {"stool": stool_id}
    events = {(event.kind, event.label) for event in day.graph.events}
    assert events == {("moved", "Anna's seat"), ("appeared", "stool")}
    (pinned,) = (o for o in day.graph.objects if o.label == "suitcase")
    assert math.dist(pinned.center, SUITCASE.box.center) < 0.1
    assert [(r.label, pinned.id in r.objects) for r in day.graph.rooms] == [("lab", True)]
    assert day.graph.locations[0].approach == pytest.approx((2, 2, -1.5), abs=0.01)

    pipeline = create_pipeline(day.archive, live=True)
    for _ in range(5):
        pipeline.apply_edit(parse_edit("undo"))
    graph = pipeline.create_snapshot().graph
    assert get_ids(graph) == {"chair": ids["chair"], "cabinet": ids["cabinet"], "stool": stool_id}
    assert (graph.corrections, graph.locations, len(graph.events)) == ((), (), 3)


def test_undo_restores_saved_graph_and_point_ids(run_directory):
    original = load_scene(run_directory)
    original_point_ids, ids = original.snapshot.point_object_ids, get_ids(original.graph)
    edit_run(run_directory, f"delete {ids['chair']}")
    edit_run(run_directory, "undo")
    scene = load_scene(run_directory)
    assert scene.graph == original.graph
    assert (scene.snapshot.point_object_ids == ids["chair"])[
        original_point_ids == ids["chair"]
    ].mean() > 0.9


def test_named_location_follows_loop_closure(first_day):
    pipeline = create_pipeline(first_day.archive, live=True)
    pipeline.apply_edit(parse_edit("name-location dock --at 2,2,0"))
    changing_room.transform_views(pipeline.mapper.track_store, create_pose((0.5, -0.2, 0)))
    (location,) = pipeline.create_snapshot().graph.locations
    assert location.approach == pytest.approx((2.5, 1.8, 0), abs=0.01)


def test_run_of_released_version_is_edited_with_backup(tmp_path):
    contents = {path.name: path.read_bytes() for path in unpack_released_run(tmp_path).iterdir()}
    ids = get_ids(load_graph(tmp_path))
    assert "earlier-1" in edit_run(tmp_path, f"rename {ids['box']} parcel")
    assert (tmp_path / "earlier-1" / "map.zip").read_bytes() == contents["map.zip"]
    ids["parcel"] = ids.pop("box")
    resumed_graph = create_pipeline((tmp_path / "map.zip").read_bytes()).create_snapshot().graph
    assert get_ids(resumed_graph) == get_ids(load_graph(tmp_path)) == ids


def test_run_of_running_node_is_not_edited(tmp_path):
    with lock_directory(tmp_path), pytest.raises(UserError, match="scene_graph/edit"):
        edit_run(tmp_path, "undo")
