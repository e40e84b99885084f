"""Selects keyframes from the camera frames and queues them for inference."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2

from xiao_hei_vln.config import Config
from xiao_hei_vln.errors import BadMessageError
from xiao_hei_vln.geometry.arrays import Bools, Floats, Pixels
from xiao_hei_vln.geometry.transforms import compute_pose_distance
from xiao_hei_vln.records import NS_PER_SECOND, CameraFrame, CameraImage, StampedCameraPose

REVISIT_INTERVAL_NS = 40 * NS_PER_SECOND
CHANGE_CHECK_INTERVAL_NS = NS_PER_SECOND // 2  # for a stationary camera
CHANGE_SETTLING_TIME_NS = 3 * NS_PER_SECOND // 4
MAX_ANGULAR_SPEED_RAD_PER_S = 0.3
MIN_CHANGED_PIXEL_FRACTION = 0.004  # of a thumbnail's pixels


@dataclass(frozen=True, eq=False)
class Keyframe:
    """A camera frame that was selected for inference, with its decoded image."""

    frame: CameraFrame
    image: CameraImage
    viewpoint_id: int
    is_first_from_viewpoint: bool
    # Thumbnail pixels that changed while the camera was stationary.
    change_mask: Bools | None = None

    @property
    def camera_pose(self) -> StampedCameraPose:
        """The frame's stamp and pose, without the image message.

        With a `change_mask`, the stamp is delayed by `CHANGE_SETTLING_TIME_NS`, so that an object
        that has just appeared is lifted from the subsequent scans.
        """
        stamp = self.frame.stamp + CHANGE_SETTLING_TIME_NS * (self.change_mask is not None)
        return StampedCameraPose(stamp, self.frame.epoch, self.frame.map_from_camera)


@dataclass
class Viewpoint:
    """A camera pose shared by keyframes of one `topic`; `stamp` is that of the latest keyframe."""

    id: int
    topic: str
    map_from_camera: Floats
    stamp: int


@dataclass
class _ReferenceThumbnail:
    """The reference for change detection while a camera is stationary."""

    map_from_camera: Floats
    stamp: int
    thumbnail: Pixels | None = None


class KeyframeSelector:
    """Selects keyframes by pose novelty, elapsed time and image change, and queues them in
    `backlog`, oldest first.
    """

    def __init__(self, config: Config, viewpoints: Sequence[Viewpoint] = ()) -> None:
        self.backlog: list[Keyframe] = []
        self.viewpoints = list(viewpoints)
        self._settings = config.views
        # Without a lidar, objects are located only by triangulation, which needs more views.
        self._spacing = config.views.spacing / (1 if config.topics.has_range_sensor else 2)
        self._reference_by_topic: dict[str, _ReferenceThumbnail] = {}
        self._viewpoint_id_counter = itertools.count(
            max((v.id for v in viewpoints), default=-1) + 1
        )

    def add_frame(self, frame: CameraFrame) -> None:
        """Append `frame` to `backlog` if it qualifies as a keyframe.

        Raises `BadMessageError` if the image cannot be decoded, or if the backlog overflowed and a
        keyframe was dropped.
        """
        position, search_radius = frame.map_from_camera[:3, 3].tolist(), 1.5 * self._spacing
        nearby_viewpoints = (
            v
            for v in self.viewpoints
            if math.dist(position, v.map_from_camera[:3, 3].tolist()) < search_radius
        )
        novelties = [
            (self._compute_novelty(frame, v.map_from_camera), v)
            for v in nearby_viewpoints
            if v.topic == frame.topic
        ]
        novelty, viewpoint = min(novelties, key=lambda pair: pair[0], default=(math.inf, None))
        # During a fast rotation, a small clock offset causes a large angular error, so wait for a
        # frame with a lower angular speed.
        if (
            frame.is_panoramic
            and frame.angular_speed > MAX_ANGULAR_SPEED_RAD_PER_S
            and novelty < 1.5
        ):
            return
        if viewpoint is None or novelty >= 1:
            # Decode first, so that a corrupt image does not register a viewpoint.
            image = frame.decode_image()
            viewpoint_id = next(self._viewpoint_id_counter)
            self.viewpoints.append(
                Viewpoint(viewpoint_id, frame.topic, frame.map_from_camera, frame.stamp)
            )
            self._enqueue_keyframe(
                Keyframe(frame, image, viewpoint_id, is_first_from_viewpoint=True)
            )
        elif keyframe := self._select_repeat_keyframe(frame, viewpoint):
            viewpoint.stamp = frame.stamp
            self._enqueue_keyframe(keyframe)

    def _enqueue_keyframe(self, keyframe: Keyframe) -> None:
        frame, thumbnail = keyframe.frame, _create_thumbnail(keyframe.image)
        self._reference_by_topic[frame.topic] = _ReferenceThumbnail(
            frame.map_from_camera, frame.stamp, thumbnail
        )
        other_keyframes = [
            queued for queued in self.backlog if queued.viewpoint_id != keyframe.viewpoint_id
        ]
        # The keyframe replaces an unprocessed one from the same viewpoint.
        if len(other_keyframes) < len(self.backlog):
            keyframe = replace(keyframe, is_first_from_viewpoint=True, change_mask=None)
        self.backlog = [*other_keyframes, keyframe]
        if len(self.backlog) > self._settings.backlog:
            self._drop_most_redundant_keyframe()
            raise BadMessageError(
                "backlog full",
                f"dropped a keyframe: the inference queue exceeded views.backlog="
                f"{self._settings.backlog}",
            )

    def _compute_novelty(self, frame: CameraFrame, map_from_camera: Floats) -> float:
        """Return the normalized distance between the two poses; >= 1 means a new viewpoint."""
        distance, angle = compute_pose_distance(frame.map_from_camera, map_from_camera)
        translation_ratio, rotation_ratio = (
            distance / self._spacing,
            math.degrees(angle) / self._settings.turn,
        )
        return (
            translation_ratio if frame.is_panoramic else max(2 * translation_ratio, rotation_ratio)
        )

    def _select_repeat_keyframe(self, frame: CameraFrame, viewpoint: Viewpoint) -> Keyframe | None:
        """Return a keyframe for an existing `viewpoint` if the camera revisits it after
        `REVISIT_INTERVAL_NS`, or is stationary and its image has changed; otherwise None.
        """
        reference = self._reference_by_topic.get(frame.topic)
        if reference and abs(frame.stamp - reference.stamp) < CHANGE_CHECK_INTERVAL_NS:
            return None
        distance, angle = (
            compute_pose_distance(frame.map_from_camera, reference.map_from_camera)
            if reference
            else (1, 1)
        )
        if not reference or distance > 0.03 or angle > 0.01:
            self._reference_by_topic[frame.topic] = _ReferenceThumbnail(
                frame.map_from_camera, frame.stamp
            )
            is_revisit_due = abs(frame.stamp - viewpoint.stamp) > REVISIT_INTERVAL_NS
            return (
                Keyframe(frame, frame.decode_image(), viewpoint.id, is_first_from_viewpoint=False)
                if is_revisit_due
                else None
            )
        image = frame.decode_image()
        reference.stamp, thumbnail = frame.stamp, _create_thumbnail(image)
        if reference.thumbnail is None:
            reference.thumbnail = thumbnail
        change_mask = cv2.absdiff(thumbnail, reference.thumbnail).max(axis=2) > 25
        if change_mask.mean() <= MIN_CHANGED_PIXEL_FRACTION:
            return None
        return Keyframe(
            frame, image, viewpoint.id, is_first_from_viewpoint=False, change_mask=change_mask
        )

    def _drop_most_redundant_keyframe(self) -> None:
        """Drop the queued keyframe whose pose is closest to its successor's. If it was the first
        from its viewpoint, unregister the viewpoint so that it can be selected again.
        """
        backlog = self.backlog
        index = min(
            range(len(backlog) - 1),
            key=lambda i: self._compute_novelty(
                backlog[i].frame, backlog[i + 1].frame.map_from_camera
            ),
        )
        dropped = backlog.pop(index)
        if dropped.is_first_from_viewpoint:
            self.viewpoints = [
                viewpoint for viewpoint in self.viewpoints if viewpoint.id != dropped.viewpoint_id
            ]


def _create_thumbnail(image: CameraImage) -> Pixels:
    return cv2.resize(image.rgb, (96, 48), interpolation=cv2.INTER_AREA)
