"""Stamps, lasting ids and events, from rendered sensor data."""

from dataclasses import replace

import numpy as np
import pytest

from benchmark.history import NS_PER_DAY, START_STAMP, Change, is_report_of
from support import changing_room
from support.changing_room import CHAIR, MOVED_CHAIR, STOOL, SUITCASE, create_pipeline, get_ids
from xiao_hei_vln.errors import UserError
from xiao_hei_vln.geometry.transforms import create_pose
from xiao_hei_vln.history import editor
from xiao_hei_vln.history.anchors import resolve_anchor
from xiao_hei_vln.history.changes import record_removals, update_history
from xiao_hei_vln.history.state import deserialize_history, serialize_history


@pytest.fixture
def resumed(first_day):
    """The first day's history, candidates, store, and a function that updates the history."""
    pipeline = create_pipeline(first_day.archive)
    store, integrator = pipeline.mapper.track_store, pipeline.mapper.submap_integrator

    def update(history, candidates, **options):
        return update_history(history, candidates, store, integrator, **options)

    history = deserialize_history(pipeline.export_state().annotations)
    return history, pipeline.extract_objects(), store, update


def copy_candidate(candidate, store, delay_ns=0, offset=(0, 0, 0)):
    """Return `candidate` on a new track of `store`, seen `delay_ns` later and moved by `offset`."""
    observations = tuple(
        replace(o, view=replace(o.view, stamp=o.view.stamp + delay_ns))
        for o in candidate.track.observations
    )
    track = replace(candidate.track, id=store.allocate_id(), observations=observations)
    store.tracks[track.id] = track
    box = replace(candidate.box, center=tuple(np.add(candidate.box.center, offset).tolist()))
    return replace(candidate, evidence=replace(candidate.evidence, track=track), box=box)


def get_listed_ids(history):
    return sorted(record.id for record in history.objects if record.is_listed)


def test_exploration_is_no_event(first_day):
    assert sorted(get_ids(first_day.graph)) == ["cabinet", "chair", "suitcase"]
    assert first_day.graph.events == ()
    for scene_object in first_day.graph.objects:
        assert (
            START_STAMP <= scene_object.first_seen < scene_object.last_seen <= first_day.graph.stamp
        )


def test_each_change_is_one_event_and_moved_object_keeps_its_id(first_day, second_day):
    old_ids, graph = get_ids(first_day.graph), second_day.graph
    event_by_kind = {event.kind: event for event in graph.events}
    assert len(graph.events) == len(event_by_kind) == 3
    assert is_report_of(event_by_kind["moved"], Change(CHAIR, MOVED_CHAIR))
    assert is_report_of(event_by_kind["removed"], Change(SUITCASE, None))
    assert is_report_of(event_by_kind["appeared"], Change(None, STOOL))
    assert get_ids(graph)["chair"] == event_by_kind["moved"].object == old_ids["chair"]
    assert event_by_kind["removed"].last_seen <= first_day.graph.stamp
    assert all(event.stamp >= START_STAMP + NS_PER_DAY for event in graph.events)
    days = {
        o.label: [(stamp - START_STAMP) // NS_PER_DAY for stamp in (o.first_seen, o.last_seen)]
        for o in graph.objects
    }
    assert days == {"cabinet": [0, 1], "chair": [0, 1], "stool": [1, 1]}


def test_resumed_graph_has_same_ids_stamps_and_events(second_day):
    snapshot = create_pipeline(second_day.archive).create_snapshot()
    assert snapshot.graph.events == second_day.graph.events
    assert [(o.id, o.first_seen, o.last_seen) for o in snapshot.graph.objects] == [
        (o.id, o.first_seen, o.last_seen) for o in second_day.graph.objects
    ]
    ids = set(get_ids(snapshot.graph).values())
    assert set(snapshot.crops) == set(snapshot.point_object_ids.tolist()) - {-1} == ids


def test_score_flicker_is_no_event(resumed):
    history, candidates, _, update = resumed
    unlisted = update(history, candidates[1:])
    assert get_listed_ids(unlisted) == get_listed_ids(history)[1:]
    assert update(unlisted, candidates) == history


def test_other_track_of_same_surface_keeps_id_until_both_are_listed(resumed):
    history, (first, *others), store, update = resumed
    duplicate = copy_candidate(first, store)
    replaced = update(history, [duplicate, *others])
    assert (get_listed_ids(replaced), replaced.events) == (get_listed_ids(history), ())
    both = update(replaced, [duplicate, first, *others])
    assert get_listed_ids(both) == [*get_listed_ids(history), duplicate.track.id]


def test_object_that_was_mapped_again_before_relocalization_gets_its_old_id(resumed):
    history, (first, *others), store, update = resumed
    duplicate = copy_candidate(first, store)
    separate = update(history, [replace(duplicate, box=duplicate.box.with_z_range(900, 901))])
    assert get_listed_ids(separate) == [duplicate.track.id]
    joined = update(separate, [duplicate, *others], first_relocalized_id=duplicate.track.id)
    assert (get_listed_ids(joined), joined.events) == (get_listed_ids(history), ())


def test_merged_tracks_are_one_object_and_no_event(resumed):
    history, (first, second, third), store, update = resumed
    store.merge_tracks(first.track.id, second.track.id, records_id=True)
    merged = update(history, [first, third])
    assert [record.id for record in merged.objects] == [first.track.id, third.track.id]
    assert second.track.id in merged.objects[0].track_ids
    assert merged.events == ()


@pytest.mark.parametrize(
    ("offsets", "delay_days", "expected_kinds", "is_id_kept"),
    [
        ([(0, 20, 0)], 1, ["moved"], True),
        ([(0.05, 0, 0)], 1, [], True),  # put back
        ([(0, 20, 0)], 3, ["removed", "appeared"], True),
        ([(0, 20, 0), (0, 30, 0)], 1, ["removed"], False),  # ambiguous
        ([(0, 20, 0)], 0, ["removed"], False),  # both were seen at one time
    ],
)
def test_identical_object_takes_id_only_if_unambiguous(
    resumed, offsets, delay_days, expected_kinds, is_id_kept
):
    history, (first, *others), store, update = resumed
    history = record_removals(history, [first], [first.track.id], START_STAMP + NS_PER_DAY)
    store.remove_track(first.track.id)
    copies = [copy_candidate(first, store, delay_days * NS_PER_DAY, offset) for offset in offsets]
    history = update(history, [*others, *copies])
    assert [event.kind for event in history.events] == expected_kinds
    assert (first.track.id in get_listed_ids(history)) == is_id_kept


def test_loop_closure_moves_events_with_their_viewpoints(second_day):
    pipeline, new_from_old = create_pipeline(second_day.archive), create_pose((0.4, 0, 0), yaw=0.1)
    store = pipeline.mapper.track_store
    events = deserialize_history(pipeline.export_state().annotations).events
    anchors = [event.origin or event.destination for event in events]
    expected = [(new_from_old @ (*resolve_anchor(store, anchor)[0], 1))[:3] for anchor in anchors]
    changing_room.transform_views(store, new_from_old)
    positions = [resolve_anchor(store, anchor)[0] for anchor in anchors]
    np.testing.assert_allclose(positions, expected, atol=0.002)
    assert len(pipeline.create_snapshot().graph.events) == len(events)


def test_history_size_is_bounded(resumed, monkeypatch):
    monkeypatch.setattr(editor, "MAX_EVENT_COUNT", 6)
    monkeypatch.setattr(editor, "MAX_ABSENT_COUNT", 3)
    history, (first, *_), store, update = resumed
    sizes = []
    for index in range(1, 21):
        candidate = copy_candidate(first, store, offset=(0, 20 + index, 0))
        history = update(history, [candidate])
        history = record_removals(history, [candidate], [candidate.track.id], START_STAMP + index)
        store.remove_track(candidate.track.id)
        sizes.append(len(serialize_history(history)))
    assert (len(history.events), len(history.objects)) == (6, 3 + 3)
    assert sizes[-1] < 1.02 * sizes[9]


@pytest.mark.parametrize("data", [b"[", b"\xff", b'{"objects": [{"id": "a"}]}'])
def test_invalid_annotations_are_user_error(data):
    with pytest.raises(UserError, match=r"invalid annotations\.json"):
        deserialize_history(data)
