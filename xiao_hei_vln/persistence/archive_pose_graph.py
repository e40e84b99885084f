"""The pose graph's form in `map.json`."""

import zlib
from collections.abc import Iterable

import numpy as np

from xiao_hei_vln.geometry.arrays import Ints
from xiao_hei_vln.mapping.state import VoxelMapState
from xiao_hei_vln.mapping.submap_graph import EDGE_DTYPE, NODE_DTYPE, Partition, SubmapGraph
from xiao_hei_vln.persistence.archive_fields import (
    ArchiveModel,
    FlatPose,
    NonNegativeInt32,
    check_valid,
    decode_pose,
    encode_pose,
)

MAX_COORDINATE_M = 1e6


class PoseGraphModel(ArchiveModel):
    """A `SubmapGraph`."""

    nodes: bytes  # rows of NODE_DTYPE
    edges: bytes  # rows of EDGE_DTYPE
    partitions: dict[NonNegativeInt32, tuple[NonNegativeInt32, FlatPose]]  # group id and frame
    active_partition: NonNegativeInt32
    current_node: int
    voxel_nodes: bytes  # zlib-compressed int32
    path_nodes: bytes
    view_nodes: dict[NonNegativeInt32, NonNegativeInt32]


def encode_pose_graph(graph: SubmapGraph, view_ids: Iterable[int]) -> PoseGraphModel:
    """Return the archive's form of `graph`, with the nodes of the saved `view_ids`."""
    return PoseGraphModel(
        nodes=graph.nodes.tobytes(),
        edges=graph.edges.tobytes(),
        partitions={
            partition_id: (partition.group_id, encode_pose(partition.group_from_world))
            for partition_id, partition in graph.partitions.items()
        },
        active_partition=graph.active_partition_id,
        current_node=graph.current_node_id,
        voxel_nodes=zlib.compress(graph.voxel_node_ids.astype("<i4").tobytes(), 1),
        path_nodes=zlib.compress(graph.trajectory_node_ids.astype("<i4").tobytes(), 1),
        view_nodes={view_id: graph.node_id_by_view.get(view_id, 0) for view_id in view_ids},
    )


def decode_pose_graph(model: PoseGraphModel, state: VoxelMapState) -> SubmapGraph:
    """Return the graph of the map `state`. Raises `UserError` if it is inconsistent."""
    graph = SubmapGraph(
        np.frombuffer(model.nodes, NODE_DTYPE),
        np.frombuffer(model.edges, EDGE_DTYPE),
        {
            partition_id: Partition(group_id, decode_pose(pose))
            for partition_id, (group_id, pose) in model.partitions.items()
        },
        model.active_partition,
        model.current_node,
        _decode_node_ids(model.voxel_nodes, len(state.voxels)),
        _decode_node_ids(model.path_nodes, len(state.trajectory)),
        dict(model.view_nodes),
    )
    other_ids = [*model.view_nodes.values(), *[model.current_node] * bool(len(graph.nodes))]
    node_ids = np.concatenate(
        [graph.voxel_node_ids, graph.trajectory_node_ids, graph.edges["nodes"].ravel(), other_ids]
    )
    check_valid(
        ((node_ids >= 0) & (node_ids < len(graph.nodes))).all(),
        "map.json",
        f"pose graph node ids must be less than the node count {len(graph.nodes)}",
    )
    check_valid(
        (np.abs([*graph.nodes["pose"], *graph.edges["measurement"]]) < MAX_COORDINATE_M).all()
        and not np.isinf(graph.nodes["sensor_height"]).any(),
        "map.json",
        f"pose graph coordinates must be below {MAX_COORDINATE_M:g} m",
    )
    check_valid(
        model.active_partition in graph.partitions
        and set(graph.nodes["partition"].tolist() or [model.active_partition])
        == graph.partitions.keys(),
        "map.json",
        f"the pose graph's nodes must be in exactly its partitions {sorted(graph.partitions)}",
    )
    return graph


def _decode_node_ids(data: bytes, count: int) -> Ints:
    node_ids = np.frombuffer(zlib.decompressobj().decompress(data, 4 * count + 4), "<i4")
    check_valid(
        len(node_ids) == count, "map.json", f"expected {count} node ids, got {len(node_ids)}"
    )
    return node_ids
