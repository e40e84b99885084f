"""Answers questions about events and stamps, which can concern objects that are now absent."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from xiao_hei_vln.geometry.boxes import Vector
from xiao_hei_vln.graph import answer_text
from xiao_hei_vln.graph.answer_text import make_sentence
from xiao_hei_vln.graph.constraint_costs import UndecidableError
from xiao_hei_vln.graph.graph_index import GraphIndex
from xiao_hei_vln.graph.model import Event, SceneGraph, SceneObject
from xiao_hei_vln.graph.phrase_matching import Resolution
from xiao_hei_vln.graph.query_syntax import NounPhrase, Question
from xiao_hei_vln.graph.relations import compute_relations
from xiao_hei_vln.graph.room_membership import assign_rooms, find_room
from xiao_hei_vln.graph.time_periods import format_stamp, resolve_period

HISTORY_KINDS = ("last seen", "first seen", "change")

PhraseResolver = Callable[[GraphIndex, NounPhrase], Resolution]


class HistoryEvaluator:
    """Answers questions on `index`. `resolve_phrase` matches a phrase in any index."""

    def __init__(self, index: GraphIndex, resolve_phrase: PhraseResolver) -> None:
        self._index, self._graph, self._resolve_phrase = index, index.graph, resolve_phrase

    def answer_question(self, question: Question) -> Resolution:
        """Answer a question of one of `HISTORY_KINDS`. Raises UndecidableError."""
        graph = self._graph
        if not (graph.events or any(o.last_seen is not None for o in graph.objects)):
            raise UndecidableError(
                "This graph has no history; `xiao-hei compare` lists the changes between two runs."
            )
        if question.kind == "change":
            return self._list_changes(question)
        return self._report_sighting(question.subject, question.kind == "first seen")

    def describe_removals(self, phrase: NounPhrase) -> str:
        """Return a sentence on the absent objects that `phrase` describes, or "" if none."""
        return self._describe_events(self._select_absent(self._match_events(phrase)[1]))

    def _list_changes(self, question: Question) -> Resolution:
        graph = self._graph
        if not graph.has_lidar:
            raise UndecidableError("Changes are detected only with a lidar or a depth camera.")
        now = graph.stamp or max((event.stamp for event in graph.events), default=0)
        start, end = resolve_period(question.period, now)
        result, events = self._match_events(question.subject)
        if result.status not in ("found", "uncertain"):
            return Resolution(question.subject, result.status, text=result.text)
        if question.event_kind == "missing":
            events = self._select_absent(events)
        elif question.event_kind:
            events = [event for event in events if event.kind == question.event_kind]
        events = [event for event in events if start <= event.stamp <= end]
        if not events:
            period = f" {question.period} (from {format_stamp(start)})" * bool(question.period)
            text = f"No such change was observed{period}."
            return Resolution(question.subject, "none", text=text, value=0)
        index_by_id = self._index.index_by_id
        indices = [
            index_by_id[i] for i in dict.fromkeys(e.object for e in events) if i in index_by_id
        ]
        text = f"{self._describe_events(events)} {result.text}".strip()
        return Resolution(
            question.subject, result.status, indices, indices, text, len(events), events
        )

    def _report_sighting(self, phrase: NounPhrase, is_first: bool) -> Resolution:
        result, nodes = self._resolve_phrase(self._index, phrase), self._index.nodes
        stamps = {
            i: nodes[i].first_seen if is_first else nodes[i].last_seen for i in result.indices
        }
        known_stamps = {index: stamp for index, stamp in stamps.items() if stamp is not None}
        past_result, events = self._match_events(phrase)
        removals = [] if is_first else self._select_absent(events)
        removal = max(removals, key=lambda event: event.last_seen or 0, default=None)
        if removal and (stamp := removal.last_seen or 0) > max(known_stamps.values(), default=-1):
            text = f"{removal.label} {removal.object} was last seen at {format_stamp(stamp)}"
            text = f"{make_sentence(text)} {self._describe_events([removal])} {past_result.text}"
            return Resolution(phrase, past_result.status, [], [], text.strip(), stamp, [removal])
        if not known_stamps:
            if result.indices:
                raise UndecidableError(f"The graph does not record when {phrase} was seen.")
            return result
        indices = sorted(
            known_stamps, key=lambda index: known_stamps[index] * (1 if is_first else -1)
        )
        sightings = [
            f"{answer_text.name_node(self._index, index)} was {'first' if is_first else 'last'} "
            f"seen at {format_stamp(known_stamps[index])}"
            for index in indices[: answer_text.MAX_LISTED_COUNT]
        ]
        text = (
            f"{make_sentence(answer_text.join_items(sightings, len(indices), '; '))} {result.text}"
        )
        return replace(result, indices=indices, text=text.strip(), value=known_stamps[indices[0]])

    def _match_events(self, phrase: NounPhrase) -> tuple[Resolution, list[Event]]:
        """Return the events, newest first, whose objects match `phrase` now or did so then."""
        graph = self._graph
        if phrase.object_id is not None:
            object_id = graph.merged.get(phrase.object_id, phrase.object_id)
            if events := [event for event in reversed(graph.events) if event.object == object_id]:
                return Resolution(phrase, "found"), events
        past_graph, event_by_id = _add_past_objects(graph, with_relations=bool(phrase.constraints))
        index = self._index.create_index_of(past_graph) if event_by_id else self._index
        result = self._resolve_phrase(index, phrase)
        ids = {index.nodes[node_index].id for node_index in result.indices}
        past_events = {event for node_id, event in event_by_id.items() if node_id in ids}
        return result, [e for e in reversed(graph.events) if e.object in ids or e in past_events]

    def _select_absent(self, events: Sequence[Event]) -> list[Event]:
        """Return those of `events` that are the final removal of an object."""
        last_events = {event.object: event for event in self._graph.events}
        return [
            event
            for event in events
            if event.kind == "removed"
            and last_events[event.object] is event
            and event.object not in self._index.index_by_id
        ]

    def _describe_events(self, events: Sequence[Event]) -> str:
        items = [_describe_event(event) for event in events[: answer_text.MAX_LISTED_COUNT]]
        return make_sentence(answer_text.join_items(items, len(events), "; ")) if events else ""


def _add_past_objects(
    graph: SceneGraph, with_relations: bool
) -> tuple[SceneGraph, dict[int, Event]]:
    """Return `graph` with an object at each end of each event, and the events by these new ids."""
    first_id = 1 + max((*(o.id for o in graph.objects), *graph.merged), default=0)
    ends = [(e, center) for e in graph.events for center in (e.origin, e.destination) if center]
    past_objects = tuple(
        SceneObject(node_id, event.label, center, event.size, storey=_find_storey(graph, center))
        for node_id, (event, center) in enumerate(ends, first_id)
    )
    objects = graph.objects + past_objects
    past_graph = replace(
        graph,
        objects=objects,
        relations=compute_relations(objects) if with_relations and ends else graph.relations,
        rooms=assign_rooms(graph.rooms, past_objects),
    )
    return past_graph, {o.id: event for o, (event, _) in zip(past_objects, ends, strict=True)}


def _find_storey(graph: SceneGraph, position: Vector) -> int:
    return room.storey if (room := find_room(graph.rooms, position)) else 0


def _describe_event(event: Event) -> str:
    def format_end(preposition: str, position: Vector | None) -> str:
        return f" {preposition} ({position[0]:.2f}, {position[1]:.2f})" if position else ""

    verb = "was removed" if event.kind == "removed" else event.kind
    ends = format_end("from", event.origin)
    ends += format_end("to" if event.kind == "moved" else "at", event.destination)
    return f"{event.label} {event.object} {verb}{ends}, as seen at {format_stamp(event.stamp)}"
