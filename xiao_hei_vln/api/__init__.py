"""The Python API, which needs no ROS. `docs/python.md` describes it."""

from xiao_hei_vln.api.editing import edit_run
from xiao_hei_vln.api.scene import Scene, load_scene, parse_scene
from xiao_hei_vln.api.scene_builder import SceneBuilder
from xiao_hei_vln.errors import UserError
from xiao_hei_vln.geometry.transforms import OPTICAL_FROM_CAMERA

__all__ = [
    "OPTICAL_FROM_CAMERA",
    "Scene",
    "SceneBuilder",
    "UserError",
    "edit_run",
    "load_scene",
    "parse_scene",
]
