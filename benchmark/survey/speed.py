"""Measures the time and memory of the survey command and of PDAL, from LAZ input to LAZ output."""

import itertools
import math
import struct
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

import laspy
import numpy as np

from benchmark.survey.runs import prepare_pdal_command, read_output_classes
from benchmark.survey.scanner import simulate_scan
from benchmark.survey.scoring import VEGETATION_CLASSES, ConfusionCounts, print_markdown_table
from xiao_hei_vln.geometry.arrays import Ints
from xiao_hei_vln.survey.las_reader import read_header
from xiao_hei_vln.survey.point_classes import PointClass

SEED = 2000
TILE_SIZE_M = 50  # side length of an IGN tile
_OFFSETS_POSITION, _BOUNDS_POSITION = 155, 179  # in bytes, in a LAS header
# A child inherits its parent's peak RSS, so a small intermediate process runs the command.
_RESOURCE_USAGE_SCRIPT = """import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print(usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e9)"""


def report_timings(
    target_point_count: float, pdal_point_count: float, tile_paths: Sequence[Path]
) -> None:
    """Print the resource usage and accuracy of the survey and of PDAL.

    Both run on a corridor and on a mosaic of `tile_paths` (if any), of about `pdal_point_count`
    points each. The survey also runs on about `target_point_count` points of copies of the mosaic.
    """
    scan, rows = simulate_scan(SEED), list[list[object]]()
    with tempfile.TemporaryDirectory() as temp_directory:
        directory = Path(temp_directory)
        # Warm-up runs, which exclude Numba's compilation from the timings.
        for path in (scan.write_las(directory / "warm.laz"), *tile_paths[:1]):
            _measure_command(_build_survey_command(path, directory / "warm"))
        copy_count = math.ceil(pdal_point_count / len(scan.xyz))
        scan_path = scan.write_las(directory / "corridor.laz", copy_count)
        rows += _compare_with_pdal(scan_path, np.tile(scan.point_classes, copy_count))
        if tile_paths:
            _write_mosaic(tile_paths, pdal_point_count, scan_path := directory / "airborne.laz")
            rows += _compare_with_pdal(scan_path, None)
            point_count = _write_copies(scan_path, target_point_count, directory / "copies")
            usage = _measure_command(_build_survey_command(directory / "copies", directory / "out"))
            rows.append(["airborne", f"{point_count:,}", "survey", *usage, "", "", ""])
    print_markdown_table("scan,points,system,wall s,CPU s,peak GB,ground F1,precision,recall", rows)


def _compare_with_pdal(scan_path: Path, expected: Ints | None) -> Iterator[list[object]]:
    """Yield the table row of each system on `scan_path`, scored if there are `expected` classes."""
    output_directory, pdal_path = scan_path.with_suffix(""), scan_path.with_name("pdal.laz")
    for name, command, output_path in (
        (
            "survey",
            _build_survey_command(scan_path, output_directory),
            output_directory / scan_path.name,
        ),
        ("PDAL", prepare_pdal_command(scan_path, pdal_path), pdal_path),
    ):
        usage = _measure_command(command)
        scores = ("",) * 3 if expected is None else _score_output(scan_path, output_path, expected)
        yield [scan_path.stem, f"{read_header(scan_path).point_count:,}", name, *usage, *scores]


def _build_survey_command(scan_path: Path, output_directory: Path) -> list[str]:
    arguments = ["survey", str(scan_path), "--out", str(output_directory)]
    return [sys.executable, "-m", "xiao_hei_vln", *arguments]


def _measure_command(command: list[str]) -> tuple[str, ...]:
    """Run `command`; return its wall seconds, CPU seconds and peak RSS in GB, formatted."""
    start_time = time.perf_counter()
    stdout = subprocess.check_output([sys.executable, "-c", _RESOURCE_USAGE_SCRIPT, *command])
    cpu_seconds, peak_gigabytes = map(float, stdout.split())
    return f"{time.perf_counter() - start_time:.1f}", f"{cpu_seconds:.1f}", f"{peak_gigabytes:.2f}"


def _score_output(scan_path: Path, output_path: Path, expected: Ints) -> tuple[float, ...]:
    """Return the ground F1 and the vegetation precision and recall of `output_path`."""
    counts, predicted = ConfusionCounts(), read_output_classes(scan_path, output_path)
    counts.add_masks("ground", predicted == PointClass.GROUND, expected == PointClass.GROUND)
    counts.add_masks(
        "vegetation", np.isin(predicted, VEGETATION_CLASSES), np.isin(expected, VEGETATION_CLASSES)
    )
    return counts.compute_f1("ground"), *counts.compute_precision_recall("vegetation")


def _write_mosaic(tile_paths: Sequence[Path], target_point_count: float, output_path: Path) -> None:
    """Write a square grid of repeated tiles at one ground height."""
    tiles, header = [laspy.read(path) for path in tile_paths], laspy.LasHeader(point_format=6)
    grid_size = round(math.sqrt(target_point_count / np.mean([len(tile.points) for tile in tiles])))
    with laspy.open(output_path, "w", header=header) as writer:
        for index, tile in zip(range(grid_size * grid_size), itertools.cycle(tiles)):
            records = laspy.ScaleAwarePointRecord.zeros(len(tile.points), header=header)
            tile_origin = [
                *tile.header.mins[:2],
                np.median(tile.z[tile.classification == PointClass.GROUND]),
            ]
            records.x, records.y, records.z = (
                tile.xyz
                - tile_origin
                + [index // grid_size * TILE_SIZE_M, index % grid_size * TILE_SIZE_M, 0]
            ).T
            for name in ("return_number", "number_of_returns", "intensity", "gps_time"):
                records[name] = tile[name]
            writer.write_points(records)


def _write_copies(mosaic_path: Path, target_point_count: float, output_directory: Path) -> int:
    """Write a square grid of copies of a mosaic, moved by their headers; return the point count."""
    header, contents = read_header(mosaic_path), bytearray(mosaic_path.read_bytes())
    grid_size = max(round(math.sqrt(target_point_count / header.point_count)), 1)
    output_directory.mkdir()
    for i, j in itertools.product(range(grid_size), repeat=2):
        shift = np.array([i, j]) * np.round(header.maxs - header.mins)[:2]
        bounds = np.column_stack([header.maxs[:2] + shift, header.mins[:2] + shift])
        struct.pack_into("<2d", contents, _OFFSETS_POSITION, *header.offsets[:2] + shift)
        struct.pack_into("<4d", contents, _BOUNDS_POSITION, *bounds.ravel())
        (output_directory / f"{i}-{j}.laz").write_bytes(contents)
    return int(header.point_count) * grid_size**2
