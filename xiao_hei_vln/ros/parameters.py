"""Declaration of the settings as ROS parameters."""

from pathlib import Path
from typing import Any

from rcl_interfaces.msg import FloatingPointRange, IntegerRange, ParameterDescriptor
from rclpy.node import Node

from xiao_hei_vln.config import (
    DEFAULT_PRESET,
    SETTING_FIELDS,
    Config,
    format_allowed_values,
    load_config,
)
from xiao_hei_vln.errors import UserError
from xiao_hei_vln.parameter_files import is_own_parameter
from xiao_hei_vln.sensors.bags import open_bag
from xiao_hei_vln.sensors.topics import apply_namespace, get_camera_info_topics, get_topic_roles

DYNAMIC_PARAMETERS = ("detector.vocabulary",)  # all others are read-only after startup
_NODE_PARAMETERS = {  # name: (default, description)
    "config": (DEFAULT_PRESET, "A preset's name or a YAML file."),
    "bag": ("", "A bag that will be played, from which the topics are resolved."),
    "autostart": (True, "Whether the node configures and activates itself."),
}


def declare_config(node: Node) -> Config:
    """Declare every setting as a parameter of `node`, and return the resulting configuration.

    The preset or file in the `config` parameter is overridden by the node's other parameters.
    Parameters outside the settings' groups are ignored. Raises `UserError` for an invalid setting
    or topic name.
    """
    overrides = {
        name: parameter.value
        for name, parameter in node.get_parameters_by_prefix("").items()
        if name in _NODE_PARAMETERS or is_own_parameter(name, SETTING_FIELDS)
    }
    for name in overrides:
        node.undeclare_parameter(name)
    for name, (default, description) in _NODE_PARAMETERS.items():
        if type(value := overrides.pop(name, default)) is not type(default):
            raise UserError(f"{name}={value!r}: input should be a {type(default).__name__}")
        descriptor = ParameterDescriptor(description=description, read_only=True)
        node.declare_parameter(name, value, descriptor, ignore_override=True)
    config = load_config(node.get_parameter("config").value, node.get_fully_qualified_name())
    config = config.with_overrides(overrides)
    if bag_path := node.get_parameter("bag").value:
        with open_bag(Path(bag_path).expanduser()) as bag:
            config = bag.resolve_topics(config)

    for name, value in config.to_flat_dict().items():
        # ROS cannot infer the parameter type of an empty list.
        value = "" if value == [] else value
        node.declare_parameter(name, value, _create_descriptor(name, value), ignore_override=True)
    return _apply_topic_remappings(node, apply_namespace(config))


def _create_descriptor(name: str, value: Any) -> ParameterDescriptor:
    field = SETTING_FIELDS[name]
    descriptor = ParameterDescriptor(
        description=field.description,
        additional_constraints=format_allowed_values(field),
        read_only=name not in DYNAMIC_PARAMETERS,
    )
    bounds = [
        getattr(constraint, key)
        for key in ("ge", "le")
        for constraint in field.metadata
        if hasattr(constraint, key)
    ]
    if len(bounds) == 2 and isinstance(value, float):
        minimum, maximum = map(float, bounds)
        descriptor.floating_point_range = [FloatingPointRange(from_value=minimum, to_value=maximum)]
    elif len(bounds) == 2:
        descriptor.integer_range = [IntegerRange(from_value=bounds[0], to_value=bounds[1], step=1)]
    return descriptor


def _apply_topic_remappings(node: Node, config: Config) -> Config:
    """Return `config` with the input topics resolved through `node`'s remappings.

    An image topic's resolved name determines its CameraInfo topic and whether it is rectified.
    """
    resolved_names = {}
    for name in get_topic_roles(config):
        try:
            resolved_names[name] = node.resolve_topic_name(name)
        except RuntimeError as error:
            raise UserError(f"{name!r} is not a valid topic name") from error
    overrides: dict[str, Any] = {
        "topics.image": [resolved_names[name] for name in config.topics.image],
        "topics.depth": [resolved_names.get(name, name) for name in config.topics.depth],
        "topics.scan": resolved_names.get(config.topics.scan, ""),
        "topics.odometry": resolved_names.get(config.topics.odometry, ""),
    }
    camera_info_topics = [
        name for name in get_camera_info_topics(config.topics).values() if name in resolved_names
    ]
    if any(
        resolved_names[name] != node.resolve_topic_name(name, only_expand=True)
        for name in camera_info_topics
    ):
        overrides["topics.camera_info"] = [resolved_names[name] for name in camera_info_topics]
    return config.with_overrides(overrides)
