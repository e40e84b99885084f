"""Searches for the robot's surroundings in the other partitions of the map."""

import math
from dataclasses import dataclass

import numpy as np

from xiao_hei_vln.geometry.arrays import Bools, Floats, compute_norms
from xiao_hei_vln.geometry.transforms import compute_pose_distance, invert_transform
from xiao_hei_vln.localization.constellations import (
    Constellation,
    are_labels_consistent,
    match_constellations,
)
from xiao_hei_vln.localization.global_registration import (
    Verdict,
    confirm_prior,
    find_fits,
    select_fit,
)
from xiao_hei_vln.localization.surface_fit import SurfaceCloud
from xiao_hei_vln.mapping.submaps import SubmapIntegrator
from xiao_hei_vln.mapping.voxel_map import find_tiles_in_radius
from xiao_hei_vln.tracking.place_evidence import LOCAL_RADIUS_M, extract_landmarks, extract_surfaces
from xiao_hei_vln.tracking.track_store import TrackStore

RETRY_GROWTH_FRACTION = 0.15  # of the voxels around the sensor, added since the last attempt
RETRY_SUBMAP_COUNT = 30  # by then, people who stood in the way may have gone
MIN_BARE_AREA_M2 = 40.0  # of walls that identify a place without furniture
# Within one robot frame, another storey is searched only this near to the reported pose.
MAX_STOREY_ERROR = (1.0, math.radians(10))  # meters, radians
MAX_ORIGIN_DISTANCE_M = 1.0  # a session that starts farther from the origin has a localizer


@dataclass(frozen=True)
class Relocalization:
    """The pose of the active partition in another."""

    partition_id: int
    other_from_active: Floats


class Relocalizer:
    """Searches whenever there is new evidence. `verdict` is the last search's outcome."""

    def __init__(self, integrator: SubmapIntegrator, store: TrackStore) -> None:
        self.verdict = Verdict.UNKNOWN
        self._integrator, self._store = integrator, store
        self._targets: dict[int, SurfaceCloud | None] = {}  # by partition id
        self._partition_ids: tuple[int, ...] = ()  # the active one, then all
        self._voxel_count = self._submap_count = 0  # at the last attempt
        self._landmark_keys: list[object] = []

    def find_pose(self, *, force: bool) -> Relocalization | None:
        """Return a certain pose, if there is one. `force` searches after any new submap."""
        integrator, graph = self._integrator, self._integrator.graph
        if len(graph.partitions) == 1 or graph.current_node_id < 0:
            self._targets.clear()
            return None
        if (ids := (graph.active_partition_id, *graph.partitions)) != self._partition_ids:
            self._targets, self._partition_ids, self._submap_count = {}, ids, -RETRY_SUBMAP_COUNT
        is_active = graph.nodes["partition"] == graph.active_partition_id
        landmarks = extract_landmarks(integrator, self._store, is_active, is_local=True)
        voxel_ids = integrator.select_storey_voxel_ids(
            find_tiles_in_radius(integrator.sensor_origin, LOCAL_RADIUS_M), integrator.sensor_origin
        )
        new_submap_count = integrator.closed_submap_count - self._submap_count
        if len(voxel_ids) and (
            len(integrator.voxel_map) - self._voxel_count > RETRY_GROWTH_FRACTION * len(voxel_ids)
            or new_submap_count >= (1 if force else RETRY_SUBMAP_COUNT)
        ):
            self._voxel_count = len(integrator.voxel_map)
            self._submap_count = integrator.closed_submap_count
            distances = compute_norms(np.array(integrator.trajectory) - integrator.sensor_origin)
            source = extract_surfaces(integrator, voxel_ids, distances < LOCAL_RADIUS_M / 2)
            if source and (result := self._match_surfaces(source, landmarks)):
                return result
        # Objects alone decide only where either side has no surfaces.
        ids_without_surfaces = [
            id_ for id_ in self._get_other_ids() if not (len(voxel_ids) and self._get_target(id_))
        ]
        landmark_keys: list[object] = [*ids_without_surfaces, landmarks.centers.tobytes()]
        if not ids_without_surfaces or landmark_keys == self._landmark_keys:
            return None
        self._landmark_keys = landmark_keys
        return self._match_landmarks(landmarks, ids_without_surfaces)

    def _match_surfaces(
        self, source: SurfaceCloud, landmarks: Constellation
    ) -> Relocalization | None:
        graph = self._integrator.graph
        group_id = graph.partitions[graph.active_partition_id].group_id
        candidates, confirmed = [], []
        has_localizer = (
            math.hypot(*self._integrator.partition_start_pose[:2, 3]) > MAX_ORIGIN_DISTANCE_M
        )
        for partition_id in self._get_other_ids():
            if not (target := self._get_target(partition_id)):
                continue
            priors = self._predict_poses(partition_id)
            is_storey = graph.partitions[partition_id].group_id == group_id
            fits = find_fits(source, target, priors, MAX_STOREY_ERROR if is_storey else None)
            candidates += [(partition_id, fit) for fit in fits]
            if not is_storey:
                confirmed += [
                    (partition_id, fit, prior is priors[0])
                    for prior in priors
                    for fit in fits
                    if confirm_prior(source, fit, prior, has_localizer and prior is priors[0])
                ]
        self.verdict, index = select_fit([fit for _, fit in candidates], MIN_BARE_AREA_M2)
        if self.verdict is Verdict.CERTAIN:
            partition_id, fit = candidates[index]
            # Storeys often have the same walls.
            if graph.partitions[partition_id].group_id == group_id and not fit.has_furniture:
                self.verdict = Verdict.AMBIGUOUS
                return None
        elif len({fit for _, fit, _ in confirmed}) == 1:
            # A predicted pose needs less evidence. Only a localizer's can settle an ambiguity.
            partition_id, fit, is_same_frame = confirmed[0]
            is_localized = is_same_frame and has_localizer
            if self.verdict is Verdict.AMBIGUOUS and not is_localized:
                return None
        else:
            return None
        is_consistent = are_labels_consistent(
            landmarks, self._extract_landmarks(partition_id), fit.target_from_source
        )
        self.verdict = Verdict.CERTAIN if is_consistent else Verdict.UNKNOWN
        return Relocalization(partition_id, fit.target_from_source) if is_consistent else None

    def _match_landmarks(
        self, landmarks: Constellation, partition_ids: list[int]
    ) -> Relocalization | None:
        results = {
            id_: match_constellations(
                landmarks, self._extract_landmarks(id_), self._predict_poses(id_)
            )
            for id_ in partition_ids
        }
        found = [(id_, *result) for id_, result in results.items() if result[0] != Verdict.UNKNOWN]
        if not found:
            return None
        partition_id, verdict, transform = found[0]
        self.verdict = verdict if len(found) == 1 else Verdict.AMBIGUOUS
        return Relocalization(partition_id, transform) if self.verdict is Verdict.CERTAIN else None

    def _predict_poses(self, partition_id: int) -> list[Floats]:
        """Return `other_from_active` if the robot's frame is unchanged, and, if that differs, if
        the robot started where it had stopped.
        """
        integrator = self._integrator
        priors = [invert_transform(integrator.graph.predict_active_from(partition_id))]
        previous_id, previous_from_active = integrator.continuation
        if previous_id == partition_id and any(
            compute_pose_distance(priors[0], previous_from_active)
        ):
            priors.append(previous_from_active)
        return priors

    def _get_other_ids(self) -> list[int]:
        graph = self._integrator.graph
        return [id_ for id_ in graph.partitions if id_ != graph.active_partition_id]

    def _is_node_in(self, partition_id: int) -> Bools:
        return np.asarray(self._integrator.graph.nodes["partition"] == partition_id)

    def _extract_landmarks(self, partition_id: int) -> Constellation:
        return extract_landmarks(self._integrator, self._store, self._is_node_in(partition_id))

    def _get_target(self, partition_id: int) -> SurfaceCloud | None:
        if partition_id not in self._targets:
            integrator, is_node_used = self._integrator, self._is_node_in(partition_id)
            voxel_ids = np.flatnonzero(is_node_used[integrator.graph.voxel_node_ids])
            self._targets[partition_id] = extract_surfaces(
                integrator,
                voxel_ids[integrator.voxel_map.is_occupied(voxel_ids)],
                is_node_used[integrator.graph.trajectory_node_ids],
            )
        return self._targets[partition_id]
