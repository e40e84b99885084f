"""SigLIP 2 or SigLIP embeddings: images and texts as unit vectors in a shared space."""

import json
import logging
import threading
from collections.abc import Sequence
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from xiao_hei_vln import __version__
from xiao_hei_vln.config import ClassifierSettings
from xiao_hei_vln.files import read_text
from xiao_hei_vln.geometry.arrays import Floats, Pixels
from xiao_hei_vln.vision.device_arrays import Array, convert_to_channels_first, move_to_host
from xiao_hei_vln.vision.inference_cache import (
    TEXT_CACHE_FILENAME,
    InferenceCache,
    decode_unit_vectors,
)
from xiao_hei_vln.vision.runtime import (
    Network,
    Runner,
    Runtime,
    compute_fingerprint,
    create_pretrained_loader,
)
from xiao_hei_vln.vision.weights import resolve_hub_model

log = logging.getLogger(__name__)

REPO_ID = "google/siglip2-base-patch16-224"
INPUT_SIZE_PIXELS = 224
TOKEN_COUNT = 64  # the model was trained on text padded to this length, and pools the last token
_load_model = create_pretrained_loader("SiglipModel")


def create_networks(model_directory: Path) -> tuple[Network, Network]:
    """Return the image encoder and the text encoder of the SigLIP model in `model_directory`."""

    def encode_image(model: Any, image: Any) -> tuple[Any, ...]:
        return (model.vision_model(image).pooler_output,)

    def encode_text(model: Any, tokens: Any) -> tuple[Any, ...]:
        return (model.text_model(tokens.long()).pooler_output,)

    return (
        Network(
            "siglip-image",
            model_directory,
            _load_model,
            encode_image,
            [(3, INPUT_SIZE_PIXELS, INPUT_SIZE_PIXELS)],
            preprocess_image=lambda rgb: _normalize_crop(_resize_crop(rgb)),
        ),
        # Token ids are passed as floats, which bf16 would round.
        Network(
            "siglip-text",
            model_directory,
            _load_model,
            encode_text,
            [(TOKEN_COUNT,)],
            requires_float32=True,
        ),
    )


def _resize_crop(rgb: Pixels) -> Pixels:
    return cv2.resize(rgb, (INPUT_SIZE_PIXELS, INPUT_SIZE_PIXELS), interpolation=cv2.INTER_CUBIC)


def _normalize_crop(rgb: Array) -> Array:
    return convert_to_channels_first(rgb) / 127.5 - 1


class Embedder:
    """Embeds images and texts, loading each encoder on first use. `embed_texts` is thread-safe."""

    def __init__(
        self,
        settings: ClassifierSettings,
        runtime: Runtime,
        inference_cache: InferenceCache,
        repo_id: str = REPO_ID,
    ) -> None:
        """`repo_id` names the model to download, unless `settings.weights` is set."""
        model_directory = resolve_hub_model(
            repo_id,
            runtime.cache_directory,
            configured_path=settings.weights,
            setting_name="namer.weights",
        )
        self.name = model_directory.name if settings.weights else repo_id
        self._model_directory, self._runtime, self._inference_cache = (
            model_directory,
            runtime,
            inference_cache,
        )
        self._text_cache, self._text_lock = (
            InferenceCache(str(runtime.cache_directory / TEXT_CACHE_FILENAME)),
            threading.Lock(),
        )
        self._fingerprint = compute_fingerprint(model_directory)
        self._get_image_encoder = cache(
            lambda: runtime.create_runner(create_networks(model_directory)[0])
        )

    def prepare_image_encoder(self) -> None:
        """Load or convert the image encoder now instead of on first use."""
        self._get_image_encoder()

    def embed_images(self, images: Sequence[Pixels]) -> Floats:
        """Return one unit vector per square RGB image, as the rows of a matrix."""

        def compute_embeddings(uncached_inputs: Sequence[bytes]) -> list[bytes]:
            decoded_images = (
                np.frombuffer(data, np.uint8).reshape(INPUT_SIZE_PIXELS, INPUT_SIZE_PIXELS, 3)
                for data in uncached_inputs
            )
            device_images = map(self._runtime.move_to_device, decoded_images)
            jobs = [[_normalize_crop(rgb)] for rgb in device_images]
            return [move_to_host(vector).tobytes() for (vector,) in self._get_image_encoder()(jobs)]

        inputs = [_resize_crop(rgb).tobytes() for rgb in images]
        return decode_unit_vectors(
            self._inference_cache.load_or_compute_results(
                (__version__, self._runtime.precision, self._fingerprint),
                inputs,
                compute_embeddings,
            )
        )

    def embed_texts(self, labels: Sequence[str]) -> Floats:
        """Return one unit vector per label, embedded in a caption template, as matrix rows."""

        def compute_embeddings(prompts: list[str]) -> Floats:
            if len(prompts) > 10:
                log.info("encoding %d vocabulary prompts; the results are cached", len(prompts))
            tokenizer, encode_text = self._text_encoder
            jobs = [[np.array(tokenizer.encode(prompt).ids)] for prompt in prompts]
            return np.array([move_to_host(vector) for (vector,) in encode_text(jobs)])

        prompts = [f"a cropped photo of the {label.lower()}." for label in labels]
        with self._text_lock:
            return self._text_cache.load_or_compute_vectors(
                self._fingerprint, prompts, compute_embeddings
            )

    @cached_property
    def _text_encoder(self) -> tuple[Any, Runner]:
        """The tokenizer and text encoder, loaded only on a text cache miss."""
        from tokenizers import Tokenizer

        tokenizer = Tokenizer.from_file(str(self._model_directory / "tokenizer.json"))
        tokenizer.enable_truncation(TOKEN_COUNT)
        settings = json.loads(read_text(self._model_directory / "tokenizer_config.json"))
        pad_id = tokenizer.token_to_id(settings["pad_token"])
        tokenizer.enable_padding(length=TOKEN_COUNT, pad_id=pad_id)
        return tokenizer, self._runtime.create_runner(create_networks(self._model_directory)[1])
