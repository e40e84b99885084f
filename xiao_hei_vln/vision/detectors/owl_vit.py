"""The OWL-ViT detector: open vocabulary, licensed under Apache-2.0."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from xiao_hei_vln.config import DetectorSettings
from xiao_hei_vln.geometry.arrays import Floats
from xiao_hei_vln.vision.detectors.base import Detector, ScoreScale
from xiao_hei_vln.vision.device_arrays import (
    Array,
    apply_sigmoid,
    get_namespace,
    move_to_host,
    normalize_image,
    resize_image,
)
from xiao_hei_vln.vision.inference_cache import TEXT_CACHE_FILENAME, InferenceCache
from xiao_hei_vln.vision.runtime import (
    Network,
    Runtime,
    compute_fingerprint,
    create_pretrained_loader,
)
from xiao_hei_vln.vision.weights import resolve_hub_model
from xiao_hei_vln.vocabulary.classes import Vocabulary

REPO_ID = "google/owlvit-base-patch32"
INPUT_SIZE_PIXELS = 768
PATCH_SIZE_PIXELS = 32
MAX_TOKEN_COUNT = 16
PROMPT_TEMPLATE = "a photo of a {}"
RARE_SCORE_FACTOR = 0.5  # so that the many rare prompts do not fill the box budget
_CLIP_MEAN_AND_STD = 255 * np.array(
    [[0.48145466, 0.4578275, 0.40821073], [0.26862954, 0.26130258, 0.27577711]], np.float32
)
_load_model = create_pretrained_loader("OwlViTForObjectDetection")


def create_network(model_directory: Path) -> Network:
    """Return the network that outputs each patch's box, class embedding, logit shift and scale.

    The prompts enter only in `compute_logits`, so a new vocabulary needs no new conversion.
    """

    def forward(model: Any, image: Any) -> tuple[Any, ...]:
        import torch

        vision, head = model.owlvit.vision_model, model.class_head
        patches = vision.embeddings.patch_embedding(image)
        count, _, rows, columns = patches.shape

        def crop_grid(values: Any) -> Any:
            grid = values.unflatten(0, (model.num_patches_height, model.num_patches_width))
            return grid[:rows, :columns].flatten(0, 1)

        # The model was trained on images padded at the bottom and on the right. Leaving out the
        # padding's tokens keeps the aspect ratio and saves their time.
        positions = vision.embeddings.position_embedding.weight
        class_token = (vision.embeddings.class_embedding + positions[0]).expand(count, 1, -1)
        tokens = patches.flatten(2).transpose(1, 2) + crop_grid(positions[1:])
        tokens = vision.pre_layernorm(torch.cat([class_token, tokens], 1))
        tokens = vision.post_layernorm(vision.encoder(tokens).last_hidden_state)
        features = model.layer_norm(tokens[:, 1:] * tokens[:, :1])
        boxes = (model.box_head(features) + crop_grid(model.box_bias)).sigmoid()
        scales = head.elu(head.logit_scale(features)) + 1
        return boxes, head.dense0(features), head.logit_shift(features), scales

    shape = (3, -INPUT_SIZE_PIXELS // 2, -INPUT_SIZE_PIXELS)
    return Network(
        "owl-vit", model_directory, _load_model, forward, [shape], preprocess_image=preprocess_image
    )


class OwlVit(Detector):
    """An open-vocabulary `Detector`. It scores each prompt on its own, so it is given them all."""

    score_scale = ScoreScale(0.07, 0.35)

    def __init__(self, settings: DetectorSettings, runtime: Runtime) -> None:
        super().__init__(settings)
        self._model_directory = resolve_hub_model(
            REPO_ID,
            runtime.cache_directory,
            configured_path=settings.weights,
            setting_name="detector.weights",
        )
        self.name = self._model_directory.name if settings.weights else REPO_ID
        self._text_cache = InferenceCache(str(runtime.cache_directory / TEXT_CACHE_FILENAME))
        self._runtime = runtime
        self._runner = runtime.create_runner(create_network(self._model_directory))

    def set_vocabulary(self, vocabulary: Vocabulary) -> None:
        """Use every object prompt of `vocabulary`, embedding those that are not cached."""
        common_prompts = vocabulary.detector_prompts
        self.class_by_prompt = {
            prompt: object_class
            for prompt, object_class in vocabulary.class_by_prompt.items()
            if prompt in common_prompts or not object_class.part
        }
        is_common = [prompt in common_prompts for prompt in self.class_by_prompt]
        score_factors = np.where(is_common, 1, RARE_SCORE_FACTOR).astype(np.float32)
        prompt_embeddings = self._text_cache.load_or_compute_vectors(
            compute_fingerprint(self._model_directory),
            [PROMPT_TEMPLATE.format(prompt) for prompt in self.class_by_prompt],
            self._encode_prompts,
        )
        self._score_factors = self._runtime.move_to_device(score_factors)
        self._prompt_embeddings = self._runtime.move_to_device(prompt_embeddings)

    def compute_scores(self, images: Sequence[Array]) -> list[tuple[Floats, Array]]:
        """Return the boxes of each RGB image, and their sigmoid scores for each prompt."""
        jobs = [[preprocess_image(self._runtime.move_to_device(rgb))] for rgb in images]
        return [
            (
                move_to_host(boxes) * INPUT_SIZE_PIXELS / np.tile(image.shape[:0:-1], 2),
                apply_sigmoid(compute_logits(self._prompt_embeddings, *head)) * self._score_factors,
            )
            for (image,), (boxes, *head) in zip(jobs, self._runner(jobs), strict=True)
        ]

    def _encode_prompts(self, prompts: list[str]) -> Floats:
        self._runtime.limit_torch_threads()
        return encode_prompts(self._model_directory, prompts)


def preprocess_image(rgb: Array) -> Array:
    """Return `rgb` normalized, in CHW layout, with a longer side of `INPUT_SIZE_PIXELS`."""
    scale = INPUT_SIZE_PIXELS / max(rgb.shape[:2])
    width, height = (
        PATCH_SIZE_PIXELS * max(round(side * scale / PATCH_SIZE_PIXELS), 1)
        for side in rgb.shape[1::-1]
    )
    interpolation = cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC
    return normalize_image(resize_image(rgb, (width, height), interpolation), _CLIP_MEAN_AND_STD)


def compute_logits(
    prompt_embeddings: Array, class_embeddings: Array, shifts: Array, scales: Array
) -> Array:
    """Return the class head's boxes x prompts logits, given unit `prompt_embeddings`."""
    norms = get_namespace(class_embeddings).linalg.norm(class_embeddings, axis=1, keepdims=True)
    return ((class_embeddings / norms) @ prompt_embeddings.T + shifts) * scales


def encode_prompts(model_directory: Path, prompts: list[str]) -> Floats:
    """Return OWL-ViT's text embedding of each of `prompts`, not normalized."""
    import torch
    from transformers import AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(model_directory, local_files_only=True)
    tokens = tokenizer(
        prompts, padding=True, truncation=True, max_length=MAX_TOKEN_COUNT, return_tensors="pt"
    )
    model = _load_model(model_directory).owlvit
    with torch.inference_mode():
        return np.asarray(model.text_projection(model.text_model(**tokens).pooler_output))
