"""Size-limited text and YAML reading, and atomic file writing."""

import math
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import yaml

from xiao_hei_vln.errors import UserError

DATA_DIRECTORY = Path(__file__).parent / "data"
MAX_TEXT_LENGTH = 32_000_000  # characters per file
MAX_YAML_VALUE_COUNT = 200_000  # per YAML file, after alias expansion
MAX_YAML_DEPTH = 20


def read_text(path: Path, max_length: int = MAX_TEXT_LENGTH) -> str:
    """Return the UTF-8 text of `path`, without a byte order mark.

    Raises UserError if the file is unreadable, not UTF-8 or longer than `max_length` characters.
    """
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(max_length + 1)
    except OSError as error:
        raise UserError(f"cannot read {path}: {error.strerror}") from error
    except UnicodeError as error:
        raise UserError(f"cannot read {path}: the content is not UTF-8 text") from error
    if len(text) > max_length:
        raise UserError(
            f"cannot read {path}: length is over the limit of {max_length:,} characters"
        )
    return text


def parse_yaml(text: str, source: object, *, keep_strings: bool = False) -> Any:
    """Return the parsed YAML `text`. `source` identifies the input in error messages.

    With `keep_strings`, no scalar but null is converted; the caller's schema gives the types.
    Raises UserError for invalid syntax, a duplicate key, or excess value count or depth.
    """
    try:
        _check_yaml_limits(text, source)
        loader = _StringScalarLoader if keep_strings else _UniqueKeyLoader
        documents = [document for document in yaml.load_all(text, loader) if document is not None]
        if len(documents) > 1:
            raise ValueError(f"expected one document, got {len(documents)}")
        return documents[0] if documents else None
    except (yaml.YAMLError, ValueError) as error:  # ValueError: e.g. the date 2027-13-01
        raise UserError(f"{source} is not valid YAML: {' '.join(str(error).split())}") from error


class _UniqueKeyLoader(yaml.CSafeLoader):
    """Rejects duplicate keys. Uses libyaml, which unlike pure PyYAML accepts tab separators."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        """Raise ValueError for a duplicate key, which would silently overwrite the first value."""
        seen_keys = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen_keys:
                    raise ValueError(f"line {key.start_mark.line + 1} repeats {key.value!r}")
                seen_keys.add(key.value)
        return super().construct_mapping(node, deep)


class _StringScalarLoader(_UniqueKeyLoader):
    """Disables YAML 1.1's implicit types, by which `030` is 24 and `no` is false."""


_StringScalarLoader.yaml_implicit_resolvers = {
    first_character: [entry for entry in resolvers if entry[0].endswith((":null", ":merge"))]
    for first_character, resolvers in _UniqueKeyLoader.yaml_implicit_resolvers.items()
}


def _check_yaml_limits(text: str, source: object) -> None:
    """Raise UserError if `text` exceeds `MAX_YAML_VALUE_COUNT` or `MAX_YAML_DEPTH`.

    Runs on parser events, before construction: aliases can expand a small file exponentially, and
    deep nesting overflows the stack.
    """
    # The count of an open collection is infinite, so that a recursive alias is rejected.
    count_by_anchor: dict[str | None, float] = {}
    open_collections: list[tuple[str | None, float]] = []
    value_count = 0.0
    for event in yaml.parse(text, _UniqueKeyLoader):
        if isinstance(event, yaml.CollectionStartEvent):
            open_collections.append((event.anchor, value_count))
            count_by_anchor[event.anchor] = math.inf
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, start_count = open_collections.pop()
            count_by_anchor[anchor] = value_count - start_count
        value_count += (
            count_by_anchor.get(event.anchor, 1) if isinstance(event, yaml.AliasEvent) else 1
        )
        if value_count > MAX_YAML_VALUE_COUNT or len(open_collections) > MAX_YAML_DEPTH:
            raise UserError(
                f"{source} is over the limit of {MAX_YAML_VALUE_COUNT:,} values "
                f"or {MAX_YAML_DEPTH} nesting levels"
            )


def read_yaml_mapping(path: Path, *, keep_strings: bool = False) -> dict[Any, Any]:
    """Return the top-level mapping of the YAML file `path`; an empty file gives `{}`.

    `keep_strings` is as for `parse_yaml`.
    Raises UserError if the file is unreadable, invalid or not a mapping.
    """
    content = parse_yaml(read_text(path), path, keep_strings=keep_strings) or {}
    if not isinstance(content, dict):
        raise UserError(
            f"{path} must contain a mapping of `name: value` entries, got {type(content).__name__}"
        )
    return content


@contextmanager
def write_atomically(path: Path) -> Iterator[Path]:
    """Yield a temporary path that is synced and renamed to `path` only if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary_path = path.with_name(f".{os.getpid()}.{path.name}")
    try:
        yield temporary_path
        with temporary_path.open("rb") as file:
            os.fsync(file.fileno())
        temporary_path.replace(path)
    finally:
        temporary_path.unlink(missing_ok=True)
