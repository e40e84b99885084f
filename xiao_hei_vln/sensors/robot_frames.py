"""Identification of the map frame and the robot's body from the structure of the transform tree.

The dynamic edges from the map frame to a sensor are, in order: corrections (`map` to `odom`), one
motion edge (`odom` to `base_link`) and joints.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

from xiao_hei_vln.config import MapSettings
from xiao_hei_vln.geometry.arrays import Floats
from xiao_hei_vln.geometry.transforms import compute_pose_distance, create_transform
from xiao_hei_vln.records import MAX_STAMP_NS
from xiao_hei_vln.sensors.image_topics import split_words
from xiao_hei_vln.sensors.transform_history import (
    PoseUnavailableError,
    StampedTransform,
    TransformHistory,
)
from xiao_hei_vln.sensors.transform_tree import TransformTree

POSE_TOPIC_FRAME_ID = "<pose topic>"  # the child frame of a message type that names none
LEVEL_FRAME_SUFFIX = "_level"
MAX_JOINT_TRAVEL_M = 1.0  # an edge that translates farther is not a prismatic joint
# A correction is applied when it would move or turn the robot by more than this.
MAX_CORRECTION_LAG_M = 0.1
MAX_CORRECTION_LAG_RAD = 0.03
_GENERATION_SHIFT = 44  # bits of an epoch that are left for the motion edge's jumps and rewinds


@dataclass(frozen=True)
class _Structure:
    root_frame_id: str
    smooth_frame_id: str  # the fixed side of `motion_edge`
    body_frame_id: str
    motion_edge: TransformHistory | None  # None for a stationary rig
    correction_edges: tuple[TransformHistory, ...]


class RobotFrames:
    """Looks up poses in the map frame, through the smooth frame and a held correction.

    A change of the correction or of the structure starts a new epoch, as a pose jump does.
    """

    def __init__(self, settings: MapSettings) -> None:
        self.tree = TransformTree()
        self.camera_frame_ids: dict[str, str] = {}  # by topic
        self.range_frame_ids: dict[str, str] = {}
        self.odometry_frame_ids: tuple[str, str] | None = None  # parent, child
        self._level_from_root: Floats = np.eye(4)
        self._frame_suffix = ""
        if settings.up and math.hypot(*settings.up[:2]) + max(-settings.up[2], 0):
            rotation = Rotation.align_vectors([(0, 0, 1)], [settings.up])[0]
            self._level_from_root = create_transform((0, 0, 0), rotation)
            self._frame_suffix = LEVEL_FRAME_SUFFIX
        self._configured_frame_id = settings.frame.lstrip("/").removesuffix(self._frame_suffix)
        self._structure: _Structure | None = None
        self._root_from_smooth: Floats = np.eye(4)
        self._generation = 0

    @property
    def map_frame_id(self) -> str:
        """The frame that `lookup_pose` gives poses in; empty until it is known."""
        root = self._structure.root_frame_id if self._structure else self._configured_frame_id
        return root and root + self._frame_suffix

    @property
    def body_frame_id(self) -> str:
        """The frame that the odometry or the motion edge moves; empty until it is known."""
        return self._structure.body_frame_id if self._structure else ""

    def update_structure(self, is_final_attempt: bool) -> None:
        """Identify the frames from the current tree. Raises PoseUnavailableError if it cannot."""
        structure = self._find_structure()
        if self._structure is None and not (
            is_final_attempt or self._configured_frame_id or structure.root_frame_id == "map"
        ):
            # The map frame often appears shortly after the odometry frame.
            raise PoseUnavailableError("no poses", "waiting for a localizer's map frame")
        root_from_smooth = self.tree.lookup_transform(
            structure.root_frame_id,
            structure.smooth_frame_id,
            MAX_STAMP_NS,
            held_edges=structure.correction_edges,
        )[0]
        if structure != self._structure or self._is_correction_stale(root_from_smooth):
            self._generation += self._structure is not None
            self._structure, self._root_from_smooth = structure, root_from_smooth

    def lookup_pose(self, frame_id: str, stamp: int, is_final_attempt: bool) -> tuple[Floats, int]:
        """Return `map_from_frame` at `stamp`, and the pose epoch, which joints do not affect.

        Raises PoseUnavailableError if the pose is not known yet, and BadMessageError at a jump.
        """
        structure = self._structure
        assert structure, "update_structure must succeed first"
        path = self.tree.find_path(structure.root_frame_id, frame_id)  # errors name the map frame
        held_edges = structure.correction_edges
        if is_final_attempt:  # a fixed mount may be published on /tf, rarely or once
            held_edges += tuple(
                edge for edge, _ in path if edge.is_constant and edge is not structure.motion_edge
            )
        smooth_from_frame, _ = self.tree.lookup_transform(
            structure.smooth_frame_id,
            frame_id,
            stamp,
            allow_extrapolation=is_final_attempt,
            held_edges=held_edges,
        )
        motion_epoch = structure.motion_edge.compute_epoch(stamp) if structure.motion_edge else 0
        return (
            self._level_from_root @ self._root_from_smooth @ smooth_from_frame,
            (self._generation << _GENERATION_SHIFT) + motion_epoch,
        )

    def is_fixed_frame(self, frame_id: str) -> bool:
        """Return whether `frame_id` is linked to the map frame and not on the robot."""
        structure = self._structure
        assert structure, "update_structure must succeed first"
        if not (structure.motion_edge and self.is_reachable(frame_id)):
            return False
        path = self.tree.find_path(structure.root_frame_id, frame_id)
        return all(edge is not structure.motion_edge for edge, _ in path)

    def is_reachable(self, frame_id: str) -> bool:
        """Return whether `frame_id` is connected to the map frame."""
        return bool(
            self._structure and self.tree.is_connected(self._structure.root_frame_id, frame_id)
        )

    def _is_correction_stale(self, root_from_smooth: Floats) -> bool:
        structure = self._structure
        assert structure
        if np.array_equal(root_from_smooth, self._root_from_smooth):
            return False
        smooth_from_body = self.tree.lookup_transform(
            structure.smooth_frame_id,
            structure.body_frame_id,
            MAX_STAMP_NS,
            held_edges=self.tree.edges,
        )[0]
        distance, angle = compute_pose_distance(
            root_from_smooth @ smooth_from_body, self._root_from_smooth @ smooth_from_body
        )
        return distance > MAX_CORRECTION_LAG_M or angle > MAX_CORRECTION_LAG_RAD

    def _find_structure(self) -> _Structure:
        fixed_frame_id, moving_frame_id = self._find_pose_chain()
        chain = self.tree.find_path(fixed_frame_id, moving_frame_id)
        motion_edge = _select_motion_edge([edge for edge, _ in chain if edge.source != "static"])
        root_frame_id = self._configured_frame_id or self._find_root(
            fixed_frame_id, moving_frame_id, motion_edge
        )
        path = self.tree.find_path(root_frame_id, moving_frame_id)
        dynamic_edges = [edge for edge, _ in path if edge.source != "static"]
        if motion_edge not in dynamic_edges:  # `map.frame` is on the robot, or below an inverted TF
            motion_edge = _select_motion_edge(dynamic_edges)
        if motion_edge is None:
            return _Structure(root_frame_id, root_frame_id, moving_frame_id, None, ())
        frame_ids = motion_edge.parent, motion_edge.child
        motion_edge.is_inverted = not dict(path)[motion_edge]
        smooth_frame_id, body_frame_id = frame_ids[::-1] if motion_edge.is_inverted else frame_ids
        if self.odometry_frame_ids and moving_frame_id == self.odometry_frame_ids[1]:
            body_frame_id = moving_frame_id
        corrections = tuple(dynamic_edges[: dynamic_edges.index(motion_edge)])
        return _Structure(root_frame_id, smooth_frame_id, body_frame_id, motion_edge, corrections)

    def _find_pose_chain(self) -> tuple[str, str]:
        """Return a fixed frame and one on the robot, from the odometry or a sensor's TF chain."""
        sensor_frame_id = self._select_sensor_frame()
        top_frame_id = self.tree.find_tf_ancestors(sensor_frame_id)[-1]
        has_tf_motion = any(
            edge.source != "static" and any(_rank_motion_edge(edge))
            for edge, _ in self.tree.find_path(top_frame_id, sensor_frame_id)
        )
        if self.odometry_frame_ids:
            parent, child = self.odometry_frame_ids
            is_linked = self.tree.is_connected(child, sensor_frame_id)
            # A second estimator, such as a tracking camera, has a fixed frame that TF lacks.
            is_secondary = top_frame_id == "map" and "map" not in self.tree.find_tf_ancestors(
                parent
            )
            if has_tf_motion and (child == POSE_TOPIC_FRAME_ID or is_secondary):
                return top_frame_id, sensor_frame_id
            if child == POSE_TOPIC_FRAME_ID and not is_linked and top_frame_id != sensor_frame_id:
                # The message is the pose of the root of the sensors' mounts.
                identity = StampedTransform(0, (0, 0, 0), (0, 0, 0, 1))
                self.tree.add_transform(child, top_frame_id, identity, "static", 0)
            if is_linked or not has_tf_motion:
                return parent, child
        if not sensor_frame_id and not self._configured_frame_id:
            raise PoseUnavailableError("no poses", "no odometry, and no sensor frame in TF")
        return top_frame_id, sensor_frame_id or self._configured_frame_id

    def _select_sensor_frame(self) -> str:
        """Return a frame on the robot, in TF if possible. A cloud's counts only if it is a leaf."""
        frame_ids = list(self.camera_frame_ids.values())
        for frame_id in (*frame_ids, *self.range_frame_ids.values()):
            if len(self.tree.find_tf_ancestors(frame_id)) > 1 and (
                frame_id in frame_ids or all(edge.parent != frame_id for edge in self.tree.edges)
            ):
                return frame_id
        return next(iter(frame_ids), "")

    def _find_root(
        self, fixed_frame_id: str, moving_frame_id: str, motion_edge: TransformHistory | None
    ) -> str:
        """Return `map` or else the highest ancestor of `fixed_frame_id`, if it is a fixed frame."""
        candidates = ["map", *reversed(self.tree.find_tf_ancestors(fixed_frame_id))]
        for frame_id in candidates:
            if self.tree.is_connected(frame_id, moving_frame_id) and any(
                edge is motion_edge for edge, _ in self.tree.find_path(frame_id, moving_frame_id)
            ):
                return frame_id
        if fixed_frame_id == "map" != moving_frame_id:  # a stationary rig
            return "map"
        moving_children = [edge.child for edge in self.tree.edges if edge.source == "tf"]
        hint = f"; if one of {moving_children[:8]} is a fixed frame, set map.frame to it"
        raise PoseUnavailableError(
            "no poses",
            f"neither topics.odometry nor TF moves the frame {moving_frame_id!r}"
            + (hint if moving_children else ""),
        )


def _select_motion_edge(dynamic_edges: list[TransformHistory]) -> TransformHistory | None:
    """Return the edge that carries the robot's motion, of those from the root to a sensor."""
    candidates: list[TransformHistory] = []
    for edge in dynamic_edges:
        # Below an edge that keeps moving, a constant one is a fixed mount that is published on /tf.
        if not edge.is_constant or not any(
            other.is_moving and other.max_travel_m > MAX_CORRECTION_LAG_M for other in candidates
        ):
            candidates.append(edge)
    # With equal ranks, `max` returns the edge nearest to the sensor.
    return max(reversed(candidates), key=_rank_motion_edge, default=None)


def _rank_motion_edge(edge: TransformHistory) -> tuple[int, ...]:
    """Return a key that is highest for the edge that carries the robot's motion.

    A revolute joint never translates, and a prismatic one not far. Neither the motion edge of a
    parked robot nor a correction need translate, so REP 105's names are used where they occur.
    """
    return (
        edge.source == "odometry",
        ("odom" in split_words(edge.parent)) + ("base" in split_words(edge.child)),
        edge.max_travel_m > MAX_JOINT_TRAVEL_M,
        edge.max_travel_m > 1e-3,
    )
