"""Reader for MCAP files with the ROS 2 or ROS 1 profile."""

import io
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

from mcap import records
from mcap.reader import SeekingReader
from mcap.stream_reader import StreamReader
from rosbags.typesys.msg import normalize_msgtype

from xiao_hei_vln.sensors.storage.bag_file import (
    BagFile,
    Channel,
    SerializedMessage,
    scan_unindexed_file,
)


def open_file(path: Path) -> BagFile:
    """Open an MCAP file from its summary, or by a sequential scan if the summary is incomplete."""
    with path.open("rb") as file:
        reader, summary = SeekingReader(file, record_size_limit=path.stat().st_size), None
        with suppress(Exception):  # the summary is written last, so a truncated file has none
            summary = reader.get_summary()
    if not (
        summary
        and summary.statistics
        and summary.chunk_indexes
        and summary.channels
        and all(channel.schema_id in (0, *summary.schemas) for channel in summary.channels.values())
    ):
        discovered_channels: dict[str, Channel] = {}
        return scan_unindexed_file(
            discovered_channels, partial(_read_sequentially, path, discovered_channels)
        )

    channels, statistics = {}, summary.statistics
    message_counts: Counter[str] = Counter()
    for channel in summary.channels.values():
        channels[channel.topic] = _convert_channel(channel, summary.schemas)
        message_counts[channel.topic] += statistics.channel_message_counts.get(channel.id, 0)
    start_time_ns, end_time_ns = statistics.message_start_time, statistics.message_end_time
    return BagFile(
        channels, message_counts, start_time_ns, end_time_ns, partial(_read_indexed, path)
    )


def _convert_channel(channel: records.Channel, schemas: dict[int, records.Schema]) -> Channel:
    message_type = schemas[channel.schema_id].name if channel.schema_id else ""
    is_ros1 = channel.message_encoding == "ros1"
    return Channel(
        normalize_msgtype(message_type) if is_ros1 else message_type, channel.message_encoding
    )


def _read_indexed(path: Path, topics: Collection[str]) -> Iterator[SerializedMessage]:
    with path.open("rb") as file:
        for _, channel, message in SeekingReader(file, validate_crcs=True).iter_messages(topics):
            yield SerializedMessage(message.log_time, channel.topic, message.data)


class _ExactReader(io.BufferedReader):
    """Raises EOFError on a short read, which the mcap library would accept as a full message."""

    def read(self, size: int | None = -1, /) -> bytes:
        """Return exactly `size` bytes, or raise EOFError."""
        if len(data := super().read(size)) != size:
            raise EOFError
        return data


def _read_sequentially(path: Path, channels: dict[str, Channel]) -> Iterator[SerializedMessage]:
    schemas, topic_by_id = {}, {}
    with _ExactReader(io.FileIO(path)) as file:
        reader = StreamReader(file, validate_crcs=True, record_size_limit=path.stat().st_size)
        for record in reader.records:
            if isinstance(record, records.Schema):
                schemas[record.id] = record
            elif isinstance(record, records.Channel):
                topic_by_id[record.id], channels[record.topic] = (
                    record.topic,
                    _convert_channel(record, schemas),
                )
            elif isinstance(record, records.Message):
                yield SerializedMessage(
                    record.log_time, topic_by_id[record.channel_id], record.data
                )
