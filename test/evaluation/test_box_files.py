"""Tests of the annotation formats. Expected boxes are derived by hand from each convention."""

import json
import math

import numpy as np
import pytest

from xiao_hei_vln.errors import UserError
from xiao_hei_vln.evaluation.box_files import load_box_file

# The camera is 0.3 m ahead of the lidar; its x is the lidar's -y, and its y is the lidar's -z.
CALIBRATION = "R0_rect: 1 0 0 0 1 0 0 0 1\nTr_velo_to_cam: 0 -1 0 0 0 0 -1 0 1 0 0 -0.3\n"
KITTI_LABELS = """Pedestrian 0 0 -0.2 1 2 3 4 1.8 0.5 1.2 2 1.6 8 0.25 0.7
DontCare -1 -1 -10 1 2 3 4 -1 -1 -1 -1000 -1000 -1000 -10
"""


def load_only_box(path, **options):
    """Return the label and the 7 box values of the file's only object."""
    (item,) = load_box_file(path, **options).graph.objects
    return item.label, pytest.approx([*item.center, *item.size, item.yaw])


def write_label_cloud(directory, *boxes):
    path = directory / "scan.json"
    path.write_text(json.dumps({"filename": "scan.ply", "objects": boxes}))
    return path


def make_centroid_box(yaw, roll=0):
    return {
        "name": "Cart",
        "centroid": {"x": 1, "y": 2, "z": 3},
        "dimensions": {"length": 4, "width": 2, "height": 1},
        "rotations": {"x": roll, "y": 0, "z": yaw},
    }


def test_kitti_labels_are_converted_to_the_lidar_frame(tmp_path):
    for name in ("label_2", "calib"):
        (tmp_path / name).mkdir()
    path, calibration_path = tmp_path / "label_2/0.txt", tmp_path / "calib/0.txt"
    path.write_text(KITTI_LABELS)
    with pytest.raises(UserError, match="--calibration"):
        load_box_file(path)
    calibration_path.write_text(CALIBRATION)
    assert load_only_box(path) == ("person", [8.3, -2, -0.7, 1.2, 0.5, 1.8, -0.25 - math.pi / 2])
    assert load_box_file(path).graph.objects[0].score == 0.7

    # A rectification of 90 degrees about y maps the camera's (-8, 0.7, 2) to (2, 0.7, 8).
    calibration_path.write_text(CALIBRATION.replace("1 0 0 0 1 0 0 0 1", "0 0 1 0 1 0 -1 0 0"))
    assert load_only_box(path) == ("person", [2.3, 8, -0.7, 1.2, 0.5, 1.8, -0.25])
    with pytest.raises(UserError, match="R0_rect"):
        load_box_file(path, calibration_path=path)
    path.write_text(KITTI_LABELS + "Car 1 2 3")
    with pytest.raises(UserError, match="line 3"):
        load_box_file(path)


def test_label_cloud_formats_give_the_same_box(tmp_path):
    footprint = [(0, 4), (2, 4), (2, 0), (0, 0)]
    vertices = {"name": "cart", "vertices": [(x, y, z) for z in (2.5, 3.5) for x, y in footprint]}
    for box in (make_centroid_box(270), make_centroid_box(-math.pi / 2), vertices):
        path = write_label_cloud(tmp_path, box)
        assert load_only_box(path) == ("cart", [1, 2, 3, 4, 2, 1, -math.pi / 2])


def test_label_cloud_rotation_that_fits_both_units_needs_the_unit(tmp_path):
    path = write_label_cloud(tmp_path, make_centroid_box(1.5))
    with pytest.raises(UserError, match="--yaw-unit"):
        load_box_file(path)
    for unit, yaw in (("radians", 1.5), ("degrees", math.radians(1.5))):
        assert load_only_box(path, yaw_unit=unit) == ("cart", [1, 2, 3, 4, 2, 1, yaw])


@pytest.mark.parametrize(
    ("box", "expected_message"),
    [
        (make_centroid_box(0, roll=30), "tilted by 30"),
        (make_centroid_box(math.nan), r"objects\.0\.rotations\.z"),
        ({"name": "cart"}, "8 `vertices`"),
    ],
)
def test_invalid_label_cloud_box_is_rejected(tmp_path, box, expected_message):
    with pytest.raises(UserError, match=expected_message):
        load_box_file(write_label_cloud(tmp_path, box))


@pytest.mark.parametrize(
    ("columns", "expected_label"),
    [([5], "chair"), ([28, 7], "shower curtain"), ([39], "otherfurniture")],
)
def test_scannet_array_uses_nyu40_labels(tmp_path, columns, expected_label):
    np.save(tmp_path / "a.npy", np.array([[1, 2, 3, 4, 5, 6, *columns]], np.float32))
    assert load_only_box(tmp_path / "a.npy") == (expected_label, [1, 2, 3, 4, 5, 6, 0])


@pytest.mark.parametrize(
    ("array", "expected_message"),
    [
        (np.ones((2, 6)), "N x 7"),
        (np.full((1, 7), 0.5), "row 0: expected an NYU40 id"),
        (np.array([{"label": "chair"}]), "numeric"),
    ],
)
def test_invalid_scannet_array_is_rejected(tmp_path, array, expected_message):
    np.save(tmp_path / "a.npy", array)
    with pytest.raises(UserError, match=expected_message):
        load_box_file(tmp_path / "a.npy")
