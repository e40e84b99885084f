"""Launch the node and optional bag playback and RViz.

Usage: ros2 launch xiao_hei_vln perception.launch.py

The system's Python reads this file, so it imports only the standard library and ROS's packages.
"""

import posixpath
import re
from pathlib import Path

from launch import LaunchDescription
from launch.actions import (
    DeclareLaunchArgument,
    ExecuteProcess,
    OpaqueFunction,
    RegisterEventHandler,
    Shutdown,
)
from launch.conditions import IfCondition
from launch.event_handlers import OnProcessIO
from launch.substitutions import LaunchConfiguration
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

RVIZ_CONFIG_PATH = Path(__file__).parent.parent / "rviz" / "scene_graph.rviz"
LAUNCH_ARGUMENTS = {
    "config": ("default", "A preset's name or a YAML file."),
    "detector": ("", "yolo-world, owl-vit or detr. Empty: use the config's value."),
    "bag": ("", "A ROS 2 bag to play once the models have loaded."),
    "start": ("0", "Seconds of the bag to skip."),
    "show": ("", "A saved run or graph to publish, instead of running the perception node."),
    "namespace": ("", "Namespace of the node and its outputs, so that several nodes can run."),
    "input_namespace": ("", "Namespace of the robot's sensor and TF topics."),
    "frame": ("", "Fixed frame of the outputs and of RViz. Empty: use the config's value."),
    "resume": ("", "A saved map to resume, or `latest`."),
    "output_directory": ("", "Parent of the run directories. Empty: use the config's value."),
    "answers": ("", "Whether to answer the challenge's questions. Empty: use the config's value."),
    "autostart": ("true", "Whether the node activates itself, without a lifecycle manager."),
    "respawn": ("false", "Whether to restart the node when it exits."),
    "rviz": ("false", "Whether to start RViz."),
    "use_sim_time": ("", "Whether to follow /clock. Empty: only with a bag."),
}
PARAMETER_BY_ARGUMENT = {
    "config": "config",
    "bag": "bag",
    "detector": "detector.name",
    "input_namespace": "topics.namespace",
    "frame": "map.frame",
    "resume": "map.resume",
    "output_directory": "output.directory",
    "answers": "challenge.answers",
}


def parse_boolean(name, text):
    """Return the boolean value of the launch argument `name`. Raises ValueError if it has none."""
    if text.lower() not in ("true", "1", "false", "0"):
        raise ValueError(f"{name}:={text} must be true or false")
    return text.lower() in ("true", "1")


def create_actions(context):
    """Return the actions for the node, RViz and bag playback, given the arguments in `context`."""
    arguments = {name: LaunchConfiguration(name).perform(context) for name in LAUNCH_ARGUMENTS}
    bag_path = Path(arguments["bag"]).expanduser()
    if bag_path.suffix in (".bag", ".active"):
        raise ValueError(
            f"`ros2 bag play` cannot open the ROS 1 bag {bag_path}: use `xiao-hei replay`, or "
            f"convert it with `rosbags-convert --src {bag_path} --dst DIRECTORY`"
        )
    use_sim_time = arguments["use_sim_time"] or str(bool(arguments["bag"]))
    clock_parameters = {"use_sim_time": parse_boolean("use_sim_time", use_sim_time)}
    # The node converts each string to its setting's type.
    node_parameters = {
        parameter: ParameterValue(arguments[name], value_type=str)
        for name, parameter in PARAMETER_BY_ARGUMENT.items()
        if arguments[name]
    }
    node_parameters |= clock_parameters
    node_parameters["autostart"] = parse_boolean("autostart", arguments["autostart"])
    respawn = parse_boolean("respawn", arguments["respawn"])

    node = Node(
        package="xiao_hei_vln",
        executable="xiao-hei" if arguments["show"] else "perception_node",
        arguments=["show", arguments["show"]] if arguments["show"] else [],
        namespace=arguments["namespace"] or None,
        parameters=[clock_parameters if arguments["show"] else node_parameters],
        output="screen",
        respawn=respawn,
        respawn_delay=2.0,
        on_exit=None if respawn else Shutdown(),
    )
    rviz_topics = sorted(set(re.findall(r"/scene_graph/\w+", RVIZ_CONFIG_PATH.read_text())))
    rviz = Node(
        package="rviz2",
        executable="rviz2",
        arguments=["-d", str(RVIZ_CONFIG_PATH), "-f", arguments["frame"] or "map"],
        namespace=arguments["namespace"] or None,
        remappings=[(topic, topic.lstrip("/")) for topic in rviz_topics],
        parameters=[clock_parameters],
        condition=IfCondition(arguments["rviz"]),
    )
    play_command = ["ros2", "bag", "play", str(bag_path), "--delay", "2"]
    commands = [[*play_command, "--clock", "--start-offset", arguments["start"]]]
    # --start-offset also skips the static transforms.
    if float(arguments["start"]):
        static_topics = {
            "/tf_static",
            posixpath.join("/", arguments["input_namespace"], "tf_static"),
        }
        commands.append([*play_command, "--topics", *sorted(static_topics)])
    players = [ExecuteProcess(cmd=command, output="screen") for command in commands]

    def start_players_when_ready(event):
        if not (arguments["bag"] and b"ready, with" in event.text):
            return None
        return [players.pop() for _ in list(players)]  # only once, even if the node respawns

    output_handler = OnProcessIO(
        target_action=node, on_stdout=start_players_when_ready, on_stderr=start_players_when_ready
    )
    return [RegisterEventHandler(output_handler), node, rviz]


def generate_launch_description():
    """Return the launch description: the argument declarations and `create_actions`."""
    declarations = [
        DeclareLaunchArgument(name, default_value=default, description=description)
        for name, (default, description) in LAUNCH_ARGUMENTS.items()
    ]
    return LaunchDescription([*declarations, OpaqueFunction(function=create_actions)])
