"""Classification of image topics as cameras or depth cameras, and their related topic names."""

import posixpath
import re
from collections.abc import Collection, Mapping
from typing import Any, Literal

# The image_transport suffixes, in order of preference. The raw topic has none.
TRANSPORT_SUFFIXES = ("", "/compressed", "/compressedDepth", "/ffmpeg", "/zstd", "/theora")
_LIDAR_IMAGE_PATTERN = re.compile(r"/(range|intensity|noise|ambient|signal|reflec|nearir)_image")
# Single-channel 16-bit and float images with these words in their names are not depth.
_NON_DEPTH_WORD_PATTERN = re.compile(r"ir|infra.*|thermal|confidence|disparity|amplitude")
_GRAY_PATTERN = re.compile(r"mono|8UC1")
_IMAGE_PROC_PATTERN = re.compile(r"/image(_raw|_mono|_color|_rect|_rect_color)?$")


def get_base_topic(topic: str) -> str:
    """Return `topic` without its image_transport suffix."""
    base_topic, _, suffix = topic.rpartition("/")
    return base_topic if base_topic and f"/{suffix}" in TRANSPORT_SUFFIXES else topic


def get_sibling_camera_info(topic: str) -> str:
    """Return the CameraInfo topic that image_transport pairs with the image `topic`."""
    return posixpath.join(posixpath.dirname(get_base_topic(topic)), "camera_info")


def split_words(name: str) -> list[str]:
    """Return the lowercase alphabetic words of a topic or frame `name`."""
    return re.findall(r"[a-z]+", name.lower())


def is_rectified_topic(topic: str) -> bool:
    """Return whether the last component of `topic` has a word that means "already undistorted"."""
    words = split_words(posixpath.basename(get_base_topic(topic)))
    return not {"rect", "rectified", "undistorted", "undist"}.isdisjoint(words)


def get_encoding(message: Any) -> str:
    """Return the pixel encoding of an image message, or its format if it names no encoding."""
    if hasattr(message, "encoding"):
        return str(message.encoding)
    return str(message.format).partition(";")[0].strip()


def classify_image_topic(topic: str, encoding: str) -> Literal["image", "depth"] | None:
    """Return whether `topic` is a camera, a depth camera or neither.

    `encoding` decides. The name is used only where the encoding is unknown (empty) or is shared by
    depth and intensity images.
    """
    if _LIDAR_IMAGE_PATTERN.search(topic.lower()):
        return None
    words = split_words(topic)
    is_named_non_depth = any(map(_NON_DEPTH_WORD_PATTERN.fullmatch, words))
    if encoding in ("16UC1", "32FC1"):
        return None if is_named_non_depth else "depth"
    if encoding in ("", "mono16", "png") and "depth" in words and not is_named_non_depth:
        return "depth"
    return "image"


def remove_transport_duplicates(topics: Collection[str]) -> list[str]:
    """Return the sorted `topics` with only the preferred transport of each base topic."""
    topic_by_base: dict[str, str] = {}
    for suffix in TRANSPORT_SUFFIXES:
        for topic in topics:
            if topic == get_base_topic(topic) + suffix:
                topic_by_base.setdefault(get_base_topic(topic), topic)
    return sorted(topic_by_base.values())


def select_camera_streams(topics: Collection[str], encodings: Mapping[str, str]) -> list[str]:
    """Return the sorted camera `topics` without redundant streams.

    Grayscale streams are dropped if there is a color one, as beside an RGB-D camera's infrared
    pair. Of image_proc's outputs for one camera, the first by name is kept.
    """
    color_topics = [topic for topic in topics if not _GRAY_PATTERN.match(encodings.get(topic, ""))]
    topic_by_camera: dict[str, str] = {}
    for topic in sorted(color_topics or topics):
        topic_by_camera.setdefault(_IMAGE_PROC_PATTERN.sub("", get_base_topic(topic)), topic)
    return list(topic_by_camera.values())
