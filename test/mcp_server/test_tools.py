"""`xiao-hei mcp`, through the SDK's own client."""

import asyncio
import base64
import io
import json
import math
import os
import sys
from dataclasses import replace

import pytest
from mcp import Client, StdioServerParameters
from PIL import Image

from support.object_factories import make_scene_objects
from support.saved_runs import save_graph, unpack_released_run
from xiao_hei_vln.errors import UserError
from xiao_hei_vln.graph.model import Event, SceneGraph
from xiao_hei_vln.mcp_server.scene_source import SceneSource
from xiao_hei_vln.mcp_server.server import create_server


def test_client_lists_and_calls_every_tool_over_stdio(tmp_path):
    contents = {path: path.read_bytes() for path in unpack_released_run(tmp_path).iterdir()}
    command = ["-m", "xiao_hei_vln", "mcp", str(tmp_path)]
    parameters = StdioServerParameters(command=sys.executable, args=command, env=dict(os.environ))

    async def run_session():
        async with Client(parameters) as client:
            called_names = set()

            async def call_tool(name, **arguments):
                called_names.add(name)
                result = await client.call_tool(name, arguments)
                assert not result.is_error, result.content
                return result.structured_content or result.content

            (room,) = (await call_tool("list_rooms"))["items"]
            objects = (await call_tool("list_objects", room=room["id"]))["items"]
            assert len(objects) == room["object_count"] > 2
            (box,) = (await call_tool("find_objects", question="the box on the cabinet"))["items"]
            text, crop = await call_tool("describe_object", object_id=box["id"])
            assert json.loads(text.text)["color"] == "green"
            assert Image.open(io.BytesIO(base64.b64decode(crop.data))).format == "JPEG"
            relations = (await call_tool("list_relations", object_id=box["id"]))["items"]
            assert ("on", "cabinet") in [(r["predicate"], r["object_label"]) for r in relations]
            route = await call_tool("plan_route", goals=[{"ids": [box["id"]]}], start=[0.7, 0.7])
            assert (route["status"], route["items"][0]) == ("planned", [0.7, 0.7])
            assert math.dist(route["items"][-1], box["center"][:2]) < 1.3
            assert (await call_tool("list_changes"))["total"] == 0
            assert (await call_tool("list_events"))["total"] == 0
            tools = (await client.list_tools()).tools
            assert {tool.name for tool in tools if tool.annotations.read_only_hint} == called_names
            assert len(tools) == len(called_names)

    asyncio.run(run_session())
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == contents


def test_server_follows_saves_pages_replies_and_reports_errors(tmp_path):
    graph = SceneGraph(objects=make_scene_objects(*[("chair", (3 * i, 0, 0)) for i in range(60)]))

    async def run_session():
        async with Client(create_server(SceneSource(tmp_path))) as client:

            async def get_error(name, **arguments):
                result = await client.call_tool(name, arguments)
                assert result.is_error
                return result.content[0].text

            assert "no saved graph" in await get_error("list_objects")
            save_graph(tmp_path / "first", graph)
            pages, offset = [], 0
            while offset is not None:
                page = (
                    await client.call_tool("list_objects", {"offset": offset})
                ).structured_content
                pages.append([item["id"] for item in page["items"]])
                offset = page["next_offset"]
            assert pages == [list(range(25)), list(range(25, 50)), list(range(50, 60))]
            for removed_count in (1, 2):  # a new run, and then another save of it
                save_graph(
                    tmp_path / "second", replace(graph, objects=graph.objects[removed_count:])
                )
                changes = (await client.call_tool("list_changes")).structured_content["items"]
                assert {(item["change"], item["before"]["id"]) for item in changes} == {
                    ("removed", index) for index in range(removed_count)
                }
            assert "no object or room with id 0" in await get_error("describe_object", object_id=0)
            assert "needs a `start`" in await get_error("plan_route", goals=[{"ids": [5]}])
            assert "limit" in await get_error("list_objects", limit=10_000)

    asyncio.run(run_session())


def test_missing_graph_is_refused_at_start(tmp_path):
    with pytest.raises(UserError, match="no saved graph"):
        SceneSource(tmp_path / "missing")


def test_edits_need_option_and_events_are_listed(tmp_path):
    events = (
        Event(5, "appeared", 0, "chair", None, (0, 0, 0)),
        Event(9, "removed", 7, "cup", (1, 0, 0)),
    )
    save_graph(
        tmp_path, SceneGraph(objects=make_scene_objects(("chair", (0, 0, 0))), events=events)
    )

    async def run_session():
        edit = {"action": "rename", "ids": [0], "name": "throne"}
        async with Client(create_server(SceneSource(tmp_path))) as client:
            assert (await client.call_tool("edit_scene", edit)).is_error
        async with Client(create_server(SceneSource(tmp_path), allow_edits=True)) as client:
            assert not (await client.call_tool("edit_scene", edit)).is_error
            for arguments, expected in (
                ({}, ["cup", "throne"]),
                ({"since": 6}, ["cup"]),
                ({"object_id": 0}, ["throne"]),
            ):
                page = (await client.call_tool("list_events", arguments)).structured_content
                assert [item["label"] for item in page["items"]] == expected
            error = await client.call_tool("edit_scene", {"action": "merge", "ids": [0]})
            assert "expected: merge ID ID" in error.content[0].text

    asyncio.run(run_session())
