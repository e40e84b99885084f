"""Resolves the steps of an instruction to objects, and plans a path through them."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from xiao_hei_vln.geometry.arrays import Floats
from xiao_hei_vln.geometry.boxes import Box, Vector
from xiao_hei_vln.graph import box_distances
from xiao_hei_vln.graph.answer_text import join_items, list_nodes, make_sentence
from xiao_hei_vln.graph.graph_index import GraphIndex
from xiao_hei_vln.graph.model import SceneGraph, SceneObject
from xiao_hei_vln.graph.phrase_matching import Resolution, Status
from xiao_hei_vln.graph.query_syntax import ROBOT, Instruction, NounPhrase, Step, Superlative
from xiao_hei_vln.graph.question_evaluation import QuestionEvaluator
from xiao_hei_vln.navigation.approach_pose import MAX_BACKING_GAP_M
from xiao_hei_vln.navigation.goals import Goal, GoalKind, find_goal_crossings
from xiao_hei_vln.navigation.occupancy_grid import OBSTACLE_HEIGHT_RANGE_M, OccupancyGrid
from xiao_hei_vln.navigation.path_planner import PathPlan, PlanStatus, plan_path

MAX_CANDIDATE_COUNT = 12  # of the objects that fit one goal equally well, the nearest are tried
MAX_STANDOFF_M = 0.7  # a front that is blocked this far out is not the side to go to
PAIR_DETOUR_COST = 0.1  # per meter to reach a gap, relative to a meter of its width
_VERBS = {"go": "go to", "pass": "pass", "between": "go between"}
_AVOIDANCE_VERBS = {"pass": "keep away from", "between": "do not go between"}


@dataclass(frozen=True)
class RouteStep:
    """A goal or an avoided region, with the ids of its objects; none if they were not found."""

    kind: GoalKind
    ids: tuple[int, ...]


@dataclass(frozen=True)
class Route:
    """The plan for an instruction. `path` and `goal_poses` end before an unreachable goal."""

    goals: tuple[RouteStep, ...]
    avoid: tuple[RouteStep, ...]
    path: tuple[tuple[float, float], ...]
    goal_poses: tuple[Vector, ...]  # (x, y, yaw) at each goal that remains


@dataclass(frozen=True)
class RouteProgress:
    """How far the robot has followed an instruction."""

    pose: Vector  # the robot's current (x, y, yaw)
    completed_goal_count: int
    blocked_regions: tuple[Goal, ...] = ()  # where the robot could not pass, unlike on the grid


@dataclass(frozen=True)
class RouteResult:
    """A `route` with its status, its description and the `phrases` that were selected."""

    route: Route
    status: Status | PlanStatus
    text: str
    phrases: tuple[tuple[Step, tuple[NounPhrase, ...]], ...]


@dataclass(frozen=True)
class _ResolvedStep:
    step: Step
    targets: list[Resolution]
    indices: list[int]  # of nodes: the candidates of a goal, or the pair around a gap
    goal: Goal | None  # None if a target was not found


def format_step(step: Step, targets: str) -> str:
    """Return `step` in words, given its `targets` in words."""
    return f"{(_AVOIDANCE_VERBS if step.is_avoided else _VERBS)[step.kind]} {targets}"


def find_avoided_regions(route: Route | None, graph: SceneGraph, grid: OccupancyGrid) -> list[Goal]:
    """Return the regions that `route`, which was planned on `graph` and `grid`, keeps out of."""
    if not (route and route.avoid):
        return []
    node_by_id = {node.id: node for node in (*graph.objects, *(r.as_object for r in graph.rooms))}
    return [
        region
        for step in route.avoid
        for region in _create_avoided_regions(step.kind, [node_by_id[i] for i in step.ids], grid)
    ]


class InstructionPlanner:
    """Plans instructions that are given at the pose `origin`, on `grid`.

    If `is_guessing`, a target that matches nothing is replaced by its best guess.
    """

    def __init__(
        self,
        index: GraphIndex,
        grid: OccupancyGrid,
        robot_radius: float,
        find_approach_pose: Callable[[SceneObject], Vector | None],
        origin: Vector,
        is_guessing: bool,
    ) -> None:
        self._index, self._grid, self._robot_radius = index, grid, robot_radius
        self._find_approach_pose = find_approach_pose
        self._origin, self._is_guessing = origin, is_guessing

    def plan_route(self, readings: Sequence[Instruction], progress: RouteProgress) -> RouteResult:
        """Return the route of the most plausible of `readings`, for the goals after `progress`."""
        steps = self._resolve_steps(readings)
        goals = [item for item in steps if not item.step.is_avoided]
        avoided = [item for item in steps if item.step.is_avoided]
        start = progress.completed_goal_count
        end = next((i for i in range(start, len(goals)) if not goals[i].goal), len(goals))
        regions = list(progress.blocked_regions)
        for item in avoided:
            nodes = [self._index.nodes[index] for index in item.indices]
            regions += _create_avoided_regions(item.step.kind, nodes, self._grid)
        plan = plan_path(
            self._grid,
            progress.pose,
            [item.goal for item in goals[start:end] if item.goal],
            regions,
            robot_radius=self._robot_radius,
        )
        poses = dict(enumerate(plan.goal_poses, start))
        goals = [self._keep_visited_object(item, poses.get(i)) for i, item in enumerate(goals)]
        route = Route(
            tuple(map(self._to_route_step, goals)),
            tuple(map(self._to_route_step, avoided)),
            tuple((x, y) for x, y in plan.points.tolist()),
            plan.goal_poses,
        )
        phrases = tuple((item.step, tuple(t.phrase for t in item.targets)) for item in steps)
        return RouteResult(route, *self._describe_route(goals, avoided, plan, end), phrases)

    def _resolve_steps(self, readings: Sequence[Instruction]) -> list[_ResolvedStep]:
        instruction, *_ = QuestionEvaluator(self._index, self._origin).keep_best_known(
            [
                (item, [target[0] for step in item.steps for target in step.targets])
                for item in readings
            ]
        )
        steps, pose = [], self._origin
        for step in instruction.steps:
            steps.append(resolved := self._resolve_step(step, pose))
            if resolved.goal and not step.is_avoided:
                # In a later step, "the nearest chair" is the one nearest to this goal.
                x, y = resolved.goal.position or resolved.goal.boxes[0].center[:2]
                pose = (x, y, math.atan2(y - pose[1], x - pose[0]))
        return steps

    def _resolve_step(self, step: Step, pose: Vector) -> _ResolvedStep:
        if step.kind != "between" and step.targets == ((ROBOT,),):
            goal = _create_position_goal(step.kind, self._origin)
            return _ResolvedStep(step, [Resolution(ROBOT, "found")], [], goal)
        evaluator = QuestionEvaluator(self._index, pose)
        targets = [self._resolve_target(evaluator, target, step) for target in step.targets]
        targets = list(map(self._keep_robot_storey, targets))
        if not all(target.indices for target in targets):
            return _ResolvedStep(step, targets, [], None)
        indices = targets[0].indices
        if step.kind == "between":
            if not (indices := self._select_pair(indices, targets[-1].indices, pose)):
                reason = f"Found no second object for between {targets[0].phrase}."
                return _ResolvedStep(
                    step, [replace(t, status="none", text=reason) for t in targets], [], None
                )
        elif not step.is_avoided:
            # A relation ranks its matches. Otherwise all fit equally, and the planner chooses.
            is_ranked = any(constraint.anchors for constraint in targets[0].phrase.constraints)
            indices = indices[:1] if is_ranked else self._keep_nearest(indices, pose)
        return _ResolvedStep(step, targets, indices, self.create_goal(step, indices))

    def _resolve_target(
        self, evaluator: QuestionEvaluator, readings: Sequence[NounPhrase], step: Step
    ) -> Resolution:
        if step.kind == "between":  # `_select_pair` decides which are "the two tables"
            readings = [
                phrase
                if any(isinstance(constraint, Superlative) for constraint in phrase.constraints)
                else replace(phrase, quantity=None)
                for phrase in readings
            ]
        result = evaluator.resolve_phrase(readings, is_presupposed=True)
        can_guess = result.status == "cannot tell" or (self._is_guessing and not step.is_avoided)
        if result.indices or not (can_guess and result.guess_indices):
            return result
        return replace(result, status="uncertain", indices=result.guess_indices)

    def _keep_robot_storey(self, target: Resolution) -> Resolution:
        """Return `target` without its matches on other storeys, which the grid does not show."""
        storey = self._index.graph.robot_storey
        indices = [index for index in target.indices if self._index.nodes[index].storey == storey]
        if indices or not target.indices:
            return replace(target, indices=indices)
        text = make_sentence(f"{list_nodes(self._index, target.indices[:1])} is on another storey")
        return replace(target, status="none", indices=[], text=text)

    def _keep_nearest(self, indices: Sequence[int], pose: Vector) -> list[int]:
        distances = self._compute_distances(indices, pose)
        return [indices[i] for i in np.argsort(distances, kind="stable")[:MAX_CANDIDATE_COUNT]]

    def _compute_distances(self, indices: Sequence[int], pose: Vector) -> Floats:
        return box_distances.compute_point_distances(np.array(pose[:2]), self._index.boxes[indices])

    def _select_pair(self, first: Sequence[int], second: Sequence[int], pose: Vector) -> list[int]:
        """Return the pair around the narrowest gap that the robot fits through, if there is one."""
        boxes, pairs = self._index.boxes, []
        for a in self._keep_nearest(first, pose):
            neighbors = self._keep_nearest(second, self._index.nodes[a].center)
            pairs += [[a, b] for b in neighbors if b != a]
        if not pairs:
            return []
        first_indices, second_indices = np.transpose(pairs)
        costs = box_distances.compute_gaps(boxes[first_indices], boxes[second_indices])
        costs += PAIR_DETOUR_COST * self._compute_distances(first_indices, pose)
        pairs = [pairs[i] for i in np.argsort(costs, kind="stable")]
        rooms = self._index.room_indices
        return next(
            (pair for pair in pairs if rooms[pair[0]] == rooms[pair[1]] and self._find_gap(pair)),
            pairs[0],
        )

    def _find_gap(self, pair: Sequence[int]) -> Goal | None:
        """Return the goal of a passable gap: where `pair` is nearest, or between its centers."""
        is_clear = self._grid.clearances >= self._robot_radius
        for goal in _create_gaps([self._index.nodes[index] for index in pair]):
            if len(find_goal_crossings(goal, self._grid, is_clear, self._robot_radius).costs):
                return goal
        return None

    def create_goal(self, step: Step, indices: Sequence[int]) -> Goal:
        """Return the goal of `step` for the nodes at `indices`."""
        nodes = [self._index.nodes[index] for index in indices]
        boxes, is_room = tuple(node.box for node in nodes), indices[0] >= self._index.object_count
        if step.is_avoided:
            return Goal(step.kind, boxes)
        if step.kind == "between":
            return self._find_gap(indices) or Goal(step.kind, boxes)
        if is_room:
            return _create_position_goal(step.kind, nodes[0].approach or nodes[0].center)
        # An object at a wall is approached from its front, and a free-standing one from any side.
        wall_distance = self._index.compute_structure_distances("wall", np.array(indices))[0]
        # With no wall known, only a pose from the lidar's map tells the front from the back.
        is_backed = (
            nodes[0].approach if np.isnan(wall_distance) else wall_distance <= MAX_BACKING_GAP_M
        )
        is_any_side = len(nodes) > 1 or step.kind == "pass" or not is_backed
        approach = None if is_any_side else self._find_approach_pose(nodes[0])
        if (
            approach
            and self._compute_distances(indices, approach)[0] < self._robot_radius + MAX_STANDOFF_M
        ):
            return Goal(step.kind, boxes, approach[:2])
        return Goal(step.kind, boxes)

    def _keep_visited_object(self, item: _ResolvedStep, pose: Vector | None) -> _ResolvedStep:
        """Return `item` with only the candidate that the path visits at `pose`."""
        if item.step.kind == "between":
            return item
        is_object = bool(item.indices) and item.indices[0] < self._index.object_count
        indices = self._keep_nearest(item.indices, pose) if pose and is_object else item.indices
        return replace(item, indices=indices[:1])

    def _to_route_step(self, item: _ResolvedStep) -> RouteStep:
        return RouteStep(item.step.kind, tuple(self._index.nodes[i].id for i in item.indices))

    def _describe_route(
        self, goals: list[_ResolvedStep], avoided: list[_ResolvedStep], plan: PathPlan, end: int
    ) -> tuple[Status | PlanStatus, str]:
        """Return the status and the text of `plan`, which covers `goals` before the index `end`."""
        if plan.status != "planned":
            return plan.status, make_sentence(plan.reason)
        if end < len(goals):
            missing = next(t for t in goals[end].targets if t.status not in ("found", "uncertain"))
            return missing.status, f"Goal {end + 1} is unknown. {missing.text}"
        texts = [
            format_step(item.step, list_nodes(self._index, item.indices) or "the start")
            for item in (*goals, *avoided)
            if item.goal
        ]
        targets = [target for item in (*goals, *avoided) for target in item.targets]
        text = f"{join_items(texts, len(texts)) or 'stay'}: {plan.length:.1f} m"
        sentences = [make_sentence(part) for part in (text, plan.reason) if part]
        sentences += [target.text for target in targets if target.text]
        is_certain = all(target.status in ("found", "none") for target in targets)
        return "found" if is_certain else "uncertain", " ".join(sentences)


def _create_gaps(pair: Sequence[SceneObject]) -> list[Goal]:
    """Return the gap where `pair` is nearest, and the one between its centers."""
    return [
        Goal("between", tuple(node.box for node in pair)),
        Goal("between", tuple(Box(node.center, (0, 0, 0)) for node in pair)),
    ]


def _create_avoided_regions(
    kind: GoalKind, nodes: Sequence[SceneObject], grid: OccupancyGrid
) -> list[Goal]:
    if not nodes:
        return []
    if kind == "between":
        return _create_gaps(nodes)
    # A room or a carpet is avoided by not entering it, which an avoided `go` means.
    max_top = grid.floor_height + OBSTACLE_HEIGHT_RANGE_M[0]
    is_area = all(node.id < 0 or node.box.top < max_top for node in nodes)
    return [Goal("go" if is_area else "pass", tuple(node.box for node in nodes))]


def _create_position_goal(kind: GoalKind, position: Vector) -> Goal:
    return Goal(kind, (Box(position, (0, 0, 0)),), position[:2])
