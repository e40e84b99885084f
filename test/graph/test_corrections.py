"""Edits of a graph, and the questions that depend on them."""

import pytest

from support.apartment import APARTMENT
from xiao_hei_vln.errors import UserError
from xiao_hei_vln.graph.corrections import apply_corrections, revert_corrections
from xiao_hei_vln.graph.edits import evaluate_edit, parse_edit
from xiao_hei_vln.graph.query import Answerer
from xiao_hei_vln.graph.serialization import parse_graph_json, serialize_graph
from xiao_hei_vln.vocabulary.classes import load_vocabulary

VOCABULARY = load_vocabulary()


def edit_graph(*texts, graph=APARTMENT):
    for text in texts:
        corrections, _ = evaluate_edit(graph, parse_edit(text))
        graph = apply_corrections(revert_corrections(graph), corrections)
    return graph


@pytest.mark.parametrize(
    ("edits", "question", "expected_ids"),
    [
        (["rename 19 Anna's mug"], "where is Anna's mug", [19]),
        (['rename 19 "tea pot 2"'], "how many cups", []),
        (["rename 77 bolster"], "what is on the bed", [25]),  # by an id that was merged
        (["delete 1 3"], "what is on the sofa", [2]),
        (["merge 15 16"], "how many chairs are in the kitchen", [15, 17]),
        (["merge 15 16"], "chair 16", [15]),
        (["name-room -3 guest suite"], "the pillow in the guest suite", [25]),
        (["name-location dock"], "where is the dock", [-1001]),
        (["name-location dock"], "how many rooms", [-3, -2, -1]),
        (["name-location charger --at 8.5,4,0"], "the chair closest to the charger", [17]),
        (["rename 10 throne", "pin 10", "undo 1"], "the armchair", [10]),
    ],
)
def test_answers_follow_corrections(edits, question, expected_ids):
    answer = Answerer(edit_graph(*edits), VOCABULARY).ask(question)
    assert sorted(scene_object.id for scene_object in answer.objects) == expected_ids


def test_route_ends_at_named_location():
    graph = edit_graph("name-location dock --at 4.5,2.5,1")
    answer = Answerer(graph, VOCABULARY).ask("go to the dock")
    assert answer.route.goal_poses[0][:2] == pytest.approx((4.5, 2.5), abs=0.1)


def test_merge_encloses_only_adjacent_boxes():
    sizes = [edit_graph(text).objects[15].size for text in ("merge 15 16", "merge 15 28")]
    assert sizes == [pytest.approx((1.25, 0.45, 0.9)), APARTMENT.objects[15].size]


def test_undoing_random_edits_in_any_order_restores_graph(rng):
    graph = APARTMENT
    for template in rng.choice(
        ["rename {} x", "delete {}", "merge {} {}", "pin {}", "name-room -2 x", "name-location x"],
        6,
    ):
        ids = rng.choice([o.id for o in graph.objects[12:18]], 2, replace=False)
        graph = edit_graph(template.format(*ids), graph=graph)
    graph = parse_graph_json(serialize_graph(graph))
    assert graph != APARTMENT
    assert edit_graph(*(f"undo {n + 1}" for n in rng.permutation(6)), graph=graph) == APARTMENT


@pytest.mark.parametrize(
    ("text", "expected_message"),
    [
        ("", "unknown edit"),
        ("paint 3", "unknown edit"),
        ("rename 3", "expected: rename ID NAME"),
        ("rename sofa couch", "must be an integer"),
        ('rename 3 "open', "no closing quotation"),
        ("rename 3 a\x07", "printable"),
        ("rename 3 " + "a" * 101, "at most 100"),
        ("pin 3 4", "expected: pin ID"),
        ("delete 99", "no object with id 99"),
        ("merge 25 77", "all of one object"),
        ("name-room 3 lab", r"no room 3; it has living room \(-1\)"),
        ("name-location dock --at 1,nan,0", "three finite numbers"),
        ("undo", "no correction to undo"),
    ],
)
def test_invalid_edit_names_its_cause(text, expected_message):
    with pytest.raises(UserError, match=expected_message):
        edit_graph(text)
