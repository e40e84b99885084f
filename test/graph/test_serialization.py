import json
from pathlib import Path

import jsonschema
import pytest

from support.apartment import APARTMENT
from xiao_hei_vln.errors import UserError
from xiao_hei_vln.files import MAX_TEXT_LENGTH
from xiao_hei_vln.graph.model import SceneGraph, SceneObject
from xiao_hei_vln.graph.serialization import (
    build_json_schema,
    load_graph,
    parse_graph_json,
    serialize_graph,
)


def test_graph_json_round_trips_and_matches_schema(block_run):
    text = serialize_graph(block_run.snapshot.graph)
    jsonschema.validate(json.loads(text), build_json_schema())
    assert parse_graph_json(text) == block_run.snapshot.graph


def test_version_1_file_loads_without_data_loss():
    path = Path(__file__).with_name("graph_v1.json")
    original, reserialized = (
        json.loads(path.read_text()),
        json.loads(serialize_graph(load_graph(path))),
    )
    assert all(
        old.items() <= new.items()
        for old, new in zip(original["objects"], reserialized["objects"], strict=True)
    )
    assert all(
        reserialized[key] == original[key] for key in original.keys() - {"objects", "version"}
    )


def test_object_list_accepts_bom_crlf_tabs_comments_and_unquoted_labels(tmp_path):
    text = '\ufeff# id ...\r\n\r\n3\t1 2\t0.5 1 1 1 0 "a "big" #1 box" # mine\r\n'
    text += " 4 0 0 0 1 1 0 0 tv remote \r\n"
    (tmp_path / "a.txt").write_bytes(text.encode())
    objects = load_graph(tmp_path / "a.txt").objects
    assert [
        (scene_object.id, scene_object.label, scene_object.center) for scene_object in objects
    ] == [
        (3, 'a "big" #1 box', (1, 2, 0.5)),
        (4, "tv remote", (0, 0, 0)),
    ]


@pytest.mark.parametrize(
    ("text", "expected_message"),
    [
        ('0 1 2 3 "sofa"', "line 1"),
        ('0 nan 0 0 1 1 1 0 "a"', "out of range"),
        ('0 0 0 0 1 -1 1 0 "a"', "negative size"),
        ('0 0 0 0 1 1 1 0 "a"\n0 0 0 0 1 1 1 0 "b"', "duplicate id 0"),
        ('{"version": 2, "objects": []}', "version is 2"),
        ('{"version": 1, "objects": [{"id": 1}]}', "objects.0.label"),
        ('{"version": 1, "obj', "not valid JSON"),
    ],
)
def test_invalid_graph_file_error_states_cause(tmp_path, text, expected_message):
    (tmp_path / "a").write_text(text)
    with pytest.raises(UserError, match=expected_message):
        load_graph(tmp_path / "a")


def test_graph_longer_than_other_text_files_loads(tmp_path):
    graph = SceneGraph("map", objects=(SceneObject(1, "tree", (0, 0, 1), (1, 1, 2)),))
    (path := tmp_path / "graph.json").write_text(serialize_graph(graph) + " " * MAX_TEXT_LENGTH)
    assert load_graph(path).objects == graph.objects


@pytest.mark.parametrize("has_digest", [True, False])
def test_relations_and_rooms_follow_boxes_that_were_edited_by_hand(has_digest):
    content = json.loads(serialize_graph(APARTMENT))
    if not has_digest:  # as version 0.2 wrote it
        del content["objects_digest"]
    content["objects"][1] |= {"center": [53, 4.4, 0.65], "approach": [2.4, 3, 0]}
    content["objects"][2]["center"] = [8, 2, 0.95]
    graph = parse_graph_json(json.dumps(content))
    supports = {r.subject: r.object for r in graph.relations if r.predicate == "on"}
    assert (supports.get(1), supports[2], graph.objects[1].approach) == (None, 14, None)
    assert [{1, 2} & set(room.objects) for room in graph.rooms] == [set(), {2}, set()]
