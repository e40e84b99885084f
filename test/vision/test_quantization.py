"""The int8 rewrite, on a small model whose channels and tokens differ as a transformer's do."""

import numpy as np
import openvino as ov
import openvino.opset13 as ops
import pytest

from xiao_hei_vln.vision.quantization import quantize_linear_layers
from xiao_hei_vln.vision.runtime import get_openvino_core


@pytest.mark.parametrize("seed", range(3))
def test_quantized_layers_stay_accurate_with_outlier_channels_and_tokens(seed):
    rng, core = np.random.default_rng(seed), get_openvino_core()
    weights = [rng.normal(size=(count, 256)).astype(np.float32) for count in (192, 320)]
    channel_scales = np.where(np.arange(256) % 64, 1, 30).astype(np.float32)
    weights = [weight / channel_scales for weight in weights]
    offsets = rng.normal(0, 3, 256).astype(np.float32)
    parameter = ops.parameter([1, -1, 256], np.float32)
    model = ov.Model([ops.matmul(parameter, w, False, True) for w in weights], [parameter])
    calibration_tokens = rng.normal(size=(1, 200, 256)).astype(np.float32) * channel_scales

    quantize_linear_layers(model, [calibration_tokens + offsets], core)

    assert "MatMul" not in {node.get_type_name() for node in model.get_ops()}
    token_scales = np.geomspace(1, 1000, 37, dtype=np.float32)[:, None]  # beyond the calibration
    tokens = calibration_tokens[:, :37] * token_scales + offsets
    outputs = core.compile_model(model, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})(tokens)
    for actual, weight in zip(outputs.to_tuple(), weights, strict=True):
        expected = tokens @ weight.T
        errors = np.linalg.norm(actual - expected, axis=2) / np.linalg.norm(expected, axis=2)
        assert errors.max() < 0.05
