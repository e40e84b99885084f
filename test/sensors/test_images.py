import cv2
import numpy as np
import pytest

from benchmark.messages import make_header, make_jpeg_image, make_message
from support import message_factories
from xiao_hei_vln.errors import BadMessageError
from xiao_hei_vln.geometry.cameras import Panorama, Pinhole
from xiao_hei_vln.sensors.calibration import decode_panorama_image, decode_pinhole_image
from xiao_hei_vln.sensors.images import decode_image

RED_IMAGE = np.full((8, 12, 3), (255, 0, 0), np.uint8)


def make_red_bayer_image(pattern):
    return np.tile(
        np.array([255 * (channel == "r") for channel in pattern], np.uint8).reshape(2, 2), (4, 6)
    )


RED_IMAGE_BY_ENCODING = {
    "rgb8": RED_IMAGE,
    "bgr8": RED_IMAGE[..., ::-1],
    "8UC3": RED_IMAGE[..., ::-1],
    "rgba8": np.pad(RED_IMAGE, ((0, 0), (0, 0), (0, 1))),
    "bgra8": np.pad(RED_IMAGE[..., ::-1], ((0, 0), (0, 0), (0, 1))),
    "rgb16": RED_IMAGE.astype(np.uint16) * 256,
    "yuv422": np.tile(np.array([[90, 81], [240, 81]], np.uint8), (8, 6, 1)),
    "yuv422_yuy2": np.tile(np.array([[81, 90], [81, 240]], np.uint8), (8, 6, 1)),
    **{
        f"bayer_{pattern}8": make_red_bayer_image(pattern)
        for pattern in ("rggb", "bggr", "gbrg", "grbg")
    },
}


@pytest.mark.parametrize("encoding", RED_IMAGE_BY_ENCODING)
@pytest.mark.parametrize(("padding", "big_endian"), [(0, False), (6, True)])
def test_raw_encodings_decode_to_rgb(encoding, padding, big_endian):
    rgb, has_color = decode_image(
        message_factories.make_image(
            RED_IMAGE_BY_ENCODING[encoding], encoding, padding=padding, big_endian=big_endian
        )
    )
    assert has_color
    assert np.abs(rgb.astype(int) - RED_IMAGE).max() < 4


@pytest.mark.parametrize(
    ("encoding", "white_level"), [("mono8", np.uint8(255)), ("mono16", np.uint16(4095))]
)
def test_mono_image_reports_no_color(encoding, white_level):
    rgb, has_color = decode_image(
        message_factories.make_image(np.full((4, 4), white_level), encoding)
    )
    assert (rgb == 255).all()
    assert not has_color


@pytest.mark.parametrize("image_format", ["jpeg", "png", "rgb8; jpeg compressed bgr8"])
def test_compressed_formats_decode_to_rgb(image_format):
    data = cv2.imencode(".png" if image_format == "png" else ".jpg", RED_IMAGE[..., ::-1])[
        1
    ].ravel()
    rgb, _ = decode_image(
        make_message("sensor_msgs/CompressedImage", make_header(0, "a"), image_format, data)
    )
    assert np.abs(rgb.astype(int) - RED_IMAGE).max() < 4


FLOAT_TIFF = cv2.imencode(".tiff", np.ones((4, 4), np.float32))[1].tobytes()
PNG = cv2.imencode(".png", RED_IMAGE)[1].tobytes()
JPEG = make_jpeg_image(
    0, "a", np.random.default_rng(0).integers(0, 255, (64, 64, 3), np.uint8)
).data.tobytes()


@pytest.mark.parametrize(
    ("data", "cause"),
    [(FLOAT_TIFF, "float32"), (PNG[:11] + b"\1" + PNG[12:], "corrupt"), (JPEG[:2000], "corrupt")],
    ids=["float pixels", "short PNG header", "truncated JPEG"],
)
def test_invalid_compressed_image_is_rejected(data, cause):
    with pytest.raises(BadMessageError, match=cause):
        decode_image(make_message("sensor_msgs/CompressedImage", make_header(0, "a"), "", data))


def test_decoding_is_lossless_for_any_padding_and_channel_order(rng):
    rgb = rng.integers(0, 256, (*rng.integers(1, 40, 2), 3), np.uint8)
    for encoding, channel_order in (
        ("rgb8", [0, 1, 2]),
        ("bgr8", [2, 1, 0]),
        ("bgra8", [2, 1, 0, 0]),
    ):
        message = message_factories.make_image(
            rgb[..., channel_order].copy(), encoding, padding=rng.integers(9)
        )
        decoded, _ = decode_image(message)
        assert (decoded == rgb).all()
        assert not np.shares_memory(decoded, message.data)


def test_oversized_image_is_rejected_from_header():
    raw, compressed = (
        message_factories.make_image(RED_IMAGE, "rgb8"),
        make_jpeg_image(0, "a", RED_IMAGE),
    )
    raw.width = raw.height = 9000
    size_offset = compressed.data.tobytes().index(b"\xff\xc0") + 5
    compressed.data[size_offset : size_offset + 4] = list((9000).to_bytes(2, "big") * 2)
    for message in (raw, compressed):
        with pytest.raises(BadMessageError, match="9000 x 9000; limit"):
            decode_image(message)


@pytest.mark.parametrize("size", [(1920, 640), (1920, 480), (3840, 1920)])
def test_panorama_geometry_is_independent_of_size_and_crop(size):
    direction = np.array([0.6, -0.64, 0.48])
    image = np.zeros(size[::-1], np.uint8)
    cv2.circle(image, Panorama(*size).project_points(direction).astype(int).tolist(), 6, 255, -1)
    camera_image = decode_panorama_image(message_factories.make_image(image, "mono8"))
    centroid = np.argwhere(camera_image.rgb[..., 0] > 128).mean(axis=0)[::-1] + 0.5
    assert camera_image.camera.unproject_pixels(centroid) == pytest.approx(direction, abs=0.003)


def test_invalid_image_error_states_cause():
    corrupt, truncated = (
        make_jpeg_image(0, "a", RED_IMAGE),
        message_factories.make_image(RED_IMAGE, "rgb8"),
    )
    corrupt.data, truncated.data = corrupt.data[:40], truncated.data[:40]
    for message, cause in (
        (corrupt, "corrupt"),
        (truncated, "too short"),
        (message_factories.make_image(RED_IMAGE, "hsv"), "'hsv'"),
    ):
        with pytest.raises(BadMessageError, match=cause):
            decode_image(message)


@pytest.mark.parametrize(
    ("model", "distortion"), [("plumb_bob", (-0.3, 0.1, 0, 0, 0)), ("equidistant", (0,) * 4)]
)
def test_pinhole_image_is_undistorted(model, distortion):
    camera, x, y = Pinhole(400, 300, 300, 300, 200, 150), 0.5, 0.3
    radius = np.hypot(x, y)
    scale = (
        np.arctan(radius) / radius
        if model == "equidistant"
        else 1 - 0.3 * radius**2 + 0.1 * radius**4
    )
    image = np.zeros((300, 400), np.uint8)
    cv2.circle(image, (int(200 + 300 * x * scale), int(150 + 300 * y * scale)), 3, 255, -1)
    camera_info = message_factories.make_camera_info(camera, model=model, distortion=distortion)
    camera_image = decode_pinhole_image(
        message_factories.make_image(image, "mono8"), camera_info, rectified=False
    )
    centroid = np.argwhere(camera_image.rgb[..., 0] > 128).mean(axis=0)[::-1] + 0.5
    assert centroid == pytest.approx(
        camera_image.camera.project_points(np.array([1, -x, -y])), abs=1.2
    )


def test_missing_calibration_or_camera_info_is_rejected():
    camera_info = message_factories.make_camera_info(Pinhole(12, 8, 0, 0, 0, 0))
    with pytest.raises(BadMessageError, match="not calibrated"):
        decode_pinhole_image(
            message_factories.make_image(RED_IMAGE, "rgb8"), camera_info, rectified=False
        )
    with pytest.raises(BadMessageError, match="no CameraInfo"):
        decode_panorama_image(message_factories.make_image(RED_IMAGE, "rgb8"))
