"""Accuracy thresholds on a small subset of the survey benchmark."""

import lightgbm
import numpy as np

from benchmark.survey.fit_classifier import PARAMETERS, ROUND_COUNT, fit_model
from benchmark.survey.real import GroundTruthTile, score_street_level_stems
from benchmark.survey.runs import run_survey
from benchmark.survey.scanner import simulate_scan
from benchmark.survey.scoring import ConfusionCounts


def test_simulated_corridor_meets_accuracy_thresholds(tmp_path):
    ground_truth, confusion = simulate_scan(3, length=30), ConfusionCounts()
    point_classes, objects = run_survey(ground_truth.write_las(tmp_path / "scan.las"))
    confusion.add_roadside_points(point_classes, ground_truth.point_classes)
    confusion.add_objects(objects, ground_truth.compute_ground_truth_objects())
    assert min(confusion.compute_precision_recall("tree points")) > 0.97
    assert confusion.compute_recall("guardrail as tree") < 0.01
    assert (
        min(confusion.compute_f1(name) for name in ("trees", "delineators", "guardrail points"))
        > 0.8
    )


def test_classifier_finds_vegetation_that_the_rules_miss_on_an_unseen_tile(shared_data_directory):
    ground_truth = GroundTruthTile(shared_data_directory.parent / "cases/inputs/las_low_noise.laz")
    model_counts, rule_counts = (
        ground_truth.score_classes(run_survey(ground_truth.path, {"rules.classifier": enabled})[0])
        for enabled in (True, False)
    )
    assert min(model_counts.compute_precision_recall("vegetation")) > 0.9
    assert rule_counts.compute_recall("vegetation") < 0.9


def test_real_street_level_stems_meet_the_published_counts(shared_data_directory):
    counts, _ = score_street_level_stems(shared_data_directory / "survey")
    assert counts["street lights"][1] >= 4
    assert counts["sign posts"][1] >= 3
    assert counts["trees"][1] <= 2
    assert counts["trees"][2] >= 1


def test_exported_trees_reproduce_lightgbm():
    rows = np.random.default_rng(0).normal(size=(2500, 4)).astype(np.float32)
    targets = (rows[:, 0] > 0) * (1 + (rows[:, 1] * rows[:, 2] > 0))
    booster = lightgbm.train(PARAMETERS, lightgbm.Dataset(rows, targets), ROUND_COUNT)
    actual = fit_model([(rows, targets)]).predict_probabilities(rows.T).T
    np.testing.assert_allclose(actual, booster.predict(rows), atol=2e-3)


def test_real_street_meets_accuracy_thresholds(shared_data_directory):
    ground_truth = GroundTruthTile(shared_data_directory / "survey" / "ign_street_77050_627755.laz")
    confusion = ground_truth.score_classes(run_survey(ground_truth.path)[0])
    assert (
        min(
            *confusion.compute_precision_recall("vegetation"),
            *confusion.compute_precision_recall("high"),
        )
        > 0.95
    )
    assert confusion.compute_recall("building as vegetation") < 0.03
