"""End-to-end tests over real rclpy and Fast DDS; the node and bag player are subprocesses."""

import json
import math
import signal
from pathlib import Path

import pytest
import yaml

from support import block_scene, multi_camera_rig
from xiao_hei_vln.cli.main import main
from xiao_hei_vln.evaluation.metrics import SceneMatching, compute_scores
from xiao_hei_vln.files import DATA_DIRECTORY
from xiao_hei_vln.graph.serialization import load_graph

pytest.importorskip("rclpy")
REPOSITORY_ROOT = Path(__file__).parents[2]


def test_node_publishes_graph_and_markers_and_serves_queries_save_and_reset(harness, block_bag):
    from std_srvs.srv import Trigger

    node = harness.start_node("views.spacing:=1")
    harness.wait_until(lambda: "nothing publishes /registered_scan" in harness.diagnostics[""])
    harness.play_bag(block_bag)
    objects = harness.graph.objects
    block_scene.assert_blocks_found(objects)

    markers = harness.latest_messages["/scene_graph/markers"].markers
    assert markers[0].action == markers[0].DELETEALL
    assert len({(marker.ns, marker.id) for marker in markers}) == len(markers)
    marker_positions = {
        m.id: (m.pose.position.x, m.pose.position.y, m.pose.position.z)
        for m in markers
        if m.ns == "boxes"
    }
    assert marker_positions == {scene_object.id: scene_object.center for scene_object in objects}
    assert {m.text for m in markers if m.ns == "labels"} == {f"{o.label} {o.id}" for o in objects}
    assert harness.latest_messages["/scene_graph/points"].width > 10_000
    assert harness.latest_messages["/scene_graph/image"].width == block_scene.CAMERA.width
    rviz_config = yaml.safe_load((REPOSITORY_ROOT / "rviz/scene_graph.rviz").read_text())
    displays = rviz_config["Visualization Manager"]["Displays"]
    assert {display["Topic"]["Value"] for display in displays if "Topic" in display} == {
        f"/scene_graph/{name}"
        for name in ("markers", "points", "image", "map", "path", "goal", "next_view")
    }

    assert harness.send_query("the box on the cabinet")["ids"] == [
        o.id for o in objects if o.label == "box"
    ]
    assert harness.send_query("why?")["status"] == "error"
    run_directory = Path(harness.call_service(Trigger, "/scene_graph/save").message)
    assert harness.call_service(Trigger, "/scene_graph/reset").success
    harness.wait_until(
        lambda: (
            not harness.graph.objects
            and len(harness.latest_messages["/scene_graph/markers"].markers) == 1
        )
    )
    node.terminate()
    assert node.wait(20) == 0
    assert load_graph(run_directory).objects == objects
    assert "Traceback" not in harness.logs


def test_best_effort_pinhole_rig_uses_updated_vocabulary_and_saves_at_shutdown(harness, tmp_path):
    pytest.importorskip("tf2_msgs")
    from rcl_interfaces.srv import SetParameters
    from rclpy.parameter import Parameter

    def set_parameter(name, value):
        parameters = [Parameter(name, value=value).to_parameter_msg()]
        return harness.call_service(
            SetParameters, "/perception_node/set_parameters", parameters=parameters
        ).results[0]

    node = harness.start_node(
        *(f"{name}:={json.dumps(value)}" for name, value in multi_camera_rig.TOPIC_SETTINGS.items())
    )
    (tmp_path / "names.yaml").write_text("cabinet:\ncrate: box\n")
    assert "cannot read" in set_parameter("detector.vocabulary", "nowhere").reason
    assert not set_parameter("map.voxel", 0.1).successful
    assert set_parameter("detector.vocabulary", str(tmp_path / "names.yaml")).successful
    harness.play_bag(
        block_scene.write_bag(tmp_path / "bag", multi_camera_rig.record_messages()), "best-effort"
    )
    node.send_signal(signal.SIGINT)
    node.send_signal(signal.SIGINT)
    assert node.wait(20) == 0
    (run_directory,) = (tmp_path / "saves").iterdir()
    center_by_label = {
        scene_object.label: scene_object.center
        for scene_object in load_graph(run_directory).objects
    }
    assert center_by_label.keys() == {"cabinet", "crate"}
    assert math.dist(center_by_label["crate"], block_scene.BLOCKS["box"][0].center) < 0.15


@pytest.mark.parametrize(
    ("setting", "expected_message"),
    [
        ("detector.nam:=detr", "'detector.name'"),
        ("detector.weights:=none.pt", "detector.name=owl-vit"),
    ],
)
def test_invalid_setting_logs_error_and_exits_with_status_2(harness, setting, expected_message):
    assert harness.start_node(setting, module="xiao_hei_vln node").wait(60) == 2
    assert expected_message in harness.logs
    assert "Traceback" not in harness.logs


@pytest.mark.models
def test_live_demo_furniture_matches_replay(harness, tmp_path, inference_cache_path, capsys):
    arguments = [
        "replay",
        DATA_DIRECTORY / "demo.mcap",
        "--detector",
        "owl-vit",
        "--set",
        f"models.memo={inference_cache_path}",
        "--out",
        tmp_path / "demo",
    ]
    assert main(list(map(str, arguments))) == 0
    replayed_graph = load_graph(tmp_path / "demo")
    scores = compute_scores(
        [
            SceneMatching(
                replayed_graph.objects,
                load_graph(REPOSITORY_ROOT / "benchmark/demo_truth.txt").objects,
            )
        ]
    )
    assert min(scores["recall"], scores["precision"]) > 0.75

    harness.start_node(
        "detector.name:=owl-vit", f"models.memo:={inference_cache_path}", module="xiao_hei_vln node"
    )
    harness.play_bag(DATA_DIRECTORY / "demo.mcap", timeout=400)
    # In live mode, the map's completeness when a mask is lifted depends on timing. Objects with a
    # score up to 0.5 may therefore differ, and occasionally one that is partly under another.
    for graph, other_graph in ((harness.graph, replayed_graph), (replayed_graph, harness.graph)):
        furniture = [o for o in graph.objects if o.box.bottom < 0.1 and o.size[0] > 0.4]
        matching = SceneMatching(
            [scene_object for scene_object in furniture if scene_object.score > 0.5],
            other_graph.objects,
        )
        matched_indices = {i for i, j in matching.matches if matching.distance_matrix[i, j] < 0.4}
        assert len(matched_indices) >= 10
        unmatched = [o for i, o in enumerate(matching.objects) if i not in matched_indices]
        assert len(unmatched) <= 1, (unmatched, other_graph.objects)
