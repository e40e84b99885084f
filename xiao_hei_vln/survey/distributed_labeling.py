"""Classifies a survey's tiles in parallel and assembles their columns into objects."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from xiao_hei_vln.evaluation.metrics import Scores
from xiao_hei_vln.geometry.arrays import Ints
from xiao_hei_vln.graph.model import SceneObject
from xiao_hei_vln.survey import proxy_metrics
from xiao_hei_vln.survey.block_store import BlockStore
from xiao_hei_vln.survey.distributed_assembly import TileColumns, assemble_objects
from xiao_hei_vln.survey.las_reader import LasFile
from xiao_hei_vln.survey.object_assembly import SurveyObject
from xiao_hei_vln.survey.point_labels import ChunkLabels
from xiao_hei_vln.survey.settings import SurveyConfig
from xiao_hei_vln.survey.task_execution import TaskMapper
from xiao_hei_vln.survey.tile_processing import process_tile
from xiao_hei_vln.survey.tiles import build_tiles


@dataclass(frozen=True, eq=False)
class SurveyLabeling:
    """The point labels, objects and proxy metrics of a whole survey."""

    labels_by_chunk: dict[range, ChunkLabels]  # readable while the scratch directory exists
    inventory: list[SurveyObject]
    proxy_metrics: Scores
    files_without_returns: list[LasFile]  # classified from geometry only
    sparse_point_count: int  # unclassified, because they are too far apart

    @property
    def objects(self) -> list[SceneObject]:
        """The graph's nodes."""
        return [survey_object.node for survey_object in self.inventory]

    def read_point_classes(self) -> Ints:
        """Return the class of every point of the survey, in input order."""
        return np.concatenate([labels.read()[0] for labels in self.labels_by_chunk.values()])


def label_las_files(
    las_files: Sequence[LasFile], config: SurveyConfig, directory: Path, map_tasks: TaskMapper
) -> SurveyLabeling:
    """Classify `las_files` as one survey, with scratch files in `directory`.

    Raise UserError if the input is invalid.
    """
    store = BlockStore(directory, las_files, config.input, map_tasks)
    tiles = build_tiles(store, config.tiles.points, map_tasks)
    chunks = [chunk for las_file in las_files for chunk in las_file.chunks]
    chunk_starts, object_id_path = np.array([c.start for c in chunks]), directory / "object-ids.npy"
    results = map_tasks(
        process_tile,
        [(tile, config, chunk_starts, directory / f"labels-{n}") for n, tile in enumerate(tiles)],
    )
    labels_by_start = {chunk.start: ChunkLabels(chunk, [], object_id_path) for chunk in chunks}
    column_count, metric_counts = 0, Counter[str]()
    tile_columns = []
    for tile, result in zip(tiles, results, strict=True):
        for chunk_start, segment in result.segment_by_chunk_start.items():
            labels_by_start[chunk_start].segments.append((segment, column_count))
        stems = {column_count + n: stem for n, stem in result.stem_by_column.items()}
        tile_columns.append(TileColumns(tile.bounds, result.column_segment, column_count, stems))
        column_count += result.column_segment.row_count
        metric_counts += result.metric_counts
    inventory = assemble_objects(tile_columns, map_tasks, split_trees=config.rules.split_trees)
    object_ids = np.zeros(column_count, np.uint32)
    for survey_object in inventory:
        object_ids[survey_object.column_indices] = survey_object.node.id
    np.save(object_id_path, object_ids)
    return SurveyLabeling(
        {labels.chunk: labels for labels in labels_by_start.values()},
        inventory,
        proxy_metrics.compute_proxy_metrics(metric_counts),
        store.files_without_returns,
        store.point_counts.total() - sum(store.point_counts[b] for b in store.find_dense_blocks()),
    )
