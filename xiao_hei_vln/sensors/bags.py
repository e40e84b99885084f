"""Reading of ROS 1 and ROS 2 bags without a ROS installation."""

import heapq
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from functools import cache, cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import zstandard
from rosbags.serde import SerdeError
from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from rosbags.typesys.store import Typestore

from xiao_hei_vln.config import Config
from xiao_hei_vln.errors import BadMessageError, UserError
from xiao_hei_vln.records import MAX_STAMP_NS, NS_PER_SECOND, CameraFrame, LidarScan
from xiao_hei_vln.sensors.faults import FaultLog
from xiao_hei_vln.sensors.image_topics import get_base_topic, get_encoding
from xiao_hei_vln.sensors.storage.bag_file import BagFile, SerializedMessage
from xiao_hei_vln.sensors.storage.file_discovery import (
    UnreadableFileError,
    check_single_recording,
    list_recording_files,
    open_bag_file,
    read_metadata,
)
from xiao_hei_vln.sensors.synchronizer import Synchronizer
from xiao_hei_vln.sensors.topics import (
    INPUT_TYPES,
    TopicRole,
    find_image_topics,
    get_topic_roles,
    resolve_topics,
)
from xiao_hei_vln.sensors.video import VIDEO_MESSAGE_DEFINITIONS

MAX_DECOMPRESSED_BYTES = 1 << 29  # per message
# The definitions of these types are stable, so those stored in the bag are not needed.
_SUPPORTED_TYPES = {"sensor_msgs/msg/Imu", *INPUT_TYPES}


class Bag:
    """A bag of one or more files, read as a single message stream. Create it with `open_bag`.

    Raises UserError if no file is readable. Compressed files are decompressed under
    `temp_directory`.
    """

    def __init__(self, path: Path, temp_directory: Path) -> None:
        self.path = path
        self._files: dict[str, BagFile] = {}
        self._damage_reports: list[str] = []
        directory = path.parent if path.name == "metadata.yaml" else path
        if directory.is_dir():
            file_paths, self._expected_message_count = read_metadata(directory)
            self._open_files(list_recording_files(directory, file_paths), temp_directory)
            self._static_tf_files = []
        else:
            self._expected_message_count = 0
            self._open_files([path], temp_directory)
            self._static_tf_files = _open_static_tf_files(path, temp_directory)

        bag_files = self._files.values()
        self._channels = {
            topic: channel
            for bag_file in self._static_tf_files
            for topic, channel in bag_file.channels.items()
            if _is_static_tf_topic(topic)
        }
        self._channels |= {
            topic: channel for bag_file in bag_files for topic, channel in bag_file.channels.items()
        }
        self.topic_types = {
            topic: channel.message_type for topic, channel in self._channels.items()
        }
        self.message_counts = sum(
            (bag_file.message_counts for bag_file in bag_files), Counter[str]()
        )
        self.start_time_ns = min(
            (bag_file.start_time_ns for bag_file in bag_files if bag_file.message_counts.total()),
            default=0,
        )
        self.duration_ns = max(
            0, *(bag_file.end_time_ns - self.start_time_ns for bag_file in bag_files)
        )

    @cached_property
    def encodings(self) -> dict[str, str]:
        """The pixel encoding of the first message on each image topic."""
        encodings = {}
        for topic in find_image_topics(self.topic_types):
            for _, message, _ in self.read_messages([topic], FaultLog(quiet=True)):
                encodings[topic] = get_encoding(message) if message else ""
                break
        return encodings

    def resolve_topics(self, config: Config) -> Config:
        """Return `config` with its default topics replaced by this bag's. Raises UserError."""
        config = resolve_topics(config, self.topic_types, self.encodings)
        base_topics = set(map(get_base_topic, self.topic_types))
        for topic in config.topics.clock_offsets_ns:
            if get_base_topic(topic) not in base_topics:
                raise UserError(
                    f"topics.clock_offsets names {topic}, which the bag does not have; "
                    f"its inputs are {', '.join(get_topic_roles(config))}"
                )
        return config

    def read_messages(
        self, topics: Collection[str], faults: FaultLog
    ) -> Iterator[tuple[str, Any, int]]:
        """Yield (topic, message, log time in ns) for `topics`, ordered by log time.

        The message is None if its type is unsupported. Corrupt and lost messages are counted in
        `faults`.
        """
        streams = [
            self._read_file(source_name, bag_file, topics, faults)
            for source_name, bag_file in self._files.items()
        ]
        static_topics = list(filter(_is_static_tf_topic, topics))
        static_streams = [
            self._read_file("the first file", bag_file, static_topics, faults)
            for bag_file in self._static_tf_files
        ]
        for log_time_ns, topic, data in heapq.merge(
            *static_streams, *streams, key=lambda serialized: serialized.log_time_ns
        ):
            if topic in topics:
                try:
                    yield (
                        topic,
                        self._deserialize_message(topic, data),
                        max(log_time_ns, self.start_time_ns),
                    )
                except BadMessageError as error:
                    faults.record_drop(topic, error)
        if self._damage_reports:  # logged last, so that later output does not scroll it out of view
            self._record_lost_messages(faults)

    def _open_files(self, file_paths: list[Path], temp_directory: Path) -> None:
        if not file_paths:
            raise UserError(
                f"{self.path} contains no metadata.yaml and no .mcap, .db3 or .bag file"
            )
        for file_path in file_paths:
            try:
                bag_file = self._files[file_path.name] = open_bag_file(file_path, temp_directory)
            except UnreadableFileError as error:
                self._damage_reports.append(f"{file_path.name} cannot be read ({error})")
                continue
            if any(
                _is_copy(bag_file, other) for other in self._files.values() if other is not bag_file
            ):
                del self._files[file_path.name]
            elif not bag_file.is_complete:
                self._damage_reports.append(
                    f"{file_path.name} is truncated at {file_path.stat().st_size:,} bytes"
                )
        if not self._files:
            raise UserError(f"cannot open {self.path} as a bag: {self._damage_reports[0]}")
        check_single_recording(self.path, self._files)

    def _read_file(
        self, source_name: str, bag_file: BagFile, topics: Collection[str], faults: FaultLog
    ) -> Iterator[SerializedMessage]:
        selected_topics = {topic for topic in topics if topic in bag_file.channels}
        remaining_count = sum(bag_file.message_counts[topic] for topic in selected_topics)
        # This placeholder makes heapq.merge defer opening the file until its start time.
        yield SerializedMessage(bag_file.start_time_ns, "", b"")
        try:
            for serialized in bag_file.read_messages(selected_topics) if selected_topics else ():
                remaining_count -= 1
                yield serialized
        except Exception as error:  # exception types vary by storage and compression library
            detail = f"the last {remaining_count} messages cannot be read ({error})"
            faults.record_drop(
                source_name, BadMessageError("damaged file", detail), remaining_count
            )

    def _deserialize_message(self, topic: str, data: bytes) -> Any:
        message_type, encoding = self._channels[topic]
        typestore = _load_typestore(encoding)
        if message_type not in _SUPPORTED_TYPES or message_type not in typestore.types:
            return None
        try:
            if encoding == "ros1":
                return typestore.deserialize_ros1(data, message_type)
            if data[:4] == zstandard.FRAME_HEADER:
                data = zstandard.ZstdDecompressor().stream_reader(data).read(MAX_DECOMPRESSED_BYTES)
            return typestore.deserialize_cdr(data, message_type)
        except (SerdeError, AssertionError, zstandard.ZstdError) as error:
            raise BadMessageError("corrupt message", str(error)) from error

    def _record_lost_messages(self, faults: FaultLog) -> None:
        recovered_count = self.message_counts.total()
        details = [
            *self._damage_reports,
            f"{recovered_count} messages over {self.duration_ns / NS_PER_SECOND:.1f} s are intact",
        ]
        if self._expected_message_count:
            lost_count, cause = max(self._expected_message_count - recovered_count, 0), "cut short"
            details.append(
                f"{lost_count} of the {self._expected_message_count} messages "
                "listed in metadata.yaml are lost"
            )
        else:
            lost_count, cause = 1, "cut short, with an unknown number more"
        faults.record_drop(self.path.name, BadMessageError(cause, "; ".join(details)), lost_count)


def _is_copy(a: BagFile, b: BagFile) -> bool:
    return (a.start_time_ns, a.end_time_ns, a.message_counts) == (
        b.start_time_ns,
        b.end_time_ns,
        b.message_counts,
    )


def _is_static_tf_topic(topic: str) -> bool:
    return topic.endswith("tf_static")


def _open_static_tf_files(path: Path, temp_directory: Path) -> list[BagFile]:
    """Return the first file of the split bag if `path` is a later file of it, else an empty list.

    Static transforms are published once, so only the first file contains them.
    """
    file_paths = read_metadata(path.parent).files
    if path in file_paths[1:]:
        with suppress(UnreadableFileError):
            return [open_bag_file(file_paths[0], temp_directory)]
    return []


@cache
def _load_typestore(encoding: str) -> Typestore:
    if encoding != "ros1":
        typestore = get_typestore(Stores.ROS2_HUMBLE)
        for message_type, definition in VIDEO_MESSAGE_DEFINITIONS.items():
            typestore.register(get_types_from_msg(definition, message_type))
        return typestore
    typestore = get_typestore(Stores.ROS1_NOETIC)
    for message_type in TopicRole.TF.message_types:
        typestore.register(
            get_types_from_msg("geometry_msgs/TransformStamped[] transforms", message_type)
        )
    return typestore


@contextmanager
def open_bag(path: Path) -> Iterator[Bag]:
    """Open a rosbag2 directory, a single `.mcap` or `.db3` file, or a ROS 1 `.bag`.

    Raises UserError if `path` does not exist or contains no readable bag file.
    """
    if not path.exists():
        raise UserError(f"no such bag: {path}")
    with TemporaryDirectory() as temp_directory:
        yield Bag(path, Path(temp_directory))


def read_posed_records(path: Path, config: Config) -> Iterator[LidarScan | CameraFrame]:
    """Yield the lidar scans and camera frames of the bag at `path`, each with its map pose."""
    with open_bag(path) as bag:
        config, faults = bag.resolve_topics(config), FaultLog()
        synchronizer = Synchronizer(config, faults)
        for topic, message, log_time_ns in bag.read_messages(get_topic_roles(config), faults):
            synchronizer.add_message(topic, message, log_time_ns)
            yield from synchronizer.pop_ready_records(log_time_ns)
        yield from synchronizer.pop_ready_records(MAX_STAMP_NS)
