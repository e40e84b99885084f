"""Accessors for message headers."""

from typing import Any

from xiao_hei_vln.records import NS_PER_SECOND


def get_stamp(message: Any) -> int:
    """Return the header stamp of `message` in nanoseconds."""
    return int(message.header.stamp.sec * NS_PER_SECOND + message.header.stamp.nanosec)


def get_frame_id(message: Any) -> str:
    """Return the header frame_id of `message` without leading slashes."""
    return str(message.header.frame_id).lstrip("/")
