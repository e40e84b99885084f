"""What all box detectors share: the interface, the probability scale and box selection."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar

import cv2
import numpy as np
from scipy.special import expit, logit

from xiao_hei_vln.config import DetectorSettings
from xiao_hei_vln.geometry.arrays import Floats
from xiao_hei_vln.records import ObjectClass
from xiao_hei_vln.vision.device_arrays import Array, get_namespace, move_to_host, resize_image
from xiao_hei_vln.vocabulary.classes import Vocabulary

MAX_INPUT_AREA_PIXELS = 768 * 640
MIN_PROBABILITY = 0.15  # weaker boxes are not worth a mask
NMS_IOU_THRESHOLD = 0.6
MAX_BOXES_PER_IMAGE = 45
MAX_PROMPTS_PER_BOX = 12


@dataclass(frozen=True)
class ScoreScale:
    """Maps a detector's scores to probabilities, linearly in log odds, through two anchors."""

    weak_score: float  # means a probability of 0.2
    strong_score: float  # means a probability of 0.8

    def convert_to_probabilities(self, scores: Floats) -> Floats:
        """Return the probability that each of `scores` stands for."""
        weak, strong = logit([self.weak_score, self.strong_score])
        fractions = (logit(np.clip(scores, 1e-6, 1 - 1e-6)) - weak) / (strong - weak)
        return expit(logit(0.8) * (2 * fractions - 1))


@dataclass(frozen=True)
class BoxPrediction:
    """A bounding box with the probabilities of its best prompts, in descending order."""

    corners: tuple[float, ...]  # left, top, right, bottom, in pixels of the input image
    probability_by_prompt: dict[str, float]

    @property
    def prompt(self) -> str:
        """The most probable prompt or class name."""
        return next(iter(self.probability_by_prompt))

    @property
    def probability(self) -> float:
        """The probability of `prompt`."""
        return self.probability_by_prompt[self.prompt]


class Detector(ABC):
    """A 2D box detector with a configurable vocabulary."""

    score_scale: ClassVar[ScoreScale]
    is_open_vocabulary: ClassVar[bool] = True
    name: str  # identifies the weights in run metadata and cache keys
    class_by_prompt: Mapping[str, ObjectClass]

    def __init__(self, settings: DetectorSettings) -> None:
        self.min_probability = MIN_PROBABILITY
        if settings.min_score:
            min_score = np.array(settings.min_score)
            self.min_probability = float(self.score_scale.convert_to_probabilities(min_score))

    @abstractmethod
    def set_vocabulary(self, vocabulary: Vocabulary) -> None:
        """Select the classes to detect from `vocabulary` and update `class_by_prompt`."""

    @abstractmethod
    def compute_scores(self, images: Sequence[Array]) -> list[tuple[Floats, Array]]:
        """Return N boxes and their N x len(`class_by_prompt`) scores for each RGB image.

        A box is (center x, center y, width, height), as fractions of the image's size. The images
        may be on any device, and the scores may stay on the runtime's.
        """

    def detect_boxes(self, images: Sequence[Array]) -> list[list[BoxPrediction]]:
        """Return the boxes of each RGB image that reach `min_probability`, after suppression."""
        outputs = zip(images, self.compute_scores(images), strict=True)
        return [self._select_boxes(np.array(rgb.shape[1::-1]), *output) for rgb, output in outputs]

    def _select_boxes(self, size: Floats, boxes: Floats, scores: Array) -> list[BoxPrediction]:
        best_scores = move_to_host(get_namespace(scores).amax(scores, 1))
        top_lefts, extents = (boxes[:, :2] - boxes[:, 2:] / 2) * size, boxes[:, 2:] * size
        corners = np.hstack([np.maximum(top_lefts, 0), np.minimum(top_lefts + extents, size)])
        # Class-agnostic, since an object that matches both "sofa" and "couch" needs only one mask.
        kept_indices = cv2.dnn.NMSBoxes(
            np.hstack([top_lefts, extents]),  # type: ignore[arg-type]
            self.score_scale.convert_to_probabilities(best_scores),  # type: ignore[arg-type]
            self.min_probability,
            NMS_IOU_THRESHOLD,
        )
        prompts, predictions = list(self.class_by_prompt), []
        indices = list(map(int, kept_indices[:MAX_BOXES_PER_IMAGE]))
        for index, box_scores in zip(indices, move_to_host(scores[indices]), strict=True):
            best_indices = np.argsort(-box_scores)[:MAX_PROMPTS_PER_BOX]
            probabilities = self.score_scale.convert_to_probabilities(box_scores[best_indices])
            probability_by_prompt = {
                prompts[prompt_index]: round(probability, 4)
                for prompt_index, probability in zip(
                    best_indices, probabilities.tolist(), strict=True
                )
            }
            predictions.append(BoxPrediction(tuple(corners[index].tolist()), probability_by_prompt))
        return predictions


def resize_for_detector(rgb: Array) -> Array:
    """Resize `rgb` to at most about `MAX_INPUT_AREA_PIXELS`, with sides divisible by stride 32."""
    height, width = rgb.shape[:2]
    scale = min(1, (MAX_INPUT_AREA_PIXELS / (width * height)) ** 0.5)
    width, height = (32 * max(round(side * scale / 32), 1) for side in (width, height))
    return resize_image(rgb, (width, height), cv2.INTER_AREA if scale < 1 else cv2.INTER_LINEAR)
