"""Conversion of an image message and its optional CameraInfo into an undistorted CameraImage."""

from functools import lru_cache
from typing import Any

import cv2
import numpy as np

from xiao_hei_vln.errors import BadMessageError
from xiao_hei_vln.geometry.arrays import Floats, Pixels
from xiao_hei_vln.geometry.cameras import Panorama, Pinhole
from xiao_hei_vln.geometry.transforms import OPTICAL_FROM_CAMERA
from xiao_hei_vln.records import CameraImage
from xiao_hei_vln.sensors.images import decode_image

MAX_IMAGE_SIDE_PX = 1920  # the models use no higher resolution
MAX_ASPECT_RATIO_ERROR = 0.02  # between an image and its calibration; allows rounded sizes


def decode_panorama_image(message: Any) -> CameraImage:
    """Decode a 360-degree equirectangular image, downscaled to at most MAX_IMAGE_SIDE_PX.

    Raises BadMessageError if it cannot be decoded or its width is less than twice its height.
    """
    rgb, has_color = decode_image(message)
    height, width = rgb.shape[:2]
    if width < 2 * height:
        raise BadMessageError(
            "no CameraInfo",
            f"a {width} x {height} image is not a 360-degree panorama (width < 2 * height); "
            "set topics.camera_info",
        )
    rgb = _downscale_image(rgb)
    return CameraImage(rgb, Panorama(rgb.shape[1], rgb.shape[0]), has_color)


def decode_pinhole_image(message: Any, camera_info: Any, *, rectified: bool) -> CameraImage:
    """Decode a calibrated camera's image, downscaled to at most MAX_IMAGE_SIDE_PX.

    If `rectified`, the intrinsics come from P; otherwise they come from K and the image is
    undistorted. Raises BadMessageError if the image or `camera_info` is invalid.
    """
    rgb, has_color = decode_image(message)
    rgb = _downscale_image(rgb)
    camera = create_pinhole(camera_info, rgb.shape[1], rgb.shape[0], rectified=rectified)
    if not rectified and (distortion := _get_distortion(camera_info)):
        rgb = cv2.remap(rgb, *_build_undistortion_maps(camera, *distortion), cv2.INTER_LINEAR)
    return CameraImage(rgb, camera, has_color)


def create_pinhole(camera_info: Any, width: int, height: int, *, rectified: bool) -> Pinhole:
    """Return the intrinsics in `camera_info` (P if `rectified`, else K), scaled to the image size.

    Raises BadMessageError if they are invalid, or are for another aspect ratio.
    """
    intrinsics = (
        _get_array_field(camera_info, "p").reshape(3, 4)
        if rectified
        else _get_array_field(camera_info, "k").reshape(3, 3)
    )
    if not (np.isfinite(intrinsics).all() and intrinsics[0, 0] > 0 and intrinsics[1, 1] > 0):
        raise BadMessageError(
            "camera not calibrated",
            "CameraInfo needs finite intrinsics and positive focal lengths, got "
            f"fx={intrinsics[0, 0]:g}, fy={intrinsics[1, 1]:g}; "
            "calibrate the camera, or set camera.model=panorama",
        )
    # The calibration covers the full sensor; the image may be a binned or resized ROI of it.
    roi = camera_info.roi
    window_width = roi.width or camera_info.width or width
    window_height = roi.height or camera_info.height or height
    scale_x, scale_y = width / window_width, height / window_height
    binning_ratio = max(camera_info.binning_x, 1) / max(camera_info.binning_y, 1)
    if abs(binning_ratio * scale_x / scale_y - 1) > MAX_ASPECT_RATIO_ERROR:
        raise BadMessageError(
            "CameraInfo of another shape",
            f"the calibration is for {window_width} x {window_height} but the image is "
            f"{width} x {height}; calibrate the camera in this mode",
        )
    cx = (intrinsics[0, 2] + 0.5 - roi.x_offset) * scale_x
    cy = (intrinsics[1, 2] + 0.5 - roi.y_offset) * scale_y
    return Pinhole(width, height, intrinsics[0, 0] * scale_x, intrinsics[1, 1] * scale_y, cx, cy)


def undistort_pixels(pixels: Floats, camera: Pinhole, camera_info: Any) -> Floats:
    """Return the positions of the raw image's `pixels` (N x 2) in the undistorted `camera`."""
    if not (len(pixels) and (distortion := _get_distortion(camera_info))):
        return pixels
    is_fisheye, coefficients = distortion
    undistort: Any = cv2.fisheye.undistortPoints if is_fisheye else cv2.undistortPoints
    intrinsics = _create_intrinsic_matrix(camera)
    undistorted = undistort(pixels[:, None] - 0.5, intrinsics, np.array(coefficients), P=intrinsics)
    return np.asarray(undistorted).reshape(-1, 2) + 0.5


def compute_rectification(camera_info: Any) -> Floats:
    """Return camera_from_rectified (x forward, z up), or identity if R is not orthogonal."""
    transform, rotation = np.eye(4), _get_array_field(camera_info, "r").reshape(3, 3)
    if np.allclose(rotation @ rotation.T, np.eye(3), atol=1e-3):
        transform[:3, :3] = rotation.T
    return OPTICAL_FROM_CAMERA.T @ transform @ OPTICAL_FROM_CAMERA


def _get_array_field(camera_info: Any, name: str) -> Floats:
    # ROS 1 uses uppercase field names (K, D, R, P).
    return np.asarray(
        getattr(camera_info, name if hasattr(camera_info, name) else name.upper()), float
    )


def _downscale_image(rgb: Pixels) -> Pixels:
    scale = MAX_IMAGE_SIDE_PX / max(rgb.shape[:2])
    if scale >= 1:
        return rgb
    return cv2.resize(rgb, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)


_FISHEYE_MODELS = ("equidistant", "fisheye")
_POLYNOMIAL_MODELS = ("plumb_bob", "rational_polynomial")


def _get_distortion(camera_info: Any) -> tuple[bool, tuple[float, ...]] | None:
    """Return whether the lens is a fisheye, and its coefficients; None if it has no distortion."""
    model, coefficients = camera_info.distortion_model, _get_array_field(camera_info, "d")
    if not np.isfinite(coefficients).all():
        raise BadMessageError(
            "camera not calibrated",
            f"distortion coefficients are not finite: {coefficients[:14].tolist()}",
        )
    if model in _FISHEYE_MODELS and len(coefficients) >= 4:
        return True, tuple(coefficients[:4])
    if model not in _FISHEYE_MODELS and not coefficients.any():
        return None
    if model in _POLYNOMIAL_MODELS and len(coefficients) in (4, 5, 8, 12, 14):
        return False, tuple(coefficients)
    raise BadMessageError(
        "unknown distortion", f"distortion_model={model!r} with {len(coefficients)} coefficients"
    )


def _create_intrinsic_matrix(camera: Pinhole) -> Floats:
    return np.array([[camera.fx, 0, camera.cx - 0.5], [0, camera.fy, camera.cy - 0.5], [0, 0, 1]])


@lru_cache(maxsize=8)
def _build_undistortion_maps(
    camera: Pinhole, is_fisheye: bool, coefficients: tuple[float, ...]
) -> tuple[Pixels, Pixels]:
    intrinsics, size = _create_intrinsic_matrix(camera), (camera.width, camera.height)
    build_maps = cv2.fisheye.initUndistortRectifyMap if is_fisheye else cv2.initUndistortRectifyMap
    return build_maps(intrinsics, np.array(coefficients), np.eye(3), intrinsics, size, cv2.CV_16SC2)
