"""Answers questions and instructions on a scene graph, for the Python API, the CLI and ROS."""

import math
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from xiao_hei_vln.errors import UserError
from xiao_hei_vln.geometry.boxes import Vector
from xiao_hei_vln.graph.answer_text import Value
from xiao_hei_vln.graph.approach_fallback import (
    DEFAULT_ROBOT_RADIUS_M,
    find_approach_pose_from_boxes,
)
from xiao_hei_vln.graph.box_distances import compute_point_distances
from xiao_hei_vln.graph.embedding_search import EmbeddingSearch
from xiao_hei_vln.graph.graph_index import GraphIndex
from xiao_hei_vln.graph.instruction_planning import (
    InstructionPlanner,
    Route,
    RouteProgress,
    RouteResult,
    format_step,
)
from xiao_hei_vln.graph.model import Event, SceneGraph, SceneObject
from xiao_hei_vln.graph.noun_resolution import ResolvedNoun
from xiao_hei_vln.graph.obstacles import build_grid_from_objects
from xiao_hei_vln.graph.phrase_matching import Resolution, Status
from xiao_hei_vln.graph.query_parser import parse_query
from xiao_hei_vln.graph.query_syntax import ROBOT, Instruction, NounPhrase, Question, Step
from xiao_hei_vln.graph.question_evaluation import QuestionEvaluator
from xiao_hei_vln.navigation.occupancy_grid import OccupancyGrid
from xiao_hei_vln.navigation.path_planner import PlanStatus
from xiao_hei_vln.vocabulary.classes import Vocabulary, load_vocabulary

APPROACH_CONTEXT_M = 30.0  # farther objects do not affect an approach pose
DEFAULT_START_POSE = (0.0, 0.0, 0.0)  # of an instruction, if the robot's pose is unknown


@dataclass(frozen=True)
class Answer:
    """The result of one query. `docs/queries.md` describes the fields of `to_dict`."""

    question: str
    interpretation: str  # the selected parse tree, with its nouns resolved
    status: Status | PlanStatus
    is_count_query: bool
    objects: tuple[SceneObject, ...]  # best match first; empty unless "found" or "uncertain"
    text: str  # the answer in words
    value: Value = None  # the count, truth value, color, size or distance that was asked for
    best_guess: tuple[SceneObject, ...] = ()  # `objects`, or else the nearest fit to the query
    approach_pose: Vector | None = None  # collision-free (x, y, yaw) that faces `objects[0]`
    route: Route | None = None  # for an instruction
    frame_id: str = "map"
    stamp: int | None = None  # the graph's, in nanoseconds
    resolved_nouns: tuple[ResolvedNoun, ...] = field(default=(), repr=False)
    events: tuple[Event, ...] = ()  # newest first, for a question about the history

    def to_dict(self) -> dict[str, Any]:
        """Return the answer as a JSON-serializable dictionary."""
        return {
            "question": self.question,
            "reading": self.interpretation,
            "status": self.status,
            "text": self.text,
            "value": self.value,
            "count": len(self.objects),
            "ids": [scene_object.id for scene_object in self.objects],
            "objects": [
                {
                    "id": scene_object.id,
                    "label": scene_object.label,
                    "center": scene_object.center,
                    "size": scene_object.size,
                    "yaw": scene_object.yaw,
                }
                for scene_object in self.objects
            ],
            "best_guess": [scene_object.id for scene_object in self.best_guess],
            "approach": self.approach_pose,
            "frame_id": self.frame_id,
            "stamp": self.stamp,
            **({"events": [*map(asdict, self.events)]} if self.events else {}),
            **(asdict(self.route) if self.route else {}),
        }


class Answerer:
    """Indexes `graph` once and answers any number of queries on it.

    `vocabulary` gives synonyms and parent classes, and defaults to the built-in one. `search`
    enables retrieval by embedding for phrases that match no label. `load_grid` is called at the
    first instruction; if it returns None, paths are planned around the graph's boxes.
    """

    def __init__(
        self,
        graph: SceneGraph,
        vocabulary: Vocabulary | None = None,
        search: EmbeddingSearch | None = None,
        *,
        load_grid: Callable[[], OccupancyGrid | None] = lambda: None,
        robot_radius: float = DEFAULT_ROBOT_RADIUS_M,
    ) -> None:
        self.graph, self._index = graph, GraphIndex(graph, vocabulary or load_vocabulary(), search)
        self._load_grid, self._robot_radius = load_grid, robot_radius

    def ask(
        self,
        text: str,
        at: Sequence[float] | None = None,
        *,
        guess: bool = False,
        progress: RouteProgress | None = None,
    ) -> Answer:
        """Answer the question or instruction `text`. Raise UserError if it cannot be parsed.

        `at` is the robot's (x, y, yaw) in the graph's frame, and defaults to `graph.robot_pose`.
        For an instruction, `guess` replaces a goal that matches nothing by its best guess, and
        `progress` limits the path to what remains.
        """
        pose = self.graph.robot_pose if at is None else validate_pose(at)
        readings = parse_query(text, self._index.nouns.is_known_noun)
        evaluator = QuestionEvaluator(self._index, pose)
        if questions := [reading for reading in readings if isinstance(reading, Question)]:
            answer, phrases = self._answer_question(text, *evaluator.answer_question(questions))
        else:
            origin = pose or DEFAULT_START_POSE
            planner = InstructionPlanner(
                self._index, self._grid, self._robot_radius, self.find_approach_pose, origin, guess
            )
            instructions = [reading for reading in readings if isinstance(reading, Instruction)]
            result = planner.plan_route(instructions, progress or RouteProgress(origin, 0))
            answer, phrases = self._answer_instruction(text, result)
        nouns = tuple(noun for phrase in phrases for noun in evaluator.resolve_nouns(phrase))
        return replace(
            answer, frame_id=self.graph.frame_id, stamp=self.graph.stamp, resolved_nouns=nouns
        )

    @cached_property
    def _grid(self) -> OccupancyGrid:
        return self._load_grid() or build_grid_from_objects(self.graph.objects)

    def _answer_question(
        self, text: str, question: Question, result: Resolution
    ) -> tuple[Answer, list[NounPhrase]]:
        phrases = [question.subject, *filter(None, [question.anchor])]
        objects = self._get_nodes(result.indices)
        answer = Answer(
            text,
            " to ".join(map(self._format_phrase, phrases)),
            result.status,
            question.kind == "count",
            objects,
            result.text,
            result.value,
            objects or self._get_nodes(result.guess_indices),
            self.find_approach_pose(objects[0]) if objects else None,
            events=tuple(result.events),
        )
        return answer, phrases

    def _answer_instruction(
        self, text: str, result: RouteResult
    ) -> tuple[Answer, list[NounPhrase]]:
        route, steps = result.route, result.phrases
        interpretation = "; ".join(
            format_step(step, " and ".join(map(self._format_phrase, phrases)))
            for step, phrases in steps
        )
        indices = [self._index.index_by_id[node_id] for goal in route.goals for node_id in goal.ids]
        objects = self._get_nodes(list(dict.fromkeys(indices)))
        answer = Answer(
            text,
            interpretation or "stop",
            result.status,
            False,
            objects,
            result.text,
            best_guess=objects,
            approach_pose=next(iter(route.goal_poses), None),
            route=route,
        )
        return answer, [phrase for _, phrases in steps for phrase in phrases]

    def _format_phrase(self, phrase: NounPhrase) -> str:
        return str(self._substitute_resolved_nouns(phrase))

    def _get_nodes(self, indices: Sequence[int]) -> tuple[SceneObject, ...]:
        return tuple(self._index.nodes[index] for index in indices)

    def find_goal_position(self, target: SceneObject) -> tuple[float, float] | None:
        """Return where an instruction to go to `target` ends; None if any side will do."""
        grid, radius, index = self._grid, self._robot_radius, self._index
        planner = InstructionPlanner(
            index, grid, radius, self.find_approach_pose, DEFAULT_START_POSE, False
        )
        return planner.create_goal(Step("go", ()), [index.index_by_id[target.id]]).position

    def find_approach_pose(self, target: SceneObject) -> Vector | None:
        """Return the approach pose of `target`; without a voxel map, from the boxes."""
        # A run with lidar had an occupancy grid, so there None means that no pose is free.
        is_mapped = self.graph.rooms or (self.graph.has_lidar and "detector" in self.graph.models)
        if target.approach is not None or is_mapped:
            return target.approach
        boxes = self._index.boxes[: self._index.object_count]
        distances = compute_point_distances(np.array(target.center), boxes)
        neighbors = self._get_nodes(np.flatnonzero(distances < APPROACH_CONTEXT_M).tolist())
        return find_approach_pose_from_boxes(target, neighbors or [target], self._robot_radius)

    def _substitute_resolved_nouns(self, phrase: NounPhrase) -> NounPhrase:
        """Return `phrase` with its nouns singularized and their spelling corrected."""
        if phrase == ROBOT:
            return phrase
        noun, unknown_words = self._index.nouns.find_known_noun(phrase.noun)
        return replace(
            phrase,
            noun=f"{unknown_words} {noun}".strip(),
            members=tuple(map(self._substitute_resolved_nouns, phrase.members)),
            constraints=tuple(
                replace(item, anchors=tuple(map(self._substitute_resolved_nouns, item.anchors)))
                for item in phrase.constraints
            ),
        )


def validate_pose(values: Sequence[float | str]) -> Vector:
    """Return `values` as (x, y, yaw). Raise UserError unless they are three finite numbers."""
    try:
        x, y, yaw = map(float, values)
    except (TypeError, ValueError, OverflowError):
        x = y = yaw = math.nan
    if isinstance(values, str | dict) or not all(abs(value) < 1e9 for value in (x, y, yaw)):
        raise UserError(f"`at` must be three finite numbers, x, y and yaw; got {values!r:.80}")
    return x, y, yaw
