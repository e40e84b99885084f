"""The pose graph on which the voxels, the trajectory and the keyframe views hang.

A partition is a set of nodes whose relative poses are known. A resumed map and the new session are
two partitions until the robot is relocalized, and so are two storeys that a planar localizer gives
the same coordinates. Partitions lie kilometers apart in the world frame, so they share the voxel
map and the track store without interacting, and joining two is a correction like a loop closure.
"""

import math
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.csgraph import dijkstra

from xiao_hei_vln.geometry.arrays import Bools, Floats, Ints, compute_norms
from xiao_hei_vln.geometry.transforms import invert_transform
from xiao_hei_vln.localization.pose_graph import (
    compute_relative_poses,
    optimize_poses,
    to_matrix,
    to_pose,
)

NODE_SPACING_M = 1.0
# A node is across a loop if the path to it exceeds this distance plus twice the straight one.
MIN_LOOP_LENGTH_M = 10.0
# Odometry errors grow with the square root of an edge's length in meters: x, y, z and yaw.
ODOMETRY_STDDEVS = np.array([0.01, 0.01, 0.005, 0.001])
CLOSURE_STDDEVS = np.array([0.003, 0.003, 0.003, 0.0005])
PARTITION_SPACING_M = 2000.0
PARTITION_GRID_RADIUS = 4  # in spacings; voxel keys reach 10 km at the smallest voxel size

NODE_DTYPE = np.dtype(
    [
        ("pose", "<f8", 4),  # x, y, z and yaw in the world frame; the yaw starts at 0
        ("partition", "<i4"),
        ("sensor_height", "<f4"),  # above the floor; NaN while the sensor climbs or descends
    ]
)
EDGE_DTYPE = np.dtype(
    [
        ("nodes", "<i4", 2),
        ("measurement", "<f8", 4),  # the second node's pose in the first's frame
        ("is_closure", "?"),
        ("is_verified", "?"),  # false for a closure that only the robot's SLAM reported
    ]
)


@dataclass(frozen=True)
class Partition:
    """Partitions with equal `group_id` are in one robot frame, and are published together."""

    group_id: int
    group_from_world: Floats


def _create_no_ids() -> Ints:
    return np.empty(0, np.int32)


@dataclass
class SubmapGraph:
    """Arrays are replaced, never modified, so `copy` is cheap."""

    nodes: NDArray[Any] = field(default_factory=lambda: np.empty(0, NODE_DTYPE))
    edges: NDArray[Any] = field(default_factory=lambda: np.empty(0, EDGE_DTYPE))
    partitions: dict[int, Partition] = field(default_factory=lambda: {0: Partition(0, np.eye(4))})
    active_partition_id: int = 0
    current_node_id: int = -1  # -1 until the active partition has a node
    voxel_node_ids: Ints = field(default_factory=_create_no_ids)  # that first measured each
    trajectory_node_ids: Ints = field(default_factory=_create_no_ids)
    node_id_by_view: dict[int, int] = field(default_factory=dict)

    @property
    def positions(self) -> Floats:
        """The world position of each node."""
        return self.nodes["pose"][:, :3]

    def copy(self) -> "SubmapGraph":
        """Return a graph that later changes of this one do not affect."""
        views = dict(self.node_id_by_view)
        return replace(self, partitions=dict(self.partitions), node_id_by_view=views)

    def advance_to(self, position: Floats, sensor_height: float, *, can_reuse: bool) -> None:
        """Set `current_node_id` to a node near the world `position`, adding one if there is none.

        `can_reuse` admits earlier nodes that are not across a loop, which bounds the graph's size.
        """
        previous_id, distances = self.current_node_id, compute_norms(self.positions - position)
        if previous_id >= 0 and distances[previous_id] < NODE_SPACING_M:
            if np.isnan(self.nodes["sensor_height"][previous_id]):
                self.nodes = self.nodes.copy()
                offset = self.positions[previous_id, 2] - position[2]
                self.nodes["sensor_height"][previous_id] = sensor_height + offset
            return
        if previous_id >= 0 and can_reuse:
            distances[self.compute_path_lengths() > MIN_LOOP_LENGTH_M] = np.inf
        if previous_id >= 0 and can_reuse and distances.min() < NODE_SPACING_M:
            self.current_node_id = int(distances.argmin())
        else:
            node = np.array([((*position, 0), self.active_partition_id, sensor_height)], NODE_DTYPE)
            self.nodes, self.current_node_id = np.append(self.nodes, node), len(self.nodes)
        node_ids = sorted((previous_id, self.current_node_id))
        if previous_id >= 0 and not (np.sort(self.edges["nodes"]) == node_ids).all(axis=1).any():
            self._add_edge(previous_id, np.eye(4), is_closure=False, is_verified=True)

    def compute_path_lengths(self) -> Floats:
        """Return the distance along verified edges from the current node to each node."""
        edges = self.edges[self.edges["is_verified"]]
        lengths = compute_norms(edges["measurement"][:, :3]) + 1e-3
        matrix = sparse.csr_matrix((lengths, tuple(edges["nodes"].T)), (len(self.nodes),) * 2)
        return np.asarray(dijkstra(matrix, directed=False, indices=self.current_node_id))

    def is_across_loop(self, path_lengths: Floats) -> Bools:
        """Return true for each node that is much nearer than its entry in `path_lengths`."""
        distances = compute_norms(self.positions - self.positions[self.current_node_id])
        return np.asarray(
            np.isfinite(path_lengths) & (path_lengths > MIN_LOOP_LENGTH_M + 2 * distances)
        )

    def add_closure(self, node_id: int, correction: Floats, *, is_verified: bool = True) -> None:
        """Record that, relative to `node_id`, the current node belongs where the world transform
        `correction` takes it.
        """
        self._add_edge(node_id, correction, is_closure=True, is_verified=is_verified)

    def optimize(self) -> Floats:
        """Move the nodes to fit the edges, and return each one's correction (N x 4 x 4)."""
        edges = self.edges
        lengths = compute_norms(edges["measurement"][:, :3])[:, None] + 0.1
        stddevs = np.where(
            edges["is_closure"][:, None], CLOSURE_STDDEVS, ODOMETRY_STDDEVS * np.sqrt(lengths)
        )
        first_node_ids = np.unique(self.nodes["partition"], return_index=True)[1]
        return self._set_poses(
            optimize_poses(
                self.nodes["pose"], edges["nodes"], edges["measurement"], stddevs, first_node_ids
            )
        )

    def start_partition(self, previous_from_new: Floats, *, is_same_frame: bool) -> None:
        """Activate a new partition. If the robot's frame has not changed, as `is_same_frame` says
        for certain, `previous_from_new` takes its world coordinates to the previous partition's.
        """
        previous, new_id = self.partitions[self.active_partition_id], max(self.partitions) + 1
        group_id = previous.group_id if is_same_frame else new_id
        self.partitions[new_id] = Partition(group_id, previous.group_from_world @ previous_from_new)
        self.active_partition_id, self.current_node_id = new_id, -1

    def find_free_position(self) -> Floats:
        """Return a world xy for a new partition: near the origin, but far from every node."""
        steps = PARTITION_SPACING_M * np.arange(-PARTITION_GRID_RADIUS, PARTITION_GRID_RADIUS + 1)
        candidates = np.stack(np.meshgrid(steps, steps), axis=-1).reshape(-1, 2)
        candidates = candidates[np.argsort(compute_norms(candidates), kind="stable")]
        clearances = compute_norms(candidates[:, None] - self.positions[:, :2]).min(axis=1)
        return np.asarray(candidates[np.minimum(clearances, PARTITION_SPACING_M / 2).argmax()])

    def join_partition(self, partition_id: int, other_from_active: Floats) -> Floats:
        """Join the active partition and `partition_id`, moving the newer one onto the older.
        Return each node's correction (N x 4 x 4).
        """
        position = (other_from_active @ to_matrix(self.nodes["pose"][self.current_node_id]))[:3, 3]
        self.add_closure(
            self.find_nearest_node(position, self.nodes["partition"] == partition_id),
            other_from_active,
        )
        kept_id, moved_id = sorted((partition_id, self.active_partition_id))
        transform = (
            other_from_active if kept_id == partition_id else invert_transform(other_from_active)
        )
        kept, moved = self.partitions[kept_id], self.partitions.pop(moved_id)
        kept_from_moved = (
            kept.group_from_world @ transform @ invert_transform(moved.group_from_world)
        )
        for other_id, other in self.partitions.items():
            if other.group_id == moved.group_id != kept.group_id:
                self.partitions[other_id] = Partition(
                    kept.group_id, kept_from_moved @ other.group_from_world
                )
        poses, is_moved = self.nodes["pose"].copy(), self.nodes["partition"] == moved_id
        poses[is_moved] = [to_pose(transform @ to_matrix(pose)) for pose in poses[is_moved]]
        corrections = self._set_poses(poses)
        self.nodes["partition"][is_moved] = self.active_partition_id = kept_id
        return corrections

    def find_nearest_node(self, position: Floats, is_allowed: Bools | bool = True) -> int:
        """Return the id of the allowed node that is nearest to the world `position`."""
        return int(np.where(is_allowed, compute_norms(self.positions - position), np.inf).argmin())

    def find_partition_id(self, position: Floats) -> int:
        """Return the id of the partition that contains the world `position`."""
        if len(self.partitions) == 1:
            return self.active_partition_id
        node_id = self.find_nearest_node(position)
        is_remote = math.dist(self.positions[node_id], position) > PARTITION_SPACING_M / 4
        return self.active_partition_id if is_remote else int(self.nodes["partition"][node_id])

    def predict_active_from(self, partition_id: int) -> Floats:
        """Return the transform from `partition_id` to the active partition, if the robot's frame
        is the same in both.
        """
        active, other = self.partitions[self.active_partition_id], self.partitions[partition_id]
        return invert_transform(active.group_from_world) @ other.group_from_world

    def find_map_from_partition(self, partition_id: int, map_from_world: Floats) -> Floats | None:
        """Return the transform that publishes `partition_id`, given the active partition's; None
        if its pose in the robot's frame is unknown.
        """
        if partition_id == self.active_partition_id:
            return map_from_world
        active, other = self.partitions[self.active_partition_id], self.partitions[partition_id]
        if other.group_id != active.group_id:
            return None
        return map_from_world @ self.predict_active_from(partition_id)

    def _add_edge(
        self, node_id: int, correction: Floats, *, is_closure: bool, is_verified: bool
    ) -> None:
        poses, current_id = self.nodes["pose"], self.current_node_id
        current_pose = to_pose(correction @ to_matrix(poses[current_id]))
        measurement = compute_relative_poses(poses[node_id], current_pose)
        edge = ((node_id, current_id), measurement, is_closure, is_verified)
        self.edges = np.append(self.edges, np.array([edge], EDGE_DTYPE))

    def _set_poses(self, poses: Floats) -> Floats:
        """Move the nodes to `poses`, except by under a millimeter; return the corrections."""
        old_poses, self.nodes = self.nodes["pose"], self.nodes.copy()
        corrections = np.tile(np.eye(4), (len(poses), 1, 1))
        for i in np.flatnonzero((np.abs(poses - old_poses) > (1e-3, 1e-3, 1e-3, 1e-4)).any(axis=1)):
            corrections[i] = to_matrix(poses[i]) @ invert_transform(to_matrix(old_poses[i]))
            self.nodes["pose"][i] = poses[i]
        return corrections


def create_rigid_graph(position: Floats, voxel_count: int, trajectory_length: int) -> SubmapGraph:
    """Return the graph of a map that was saved without one: a single node at `position`."""
    graph = SubmapGraph()
    graph.advance_to(position, math.nan, can_reuse=False)
    graph.voxel_node_ids = np.zeros(voxel_count, np.int32)
    graph.trajectory_node_ids = np.zeros(trajectory_length, np.int32)
    return graph


def correct_points(corrections: Floats, node_ids: Ints, points: Floats) -> Floats:
    """Return each of `points` (N x 3) moved by the correction of its entry in `node_ids`."""
    return np.column_stack(
        [
            np.einsum("ij,ij->i", corrections[node_ids, axis, :3], points)
            + corrections[node_ids, axis, 3]
            for axis in range(3)
        ]
    )
