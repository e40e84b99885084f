"""The Python API and the examples that use it."""

import math
import runpy
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from support import block_scene
from support.object_factories import make_scene_objects
from support.saved_runs import unpack_released_run
from xiao_hei_vln.api import OPTICAL_FROM_CAMERA, SceneBuilder, UserError, load_scene, parse_scene
from xiao_hei_vln.geometry.cameras import Pinhole, compute_pixel_centers
from xiao_hei_vln.geometry.transforms import create_pose
from xiao_hei_vln.graph.model import Room, SceneGraph
from xiao_hei_vln.graph.serialization import serialize_graph

EXAMPLE_DIRECTORY = Path(__file__).parents[2] / "examples"


@pytest.fixture
def run_example(monkeypatch, capsys):
    """A function that runs an example with arguments, and returns its standard output."""

    def run(name, *arguments):
        monkeypatch.setattr(sys, "argv", [name, *map(str, arguments)])
        runpy.run_path(EXAMPLE_DIRECTORY / name)
        return capsys.readouterr().out

    return run


@pytest.fixture
def color_frontend(monkeypatch):
    monkeypatch.setattr("xiao_hei_vln.vision.frontend.VisionFrontend", block_scene.ColorFrontend)


def test_lookups_use_ids_and_not_positions():
    objects = make_scene_objects(
        ("Cup", (0, 0, 1.05), (0.1, 0.1, 0.1)), ("table", (0, 0, 0.5)), ("cup", (4, 0, 0.5))
    )
    cup, table, other_cup = objects = [replace(o, id=9 - o.id) for o in objects]
    kitchen = Room(-1, "kitchen", (0, 0, 1), (3, 3, 2), 0, (9, 8))
    graph = SceneGraph(objects=tuple(objects), merged={0: 8}, rooms=(kitchen,))
    scene = parse_scene(serialize_graph(graph))
    assert [scene.get_object(i) for i in (9, 0, -1)] == [cup, table, kitchen.as_object]
    assert scene.find_objects("cup") == [cup, other_cup]
    assert scene.find_objects("cup", "Kitchen") == scene.find_objects("cup", room=-1) == [cup]
    assert (scene.get_room(9), scene.get_room(7)) == (kitchen, None)
    assert (9, "on") in [
        (relation.subject, relation.predicate) for relation in scene.get_relations(8)
    ]
    assert scene.ask("the cup on the table").objects == (cup,)
    assert scene.ask("the cup nearest to me", at=(5, 0, 0)).objects[0] == other_cup
    assert list(scene.ask("go to the table", at=(2.5, -2, 0)).to_dict()["path"][0]) == [2.5, -2]
    plan = scene.plan_path([("between", [8, 7]), 7], avoid=[-1], start=(2.5, -2))
    assert (plan.status, len(plan.goal_poses)) == ("planned", 2)
    for call, cause in (
        (lambda: scene.get_object(1), "no object or room with id 1"),
        (lambda: scene.find_objects(room="attic"), r"it has kitchen \(-1\)"),
        (lambda: scene.plan_path([7]), "needs a `start`"),
        (lambda: scene.plan_path([("fly", [7])], start=(2, 2)), "unknown goal kind 'fly'"),
        (lambda: scene.export("xls", "a"), "unknown format 'xls'"),
    ):
        with pytest.raises(UserError, match=cause):
            call()


def test_explore_example_plans_in_a_run_of_release_0_2(run_example, tmp_path):
    output = run_example("explore_run.py", unpack_released_run(tmp_path), "the box")
    assert "box on cabinet" in output
    assert "planned: " in output


def test_feed_example_maps_rgbd_arrays_into_a_run(run_example, color_frontend, tmp_path):
    camera, renderer = Pinhole(240, 180, 150, 150, 120, 90), block_scene.get_renderer(())
    rays = camera.unproject_pixels(compute_pixel_centers(camera)).reshape(-1, 3)
    poses = [
        create_pose((x, y, 1.4), yaw=math.atan2(2.7 - y, 3 - x), pitch=0.35)
        for x, y in ((1.2, 2.2), (1.8, 1.2), (3, 0.8), (4.2, 1.3), (4.8, 2.4))
    ]
    np.savez(
        tmp_path / "frames.npz",
        rgb=[renderer.render_image(pose, camera) for pose in poses],
        depth=[
            (renderer.measure_ranges(pose, rays) * rays[:, 0]).reshape(180, 240) for pose in poses
        ],
        intrinsics=[[150, 0, 119.5], [0, 150, 89.5], [0, 0, 1]],
        map_from_optical=[pose @ OPTICAL_FROM_CAMERA.T for pose in poses],
        stamps=np.arange(len(poses)) * 3 * 10**9,
    )
    assert "cabinet" in run_example("feed_arrays.py", tmp_path / "frames.npz", tmp_path / "run")
    assert (tmp_path / "run" / "occupancy.png").exists()
    scene = load_scene(str(tmp_path / "run"))
    objects = scene.find_objects("cabinet") + scene.find_objects("box")
    block_scene.assert_blocks_found(objects, labels=("cabinet", "box"))
    assert scene.plan_path([objects[0].id]).status == "planned"


def test_builder_refuses_invalid_arrays(color_frontend):
    builder, pose, rgb = SceneBuilder(), np.eye(4), np.zeros((4, 6, 3), np.uint8)
    for call, cause in (
        (lambda: builder.add_points(np.zeros((3, 5)), pose, 0), r"shape \(N, 3\), got \(3, 5\)"),
        (lambda: builder.add_points([[1, 2, 3]], pose * np.nan, 0), "finite 4 x 4"),
        (lambda: builder.add_points([[1, 2, 3]], create_pose((1, 2, 3)).T, 0), "a rotation and"),
        (lambda: builder.add_points([[1, 2, 3]], pose, 1.5), "integer of nanoseconds"),
        (lambda: builder.add_image(rgb / 255, pose, 0), "must be uint8"),
        (lambda: builder.add_image(rgb, pose, 0), "give its intrinsics"),
        (lambda: builder.add_image(rgb, pose, 0, intrinsics=np.zeros((3, 3))), "focal lengths"),
    ):
        with pytest.raises(UserError, match=cause):
            call()
    builder.add_points([[np.nan, 0, 0]], pose, 0)
    assert builder.build_scene().graph.objects == ()
