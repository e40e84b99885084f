"""Tests of the metrics and the recall funnel. Comments derive the expected values by hand."""

import math

import numpy as np
import pytest

from support.object_factories import make_scene_objects
from xiao_hei_vln.evaluation.metrics import SceneMatching, compute_scores
from xiao_hei_vln.evaluation.recall_funnel import (
    build_stage_table,
    evaluate_funnel,
    find_prompts_without_detections,
)
from xiao_hei_vln.geometry.cameras import Panorama
from xiao_hei_vln.geometry.masks import Mask
from xiao_hei_vln.graph.model import SceneGraph
from xiao_hei_vln.persistence.detection_log import DetectionLog, DetectionRecord, KeyframeRecord


def test_scores_match_hand_computed_values():
    true_objects = make_scene_objects(
        ("couch", (0, 0, 0)),
        ("chair", (5, 0, 0)),
        ("chair", (9, 0, 0)),
        ("cup", (20, 0, 0)),
        ("wall", (0, 0, 0)),
    )
    objects = make_scene_objects(
        ("sofa", (0.2, 0, 0)),  # IoU 0.8 / 1.2: a strict match and 2 points
        # IoU 0.5 / 1.5: 1 point; too distant for a strict match
        ("chair", (5.5, 0, 0), (1, 1, 1), {"score": 0.9}),
        ("chair", (5, 0.55, 0), (1, 1, 1), {"score": 0.8}),  # a duplicate
        ("chair", (14, 0, 0), (3, 2, 2), {"score": 0.95}),  # false positive, volume ratio 12
        ("unknown", (20, 0, 0)),
    )
    assert compute_scores([SceneMatching(objects, true_objects)]) == pytest.approx(
        {
            "truths": 4,
            "objects": 4,
            "unknown": 1,
            "recall": 2 / 4,
            "precision": 2 / 4,
            "known_precision": 2 / 4,
            "map_25": (1 + 0.5 * 0.5 + 0) / 3,
            "map_50": (1 + 0 + 0) / 3,
            # Chairs by score: false, true, false positive; their recall is 0.5.
            "map": (1 + 0.5 * 51 / 101 + 0) / 3,
            "strict_f1": 2 * 1 / 8,
            "points": 3 / 4,
            "counted_exactly": 1 / 3,
            "count_error": (0 + 1 + 1) / 3,
            "centre_error": (0.2 + 0.5) / 2,
            "duplicates": 1 / 4,
            "inflation": 1,
            "pathology": 1 / 4,
            "over_1m3": 1,
            "largest": 12,
        }
    )


def test_matching_maximizes_pair_count():
    # Greedy matching of the nearest pair would leave the other two 1.7 m apart.
    matching = SceneMatching(
        make_scene_objects(("cup", (0.1, 0, 0)), ("cup", (-0.8, 0, 0))),
        make_scene_objects(("cup", (0, 0, 0)), ("cup", (0.9, 0, 0))),
    )
    assert matching.matches == [(0, 1), (1, 0)]


def test_iou_points_account_for_yaw():
    rotated = make_scene_objects(("bed", (0, 0, 0), (4, 1, 1), {"yaw": math.pi / 2}))  # IoU 1 / 7
    assert (
        compute_scores([SceneMatching(rotated, make_scene_objects(("bed", (0, 0, 0), (4, 1, 1))))])[
            "points"
        ]
        == 0
    )


def test_empty_graph_has_zero_recall_and_precision():
    scores = compute_scores([SceneMatching((), make_scene_objects(("cup", (0, 0, 0))))])
    assert (scores["recall"], scores["precision"], scores["centre_error"]) == (0, 0, None)


def test_nearby_object_does_not_pass_named_or_lifted_stage():
    true_objects = make_scene_objects(("sofa", (3, 0, 0)), ("lamp", (-3, 0, 0)))
    graph = SceneGraph(
        objects=make_scene_objects(("sofa", (3, 0.2, 0))), looked_for=("sofa", "bed")
    )
    detection = DetectionRecord(
        Mask(160, 40, np.ones((40, 40), bool), 360).to_json_fields(), "bed", ["bed"], (3, 0, 0)
    )
    detection_log = DetectionLog(
        ["bed", "sofa"], [KeyframeRecord(0, Panorama(360, 120), np.eye(4).tolist(), [detection])]
    )
    sofa, lamp = results = evaluate_funnel(
        graph, true_objects, detection_log, [np.tile([2.5, 0, 0], (8, 1))]
    )
    assert [stage for stage, passed in sofa.passed_by_stage.items() if not passed] == [
        "named",
        "lifted",
    ]
    assert not any(lamp.passed_by_stage.values())
    assert (sofa.miss_cause, lamp.miss_cause) == (None, "never formed")
    assert [row[1:] for row in build_stage_table(results)] == [
        (1, 1, 1),
        (1, 1, 0),
        (1, 1, 0),
        (0, 0, 1),
        (0, 0, 0),
        (1, 0, 0),
        (1, 0, 0),
    ]
    assert find_prompts_without_detections(detection_log) == ["sofa"]
