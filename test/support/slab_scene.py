"""A vertical slab at x = 3 m, with observations of known parts of it from chosen cameras."""

import numpy as np

from xiao_hei_vln.geometry.cameras import Pinhole
from xiao_hei_vln.geometry.masks import Mask
from xiao_hei_vln.geometry.transforms import create_transform
from xiao_hei_vln.mapping.voxel_map import VoxelMap
from xiao_hei_vln.mapping.voxel_projection import project_voxels
from xiao_hei_vln.records import Detection, StampedCameraPose
from xiao_hei_vln.tracking.association import associate_observations
from xiao_hei_vln.tracking.keyframe_views import KeyframeDetections, create_keyframe_view
from xiao_hei_vln.tracking.track_store import TrackStore
from xiao_hei_vln.tracking.tracks import Observation
from xiao_hei_vln.vocabulary.classes import load_vocabulary

VOCABULARY = load_vocabulary()
WIDE_CAMERA = Pinhole(480, 320, 300, 300, 240, 160)
NARROW_CAMERA = Pinhole(120, 320, 300, 300, 60, 160)  # sees 1.2 m of the slab


class SlabScene:
    """The slab is 2.4 m wide, and stands on a floor at z = 0."""

    def __init__(self, height=0.9):
        self.voxel_map, self.store, self._keyframe_count = VoxelMap(0.03), TrackStore(), 0
        y, z = np.mgrid[-1.2:1.2:0.03, 0:height:0.03].reshape(2, -1) + 0.015
        points = np.column_stack([np.full(len(y), 3.0), y, z])
        self.voxel_map.integrate_points(points, np.zeros(len(y)))
        self.voxel_map.rows["floor"] = 0

    def add_keyframe(self, *regions, camera=WIDE_CAMERA, camera_y=0, viewpoint_id=None):
        """Observe each region: (label or "", min y, max y), then optionally (min z, max z)."""
        keyframe_id = self._keyframe_count = self._keyframe_count + 1
        pose = StampedCameraPose(0, 0, create_transform((0, camera_y, 0.5)))
        viewpoint_id = keyframe_id if viewpoint_id is None else viewpoint_id
        keyframe = KeyframeDetections(keyframe_id, viewpoint_id, pose, camera, [])
        voxel_ids = np.arange(len(self.voxel_map))
        projection = project_voxels(self.voxel_map, voxel_ids, pose.map_from_camera, camera)
        view = create_keyframe_view(keyframe, projection, None)
        self.store.add_view(view)
        observations = [self._make_observation(view, projection, *region) for region in regions]
        associate_observations(self.store, observations)
        return view

    def _make_observation(self, view, projection, label, min_y, max_y, min_z=0, max_z=9):
        x, y, z = projection.points.T
        is_inside = (x < 3.1) & (y > min_y) & (y < max_y) & (z > min_z) & (z < max_z)
        rows, columns = projection.rows[is_inside], projection.columns[is_inside]
        bitmap = np.ones((np.ptp(rows) + 1, np.ptp(columns) + 1), bool)
        mask = Mask(int(columns.min()), int(rows.min()), bitmap, view.camera.width)
        probabilities = {VOCABULARY.class_by_label[label]: 0.9} if label else {}
        detection = Detection(probabilities, mask, 0.95, label, None, b"jpeg", np.ones(1))
        voxel_ids = np.sort(projection.voxel_ids[is_inside])
        points = self.voxel_map.rows["point"][voxel_ids]
        return Observation(
            view, detection, self.voxel_map.fit_object_box(points), voxel_ids, points
        )
