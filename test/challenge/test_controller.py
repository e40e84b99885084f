"""The challenge's state machine, in a 2D world whose map is revealed by line of sight."""

import math
from dataclasses import replace

import cv2
import numpy as np
import pytest

from benchmark.challenge.mobile_base import MobileBase
from benchmark.challenge.scoring import score_run
from benchmark.challenge.simulation import RunResult
from benchmark.instructions import Constraint, Instruction, get_obstacles
from support.object_factories import make_scene_objects
from xiao_hei_vln.challenge.best_guess import simplify_query
from xiao_hei_vln.challenge.controller import ChallengeController, ChallengeOutput
from xiao_hei_vln.challenge.robot_state import RobotState
from xiao_hei_vln.config import Config
from xiao_hei_vln.graph.model import SceneGraph
from xiao_hei_vln.graph.obstacles import build_grid_from_objects
from xiao_hei_vln.graph.query import Answerer
from xiao_hei_vln.graph.relations import compute_relations
from xiao_hei_vln.graph.snapshot import Snapshot
from xiao_hei_vln.navigation.occupancy_grid import CellState
from xiao_hei_vln.navigation.visibility import RayCaster
from xiao_hei_vln.vocabulary.classes import load_vocabulary

VOCABULARY = load_vocabulary()
OBJECTS = make_scene_objects(
    ("sofa", (2.5, 4.5, 0.4), (2, 0.8, 0.8)),
    ("table", (3, 2.2, 0.35), (0.8, 0.8, 0.7)),
    ("cup", (3, 2.2, 0.75), (0.1, 0.1, 0.1)),
    ("bed", (9, 3.8, 0.3), (1.6, 2, 0.6)),
    ("cabinet", (9.4, 0.5, 0.35), (1, 0.7, 0.7)),
    ("cup", (9.7, 0.3, 0.75), (0.1, 0.1, 0.1)),
    ("floor", (5, 2.5, -0.05), (10, 5, 0.1)),
    ("walls", (3, 2.5, 1.3), (6, 5, 2.6)),
    ("walls", (8, 2.5, 1.3), (4, 5, 2.6)),
    ("door frame", (6, 3.8, 1), (0.2, 1.3, 2)),
)
SOFA, TABLE, _, BED, CABINET, FAR_CUP = OBJECTS[:6]
TRUE_GRID = build_grid_from_objects(OBJECTS)
START = (1.0, 3.0, 0.0)


def run_question(question, *, time_limit=600, unmapped_obstacles=(), is_busy=False):
    """Return the result of `question`. A cup is seen within 1.8 m, and all else within 5 m."""
    config = Config().with_overrides({"challenge.time_limit": time_limit})
    controller = ChallengeController(question, 0, config, VOCABULARY)
    base = MobileBase(START, get_obstacles(SceneGraph(objects=(*OBJECTS[:6], *unmapped_obstacles))))
    caster = RayCaster(TRUE_GRID, TRUE_GRID.wall_mask, 5)
    positions, phases = [], []
    for step_index in range(4 * time_limit):
        positions.append(base.pose[:2])
        if step_index % 20 == 0:
            trajectory = np.pad(np.unique(np.round(positions, 1), axis=0), ((0, 0), (0, 1)))
            is_seen = caster.compute_visible_mask(TRUE_GRID.find_cells(np.array(positions[::20])))
            is_seen = cv2.dilate(is_seen.view(np.uint8), np.ones((7, 7))) > 0
            states = np.where(is_seen, TRUE_GRID.states, np.uint8(CellState.UNKNOWN))
            objects = tuple(
                o
                for o in OBJECTS[:6]
                if is_seen.take(TRUE_GRID.find_cells(np.array(o.center)))
                and (o.label != "cup" or min(math.dist(o.center[:2], p) for p in positions) < 1.8)
            )
            graph = SceneGraph(objects=objects, relations=compute_relations(objects))
            grid = replace(TRUE_GRID, states=states)
            snapshot = Snapshot(graph, trajectory=trajectory, occupancy_grid=grid)
            answerer = Answerer(graph, VOCABULARY, load_grid=lambda grid=grid: grid)
        output = controller.compute_output(
            RobotState(step_index / 4, base.pose, snapshot, answerer, int(is_busy), is_busy)
        )
        phases.append(output.phase)
        if output.phase == "finished":
            break
        base.waypoint = output.waypoint or base.waypoint
        base.advance_time(0.25)
    return RunResult(output, np.array(positions), phases.count("exploring"), snapshot)


def test_robot_searches_the_supports_of_both_rooms_before_it_counts():
    result = run_question("How many cups are there?")
    assert (result.output.count, result.output.selected_object) == (2, None)
    assert result.output.coverage > 0.9
    assert result.duration < 120


def test_instruction_is_followed_without_entering_its_avoided_region_even_to_explore():
    instruction = Instruction(
        "go to the bed, then stop at the table, avoiding the path between the sofa and the table",
        START,
        (Constraint("go", (BED,), ()), Constraint("go", (TABLE,), ())),
        (Constraint("avoid between", (SOFA, TABLE), ()),),
    )
    result = run_question(instruction.text)
    assert score_run(instruction, result) == (6, "goals met met")
    assert result.output.phase == "finished"
    assert score_run(replace(instruction, goals=instruction.goals[::-1]), result)[0] == 3
    assert score_run(replace(instruction, avoided=instruction.goals[:1]), result)[0] == 3


def test_robot_skips_an_unknown_goal_and_drives_around_an_obstacle_that_is_not_mapped():
    obstacles = make_scene_objects(("box", (3.2, 3.35, 0.1), (0.3, 1.5, 0.2)))
    result = run_question("go to the piano, then stop at the cabinet", unmapped_obstacles=obstacles)
    assert result.output.phase == "finished"
    assert math.dist(result.positions[-1], CABINET.center[:2]) < 1.5


@pytest.mark.parametrize("is_busy", [False, True])
def test_best_guess_is_given_before_the_time_limit(is_busy):
    result = run_question("Find the piano.", time_limit=10, is_busy=is_busy)
    assert (result.output.phase, result.output.selected_object) == ("finished", SOFA)
    assert 8 < result.duration < 10


def test_count_is_answered_with_no_pose_and_no_map_and_then_never_changes():
    controller = ChallengeController("How many cups, pray tell?", 0, Config(), VOCABULARY)

    def compute_output(time, *objects):
        graph = SceneGraph(objects=objects)
        state = RobotState(time, None, Snapshot(graph), Answerer(graph, VOCABULARY))
        return controller.compute_output(state)

    assert compute_output(550) == ChallengeOutput()
    assert compute_output(560, FAR_CUP).count == 1
    assert compute_output(570, *OBJECTS).count == 1


@pytest.mark.parametrize(
    ("text", "expected_query"),
    [
        ("Kindly tally how many cups on the desk there happen to be", "count the cups on the desk"),
        ("I'd love it if we got the cup on the desk, somehow", "find the cup on the desk"),
        (
            "Saunter over to the sofa, then sneak between the bed and the desk but not by the tv",
            "go to the sofa, then go between the bed and the desk, then avoid the tv",
        ),
        ("?" * 1000, "object"),
    ],
)
def test_query_that_does_not_parse_is_simplified(text, expected_query):
    assert simplify_query(text, VOCABULARY) == expected_query
