"""Point times, cloud layouts, video and images that are not panoramas."""

from types import SimpleNamespace

import av
import cv2
import numpy as np
import pytest

from benchmark.messages import make_header, make_message, make_point_cloud
from support import rig_variants as rig
from support.message_factories import make_image
from support.rig_variants import (
    make_images,
    make_rig,
    make_tf,
    pose_rig,
)
from xiao_hei_vln.errors import BadMessageError
from xiao_hei_vln.geometry.transforms import (
    create_pose,
    invert_transform,
    transform_points,
)
from xiao_hei_vln.sensors.images import decode_image
from xiao_hei_vln.sensors.panorama_check import PanoramaCheck
from xiao_hei_vln.sensors.point_clouds import decode_cloud
from xiao_hei_vln.sensors.video import COMPRESSED_VIDEO_TYPE, FFMPEG_PACKET_TYPE


@pytest.mark.parametrize(
    ("name", "datatype", "convert"),
    [
        ("t", 6, lambda offsets, stamp: (offsets * 1e9).astype("<u4")),
        ("time", 7, lambda offsets, stamp: offsets.astype("<f4")),
        ("timestamp", 8, lambda offsets, stamp: offsets + stamp / 1e9),
        ("timestamp", 8, lambda offsets, stamp: offsets * 1e9 + stamp),
    ],
)
def test_sweep_with_point_times_is_deskewed(name, datatype, convert):
    def get_pose(time):
        return create_pose((time, 0, 0), yaw=time)

    offsets, stamp = np.linspace(0, 0.1, 50), rig.to_stamp(0.5)
    world_points = np.column_stack([np.full(50, 5), np.linspace(-2, 2, 50), np.ones(50)])
    times = convert(offsets, stamp)
    rows = np.zeros(50, [("xyz", "<f4", 3), ("time", times.dtype)])
    rows["time"], rows["xyz"] = (
        times,
        [
            transform_points(invert_transform(get_pose(0.5 + offset)), point)
            for offset, point in zip(offsets, world_points, strict=True)
        ],
    )
    cloud = make_point_cloud(stamp, "base", world_points)
    cloud.fields[3] = make_message("sensor_msgs/PointField", name, 12, datatype, 1)
    cloud.point_step, cloud.data = rows.itemsize, rows.view(np.uint8)
    records = make_rig(poses=make_tf("map", "base", get_pose), scans=[("/points", cloud, stamp)])
    (scan,) = pose_rig(records).scans
    np.testing.assert_allclose(scan.points, world_points, atol=0.002)


def test_wrong_row_step_is_ignored_and_wrong_byte_order_is_an_error(rng):
    points = rng.normal(size=(100, 3))
    cloud = make_point_cloud(0, "lidar", points)
    cloud.height = cloud.width = 10
    np.testing.assert_allclose(decode_cloud(cloud), points, atol=1e-6)
    cloud.is_bigendian = True
    with pytest.raises(BadMessageError, match="is_bigendian"):
        decode_cloud(cloud)


@pytest.mark.parametrize(("encoding", "chroma"), [("nv12", (90, 240)), ("nv21", (240, 90))])
def test_semiplanar_red_stays_red(encoding, chroma):
    planes = np.array([[81] * 8] * 4 + [chroma * 4] * 2, np.uint8)
    message = make_image(planes, encoding, padding=4)
    message.height = 4
    assert decode_image(message)[0] == pytest.approx(np.tile((255, 0, 0), (4, 8, 1)), abs=3)


def make_video_message(type_name, header, codec_name, data):
    fields = {
        "sensor_msgs/msg/CompressedImage": {"header": header, "format": codec_name},
        FFMPEG_PACKET_TYPE: {"header": header, "encoding": f"{codec_name}_nvenc", "pts": 0},
        COMPRESSED_VIDEO_TYPE: {
            "timestamp": header.stamp,
            "frame_id": header.frame_id,
            "format": codec_name,
        },
    }
    return SimpleNamespace(__msgtype__=type_name, data=data, **fields[type_name])


@pytest.mark.parametrize(
    ("encoder_name", "format_name", "type_name"),
    [
        ("libx264", "h264", "sensor_msgs/msg/CompressedImage"),
        ("libx265", "hevc", FFMPEG_PACKET_TYPE),
        ("libx265", "h265", COMPRESSED_VIDEO_TYPE),
    ],
)
def test_video_topic_gives_each_frame_at_its_own_stamp(encoder_name, format_name, type_name):
    encoder = av.CodecContext.create(encoder_name, "w")
    encoder.width, encoder.height, encoder.pix_fmt = rig.CAMERA.width, rig.CAMERA.height, "yuv420p"
    encoder.options = {"tune": "zerolatency", "preset": "ultrafast", "crf": "10"}
    records = [record for record in make_images() if record[0].endswith("camera_info")]
    for time in rig.SENSOR_TIMES:
        (packet,) = encoder.encode(av.VideoFrame.from_ndarray(rig.render_sensors(time)[0], "rgb24"))
        header, data = (
            make_header(rig.to_stamp(time), "lens"),
            np.frombuffer(bytes(packet), np.uint8),
        )
        message = make_video_message(type_name, header, format_name, data)
        records.append(("/front/image_raw/compressed", message, rig.to_stamp(time)))
    frames = pose_rig(make_rig(images=records)).frames
    assert [frame.stamp for frame in frames] == list(map(rig.to_stamp, rig.SENSOR_TIMES))
    for time, frame in zip(rig.SENSOR_TIMES, frames, strict=True):
        assert cv2.absdiff(frame.decode_image().rgb, rig.render_sensors(time)[0]).mean() < 3


def test_images_that_are_not_panoramas_are_refused_by_name():
    rgb = rig.render_sensors(2.5)[0]
    circle = cv2.circle(np.zeros((120, 120), np.uint8), (60, 60), 60, 1, -1)[..., None]
    for expected_text, image in {
        "side-by-side stereo": np.hstack([rgb[:, :-4], rgb[:, 4:]]),
        "dual fisheye": np.hstack([rgb[:, :120] * circle, rgb[::-1, 40:] * circle]),
        "edges do not join": np.tile(
            np.minimum(2 * np.arange(240), 200).astype("u1")[:, None], (60, 1, 3)
        ),
    }.items():
        with pytest.raises(BadMessageError, match=expected_text):
            PanoramaCheck().check_image(image)
