"""A check that a camera's images move as its poses predict, which a turned mount prevents."""

import math
from dataclasses import dataclass
from itertools import product

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from xiao_hei_vln.errors import BadMessageError, UserError
from xiao_hei_vln.geometry.arrays import Floats, Pixels
from xiao_hei_vln.geometry.transforms import compute_pose_distance, invert_transform
from xiao_hei_vln.records import CameraFrame
from xiao_hei_vln.sensors.images import create_gray_thumbnail

MIN_BASELINE_M, MIN_BASELINE_RAD = 0.25, 0.12  # between the two views of a pair
MAX_VIEW_COUNT = 20  # the check then ends
MIN_MISFIT_COUNT = 3  # pairs of views that must contradict the mount
MAX_FIT_ERROR_RAD = math.radians(0.7)  # the median epipolar error of a rotation that fits
MIN_MISFIT_ERROR_RAD, MIN_MISFIT_RATIO = math.radians(1), 4  # the ratio is to the best rotation
_MIN_MATCH_COUNT = 25
# The 24 rotations that permute the axes, as roll, pitch and yaw. The first is the identity.
_ANGLES_DEGREES = [
    (roll, pitch, yaw)
    for roll, pitch, yaw in product((0, 180, 90, -90), (0, 90, -90), (0, 180, 90, -90))
    if not (roll and pitch)
]
_ROTATIONS = Rotation.from_euler("xyz", _ANGLES_DEGREES, degrees=True).as_matrix()


@dataclass(frozen=True)
class _View:
    frame: CameraFrame
    rays: Floats  # of the keypoints, in the camera frame
    descriptors: Pixels


class MountCheck:
    """Tests the epipolar geometry of one camera's first views, under each turn of its axes."""

    def __init__(self) -> None:
        self._previous_view: _View | None = None
        self._view_count = 0
        self._errors: list[Floats] = []  # of each rotation, for the pairs that one rotation fits

    def check_frame(self, frame: CameraFrame) -> None:
        """Add `frame`. Raise UserError if the views so far fit only another mount rotation."""
        previous = self._previous_view
        if self._view_count == MAX_VIEW_COUNT:
            return
        if previous:
            distance, angle = compute_pose_distance(
                previous.frame.map_from_camera, frame.map_from_camera
            )
            if distance < MIN_BASELINE_M and angle < MIN_BASELINE_RAD:
                return
        self._view_count += 1
        try:
            view = self._previous_view = _detect_features(frame)
        except BadMessageError:  # reported when the frame becomes a keyframe
            return
        if previous and previous.frame.epoch == frame.epoch:
            errors = _compute_epipolar_errors(previous, view)
            if errors.min() < MAX_FIT_ERROR_RAD:
                self._errors.append(errors)
                self._check_errors(frame.topic)

    def _check_errors(self, topic: str) -> None:
        # Some motions, such as a straight drive or a pan, fit several rotations.
        errors = np.array(self._errors)
        fitting_indices = np.flatnonzero(errors.max(axis=0) < 2 * MAX_FIT_ERROR_RAD)
        is_misfit = errors[:, 0] > np.maximum(
            MIN_MISFIT_ERROR_RAD, MIN_MISFIT_RATIO * errors.min(axis=1)
        )
        if (
            len(fitting_indices)
            and 0 not in fitting_indices
            and is_misfit.sum() >= MIN_MISFIT_COUNT
        ):
            self._view_count = MAX_VIEW_COUNT
            mean_errors = errors.mean(axis=0)[fitting_indices]
            fitting_indices = fitting_indices[mean_errors < 1.5 * mean_errors.min()]
            settings = " or ".join(str(list(_ANGLES_DEGREES[i])) for i in fitting_indices[:4])
            raise UserError(
                f"the images of {topic} do not move as its poses predict, unless the camera is "
                f"turned: correct its TF, or set camera.rotation={settings}; "
                "if the mount is right, set camera.axes to optical or body"
            )


def _detect_features(frame: CameraFrame) -> _View:
    image = frame.decode_image()
    gray, scale = create_gray_thumbnail(image.rgb)
    if min(gray.shape) < 64:  # ORB's patches need a 31-pixel border
        return _View(frame, np.empty((0, 3)), np.empty((0, 32), np.uint8))
    keypoints, descriptors = cv2.ORB.create(500, fastThreshold=10).detectAndCompute(gray, None)
    pixels = (np.reshape([keypoint.pt for keypoint in keypoints], (-1, 2)) + 0.5) / scale
    return _View(frame, image.camera.unproject_pixels(pixels), np.asarray(descriptors))


def _compute_epipolar_errors(first: _View, second: _View) -> Floats:
    """Return the median angular error of the matches under each rotation; inf without matches."""
    matches = []
    if min(len(first.rays), len(second.rays)) >= _MIN_MATCH_COUNT:
        neighbors = cv2.BFMatcher(cv2.NORM_HAMMING).knnMatch(
            first.descriptors, second.descriptors, 2
        )
        matches = [best for best, other in neighbors if best.distance < 0.7 * other.distance]
    if len(matches) < _MIN_MATCH_COUNT:
        return np.full(len(_ROTATIONS), np.inf)
    first_from_second = invert_transform(first.frame.map_from_camera) @ second.frame.map_from_camera
    rotation, baseline = first_from_second[:3, :3], first_from_second[:3, 3]
    first_rays = first.rays[[match.queryIdx for match in matches]] @ _ROTATIONS.transpose(0, 2, 1)
    second_rays = second.rays[[match.trainIdx for match in matches]] @ (
        rotation @ _ROTATIONS
    ).transpose(0, 2, 1)
    # A point at inverse range r along the second ray is seen along `second_ray + r * baseline`.
    inverse_ranges = np.geomspace(0.01, 3, 80)[:, None, None, None]
    predicted_rays = second_rays + inverse_ranges * baseline
    cosines = np.sum(predicted_rays * first_rays, axis=-1) / np.linalg.norm(predicted_rays, axis=-1)
    errors: Floats = np.median(np.arccos(cosines.max(axis=0).clip(-1, 1)), axis=1)
    return errors
