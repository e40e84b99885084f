"""The part of a map whose pose in the robot's frame is known, divided into storeys."""

from dataclasses import dataclass

import numpy as np

from xiao_hei_vln.geometry.arrays import Floats, Ints
from xiao_hei_vln.geometry.transforms import transform_points
from xiao_hei_vln.mapping.state import VoxelMapState
from xiao_hei_vln.mapping.storeys import StoreyBounds, find_storeys
from xiao_hei_vln.mapping.voxel_map import MAX_MISS_COUNT


@dataclass(frozen=True, eq=False)
class PublishedStorey:
    """One storey's share of the map."""

    id: int  # in the order of the first visits
    bounds: StoreyBounds
    map_from_world: Floats
    voxel_ids: Ints  # the occupied ones
    trajectory: Floats  # in the world frame


class PublishedMap:
    """The `storeys` of `state`, of which there is at least one, and the `robot_storey`."""

    def __init__(self, state: VoxelMapState) -> None:
        self.state, graph = state, state.graph
        self._frames = {
            partition_id: frame
            for partition_id in graph.partitions
            if (frame := graph.find_map_from_partition(partition_id, state.map_from_world))
            is not None
        }
        all_bounds = [bounds for id_ in self._frames for bounds in find_storeys(graph, id_)]
        all_bounds.sort(key=lambda bounds: bounds.first_node_id)
        self.storeys = [self._create_storey(*entry) for entry in enumerate(all_bounds)]
        self.robot_storey = self.find_storey(state.world_from_sensor[:3, 3])

    def find_storey(self, position: Floats) -> PublishedStorey:
        """Return the storey of the world `position`, which must be in a published partition."""
        if len(self.storeys) == 1:
            return self.storeys[0]
        partition_id = self.state.graph.find_partition_id(position)
        storeys = (s for s in self.storeys if s.bounds.partition_id == partition_id)
        return next((s for s in storeys if s.bounds.contains(position[2])), self.storeys[0])

    def sample_voxels(self, max_count: int) -> tuple[Ints, Floats]:
        """Return the ids and the map positions of up to about `max_count` occupied voxels."""
        stride = sum(len(storey.voxel_ids) for storey in self.storeys) // max_count + 1
        samples = [storey.voxel_ids[::stride] for storey in self.storeys]
        points = [
            transform_points(storey.map_from_world, self.state.voxels["point"][voxel_ids])
            for storey, voxel_ids in zip(self.storeys, samples, strict=True)
        ]
        return np.concatenate(samples), np.concatenate(points)

    def compute_trajectory(self) -> Floats:
        """Return the sensor's positions in the map frame, oldest first."""
        graph, trajectory = self.state.graph, self.state.trajectory.copy()
        partition_ids = graph.nodes["partition"][graph.trajectory_node_ids]
        for partition_id, frame in self._frames.items():
            is_member = partition_ids == partition_id
            trajectory[is_member] = transform_points(frame, trajectory[is_member])
        return trajectory[np.isin(partition_ids, list(self._frames))]

    def _create_storey(self, storey_id: int, bounds: StoreyBounds) -> PublishedStorey:
        graph, voxels, trajectory = self.state.graph, self.state.voxels, self.state.trajectory
        is_node_inside = graph.nodes["partition"] == bounds.partition_id
        is_voxel_inside = voxels["miss_count"] < MAX_MISS_COUNT
        if len(graph.partitions) > 1:
            is_voxel_inside &= is_node_inside[graph.voxel_node_ids]
        if np.isfinite([bounds.min_z, bounds.max_z]).any():
            is_voxel_inside &= bounds.contains(voxels["point"][:, 2])
        is_visited = is_node_inside[graph.trajectory_node_ids] & bounds.contains(trajectory[:, 2])
        frame = self._frames[bounds.partition_id]
        voxel_ids = np.flatnonzero(is_voxel_inside)
        return PublishedStorey(storey_id, bounds, frame, voxel_ids, trajectory[is_visited])
