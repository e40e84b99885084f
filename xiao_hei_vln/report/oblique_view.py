"""Renders an oblique close-up of a region, colored by label so that two runs are comparable."""

import math

import cv2
import numpy as np

from xiao_hei_vln.evaluation.label_synonyms import canonicalize_label
from xiao_hei_vln.geometry.arrays import Floats, Pixels
from xiao_hei_vln.geometry.boxes import BOX_EDGES, Box
from xiao_hei_vln.geometry.cameras import Pinhole, is_in_image
from xiao_hei_vln.geometry.transforms import create_pose, invert_transform, transform_points
from xiao_hei_vln.geometry.zbuffer import splat_points
from xiao_hei_vln.graph.snapshot import Snapshot
from xiao_hei_vln.report.palette import UNASSIGNED_COLOR, get_label_color

CAMERA = Pinhole.create_square(480, math.radians(40))
CAMERA_PITCH_RAD = 0.5


def render_oblique_view(snapshot: Snapshot, target_box: Box, viewer_position: Floats) -> Pixels:
    """Return an RGB close-up of `target_box`, viewed from the direction of `viewer_position`."""
    center, radius = np.array(target_box.center), 0.35 + 0.6 * math.hypot(*target_box.size)
    map_from_camera = create_pose(
        center, yaw=math.atan2(*(center - viewer_position)[1::-1]), pitch=CAMERA_PITCH_RAD
    )
    map_from_camera[:3, 3] -= 2.8 * radius * map_from_camera[:3, 0]
    indices = np.flatnonzero(np.linalg.norm(snapshot.points - center, axis=1) < 1.3 * radius)
    indices = indices[snapshot.points[indices, 2] < target_box.top + 0.2]
    camera_points = transform_points(invert_transform(map_from_camera), snapshot.points[indices])
    in_view = is_in_image(CAMERA, pixels := CAMERA.project_points(camera_points))
    depths = camera_points[in_view, 0]
    splat_radii = np.repeat(0.012 * CAMERA.focal_length / depths[:, None], 2, axis=1)
    _, index_image = splat_points(
        pixels[in_view], splat_radii, depths, (CAMERA.height, CAMERA.width), False
    )

    point_ids = snapshot.point_object_ids[indices][in_view].tolist()
    objects, visible_ids = snapshot.graph.objects, set(point_ids)
    nearby_objects = [o for o in objects if math.dist(o.center, target_box.center) < radius]
    color_by_id = {
        scene_object.id: get_label_color(canonicalize_label(scene_object.label))
        for scene_object in (*nearby_objects, *(o for o in objects if o.id in visible_ids))
    }
    colors = np.reshape(
        [color_by_id.get(object_id, UNASSIGNED_COLOR) for object_id in point_ids],
        (-1, 3),
    )
    shaded = colors * np.interp(depths / radius, (1.8, 3.8), (1.15, 0.75))[:, None]
    image: Pixels = np.vstack([shaded.clip(0, 255), [255, 255, 255]]).astype(np.uint8)[index_image]
    for scene_object in nearby_objects:
        corners = transform_points(
            invert_transform(map_from_camera), scene_object.box.compute_corners()
        )
        if corners[:, 0].min() > 0.1:
            corner_pixels = CAMERA.project_points(corners).astype(int)
            line_color = [channel * 0.7 for channel in color_by_id[scene_object.id]]
            cv2.polylines(
                image, list(corner_pixels[np.array(BOX_EDGES)]), False, line_color, 1, cv2.LINE_AA
            )
            text_origin = (
                int(corner_pixels[:, 0].mean()) - 20,
                max(int(corner_pixels[:, 1].min()), 16) - 3,
            )
            cv2.putText(
                image,
                scene_object.label,
                text_origin,
                cv2.FONT_HERSHEY_SIMPLEX,
                0.5,
                (0, 0, 0),
                1,
                cv2.LINE_AA,
            )
    return image
