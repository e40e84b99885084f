"""The format-independent representation of one bag file."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple


class SerializedMessage(NamedTuple):
    """A message as stored in a bag, before deserialization."""

    log_time_ns: int
    topic: str
    data: bytes


MessageReader = Callable[[Collection[str]], Iterator[SerializedMessage]]  # takes the topics to read


class Channel(NamedTuple):
    """The message type and serialization format of one topic."""

    message_type: str  # in ROS 2 form: package/msg/Type
    encoding: str  # cdr or ros1


@dataclass(frozen=True)
class BagFile:
    """The topics, message counts, log time range and reader of one file of a bag."""

    channels: dict[str, Channel]  # by topic
    message_counts: Counter[str]
    start_time_ns: int
    end_time_ns: int
    read_messages: MessageReader
    is_complete: bool = True


def scan_unindexed_file(
    channels: dict[str, Channel], read_all_messages: Callable[[], Iterator[SerializedMessage]]
) -> BagFile:
    """Build a BagFile for a file without an index by reading it once.

    `read_all_messages` must fill `channels` while iterating, and raise at the point of truncation.
    """
    message_counts: Counter[str] = Counter()
    time_range: list[int] = []
    is_complete = False
    with suppress(Exception):  # exception types vary by storage and compression library
        for message in read_all_messages():
            message_counts[message.topic] += 1
            time_range = [
                min((message.log_time_ns, *time_range)),
                max((message.log_time_ns, *time_range)),
            ]
        is_complete = True

    def read_messages(topics: Collection[str]) -> Iterator[SerializedMessage]:
        return (
            message
            for message in islice(read_all_messages(), message_counts.total())
            if message.topic in topics
        )

    start_time_ns, end_time_ns = time_range or (0, 0)
    return BagFile(channels, message_counts, start_time_ns, end_time_ns, read_messages, is_complete)
