"""End-to-end handling of unusual user inputs, and the limits on input files."""

import math
import signal
import socket
import subprocess
import sys
import tracemalloc

import pytest

from support import block_scene, multi_camera_rig
from xiao_hei_vln.config import load_config
from xiao_hei_vln.errors import UserError
from xiao_hei_vln.files import MAX_TEXT_LENGTH, parse_yaml
from xiao_hei_vln.geometry.transforms import create_pose
from xiao_hei_vln.graph.serialization import load_graph
from xiao_hei_vln.vision.weights import resolve_hub_model, resolve_release_file
from xiao_hei_vln.vocabulary.classes import MAX_PROMPT_COUNT, load_vocabulary


def test_six_fisheye_cameras_produce_one_graph(tmp_path):
    mounts = {
        f"camera{index}": create_pose((0.1, 0, 0.2), yaw=index * math.tau / 6) for index in range(6)
    }
    bag = block_scene.write_bag(
        tmp_path / "bag", multi_camera_rig.record_messages(mounts, fisheye=True)
    )
    result = block_scene.replay_bag(
        bag, **{"topics.image": [f"/{name}/image_raw" for name in mounts]}
    )
    block_scene.assert_blocks_found(result.snapshot.graph.objects)


def test_truncated_bag_replays_intact_messages(block_bag, tmp_path, caplog):
    mcap_path = next(block_bag.glob("*.mcap"))
    (tmp_path / mcap_path.name).write_bytes(
        mcap_path.read_bytes()[: int(0.9 * mcap_path.stat().st_size)]
    )
    block_scene.assert_blocks_found(
        block_scene.replay_bag(tmp_path).snapshot.graph.objects, tolerance=0.2
    )
    assert "cut short" in caplog.text


def test_replay_error_reports_fault_of_unusable_image_topic(tmp_path):
    messages = [
        record
        for record in multi_camera_rig.record_messages({"a": multi_camera_rig.CAMERA_MOUNTS["a"]})
        if record[2] < block_scene.START_STAMP + 2e9
    ]
    for topic, message, _ in messages:
        if topic == "/a/camera_info":
            message.k[:] = 0
        elif topic == "/points":
            message.width *= 2
    with pytest.raises(UserError, match=r"no image .* camera not calibrated"):
        block_scene.replay_bag(block_scene.write_bag(tmp_path / "bag", messages))


def test_sigkill_during_atomic_write_preserves_existing_file(tmp_path):
    (path := tmp_path / "graph.json").write_text("earlier")
    script = """import os, pathlib, sys
from xiao_hei_vln.files import write_atomically
with write_atomically(pathlib.Path(sys.argv[1])) as temporary_path:
    temporary_path.write_text("half")
    os.kill(os.getpid(), 9)"""
    assert subprocess.run([sys.executable, "-c", script, path]).returncode == -signal.SIGKILL
    assert path.read_text() == "earlier"


def test_cached_weights_resolve_without_network_access(tmp_path, monkeypatch):
    monkeypatch.setattr(socket, "socket", lambda *_, **__: pytest.fail("opened a socket"))
    monkeypatch.setattr(socket, "getaddrinfo", lambda *_, **__: pytest.fail("looked up a name"))
    (model_directory := tmp_path / "some--model").mkdir()
    (model_directory / ".complete").touch()
    (weights_path := tmp_path / "a.pt").touch()
    assert (
        resolve_hub_model("some/model", tmp_path, configured_path="", setting_name="")
        == model_directory
    )
    assert (
        resolve_release_file("http://localhost/a.pt", tmp_path, configured_path="", setting_name="")
        == weights_path
    )


EXPONENTIAL_ALIAS_YAML = "a0: &a0 [x, x]\n" + "".join(
    f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}]\n" for n in range(1, 60)
)
EXPONENTIAL_MERGE_YAML = "a0: &a0 {x: 1}\n" + "".join(
    f"a{n}: &a{n} {{<<: [*a{n - 1}, *a{n - 1}]}}\n" for n in range(1, 60)
)
INVALID_YAML_CASES = {
    "aliases": (EXPONENTIAL_ALIAS_YAML, "over the limit"),
    "merges": (EXPONENTIAL_MERGE_YAML, "over the limit"),
    "recursive": ("camera: &a {offset: *a}", "over the limit"),
    "deep": ("- " * 500_000, "over the limit"),
    "repeated": ("topics: {scan: /a}\n\ntopics: {tf: /b}", "line 3 repeats 'topics'"),
    "date": ("map.frame: !!timestamp 2027-13-01", "month must be"),
}


@pytest.mark.parametrize("name", INVALID_YAML_CASES)
def test_invalid_yaml_is_rejected_with_bounded_memory(tmp_path, name):
    text, expected_message = INVALID_YAML_CASES[name]
    (path := tmp_path / "a.yaml").write_text(text)
    tracemalloc.start()
    try:
        for load in (load_config, load_vocabulary):
            with pytest.raises(UserError, match=expected_message):
                load(path)
        assert tracemalloc.get_traced_memory()[1] < 2 * MAX_TEXT_LENGTH
    finally:
        tracemalloc.stop()


def test_parse_yaml_supports_aliases_and_merge_keys():
    assert parse_yaml("a: &a {x: 1, y: 2}\nb: {<<: *a, y: 3}", "")["b"] == {"x": 1, "y": 3}


def test_oversized_file_and_vocabulary_are_rejected(tmp_path):
    with (path := tmp_path / "a.txt").open("wb") as file:
        file.truncate(1 << 34)  # sparse file
    with pytest.raises(UserError, match="over the limit"):
        load_graph(path)
    path.write_text("".join(f"thing {n}:\n" for n in range(MAX_PROMPT_COUNT + 1)))
    with pytest.raises(UserError, match=f"1 to {MAX_PROMPT_COUNT} prompts"):
        load_vocabulary(path)
