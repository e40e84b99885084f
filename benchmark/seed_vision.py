"""The seed recipes' vision: the product's models, on each horizontal cube face separately."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from benchmark.scenes import CACHE_DIRECTORY
from xiao_hei_vln.config import Config
from xiao_hei_vln.geometry.arrays import Floats, Pixels
from xiao_hei_vln.geometry.masks import Mask
from xiao_hei_vln.records import CameraImage, LidarScan
from xiao_hei_vln.sensors.bags import read_posed_records
from xiao_hei_vln.tracking.keyframe_selection import Keyframe, KeyframeSelector
from xiao_hei_vln.vision.cube_faces import get_cube_faces
from xiao_hei_vln.vision.frontend import VisionFrontend

INFERENCE_CACHE_PATH = str(CACHE_DIRECTORY / "memo.sqlite")
CONFIG = Config().with_overrides({"detector.name": "owl-vit", "models.memo": INFERENCE_CACHE_PATH})
MIN_PROBABILITY = 0.3  # no recipe uses a weaker detection


@dataclass(frozen=True, eq=False)
class SeedDetection:
    """One segmented detection in one cube face, with its RGB crop."""

    face_index: int
    labels: list[tuple[str, float]]  # each with its probability, highest first
    mask: Mask  # in the cube face's pixel coordinates
    crop: Pixels


def read_scans_and_keyframes(bag_path: Path) -> Iterator[LidarScan | Keyframe]:
    """Yield every scan in `bag_path`, and the same keyframes that the product selects."""
    selector = KeyframeSelector(CONFIG)
    for record in read_posed_records(bag_path, CONFIG):
        if isinstance(record, LidarScan):
            yield record
        else:
            selector.add_frame(record)
        if selector.backlog:
            yield selector.backlog.pop()


class SeedVision:
    """Runs the models of `frontend` as the seed recipes do."""

    def __init__(self, frontend: VisionFrontend) -> None:
        self._frontend = frontend

    def detect_objects(self, image: CameraImage) -> list[SeedDetection]:
        """Return the detections in a pinhole image, or in a panorama's four horizontal faces."""
        detections, class_by_prompt = [], self._frontend.detector.class_by_prompt
        for face_index, face in enumerate(get_cube_faces(image.camera)[:4]):
            rgb = face.render_image(image.rgb)
            (boxes,) = self._frontend.detect_boxes([rgb])
            boxes = [box for box in boxes if box.probability >= MIN_PROBABILITY]
            corners = [np.array(box.corners) for box in boxes]
            predictions = self._frontend.segment_boxes(CameraImage(rgb, face.camera), corners)
            for box, prediction in zip(boxes, predictions, strict=True):
                if prediction:
                    mask, entries = prediction.mask, box.probability_by_prompt.items()
                    labels = [(class_by_prompt[prompt].label, value) for prompt, value in entries]
                    margin = 4 + max(mask.bitmap.shape) // 10
                    crop = mask.crop_image(rgb, margin=margin, wraps_horizontally=False)
                    detections.append(SeedDetection(face_index, labels, mask, crop))
        return detections

    def classify_crop(self, detection: SeedDetection) -> str:
        """Return the common label with the highest SigLIP similarity to the crop."""
        assert self._frontend.embedder
        (embedding,) = self._frontend.embedder.embed_images([detection.crop])
        classes = list(self._frontend.vocabulary.detector_prompts.values())
        return classes[int(np.argmax(self._prompt_embeddings @ embedding))].label

    @cached_property
    def _prompt_embeddings(self) -> Floats:
        assert self._frontend.embedder
        return self._frontend.embedder.embed_texts(list(self._frontend.vocabulary.detector_prompts))
