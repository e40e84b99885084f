"""Groups scans into short submaps and registers each in a continuous frame, the world frame.

The robot's map frame may have large coordinates and may jump. The world frame has its origin at the
first pose and never jumps; only a correction of the pose graph moves what is in it.
"""

import math
from collections import deque
from dataclasses import dataclass, field, replace

import numpy as np
from numba import njit

from xiao_hei_vln.config import Config
from xiao_hei_vln.geometry.arrays import Floats, Ints
from xiao_hei_vln.geometry.transforms import (
    compute_pose_distance,
    create_transform,
    invert_transform,
    transform_points,
)
from xiao_hei_vln.geometry.voxels import compute_voxel_keys
from xiao_hei_vln.localization.pose_graph import to_matrix, to_pose
from xiao_hei_vln.localization.registration import correct_drift, register_points, subsample_points
from xiao_hei_vln.mapping.floor_reflections import find_floor_reflections
from xiao_hei_vln.mapping.free_space_carving import carve_free_space
from xiao_hei_vln.mapping.state import VoxelMapState
from xiao_hei_vln.mapping.storeys import StoreyBounds, estimate_sensor_height, find_storeys
from xiao_hei_vln.mapping.submap_graph import SubmapGraph, correct_points
from xiao_hei_vln.mapping.voxel_map import (
    TILE_SIZE_M,
    VoxelMap,
    compute_tile_keys,
    find_tiles_in_radius,
)
from xiao_hei_vln.records import NS_PER_SECOND, LidarScan, StampedCameraPose
from xiao_hei_vln.sensors.pose_continuity import ScanAfterBreak

MAX_SUBMAP_DURATION_NS = 2 * NS_PER_SECOND
MIN_SUBMAP_DURATION_NS = NS_PER_SECOND // 2
MAX_DRIFT_M = 0.5  # maximum offset between the published frame and the robot's map frame
# A smaller pose jump is a localizer's routine correction, and the reported pose is right.
MAX_ROUTINE_JUMP_M, MAX_ROUTINE_JUMP_RAD = 0.25, 0.05
MAX_SUBMAP_POINT_COUNT = 600_000
# A keyframe is projected against the tiles of submaps within this interval of its stamp.
VISIBILITY_WINDOW_NS = 5 * NS_PER_SECOND
NEAR_FIELD_RADIUS_M = 3.0  # tiles this close are always included, to cover the lidar's blind cone
MAX_REGISTRATION_RANGE_M = 12.0  # more distant returns are too sparse for normal estimation
RESEGMENTATION_FRACTION = 0.005  # fraction of new voxels that triggers structure segmentation
RECENT_SUBMAP_COUNT = 4  # these have no drift relative to each other
TRAJECTORY_SPACING_M = 0.2
MIN_THINNED_TRAJECTORY_LENGTH = 5000  # points; a longer trajectory loses its repeated passes
MIN_RANGE_M = 0.15  # closer returns come from the sensor housing
_ANGULAR_BIN_RAD = math.radians(4)  # larger than the beam spacing of any lidar


@dataclass
class Submap:
    """Consecutive scans of one pose epoch that are registered as a rigid unit."""

    start_stamp: int
    epoch: int
    origin: Floats  # sensor position at the first scan, in the map frame
    scans: list[LidarScan] = field(default_factory=list)

    def can_accept_scan(self, scan: LidarScan) -> bool:
        """Return whether `scan` has the same epoch and the point and duration limits allow it."""
        has_capacity = (
            sum(len(stored_scan.points) for stored_scan in self.scans) < MAX_SUBMAP_POINT_COUNT
        )
        return (
            has_capacity
            and not isinstance(scan, ScanAfterBreak)
            and scan.epoch == self.epoch
            and abs(scan.stamp - self.start_stamp) < MAX_SUBMAP_DURATION_NS
        )


@dataclass(frozen=True)
class SubmapPose:
    """The time range, registered pose and tiles of a closed submap."""

    start_stamp: int
    end_stamp: int
    epoch: int
    world_from_map: Floats
    tile_points: Floats  # the center of each tile that contains returns of the submap
    node_id: int
    number: int  # as in a voxel's `last_hit_submap`

    def compute_time_distance(self, epoch: int, stamp: int) -> tuple[bool, int]:
        """Return the sort key (`epoch` differs, nanoseconds from the time range to `stamp`).

        The distance is negative for a `stamp` inside the range.
        """
        return self.epoch != epoch, max(self.start_stamp - stamp, stamp - self.end_stamp)


@dataclass(frozen=True)
class PoseJump:
    """A pose jump that is larger than a routine correction."""

    node_id: int  # at the previous such jump, or else at the start
    new_from_old: Floats


class SubmapIntegrator:
    """Integrates scans into a voxel map, one submap at a time, and hangs each on `graph`.

    A scan without points only advances the trajectory, for a robot that has no lidar.
    """

    def __init__(
        self, config: Config, saved_state: VoxelMapState | None = None, *, live: bool = False
    ) -> None:
        self.voxel_map, self.graph = VoxelMap(config.map.voxel), SubmapGraph()
        self.map_from_world: Floats = np.eye(4)  # publishes the active partition
        self.world_from_map: Floats = np.eye(4)  # of the last submap
        self.closed_submap_count = 0
        self.trajectory: list[Floats] = []  # sensor positions in the world frame
        self.partition_start_pose: Floats = np.eye(4)  # of the sensor, in the map frame
        # The previous partition's id, and the transform into it if the robot has not been moved.
        self.continuation: tuple[int, Floats] = (-1, np.eye(4))
        # `world_from_map` before the active partition started; None once that has been read.
        self.previous_world_from_map: Floats | None = None
        self.partition_start_stamp = 0
        self.unlocated_group_id = -1  # started by a resume or a restart; it ends when joined
        self._voxel_count_at_segmentation = 0
        self.has_started = False
        self._max_range, self._stages = config.map.max_range, config.stages
        # Live output must follow the robot's current frame, for planners; a replay keeps the
        # drift-free frame.
        self._max_drift = MAX_DRIFT_M if live else math.inf
        self._open_submap: Submap | None = None
        self._submap_poses: deque[SubmapPose] = deque(maxlen=300)
        self._world_from_sensor: Floats = np.eye(4)  # at the last integrated scan
        self._reported_frames: dict[int, Floats] = {}  # `world_from_map` by node id
        self._jump: PoseJump | None = None
        self._jump_node_id = 0
        self._max_trajectory_length = MIN_THINNED_TRAJECTORY_LENGTH
        if saved_state:
            self._restore_state(saved_state)
        self._storeys = find_storeys(self.graph, self.graph.active_partition_id)

    @property
    def sensor_origin(self) -> Floats:
        """The world-frame sensor position at the last integrated scan."""
        return self._world_from_sensor[:3, 3]

    def export_state(self, *, copies_voxels: bool = True) -> VoxelMapState:
        """Return the state needed to resume mapping. The open submap is not included."""
        voxel_map = self.voxel_map
        return VoxelMapState(
            voxel_map.voxel_size,
            voxel_map.rows.copy() if copies_voxels else voxel_map.rows,
            voxel_map.noise_stddev,
            voxel_map.has_walls,
            np.reshape(self.trajectory, (-1, 3)),
            self.map_from_world,
            self.world_from_map,
            self._world_from_sensor,
            self.graph.copy(),
        )

    def _restore_state(self, state: VoxelMapState) -> None:
        self.voxel_map, self.graph = VoxelMap(state.voxel_size, state.voxels), state.graph.copy()
        self.voxel_map.noise_stddev, self.voxel_map.has_walls = state.noise_stddev, state.has_walls
        self.trajectory, self._world_from_sensor = list(state.trajectory), state.world_from_sensor
        self.map_from_world, self.world_from_map = state.map_from_world, state.world_from_map

    def find_map_from_world(self, position: Floats) -> Floats | None:
        """Return the transform that publishes the world `position`; None if it is in a partition
        whose pose in the robot's frame is unknown.
        """
        partition_id = self.graph.find_partition_id(position)
        return self.graph.find_map_from_partition(partition_id, self.map_from_world)

    def get_submap_stamp(self, submap_number: int) -> int | None:
        """Return the end stamp of the submap that a voxel's `last_hit_submap` names, if recent."""
        return next((p.end_stamp for p in self._submap_poses if p.number == submap_number), None)

    @property
    def has_pending_jump(self) -> bool:
        """Whether `pop_jump` would return one."""
        return self._jump is not None

    def pop_jump(self) -> PoseJump | None:
        """Return the pose jump since the last call, if there was one."""
        jump, self._jump = self._jump, None
        return jump

    def get_reported_frame(self, node_id: int) -> Floats | None:
        """Return `world_from_map` as it was at the node `node_id`, if the map frame is the same."""
        return self._reported_frames.get(node_id)

    def move_reported_frames(self, new_from_old: Floats) -> None:
        """Record that the robot's whole map frame has moved by `new_from_old`."""
        old_from_new = invert_transform(new_from_old)
        self._reported_frames = {i: f @ old_from_new for i, f in self._reported_frames.items()}

    def apply_corrections(self, corrections: Floats, *, keeps_map_frame: bool) -> Ints:
        """Move all that hangs on each node by its entry in `corrections` (N x 4 x 4), and return
        the new id of each voxel. Unless `keeps_map_frame`, publish in the robot's current frame.
        """
        graph, points = self.graph, self.voxel_map.rows["point"]
        is_moved = (corrections != np.eye(4)).any(axis=(1, 2))
        voxel_ids = np.flatnonzero(is_moved[graph.voxel_node_ids])
        new_voxel_ids, kept_ids = self.voxel_map.move_voxels(
            voxel_ids,
            correct_points(corrections, graph.voxel_node_ids[voxel_ids], points[voxel_ids]),
        )
        graph.voxel_node_ids = graph.voxel_node_ids[kept_ids]
        self._voxel_count_at_segmentation = 0
        self.trajectory = list(
            correct_points(corrections, graph.trajectory_node_ids, np.array(self.trajectory))
        )
        for index, pose in enumerate(list(self._submap_poses)):
            if is_moved[pose.node_id]:
                correction = corrections[pose.node_id]
                self._submap_poses[index] = replace(
                    pose,
                    world_from_map=correction @ pose.world_from_map,
                    tile_points=_cover_tiles(transform_points(correction, pose.tile_points)),
                )
        self._reported_frames = {i: corrections[i] @ f for i, f in self._reported_frames.items()}
        self.world_from_map = corrections[graph.current_node_id] @ self.world_from_map
        self._world_from_sensor = corrections[graph.current_node_id] @ self._world_from_sensor
        self._storeys = find_storeys(graph, graph.active_partition_id)
        self._follow_map_frame(force=not keeps_map_frame)
        return new_voxel_ids

    def add_scan(self, scan: LidarScan) -> None:
        """Append `scan` to the open submap, first closing a submap that cannot accept it."""
        if self._open_submap and not self._open_submap.can_accept_scan(scan):
            self.close_submap()
        self._open_submap = self._open_submap or Submap(
            scan.stamp, scan.epoch, scan.map_from_sensor[:3, 3]
        )
        self._open_submap.scans.append(scan)
        if not len(scan.points) and len(self._open_submap.scans) == 1:
            self.close_submap()

    def close_submap(self) -> None:
        """Register and integrate the open submap, if any; then segment structure and carve."""
        submap, self._open_submap = self._open_submap, None
        if submap is None:
            return
        voxel_map, last_scan = self.voxel_map, submap.scans[-1]
        beam_spacing_rad = estimate_beam_spacing(
            max(submap.scans, key=lambda scan: len(scan.points))
        )
        points, ranges = self._collect_points(submap)
        world_from_submap = self._register_submap(submap, points, ranges)
        self.world_from_map = world_from_submap @ create_transform(-submap.origin)
        hit_ids = voxel_map.integrate_points(
            transform_points(world_from_submap, points), ranges * beam_spacing_rad
        )
        heights = np.array([s.map_from_sensor[2, 3] for s in submap.scans]) - submap.origin[2]
        self._record_submap(submap, hit_ids, estimate_sensor_height(points, ranges, heights))
        if not len(points):
            return
        self._update_storeys(last_scan)
        local_ids = self.select_local_voxel_ids(last_scan, self.sensor_origin)
        if len(voxel_map) - self._voxel_count_at_segmentation > RESEGMENTATION_FRACTION * len(
            local_ids
        ):
            voxel_map.classify_structure(local_ids, self.sensor_origin)
            self._voxel_count_at_segmentation = len(voxel_map)
        if self._stages.change:
            carve_free_space(
                voxel_map,
                local_ids,
                submap.scans,
                self.world_from_map,
                beam_spacing_rad,
                is_directional=_is_directional(last_scan),
            )

    def select_local_voxel_ids(
        self, record: LidarScan | StampedCameraPose, sensor_origin: Floats
    ) -> Ints:
        """Return the ids of the voxels potentially visible from `sensor_origin` at `record.stamp`.

        Uses the tiles of submaps close in time and the near field, which excludes other rooms,
        and only the sensor's storey.
        """
        submap_tiles = [
            (pose.compute_time_distance(record.epoch, record.stamp), pose.tile_points)
            for pose in self._submap_poses
        ]
        max_distance = max(
            (False, VISIBILITY_WINDOW_NS),
            min((distance for distance, _ in submap_tiles), default=(False, 0)),
        )
        tile_keys = [
            compute_tile_keys(p) for distance, p in submap_tiles if distance <= max_distance
        ]
        near_keys = find_tiles_in_radius(sensor_origin, NEAR_FIELD_RADIUS_M)
        return self.select_storey_voxel_ids(np.concatenate([near_keys, *tile_keys]), sensor_origin)

    def select_storey_voxel_ids(self, tile_keys: Ints, sensor_origin: Floats) -> Ints:
        """Return the occupied voxels in `tile_keys` that are on the storey of `sensor_origin`."""
        voxel_ids = self.voxel_map.get_ids_in_tiles(tile_keys)
        if len(self._storeys) == 1:
            return voxel_ids
        storey = next(storey for storey in self._storeys if storey.contains(sensor_origin[2]))
        return voxel_ids[storey.contains(self.voxel_map.rows["point"][voxel_ids, 2])]

    def _update_storeys(self, scan: LidarScan) -> None:
        """Find the storeys; if their number has changed, segment each again around the sensor."""
        old_count, graph = len(self._storeys), self.graph
        self._storeys = find_storeys(graph, graph.active_partition_id)
        if len(self._storeys) != old_count:
            for storey in self._storeys:
                position = np.append(
                    self.sensor_origin[:2], graph.positions[storey.first_node_id, 2]
                )
                self.voxel_map.classify_structure(
                    self.select_local_voxel_ids(scan, position), position
                )

    def _record_submap(self, submap: Submap, hit_ids: Ints, sensor_height: float) -> None:
        """Update the sensor pose, the trajectory, the graph and `map_from_world`."""
        graph, voxel_map, last_scan = self.graph, self.voxel_map, submap.scans[-1]
        for scan in submap.scans:
            self._world_from_sensor = self.world_from_map @ scan.map_from_sensor
            if (
                not self.trajectory
                or math.dist(self.sensor_origin, self.trajectory[-1]) > TRAJECTORY_SPACING_M
            ):
                self.trajectory.append(self.sensor_origin)
        graph.advance_to(self.sensor_origin, sensor_height, can_reuse=len(voxel_map) > 0)
        node_id = graph.current_node_id
        graph.voxel_node_ids = _extend_ids(graph.voxel_node_ids, node_id, len(voxel_map))
        graph.trajectory_node_ids = _extend_ids(
            graph.trajectory_node_ids, node_id, len(self.trajectory)
        )
        if len(self.trajectory) > self._max_trajectory_length:
            self._thin_trajectory()
        self._reported_frames.setdefault(node_id, self.world_from_map)
        if self._jump:
            self._jump_node_id = node_id
        self._follow_map_frame(
            force=not self._submap_poses or self._submap_poses[-1].epoch != submap.epoch
        )
        hit_points = voxel_map.rows["point"][hit_ids]
        tile_indices = np.unique(compute_tile_keys(hit_points), return_index=True)[1]
        tile_points = (np.floor(hit_points[tile_indices] / TILE_SIZE_M) + 0.5) * TILE_SIZE_M
        self._submap_poses.append(
            SubmapPose(
                submap.start_stamp,
                last_scan.stamp,
                last_scan.epoch,
                self.world_from_map,
                tile_points,
                node_id,
                voxel_map.submap_count,
            )
        )
        self.closed_submap_count += 1

    def _thin_trajectory(self) -> None:
        """Drop the older half's points that the robot passed again, so that length follows area."""
        points = np.array(self.trajectory)
        keys = compute_voxel_keys(points, 2 * TRAJECTORY_SPACING_M)
        is_kept = np.arange(len(points)) >= len(points) // 2
        is_kept |= ~np.isin(keys, keys[is_kept])
        self.trajectory = list(points[is_kept])
        self.graph.trajectory_node_ids = self.graph.trajectory_node_ids[is_kept]
        self._max_trajectory_length = max(
            MIN_THINNED_TRAJECTORY_LENGTH, 5 * len(self.trajectory) // 4
        )

    def _follow_map_frame(self, *, force: bool) -> None:
        """Publish in the robot's current frame if it has drifted too far. Published objects stay
        fixed under small drift.
        """
        map_from_world = invert_transform(self.world_from_map)
        published, reported = (
            transform_points(frame, self.sensor_origin)
            for frame in (self.map_from_world, map_from_world)
        )
        if force or math.dist(published, reported) > self._max_drift:
            self.map_from_world = map_from_world

    def has_integrated_scans_for(self, camera_pose: StampedCameraPose) -> bool:
        """Return whether closed submaps extend to the epoch and stamp of `camera_pose`."""
        last_pose = self._submap_poses[-1] if self._submap_poses else None
        return last_pose is not None and (camera_pose.epoch, camera_pose.stamp) <= (
            last_pose.epoch,
            last_pose.end_stamp,
        )

    def flush_open_submap(self, camera_pose: StampedCameraPose) -> None:
        """Close the open submap early if it holds the scans that `camera_pose` is waiting for and
        spans more than `MIN_SUBMAP_DURATION_NS`.
        """
        if self._open_submap and not self.has_integrated_scans_for(camera_pose):
            last_scan = self._open_submap.scans[-1]
            if (
                last_scan.stamp - self._open_submap.start_stamp > MIN_SUBMAP_DURATION_NS
                and camera_pose.stamp <= last_scan.stamp
            ):
                self.close_submap()

    def locate_camera(self, camera_pose: StampedCameraPose) -> tuple[Floats, int]:
        """Return `camera_pose` in the world frame, and the id of the node that it hangs on.

        Both come from the submap nearest in time. Submaps of the same epoch take precedence.
        """
        if not self._submap_poses:
            self._start_session(camera_pose.map_from_camera)
            return self.world_from_map @ camera_pose.map_from_camera, self.graph.current_node_id
        nearest_pose = min(
            self._submap_poses,
            key=lambda pose: pose.compute_time_distance(camera_pose.epoch, camera_pose.stamp),
        )
        return nearest_pose.world_from_map @ camera_pose.map_from_camera, nearest_pose.node_id

    def _start_session(self, map_from_sensor: Floats) -> None:
        """At the first call, put the world origin at the sensor, or start a new partition there if
        a map was restored.
        """
        if self.has_started:
            return
        self.has_started = True
        if len(self.graph.nodes):
            self._start_partition(map_from_sensor, is_same_frame=False)
            return
        self.map_from_world = create_transform(map_from_sensor[:3, 3])
        self.world_from_map = invert_transform(self.map_from_world)
        self.graph.advance_to(np.zeros(3), math.nan, can_reuse=False)

    def _start_partition(self, map_from_sensor: Floats, *, is_same_frame: bool) -> None:
        graph, previous_id = self.graph, self.graph.active_partition_id
        position = np.append(graph.find_free_position(), self.sensor_origin[2])
        self.map_from_world = create_transform(map_from_sensor[:3, 3] - position)
        graph.start_partition(
            self.world_from_map @ self.map_from_world, is_same_frame=is_same_frame
        )
        if not is_same_frame:
            self.unlocated_group_id = graph.active_partition_id
        graph.advance_to(position, math.nan, can_reuse=False)
        self.previous_world_from_map = self.world_from_map
        self.world_from_map = invert_transform(self.map_from_world)
        world_from_sensor = self.world_from_map @ map_from_sensor
        continuation = self._world_from_sensor @ invert_transform(world_from_sensor)
        self.continuation = previous_id, to_matrix(to_pose(continuation))
        self.partition_start_pose, self._world_from_sensor = map_from_sensor, world_from_sensor
        self._storeys = [StoreyBounds(graph.active_partition_id)]
        self._jump, self._jump_node_id, self._reported_frames = None, graph.current_node_id, {}

    def _collect_points(self, submap: Submap) -> tuple[Floats, Floats]:
        """Return the usable points of `submap`, relative to its origin, and their ranges."""
        origins = np.array([scan.map_from_sensor[:3, 3] for scan in submap.scans])
        filtered_scans = [
            _filter_points_by_range(scan.points, origin, submap.origin, self._max_range)
            for scan, origin in zip(submap.scans, origins, strict=True)
        ]
        points, ranges = map(np.concatenate, zip(*filtered_scans, strict=True))
        counts = [len(scan_ranges) for _, scan_ranges in filtered_scans]
        indices = find_floor_reflections(points, origins - submap.origin, np.cumsum(counts))
        if len(indices):
            return np.delete(points, indices, axis=0), np.delete(ranges, indices)
        return points, ranges

    def _register_submap(self, submap: Submap, points: Floats, ranges: Floats) -> Floats:
        """Return `world_from_submap`, and update the voxel map's noise estimate."""
        scan, map_from_submap = submap.scans[0], create_transform(submap.origin)
        self._start_session(scan.map_from_sensor)
        new_from_old = scan.new_from_old if isinstance(scan, ScanAfterBreak) else None
        if not self._submap_poses:
            return self.world_from_map @ map_from_submap
        if isinstance(scan, ScanAfterBreak) and (scan.has_restarted or scan.may_be_new_storey):
            self.partition_start_stamp = scan.stamp
            self._start_partition(scan.map_from_sensor, is_same_frame=not scan.has_restarted)
            return self.world_from_map @ map_from_submap
        odometry_transform = self.world_from_map @ map_from_submap
        if new_from_old is not None:
            return self._register_after_jump(submap, new_from_old, points, ranges)
        if submap.epoch != self._submap_poses[-1].epoch:
            # Two hypotheses: the robot moved as reported, or only its pose estimate changed.
            world_from_map = self._world_from_sensor @ invert_transform(scan.map_from_sensor)
            transforms = (odometry_transform, world_from_map @ map_from_submap)
            tile_keys = [
                find_tiles_in_radius(transform[:3, 3], 2 * MAX_REGISTRATION_RANGE_M)
                for transform in transforms
            ]
            source_points = subsample_points(points, ranges < 2 * MAX_REGISTRATION_RANGE_M)
            target_points = self._get_points_in_tiles(np.concatenate(tile_keys))
            return register_points(source_points, target_points, transforms)
        if not self._stages.registration:
            return odometry_transform
        source_points = subsample_points(points, ranges < MAX_REGISTRATION_RANGE_M)
        target_points = self._get_points_in_tiles(
            compute_tile_keys(transform_points(odometry_transform, source_points))
        )
        corrected_transform, noise_stddev = correct_drift(
            source_points, target_points, odometry_transform, is_directional=_is_directional(scan)
        )
        if noise_stddev is not None:
            self.voxel_map.noise_stddev += 0.3 * (noise_stddev - self.voxel_map.noise_stddev)
        return corrected_transform

    def _register_after_jump(
        self, submap: Submap, new_from_old: Floats, points: Floats, ranges: Floats
    ) -> Floats:
        """Return `world_from_submap` after a measured jump, by comparison with the last submaps.

        Older voxels are left out, so that the error of a loop is spread over it by the pose graph.
        """
        reported, continued = (
            self.world_from_map @ frame @ create_transform(submap.origin)
            for frame in (np.eye(4), invert_transform(new_from_old))
        )
        distance, angle = compute_pose_distance(reported, continued)
        transforms = [reported, continued]
        if distance > MAX_ROUTINE_JUMP_M or angle > MAX_ROUTINE_JUMP_RAD:
            self._jump = PoseJump(self._jump_node_id, new_from_old)
            transforms.reverse()
        voxel_map = self.voxel_map
        rows = voxel_map.get_rows(
            voxel_map.get_ids_in_tiles(
                find_tiles_in_radius(self.sensor_origin, MAX_REGISTRATION_RANGE_M)
            )
        )
        return register_points(
            subsample_points(points, ranges < MAX_REGISTRATION_RANGE_M),
            rows["point"][rows["last_hit_submap"] > voxel_map.submap_count - RECENT_SUBMAP_COUNT],
            transforms,
        )

    def _get_points_in_tiles(self, tile_keys: Ints) -> Floats:
        return self.voxel_map.get_rows(self.voxel_map.get_ids_in_tiles(tile_keys))["point"]


def _extend_ids(ids: Ints, value: int, length: int) -> Ints:
    return np.pad(ids, (0, length - len(ids)), constant_values=value) if length > len(ids) else ids


def _cover_tiles(points: Floats) -> Floats:
    """Return one point in each tile that a tile-sized square around any of `points` overlaps."""
    offsets = 0.4 * TILE_SIZE_M * np.array([[-1, -1, 0], [-1, 1, 0], [1, -1, 0], [1, 1, 0]])
    points = (points[:, None] + offsets).reshape(-1, 3)
    return points[np.unique(compute_tile_keys(points), return_index=True)[1]]


@njit(cache=True, nogil=True)
def _filter_points_by_range(
    points: Floats, sensor_origin: Floats, submap_origin: Floats, max_range: float
) -> tuple[Floats, Floats]:
    """Return the `points` within range limits, relative to `submap_origin`, and their ranges."""
    filtered_points, ranges, count = np.empty((len(points), 3)), np.empty(len(points)), 0
    for x, y, z in points:
        ranges[count] = math.sqrt(
            (x - sensor_origin[0]) ** 2 + (y - sensor_origin[1]) ** 2 + (z - sensor_origin[2]) ** 2
        )
        filtered_points[count] = x - submap_origin[0], y - submap_origin[1], z - submap_origin[2]
        count += MIN_RANGE_M < ranges[count] < max_range
    return filtered_points[:count], ranges[:count]


def _is_directional(scan: LidarScan) -> bool:
    """Return whether the points of `scan` lie in well under half of the horizontal directions."""
    x, y, _ = (scan.points[::16] - scan.map_from_sensor[:3, 3]).T
    return bool(abs(np.exp(1j * np.arctan2(y, x)).sum()) > 0.7 * len(x))


def estimate_beam_spacing(scan: LidarScan) -> float:
    """Return the mean angle between adjacent beams, in radians, from returns per solid angle."""
    x, y, z = transform_points(invert_transform(scan.map_from_sensor), scan.points).T
    if not len(x):
        return _ANGULAR_BIN_RAD
    # Binning by azimuth and the sine of elevation gives bins of equal solid angle.
    sin_elevation = z / np.maximum(np.sqrt(x * x + y * y + z * z), 1e-9)
    bin_keys = np.floor(np.arctan2(y, x) / _ANGULAR_BIN_RAD) * 1000 + np.floor(
        sin_elevation / _ANGULAR_BIN_RAD
    )
    counts = np.unique(bin_keys, return_counts=True)[1]
    return _ANGULAR_BIN_RAD / math.sqrt(np.median(np.repeat(counts, counts)))
