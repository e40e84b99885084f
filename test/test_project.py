"""Tests of the project's structure: import layers, generated docs and packaging."""

import ast
import os
import re
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

REPOSITORY_ROOT = Path(__file__).parent.parent
LAYERS = """numba_cache __init__ errors files parameter_files config
geometry records vocabulary sensors vision localization mapping
tracking objects navigation graph history persistence asking challenge pipeline evaluation
report survey inspection export api mcp_server ros cli __main__""".split()
FORBIDDEN_IMPORTS = {
    **{layer: {"vision"} for layer in ("localization", "mapping", "tracking", "navigation")},
    "graph": {"vision", "mapping", "tracking"},
}


def test_imports_follow_layer_order_and_only_ros_imports_rclpy():
    for path in (REPOSITORY_ROOT / "xiao_hei_vln").rglob("*.py"):
        layer = path.relative_to(REPOSITORY_ROOT).parts[1].removesuffix(".py")
        for node in ast.walk(ast.parse(path.read_text())):
            if not isinstance(node, ast.Import | ast.ImportFrom):
                continue
            names = [alias.name for alias in node.names]
            for name in [node.module] if isinstance(node, ast.ImportFrom) else names:
                top_package, imported_layer, *_ = f"{name}.".split(".")
                assert top_package != "rclpy" or layer == "ros", path
                if top_package == "xiao_hei_vln" and imported_layer:
                    assert LAYERS.index(imported_layer) <= LAYERS.index(layer), (path, name)
                    assert imported_layer not in FORBIDDEN_IMPORTS.get(layer, ()), (path, name)


def test_generated_docs_are_current():
    render_pages = runpy.run_path(REPOSITORY_ROOT / "scripts" / "generate_docs.py")["render_pages"]
    for name, text in render_pages().items():
        assert (REPOSITORY_ROOT / "docs" / name).read_text() == text, "run `make docs`"


@pytest.fixture
def source_directory(tmp_path):
    """A copy of the repository without hidden files and build outputs."""
    ignore_filter = shutil.ignore_patterns(
        ".*", "out", "build", "install", "log", "*.egg-info", "__pyc*"
    )
    return shutil.copytree(
        REPOSITORY_ROOT, tmp_path / "src" / "xiao_hei_vln", symlinks=True, ignore=ignore_filter
    )


def run_command(*command, **options):
    """Run `command`, assert that its exit status is 0, and return its stdout."""
    result = subprocess.run(command, capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def test_installed_wheel_loads_package_data_without_source_tree(source_directory, tmp_path):
    site_directory = tmp_path / "site"
    run_command(
        sys.executable,
        "-m",
        "pip",
        "install",
        "--no-deps",
        "--target",
        site_directory,
        source_directory,
    )
    shutil.rmtree(source_directory)
    script = """
from xiao_hei_vln import __version__, config, files
from xiao_hei_vln.report.html_report import render_report_page
from xiao_hei_vln.graph.snapshot import Snapshot
from xiao_hei_vln.vocabulary.classes import load_vocabulary
assert '"main": "data:text/javascript' in render_report_page(Snapshot(), "")
print(files.DATA_DIRECTORY, __version__, config.load_config("challenge_robot").camera.model)
print("sofa" in load_vocabulary().class_by_label)
print((files.DATA_DIRECTORY / "demo.mcap").stat().st_size < 8e6)
"""
    output_fields = run_command(sys.executable, "-c", script, cwd=site_directory).split()
    version = re.search("<version>(.*)<", (REPOSITORY_ROOT / "package.xml").read_text())[1]
    assert output_fields == [
        str(site_directory / "xiao_hei_vln/data"),
        version,
        "panorama",
        "True",
        "True",
    ]
    assert (site_directory / f"xiao_hei_vln-{version}.dist-info").is_dir()


def test_colcon_installs_executables_and_launch_files(source_directory, tmp_path):
    run_command(sys.executable, "-m", "colcon", "build", cwd=tmp_path)
    prefix = tmp_path / "install" / "xiao_hei_vln"
    for name in (
        "ament_index/resource_index/packages/xiao_hei_vln",
        "xiao_hei_vln/launch/perception.launch.py",
        "xiao_hei_vln/config/challenge_robot.yaml",
        "xiao_hei_vln/rviz/scene_graph.rviz",
    ):
        assert (prefix / "share" / name).is_file(), name
    site_directory = next(prefix.rglob("*.egg-info")).parent
    executable_directory, env = (
        prefix / "lib" / "xiao_hei_vln",
        os.environ | {"PYTHONPATH": str(site_directory)},
    )
    assert "--ros-args" in run_command(executable_directory / "perception_node", "--help", env=env)
    # The query command requires the pip dependencies and the installed vocabulary file.
    query_arguments = ("query", REPOSITORY_ROOT / "test/graph/graph_v1.json", "the cupboard")
    assert "cabinet" in run_command(executable_directory / "xiao-hei", *query_arguments, env=env)
