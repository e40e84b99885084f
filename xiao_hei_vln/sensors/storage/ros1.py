"""Reader for ROS 1 `.bag` files, and the `.bag.active` files that a killed recorder leaves."""

import io
from collections import Counter
from collections.abc import Collection, Iterator
from functools import partial
from pathlib import Path
from typing import BinaryIO

from rosbags.rosbag1 import Reader, ReaderError
from rosbags.rosbag1.reader import Header, RecordType, decompressors, read_bytes, read_uint32
from rosbags.typesys.msg import normalize_msgtype

from xiao_hei_vln.sensors.storage.bag_file import (
    BagFile,
    Channel,
    SerializedMessage,
    scan_unindexed_file,
)

_MAGIC = b"#ROSBAG V2.0\n"


def open_file(path: Path) -> BagFile:
    """Open a ROS 1 bag from its index, or by a sequential scan if it has none.

    Raises ReaderError if the file is not a version 2.0 bag.
    """
    try:
        with Reader(path) as reader:
            channels = {
                connection.topic: Channel(connection.msgtype, "ros1")
                for connection in reader.connections
            }
            message_counts = Counter(
                {topic: info.msgcount for topic, info in reader.topics.items()}
            )
            return BagFile(
                channels,
                message_counts,
                reader.start_time,
                reader.end_time,
                partial(_read_indexed, path),
            )
    except ReaderError:  # the index is written last
        with path.open("rb") as file:
            if file.read(len(_MAGIC)) != _MAGIC:
                raise
    discovered_channels: dict[str, Channel] = {}
    return scan_unindexed_file(
        discovered_channels, partial(_read_sequentially, path, discovered_channels)
    )


def _read_indexed(path: Path, topics: Collection[str]) -> Iterator[SerializedMessage]:
    with Reader(path) as reader:
        connections = [
            connection for connection in reader.connections if connection.topic in topics
        ]
        for connection, log_time_ns, data in reader.messages(connections):
            yield SerializedMessage(log_time_ns, connection.topic, data)


def _read_sequentially(path: Path, channels: dict[str, Channel]) -> Iterator[SerializedMessage]:
    topic_by_id = {}
    with path.open("rb") as file:
        file.seek(len(_MAGIC))
        for header, data in _read_records(file, path.stat().st_size):
            if header.get_uint8("op") == RecordType.CONNECTION:
                topic = topic_by_id[header.get_uint32("conn")] = header.get_string("topic")
                # The data is a header without its 4-byte length prefix.
                connection_header = Header.read(io.BytesIO(len(data).to_bytes(4, "little") + data))
                channels[topic] = Channel(
                    normalize_msgtype(connection_header.get_string("type")), "ros1"
                )
            elif header.get_uint8("op") == RecordType.MSGDATA:
                yield SerializedMessage(
                    header.get_time("time"), topic_by_id[header.get_uint32("conn")], data
                )
    raise EOFError(f"{path.name} has no index")


def _read_records(file: BinaryIO, end_offset: int) -> Iterator[tuple[Header, bytes]]:
    while file.tell() < end_offset:
        header, data_size = Header.read(file), read_uint32(file)
        if header.get_uint8("op") != RecordType.CHUNK:
            yield header, read_bytes(file, data_size)
        elif (compression := header.get_string("compression")) != "none":
            chunk = decompressors[compression](read_bytes(file, data_size))
            yield from _read_records(io.BytesIO(chunk), len(chunk))
        # An uncompressed chunk's records follow inline, so an unfinished chunk is read too.
