"""Units, scale factors and vertical datums come from each file's CRS."""

from dataclasses import replace

import laspy
import numpy as np
import pyproj
import pytest

from xiao_hei_vln.errors import UserError
from xiao_hei_vln.graph.serialization import load_graph
from xiao_hei_vln.survey.las_reader import open_survey_input
from xiao_hei_vln.survey.run import run_survey
from xiao_hei_vln.survey.settings import InputSettings, SurveyConfig

US_FOOT_M = 1200 / 3937
HORIZONTAL_UNIT_KEY, VERTICAL_CRS_KEY, VERTICAL_UNIT_KEY = 3076, 4096, 4099


def assert_true_tree_sizes(objects):
    np.testing.assert_allclose([tree.size for tree in objects], [(6, 6, 10)] * 4, atol=0.6)


@pytest.mark.parametrize(
    "header_options",
    [
        {"crs": "EPSG:26917+6360"},
        {"crs": 26917, "point_format": 1, "geo_keys": [(VERTICAL_CRS_KEY, 6360)]},
        {
            "crs": 26917,
            "point_format": 1,
            "geo_keys": [(VERTICAL_CRS_KEY, 5703), (VERTICAL_UNIT_KEY, 9003)],
        },
    ],
)
def test_heights_in_feet_are_converted(grove, label_files, tmp_path, header_options):
    units = np.array([1, 1, US_FOOT_M])
    path = grove.write_las(tmp_path / "a.las", meters_per_unit=units, **header_options)
    assert_true_tree_sizes(label_files(path).objects)


def test_web_mercator_gives_true_meters(grove, tmp_path):
    x, y, z = np.add(grove.xyz, [0, 1_651_000, 0]).T  # 60 degrees north
    xyz = np.column_stack([*pyproj.Transformer.from_crs(32606, 3857).transform(x, y), z])
    run_survey(
        [replace(grove, xyz=xyz).write_las(tmp_path / "a.las", crs=3857)], tmp_path, SurveyConfig()
    )
    graph = load_graph(tmp_path)
    assert_true_tree_sizes(graph.objects)
    assert pyproj.CRS(graph.crs).to_epsg() == 3857
    centroid = np.mean([tree.center for tree in graph.objects], axis=0) / graph.meters_per_unit
    assert centroid[:2] == pytest.approx(xyz[grove.shape_names == "crown", :2].mean(axis=0), abs=1)


def test_unit_key_overrides_the_unit_of_the_epsg_code(grove, tmp_path):
    keys = [(HORIZONTAL_UNIT_KEY, 9003)]
    path = grove.write_las(tmp_path / "a.las", crs=32104, point_format=1, geo_keys=keys)
    crs = open_survey_input([path], InputSettings()).coordinate_system.crs
    position = pyproj.Transformer.from_crs(crs, 32104).transform(2e6, 6e5)
    assert position == pytest.approx((2e6 * US_FOOT_M, 6e5 * US_FOOT_M), abs=1e-3)


@pytest.mark.parametrize("point_format", [1, 6])
def test_crs_setting_applies_to_a_file_without_one(grove, tmp_path, point_format):
    path = grove.write_las(tmp_path / "a.las", meters_per_unit=0.3048, point_format=point_format)
    result = run_survey([path], tmp_path, SurveyConfig().with_overrides({"input.crs": 2992}))
    assert_true_tree_sizes(result.labeling.objects)
    assert not result.warnings
    assert laspy.read(tmp_path / "a.laz").header.parse_crs().to_epsg() == 2992


def test_crs_of_a_file_has_precedence_over_the_setting(grove, tmp_path):
    path = grove.write_las(tmp_path / "a.las", crs=25832)
    survey_input = open_survey_input([path], InputSettings(crs="EPSG:2992"))
    assert survey_input.coordinate_system.crs.to_epsg() == 25832
    assert "input.crs is unused" in survey_input.warnings[0]


@pytest.mark.parametrize(
    ("other_crs", "expected_datum"),
    [(pyproj.CRS(2154).to_3d(), "ellipsoidal heights"), ("EPSG:2154+5773", "EGM96")],
)
def test_different_vertical_datums_are_rejected(grove, tmp_path, other_crs, expected_datum):
    paths = [
        grove.write_las(tmp_path / f"{n}.las", crs=crs)
        for n, crs in enumerate((2154, "EPSG:2154+5720", other_crs))
    ]
    assert len(open_survey_input(paths[:2], InputSettings()).files) == 2
    with pytest.raises(UserError, match=f"vertical datums: .*IGN69.*{expected_datum}"):
        open_survey_input(paths, InputSettings())
