"""Aligns two gravity-aligned clouds in translation and yaw, and measures how well they agree."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from scipy.spatial import cKDTree

from xiao_hei_vln.geometry.arrays import Bools, Floats, compute_norms
from xiao_hei_vln.geometry.cameras import Panorama
from xiao_hei_vln.geometry.transforms import (
    create_pose,
    create_transform,
    invert_transform,
    transform_points,
)
from xiao_hei_vln.geometry.voxels import (
    assign_key_indices,
    compute_voxel_keys,
    create_key_table,
)
from xiao_hei_vln.geometry.zbuffer import CELL_SIZE_PX, project_visible_points

POINT_SPACING_M = 0.08
MAX_UPRIGHT_NORMAL_Z = 0.7  # floors and ceilings match anywhere, so only upright surfaces count
MAX_MATCH_DISTANCE_M = 0.15
MAX_PLANE_DISTANCE_M = 0.05
MIN_NORMAL_COSINE = 0.7
MAX_SIGHT_RANGE_M = 8.0  # of the free space around a sensor position
MIN_FREE_GAP_M = 0.2  # between a point in free space and the surface behind it
SIGHT_POSITION_COUNT = 6
ICP_DISTANCES_M = (0.5, 0.5, 0.35, 0.35, 0.25, 0.25, 0.15, 0.15, 0.12, 0.1, 0.1, 0.1)
ICP_POINT_COUNT = 2000
CONFLICT_PENALTY = 6.0  # real rooms in a wrong pose have agreements of up to 0.93
MIN_FURNITURE_AGREEMENT = 0.55
MIN_FURNITURE_AREA_M2 = 1.5
MIN_SHARED_FLOOR_FRACTION = 0.35
_POINT_AREA_M2 = POINT_SPACING_M**2
_RANGE_IMAGE_CAMERA = Panorama(360, 180)


@dataclass(frozen=True, eq=False)
class SurfaceCloud:
    """Points `POINT_SPACING_M` apart, and the sensor positions from which they were measured."""

    points: Floats
    normals: Floats  # unit vectors of either sign
    is_furniture: Bools  # neither floor, wall nor ceiling
    sensor_positions: Floats
    _range_images: dict[int, Floats] = field(default_factory=dict)

    @cached_property
    def tree(self) -> cKDTree:
        """The spatial index of `points`."""
        return cKDTree(self.points, balanced_tree=False)

    @cached_property
    def is_upright(self) -> Bools:
        """True for each point on a steep surface."""
        return np.asarray(np.abs(self.normals[:, 2]) < MAX_UPRIGHT_NORMAL_Z)

    def is_in_free_space(self, points: Floats, nearby_positions: Floats) -> Bools:
        """Return true for each of `points` that is in front of this cloud's surfaces, as seen from
        the sensor positions nearest to `nearby_positions`.
        """
        is_free = np.zeros(len(points), bool)
        nearby_positions = nearby_positions[:: len(nearby_positions) // SIGHT_POSITION_COUNT + 1]
        for index in np.unique(cKDTree(self.sensor_positions).query(nearby_positions)[1]).tolist():
            offsets, image = points - self.sensor_positions[index], self._get_range_image(index)
            columns, rows = (_RANGE_IMAGE_CAMERA.project_points(offsets) / CELL_SIZE_PX).T
            surface_ranges = image[
                np.minimum(rows.astype(int), len(image) - 1), columns.astype(int)
            ]
            is_free |= (surface_ranges > compute_norms(offsets) + MIN_FREE_GAP_M) & np.isfinite(
                surface_ranges
            )
        return is_free

    def _get_range_image(self, position_index: int) -> Floats:
        if position_index not in self._range_images:
            position = self.sensor_positions[position_index]
            points = self.points[compute_norms(self.points - position) < MAX_SIGHT_RANGE_M]
            self._range_images[position_index] = project_visible_points(
                (points - position).astype(np.float32),
                np.full(len(points), POINT_SPACING_M, np.float32),
                np.eye(4),
                _RANGE_IMAGE_CAMERA,
            ).range_buffer
        return self._range_images[position_index]


@dataclass(frozen=True, eq=False)
class SurfaceFit:
    """The evidence for `target_from_source`, as areas of upright surface in square meters."""

    target_from_source: Floats
    matched_area: float
    conflicting_area: float  # of either cloud, in the free space of the other
    matched_furniture_area: float
    conflicting_furniture_area: float
    constraining_area: float  # matched, and facing the least constrained horizontal direction
    level_area: float  # matched floor, ceiling and tabletops
    source_level_area: float

    @property
    def net_area(self) -> float:
        """The matched area, less `CONFLICT_PENALTY` times the conflicting area."""
        return self.matched_area - CONFLICT_PENALTY * self.conflicting_area

    @property
    def is_consistent(self) -> bool:
        """Whether the conflicts are few enough to be changes, in all and among the furniture."""
        return self.has_agreement(MIN_FURNITURE_AGREEMENT)

    def has_agreement(self, min_furniture_agreement: float) -> bool:
        """Return whether `net_area` is positive and that fraction of the furniture matches."""
        area = self.matched_furniture_area + self.conflicting_furniture_area
        is_furniture_consistent = (
            self.matched_furniture_area >= min_furniture_agreement * area
            or area < MIN_FURNITURE_AREA_M2 / 3
        )
        return self.net_area > 0 and is_furniture_consistent

    @property
    def shares_floor(self) -> bool:
        """Whether both clouds cover the same floor, unlike two rooms with a wall in common."""
        return self.level_area > MIN_SHARED_FLOOR_FRACTION * self.source_level_area

    @property
    def has_furniture(self) -> bool:
        """Whether enough furniture matches to tell this room from another with the same walls."""
        return self.matched_furniture_area >= MIN_FURNITURE_AREA_M2


def create_surface_cloud(
    points: Floats, is_furniture: Bools, sensor_positions: Floats
) -> SurfaceCloud:
    """Downsample `points` and estimate normals. Neither they nor the positions may be empty."""
    import open3d as o3d  # deferred, because the import is slow

    keys = compute_voxel_keys(points, POINT_SPACING_M)
    cells, _ = assign_key_indices(create_key_table(len(points)), keys, 0)
    columns = (*points.T, is_furniture)
    sums = np.column_stack([np.bincount(cells, column) for column in columns])
    means = sums / np.bincount(cells)[:, None]
    # Open3D's covariance is not centered, so it loses precision far from the origin.
    cloud = o3d.geometry.PointCloud(o3d.utility.Vector3dVector(means[:, :3] - means[0, :3]))
    cloud.estimate_normals(o3d.geometry.KDTreeSearchParamKNN(12))
    return SurfaceCloud(
        means[:, :3].copy(), np.array(cloud.normals), means[:, 3] > 0.5, sensor_positions
    )


def align_clouds(source: SurfaceCloud, target: SurfaceCloud, initial_transform: Floats) -> Floats:
    """Return `target_from_source`, refined by point-to-plane ICP in translation and yaw.

    Open3D's ICP would also tilt the source, and would index the target again for each hypothesis.
    """
    rng, transform = np.random.default_rng(0), initial_transform
    indices = np.concatenate(
        [
            rng.permutation(np.flatnonzero(source.is_upright))[:ICP_POINT_COUNT],
            rng.permutation(np.flatnonzero(~source.is_upright))[: ICP_POINT_COUNT // 4],
        ]
    )
    for max_distance in ICP_DISTANCES_M:
        points, normals, residuals, is_paired = _pair_points(
            source.points[indices], source.normals[indices], target, transform, max_distance
        )
        if not is_paired.any():
            break
        points, normals, residuals = points[is_paired], normals[is_paired], residuals[is_paired]
        center = points.mean(axis=0)
        jacobian = np.column_stack([normals, np.cross(points - center, normals)[:, 2]])
        weighted = jacobian.T / (1 + (4 * residuals / max_distance) ** 2)
        # The damping holds a direction that no surface constrains.
        step = np.linalg.solve(weighted @ jacobian + np.eye(4), -weighted @ residuals)
        update = create_pose(center + step[:3], yaw=step[3]) @ create_transform(-center)
        transform = update @ transform
    return transform


def evaluate_fit(source: SurfaceCloud, target: SurfaceCloud, transform: Floats) -> SurfaceFit:
    """Return the evidence for and against `transform` as `target_from_source`."""
    points, normals, residuals, is_paired = _pair_points(
        source.points, source.normals, target, transform, MAX_MATCH_DISTANCE_M
    )
    is_paired &= np.abs(residuals) < MAX_PLANE_DISTANCE_M
    is_matched = is_paired & source.is_upright
    is_furniture = source.is_furniture[is_matched]
    is_furniture &= target.is_furniture[target.tree.query(points[is_matched])[1]]
    conflicts = np.concatenate(
        [
            _find_conflicts(source, target, transform),
            _find_conflicts(target, source, invert_transform(transform)),
        ]
    )
    directions = normals[is_matched, :2]
    axis = np.linalg.eigh(directions.T @ directions)[1][:, 0]
    counts = (
        is_matched.sum(),
        len(conflicts),
        is_furniture.sum(),
        conflicts.sum(),
        np.count_nonzero(np.abs(directions @ axis) > 0.5),
        np.count_nonzero(is_paired & ~is_matched),
        np.count_nonzero(~source.is_upright),
    )
    return SurfaceFit(transform, *(float(count * _POINT_AREA_M2) for count in counts))


def _pair_points(
    points: Floats, normals: Floats, target: SurfaceCloud, transform: Floats, max_distance: float
) -> tuple[Floats, Floats, Floats, Bools]:
    """Return the transformed `points`, the normal of each one's nearest target point, the signed
    distance to its plane, and whether it is within `max_distance` with a similar normal.
    """
    points = transform_points(transform, points)
    distances, indices = target.tree.query(points, distance_upper_bound=max_distance)
    indices = np.minimum(indices, len(target.points) - 1)
    target_normals = target.normals[indices]
    cosines = np.abs((normals @ transform[:3, :3].T * target_normals).sum(axis=1))
    residuals = ((points - target.points[indices]) * target_normals).sum(axis=1)
    return points, target_normals, residuals, np.isfinite(distances) & (cosines > MIN_NORMAL_COSINE)


def _find_conflicts(cloud: SurfaceCloud, other: SurfaceCloud, other_from_cloud: Floats) -> Bools:
    """Return `is_furniture` of each upright point of `cloud` in the free space of `other`."""
    points = transform_points(other_from_cloud, cloud.points)
    is_inside = ((points > other.tree.mins) & (points < other.tree.maxes)).all(axis=1)
    indices = np.flatnonzero(cloud.is_upright & is_inside)
    distances = other.tree.query(points[indices], distance_upper_bound=MAX_MATCH_DISTANCE_M)[0]
    indices = indices[np.isinf(distances)]
    positions = min(
        transform_points(other_from_cloud, cloud.sensor_positions),
        other.sensor_positions,
        key=lambda positions: np.ptp(positions, axis=0).max(),
    )
    return cloud.is_furniture[indices[other.is_in_free_space(points[indices], positions)]]
