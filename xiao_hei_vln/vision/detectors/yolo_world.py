"""The YOLO-World v2 detector, loaded by Ultralytics, with prompt embeddings as a network input."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from xiao_hei_vln.config import DetectorSettings
from xiao_hei_vln.errors import UserError
from xiao_hei_vln.geometry.arrays import Floats
from xiao_hei_vln.vision.detectors.base import Detector, ScoreScale, resize_for_detector
from xiao_hei_vln.vision.device_arrays import Array, convert_to_channels_first, move_to_host
from xiao_hei_vln.vision.inference_cache import TEXT_CACHE_FILENAME, InferenceCache
from xiao_hei_vln.vision.runtime import (
    Network,
    Runtime,
    compute_fingerprint,
    create_pretrained_loader,
)
from xiao_hei_vln.vision.weights import resolve_hub_model, resolve_release_file
from xiao_hei_vln.vocabulary.classes import Vocabulary

RELEASE_URL = "https://github.com/ultralytics/assets/releases/download/v8.4.0"
# The same ViT-B/32 that Ultralytics loads through OpenAI's CLIP package.
CLIP_REPO_ID = "openai/clip-vit-base-patch32"


def import_ultralytics() -> Any:
    """Import and return Ultralytics, and restore OpenCV's thread count, which it sets to one."""
    thread_count = cv2.getNumThreads()
    import ultralytics

    cv2.setNumThreads(thread_count)
    return ultralytics


def create_network(path: Path) -> Network:
    """Return the network at `path`; it outputs each box with its score for every prompt."""

    def load_model(path: Path) -> Any:
        model = import_ultralytics().YOLOWorld(path).model
        if type(model).__name__ != "WorldModel":
            raise ValueError(f"expected a YOLO-World model, got {type(model).__name__}")
        model.clip_model = None
        head = model.model[-1]
        head.export = head.dynamic = True  # output only boxes and scores, for any image size
        return model.float().eval().fuse(verbose=False)

    def forward(model: Any, image: Any, prompts: Any) -> tuple[Any, ...]:
        model.model[-1].nc = prompts.shape[1]
        output = model.predict(image, txt_feats=prompts)
        return output[:, :4].transpose(1, 2), output[:, 4:].transpose(1, 2)

    return Network("yolo-world", path, load_model, forward, [(3, -320, -352), (-7, 512)])


class YoloWorld(Detector):
    """An open-vocabulary `Detector`. Uses the x model on CUDA and the s model on a CPU."""

    # Ultralytics' default threshold is 0.25, and published recipes use 0.25 to 0.35. This scale
    # gives 0.25 a probability of about 0.5.
    score_scale = ScoreScale(0.1, 0.5)

    def __init__(self, settings: DetectorSettings, runtime: Runtime) -> None:
        super().__init__(settings)
        url = f"{RELEASE_URL}/yolov8{'x' if runtime.device == 'cuda' else 's'}-worldv2.pt"
        try:
            path = resolve_release_file(
                url,
                runtime.cache_directory,
                configured_path=settings.weights,
                setting_name="detector.weights",
            )
            self._clip_directory = resolve_hub_model(
                CLIP_REPO_ID,
                runtime.cache_directory,
                configured_path=settings.text_weights,
                setting_name="detector.text_weights",
                weights_filename="pytorch_model.bin",
            )
        except UserError as error:
            raise UserError(
                f"{error}, or use --detector owl-vit (detector.name=owl-vit)"
            ) from error
        self.name = path.stem
        self._text_cache = InferenceCache(str(runtime.cache_directory / TEXT_CACHE_FILENAME))
        self._runtime = runtime
        self._runner = runtime.create_runner(create_network(path))

    def set_vocabulary(self, vocabulary: Vocabulary) -> None:
        """Use the detector prompts of `vocabulary`, embedding those that are not cached."""
        self.class_by_prompt = vocabulary.detector_prompts
        prompt_embeddings = self._text_cache.load_or_compute_vectors(
            compute_fingerprint(self._clip_directory),
            list(self.class_by_prompt),
            self._encode_prompts,
        )
        self._prompt_embeddings = self._runtime.move_to_device(prompt_embeddings)

    def compute_scores(self, images: Sequence[Array]) -> list[tuple[Floats, Array]]:
        """Return the boxes of each RGB image, and their sigmoid scores for each prompt."""
        device_images = map(self._runtime.move_to_device, images)
        inputs = [convert_to_channels_first(resize_for_detector(x)) / 255 for x in device_images]
        outputs = self._runner([(image, self._prompt_embeddings) for image in inputs])
        return [
            (move_to_host(boxes) / np.tile(image.shape[:0:-1], 2), scores)
            for image, (boxes, scores) in zip(inputs, outputs, strict=True)
        ]

    def _encode_prompts(self, prompts: list[str]) -> Floats:
        self._runtime.limit_torch_threads()
        return encode_prompts(self._clip_directory, prompts)


def encode_prompts(clip_directory: Path, prompts: list[str]) -> Floats:
    """Return unit CLIP embeddings of the untemplated `prompts`, like Ultralytics' `set_classes`."""
    import torch
    from transformers import AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(clip_directory, local_files_only=True)
    tokens = tokenizer(prompts, padding=True, truncation=True, max_length=77, return_tensors="pt")
    # Load the full model: only its config reliably specifies the projection size.
    model = create_pretrained_loader("CLIPModel")(clip_directory)
    with torch.inference_mode():
        embeddings = model.text_projection(model.text_model(tokens["input_ids"]).pooler_output)
    return np.asarray(torch.nn.functional.normalize(embeddings.float(), dim=-1))
