"""Measures the size of a large `report.html` and the time that Chromium takes to draw it."""

import shutil
import tempfile
import time
from pathlib import Path

import numpy as np
from playwright.sync_api import sync_playwright

from xiao_hei_vln.graph.model import Relation, SceneGraph, SceneObject
from xiao_hei_vln.graph.snapshot import Snapshot
from xiao_hei_vln.report.html_report import render_report_page

CASES = ((30, 200_000), (100_000, 0), (30, 2_000_000), (100_000, 2_000_000))  # objects, points
RELATIONS_PER_OBJECT = 4


def create_snapshot(object_count: int, point_count: int) -> Snapshot:
    """Return trees and randomly colored points, spread over 25 square meters per tree."""
    rng, side = np.random.default_rng(0), 5 * object_count**0.5
    rows = np.round(rng.uniform(0, (side, side, 10, 4, 1), (object_count, 5)), 3).tolist()
    objects = tuple(
        SceneObject(index, "tree", (x, y, z), (width, width, 2 * z), score=score)
        for index, (x, y, z, width, score) in enumerate(rows)
    )
    edges = rng.integers(0, object_count, (RELATIONS_PER_OBJECT * object_count, 2)).tolist()
    return Snapshot(
        SceneGraph(objects=objects, relations=tuple(Relation(a, "near", b) for a, b in edges)),
        rng.uniform(0, (side, side, 0.2), (point_count, 3)),
        rng.integers(-1, object_count, point_count),
        colors=rng.integers(0, 256, (point_count, 3), np.uint8),
    )


def measure_page(path: Path) -> tuple[float, float]:
    """Return the wall-clock and browser CPU seconds from navigation to the first finished frame."""
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=["--enable-unsafe-swiftshader"]
        )
        page, session = browser.new_page(), browser.new_browser_cdp_session()
        page.set_default_timeout(300_000)
        page.wait_for_timeout(5000)  # for the browser to finish starting

        def read_clocks() -> tuple[float, float]:
            processes = session.send("SystemInfo.getProcessInfo")["processInfo"]
            return time.perf_counter(), sum(process["cpuTime"] for process in processes)

        start = read_clocks()
        page.goto(path.as_uri())
        page.wait_for_selector("#view[aria-busy=false]")
        # Reading a pixel waits for the queued drawing commands.
        page.evaluate("""() => {
            const gl = document.querySelector("#view canvas").getContext("webgl2");
            gl.readPixels(0, 0, 1, 1, gl.RGBA, gl.UNSIGNED_BYTE, new Uint8Array(4));
        }""")
        end = read_clocks()
    return end[0] - start[0], end[1] - start[1]


def main() -> None:
    """Print one Markdown table row for each of `CASES`."""
    print("| objects | points | page (MB) | open (s) | browser CPU (s) |\n" + "| --- " * 5 + "|")
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory) / "report.html"
        for object_count, point_count in CASES:
            html = render_report_page(create_snapshot(object_count, point_count), "benchmark")
            path.write_text(html, encoding="utf-8")
            wall_seconds, cpu_seconds = measure_page(path)
            print(
                f"| {object_count:,} | {point_count:,} | {path.stat().st_size / 1e6:.1f} "
                f"| {wall_seconds:.1f} | {cpu_seconds:.1f} |"
            )


if __name__ == "__main__":
    main()
