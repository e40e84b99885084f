"""Collision-free object placement: against walls, in free space, and on other objects."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from benchmark.model_catalog import ModelCatalog
from benchmark.render import Renderer
from benchmark.scene import ObjectInstance, Scene
from xiao_hei_vln.geometry.arrays import Floats
from xiao_hei_vln.geometry.boxes import Box, compute_intersection_volume, rotate_about_z, to_vector
from xiao_hei_vln.geometry.transforms import create_transform

CEILING_HEIGHT_M = 2.7
MAX_PLACEMENT_ATTEMPTS = 300


@dataclass
class RoomLayout:
    """Places objects in one room by rejection sampling.

    A group is built around the origin, facing -y, and then moved rigidly to a collision-free pose.
    The methods that place a group return the placed instances in order, or [] if no pose is valid.
    """

    scene: Scene
    catalog: ModelCatalog
    rng: np.random.Generator
    min_corner: Floats
    max_corner: Floats
    keepout_boxes: list[Box]

    def create_object(
        self, name: str, x: float = 0, y: float = 0, z: float = 0, yaw: float = 0
    ) -> ObjectInstance:
        """Return a random instance of the catalog entry `name`, not yet added to the scene."""
        return ObjectInstance(*self.catalog.sample_model(name), (x, y, z), yaw)

    def place_against_wall(
        self, group: Sequence[ObjectInstance], *, margin: float = 0.08
    ) -> list[ObjectInstance]:
        """Place `group` with its back to a wall, at least `margin` meters from other objects."""
        back_y = max(instance.box.compute_footprint()[:, 1].max() for instance in group) + 0.005
        candidate_poses = (
            (point + rotate_about_z(np.array([0, -back_y]), yaw), yaw)
            for point, yaw in self._sample_wall_poses()
        )
        return self._place_group(group, candidate_poses, margin, 0)

    def place_in_free_space(
        self, group: Sequence[ObjectInstance], *, max_yaw: float = math.pi
    ) -> list[ObjectInstance]:
        """Place `group` at a random position, rotated by at most `max_yaw` radians."""
        candidate_poses = (
            (
                self.rng.uniform(self.min_corner, self.max_corner),
                self.rng.uniform(-max_yaw, max_yaw),
            )
            for _ in range(MAX_PLACEMENT_ATTEMPTS)
        )
        return self._place_group(group, candidate_poses, 0.35, 0.1)

    def mount_on_wall(self, name: str, height: float, *, count: int = 1) -> list[ObjectInstance]:
        """Place a row of `count` objects on a wall, centered at z = `height`."""
        return self.place_against_wall(self.create_row(name, height, count))

    def create_row(
        self, name: str, height: float, count: int, back_y: float = 0
    ) -> list[ObjectInstance]:
        """Return `count` objects 0.1 m apart along x, centered at `height`, backs at `back_y`."""
        instances, x = [self.create_object(name) for _ in range(count)], 0.0
        row_width = sum(instance.model.size[0] + 0.1 for instance in instances) - 0.1
        for index, instance in enumerate(instances):
            width, depth, model_height = instance.model.size
            position = (
                x + width / 2 - row_width / 2,
                back_y - depth / 2,
                height - model_height / 2,
            )
            instances[index], x = replace(instance, position=position), x + width + 0.1
        return instances

    def mount_on_ceiling(self, name: str) -> list[ObjectInstance]:
        """Place one object with its top at the ceiling."""
        instance = self.create_object(name)
        return self.place_in_free_space(
            [replace(instance, position=(0, 0, CEILING_HEIGHT_M - instance.model.size[2]))]
        )

    def place_on_support(
        self, support: ObjectInstance, names: Sequence[str], *, height: float | None = None
    ) -> None:
        """Place each of `names` on a level area of `support`, skipping any that does not fit.

        The surface is the top of `support` or, if `height` is given, the shelf just below it.
        """
        renderer, downward_ray = Renderer(support.get_world_meshes(), []), np.array([[0, 0, -1.0]])
        ray_origin_z = support.box.top + 0.05 if height is None else height
        for name in names:
            instance = self.create_object(name)
            for _ in range(60):
                max_offset = np.maximum(support.model.size - instance.model.size, 0) / 2
                position = (
                    rotate_about_z(self.rng.uniform(-max_offset, max_offset), support.yaw)
                    + support.position
                )
                yaw = support.yaw + self.rng.normal(
                    0, 0.35 if instance.model.size[0] < 0.5 else 0.03
                )
                footprint = Box(
                    to_vector(position), to_vector(0.6 * instance.model.size), yaw
                ).compute_footprint()
                ranges = [
                    renderer.measure_ranges(
                        create_transform((*corner, ray_origin_z)), downward_ray
                    )[0]
                    for corner in footprint
                ]
                if max(ranges) > 0.45 or np.ptp(ranges) > 0.015:
                    continue
                candidate = replace(
                    instance, position=(*position[:2], ray_origin_z - min(ranges)), yaw=yaw
                )
                has_headroom = height is None or instance.model.size[2] < min(ranges)
                if has_headroom and self._is_placement_valid(
                    candidate, 0.01, 0, ignored_object=support
                ):
                    self.scene.objects.append(candidate)
                    break

    def _sample_wall_poses(self) -> Iterator[tuple[Floats, float]]:
        """Yield random (xy point on a wall, yaw facing into the room) pairs."""
        for side in self.rng.integers(4, size=MAX_PLACEMENT_ATTEMPTS):
            point = self.rng.uniform(self.min_corner, self.max_corner)
            axis, corner = [
                (1, self.max_corner),
                (0, self.min_corner),
                (1, self.min_corner),
                (0, self.max_corner),
            ][side]
            point[axis] = corner[axis]
            yield point, side * math.pi / 2

    def _place_group(
        self,
        group: Sequence[ObjectInstance],
        candidate_poses: Iterator[tuple[Floats, float]],
        margin: float,
        wall_clearance: float,
    ) -> list[ObjectInstance]:
        """Add `group` to the scene at the first valid (xy, yaw) of `candidate_poses`."""
        for point, yaw in candidate_poses:
            transformed = [
                instance.apply_transform(np.array([*point, 0]), yaw) for instance in group
            ]
            if all(
                self._is_placement_valid(instance, margin, wall_clearance)
                for instance in transformed
            ):
                self.scene.objects += transformed
                return transformed
        return []

    def _is_placement_valid(
        self,
        instance: ObjectInstance,
        margin: float,
        wall_clearance: float,
        ignored_object: ObjectInstance | None = None,
    ) -> bool:
        """Return whether `instance` is inside the room and, padded by `margin`, collision-free."""
        corners = instance.box.compute_footprint()
        if (corners < self.min_corner + wall_clearance).any() or (
            corners > self.max_corner - wall_clearance
        ).any():
            return False
        box = instance.box.with_margin(margin).with_z_range(
            instance.box.bottom + 0.02, instance.box.top
        )
        obstacles = [
            other.box for other in self.scene.objects if other is not ignored_object
        ] + self.keepout_boxes
        return not any(compute_intersection_volume(box, other) > 1e-6 for other in obstacles)


def measure_surface_height(instance: ObjectInstance, x: float, y: float) -> float:
    """Return the z of the topmost surface of `instance` at (`x`, `y`), by casting a ray down."""
    distance = Renderer(instance.get_world_meshes(), []).measure_ranges(
        create_transform((x, y, 3)), np.array([[0, 0, -1.0]])
    )[0]
    return 3 - float(distance)
