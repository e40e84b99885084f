"""Runs the survey and the PDAL baseline pipeline."""

import json
import subprocess
import tempfile
from collections.abc import Mapping
from pathlib import Path

import laspy
import numpy as np

from xiao_hei_vln.geometry.arrays import Ints
from xiao_hei_vln.graph.model import SceneObject
from xiao_hei_vln.survey.distributed_labeling import label_las_files
from xiao_hei_vln.survey.las_reader import open_survey_input
from xiao_hei_vln.survey.settings import SurveyConfig
from xiao_hei_vln.survey.task_execution import open_task_mapper

ABOVE_GROUND_EXPRESSION = "Classification != 2 && HeightAboveGround > 0.5"
# The best of six rules on the first development tile.
VEGETATION_EXPRESSION = f"{ABOVE_GROUND_EXPRESSION} && (Scattering > 0.25 || NumberOfReturns > 1)"
PDAL_STAGES = [
    {"type": "filters.assign", "value": "Classification = 1"},
    {"type": "filters.smrf"},
    {"type": "filters.hag_nn"},
    {
        "type": "filters.covariancefeatures",
        "knn": 16,
        "threads": 2,
        "feature_set": "Scattering",
        "where": ABOVE_GROUND_EXPRESSION,
        "where_merge": True,
    },
    {
        "type": "filters.assign",
        "value": [
            f"Classification = 4 WHERE {VEGETATION_EXPRESSION}",
            f"Classification = 5 WHERE {VEGETATION_EXPRESSION} && HeightAboveGround > 1.5",
        ],
    },
]


def run_survey(
    scan_path: Path, overrides: Mapping[str, object] | None = None
) -> tuple[Ints, list[SceneObject]]:
    """Return each point's class and the objects of `scan_path`, with settings `overrides`."""
    config = SurveyConfig().with_overrides(overrides or {})
    las_files = open_survey_input([scan_path], config.input).files
    with tempfile.TemporaryDirectory() as directory, open_task_mapper(config.tiles) as map_tasks:
        labeling = label_las_files(las_files, config, Path(directory), map_tasks)
        return labeling.read_point_classes(), labeling.objects


def prepare_pdal_command(scan_path: Path, output_path: Path) -> list[str]:
    """Write the PDAL pipeline's JSON next to `output_path`; return the command that runs it."""
    writer = {"type": "writers.las", "filename": str(output_path), "forward": "all"}
    output_path.with_suffix(".json").write_text(json.dumps([str(scan_path), *PDAL_STAGES, writer]))
    return ["pdal", "pipeline", str(output_path.with_suffix(".json"))]


def classify_with_pdal(scan_path: Path) -> Ints:
    """Return the class that the PDAL pipeline assigns to each point of `scan_path`."""
    with tempfile.TemporaryDirectory() as temp_directory:
        subprocess.run(
            prepare_pdal_command(scan_path, output_path := Path(temp_directory) / "out.las"),
            check=True,
        )
        return read_output_classes(scan_path, output_path)


def read_output_classes(scan_path: Path, output_path: Path) -> Ints:
    """Return the point classes of `output_path` in the point order of `scan_path`.

    PDAL reorders points, so they are matched by coordinates.
    """
    input_las, output_las = laspy.read(scan_path), laspy.read(output_path)
    classes = np.array(output_las.classification)
    if not np.array_equal(input_las.X, output_las.X):
        input_order, output_order = (
            np.lexsort((las.X, las.Y, las.Z)) for las in (input_las, output_las)
        )
        classes[input_order] = classes[output_order]
    return classes
