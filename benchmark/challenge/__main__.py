"""Score the challenge mode out of 17 on rendered scenes: `python -m benchmark.challenge`."""

import argparse
import math
from typing import cast

import numpy as np

from benchmark.challenge.rendered_masks import RenderedMaskFrontend, render_instance_image
from benchmark.challenge.scoring import score_run, select_tasks
from benchmark.challenge.simulation import SimulatedSensors, run_question
from benchmark.render import Renderer
from benchmark.robot import CAMERA
from benchmark.runtime import CachingRuntime
from benchmark.scene import Scene
from benchmark.scenes import SPLIT_SEEDS, BenchmarkCase, generate_episode, list_cases
from benchmark.seed_vision import CONFIG
from xiao_hei_vln.geometry.arrays import Floats
from xiao_hei_vln.records import CameraImage
from xiao_hei_vln.vision.frontend import VisionFrontend


def render_color_image(renderer: Renderer, _: Scene, world_from_camera: Floats) -> CameraImage:
    """Return the challenge camera's panorama at `world_from_camera`."""
    return CameraImage(renderer.render_image(world_from_camera, CAMERA), CAMERA)


def score_scene(
    case: BenchmarkCase, models: VisionFrontend | None, panorama_duration: float
) -> float:
    """Run and print the five questions of `case`; without `models`, masks are rendered."""
    episode = generate_episode(case)
    render_image = render_color_image if models else render_instance_image
    sensors = SimulatedSensors(episode.scene, episode.lidar_model, render_image)
    labels = [instance.label for instance in episode.scene.objects]
    frontend = models or cast(VisionFrontend, RenderedMaskFrontend(labels))
    pose = episode.trajectory.interpolate_pose(0)
    start, total = (pose[0, 3], pose[1, 3], math.atan2(pose[1, 0], pose[0, 0])), 0.0
    for task in select_tasks(sensors.true_graph, start, case.seed):
        result = run_question(task.text, start, sensors, frontend, CONFIG, panorama_duration)
        points, detail = score_run(task, result)
        total += points
        print(
            f"  {points:.1f} in {result.duration:3.0f} s, coverage {result.output.coverage:.2f}: "
            f"{task.text} ({detail})",
            flush=True,
        )
    print(f"{case.name}: {total:.1f} of 17, {sensors.image_count} panoramas rendered", flush=True)
    return total


def main() -> None:
    """Print each question's points, each scene's score and their mean."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--frontend",
        default="owl-vit",
        choices=("owl-vit", "rendered-masks"),
        help="real models with the inference cache, or the renderer's true masks and labels",
    )
    parser.add_argument("--split", default="validation", choices=SPLIT_SEEDS)
    parser.add_argument("--scenes", nargs="+", help="default: all")
    parser.add_argument(
        "--panorama-seconds",
        type=float,
        default=0.5,
        help="simulated inference time; the default is a GPU's, and a small CPU takes about 8",
    )
    arguments = parser.parse_args()
    cases = [c for c in list_cases(arguments.split) if c.name in (arguments.scenes or [c.name])]
    if not cases:
        parser.error(f"--scenes: no scene is named {arguments.scenes}")
    is_real = arguments.frontend == "owl-vit"
    models = VisionFrontend(CONFIG, CachingRuntime(CONFIG.models)) if is_real else None
    scores = [score_scene(case, models, arguments.panorama_seconds) for case in cases]
    print(f"mean of {len(scores)} scenes with {arguments.frontend}: {np.mean(scores):.1f} of 17")


if __name__ == "__main__":
    main()
