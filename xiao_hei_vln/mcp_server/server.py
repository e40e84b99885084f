"""Registers the tools with the MCP SDK's server."""

import functools
import inspect
from collections.abc import Callable
from typing import Any

from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations

from xiao_hei_vln import __version__
from xiao_hei_vln.errors import UserError
from xiao_hei_vln.mcp_server.scene_source import SceneSource
from xiao_hei_vln.mcp_server.tools import EditTools, SceneTools

INSTRUCTIONS = (
    "A robot's 3D scene graph. Lengths are meters and angles radians, with z up. A size is length, "
    "width and height; an approach pose is x, y and yaw. Labels can be wrong."
)


def create_server(source: SceneSource, *, allow_edits: bool = False) -> MCPServer:
    """Return a server with the tools of `SceneTools`, and of `EditTools` if `allow_edits`."""
    server = MCPServer("xiao-hei", instructions=INSTRUCTIONS, version=__version__)
    for tools in [SceneTools(source), *[EditTools(source)] * allow_edits]:
        is_read_only = isinstance(tools, SceneTools)
        for name, method in inspect.getmembers(tools, inspect.ismethod):
            if not name.startswith("_"):
                server.add_tool(
                    _forward_user_errors(method),
                    annotations=ToolAnnotations(read_only_hint=is_read_only, open_world_hint=False),
                    structured_output=name != "describe_object",  # which returns an image
                )
    return server


def _forward_user_errors(tool: Callable[..., Any]) -> Callable[..., Any]:
    """Raise a UserError as a ToolError, the only exception whose message reaches the agent."""

    @functools.wraps(tool)
    def call_tool(**arguments: Any) -> Any:
        try:
            return tool(**arguments)
        except UserError as error:
            raise ToolError(str(error)) from error

    return call_tool
