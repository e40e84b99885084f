"""Camera poses (x forward, z up), from TF or `camera.offset`, in either axis convention."""

import math
from dataclasses import replace

import numpy as np
from scipy.spatial.transform import Rotation

from xiao_hei_vln.config import CameraSettings, Config
from xiao_hei_vln.errors import BadMessageError
from xiao_hei_vln.geometry.arrays import Floats
from xiao_hei_vln.geometry.cameras import Pinhole
from xiao_hei_vln.geometry.transforms import OPTICAL_FROM_CAMERA, create_transform
from xiao_hei_vln.records import CameraFrame, CameraImage
from xiao_hei_vln.sensors.faults import FaultLog
from xiao_hei_vln.sensors.image_topics import split_words
from xiao_hei_vln.sensors.robot_frames import RobotFrames
from xiao_hei_vln.sensors.transform_history import PoseUnavailableError

MIN_ROLL_RAD = math.radians(60)  # an image with less roll is not rotated


class CameraPoseResolver:
    """Looks up the map pose of color and depth cameras."""

    def __init__(self, config: Config, frames: RobotFrames, faults: FaultLog) -> None:
        self.config = config
        self.uses_camera_offset = False  # true while `camera.offset` substitutes for TF
        self._frames, self._faults = frames, faults
        self._is_optical_by_frame_id: dict[str, bool] = {}
        self._rotation = create_transform(
            (0, 0, 0), Rotation.from_euler("xyz", config.camera.rotation, degrees=True)
        )

    def lookup_pose(
        self, frame_id: str, stamp: int, is_final_attempt: bool, *, is_panoramic: bool
    ) -> tuple[Floats, int]:
        """Return `map_from_camera` and the pose epoch for an image in `frame_id` at `stamp`.

        Raises PoseUnavailableError if the pose is not known yet.
        """
        frames, topics = self._frames, self.config.topics
        is_body = frame_id == frames.body_frame_id
        # `camera.offset` is a single translation, so it applies only with a single camera.
        uses_offset = (
            (is_body or not frames.is_reachable(frame_id))
            and frames.odometry_frame_ids is not None
            and len(topics.image) == 1
        )
        posed_frame_id = frames.body_frame_id if uses_offset else frame_id
        pose, epoch = frames.lookup_pose(posed_frame_id, stamp, is_final_attempt)
        is_optical = self._is_optical(posed_frame_id, pose, is_panoramic or uses_offset)
        if is_optical:
            pose = pose @ OPTICAL_FROM_CAMERA
        # The default offset is a panorama's; a pinhole in the odometry's own frame has none.
        if uses_offset and not (is_body and not is_panoramic and self._has_default_offset):
            self._enable_offset_fallback(frame_id, is_final_attempt)
            pose = pose @ create_transform(self.config.camera.offset)
        elif self.uses_camera_offset and frame_id in frames.camera_frame_ids.values():
            self.uses_camera_offset = False  # the camera's transform has since arrived on TF
            self._faults.clear_warning(topics.image[0], "no mount")
        return pose @ self._rotation, epoch

    @property
    def _has_default_offset(self) -> bool:
        return self.config.camera.offset == CameraSettings().offset

    def _is_optical(self, frame_id: str, map_from_frame: Floats, is_near_level: bool) -> bool:
        """Return whether `frame_id` is z-forward and y-down, judging by its first pose."""
        if self.config.camera.axes != "auto":
            return self.config.camera.axes == "optical"
        x_up, y_up, z_up = map_from_frame[2, :3]
        if is_near_level:
            is_optical = abs(y_up) > abs(z_up)
        else:
            # With z up and y level, an optical frame would face the ceiling. The pose cannot tell
            # such a camera from an x-forward frame, so REP 103's suffix decides. Likewise for an
            # inverted x-forward frame, whose pitch would be the roll of an optical one.
            is_upright = z_up >= 0.5 and abs(y_up) <= 0.35
            is_inverted = z_up < -0.8 and abs(x_up) > 2 * abs(y_up) + 0.08
            is_optical = not (is_upright or is_inverted) or "optical" in split_words(frame_id)
        return self._is_optical_by_frame_id.setdefault(frame_id, bool(is_optical))

    def _enable_offset_fallback(self, frame_id: str, is_final_attempt: bool) -> None:
        """Set `uses_camera_offset`, or raise PoseUnavailableError to keep waiting for TF."""
        if self.uses_camera_offset:
            return
        if frame_id != self._frames.body_frame_id and any(
            edge.source != "odometry" for edge in self._frames.tree.edges
        ):
            # Static transforms are published once and may arrive after the first image.
            if not is_final_attempt:
                raise PoseUnavailableError(
                    "no transform", f"no transform for camera frame {frame_id!r} yet"
                )
            if self._has_default_offset:
                detail = (
                    f"TF has no transform from {frame_id!r} to {self._frames.map_frame_id!r}, "
                    "so camera.offset is used"
                )
                self._faults.set_warning(
                    self.config.topics.image[0], BadMessageError("no mount", detail)
                )
        self.uses_camera_offset = True


def make_frame_upright(frame: CameraFrame) -> CameraFrame:
    """Return `frame` with its pose and image rotated by the quarter turns that make it upright."""
    _, left_up, top_up = frame.map_from_camera[2, :3]
    roll = math.atan2(left_up, top_up)
    # A camera that faces the floor or the ceiling has no meaningful roll.
    if math.hypot(left_up, top_up) < 0.3 or abs(roll) < MIN_ROLL_RAD:
        return frame
    quarter_turns = 2 * round(roll / math.pi) if frame.is_panoramic else round(2 * roll / math.pi)
    rotation = Rotation.from_euler("x", -quarter_turns * math.pi / 2)
    return replace(
        frame,
        map_from_camera=frame.map_from_camera @ create_transform((0, 0, 0), rotation),
        decode_image=lambda: _rotate_image(frame.decode_image(), -quarter_turns % 4),
    )


def _rotate_image(image: CameraImage, quarter_turns: int) -> CameraImage:
    """Return `image` and its camera model rotated counterclockwise by `quarter_turns`."""
    camera = image.camera
    for _ in range(quarter_turns):
        if isinstance(camera, Pinhole):
            size, center = (camera.height, camera.width), (camera.cy, camera.width - camera.cx)
            camera = Pinhole(*size, camera.fy, camera.fx, *center)
    rgb = np.ascontiguousarray(np.rot90(image.rgb, quarter_turns))
    return CameraImage(rgb, camera, image.has_color)
