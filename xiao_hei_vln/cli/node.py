"""Run the live ROS 2 node. Settings follow --ros-args, as in: -p detector.name:=owl-vit."""

import argparse
import importlib.util
import os

from xiao_hei_vln.errors import UserError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Set the usage text of `node`, which takes only ROS arguments."""
    parser.usage = "%(prog)s [--ros-args ...]"


def require_ros() -> None:
    """Raise UserError if rclpy is not installed."""
    if importlib.util.find_spec("rclpy") is None:
        raise UserError(
            "this command needs ROS 2 (rclpy): source your ROS installation's setup.bash"
        )


def run(arguments: argparse.Namespace) -> None:
    """Run the perception node until shutdown."""
    require_ros()
    from xiao_hei_vln.ros.process import run_node

    if not run_node(arguments.ros_args):
        # The output is saved. A running inference cannot be interrupted, and interpreter shutdown
        # is unsafe while it runs.
        os._exit(0)
