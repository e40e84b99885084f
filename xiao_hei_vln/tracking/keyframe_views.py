"""What each keyframe could see, kept so that any 3D point can be tested against it later."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from xiao_hei_vln.geometry.arrays import Bools, Floats, Ints, compute_norms
from xiao_hei_vln.geometry.cameras import Camera, is_in_image
from xiao_hei_vln.geometry.transforms import invert_transform, transform_points
from xiao_hei_vln.geometry.zbuffer import CELL_SIZE_PX
from xiao_hei_vln.mapping.voxel_projection import VoxelProjection
from xiao_hei_vln.records import Detection, StampedCameraPose

MAX_RANGE_CELL_COUNT = 20_000  # per view, which bounds its size at 60 kB
# A point within this distance of the range image lies on the visible surface. Pose and depth
# errors grow with range.
SURFACE_TOLERANCE_M = 0.08
SURFACE_TOLERANCE_PER_METER = 0.03


@dataclass(frozen=True, eq=False)
class KeyframeDetections:
    """The detections of one keyframe, before lifting."""

    id: int
    viewpoint_id: int
    camera_pose: StampedCameraPose
    camera: Camera
    detections: list[Detection]


@dataclass(frozen=True)
class PointVisibility:
    """The pixel of each tested point, and whether the view could see it."""

    rows: Ints
    columns: Ints
    is_visible: Bools  # inside the image and not occluded
    is_free: Bools  # visible, and in front of a measured surface
    is_detectable: Bools  # visible, not free, and examined by the models
    has_surface: Bools  # the view measured a range in its direction


@dataclass(frozen=True, eq=False)
class KeyframeView:
    """A keyframe's camera, with coarse images of the map's range and of the examined pixels."""

    id: int
    viewpoint_id: int
    stamp: int
    camera: Camera
    world_from_camera: Floats
    ranges: Floats  # meters; infinite where the map has no surface
    is_examined: Bools  # has the shape of `ranges`

    @property
    def sensor_origin(self) -> Floats:
        """The camera's position in the world frame."""
        return self.world_from_camera[:3, 3]

    @cached_property
    def _camera_from_world(self) -> Floats:
        return invert_transform(self.world_from_camera).astype(np.float32)

    def compute_visibility(self, points: Floats) -> PointVisibility:
        """Test the world `points` (... x 3) against this view."""
        camera_points = transform_points(self._camera_from_world, points)
        pixels, ranges = self.camera.project_points(camera_points), compute_norms(camera_points)
        is_inside = is_in_image(self.camera, pixels)
        columns, rows = (np.where(is_inside, pixels[..., k], 0).astype(np.int32) for k in (0, 1))
        cells = (
            rows * self.ranges.shape[0] // self.camera.height,
            columns * self.ranges.shape[1] // self.camera.width,
        )
        gaps = self.ranges[cells] - ranges
        tolerances = SURFACE_TOLERANCE_M + SURFACE_TOLERANCE_PER_METER * ranges
        is_visible = is_inside & (gaps > -tolerances)
        is_free = is_inside & (gaps > tolerances) & np.isfinite(gaps)
        is_detectable = is_visible & ~is_free & self.is_examined[cells]
        return PointVisibility(rows, columns, is_visible, is_free, is_detectable, np.isfinite(gaps))


def create_keyframe_view(
    keyframe: KeyframeDetections, projection: VoxelProjection, roi_mask: Bools | None
) -> KeyframeView:
    """Return the view of `keyframe`, whose pixels in `roi_mask` (None for all) were examined."""
    height, width = projection.range_buffer.shape
    stride = math.ceil(math.sqrt(height * width / MAX_RANGE_CELL_COUNT))
    rows, columns = (np.arange(stride // 2, side, stride) for side in (height, width))
    ranges = projection.range_buffer[np.ix_(rows, columns)].astype(np.float16)
    is_examined = np.ones(ranges.shape, bool)
    if roi_mask is not None:
        is_examined = roi_mask[np.ix_(rows * CELL_SIZE_PX, columns * CELL_SIZE_PX)]
    return KeyframeView(
        keyframe.id,
        keyframe.viewpoint_id,
        keyframe.camera_pose.stamp,
        keyframe.camera,
        projection.world_from_camera,
        ranges,
        is_examined,
    )
