"""The DETR detector: COCO classes only, licensed under Apache-2.0."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from scipy.special import softmax

from xiao_hei_vln.config import DetectorSettings
from xiao_hei_vln.errors import UserError
from xiao_hei_vln.files import read_text
from xiao_hei_vln.geometry.arrays import Floats
from xiao_hei_vln.vision.detectors.base import Detector, ScoreScale, resize_for_detector
from xiao_hei_vln.vision.device_arrays import Array, move_to_host
from xiao_hei_vln.vision.runtime import (
    Network,
    Runtime,
    create_pretrained_loader,
    normalize_imagenet_input,
)
from xiao_hei_vln.vision.weights import resolve_hub_model
from xiao_hei_vln.vocabulary.classes import Vocabulary

REPO_ID = "facebook/detr-resnet-50"


def create_network(model_directory: Path) -> Network:
    """Return the DETR network in `model_directory`, which outputs class logits and boxes."""

    def forward(model: Any, image: Any) -> tuple[Any, ...]:
        output = model(pixel_values=image)
        return output.logits, output.pred_boxes

    load_model = create_pretrained_loader("DetrForObjectDetection")
    return Network("detr", model_directory, load_model, forward, [(3, -320, -352)])


class Detr(Detector):
    """A closed-vocabulary `Detector` for the COCO classes."""

    score_scale = ScoreScale(0.7, 0.93)
    is_open_vocabulary = False

    def __init__(self, settings: DetectorSettings, runtime: Runtime) -> None:
        super().__init__(settings)
        model_directory = resolve_hub_model(
            REPO_ID,
            runtime.cache_directory,
            configured_path=settings.weights,
            setting_name="detector.weights",
        )
        self.name = model_directory.name if settings.weights else REPO_ID
        self._runtime = runtime
        self._runner = runtime.create_runner(create_network(model_directory))
        self._coco_name_by_id = json.loads(read_text(model_directory / "config.json"))["id2label"]

    def set_vocabulary(self, vocabulary: Vocabulary) -> None:
        """Map COCO class names to the classes of `vocabulary`; DETR takes no text prompts.

        Unmapped COCO classes are ignored. Raises UserError if none is mapped.
        """
        class_by_name = {
            name: vocabulary.find_class(name) for name in self._coco_name_by_id.values()
        }
        if not any(class_by_name.values()):
            raise UserError("detector.vocabulary contains none of DETR's COCO classes")
        self.class_by_prompt = {
            name: object_class for name, object_class in class_by_name.items() if object_class
        }
        id_by_name = {name: int(class_id) for class_id, name in self._coco_name_by_id.items()}
        self._class_ids = [id_by_name[name] for name in self.class_by_prompt]

    def compute_scores(self, images: Sequence[Array]) -> list[tuple[Floats, Array]]:
        """Return the boxes of each RGB image, and the softmax scores of the mapped classes."""
        device_images = map(self._runtime.move_to_device, images)
        jobs = [[normalize_imagenet_input(resize_for_detector(rgb))] for rgb in device_images]
        return [
            (move_to_host(boxes), softmax(move_to_host(logits), axis=1)[:, self._class_ids])
            for logits, boxes in self._runner(jobs)
        ]
