"""Times `compare`, `eval` and `query` on large graphs: `python -m benchmark.large_graphs`.

The object lists have one box per 2 square meters, and differ by 2 cm of noise and in 1% of them.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from xiao_hei_vln.asking import answerer_of
from xiao_hei_vln.cli.garbage_collection import suspend_garbage_collection

LABELS = ("chair", "table", "box", "lamp", "pillow")
QUESTIONS = (
    "how many chairs",
    "what is near the table",
    "is there a pillow next to a lamp",
    "where is the tallest box",
    "how big is object 5",
    "how far is the chair from the table",
    "the chair closest to a table",
    "the box between a lamp and a table",
    "the lamp to the left of a table",
    "the nearest place to sit",
    "chairs within 2 m of a box and not near a lamp",
    "the table with the most boxes",
    "what is on the floor",
)


def write_object_list(path: Path, object_count: int, seed: int) -> Path:
    """Write a list whose positions depend on `seed` only by noise and by a few moves."""
    rng = np.random.default_rng(seed)
    centers = np.random.default_rng(0).uniform(0, (2 * object_count) ** 0.5, (object_count, 2))
    centers += rng.normal(0, 0.02, centers.shape) + 3 * (rng.random((object_count, 1)) < 0.005)
    path.write_text(
        "".join(
            f'{index} {x:.3f} {y:.3f} 0.4 0.5 0.5 0.8 0 "{LABELS[index % len(LABELS)]}"\n'
            for index, (x, y) in enumerate(centers.tolist())
        )
    )
    return path


def measure_command(*arguments: object) -> str:
    """Run `xiao-hei` with `arguments`, and return its CPU time and peak memory."""
    command = [sys.executable, "-m", "xiao_hei_vln", *map(str, arguments)]
    _, status, usage = os.wait4(subprocess.Popen(command, stdout=subprocess.DEVNULL).pid, 0)
    assert status == 0, command
    return f"{usage.ru_utime + usage.ru_stime:.1f} s, {usage.ru_maxrss / 1000:.0f} MB"


@suspend_garbage_collection()
def main() -> None:
    """Print the CPU time of each command, and of each question once the graph has loaded."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--objects", type=int, default=100_000)
    object_count = parser.parse_args().objects
    with tempfile.TemporaryDirectory() as name:
        before, after = (write_object_list(Path(name, f"{i}.txt"), object_count, i) for i in (1, 2))
        print("compare:", measure_command("compare", before, after, "--out", Path(name, "c.html")))
        print("eval:", measure_command("eval", before, "--truth", after))
        print("query:", measure_command("query", before, QUESTIONS[0], "--json"), flush=True)
        answerer = answerer_of(before)
    for question in QUESTIONS:
        start_time = time.process_time()
        status = answerer.ask(question, (0, 0, 0)).status
        print(f"{question}: {status}, {time.process_time() - start_time:.2f} s", flush=True)


if __name__ == "__main__":
    main()
