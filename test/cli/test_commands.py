import json
import subprocess
import sys

import pytest
from rosbags.highlevel import AnyReader

import xiao_hei_vln.pipeline.replay
from support import block_scene
from xiao_hei_vln.cli.main import main
from xiao_hei_vln.graph.serialization import load_graph, parse_graph_json
from xiao_hei_vln.report.ros_messages import MESSAGE_TYPE_BY_TOPIC


@pytest.fixture
def run_directory(block_bag, tmp_path, monkeypatch, capsys):
    """The output directory of `replay --record` on the block scene."""
    monkeypatch.setitem(
        xiao_hei_vln.pipeline.replay.replay_bag.__kwdefaults__,
        "load_frontend",
        block_scene.ColorFrontend,
    )
    assert main(["replay", str(block_bag), "--out", str(tmp_path / "out"), "--record"]) == 0
    assert "4 objects from" in capsys.readouterr().out
    return tmp_path / "out"


def test_replay_output_supports_query_eval_and_compare(run_directory, block_bag, tmp_path, capsys):
    def run_json_command(*arguments):
        assert main([*map(str, arguments), "--json"]) == 0
        return json.loads(capsys.readouterr().out)

    answer = run_json_command("query", run_directory / "graph.json", "the green box on the cabinet")
    assert (answer["count"], answer["objects"][0]["label"]) == (1, "box")

    rows = [
        (*box.center, *box.size, box.yaw, label) for label, (box, _) in block_scene.BLOCKS.items()
    ]
    rows.append((-5, 0, 0, 1, 1, 1, 0, "piano"))
    truth_path = tmp_path / "truth.txt"
    truth_path.write_text(
        "\n".join(" ".join(map(str, (index, *row))) for index, row in enumerate(rows))
    )
    scores = run_json_command("eval", run_directory, "--truth", truth_path, "--bag", block_bag)
    assert (scores["recall"], scores["precision"], scores["silent_prompts"]) == (0.8, 1, ["piano"])
    assert [row["cumulative"] for row in scores["funnel"]] == [5, 4, 4, 4, 4, 4, 4]
    assert [(miss["label"], miss["cause"]) for miss in scores["misses"]] == [
        ("piano", "never formed")
    ]

    assert (
        main(["compare", str(truth_path), str(run_directory), "--out", str(tmp_path / "page.html")])
        == 0
    )
    assert "piano 4</strong>, removed" in (tmp_path / "page.html").read_text()


def test_recording_starts_empty_and_ends_with_saved_graph(run_directory, block_run):
    with AnyReader([run_directory / "scene_graph.mcap"]) as bag:
        messages = [
            (connection.topic, bag.deserialize(data, connection.msgtype))
            for connection, _, data in bag.messages()
        ]
    graphs = [
        parse_graph_json(message.data) for topic, message in messages if topic == "/scene_graph"
    ]
    assert (len(graphs[0].objects), graphs[-1]) == (0, load_graph(run_directory))
    assert graphs[-1] == block_run.snapshot.graph
    assert {topic for topic, _ in messages} == {f"/{topic}" for topic in MESSAGE_TYPE_BY_TOPIC}


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("replay nowhere --out {tmp}", "no such bag"),
        ("replay {bag}", "--out"),
        ("replay {bag} --out {bag}/metadata.yaml/x", "cannot write"),
        ("replay {bag} --out {tmp} --config robot", "challenge_robot"),
        ("replay {bag} --out {tmp} --set detector.weights=none.pt", "--detector owl-vit"),
        ("query nowhere sofa", "cannot read nowhere"),
        ("compare a b --out graph.json", ".html"),
    ],
)
def test_user_error_prints_one_line_and_exits_with_status_2(
    block_bag, tmp_path, capsys, arguments, cause
):
    assert main(arguments.format(bag=block_bag, tmp=tmp_path).split()) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line
    assert not list(tmp_path.iterdir())


def test_query_imports_no_model_or_ros_libraries(tmp_path):
    (tmp_path / "a.txt").write_text('0 0 0 0 1 1 1 0 "sofa"')
    command = [
        sys.executable,
        "-X",
        "importtime",
        "-m",
        "xiao_hei_vln",
        "query",
        tmp_path / "a.txt",
        "couch",
    ]
    process = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "couch: 1" in process.stdout
    assert not {"torch", "openvino", "rclpy", "numba"} & set(process.stderr.split())
