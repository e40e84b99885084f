"""The points and the objects' boxes as binary glTF."""

import numpy as np
import trimesh
from trimesh.visual.material import PBRMaterial

from xiao_hei_vln.errors import UserError
from xiao_hei_vln.geometry.boxes import MIN_BOX_SIZE_M
from xiao_hei_vln.geometry.transforms import create_pose, create_transform
from xiao_hei_vln.graph.snapshot import Snapshot
from xiao_hei_vln.report.palette import compute_point_colors, get_label_color

BOX_OPACITY = 70  # of 255


def serialize_glb(snapshot: Snapshot) -> bytes:
    """Return a node `points`, and a translucent box named `LABEL ID` for each object.

    Raises UserError if there are neither, because a glTF scene cannot be empty.
    """
    if not (len(snapshot.points) or snapshot.graph.objects):
        raise UserError("cannot export glb: the graph has no objects and no points")
    scene = trimesh.Scene(metadata={"frame_id": snapshot.graph.frame_id})
    if len(snapshot.points):
        # Vertices are float32, so a large offset, as in UTM, goes in the node's transform.
        offset, colors = np.round(snapshot.points[0], -3), snapshot.colors
        colors = compute_point_colors(snapshot.point_object_ids) if colors is None else colors
        cloud = trimesh.PointCloud(snapshot.points - offset, colors)
        scene.add_geometry(cloud, "points", "points", transform=create_transform(offset))
    for scene_object in snapshot.graph.objects:
        label = scene_object.label.encode(errors="replace").decode()
        if (mesh_name := f"{label} box") not in scene.geometry:
            scene.geometry[mesh_name] = _create_unit_box((*get_label_color(label), BOX_OPACITY))
        scale = np.diag([*np.maximum(scene_object.size, MIN_BOX_SIZE_M), 1])
        scene.graph.update(
            f"{label} {scene_object.id}",
            matrix=create_pose(scene_object.center, yaw=scene_object.yaw) @ scale,
            geometry=mesh_name,
        )
    return trimesh.exchange.gltf.export_glb(scene)


def _create_unit_box(rgba: tuple[int, ...]) -> trimesh.Trimesh:
    box: trimesh.Trimesh = trimesh.creation.box()
    material = PBRMaterial(baseColorFactor=rgba, metallicFactor=0, alphaMode="BLEND")
    box.visual = trimesh.visual.TextureVisuals(material=material)
    return box
