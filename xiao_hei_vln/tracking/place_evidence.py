"""Extracts the surfaces and the objects by which a part of the map is recognized."""

import math

import numpy as np

from xiao_hei_vln.geometry.arrays import Bools, Ints
from xiao_hei_vln.localization.constellations import Constellation
from xiao_hei_vln.localization.surface_fit import SurfaceCloud, create_surface_cloud
from xiao_hei_vln.mapping.structure_segmentation import StructureClass
from xiao_hei_vln.mapping.submaps import SubmapIntegrator
from xiao_hei_vln.tracking.track_store import TrackStore

MIN_VOXEL_COUNT = 500
MIN_LANDMARK_PROBABILITY_SUM = 1.0  # of its best class, so at least two viewpoints
MAX_LOCAL_LANDMARK_COUNT = 20
LOCAL_RADIUS_M = 12.0  # of the place that is looked for


def extract_surfaces(
    integrator: SubmapIntegrator, voxel_ids: Ints, is_trajectory_point_used: Bools
) -> SurfaceCloud | None:
    """Return the cloud of `voxel_ids` with a part of the trajectory; None if it is too small."""
    rows = integrator.voxel_map.get_rows(voxel_ids)
    positions = np.reshape(integrator.trajectory, (-1, 3))[is_trajectory_point_used]
    if len(rows) < MIN_VOXEL_COUNT or not len(positions):
        return None
    return create_surface_cloud(rows["point"], rows["surface"] == StructureClass.NONE, positions)


def extract_landmarks(
    integrator: SubmapIntegrator, store: TrackStore, is_node_used: Bools, *, is_local: bool = False
) -> Constellation:
    """Return the confident tracks whose best view hangs on a used node; if `is_local`, only those
    nearest to the sensor.
    """
    node_id_by_view, origin = integrator.graph.node_id_by_view, integrator.sensor_origin
    landmarks = [
        (track.observations[0].box.center, next(iter(track.probability_sums)).label)
        for track in store.tracks.values()
        if max(track.probability_sums.values(), default=0) >= MIN_LANDMARK_PROBABILITY_SUM
        and is_node_used[node_id_by_view.get(track.observations[0].view.id, 0)]
    ]
    if is_local:
        landmarks = [entry for entry in landmarks if math.dist(entry[0], origin) < LOCAL_RADIUS_M]
        landmarks.sort(key=lambda landmark: math.dist(landmark[0], origin))
        del landmarks[MAX_LOCAL_LANDMARK_COUNT:]
    centers = np.reshape([center for center, _ in landmarks], (-1, 3))
    return Constellation(centers, [label for _, label in landmarks])
