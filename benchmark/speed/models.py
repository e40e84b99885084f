"""Inference time compared with the seed recipe: the same networks in PyTorch, one face per call."""

import itertools
import tempfile
from functools import partial
from pathlib import Path
from statistics import median

import numpy as np

from benchmark.baselines import RECIPE_B
from benchmark.seed_vision import read_scans_and_keyframes
from benchmark.speed.recording import BENCHMARK_CASE, UNCACHED_CONFIG, ResultRows, measure_seconds
from benchmark.speed.seed_segmenter import create_seed_segmenter, render_side_faces
from xiao_hei_vln.files import DATA_DIRECTORY
from xiao_hei_vln.geometry.arrays import Floats, Pixels
from xiao_hei_vln.pipeline.replay import replay_bag
from xiao_hei_vln.records import NS_PER_SECOND, CameraImage
from xiao_hei_vln.sensors.bags import open_bag
from xiao_hei_vln.tracking.keyframe_selection import Keyframe
from xiao_hei_vln.vision import segmenter
from xiao_hei_vln.vision.cube_faces import get_cube_faces
from xiao_hei_vln.vision.detectors import yolo_world
from xiao_hei_vln.vision.detectors.owl_vit import OwlVit
from xiao_hei_vln.vision.frontend import VisionFrontend
from xiao_hei_vln.vision.runtime import (
    Runtime,
)
from xiao_hei_vln.vocabulary.classes import load_vocabulary

SEED_RATE_HZ = 2
SAMPLE_PANORAMA_COUNT = 2
PROMPT_COUNT = 110


def compare_replay_with_seed() -> ResultRows:
    """Yield an uncached replay's time, and the seed recipe's extrapolated to `SEED_RATE_HZ`."""
    frontend, bag = VisionFrontend(UNCACHED_CONFIG), BENCHMARK_CASE.ensure_bag("clean")
    _warm_up_frontend(frontend)
    replay_results = []
    product_seconds = measure_seconds(
        lambda: replay_results.append(
            replay_bag(bag, UNCACHED_CONFIG, load_frontend=lambda _: frontend)
        )
    )
    with open_bag(bag) as reader:
        bag_seconds = reader.duration_ns / NS_PER_SECOND
    counts, stage_seconds = (
        replay_results[0].pipeline.counts,
        replay_results[0].pipeline.stage_seconds,
    )
    stage_summary = ", ".join(f"{stage} {seconds:.0f}" for stage, seconds in stage_seconds.items())
    yield (
        f"Replay of a {bag_seconds:.0f} s tour",
        f"{product_seconds:.0f} s, with {counts['looks']} looks ({stage_summary})",
    )

    runtime = _create_torch_runtime()
    detector = OwlVit(UNCACHED_CONFIG.detector, runtime)
    detector.min_probability = RECIPE_B.min_probability
    detector.set_vocabulary(load_vocabulary())
    segment_boxes = create_seed_segmenter(UNCACHED_CONFIG.segmenter, runtime)

    def run_seed(image: CameraImage) -> None:
        for rgb in render_side_faces(image):
            segment_boxes(
                rgb, [prediction.corners for prediction in detector.detect_boxes([rgb])[0]]
            )

    seed_frame_seconds = min(
        measure_seconds(partial(run_seed, image))
        for image in _read_keyframe_images(SAMPLE_PANORAMA_COUNT)
    )
    seed_seconds = seed_frame_seconds * SEED_RATE_HZ * bag_seconds
    yield (
        "The seed recipe on it",
        f"{seed_frame_seconds:.1f} s a frame, so {seed_seconds:.0f} s: "
        f"{seed_seconds / product_seconds:.0f} times ours",
    )


def compare_panorama_with_seed() -> ResultRows:
    """Yield the product's and the seed recipe's time for YOLO-World and SAM on one panorama."""
    import torch
    from ultralytics.nn.tasks import WorldModel

    (image,), rng = _read_keyframe_images(1), np.random.default_rng(0)
    prompt_embeddings = rng.normal(size=(PROMPT_COUNT, 512)).astype(np.float32)
    corners = rng.uniform(0, 440, (30, 2))
    boxes = np.hstack([corners, corners + rng.uniform(30, 200, (30, 2))]).tolist()
    faces = get_cube_faces(image.camera)
    with tempfile.TemporaryDirectory() as temporary_directory:
        weights_path = Path(temporary_directory) / "random-worldv2.pt"
        model = WorldModel("yolov8x-worldv2.yaml", nc=PROMPT_COUNT, verbose=False)
        torch.save({"model": model.eval(), "train_args": {}}, weights_path)
        runtime = Runtime(UNCACHED_CONFIG.models.model_copy(update={"cache": temporary_directory}))
        product_runner = runtime.create_runner(yolo_world.create_network(weights_path))
        torch_runner = _create_torch_runtime().create_runner(
            yolo_world.create_network(weights_path)
        )
        sam = segmenter.Segmenter(UNCACHED_CONFIG.segmenter, Runtime(UNCACHED_CONFIG.models))
        segment_boxes = create_seed_segmenter(UNCACHED_CONFIG.segmenter, sam.runtime)

        def make_detector_input(rgb: Pixels) -> tuple[Floats, Floats]:
            return rgb.transpose(2, 0, 1) / np.float32(255), prompt_embeddings

        def run_product() -> None:
            product_runner([make_detector_input(face.render_image(image.rgb)) for face in faces])
            sam.create_session(image).segment_boxes(
                [faces[i % 4].project_box_to_source(box) for i, box in enumerate(boxes)]
            )

        def run_seed() -> None:
            for face_index, rgb in enumerate(render_side_faces(image)):
                torch_runner([make_detector_input(rgb)])
                segment_boxes(rgb, boxes[face_index::4])

        run_product()
        product_seconds, seed_seconds = (
            median(measure_seconds(run_product) for _ in range(2)),
            measure_seconds(run_seed),
        )
    result = (
        f"{product_seconds:.2f} s; the seed's {seed_seconds:.2f} s is "
        f"{seed_seconds / product_seconds:.1f} times that"
    )
    yield "One panorama: YOLO-World x (random weights), and SAM on 30 boxes", result


def _create_torch_runtime() -> Runtime:
    """Return the seed recipe's runtime: PyTorch, at the product's precision on CUDA."""
    runtime = Runtime(UNCACHED_CONFIG.models)
    return runtime if runtime.device == "cuda" else Runtime(UNCACHED_CONFIG.models, "float32")


def _warm_up_frontend(frontend: VisionFrontend) -> None:
    """Run each network and JIT-compiled function once, to exclude startup from the timings."""
    (image,) = _read_keyframe_images(1, DATA_DIRECTORY / "demo.mcap")
    detections = frontend.detect_objects(image)
    frontend.propose_regions(image, np.ones(image.rgb.shape[:2], bool), detections)
    assert frontend.embedder
    frontend.embedder.embed_images([image.rgb, image.rgb[::-1]])


def _read_keyframe_images(count: int, bag: Path | None = None) -> list[CameraImage]:
    keyframes = (
        record
        for record in read_scans_and_keyframes(bag or BENCHMARK_CASE.ensure_bag("clean"))
        if isinstance(record, Keyframe)
    )
    return [keyframe.image for keyframe in itertools.islice(keyframes, count)]
