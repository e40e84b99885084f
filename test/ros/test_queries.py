"""JSON requests and instructions on the query topics."""

import json
import math
from dataclasses import replace

import pytest

from support.apartment import APARTMENT
from xiao_hei_vln.config import ChallengeSettings
from xiao_hei_vln.graph.query import Answerer


@pytest.fixture
def answerers(harness):
    """Serves queries on the harness's node, with the last `Answerer` in the list."""
    from xiao_hei_vln.ros.query_server import QueryServer

    answerers = [Answerer(APARTMENT)]
    server = QueryServer(harness.node, ChallengeSettings(answers=True), lambda: answerers[-1])
    yield answerers
    server.stop()


def subscribe(harness, message_type, topic):
    """Return a list that receives the messages of `topic`."""
    messages = []
    harness.node.create_subscription(message_type, topic, messages.append, 10)
    harness.wait_until(lambda: harness.node.count_publishers(topic))
    return messages


@pytest.mark.usefixtures("answerers")
def test_json_request_has_its_id_repeated_even_on_error(harness):
    def send_request(**request):
        return harness.send_query(json.dumps(request))

    reply = send_request(id="a1", question="the nearest plant", at=[0, 7, 0])
    assert [reply[key] for key in ("id", "ids", "frame_id", "stamp")] == [
        "a1",
        [30],
        "map",
        APARTMENT.stamp,
    ]
    assert "id" not in harness.send_query("the nearest plant")
    for request in (
        {"question": "why"},
        {},
        {"question": "tv", "at": 3},
        {"question": "tv", "a": 1},
    ):
        reply = send_request(id=7, **request)
        assert (reply["id"], reply["status"]) == (7, "error")
    assert "not valid JSON" in harness.send_query("{")["error"]


def test_instruction_publishes_path_and_next_goal_and_replans(harness, answerers):
    from geometry_msgs.msg import PoseStamped
    from nav_msgs.msg import Path

    paths = subscribe(harness, Path, "/scene_graph/path")
    goals = subscribe(harness, PoseStamped, "/scene_graph/goal")

    def get_position(message):
        return [message.pose.position.x, message.pose.position.y]

    reply = harness.send_query("go to the fridge and stop at the wardrobe")
    harness.wait_until(lambda: paths and goals)
    assert list(map(get_position, paths[0].poses)) == reply["path"]
    assert (goals[0].header.frame_id, get_position(goals[0])) == ("map", reply["goal_poses"][0][:2])

    objects = list(APARTMENT.objects)
    objects[28] = replace(objects[28], center=(0.35, 7.5, 1.1))
    pose = tuple(reply["goal_poses"][0])
    answerers.append(Answerer(replace(APARTMENT, objects=tuple(objects), robot_pose=pose)))
    harness.wait_until(lambda: len(goals) == len(paths) == 2)
    assert math.dist(get_position(goals[1]), (0.35, 7.5)) < 1.5
    assert get_position(paths[1].poses[0]) == list(pose[:2])

    harness.send_query("stop")
    harness.wait_until(lambda: not paths[-1].poses)


@pytest.mark.usefixtures("answerers")
def test_challenge_topics_get_best_guess(harness):
    from std_msgs.msg import Int32, String
    from visualization_msgs.msg import Marker

    publisher = harness.node.create_publisher(String, "/challenge_question", 1)

    def send_question(text, message_type, topic):
        responses = subscribe(harness, message_type, topic)
        harness.wait_until(lambda: publisher.publish(String(data=text)) or responses)
        return responses[0]

    text = "Find the red pillow closest to the floor lamp."
    assert send_question(text, Marker, "/selected_object_marker").id == 2
    assert send_question("How many vases are on the bed?", Int32, "/numerical_response").data == 0
