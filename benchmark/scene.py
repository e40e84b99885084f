"""A furnished interior with the ground-truth box of each object."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from benchmark.furniture import MeshModel
from benchmark.meshes import (
    Color,
    TexturedMesh,
    make_cuboid,
    make_floor_texture,
    make_solid_texture,
)
from xiao_hei_vln.geometry.arrays import Floats
from xiao_hei_vln.geometry.boxes import Box, Vector, rotate_about_z, to_vector

WALL_THICKNESS_M = 0.12


@dataclass(frozen=True, eq=False)
class ObjectInstance:
    """A labeled model at a pose in the scene."""

    label: str
    model: MeshModel
    position: Vector  # center of the bottom face
    yaw: float = 0.0

    @property
    def box(self) -> Box:
        """The ground-truth oriented bounding box."""
        center = np.array(self.position) + np.array([0, 0, self.model.size[2] / 2])
        return Box(to_vector(center), to_vector(self.model.size), self.yaw)

    def apply_transform(self, translation: Floats, yaw: float) -> "ObjectInstance":
        """Return a copy rotated by `yaw` about the z axis, then moved by `translation`."""
        position = to_vector(rotate_about_z(np.array(self.position), yaw) + translation)
        return replace(self, position=position, yaw=self.yaw + yaw)

    def get_world_meshes(self) -> list[TexturedMesh]:
        """Return the model's meshes in world coordinates."""
        return [mesh.apply_pose(np.array(self.position), self.yaw) for mesh in self.model.meshes]


@dataclass
class Scene:
    """The structure (floor, walls and ceiling), objects and point lights of an interior."""

    structure_meshes: list[TexturedMesh] = field(default_factory=list)
    objects: list[ObjectInstance] = field(default_factory=list)
    lights: list[Vector] = field(default_factory=list)

    def add_object(
        self, label: str, model: MeshModel, position: Vector, yaw: float = 0.0
    ) -> ObjectInstance:
        """Add an instance of `model` with its base center at `position`, and return it."""
        self.objects.append(ObjectInstance(label, model, position, yaw))
        return self.objects[-1]

    def add_block(self, min_corner: Vector, max_corner: Vector, color: Color) -> None:
        """Add an axis-aligned cuboid of a solid `color` to the structure."""
        self.structure_meshes.append(
            make_cuboid(np.array(min_corner), np.array(max_corner), make_solid_texture(color))
        )

    def add_enclosure(
        self, size: Vector, wall_colors: Sequence[Color], rng: np.random.Generator
    ) -> None:
        """Add a floor, a ceiling and four walls around the volume from the origin to `size`.

        `wall_colors` is ordered south, east, north, west.
        """
        x, y, z = size
        floor = make_cuboid(
            np.array([0, 0, -WALL_THICKNESS_M]),
            np.array([x, y, 0]),
            make_floor_texture(rng),
            tile_size=2,
        )
        self.structure_meshes.append(floor)
        self.add_block((0, 0, z), (x, y, z + WALL_THICKNESS_M), (250, 248, 244))
        self.add_block((0, -WALL_THICKNESS_M, 0), (x, 0, z), wall_colors[0])
        self.add_block((x, 0, 0), (x + WALL_THICKNESS_M, y, z), wall_colors[1])
        self.add_block((0, y, 0), (x, y + WALL_THICKNESS_M, z), wall_colors[2])
        self.add_block((-WALL_THICKNESS_M, 0, 0), (0, y, z), wall_colors[3])

    def get_world_meshes(self) -> list[TexturedMesh]:
        """Return the meshes of the structure and of all objects, in world coordinates."""
        return self.structure_meshes + [
            mesh for instance in self.objects for mesh in instance.get_world_meshes()
        ]

    def format_object_list(self) -> str:
        """Return the ground truth in the challenge's `object_list.txt` format."""
        boxes = (instance.box for instance in self.objects)
        rows = (" ".join(f"{v:.3f}" for v in (*b.center, *b.size, b.yaw)) for b in boxes)
        return "".join(f'{i} {row} "{self.objects[i].label}"\n' for i, row in enumerate(rows))
