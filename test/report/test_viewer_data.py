"""Tests of the limits on the viewer's data, and of the cutaway."""

import base64
from dataclasses import replace

import numpy as np
import pytest

from support import furnished_room
from xiao_hei_vln.geometry.boxes import rotate_about_z
from xiao_hei_vln.report import viewer_data
from xiao_hei_vln.report.cutaway import compute_cutaway


def decode_integers(text):
    return np.frombuffer(base64.b64decode(text), "<i4")


def test_limits_keep_best_objects_first_crops_and_consistent_indices(monkeypatch):
    for name, limit in {"OBJECT": 8, "POINT": 3000, "RELATION": 3, "CROP_BYTE": 25}.items():
        monkeypatch.setattr(viewer_data, f"MAX_{name}_COUNT", limit)
    crops = dict.fromkeys((1, 2), (bytes(10), bytes(10)))
    data = viewer_data.build_viewer_data(replace(furnished_room.create_snapshot(), crops=crops))
    labels = [scene_object["label"] for scene_object in data["objects"]]
    assert set(furnished_room.OBJECT_BY_LABEL) - set(labels) == {"tv"}
    assert [len(item["crops"]) for item in data["objects"] if item["crops"]] == [1, 1]
    owners = decode_integers(data["points"]["owners"])
    assert len(owners) == 3000
    assert {labels[i] for i in owners[owners >= 0]} == set(furnished_room.LABELS_WITH_POINTS)
    relations = [
        (labels[subject], data["predicates"][predicate], labels[anchor])
        for subject, predicate, anchor in decode_integers(data["relations"]).reshape(-1, 3)
    ]
    assert len(relations) == 3
    assert ("bottle", "on", "table") in relations


def test_objects_on_a_wall_are_not_cut_away_with_it():
    points = viewer_data.build_viewer_data(furnished_room.create_snapshot())["points"]
    has_normal = np.frombuffer(base64.b64decode(points["normals"]), "<f4").reshape(-1, 3).any(1)
    is_object = decode_integers(points["owners"]) >= 0
    assert has_normal[~is_object].any()
    assert not has_normal[is_object].any()


def test_cutaway_finds_ceiling_and_inward_wall_normals_in_noisy_rotated_room(rng):
    box, yaw = furnished_room.ROOM_BOX, rng.uniform(-np.pi, np.pi)
    points = furnished_room.sample_box_surface(box, 0.1)
    is_wall = (points[:, 0] == 0) & (np.abs(points - box.center)[:, 1:].max(axis=1) < 0.9)
    noisy_points = rotate_about_z(points + rng.normal(0, 0.01, points.shape), yaw)
    trajectory = rotate_about_z(rng.uniform((1, 1, 0.3), (5, 3, 1.6), (3, 3)), yaw)
    normals, ceiling_height = compute_cutaway(noisy_points, trajectory)
    assert rotate_about_z(normals[is_wall], -yaw)[:, 0].min() > 0.95
    assert ceiling_height == pytest.approx(box.top - 0.2, abs=0.05)
    assert compute_cutaway(noisy_points[points[:, 2] < 2.2], trajectory)[1] is None
