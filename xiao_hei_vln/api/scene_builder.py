"""Runs the pipeline on images, points and poses that are given as NumPy arrays."""

from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from xiao_hei_vln.api.scene import Scene
from xiao_hei_vln.config import load_config
from xiao_hei_vln.errors import UserError
from xiao_hei_vln.geometry.arrays import Floats
from xiao_hei_vln.geometry.transforms import MAX_COORDINATE_M, transform_points
from xiao_hei_vln.graph.embedding_search import EmbeddingSearch
from xiao_hei_vln.graph.query import Answerer
from xiao_hei_vln.persistence.node_saves import resume_map
from xiao_hei_vln.persistence.run_directory import write_files
from xiao_hei_vln.records import MAX_STAMP_NS, CameraFrame, LidarScan
from xiao_hei_vln.report.ros_messages import make_message
from xiao_hei_vln.report.run_artifacts import build_run_files
from xiao_hei_vln.sensors.calibration import decode_panorama_image, decode_pinhole_image


class SceneBuilder:
    """Builds a scene from data that is added in the order of its stamps, from one thread.

    A pose is a 4 x 4 matrix in meters, and a stamp is in integer nanoseconds. The map frame has z
    up. Every method raises `UserError` for invalid input, and then changes nothing.
    """

    def __init__(
        self, settings: Mapping[str, Any] | None = None, *, config: str | Path = "default"
    ) -> None:
        """Load the models. `config` is a preset or a file, and `settings` overrides its values."""
        # Imported here because the models' libraries take seconds to import.
        from xiao_hei_vln.pipeline.pipeline import Pipeline
        from xiao_hei_vln.vision.frontend import VisionFrontend

        self._config = load_config(config).with_overrides(settings or {})
        map_state = resumed.map_state if (resumed := resume_map(self._config)) else None
        if not (map_state or self._config.map.frame):
            self._config = self._config.with_overrides({"map.frame": "map"})
        self._frontend = VisionFrontend(self._config)
        self._pipeline = Pipeline(self._config, self._frontend, map_state=map_state)

    def add_points(self, points: ArrayLike, map_from_sensor: ArrayLike, stamp: int) -> None:
        """Add one scan of `points` (N x 3) in the sensor's frame; invalid points are skipped."""
        coordinates, pose = np.asarray(points, float), _validate_pose(map_from_sensor)
        if coordinates.ndim != 2 or coordinates.shape[1] != 3:
            raise UserError(f"points must have the shape (N, 3), got {coordinates.shape}")
        magnitudes = np.abs(coordinates).max(axis=1)
        valid_points = coordinates[(magnitudes > 0) & (magnitudes < MAX_COORDINATE_M)]
        self._add_record(
            LidarScan(_validate_stamp(stamp), 0, pose, transform_points(pose, valid_points))
        )

    def add_image(
        self,
        rgb: ArrayLike,
        map_from_camera: ArrayLike,
        stamp: int,
        *,
        intrinsics: ArrayLike | None = None,
        camera_name: str = "camera",
    ) -> None:
        """Add `rgb` (H x W x 3, uint8), from a camera whose axes are x forward, y left and z up.

        `intrinsics` is the 3 x 3 matrix of an undistorted image; without it, the image must be a
        360-degree panorama. Each camera of a rig needs its own `camera_name`.
        """
        pixels, pose = np.array(rgb, order="C"), _validate_pose(map_from_camera)
        if pixels.dtype != np.uint8 or pixels.shape[2:] != (3,):
            raise UserError(
                f"rgb must be uint8 with the shape (H, W, 3), got {pixels.dtype} {pixels.shape}"
            )
        height, width = pixels.shape[:2]
        layout = {"height": height, "width": width, "step": 3 * width, "encoding": "rgb8"}
        message = make_message("sensor_msgs/msg/Image", data=pixels.ravel(), **layout)
        if intrinsics is None:
            if width < 2 * height:
                raise UserError(f"a {width} x {height} image is no panorama; give its intrinsics")
            image = decode_panorama_image(message)
        elif np.shape(intrinsics) == (3, 3):
            camera_info = make_message("sensor_msgs/msg/CameraInfo", k=np.ravel(intrinsics))
            image = decode_pinhole_image(message, camera_info, rectified=False)
        else:
            raise UserError(f"intrinsics must have the shape (3, 3), got {np.shape(intrinsics)}")
        is_panoramic = intrinsics is None
        self._add_record(
            CameraFrame(
                _validate_stamp(stamp), 0, pose, camera_name, 0, is_panoramic, lambda: image
            )
        )

    def build_scene(self) -> Scene:
        """Finish processing what was added, and return the scene. More data can be added later."""
        self._finish_processing()
        snapshot, embedder = self._pipeline.create_snapshot(), self._frontend.embedder
        search = None
        if embedder:
            search = EmbeddingSearch(snapshot.embeddings, embedder.embed_texts)
        robot_radius = self._config.navigation.robot_radius
        answerer = Answerer(
            snapshot.graph,
            self._frontend.vocabulary,
            search,
            load_grid=lambda: snapshot.occupancy_grid,
            robot_radius=robot_radius,
        )
        return Scene(answerer, lambda: snapshot, robot_radius)

    def save_run(self, directory: str | PathLike[str]) -> None:
        """Write a run directory, as `replay` does. An earlier result there is kept as a backup."""
        self._finish_processing()
        path, (snapshot, map_state) = Path(directory).expanduser(), self._pipeline.capture_state()
        write_files(
            path, build_run_files(snapshot, self._config, path.name, map_state), keep_backup=True
        )

    def _add_record(self, record: LidarScan | CameraFrame) -> None:
        self._pipeline.sensor_input.advance_clock(record.stamp)
        self._pipeline.sensor_input.enqueue_record(record)
        while self._pipeline.run_next_job():
            pass

    def _finish_processing(self) -> None:
        """Drain the queues. Raises UserError if the models failed on every image."""
        self._pipeline.drain_queues()
        causes = self._pipeline.faults.get_drop_counts()
        if causes and self._pipeline.counts["frames"] and not self._pipeline.counts["looks"]:
            raise UserError(f"no image is usable: {'; '.join(causes)}")


def _validate_pose(values: ArrayLike) -> Floats:
    pose = np.array(values, float)
    if pose.shape != (4, 4) or not (np.abs(pose) < MAX_COORDINATE_M).all():
        raise UserError(f"a pose must be a finite 4 x 4 matrix, got {pose.tolist()!s:.200}")
    rotation = pose[:3, :3]
    is_rotation = np.allclose(rotation @ rotation.T, np.eye(3), atol=0.01)
    if not (is_rotation and np.linalg.det(rotation) > 0 and np.allclose(pose[3], (0, 0, 0, 1))):
        raise UserError(f"a pose must be a rotation and a translation, got {pose.tolist()}")
    return pose


def _validate_stamp(stamp: object) -> int:
    if not (isinstance(stamp, int | np.integer) and 0 <= int(stamp) < MAX_STAMP_NS):
        raise UserError(f"a stamp must be a non-negative integer of nanoseconds, got {stamp!r}")
    return int(stamp)
