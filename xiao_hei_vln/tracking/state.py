"""The serializable state of a map, from which mapping can resume."""

from collections.abc import Mapping
from dataclasses import dataclass

from xiao_hei_vln.geometry.arrays import Floats
from xiao_hei_vln.mapping.state import VoxelMapState
from xiao_hei_vln.records import Detection
from xiao_hei_vln.tracking.keyframe_selection import Viewpoint
from xiao_hei_vln.tracking.track_store import TrackStore


@dataclass(frozen=True)
class MapState:
    """A copy of the voxel map, the track store, the crops' embeddings and the viewpoints."""

    frame_id: str
    classifier_weights: str  # identifies the model that produced `crop_embeddings`
    voxel_map_state: VoxelMapState
    track_store: TrackStore
    crop_embeddings: Mapping[Detection, Floats]
    viewpoints: tuple[Viewpoint, ...]
    annotations: bytes = b""  # the serialized history and corrections, if there are any
