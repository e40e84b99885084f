"""Poses that are stored relative to a viewpoint, so that a loop closure moves them with the map."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from xiao_hei_vln.geometry.arrays import Floats
from xiao_hei_vln.geometry.boxes import Vector, to_vector
from xiao_hei_vln.tracking.track_store import TrackStore

Pose = tuple[Vector, float]  # position and yaw


@dataclass(frozen=True)
class Anchor:
    """A position and a heading in the camera frame of a viewpoint's first view."""

    viewpoint_id: int | None  # None means the world frame
    position: Vector
    heading: Vector  # unit vector


def create_anchor(store: TrackStore, world_pose: Pose, viewpoint_id: int) -> Anchor:
    """Return `world_pose` relative to `viewpoint_id`."""
    if viewpoint_id not in store.views_by_viewpoint:
        return _to_anchor(None, np.eye(4), world_pose)
    return _to_anchor(viewpoint_id, _get_world_from_camera(store, viewpoint_id), world_pose)


def resolve_anchor(store: TrackStore, anchor: Anchor) -> Pose:
    """Return the current pose of `anchor` in the world frame."""
    return _to_pose(anchor, _get_world_from_camera(store, anchor.viewpoint_id))


@dataclass(frozen=True)
class MapFrame:
    """Converts between anchors and poses in the map frame.

    `find_map_from_world` takes a world position, and gives None where the map is not localized.
    """

    store: TrackStore
    find_map_from_world: Callable[[Floats], Floats | None]

    def create_anchor(self, map_pose: Pose) -> Anchor:
        """Return `map_pose` relative to the nearest viewpoint."""
        viewpoint_ids: list[int | None] = [*self.store.views_by_viewpoint] or [None]
        transforms = {
            i: t for i in viewpoint_ids if (t := self._get_map_from_camera(i)) is not None
        }
        nearest_id = min(
            transforms, key=lambda i: math.dist(transforms[i][:3, 3], map_pose[0]), default=None
        )
        return _to_anchor(nearest_id, transforms.get(nearest_id, np.eye(4)), map_pose)

    def resolve_anchor(self, anchor: Anchor | None) -> Pose | None:
        """Return the current pose of `anchor`, or None if there is none in the map frame."""
        if anchor is None or (transform := self._get_map_from_camera(anchor.viewpoint_id)) is None:
            return None
        return _to_pose(anchor, transform)

    def _get_map_from_camera(self, viewpoint_id: int | None) -> Floats | None:
        world_from_camera = _get_world_from_camera(self.store, viewpoint_id)
        map_from_world = self.find_map_from_world(world_from_camera[:3, 3])
        return None if map_from_world is None else map_from_world @ world_from_camera


def _get_world_from_camera(store: TrackStore, viewpoint_id: int | None) -> Floats:
    views = None if viewpoint_id is None else store.views_by_viewpoint.get(viewpoint_id)
    return views[0].world_from_camera if views else np.eye(4)


def _to_anchor(viewpoint_id: int | None, frame_from_camera: Floats, pose: Pose) -> Anchor:
    position, yaw = pose
    vectors = np.array([position - frame_from_camera[:3, 3], (math.cos(yaw), math.sin(yaw), 0)])
    return Anchor(viewpoint_id, *map(to_vector, np.round(vectors @ frame_from_camera[:3, :3], 5)))


def _to_pose(anchor: Anchor, frame_from_camera: Floats) -> Pose:
    """Return the pose of `anchor`, rounded to 1 mm and 1 mrad."""
    offset, heading = np.array([anchor.position, anchor.heading]) @ frame_from_camera[:3, :3].T
    position = to_vector(np.round(offset + frame_from_camera[:3, 3], 3))
    return position, round(math.atan2(heading[1], heading[0]), 3)
