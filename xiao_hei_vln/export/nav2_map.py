"""The occupancy grid as the YAML file and image that Nav2's map server loads."""

import io
from pathlib import Path

import numpy as np
import yaml
from PIL import Image

from xiao_hei_vln.errors import UserError
from xiao_hei_vln.navigation.occupancy_grid import OccupancyGrid


def build_nav2_files(grid: OccupancyGrid, yaml_path: Path) -> dict[str, bytes]:
    """Return the contents of `yaml_path` and of the PGM image beside it, by filename."""
    if yaml_path.suffix.lower() not in (".yaml", ".yml"):
        raise UserError(f"the path of a nav2 map is its .yaml file, got {yaml_path}")
    image_name = yaml_path.with_suffix(".pgm").name
    pixels = np.where(grid.occupied_mask, np.uint8(0), grid.states)[::-1]
    Image.fromarray(pixels).save(buffer := io.BytesIO(), "PPM")
    metadata = {
        "image": image_name,
        "mode": "trinary",
        "resolution": grid.resolution,
        "origin": [*grid.origin, 0.0],
        "negate": 0,
        "occupied_thresh": 0.65,
        "free_thresh": 0.196,  # just under the darkness of an unknown cell
    }
    text = yaml.safe_dump(metadata, sort_keys=False, default_flow_style=None)
    return {yaml_path.name: text.encode(), image_name: buffer.getvalue()}
