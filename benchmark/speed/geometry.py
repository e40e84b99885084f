"""Benchmarks of mask lifting and scan ingestion."""

from functools import partial
from statistics import mean, median

import numpy as np

from benchmark import baselines, messages
from benchmark.render import Renderer, sample_mid360_beams
from benchmark.robot import START_STAMP_NS
from benchmark.scenes import generate_episode
from benchmark.seed_vision import CONFIG, SeedDetection, read_scans_and_keyframes
from benchmark.speed.recording import BENCHMARK_CASE, MemoizingFrontend, ResultRows, measure_seconds
from xiao_hei_vln.geometry.masks import Mask
from xiao_hei_vln.geometry.transforms import transform_points
from xiao_hei_vln.geometry.voxels import compute_voxel_means
from xiao_hei_vln.pipeline.pipeline import Pipeline
from xiao_hei_vln.records import NS_PER_SECOND, CameraImage, Detection, LidarScan
from xiao_hei_vln.tracking.keyframe_selection import Keyframe
from xiao_hei_vln.tracking.keyframe_views import KeyframeDetections
from xiao_hei_vln.tracking.semantic_mapper import SemanticMapper
from xiao_hei_vln.vision.cube_faces import FACE_CAMERA, get_cube_faces

DETECTION_COUNT = 50
SCAN_RATE_HZ, SCAN_DURATION_SECONDS = 10, 20


def compare_lifting_with_seed() -> ResultRows:
    """Yield the product's and the seed recipe's time to lift `DETECTION_COUNT` masks.

    Both receive the same masks: each keyframe's highest-scoring detections.
    """
    frontend, mapper = MemoizingFrontend(), SemanticMapper(CONFIG)
    scans: list[LidarScan] = []
    product_seconds: list[float] = []
    seed_seconds = []
    for record in read_scans_and_keyframes(BENCHMARK_CASE.ensure_bag("clean")):
        if isinstance(record, LidarScan):
            scans.append(record)
            mapper.submap_integrator.add_scan(record)
        elif scans:
            image = record.image
            detections = frontend.detect_objects(image)[:DETECTION_COUNT]
            mapper.submap_integrator.close_submap()
            mapper.add_detections(
                KeyframeDetections(
                    len(product_seconds),
                    record.viewpoint_id,
                    record.frame,
                    image.camera,
                    detections,
                ),
                image,
            )
            product_seconds.append(
                measure_seconds(partial(mapper.lift_next_keyframe, force=True))
                * DETECTION_COUNT
                / len(detections)
            )
            seed_seconds.append(
                _measure_seed_lifting(scans[-20::2], record, detections)
                * DETECTION_COUNT
                / len(detections)
            )
    product_ms, seed_ms = 1000 * median(product_seconds[1:]), 1000 * median(seed_seconds[1:])
    result = (
        f"{product_ms:.0f} ms; the seed's lift, {seed_ms:.0f} ms, is "
        f"{seed_ms / product_ms:.0f} times that"
    )
    yield f"Lift and fusion of {DETECTION_COUNT} detections", result


def _measure_seed_lifting(
    scans: list[LidarScan], keyframe: Keyframe, detections: list[Detection]
) -> float:
    """Return the seconds that recipe A takes; it reprojects its ten scans for each detection."""
    points = compute_voxel_means(np.concatenate([scan.points for scan in scans]), 0.05)
    sensor_origin = keyframe.frame.map_from_camera[:3, 3]

    def lift_detection(detection: SeedDetection) -> None:
        (masked_points,) = baselines.select_masked_points(points, keyframe, [detection])
        baselines.select_object_cluster(
            baselines.RECIPE_A,
            baselines.MaskedPoints(detection, sensor_origin, masked_points, masked_points),
        )

    return sum(
        measure_seconds(
            partial(lift_detection, _make_seed_detection(keyframe.image, detection.mask))
        )
        for detection in detections
    )


def _make_seed_detection(image: CameraImage, mask: Mask) -> SeedDetection:
    """Return `mask` reprojected into the horizontal cube face that covers most of it."""
    faces = get_cube_faces(image.camera)[:4]
    face_index = int(
        np.argmax([face.coverage_mask[mask.get_pixel_indices()].sum() for face in faces])
    )
    mask_rgb = np.zeros_like(image.rgb)
    mask_rgb[mask.get_pixel_indices()] = 255
    bitmap = faces[face_index].render_image(mask_rgb)[..., 0] > 200
    return SeedDetection(face_index, [], Mask(0, 0, bitmap, FACE_CAMERA.width), mask_rgb)


def measure_scan_ingestion() -> ResultRows:
    """Yield the mean decoding and mapping time per simulated Mid-360 scan, after a 6 s warm-up."""
    episode, rng = generate_episode(BENCHMARK_CASE), np.random.default_rng(0)
    renderer, pipeline = Renderer(episode.scene.get_world_meshes(), []), Pipeline(CONFIG)
    decode_seconds, mapping_seconds = [], []
    for tick in range(SCAN_RATE_HZ * SCAN_DURATION_SECONDS):
        stamp, pose = (
            START_STAMP_NS + tick * NS_PER_SECOND // SCAN_RATE_HZ,
            episode.trajectory.interpolate_pose(tick / SCAN_RATE_HZ),
        )
        beams = sample_mid360_beams(rng)
        ranges = renderer.measure_ranges(pose, beams) + rng.normal(0, 0.02, len(beams))
        scan = messages.make_point_cloud(
            stamp, "map", transform_points(pose, beams * ranges[:, None])
        )
        pipeline.sensor_input.ingest_message(
            "/state_estimation", messages.make_odometry(stamp, pose, ("map", "sensor")), stamp
        )
        decode_seconds.append(
            measure_seconds(
                partial(pipeline.sensor_input.ingest_message, "/registered_scan", scan, stamp)
            )
        )
        mapping_seconds.append(measure_seconds(pipeline.run_next_job))
    decode_ms, mapping_ms = (
        1000 * mean(seconds[6 * SCAN_RATE_HZ :]) for seconds in (decode_seconds, mapping_seconds)
    )
    result = (
        f"{decode_ms:.1f} ms to decode and pose; "
        f"then its share of aligning and mapping, {mapping_ms:.1f} ms"
    )
    yield f"A {len(beams):,}-point scan, at 10 Hz", result
