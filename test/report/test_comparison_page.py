"""Tests of the page that `compare` writes, on runs with points and true regressions."""

from dataclasses import replace

import numpy as np
import pytest

from support import furnished_room
from support.furnished_room import HTML_LABEL, OBJECT_BY_LABEL, OBJECTS
from xiao_hei_vln.cli.main import main
from xiao_hei_vln.config import Config
from xiao_hei_vln.evaluation.metrics import SceneMatching, compute_scores
from xiao_hei_vln.graph.model import SceneGraph
from xiao_hei_vln.persistence.run_directory import write_files
from xiao_hei_vln.report.metric_descriptions import METRIC_DESCRIPTIONS
from xiao_hei_vln.report.run_artifacts import build_run_files


@pytest.fixture(scope="module")
def page(open_page, tmp_path_factory):
    """The comparison with a run that lost the pillow and displaced the table by 0.4 m."""
    directory, before = tmp_path_factory.mktemp("runs"), furnished_room.create_snapshot()
    table, pillow = OBJECT_BY_LABEL["table"], OBJECT_BY_LABEL["pillow"]
    objects = [item for item in OBJECTS[:-1] if item not in (table, pillow)]
    objects += [replace(table, id=20, center=(4.5, 1.9, 0.375)), replace(OBJECTS[-1], label="box")]
    after = replace(
        before,
        graph=SceneGraph(objects=tuple(objects)),
        point_object_ids=np.where(
            before.point_object_ids == pillow.id, -1, before.point_object_ids
        ),
    )
    paths = [directory / "before", directory / "after"]
    for path, snapshot in zip(paths, (before, after), strict=True):
        write_files(path, build_run_files(snapshot, Config(), ""), keep_backup=False)
    arguments = ["compare", *paths, "--truth", paths[0], "--out", directory / "page.html"]
    assert main(list(map(str, arguments))) == 0
    html = (directory / "page.html").read_text(encoding="utf-8")
    return open_page(html, viewport={"width": 900, "height": 600})


def read_table(page, table_id):
    """Return the text of each row below the header, without the last column."""
    return {
        tuple(row.split("\t")[:-1])
        for row in page.locator(f"#{table_id} tr:has(td)").all_inner_texts()
    }


def test_changes_and_regressions_have_ids_and_amounts(page):
    assert read_table(page, "changes") == {
        ("table", "2", "20", "moved", "by 0.40 m"),
        ("pillow", "5", "", "removed", "0.45 x 0.30 x 0.40 m"),
        ("box", "8", "8", "relabelled", f"from {HTML_LABEL} to box"),
    }
    assert read_table(page, "regressions") == {
        ("table", "2", "20", "worse box", "IoU with the true table 2 fell from 1.00 to 0.38"),
        ("pillow", "5", "", "no longer found", "it matched the true pillow 5"),
        (HTML_LABEL, "8", "", "no longer found", f"it matched the true {HTML_LABEL} 8"),
        ("box", "", "8", "false positive", "it matches no true object"),
    }
    assert "Recall: 1.000 to 0.778" in page.locator("li").all_inner_texts()


def test_every_metric_is_explained(page):
    assert set(compute_scores([SceneMatching(OBJECTS, OBJECTS)])) == set(METRIC_DESCRIPTIONS)
    assert page.locator("#metrics small").count() == len(METRIC_DESCRIPTIONS)
    assert "_" not in page.inner_text("#metrics")


def test_arrow_keys_continue_from_the_visible_figure(page):
    def press_and_get_index(key):
        page.keyboard.press(key)
        return figures.evaluate_all("figures => figures.indexOf(document.activeElement)")

    figures = page.locator("figure")
    assert press_and_get_index("ArrowRight") == 0
    figures.nth(4).evaluate("figure => figure.scrollIntoView({block: 'center'})")
    assert [press_and_get_index(f"Arrow{key}") for key in ("Right", "Left", "Left")] == [5, 4, 3]
