"""Factories for the message types that the benchmark's simulated robot does not publish."""

import numpy as np

from benchmark.messages import make_header, make_message, make_quaternion


def make_image(pixels, encoding, *, padding=0, big_endian=False, stamp=0, frame_id="camera"):
    """Return an Image message of `pixels`, with `padding` extra bytes at the end of each row."""
    rows = pixels.astype(pixels.dtype.newbyteorder(">" if big_endian else "<")).reshape(
        len(pixels), -1
    )
    data = np.pad(rows.view(np.uint8), ((0, 0), (0, padding)))
    layout_fields = (*pixels.shape[:2], encoding, big_endian, data.shape[1])
    return make_message(
        "sensor_msgs/Image", make_header(stamp, frame_id), *layout_fields, data.ravel()
    )


def make_camera_info(camera, *, stamp=0, frame_id="camera", model="plumb_bob", distortion=(0,) * 5):
    """Return a CameraInfo message for the pinhole `camera`, with the distortion `model`."""
    k = np.array([[camera.fx, 0, camera.cx - 0.5], [0, camera.fy, camera.cy - 0.5], [0, 0, 1.0]])
    matrices = (
        np.array(distortion, float),
        k.ravel(),
        np.eye(3).ravel(),
        np.pad(k, ((0, 0), (0, 1))).ravel(),
    )
    roi = make_message("sensor_msgs/RegionOfInterest", 0, 0, 0, 0, False)
    return make_message(
        "sensor_msgs/CameraInfo",
        make_header(stamp, frame_id),
        camera.height,
        camera.width,
        model,
        *matrices,
        0,
        0,
        roi,
    )


def make_tf_message(stamp, *edges):
    """Return a TFMessage of `edges`: (parent frame id, child frame id, parent_from_child) each."""
    transforms = [
        make_message(
            "geometry_msgs/TransformStamped",
            make_header(stamp, parent_frame_id),
            child_frame_id,
            make_message(
                "geometry_msgs/Transform",
                make_message("geometry_msgs/Vector3", *parent_from_child[:3, 3]),
                make_quaternion(parent_from_child),
            ),
        )
        for parent_frame_id, child_frame_id, parent_from_child in edges
    ]
    return make_message("tf2_msgs/TFMessage", transforms)
