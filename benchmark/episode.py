"""A scene, the robot's trajectory through it, and the scene's changes over time."""

from dataclasses import dataclass, replace

import numpy as np

from benchmark.scene import ObjectInstance, Scene
from benchmark.trajectory import Trajectory

PERSON_UPDATE_PERIOD_S = 0.5  # the walking person's pose is constant within each period


@dataclass
class Episode:
    """One simulated run. Times are in seconds from its start."""

    scene: Scene  # final state, used as ground truth
    trajectory: Trajectory
    lidar_model: str = "banded"
    seed: int = 0
    initial_objects: list[ObjectInstance] | None = None  # the objects before `change_time`
    change_time: float = 0
    person: ObjectInstance | None = None
    person_trajectory: Trajectory | None = None
    person_start_time: float = 6.0

    def get_state_key(self, time: float) -> tuple[bool, float | None]:
        """Return (whether `time` precedes the change, the person's walk time or None).

        `build_scene_at` depends only on this key, so times with equal keys can share a renderer.
        """
        walk_time = (
            (time - self.person_start_time) // PERSON_UPDATE_PERIOD_S * PERSON_UPDATE_PERIOD_S
        )
        is_walking = (
            self.person_trajectory is not None and 0 <= walk_time < self.person_trajectory.duration
        )
        return (
            self.initial_objects is not None and time < self.change_time,
            walk_time if is_walking else None,
        )

    def build_scene_at(self, time: float) -> Scene:
        """Return the scene at `time`, including the person while walking."""
        is_before_change, walk_time = self.get_state_key(time)
        objects = list(
            self.initial_objects
            if is_before_change and self.initial_objects
            else self.scene.objects
        )
        if self.person and self.person_trajectory and walk_time is not None:
            pose = self.person_trajectory.interpolate_pose(walk_time)
            yaw = np.arctan2(pose[1, 0], pose[0, 0]) + np.pi / 2
            objects.append(self.person.apply_transform(np.array([*pose[:2, 3], 0]), yaw))
        return replace(self.scene, objects=objects)
