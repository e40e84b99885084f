"""Reader for rosbag2 SQLite (`.db3`) files."""

import sqlite3
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import closing, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from xiao_hei_vln.sensors.storage.bag_file import (
    BagFile,
    Channel,
    SerializedMessage,
    scan_unindexed_file,
)
from xiao_hei_vln.sensors.storage.sqlite_recovery import recover_messages

_TOPICS_QUERY = "SELECT id, name, type, serialization_format FROM topics"
_STATISTICS_QUERY = (
    "SELECT topic_id, count(*), min(timestamp), max(timestamp) FROM messages GROUP BY 1"
)
_MESSAGES_QUERY = (
    "SELECT timestamp, topic_id, data FROM messages WHERE topic_id IN ({}) ORDER BY 1, id"
)


def open_file(path: Path) -> BagFile:
    """Open a `.db3` file with SQLite, or recover messages from its pages if it is damaged."""
    with _connect_read_only(path) as database:
        # Without this pragma, SQLite rejects a truncated file.
        database.execute("PRAGMA writable_schema=ON")
        rows = database.execute(_TOPICS_QUERY).fetchall()
        (page_size,) = database.execute("PRAGMA page_size").fetchone()
    topic_by_id = {topic_id: topic for topic_id, topic, *_ in rows}
    channels = {topic: Channel(message_type, encoding) for _, topic, message_type, encoding in rows}
    if path.stat().st_size % page_size == 0:  # SQLite would zero-fill a truncated page
        with suppress(sqlite3.DatabaseError):
            return _open_intact_database(path, channels, topic_by_id)
    return replace(
        scan_unindexed_file(channels, partial(recover_messages, path, page_size, topic_by_id)),
        is_complete=False,
    )


def _open_intact_database(
    path: Path, channels: dict[str, Channel], topic_by_id: dict[int, str]
) -> BagFile:
    with _connect_read_only(path) as database:
        statistics = database.execute(_STATISTICS_QUERY).fetchall()
    message_counts = sum(
        (Counter({topic_by_id[row[0]]: row[1]}) for row in statistics), Counter[str]()
    )
    log_times_ns = [log_time_ns for row in statistics for log_time_ns in row[2:]] or [0]
    return BagFile(
        channels,
        message_counts,
        min(log_times_ns),
        max(log_times_ns),
        partial(_read_messages, path, topic_by_id),
    )


def _connect_read_only(path: Path) -> closing[sqlite3.Connection]:
    # `immutable` creates no files next to the bag, but ignores the write-ahead log that a killed
    # recorder leaves.
    mode = "mode=ro" if path.with_name(f"{path.name}-wal").exists() else "immutable=1"
    return closing(sqlite3.connect(f"{path.absolute().as_uri()}?{mode}", uri=True))


def _read_messages(
    path: Path, topic_by_id: dict[int, str], topics: Collection[str]
) -> Iterator[SerializedMessage]:
    topic_ids = ",".join(
        str(topic_id) for topic_id, topic in topic_by_id.items() if topic in topics
    )
    with _connect_read_only(path) as database:
        for log_time_ns, topic_id, data in database.execute(_MESSAGES_QUERY.format(topic_ids)):
            yield SerializedMessage(log_time_ns, topic_by_id[topic_id], data)
