"""Runs one question in closed loop: sensors, the live pipeline, the controller and the base."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial

import numpy as np

from benchmark.challenge.mobile_base import MobileBase
from benchmark.instructions import build_true_graph, get_obstacles
from benchmark.render import Renderer
from benchmark.robot import LIDAR_MODELS, SCAN_RATE_HZ, SENSOR_FROM_CAMERA, convert_to_stamp
from benchmark.scene import Scene
from benchmark.trajectory import SENSOR_HEIGHT_M
from xiao_hei_vln.challenge.controller import ChallengeController, ChallengeOutput
from xiao_hei_vln.challenge.robot_state import RobotState
from xiao_hei_vln.config import Config
from xiao_hei_vln.geometry.arrays import Floats
from xiao_hei_vln.geometry.boxes import Vector
from xiao_hei_vln.geometry.transforms import compute_pose_distance, create_pose, transform_points
from xiao_hei_vln.graph.embedding_search import EmbeddingSearch
from xiao_hei_vln.graph.query import Answer, Answerer
from xiao_hei_vln.graph.snapshot import Snapshot
from xiao_hei_vln.pipeline.dynamic_vocabulary import DynamicVocabulary
from xiao_hei_vln.pipeline.pipeline import Pipeline
from xiao_hei_vln.records import CameraFrame, CameraImage, LidarScan
from xiao_hei_vln.vision.frontend import VisionFrontend
from xiao_hei_vln.vocabulary.classes import Vocabulary, load_vocabulary

STEP_DURATION_S = 1 / SCAN_RATE_HZ
SNAPSHOT_STEP_COUNT = 4 * SCAN_RATE_HZ  # steps between snapshots; the node's are more frequent
ImageRenderer = Callable[[Renderer, Scene, Floats], CameraImage]


@dataclass(frozen=True)
class RunResult:
    """The controller's last output, with the robot's position at each step (N x 2)."""

    output: ChallengeOutput
    positions: Floats
    exploration_step_count: int  # the steps before the answer
    snapshot: Snapshot

    @property
    def duration(self) -> float:
        """The simulated seconds until the question was finished, or the time limit."""
        return len(self.positions) * STEP_DURATION_S


class SimulatedSensors:
    """The challenge robot's lidar and camera in `scene`. An image is rendered once for each pose,
    and only if the pipeline decodes it.
    """

    def __init__(self, scene: Scene, lidar_model: str, render_image: ImageRenderer) -> None:
        self.true_graph = build_true_graph(scene)
        self._scene, self._render_image = scene, render_image
        self._renderer = Renderer(scene.get_world_meshes(), scene.lights)
        self._sample_beams, self._lidar_pitch = LIDAR_MODELS[lidar_model]
        self._get_image = cache(self._render_image_at)

    @property
    def image_count(self) -> int:
        """The number of distinct images rendered so far."""
        return self._get_image.cache_info().currsize

    def create_scan(self, step_index: int, pose: Vector) -> LidarScan:
        """Return the scan from `pose`, whose beams depend only on `step_index`."""
        beams = self._sample_beams(np.random.default_rng(step_index))
        beams = transform_points(create_pose((0, 0, 0), pitch=self._lidar_pitch), beams)
        ranges = self._renderer.measure_ranges(map_from_sensor := _create_sensor_pose(pose), beams)
        is_hit = np.isfinite(ranges)
        points = transform_points(map_from_sensor, beams[is_hit] * ranges[is_hit, None])
        return LidarScan(convert_to_stamp(step_index * STEP_DURATION_S), 0, map_from_sensor, points)

    def create_frame(self, step_index: int, pose: Vector, previous_pose: Vector) -> CameraFrame:
        """Return the panorama from `pose`, for a robot that was at `previous_pose` a step ago."""
        map_from_sensor = _create_sensor_pose(pose)
        _, angle = compute_pose_distance(map_from_sensor, _create_sensor_pose(previous_pose))
        return CameraFrame(
            convert_to_stamp(step_index * STEP_DURATION_S),
            0,
            map_from_sensor @ SENSOR_FROM_CAMERA,
            "/camera/image",
            angle / STEP_DURATION_S,
            True,
            partial(self._get_image, pose),
        )

    def _render_image_at(self, pose: Vector) -> CameraImage:
        map_from_camera = _create_sensor_pose(pose) @ SENSOR_FROM_CAMERA
        return self._render_image(self._renderer, self._scene, map_from_camera)


def run_question(
    question: str,
    start: Vector,
    sensors: SimulatedSensors,
    frontend: VisionFrontend,
    config: Config,
    panorama_duration: float,
) -> RunResult:
    """Run `question` from an empty map and the pose `start`, until it is finished or out of time.

    Perception takes `panorama_duration` simulated seconds for each panorama, and no other time.
    """
    vocabulary = load_vocabulary(config.detector.vocabulary)
    frontend.set_vocabulary(vocabulary)
    pipeline = Pipeline(config, frontend, live=True, clock=lambda: 0.0)
    dynamic_vocabulary = DynamicVocabulary(vocabulary)

    def steer_perception(answer: Answer) -> None:
        if extended_vocabulary := dynamic_vocabulary.add_query_nouns(answer):
            pipeline.set_vocabulary(extended_vocabulary)

    controller = ChallengeController(question, 0.0, config, vocabulary, on_answer=steer_perception)
    base = MobileBase(start, get_obstacles(sensors.true_graph))
    poses, exploration_step_count, busy_until, snapshot_revision = [start], 0, 0.0, -1
    for step_index in itertools.count():
        time, pose = step_index * STEP_DURATION_S, base.pose
        pipeline.sensor_input.enqueue_record(sensors.create_scan(step_index, pose))
        pipeline.sensor_input.enqueue_record(sensors.create_frame(step_index, pose, poses[-1]))
        while time >= busy_until:
            panorama_count = pipeline.counts["looks"]
            if not pipeline.run_next_job():
                break
            busy_until = time + panorama_duration * (pipeline.counts["looks"] - panorama_count)
        if step_index % SNAPSHOT_STEP_COUNT == 0 and pipeline.revision != snapshot_revision:
            snapshot, snapshot_revision = pipeline.create_snapshot(), pipeline.revision
            answerer = _create_answerer(snapshot, frontend, vocabulary, config)
        is_busy = time < busy_until or pipeline.revision != snapshot_revision
        keyframe_count = pipeline.sensor_input.pending_keyframe_count
        output = controller.compute_output(
            RobotState(time, pose, snapshot, answerer, keyframe_count, is_busy)
        )
        poses.append(pose)
        exploration_step_count += output.phase == "exploring"
        if output.phase == "finished" or time + STEP_DURATION_S >= config.challenge.time_limit:
            break
        base.waypoint = output.waypoint or base.waypoint
        base.advance_time(STEP_DURATION_S)
    return RunResult(output, np.array(poses)[1:, :2], exploration_step_count, snapshot)


def _create_answerer(
    snapshot: Snapshot, frontend: VisionFrontend, vocabulary: Vocabulary, config: Config
) -> Answerer:
    embedder = frontend.embedder
    return Answerer(
        snapshot.graph,
        vocabulary,
        EmbeddingSearch(snapshot.embeddings, embedder.embed_texts) if embedder else None,
        load_grid=lambda: snapshot.occupancy_grid,
        robot_radius=config.navigation.robot_radius,
    )


def _create_sensor_pose(pose: Vector) -> Floats:
    return create_pose((*pose[:2], SENSOR_HEIGHT_M), yaw=pose[2])
