"""Noise, large roofs and sparse outliers do not corrupt the ground."""

from dataclasses import replace

import laspy
import numpy as np
import pytest

from xiao_hei_vln.geometry.boxes import rotate_about_z
from xiao_hei_vln.survey.point_classes import PointClass
from xiao_hei_vln.survey.run import run_survey
from xiao_hei_vln.survey.settings import SurveyConfig


def compute_class_fraction(point_classes, mask, expected_class):
    return np.mean(point_classes[mask] == expected_class)


@pytest.mark.parametrize("seed", range(3))
def test_unmarked_noise_above_and_below_the_ground_is_class_7(grove, label_files, tmp_path, seed):
    rng = np.random.default_rng(seed)
    noise = [
        rng.uniform([0, 0, -80], [40, 40, -3], (300, 3)),
        rng.uniform([0, 0, 20], [40, 40, 150], (100, 3)),
        rng.normal([20, 20, 120], [3, 3, 1.5], (1500, 3)),
        *(rng.normal([x, 20, -12], [1.5, 1.5, 0.3], (300, 3)) for x in (8, 32)),
    ]
    scene = grove.add_points("noise", np.vstack(noise))
    labeling = label_files(scene.write_las(tmp_path / "a.las"))
    for name, expected_class in (("ground", PointClass.GROUND), ("noise", PointClass.NOISE)):
        mask = scene.shape_names == name
        assert compute_class_fraction(labeling.read_point_classes(), mask, expected_class) > 0.98
    assert [tree.size[2] for tree in labeling.objects] == pytest.approx([10] * 4, abs=0.3)


def test_real_low_noise_leaves_the_ground_intact(shared_data_directory, label_files):
    path = shared_data_directory.parent / "cases/inputs/las_low_noise.laz"
    expected, actual = laspy.read(path).classification, label_files(path).read_point_classes()
    assert compute_class_fraction(actual, expected == 2, PointClass.GROUND) > 0.9
    assert compute_class_fraction(actual, expected == 65, PointClass.NOISE) > 0.9


@pytest.mark.parametrize(("input_class", "is_withheld"), [(7, False), (18, False), (5, True)])
def test_marked_points_pass_through_unused(grove, tmp_path, input_class, is_withheld):
    scene = grove.add_points("marked", np.random.default_rng(0).normal([10, 10, 12], 1, (900, 3)))
    is_marked = scene.shape_names == "marked"
    path = scene.write_las(
        tmp_path / "a.laz", classification=is_marked * input_class, withheld=is_marked & is_withheld
    )
    result = run_survey([path], tmp_path / "out", SurveyConfig())
    assert [tree.size[2] for tree in result.labeling.objects] == pytest.approx([10] * 4, abs=0.3)
    marked = laspy.read(tmp_path / "out/a.laz")[is_marked]
    assert (set(np.asarray(marked.classification)), set(marked.survey_object)) == (
        {input_class},
        {0},
    )


def label_surface(grove, label_files, path, xy, z):
    xyz = np.column_stack([xy, z + np.random.default_rng(0).normal(0, 0.01, len(z))])
    scene = replace(grove, xyz=xyz + grove.xyz[0], returns=np.ones((len(z), 2), int))
    return label_files(scene.write_las(path))


@pytest.mark.parametrize(("roof_size", "yaw"), [(60, 0), (120, 0.6), (300, 0)])
def test_large_flat_roof_is_one_building(grove, label_files, tmp_path, roof_size, yaw):
    half_extent = roof_size / 2 * (np.cos(yaw) + np.sin(yaw)) + 15
    xy = np.random.default_rng(1).uniform(-half_extent, half_extent, (int(6 * half_extent**2), 2))
    distances = np.abs(rotate_about_z(xy, yaw)).max(axis=1)
    is_roof = distances < roof_size / 2
    z = np.where(is_roof, 8, 0.01 * xy[:, 0]) + 3 * (distances < 5)  # with a rooftop unit
    labeling = label_surface(grove, label_files, tmp_path / "a.las", xy, z)
    point_classes = labeling.read_point_classes()
    assert compute_class_fraction(point_classes, is_roof, PointClass.BUILDING) > 0.97
    assert compute_class_fraction(point_classes, ~is_roof, PointClass.GROUND) > 0.97
    (building,) = labeling.inventory
    assert building.geometry.area == pytest.approx(roof_size**2, rel=0.04)


@pytest.mark.parametrize(
    ("step", "expected_class"), [(25, PointClass.BUILDING), (5, PointClass.GROUND)]
)
def test_surface_across_a_gap_is_a_roof_only_if_far_above_the_ground(
    grove, label_files, tmp_path, step, expected_class
):
    xy = np.random.default_rng(3).uniform(0, [90, 55], (15_000, 2))
    xy = xy[(xy[:, 0] < 12) | (xy[:, 0] > 32)]
    is_high = xy[:, 0] > 32
    labeling = label_surface(grove, label_files, tmp_path / "a.las", xy, step * is_high)
    assert compute_class_fraction(labeling.read_point_classes(), is_high, expected_class) > 0.97


@pytest.mark.parametrize("landform", ["terrace", "diagonal cliff", "quarry", "pit"])
def test_terrain_with_steps_is_ground(grove, label_files, tmp_path, landform):
    x, y = (xy := np.random.default_rng(2).uniform(-70, 70, (40_000, 2))).T
    is_low = {
        "terrace": x < 0,
        "diagonal cliff": x < y,
        "quarry": np.hypot(x, y) < 30,
        "pit": np.hypot(x, y) < 6,
    }[landform]
    labeling = label_surface(grove, label_files, tmp_path / "a.las", xy, -5.0 * is_low)
    for mask in (is_low, ~is_low):
        assert compute_class_fraction(labeling.read_point_classes(), mask, PointClass.GROUND) > 0.8


def test_density_is_judged_locally(grove, tmp_path):
    scene = grove.add_points(
        "sparse", np.random.default_rng(0).uniform(200, [9000, 9000, 201], (6000, 3))
    )
    result = run_survey([scene.write_las(tmp_path / "a.las", crs=25832)], tmp_path, SurveyConfig())
    assert len(result.labeling.objects) == 4
    assert result.warnings == ["6,000 points are too far apart to show any shape, and are class 1."]


def test_real_pine_is_one_tree(shared_data_directory, label_files):
    (tree,) = label_files(shared_data_directory.parent / "cases/inputs/las_pine.laz").objects
    assert (tree.label, tree.size[2]) == ("tree", pytest.approx(20, abs=0.5))
