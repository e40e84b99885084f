"""A tree of coordinate frames, built from TF and odometry, for pose lookups at recent stamps."""

from collections import defaultdict, deque
from collections.abc import Collection

import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from xiao_hei_vln.errors import BadMessageError
from xiao_hei_vln.geometry.arrays import Floats
from xiao_hei_vln.geometry.transforms import invert_transform
from xiao_hei_vln.sensors.transform_history import (
    PoseUnavailableError,
    StampedTransform,
    TransformHistory,
    TransformSource,
)

MAX_EDGE_COUNT = 2000

# Each edge, and whether it is traversed from parent to child.
EdgePath = list[tuple[TransformHistory, bool]]


class TransformTree:
    """A TF buffer that also detects pose jumps and time rewinds.

    As in tf2, an edge is keyed by its child frame and the newest parent wins. An odometry edge is
    used only between frames that TF does not connect, because TF usually carries the fused pose.
    """

    def __init__(self) -> None:
        self._edges: dict[tuple[bool, str], TransformHistory] = {}  # by (is odometry, child)
        self._paths: dict[str, dict[str, EdgePath]] = {}  # by target, then source

    @property
    def edges(self) -> Collection[TransformHistory]:
        """The pose history of each parent-child edge."""
        return self._edges.values()

    def add_transform(
        self,
        parent: str,
        child: str,
        sample: StampedTransform,
        source: TransformSource,
        now_ns: int,
    ) -> None:
        """Add `sample`, the pose of `child` in `parent`, which arrived at `now_ns`.

        Raises BadMessageError if the pose is invalid, conflicts with a stored pose, or would exceed
        MAX_EDGE_COUNT.
        """
        if not sample.is_valid() or parent == child:
            detail = (
                f"{parent} to {child} needs two frames, a finite position and a unit quaternion: "
                f"position={sample.position}, quaternion={sample.quaternion}"
            )
            raise BadMessageError("bad pose", detail)
        key = source == "odometry", child
        edge = self._edges.get(key)
        if edge and (edge.parent, edge.source) == (parent, source):
            edge.add_sample(sample, now_ns)
        elif edge or len(self._edges) < MAX_EDGE_COUNT:
            self._edges[key] = TransformHistory(parent, child, source, sample, now_ns)
            self._paths.clear()
        else:
            raise BadMessageError(
                "too many frames", f"frame {child} exceeds the limit of {MAX_EDGE_COUNT} TF edges"
            )

    def find_path(self, target: str, source: str) -> EdgePath:
        """Return the edges from `target` to `source`. Raises PoseUnavailableError if none do."""
        path = self._find_paths_from(target).get(source)
        if path is None:
            raise PoseUnavailableError("no transform", f"nothing links {source!r} to {target!r}")
        return path

    def is_connected(self, target: str, source: str) -> bool:
        """Return whether a chain of edges connects the frames `target` and `source`."""
        return source in self._find_paths_from(target)

    def find_tf_ancestors(self, frame_id: str) -> list[str]:
        """Return `frame_id` followed by its TF ancestors, nearest first."""
        frame_ids = [frame_id]
        while (edge := self._edges.get((False, frame_ids[-1]))) and edge.parent not in frame_ids:
            frame_ids.append(edge.parent)
        return frame_ids

    def lookup_transform(
        self,
        target: str,
        source: str,
        stamp: int,
        *,
        allow_extrapolation: bool = False,
        held_edges: Collection[TransformHistory] = (),
    ) -> tuple[Floats, int]:
        """Return `target_from_source` at `stamp`, and an epoch that changes on a jump or rewind.

        Each of `held_edges` keeps its last pose until its next sample, however late that is.
        Raises PoseUnavailableError if the frames are not connected or an edge has no pose at
        `stamp`, and BadMessageError if `stamp` falls within a pose jump.
        """
        path = self.find_path(target, source)
        # Most lookups are failing retries, so matrices are built only after every edge has returned
        # a sample.
        samples = [
            edge.get_held_sample(stamp)
            if edge in held_edges
            else edge.lookup_sample(stamp, allow_extrapolation=allow_extrapolation)
            for edge, _ in path
        ]
        transform = np.eye(4)
        for (_, is_parent_to_child), sample in zip(path, samples, strict=True):
            parent_from_child = sample.to_matrix()
            transform = transform @ (
                parent_from_child if is_parent_to_child else invert_transform(parent_from_child)
            )
        return transform, sum(edge.compute_epoch(stamp) for edge, _ in path)

    def _find_paths_from(self, target: str) -> dict[str, EdgePath]:
        if target in self._paths:
            return self._paths[target]
        neighbors = defaultdict(list)
        components = DisjointSet(name for edge in self.edges for name in (edge.parent, edge.child))
        for edge in sorted(self.edges, key=lambda edge: edge.source == "odometry"):
            if components.merge(edge.parent, edge.child):
                neighbors[edge.parent].append((edge.child, edge, True))
                neighbors[edge.child].append((edge.parent, edge, False))
        paths = self._paths[target] = {target: []}
        frontier = deque([target])
        while frontier:
            frame_id = frontier.popleft()
            for neighbor_id, edge, is_parent_to_child in neighbors[frame_id]:
                if neighbor_id not in paths:
                    paths[neighbor_id] = [*paths[frame_id], (edge, is_parent_to_child)]
                    frontier.append(neighbor_id)
        return paths
