"""Class-agnostic region proposals: SAM masks prompted at salient color regions."""

from collections import deque
from collections.abc import Iterator
from itertools import islice

import cv2
import numpy as np

from xiao_hei_vln.geometry.arrays import Bools
from xiao_hei_vln.geometry.masks import Mask
from xiao_hei_vln.records import CameraImage
from xiao_hei_vln.vision.color_regions import ColorRegion, find_color_regions
from xiao_hei_vln.vision.sam_tiling import create_strips
from xiao_hei_vln.vision.segmenter import MaskPrediction, SegmentationSession

MAX_PROMPT_COUNT = 520
PROMPT_BATCH_SIZE = 24  # each batch skips regions that masks from earlier batches cover
MAX_AREA_FRACTION = 0.3  # of the image; a larger mask is room structure
MIN_AREA_PIXELS = 30
MIN_SCORE = 0.65
DUPLICATE_IOU = 0.8
WINDOW_MARGINS_PIXELS = (96, 192, 448)  # decoder window margins on the canvas, tried in order


def propose_region_masks(
    image: CameraImage, roi_mask: Bools, session: SegmentationSession
) -> list[tuple[Mask, float]]:
    """Return (mask, SAM score) proposals for `image`, prompted within `roi_mask`.

    Both whole objects and parts are returned: only multiple views can distinguish them.
    """
    prompt_queue = _PromptQueue(image, roi_mask)
    while batch := list(islice(prompt_queue.pop_prompts(), PROMPT_BATCH_SIZE)):
        points = [
            (region.point, WINDOW_MARGINS_PIXELS[margin_index]) for region, margin_index in batch
        ]
        for prompt, predictions in zip(
            batch, session.segment_points(points, MIN_SCORE), strict=True
        ):
            prompt_queue.add_predictions(*prompt, predictions)
    return _suppress_duplicates(
        [
            (_remove_small_components(prediction.mask), prediction.score)
            for prediction in prompt_queue.predictions
        ]
    )


class _PromptQueue:
    """Pending SAM point prompts for one image, and the predictions accepted so far."""

    def __init__(self, image: CameraImage, roi_mask: Bools) -> None:
        self.predictions: list[MaskPrediction] = []
        self._background_masks: list[Mask] = []
        self._max_area = MAX_AREA_FRACTION * image.camera.width * image.camera.height
        self._canvas_scale = create_strips(image.camera)[0].scale[0]
        regions = sorted(find_color_regions(image), key=lambda region: -region.salience)[
            :MAX_PROMPT_COUNT
        ]
        regions = [r for r in regions if roi_mask[int(r.point[1]), int(r.point[0])]]
        self._regions = deque(sorted(regions, key=lambda region: -region.area))
        self._retry_prompts: deque[tuple[ColorRegion, int]] = deque()

    def pop_prompts(self) -> Iterator[tuple[ColorRegion, int]]:
        """Yield (region, index into `WINDOW_MARGINS_PIXELS`), removing each from the queue.

        Retries come first, then the regions that are not yet segmented, by descending area.
        """
        while self._retry_prompts:
            yield self._retry_prompts.popleft()
        while self._regions:
            region = self._regions.popleft()
            covering_masks = self._find_covering_masks(
                region, [prediction.mask for prediction in self.predictions]
            )
            is_segmented = any(mask.area < 2 * region.area for mask in covering_masks)
            if not is_segmented and (
                covering_masks or not self._find_covering_masks(region, self._background_masks)
            ):
                yield (
                    region,
                    sum(
                        margin < 0.7 * self._canvas_scale * region.extent
                        for margin in WINDOW_MARGINS_PIXELS[:-1]
                    ),
                )

    def add_predictions(
        self, region: ColorRegion, margin_index: int, predictions: list[MaskPrediction]
    ) -> None:
        """Accept untruncated `predictions`; retry truncated ones with the next larger margin."""
        truncated_masks = [prediction.mask for prediction in predictions if prediction.is_truncated]
        if truncated_masks and margin_index < len(WINDOW_MARGINS_PIXELS) - 1:
            # Skip the retry if known masks already cover over 80% of each truncated mask.
            known_masks = (
                self._find_covering_masks(
                    region, [prediction.mask for prediction in self.predictions]
                )
                + self._background_masks
            )
            if not all(
                any(
                    truncated.count_shared_pixels(mask) > 0.8 * truncated.area
                    for mask in known_masks
                )
                for truncated in truncated_masks
            ):
                self._retry_prompts.append((region, margin_index + 1))
        elif truncated_masks and len(truncated_masks) == len(predictions):
            self._background_masks.append(min(truncated_masks, key=lambda mask: mask.area))
        self.predictions += [
            prediction
            for prediction in predictions
            if not prediction.is_truncated
            and MIN_AREA_PIXELS <= prediction.mask.area <= self._max_area
        ]

    @staticmethod
    def _find_covering_masks(region: ColorRegion, masks: list[Mask]) -> list[Mask]:
        column, row = region.point.astype(int).tolist()
        return [mask for mask in masks if mask.contains_pixel(row, column)]


def _remove_small_components(mask: Mask) -> Mask:
    """Remove components under 5% of the largest one's area; they would inflate the bounding box."""
    _, component_ids, stats, _ = cv2.connectedComponentsWithStats(mask.bitmap.view(np.uint8))
    areas = stats[:, cv2.CC_STAT_AREA] * (np.arange(len(stats)) > 0)
    bitmap = (areas >= 0.05 * areas.max())[component_ids]
    return Mask.create_trimmed(mask.left, mask.top, bitmap, mask.image_width) or mask


def _suppress_duplicates(proposals: list[tuple[Mask, float]]) -> list[tuple[Mask, float]]:
    kept_proposals: list[tuple[Mask, float]] = []
    for mask, score in sorted(proposals, key=lambda proposal: -proposal[1]):
        if not any(mask.has_min_iou(kept_mask, DUPLICATE_IOU) for kept_mask, _ in kept_proposals):
            kept_proposals.append((mask, score))
    return kept_proposals
