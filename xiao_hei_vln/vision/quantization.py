"""Rewrites the linear layers of an OpenVINO model to compute in 8-bit integers.

Each token is scaled by its own largest value at run time, because a transformer's tokens differ
too much for one calibrated range. Each layer becomes a 1 x 1 convolution, because OpenVINO's
integer matrix product is no faster than float32 on a CPU without VNNI.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
import openvino as ov
import openvino.opset13 as ops

from xiao_hei_vln.config import Config
from xiao_hei_vln.files import DATA_DIRECTORY
from xiao_hei_vln.geometry.arrays import Floats, Pixels
from xiao_hei_vln.sensors.bags import open_bag
from xiao_hei_vln.sensors.faults import FaultLog
from xiao_hei_vln.sensors.images import decode_image

MIN_CHANNEL_COUNT = 192  # a narrower layer is limited by memory, not by arithmetic
MAX_WEIGHT = 63  # without VNNI, the sum of two products with 8-bit inputs must fit 16 bits
MOMENT_ORDER = 4  # of a channel's spread; unlike its maximum, this is stable on four images
MIN_SPREAD_FRACTION = 0.05  # of the mean spread, for a channel that is idle in those images


def read_calibration_images() -> list[Pixels]:
    """Return four squares, one from each of the bundled demo's evenly spaced panoramas."""
    with open_bag(DATA_DIRECTORY / "demo.mcap") as bag:
        messages = list(bag.read_messages(bag.resolve_topics(Config()).topics.image, FaultLog()))
    panoramas = [decode_image(message)[0] for _, message, _ in messages[:: len(messages) // 4]]
    return [np.array_split(rgb, 4, axis=1)[i][-480:] for i, rgb in enumerate(panoramas[:4])]


def quantize_linear_layers(model: Any, samples: Sequence[Floats], core: Any) -> None:
    """Rewrite `model` in place. `samples` are inputs that reveal which channels are large."""
    layers_by_input = defaultdict(list)
    for node in model.get_ordered_ops():
        if _is_wide_linear_layer(node):
            layers_by_input[node.input_value(0)].append(node)
    statistics = _measure_channels(model, list(layers_by_input), samples, core)
    for (tensor, layers), (means, spreads) in zip(layers_by_input.items(), statistics, strict=True):
        if not spreads.any():  # a single token, as in a pooling head
            continue
        weights = [layer.input_value(1).get_node().data for layer in layers]
        # Moving half of each channel's magnitude into the weights leaves neither with outliers.
        weight_spreads = np.concatenate(weights).std(axis=0)
        factors = np.sqrt(
            (weight_spreads + 1e-8) / (spreads + MIN_SPREAD_FRACTION * spreads.mean())
        )
        quantized, token_scales = _quantize_tokens(tensor, means, factors)
        for layer, weight in zip(layers, weights, strict=True):
            rows = ops.multiply(_multiply_quantized(quantized, weight / factors), token_scales)
            shape = ops.concat(
                [ops.slice(ops.shape_of(tensor), [0], [-1], [1]), np.array([len(weight)])], 0
            )
            output = ops.reshape(ops.add(rows, weight @ means), shape, special_zero=False)
            layer.output(0).replace(output.output(0))
    model.validate_nodes_and_infer_types()


def _is_wide_linear_layer(node: Any) -> bool:
    if node.get_type_name() != "MatMul" or not node.get_attributes()["transpose_b"]:
        return False
    weight = node.input_value(1).get_node()
    return weight.get_type_name() == "Constant" and min(weight.shape) >= MIN_CHANNEL_COUNT


def _flatten_tokens(tensor: Any) -> Any:
    channel_count = tensor.get_partial_shape()[-1].get_length()
    return ops.reshape(tensor, [1, 1, -1, channel_count], special_zero=False)


def _measure_channels(
    model: Any, tensors: Sequence[Any], samples: Sequence[Floats], core: Any
) -> list[Floats]:
    """Return the mean and the spread of each channel of each of `tensors`, over `samples`."""
    outputs = []
    for tokens in map(_flatten_tokens, tensors):
        means = ops.reduce_mean(tokens, [2], keep_dims=True)
        moments = ops.reduce_mean(
            ops.power(ops.subtract(tokens, means), np.float32(MOMENT_ORDER)), [2], keep_dims=True
        )
        outputs.append(ops.concat([means, ops.power(moments, np.float32(1 / MOMENT_ORDER))], 2))
    probe = ov.Model(outputs, model.get_parameters())
    run = core.compile_model(probe, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
    results = [run(sample).to_tuple() for sample in samples]
    return [np.mean(values, axis=0)[0, 0] for values in zip(*results, strict=True)]


def _quantize_tokens(tensor: Any, means: Floats, factors: Floats) -> tuple[Any, Any]:
    """Return the 8-bit tokens as a 1 x channels x 1 x tokens image, and each token's scale."""
    tokens = ops.multiply(ops.subtract(_flatten_tokens(tensor), means), factors)
    scales = ops.maximum(ops.reduce_max(ops.abs(tokens), [3], keep_dims=True), np.float32(1e-12))
    image = ops.transpose(ops.divide(tokens, scales), [0, 3, 1, 2])
    low, high = np.float32(-128 / 127), np.float32(1)
    return ops.fake_quantize(image, low, high, low, high, 256), scales


def _multiply_quantized(image: Any, weight: Floats) -> Any:
    """Return the product of the tokens of `image` with `weight` (outputs x inputs), in 8 bits."""
    scales = np.abs(weight).max(axis=1, keepdims=True) / MAX_WEIGHT + 1e-20
    integers = np.round(weight / scales).astype(np.int8)
    kernel = ops.multiply(
        ops.convert(integers[..., None, None], np.float32), scales[..., None, None]
    )
    product = ops.convolution(image, kernel, [1, 1], [0, 0], [0, 0], [1, 1])
    return ops.transpose(product, [0, 2, 3, 1])
