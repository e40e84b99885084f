"""Selects a scene's five questions, and scores runs on them out of 17 points."""

import numpy as np

from benchmark.challenge.simulation import RunResult
from benchmark.instructions import Instruction, generate_instructions, interpolate_path
from benchmark.questions import Question, generate_questions
from xiao_hei_vln.geometry.boxes import Vector, compute_iou
from xiao_hei_vln.graph.model import SceneGraph

INSTRUCTION_POINTS = 6
REFERENCE_IOU_THRESHOLDS = (0.25, 0.5)  # each is worth a point


def select_tasks(graph: SceneGraph, start: Vector, seed: int) -> list[Question | Instruction]:
    """Return a count, two references and two instructions for the true `graph`, drawn with `seed`.

    The first instruction has no region to avoid, so that about a quarter have one; of the
    challenge's own, a fifth have.
    """
    questions = generate_questions([o for o in graph.objects if o.label != "wall"], seed)
    questions = [questions[i] for i in np.random.default_rng(seed).permutation(len(questions))]
    counts = [question for question in questions if isinstance(question.expected_answer, int)]
    references = [question for question in questions if question not in counts]
    *candidates, last = generate_instructions(graph, 10, seed, start)
    return [counts[0], *references[:2], next(c for c in candidates if not c.avoided), last]


def score_run(task: Question | Instruction, result: RunResult) -> tuple[float, str]:
    """Return the points that `result` earns on `task`, and what they were given for."""
    if isinstance(task, Instruction):
        return _score_path(task, result)
    expected, output = task.expected_answer, result.output
    if isinstance(expected, int):
        return float(output.count == expected), f"{output.count} for {expected}"
    iou = compute_iou(output.selected_object.box, expected.box) if output.selected_object else 0.0
    return sum(iou >= threshold for threshold in REFERENCE_IOU_THRESHOLDS), f"IoU {iou:.2f}"


def _score_path(instruction: Instruction, result: RunResult) -> tuple[float, str]:
    """Give an equal share for each goal that is met in order, the last by ending there.

    Goals count only after exploration, which would meet many by chance. A forbidden region counts
    on the whole path, and entering it halves the points.
    """
    points = interpolate_path(result.positions[result.exploration_step_count - 1 :])
    *passages, destination = instruction.goals
    outcomes = []
    for goal in passages:
        outcomes.append(bool((is_met := goal.contains(points)).any()))
        points = points[is_met.argmax() :]
    outcomes.append(bool(destination.contains(points[-1:])[0]))
    score = INSTRUCTION_POINTS * sum(outcomes) / len(outcomes)
    detail = "goals " + " ".join("met" if outcome else "missed" for outcome in outcomes)
    whole_path = interpolate_path(result.positions)
    if any(region.contains(whole_path).any() for region in instruction.avoided):
        return score / 2, f"{detail}, entered a forbidden region"
    return score, detail
