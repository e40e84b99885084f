"""The serializable state of the voxel map."""

from dataclasses import dataclass

from xiao_hei_vln.geometry.arrays import Floats
from xiao_hei_vln.mapping.submap_graph import SubmapGraph
from xiao_hei_vln.mapping.voxel_map import VoxelRows


@dataclass(frozen=True)
class VoxelMapState:
    """The voxels, sensor trajectory and frame transforms needed to resume mapping."""

    voxel_size: float
    voxels: VoxelRows
    noise_stddev: float
    has_walls: bool
    trajectory: Floats
    map_from_world: Floats  # the transform that publishes the active partition
    world_from_map: Floats  # of the last submap
    world_from_sensor: Floats
    graph: SubmapGraph

    def find_map_from_world(self, position: Floats) -> Floats | None:
        """Return the transform that publishes the world `position`; None if it is in a partition
        whose pose in the robot's frame is unknown.
        """
        partition_id = self.graph.find_partition_id(position)
        return self.graph.find_map_from_partition(partition_id, self.map_from_world)
