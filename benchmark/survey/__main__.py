"""Print the tables of docs/survey.md. Requires `pdal` on the PATH."""

import argparse
import shutil
from pathlib import Path

from benchmark.survey import fit_classifier, real, roadside, speed

REPORT_NAMES = ("real", "simulated", "speed")


def main() -> None:
    """Print the report named on the command line, or all reports."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", nargs="?", choices=REPORT_NAMES, help="default: all")
    parser.add_argument("--data", type=Path, default=Path("../shared/data/survey"))
    parser.add_argument(
        "--millions", type=float, default=75, help="millions of points in the large scan"
    )
    parser.add_argument(
        "--pdal-millions", type=float, default=5, help="millions of points in PDAL's scan"
    )
    arguments = parser.parse_args()
    report_names = [arguments.part] if arguments.part else REPORT_NAMES
    if report_names != ["simulated"] and not shutil.which("pdal"):
        parser.error("`pdal` is not on the PATH; install it from conda-forge")
    if "real" in report_names and not arguments.data.is_dir():
        print(f"Skipping the real scans: --data {arguments.data} is not a directory.\n")
    elif "real" in report_names:
        real.report_airborne_accuracy(arguments.data)
        real.report_street_level_accuracy(arguments.data)
    if "simulated" in report_names:
        roadside.report_corridor_accuracy(roadside.VALIDATION_SEEDS)
    if "speed" in report_names:
        tile_paths = fit_classifier.find_tiles(arguments.data)
        speed.report_timings(1e6 * arguments.millions, 1e6 * arguments.pdal_millions, tile_paths)


if __name__ == "__main__":
    main()
