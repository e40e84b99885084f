"""Generates a seeded road corridor that includes hard cases for a detector."""

from dataclasses import dataclass, field

import numpy as np

from benchmark.survey import roadside_objects
from benchmark.survey.solids import make_block, make_tube, triangulate_grid
from xiao_hei_vln.geometry.arrays import Floats
from xiao_hei_vln.survey.point_classes import PointClass

ROAD_HALF_WIDTH_M = 5.0


@dataclass
class Corridor:
    """Classified meshes along a road of `length` meters.

    Positions are given for a straight, level road along x; `map_to_terrain` applies the curvature
    and the terrain height.
    """

    length: float
    rng: np.random.Generator
    meshes: list[tuple[PointClass, Floats]] = field(default_factory=list)
    base_positions: list[tuple[float, float]] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._curvature, self._grade = self.rng.normal(0, [0.0007, 0.025])
        self._bank_slopes = self.rng.uniform(-0.35, 0.45, 2)

    def compute_ground_height(self, x: Floats, y: Floats) -> Floats:
        """Return the terrain height in meters at the road coordinates (`x`, `y`)."""
        off_road_distance = np.clip(np.abs(y) - ROAD_HALF_WIDTH_M - 1.5, 0, 7)
        bank_height = np.where(y > 0, *self._bank_slopes) * off_road_distance
        roughness = 0.03 * off_road_distance * np.sin(0.5 * x + y) * np.cos(0.7 * y - 0.2 * x)
        return (
            self._grade * x
            - 0.02 * np.minimum(np.abs(y), ROAD_HALF_WIDTH_M)
            + bank_height
            + roughness
        )

    def map_to_terrain(
        self, points: Floats, base_position: tuple[float, float] | None = None
    ) -> Floats:
        """Return `points` with the road's curvature and terrain height applied.

        Without `base_position`, each point follows the terrain below it. With it, all points
        receive the offset of that position, so that the object stays upright.
        """
        x, y, z = np.moveaxis(points, -1, 0)
        u, v = (x, y) if base_position is None else np.array(base_position)
        return np.stack(
            [
                x,
                y + self._curvature * (u - self.length / 2) ** 2,
                z + self.compute_ground_height(u, v),
            ],
            -1,
        )

    def add_mesh(
        self,
        point_class: PointClass,
        triangles: Floats,
        x: float,
        y: float,
        *,
        draped: bool = False,
    ) -> None:
        """Add `triangles` at (`x`, `y`), mirrored if `y` < 0; `draped` ones follow the terrain."""
        translated = triangles * [1, np.sign(y) or 1, 1] + [x, y, 0]
        self.meshes.append(
            (point_class, self.map_to_terrain(translated, None if draped else (x, y)))
        )

    def add_mesh_if_free(
        self,
        point_class: PointClass,
        triangles: Floats,
        x: float,
        y: float,
        min_distance: float = 1.5,
    ) -> None:
        """Add an upright mesh at (`x`, `y`) unless another's base is within `min_distance`."""
        if all(np.hypot(x - u, y - v) > min_distance for u, v in self.base_positions):
            self.base_positions.append((x, y))
            self.add_mesh(point_class, triangles, x, y)

    def sample_positions(
        self, mean_spacing: float, min_offset: float, max_offset: float
    ) -> list[tuple[float, float]]:
        """Return Poisson-distributed (x, y) positions, one per `mean_spacing` meters on average.

        Each is on a random side, between `min_offset` and `max_offset` meters from the centerline.
        """
        count = self.rng.poisson(self.length / mean_spacing)
        positions = self.rng.uniform([3, min_offset], [self.length - 3, max_offset], (count, 2))
        return [(x, y * self.rng.choice([-1, 1])) for x, y in positions.tolist()]


def generate_corridor(seed: int, length: float) -> Corridor:
    """Return a corridor with ground, road furniture, vegetation and traffic from `seed`."""
    rng = np.random.default_rng(seed)
    corridor = Corridor(length, rng)
    x, y = np.meshgrid(np.arange(-30, length + 30, 0.5), np.arange(-30, 30, 0.5))
    corridor.add_mesh(
        PointClass.GROUND, triangulate_grid(np.stack([x, y, 0 * x], axis=-1)), 0, 0, draped=True
    )
    _add_road_furniture(corridor, rng)
    _add_vegetation(corridor, rng)
    _add_traffic(corridor, rng)
    return corridor


def _add_road_furniture(corridor: Corridor, rng: np.random.Generator) -> None:
    for side in (-1, 1):
        rail_length = corridor.length * rng.uniform(0.4, 0.8)
        rail_center_x = rng.uniform(rail_length / 2, corridor.length - rail_length / 2)
        corridor.add_mesh(
            PointClass.GUARDRAIL,
            roadside_objects.make_guardrail(rail_length),
            rail_center_x,
            side * ROAD_HALF_WIDTH_M,
            draped=True,
        )
        hedge = roadside_objects.make_hedge(rng, rail_length / 3)
        corridor.add_mesh(
            PointClass.SHRUB,
            hedge,
            rail_center_x + rail_length / 4,
            side * ROAD_HALF_WIDTH_M,
            draped=True,
        )
        for x in np.arange(rng.uniform(3, 10), corridor.length - 2, 16).tolist():
            if (
                abs(x - rail_center_x - rail_length / 4) > rail_length / 6 + 0.5
            ):  # the hedge would occlude it
                corridor.add_mesh_if_free(
                    PointClass.DELINEATOR,
                    roadside_objects.make_delineator(rng),
                    x,
                    side * (ROAD_HALF_WIDTH_M + 0.5),
                )
    if rng.random() < 0.6:
        x = rng.uniform(10, corridor.length - 10)
        for y in (-ROAD_HALF_WIDTH_M - 2, ROAD_HALF_WIDTH_M + 2):
            corridor.add_mesh_if_free(
                PointClass.POLE, make_tube([[0, 0, -0.5], [0, 0, 7]], 0.2), x, y
            )
        corridor.add_mesh(
            PointClass.OTHER, make_block((0, 0, 6.7), (0.4, 2 * ROAD_HALF_WIDTH_M + 4, 0.5)), x, 0
        )
    for x, y in corridor.sample_positions(18, ROAD_HALF_WIDTH_M + 1.3, ROAD_HALF_WIDTH_M + 3):
        corridor.add_mesh_if_free(PointClass.SIGN, roadside_objects.make_sign(rng), x, y, 3)
    for x, y in corridor.sample_positions(18, ROAD_HALF_WIDTH_M + 1.3, ROAD_HALF_WIDTH_M + 4):
        corridor.add_mesh_if_free(PointClass.POLE, roadside_objects.make_pole(rng), x, y, 3)
    for x, y in corridor.sample_positions(70, ROAD_HALF_WIDTH_M + 3, ROAD_HALF_WIDTH_M + 5):
        corridor.add_mesh_if_free(PointClass.OTHER, roadside_objects.make_billboard(), x, y, 4)


def _add_vegetation(corridor: Corridor, rng: np.random.Generator) -> None:
    """Add overlapping trees on one side, scattered trees on the other, and shrubs and grass."""
    side, x = rng.choice([-1, 1]), 3.0
    while x < corridor.length - 3:
        height = rng.uniform(9, 22)
        corridor.add_mesh_if_free(
            PointClass.TREE,
            roadside_objects.make_tree(rng, height),
            x,
            side * (ROAD_HALF_WIDTH_M + rng.uniform(3.5, 7)),
        )
        x += rng.uniform(4.5, 8)
    for x, y in corridor.sample_positions(11, ROAD_HALF_WIDTH_M + 3, ROAD_HALF_WIDTH_M + 11):
        corridor.add_mesh_if_free(
            PointClass.TREE,
            roadside_objects.make_tree(rng, rng.uniform(5, 16)),
            x,
            -side * abs(y),
            3,
        )
    for x, y in corridor.sample_positions(5, ROAD_HALF_WIDTH_M + 2.5, ROAD_HALF_WIDTH_M + 9):
        corridor.add_mesh_if_free(PointClass.SHRUB, roadside_objects.make_shrub(rng), x, y)
    for x, y in corridor.sample_positions(6, ROAD_HALF_WIDTH_M + 2, ROAD_HALF_WIDTH_M + 6):
        blade_positions = rng.uniform([-3, -1.8, 0], [3, 1.8, 0], (6000, 3))
        corridor.add_mesh(
            PointClass.GRASS, roadside_objects.make_grass(rng, blade_positions), x, y, draped=True
        )


def _add_traffic(corridor: Corridor, rng: np.random.Generator) -> None:
    """Add vehicles in the opposite lane from the scanner, which travels along y = -2."""
    corridor.add_mesh(
        PointClass.OTHER,
        roadside_objects.make_vehicle_smear(rng),
        rng.uniform(0, corridor.length),
        3,
        draped=True,
    )
    for x, _ in corridor.sample_positions(50, 0, 0):
        corridor.add_mesh(PointClass.OTHER, roadside_objects.make_car(), x, 3.6)
    for x, _ in corridor.sample_positions(30, 0, 0):
        corridor.add_mesh(PointClass.OTHER, roadside_objects.make_vehicle_fragment(rng), x, 0.5)
