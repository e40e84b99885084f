"""Selection of this node's settings from a ROS parameter file."""

import re
from collections.abc import Collection, Iterator, Mapping
from typing import Any

from xiao_hei_vln.errors import UserError

NODE_NAME = "perception_node"
_SECTION_KEY = "ros__parameters"


def flatten_mapping(tree: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Yield (dotted name, value) for each leaf of the nested mapping `tree`."""
    for key, value in tree.items():
        if isinstance(value, Mapping):
            yield from flatten_mapping(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def is_own_parameter(name: str, setting_names: Collection[str]) -> bool:
    """Return whether the ROS parameter `name` is `config` or in a group of `setting_names`."""
    group, separator, _ = name.partition(".")
    return name == "config" or (
        bool(separator) and any(setting.startswith(f"{group}.") for setting in setting_names)
    )


def select_parameters(
    content: Mapping[str, Any], setting_names: Collection[str], node_name: str
) -> dict[str, Any]:
    """Return the settings in a file's `content` by dotted name, for the node `node_name`.

    Other nodes' sections and foreign parameters are ignored. Raises UserError if a name is given
    twice in a section, or if several sections have settings and none matches `node_name`.
    """
    sections: dict[str, dict[str, Any]] = {"": {}}  # by node pattern; "" is outside any section
    for name, value in flatten_mapping(content):
        prefix, separator, parameter = name.partition(_SECTION_KEY)
        if not separator:
            pattern, parameter = "", name
        else:
            pattern = "/" + "/".join(re.findall(r"[^./]+", prefix))
            if not is_own_parameter(parameter := parameter[1:], setting_names):
                continue
        if parameter in sections.setdefault(pattern, {}):
            raise UserError(f"the setting {parameter!r} is given twice, both dotted and nested")
        sections[pattern][parameter] = value

    settings = sections.pop("")
    settings.pop("use_sim_time", None)
    shared_patterns = [pattern for pattern in sections if not pattern.strip("/*")]
    patterns = [
        pattern
        for pattern, section in sections.items()
        if pattern not in shared_patterns
        and (pattern.endswith(f"/{NODE_NAME}") or not section.keys().isdisjoint(setting_names))
    ]
    if matching_patterns := [pattern for pattern in patterns if _match_node(pattern, node_name)]:
        patterns = matching_patterns
    elif len(patterns) > 1:
        raise UserError(
            f"the parameter file has settings for {' and '.join(patterns)}; keep one section"
            + (f", or add one for {node_name}" if node_name else "")
        )
    for pattern in (*shared_patterns, *patterns):
        settings |= sections[pattern]
    return settings


def _match_node(pattern: str, node_name: str) -> bool:
    """Match as ROS does: `*` is one component of a name, and `**` any number."""
    expression = re.escape(pattern).replace(r"/\*\*", "(/[^/]+)*").replace(r"\*", "[^/]+")
    return bool(node_name and re.fullmatch(expression, node_name))
