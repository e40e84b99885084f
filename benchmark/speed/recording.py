"""The benchmark case, timer and memoizing frontend that the performance benchmarks share."""

import time
from collections.abc import Callable, Iterator
from dataclasses import replace

from benchmark.runtime import CachingRuntime
from benchmark.scenes import BenchmarkCase
from benchmark.seed_vision import CONFIG
from xiao_hei_vln.config import Config
from xiao_hei_vln.geometry.arrays import Bools
from xiao_hei_vln.records import CameraImage, Detection
from xiao_hei_vln.vision.frontend import VisionFrontend

BENCHMARK_CASE = BenchmarkCase("validation", "living_room")
UNCACHED_CONFIG = CONFIG.with_overrides({"models.memo": ""})
ResultRows = Iterator[tuple[str, str]]  # (description, formatted result)


def measure_seconds(function: Callable[[], object]) -> float:
    """Call `function`, and return the elapsed wall time in seconds."""
    start_time = time.perf_counter()
    function()
    return time.perf_counter() - start_time


class MemoizingFrontend(VisionFrontend):
    """Runs the models once per distinct image, so that long runs measure only the geometry."""

    def __init__(self, config: Config = CONFIG) -> None:
        super().__init__(config, CachingRuntime(config.models))
        self._detection_cache: dict[tuple[bytes, bool], list[Detection]] = {}

    def detect_objects(self, image: CameraImage) -> list[Detection]:
        """Return copies of the cached detections of `image` that are in its `roi_mask`."""
        return self._get_cached_detections(image, False, super().detect_objects)

    def propose_regions(
        self, image: CameraImage, roi_mask: Bools, detections: object
    ) -> list[Detection]:
        """Return copies of the cached region proposals in the ROI; `detections` is ignored."""
        propose_uncached = super().propose_regions
        return self._get_cached_detections(
            image,
            True,
            lambda full_image: propose_uncached(
                full_image, roi_mask, self.detect_objects(full_image)
            ),
        )

    def _get_cached_detections(
        self,
        image: CameraImage,
        is_proposal: bool,
        run_inference: Callable[[CameraImage], list[Detection]],
    ) -> list[Detection]:
        key = image.rgb[::16, ::16].tobytes(), is_proposal
        if key not in self._detection_cache:
            self._detection_cache[key] = run_inference(replace(image, roi_mask=None))
        return [
            _copy_detection(detection)
            for detection in self._detection_cache[key]
            if _is_in_roi(detection, image)
        ]


def _is_in_roi(detection: Detection, image: CameraImage) -> bool:
    return image.roi_mask is None or bool(
        image.roi_mask[detection.mask.get_pixel_indices(max_count=50)].mean() > 0.3
    )


def _copy_detection(detection: Detection) -> Detection:
    """Copy `detection` with its buffers, so that it uses as much memory as a new detection."""
    jpeg = bytes(bytearray(detection.crop_jpeg))
    mask = replace(detection.mask, bitmap=detection.mask.bitmap.copy())
    return replace(detection, mask=mask, crop_jpeg=jpeg)
