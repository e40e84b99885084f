"""Download and convert the models now, so that later runs need no network."""

import argparse

from xiao_hei_vln.cli.replay import add_config_arguments, build_config


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the arguments of `prepare` to `parser`."""
    add_config_arguments(parser)


def run(arguments: argparse.Namespace) -> None:
    """Load the configured models, and SAM's encoder for each input size, to fill the cache."""
    from xiao_hei_vln.vision.frontend import VisionFrontend
    from xiao_hei_vln.vision.sam_tiling import CANVAS_SIZES

    config = build_config(arguments)
    frontend = VisionFrontend(config)
    for canvas_size in CANVAS_SIZES:
        frontend.segmenter.get_image_encoder(canvas_size)
    print(f"{', '.join(frontend.model_names.values())} are ready in {config.models.cache}.")
