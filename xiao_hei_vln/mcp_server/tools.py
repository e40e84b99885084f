"""The tools. Their docstrings and argument types are what the agent sees."""

import json
from collections.abc import Callable, Sequence
from dataclasses import asdict
from typing import Annotated, Any, TypeVar

from mcp.server.mcpserver import Image
from pydantic import BaseModel, Field

from xiao_hei_vln.api import Scene, edit_run
from xiao_hei_vln.evaluation.graph_diff import ObjectChange, find_changes
from xiao_hei_vln.geometry.boxes import Vector
from xiao_hei_vln.graph.edits import Edit, EditAction
from xiao_hei_vln.graph.model import Relation, Room, SceneObject
from xiao_hei_vln.graph.query import validate_pose
from xiao_hei_vln.mcp_server.scene_source import SceneSource
from xiao_hei_vln.navigation.goals import GoalKind

PAGE_SIZE = 25
Offset = Annotated[int, Field(ge=0, description="The `next_offset` of the previous page.")]
Limit = Annotated[int, Field(ge=1, le=200, description="The most items in this page.")]
Reply = dict[str, Any]
ItemT = TypeVar("ItemT")


class RouteGoal(BaseModel):
    """Go to or pass by any of the objects or rooms `ids`, or go between exactly two."""

    kind: GoalKind = "go"
    ids: list[int] = Field(min_length=1, max_length=50)


class SceneTools:
    """Each public method is a tool, and reads the newest save of `source`."""

    def __init__(self, source: SceneSource) -> None:
        self._source = source

    def list_objects(
        self,
        label: str | None = None,
        room: int | str | None = None,
        offset: Offset = 0,
        limit: Limit = PAGE_SIZE,
    ) -> Reply:
        """List all objects, or those with exactly this `label` and in this `room` (id or label)."""
        scene = self._source.load_newest_scene()
        objects = scene.find_objects(label, room)
        return _build_page(scene, objects, lambda o: _summarize_object(scene, o), offset, limit)

    def list_rooms(self, offset: Offset = 0, limit: Limit = PAGE_SIZE) -> Reply:
        """List the rooms, and then the locations that a user has named. Their ids are negative."""
        scene = self._source.load_newest_scene()

        def summarize_room(room: Room) -> Reply:
            return _summarize_object(scene, room.as_object) | {"object_count": len(room.objects)}

        return _build_page(
            scene, scene.graph.rooms + scene.graph.locations, summarize_room, offset, limit
        )

    def find_objects(self, question: str, offset: Offset = 0, limit: Limit = PAGE_SIZE) -> Reply:
        """Answer a question in English, such as "the pillow closest to the book" or "how many
        chairs are near the table". The best match is first. Read `status` before trusting it.
        """
        scene = self._source.load_newest_scene()
        answer = scene.ask(question)
        summary_keys = ("reading", "status", "text", "value", "approach")
        summary = {key: value for key, value in answer.to_dict().items() if key in summary_keys}
        return summary | _build_page(
            scene, answer.objects, lambda o: _summarize_object(scene, o), offset, limit
        )

    def describe_object(self, object_id: int) -> list[str | Image]:
        """Give all that is known of one object, and a camera crop of it if the run has one."""
        scene = self._source.load_newest_scene()
        scene_object = scene.get_object(object_id)
        fields = _summarize_object(scene, scene_object) | asdict(scene_object)
        crops = scene.snapshot.crops.get(scene_object.id, ())[:1]
        return [
            json.dumps(fields | {"frame_id": scene.graph.frame_id}),
            *(Image(data=crop, format="jpeg") for crop in crops),
        ]

    def list_relations(self, object_id: int, offset: Offset = 0, limit: Limit = PAGE_SIZE) -> Reply:
        """List the spatial relations (on, in, above, below, hanging on, near) of one object."""
        scene = self._source.load_newest_scene()

        def summarize_relation(relation: Relation) -> Reply:
            return asdict(relation) | {
                "subject_label": scene.get_object(relation.subject).label,
                "object_label": scene.get_object(relation.object).label,
            }

        relations = sorted(scene.get_relations(object_id), key=lambda r: r.predicate == "near")
        return _build_page(scene, relations, summarize_relation, offset, limit)

    def list_changes(self, offset: Offset = 0, limit: Limit = PAGE_SIZE) -> Reply:
        """List the objects added, removed, renamed or moved since the baseline save, which by
        default is the first that this server read. The largest change is first. This includes
        changes of labels and boxes; `list_events` has only the physical changes.
        """
        scene = self._source.load_newest_scene()
        assert self._source.baseline

        def summarize_change(change: ObjectChange) -> Reply:
            states = {"before": change.before, "after": change.after}
            return {"change": change.kind, "amount": change.amount} | {
                key: state and _get_box_fields(state) for key, state in states.items()
            }

        changes = find_changes(self._source.baseline.objects, scene.graph.objects)
        return _build_page(scene, changes, summarize_change, offset, limit)

    def list_events(
        self,
        object_id: int | None = None,
        since: int = 0,
        offset: Offset = 0,
        limit: Limit = PAGE_SIZE,
    ) -> Reply:
        """List the history, newest first: what the robot saw appear, move or be removed, from the
        stamp `since` (nanoseconds) on, for all objects or for one.
        """
        scene = self._source.load_newest_scene()
        object_id = None if object_id is None else scene.graph.merged.get(object_id, object_id)
        events = [
            e
            for e in scene.graph.events[::-1]
            if e.stamp >= since and object_id in (None, e.object)
        ]
        return _build_page(scene, events, asdict, offset, limit)

    def plan_route(
        self,
        goals: list[RouteGoal],
        avoid: Sequence[RouteGoal] = (),
        start: tuple[float, float] | None = None,
        offset: Offset = 0,
        limit: Limit = 100,
    ) -> Reply:
        """Plan a collision-free path through `goals` in order, from `start` (x, y; by default the
        robot's last position). The items are its [x, y] points. This does not move the robot.
        """
        scene = self._source.load_newest_scene()
        goal_specs, avoid_specs = ([(g.kind, g.ids) for g in group] for group in (goals, avoid))
        plan = scene.plan_path(goal_specs, avoid_specs, start=start)
        summary = {"status": plan.status, "reason": plan.reason, "length": round(plan.length, 2)}
        points = _build_page(scene, plan.points.tolist(), lambda point: point, offset, limit)
        return summary | {"goal_poses": plan.goal_poses} | points


class EditTools:
    """Each public method is a tool that changes the newest save of `source`."""

    def __init__(self, source: SceneSource) -> None:
        self._source = source

    def edit_scene(
        self, action: EditAction, ids: Sequence[int] = (), name: str = "", at: Vector | None = None
    ) -> Reply:
        """Correct the map for good. `rename` takes one id and `name`; `delete`, ids; `merge`, the
        surviving id and others; `pin`, one id, and fixes its box; `name-room`, a room's id and
        `name`; `name-location`, `name` and `at` (x, y, yaw; by default the robot's pose). `undo`
        takes a correction's number in `ids`, by default the newest.
        """
        pose = None if at is None else validate_pose(at)
        return {
            "text": edit_run(self._source.find_newest_save(), Edit(action, tuple(ids), name, pose))
        }


def _build_page(
    scene: Scene, items: Sequence[ItemT], convert: Callable[[ItemT], Any], offset: int, limit: int
) -> Reply:
    return {
        "frame_id": scene.graph.frame_id,
        "stamp": scene.graph.stamp,
        "total": len(items),
        "next_offset": offset + limit if offset + limit < len(items) else None,
        "items": [convert(item) for item in items[offset : offset + limit]],
    }


def _get_box_fields(scene_object: SceneObject) -> Reply:
    label = scene_object.label.encode(errors="replace").decode()
    box_fields = {key: getattr(scene_object, key) for key in ("center", "size", "yaw")}
    return {"id": scene_object.id, "label": label, **box_fields}


def _summarize_object(scene: Scene, scene_object: SceneObject) -> Reply:
    room = scene.get_room(scene_object.id)
    return _get_box_fields(scene_object) | (
        {"room": room.label, "room_id": room.id} if room else {}
    )
