"""The 2D pipeline: cube faces, box detection, segmentation, merging and region proposals."""

import hashlib
import json
from collections.abc import Callable, Sequence
from dataclasses import astuple
from weakref import WeakKeyDictionary

import numpy as np

from xiao_hei_vln import __version__
from xiao_hei_vln.config import Config, DetectorSettings
from xiao_hei_vln.geometry.arrays import Bools, Floats
from xiao_hei_vln.geometry.masks import Mask
from xiao_hei_vln.records import CameraImage, Detection, merge_class_probabilities
from xiao_hei_vln.vision.appearance import create_detection
from xiao_hei_vln.vision.classifier import ZeroShotClassifier, create_classifier
from xiao_hei_vln.vision.cube_faces import get_cube_faces
from xiao_hei_vln.vision.detection_merging import FaceDetection, merge_face_detections
from xiao_hei_vln.vision.detectors.base import BoxPrediction, Detector
from xiao_hei_vln.vision.detectors.detr import Detr
from xiao_hei_vln.vision.detectors.owl_vit import OwlVit
from xiao_hei_vln.vision.detectors.yolo_world import YoloWorld
from xiao_hei_vln.vision.device_arrays import Array, move_to_host
from xiao_hei_vln.vision.embedder import Embedder
from xiao_hei_vln.vision.inference_cache import InferenceCache
from xiao_hei_vln.vision.region_proposals import propose_region_masks
from xiao_hei_vln.vision.runtime import Runtime
from xiao_hei_vln.vision.sam_tiling import create_strips
from xiao_hei_vln.vision.segmenter import MaskPrediction, SegmentationSession, Segmenter
from xiao_hei_vln.vocabulary.classes import Vocabulary, load_vocabulary

DETECTOR_TYPES: dict[str, Callable[[DetectorSettings, Runtime], Detector]] = {
    "yolo-world": YoloWorld,
    "owl-vit": OwlVit,
    "detr": Detr,
}
DUPLICATE_PROPOSAL_IOU = 0.75  # a region proposal with this IoU duplicates a detection


class VisionFrontend:
    """Loads the detector, segmenter and embedder, and runs the first two on camera images."""

    def __init__(self, config: Config, runtime: Runtime | None = None) -> None:
        vocabulary = load_vocabulary(config.detector.vocabulary)
        self._runtime = runtime = runtime or Runtime(config.models)
        self._inference_cache = InferenceCache(config.models.memo)
        self._has_inference_cache = bool(config.models.memo)  # its keys need pixels on the host
        self.detector = DETECTOR_TYPES[config.detector.name](config.detector, runtime)
        self.segmenter = Segmenter(config.segmenter, runtime)
        self._sessions: WeakKeyDictionary[CameraImage, SegmentationSession] = WeakKeyDictionary()
        self._discovery_enabled = config.stages.naming and config.stages.discovery
        self.model_names = {"detector": self.detector.name, "segmenter": self.segmenter.name}
        self.embedder: Embedder | None = None
        self.classifier: ZeroShotClassifier | None = None
        if config.stages.naming:
            self.embedder = Embedder(config.namer, runtime, self._inference_cache)
            self.embedder.prepare_image_encoder()
            self.model_names["namer"] = self.embedder.name
        self.set_vocabulary(vocabulary)

    @property
    def is_open_vocabulary(self) -> bool:
        """Whether the detector takes the vocabulary's prompts, rather than having fixed classes."""
        return self.detector.is_open_vocabulary

    def set_vocabulary(self, vocabulary: Vocabulary) -> None:
        """Apply `vocabulary` to the models and update `detectable_labels` and `prompts`."""
        self.detector.set_vocabulary(vocabulary)
        if self.embedder:
            self.classifier = create_classifier(self.embedder, vocabulary)
        self.vocabulary = vocabulary
        self.prompts = list(self.detector.class_by_prompt)
        self.detector_classes = frozenset(self.detector.class_by_prompt.values())
        classes = vocabulary.class_by_label.values() if self.embedder else self.detector_classes
        self.detectable_labels = tuple(sorted(c.label for c in classes if not c.part))
        # Proposals find the classes that the detector lacks. For its own, they add only time.
        self.has_region_proposals = self._discovery_enabled and any(
            not (c.part or c in self.detector_classes) for c in classes
        )

    def detect_objects(self, image: CameraImage) -> list[Detection]:
        """Return the detector's segmented detections in `image`, merged across cube faces."""
        faces = [
            face
            for face in get_cube_faces(image.camera)
            if face.has_roi_overlap(image.roi_mask)
            and (self.is_open_vocabulary or not face.is_ceiling)
        ]
        rgb = self._runtime.move_to_device(image.rgb)
        predictions_by_face = self.detect_boxes([face.render_image(rgb) for face in faces])
        source_boxes = [
            (prediction, face, box)
            for face, predictions in zip(faces, predictions_by_face, strict=True)
            for prediction in predictions
            if _has_roi_overlap(
                box := face.project_box_to_source(prediction.corners), image.roi_mask
            )
        ]
        source_boxes.sort(key=lambda entry: -entry[0].probability)
        masks = self.segment_boxes(image, [box for _, _, box in source_boxes])
        face_detections = []
        for (prediction, face, _), mask in zip(source_boxes, masks, strict=True):
            probabilities = merge_class_probabilities(
                (self.detector.class_by_prompt[prompt], probability)
                for prompt, probability in prediction.probability_by_prompt.items()
            )
            if mask:
                face_detections.append(
                    FaceDetection(probabilities, prediction.prompt, mask.mask, mask.score, face)
                )
        return [
            create_detection(image, d.mask, d.class_probabilities, d.prompt, d.mask_quality)
            for d in merge_face_detections(face_detections)
        ]

    def detect_boxes(self, images: Sequence[Array]) -> list[list[BoxPrediction]]:
        """Return the detector's boxes in each of the RGB `images`, through the inference cache."""
        if not self._has_inference_cache:
            return self.detector.detect_boxes(images)
        image_keys = list(map(_hash_pixels, images))
        image_by_key = dict(zip(image_keys, images, strict=True))

        def compute_boxes(keys: Sequence[bytes]) -> list[bytes]:
            results = self.detector.detect_boxes([image_by_key[key] for key in keys])
            return [json.dumps(list(map(astuple, boxes))).encode() for boxes in results]

        detector, common_prompts = self.detector, list(self.vocabulary.detector_prompts)
        parameters = (detector.name, detector.score_scale, detector.min_probability)
        results = self._inference_cache.load_or_compute_results(
            (__version__, self._runtime.precision, parameters, self.prompts, common_prompts),
            image_keys,
            compute_boxes,
        )
        return [[BoxPrediction(*fields) for fields in json.loads(result)] for result in results]

    def segment_boxes(
        self, image: CameraImage, boxes: Sequence[Floats]
    ) -> list[MaskPrediction | None]:
        """Return the mask of each of `boxes` in `image`, through the inference cache."""
        boxes = [np.round(box).astype(float) for box in boxes]
        if not self._has_inference_cache:
            return self._get_session(image).segment_boxes(boxes)

        def compute_masks(keys: Sequence[bytes]) -> list[bytes]:
            masks = self._get_session(image).segment_boxes([np.frombuffer(key) for key in keys])
            return [json.dumps(m and (m.mask.to_json_fields(), m.score)).encode() for m in masks]

        results = self._inference_cache.load_or_compute_results(
            self._get_mask_context(image),
            [box.tobytes() for box in boxes],
            compute_masks,
        )
        rows = map(json.loads, results)
        return [row and MaskPrediction(Mask.from_json_fields(row[0]), row[1]) for row in rows]

    def propose_regions(
        self, image: CameraImage, roi_mask: Bools, detections: Sequence[Detection]
    ) -> list[Detection]:
        """Return class-agnostic detections, prompted in `roi_mask`, that are not `detections`."""

        def compute_proposals() -> bytes:
            proposals = propose_region_masks(image, roi_mask, self._get_session(image))
            return json.dumps([(m.to_json_fields(), score) for m, score in proposals]).encode()

        result = self._inference_cache.load_or_compute_result(
            self._get_mask_context(image), _hash_pixels(roi_mask), compute_proposals
        )
        proposals = ((Mask.from_json_fields(fields), score) for fields, score in json.loads(result))
        return [
            create_detection(image, mask, {}, "", score)
            for mask, score in proposals
            if not any(mask.has_min_iou(d.mask, DUPLICATE_PROPOSAL_IOU) for d in detections)
        ]

    def _get_mask_context(self, image: CameraImage) -> object:
        model = (__version__, self._runtime.precision, self.segmenter.name)
        return model, create_strips(image.camera), _hash_pixels(image.rgb)

    def _get_session(self, image: CameraImage) -> SegmentationSession:
        """Return the session of `image`, which caches encoder features for the image's lifetime."""
        if image not in self._sessions:
            self._sessions[image] = self.segmenter.create_session(image)
        return self._sessions[image]


def _hash_pixels(pixels: Array) -> bytes:
    pixels = move_to_host(pixels)
    return hashlib.sha256(repr(pixels.shape).encode() + pixels.tobytes()).digest()


def _has_roi_overlap(box: Floats, roi_mask: Bools | None) -> bool:
    if roi_mask is None:
        return True
    left, top, right, bottom = box.astype(int)
    return bool(roi_mask[top : bottom + 1].take(range(left, right + 1), axis=1, mode="wrap").any())
