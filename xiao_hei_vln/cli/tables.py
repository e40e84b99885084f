"""Plain-text tables."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from xiao_hei_vln.graph.model import SceneObject


def print_table(headers: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print `rows` under `headers` in left-aligned columns."""
    cells = [[_replace_unprintable(str(cell)) for cell in row] for row in (headers, *rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        print("  ".join(map(str.ljust, row, widths)).rstrip())


def print_objects(objects: Iterable["SceneObject"]) -> None:
    """Print a table with one row per scene object."""

    def format_row(scene_object: "SceneObject") -> tuple[object, ...]:
        center = " ".join(f"{value:6.2f}" for value in scene_object.center)
        size = " x ".join(f"{value:.2f}" for value in scene_object.size)
        return (
            scene_object.id,
            scene_object.label,
            scene_object.color or "",
            f"{scene_object.score:.2f}",
            scene_object.views,
            center,
            size,
        )

    print_table(
        ("id", "label", "colour", "score", "views", "centre (m)", "size (m)"),
        map(format_row, objects),
    )


def _replace_unprintable(text: str) -> str:
    return "".join(character if character.isprintable() else "?" for character in text)
