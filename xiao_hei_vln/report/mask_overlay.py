"""Draws detection masks on a camera image."""

import cv2
import numpy as np

from xiao_hei_vln.geometry.arrays import Pixels
from xiao_hei_vln.records import UNKNOWN_CLASS, CameraImage, Detection
from xiao_hei_vln.report.palette import get_label_color

_FONT = cv2.FONT_HERSHEY_SIMPLEX


def draw_masks(camera_image: CameraImage, detections: list[Detection]) -> Pixels:
    """Return a copy of `camera_image` with `detections` drawn on it.

    Detector masks are tinted and labeled. Region proposals have no class yet and are outlined.
    """
    image = camera_image.rgb.copy()
    labeled_detections = [
        detection for detection in detections if detection.object_class is not UNKNOWN_CLASS
    ]
    for detection in sorted(labeled_detections, key=lambda detection: -detection.mask.area):
        pixels = detection.mask.get_pixel_indices()
        image[pixels] = (
            camera_image.rgb[pixels] // 2
            + np.array(get_label_color(detection.object_class.label)) // 2
        )
    for mask in (
        detection.mask for detection in detections if detection.object_class is UNKNOWN_CLASS
    ):
        contours, _ = cv2.findContours(
            mask.bitmap.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE
        )
        columns, rows = np.concatenate(contours)[:, 0].T
        image[rows + mask.top, (columns + mask.left) % mask.image_width] = (0, 255, 255)
    for detection in labeled_detections:
        text, left, baseline = (
            f"{detection.object_class.label} {detection.probability:.2f}",
            detection.mask.left,
            max(detection.mask.top - 4, 12),
        )
        (width, height), _ = cv2.getTextSize(text, _FONT, 0.45, 1)
        image[max(baseline - height, 0) : baseline + 3, left : left + width] //= 3
        cv2.putText(image, text, (left, baseline), _FONT, 0.45, (255,) * 3, 1, cv2.LINE_AA)
    return image
