"""Inference on a CUDA device: time per panorama, and the error of 16-bit arithmetic.

The models have their released sizes and random weights, so nothing is downloaded.
"""

import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from benchmark.random_models import create_random_config
from benchmark.speed.seed_segmenter import create_seed_segmenter, render_side_faces
from xiao_hei_vln.config import Config, ModelSettings
from xiao_hei_vln.files import DATA_DIRECTORY
from xiao_hei_vln.geometry.arrays import Floats
from xiao_hei_vln.records import CameraFrame, CameraImage
from xiao_hei_vln.sensors.bags import read_posed_records
from xiao_hei_vln.vision.cube_faces import get_cube_faces
from xiao_hei_vln.vision.detectors.base import BoxPrediction
from xiao_hei_vln.vision.device import find_cuda_problem
from xiao_hei_vln.vision.device_arrays import Array
from xiao_hei_vln.vision.frontend import DETECTOR_TYPES, VisionFrontend
from xiao_hei_vln.vision.runtime import Job, Network, Runner, Runtime
from xiao_hei_vln.vision.segmenter import Segmenter

DETECTION_COUNT = 30
WARM_UP_COUNT = 3
REPETITION_COUNT = 30
HALF_DTYPES = ("float16", "bfloat16")


def measure_cuda_inference() -> Iterator[tuple[str, str]]:
    """Yield each detector's time per panorama beside the seed recipe's, then the 16-bit errors."""
    if problem := find_cuda_problem():
        yield "CUDA", f"not measured: {problem}"
        return
    import torch

    yield "GPU", f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}, random weights"
    records = read_posed_records(DATA_DIRECTORY / "demo.mcap", Config())
    image = next(record for record in records if isinstance(record, CameraFrame)).decode_image()
    with tempfile.TemporaryDirectory() as directory:
        configs = [create_random_config(Path(directory), name) for name in DETECTOR_TYPES]
        rng = np.random.default_rng(0)
        for config in configs:
            yield from compare_panorama_times(config, image, rng)
        yield from measure_network_errors(configs, image)
        yield from measure_mask_agreement(configs[0], image)


class FixedBoxFrontend(VisionFrontend):
    """Runs the detector, but returns `boxes`, since random weights give no plausible ones."""

    boxes: Floats

    def detect_boxes(self, images: Sequence[Array]) -> list[list[BoxPrediction]]:
        """Run the detector on `images`, and return `boxes`, distributed over the first four."""
        super().detect_boxes(images)
        predictions = [BoxPrediction(tuple(box), {self.prompts[0]: 0.5}) for box in self.boxes]
        return [predictions[index::4] if index < 4 else [] for index in range(len(images))]


def compare_panorama_times(
    config: Config, image: CameraImage, rng: np.random.Generator
) -> Iterator[tuple[str, str]]:
    """Yield the product's and the seed recipe's time for `DETECTION_COUNT` boxes in `image`."""
    runtime, faces = Runtime(config.models), get_cube_faces(image.camera)
    frontend = FixedBoxFrontend(config.with_overrides({"stages.naming": False}), runtime)
    detector, segment_face = frontend.detector, create_seed_segmenter(config.segmenter, runtime)
    # Lower or raise the threshold until the detector's own selection keeps as many boxes.
    detector.min_probability = 0
    predictions = [p for row in detector.detect_boxes(render_side_faces(image)) for p in row]
    detector.min_probability = sorted(p.probability for p in predictions)[-DETECTION_COUNT:][0]

    def run_models(boxes: Floats) -> None:
        rgb = runtime.move_to_device(image.rgb)
        detector.detect_boxes([face.render_image(rgb) for face in faces])
        frontend.segment_boxes(replace(image), _project_boxes(image, boxes))

    def run_frontend(boxes: Floats) -> None:
        frontend.boxes = boxes
        frontend.detect_objects(replace(image))  # a copy has no cached features

    def run_seed(boxes: Floats) -> None:
        for face_index, rgb in enumerate(render_side_faces(image)):
            detector.detect_boxes([rgb])
            segment_face(rgb, boxes[face_index::4].tolist())

    model_times, frontend_times, seed_times = (
        _measure_milliseconds(function, rng) for function in (run_models, run_frontend, run_seed)
    )
    yield (
        f"One panorama to {DETECTION_COUNT} masks: {config.detector.name} and SAM",
        f"{_format_times(model_times)}; the seed's {_format_times(seed_times)} is "
        f"{np.median(seed_times) / np.median(model_times):.1f} times that",
    )
    yield "The same, with merging, colours and crops", _format_times(frontend_times)


class ErrorRecordingRuntime(Runtime):
    """Runs each network in float32, and records the error of `HALF_DTYPES` on the same inputs."""

    def __init__(self, settings: ModelSettings) -> None:
        super().__init__(settings, "float32")
        self._half_runtimes = {dtype: Runtime(settings, dtype) for dtype in HALF_DTYPES}
        # By dtype, then by network: the relative L2 error of each output of each job.
        self.errors = {dtype: defaultdict[str, list[float]](list) for dtype in HALF_DTYPES}

    def create_runner(self, network: Network) -> Runner:
        """Return a float32 runner for `network` that adds to `errors`."""
        run_float32 = super().create_runner(network)
        if network.requires_float32:
            return run_float32
        runners = {
            dtype: self._half_runtimes[dtype].create_runner(network) for dtype in HALF_DTYPES
        }

        def run_jobs(jobs: Sequence[Job]) -> list[Job]:
            expected_jobs = run_float32(jobs)
            for dtype, runner in runners.items():
                self.errors[dtype][network.name] += [
                    float((actual - expected).norm() / expected.norm())
                    for job_pair in zip(runner(jobs), expected_jobs, strict=True)
                    for actual, expected in zip(*job_pair, strict=True)
                ]
            return expected_jobs

        return run_jobs


def measure_network_errors(
    configs: Sequence[Config], image: CameraImage
) -> Iterator[tuple[str, str]]:
    """Yield each network's largest relative error against float32, for each of `HALF_DTYPES`."""
    runtime, faces = ErrorRecordingRuntime(configs[0].models), render_side_faces(image)
    for config in configs:
        frontend = VisionFrontend(config, runtime)
        frontend.detect_boxes(faces)
    boxes = _project_boxes(image, _sample_boxes(np.random.default_rng(0)))
    session = frontend.segmenter.create_session(image)
    session.segment_boxes(boxes)
    session.segment_points([(box[:2], 96) for box in boxes], min_score=1)
    assert frontend.embedder
    frontend.embedder.embed_images(faces)
    for dtype, errors_by_network in runtime.errors.items():
        summaries = (f"{name} {np.max(errors):.1e}" for name, errors in errors_by_network.items())
        yield f"Largest relative error of {dtype}", ", ".join(summaries)


def measure_mask_agreement(config: Config, image: CameraImage) -> Iterator[tuple[str, str]]:
    """Yield the IoU of the masks from CUDA, in each dtype, with those from the CPU in float32."""
    boxes = _project_boxes(image, _sample_boxes(np.random.default_rng(0)))

    def render_masks(device: str, dtype: str) -> Array:
        runtime = Runtime(config.models.model_copy(update={"device": device}), dtype)
        session = Segmenter(config.segmenter, runtime).create_session(image)
        bitmaps = np.zeros((len(boxes), *image.rgb.shape[:2]), bool)
        for bitmap, prediction in zip(bitmaps, session.segment_boxes(boxes), strict=True):
            if prediction:
                bitmap[prediction.mask.get_pixel_indices()] = True
        return bitmaps

    expected, count_pixels = render_masks("cpu", "float32"), partial(np.sum, axis=(1, 2))
    for dtype in ("float32", *HALF_DTYPES):
        actual = render_masks("cuda", dtype)
        ious = count_pixels(actual & expected) / count_pixels(actual | expected)
        yield (
            f"Mask IoU of {dtype} with the CPU's float32",
            f"median {np.median(ious):.3f}, minimum {ious.min():.3f}",
        )


def _sample_boxes(rng: np.random.Generator) -> Floats:
    """Return `DETECTION_COUNT` boxes in cube face pixels, with sides of 30 to 200 pixels."""
    corners = rng.uniform(0, 440, (DETECTION_COUNT, 2))
    return np.hstack([corners, corners + rng.uniform(30, 200, (DETECTION_COUNT, 2))])


def _project_boxes(image: CameraImage, boxes: Floats) -> list[Floats]:
    faces = get_cube_faces(image.camera)
    return [faces[index % 4].project_box_to_source(tuple(box)) for index, box in enumerate(boxes)]


def _measure_milliseconds(
    function: Callable[[Floats], None], rng: np.random.Generator
) -> list[float]:
    """Return wall times of `function`, with new boxes each time so that tensor shapes vary."""
    import torch

    times = []
    for _ in range(WARM_UP_COUNT + REPETITION_COUNT):
        boxes, start_time = _sample_boxes(rng), time.perf_counter()
        function(boxes)
        torch.cuda.synchronize()
        times.append(1000 * (time.perf_counter() - start_time))
    return times[WARM_UP_COUNT:]


def _format_times(milliseconds: Sequence[float]) -> str:
    return f"{np.median(milliseconds):.0f} ms (slowest {max(milliseconds):.0f})"
