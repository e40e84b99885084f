"""Runs a survey, from the input files to the output directory."""

import heapq
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from xiao_hei_vln.errors import UserError
from xiao_hei_vln.geometry.arrays import Ints
from xiao_hei_vln.geometry.boxes import to_vector
from xiao_hei_vln.graph.model import SceneGraph
from xiao_hei_vln.graph.relations import compute_relations
from xiao_hei_vln.graph.serialization import MAX_OBJECT_COUNT
from xiao_hei_vln.graph.snapshot import MAX_POINT_COUNT, Snapshot
from xiao_hei_vln.persistence.run_directory import check_writable, write_files
from xiao_hei_vln.report.run_artifacts import build_run_files
from xiao_hei_vln.survey import preview_sample
from xiao_hei_vln.survey.distributed_labeling import SurveyLabeling, label_las_files
from xiao_hei_vln.survey.inventory import write_inventory
from xiao_hei_vln.survey.las_reader import SurveyInput, open_survey_input
from xiao_hei_vln.survey.las_writer import WrittenFile, write_classified_file
from xiao_hei_vln.survey.output_directory import (
    commit_output_files,
    open_scratch_directory,
    plan_output_names,
)
from xiao_hei_vln.survey.point_classes import PointClass
from xiao_hei_vln.survey.preview_sample import PreviewSample
from xiao_hei_vln.survey.settings import SurveyConfig
from xiao_hei_vln.survey.task_execution import open_task_mapper
from xiao_hei_vln.survey.tile_processing import COLUMN_WIDTHS_M


@dataclass(frozen=True, eq=False)
class SurveyResult:
    """The result of `run_survey`."""

    labeling: SurveyLabeling
    point_counts: Ints  # in the written files, indexed by class code
    warnings: list[str]  # assumptions made about the input
    backup_directory: Path | None  # holds the previous results, if they differed


def run_survey(
    input_paths: Sequence[Path], output_directory: Path, config: SurveyConfig
) -> SurveyResult:
    """Classify the files and directories `input_paths` as one survey, into `output_directory`.

    Existing files change only if the whole run succeeds. Raise UserError for invalid input or a
    write failure.
    """
    survey_input = open_survey_input(input_paths, config.input)
    las_files = survey_input.files
    check_writable(output_directory)
    names = plan_output_names([las_file.path for las_file in las_files], output_directory)
    title = las_files[0].path.name + f" and {len(las_files) - 1} more" * (len(las_files) > 1)
    try:
        with (
            open_task_mapper(config.tiles) as map_tasks,
            open_scratch_directory(output_directory) as directory,
        ):
            labeling = label_las_files(las_files, config, directory, map_tasks)
            point_count = sum(map(len, las_files))
            written_files = map_tasks(
                write_classified_file,
                [
                    (
                        f,
                        [labeling.labels_by_chunk[c] for c in f.chunks],
                        point_count,
                        directory / name,
                    )
                    for f, name in zip(las_files, names, strict=False)
                ],
            )
            write_inventory(labeling.inventory, survey_input, directory)
            sample = PreviewSample.from_chunks(
                [rows for file in written_files for rows in file.sample_chunks],
                labeling.proxy_metrics,
            )
            graph = _build_graph(labeling, survey_input, names[: len(las_files)])
            run_files = build_run_files(_build_snapshot(graph, sample), config, title)
            run_files[preview_sample.SAMPLE_FILE_NAME] = sample.to_bytes()
            write_files(directory, run_files, keep_backup=False)
            return SurveyResult(
                labeling,
                np.sum([file.point_counts for file in written_files], axis=0),
                survey_input.warnings + _collect_warnings(labeling, written_files),
                commit_output_files(names, directory, output_directory),
            )
    except OSError as error:
        raise UserError(f"cannot write to {output_directory}: {error.strerror or error}") from error


def _collect_warnings(labeling: SurveyLabeling, written_files: Sequence[WrittenFile]) -> list[str]:
    warnings = [
        f"{las_file.path}: its return counts are absent or unused, so it was judged by shape alone."
        for las_file in labeling.files_without_returns
    ]
    if count := labeling.sparse_point_count:
        warnings.append(f"{count:,} points are too far apart to show any shape, and are class 1.")
    if count := sum(file.unrepresentable_count for file in written_files):
        warnings.append(
            f"Point formats 0 to 5 hold no class above 31, so {count:,} points of roadside "
            "furniture are class 1; their `survey_object` identifies them."
        )
    if len(labeling.inventory) > MAX_OBJECT_COUNT:
        warnings.append(
            f"graph.json holds the {MAX_OBJECT_COUNT:,} objects of highest score; "
            f"the inventory holds all {len(labeling.inventory):,}."
        )
    return warnings


def _build_graph(
    labeling: SurveyLabeling, survey_input: SurveyInput, point_files: Sequence[str]
) -> SceneGraph:
    objects = heapq.nlargest(MAX_OBJECT_COUNT, labeling.objects, key=lambda node: node.score)
    objects.sort(key=lambda node: node.id)
    crs = survey_input.coordinate_system.crs
    return SceneGraph(
        objects=tuple(objects),
        # A tree's box extends to the ground, so `in` and `on` would match every object under it.
        relations=tuple(r for r in compute_relations(objects) if r.predicate == "near"),
        models={"survey": "shape alone" if labeling.files_without_returns else "shape and returns"},
        looked_for=tuple(point_class.label for point_class in COLUMN_WIDTHS_M),
        crs=crs.to_wkt() if crs else None,
        meters_per_unit=to_vector(survey_input.meters_per_unit),
        point_files=tuple(point_files),
    )


def _build_snapshot(graph: SceneGraph, sample: PreviewSample) -> Snapshot:
    indices = preview_sample.select_sample_indices(
        np.arange(len(sample.xyz)), MAX_POINT_COUNT, len(sample.xyz)
    )
    return Snapshot(
        graph,
        sample.xyz[indices],
        sample.owners[indices],
        colors=sample.rgb[indices],
        point_indices_by_class={
            c.label: np.flatnonzero(sample.kinds[indices] == c) for c in PointClass
        },
    )
