import numpy as np
import pytest

from benchmark import baselines, clustering, furniture
from benchmark.model_catalog import LIBRARY_MODELS
from benchmark.scenes import BenchmarkCase, generate_episode
from benchmark.seed_vision import SeedDetection
from xiao_hei_vln.evaluation.label_synonyms import LabelRules
from xiao_hei_vln.geometry.boxes import compute_intersection_volume


def test_generate_episode_is_deterministic_and_meets_difficulty_criteria():
    if not furniture.LIBRARY_DIRECTORY.exists():
        pytest.skip("needs Debian's sweethome3d-furniture")
    episode, repeated_episode = (
        generate_episode(BenchmarkCase("tuning", "living_room")) for _ in "ab"
    )
    objects = episode.scene.objects
    assert episode.scene.format_object_list() == repeated_episode.scene.format_object_list()
    assert 40 <= len(objects) <= 120
    assert np.mean([max(instance.model.size) < 0.5 for instance in objects]) >= 0.45
    (table,) = (instance for instance in objects if instance.label == "table")
    assert any(
        compute_intersection_volume(instance.box, table.box)
        for instance in objects
        if instance.label == "chair"
    )
    initial_objects, objects_with_person = (
        episode.build_scene_at(0).objects,
        episode.build_scene_at(8).objects,
    )
    assert {instance.label for instance in initial_objects if instance not in objects} == {
        "armchair",
        "suitcase",
    }
    assert [
        instance.label for instance in objects_with_person if instance not in initial_objects
    ] == ["person"]


def test_split_model_lists_are_identical_or_disjoint():
    for tuning, validation in LIBRARY_MODELS.values():
        assert tuning == validation or not set(tuning.split()) & set(validation.split())


def test_recipes_merge_observations_and_filter_objects():
    def make_masked_points(label, x, score=0.9):
        points = np.random.default_rng(0).uniform(0, 0.2, (40, 3)) + np.array([x, 0, 0])
        points_with_outliers = np.vstack([points, points[:12] + np.array([2, 0, 0])])
        return baselines.MaskedPoints(
            SeedDetection(0, [(label, score)], None, None),
            np.zeros(3),
            points_with_outliers,
            points_with_outliers,
        )

    masked_detections = [
        make_masked_points("cup", 1),
        make_masked_points("cup", 1),
        make_masked_points("cup", 1.3),
        make_masked_points("bowl", 1),
        make_masked_points("tv", 5, 0.3),
    ]
    # The bowl is suppressed by the overlapping cup; the tv's score is below `min_score`.
    (cup,) = baselines.run_recipe(baselines.RECIPE_B, masked_detections, None, [], LabelRules())
    assert (cup.label, cup.views, round(cup.size[0], 1)) == ("cup", 3, 0.2)  # the median box
    (accumulated_cup,) = baselines.run_recipe(
        baselines.RECIPE_A, masked_detections, None, [cup], LabelRules()
    )
    assert round(accumulated_cup.size[0], 1) == 0.5  # the bounds of all its points


@pytest.mark.parametrize("strategy_name", list(clustering.STRATEGIES)[1:])
def test_clustering_strategy_separates_two_clusters(strategy_name):
    cluster = np.random.default_rng(0).uniform(1, 1.2, (150, 3))
    points = np.vstack([cluster, cluster + 2])
    labels = clustering.STRATEGIES[strategy_name](points, np.linalg.norm(points, axis=1))
    assert np.median(labels[:150]) != np.median(labels[150:])
