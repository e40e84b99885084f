"""The benchmark's scenes, each rendered once from its seed: `python -m benchmark.scenes`."""

import shutil
import sys
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from benchmark.episode import Episode
from benchmark.layout import CEILING_HEIGHT_M, RoomLayout
from benchmark.messages import write_bag
from benchmark.model_catalog import ModelCatalog
from benchmark.robot import RobotSimulator
from benchmark.rooms import ROOM_TYPES
from benchmark.routes import RoutePlanner
from benchmark.scene import WALL_THICKNESS_M, Scene
from benchmark.trajectory import Trajectory
from xiao_hei_vln.config import ModelSettings
from xiao_hei_vln.geometry.boxes import Box

CACHE_DIRECTORY = Path(ModelSettings().cache).expanduser() / "benchmark"
SPLIT_SEEDS = {"tuning": 100, "validation": 300}
LAYOUTS = {name: (name,) for name in ROOM_TYPES} | {"flat": ("living_room", "bedroom")}
LONG_STOP_DURATION_S = 10.0
VARIANTS = ("clean", "noisy")


@dataclass(frozen=True)
class BenchmarkCase:
    """One benchmark scene: a key of SPLIT_SEEDS and a key of LAYOUTS."""

    split: str
    name: str

    @property
    def seed(self) -> int:
        """The random seed: the split's base seed plus the layout's index."""
        return SPLIT_SEEDS[self.split] + list(LAYOUTS).index(self.name)

    @property
    def directory(self) -> Path:
        """The cache directory of this case's bags and ground truth."""
        return CACHE_DIRECTORY / f"{self.split}-{self.name}-{self.seed}"

    @property
    def ground_truth_path(self) -> Path:
        """The path of the ground-truth object list."""
        return self.directory / "object_list.txt"

    def ensure_bag(self, variant: str) -> Path:
        """Return the bag directory of `variant`, first rendering all variants if not cached."""
        if not self.ground_truth_path.exists():  # written last, so it marks a complete render
            print(f"rendering {self.directory.name}", file=sys.stderr)
            shutil.rmtree(self.directory, ignore_errors=True)
            self.directory.mkdir(parents=True)
            episode = generate_episode(self)
            robot = RobotSimulator(episode)
            for name in VARIANTS:
                write_bag(self.directory / name, robot.generate_messages(noisy=name == "noisy"))
            self.ground_truth_path.write_text(episode.scene.format_object_list())
        return self.directory / variant


def list_cases(split: str) -> list[BenchmarkCase]:
    """Return one case of `split` for each layout."""
    return [BenchmarkCase(split, name) for name in LAYOUTS]


def generate_episode(case: BenchmarkCase) -> Episode:
    """Return the furnished scene and trajectory of `case`, determined by `case.seed`."""
    rng = np.random.default_rng(case.seed)
    scene, rooms = _build_empty_rooms(case, rng)
    for room_type, room in zip(LAYOUTS[case.name], rooms, strict=True):
        ROOM_TYPES[room_type][0](room)
    episode = Episode(scene, Trajectory([(0, 0), (1, 0)]), seed=case.seed)
    episode.lidar_model = "mid360" if case.name == "office" else "banded"
    obstacle_scene = scene
    if case.name == "living_room":
        episode.initial_objects = list(scene.objects)
        _apply_scene_changes(rooms[0])
        obstacle_scene = replace(scene, objects=scene.objects + episode.initial_objects)

    planner = RoutePlanner(obstacle_scene, rooms[-1].max_corner)
    goals = planner.sample_goals(3 + 4 * len(rooms), rng)
    if episode.initial_objects:  # add a second lap, so that the changes are observed
        episode.change_time = Trajectory(
            planner.plan_route(goals), {2: LONG_STOP_DURATION_S}
        ).duration
        episode.person = rooms[0].create_object("person")
        episode.person_trajectory = Trajectory(planner.plan_route(goals[[-1, -2, -3]]))
        goals = np.concatenate([goals, goals[:5]])
    episode.trajectory = Trajectory(
        planner.plan_route(np.concatenate([goals, goals[:1]])), {2: LONG_STOP_DURATION_S}
    )
    return episode


def _build_empty_rooms(
    case: BenchmarkCase, rng: np.random.Generator
) -> tuple[Scene, list[RoomLayout]]:
    """Return a scene of empty rooms along x, joined by doorways, and each room's layout."""
    sizes = np.array([ROOM_TYPES[room_type][1] for room_type in LAYOUTS[case.name]]) * rng.uniform(
        0.97, 1.08, 2
    )
    depth, room_end_xs = (
        sizes[:, 1].max(),
        np.cumsum(sizes[:, 0] + WALL_THICKNESS_M) - WALL_THICKNESS_M,
    )
    scene, catalog = Scene(), ModelCatalog(case.split, rng)
    wall_colors = [tuple(rng.uniform(205, 240) - rng.uniform(0, 35, 3)) for _ in range(5)]
    scene.add_enclosure((room_end_xs[-1], depth, CEILING_HEIGHT_M), wall_colors[:4], rng)
    doorways = []
    for x in room_end_xs[:-1]:
        y = rng.uniform(1, depth - 2.2)
        scene.add_block((x, 0, 0), (x + WALL_THICKNESS_M, y, CEILING_HEIGHT_M), wall_colors[4])
        scene.add_block(
            (x, y + 1.2, 0), (x + WALL_THICKNESS_M, depth, CEILING_HEIGHT_M), wall_colors[4]
        )
        scene.add_block(
            (x, y, 2.1), (x + WALL_THICKNESS_M, y + 1.2, CEILING_HEIGHT_M), wall_colors[4]
        )
        doorways.append(Box((x, y + 0.6, 1.05), (3.0, 1.4, 2.1)))
    rooms = []
    for end_x, width in zip(room_end_xs, sizes[:, 0], strict=True):
        min_corner, max_corner = np.array([end_x - width, 0]), np.array([end_x, depth])
        rooms.append(RoomLayout(scene, catalog, rng, min_corner, max_corner, list(doorways)))
        scene.lights += [
            (end_x - width * fraction, depth * fraction, 2.0) for fraction in (0.33, 0.67)
        ]
    return scene, rooms


def _apply_scene_changes(room: RoomLayout) -> None:
    """Move the armchair and remove the suitcase."""
    objects = room.scene.objects
    armchair = next(instance for instance in objects if instance.label == "armchair")
    group = [replace(armchair, position=(0, 0, 0), yaw=0.2)]
    if not room.place_against_wall(group):
        room.place_in_free_space(group)
    objects[:] = [
        instance
        for instance in objects
        if instance is not armchair and instance.label != "suitcase"
    ]


if __name__ == "__main__":
    for split in SPLIT_SEEDS:
        for case in list_cases(split):
            case.ensure_bag("clean")
