"""The GeoPackage and the CSV file, read back through GDAL."""

import csv

import laspy
import numpy as np
import pyogrio
import pyproj
import pytest
import shapely

from xiao_hei_vln.survey.run import run_survey
from xiao_hei_vln.survey.settings import SurveyConfig

METERS_PER_UNIT_BY_EPSG_CODE = {25832: 1.0, 2263: 1200 / 3937}


def read_layer(directory, layer):
    metadata, _, geometries, columns = pyogrio.raw.read(directory / "objects.gpkg", layer=layer)
    fields = dict(zip(metadata["fields"], columns, strict=True))
    return fields | {"geometry": shapely.from_wkb(geometries), "crs": pyproj.CRS(metadata["crs"])}


@pytest.fixture(scope="module", params=METERS_PER_UNIT_BY_EPSG_CODE)
def survey(request, roadside, tmp_path_factory):
    """The output directory, EPSG code and meters per unit of a survey of `roadside`."""
    directory, unit = tmp_path_factory.mktemp("run"), METERS_PER_UNIT_BY_EPSG_CODE[request.param]
    path = roadside.write_las(directory / "a.las", meters_per_unit=unit, crs=request.param)
    run_survey([path], directory, SurveyConfig())
    return directory, request.param, unit


def test_every_object_overlays_its_written_points(survey):
    directory, epsg_code, unit = survey
    las, object_ids = laspy.read(directory / "a.laz"), set()
    for layer, _ in pyogrio.list_layers(directory / "objects.gpkg"):
        features = read_layer(directory, layer)
        assert features["crs"].to_epsg() == epsg_code
        for object_id, geometry in zip(features["id"], features["geometry"], strict=True):
            points = shapely.points(las.xyz[las.survey_object == object_id][::10, :2])
            assert geometry.is_valid
            assert np.percentile(shapely.distance(geometry, points), 95) * unit < 0.45
            object_ids.add(object_id)
    assert object_ids == set(las.survey_object) - {0}


def test_attributes_match_the_scene(survey, roadside):
    directory, _, unit = survey
    trees, signs = read_layer(directory, "tree"), read_layer(directory, "sign")
    order = [n for n in np.argsort(trees["x"]) if trees["height"][n] * unit > 10]
    trunk_xy = [
        roadside.xyz[roadside.shape_names == f"trunk {n}", :2].mean(axis=0) for n in range(4)
    ]
    np.testing.assert_allclose(np.c_[trees["x"], trees["y"]][order] * unit, trunk_xy, 0, 0.05)
    assert trees["height"][order] * unit == pytest.approx([14, 16, 13, 15], abs=0.3)
    assert trees["stem_diameter"][order] * unit == pytest.approx([0.4] * 4, abs=0.03)
    assert trees["area"][order] * unit**2 == pytest.approx([np.pi * 3.6**2] * 4, rel=0.15)
    for field, expected in {"plate_bottom": 2, "plate_width": 0.8, "plate_height": 0.8}.items():
        assert signs[field] * unit == pytest.approx([expected] * 2, abs=0.1)
    assert signs["facing"] == pytest.approx([90, 90], abs=3)  # the plates are east of the posts
    assert read_layer(directory, "guardrail")["length"] * unit == pytest.approx([44], abs=0.5)
    assert read_layer(directory, "building")["area"] * unit**2 == pytest.approx([60], rel=0.1)


def test_csv_matches_geopackage_and_is_ranked_by_score(survey):
    with (survey[0] / "objects.csv").open() as file:
        rows = [row for row in csv.DictReader(file) if row["label"] == "tree"]
    trees = read_layer(survey[0], "tree")
    for field in ("id", "score", "x", "y", "height"):
        assert [float(row[field]) for row in rows] == trees[field].tolist()
    assert shapely.equals_exact(
        shapely.from_wkt([r["WKT"] for r in rows]), trees["geometry"], 0.01
    ).all()
    assert (np.diff(trees["score"]) <= 0).all()
    assert trees["height"][-1] == trees["height"].min()  # the thicket is the least certain tree


def test_scores_of_an_airborne_tile_are_distinct(shared_data_directory, label_files):
    objects = label_files(shared_data_directory / "survey/ign_street_77055_627760.laz").objects
    assert len({scene_object.score for scene_object in objects}) > 0.8 * len(objects) > 8
