"""Appearance features of a masked image region: color name, color histogram and JPEG crop."""

from functools import lru_cache

import cv2
import numpy as np
from scipy.ndimage import gaussian_filter

from xiao_hei_vln.geometry.arrays import Floats, Pixels
from xiao_hei_vln.geometry.cameras import Camera
from xiao_hei_vln.geometry.masks import Mask
from xiao_hei_vln.records import (
    COLOR_HISTOGRAM_BIN_COUNT,
    CameraImage,
    ClassProbabilities,
    Detection,
)

CROP_SIZE_PIXELS = 224
CONTEXT_WEIGHT = 0.5  # of the pixels outside the mask, in the classifier's input
PADDING_GRAY_LEVEL = 160
OUTLINE_COLOR = (255, 220, 0)
_HUE_UPPER_BOUNDS_DEGREES = {
    "red": 14,
    "orange": 42,
    "yellow": 68,
    "green": 170,
    "blue": 255,
    "purple": 300,
    "pink": 340,
}


def create_detection(
    image: CameraImage,
    mask: Mask,
    class_probabilities: ClassProbabilities,
    prompt: str,
    mask_quality: float = 1.0,
) -> Detection:
    """Return a detection with appearance features computed from `image` under `mask`."""
    pixels = image.rgb[mask.get_pixel_indices(max_count=400)]
    color = classify_color(pixels) if image.has_color else None
    crop_jpeg, histogram = _extract_crop(image, mask), compute_color_histogram(pixels)
    return Detection(class_probabilities, mask, mask_quality, prompt, color, crop_jpeg, histogram)


def classify_color(pixels: Pixels) -> str:
    """Return the most frequent basic color name among `pixels` (N x 3, RGB)."""
    hue, saturation, value = cv2.cvtColor(pixels[None] / np.float32(255), cv2.COLOR_RGB2HSV)[0].T
    hue_indices = np.digitize(hue, list(_HUE_UPPER_BOUNDS_DEGREES.values())) % len(
        _HUE_UPPER_BOUNDS_DEGREES
    )
    is_achromatic = (saturation < 0.16) | (saturation * value < 0.06)
    is_warm_hue = (hue > 12) & (hue < 55)
    condition_by_color = {
        "black": (value < 0.12) | (is_achromatic & (value < 0.24)),
        "white": is_achromatic & (value > 0.72),
        "gray": is_achromatic,
        "beige": is_warm_hue & (saturation < 0.38) & (value > 0.55),
        "brown": is_warm_hue & (value < 0.72),
        "pink": (hue_indices == 0) & (saturation < 0.42) & (value > 0.6),
    }
    color_names = list(_HUE_UPPER_BOUNDS_DEGREES | condition_by_color)
    color_indices = np.select(
        list(condition_by_color.values()),
        [color_names.index(name) for name in condition_by_color],
        hue_indices,
    )
    return color_names[np.bincount(color_indices).argmax()]


def compute_color_histogram(pixels: Pixels) -> Floats:
    """Return the square root of the smoothed, normalized 8 x 8 x 8 Lab histogram of RGB `pixels`.

    The result is a unit vector, so the dot product of two is their similarity.
    """
    lab = cv2.cvtColor(pixels[None], cv2.COLOR_RGB2LAB)[0]
    bin_indices = np.clip((lab - np.array([0, 78, 78])) // np.array([32, 15, 15]), 0, 7)
    counts = np.bincount(
        bin_indices @ np.array([64, 8, 1]), minlength=COLOR_HISTOGRAM_BIN_COUNT
    ).reshape(8, 8, 8)
    smoothed_counts = gaussian_filter(counts.astype(np.float32), 0.6).ravel()
    return np.sqrt(smoothed_counts / smoothed_counts.sum(), dtype=np.float32)


def render_classifier_input(detection: Detection, camera: Camera) -> Pixels:
    """Return the crop of `detection` as a square RGB image, faded to gray outside its mask."""
    rgb, bitmap = _decode_crop(detection, camera)
    weights = cv2.blur(cv2.dilate(bitmap, None).astype(np.float32), (5, 5))[..., None]  # type: ignore[call-overload]
    weights = CONTEXT_WEIGHT + (1 - CONTEXT_WEIGHT) * weights
    rgb = (weights * rgb + (1 - weights) * PADDING_GRAY_LEVEL).astype(np.uint8)
    paddings = [max(bitmap.shape) - side for side in bitmap.shape]
    pad_widths = [(padding // 2, padding - padding // 2) for padding in paddings]
    return np.pad(rgb, (*pad_widths, (0, 0)), constant_values=PADDING_GRAY_LEVEL)


@lru_cache(maxsize=4096)
def render_outlined_crop(detection: Detection, camera: Camera) -> bytes:
    """Return the crop of `detection` as a JPEG, with the outline of its mask drawn on it."""
    rgb, bitmap = _decode_crop(detection, camera)
    contours, _ = cv2.findContours(bitmap, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    return _encode_jpeg(cv2.drawContours(rgb, contours, -1, OUTLINE_COLOR))


def _extract_crop(image: CameraImage, mask: Mask) -> bytes:
    rgb = _crop_around_mask(image.rgb, mask, image.camera)
    scale = min(1, CROP_SIZE_PIXELS / max(rgb.shape[:2]))
    size = [max(round(side * scale), 1) for side in rgb.shape[1::-1]]
    return _encode_jpeg(cv2.resize(rgb, size, interpolation=cv2.INTER_AREA))


def _crop_around_mask(pixels: Pixels, mask: Mask, camera: Camera) -> Pixels:
    margin = 4 + max(mask.bitmap.shape) // 8
    return mask.crop_image(pixels, margin=margin, wraps_horizontally=camera.wraps_horizontally)


def _encode_jpeg(rgb: Pixels) -> bytes:
    bgr = cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR)
    return cv2.imencode(".jpg", bgr, [cv2.IMWRITE_JPEG_QUALITY, 92])[1].tobytes()


def _decode_crop(detection: Detection, camera: Camera) -> tuple[Pixels, Pixels]:
    """Return the crop of `detection` in RGB, and its mask as a uint8 image of the same size."""
    bgr = cv2.imdecode(np.frombuffer(detection.crop_jpeg, np.uint8), cv2.IMREAD_COLOR)
    rgb = cv2.cvtColor(np.asarray(bgr), cv2.COLOR_BGR2RGB)
    bitmap = np.zeros((camera.height, camera.width), np.uint8)
    bitmap[detection.mask.get_pixel_indices()] = 1
    bitmap = _crop_around_mask(bitmap, detection.mask, camera)
    return rgb, cv2.resize(bitmap, rgb.shape[1::-1], interpolation=cv2.INTER_NEAREST)
