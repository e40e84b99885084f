"""Assembles objects in overlapping square windows, so no machine holds every column.

A worker builds the objects that lie wholly inside its window. It returns the columns of the others,
which the caller merges across windows, so no boundary splits or duplicates an object.
"""

import itertools
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from xiao_hei_vln.geometry.arrays import Bools, Floats
from xiao_hei_vln.survey.block_store import FileSegment, concatenate_rows
from xiao_hei_vln.survey.las_reader import StructuredArray
from xiao_hei_vln.survey.object_assembly import (
    SurveyObject,
    assign_tree_seeds,
    build_objects,
    label_columns,
)
from xiao_hei_vln.survey.point_classes import PointClass
from xiao_hei_vln.survey.stem_classification import StemMeasurement
from xiao_hei_vln.survey.task_execution import TaskMapper
from xiao_hei_vln.survey.tile_processing import COLUMN_DTYPE, COLUMN_WIDTHS_M

WINDOW_SIZE_M, WINDOW_MARGIN_M = 256, 32  # the margin exceeds the radius of a crown


@dataclass(frozen=True, eq=False)
class TileColumns:
    """Locates one tile's columns in the scratch directory, and in the survey."""

    bounds: Floats  # the tile's minimum and maximum corners (2 x 2), in survey coordinates
    segment: FileSegment
    first_index: int  # among the survey's columns
    stem_by_column: dict[int, StemMeasurement]  # keyed by that index

    def read_columns(self, lower: Floats, upper: Floats) -> StructuredArray:
        """Return the columns with `lower` <= xy < `upper`, with their `index` set."""
        columns = self.segment.read_rows(COLUMN_DTYPE)
        columns["index"] = self.first_index + np.arange(len(columns))
        return columns.compress(_is_within(columns, lower, upper))


def assemble_objects(
    tiles: Sequence[TileColumns], map_tasks: TaskMapper, *, split_trees: bool
) -> list[SurveyObject]:
    """Return the objects of `tiles`, with ids from 1 in order of class and position."""
    tiles_by_window = defaultdict(list)
    for tile in tiles:
        for window in _list_windows(tile.bounds, WINDOW_MARGIN_M):
            tiles_by_window[window].append(tile)
    windows = sorted({window for tile in tiles for window in _list_windows(tile.bounds, 0)})
    results = map_tasks(
        _assemble_window,
        [(np.array(w) * WINDOW_SIZE_M, tiles_by_window[w], split_trees) for w in windows],
    )
    objects = [survey_object for closed_objects, _ in results for survey_object in closed_objects]
    open_columns = concatenate_rows([np.empty(0, COLUMN_DTYPE), *(rows for _, rows in results)])
    del results
    stem_by_column = _collect_stems(tiles)
    for point_class, columns in _split_by_class(open_columns):
        group_labels = label_columns(columns, point_class, split_trees=split_trees)
        objects += build_objects(columns, group_labels, point_class, stem_by_column)
    rank_by_label = {point_class.label: n for n, point_class in enumerate(COLUMN_WIDTHS_M)}
    objects.sort(key=lambda obj: (rank_by_label[obj.node.label], *obj.position))
    for index, survey_object in enumerate(objects):
        objects[index] = replace(survey_object, node=replace(survey_object.node, id=index + 1))
    return objects


def _assemble_window(
    lower: Floats, tiles: Sequence[TileColumns], split_trees: bool
) -> tuple[list[SurveyObject], StructuredArray]:
    """Return the objects inside the window at `lower`, and its columns of those that leave it."""
    upper, stem_by_column = lower + WINDOW_SIZE_M, _collect_stems(tiles)
    window_columns = concatenate_rows(
        [tile.read_columns(lower - WINDOW_MARGIN_M, upper + WINDOW_MARGIN_M) for tile in tiles]
    )
    objects: list[SurveyObject] = []
    open_columns = [np.empty(0, COLUMN_DTYPE)]
    for point_class, columns in _split_by_class(window_columns):
        if point_class is PointClass.TREE and split_trees:
            assign_tree_seeds(columns, stem_by_column)
        group_labels = label_columns(columns, point_class, split_trees=split_trees)
        is_inside = _is_within(columns, lower, upper)
        is_open = np.isin(group_labels, group_labels[~is_inside])
        open_columns.append(columns.compress(is_open & is_inside))
        closed_labels = np.where(is_open, -1, group_labels)
        objects += build_objects(columns, closed_labels, point_class, stem_by_column)
    return objects, concatenate_rows(open_columns)


def _split_by_class(columns: StructuredArray) -> Iterator[tuple[PointClass, StructuredArray]]:
    """Yield each class that occurs in `columns`, with its columns sorted by x and then y.

    The order makes the objects independent of the tiling.
    """
    for point_class in COLUMN_WIDTHS_M:
        if len(indices := np.flatnonzero(columns["point_class"] == point_class)):
            yield point_class, columns.take(indices[np.lexsort(columns["xy"][indices].T[::-1])])


def _list_windows(bounds: Floats, margin: float) -> Iterator[tuple[int, ...]]:
    """Return the indices of the windows within `margin` meters of `bounds`."""
    starts = np.floor((bounds[0] - margin) / WINDOW_SIZE_M).astype(int)
    stops = np.ceil((bounds[1] + margin) / WINDOW_SIZE_M).astype(int)
    return itertools.product(*map(range, starts, stops))


def _is_within(columns: StructuredArray, lower: Floats, upper: Floats) -> Bools:
    x, y = columns["xy"].T
    return (x >= lower[0]) & (x < upper[0]) & (y >= lower[1]) & (y < upper[1])


def _collect_stems(tiles: Sequence[TileColumns]) -> Mapping[int, StemMeasurement]:
    return {index: stem for tile in tiles for index, stem in tile.stem_by_column.items()}
