"""Decoding of H.264 and H.265 topics with PyAV."""

import re
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

import av

from xiao_hei_vln.errors import BadMessageError
from xiao_hei_vln.geometry.arrays import Pixels

FFMPEG_PACKET_TYPE = "ffmpeg_image_transport_msgs/msg/FFMPEGPacket"
COMPRESSED_VIDEO_TYPE = "foxglove_msgs/msg/CompressedVideo"
VIDEO_MESSAGE_DEFINITIONS = {
    FFMPEG_PACKET_TYPE: "std_msgs/Header header\nint32 width\nint32 height\nstring encoding\n"
    "uint64 pts\nuint8 flags\nbool is_bigendian\nuint8[] data",
    COMPRESSED_VIDEO_TYPE: "builtin_interfaces/Time timestamp\nstring frame_id\nuint8[] data\n"
    "string format",
}
MAX_PIXELS = 64_000_000
_MAX_PENDING_PACKET_COUNT = 64  # more than any codec reorders


@dataclass(frozen=True)
class VideoImage:
    """A decoded video frame, which stands in for an image message."""

    header: Any
    frame: av.VideoFrame

    @property
    def data(self) -> memoryview:
        """The luma plane, for the accounting of queue sizes."""
        return memoryview(self.frame.planes[0])

    def convert_to_rgb(self) -> Pixels:
        """Return the frame as H x W x 3 uint8 RGB."""
        return self.frame.to_ndarray(format="rgb24")


def find_codec_name(message: Any) -> str | None:
    """Return `h264` or `hevc` if `message` is a video packet of that codec, else None."""
    name = getattr(message, "format", None) or getattr(message, "encoding", "")
    if re.search(r"[hx]\.?265|hevc", name.lower()):
        return "hevc"
    return "h264" if re.search(r"[hx]\.?264", name.lower()) else None


class VideoDecoder:
    """Decodes the packets of one topic. Every packet is needed, in order."""

    def __init__(self, codec_name: str) -> None:
        self._context: Any = av.CodecContext.create(codec_name, "r")
        self._context.options = {"max_pixels": str(MAX_PIXELS)}
        self._context.thread_type = "SLICE"  # frame threads would delay the output
        self._header_by_packet_index: dict[int, Any] = {}
        self._packet_count = 0

    def decode_packet(self, message: Any) -> list[VideoImage]:
        """Return the frames that `message` completes, each with its own packet's header.

        Raises BadMessageError if it is corrupt or precedes the stream's first keyframe.
        """
        packet = av.Packet(bytes(message.data))
        if not packet.size:  # an empty packet would end the stream
            raise BadMessageError("corrupt video", "the packet is empty")
        packet.pts = index = self._packet_count
        self._packet_count += 1
        headers = self._header_by_packet_index
        headers[index] = getattr(message, "header", None) or SimpleNamespace(
            stamp=message.timestamp, frame_id=message.frame_id
        )
        headers.pop(index - _MAX_PENDING_PACKET_COUNT, None)
        try:
            frames = self._context.decode(packet)
        except av.FFmpegError as error:
            detail = f"{self._context.name} packet is corrupt or precedes the first keyframe"
            raise BadMessageError("corrupt video", detail) from error
        return [VideoImage(headers[frame.pts], frame) for frame in frames if frame.pts in headers]
