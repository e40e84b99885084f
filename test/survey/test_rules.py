"""Classification with the default settings, and the effect of disabling each rule."""

from collections import Counter

import numpy as np
import pytest

from xiao_hei_vln.survey.point_classes import PointClass


def compute_class_fraction(labeling, roadside, shape_name, *expected_classes):
    return np.isin(
        labeling.read_point_classes()[roadside.shape_names == shape_name],
        expected_classes,
    ).mean()


def count_objects_by_label(labeling):
    return Counter(scene_object.label for scene_object in labeling.objects)


@pytest.mark.parametrize(
    ("rule", "shape_name", "expected_classes"),
    [
        ("terrain", "ground", [PointClass.GROUND]),
        ("trees", "trunk 1", [PointClass.TREE]),
        ("canopy", "crown 1", [PointClass.TREE]),
        ("medium_vegetation", "shrub", [PointClass.SHRUB, PointClass.GRASS]),
        ("undergrowth", "undergrowth", [PointClass.SHRUB, PointClass.GRASS]),
        ("buildings", "roof", [PointClass.BUILDING]),
        ("hard_structure", "billboard", [PointClass.OTHER]),
        ("trunk_guard", "trunk 1", [PointClass.TREE]),
        ("guardrails", "rail", [PointClass.GUARDRAIL]),
        ("hedge_guard", "hedge", [PointClass.SHRUB, PointClass.GRASS]),
        ("posts", "delineator", [PointClass.DELINEATOR, PointClass.GROUND]),
        ("sign_post", "floating sign", [PointClass.OTHER]),
        ("strip_foliage", "buried sign", [PointClass.SIGN]),
        ("masts", "mast", [PointClass.POLE]),
    ],
)
def test_each_rule_is_required_to_classify_its_shape(
    label_files, roadside_path, roadside, rule, shape_name, expected_classes
):
    without_rule = label_files(roadside_path, **{f"rules__{rule}": False})
    assert (
        compute_class_fraction(without_rule, roadside, shape_name, *expected_classes)
        < 0.9
        < compute_class_fraction(
            label_files(roadside_path), roadside, shape_name, *expected_classes
        )
    )


def test_each_object_is_detected_exactly_once(label_files, roadside_path):
    # The thicket around the buried sign is the fifth tree.
    expected = {"tree": 5, "pole": 2, "sign": 2, "delineator": 1, "guardrail": 1, "building": 1}
    assert count_objects_by_label(label_files(roadside_path)) == expected
    assert count_objects_by_label(label_files(roadside_path, rules__split_trees=False))["tree"] == 2


def test_tree_box_matches_height_and_crown_diameter(label_files, roadside_path):
    trees = sorted(
        (
            scene_object
            for scene_object in label_files(roadside_path).objects
            if scene_object.size[2] > 10
        ),
        key=lambda scene_object: scene_object.center,
    )
    assert [tree.size[2] for tree in trees] == pytest.approx([14, 16, 13, 15], abs=0.3)
    assert [tree.size[0] for tree in trees] == pytest.approx([7.2] * 4, abs=0.7)


def test_proxy_metrics_reflect_canopy_and_hard_structure_rules(label_files, roadside_path):
    recall_key, hard_cell_key, default_metrics = (
        "canopy recall above 10 m",
        "hard cells in tree paint",
        label_files(roadside_path).proxy_metrics,
    )
    assert (
        label_files(roadside_path, rules__canopy=False).proxy_metrics[recall_key]
        < 0.1
        < 0.95
        < default_metrics[recall_key]
    )
    assert (
        label_files(roadside_path, rules__hard_structure=False).proxy_metrics[hard_cell_key]
        > default_metrics[hard_cell_key]
    )


def test_trees_and_unoccluded_posts_are_classified_without_return_counts(
    label_files, roadside_path, roadside
):
    labeling = label_files(roadside_path, input__returns=False)
    assert len(labeling.files_without_returns) == 1
    assert labeling.proxy_metrics["foliage-cell recall"] is None
    for shape_name, expected_class in (
        ("crown 1", PointClass.TREE),
        ("pole", PointClass.POLE),
        ("sign", PointClass.SIGN),
    ):
        assert compute_class_fraction(labeling, roadside, shape_name, expected_class) > 0.9


def test_input_classes_are_ignored_unless_input_ground_is_set(
    label_files, roadside_path, roadside, tmp_path
):
    input_classes = np.where(np.isin(roadside.shape_names, ("ground", "shrub")), 2, 6)
    path = roadside.write_las(tmp_path / "classified.las", classification=input_classes)
    np.testing.assert_array_equal(
        label_files(path).read_point_classes(), label_files(roadside_path).read_point_classes()
    )
    assert (
        compute_class_fraction(
            label_files(path, input__ground=True), roadside, "shrub", PointClass.GROUND
        )
        == 1
    )


@pytest.mark.parametrize("source", ["user_data", "user_data=9", "mask.npy"])
def test_rail_mask_selects_guardrail_and_excludes_foliage(label_files, roadside, tmp_path, source):
    is_leaf = (roadside.shape_names == "hedge") & (roadside.returns[:, 0] < roadside.returns[:, 1])
    mask = (roadside.shape_names == "rail") | is_leaf
    np.save(tmp_path / "mask.npy", mask)
    path = roadside.write_las(tmp_path / "masked.las", user_data=9 * mask)
    source = str(tmp_path / source) if source.endswith("npy") else source
    labeling = label_files(path, input__rail_mask=source, rules__guardrails=False)
    assert compute_class_fraction(labeling, roadside, "rail", PointClass.GUARDRAIL) == 1
    assert compute_class_fraction(labeling, roadside, "hedge", PointClass.GUARDRAIL) < 0.05
