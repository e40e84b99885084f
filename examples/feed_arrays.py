"""Map RGB-D frames, with no ROS and no bag: `python examples/feed_arrays.py frames.npz out/run`.

The file holds `rgb` (N x H x W x 3), `depth` (N x H x W, in meters), `intrinsics` (3 x 3),
`map_from_optical` (N x 4 x 4, with OpenCV's camera axes) and `stamps` (N, in nanoseconds).
"""

import sys

import numpy as np

from xiao_hei_vln.api import OPTICAL_FROM_CAMERA, SceneBuilder

frames = np.load(sys.argv[1])
intrinsics, builder = frames["intrinsics"], SceneBuilder({"detector.name": "owl-vit"})
for rgb, depth, map_from_optical, stamp in zip(
    frames["rgb"], frames["depth"], frames["map_from_optical"], frames["stamps"], strict=True
):
    rows, columns = np.nonzero(depth > 0)
    rays = np.column_stack([columns, rows, np.ones(len(rows))]) @ np.linalg.inv(intrinsics).T
    map_from_camera = map_from_optical @ OPTICAL_FROM_CAMERA
    points = rays * depth[rows, columns, None] @ OPTICAL_FROM_CAMERA[:3, :3]
    builder.add_points(points, map_from_camera, stamp)
    builder.add_image(rgb, map_from_camera, stamp, intrinsics=intrinsics)

for item in builder.build_scene().graph.objects:
    print(item.id, item.label, item.center)
builder.save_run(sys.argv[2])
