"""Holds the viewpoints of inactive partitions, whose poses in the robot's frame are unknown."""

from collections.abc import Iterable
from dataclasses import replace

from xiao_hei_vln.geometry.arrays import Floats
from xiao_hei_vln.geometry.transforms import invert_transform
from xiao_hei_vln.mapping.submap_graph import SubmapGraph
from xiao_hei_vln.tracking.keyframe_selection import Viewpoint


class StoredViewpoints:
    """Viewpoints with their poses in the world frame."""

    def __init__(self) -> None:
        self._entries: list[tuple[Viewpoint, Floats]] = []

    def store(self, viewpoints: Iterable[Viewpoint], world_from_map: Floats) -> None:
        """Add `viewpoints`, whose map frame is given by `world_from_map`."""
        self._entries += [(v, world_from_map @ v.map_from_camera) for v in viewpoints]

    def export(self, world_from_map: Floats) -> list[Viewpoint]:
        """Return every viewpoint, in the map frame that `world_from_map` gives."""
        map_from_world = invert_transform(world_from_map)
        return [replace(v, map_from_camera=map_from_world @ pose) for v, pose in self._entries]

    def release(self, graph: SubmapGraph, world_from_map: Floats) -> list[Viewpoint]:
        """Remove and return the viewpoints of the active partition of `graph`."""
        released = {
            viewpoint.id: viewpoint
            for viewpoint, (_, pose) in zip(self.export(world_from_map), self._entries, strict=True)
            if graph.find_partition_id(pose[:3, 3]) == graph.active_partition_id
        }
        self._entries = [entry for entry in self._entries if entry[0].id not in released]
        return list(released.values())
