import json
import math

import numpy as np
import pytest

from support.object_factories import make_scene_objects
from xiao_hei_vln.errors import UserError
from xiao_hei_vln.graph.model import SceneGraph
from xiao_hei_vln.graph.query import Answerer
from xiao_hei_vln.graph.relations import compute_distances_to_boxes, compute_relations
from xiao_hei_vln.graph.serialization import load_graph


def count_relation_matches(shared_data_directory):
    """Return the loft's (reference, computed, matching) pair counts by predicate."""
    graph = load_graph(shared_data_directory / "challenge/loft_object_list.txt")
    regions = json.loads((shared_data_directory / "challenge/loft_scene_graph.json").read_text())[
        "regions"
    ]
    region_by_id = {
        int(entry["object_id"]): name
        for name, content in regions.items()
        for entry in content["objects"]
    }
    floor_ids = {scene_object.id for scene_object in graph.objects if scene_object.label == "floor"}
    counts = {}
    for predicate in ("on", "in", "above", "below", "near", "hanging on"):
        reference_pairs = {
            (int(subject), int(anchor))
            for content in regions.values()
            for anchor, subjects in content["relationships"][predicate.replace(" ", "_")].items()
            for subject in subjects
        }
        computed_pairs = {
            (edge.subject, edge.object) for edge in graph.relations if edge.predicate == predicate
        }
        computed_pairs |= {(b, a) for a, b in computed_pairs if predicate == "near"}
        # The reference has no relations across regions, and lists every object as above the floor.
        reference_pairs, computed_pairs = (
            {
                (a, b)
                for a, b in pairs
                if region_by_id.get(a, a) == region_by_id.get(b)
                and (predicate == "on" or not floor_ids & {a, b})
            }
            for pairs in (reference_pairs, computed_pairs)
        )
        counts[predicate] = (
            len(reference_pairs),
            len(computed_pairs),
            len(reference_pairs & computed_pairs),
        )
    return counts


def test_loft_relations_meet_minimum_recall(shared_data_directory):
    counts = count_relation_matches(shared_data_directory)
    print(counts)  # noqa: T201  (with -s, the figures of docs/benchmarks.md)
    for predicate, min_recall in (("on", 0.95), ("near", 0.8), ("above", 0.75), ("below", 0.75)):
        reference_count, _, match_count = counts[predicate]
        assert match_count > min_recall * reference_count


def test_relations_are_invariant_to_yaw_and_translation(rng):
    def compute_transformed_relations(yaw, translation):
        object_specs = [
            ("table", (0, 0, 0.35), (1.6, 0.8, 0.7)),
            ("cup", (0.6, 0.2, 0.75), (0.1, 0.1, 0.1)),
            ("lamp", (0, 0, 2), (0.4, 0.4, 0.4)),
            ("chair", (1.6, 0, 0.45), (0.5, 0.5, 0.9)),
        ]
        rotation = np.array(
            [[math.cos(yaw), -math.sin(yaw), 0], [math.sin(yaw), math.cos(yaw), 0], [0, 0, 1]]
        )
        objects = make_scene_objects(
            *(
                (label, tuple(rotation @ center + translation), size, {"yaw": yaw})
                for label, center, size in object_specs
            )
        )
        return {(edge.subject, edge.predicate, edge.object) for edge in compute_relations(objects)}

    assert compute_transformed_relations(
        rng.uniform(0, 7), rng.normal(0, 1e5, 3)
    ) == compute_transformed_relations(0, 0)
    assert compute_transformed_relations(0, 0) >= {
        (1, "on", 0),
        (2, "above", 0),
        (0, "below", 2),
        (0, "near", 3),
    }


def test_unsupported_object_just_outside_table_box_is_on_table():
    object_specs = [
        ("table", (0, 0, 0.35), (1.6, 0.5, 0.7)),
        ("cup", (0, 0.5, 0.75), (0.1, 0.1, 0.1)),
    ]
    for extra_specs, expected_support_id in (
        ([], 0),
        ([("stool", (0, 0.5, 0.35), (0.3, 0.3, 0.7))], 2),
    ):
        edges = compute_relations(make_scene_objects(*object_specs, *extra_specs))
        assert [(edge.subject, edge.object) for edge in edges if edge.predicate == "on"] == [
            (1, expected_support_id)
        ]


def test_compute_relations_rejects_excess_object_density():
    with pytest.raises(UserError, match="too many objects"):
        compute_relations(make_scene_objects(*[("chair", (0, 0, 0))] * 2000))


def test_fallback_approach_pose_clears_boxes_and_does_not_cross_walls():
    objects = make_scene_objects(
        ("picture", (2, 3.98, 1.5), (0.8, 0.03, 0.6)),
        ("sofa", (2, 3.5, 0.4), (2, 0.9, 0.8)),
        ("wall", (3, 4.1, 1.3), (6, 0.15, 2.6)),
        ("bed", (2, 6.5, 0.3), (2, 1.6, 0.6)),
        ("table", (4, 0.5, 0.35), (1, 1, 0.7)),
    )
    x, y, yaw = Answerer(SceneGraph(objects=objects)).ask("the picture").approach_pose
    assert y < 4
    assert (
        compute_distances_to_boxes(
            np.array([[x, y, 0.4]]), [scene_object.box for scene_object in objects]
        ).min()
        > 0.35
    )
    assert yaw == pytest.approx(math.atan2(3.98 - y, 2 - x), abs=0.02)
