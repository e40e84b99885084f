"""Render the bundled demo recording: `python -m benchmark.demo`."""

import math
import shutil
import tempfile
from pathlib import Path

import numpy as np

from benchmark import procedural_objects
from benchmark.episode import Episode
from benchmark.furniture import load_furniture_model
from benchmark.messages import write_bag
from benchmark.robot import RobotSimulator
from benchmark.scene import Scene
from benchmark.trajectory import Trajectory
from xiao_hei_vln.files import DATA_DIRECTORY

SOUTH, EAST, NORTH, WEST = 0, math.pi / 2, math.pi, -math.pi / 2  # yaw for each heading
DEMO_TRAJECTORY = Trajectory(
    [(1.0, 0.9), (3.9, 1.3), (4.2, 2.7), (6.0, 3.6), (4.3, 4.1), (2.7, 3.3)]
)


def build_demo_scene() -> Scene:
    """Return the manually laid out living room of the demo recording."""
    scene = Scene(lights=[(2.2, 2.6, 2.2), (5.6, 2.4, 2.2)])
    wall_colors = [(226, 220, 206), (190, 208, 222), (232, 228, 220), (196, 206, 180)]
    scene.add_enclosure((7.6, 5.4, 2.7), wall_colors, np.random.default_rng(0))
    for label, model_name, scale, position, yaw in (
        ("sofa", "sc/leather_sofa", 1, (2.0, 4.9, 0), SOUTH),
        ("armchair", "sc/armchair", 1, (0.7, 3.1, 0), EAST - 0.25),
        ("carpet", "kl/oriental-rug", 1, (2.1, 3.2, 0), EAST),
        ("tv cabinet", "by/tvStand", 1, (2.6, 0.25, 0), NORTH),
        ("tv", "cc0/led_tv", 1.4, (2.6, 0.25, 0.52), NORTH),
        ("potted plant", "by/spatifilum", 1, (0.5, 4.85, 0), SOUTH),
        ("potted plant", "sc/ficus", 1.6, (7.1, 0.5, 0), SOUTH),
        ("floor lamp", "sc/living_lamp", 1.1, (3.4, 5.05, 0), SOUTH),
        ("cabinet", "by/chest", 1, (4.8, 5.12, 0), SOUTH),
        ("lamp", "sc/little_lamp1", 1, (4.35, 5.1, 0.82), SOUTH),
        ("teddy bear", "cc0/teddyBear", 1, (5.1, 5.05, 0.82), SOUTH),
        ("refrigerator", "cc0/refrigerator", 1, (7.1, 4.7, 0), WEST),
        ("table", "sc/table4", 1, (5.9, 1.75, 0), SOUTH),
        ("chair", "sc/chair4", 1, (5.55, 1.1, 0), NORTH),
        ("chair", "sc/chair4", 1, (6.25, 1.05, 0), NORTH + 0.15),
        ("chair", "sc/chair4", 1, (6.3, 2.45, 0), SOUTH - 0.2),
        ("chair", "sc/chair4", 1, (4.9, 1.8, 0), EAST),
        ("laptop", "by/laptop", 1, (5.65, 2.0, 0.75), NORTH + 0.5),
        ("bottle", "kl/red-wine-bottle-01", 1, (6.0, 1.6, 0.75), SOUTH),
        ("vase", "sc/vase3", 0.8, (6.4, 1.85, 0.75), SOUTH),
        ("ceiling lamp", "by/hangingLight", 1, (5.9, 1.75, 1.84), SOUTH),
        ("door", "sc/door", 1, (0.0, 1.2, 0), EAST),
    ):
        scene.add_object(label, load_furniture_model(model_name, scale), position, yaw)
    rng = np.random.default_rng(3)
    for x in (1.55, 2.45):
        scene.add_object("pillow", procedural_objects.make_pillow(rng), (x, 4.85, 0.47))
        scene.add_object("picture", procedural_objects.make_picture(rng), (x, 5.385, 1.3))
    scene.add_object("window", procedural_objects.make_window(rng), (7.57, 2.6, 0.9), WEST)
    scene.add_object("book", procedural_objects.make_book(rng), (5.35, 1.55, 0.75), -0.6)
    return scene


def main() -> None:
    """Write `demo.mcap`, its ground truth and its model credits."""
    scene = build_demo_scene()
    with tempfile.TemporaryDirectory() as temp_directory:
        messages = RobotSimulator(Episode(scene, DEMO_TRAJECTORY)).generate_messages(noisy=False)
        shutil.copy(
            write_bag(Path(temp_directory) / "demo", messages), DATA_DIRECTORY / "demo.mcap"
        )
    Path(__file__).with_name("demo_truth.txt").write_text(scene.format_object_list())
    rows = "".join(
        f"| {row} |\n"
        for row in sorted({instance.model.attribution for instance in scene.objects} - {""})
    )
    (DATA_DIRECTORY / "demo_credits.md").write_text(
        "# Credits for demo.mcap\n\n"
        "The recording is rendered from these models, some rescaled, from the Sweet Home 3D\n"
        "furniture libraries (https://www.sweethome3d.com), as packaged by Debian.\n\n"
        f"| model | author | licence |\n| --- | --- | --- |\n{rows}"
    )


if __name__ == "__main__":
    main()
