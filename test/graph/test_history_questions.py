"""Questions about events and stamps."""

from dataclasses import replace
from datetime import datetime

import pytest

from support.apartment import APARTMENT
from xiao_hei_vln.graph.model import Event
from xiao_hei_vln.graph.query import Answerer


def get_stamp(day, hour):
    """Return the stamp of a local time in January 2027, whose 4th is a Monday."""
    return int(datetime(2027, 1, day, hour).timestamp()) * 10**9


EVENTS = (
    Event(get_stamp(2, 9), "appeared", 29, "ball", None, (3, 7.5, 0.1)),
    Event(
        get_stamp(6, 9),
        "removed",
        40,
        "vase",
        (8.4, 2, 0.9),
        None,
        get_stamp(5, 9),
        (0.1, 0.1, 0.3),
    ),
    Event(get_stamp(7, 8), "moved", 17, "chair", (4, 1, 0.45), (8, 2.8, 0.45), get_stamp(6, 9)),
    Event(get_stamp(7, 11), "appeared", 7, "book", None, (2.7, 3.2, 0.42)),
)
GRAPH = replace(
    APARTMENT,
    objects=tuple(
        replace(o, first_seen=get_stamp(1, 9), last_seen=get_stamp(7, 11) + o.id)
        for o in APARTMENT.objects
    ),
    events=EVENTS,
    stamp=get_stamp(7, 12),
)
ask = Answerer(GRAPH).ask


@pytest.mark.parametrize(
    ("text", "expected_ids"),
    [
        ("What changed since yesterday?", [7, 17]),
        ("what changed", [7, 17, 40, 29]),
        ("what changed yesterday", [40]),
        ("what has changed in the last two hours", [7]),
        ("what's changed since Monday", [7, 17, 40]),
        ("what happened since 8:30 am", [7]),
        ("any changes since 2027-01-06", [7, 17, 40]),
        ("did anything change today", [7, 17]),
        ("what changed in the kitchen this week", [17, 40]),
        ("what has changed since yesterday in the living room", [7, 17]),  # the chair left it
        ("what is missing", [40]),
        ("what was removed", [40]),
        ("what disappeared from the kitchen table", [40]),
        ("what's new", [7, 29]),
        ("which chairs have moved", [17]),
        ("has chair 17 been moved", [17]),
        ("when did the vase disappear", [40]),
        ("has the sofa moved", []),
        ("what changed in the bedroom since yesterday", []),
    ],
)
def test_change_question_lists_events_newest_first(text, expected_ids):
    answer = ask(text)
    assert [event["object"] for event in answer.to_dict().get("events", [])] == expected_ids
    assert [o.id for o in answer.objects] == [i for i in expected_ids if i != 40]
    assert (answer.status, answer.value) == ("found" if expected_ids else "none", len(expected_ids))


@pytest.mark.parametrize(
    ("text", "expected_status", "expected_value", "expected_text"),
    [
        (
            "When did you last see the bottle?",
            "found",
            get_stamp(7, 11) + 18,
            "Bottle 18 was last seen at 2027-01-07 11:00:00.",
        ),
        ("when was a pillow last seen", "found", get_stamp(7, 11) + 25, "Pillow 25 was last"),
        ("when did you first see the sofa", "found", get_stamp(1, 9), "first seen at 2027-01-01"),
        ("when did you last see the vase", "found", get_stamp(5, 9), "removed from (8.40, 2.00)"),
        ("when did you last see the piano", "none", None, "Found no piano."),
        ("where is the vase", "none", None, "Vase 40 was removed"),
        ("what moved", "found", 1, "Chair 17 moved from (4.00, 1.00) to (8.00, 2.80)"),
        ("what changed since the party", "cannot tell", None, "'since the party'"),
        ("what changed since 99:99", "cannot tell", None, "does not record when"),
        ("has the samovar moved", "not looked for", None, "'samovar' was not looked for"),
    ],
)
def test_history_answer(text, expected_status, expected_value, expected_text):
    answer = ask(text)
    assert (answer.status, answer.value) == (expected_status, expected_value)
    assert expected_text in answer.text


def test_changes_without_lidar_cannot_be_told():
    answer = Answerer(replace(GRAPH, has_lidar=False, events=())).ask("what changed")
    assert answer.status == "cannot tell"
