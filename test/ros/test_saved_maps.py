"""Tests of resuming and showing saved maps, and of the challenge topics."""

import json
import math
from pathlib import Path

import pytest

from support import block_scene
from support.saved_runs import unpack_released_run
from xiao_hei_vln.api import UserError, edit_run
from xiao_hei_vln.graph.serialization import load_graph

pytest.importorskip("rclpy")

SLOW_VOCABULARY_NODE_SCRIPT = """import os, sys, time
from support.block_scene import ColorFrontend
from xiao_hei_vln.ros.process import run_node

class SlowFrontend(ColorFrontend):
    def set_vocabulary(self, vocabulary):
        print("setting the vocabulary", flush=True)
        while not os.path.exists("unblock"):
            time.sleep(0.05)

run_node(sys.argv[1:], SlowFrontend)
"""


def test_killed_node_resumes_periodic_save_and_answers_challenge_questions(harness, block_bag):
    from std_msgs.msg import Int32, String
    from visualization_msgs.msg import Marker

    def load_saved_graphs():
        return [load_graph(path) for path in harness.directory.glob("saves/*/graph.json")]

    first_node = harness.start_node("output.save_period:=1", "map.resume:=latest")
    harness.play_bag(block_bag)
    harness.wait_until(lambda: load_saved_graphs() == [harness.graph])
    assert not harness.node.count_publishers("/numerical_response")
    original_objects = harness.graph.objects
    first_node.kill()
    harness.processes.remove(first_node)
    del harness.latest_messages["/scene_graph"]

    resumed_node = harness.start_node("map.resume:=latest", "challenge.answers:=true")
    harness.wait_until(lambda: "/scene_graph" in harness.latest_messages)
    block_scene.assert_blocks_found(harness.graph.objects)
    assert [o.id for o in harness.graph.objects] == [o.id for o in original_objects]

    response_by_type, question_publisher = (
        {},
        harness.node.create_publisher(String, "/challenge_question", 1),
    )
    for message_type, topic in (
        (Int32, "/numerical_response"),
        (Marker, "/selected_object_marker"),
    ):
        harness.node.create_subscription(
            message_type, topic, lambda m: response_by_type.update({type(m): m}), 1
        )
    for message_type, text in (
        (Int32, "How many boxes?"),
        (Marker, "The cabinet with a box on it."),
    ):
        harness.wait_until(
            lambda k=message_type, t=text: (
                question_publisher.publish(String(data=t)) or k in response_by_type
            )
        )
    marker, expected_box = response_by_type[Marker], block_scene.BLOCKS["cabinet"][0]
    assert (response_by_type[Int32].data, marker.type, marker.header.frame_id) == (
        1,
        Marker.CUBE,
        "map",
    )
    assert (marker.pose.position.x, marker.scale.x) == pytest.approx((3.0, 1.0), abs=0.1)
    assert 2 * math.asin(marker.pose.orientation.z) == pytest.approx(expected_box.yaw, abs=0.05)

    assert harness.send_query("the samovar")["status"] == "not looked for"
    harness.wait_until(lambda: "samovar" in harness.graph.looked_for)
    assert harness.send_query("the samovar")["status"] == "none"
    resumed_node.terminate()
    assert resumed_node.wait(20) == 0
    assert len(load_saved_graphs()) == 2  # the resumed run does not overwrite its source


def test_node_applies_edits_and_resets_promptly_after_burst_of_queries(harness):
    from std_msgs.msg import String
    from std_srvs.srv import Trigger

    source = harness.directory / "saves" / "2027-01-01-00-00-00-1"
    unpack_released_run(source)
    (harness.directory / "slow_node.py").write_text(SLOW_VOCABULARY_NODE_SCRIPT)
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.chdir(harness.directory)
        harness.start_node("map.resume:=latest", module="slow_node")
    harness.wait_until(lambda: "/scene_graph" in harness.latest_messages)
    replies, box_id = [], harness.send_query("the box")["ids"][0]
    harness.node.create_subscription(
        String, "/scene_graph/edit_result", lambda m: replies.append(json.loads(m.data)), 10
    )
    edits, queries = (
        harness.node.create_publisher(String, f"/scene_graph/{name}", 100)
        for name in ("edit", "query")
    )
    harness.wait_until(lambda: edits.get_subscription_count() and queries.get_subscription_count())
    harness.wait_until(lambda: harness.node.count_publishers("/scene_graph/edit_result"))
    for text in ("{", "delete 999", json.dumps({"id": 7, "edit": f"rename {box_id} parcel"})):
        edits.publish(String(data=text))
    harness.wait_until(lambda: len(replies) == 3)
    assert [(r["status"], r.get("id")) for r in replies] == [("error", None)] * 2 + [("done", 7)]
    harness.wait_until(lambda: "parcel" in [o.label for o in harness.graph.objects])
    with pytest.raises(UserError, match="in use"):
        edit_run(source, "undo")

    for index in range(8):
        queries.publish(String(data=f"find the {'zorb' * index}ix"))
    harness.wait_until(lambda: "zorb" * 7 in harness.latest_messages["/scene_graph/answer"].data)
    harness.call_service(Trigger, "/scene_graph/reset")
    (harness.directory / "unblock").touch()
    harness.wait_until(lambda: not harness.graph.objects)
    assert harness.logs.count("setting the vocabulary") <= 2


def test_show_publishes_saved_graph_and_answers_queries_without_sensors(harness):
    path = Path(__file__).parents[1] / "graph/graph_v1.json"
    show_process = harness.start_process(
        "xiao_hei_vln", "show", path, "--ros-args", "-r", "__node:=shown"
    )
    harness.wait_until(lambda: "/scene_graph/markers" in harness.latest_messages)
    labels = {
        m.text for m in harness.latest_messages["/scene_graph/markers"].markers if m.ns == "labels"
    }
    assert labels == {f"{o['label']} {o['id']}" for o in json.loads(path.read_text())["objects"]}
    assert harness.send_query("the box on the cabinet")["ids"] == [1]
    show_process.terminate()
    assert show_process.wait(20) == 0
