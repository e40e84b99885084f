"""A check that images without a CameraInfo are equirectangular panoramas."""

import cv2
import numpy as np

from xiao_hei_vln.errors import BadMessageError
from xiao_hei_vln.geometry.arrays import Floats, Pixels

CONFIRMATION_MARGIN = 3  # images are no longer checked once passes exceed failures by this


class PanoramaCheck:
    """Checks the images of one topic by majority, since one image can be ambiguous."""

    def __init__(self) -> None:
        self._margin = 0  # passes minus failures
        self._error: BadMessageError | None = None

    def check_image(self, rgb: Pixels) -> None:
        """Raise BadMessageError unless most images so far, including `rgb`, are panoramas."""
        if self._margin >= CONFIRMATION_MARGIN:
            return
        if description := _describe_non_panorama(rgb):
            self._error = BadMessageError(
                "not a panorama",
                f"the {rgb.shape[1]} x {rgb.shape[0]} image has no CameraInfo and {description}; "
                "if it is an equirectangular panorama, set camera.model=panorama",
            )
        self._margin += -1 if description else 1
        if self._error and self._margin <= 0:
            raise self._error


def _describe_non_panorama(rgb: Pixels) -> str:
    thumbnail = cv2.resize(rgb, (128, 64), interpolation=cv2.INTER_AREA).astype(np.float32)
    left, right = thumbnail[:, :64], thumbnail[:, 64:]
    radii = np.hypot(*(np.mgrid[:64, :64] - 31.5)) / 32
    brightness = np.maximum(left, right).max(axis=2)
    if np.percentile(brightness[radii > 1.1], 90) < min(25, brightness[radii < 0.8].mean() / 3):
        return "is a dual fisheye: stitch it, or publish each lens with its CameraInfo"
    # The right eye's image is shifted to the left by the disparity.
    if max(_correlate(left[:, shift:], right[:, : 64 - shift]) for shift in range(8)) > 0.9:
        return "is a side-by-side stereo pair: publish one eye with its CameraInfo"
    rows = cv2.resize(rgb, (rgb.shape[1], 64), interpolation=cv2.INTER_AREA).astype(np.float32)
    steps = np.abs(rows - np.roll(rows, 1, axis=1)).mean(axis=(0, 2))
    # A real edge at the seam is blurred over the adjacent columns too.
    expected_step = max(steps[1:4].max(), steps[-3:].max(), np.percentile(steps, 90))
    if steps[0] > 2 * expected_step + 12:
        return "its left and right edges do not join: set topics.camera_info"
    return ""


def _correlate(a: Floats, b: Floats) -> float:
    """Return the correlation of two images without their row means, which any panorama shares."""
    a, b = a - a.mean(axis=1, keepdims=True), b - b.mean(axis=1, keepdims=True)
    return float(np.sum(a * b) / (np.sqrt(np.sum(a * a) * np.sum(b * b)) + a.size))
