"""Generates instructions over true boxes, and scores the paths with rules of its own.

Run `python -m benchmark.instructions`. It needs the benchmark's furniture, but no model.
"""

import itertools
import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from benchmark.questions import _group_by_unambiguous_label, generate_questions
from benchmark.scene import Scene
from benchmark.scenes import generate_episode, list_cases
from xiao_hei_vln.geometry.arrays import Bools, Floats
from xiao_hei_vln.geometry.boxes import Vector, to_vector
from xiao_hei_vln.graph.model import SceneGraph, SceneObject
from xiao_hei_vln.graph.query import Answerer
from xiao_hei_vln.graph.relations import compute_distances_to_boxes, compute_relations
from xiao_hei_vln.graph.serialization import parse_object_list

INSTRUCTION_COUNT_PER_SCENE = 20
ROBOT_RADIUS_M = 0.35
GOAL_DISTANCE_M = 1.5  # from the footprint, within which a goal is met
AVOID_DISTANCE_M = 1.0
# An instruction is generated only if a robot that is wider by this much can follow it.
FEASIBILITY_MARGIN_M = 0.1
CELL_SIZE_M = 0.05
TEMPLATES = {
    "go": ("go to {}", "go near {}", "stop at {}", "head over to {}"),
    "pass": ("pass by {}", "take the path near {}", "drive past {}"),
    "between": ("go between {} and {}", "take the path between {} and {}"),
    "avoid pass": ("avoid the path near {}", "stay away from {}"),
    "avoid between": ("avoid the path between {} and {}", "do not go between {} and {}"),
}


@dataclass(frozen=True)
class Constraint:
    """A key of TEMPLATES with its objects and their descriptions."""

    kind: str
    objects: tuple[SceneObject, ...]
    phrases: tuple[str, ...]

    def contains(self, points: Floats, margin: float = 0.0) -> Bools:
        """Return true for each of `points` in this constraint's region, widened by `margin`."""
        if self.kind.endswith("between"):
            start, end = (np.array(obj.center[:2]) for obj in self.objects)
            fractions = (points - start) @ (end - start) / np.square(end - start).sum()
            nearest_points = start + fractions.clip(0, 1)[:, None] * (end - start)
            return np.linalg.norm(points - nearest_points, axis=1) < CELL_SIZE_M + abs(margin)
        limit = AVOID_DISTANCE_M if self.kind == "avoid pass" else GOAL_DISTANCE_M
        return compute_clearances(points, self.objects) < limit + margin


@dataclass(frozen=True)
class Instruction:
    """An instruction that is given at the pose `start`."""

    text: str
    start: Vector
    goals: tuple[Constraint, ...]
    avoided: tuple[Constraint, ...]


def generate_instructions(
    graph: SceneGraph, count: int, seed: int, start: Vector | None = None
) -> list[Instruction]:
    """Return `count` feasible instructions of two or three goals, about half with an avoidance.

    Each is given at the pose `start`, or at a random one.
    """
    return list(itertools.islice(_generate_instructions(graph, seed, start), count))


def score_instruction(instruction: Instruction, answerer: Answerer) -> str:
    """Return "followed", or the first way in which the planned path fails `instruction`."""
    answer = answerer.ask(instruction.text, instruction.start)
    if answer.status != "found" or not answer.route:
        return answer.status
    points = interpolate_path(np.array(answer.route.path))
    if compute_clearances(points, get_obstacles(answerer.graph)).min() < ROBOT_RADIUS_M - 0.02:
        return "collision"
    if any(region.contains(points).any() for region in instruction.avoided):
        return "entered a forbidden region"
    for goal in instruction.goals:
        if not (is_met := goal.contains(points)).any():
            return "missed a goal"
        points = points[is_met.argmax() :]
    return "followed" if is_met[-1] else "ended elsewhere"


def interpolate_path(path: Floats) -> Floats:
    """Return `path` (N x 2) with 12 points on each of its segments."""
    return np.vstack([path[:1], *map(np.linspace, path, path[1:], itertools.repeat(12))])


def _generate_instructions(
    graph: SceneGraph, seed: int, start: Vector | None
) -> Iterator[Instruction]:
    rng = np.random.default_rng(seed)
    objects = [obj for obj in graph.objects if obj.label != "wall"]
    references = [
        (question.expected_answer, question.text.lower().removeprefix("find ").rstrip("."))
        for question in generate_questions(objects, seed)
        if isinstance(question.expected_answer, SceneObject)
    ]
    obstacles = get_obstacles(graph)
    landmarks = [
        (group[0], f"the {label}")
        for label, group in _group_by_unambiguous_label(objects).items()
        if len(group) == 1 and group[0] in obstacles
    ]
    bounds = np.array([obj.box.bounds for obj in graph.objects])
    axes = map(np.arange, bounds[:, :2].min(0), bounds[:, 3:5].max(0), [CELL_SIZE_M] * 2)
    grid = np.stack(np.meshgrid(*axes), axis=-1)
    cells = grid.reshape(-1, 2)
    is_clear = compute_clearances(cells, obstacles) > ROBOT_RADIUS_M + FEASIBILITY_MARGIN_M

    def sample_constraint(kind: str) -> Constraint:
        pool = landmarks if kind.endswith("between") else landmarks + references
        indices = rng.choice(len(pool), 1 + kind.endswith("between"), replace=False)
        return Constraint(kind, *zip(*(pool[index] for index in indices), strict=True))

    while True:
        kinds = [*rng.choice(["go", "pass", "between"], rng.integers(1, 3)), "go"]
        goals = tuple(map(sample_constraint, kinds))
        avoided_kinds = rng.choice(["avoid pass", "avoid between"], rng.integers(2))
        avoided = tuple(map(sample_constraint, avoided_kinds))
        is_allowed = is_clear.copy()
        for region in avoided:
            is_allowed &= ~region.contains(cells, 0.4)
        if not is_allowed.any():
            continue
        start_index = rng.choice(np.flatnonzero(is_allowed))
        if start:
            start_index = np.linalg.norm(cells - start[:2], axis=1).argmin()
            if not is_allowed[start_index]:
                continue
        components = ndimage.label(is_allowed.reshape(grid.shape[:2]))[0].ravel()
        reachable_cells = cells[components == components[start_index]]
        if all(_is_feasible(goal, reachable_cells) for goal in goals):
            steps = (
                str(rng.choice(TEMPLATES[item.kind])).format(*item.phrases)
                for item in (*goals, *avoided)
            )
            text = next(steps) + "".join(rng.choice([", then ", ", and "]) + step for step in steps)
            yield Instruction(text, to_vector(np.append(cells[start_index], 0)), goals, avoided)


def _is_feasible(goal: Constraint, reachable_cells: Floats) -> bool:
    if goal.kind != "between":
        return bool(goal.contains(reachable_cells, -0.5).any())
    # Two objects that are a room apart have no path between them in particular.
    distance = math.dist(*(obj.center[:2] for obj in goal.objects))
    return distance < 4 and bool(goal.contains(reachable_cells).any())


def get_obstacles(graph: SceneGraph) -> list[SceneObject]:
    return [obj for obj in graph.objects if obj.box.top > 0.1 and obj.box.bottom < 1.3]


def compute_clearances(points: Floats, objects: Sequence[SceneObject]) -> Floats:
    boxes = [obj.box.with_z_range(-1, 1) for obj in objects]
    return compute_distances_to_boxes(np.pad(points, ((0, 0), (0, 1))), boxes).min(axis=1)


def build_true_graph(scene: Scene) -> SceneGraph:
    """Return the graph of the objects and the walls of `scene`."""
    objects = list(parse_object_list(scene.format_object_list()).objects)
    for mesh in scene.structure_meshes:
        lower, upper = mesh.triangles.min(axis=(0, 1)), mesh.triangles.max(axis=(0, 1))
        if upper[2] - lower[2] > 1:
            center, size = to_vector((lower + upper) / 2), to_vector(upper - lower)
            objects.append(SceneObject(len(objects), "wall", center, size))
    return SceneGraph(objects=tuple(objects), relations=compute_relations(objects))


def main() -> None:
    """Print each instruction of the validation scenes that fails, and the count of each outcome."""
    outcomes: Counter[str] = Counter()
    for case in list_cases("validation"):
        graph = build_true_graph(generate_episode(case).scene)
        answerer = Answerer(graph)
        for instruction in generate_instructions(graph, INSTRUCTION_COUNT_PER_SCENE, case.seed):
            outcomes[outcome := score_instruction(instruction, answerer)] += 1
            if outcome != "followed":
                print(f"{case.name}: {outcome}: {instruction.text}")
    print(dict(outcomes))


if __name__ == "__main__":
    main()
