"""Tests of the `eval` command's options and input checks."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from xiao_hei_vln.cli.main import main
from xiao_hei_vln.errors import UserError
from xiao_hei_vln.evaluation.recall_funnel import iter_verified_scans
from xiao_hei_vln.geometry.cameras import Panorama
from xiao_hei_vln.graph.serialization import parse_object_list, serialize_graph
from xiao_hei_vln.persistence.detection_log import KeyframeRecord
from xiao_hei_vln.records import NS_PER_SECOND, CameraFrame

SOFA, CUP = '0 2 0 0.4 2 1 0.8 0 "sofa"\n', '1 5 0 0.8 0.1 0.1 0.1 0 "cup"\n'
TEXT_BY_PATH = {
    "a.txt": SOFA + CUP,
    "b.txt": SOFA,
    "truth/a.txt": SOFA.replace("sofa", "Couches"),
    "truth/b.txt": CUP,
    "empty.txt": "",
    "map.txt": "cup, couch",
    "millimeters.txt": '0 2000 0 400 2000 1000 800 0 "sofa"',
    "centimeters.txt": '0 200 0 40 200 100 80 0 "sofa"',
    "degrees.txt": '0 2 0 0.4 1 2 0.8 90 "sofa"',
    "rotated.txt": '0 0 3 0 1 2 0.8 0 "sofa"',
    "map/graph.json": serialize_graph(parse_object_list(SOFA)),
    "odom/graph.json": serialize_graph(replace(parse_object_list(SOFA), frame_id="odom")),
}


@pytest.fixture(autouse=True)
def input_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, text in TEXT_BY_PATH.items():
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(text)


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("--truth truth/a.txt a.txt", {"recall": 1, "precision": 0.5, "known_precision": 1}),
        ("a.txt --truth truth/a.txt --truth truth/b.txt", {"truths": 2, "precision": 1}),
        ("a.txt --truth b.txt --truth ./b.txt", {"truths": 1}),
        ("a.txt b.txt --truth truth/{}.txt", {"truths": 2, "objects": 3, "map_50": 0.5}),
        ("a.txt b.txt --truth truth/b.txt --truth truth/a.txt", {"recall": 1}),
        ("map odom/graph.json --truth {}", {"truths": 2, "recall": 1}),
        ("a.txt --truth truth/a.txt --no-synonyms", {"recall": 0}),
        ("a.txt --truth truth/a.txt --label-map map.txt", {"recall": 0, "count_error": 0.5}),
        ("a.txt --truth b.txt --classes couch,bed", {"objects": 1, "absent_classes": ["bed"]}),
        ("a.txt --truth a.txt --exclude sofa", {"objects": 1, "truths": 1}),
        ("a.txt --truth b.txt --ignore truth/b.txt", {"precision": 1}),
        ("b.txt --truth degrees.txt --yaw-unit degrees", {"map_50": 1}),
        ("b.txt --truth rotated.txt --truth-pose -1 0 0.4 -1.5708", {"map_50": 1}),
        ("map --truth odom --truth-pose 0 0 0 0", {"recall": 1}),
        ("odom --truth b.txt", {"recall": 1}),
    ],
)
def test_options_select_what_is_scored(arguments, expected, capsys):
    assert main(["eval", *arguments.split(), "--json"]) == 0
    scores = json.loads(capsys.readouterr().out)
    assert {name: scores[name] for name in expected} == expected


@pytest.mark.parametrize(
    ("arguments", "expected_message"),
    [
        ("a.txt --truth millimeters.txt", "millimeters.txt: the median box side is 1000"),
        ("centimeters.txt --truth a.txt", "centimeters.txt: the median box side is 100"),
        ("a.txt --truth degrees.txt", "yaw 90, which suggests degrees"),
        ("map --truth odom", "has frame_id 'odom'"),
        ("a.txt --truth empty.txt", "empty.txt: the file is empty"),
        ("a.txt --truth a.txt --classes sofaa", "matches no scored object: sofaa"),
        ("a.txt --truth a.txt --truth-pose 0 0 0 90", "yaw in radians"),
        ("a.txt b.txt map --truth a.txt --truth b.txt", "2 times for 3 graphs"),
        ("a.txt b.txt --truth a.txt --bag bag", "exactly one graph"),
    ],
)
def test_inconsistent_input_error_states_cause(arguments, expected_message, capsys):
    assert main(["eval", *arguments.split()]) == 2
    assert expected_message in capsys.readouterr().err


def test_tables_give_match_rules_classes_and_scenes(capsys):
    assert main(["eval", "a.txt", "b.txt", "--truth", "truth/{}.txt"]) == 0
    lines = [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()]
    assert "map 0.500 centre within 1 m; box size is ignored" in lines
    assert "sofa 1 2 1.000 0.500 0.667 1.000 1.000 1.000" in lines
    assert "b.txt 1 1 0.000 0.000 0.000 0.000 0.000" in lines


@pytest.mark.parametrize(("stamp", "x"), [(5 * NS_PER_SECOND, 0), (0, 1)])
def test_bag_with_other_stamps_or_poses_is_rejected(stamp, x):
    keyframes = [KeyframeRecord(0, Panorama(360, 120), np.eye(4).tolist(), [])]
    frame = CameraFrame(0, 0, np.eye(4), "/image", 0, True, None)
    assert list(iter_verified_scans([frame], keyframes, Path("bag"))) == []
    other_frame = replace(frame, stamp=stamp, map_from_camera=np.eye(4) + x * np.eye(4, k=3))
    with pytest.raises(UserError, match=r"not the recording of this run: .* 0 of the run's 1"):
        list(iter_verified_scans([other_frame], keyframes, Path("bag")))
