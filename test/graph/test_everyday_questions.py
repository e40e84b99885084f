"""Questions in everyday words. The expected answers in the table are model-labelled."""

import csv
import json
import math
import re
import tracemalloc
import unicodedata
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from support.apartment import APARTMENT
from support.object_factories import make_scene_objects
from xiao_hei_vln.asking import answerer_of
from xiao_hei_vln.cli.main import main
from xiao_hei_vln.files import DATA_DIRECTORY
from xiao_hei_vln.graph import box_distances
from xiao_hei_vln.graph.model import SceneGraph, SceneObject
from xiao_hei_vln.graph.query import Answerer
from xiao_hei_vln.graph.query_lexer import COLORS, DIMENSIONS, METERS_PER_UNIT
from xiao_hei_vln.graph.serialization import serialize_graph
from xiao_hei_vln.vocabulary.classes import load_vocabulary

VOCABULARY = load_vocabulary()
ask = Answerer(APARTMENT, VOCABULARY).ask
with Path(__file__).with_name("everyday_questions.tsv").open() as table:
    ROWS = list(csv.DictReader(table, delimiter="\t", quoting=csv.QUOTE_NONE))


def get_ids(answer):
    return sorted(scene_object.id for scene_object in answer.objects)


@pytest.mark.parametrize("row", ROWS, ids=lambda row: row["question"])
def test_question_has_expected_status_ids_and_value(row):
    answer = ask(row["question"])
    assert answer.status == row["status"]
    assert get_ids(answer) == sorted(map(int, row["ids"].split()))
    if row["value"]:
        assert answer.value == pytest.approx(json.loads(row["value"]), abs=0.01)
    assert json.loads(json.dumps(answer.to_dict(), allow_nan=False))["text"].endswith(".")


@pytest.mark.parametrize(
    ("text", "expected_status", "expected_ids"),
    [
        ("whats on the sofa", "found", [1, 2]),
        ("the empty chair", "found", [10, 15, 16, 17]),
        ("the empty bottle", "cannot tell", []),
        ("the broken chair", "cannot tell", []),
        ("the broken chair on the bed", "none", []),
        ("the cup on the broken table", "cannot tell", []),
        ("how many lights are on", "cannot tell", []),
        ("the dark red armchair", "none", []),
        ("the dark blue armchair", "cannot tell", []),
        ("the red sofa", "none", []),
        ("the black fridge", "uncertain", [20]),
        ("the non-yellow pillow on the sofa", "found", [2]),
        ("where is 24", "found", [24]),
        ("pillow 77", "found", [25]),  # merged into 25
        ("chair 3", "none", []),
        ("where are my glasses", "none", []),
        ("how many cans", "none", []),
        ("chair near the wall", "found", [10]),
        ("what's not on the floor in the bedroom", "found", [25, 27]),
        ("the furniture in the bedroom", "found", [24, 26, 28]),
        ("the two brown things in the bedroom", "found", [26, 28]),
        ("the two pillows", "found", [1, 2]),
        ("the sofa with three pillows on it", "none", []),
        ("what is the closest chair", "found", [10]),
        ("are the chairs brown", "none", []),
        ("are the cup and the book in the kitchen", "none", []),
        ("chairs and samovars", "not looked for", []),
        ("when did you last see the bottle", "cannot tell", []),
        ("what changed since yesterday", "cannot tell", []),
    ],
)
def test_every_word_affects_ids_or_status(text, expected_status, expected_ids):
    answer = ask(text)
    assert (answer.status, get_ids(answer)) == (expected_status, expected_ids)


@pytest.mark.parametrize(
    ("text", "expected_text"),
    [
        ("what is on the sofa", "Pillow 1 and pillow 2."),
        ("which room is the tv in", "The living room."),
        ("what color is the sofa", "Sofa 0 is brown."),
        ("where is the cup", "Cup 19 is on table 14 in the kitchen at (7.60, 2.10, 0.80)."),
        ("how far is the tv", "Tv 9 is 1.70 m from the robot (1.75 m between centers)."),
        ("are there 5 pillows", "No: 3 found, pillow 1, pillow 2 and pillow 25."),
        ("the metal chair", "The graph does not record what is 'metal'."),
    ],
)
def test_answer_text(text, expected_text):
    assert ask(text).text == expected_text


def test_best_guess_skips_only_what_nothing_satisfies():
    for text, expected_ids in (
        ("the red pillow closest to the floor lamp", [2]),
        ("the bottle closest to the guitar", [18]),
        ("the metal chairs in the kitchen", [15, 16, 17]),
        ("the guitar", []),
    ):
        reply = ask(text).to_dict()
        assert (reply["ids"], sorted(reply["best_guess"])) == ([], expected_ids)


def test_missing_colors_and_pose_give_cannot_tell():
    objects = tuple(replace(scene_object, color=None) for scene_object in APARTMENT.objects)
    ask_bare = Answerer(replace(APARTMENT, objects=objects, robot_pose=None)).ask
    for text in ("the red book", "what color is the bed", "the nearest chair", "the left pillow"):
        assert ask_bare(text).status == "cannot tell"


def test_directions_follow_the_robot_under_any_rigid_transform(rng):
    yaw, shift = rng.uniform(-math.pi, math.pi), complex(*rng.normal(0, 1e4, 2))

    def transform(x, y, z=0.5):
        point = complex(x, y) * np.exp(1j * yaw) + shift
        return point.real, point.imag, z

    centers = [(4, 0), (4, 1.5), (4, -1.5), (5.5, 0), (2.5, 0), (-2, 0)]
    labels = ["table"] + ["box"] * 5
    objects = tuple(
        SceneObject(index, label, transform(*center), (1, 1, 1), approach=(0, 0, 0))
        for index, (label, center) in enumerate(zip(labels, centers, strict=True))
    )
    ask_scene = Answerer(SceneGraph(objects=objects), VOCABULARY).ask
    relations = ("left of", "right of", "behind", "in front of")
    for pose, expected_ids in (
        (transform(0, 0, yaw), [1, 2, 3, 4]),
        (transform(8, 0, yaw + math.pi), [2, 1, 4, 3]),
    ):
        answers = [ask_scene(f"the box {relation} the table", pose) for relation in relations]
        assert list(map(get_ids, answers)) == [[object_id] for object_id in expected_ids]
    assert get_ids(ask_scene("the box behind me", transform(0, 0, yaw))) == [5]


def test_class_names_that_contain_a_keyword_are_nouns():
    keywords = set(re.findall(r'"(\w+)"', (DATA_DIRECTORY / "query.lark").read_text()))
    keywords |= {*DIMENSIONS, *COLORS, *METERS_PER_UNIT}
    label_by_name = {
        name: label
        for label, definition in VOCABULARY.definitions.items()
        for name in (label, *definition.synonyms)
        if keywords & set(name.split())
    }
    assert len(label_by_name) > 20
    objects = tuple(
        SceneObject(index, label, (3 * index, 0, 0), (1, 1, 1), approach=(0, 0, 0))
        for index, label in enumerate(label_by_name.values())
    )
    ask_scene = Answerer(SceneGraph(objects=objects), VOCABULARY).ask
    for object_id, name in enumerate(label_by_name):
        assert object_id in get_ids(ask_scene(f"where is the {name}")), name


@pytest.mark.parametrize("label", ["café chair", "कुर्सी", "left speaker", "stop sign"])
def test_custom_label_matches_in_either_unicode_form(label):
    ask_scene = Answerer(SceneGraph(objects=make_scene_objects((label, (0, 0, 0))))).ask
    for form in ("NFC", "NFD"):
        assert get_ids(ask_scene(f"where is the {unicodedata.normalize(form, label)}?")) == [0]


def test_nearest_anchor_search_equals_exhaustive_search(rng):
    boxes = np.hstack([rng.uniform(0, 30, (120, 3)), rng.uniform(0.1, 1, (120, 4))])
    boxes[::5, 3] = 20
    indices, anchors = np.arange(40), np.arange(20, 120)
    gaps, _ = box_distances.find_best_anchors(boxes, indices, anchors, box_distances.compute_gaps)
    for index, gap in zip(indices, gaps, strict=True):
        others = boxes[anchors[anchors != index]]
        assert gap == box_distances.compute_gaps(boxes[[index] * len(others)], others).min()


def test_memory_is_linear_in_object_count():
    rng = np.random.default_rng(0)
    objects = tuple(
        SceneObject(index, ("tree", "pole")[index % 2], (x, y, 5), (1, 1, h), approach=(0, 0, 0))
        for index, (x, y, h) in enumerate((rng.random((10_000, 3)) * (300, 300, 20)).tolist())
    )
    ask_survey = Answerer(SceneGraph(objects=objects)).ask
    trees = objects[::2]
    assert ask_survey("the shortest tree").objects == (min(trees, key=lambda o: o.size[2]),)
    assert ask_survey("how many trees taller than 10 m").value == sum(o.size[2] > 10 for o in trees)
    tracemalloc.start()
    try:
        for relation in ("closest to", "within 2 m of", "left of", "between a tree and"):
            assert ask_survey(f"the tree {relation} a pole", (0, 0, 0)).status == "found"
        assert tracemalloc.get_traced_memory()[1] < 30e6  # one 5,000 x 5,000 array is 200 MB
    finally:
        tracemalloc.stop()


def test_cli_takes_pose_and_reports_stamp_and_frame(tmp_path, capsys):
    path = tmp_path / "graph.json"
    path.write_text(serialize_graph(replace(APARTMENT, frame_id="odom")))

    def run_query(*options):
        assert main(["query", str(path), "the nearest plant", "--json", *options]) == 0
        return json.loads(capsys.readouterr().out)

    assert [run_query()[key] for key in ("ids", "frame_id", "stamp")] == [
        [12],
        "odom",
        APARTMENT.stamp,
    ]
    assert run_query("--at", "-1,7,0")["ids"] == [30]
    for pose in ("1,2", "1,2,nan", "a,b,c"):
        assert main(["query", str(path), "the sofa", "--at", pose]) == 2
        assert "three finite numbers" in capsys.readouterr().err
    assert get_ids(answerer_of(str(path)).ask("the sofa")) == [0]
