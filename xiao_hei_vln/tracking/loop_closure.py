"""Finds loop closures: from the map's surfaces, from its objects, or from the robot's SLAM."""

import math
from dataclasses import dataclass

import numpy as np

from xiao_hei_vln.geometry.arrays import Bools, Floats, compute_norms
from xiao_hei_vln.geometry.transforms import (
    compute_pose_distance,
    create_transform,
    invert_transform,
)
from xiao_hei_vln.geometry.voxels import compute_voxel_keys
from xiao_hei_vln.localization.constellations import match_constellations
from xiao_hei_vln.localization.global_registration import Verdict, find_fits, select_fit
from xiao_hei_vln.localization.surface_fit import align_clouds, evaluate_fit
from xiao_hei_vln.mapping.submaps import RECENT_SUBMAP_COUNT, SubmapIntegrator
from xiao_hei_vln.mapping.voxel_map import find_tiles_in_radius
from xiao_hei_vln.tracking.place_evidence import LOCAL_RADIUS_M, extract_landmarks, extract_surfaces
from xiao_hei_vln.tracking.track_store import TrackStore

CHECK_SPACING_M = 2.0  # of travel between two searches
MAX_CLOSURE_DISTANCE_M = 5.0  # from the robot to its earlier path, besides the drift
# The largest plausible error, in meters and radians: constant, and per meter of path.
BASE_ERROR, ERROR_PER_METER = np.array([0.2, 0.05]), np.array([0.05, 0.003])
RECENT_PATH_LENGTH_M = 15.0
MIN_OVERLAP_FRACTION = 0.3  # of the recent 0.5 m cells that the earlier pass has too
MIN_BARE_AREA_M2 = 10.0
# A smaller correction is left to the registration of each submap, or is within the objects' error.
MIN_SURFACE_CORRECTION_M, MIN_OBJECT_CORRECTION_M = 0.06, 0.3


@dataclass(frozen=True)
class Closure:
    """Relative to `node_id`, the current node belongs where `correction` takes it."""

    node_id: int
    correction: Floats
    is_significant: bool = True
    is_verified: bool = True


class LoopDetector:
    """Compares the robot's recent surroundings with what it mapped on an earlier pass."""

    def __init__(self, integrator: SubmapIntegrator, store: TrackStore) -> None:
        self._integrator, self._store = integrator, store
        self._checked_position = np.full(3, np.inf)

    def find_closure(self, *, force: bool) -> Closure | None:
        """Return a closure at the current node, if any. `force` searches without new travel."""
        integrator, graph = self._integrator, self._integrator.graph
        origin, jump = integrator.sensor_origin, integrator.pop_jump()
        is_due = force or jump or math.dist(origin, self._checked_position) > CHECK_SPACING_M
        if graph.current_node_id < 0 or not is_due:
            return None
        self._checked_position, path_lengths = origin, graph.compute_path_lengths()
        is_earlier = graph.is_across_loop(path_lengths)
        node_id, closure = graph.find_nearest_node(origin, is_earlier), None
        max_error = BASE_ERROR + ERROR_PER_METER * path_lengths[node_id]
        is_near = is_earlier.any() and (
            math.dist(graph.positions[node_id], origin) < MAX_CLOSURE_DISTANCE_M + max_error[0] / 2
        )
        if is_near and len(integrator.voxel_map):
            closure = self._match_surfaces(node_id, is_earlier, max_error)
        # A lidar has tracked the robot better than a SLAM, until a loop closes.
        if jump and not closure and (is_near or not len(integrator.voxel_map)):
            closure = self._interpret_jump(node_id if is_near else jump.node_id, path_lengths)
        if jump and not closure:
            integrator.move_reported_frames(jump.new_from_old)
        if is_near and not closure and not len(integrator.voxel_map):
            is_recent = (path_lengths < RECENT_PATH_LENGTH_M) & ~is_earlier
            closure = self._match_landmarks(node_id, is_earlier, is_recent, max_error)
        return closure

    def _match_surfaces(self, node_id: int, is_earlier: Bools, max_error: Floats) -> Closure | None:
        integrator, graph = self._integrator, self._integrator.graph
        voxel_map, origin = integrator.voxel_map, integrator.sensor_origin
        tile_keys = find_tiles_in_radius(origin, LOCAL_RADIUS_M + max_error[0])
        voxel_ids = integrator.select_storey_voxel_ids(tile_keys, origin)
        rows = voxel_map.get_rows(voxel_ids)
        is_recent = rows["last_hit_submap"] > voxel_map.submap_count - RECENT_SUBMAP_COUNT
        is_recent &= compute_norms(rows["point"] - origin) < LOCAL_RADIUS_M
        is_old = is_earlier[graph.voxel_node_ids[voxel_ids]]
        recent_cells, old_cells = (
            np.unique(compute_voxel_keys(rows["point"][is_used][::5], 0.5))
            for is_used in (is_recent, is_old)
        )
        if np.isin(recent_cells, old_cells).sum() <= MIN_OVERLAP_FRACTION * len(recent_cells):
            return None
        is_recent_point = np.arange(len(integrator.trajectory))[::-1] < 5 * RECENT_SUBMAP_COUNT
        source = extract_surfaces(integrator, voxel_ids[is_recent], is_recent_point)
        target = extract_surfaces(
            integrator, voxel_ids[is_old], is_earlier[graph.trajectory_node_ids]
        )
        if not (source and target):
            return None
        fits = [evaluate_fit(source, target, align_clouds(source, target, np.eye(4)))]
        error = self._compute_error(fits[0].target_from_source)
        if (error > BASE_ERROR).any() or not fits[0].is_consistent:
            fits = find_fits(source, target, [np.eye(4)], (max_error[0], max_error[1]))
        verdict, index = select_fit(fits, MIN_BARE_AREA_M2)
        if verdict is not Verdict.CERTAIN or not fits[index].shares_floor:
            return None
        return self._create_closure(
            node_id, fits[index].target_from_source, max_error, MIN_SURFACE_CORRECTION_M
        )

    def _match_landmarks(
        self, node_id: int, is_earlier: Bools, is_recent: Bools, max_error: Floats
    ) -> Closure | None:
        verdict, correction = match_constellations(
            extract_landmarks(self._integrator, self._store, is_recent, is_local=True),
            extract_landmarks(self._integrator, self._store, is_earlier),
        )
        if verdict is not Verdict.CERTAIN:
            return None
        return self._create_closure(node_id, correction, max_error, MIN_OBJECT_CORRECTION_M)

    def _interpret_jump(self, node_id: int, path_lengths: Floats) -> Closure | None:
        """Return the closure that makes the new poses agree with those reported at `node_id`, if
        drift can explain it. Otherwise the robot's whole frame has moved.
        """
        world_from_map = self._integrator.get_reported_frame(node_id)
        if world_from_map is None or node_id == self._integrator.graph.current_node_id:
            return None
        correction = world_from_map @ invert_transform(self._integrator.world_from_map)
        max_error = BASE_ERROR + ERROR_PER_METER * path_lengths[node_id]
        if (self._compute_error(correction) > max_error).any():
            return None
        return Closure(node_id, correction, is_verified=not len(self._integrator.voxel_map))

    def _create_closure(
        self, node_id: int, correction: Floats, max_error: Floats, min_correction: float
    ) -> Closure | None:
        distance, angle = error = self._compute_error(correction)
        if (error > max_error).any():
            return None
        return Closure(node_id, correction, distance + angle * LOCAL_RADIUS_M / 2 > min_correction)

    def _compute_error(self, correction: Floats) -> Floats:
        """Return by how much `correction` moves and turns the sensor."""
        pose = create_transform(self._integrator.sensor_origin)
        return np.array(compute_pose_distance(correction @ pose, pose))
