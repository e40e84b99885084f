"""Compares each network on OpenVINO (unbatched) with PyTorch (batched, as on CUDA)."""

import numpy as np
import pytest

from xiao_hei_vln.config import Config
from xiao_hei_vln.files import DATA_DIRECTORY
from xiao_hei_vln.records import CameraFrame
from xiao_hei_vln.sensors.bags import read_posed_records
from xiao_hei_vln.vision import embedder, segmenter
from xiao_hei_vln.vision.cube_faces import get_cube_faces
from xiao_hei_vln.vision.detectors import detr, owl_vit
from xiao_hei_vln.vision.inference_cache import InferenceCache
from xiao_hei_vln.vision.runtime import Runtime
from xiao_hei_vln.vocabulary.classes import ClassDefinition, Vocabulary, load_vocabulary

pytestmark = pytest.mark.models
CONFIG = Config().with_overrides({"models.device": "cpu"})


RUNTIMES = Runtime(CONFIG.models), Runtime(CONFIG.models, "float32")


@pytest.fixture(scope="module")
def image():
    return next(
        record
        for record in read_posed_records(DATA_DIRECTORY / "demo.mcap", CONFIG)
        if isinstance(record, CameraFrame)
    ).decode_image()


def test_detr_boxes_match_between_runtimes(image):
    faces, predictions_by_runtime = (
        [face.render_image(image.rgb) for face in get_cube_faces(image.camera)[:2]],
        [],
    )
    for runtime in RUNTIMES:
        detector = detr.Detr(CONFIG.detector, runtime)
        detector.set_vocabulary(load_vocabulary())
        predictions_by_runtime.append(detector.detect_boxes(faces))
    for openvino_predictions, torch_predictions in zip(*predictions_by_runtime, strict=True):
        confident_predictions = [
            expected for expected in torch_predictions if expected.probability > 0.5
        ]
        assert confident_predictions
        for expected in confident_predictions:  # the 6-pixel tolerance allows for bf16
            same_class_corners = [
                p.corners for p in openvino_predictions if p.prompt == expected.prompt
            ]
            assert np.abs(np.subtract(same_class_corners, expected.corners)).max(axis=1).min() < 6


def test_owl_vit_matches_transformers_on_both_runtimes(image):
    import torch
    from transformers import OwlViTForObjectDetection, OwlViTProcessor

    rgb = get_cube_faces(image.camera)[0].render_image(image.rgb)
    labels = ["sofa", "potted plant", "television", "framed picture"]
    runtimes = [*RUNTIMES, Runtime(CONFIG.models.model_copy(update={"precision": "float32"}))]
    detectors = [owl_vit.OwlVit(CONFIG.detector, runtime) for runtime in runtimes]
    directory = detectors[0]._model_directory
    prompts = [owl_vit.PROMPT_TEMPLATE.format(label) for label in labels]
    inputs = OwlViTProcessor.from_pretrained(directory)(rgb, [prompts], return_tensors="pt")
    with torch.inference_mode():
        expected = OwlViTForObjectDetection.from_pretrained(directory)(**inputs)
    expected_scores = expected.logits[0].sigmoid().numpy()
    is_detected = expected_scores.max(axis=1) > 0.1
    assert is_detected.any()
    for runtime, detector in zip(runtimes, detectors, strict=True):
        # The tolerances allow for OpenCV's resampling and for bf16; int8 adds its own error.
        factor = 2 if runtime.precision == "int8" else 1
        detector.set_vocabulary(Vocabulary({label: ClassDefinition() for label in labels}))
        ((boxes, scores),) = detector.compute_scores([rgb])
        assert np.abs(np.asarray(scores) - expected_scores).max() < 0.05 * factor
        assert np.abs(boxes - expected.pred_boxes[0].numpy())[is_detected].max() < 0.01 * factor
        # Without its bottom quarter, the face gives the same best box.
        ((cropped_boxes, cropped_scores),) = detector.compute_scores([rgb[:480]])
        best_index, best_prompt = divmod(expected_scores.argmax(), len(labels))
        best_box = cropped_boxes[np.asarray(cropped_scores)[:, best_prompt].argmax()]
        assert best_box * (1, 0.75, 1, 0.75) == pytest.approx(boxes[best_index], abs=0.03)


def test_sam_masks_match_between_runtimes(image):
    openvino_session, torch_session = (
        segmenter.Segmenter(CONFIG.segmenter, runtime).create_session(image) for runtime in RUNTIMES
    )
    detector, faces = detr.Detr(CONFIG.detector, RUNTIMES[0]), get_cube_faces(image.camera)[:4]
    detector.set_vocabulary(load_vocabulary())
    face_predictions = zip(
        faces, detector.detect_boxes([face.render_image(image.rgb) for face in faces]), strict=True
    )
    boxes = [
        face.project_box_to_source(p.corners)
        for face, predictions in face_predictions
        for p in predictions
        if p.probability > 0.3
    ]
    pairs = [
        (p[0].mask, p[1].mask)
        for p in zip(
            openvino_session.segment_boxes(boxes), torch_session.segment_boxes(boxes), strict=True
        )
        if p[1]
    ]
    points = [(box.reshape(2, 2).mean(axis=0), 96) for box in boxes]
    for actual, expected in zip(
        openvino_session.segment_points(points, 0),
        torch_session.segment_points(points, 0),
        strict=True,
    ):
        best_mask = max(expected, key=lambda prediction: prediction.score).mask
        pairs.append(
            (
                max(
                    (prediction.mask for prediction in actual),
                    key=lambda mask: compute_mask_iou(mask, best_mask),
                ),
                best_mask,
            )
        )
    ious = [compute_mask_iou(*pair) for pair in pairs]
    assert len(ious) > 15
    assert min(ious) > 0.9
    assert np.mean(ious) > 0.97


def compute_mask_iou(a, b):
    return a.count_shared_pixels(b) / (a.area + b.area - a.count_shared_pixels(b))


def test_siglip_embeddings_match_between_runtimes(image):
    crops = [image.rgb[200:440, left : left + 240] for left in (500, 1000)]
    openvino_embedder, torch_embedder = (
        embedder.Embedder(CONFIG.namer, runtime, InferenceCache("")) for runtime in RUNTIMES
    )
    openvino_embedder._text_cache = torch_embedder._text_cache = InferenceCache("")
    for embed in (lambda e: e.embed_images(crops), lambda e: e.embed_texts(["sofa", "oil drum"])):
        cosines = embed(openvino_embedder) @ embed(torch_embedder).T
        assert cosines.diagonal().min() > 0.99 > cosines[0, 1]
