"""The input of one step of the challenge's state machine."""

from dataclasses import dataclass

from xiao_hei_vln.geometry.boxes import Vector
from xiao_hei_vln.graph.query import Answerer
from xiao_hei_vln.graph.snapshot import Snapshot


@dataclass(frozen=True, eq=False)
class RobotState:
    """The robot's pose and map at `time`, in seconds on any clock that does not jump."""

    time: float
    pose: Vector | None  # newer than the snapshot's; None until the first pose arrives
    snapshot: Snapshot
    answerer: Answerer  # of `snapshot`; the same instance until the graph changes
    pending_keyframe_count: int = 0
    is_perception_busy: bool = False  # whether `snapshot` may lag behind the sensors
