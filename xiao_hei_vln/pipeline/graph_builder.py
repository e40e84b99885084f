"""Builds the published snapshot from the map and the selected objects."""

from collections import Counter
from dataclasses import replace

import numpy as np

from xiao_hei_vln.config import Config
from xiao_hei_vln.geometry.arrays import compute_norms
from xiao_hei_vln.geometry.boxes import Box, Vector, to_vector
from xiao_hei_vln.graph.model import SceneGraph, SceneObject
from xiao_hei_vln.graph.relations import compute_relations
from xiao_hei_vln.graph.snapshot import MAX_POINT_COUNT, Snapshot
from xiao_hei_vln.mapping.published_map import PublishedMap
from xiao_hei_vln.objects.candidates import Candidate
from xiao_hei_vln.pipeline.spatial_layout import compute_spatial_layout
from xiao_hei_vln.records import ObjectEmbedding
from xiao_hei_vln.tracking.semantic_mapper import SemanticMapper
from xiao_hei_vln.vision.appearance import render_outlined_crop
from xiao_hei_vln.vocabulary.classes import Vocabulary

MIN_ALIAS_FRACTION = 0.15  # minimum class probability for an alias
MAX_VOTE_COUNT = 3  # published per object
UNCOLORED_GRAY_LEVEL = 170  # for points that no camera has colored


def build_snapshot(
    graph: SceneGraph,
    candidates: list[Candidate],
    mapper: SemanticMapper,
    vocabulary: Vocabulary,
    config: Config,
) -> Snapshot:
    """Return the snapshot of `candidates` and the map of `mapper`, in the map frame.

    `graph` supplies the metadata (frame, models and labels); its contents are filled in here.
    """
    integrator = mapper.submap_integrator
    published_map = PublishedMap(integrator.export_state(copies_voxels=False))
    sampled_ids, points = published_map.sample_voxels(MAX_POINT_COUNT)
    voxel_rows = integrator.voxel_map.get_rows(sampled_ids)
    objects = [_create_scene_object(c, published_map, vocabulary) for c in candidates]
    layout = compute_spatial_layout(
        objects,
        [np.array([o.view.sensor_origin for o in c.track.observations]) for c in candidates],
        published_map,
        config,
    )

    object_id_by_voxel = np.full(len(integrator.voxel_map), -1)
    for candidate in sorted(candidates, key=lambda candidate: -candidate.box.volume):
        object_id_by_voxel[candidate.evidence.shape.voxel_ids] = candidate.track.id
    crops = {
        c.track.id: tuple(
            render_outlined_crop(o.detection, o.view.camera)
            for o in c.evidence.shape.best_observations
        )
        for c in candidates
    }
    object_ids = {t.id: c.track.id for c in candidates for t in (c.track, *c.merged_tracks)}
    track_ids = {id_: id_ for id_ in object_ids if id_ not in crops} | mapper.track_store.merged_ids
    graph = replace(
        graph,
        objects=layout.objects,
        relations=compute_relations(objects),
        rooms=layout.rooms,
        storeys=layout.storeys,
        robot_storey=published_map.robot_storey.id,
        merged={old: object_ids[new] for old, new in track_ids.items() if new in object_ids},
        has_lidar=len(integrator.voxel_map) > 0,
    )
    return Snapshot(
        graph,
        points,
        object_id_by_voxel[sampled_ids],
        published_map.compute_trajectory(),
        crops,
        np.where(
            voxel_rows["color_weight"][:, None] > 0,
            voxel_rows["color"],
            np.uint8(UNCOLORED_GRAY_LEVEL),
        ),
        {
            c.track.id: ObjectEmbedding(c.evidence.embedding, c.max_similarity)
            for c in candidates
            if c.evidence.embedding is not None
        },
        occupancy_grid=layout.occupancy_grid,
    )


def _round_box(box: Box) -> tuple[Vector, Vector, float]:
    return to_vector(np.round(box.center, 3)), to_vector(np.round(box.size, 3)), round(box.yaw, 3)


def _create_scene_object(
    candidate: Candidate, published_map: PublishedMap, vocabulary: Vocabulary
) -> SceneObject:
    track, label = candidate.track, candidate.object_class.label
    storey = published_map.find_storey(np.array(candidate.box.center))
    map_from_world = storey.map_from_world
    probabilities = {
        object_class.label: round(probability, 2)
        for object_class, probability in candidate.class_probabilities.items()
        if probability >= 0.01 and not object_class.part
    }
    aliases = [alias for alias, value in probabilities.items() if value >= MIN_ALIAS_FRACTION]
    aliases += definition.synonyms if (definition := vocabulary.definitions.get(label)) else []
    view_count = len(track.probabilities_by_viewpoint)
    votes = list(track.probability_sums.items())[:MAX_VOTE_COUNT]
    sensor_origins = {o.view.viewpoint_id: o.view.sensor_origin for o in track.observations}
    offsets = np.array([*sensor_origins.values()]) - candidate.box.center
    offsets = offsets @ map_from_world[:3, :3].T
    return SceneObject(
        track.id,
        label,
        *_round_box(candidate.box.apply_transform(map_from_world)),
        score=round(candidate.score, 3),
        aliases=tuple(alias for alias in dict.fromkeys(aliases) if alias != label),
        color=Counter(o.detection.color for o in track.observations).most_common(1)[0][0],
        names=probabilities,
        votes={object_class.label: round(total / view_count, 2) for object_class, total in votes},
        views=view_count,
        nearest_range=round(float(compute_norms(offsets).min()), 2),
        placed_by="triangulation" if track.is_triangulated else "lidar",
        bearings=tuple(sorted(np.round(np.arctan2(offsets[:, 1], offsets[:, 0]), 2).tolist())),
        missed=round(candidate.evidence.miss_weight),
        storey=storey.id,
    )
