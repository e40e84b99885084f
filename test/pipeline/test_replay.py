"""End-to-end pipeline tests on the block scene, with exact masks."""

import math

import numpy as np
import pytest

from benchmark.trajectory import Trajectory
from support import block_scene, multi_camera_rig
from xiao_hei_vln.config import Config
from xiao_hei_vln.errors import UserError
from xiao_hei_vln.geometry.boxes import compute_iou
from xiao_hei_vln.geometry.transforms import create_pose, create_transform
from xiao_hei_vln.graph.model import Relation
from xiao_hei_vln.graph.relations import compute_distances_to_boxes
from xiao_hei_vln.graph.serialization import serialize_graph
from xiao_hei_vln.pipeline.pipeline import Pipeline
from xiao_hei_vln.pipeline.replay import replay_bag
from xiao_hei_vln.vision.classifier import create_classifier


def replay_to_objects(tmp_path, messages, **settings):
    return block_scene.replay_bag(
        block_scene.write_bag(tmp_path / "bag", messages), **settings
    ).snapshot.graph.objects


def test_each_block_is_detected_once_with_box_color_and_support(block_run):
    graph = block_run.snapshot.graph
    block_scene.assert_blocks_found(graph.objects, tolerance=0.08)
    object_by_label = {scene_object.label: scene_object for scene_object in graph.objects}
    assert all(
        compute_iou(scene_object.box, block_scene.BLOCKS[label][0]) > 0.55
        for label, scene_object in object_by_label.items()
    )
    assert object_by_label["cabinet"].yaw == pytest.approx(0.4, abs=0.05)
    assert [object_by_label[label].color for label in block_scene.BLOCKS] == [
        "red",
        "green",
        "blue",
        "yellow",
    ]
    assert (
        Relation(object_by_label["box"].id, "on", object_by_label["cabinet"].id) in graph.relations
    )


def test_replay_is_deterministic(block_bag, block_run):
    assert serialize_graph(block_scene.replay_bag(block_bag).snapshot.graph) == serialize_graph(
        block_run.snapshot.graph
    )


def test_sensor_frame_scans_map_correctly_at_utm_coordinates(tmp_path):
    utm_from_world = create_transform((500_000, 5_400_000, 120))
    messages = block_scene.record_messages(
        map_from_world_at=lambda _: utm_from_world, scans_in_sensor_frame=True
    )
    block_scene.assert_blocks_found(
        replay_to_objects(tmp_path, messages), map_from_world=utm_from_world
    )


def test_pose_jump_creates_no_duplicate_objects(tmp_path):
    jump = create_pose((0.9, -0.6, 0), yaw=0.3)
    messages = block_scene.record_messages(
        map_from_world_at=lambda time: jump if time > 4.52 else np.eye(4)
    )
    block_scene.assert_blocks_found(replay_to_objects(tmp_path, messages), map_from_world=jump)


def test_odometry_drift_is_corrected(tmp_path):
    messages = block_scene.record_messages(
        map_from_world_at=lambda time: create_transform((0.02 * time, 0.01 * time, 0))
    )
    (column,) = (
        scene_object
        for scene_object in replay_to_objects(tmp_path, messages)
        if scene_object.label == "column"
    )
    assert math.dist(column.center, block_scene.BLOCKS["column"][0].center) < 0.07


def run_live_pipeline(messages):
    """Feed `messages` to a live pipeline with zero inference latency, and yield (elapsed seconds,
    pipeline) after each job.
    """
    config = Config().with_overrides({"topics.image": ["/camera/image/compressed"]})
    pipeline = Pipeline(config, block_scene.ColorFrontend(), live=True)
    for topic, message, time in messages:
        pipeline.sensor_input.ingest_message(topic, message, time)
        while pipeline.run_next_job():
            yield (time - block_scene.START_STAMP) / 1e9, pipeline


def test_long_drift_shifts_live_map_frame_but_not_replay_map_frame(tmp_path):
    trajectory = Trajectory([(1.0, 1.0), (3.0, 1.1), (4.6, 1.2), (4.7, 3.0)], {2: 22.0})
    messages = block_scene.record_messages(
        map_from_world_at=lambda time: create_transform((0.022 * time, 0, 0)), trajectory=trajectory
    )
    *_, (_, pipeline) = run_live_pipeline(messages)
    for objects, expected_shift in (
        (replay_to_objects(tmp_path, messages), 0),
        (pipeline.create_snapshot().graph.objects, 0.5),
    ):
        (column,) = (scene_object for scene_object in objects if scene_object.label == "column")
        assert column.center[0] == pytest.approx(5.6 + expected_shift, abs=0.12)


def test_new_object_is_published_within_two_seconds_when_stationary():
    stationary_trajectory = Trajectory([(2.0, 1.0), (2.001, 1.001)], {0: 8.0})
    messages = block_scene.record_messages(
        removed_labels_at=lambda time: ("cabinet",) * (time < 5), trajectory=stationary_trajectory
    )
    time, cabinet = next(
        (time, scene_object)
        for time, pipeline in run_live_pipeline(messages)
        for scene_object in pipeline.create_snapshot().graph.objects
        if scene_object.label == "cabinet"
    )
    assert 5 < time < 7
    assert cabinet.size[0] == pytest.approx(1.0, abs=0.15)


def test_looping_bag_creates_no_duplicate_objects(tmp_path):
    first_pass = block_scene.record_messages()
    second_pass = [(topic, message, time + 12 * 10**9) for topic, message, time in first_pass]
    block_scene.assert_blocks_found(replay_to_objects(tmp_path, first_pass + second_pass))


def test_removed_object_is_deleted_when_change_detection_is_enabled(tmp_path):
    trajectory = Trajectory([(1.0, 1.0), (3.0, 1.1), (3.1, 1.1)], {1: 7.0})
    messages = block_scene.record_messages(
        removed_labels_at=lambda time: ("box",) if time > 4.1 else (), trajectory=trajectory
    )
    assert "box" in {
        o.label for o in replay_to_objects(tmp_path / "off", messages, **{"stages.change": False})
    }
    assert {o.label for o in replay_to_objects(tmp_path, messages)} == {
        "cabinet",
        "picture",
        "column",
    }


def test_objects_are_triangulated_without_lidar(tmp_path):
    messages = [
        record for record in block_scene.record_messages() if record[0] != "/registered_scan"
    ]
    graph = block_scene.replay_bag(block_scene.write_bag(tmp_path / "bag", messages)).snapshot.graph
    block_scene.assert_blocks_found(graph.objects, tolerance=0.3)
    assert not graph.has_lidar
    assert {scene_object.placed_by for scene_object in graph.objects} == {"triangulation"}


def test_three_pinhole_cameras_with_tf_produce_one_graph(tmp_path):
    block_scene.assert_blocks_found(
        replay_to_objects(
            tmp_path, multi_camera_rig.record_messages(), **multi_camera_rig.TOPIC_SETTINGS
        )
    )


def test_detector_exception_drops_only_one_frame(block_bag):
    class FailOnceFrontend(block_scene.ColorFrontend):
        def detect_objects(self, image):
            self.detect_objects = super().detect_objects
            raise RuntimeError("out of memory")

    result = replay_bag(block_bag, Config(), load_frontend=FailOnceFrontend)
    block_scene.assert_blocks_found(result.snapshot.graph.objects)
    assert result.pipeline.faults.get_drop_counts() == {
        "/camera/image/compressed: a model failed": 1
    }


def test_replay_without_usable_images_raises_user_error(tmp_path):
    messages = block_scene.record_messages()
    for topic, message, _ in messages:
        message.header.stamp.sec -= 500 * ("image" in topic)
    with pytest.raises(UserError, match=r"no image .* share a clock"):
        replay_to_objects(tmp_path, messages)


def test_backlog_is_bounded_and_newest_keyframe_is_processed_first():
    settings = {
        "topics.image": "/camera/image/compressed",
        "views.backlog": 2,
        "views.spacing": 0.5,
    }
    pipeline = Pipeline(Config().with_overrides(settings), block_scene.ColorFrontend(), live=True)
    for record in block_scene.record_messages():
        pipeline.sensor_input.ingest_message(*record)
    assert pipeline.sensor_input.pending_keyframe_count == 2
    assert "backlog full" in pipeline.faults.get_most_common_drop()
    while not pipeline.latest_detections:
        pipeline.run_next_job()
    expected_image = block_scene.get_renderer().render_image(
        block_scene.TRAJECTORY.interpolate_pose(10) @ create_transform((0, 0, 0.1)),
        block_scene.CAMERA,
    )
    assert np.abs(pipeline.latest_detections[0].rgb - expected_image.astype(int)).mean() < 1


def test_classifier_exception_is_recorded_and_objects_are_still_detected(block_bag):
    class FailingEmbedder:
        def embed_texts(self, texts):
            return np.ones((len(texts), 1))

        def embed_images(self, images):
            raise RuntimeError("out of memory")

    def load_frontend(config):
        frontend = block_scene.ColorFrontend()
        frontend.embedder = FailingEmbedder()
        frontend.classifier = create_classifier(frontend.embedder, frontend.vocabulary)
        return frontend

    result = replay_bag(block_bag, Config(), load_frontend=load_frontend)
    block_scene.assert_blocks_found(result.snapshot.graph.objects)
    assert "a model failed" in result.pipeline.faults.get_most_common_drop()


def test_second_pass_runs_inference_only_for_changed_regions(tmp_path):
    def replay_two_passes(initially_absent_labels):
        second_pass = block_scene.record_messages()
        for _, message, _ in second_pass:
            message.header.stamp.sec += 100
        messages = block_scene.record_messages(
            removed_labels_at=lambda _: initially_absent_labels
        ) + [(topic, message, time + 10**11) for topic, message, time in second_pass]
        return block_scene.replay_bag(
            block_scene.write_bag(tmp_path / str(len(initially_absent_labels)), messages)
        )

    unchanged, changed = replay_two_passes(()), replay_two_passes(("box",))
    assert unchanged.pipeline.counts["explained"] >= 2
    assert changed.pipeline.counts["looks"] > unchanged.pipeline.counts["looks"]
    block_scene.assert_blocks_found(changed.snapshot.graph.objects)


def test_objects_have_room_bearings_and_free_approach_pose(block_run):
    graph = block_run.snapshot.graph
    (room,) = graph.rooms
    assert room.size == pytest.approx(block_scene.ROOM_SIZE, abs=0.2)
    assert room.objects == tuple(scene_object.id for scene_object in graph.objects)
    obstacle_boxes = [block_scene.BLOCKS[label][0] for label in ("cabinet", "column")]
    for scene_object in graph.objects:
        position = np.array([*scene_object.approach[:2], 0.5])
        assert (
            min(
                *position,
                *(block_scene.ROOM_SIZE - position),
                compute_distances_to_boxes(position[None], obstacle_boxes).min(),
            )
            > 0.3
        )
        assert math.dist(position[:2], scene_object.center[:2]) < 1.5
        start_bearing = math.atan2(1.0 - scene_object.center[1], 1.0 - scene_object.center[0])
        assert min(abs(bearing - start_bearing) for bearing in scene_object.bearings) < 0.05
