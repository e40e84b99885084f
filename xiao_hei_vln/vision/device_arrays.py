"""Operations that accept a NumPy array or a PyTorch tensor, and keep the result on its device.

Code that uses only these, and what the two libraries share, serves both OpenVINO and CUDA.
PyTorch is imported only for a tensor argument.
"""

from functools import lru_cache
from typing import Any, TypeAlias

import cv2
import numpy as np
from scipy.special import expit

from xiao_hei_vln.geometry.arrays import Floats, Pixels

Array: TypeAlias = Any  # a NumPy array, or a PyTorch tensor on any device
Device: TypeAlias = Any  # a PyTorch device or its name; None stands for NumPy


def get_device(array: Array) -> Device:
    """Return the device of a tensor, or None for a NumPy array."""
    return None if isinstance(array, np.ndarray) else array.device


def get_namespace(array: Array) -> Any:
    """Return the module, `numpy` or `torch`, whose functions accept `array`."""
    if get_device(array) is None:
        return np
    import torch

    return torch


def move_to_device(array: Array, device: Device) -> Array:
    """Return `array` on `device`, without a copy if it is there already."""
    if device is None:
        return move_to_host(array)
    import torch

    if get_device(array) is None:  # PyTorch supports neither negative strides nor read-only memory
        array = torch.from_numpy(np.require(array, requirements=["C", "W"]))
    return array.to(device)


def move_to_host(array: Array) -> Pixels:
    """Return `array` as a NumPy array. For a CUDA tensor, this waits for the device."""
    return array if get_device(array) is None else array.cpu().numpy()


def apply_sigmoid(logits: Array) -> Array:
    """Return the elementwise logistic function of `logits`."""
    return expit(logits) if get_device(logits) is None else logits.sigmoid()


def convert_to_channels_first(rgb: Array) -> Array:
    """Return the HWC image `rgb` as float32, in CHW layout."""
    if get_device(rgb) is None:
        return np.ascontiguousarray(rgb.transpose(2, 0, 1), np.float32)
    return rgb.permute(2, 0, 1).contiguous().float()


def normalize_image(rgb: Array, mean_and_std: Floats) -> Array:
    """Return the HWC image `rgb` in CHW layout, standardized by `mean_and_std` (2 x 3, float32)."""
    mean, std = move_to_device(mean_and_std[..., None, None], get_device(rgb))
    channels = convert_to_channels_first(rgb)
    channels -= mean
    channels /= std
    return channels


def resize_image(rgb: Array, size: tuple[int, int], interpolation: int = cv2.INTER_LINEAR) -> Array:
    """Return the uint8 image `rgb` resized to `size` (width, height), like `cv2.resize`."""
    if get_device(rgb) is None:
        return cv2.resize(rgb, size, interpolation=interpolation)
    if (rgb.shape[1], rgb.shape[0]) == size:
        return rgb
    row_weights = _get_resize_weights(rgb.shape[0], size[1], interpolation, rgb.device)
    column_weights = _get_resize_weights(rgb.shape[1], size[0], interpolation, rgb.device)
    return _convert_to_uint8_image(row_weights @ convert_to_channels_first(rgb) @ column_weights.T)


def remap_image(rgb: Array, source_pixels: tuple[Array, Array], border_value: int) -> Array:
    """Return the uint8 image `rgb` sampled bilinearly at `source_pixels` (x, y), like `cv2.remap`.

    The coordinates must be on the device of `rgb`. Samples outside the image get `border_value`.
    """
    if get_device(rgb) is None:
        return cv2.remap(rgb, *source_pixels, cv2.INTER_LINEAR, borderValue=(border_value,) * 3)
    channels = convert_to_channels_first(rgb) - border_value
    return _convert_to_uint8_image(_sample_tensor(channels, *source_pixels, "zeros") + border_value)


def sample_grid(values: Array, start: Floats, step: Floats, size: tuple[int, int]) -> Array:
    """Return the float32 matrix `values` sampled bilinearly on a grid of `size` (width, height).

    `start` and `step` are (x, y), in elements of `values`, whose border is replicated.
    """
    if get_device(values) is None:
        affine = np.column_stack([np.diag(step), start])
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        return cv2.warpAffine(values, affine, size, flags=flags, borderMode=cv2.BORDER_REPLICATE)
    import torch

    x, y = (
        torch.linspace(first, first + spacing * (count - 1), count, device=values.device)
        for first, spacing, count in zip(start.tolist(), step.tolist(), size, strict=True)
    )
    return _sample_tensor(values[None], x[None], y[:, None], "border")[0]


@lru_cache(maxsize=32)
def _get_resize_weights(length: int, new_length: int, interpolation: int, device: Device) -> Array:
    """Return OpenCV's resampling of one axis as a `new_length` x `length` matrix.

    PyTorch has no equivalent of `cv2.INTER_AREA` for fractional scales.
    """
    identity = np.eye(length, dtype=np.float32)
    weights = cv2.resize(identity, (length, new_length), interpolation=interpolation)
    return move_to_device(weights, device)


def _sample_tensor(channels: Array, x: Array, y: Array, padding_mode: str) -> Array:
    import torch

    height, width = channels.shape[1:]
    x, y = x * (2 / width) + (1 / width - 1), y * (2 / height) + (1 / height - 1)
    grid = torch.stack(torch.broadcast_tensors(x, y), dim=-1)
    return torch.nn.functional.grid_sample(
        channels[None], grid[None], padding_mode=padding_mode, align_corners=False
    )[0]


def _convert_to_uint8_image(channels: Array) -> Array:
    return channels.round().clip(0, 255).byte().permute(1, 2, 0)
