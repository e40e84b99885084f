"""Factories for scene graph objects."""

from xiao_hei_vln.graph.model import SceneObject


def make_scene_objects(*rows):
    """Return a `SceneObject` per (label, center[, size[, fields]]) row; its id is the row index."""

    def make_object(object_id, label, center, size=(1, 1, 1), fields=None):
        return SceneObject(object_id, label, center, size, **(fields or {}))

    return tuple(make_object(object_id, *row) for object_id, row in enumerate(rows))
