"""A scene graph with lookups, questions, path planning and export."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from os import PathLike
from pathlib import Path

from xiao_hei_vln.asking import answerer_of
from xiao_hei_vln.config import load_config
from xiao_hei_vln.errors import UserError
from xiao_hei_vln.graph.approach_fallback import DEFAULT_ROBOT_RADIUS_M
from xiao_hei_vln.graph.model import Relation, Room, SceneGraph, SceneObject
from xiao_hei_vln.graph.obstacles import build_grid_from_objects
from xiao_hei_vln.graph.query import Answer, Answerer
from xiao_hei_vln.graph.serialization import find_run_file, parse_graph_json
from xiao_hei_vln.graph.snapshot import Snapshot
from xiao_hei_vln.navigation.goals import Goal, GoalKind
from xiao_hei_vln.navigation.occupancy_grid import OccupancyGrid
from xiao_hei_vln.navigation.path_planner import PathPlan, plan_path
from xiao_hei_vln.persistence.run_directory import RUN_FILENAMES, write_files
from xiao_hei_vln.report.saved_snapshot import load_full_run

GoalSpec = int | tuple[GoalKind, Sequence[int]]  # a bare id means ("go", [id])


class Scene:
    """An immutable scene. Create one with `load_scene`, `parse_scene` or a `SceneBuilder`.

    Every method raises `UserError` for invalid input, such as an id that the graph lacks.
    """

    def __init__(
        self,
        answerer: Answerer,
        load_snapshot: Callable[[], Snapshot],
        robot_radius: float = DEFAULT_ROBOT_RADIUS_M,
    ) -> None:
        self.graph: SceneGraph = answerer.graph
        self.robot_radius = robot_radius
        self._answerer, self._load_snapshot = answerer, load_snapshot
        nodes = (
            *self.graph.objects,
            *(room.as_object for room in self.graph.rooms + self.graph.locations),
        )
        self._node_by_id = {node.id: node for node in nodes}
        self._room_by_object = {i: room for room in self.graph.rooms for i in room.objects}

    @cached_property
    def snapshot(self) -> Snapshot:
        """The graph with its points, colors, trajectory and crops, which load on first use."""
        return self._load_snapshot()

    @cached_property
    def occupancy_grid(self) -> OccupancyGrid:
        """The map's free, occupied and unknown space; from the boxes if there is no voxel map."""
        return self.snapshot.occupancy_grid or build_grid_from_objects(self.graph.objects)

    def get_object(self, object_id: int) -> SceneObject:
        """Return the object or room with `object_id`, or the object that it was merged into."""
        node = self._node_by_id.get(object_id)
        node = node or self._node_by_id.get(self.graph.merged.get(object_id, object_id))
        if node is None:
            raise UserError(f"the graph has no object or room with id {object_id!r}")
        return node

    def get_room(self, object_id: int) -> Room | None:
        """Return the room that contains the object `object_id`, if one does."""
        return self._room_by_object.get(self.get_object(object_id).id)

    def get_relations(self, object_id: int) -> list[Relation]:
        """Return the relations that have the object `object_id` at either end."""
        return list(self._relations_by_object.get(self.get_object(object_id).id, ()))

    def find_objects(
        self, label: str | None = None, room: int | str | None = None
    ) -> list[SceneObject]:
        """Return the objects that have `label` and are in `room` (an id or a label).

        Labels match exactly, apart from case. `ask` also knows plurals and synonyms.
        """
        objects = [o for o in self.graph.objects if label is None or _is_same_text(o.label, label)]
        if room is None:
            return objects
        rooms = [r for r in self.graph.rooms if r.id == room or _is_same_text(r.label, str(room))]
        if not rooms:
            room_names = ", ".join(f"{r.label} ({r.id})" for r in self.graph.rooms[:50])
            raise UserError(f"the graph has no room {room!r}; it has {room_names or 'none'}")
        member_ids = {object_id for r in rooms for object_id in r.objects}
        return [scene_object for scene_object in objects if scene_object.id in member_ids]

    def ask(self, text: str, at: Sequence[float] | None = None) -> Answer:
        """Answer the question or instruction `text`, with the robot at `at` (x, y, yaw)."""
        return self._answerer.ask(text, at)

    def plan_path(
        self,
        goals: Sequence[GoalSpec],
        avoid: Sequence[GoalSpec] = (),
        *,
        start: Sequence[float] | None = None,
    ) -> PathPlan:
        """Plan a path from `start` (x, y; by default the robot's last position) through `goals`.

        A goal is an id, `("go", ids)`, `("pass", ids)` or `("between", [id, id])`. An unreachable
        one is no error: see the plan's `status` and `reason`.
        """
        return plan_path(
            self.occupancy_grid,
            self._get_last_position() if start is None else start,
            [self._resolve_goal(goal) for goal in goals],
            [self._resolve_goal(region) for region in avoid],
            robot_radius=self.robot_radius,
        )

    def export(self, format_name: str, path: str | PathLike[str]) -> list[Path]:
        """Write the scene to `path` as csv, graphml, glb, mcap or nav2; return the files' paths."""
        # Imported here because their libraries take seconds to import.
        from xiao_hei_vln.export import glb, nav2_map, tables
        from xiao_hei_vln.report.mcap_recorder import McapRecorder

        path = Path(path).expanduser()
        serializers: dict[str, Callable[[], bytes]] = {
            "csv": lambda: tables.serialize_csv(self.graph),
            "graphml": lambda: tables.serialize_graphml(self.graph),
            "glb": lambda: glb.serialize_glb(self.snapshot),
            "mcap": lambda: McapRecorder().finish_recording(
                replace(self.snapshot, occupancy_grid=self.occupancy_grid)
            ),
        }
        if format_name not in (*serializers, "nav2"):
            raise UserError(f"unknown format {format_name!r}; use {', '.join(serializers)} or nav2")
        if path.is_dir():
            raise UserError(f"cannot export to {path}: it is a directory; give the file's path")
        if path.name in RUN_FILENAMES and path.exists() and path.with_name("graph.json").exists():
            raise UserError(f"cannot export to {path}: it would replace a file of a saved run")
        if format_name == "nav2":
            files = nav2_map.build_nav2_files(self.occupancy_grid, path)
        else:
            files = {path.name: serializers[format_name]()}
        write_files(path.parent, files, keep_backup=False)
        return [path.with_name(filename) for filename in files]

    @cached_property
    def _relations_by_object(self) -> dict[int, list[Relation]]:
        relations = defaultdict(list)
        for relation in self.graph.relations:
            relations[relation.subject].append(relation)
            relations[relation.object].append(relation)
        return relations

    def _get_last_position(self) -> Sequence[float]:
        if self.graph.robot_pose:
            return self.graph.robot_pose
        if not len(self.snapshot.trajectory):
            raise UserError("the graph has no robot pose, so the path needs a `start` (x, y)")
        return tuple(self.snapshot.trajectory[-1])

    def _resolve_goal(self, goal: GoalSpec) -> Goal:
        kind, ids = goal if isinstance(goal, tuple | list) else ("go", [goal])
        nodes = [self.get_object(object_id) for object_id in ids]
        position = None
        if len(nodes) == 1 and kind == "go":
            approach = nodes[0].approach
            position = approach[:2] if approach else self._answerer.find_goal_position(nodes[0])
        return Goal(kind, tuple(node.box for node in nodes), position)


def load_scene(path: str | PathLike[str]) -> Scene:
    """Load a run directory, a `graph.json` or an object list, with the run's robot radius."""
    graph_path = Path(path).expanduser()
    answerer, robot_radius = answerer_of(graph_path), DEFAULT_ROBOT_RADIUS_M
    # A survey has settings of another type, and no map.
    if find_run_file(graph_path, "map.zip") and (
        settings_path := find_run_file(graph_path, "settings.yaml")
    ):
        robot_radius = load_config(settings_path).navigation.robot_radius
    return Scene(answerer, lambda: load_full_run(graph_path), robot_radius)


def parse_scene(json_text: str) -> Scene:
    """Return the scene of `json_text`, such as a message's `data` on `/scene_graph`."""
    graph = parse_graph_json(json_text)
    return Scene(Answerer(graph), lambda: Snapshot(graph))


def _is_same_text(first: str, second: str) -> bool:
    return first.casefold() == second.casefold()
