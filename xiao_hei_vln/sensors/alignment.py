"""Detection of a wrong camera mount or clock, from the agreement of image edges and depth edges."""

import math
from collections import defaultdict, deque
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import product

import cv2
import numpy as np
from scipy.spatial import cKDTree
from scipy.spatial.transform import Rotation

from xiao_hei_vln.errors import BadMessageError
from xiao_hei_vln.geometry.arrays import Floats
from xiao_hei_vln.geometry.cameras import is_in_image
from xiao_hei_vln.geometry.transforms import (
    compute_pose_distance,
    create_transform,
    invert_transform,
    transform_points,
)
from xiao_hei_vln.records import NS_PER_SECOND, CameraFrame, CameraImage, LidarScan
from xiao_hei_vln.sensors.faults import FaultLog

MIN_VIEW_COUNT, MAX_VIEW_COUNT = 8, 60  # per camera; the check then ends
MIN_VIEW_DISTANCE_M, MIN_VIEW_ANGLE_RAD = 0.2, 0.15  # between scored views
MAX_SCAN_DISTANCE_NS = 6 * NS_PER_SECOND // 10  # between the stamps of an image and its scan
MIN_SCORE_GAIN = 0.25  # in standard deviations of the image's edge strength
MIN_T_STATISTIC = 4.0
MIN_ROTATION_DEGREES, MIN_CLOCK_OFFSET_SECONDS = 2.0, 0.05  # smaller errors are not reported
_MIN_EDGE_POINT_COUNT, _MAX_EDGE_POINT_COUNT = 30, 300
_EDGE_BLUR_RAD = 0.01
# The hypotheses: (pitch, yaw) of the mount in degrees, then offsets of the image stamps in seconds.
_ROTATIONS_DEGREES = np.array(
    sorted(product(range(-8, 9), repeat=2), key=lambda pair: math.hypot(*pair))
)
_ROTATION_CORRECTIONS = np.array(
    [
        create_transform((0, 0, 0), rotation.inv())
        for rotation in Rotation.from_euler("yz", _ROTATIONS_DEGREES, degrees=True)
    ]
)
_CLOCK_OFFSETS_NS = np.arange(-15, 16) * NS_PER_SECOND // 50


@dataclass
class _PendingView:
    """A camera frame that waits for the poses after its stamp."""

    frame: CameraFrame
    camera_from_body: Floats
    scan: LidarScan | None  # the nearest in time

    def add_scan(self, scan: LidarScan) -> None:
        """Keep `scan` if it is the nearest so far, and close enough in time."""
        nearest_ns = abs(self.scan.stamp - self.frame.stamp) if self.scan else MAX_SCAN_DISTANCE_NS
        if scan.epoch == self.frame.epoch and abs(scan.stamp - self.frame.stamp) < nearest_ns:
            self.scan = scan


@dataclass
class _CameraState:
    pending_view: _PendingView | None = None
    last_view_pose: Floats | None = None
    view_count: int = 0
    gains: list[Floats] = field(default_factory=list)  # per view, of each hypothesis


class AlignmentMonitor:
    """Scores each camera's first views, and sets a warning with the offset that would fit best.

    `lookup_body_pose` returns the robot's map pose at a stamp, or None if it is unknown.
    """

    def __init__(self, faults: FaultLog, lookup_body_pose: Callable[[int], Floats | None]) -> None:
        self._faults, self._lookup_body_pose = faults, lookup_body_pose
        self._recent_scans: deque[LidarScan] = deque(maxlen=12)
        self._states: dict[str, _CameraState] = defaultdict(_CameraState)

    def add_record(self, record: LidarScan | CameraFrame) -> None:
        """Store `record`, and score the views whose later poses are known by its stamp."""
        for state in self._states.values():
            if view := state.pending_view:
                if isinstance(record, LidarScan):
                    view.add_scan(record)
                elif abs(record.stamp - view.frame.stamp) > _CLOCK_OFFSETS_NS.max():
                    state.pending_view = None
                    self._score_view(view, state)
        if isinstance(record, LidarScan):
            self._recent_scans.append(record)
        elif self._recent_scans:
            self._select_view(record, self._states[record.topic])

    def _select_view(self, frame: CameraFrame, state: _CameraState) -> None:
        if state.pending_view or state.view_count == MAX_VIEW_COUNT:
            return
        if state.last_view_pose is not None:
            distance, angle = compute_pose_distance(state.last_view_pose, frame.map_from_camera)
            if distance < MIN_VIEW_DISTANCE_M and angle < MIN_VIEW_ANGLE_RAD:
                return
        if (map_from_body := self._lookup_body_pose(frame.stamp)) is None:
            return
        state.last_view_pose, state.view_count = frame.map_from_camera, state.view_count + 1
        camera_from_body = invert_transform(frame.map_from_camera) @ map_from_body
        state.pending_view = _PendingView(frame, camera_from_body, None)
        for scan in self._recent_scans:
            state.pending_view.add_scan(scan)

    def _score_view(self, view: _PendingView, state: _CameraState) -> None:
        if view.scan is None:
            return
        frame = view.frame
        try:
            image = frame.decode_image()
        except BadMessageError:  # reported when the frame becomes a keyframe
            return
        points = transform_points(
            invert_transform(frame.map_from_camera), _find_depth_edges(view.scan)
        )
        points = points[is_in_image(image.camera, image.camera.project_points(points))]
        if len(points) < _MIN_EDGE_POINT_COUNT:
            return
        points = points[:: len(points) // _MAX_EDGE_POINT_COUNT + 1]
        corrections = np.concatenate([_ROTATION_CORRECTIONS, self._compute_clock_corrections(view)])
        state.gains.append(_compute_gains(image, points, corrections))
        if detail := _describe_misalignment(frame.topic, np.array(state.gains)):
            self._faults.set_warning(frame.topic, BadMessageError("misaligned", detail))
        else:
            self._faults.clear_warning(frame.topic, "misaligned")

    def _compute_clock_corrections(self, view: _PendingView) -> Floats:
        """Return `corrected_from_camera` for each clock offset; identity if it has no pose."""
        corrections = np.tile(np.eye(4), (len(_CLOCK_OFFSETS_NS), 1, 1))
        if (map_from_body := self._lookup_body_pose(view.frame.stamp)) is None:
            return corrections
        map_from_camera = map_from_body @ invert_transform(view.camera_from_body)
        for index, offset_ns in enumerate(_CLOCK_OFFSETS_NS.tolist()):
            if (pose := self._lookup_body_pose(view.frame.stamp + offset_ns)) is not None:
                corrections[index] = (
                    view.camera_from_body @ invert_transform(pose) @ map_from_camera
                )
        return corrections


def _compute_gains(image: CameraImage, points: Floats, corrections: Floats) -> Floats:
    """Return how much each of `corrections` raises the image's edge strength at `points`."""
    moved_points = points @ corrections[:, :3, :3].transpose(0, 2, 1) + corrections[:, None, :3, 3]
    pixels = image.camera.project_points(moved_points)
    strength, scale = _compute_edge_strength(image)
    indices = np.clip(pixels * scale, 0, np.subtract(strength.shape[::-1], 1)).astype(int)
    values = strength[indices[..., 1], indices[..., 0]] * is_in_image(image.camera, pixels)
    gains: Floats = values.mean(axis=1) - values[0].mean()
    return gains


def _describe_misalignment(topic: str, gains: Floats) -> str:
    """Return the correction, if one fits the views significantly better than none."""
    index = int(gains.sum(axis=0).argmax())
    # A clock offset changes nothing in the views in which the camera was still.
    gains = gains[np.abs(gains[:, index]) > 1e-3, index]
    if len(gains) < MIN_VIEW_COUNT or gains.mean() < max(
        MIN_SCORE_GAIN, MIN_T_STATISTIC * gains.std() / np.sqrt(len(gains))
    ):
        return ""
    prefix = "image edges and depth edges agree best with"
    if index < len(_ROTATIONS_DEGREES):
        pitch, yaw = _ROTATIONS_DEGREES[index]
        if np.hypot(pitch, yaw) < MIN_ROTATION_DEGREES:
            return ""
        return f"{prefix} [0, {pitch}, {yaw}] degrees added to camera.rotation; check its mount"
    seconds = _CLOCK_OFFSETS_NS[index - len(_ROTATIONS_DEGREES)] / NS_PER_SECOND
    if abs(seconds) < MIN_CLOCK_OFFSET_SECONDS:
        return ""
    return f"{prefix} {topic}={seconds:+.2f} added to topics.clock_offsets; check its stamps"


def _find_depth_edges(scan: LidarScan) -> Floats:
    """Return map-frame points on the silhouettes of objects, as the range sensor sees them."""
    origin = scan.map_from_sensor[:3, 3]
    offsets = scan.points[:: len(scan.points) // 30_000 + 1] - origin
    ranges = np.maximum(np.linalg.norm(offsets, axis=1), 1e-6)
    if len(ranges) < _MIN_EDGE_POINT_COUNT:
        return np.empty((0, 3))
    rays = offsets / ranges[:, None]
    angles, neighbors = cKDTree(rays).query(rays, 5)
    is_step = (ranges[neighbors] > 1.1 * ranges[:, None] + 0.1) & (angles < 0.04)
    indices, columns = np.nonzero(is_step)
    # The silhouette lies between the two rays, at the range of the nearer point.
    edges: Floats = (
        origin + (rays[indices] + rays[neighbors[indices, columns]]) * ranges[indices, None] / 2
    )
    return edges


def _compute_edge_strength(image: CameraImage) -> tuple[Floats, float]:
    """Return a standardized, band-passed gradient magnitude, and its scale relative to `image`."""
    scale = min(2 / (_EDGE_BLUR_RAD * image.camera.focal_length), 1)
    rgb = cv2.resize(image.rgb, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    gradients = [cv2.Sobel(rgb, cv2.CV_32F, *order) for order in ((1, 0), (0, 1))]
    magnitude = np.sqrt(np.hypot(*gradients).max(axis=2))
    sigma = _EDGE_BLUR_RAD * image.camera.focal_length * scale
    strength = cv2.GaussianBlur(magnitude, (0, 0), sigma) - cv2.GaussianBlur(
        magnitude, (0, 0), 5 * sigma
    )
    return strength / (strength.std() + 1e-6), scale
