"""End-to-end replays with real model weights, on real recordings and the demo recording."""

import math

import pytest

from xiao_hei_vln.config import Config
from xiao_hei_vln.evaluation.metrics import SceneMatching
from xiao_hei_vln.graph.query import Answerer
from xiao_hei_vln.graph.serialization import load_graph
from xiao_hei_vln.pipeline.replay import replay_bag

pytestmark = pytest.mark.models


def replay_to_graph(bag, inference_cache_path, **settings):
    return replay_bag(
        bag,
        Config().with_overrides(
            {"detector.name": "detr", "models.memo": inference_cache_path, **settings}
        ),
    ).snapshot.graph


@pytest.mark.parametrize(
    ("name", "label", "tolerance"), [("street_0", "person", 0.3), ("street_2", "car", 1.5)]
)
def test_street_recording_locates_object_within_tolerance(
    shared_data_directory, inference_cache_path, name, label, tolerance
):
    (expected,) = (
        o
        for o in load_graph(shared_data_directory / name / "object_list.txt").objects
        if o.label == label
    )
    matching_objects = [
        o
        for o in replay_to_graph(shared_data_directory / name / "bag", inference_cache_path).objects
        if o.label == label
    ]
    assert (
        min(math.dist(scene_object.center, expected.center) for scene_object in matching_objects)
        < tolerance
    )


def test_kitchen_recording_yields_expected_objects_and_relations(
    shared_data_directory, inference_cache_path
):
    graph = replay_to_graph(shared_data_directory / "kitchen" / "bag", inference_cache_path)
    (table,) = (
        scene_object
        for scene_object in graph.objects
        if scene_object.label.endswith(("table", "desk"))
    )
    assert math.dist(table.center, (0.1, 1.6, 0.365)) < 0.4
    assert 4 <= sum(scene_object.label.endswith("chair") for scene_object in graph.objects) <= 6
    ids_on_table = {
        relation.subject
        for relation in graph.relations
        if (relation.predicate, relation.object) == ("on", table.id)
    }
    assert (
        sum(
            scene_object.label == "cup" and scene_object.id in ids_on_table
            for scene_object in graph.objects
        )
        == 2
    )
    assert sum(scene_object.label in ("tv", "monitor") for scene_object in graph.objects) >= 2


@pytest.mark.slow
def test_panoramas_without_lidar_yield_expected_objects_and_counts(
    shared_data_directory, inference_cache_path
):
    scene_directory = shared_data_directory / "livingroom_1"
    graph = replay_to_graph(
        scene_directory / "bag", inference_cache_path, **{"camera.offset": (0, 0, 0.235)}
    )
    matching = SceneMatching(graph.objects, load_graph(scene_directory / "object_list.txt").objects)
    assert sum(matching.distance_matrix[pair] < 0.5 for pair in matching.matches) >= 12
    ask = Answerer(graph).ask
    assert len(ask("how many pillows are on the sofa").objects) == 3
    assert len(ask("how many pictures are above the sofa").objects) == 4
