import re
import shutil
import sqlite3
from contextlib import closing

import mcap.writer
import numpy as np
import pytest
import yaml
import zstandard
from rosbags import rosbag1, rosbag2
from rosbags.convert.converter import convert

from benchmark.messages import TYPESTORE, make_point_cloud, write_bag
from support import message_factories
from xiao_hei_vln.config import Config
from xiao_hei_vln.errors import UserError
from xiao_hei_vln.sensors.bags import open_bag, read_posed_records
from xiao_hei_vln.sensors.faults import FaultLog

CLOUD_TYPE = "sensor_msgs/msg/PointCloud2"
# Incompressible payloads, from a few bytes to many SQLite pages in size.
CLOUD_MESSAGES = [
    make_point_cloud(
        index + 1,
        "lidar",
        np.random.default_rng(index).normal(size=(index % 7 * 500 + index % 5, 3)),
    )
    for index in range(200)
]
ALL_MESSAGES = [(index + 1, message.data.tobytes()) for index, message in enumerate(CLOUD_MESSAGES)]


def write_ros2_bag(directory, storage, compression_mode=None, message_slice=slice(None)):
    writer = rosbag2.Writer(directory, version=9, storage_plugin=rosbag2.StoragePlugin[storage])
    if compression_mode:
        writer.set_compression(
            rosbag2.CompressionMode[compression_mode], rosbag2.CompressionFormat.ZSTD
        )
    with writer:
        connection = writer.add_connection("/points", CLOUD_TYPE, typestore=TYPESTORE)
        for message in CLOUD_MESSAGES[message_slice]:
            data = TYPESTORE.serialize_cdr(message, CLOUD_TYPE)
            writer.write(connection, message.header.stamp.nanosec, data)
    return next(path for path in directory.iterdir() if path.name != "metadata.yaml")


def serialize_ros1(message):
    return b"\0" * 4 + bytes(
        TYPESTORE.serialize_ros1(message, CLOUD_TYPE)
    )  # ROS 1 headers start with a 4-byte `seq` field.


def write_ros1_bag(directory, compression=None):
    directory.mkdir()
    writer = rosbag1.Writer(directory / "a.bag")
    if compression:
        writer.set_compression(writer.CompressionFormat[compression])
    with writer:
        connection = writer.add_connection("/points", CLOUD_TYPE, typestore=TYPESTORE)
        for message in CLOUD_MESSAGES:
            writer.write(connection, message.header.stamp.nanosec, serialize_ros1(message))
    return directory / "a.bag"


def write_ros1_mcap(directory, **options):
    directory.mkdir()
    with (directory / "a.mcap").open("wb") as file:
        writer = mcap.writer.Writer(file, **options)
        writer.start("ros1")
        schema = writer.register_schema("sensor_msgs/PointCloud2", "ros1msg", b"")
        channel = writer.register_channel("/points", "ros1", schema)
        for message in CLOUD_MESSAGES:
            writer.add_message(channel, message.header.stamp.nanosec, serialize_ros1(message), 0)
        writer.finish()
    return directory / "a.mcap"


def write_humble_bag(directory):
    with closing(sqlite3.connect(file := write_ros2_bag(directory, "SQLITE3"))) as database:
        database.executescript("DROP TABLE message_definitions; UPDATE schema SET schema_version=3")
    return file


WRITER_BY_FORMAT = {
    "mcap": lambda directory: write_ros2_bag(directory, "MCAP"),
    "mcap, zstd chunks": lambda directory: write_ros2_bag(directory, "MCAP", "STORAGE"),
    "mcap, zstd file": lambda directory: write_ros2_bag(directory, "MCAP", "FILE"),
    "mcap, ROS 1": write_ros1_mcap,
    "mcap, no chunks": lambda directory: write_ros1_mcap(directory, use_chunking=False),
    "sqlite": lambda directory: write_ros2_bag(directory, "SQLITE3"),
    "sqlite, zstd file": lambda directory: write_ros2_bag(directory, "SQLITE3", "FILE"),
    "sqlite, zstd messages": lambda directory: write_ros2_bag(directory, "SQLITE3", "MESSAGE"),
    "sqlite, Humble": write_humble_bag,
    "ROS 1": write_ros1_bag,
    "ROS 1, lz4": lambda directory: write_ros1_bag(directory, "LZ4"),
}


def read_bag(path):
    """Return the (log time, point data) pairs on /points, and the FaultLog of the read."""
    with open_bag(path) as bag:
        messages = bag.read_messages(["/points"], faults := FaultLog())
        return [
            (log_time_ns, message.data.tobytes()) for _, message, log_time_ns in messages
        ], faults


def truncate_file(file, size, padding=b""):
    file.write_bytes(file.read_bytes()[:size] + padding)


@pytest.mark.parametrize("name", WRITER_BY_FORMAT)
def test_every_format_yields_all_intact_messages_before_and_after_truncation(tmp_path, name):
    file = WRITER_BY_FORMAT[name](tmp_path / "bag")
    for path in (file, file.parent):
        messages, faults = read_bag(path)
        assert (messages, faults.get_drop_counts()) == (ALL_MESSAGES, {})

    size = file.stat().st_size
    for fraction in (0.9999, *sorted(np.random.default_rng(0).uniform(0.45, 0.99, 4))[::-1]):
        truncate_file(file, int(size * fraction))
        messages, faults = read_bag(file)
        assert messages == [ALL_MESSAGES[log_time_ns - 1] for log_time_ns in sorted(dict(messages))]
        # One chunk holds 20% of the messages.
        assert fraction - 0.25 < len(messages) / len(ALL_MESSAGES) < fraction + 0.03
        if messages != ALL_MESSAGES:
            assert (
                f"{len(messages)} messages over 0.0 s are intact" in faults.get_most_common_drop()
            )
    assert set(file.parent.iterdir()) <= {file, file.parent / "metadata.yaml"}


@pytest.mark.parametrize("storage", ["MCAP", "SQLITE3"])
def test_lost_messages_are_counted_from_metadata(tmp_path, storage):
    file = write_ros2_bag(tmp_path / "bag", storage)
    # A power failure often leaves trailing zeros.
    truncate_file(file, 3_000_000, padding=bytes(50_000))
    messages, faults = read_bag(file.parent)
    assert 80 < len(messages) < 130
    assert messages == ALL_MESSAGES[: len(messages)]
    assert sum(faults.get_drop_counts().values()) == len(ALL_MESSAGES) - len(messages)
    assert re.search(
        r"\d+ of the 200 messages listed in metadata.yaml are lost", faults.get_most_common_drop()
    )

    (file.parent / "metadata.yaml").write_text("")
    assert read_bag(file.parent)[0] == messages


def test_messages_in_sqlite_write_ahead_log_are_read(tmp_path):
    with closing(sqlite3.connect(file := write_ros2_bag(tmp_path / "bag", "SQLITE3"))) as database:
        database.executescript(
            "PRAGMA journal_mode=WAL; INSERT INTO messages (topic_id, timestamp, data) "
            "SELECT topic_id, 999, data FROM messages LIMIT 1"
        )
        copied_bag = shutil.copytree(file.parent, tmp_path / "left #1?")
    assert read_bag(copied_bag)[0] == [*ALL_MESSAGES, (999, ALL_MESSAGES[0][1])]


def test_corrupt_chunk_and_corrupt_message_are_counted(tmp_path):
    file = write_ros2_bag(tmp_path / "bag", "MCAP", "STORAGE")
    data = bytearray(file.read_bytes())
    offset = data.index(zstandard.FRAME_HEADER, len(data) // 2)
    data[offset : offset + 4] = bytes(4)
    file.write_bytes(data)
    messages, faults = read_bag(file)
    assert faults.get_drop_counts() == {"bag.mcap: damaged file": len(ALL_MESSAGES) - len(messages)}

    with closing(
        sqlite3.connect(file := write_ros2_bag(tmp_path / "other", "SQLITE3"))
    ) as database:
        database.executescript("UPDATE messages SET data = substr(data, 1, 40) WHERE id = 1")
    messages, faults = read_bag(file)
    assert (messages, faults.get_drop_counts()) == (
        ALL_MESSAGES[1:],
        {"/points: corrupt message": 1},
    )


def test_message_decompression_stops_at_size_limit(tmp_path, monkeypatch):
    monkeypatch.setattr("xiao_hei_vln.sensors.bags.MAX_DECOMPRESSED_BYTES", 1000)
    messages, faults = read_bag(write_ros2_bag(tmp_path / "bag", "SQLITE3", "MESSAGE"))
    assert messages == [entry for entry in ALL_MESSAGES if len(entry[1]) < 1000]
    assert sum(faults.get_drop_counts().values()) == len(ALL_MESSAGES) - len(messages)


def create_split_bag(directory, files, message_count):
    """Move `files` into `directory` as one split bag with metadata; return their new paths."""
    directory.mkdir()
    names = [f"bag_{index}{file.suffix}" for index, file in enumerate(files)]
    metadata = {"relative_file_paths": names, "message_count": message_count}
    (directory / "metadata.yaml").write_text(yaml.dump({"rosbag2_bagfile_information": metadata}))
    return [file.rename(directory / name) for file, name in zip(files, names, strict=True)]


def test_split_bag_is_read_despite_missing_metadata_or_files(tmp_path):
    source_files = [
        write_ros2_bag(tmp_path / f"{index}", "MCAP", message_slice=slice(index, index + 10))
        for index in range(0, 200, 10)
    ]
    files = create_split_bag(tmp_path / "bag", source_files, len(CLOUD_MESSAGES))
    assert read_bag(tmp_path / "bag" / "metadata.yaml")[0] == ALL_MESSAGES
    files[-1].write_bytes(b"")
    files[0].unlink()
    messages, faults = read_bag(tmp_path / "bag")
    assert (messages, faults.get_drop_counts()) == (ALL_MESSAGES[10:-10], {"bag: cut short": 20})
    (tmp_path / "bag" / "metadata.yaml").unlink()
    assert read_bag(tmp_path / "bag")[0] == ALL_MESSAGES[10:-10]


def test_later_split_file_includes_static_transforms_of_first_file(tmp_path):
    static_transform = message_factories.make_tf_message(0, ("base", "lidar", np.eye(4)))
    first_file = write_bag(
        tmp_path / "a", [("/tf_static", static_transform, 1), ("/points", CLOUD_MESSAGES[0], 2)]
    )
    second_file = write_bag(tmp_path / "b", [("/points", CLOUD_MESSAGES[1], 9)])
    with open_bag(create_split_bag(tmp_path / "bag", [first_file, second_file], 3)[1]) as bag:
        topic_times = [
            (topic, log_time_ns)
            for topic, _, log_time_ns in bag.read_messages(bag.topic_types, FaultLog())
        ]
    assert topic_times == [("/tf_static", 9), ("/points", 9)]


def summarize_records(path):
    return [(type(record), record.stamp) for record in read_posed_records(path, Config())]


@pytest.mark.parametrize("name", ["one.bag", "sqlite"])
def test_converted_bag_yields_identical_records(block_bag, tmp_path, name):
    convert([block_bag], tmp_path / name, "sqlite3", 8, None, "file", None, None, [], [], [], [])
    assert summarize_records(tmp_path / name) == summarize_records(block_bag)


def test_ros1_bag_tf_messages_are_deserialized(tmp_path):
    ros2_path = write_bag(
        tmp_path / "a",
        [("/tf", message_factories.make_tf_message(5, ("map", "base", np.eye(4))), 5)],
    ).parent
    convert([ros2_path], tmp_path / "a.bag", "sqlite3", 8, None, "file", None, None, [], [], [], [])
    with open_bag(tmp_path / "a.bag") as bag:
        ((_, message, _),) = bag.read_messages(["/tf"], FaultLog())
    assert message.transforms[0].child_frame_id == "base"


def test_single_file_and_directory_without_metadata_are_readable(block_bag, tmp_path):
    file = shutil.copy(next(block_bag.glob("*.mcap")), tmp_path / "a.mcap")
    assert (
        summarize_records(tmp_path) == summarize_records(file) == summarize_records(block_bag) != []
    )


def test_invalid_bag_raises_user_error(tmp_path):
    with pytest.raises(UserError, match="contains no metadata"):
        summarize_records(tmp_path)
    (tmp_path / "a.mcap").write_text("hello")
    with pytest.raises(UserError, match="cannot open"):
        summarize_records(tmp_path / "a.mcap")


def test_unlisted_file_is_read_and_copy_is_read_once(tmp_path):
    source_files = [
        write_ros2_bag(tmp_path / f"{index}", "SQLITE3", message_slice=slice(index, index + 100))
        for index in (0, 100)
    ]
    (first_file,) = create_split_bag(tmp_path / "bag", source_files[:1], 100)
    source_files[1].rename(tmp_path / "bag" / "bag_1.db3")
    shutil.copy(first_file, tmp_path / "bag" / "bag_0 (copy).db3")
    assert read_bag(tmp_path / "bag")[0] == ALL_MESSAGES


def test_two_recordings_in_one_directory_raise_error_with_both_names(tmp_path):
    for name, start_time_ns in (("monday", 1), ("tuesday", 86_400 * 10**9)):
        file = write_bag(tmp_path / name, [("/points", CLOUD_MESSAGES[1], start_time_ns)])
        file.rename(tmp_path / file.name)
    with pytest.raises(UserError, match=r"monday.mcap and tuesday.mcap"):
        read_bag(tmp_path)


def test_mcap_whose_summary_has_no_schemas_is_read(tmp_path):
    assert read_bag(write_ros1_mcap(tmp_path / "bag", repeat_schemas=False))[0] == ALL_MESSAGES
