"""Maintains the voxel map and the object tracks from scans and detections."""

import itertools
import logging
import math
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from xiao_hei_vln.config import Config
from xiao_hei_vln.geometry.arrays import Bools, Floats, Ints
from xiao_hei_vln.geometry.boxes import Vector, to_vector
from xiao_hei_vln.geometry.transforms import transform_points
from xiao_hei_vln.localization.global_registration import Verdict
from xiao_hei_vln.mapping.free_space_carving import MAX_CARVING_RANGE_M
from xiao_hei_vln.mapping.structure_segmentation import StructureClass
from xiao_hei_vln.mapping.submaps import SubmapIntegrator
from xiao_hei_vln.mapping.voxel_map import find_tiles_in_radius
from xiao_hei_vln.mapping.voxel_projection import VoxelProjection, project_voxels
from xiao_hei_vln.records import CameraImage, Detection, StampedCameraPose
from xiao_hei_vln.tracking.association import associate_observations, prune_unconfirmed_tracks
from xiao_hei_vln.tracking.keyframe_selection import REVISIT_INTERVAL_NS, Keyframe, Viewpoint
from xiao_hei_vln.tracking.keyframe_views import (
    KeyframeDetections,
    KeyframeView,
    create_keyframe_view,
)
from xiao_hei_vln.tracking.loop_closure import LoopDetector
from xiao_hei_vln.tracking.map_correction import MapCorrection, correct_tracks
from xiao_hei_vln.tracking.mask_lifting import lift_mask
from xiao_hei_vln.tracking.relocalization import Relocalizer
from xiao_hei_vln.tracking.state import MapState
from xiao_hei_vln.tracking.stored_viewpoints import StoredViewpoints
from xiao_hei_vln.tracking.track_store import TrackStore
from xiao_hei_vln.tracking.tracks import Observation, Track
from xiao_hei_vln.tracking.triangulation import BearingObservation
from xiao_hei_vln.tracking.triangulation_tracker import WINDOW_KEYFRAME_COUNT, TriangulationTracker
from xiao_hei_vln.tracking.view_coverage import (
    compute_keyframe_roi_mask,
    compute_unexplained_mask,
    update_coverage_and_color,
)

log = logging.getLogger(__name__)

RETRY_DELAY_SUBMAP_COUNT = 5  # the lidar may yet scan what the camera saw behind the robot
MOBILE_LABELS = ("person", "dog", "cat")
MAX_UNSCANNED_COVERAGE = 0.7  # an unlifted mask with more voxel coverage is not triangulated


@dataclass(frozen=True, eq=False)
class _PendingKeyframe:
    """Detections that are queued for lifting."""

    keyframe: KeyframeDetections
    image: CameraImage
    is_first_batch: bool  # of this keyframe; region proposals and retries come later
    retry_submap_count: int = 0  # closed submap count at which to retry; 0 on the first attempt


class SemanticMapper:
    """The only writer of the voxel map and the track store, optionally restored from `map_state`.

    Unless `live` is set, `keyframe_history` retains every keyframe's detections.
    """

    def __init__(
        self, config: Config, map_state: MapState | None = None, *, live: bool = False
    ) -> None:
        saved_state = map_state.voxel_map_state if map_state else None
        if map_state and not (
            len(map_state.voxel_map_state.voxels) or map_state.track_store.tracks
        ):
            saved_state = None  # there is nothing to relocalize in
        self.submap_integrator = SubmapIntegrator(config, saved_state, live=live)
        self.track_store = map_state.track_store.copy() if map_state else TrackStore()
        last_keyframe_id = max((view.id for view in self.track_store.views), default=0)
        self.keyframe_id_counter = itertools.count(last_keyframe_id + 1)
        self.keyframe_history: dict[int, KeyframeDetections] | None = None if live else {}
        # Viewpoints whose keyframe is fully integrated into the map.
        self.processed_viewpoint_ids = {v.id for v in (map_state.viewpoints if map_state else ())}
        self._triangulation_tracker = TriangulationTracker()
        self._triangulation_enabled = config.stages.triangulation
        self._pending_keyframes: deque[_PendingKeyframe] = deque()
        self._lifted_centers: dict[Detection, tuple[int, Vector]] = {}  # with the view's id
        # What the triangulation tracker was given, to give it again after a correction.
        self._bearings: deque[tuple[int, list[BearingObservation]]] = deque(
            maxlen=2 * WINDOW_KEYFRAME_COUNT
        )
        integrator = self.submap_integrator
        self._relocalizer = Relocalizer(integrator, self.track_store)
        self._loop_detector = LoopDetector(integrator, self.track_store)
        self._stored_viewpoints = StoredViewpoints()
        self._stored_viewpoints.store(
            map_state.viewpoints if map_state else (), integrator.world_from_map
        )
        self._has_joined_partitions = False  # since `exchange_viewpoints`
        self._stale_viewpoint_ids: set[int] = set()  # likewise
        self._is_resumed = len(integrator.graph.nodes) > 0
        self.loop_closure_count = 0

    @property
    def is_relocalizing(self) -> bool:
        """Whether there is an earlier map, and the robot has not been found in any part of it."""
        graph = self.submap_integrator.graph
        group_id = graph.partitions[graph.active_partition_id].group_id
        return group_id == self.submap_integrator.unlocated_group_id or (
            self._is_resumed and not self.submap_integrator.has_started
        )

    @property
    def localization_status(self) -> str:
        """A sentence on whether the robot has been found in the earlier map."""
        if not self.is_relocalizing:
            return "localised"
        verdict = self._relocalizer.verdict
        verdict = Verdict.UNKNOWN if verdict is Verdict.CERTAIN else verdict
        return f"mapping separately from the saved map, because this place is {verdict.value}"

    def update_localization(self, *, force: bool = False) -> bool:
        """Join a partition that is recognized, and close a loop; return whether the map moved.

        `force` searches even without much new evidence, for when no more is expected.
        """
        graph, has_moved = self.submap_integrator.graph, False
        if result := self._relocalizer.find_pose(force=force):
            log.info("relocalised in the earlier map")
            corrections = graph.join_partition(result.partition_id, result.other_from_active)
            self._apply_corrections(corrections, keeps_map_frame=False)
            has_moved = self._has_joined_partitions = True
        has_jumped = self.submap_integrator.has_pending_jump
        if closure := self._loop_detector.find_closure(force=force):
            graph.add_closure(closure.node_id, closure.correction, is_verified=closure.is_verified)
            if closure.is_significant:
                self._apply_corrections(graph.optimize(), keeps_map_frame=not has_jumped)
                self.loop_closure_count += 1
                has_moved = True
        return has_moved

    def is_published(self, track: Track) -> bool:
        """Return whether the pose of `track` in the robot's frame is known."""
        position = track.observations[0].view.sensor_origin
        return self.submap_integrator.find_map_from_world(position) is not None

    def exchange_viewpoints(self, viewpoints: list[Viewpoint]) -> list[Viewpoint]:
        """Given the keyframe selector's `viewpoints`, return those of the active partition."""
        integrator, stored = self.submap_integrator, self._stored_viewpoints
        if (world_from_map := integrator.previous_world_from_map) is not None:
            start_stamp = integrator.partition_start_stamp
            stored.store([v for v in viewpoints if v.stamp < start_stamp], world_from_map)
            viewpoints = [v for v in viewpoints if v.stamp >= start_stamp]
            integrator.previous_world_from_map = None
        if self._has_joined_partitions:
            self._has_joined_partitions = False
            viewpoints = stored.release(integrator.graph, integrator.world_from_map) + viewpoints
        stale_ids, self._stale_viewpoint_ids = self._stale_viewpoint_ids, set()
        return [
            replace(v, stamp=v.stamp - REVISIT_INTERVAL_NS) if v.id in stale_ids else v
            for v in viewpoints
        ]

    def export_viewpoints(self, viewpoints: Sequence[Viewpoint]) -> tuple[Viewpoint, ...]:
        """Return the processed ones among the stored viewpoints and the selector's `viewpoints`."""
        stored = self._stored_viewpoints.export(self.submap_integrator.world_from_map)
        return tuple(v for v in (*stored, *viewpoints) if v.id in self.processed_viewpoint_ids)

    def compute_roi_mask(self, keyframe: Keyframe) -> Bools | None:
        """Return the mask of the pixels of `keyframe` that need inference. If there are none, mark
        its viewpoint as processed and return None.
        """
        voxel_map = self.submap_integrator.voxel_map
        roi_mask = compute_keyframe_roi_mask(
            keyframe, voxel_map, *self._get_local_voxel_ids_and_pose(keyframe.frame)
        )
        if roi_mask is None:
            self.processed_viewpoint_ids.add(keyframe.viewpoint_id)
        return roi_mask

    def compute_unexplained_mask(self, keyframe: KeyframeDetections) -> Bools:
        """Return the pixels where the map shows an object that `keyframe` has not detected."""
        return compute_unexplained_mask(self._project_map(keyframe), keyframe.detections)

    def add_detections(
        self, keyframe: KeyframeDetections, image: CameraImage, *, is_first_batch: bool = True
    ) -> None:
        """Queue the detections of `keyframe` for lifting; more batches of them may follow."""
        self._pending_keyframes.append(_PendingKeyframe(keyframe, image, is_first_batch))
        if self.keyframe_history is not None:
            earlier = [] if is_first_batch else self.keyframe_history[keyframe.id].detections
            detections = earlier + keyframe.detections
            self.keyframe_history[keyframe.id] = replace(keyframe, detections=detections)

    def flush_submap_for_newest_keyframe(self) -> None:
        """Integrate the scans that the newest pending keyframe needs into the map immediately."""
        if self._pending_keyframes:
            camera_pose = self._pending_keyframes[-1].keyframe.camera_pose
            self.submap_integrator.flush_open_submap(camera_pose)

    def lift_next_keyframe(self, *, force: bool) -> bool:
        """Lift the first pending keyframe whose scans are integrated; return whether there was one.

        `force` lifts a keyframe regardless of its scans, for when no more scans are expected.
        """
        integrator = self.submap_integrator
        for pending in self._pending_keyframes:
            if force or (
                pending.retry_submap_count <= integrator.closed_submap_count
                and integrator.has_integrated_scans_for(pending.keyframe.camera_pose)
            ):
                self._pending_keyframes.remove(pending)
                self._lift_keyframe(pending, can_retry=not (force or pending.retry_submap_count))
                return True
        return False

    def triangulate_window(self, min_new_keyframe_count: int) -> bool:
        """Triangulate the unlifted detections, if so many keyframes are new; return if it ran."""
        tracker = self._triangulation_tracker
        return tracker.triangulate_window(self.track_store, min_new_keyframe_count)

    def remove_departed_tracks(self) -> None:
        """Remove the tracks near the sensor whose voxels the lidar now sees through."""
        voxel_map, origin = self.submap_integrator.voxel_map, self.submap_integrator.sensor_origin
        departed_tracks = [
            track
            for track in self.track_store.tracks.values()
            if math.dist((box := track.bounding_box).center, origin)
            < MAX_CARVING_RANGE_M + max(box.size)
            and voxel_map.is_object_removed(track.voxel_ids)
        ]
        for track in departed_tracks:
            # Its remaining voxels would occlude what is behind them.
            is_structure = voxel_map.rows["surface"][track.voxel_ids] != StructureClass.NONE
            voxel_map.clear_voxels(track.voxel_ids[~is_structure])
            self.track_store.remove_track(track.id)
        crowded_views = {
            observation.view
            for track in departed_tracks
            for observation in track.observations
            if observation.detection.object_class.label in MOBILE_LABELS
        }
        for view in crowded_views:
            self._invalidate_view(view)

    def get_track_assignments(self) -> dict[Detection, tuple[int, Vector]]:
        """Map each located detection to its track id (-1 if none holds it now) and its box center
        in the world frame.
        """
        assignments = {found: (-1, center) for found, (_, center) in self._lifted_centers.items()}
        tracks = self.track_store.tracks.values()
        return assignments | {
            o.detection: (track.id, o.box.center) for track in tracks for o in track.observations
        }

    def _invalidate_view(self, view: KeyframeView) -> None:
        """Have what `view` faced examined again, since someone who has left was in the way."""
        integrator, origin = self.submap_integrator, view.sensor_origin
        tile_keys = find_tiles_in_radius(origin, MAX_CARVING_RANGE_M)
        voxel_ids = integrator.select_storey_voxel_ids(tile_keys, origin)
        visible_ids = project_voxels(
            integrator.voxel_map, voxel_ids, view.world_from_camera, view.camera
        ).voxel_ids
        integrator.voxel_map.rows["view_coverage"][visible_ids] = 0
        self._stale_viewpoint_ids.add(view.viewpoint_id)

    def _apply_corrections(self, corrections: Floats, *, keeps_map_frame: bool) -> None:
        integrator, node_ids = self.submap_integrator, self.submap_integrator.graph.node_id_by_view
        voxel_ids = integrator.apply_corrections(corrections, keeps_map_frame=keeps_map_frame)
        correction = MapCorrection(
            corrections, node_ids, voxel_ids, integrator.voxel_map.rows["point"]
        )
        correct_tracks(self.track_store, correction)
        self._triangulation_tracker = TriangulationTracker()
        for keyframe_id, bearings in self._bearings:
            bearings[:] = [replace(b, view=correction.correct_view(b.view)) for b in bearings]
            self._triangulation_tracker.add_observations(keyframe_id, bearings)
        for detection, (view_id, center) in self._lifted_centers.items():
            position = transform_points(corrections[node_ids[view_id]], np.array(center))
            self._lifted_centers[detection] = view_id, to_vector(position)

    def _get_local_voxel_ids_and_pose(self, camera_pose: StampedCameraPose) -> tuple[Ints, Floats]:
        integrator = self.submap_integrator
        world_from_camera = integrator.locate_camera(camera_pose)[0]
        voxel_ids = integrator.select_local_voxel_ids(camera_pose, world_from_camera[:3, 3])
        return voxel_ids, world_from_camera

    def _project_map(self, keyframe: KeyframeDetections) -> VoxelProjection:
        voxel_ids, pose = self._get_local_voxel_ids_and_pose(keyframe.camera_pose)
        return project_voxels(self.submap_integrator.voxel_map, voxel_ids, pose, keyframe.camera)

    def _lift_keyframe(self, pending: _PendingKeyframe, *, can_retry: bool) -> None:
        keyframe, integrator = pending.keyframe, self.submap_integrator
        projection = self._project_map(keyframe)
        view = create_keyframe_view(keyframe, projection, pending.image.roi_mask)
        integrator.graph.node_id_by_view[view.id] = integrator.locate_camera(keyframe.camera_pose)[
            1
        ]
        observations, unlifted_detections = [], []
        for detection in keyframe.detections:
            indices = lift_mask(detection.mask, detection.class_probabilities, projection)
            if indices is None:
                unlifted_detections.append(detection)
                continue
            indices = indices[np.argsort(projection.voxel_ids[indices])]
            voxel_ids, points = projection.voxel_ids[indices], projection.points[indices]
            box = integrator.voxel_map.fit_object_box(points)
            observations.append(Observation(view, detection, box, voxel_ids, points))
        associate_observations(self.track_store, observations)
        if pending.is_first_batch:
            self.track_store.add_view(view)
            prune_unconfirmed_tracks(self.track_store, view)
            update_coverage_and_color(integrator.voxel_map, projection, pending.image)
            self.processed_viewpoint_ids.add(keyframe.viewpoint_id)
        if self.keyframe_history is not None:
            self._lifted_centers |= {o.detection: (view.id, o.box.center) for o in observations}

        if unlifted_detections and can_retry:
            unlifted = replace(keyframe, detections=unlifted_detections)
            retry_count = integrator.closed_submap_count + RETRY_DELAY_SUBMAP_COUNT
            retry = _PendingKeyframe(unlifted, pending.image, False, retry_count)
            self._pending_keyframes.append(retry)
        elif self._triangulation_enabled:
            bearings = [
                BearingObservation(view, detection)
                for detection in unlifted_detections
                if projection.areas[projection.find_indices_in_mask(detection.mask)].sum()
                < MAX_UNSCANNED_COVERAGE * detection.mask.area
            ]
            self._triangulation_tracker.add_observations(keyframe.id, bearings)
            self._bearings.append((keyframe.id, bearings))
