"""Compares the PyTorch path, which CUDA uses, with NumPy and OpenVINO, on tiny random models."""

import subprocess
import sys
from dataclasses import replace
from itertools import chain

import cv2
import numpy as np
import pytest
import torch

from benchmark.random_models import create_random_config
from xiao_hei_vln.config import ModelSettings
from xiao_hei_vln.geometry.cameras import Panorama, Pinhole
from xiao_hei_vln.records import CameraImage
from xiao_hei_vln.vision.cube_faces import get_cube_faces
from xiao_hei_vln.vision.device_arrays import move_to_device, move_to_host, resize_image
from xiao_hei_vln.vision.frontend import VisionFrontend
from xiao_hei_vln.vision.runtime import Network, Runtime
from xiao_hei_vln.vision.sam_tiling import compute_bounding_rectangles, create_strips

CAMERA = Panorama(960, 320)
NOISE = np.random.default_rng(0).integers(0, 256, (20, 60, 3), np.uint8)
IMAGE = CameraImage(cv2.resize(NOISE, (CAMERA.width, CAMERA.height)), CAMERA)
# Different window shapes; the third crosses the wraparound, and the last needs both strips.
BOXES = np.array(
    [(400, 100, 440, 150), (300, 20, 600, 300), (900, 200, 1020, 260), (100, 90, 800, 200)], float
)
POINTS = [(np.array([480.0, 160]), 96), (np.array([20.0, 300]), 192)]


class Float32Runtime(Runtime):
    """Keeps OpenVINO in float32 on a CPU with bf16."""

    def create_runner(self, network):
        return super().create_runner(replace(network, requires_float32=True))


@pytest.fixture(autouse=True)
def forbid_implicit_conversion(monkeypatch):
    """Make NumPy functions reject CPU tensors, as they reject CUDA tensors."""

    def reject_tensor(*_, **__):
        raise TypeError("implicit conversion of a tensor to NumPy")

    monkeypatch.setattr(torch.Tensor, "__array__", reject_tensor)


@pytest.fixture(scope="module")
def config(tmp_path_factory):
    config = create_random_config(tmp_path_factory.mktemp("models"), "owl-vit", is_tiny=True)
    return config.with_overrides({"models.device": "cpu"})


@pytest.fixture(scope="module")
def frontends(config):
    """The frontend on OpenVINO, and on PyTorch."""
    return [VisionFrontend(config, Float32Runtime(config.models, d)) for d in (None, "float32")]


def assert_tensor_result_matches_opencv(transform):
    actual = transform(move_to_device(IMAGE.rgb, "cpu"))
    assert actual.dtype == torch.uint8
    np.testing.assert_allclose(move_to_host(actual), transform(IMAGE.rgb).astype(int), atol=1)


def assert_predictions_match(actual, expected):
    assert actual.mask.has_min_iou(expected.mask, 0.97)
    assert actual.score == pytest.approx(expected.score, abs=0.01)
    assert actual.is_truncated == expected.is_truncated


@pytest.mark.parametrize(
    ("size", "interpolation"),
    [((896, 448), cv2.INTER_LINEAR), ((768, 768), cv2.INTER_CUBIC), ((352, 224), cv2.INTER_AREA)],
)
def test_resized_tensor_matches_opencv(size, interpolation):
    assert_tensor_result_matches_opencv(lambda rgb: resize_image(rgb, size, interpolation))


def test_faces_and_canvases_from_a_tensor_match_opencv():
    for face in get_cube_faces(CAMERA):
        assert_tensor_result_matches_opencv(face.render_image)
    for strip in create_strips(CAMERA):
        assert_tensor_result_matches_opencv(strip.render_canvas)


@pytest.mark.parametrize("device", [None, "cpu"])
def test_bounding_rectangles_match_opencv(device, rng):
    bitmaps = rng.random((4, 9, 14)) < np.array([0, 0.02, 0.05, 1])[:, None, None]
    expected = [list(cv2.boundingRect(bitmap.view(np.uint8))) for bitmap in bitmaps]
    assert compute_bounding_rectangles(move_to_device(bitmaps, device)).tolist() == expected


def test_detector_scores_stay_on_the_device_and_match_openvino(frontends):
    (expected,), (actual,) = (f.detector.compute_scores([IMAGE.rgb]) for f in frontends)
    assert isinstance(actual[1], torch.Tensor)
    assert np.ptp(expected[1]) > 0.2
    for actual_array, expected_array in zip(actual, expected, strict=True):
        np.testing.assert_allclose(move_to_host(actual_array), expected_array, atol=0.005)


def test_masks_from_one_padded_batch_match_openvino(frontends):
    sessions = [frontend.segmenter.create_session(IMAGE) for frontend in frontends]
    expected, actual = (
        [*session.segment_boxes(BOXES), *chain.from_iterable(session.segment_points(POINTS, 0))]
        for session in sessions
    )
    assert len(expected) == len(BOXES) + 3 * len(POINTS)
    for pair in zip(actual, expected, strict=True):
        assert_predictions_match(*pair)


def test_segmentation_copies_only_small_results_to_the_host(frontends, monkeypatch):
    byte_counts = []

    def record_copy(tensor):
        byte_counts.append(tensor.nbytes)
        return tensor

    monkeypatch.setattr(torch.Tensor, "cpu", record_copy)
    (prediction,) = frontends[1].segmenter.create_session(IMAGE).segment_boxes(BOXES[:1])
    assert prediction.mask.bitmap.nbytes <= sum(byte_counts) < 2 * prediction.mask.bitmap.nbytes


def test_padding_does_not_change_the_decoder_output(frontends):
    rng = np.random.default_rng(0)
    requests = [
        (
            [
                rng.normal(size=(channel_count, k * rows, k * columns)).astype(np.float32)
                for channel_count, k in ((32, 4), (64, 2), (256, 1), (256, 1))
            ],
            np.array([[20.0, 30], [90, 100]]),
        )
        for rows, columns in ((12, 12), (20, 28))
    ]
    segmenter = frontends[1].segmenter
    (logits, scores), _ = segmenter.decode_masks(requests, from_point=False)
    ((expected_logits, expected_scores),) = segmenter.decode_masks(requests[:1], from_point=False)
    assert logits.shape == (4, 80, 112)
    torch.testing.assert_close(logits[:, :48, :48], expected_logits, atol=1e-3, rtol=0)
    torch.testing.assert_close(scores, expected_scores)


def test_image_embeddings_match_openvino(frontends):
    crops = [IMAGE.rgb[:100, :100], IMAGE.rgb[:8, :8]]
    expected, actual = (frontend.embedder.embed_images(crops) for frontend in frontends)
    np.testing.assert_allclose(actual, expected, atol=1e-4)
    assert np.abs(expected[0] - expected[1]).max() > 0.01


def test_inference_cache_does_not_change_detections(config, tmp_path):
    rgb = IMAGE.rgb[:240, :240]
    image, results = CameraImage(rgb, Pinhole.create_square(240, 1.0)), []
    for path in ("", str(tmp_path / "memo.sqlite")):
        overrides = {"models.memo": path, "stages.naming": False}
        frontend = VisionFrontend(
            config.with_overrides(overrides), Runtime(config.models, "float32")
        )
        detections = frontend.detect_objects(image)
        results.append([(d.class_probabilities, d.mask.to_json_fields()) for d in detections])
    assert results[0]
    assert results[0] == results[1]


def test_thread_limit_applies_to_pytorch(tmp_path):
    thread_count = torch.get_num_threads()
    network = Network("identity", tmp_path, lambda _: torch.nn.Identity(), lambda _, x: (x,), [])
    try:
        settings = ModelSettings(device="cpu", threads=thread_count + 1)
        Runtime(settings, "float32").create_runner(network)
        assert torch.get_num_threads() == thread_count + 1
    finally:
        torch.set_num_threads(thread_count)


def test_openvino_path_does_not_import_pytorch_once_converted(config, frontends, tmp_path):
    frontends[0].segmenter.create_session(IMAGE).segment_boxes(BOXES[:1])
    (tmp_path / "config.yaml").write_text(config.with_overrides({"models.threads": 1}).to_yaml())
    script = f"""
import sys
import numpy as np
from xiao_hei_vln.config import load_config
from xiao_hei_vln.geometry.cameras import Panorama
from xiao_hei_vln.records import CameraImage
from xiao_hei_vln.vision.frontend import VisionFrontend
frontend = VisionFrontend(load_config(sys.argv[1]))
rgb = np.random.default_rng(0).integers(0, 256, (320, 960, 3), np.uint8)
assert frontend.detect_boxes([rgb])[0]
frontend.segment_boxes(CameraImage(rgb, Panorama(960, 320)), np.array({BOXES[:1].tolist()}))
frontend.embedder.embed_images([rgb])
print("torch" in sys.modules)
"""
    command = [sys.executable, "-c", script, tmp_path / "config.yaml"]
    assert subprocess.check_output(command, text=True) == "False\n"


def test_signal_is_handled_after_openvino_runners_are_freed(tmp_path):
    script = f"""
import gc, signal
from pathlib import Path
import numpy as np, openvino as ov, openvino.opset13 as ops
from xiao_hei_vln.vision.runtime import Network, _OpenVinoRunner
path, parameter = Path({str(tmp_path / "model.xml")!r}), ops.parameter([1, 1], np.float32)
ov.save_model(ov.Model([ops.relu(parameter)], [parameter]), path)
runners = [_OpenVinoRunner(path, Network("relu", path, None, None, [(1,)]), 1) for _ in range(2)]
assert all(run([[np.ones(1, np.float32)]]) for run in runners)
while runners:
    del runners[0]
    gc.collect()
signal.signal(signal.SIGTERM, lambda *_: print("handled"))
signal.raise_signal(signal.SIGTERM)
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "handled\n"
