"""Results are independent of the tiling, file partitioning, units and scheduler."""

from dataclasses import replace
from pathlib import Path

import laspy
import numpy as np
import pyproj
import pytest
from distributed import LocalCluster

from xiao_hei_vln.geometry.boxes import rotate_about_z
from xiao_hei_vln.survey import distributed_assembly, las_reader
from xiao_hei_vln.survey.point_classes import PointClass
from xiao_hei_vln.survey.run import run_survey
from xiao_hei_vln.survey.settings import SurveyConfig


def assert_labelings_match(actual, expected, order=slice(None)):
    assert np.mean(actual.read_point_classes()[order] == expected.read_point_classes()) > 0.999
    assert [scene_object.label for scene_object in actual.objects] == [
        scene_object.label for scene_object in expected.objects
    ]
    for actual_object, expected_object in zip(actual.objects, expected.objects, strict=True):
        assert actual_object.center == pytest.approx(expected_object.center, abs=0.5, rel=0)


@pytest.mark.parametrize("seed", range(3))
def test_tile_boundaries_do_not_split_or_duplicate_objects(label_files, roadside, tmp_path, seed):
    rng, centroid = np.random.default_rng(seed), roadside.xyz.mean(axis=0)
    xyz = (
        rotate_about_z(roadside.xyz - centroid, rng.uniform(0, 7))
        + centroid
        + rng.uniform(0, 32, 3)
    )
    path = replace(roadside, xyz=xyz).write_las(tmp_path / "moved.las")
    default_labeling = label_files(path)
    assert len(default_labeling.objects) >= 10
    assert_labelings_match(default_labeling, label_files(path, tiles__points=1))


def test_object_spanning_two_files_is_merged(label_files, roadside_path, roadside, tmp_path):
    is_west = roadside.xyz[:, 0] < np.median(roadside.xyz[roadside.shape_names == "trunk 1", 0])
    paths = [
        roadside.write_las(tmp_path / f"{n}.las", selection=mask)
        for n, mask in enumerate((is_west, ~is_west))
    ]
    labeling = label_files(*paths)
    order = np.argsort(np.argsort(~is_west, kind="stable"))
    assert_labelings_match(labeling, label_files(roadside_path), order)


def test_input_in_feet_produces_the_same_objects_in_meters(
    label_files, roadside_path, roadside, tmp_path
):
    path_with_crs = roadside.write_las(
        tmp_path / "a.las", meters_per_unit=0.3048, crs=pyproj.CRS.from_epsg(2992)
    )
    assert_labelings_match(label_files(path_with_crs), label_files(roadside_path))
    path_without_crs = roadside.write_las(tmp_path / "b.las", meters_per_unit=0.3048)
    assert (
        label_files(path_without_crs, input__units="feet").objects
        == label_files(path_with_crs).objects
    )


def test_overlapping_files_give_the_objects_of_the_unsplit_scan(
    label_files, roadside_path, roadside, tmp_path
):
    x = roadside.xyz[:, 0] - roadside.xyz[:, 0].min()
    west_path = roadside.write_las(tmp_path / "west.las", selection=x < 25)
    reversed_scene = replace(roadside, xyz=roadside.xyz[::-1], returns=roadside.returns[::-1])
    east_path = reversed_scene.write_las(tmp_path / "east.las", selection=x[::-1] > 15)
    assert label_files(west_path, east_path).objects == label_files(roadside_path).objects


def test_real_tile_split_with_overlap_gives_the_same_objects(
    shared_data_directory, label_files, tmp_path
):
    las = laspy.read(path := shared_data_directory / "survey/ign_forest_edge.laz")
    x = np.asarray(las.x) - las.header.mins[0]
    las[x < 30].write(tmp_path / "west.las")
    las[x > 20].write(tmp_path / "east.las")
    actual = label_files(tmp_path / "west.las", tmp_path / "east.las")
    assert actual.objects == label_files(path).objects


def test_two_dask_worker_processes_write_the_same_files_as_threads(grove, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    is_west = grove.xyz[:, 0] < np.median(grove.xyz[:, 0])
    paths = [
        grove.write_las(Path(n), selection=s) for n, s in (("a.laz", is_west), ("b.laz", ~is_west))
    ]
    config = SurveyConfig().with_overrides({"tiles.points": 1})
    assert len(run_survey(paths, Path("threads"), config).labeling.objects) == 4
    options = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=2, threads_per_worker=1, processes=True, **options) as cluster:
        config = config.with_overrides({"tiles.scheduler": cluster.scheduler_address})
        # Only the worker processes can now read points.
        monkeypatch.delattr(las_reader.LasFile, "read_chunks")
        run_survey(paths, Path("cluster"), config)
    for name in ("a.laz", "b.laz", "graph.json", "objects.csv"):
        assert Path("cluster", name).read_bytes() == Path("threads", name).read_bytes()


@pytest.mark.parametrize("suffix", [".las", ".laz"])
def test_chunk_size_does_not_change_the_output(roadside, tmp_path, monkeypatch, suffix):
    path = roadside.write_las(tmp_path / f"a{suffix}", selection=slice(60_000))  # 2 LAZ chunks
    run_survey([path], tmp_path / "whole", SurveyConfig())
    monkeypatch.setattr(las_reader, "CHUNK_POINT_COUNT", 17_000)
    run_survey([path], tmp_path / "chunks", SurveyConfig())
    assert (
        laspy.read(tmp_path / "whole/a.laz").points == laspy.read(tmp_path / "chunks/a.laz").points
    )


def test_assembly_windows_do_not_split_objects(label_files, roadside_path, monkeypatch):
    expected = label_files(roadside_path)
    monkeypatch.setattr(distributed_assembly, "WINDOW_SIZE_M", 5)
    monkeypatch.setattr(distributed_assembly, "WINDOW_MARGIN_M", 12)
    actual = label_files(roadside_path, tiles__workers=1)
    assert actual.objects == expected.objects
    for chunk, labels in actual.labels_by_chunk.items():
        np.testing.assert_array_equal(labels.read(), expected.labels_by_chunk[chunk].read())


@pytest.mark.parametrize("seed", range(3))
def test_ground_filter_follows_terrain_and_excludes_roof_and_low_outliers(
    label_files, roadside, tmp_path, seed
):
    rng = np.random.default_rng(seed)
    xy = rng.uniform(0, 120, (50_000, 2))
    z = xy @ rng.normal(0, 0.15, 2) + 2 * np.sin(xy[:, 0] / 15) + rng.normal(0, 0.02, len(xy))
    is_roof = (np.abs(xy - rng.uniform(40, 80, 2)) < 20).all(axis=1)
    z[is_roof] = z[is_roof].max() + 4
    z[:10] -= 30
    scene = replace(roadside, xyz=np.column_stack([xy, z]), returns=np.ones((len(z), 2), int))
    scene.xyz += roadside.xyz[0]
    labeling = label_files(scene.write_las(tmp_path / "hills.las"), tiles__points=10_000)
    point_classes = labeling.read_point_classes()
    assert np.mean(point_classes[~is_roof] == PointClass.GROUND) > 0.97
    assert np.mean(point_classes[is_roof] == PointClass.BUILDING) > 0.97
    assert (point_classes[:10] == PointClass.NOISE).all()
