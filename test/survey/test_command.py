"""End-to-end tests of `xiao-hei survey`, and of `query` and `compare` on its output."""

import json
import re
from collections import Counter
from dataclasses import replace

import laspy
import numpy as np
import pyproj
import pytest

from xiao_hei_vln.cli.main import main
from xiao_hei_vln.graph.serialization import load_graph, serialize_graph
from xiao_hei_vln.survey import block_store, run

SMALL_SUBSET = slice(3000)


def run_cli(*arguments):
    return main(list(map(str, arguments)))


def read_files(directory):
    return {path: path.read_bytes() for path in directory.rglob("*") if path.is_file()}


@pytest.fixture(scope="module")
def survey_directory(roadside_path, tmp_path_factory):
    directory = tmp_path_factory.mktemp("run")
    assert run_cli("survey", roadside_path, "--out", directory) == 0
    return directory


def test_graph_answers_queries_and_ids_match_point_object_ids(survey_directory, roadside, capsys):
    def run_query(query_text):
        capsys.readouterr()
        assert run_cli("query", survey_directory / "graph.json", query_text, "--json") == 0
        return json.loads(capsys.readouterr().out)

    assert run_query("how many poles")["count"] == 2
    las = laspy.read(survey_directory / "road.laz")
    np.testing.assert_allclose(las.xyz, roadside.xyz, atol=1e-3, rtol=0)
    expected_id = np.median(las.survey_object[roadside.shape_names == "thicket"])
    assert run_query("the tree closest to the sign")["ids"][0] == expected_id
    assert np.median(las.classification[roadside.shape_names == "rail"]) == 67


def test_compare_reports_proxy_metrics_and_close_ups(roadside_path, survey_directory, tmp_path):
    assert run_cli("survey", roadside_path, "--out", tmp_path, "--set", "rules.canopy=false") == 0
    assert run_cli("compare", tmp_path, survey_directory, "--out", tmp_path / "page.html") == 0
    html = (tmp_path / "page.html").read_text()
    assert 'class="better"' in html.partition("Canopy recall above 10 m")[2].partition("<tr>")[0]
    assert "other to tree" in html
    assert "<td>grew" in html
    assert "<td>removed" not in html


def test_compare_falls_back_to_objects_when_points_differ(
    roadside, survey_directory, tmp_path, capsys
):
    assert (
        run_cli(
            "survey",
            roadside.write_las(tmp_path / "a.las", selection=SMALL_SUBSET),
            "--out",
            tmp_path,
        )
        == 0
    )
    assert run_cli("compare", tmp_path, survey_directory, "--out", tmp_path / "page.html") == 0
    assert "different points" in capsys.readouterr().out


def test_legacy_point_format_maps_user_defined_classes_to_other(roadside, tmp_path, capsys):
    path = roadside.write_las(
        tmp_path / "old.las", point_format=1, key_point=roadside.shape_names == "rail"
    )
    assert run_cli("survey", path, "--out", tmp_path) == 0
    las = laspy.read(tmp_path / "old.laz")
    rail = las[roadside.shape_names == "rail"]
    assert (np.median(rail.classification), np.all(rail.key_point)) == (1, True)
    assert np.median(rail.survey_object) > 0
    rows = re.findall(r"^ *(\d+) +[a-z]+ +([\d,]+)", capsys.readouterr().out, re.MULTILINE)
    printed_counts = {int(code): int(count.replace(",", "")) for code, count in rows}
    assert printed_counts == Counter(np.asarray(las.classification).tolist())


def test_missing_units_and_return_counts_print_warnings(roadside, tmp_path, capsys):
    path = replace(roadside, returns=0 * roadside.returns).write_las(
        tmp_path / "a.las", selection=SMALL_SUBSET
    )
    assert run_cli("survey", path, "--out", tmp_path / "out") == 0
    stderr = capsys.readouterr().err
    assert "shape alone" in stderr
    assert "metres assumed" in stderr


@pytest.mark.parametrize("point_count", [1, 20, 200])
def test_small_input_preserves_point_count(roadside, tmp_path, point_count):
    selection = np.argsort(roadside.xyz[:, 2])[:point_count]
    assert (
        run_cli(
            "survey", roadside.write_las(tmp_path / "a.las", selection=selection), "--out", tmp_path
        )
        == 0
    )
    assert len(laspy.read(tmp_path / "a.laz").points) == point_count


def test_rerun_backs_up_results_and_failed_run_modifies_no_files(roadside, tmp_path, monkeypatch):
    output_directory = tmp_path / "out"
    arguments = [
        "survey",
        roadside.write_las(tmp_path / "a.las", selection=SMALL_SUBSET),
        "--out",
        output_directory,
    ]
    assert run_cli(*arguments) == 0
    first_files = read_files(output_directory)
    assert run_cli(*arguments, "--config", output_directory / "settings.yaml") == 0
    assert read_files(output_directory) == first_files
    assert run_cli(*arguments, "--set", "rules.trees=false") == 0
    assert (output_directory / "earlier-1" / "a.laz").read_bytes() == first_files[
        output_directory / "a.laz"
    ]

    def raise_disk_full(*_):
        raise OSError(28, "No space left on device")

    second_files = read_files(output_directory)
    monkeypatch.setattr(run, "build_run_files", raise_disk_full)
    assert run_cli(*arguments) == 2
    assert read_files(output_directory) == second_files


def test_settings_file_accepts_meters_an_empty_group_and_a_trailing_marker(grove, tmp_path):
    scan_path = grove.write_las(tmp_path / "a.las")
    (config_path := tmp_path / "config.yaml").write_text(
        "input:\n  units: meters\nrules:\n  # canopy: false\n---\n"
    )
    assert run_cli("survey", scan_path, "--out", tmp_path / "out", "--config", config_path) == 0
    assert "units: metres" in (tmp_path / "out/settings.yaml").read_text()


def test_query_reads_the_graph_of_a_plantation(survey_directory, tmp_path, capsys):
    graph = load_graph(survey_directory)
    tree = next(scene_object for scene_object in graph.objects if scene_object.label == "tree")
    trees = [
        replace(tree, id=n + 1, center=(n % 300 * 20, n // 300 * 20, 5)) for n in range(87_000)
    ]
    text = serialize_graph(replace(graph, objects=tuple(trees), relations=()))
    (tmp_path / "graph.json").write_text(text.ljust(35_000_000))
    capsys.readouterr()
    assert run_cli("query", tmp_path, "how many trees", "--json") == 0
    assert json.loads(capsys.readouterr().out)["count"] == 87_000


def test_resurvey_keeps_original_input_class(roadside, tmp_path):
    assert (
        run_cli(
            "survey",
            roadside.write_las(
                tmp_path / "a.las", selection=SMALL_SUBSET, classification=np.full(3000, 9)
            ),
            "--out",
            tmp_path,
        )
        == 0
    )
    assert run_cli("survey", tmp_path / "a.laz", "--out", tmp_path / "again") == 0
    first_las, second_las = laspy.read(tmp_path / "a.laz"), laspy.read(tmp_path / "again" / "a.laz")
    assert 9 not in first_las.classification
    assert set(first_las.input_class) == set(second_las.input_class) == {9}


@pytest.mark.parametrize(
    ("arguments", "expected_message"),
    [
        ("a.laz --out .", "is an input"),
        ("a.laz A.las", "would both be written"),
        ("A.las --out .", "A.laz is not from an earlier run"),
        ("empty_directory", "contains no .las or .laz file"),
        ("a.laz --set input.crs=EPSG:1", "is not a CRS"),
        ("a.laz --set input.ground=true", "no point of class 2"),
        ("a.laz --set input.rail_mask=user_data=3", "selects no point"),
        ("missing.las", "cannot read missing.las"),
        ("text.las", "not a valid LAS"),
        ("truncated.las", "truncated.las"),
        ("truncated.laz", "truncated.laz"),
        ("empty.las", "point count must be 1 to 1,000,000,000, got 0"),
        ("degrees.las", "in degrees"),
        ("a.laz other_crs.las", "different coordinate systems"),
        ("large_extent.las", "exceeds the 200,000 m limit: xy_extent=300,000 m"),
        ("a.laz --out text.las", "cannot write"),
        ("a.laz --set rules.canopi=no", "rules.canopy"),
        ("a.laz --set input.rail_mask=rail", "no dimension 'rail'"),
        ("a.laz --set input.rail_mask=user_data=x", "must be a number"),
        ("a.laz --set input.rail_mask=short.npy", "one for each point"),
        ("a.laz --set tiles.scheduler=invalid://", "Dask cluster"),
    ],
)
def test_invalid_input_prints_one_error_line_and_modifies_no_files(
    roadside, tmp_path, monkeypatch, capsys, arguments, expected_message
):
    monkeypatch.chdir(tmp_path)
    for name, epsg_code in {
        "a.laz": 25832,
        "A.las": 25832,
        "other_crs.las": 2154,
        "degrees.las": 4326,
    }.items():
        roadside.write_las(
            tmp_path / name, selection=SMALL_SUBSET, crs=pyproj.CRS.from_epsg(epsg_code)
        )
    for complete_path in (tmp_path / "a.laz", tmp_path / "A.las"):
        complete_path.with_stem("truncated").write_bytes(complete_path.read_bytes()[:-9000])
    laspy.create().write("empty.las")
    roadside.write_las("large_extent.las", selection=slice(2), x=[400_000, 700_000])
    (tmp_path / "text.las").write_text("x y z\n" * 100)
    (tmp_path / "A.laz").write_text("the user's file")
    (tmp_path / "empty_directory").mkdir()
    np.save("short.npy", [True])
    initial_files = read_files(tmp_path)
    assert run_cli("survey", "--out", "out", *arguments.split()) == 2
    (error_line,) = capsys.readouterr().err.splitlines()
    assert expected_message in error_line
    assert read_files(tmp_path) == initial_files


def test_block_above_point_limit_is_rejected(roadside_path, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(block_store, "MAX_BLOCK_POINTS", 1000)
    assert run_cli("survey", roadside_path, "--out", tmp_path) == 2
    assert "over 1,000 points" in capsys.readouterr().err
