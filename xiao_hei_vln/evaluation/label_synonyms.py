"""Label comparison in evaluation: the built-in synonym table, label maps and class filters."""

import csv
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import cache
from pathlib import Path

from xiao_hei_vln.errors import UserError
from xiao_hei_vln.files import read_text
from xiao_hei_vln.graph.model import SceneObject
from xiao_hei_vln.graph.noun_resolution import singularize_noun
from xiao_hei_vln.graph.object_list import normalize_label

# Each line lists labels that data sets use for the same class. The first is the canonical label.
_SYNONYM_TABLE = """
sofa, couch, angled sofa
chair, armchair, office chair, dining chair, dressing chair, manager chair, fotel
stool, bar stool, bar chair
table, dining table, coffee table, tea table, side table, round table, conference table, desk
nightstand, night stand, bedside table
cabinet, cupboard, sideboard, dresser, drawers, kitchen cabinet, file cabinet, tv cabinet, tv stand
bookcase, bookshelf
shelf, shelves, wall shelf
lamp, floor lamp, standing lamp, table lamp, desk lamp, desk light
ceiling lamp, ceiling light, chandelier
focus light, spot light
picture, painting, poster, drawing, canvas, calligraphy painting
carpet, rug
curtain, curtains
window, windows
pillow, pillows, cushion, sofa cushion, sofa pillows
blanket, quilt
potted plant, plant, potted bamboo, potted cactus
flowers, flower
book, books
cup, coffee cup, paper cup, mug
bottle, wine bottle, beer bottle, water bottle
bowl, bowl of apples
plate, dish
candle holder, candlestick, pyramid candle holder, ball candle holder
tv, television
monitor, computer monitor
mouse, computer mouse
tv remote, remote
refrigerator, fridge, refridgerator
stove, cooker, oven
trash can, trash bin, trashcan
light switch, switch
shoes, slipper, boot
bicycle, cyclist
"""
_SYNONYM_GROUPS = [line.split(", ") for line in _SYNONYM_TABLE.strip().splitlines()]
_CANONICAL_BY_LABEL = {label: group[0] for group in _SYNONYM_GROUPS for label in group}
UNSCORED_LABELS = frozenset({"unknown", "wall", "floor", "ceiling"})


def canonicalize_label(label: str) -> str:
    """Return the canonical synonym of `label`, or the normalized `label` if it has none."""
    return _look_up_label(_CANONICAL_BY_LABEL, label)


def is_scored(label: str) -> bool:
    """Return whether `label` counts in the metrics: walls, floors, ceilings and unknowns do not."""
    label = normalize_label(label)
    return singularize_noun(label) not in UNSCORED_LABELS and not label.endswith(" walls")


class LabelRules:
    """Decides which labels are the same class, and which classes are scored.

    `label_map` is applied first, then the built-in synonyms if `use_synonyms`. A plural is the same
    class as its singular. `excluded_labels` and `included_labels` (None: all) select whole classes.
    """

    def __init__(
        self,
        label_map: Mapping[str, str] | None = None,
        excluded_labels: Iterable[str] = (),
        included_labels: Iterable[str] | None = None,
        use_synonyms: bool = True,
    ) -> None:
        self._label_map, self._use_synonyms = label_map or {}, use_synonyms
        self.get_class_name = cache(self._get_class_name)
        self.get_class_key = cache(self._get_class_key)
        self._excluded_keys = set(map(self.get_class_key, excluded_labels))
        self._included_keys = (
            None if included_labels is None else set(map(self.get_class_key, included_labels))
        )

    def is_selected(self, label: str) -> bool:
        """Return whether the class of `label` passes `excluded_labels` and `included_labels`."""
        key = self.get_class_key(label)
        return key not in self._excluded_keys and (
            self._included_keys is None or key in self._included_keys
        )

    def relabel_objects(self, objects: Iterable[SceneObject]) -> list[SceneObject]:
        """Return the selected `objects`, with their labels replaced through `label_map`."""
        return [
            replace(scene_object, label=_look_up_label(self._label_map, scene_object.label))
            for scene_object in objects
            if self.is_selected(scene_object.label)
        ]

    def _get_class_name(self, label: str) -> str:
        """Return the name under which `label` is reported."""
        label = _look_up_label(self._label_map, label)
        return canonicalize_label(label) if self._use_synonyms else label

    def _get_class_key(self, label: str) -> str:
        """Return a key that is equal for exactly the labels of one class."""
        return singularize_noun(self.get_class_name(label))


def load_label_map(path: Path) -> dict[str, str]:
    """Read comma-separated groups, one a line, and map each label to the first of its group.

    Raises UserError if a label is in two groups, or if no line has two labels.
    """
    label_map: dict[str, str] = {}
    for line_number, line in enumerate(read_text(path).splitlines(), 1):
        if line.lstrip().startswith("#"):
            continue
        try:
            cells = next(csv.reader([line], skipinitialspace=True))
        except csv.Error as error:
            raise UserError(f"{path}: line {line_number}: {error}") from error
        group = [label for label in map(normalize_label, cells) if label]
        for label in group:
            if label_map.setdefault(label, group[0]) != group[0]:
                raise UserError(
                    f"{path}: line {line_number}: {label!r} is already in the group of "
                    f"{label_map[label]!r}"
                )
    if all(label == first_label for label, first_label in label_map.items()):
        raise UserError(f"{path}: expected comma-separated groups, such as `sofa, couch`")
    return label_map


def _look_up_label(label_map: Mapping[str, str], label: str) -> str:
    """Return the entry for `label` or else for its singular; the normalized `label` if none."""
    label = normalize_label(label)
    return label_map.get(label) or label_map.get(singularize_noun(label), label)
