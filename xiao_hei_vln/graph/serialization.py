"""Reads and writes `graph.json`, and loads a graph from it, an object list or a CSV table."""

import json
import math
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

from pydantic import TypeAdapter, ValidationError

from xiao_hei_vln.errors import UserError
from xiao_hei_vln.files import read_text
from xiao_hei_vln.graph.consistency import compute_objects_digest, update_derived_fields
from xiao_hei_vln.graph.model import SceneGraph
from xiao_hei_vln.graph.object_list import parse_objects
from xiao_hei_vln.graph.relations import compute_relations

FORMAT_VERSION = 1
DIGEST_KEY = "objects_digest"
MAX_OBJECT_COUNT = 1_000_000
MAX_JSON_LENGTH = 1000 * MAX_OBJECT_COUNT  # characters; a survey can have that many objects
_GRAPH_ADAPTER = TypeAdapter(SceneGraph)
_MULTILINE_KEYS = ("objects", "relations", "rooms", "events", "locations", "corrections")
_T = TypeVar("_T")


def serialize_graph(graph: SceneGraph) -> str:
    """Return `graph` as JSON with one line per object, relation and room, for readable diffs."""
    lines = []
    # `fallback` converts NumPy scalars.
    content = _GRAPH_ADAPTER.dump_python(graph, mode="json", fallback=float, warnings=False)
    for key, value in {
        "version": FORMAT_VERSION,
        **content,
        DIGEST_KEY: compute_objects_digest(graph),
    }.items():
        text = json.dumps(value, allow_nan=False)
        if key in _MULTILINE_KEYS and value:
            text = "[\n  " + ",\n  ".join(map(json.dumps, value)) + "]"
        lines.append(f'"{key}": {text}')
    return "{" + ",\n ".join(lines) + "}\n"


def build_json_schema() -> dict[str, Any]:
    """Return the JSON Schema of `graph.json`."""
    schema = _GRAPH_ADAPTER.json_schema()
    schema["properties"] = {"version": {"const": FORMAT_VERSION}, **schema["properties"]}
    schema["properties"][DIGEST_KEY] = {"type": "string"}
    schema["required"] = ["version", "frame_id", "objects", "relations"]
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **schema}


def load_graph(path: Path, *, with_relations: bool = True) -> SceneGraph:
    """Load a `graph.json`, a run directory, an object list or a CSV table.

    Without `with_relations`, it has none, which is faster. Raises UserError if it is invalid.
    """
    path = resolve_graph_path(path)
    text = read_graph_text(path)
    try:
        if with_relations:
            return parse_graph_json(text) if is_json(path, text) else parse_object_list(text)
        if is_json(path, text):
            return deserialize_graph(parse_json(text), with_relations=False)
        return validate_graph(SceneGraph(objects=parse_objects(text)))
    except UserError as error:
        raise UserError(f"{path}: {error}") from error


def read_graph_text(path: Path) -> str:
    """Return the text of `path`, with a higher limit on its length if it is a JSON file."""
    return read_text(path, MAX_JSON_LENGTH) if path.suffix == ".json" else read_text(path)


def resolve_graph_path(path: Path) -> Path:
    """Return the `graph.json` in `path` if that is a directory, and `path` otherwise."""
    return path / "graph.json" if path.is_dir() else path


def is_json(path: Path, text: str) -> bool:
    """Return whether the file at `path`, with the content `text`, is meant to be JSON."""
    return path.suffix == ".json" or text.lstrip().startswith("{")


def find_run_file(path: Path, file_name: str) -> Path | None:
    """Return the path of `file_name` in a run directory, or None if there is no such file.

    `path` is the run directory or its `graph.json`; any other file gives None.
    """
    file_path = path / file_name if path.is_dir() else path.with_name(file_name)
    return (
        file_path if (path.is_dir() or path.name == "graph.json") and file_path.exists() else None
    )


def parse_graph_json(text: str) -> SceneGraph:
    """Parse `graph.json` text. Raise UserError if it is invalid.

    The relations are computed anew if they are absent, or the objects have changed since the save.
    """
    graph = deserialize_graph(content := parse_json(text))
    is_current = graph.relations and content.get(DIGEST_KEY) == compute_objects_digest(graph)
    return graph if is_current else update_derived_fields(graph)


def parse_json(text: str) -> Any:
    """Return the parsed JSON `text`. Raise UserError if it is invalid."""
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise UserError(f"not valid JSON: {error}") from error


def deserialize_graph(content: object, *, with_relations: bool = True) -> SceneGraph:
    """Return the graph in the parsed `graph.json` `content`. Raise UserError if it is invalid."""
    if not isinstance(content, dict) or "objects" not in content:
        raise UserError("not a scene graph: expected a JSON object with the key `objects`")
    if content.get("version") != FORMAT_VERSION:
        raise UserError(
            f"unsupported format: version is {content.get('version')!r}; expected {FORMAT_VERSION}"
        )
    content = content if with_relations else content | {"relations": []}
    return validate_graph(validate_content(_GRAPH_ADAPTER, content))


def validate_content(adapter: TypeAdapter[_T], content: object) -> _T:
    """Return `content` converted by `adapter`. Raise UserError that names the invalid field."""
    try:
        return adapter.validate_python(content)
    except ValidationError as error:
        first_error = error.errors()[0]
        raise UserError(
            f"{'.'.join(map(str, first_error['loc']))}: {first_error['msg'].lower()}"
        ) from error


def parse_object_list(text: str) -> SceneGraph:
    """Parse an object list or a CSV table, and compute relations. Raise UserError if invalid."""
    graph = validate_graph(SceneGraph(objects=parse_objects(text)))
    return replace(graph, relations=compute_relations(graph.objects))


def validate_graph(graph: SceneGraph) -> SceneGraph:
    """Return `graph`. Raise UserError if its object count, ids or numeric values are invalid."""
    if len(graph.objects) > MAX_OBJECT_COUNT:
        raise UserError(
            f"the graph has {len(graph.objects)} objects; the limit is {MAX_OBJECT_COUNT}"
        )
    node_ids = set()
    for node in (*graph.objects, *(room.as_object for room in graph.rooms + graph.locations)):
        if node.id in node_ids:
            raise UserError(f"duplicate id {node.id}")
        node_ids.add(node.id)
        values = (*node.center, *node.size, node.yaw, node.score)
        if not (math.isfinite(sum(values)) and max(map(abs, values)) < 1e9):
            raise UserError(
                f"object {node.id} has a value out of range (not finite, or magnitude >= 1e9): "
                f"center={node.center}, size={node.size}, yaw={node.yaw}, score={node.score}"
            )
        if min(node.size) < 0:
            raise UserError(f"object {node.id} has a negative size: {node.size}")
    edges = [(relation.subject, relation.object) for relation in graph.relations]
    for subject_id, anchor_id in edges + [
        (object_id, room.id) for room in graph.rooms for object_id in room.objects
    ]:
        if not {subject_id, anchor_id} <= node_ids:
            raise UserError(
                f"the relation between ids {subject_id} and {anchor_id} refers to an undefined id"
            )
    return graph
