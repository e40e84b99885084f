"""Map archive serialization, validation and resumed mapping."""

import io
import json
import shutil
import zipfile
from dataclasses import replace
from pathlib import Path

import pytest

from support import block_scene
from xiao_hei_vln.asking import answerer_of
from xiao_hei_vln.config import Config, load_config
from xiao_hei_vln.errors import UserError
from xiao_hei_vln.geometry.transforms import create_pose
from xiao_hei_vln.graph.query import Answerer
from xiao_hei_vln.graph.serialization import parse_graph_json
from xiao_hei_vln.persistence.detection_log import load_detection_log
from xiao_hei_vln.persistence.map_archive import (
    deserialize_map_state,
    load_map_state,
    serialize_map_state,
)
from xiao_hei_vln.pipeline.pipeline import Pipeline
from xiao_hei_vln.report.run_artifacts import load_run

V1_ARCHIVE_PATH = Path(__file__).with_name("map_v1.zip")


def restore_pipeline(data):
    return Pipeline(Config(), block_scene.ColorFrontend(), map_state=deserialize_map_state(data))


def test_map_round_trip_preserves_graph_and_archive_bytes(block_run):
    map_state = block_run.pipeline.export_state()
    pipeline = restore_pipeline(archive_bytes := serialize_map_state(map_state))
    snapshot = pipeline.create_snapshot()
    graph = block_run.snapshot.graph
    # The robot's pose is unknown until the resumed pipeline has sensor data.
    expected_graph = replace(graph, stamp=None, robot_pose=None)
    assert replace(snapshot.graph, objects=graph.objects) == expected_graph
    for actual, expected in zip(snapshot.graph.objects, graph.objects, strict=True):
        assert (actual.id, actual.label, actual.score, actual.color) == (
            expected.id,
            expected.label,
            expected.score,
            expected.color,
        )
        # Boxes are refitted to voxel positions that later scans have shifted slightly.
        assert actual.center + actual.size == pytest.approx(
            expected.center + expected.size, abs=0.02
        )
    assert (snapshot.colors == block_run.snapshot.colors).all()
    assert serialize_map_state(pipeline.export_state()) == archive_bytes


def test_capturing_state_consumes_no_track_id(block_run):
    (snapshot, first_state), (_, second_state) = (block_run.pipeline.capture_state() for _ in "12")
    assert first_state.track_store.next_id == second_state.track_store.next_id
    assert {o.id for o in snapshot.graph.objects} <= first_state.track_store.tracks.keys()


def test_version_1_archive_loads_completely():
    pipeline = restore_pipeline(V1_ARCHIVE_PATH.read_bytes())
    graph = pipeline.create_snapshot().graph
    map_state = deserialize_map_state(V1_ARCHIVE_PATH.read_bytes())
    # Another classifier made the saved embeddings, so the pipeline recomputes them from the crops.
    assert not pipeline.export_state().crop_embeddings
    expected = parse_graph_json(V1_ARCHIVE_PATH.with_suffix(".json").read_text())
    assert [(o.id, o.label, o.views) for o in graph.objects] == [
        (o.id, o.label, o.views) for o in expected.objects
    ]
    block_scene.assert_blocks_found(graph.objects, tolerance=0.15)
    tracks = map_state.track_store.tracks.values()
    for detection in (o.detection for track in tracks for o in track.observations):
        assert detection.crop_jpeg[:2] == b"\xff\xd8"
        assert map_state.crop_embeddings[detection].size == 8
    assert len(map_state.viewpoints) == 4
    assert (map_state.voxel_map_state.voxels["color_weight"] > 0).mean() > 0.5


@pytest.mark.parametrize("resets_odometry", [False, True])
def test_resumed_mapping_keeps_ids_with_or_without_odometry_reset(tmp_path, resets_odometry):
    split_stamp, map_from_world = (
        block_scene.START_STAMP + 5 * 10**9,
        create_pose((-3, 2, 0), yaw=1.0 * resets_odometry),
    )
    first_bag = block_scene.write_bag(
        tmp_path / "a", [m for m in block_scene.record_messages() if m[2] < split_stamp]
    )
    first_result = block_scene.replay_bag(first_bag)
    (tmp_path / "map.zip").write_bytes(serialize_map_state(first_result.pipeline.export_state()))
    messages = (
        block_scene.record_messages(map_from_world_at=lambda _: map_from_world)
        if resets_odometry
        else block_scene.record_messages()
    )
    second_bag = block_scene.write_bag(tmp_path / "b", [m for m in messages if m[2] > split_stamp])
    resumed_objects = block_scene.replay_bag(
        second_bag, **{"map.resume": str(tmp_path)}
    ).snapshot.graph.objects
    block_scene.assert_blocks_found(
        resumed_objects, map_from_world=map_from_world if resets_odometry else None
    )
    original_by_id = {
        scene_object.id: scene_object for scene_object in first_result.snapshot.graph.objects
    }
    assert all(
        o.label == original_by_id[o.id].label and o.views > original_by_id[o.id].views
        for o in resumed_objects
    )


def mutate_archive(mutate):
    with zipfile.ZipFile(V1_ARCHIVE_PATH) as original_archive:
        members = {name: original_archive.read(name) for name in original_archive.namelist()}
    mutate(members, map_json := json.loads(members["map.json"]))
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        for name, content in (members | {"map.json": json.dumps(map_json)}).items():
            archive.writestr(name, content)
    return file.getvalue()


@pytest.mark.parametrize(
    ("mutate", "expected_message"),
    [
        (lambda members, _: members.update(version=b"3"), "unsupported archive version 3"),
        (lambda members, _: members.update({"voxels.bin": b""}), "voxel ids"),
        (
            lambda _, map_json: map_json.update(next_id=0),
            r"track id \d+ must be less than next_id=0",
        ),
        (
            lambda _, map_json: map_json.update(map_from_world=[0] * 16),
            "pose rotation must be orthonormal",
        ),
        (
            lambda _, map_json: map_json["map_from_world"].__setitem__(15, 0),
            "last pose row must be",
        ),
        (
            lambda _, map_json: map_json["path"].append([1e300, 0, 0]),
            "path coordinates must be within",
        ),
        (
            lambda _, map_json: map_json["tracks"][0].update(observations=[]),
            "tracks.0.observations",
        ),
    ],
)
def test_invalid_archive_error_names_failed_check(mutate, expected_message):
    with pytest.raises(UserError, match=expected_message):
        deserialize_map_state(mutate_archive(mutate))


def test_truncated_archive_error_names_path(tmp_path):
    (tmp_path / "map.zip").write_bytes(V1_ARCHIVE_PATH.read_bytes()[:5000])
    with pytest.raises(
        UserError, match=r"cannot resume .*map\.zip: corrupt file or not a map archive"
    ):
        load_map_state(Config().with_overrides({"map.resume": str(tmp_path)}))


def test_run_saved_by_release_0_2_answers_queries_and_resumes(tmp_path):
    run_directory = tmp_path / "run"
    shutil.unpack_archive(V1_ARCHIVE_PATH.with_name("run_v1.zip"), run_directory)
    (saved_box,) = answerer_of(run_directory).ask("the box on the cabinet").objects
    saved_snapshot = load_run(run_directory)
    assert len(saved_snapshot.points) > 10_000
    assert len(load_detection_log(run_directory).looks) == 2
    migrated_state = load_map_state(Config().with_overrides({"map.resume": str(run_directory)}))
    reopened_graph = restore_pipeline(serialize_map_state(migrated_state)).create_snapshot().graph
    for actual, expected in zip(reopened_graph.objects, saved_snapshot.graph.objects, strict=True):
        assert (actual.id, actual.label, actual.score) == (
            expected.id,
            expected.label,
            expected.score,
        )
        assert actual.center + actual.size == pytest.approx(expected.center + expected.size)

    start_time = block_scene.START_STAMP + 5 * 10**9
    messages = [m for m in block_scene.record_messages() if m[2] > start_time]
    config = load_config(run_directory / "settings.yaml")
    settings = config.to_flat_dict() | {"map.resume": str(run_directory)}
    bag = block_scene.write_bag(tmp_path / "bag", messages)
    graph = block_scene.replay_bag(bag, **settings).snapshot.graph
    expected_labels = {o.id: o.label for o in saved_snapshot.graph.objects}
    assert {o.id: o.label for o in graph.objects} == expected_labels
    (resumed_box,) = Answerer(graph).ask("the box on the cabinet").objects
    assert resumed_box.id == saved_box.id
    assert resumed_box.views > saved_box.views
