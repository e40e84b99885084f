"""`xiao-hei export`, with each file read by another library than the one that wrote it."""

import json
import struct
from dataclasses import replace
from xml.etree import ElementTree

import cv2
import numpy as np
import pytest
from mcap.reader import make_reader
from ruamel.yaml import YAML

from support import block_scene
from support.object_factories import make_scene_objects
from support.saved_runs import save_graph, unpack_released_run
from xiao_hei_vln.cli.main import main
from xiao_hei_vln.export.glb import serialize_glb
from xiao_hei_vln.graph.model import Relation, Room, SceneGraph
from xiao_hei_vln.graph.serialization import load_graph, parse_graph_json
from xiao_hei_vln.graph.snapshot import Snapshot

LABELS = ("=1+1", ' @a,"b"\n<c>&', "椅子\x01", "-2")
GRAPH = SceneGraph(
    "utm",
    make_scene_objects(*[(label, (-1.5, 5_400_000.125 + i, 0)) for i, label in enumerate(LABELS)]),
    (Relation(0, "on", 1), Relation(0, "near", 1)),
    rooms=(Room(-1, "office", (0, 5_400_000, 1), (5, 5, 2), 0, (0, 2)),),
)


@pytest.fixture(scope="module")
def run_directory(tmp_path_factory):
    return unpack_released_run(tmp_path_factory.mktemp("run"))


def export(source_path, format_name, path):
    assert main(["export", str(source_path), "--format", format_name, "--out", str(path)]) == 0
    return path


def parse_glb(data):
    """Return the JSON of a GLB file, its nodes by name, and a reader of point attributes."""
    magic, version, length, json_length = struct.unpack_from("<4sIII", data)
    assert (magic, version, length) == (b"glTF", 2, len(data))
    document = json.loads(data[20 : 20 + json_length])
    nodes = {node["name"]: node for node in document["nodes"]}

    def read_attribute(name, dtype):
        (primitive,) = document["meshes"][nodes["points"]["mesh"]]["primitives"]
        assert primitive["mode"] == 0
        accessor = document["accessors"][primitive["attributes"][name]]
        view = document["bufferViews"][accessor["bufferView"]]
        start = 28 + json_length + view["byteOffset"]
        values = np.frombuffer(data[start : start + view["byteLength"]], dtype)
        return values.reshape(accessor["count"], -1)

    return nodes, read_attribute


def test_csv_keeps_numbers_and_escapes_formulas(tmp_path):
    import polars

    table = polars.read_csv(export(save_graph(tmp_path, GRAPH), "csv", tmp_path / "a" / "t.csv"))
    assert table["label"].to_list() == ["'=1+1", f"'{LABELS[1]}", LABELS[2], "'-2"]
    assert table["cx", "cy", "room_id", "frame_id"].row(2) == (-1.5, 5_400_002.125, -1, "utm")
    assert table["room"].to_list() == ["office", None, "office", None]


def test_graphml_has_every_node_and_edge(tmp_path):
    root = ElementTree.parse(export(save_graph(tmp_path, GRAPH), "graphml", tmp_path / "g.graphml"))
    nodes = {n.get("id"): {d.get("key"): d.text for d in n} for n in root.findall(".//{*}node")}
    labels = [node["label"] for node in nodes.values()]
    assert labels == [*LABELS[:2], "椅子\ufffd", "-2", "office"]
    assert (float(nodes["3"]["cy"]), nodes["-1"]["kind"]) == (5_400_003.125, "room")
    edges = root.findall(".//{*}edge")
    assert len({edge.get("id") for edge in edges}) == 4
    assert {(edge.get("source"), edge[0].text, edge.get("target")) for edge in edges} == {
        ("0", "on", "1"),
        ("0", "near", "1"),
        ("0", "in", "-1"),
        ("2", "in", "-1"),
    }


def test_glb_has_camera_colors_and_boxes_in_the_graph_frame(run_directory, tmp_path):
    nodes, read_attribute = parse_glb(export(run_directory, "glb", tmp_path / "m.glb").read_bytes())
    points, colors = read_attribute("POSITION", "<f4"), read_attribute("COLOR_0", "u1")
    box, expected_color = block_scene.BLOCKS["cabinet"]
    assert np.median(colors[box.contains(points), :3], axis=0) == pytest.approx(
        expected_color, abs=9
    )
    for item in load_graph(run_directory).objects:
        matrix = np.reshape(nodes[f"{item.label} {item.id}"]["matrix"], (4, 4)).T
        assert matrix @ (0.5, 0.5, 0.5, 1) == pytest.approx((*item.box.compute_corners()[7], 1))


def test_glb_in_utm_keeps_millimeters():
    points = np.array([[500_000.301, 5_400_000.702, 120.003], [500_020.1, 5_400_003.3, 121]])
    nodes, read_attribute = parse_glb(serialize_glb(Snapshot(GRAPH, points, np.array([0, -1]))))
    offset = nodes["points"]["matrix"][12:15]
    assert np.abs(read_attribute("POSITION", "<f4") + offset - points).max() < 1e-3


def test_nav2_map_follows_the_map_server_rules(run_directory, tmp_path):
    metadata = YAML(typ="safe").load(export(run_directory, "nav2", tmp_path / "map.yaml"))
    darkness = 1 - cv2.imread(str(tmp_path / metadata["image"]), cv2.IMREAD_UNCHANGED) / 255
    assert (metadata["negate"], metadata["mode"], metadata["origin"][2]) == (0, "trinary", 0)

    def get_state(*position):
        column, row = (
            np.subtract(position, metadata["origin"][:2]) / metadata["resolution"]
        ).astype(int)
        value = darkness[-1 - row, column]
        return value > metadata["occupied_thresh"], value < metadata["free_thresh"]

    assert [get_state(3, 2.7), get_state(3, 1.3), get_state(3, -0.6)] == [
        (True, False),
        (False, True),
        (False, False),
    ]


def test_mcap_has_the_graph_markers_points_and_map(run_directory, tmp_path):
    with export(run_directory, "mcap", tmp_path / "run.mcap").open("rb") as file:
        messages = {c.topic: (s, m) for s, c, m in make_reader(file).iter_messages()}
    assert set(messages) == {f"/scene_graph{name}" for name in ("", "/markers", "/points", "/map")}
    assert {schema.encoding for schema, _ in messages.values()} == {"ros2msg"}
    graph_text = messages["/scene_graph"][1].data[8:].rstrip(b"\0").decode()
    assert parse_graph_json(graph_text) == load_graph(run_directory)


@pytest.mark.parametrize("format_name", ["csv", "graphml", "mcap", "nav2"])
def test_empty_graph_exports(tmp_path, format_name):
    path = save_graph(tmp_path, replace(GRAPH, objects=(), relations=(), rooms=()))
    assert export(path, format_name, tmp_path / "empty.yaml").stat().st_size


@pytest.mark.parametrize(
    ("format_name", "filename", "cause"),
    [
        ("nav2", "settings.yaml", "a file of a saved run"),
        ("csv", "graph.json", "a file of a saved run"),
        ("nav2", "map.pgm", "its .yaml file"),
        ("csv", ".", "it is a directory"),
        ("csv", "graph.json/a.csv", "cannot write"),
    ],
)
def test_bad_destination_is_refused(run_directory, capsys, format_name, filename, cause):
    contents = {path: path.read_bytes() for path in run_directory.iterdir()}
    options = ["--format", format_name, "--out", str(run_directory / filename)]
    assert main(["export", str(run_directory), *options]) == 2
    assert cause in capsys.readouterr().err
    assert {path: path.read_bytes() for path in run_directory.iterdir()} == contents
