"""Side effects of importing Ultralytics, and the reported reason for the inference device."""

import ctypes.util
import subprocess
import sys
from types import SimpleNamespace

import pytest

from xiao_hei_vln.config import ModelSettings
from xiao_hei_vln.vision import device

_IMPORT_SCRIPT = """
import cv2, numpy
from xiao_hei_vln.errors import BadMessageError
from xiao_hei_vln.sensors.images import decode_image_file
from xiao_hei_vln.vision.detectors.yolo_world import import_ultralytics

cv2.setNumThreads(3)
import_ultralytics()
try:
    decode_image_file(numpy.zeros(100, numpy.uint8))
except BadMessageError as error:
    print(cv2.getNumThreads(), error.cause)
"""


def test_ultralytics_import_keeps_opencv_threads_and_corrupt_image_error():
    output = subprocess.check_output([sys.executable, "-c", _IMPORT_SCRIPT], text=True)
    assert output.splitlines()[-1] == "3 corrupt image"


@pytest.mark.parametrize(
    ("cuda_version", "expected_reason"),
    [(None, "was built without CUDA"), ("13.0", "for CUDA 13.0, cannot use the NVIDIA driver")],
)
def test_unusable_cuda_driver_is_given_as_the_reason(monkeypatch, cuda_version, expected_reason):
    torch = SimpleNamespace(
        __version__="2.6",
        cuda=SimpleNamespace(is_available=lambda: False),
        version=SimpleNamespace(cuda=cuda_version),
    )
    monkeypatch.setitem(sys.modules, "torch", torch)
    monkeypatch.setattr(ctypes.util, "find_library", lambda _: "libcuda.so.1")
    monkeypatch.setattr(device, "find_cuda_problem", device.find_cuda_problem.__wrapped__)
    description = device.describe_device(ModelSettings())
    assert description.startswith("cpu, because PyTorch 2.6")
    assert description.endswith(expected_reason)
