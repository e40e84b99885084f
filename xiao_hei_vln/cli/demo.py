"""Replay the bundled recording."""

import argparse
from pathlib import Path

from xiao_hei_vln.cli.replay import replay_to_directory


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the arguments of `demo` to `parser`."""
    parser.add_argument("--out", type=Path, default=Path("out/demo"), metavar="DIR")


def run(arguments: argparse.Namespace) -> None:
    """Replay the bundled `demo.mcap` with the OWL-ViT detector into `arguments.out`."""
    from xiao_hei_vln.config import Config
    from xiao_hei_vln.files import DATA_DIRECTORY

    print("Replaying a rendered living room with the OWL-ViT detector (the default is YOLO-World).")
    replay_to_directory(
        arguments.out,
        DATA_DIRECTORY / "demo.mcap",
        Config().with_overrides({"detector.name": "owl-vit"}),
    )
