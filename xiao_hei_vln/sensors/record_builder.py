"""Conversion of one sensor message into a scan or camera frame with its map pose."""

from collections import defaultdict
from functools import partial
from typing import Any

import numpy as np
from numba import njit

from xiao_hei_vln.config import Config
from xiao_hei_vln.errors import BadMessageError
from xiao_hei_vln.geometry.arrays import Floats
from xiao_hei_vln.geometry.transforms import compute_pose_distance, transform_points
from xiao_hei_vln.records import NS_PER_SECOND, CameraFrame, CameraImage, LidarScan
from xiao_hei_vln.sensors import calibration
from xiao_hei_vln.sensors.camera_poses import CameraPoseResolver, make_frame_upright
from xiao_hei_vln.sensors.depth_images import decode_depth_points
from xiao_hei_vln.sensors.faults import FaultLog
from xiao_hei_vln.sensors.headers import get_frame_id
from xiao_hei_vln.sensors.image_topics import get_sibling_camera_info, is_rectified_topic
from xiao_hei_vln.sensors.mount_check import MountCheck
from xiao_hei_vln.sensors.panorama_check import PanoramaCheck
from xiao_hei_vln.sensors.point_clouds import MAX_POINTS, decode_timed_cloud
from xiao_hei_vln.sensors.robot_frames import RobotFrames
from xiao_hei_vln.sensors.self_filter import SelfFilter
from xiao_hei_vln.sensors.topics import get_camera_info_topics
from xiao_hei_vln.sensors.transform_history import PoseUnavailableError
from xiao_hei_vln.sensors.up_direction import UpDirectionCheck

# A denser stream is sampled. A Livox Mid-360 has 200,000, which fills 3 cm voxels indoors.
MAX_POINTS_PER_SECOND = 220_000
MIN_SAMPLE_COUNT = 5000  # a smaller cloud is never sampled
DESKEW_SEGMENT_COUNT = 4  # the sensor's motion is linear within each
_ANGULAR_SPEED_WINDOW_NS = NS_PER_SECOND // 20


class RecordBuilder:
    """Builds records from messages.

    Each `build_` method raises PoseUnavailableError if a later attempt may succeed, and
    BadMessageError if the message is invalid. `is_final_attempt` enables the fallbacks.
    """

    def __init__(self, config: Config, frames: RobotFrames, faults: FaultLog) -> None:
        self.camera_infos: dict[str, Any] = {}  # the latest message on each CameraInfo topic
        self.camera_poses = CameraPoseResolver(config, frames, faults)
        self.up_check = UpDirectionCheck()
        self._frames = frames
        self._topics_without_camera_info: set[str] = set()
        self._panorama_checks: dict[str, PanoramaCheck] = defaultdict(PanoramaCheck)
        self._mount_checks: dict[str, MountCheck] = defaultdict(MountCheck)
        self._self_filters: dict[str, SelfFilter] = defaultdict(partial(SelfFilter, config.map))
        self._last_cloud: tuple[Any, Floats, Floats | None] | None = None
        self._last_cloud_stamp: int | None = None
        self.set_topics(config)

    def set_topics(self, config: Config) -> None:
        """Use the topics and the camera model of `config` from now on."""
        self._config = self.camera_poses.config = config
        self._camera_info_topics = get_camera_info_topics(config.topics)

    def build_scan(self, topic: str, message: Any, stamp: int, is_final_attempt: bool) -> LidarScan:
        """Return the PointCloud2 `message` in the map frame, deskewed if it has point times."""
        frames, frame_id = self._frames, get_frame_id(message)
        # The challenge's frame_id for the body frame at the scan's stamp.
        if frame_id == f"{frames.body_frame_id}_at_scan":
            frame_id = frames.body_frame_id
        # A registered cloud is in a fixed frame, so its sensor origin is the robot's pose.
        is_registered = frames.is_fixed_frame(frame_id)
        sensor_frame_id = frames.body_frame_id if is_registered else frame_id
        map_from_sensor, epoch = frames.lookup_pose(sensor_frame_id, stamp, is_final_attempt)
        points, time_offsets = self._decode_cloud(message, stamp)
        if is_registered:
            points = transform_points(frames.lookup_pose(frame_id, stamp, True)[0], points)
        elif time_offsets is None:
            points = transform_points(map_from_sensor, points)
        else:
            points = self._deskew_points(points, time_offsets, frame_id, stamp, is_final_attempt)
        return self._filter_scan(topic, LidarScan(stamp, epoch, map_from_sensor, points))

    def build_depth_scan(
        self, topic: str, message: Any, stamp: int, is_final_attempt: bool
    ) -> LidarScan:
        """Return a sample of the depth image `message` as points in the map frame."""
        info_topic, frame_id = get_sibling_camera_info(topic), get_frame_id(message)
        camera_info = self.camera_infos.get(info_topic)
        if camera_info is None and (is_final_attempt or topic in self._topics_without_camera_info):
            # A depth image in a camera's frame is aligned to it, and shares its calibration.
            self._topics_without_camera_info.add(topic)
            info_by_frame_id = {get_frame_id(info): info for info in self.camera_infos.values()}
            camera_info = info_by_frame_id.get(frame_id)
        if camera_info is None:
            raise PoseUnavailableError("no CameraInfo", f"no message on {info_topic}")
        pose, epoch = self.camera_poses.lookup_pose(
            frame_id, stamp, is_final_attempt, is_panoramic=False
        )
        if is_rectified := is_rectified_topic(topic):
            pose = pose @ calibration.compute_rectification(camera_info)
        points = decode_depth_points(message, camera_info, rectified=is_rectified, seed=abs(stamp))
        return self._filter_scan(
            topic, LidarScan(stamp, epoch, pose, transform_points(pose, points))
        )

    def build_camera_frame(
        self, topic: str, message: Any, stamp: int, is_final_attempt: bool
    ) -> CameraFrame:
        """Return the image `message` as an upright camera frame that is decoded on demand."""
        model, info_topic = self._config.camera.model, self._camera_info_topics[topic]
        camera_info = None if model == "panorama" else self.camera_infos.get(info_topic)
        is_panoramic = camera_info is None
        if is_panoramic and model != "panorama" and topic not in self._topics_without_camera_info:
            if not is_final_attempt or model == "pinhole":
                detail = f"no message on {info_topic}; set topics.camera_info"
                raise PoseUnavailableError("no CameraInfo", detail)
            self._topics_without_camera_info.add(topic)
        pose, epoch = self.camera_poses.lookup_pose(
            get_frame_id(message), stamp, is_final_attempt, is_panoramic=is_panoramic
        )
        is_rectified = is_rectified_topic(topic)
        if is_rectified and not is_panoramic:
            pose = pose @ calibration.compute_rectification(camera_info)

        def decode_image() -> CameraImage:
            if not is_panoramic:
                return calibration.decode_pinhole_image(
                    message, camera_info, rectified=is_rectified
                )
            image = calibration.decode_panorama_image(message)
            if model != "panorama":
                self._panorama_checks[topic].check_image(image.rgb)
            return image

        angular_speed = self._estimate_angular_speed(stamp)
        frame = CameraFrame(stamp, epoch, pose, topic, angular_speed, is_panoramic, decode_image)
        if not self._config.map.up:
            body_pose, _ = self._frames.lookup_pose(self._frames.body_frame_id, stamp, True)
            self.up_check.add_frame(frame, body_pose)
        if self._config.camera.axes == "auto" and not any(self._config.camera.rotation):
            self._mount_checks[topic].check_frame(frame)
        return make_frame_upright(frame)

    def _decode_cloud(self, message: Any, stamp: int) -> tuple[Floats, Floats | None]:
        """Return the points and times of `message`, sampled to MAX_POINTS_PER_SECOND."""
        # A sweep that waits for the pose at its end is decoded only once.
        if not (self._last_cloud and self._last_cloud[0] is message):
            max_point_count = MAX_POINTS
            if self._last_cloud_stamp is not None:
                period_ns = abs(stamp - self._last_cloud_stamp)
                max_point_count = max(
                    MAX_POINTS_PER_SECOND * period_ns // NS_PER_SECOND, MIN_SAMPLE_COUNT
                )
            self._last_cloud = message, *decode_timed_cloud(message, max_point_count)
            self._last_cloud_stamp = stamp
        return self._last_cloud[1:]

    def _filter_scan(self, topic: str, scan: LidarScan) -> LidarScan:
        scan = self._self_filters[topic].filter_scan(scan)
        if not self._config.map.up:
            self.up_check.add_scan(scan)
        return scan

    def _deskew_points(
        self,
        points: Floats,
        time_offsets: Floats,
        frame_id: str,
        stamp: int,
        is_final_attempt: bool,
    ) -> Floats:
        """Return `points` in the map frame, each posed `time_offsets` seconds after `stamp`."""
        # The newest pose is the likeliest to be missing, so it is looked up first.
        knots = np.linspace(time_offsets.max(), time_offsets.min(), DESKEW_SEGMENT_COUNT + 1)
        poses, epochs = zip(
            *(
                self._frames.lookup_pose(frame_id, stamp + offset_ns, is_final_attempt)
                for offset_ns in (knots * NS_PER_SECOND).astype(int).tolist()
            ),
            strict=True,
        )
        if len(set(epochs)) > 1:
            raise BadMessageError("pose jumped", "the pose jumped during the sweep")
        pose_indices = (time_offsets - knots[0]) / (knots[1] - knots[0])
        return _transform_by_interpolated_poses(np.array(poses), pose_indices, points)

    def _estimate_angular_speed(self, stamp: int) -> float:
        """Return the angular speed in rad/s just before `stamp`, or 0 if a pose is missing."""
        try:
            poses = [
                self._frames.lookup_pose(self._frames.body_frame_id, sample_stamp, False)[0]
                for sample_stamp in (stamp - _ANGULAR_SPEED_WINDOW_NS, stamp)
            ]
        except BadMessageError:
            return 0.0
        return compute_pose_distance(*poses)[1] * NS_PER_SECOND / _ANGULAR_SPEED_WINDOW_NS


@njit(cache=True, nogil=True)
def _transform_by_interpolated_poses(poses: Floats, pose_indices: Floats, points: Floats) -> Floats:
    """Return each of `points` mapped by `poses` (K x 4 x 4) at its fractional index."""
    transformed = np.zeros((len(points), 3))
    for i in range(len(points)):
        index = min(int(pose_indices[i]), len(poses) - 2)
        fraction = pose_indices[i] - index
        for axis in range(3):
            for column in range(4):
                first, last = poses[index, axis, column], poses[index + 1, axis, column]
                coordinate = points[i, column] if column < 3 else 1.0
                transformed[i, axis] += (first + fraction * (last - first)) * coordinate
    return transformed
