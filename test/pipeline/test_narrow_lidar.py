"""A 16-beam lidar with a 30-degree vertical field of view, on a low robot in a small room."""

import numpy as np
import pytest

from benchmark.messages import make_point_cloud
from support import block_scene
from xiao_hei_vln.records import NS_PER_SECOND


def make_vlp16_beams():
    azimuth, elevation = np.radians(np.meshgrid(np.arange(0, 360, 0.8), np.arange(-15, 16, 2)))
    horizontal = np.cos(elevation)
    beams = [horizontal * np.cos(azimuth), horizontal * np.sin(azimuth), np.sin(elevation)]
    return np.stack(beams, axis=-1).reshape(-1, 3)


def test_walls_below_furniture_height_enclose_a_room(tmp_path):
    beams, records, lidar_height = make_vlp16_beams(), [], 0.35
    for topic, message, receive_time in block_scene.record_messages(scans_in_sensor_frame=True):
        if topic == "/registered_scan":
            stamp = receive_time - 1000
            time = (stamp - block_scene.START_STAMP) / NS_PER_SECOND
            pose = block_scene.TRAJECTORY.interpolate_pose(time)
            offset = np.array([0, 0, lidar_height - pose[2, 3]])
            pose[2, 3] = lidar_height
            points = beams * block_scene.get_renderer().measure_ranges(pose, beams)[:, None]
            message = make_point_cloud(stamp, "sensor", points + offset)
        records.append((topic, message, receive_time))
    graph = block_scene.replay_bag(block_scene.write_bag(tmp_path / "bag", records)).snapshot.graph
    (room,) = graph.rooms
    assert sorted(room.size[:2]) == pytest.approx(sorted(block_scene.ROOM_SIZE[:2]), abs=0.3)
    (cabinet,) = (item for item in graph.objects if item.label == "cabinet")
    assert cabinet.center == pytest.approx(block_scene.BLOCKS["cabinet"][0].center, abs=0.12)
