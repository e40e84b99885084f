"""SAM 2.1 segmentation from box and point prompts, with one encoder pass per image strip."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cache, partial, reduce
from pathlib import Path
from typing import Any

import numpy as np

from xiao_hei_vln.config import SegmenterSettings
from xiao_hei_vln.geometry.arrays import Floats
from xiao_hei_vln.geometry.masks import Mask
from xiao_hei_vln.records import CameraImage
from xiao_hei_vln.vision.device_arrays import Array, move_to_host, resize_image
from xiao_hei_vln.vision.runtime import (
    Job,
    Network,
    Runtime,
    create_pretrained_loader,
    normalize_imagenet_input,
)
from xiao_hei_vln.vision.sam_tiling import (
    LOGIT_STRIDE_PIXELS,
    TOKEN_STRIDE_PIXELS,
    DecoderWindow,
    ImageStrip,
    compute_bounding_rectangles,
    create_strips,
)
from xiao_hei_vln.vision.weights import resolve_hub_model

REPO_ID = "facebook/sam2.1-hiera-tiny"
_FEATURE_LEVELS = ((32, 4), (64, 2), (256, 1), (256, 1))  # (channel count, cells per token side)
_load_model = create_pretrained_loader("Sam2Model")


def create_image_encoder_network(model_directory: Path, canvas_size: tuple[int, int]) -> Network:
    """Return SAM's image encoder for a canvas of `canvas_size` (width, height)."""

    def encode(model: Any, image: Any) -> tuple[Any, ...]:
        fine, medium, coarse = model.vision_encoder(image).fpn_hidden_states
        decoder, (count, _, rows, columns) = model.mask_decoder, coarse.shape
        positions = model.get_image_wide_positional_embeddings()[..., :rows, :columns]
        coarse = coarse + model.no_memory_embedding.reshape(1, -1, 1, 1)
        positions = positions.expand(count, -1, -1, -1)
        return decoder.conv_s0(fine), decoder.conv_s1(medium), coarse, positions

    return Network(
        "sam-encoder",
        model_directory,
        _load_model,
        encode,
        [(3, *canvas_size[::-1])],
        preprocess_image=lambda rgb: normalize_imagenet_input(resize_image(rgb, canvas_size)),
    )


def create_prompt_encoder_network(model_directory: Path) -> Network:
    """Return SAM's prompt encoder, which outputs a box embedding and a point embedding.

    It is separate from the decoder because it needs float32: in 16 bits, coordinates up to 1024 are
    rounded by whole pixels.
    """

    def embed(model: Any, corners: Any) -> tuple[Any, ...]:
        positive = corners.new_ones(corners.shape[0], 1, 1).int()
        point, _ = model.prompt_encoder(corners[:, None, :1], positive, None, None)
        box, _ = model.prompt_encoder(None, None, corners.reshape(-1, 1, 4), None)
        return box[:, 0], point[:, 0]

    return Network(
        "sam-prompt",
        model_directory,
        _load_model,
        embed,
        [(2, 2)],
        requires_float32=True,
        is_lightweight=True,
    )


def create_mask_decoder_network(model_directory: Path, *, from_point: bool) -> Network:
    """Return SAM's mask decoder for point prompts (three masks) or box prompts (four masks).

    It receives only a window of the features around the prompt: the masks are the same, and a small
    window takes 1/20 of the time.
    """

    def decode(model: Any, *inputs: Any, from_point: bool) -> tuple[Any, ...]:
        fine, medium, coarse, positions, prompt = inputs
        # For a box, return all four masks: the model's own choice among them does not trace.
        model.mask_decoder._dynamic_multimask_via_stability = lambda *outputs: outputs
        dense = model.prompt_encoder.no_mask_embed.weight.reshape(1, -1, 1, 1)
        masks, scores, *_ = model.mask_decoder(
            coarse, positions, prompt[:, None], dense, from_point, [fine, medium]
        )
        return masks[:, 0], scores[:, 0]

    def decode_padded(model: Any, *inputs: Any) -> tuple[Any, ...]:
        # Image tokens interact only through the prompt tokens' attention, so masking the padding
        # there gives the unpadded result. A position embedding is zero only in the padding.
        is_padding = ~inputs[3].any(dim=1).flatten(1)[:, None, None]
        bias = inputs[3].new_zeros(is_padding.shape).masked_fill(is_padding, -np.inf)

        def add_bias(_: Any, args: Any, kwargs: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
            return args, kwargs | {"attention_similarity": bias}

        transformer = model.mask_decoder.transformer
        attentions = [layer.cross_attn_token_to_image for layer in transformer.layers]
        with ExitStack() as hooks:
            for attention in (*attentions, transformer.final_attn_token_to_image):
                hooks.enter_context(attention.register_forward_pre_hook(add_bias, with_kwargs=True))
            return decode(model, *inputs, from_point=from_point)

    name, token_count = ("sam-point", 2) if from_point else ("sam-box", 3)
    shapes = [
        *((channel_count, -12 * k, -16 * k) for channel_count, k in _FEATURE_LEVELS),
        (token_count, 256),
    ]
    return Network(
        name,
        model_directory,
        _load_model,
        partial(decode, from_point=from_point),
        shapes,
        is_lightweight=True,
        forward_padded=decode_padded,
    )


@dataclass(frozen=True)
class MaskPrediction:
    """A mask with SAM's estimate of its IoU."""

    mask: Mask
    score: float
    is_truncated: bool = False  # the mask reaches an interior edge of its decoder window


class Segmenter:
    """Holds the SAM networks and creates a segmentation session per image."""

    def __init__(self, settings: SegmenterSettings, runtime: Runtime) -> None:
        model_directory = resolve_hub_model(
            REPO_ID,
            runtime.cache_directory,
            configured_path=settings.weights,
            setting_name="segmenter.weights",
        )
        self.name = model_directory.name if settings.weights else REPO_ID
        self.runtime = runtime
        self.get_image_encoder = cache(
            lambda canvas_size: runtime.create_runner(
                create_image_encoder_network(model_directory, canvas_size)
            )
        )
        self._prompt_encoder = runtime.create_runner(create_prompt_encoder_network(model_directory))
        self._mask_decoders = [
            runtime.create_runner(
                create_mask_decoder_network(model_directory, from_point=from_point)
            )
            for from_point in (False, True)
        ]

    def create_session(self, image: CameraImage) -> "SegmentationSession":
        """Return a session that segments `image` from prompts."""
        return SegmentationSession(image, self)

    def decode_masks(
        self, requests: Sequence[tuple[Job, Floats]], *, from_point: bool
    ) -> list[Job]:
        """Return (logits, scores) for each request of (window features, box corners or point).

        The logits may be padded at the bottom and on the right.
        """
        prompt_embeddings = self._prompt_encoder([[prompt[[0, -1]]] for _, prompt in requests])
        pairs = zip(requests, prompt_embeddings, strict=True)
        return self._mask_decoders[from_point](
            [[*features, embeddings[from_point]] for (features, _), embeddings in pairs]
        )


class SegmentationSession:
    """Segments one image. Each strip is encoded once, on the first prompt that needs it."""

    def __init__(self, image: CameraImage, segmenter: Segmenter) -> None:
        self._rgb, self._segmenter = image.rgb, segmenter
        self._strips = create_strips(image.camera)
        self._features: dict[ImageStrip, Job] = {}

    def segment_boxes(self, boxes: Sequence[Floats]) -> list[MaskPrediction | None]:
        """Return a mask for each box (left, top, right, bottom), or None if the mask is empty."""
        requests = []
        for box_index, corners in enumerate(box.reshape(2, 2) for box in boxes):
            best_strip = self._select_strip(corners)
            for strip in (
                [best_strip] if best_strip.compute_edge_clearance(corners) >= -1 else self._strips
            ):
                prompt = strip.convert_to_canvas(corners).clip(0, strip.canvas_size)
                requests.append(
                    (box_index, strip.create_window(prompt, 2 * TOKEN_STRIDE_PIXELS), prompt)
                )
        outputs = self._decode_windows(
            [(window, prompt) for _, window, prompt in requests], from_point=False
        )
        masks_by_box: list[list[Mask]] = [[] for _ in boxes]
        scores = np.zeros(len(boxes))
        for (box_index, window, prompt), output in zip(requests, outputs, strict=True):
            logits, scores[box_index] = _select_box_mask(prompt - window.origin, *output)
            if mask := window.convert_logits_to_mask(logits):
                masks_by_box[box_index].append(mask)
        return [
            MaskPrediction(reduce(Mask.union, masks), score) if masks else None
            for masks, score in zip(masks_by_box, scores.tolist(), strict=True)
        ]

    def segment_points(
        self, points: Sequence[tuple[Floats, float]], min_score: float
    ) -> list[list[MaskPrediction]]:
        """Return the predictions that reach `min_score` for each (point, window margin).

        Points are in image pixels and margins in canvas pixels.
        """
        requests = []
        for point, margin in points:
            strip = self._select_strip(point[None])
            prompt = strip.convert_to_canvas(point[None])
            requests.append((strip.create_window(prompt, margin), prompt))
        outputs = self._decode_windows(requests, from_point=True)
        return [
            _create_predictions(window, min_score, *output)
            for (window, _), output in zip(requests, outputs, strict=True)
        ]

    def _select_strip(self, pixels: Floats) -> ImageStrip:
        return max(self._strips, key=lambda strip: strip.compute_edge_clearance(pixels))

    def _decode_windows(
        self, requests: Sequence[tuple[DecoderWindow, Floats]], *, from_point: bool
    ) -> list[Job]:
        strips = dict.fromkeys(window.strip for window, _ in requests)
        if unencoded_strips := [strip for strip in strips if strip not in self._features]:
            rgb = self._segmenter.runtime.move_to_device(self._rgb)
            image_encoder = self._segmenter.get_image_encoder(self._strips[0].canvas_size)
            features = image_encoder(
                [[normalize_imagenet_input(strip.render_canvas(rgb))] for strip in unencoded_strips]
            )
            self._features.update(zip(unencoded_strips, features, strict=True))
        jobs = [(self._slice_features(window), prompt) for window, prompt in requests]
        outputs = self._segmenter.decode_masks(jobs, from_point=from_point)
        return [
            (window.crop_padding(logits), move_to_host(scores))
            for (window, _), (logits, scores) in zip(requests, outputs, strict=True)
        ]

    def _slice_features(self, window: DecoderWindow) -> list[Array]:
        levels = zip(self._features[window.strip], _FEATURE_LEVELS, strict=True)
        return [
            features[:, k * window.top : k * window.bottom, k * window.left : k * window.right]
            for features, (_, k) in levels
        ]


def _select_box_mask(corners: Floats, mask_logits: Array, scores: Floats) -> tuple[Array, float]:
    """Return the logits and quality of the best mask for the box `corners`, in window pixels.

    The quality is SAM's score, reduced for an unstable mask and for one that does not span the box.
    """
    logits = _clip_logits_to_box(mask_logits, corners)
    box_area = np.prod(corners[1] - corners[0] + LOGIT_STRIDE_PIXELS)
    mask_sizes = (compute_bounding_rectangles(logits > 0)[:, 2:] + 1) * LOGIT_STRIDE_PIXELS
    span_fractions = np.minimum(mask_sizes.prod(axis=1) / box_area, 1)
    qualities = scores * np.sqrt(_compute_stabilities(logits) * span_fractions)
    return logits[int(qualities.argmax())], float(qualities.max())


def _compute_stabilities(logits: Array) -> Floats:
    """Return the ratio of each mask's areas at the logit thresholds 1 and -1."""
    inner_areas, outer_areas = (move_to_host((logits > level).sum((1, 2))) for level in (1, -1))
    return inner_areas / (outer_areas + 1e-9)


def _clip_logits_to_box(logits: Array, corners: Floats) -> Array:
    """Return `logits` made negative outside the box `corners`, extended by 4 pixels plus 5%."""
    margin = (LOGIT_STRIDE_PIXELS + 0.05 * (corners[1] - corners[0])) * np.array([[-1], [1]])
    (left, top), (right, bottom) = (
        np.round((corners + margin) / LOGIT_STRIDE_PIXELS).clip(0).astype(int)
    )
    clipped_logits = logits.clip(None, -1)
    clipped_logits[:, top:bottom, left:right] = logits[:, top:bottom, left:right]
    return clipped_logits


def _create_predictions(
    window: DecoderWindow, min_score: float, mask_logits: Array, scores: Floats
) -> list[MaskPrediction]:
    qualities = scores * np.sqrt(_compute_stabilities(mask_logits))
    return [
        MaskPrediction(mask, quality, window.is_mask_truncated(move_to_host(logits > 0)))
        for logits, quality in zip(mask_logits, qualities.tolist(), strict=True)
        if quality >= min_score and (mask := window.convert_logits_to_mask(logits))
    ]
