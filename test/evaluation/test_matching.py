"""Tests of matching, label rules and per-class scores, against hand-derived and dense results."""

import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment

from support.object_factories import make_scene_objects
from xiao_hei_vln.errors import UserError
from xiao_hei_vln.evaluation import assignment
from xiao_hei_vln.evaluation.batch_iou import compute_batch_iou
from xiao_hei_vln.evaluation.label_synonyms import LabelRules, load_label_map
from xiao_hei_vln.evaluation.matching import SceneMatching, remove_ignored_objects
from xiao_hei_vln.evaluation.metrics import compute_class_scores, compute_scores
from xiao_hei_vln.geometry.boxes import Box, compute_iou


def make_row(*labels):
    """Return one unit cube per label, 5 m apart along x."""
    return make_scene_objects(*((label, (5 * index, 0, 0)) for index, label in enumerate(labels)))


def make_random_objects(rng, count):
    return make_scene_objects(
        *(
            (
                str(rng.choice(["cup", "bed"])),
                tuple(rng.uniform(0, (5, 5, 0.5))),
                tuple(np.exp(rng.uniform(-1.5, 1.5, 3))),
                {"yaw": rng.uniform(-3, 3), "score": rng.random()},
            )
            for _ in range(count)
        )
    )


def test_outcomes_strict_matches_and_known_precision():
    objects = make_scene_objects(
        ("toilet", (0.1, 0, 0)),
        ("toilet", (0.4, 0, 0), (0.1, 0.1, 0.1)),
        ("bowl", (5, 0, 0)),
        ("light switch", (20, 0, 0)),
        ("door", (10.6, 0, 0)),
    )
    matching = SceneMatching(objects, make_row("toilet", "sink", "door"))
    assert matching.outcomes == ["true", "duplicate", "misnamed", "false", "true"]
    assert (matching.matches, matching.strict_matches) == ([(0, 0), (4, 2)], [(0, 0)])
    scores = compute_scores([matching])
    assert (scores["precision"], scores["known_precision"]) == (2 / 5, 2 / 3)


def test_tiny_offset_boxes_score_by_distance_but_not_by_iou():
    objects = make_scene_objects(("bed", (0.9, 0, 0), (0.01, 0.01, 0.01)))
    scores = compute_scores([SceneMatching(objects, make_row("bed"))])
    assert (scores["map"], scores["map_25"], scores["map_50"]) == (1, 0, 0)


def test_iou_average_precision_gives_no_second_choice():
    true_objects = make_scene_objects(("cup", (0, 0, 0)), ("cup", (0.5, 0, 0)))
    objects = make_scene_objects(
        ("cup", (0, 0, 0)), ("cup", (0.2, 0, 0), (1, 1, 1), {"score": 0.5})
    )
    scores = compute_scores([SceneMatching(objects, true_objects)])
    assert (scores["map"], scores["map_25"]) == (1, 0.5)


def test_pooled_class_scores_rank_objects_across_scenes():
    false_positive = ("box", (9, 0, 0), (1, 1, 1), {"score": 0.9})
    true_positive = ("box", (0, 0, 0), (1, 1, 1), {"score": 0.5})
    scenes = [
        SceneMatching(make_scene_objects(true_positive, ("cat", (0, 9, 0))), make_row("box")),
        SceneMatching(make_scene_objects(false_positive), make_row("boxes")),
        SceneMatching((), make_row("boxes", "sink")),
    ]
    scores = compute_class_scores(scenes)
    assert list(scores) == ["box", "cat", "sink"]
    assert scores["box"] == pytest.approx(
        {"truths": 3, "objects": 2, "recall": 1 / 3, "precision": 1 / 2, "strict_f1": 2 / 5}
        | {"ap": 34 / 101 / 2, "ap_25": 1 / 6, "ap_50": 1 / 6}
    )
    assert (scores["cat"]["ap_25"], scores["sink"]["precision"]) == (None, None)
    assert compute_scores(scenes)["map_25"] == pytest.approx(1 / 12)


def test_empty_truth_and_no_scenes_have_no_average_precision():
    for scenes in ([], [SceneMatching(make_row("cup"), ())], [SceneMatching((), ())]):
        assert compute_scores(scenes)["map_25"] is None


def test_label_map_precedes_synonyms_and_filters_select_whole_classes(tmp_path):
    path = tmp_path / "map.txt"
    path.write_text('# groups\nTV, monitor,,\n\ncouch, "day_bed"\npaper, leaflet\n')
    label_map = load_label_map(path)
    objects = make_row("monitors", "day bed", "leaflet", "desk")
    true_objects = make_row("television", "sofa", "papers", "table")

    def match_labels(**options):
        matching = SceneMatching(objects, true_objects, LabelRules(label_map, **options))
        return [matching.labels[i] for i, _ in matching.matches], len(matching.objects)

    assert match_labels() == (["tv", "sofa", "paper", "table"], 4)
    assert match_labels(excluded_labels=["paper"]) == (["tv", "sofa", "table"], 3)
    assert match_labels(included_labels=["Desk"]) == (["table"], 1)
    assert match_labels(use_synonyms=False) == (["paper"], 4)
    relabeled = LabelRules(label_map, ["paper"]).relabel_objects(objects)
    assert [(item.id, item.label) for item in relabeled] == [(0, "tv"), (1, "couch"), (3, "desk")]


@pytest.mark.parametrize(
    ("text", "expected_message"),
    [("a, b\nc, b", "line 2: 'b' is already"), ("sofa; couch", "comma-separated"), ("", "comma")],
)
def test_invalid_label_map_is_rejected(tmp_path, text, expected_message):
    (tmp_path / "map.txt").write_text(text)
    with pytest.raises(UserError, match=expected_message):
        load_label_map(tmp_path / "map.txt")


def test_ignore_region_keeps_or_removes_a_match_as_a_whole():
    true_objects = make_scene_objects(("cup", (1.9, 0, 0)), ("bed", (-2.1, 0, 0)))
    objects = make_scene_objects(
        ("cup", (2.1, 0, 0)), ("bed", (-1.9, 0, 0)), ("cat", (0, 0, 0)), ("dog", (9, 0, 0))
    )
    matching = remove_ignored_objects(
        SceneMatching(objects, true_objects), [Box((0, 0, 0), (4, 4, 4))]
    )
    assert (list(matching.labels), list(matching.true_labels)) == (["bed", "dog"], ["bed"])


@pytest.mark.parametrize("seed", range(10))
def test_sparse_matching_equals_dense_matching(seed, monkeypatch):
    monkeypatch.setattr(assignment, "_BATCH_EDGE_COUNT", 5)
    rng = np.random.default_rng(seed)
    matching = SceneMatching(make_random_objects(rng, 40), make_random_objects(rng, 30))
    ious = np.array(
        [[compute_iou(a.box, b.box) for b in matching.true_objects] for a in matching.objects]
    )
    pairs = matching.pairs[["index", "true_index"]].tolist()
    assert set(map(tuple, np.argwhere(ious > 0).tolist())) <= set(pairs)

    is_same_class = matching.labels[:, None] == matching.true_labels
    weights = is_same_class * (matching.distance_matrix <= 1) * (1000 - matching.distance_matrix)
    expected = zip(*linear_sum_assignment(weights, maximize=True), strict=True)
    assert matching.matches == [pair for pair in expected if weights[pair]]
    points = is_same_class * (1 * (ious >= 0.25) + (ious >= 0.5))
    assert matching.iou_points == points[linear_sum_assignment(points, maximize=True)].sum()


def test_candidate_pair_count_is_linear_and_limited(monkeypatch):
    objects = make_row(*["cup"] * 2000)
    assert len(SceneMatching(objects, objects).pairs) == 2000
    monkeypatch.setattr(assignment, "MAX_PAIR_COUNT", 1999)
    with pytest.raises(UserError, match="limit is 1,999 nearby pairs"):
        compute_scores([SceneMatching(objects, objects)])


def test_batch_iou_equals_scalar_iou_for_general_touching_and_flat_boxes():
    rng = np.random.default_rng(0)
    general = rng.uniform(0, (1, 1, 1, 3, 3, 3, 7), (2, 1000, 7))
    on_grid = rng.integers(0, 4, (2, 1000, 7)) * (0.5, 0.5, 0.5, 1, 1, 1, np.pi / 2)
    first, second = np.hstack([general, on_grid])
    expected = [
        compute_iou(*(Box(row[:3], row[3:6], row[6]) for row in rows))
        for rows in zip(first.tolist(), second.tolist(), strict=True)
    ]
    assert compute_batch_iou(first, second) == pytest.approx(expected, abs=1e-9)
