"""Write an HTML page that compares two runs."""

import argparse
from pathlib import Path

from xiao_hei_vln.cli.garbage_collection import suspend_garbage_collection
from xiao_hei_vln.errors import UserError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the arguments of `compare` to `parser`."""
    for name in ("before", "after"):
        parser.add_argument(name, type=Path, help="a run directory, a graph.json or an object list")
    parser.add_argument("--out", type=Path, required=True, metavar="FILE")
    parser.add_argument(
        "--truth", type=Path, metavar="FILE", help="ground truth for scoring the changes"
    )


@suspend_garbage_collection()
def run(arguments: argparse.Namespace) -> None:
    """Write the comparison page, backing up an existing one. Raises UserError for invalid input."""
    from xiao_hei_vln.evaluation.box_files import load_box_file
    from xiao_hei_vln.persistence.run_directory import write_files
    from xiao_hei_vln.report.comparison_report import render_comparison_page
    from xiao_hei_vln.report.run_artifacts import load_run
    from xiao_hei_vln.survey.comparison import build_survey_comparison
    from xiao_hei_vln.survey.preview_sample import load_preview_sample

    output_path, paths = arguments.out, (arguments.before, arguments.after)
    if output_path.suffix not in (".html", ".htm"):
        raise UserError(f"--out must name an .html file, not {output_path}")
    ground_truth = load_box_file(arguments.truth).graph.objects if arguments.truth else None
    runs, (before_sample, after_sample) = (
        (load_run(paths[0], with_relations=False), load_run(paths[1], with_relations=False)),
        map(load_preview_sample, paths),
    )
    gallery = (
        build_survey_comparison(before_sample, after_sample)
        if before_sample and after_sample
        else None
    )
    if before_sample and after_sample and not gallery:
        print("The two surveys are of different points, so only their objects are compared.")
    page = render_comparison_page(runs, list(map(str, paths)), ground_truth, gallery)
    if backup_directory := write_files(
        output_path.parent, {output_path.name: page.encode(errors="replace")}, keep_backup=True
    ):
        print(f"The earlier page is kept in {backup_directory}.")
    print(f"Wrote {output_path}.")
