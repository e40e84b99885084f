"""Encodes files as data URIs, so that a page needs no other file."""

import base64
import io

from PIL import Image

from xiao_hei_vln.geometry.arrays import Pixels


def encode_data_uri(media_type: str, data: bytes) -> str:
    """Return `data`, a file of `media_type` such as "image/png", as a base64 data URI."""
    return f"data:{media_type};base64,{base64.b64encode(data).decode()}"


def encode_image_uri(image_format: str, pixels: Pixels) -> str:
    """Return the RGB or RGBA image `pixels` as a data URI in `image_format`, "png" or "jpeg"."""
    Image.fromarray(pixels).save(buffer := io.BytesIO(), image_format, quality=92, subsampling=0)
    return encode_data_uri(f"image/{image_format}", buffer.getvalue())
