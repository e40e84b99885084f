"""The launch file, run by an interpreter that has only the standard library and mocks of ROS."""

import json
import subprocess
import sys
from pathlib import Path

from xiao_hei_vln.config import Config

LAUNCH_FILE_PATH = Path(__file__).parent.parent / "launch" / "perception.launch.py"
SCRIPT = """import json, runpy, sys
from unittest.mock import MagicMock
for name in (
    "launch launch.actions launch.conditions launch.event_handlers launch.substitutions "
    "launch_ros launch_ros.actions launch_ros.parameter_descriptions"
).split():
    sys.modules[name] = MagicMock()
modules = sys.modules
modules["launch.substitutions"].LaunchConfiguration = lambda name: MagicMock(
    perform=lambda context: context[name]
)
modules["launch_ros.parameter_descriptions"].ParameterValue = lambda value, value_type: value
modules["launch_ros.actions"].Node = dict
launch_file = runpy.run_path(sys.argv[1])
launch_file["generate_launch_description"]()
context = {name: entry[0] for name, entry in launch_file["LAUNCH_ARGUMENTS"].items()}
context.update(argument.split(":=") for argument in sys.argv[2:])
print(json.dumps(launch_file["create_actions"](context)[1:], default=str))
"""


def run_launch_file(*arguments):
    command = [sys.executable, "-I", "-S", "-c", SCRIPT, LAUNCH_FILE_PATH, *arguments]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def test_launch_arguments_become_valid_settings_without_dependencies():
    arguments = (
        "detector:=owl-vit answers:=true resume:=latest output_directory:=2027 respawn:=true"
    )
    result = run_launch_file(*arguments.split(), "input_namespace:=r1", "frame:=odom")
    assert result.returncode == 0, result.stderr
    node, rviz = json.loads(result.stdout)
    assert ["/scene_graph/path", "scene_graph/path"] in rviz["remappings"]
    assert (node["respawn"], node["on_exit"]) == (True, None)
    settings = {name: value for name, value in node["parameters"][0].items() if "." in name}
    config = Config().with_overrides(settings)
    assert (config.detector.name, config.challenge.answers) == ("owl-vit", True)
    assert (config.map.resume, config.output.directory) == ("latest", "2027")
    assert (config.topics.namespace, config.map.frame) == ("r1", "odom")


def test_ros1_bag_is_refused_with_a_remedy():
    assert "rosbags-convert" in run_launch_file("bag:=old.bag").stderr
