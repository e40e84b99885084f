"""The current schema of `map.json`, and its conversion from and to a `MapState`."""

import zlib
from dataclasses import replace
from typing import Annotated

import numpy as np
from pydantic import Field

from xiao_hei_vln.geometry.arrays import Floats
from xiao_hei_vln.geometry.boxes import Box
from xiao_hei_vln.geometry.cameras import Panorama, Pinhole
from xiao_hei_vln.mapping.state import VoxelMapState
from xiao_hei_vln.persistence.archive_fields import (
    ArchiveModel,
    DetectionFields,
    FlatPose,
    MapFields,
    NonNegativeInt32,
    check_valid,
    decode_histogram,
    decode_mask,
    decode_pose,
    decode_unit_vector,
    decode_voxel_ids,
    encode_pose,
    encode_voxel_ids,
)
from xiao_hei_vln.persistence.archive_pose_graph import (
    PoseGraphModel,
    decode_pose_graph,
    encode_pose_graph,
)
from xiao_hei_vln.records import ClassProbabilities, Detection, ObjectClass
from xiao_hei_vln.tracking.keyframe_selection import Viewpoint
from xiao_hei_vln.tracking.keyframe_views import MAX_RANGE_CELL_COUNT, KeyframeView
from xiao_hei_vln.tracking.state import MapState
from xiao_hei_vln.tracking.track_store import Link, TrackStore
from xiao_hei_vln.tracking.tracks import Observation, SavedResult, Track

Probability = Annotated[float, Field(ge=0, le=1)]
Votes = list[tuple[NonNegativeInt32, Probability]]  # (index into `kinds`, probability)
LinkSum = Annotated[float, Field(ge=0)]


class ViewModel(ArchiveModel):
    """A `KeyframeView`."""

    id: NonNegativeInt32
    viewpoint: NonNegativeInt32
    stamp: int
    camera: Pinhole | Panorama
    world_from_camera: FlatPose
    row_count: int = Field(ge=1)
    ranges: bytes  # zlib-compressed float16; negative where the models did not examine the pixel


class ObservationModel(DetectionFields):
    """An `Observation`."""

    view: NonNegativeInt32  # index into `views`
    votes: Votes
    mask_quality: float = Field(gt=-1, lt=2)
    points: bytes  # float32; empty means the voxels' current positions


class TrackModel(ArchiveModel):
    """A `Track`."""

    id: NonNegativeInt32
    observations: list[ObservationModel] = Field(min_length=1)
    votes_by_viewpoint: dict[NonNegativeInt32, Votes] = Field(min_length=1)
    miss_count: NonNegativeInt32 = 0
    saved_result: tuple[NonNegativeInt32, Probability, Box] | None = None  # (kind, score, box)


class MapModel(MapFields):
    """`map.json`."""

    views: list[ViewModel]
    current_views: list[NonNegativeInt32]  # the others are kept for their observations only
    tracks: list[TrackModel]
    links: list[tuple[NonNegativeInt32, NonNegativeInt32, LinkSum, LinkSum, LinkSum]]
    pose_graph: PoseGraphModel | None = None  # without it, the map is rigid


def encode_map_state(map_state: MapState) -> MapModel:
    """Return the content of `map.json` for `map_state`."""
    store, voxel_state = map_state.track_store, map_state.voxel_map_state
    class_indices: dict[ObjectClass, int] = {}
    view_indices = {view: index for index, view in enumerate(store.views)}

    def encode_votes(probabilities: ClassProbabilities) -> Votes:
        entries = probabilities.items()
        return [(class_indices.setdefault(c, len(class_indices)), value) for c, value in entries]

    def encode_observation(observation: Observation) -> ObservationModel:
        detection = observation.detection
        return ObservationModel(
            view=view_indices.setdefault(observation.view, len(view_indices)),
            votes=encode_votes(detection.class_probabilities),
            mask_quality=detection.mask_quality,
            points=_encode_floats(observation.points),
            box=observation.box,
            voxels=encode_voxel_ids(observation.voxel_ids),
            mask=tuple(detection.mask.to_json_fields()),
            phrase=detection.prompt,
            color=detection.color,
            jpeg=detection.crop_jpeg,
            embedding=_encode_floats(map_state.crop_embeddings.get(detection, np.empty(0))),
            palette=_encode_floats(detection.color_histogram),
        )

    def encode_track(track: Track) -> TrackModel:
        saved, votes = track.saved_result, track.probabilities_by_viewpoint
        return TrackModel(
            id=track.id,
            observations=list(map(encode_observation, track.observations)),
            votes_by_viewpoint={key: encode_votes(value) for key, value in votes.items()},
            miss_count=store.miss_counts[track.id],
            saved_result=saved and (*encode_votes({saved.object_class: saved.score})[0], saved.box),
        )

    tracks = list(map(encode_track, store.tracks.values()))
    return MapModel(
        frame_id=map_state.frame_id,
        namer=map_state.classifier_weights,
        voxel=voxel_state.voxel_size,
        noise=voxel_state.noise_stddev,
        has_walls=voxel_state.has_walls,
        path=voxel_state.trajectory.tolist(),
        map_from_world=encode_pose(voxel_state.map_from_world),
        world_from_map=encode_pose(voxel_state.world_from_map),
        world_from_sensor=encode_pose(voxel_state.world_from_sensor),
        viewpoints=[
            (v.id, v.topic, encode_pose(np.round(v.map_from_camera, 6) + 0.0), v.stamp)
            for v in map_state.viewpoints
        ],
        next_id=store.next_id,
        merged=store.merged_ids,
        kinds=list(class_indices),
        views=list(map(encode_view, view_indices)),
        current_views=list(range(len(store.views))),
        tracks=tracks,
        pose_graph=encode_pose_graph(voxel_state.graph, [view.id for view in view_indices]),
        links=sorted(
            (a, b, *link) for a, links in store.links.items() for b, link in links.items() if a < b
        ),
    )


def encode_view(view: KeyframeView) -> ViewModel:
    """Return the archive's form of `view`."""
    signed_ranges = np.where(view.is_examined, view.ranges, -view.ranges).astype("<f2")
    return ViewModel(
        id=view.id,
        viewpoint=view.viewpoint_id,
        stamp=view.stamp,
        camera=view.camera,
        world_from_camera=encode_pose(view.world_from_camera),
        row_count=len(view.ranges),
        ranges=zlib.compress(signed_ranges.tobytes(), 1),
    )


def decode_map_state(model: MapModel, voxel_state: VoxelMapState, max_bytes: int) -> MapState:
    """Return the state that `model` describes. Raises `UserError` if it is inconsistent, or if its
    masks, views and points would take more than `max_bytes` of memory.
    """
    byte_counts = [0]  # cumulative

    def reserve_bytes(count: int) -> None:
        byte_counts.append(byte_counts[-1] + count)
        message = f"its masks, views and points unpack to over the limit of {max_bytes:,} bytes"
        check_valid(byte_counts[-1] <= max_bytes, "map.json", message)

    reserve_bytes(sum(o.mask[2] * o.mask[3] for track in model.tracks for o in track.observations))
    reserve_bytes(6 * MAX_RANGE_CELL_COUNT * len(model.views))
    if model.pose_graph:
        voxel_state = replace(voxel_state, graph=decode_pose_graph(model.pose_graph, voxel_state))
    views, embeddings = list(map(_decode_view, model.views)), dict[Detection, Floats]()
    store = TrackStore(merged_ids=model.merged, next_id=model.next_id)

    def decode_votes(votes: Votes) -> ClassProbabilities:
        return {model.kinds[index]: probability for index, probability in votes}

    def decode_observation(saved: ObservationModel) -> Observation:
        view = views[saved.view]
        appearance = (saved.phrase, saved.color, saved.jpeg, decode_histogram(saved.palette))
        mask = decode_mask(saved, view.camera)
        detection = Detection(decode_votes(saved.votes), mask, saved.mask_quality, *appearance)
        if saved.embedding:
            embeddings[detection] = decode_unit_vector(saved.embedding)
        voxel_ids = decode_voxel_ids(saved.voxels, len(voxel_state.voxels))
        reserve_bytes(4 * voxel_ids.nbytes)
        points = voxel_state.voxels["point"][voxel_ids]
        if saved.points:
            points = np.frombuffer(saved.points, "<f4").reshape(points.shape).copy()
            check_valid((np.abs(points) < 1e6).all(), "map.json", "points must be below 1e6 m")
        return Observation(view, detection, saved.box, voxel_ids, points)

    for index in model.current_views:
        store.add_view(views[index])
    for track in model.tracks:
        check_valid(
            track.id < model.next_id,
            "map.json",
            f"track id {track.id} must be less than next_id={model.next_id}",
        )
        check_valid(track.id not in store.tracks, "map.json", f"track id {track.id} is not unique")
        observations = tuple(map(decode_observation, track.observations))
        check_valid(
            len({len(o.voxel_ids) > 0 for o in observations}) == 1,
            "map.json",
            f"track {track.id} mixes lifted and triangulated observations",
        )
        votes = {key: decode_votes(value) for key, value in track.votes_by_viewpoint.items()}
        saved = track.saved_result
        saved_result = saved and SavedResult(model.kinds[saved[0]], saved[1], saved[2])
        store.tracks[track.id] = Track(track.id, observations, votes, saved_result)
        store.miss_counts[track.id] = track.miss_count
    for a, b, *sums in model.links:
        is_valid = a < b and a in store.tracks and b in store.tracks
        check_valid(is_valid, "map.json", f"link ({a}, {b}) must join two tracks, the older first")
        store.add_link(a, b, Link(*sums))
    viewpoints = tuple(
        Viewpoint(viewpoint_id, topic, decode_pose(pose), stamp)
        for viewpoint_id, topic, pose, stamp in model.viewpoints
    )
    return MapState(model.frame_id, model.namer, voxel_state, store, embeddings, viewpoints)


def _encode_floats(values: Floats) -> bytes:
    return values.astype("<f4").tobytes()


def _decode_view(model: ViewModel) -> KeyframeView:
    data = zlib.decompressobj().decompress(model.ranges, 4 * MAX_RANGE_CELL_COUNT)
    signed_ranges = np.frombuffer(data, "<f2").reshape(model.row_count, -1)
    check_valid(signed_ranges.size, "map.json", f"view {model.id} has no ranges")
    pose = decode_pose(model.world_from_camera)
    images = (np.abs(signed_ranges), ~np.signbit(signed_ranges))
    return KeyframeView(model.id, model.viewpoint, model.stamp, model.camera, pose, *images)
