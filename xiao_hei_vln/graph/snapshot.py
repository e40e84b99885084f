"""An immutable snapshot of the map, safe to read from any thread."""

from dataclasses import dataclass, field

import numpy as np

from xiao_hei_vln.geometry.arrays import Floats, Ints, Pixels
from xiao_hei_vln.graph.model import SceneGraph
from xiao_hei_vln.navigation.occupancy_grid import OccupancyGrid
from xiao_hei_vln.records import ObjectEmbedding

MAX_POINT_COUNT = 300_000


@dataclass(frozen=True, eq=False)
class Snapshot:
    """The scene graph with its point cloud and trajectory, all in the robot's map frame."""

    graph: SceneGraph = field(default_factory=SceneGraph)
    points: Floats = field(default_factory=lambda: np.empty((0, 3)))
    point_object_ids: Ints = field(default_factory=lambda: np.empty(0, int))  # -1 if unassigned
    trajectory: Floats = field(default_factory=lambda: np.empty((0, 3)))
    crops: dict[int, tuple[bytes, ...]] = field(default_factory=dict)  # JPEG, by object id
    colors: Pixels | None = None  # camera RGB of each point
    embeddings: dict[int, ObjectEmbedding] = field(default_factory=dict)  # by object id
    occupancy_grid: OccupancyGrid | None = None  # None without a voxel map
    point_indices_by_class: dict[str, Ints] = field(default_factory=dict)  # of a survey
