"""Selection of the inference device."""

import ctypes.util
from functools import cache

from xiao_hei_vln.config import ModelSettings


@cache
def find_cuda_problem() -> str:
    """Return why CUDA cannot be used, or an empty string if it can."""
    if not ctypes.util.find_library("cuda"):  # no driver: skip the slow PyTorch import
        return "no NVIDIA driver is installed"
    import torch

    if torch.cuda.is_available():
        return ""
    if not torch.version.cuda:
        return f"PyTorch {torch.__version__} was built without CUDA"
    return (
        f"PyTorch {torch.__version__}, for CUDA {torch.version.cuda}, cannot use the NVIDIA driver"
    )


def describe_device(settings: ModelSettings) -> str:
    """Return the device that `settings` selects, with the reason."""
    if settings.device != "auto":
        return f"{settings.device}, because models.device is {settings.device}"
    problem = find_cuda_problem()
    return f"cpu, because {problem}" if problem else "cuda, because it is available"
