"""The seed recipe's segmentation: unmodified SAM in PyTorch, one cube face per call."""

from collections.abc import Callable, Sequence
from typing import Any

import cv2

from xiao_hei_vln.config import SegmenterSettings
from xiao_hei_vln.geometry.arrays import Pixels
from xiao_hei_vln.records import CameraImage
from xiao_hei_vln.vision import segmenter
from xiao_hei_vln.vision.cube_faces import get_cube_faces
from xiao_hei_vln.vision.runtime import Runtime, create_pretrained_loader, normalize_imagenet_input
from xiao_hei_vln.vision.weights import resolve_hub_model


def render_side_faces(image: CameraImage) -> list[Pixels]:
    """Return the four horizontal cube faces of the panorama `image`, rendered on the CPU."""
    return [face.render_image(image.rgb) for face in get_cube_faces(image.camera)[:4]]


def create_seed_segmenter(
    settings: SegmenterSettings, runtime: Runtime
) -> Callable[[Pixels, Sequence[Sequence[float]]], Any]:
    """Return unmodified SAM: a 1024 x 1024 input, and the full decoder for each box."""
    import torch

    model_directory = resolve_hub_model(
        segmenter.REPO_ID,
        runtime.cache_directory,
        configured_path=settings.weights,
        setting_name="segmenter.weights",
    )
    model = create_pretrained_loader("Sam2Model")(model_directory).to(runtime.device)

    def segment_boxes(rgb: Pixels, boxes: Sequence[Sequence[float]]) -> Any:
        if not boxes:
            return None
        pixel_values = torch.from_numpy(
            normalize_imagenet_input(cv2.resize(rgb, (1024, 1024)))[None]
        )
        corners = torch.tensor([boxes], dtype=torch.float32) * 1024 / len(rgb)
        with torch.inference_mode():
            inputs = {"pixel_values": pixel_values, "input_boxes": corners}
            outputs = model(
                **{name: tensor.to(runtime.device) for name, tensor in inputs.items()},
                multimask_output=False,
            )
            return torch.nn.functional.interpolate(outputs.pred_masks[0], rgb.shape[:2]).cpu() > 0

    return segment_boxes
