"""A check that the map frame's z axis points up, from the first scans or else the first images."""

import math

import numpy as np
from scipy.spatial import cKDTree

from xiao_hei_vln.errors import UserError
from xiao_hei_vln.geometry.arrays import Floats
from xiao_hei_vln.geometry.transforms import OPTICAL_FROM_CAMERA, compute_pose_distance
from xiao_hei_vln.records import NS_PER_SECOND, CameraFrame, LidarScan
from xiao_hei_vln.sensors.room_axes import find_room_axes

SCAN_COUNT = 8  # or as many images, if there is no scan
SCAN_PERIOD_NS = NS_PER_SECOND
MIN_NORMAL_COUNT = 300
MIN_LINE_SUPPORT = 0.4  # the fraction of the images' line length that follows the room's axes
MAX_LEVEL_SUPPORT_RATIO = 0.85  # of the best level axes to the best axes, in a tilted frame
_SAMPLE_SPACING_M = 0.08
_MAX_SAMPLE_COUNT = 3000  # per scan
_NEIGHBOR_COUNT = 12
_ALIGNED_COSINE = math.cos(math.radians(12))
_PERPENDICULAR_COSINE = math.sin(math.radians(8))


class UpDirectionCheck:
    """Collects SCAN_COUNT scans and the cameras' orientations, then checks them once."""

    def __init__(self) -> None:
        self._is_finished = self._has_checked_images = False
        self._last_stamp: int | None = None
        self._normals: list[Floats] = []
        self._offsets: list[Floats] = []  # of each normal's point from the sensor
        self._frames: list[CameraFrame] = []  # kept only while there is no scan
        self._image_up_sum = np.zeros(3)
        self._frame_count = self._inverted_frame_count = 0

    def add_frame(self, frame: CameraFrame, map_from_body: Floats) -> None:
        """Record `frame`, which has not been turned upright, and the z axis of the robot's body."""
        if not (self._has_checked_images or self._normals) and (
            not self._frames or abs(frame.stamp - self._frames[-1].stamp) >= SCAN_PERIOD_NS
        ):
            self._frames.append(frame)
        map_from_camera = frame.map_from_camera
        self._image_up_sum += map_from_camera[:3, 2]
        self._frame_count += 1
        self._inverted_frame_count += max(map_from_camera[2, 2], map_from_body[2, 2]) < -0.5

    def add_scan(self, scan: LidarScan) -> None:
        """Keep the surface normals of `scan`, if one is due."""
        if self._is_finished or len(self._normals) == SCAN_COUNT:
            return
        if self._last_stamp is None or abs(scan.stamp - self._last_stamp) >= SCAN_PERIOD_NS:
            offsets, normals = _estimate_normals(scan.points - scan.map_from_sensor[:3, 3])
            self._offsets.append(offsets)
            self._normals.append(normals)
            self._last_stamp = scan.stamp

    def check_frame(self, frame_id: str, *, is_input_finished: bool) -> None:
        """Raise UserError if enough data has been added and z is not up in `frame_id`."""
        has_enough_data = len(self._normals or self._frames) >= SCAN_COUNT
        if self._is_finished or not (has_enough_data or is_input_finished):
            return
        # A range sensor that starts late is still checked.
        self._is_finished = bool(self._normals) or is_input_finished
        up, self._frames = self._estimate_contrary_up(), []
        self._has_checked_images = True
        if up is not None:
            self._is_finished = True
            tilt_degrees = math.degrees(math.acos(np.clip(up[2], -1, 1)))
            raise UserError(
                f"the z axis of the frame {frame_id!r} is not up: the floor is tilted by "
                f"{tilt_degrees:.0f} degrees. Set map.frame to a level frame, or "
                f"map.up={(up.round(3) + 0).tolist()} to map in a leveled copy of this one; "
                "if the frame is level, set map.up=[0.0, 0.0, 1.0]"
            )

    def _estimate_contrary_up(self) -> Floats | None:
        if not self._image_up_sum.any():
            return None
        image_up = self._image_up_sum / np.linalg.norm(self._image_up_sum)
        if sum(map(len, self._normals)) >= MIN_NORMAL_COUNT:
            normals, offsets = np.concatenate(self._normals), np.concatenate(self._offsets)
            return _find_contrary_up(normals, offsets, image_up)
        if self._inverted_frame_count > 0.9 * self._frame_count:  # both the camera and the body
            return np.array([0, 0, -1.0])
        return None if self._normals else _find_contrary_up_from_lines(self._frames, image_up)


def _find_contrary_up_from_lines(frames: list[CameraFrame], image_up: Floats) -> Floats | None:
    """Return the up direction if the lines in `frames` contradict z being up, else None."""
    axes, supports = find_room_axes(frames)
    if supports.max(initial=0) < MIN_LINE_SUPPORT:
        return None
    # Of the room's axes, up is the one nearest to the images' up and perpendicular to their rows.
    directions = np.concatenate([axes[supports.argmax()], -axes[supports.argmax()]])
    row_directions = np.array([frame.map_from_camera[:3, 1] for frame in frames])
    row_cosines = np.abs(directions @ row_directions.T).mean(axis=1)
    up: Floats = directions[np.argmax(directions @ image_up - 2 * row_cosines)]
    # Monocular SLAM takes the first image's optical frame as its world, in which z is not up.
    if compute_pose_distance(frames[0].map_from_camera, OPTICAL_FROM_CAMERA)[1] < 0.05:
        return up
    is_level = np.abs(axes[..., 2]).max(axis=1) > _ALIGNED_COSINE
    level_support = supports[is_level].max(initial=0)
    return up if level_support < MAX_LEVEL_SUPPORT_RATIO * supports.max() else None


def _estimate_normals(offsets: Floats) -> tuple[Floats, Floats]:
    """Return a sample of `offsets` on planar surfaces, and normals that face the sensor."""
    offsets = offsets[:: len(offsets) // 50_000 + 1]
    offsets = offsets[np.abs(offsets).max(axis=1) < 10]
    keys = np.floor(offsets / _SAMPLE_SPACING_M) @ (1 << 20, 1 << 10, 1)
    offsets = offsets[np.unique(keys, return_index=True)[1]]
    if len(offsets) < _NEIGHBOR_COUNT:
        return np.empty((0, 3)), np.empty((0, 3))
    samples = offsets[:: len(offsets) // _MAX_SAMPLE_COUNT + 1]
    neighbors = offsets[cKDTree(offsets).query(samples, _NEIGHBOR_COUNT)[1]]
    neighbors -= neighbors.mean(axis=1, keepdims=True)
    variances, axes = np.linalg.eigh(neighbors.transpose(0, 2, 1) @ neighbors)
    is_planar = (variances[:, 0] < 0.08 * variances[:, 1]) & (
        variances[:, 1] > 0.2 * variances[:, 2]
    )
    samples, normals = samples[is_planar], axes[is_planar, :, 0]
    return samples, normals * -np.sign(np.sum(normals * samples, axis=1, keepdims=True))


def _find_contrary_up(normals: Floats, offsets: Floats, image_up: Floats) -> Floats | None:
    """Return the up direction if the surfaces contradict z being up, else None.

    In a level frame, most planes are horizontal or vertical. That holds for each axis of a
    rectangular room, so `image_up` and the floor select among the axes.
    """
    candidates = normals[:: len(normals) // 300 + 1]
    candidates = np.concatenate([candidates, -candidates])
    candidates = candidates[candidates @ image_up > 0.5]
    if not len(candidates):
        return None
    cosines = np.abs(normals @ candidates.T)
    scores = np.mean(2 * (cosines > _ALIGNED_COSINE) + (cosines < _PERPENDICULAR_COSINE), axis=0)
    up: Floats = candidates[np.argmax(scores * (1 + candidates @ image_up))]
    for _ in range(3):
        cosines = normals @ up
        up = (np.sign(cosines) * (np.abs(cosines) > _ALIGNED_COSINE)) @ normals
        up /= np.linalg.norm(up)
    if up[2] > _ALIGNED_COSINE or _compute_level_fraction(normals, up) < 0.6:
        return None

    is_floor, is_ceiling = normals[:, 2] > _ALIGNED_COSINE, normals[:, 2] < -_ALIGNED_COSINE
    if _compute_level_fraction(normals, np.array([0, 0, 1.0])) < 0.75 * _compute_level_fraction(
        normals, up
    ):
        return up if np.mean(is_floor | is_ceiling) < 0.03 else None
    # Either the frame or the camera is turned by a multiple of 90 degrees.
    if np.mean(normals @ up > _ALIGNED_COSINE) < 0.05:
        return None
    if is_floor.mean() < 0.01:
        return up
    if up[2] > -_ALIGNED_COSINE or not is_ceiling.any():
        return None
    # A robot's sensor is nearer to the floor than to the ceiling.
    floor_distance = np.percentile(-offsets[is_floor, 2], 80)
    return up if np.percentile(offsets[is_ceiling, 2], 80) < 0.6 * floor_distance else None


def _compute_level_fraction(normals: Floats, up: Floats) -> float:
    """Return the fraction of `normals` that belong to horizontal or vertical planes."""
    cosines = np.abs(normals @ up)
    return float(np.mean((cosines > _ALIGNED_COSINE) | (cosines < _PERPENDICULAR_COSINE)))
