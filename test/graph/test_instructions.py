import json
import math
from dataclasses import replace

import numpy as np
import pytest

from benchmark.instructions import generate_instructions, score_instruction
from support.apartment import APARTMENT
from support.object_factories import make_scene_objects
from xiao_hei_vln.api import load_scene
from xiao_hei_vln.asking import answerer_of
from xiao_hei_vln.graph.instruction_tracking import InstructionTracker
from xiao_hei_vln.graph.model import SceneGraph
from xiao_hei_vln.graph.query import Answerer
from xiao_hei_vln.graph.query_parser import parse_query
from xiao_hei_vln.graph.query_syntax import Instruction

ask = Answerer(APARTMENT).ask


def format_steps(steps):
    return ", ".join(" ".join([step["kind"], *map(str, step["ids"])]) for step in steps)


@pytest.mark.parametrize(
    ("text", "expected_goals", "expected_avoid"),
    [
        ("take me to the sofa", "go 0", ""),
        ("bring me the bottle", "go 18", ""),
        ("the path between the tv and the coffee table", "between 9 5", ""),
        ("Visit the sofa, the bed and the fridge.", "go 0, go 24, go 20", ""),
        ("go to the sofa between the plant and the lamp", "go 0", ""),
        ("go to the sofa and pass by the tv", "go 0, pass 9", ""),
        ("go to the sofa, passing by the tv", "pass 9, go 0", ""),
        ("go to the door, then stop at the bed after you pass the tv", "go 13, pass 9, go 24", ""),
        ("before going to the bed, visit the table in the kitchen", "go 14, go 24", ""),
        ("go to the fridge and then the nearest chair", "go 20, go 17", ""),
        ("go to the bed via the kitchen", "pass -2, go 24", ""),
        ("take the gap between the tv and the sofa to the window", "between 9 0, go 22", ""),
        ("go to the window without passing between the tv and the bed", "go 22", "between 9 24"),
        ("go to the bed, but don't go near the fridge", "go 24", "pass 20"),
        ("go to the bed and stay out of the kitchen", "go 24", "pass -2"),
        ("go to the plant and come back here", "go 12, go", ""),
        ("stop", "", ""),
        ("Your first stop is the sofa, and your final destination is the bed", "go 0, go 24", ""),
        ("swing by the fridge on your way to the bed", "go 20, go 24", ""),
        ("continue past the tv until you get to the bed", "pass 9, go 24", ""),
        ("stop at the bed, but only after you've been to the fridge", "go 20, go 24", ""),
        ("1. Go to the sofa. 2. Come to rest by the bed.", "go 0, go 24", ""),
        ("go to the door, then thread between the tv and the sofa", "go 13, between 9 0", ""),
        ("drive near the sofa, followed by the bed", "go 0, go 24", ""),
        ("go to the bed, keeping your distance from the fridge", "go 24", "pass 20"),
        ("move to the bed, taking a route that avoids the fridge", "go 24", "pass 20"),
    ],
)
def test_instruction_has_expected_goals_in_order(text, expected_goals, expected_avoid):
    reply = json.loads(json.dumps(ask(text).to_dict()))
    assert reply["status"] == "found"
    assert format_steps(reply["goals"]) == expected_goals
    assert format_steps(reply["avoid"]) == expected_avoid
    assert reply["path"][0] == [3, 2]


def test_missing_goal_ends_the_path_unless_it_is_guessed():
    text = "go to the fridge, then the red pillow on the bed"
    answer, guessed = ask(text), ask(text, guess=True)
    assert (answer.status, [goal.ids for goal in answer.route.goals]) == ("none", [(20,), ()])
    assert math.dist(answer.route.path[-1], APARTMENT.objects[20].center[:2]) < 1.5
    assert (guessed.status, guessed.route.goals[1].ids) == ("uncertain", (25,))
    assert ask("go to the samovar", guess=True).status == "not looked for"
    assert ask("go to the broken bed").status == "uncertain"


def test_pair_is_the_narrowest_gap_that_the_robot_fits_through():
    objects = make_scene_objects(*(("table", (3, y, 0.5)) for y in (-1.2, 0, 2.5, 9)))
    (goal,) = Answerer(SceneGraph(objects=objects)).ask("go between the two tables").route.goals
    assert sorted(goal.ids) == [1, 2]


def test_unreachable_goal_gives_status_and_reason():
    wall_rows = [
        ("wall", (5 + x, y, 1), (0.1 if x else 6, 6 if x else 0.1, 2))
        for x, y in ((-3, 0), (3, 0), (0, -3), (0, 3))
    ]
    objects = make_scene_objects(
        ("safe", (5, 0, 0.5)), ("floor", (3, 0, -0.05), (12, 9, 0.1)), *wall_rows
    )
    answer = Answerer(SceneGraph(objects=objects)).ask("go to the safe")
    assert (answer.status, answer.route.goal_poses) == ("blocked", ())
    assert answer.text == "Goal 1 has no route that is clear by 0.35 m."
    assert ask("go between the pictures").status == "no clearance"
    assert (
        ask("go between the table and the fridge, but do not enter the kitchen").status
        == "forbidden"
    )


def test_object_with_no_known_wall_is_approached_from_the_near_side():
    objects = make_scene_objects(("crate", (0, 0, 0.5), (2, 0.8, 1)))
    for y in (-2.5, 2.5):
        route = Answerer(SceneGraph(objects=objects)).ask("go to the crate", (0, y, 0)).route
        assert 0.7 < route.path[-1][1] * np.sign(y) < 1.5


def test_route_ignores_objects_on_another_storey():
    objects = make_scene_objects(
        ("sofa", (2, 0, 3.5), (1, 1, 1), {"storey": 1}),
        ("bed", (0, 3, 3.5), (1, 1, 1), {"storey": 1}),
        ("sofa", (5, 0, 0.5)),
    )
    answer = Answerer(SceneGraph(objects=objects)).ask("go to the sofa, then go to the bed")
    assert [goal.ids for goal in answer.route.goals] == [(2,), ()]
    assert answer.text == "Goal 2 is unknown. Bed 1 is on another storey."


def test_tracker_replans_for_new_objects_and_never_returns_to_a_completed_goal():
    rows = [("sofa", (4, 0, 0.5)), ("lamp", (0, 5, 0.5))]
    tracker = InstructionTracker("go to the sofa and then to the lamp", None)

    def update_route(object_count, pose):
        graph = SceneGraph(objects=make_scene_objects(*rows[:object_count]), robot_pose=pose)
        return tracker.update_route(Answerer(graph))

    assert update_route(0, (0, 0, 0)).goal_poses == ()
    assert len(update_route(1, (0, 0, 0)).goal_poses) == 1
    sofa_pose, _ = update_route(2, (1, 0, 0)).goal_poses
    assert len(update_route(2, sofa_pose).goal_poses) == 1
    route = update_route(2, (1, 2, 0))
    assert (route.path[0], len(route.goal_poses), tracker.is_complete) == ((1, 2), 1, False)
    assert update_route(2, route.goal_poses[0]).goal_poses == ()
    assert tracker.is_complete
    assert update_route(2, (0, 0, 0)) is None


def test_challenge_instructions_parse_and_follow_reference_paths(shared_data_directory):
    directory = shared_data_directory / "challenge"
    scenes = json.loads((directory / "questions.json").read_text())
    instructions = {scene["scene"]: scene["instructions"] for scene in scenes}
    assert [type(parse_query(text)[0]) for pair in instructions.values() for text in pair] == [
        Instruction
    ] * 20
    for name, number, expected_goals in (
        ("hotel_room_1", 1, "go 85, go 15"),
        ("hotel_room_1", 2, "go 72, between 10 11, go 6"),
        ("loft", 1, "go 108"),
        ("loft", 2, "go 12, pass 69, go 56"),
    ):
        answerer = answerer_of(directory / f"{name}_object_list.txt")
        reply = answerer.ask(instructions[name][number - 1]).to_dict()
        assert (reply["status"], format_steps(reply["goals"])) == ("found", expected_goals)
        reference = np.loadtxt(directory / f"{name}_path_{number}.txt")
        distances = np.linalg.norm(reference[:, None] - reply["path"], axis=2)
        assert distances.min(axis=1).mean() < 0.7
        assert distances[-1, -1] < 1.2
        goals, avoid = ([(s["kind"], s["ids"]) for s in reply[key]] for key in ("goals", "avoid"))
        plan = load_scene(directory / f"{name}_object_list.txt").plan_path(
            goals, avoid, start=(0, 0)
        )
        distances = np.linalg.norm(reference[:, None] - plan.points, axis=2)
        assert distances.min(axis=1).mean() < 0.7
        assert distances[-1, -1] < 1.2


def test_generated_instructions_are_followed_and_the_scorer_detects_violations():
    answerer = Answerer(APARTMENT)
    instructions = generate_instructions(APARTMENT, 8, seed=0)
    assert {score_instruction(instruction, answerer) for instruction in instructions} == {
        "followed"
    }
    instruction = instructions[0]
    contradiction = replace(instruction, avoided=instruction.goals[-1:])
    assert score_instruction(contradiction, answerer) == "entered a forbidden region"
    assert score_instruction(replace(instruction, text="stop"), answerer) == "missed a goal"
