"""Plans collision-free routes on the occupancy grid of a furnished scene."""

import itertools

import cv2
import numpy as np
from scipy import ndimage
from scipy.sparse import coo_matrix
from scipy.sparse.csgraph import dijkstra

from benchmark.scene import Scene
from xiao_hei_vln.geometry.arrays import Floats, Ints
from xiao_hei_vln.geometry.box_fitting import fit_box

CELL_SIZE_M = 0.05
MIN_CLEARANCE_M = 0.33


class RoutePlanner:
    """Plans in the largest connected region with over MIN_CLEARANCE_M of clearance."""

    def __init__(self, scene: Scene, size: Floats) -> None:
        structure_boxes = [
            fit_box(mesh.triangles.reshape(-1, 3)) for mesh in scene.structure_meshes
        ]
        occupancy = np.ones(np.ceil(size / CELL_SIZE_M).astype(int), np.uint8)
        occupancy[1:-1, 1:-1] = 0
        for box in structure_boxes + [instance.box for instance in scene.objects]:
            if box.top > 0.05 and box.bottom < 1.0:
                cv2.fillConvexPoly(
                    occupancy,
                    np.round(box.compute_footprint()[:, ::-1] / CELL_SIZE_M).astype(np.int32),
                    (1,),
                )
        self._clearance = ndimage.distance_transform_edt(1 - occupancy) * CELL_SIZE_M
        regions, _ = ndimage.label(self._clearance > MIN_CLEARANCE_M)
        self._is_free = regions == np.argmax(np.bincount(regions.ravel())[1:]) + 1

    def sample_goals(self, count: int, rng: np.random.Generator) -> Floats:
        """Return `count` reachable xy goals with over 0.55 m of clearance.

        Goals are chosen by farthest-point sampling and returned in nearest-neighbor order.
        """
        candidates = np.argwhere(self._is_free & (self._clearance > 0.55)) * CELL_SIZE_M
        goals = [candidates[rng.integers(len(candidates))]]
        while len(goals) < count:
            distances = np.linalg.norm(candidates[:, None] - np.array(goals), axis=2).min(axis=1)
            goals.append(candidates[distances.argmax()])
        ordered_goals = [goals.pop(0)]
        while goals:
            ordered_goals.append(
                goals.pop(int(np.linalg.norm(goals - ordered_goals[-1], axis=1).argmin()))
            )
        return np.array(ordered_goals)

    def plan_route(self, goals: Floats) -> list[tuple[float, float]]:
        """Return the xy waypoints, in meters, of a route that visits `goals` in order."""
        cells = np.argwhere(self._is_free)
        node_indices = np.full(self._is_free.shape, -1)
        node_indices[self._is_free] = np.arange(len(cells))
        neighbor_offsets = np.array([(0, 1), (1, 0), (1, 1), (1, -1)])
        neighbors = node_indices[tuple(np.moveaxis(cells[:, None] + neighbor_offsets, -1, 0))]
        costs = (
            np.linalg.norm(neighbor_offsets, axis=1)
            * (1 + 0.3 / self._clearance[self._is_free])[:, None]
        )
        has_edge = neighbors >= 0
        graph = coo_matrix(
            (costs[has_edge], (np.nonzero(has_edge)[0], neighbors[has_edge])), (len(cells),) * 2
        )

        goal_nodes = node_indices[tuple(np.round(goals / CELL_SIZE_M).astype(int).T)]
        waypoints = [cells[goal_nodes[0]]]
        for start, end in itertools.pairwise(goal_nodes):
            predecessors = dijkstra(graph, directed=False, indices=end, return_predecessors=True)[1]
            path = [start]
            while path[-1] != end:
                path.append(predecessors[path[-1]])
            while len(path) > 1:  # skip to the farthest path cell in line of sight
                visible_indices = (
                    i
                    for i in range(len(path) - 1, 0, -1)
                    if self._is_segment_free(*cells[[path[0], path[i]]])
                )
                path = path[next(visible_indices, 1) :]
                waypoints.append(cells[path[0]])
        return [(float(x * CELL_SIZE_M), float(y * CELL_SIZE_M)) for x, y in waypoints]

    def _is_segment_free(self, start: Ints, end: Ints) -> bool:
        line = np.round(np.linspace(start, end, 200)).astype(int)
        return bool(self._is_free[tuple(line.T)].all())
