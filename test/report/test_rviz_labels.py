"""Tests of the layout of the RViz text markers."""

import itertools
from pathlib import Path

import numpy as np
import yaml

from support.object_factories import make_scene_objects
from xiao_hei_vln.graph.model import SceneGraph
from xiao_hei_vln.report import ros_messages

RVIZ_CONFIG = yaml.safe_load((Path(__file__).parents[2] / "rviz/scene_graph.rviz").read_text())


def test_visible_labels_do_not_overlap_in_the_configured_view(rng):
    manager = RVIZ_CONFIG["Visualization Manager"]
    yaw, pitch = (manager["Views"]["Current"][name] for name in ("Yaw", "Pitch"))
    right = np.array([-np.sin(yaw), np.cos(yaw), 0])
    up = np.cross([np.cos(yaw) * np.cos(pitch), np.sin(yaw) * np.cos(pitch), np.sin(pitch)], right)
    namespaces = next(d["Namespaces"] for d in manager["Displays"] if "Namespaces" in d)
    objects = make_scene_objects(*(("book", tuple(rng.uniform(0, 1, 3))) for _ in range(60)))
    topic = "scene_graph/markers"
    markers = ros_messages.TYPESTORE.deserialize_cdr(
        ros_messages.serialize_graph_messages(SceneGraph(objects=objects), 0)[topic],
        ros_messages.MESSAGE_TYPE_BY_TOPIC[topic],
    ).markers
    labels = [marker for marker in markers if marker.text]
    assert sorted(label.id for label in labels) == list(range(60))
    visible_labels = [label for label in labels if namespaces.get(label.ns, True)]
    assert 15 < len(visible_labels) < 60
    for a, b in itertools.combinations(visible_labels, 2):
        offset = [getattr(a.pose.position, k) - getattr(b.pose.position, k) for k in "xyz"]
        text_width = 0.55 * a.scale.z * (len(a.text) + len(b.text)) / 2
        assert abs(up @ offset) >= a.scale.z or abs(right @ offset) >= text_width
