import shlex
from dataclasses import replace

import cv2
import numpy as np
import pytest

from benchmark.messages import make_header, make_message
from support import block_scene, multi_camera_rig
from xiao_hei_vln.cli.main import main
from xiao_hei_vln.config import Config, load_config
from xiao_hei_vln.inspection.bag_analysis import inspect_bag


@pytest.fixture
def run_inspect(tmp_path, monkeypatch, capsys):
    """A function that runs `inspect` in `tmp_path` and returns its whitespace-normalized stdout."""

    def run_command(*arguments):
        assert main(["inspect", *map(str, arguments)]) == 0
        return " ".join(capsys.readouterr().out.split())

    monkeypatch.chdir(tmp_path)
    return run_command


@pytest.fixture(scope="module")
def rig_messages():
    return list(multi_camera_rig.record_messages())


def test_generated_config_resolves_ambiguous_topics(run_inspect, rig_messages, tmp_path):
    extra_scans = [("/spare", *rest) for topic, *rest in rig_messages if topic == "/points"][:3]
    # The layout of sensor_msgs/Range differs between ROS releases.
    sonar_message = make_message(
        "sensor_msgs/Range", make_header(block_scene.START_STAMP, "base"), 0, *[1.0] * 5
    )
    output = run_inspect(
        block_scene.write_bag(
            tmp_path / "my bag",
            [*rig_messages, *extra_scans, ("/sonar", sonar_message, block_scene.START_STAMP)],
        )
    )
    assert "/sonar sensor_msgs/Range 1" in output
    assert "topics.scan is set to /points, of /points, /spare" in output
    assert "odom -> base (/tf)" in output
    assert "/b/image_raw: pinhole, placed by TF, 0 degrees from upright" in output
    assert len(list(tmp_path.glob("inspect-my bag/*.png"))) == 3
    _, _, bag, _, config_path, *_ = shlex.split(output.partition("Nothing stops a replay:")[2])
    config = load_config(config_path)
    assert config.topics.image == multi_camera_rig.TOPIC_SETTINGS["topics.image"]
    block_scene.assert_blocks_found(
        block_scene.replay_bag(tmp_path / bag, **config.to_flat_dict()).snapshot.graph.objects
    )


def test_inspect_lists_rates_and_latency_without_overwriting_files(
    run_inspect, block_bag, tmp_path
):
    (existing_config := tmp_path / "config.yaml").write_text("user content")
    output = run_inspect(block_bag, "--out", ".", "--set", "map.voxel=0.05")
    assert "CompressedImage 11 1.0 1.00 -0.333 camera jpeg" in output
    assert "Warnings" not in output
    assert existing_config.read_text() == "user content"
    assert load_config("config-2.yaml").map.voxel == 0.05
    (image_path,) = tmp_path.glob("*.png")
    assert cv2.imread(image_path).shape[1] == 1280


def test_overlay_points_align_with_objects_only_for_correct_camera_offset(block_bag):
    def compute_fraction_on_column(offset):
        result = inspect_bag(block_bag, Config().with_overrides({"camera.offset": offset}))
        overlay = result.overlays["/camera/image/compressed"][-1]
        box, color = block_scene.BLOCKS["column"]
        overlay.scans = [
            replace(
                scan, points=scan.points[(abs(scan.points - box.center) < (0.22, 0.22, 1)).all(1)]
            )
            for scan in overlay.scans
        ]
        u, v = overlay.project_visible_points()[0].astype(int).T
        return np.mean(np.abs(overlay.image.rgb[v, u].astype(int) - color).max(axis=1) < 90)

    assert compute_fraction_on_column((0, 0, 0.1)) > 0.85
    assert compute_fraction_on_column((0.5, 0.5, 0.1)) < 0.4


def test_inspect_reports_message_gap_and_writes_clock_offset(run_inspect, rig_messages, tmp_path):
    def shift_image_stamp(topic, message, receive_time):
        if topic.endswith("image_raw"):
            stamp = replace(message.header.stamp, sec=message.header.stamp.sec - 500)
            message = replace(message, header=replace(message.header, stamp=stamp))
        return topic, message, receive_time

    messages_with_gap = [
        record
        for record in rig_messages
        if record[0] != "/points" or not 2e9 < record[2] - block_scene.START_STAMP < 5e9
    ]
    output = run_inspect(
        block_scene.write_bag(
            tmp_path / "bag", [shift_image_stamp(*record) for record in messages_with_gap]
        )
    )
    assert "/points is silent for 3.0 s from 2.0 s" in output
    assert "clock offset: topics.clock_offsets is set to /a/image_raw=500.000" in output
    offsets = load_config(tmp_path / "inspect-bag" / "config.yaml").topics.clock_offsets
    assert offsets == [f"/{name}/image_raw=500.000" for name in "abc"]


def test_lidar_only_bag_reports_missing_camera_and_poses(run_inspect, shared_data_directory):
    output = run_inspect(shared_data_directory / "ouster" / "ros1_profile.mcap")
    assert "os1_lidar 131,072 points" in output
    assert "os1_sensor -> os1_lidar (/tf_static)" in output
    assert "there is no camera" in output
    assert "there are no poses" in output
