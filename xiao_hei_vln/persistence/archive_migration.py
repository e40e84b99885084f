"""Converts the `map.json` of a version 1 archive to the current schema."""

import numpy as np
from pydantic import Field

from xiao_hei_vln.geometry.cameras import Panorama, Pinhole
from xiao_hei_vln.geometry.transforms import invert_transform
from xiao_hei_vln.graph.model import SceneGraph
from xiao_hei_vln.persistence.archive_fields import (
    ArchiveModel,
    DetectionFields,
    FlatPose,
    MapFields,
    NonNegativeInt32,
    decode_pose,
)
from xiao_hei_vln.persistence.archive_model import (
    MapModel,
    ObservationModel,
    TrackModel,
    ViewModel,
    encode_view,
)
from xiao_hei_vln.records import UNKNOWN_CLASS, ObjectClass
from xiao_hei_vln.tracking.keyframe_views import KeyframeView

# Version 1 kept raw detector scores, and a flag for those that were high for their detector.
PROBABILITY_BY_CONFIDENCE = {True: 0.8, False: 0.4}
MASK_QUALITY = 0.9  # it kept none; this is a typical value


class _Observation(DetectionFields):
    look: NonNegativeInt32
    viewpoint: NonNegativeInt32
    camera: Pinhole | Panorama
    world_from_camera: FlatPose
    kind: NonNegativeInt32
    confident: bool


class _Track(ArchiveModel):
    id: NonNegativeInt32
    observations: list[_Observation] = Field(min_length=1)


class _Map(MapFields):
    tracks: list[_Track]


def migrate_version_1(map_json: bytes, graph: SceneGraph | None) -> MapModel:
    """Return the current model of a version 1 `map.json`.

    That version saved no labels. With `graph`, which was saved beside it, each track keeps its
    published result until it is observed again; without, the tracks are classified and scored anew.
    """
    old = _Map.model_validate_json(map_json)
    views: list[ViewModel] = []
    view_indices: dict[int, int] = {}
    object_by_id = {o.id: o for o in graph.objects} if graph else {}
    world_from_map = invert_transform(decode_pose(old.map_from_world))

    def convert_observation(saved: _Observation) -> ObservationModel:
        if view_indices.setdefault(saved.look, len(views)) == len(views):
            # With no range image and nothing examined, the view hides nothing and misses nothing.
            images = (np.full((1, 1), np.inf), np.zeros((1, 1), bool))
            pose = decode_pose(saved.world_from_camera)
            view = KeyframeView(saved.look, saved.viewpoint, 0, saved.camera, pose, *images)
            views.append(encode_view(view))
        vote = (saved.kind, PROBABILITY_BY_CONFIDENCE[saved.confident])
        return ObservationModel(
            **{name: getattr(saved, name) for name in DetectionFields.model_fields},
            view=view_indices[saved.look],
            votes=[] if old.kinds[saved.kind] == UNKNOWN_CLASS else [vote],
            mask_quality=MASK_QUALITY,
            points=b"",
        )

    def convert_track(track: _Track) -> TrackModel:
        observations = list(map(convert_observation, track.observations))
        by_vote_count = sorted(observations, key=lambda observation: len(observation.votes))
        votes = {views[o.view].viewpoint: o.votes for o in by_vote_count}
        result = TrackModel(id=track.id, observations=observations, votes_by_viewpoint=votes)
        if listed := object_by_id.get(track.id):
            if (object_class := ObjectClass(listed.label)) not in old.kinds:
                old.kinds.append(object_class)
            box = listed.box.apply_transform(world_from_map)
            result.saved_result = (old.kinds.index(object_class), listed.score, box)
        elif graph:
            result.saved_result = (track.observations[0].kind, 0.0, track.observations[0].box)
        return result

    tracks = list(map(convert_track, old.tracks))
    fields = {name: getattr(old, name) for name in MapFields.model_fields}
    current_views = list(range(len(views)))
    return MapModel(**fields, views=views, current_views=current_views, tracks=tracks, links=[])
