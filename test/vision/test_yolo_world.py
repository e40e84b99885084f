"""Tests the YOLO-World architecture, overfitted to the block scene, with a small random CLIP."""

import math
import string

import numpy as np
import pytest

from support import block_scene
from xiao_hei_vln.config import Config
from xiao_hei_vln.geometry.cameras import Pinhole
from xiao_hei_vln.geometry.transforms import create_pose
from xiao_hei_vln.records import CameraImage
from xiao_hei_vln.vision.detectors.yolo_world import YoloWorld, create_network, encode_prompts
from xiao_hei_vln.vision.runtime import Runtime, create_torch_runner
from xiao_hei_vln.vocabulary.classes import ClassDefinition, Vocabulary

pytestmark = pytest.mark.models

CAMERA = Pinhole.create_square(128, math.radians(52))
PROMPTS = {"cabinet": "red cupboard", "box": "green carton", "picture": "blue canvas"}
POSES = [create_pose((3.6, 0.7, 0.9), yaw=1.95), create_pose((2.4, 0.6, 0.9), yaw=1.45)]


def save_random_clip(directory):
    import torch
    from transformers import CLIPConfig, CLIPModel, CLIPTokenizer

    tokens = [letter + suffix for suffix in ("", "</w>") for letter in string.ascii_lowercase]
    id_by_token = {
        token: token_id
        for token_id, token in enumerate([*tokens, "<|startoftext|>", "<|endoftext|>"])
    }
    CLIPTokenizer(vocab=id_by_token, merges=[]).save_pretrained(directory)
    base_config = {
        "hidden_size": 32,
        "intermediate_size": 32,
        "num_hidden_layers": 1,
        "num_attention_heads": 1,
    }
    text_config = base_config | {"vocab_size": 54, "bos_token_id": 52, "eos_token_id": 53}
    torch.manual_seed(0)
    CLIPModel(
        CLIPConfig(text_config=text_config, vision_config=base_config, projection_dim=512)
    ).save_pretrained(directory)


@pytest.fixture(scope="module")
def frames():
    """(RGB image, true box corners by label) for each of `POSES`."""
    labeled_images = []
    for pose in POSES:
        rgb = block_scene.get_renderer().render_image(pose, CAMERA)
        masks = {
            detection.object_class.label: detection.mask
            for detection in block_scene.ColorFrontend().detect_objects(CameraImage(rgb, CAMERA))
        }
        corners_by_label = {
            label: (
                mask.left,
                mask.top,
                mask.left + mask.bitmap.shape[1],
                mask.top + len(mask.bitmap),
            )
            for label, mask in masks.items()
        }
        labeled_images.append(
            (rgb, {label: np.array(corners_by_label[label], float) for label in PROMPTS})
        )
    return labeled_images


@pytest.fixture(scope="module")
def config(frames, tmp_path_factory):
    import torch
    from ultralytics.cfg import get_cfg
    from ultralytics.nn.tasks import WorldModel

    directory = tmp_path_factory.mktemp("yolo")
    save_random_clip(directory / "clip")
    text_embeddings = torch.from_numpy(encode_prompts(directory / "clip", list(PROMPTS.values())))
    corners = (
        torch.tensor(np.array([list(boxes.values()) for _, boxes in frames])).reshape(-1, 2, 2)
        / 128
    )
    batch = {
        "img": torch.tensor(np.array([rgb for rgb, _ in frames])).permute(0, 3, 1, 2) / 255,
        "txt_feats": text_embeddings[None].expand(2, -1, -1),
        "batch_idx": torch.tensor([0.0, 0, 0, 1, 1, 1]),
        "cls": torch.tensor([0.0, 1, 2] * 2)[:, None],
        "bboxes": torch.cat([corners.mean(1), corners[:, 1] - corners[:, 0]], 1).float(),
    }
    model = WorldModel("yolov8n-worldv2.yaml", nc=3, verbose=False).train()
    model.args = get_cfg(overrides={"cls": 2.0})
    for head in model.model[-1].cv4:  # the initial bias of -10 converges slowly
        head.bias.data.fill_(-5)
    for head in model.model[-1].cv2:  # the initial boxes are as large as these images
        head[-1].bias.data[:] = -(torch.arange(16) - 1.5).abs().repeat(4)
    for module in model.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.momentum = 0.5
    optimizer = torch.optim.Adam(model.parameters(), 3e-3)
    scheduler = torch.optim.lr_scheduler.OneCycleLR(optimizer, 5e-3, total_steps=160)
    for _ in range(160):
        optimizer.zero_grad()
        model.loss(batch)[0].sum().backward()
        optimizer.step()
        scheduler.step()
    model.criterion = None
    torch.save({"model": model.eval().half(), "train_args": {}}, directory / "overfit-worldv2.pt")
    paths = {
        "weights": str(directory / "overfit-worldv2.pt"),
        "text_weights": str(directory / "clip"),
    }
    return Config().with_overrides(
        {
            "detector": paths | {"min_score": 0.25},
            "models": {"cache": str(directory), "device": "cpu"},
        }
    )


def make_vocabulary(labels):
    return Vocabulary({label: ClassDefinition(prompts=PROMPTS[label]) for label in labels})


def test_boxes_match_ground_truth_across_vocabulary_changes(config, frames):
    detector = YoloWorld(config.detector, Runtime(config.models))
    for labels in (list(PROMPTS), ["picture", "cabinet"], ["box", "picture", "cabinet"]):
        detector.set_vocabulary(make_vocabulary(labels))
        for rgb, expected_corners in frames:
            best_by_label = {
                detector.class_by_prompt[prediction.prompt].label: prediction
                for prediction in detector.detect_boxes([rgb, rgb[::-1]])[0][::-1]
            }
            assert set(best_by_label) == set(labels)
            for label in labels:
                assert best_by_label[label].corners == pytest.approx(expected_corners[label], abs=4)


def test_both_runtimes_match_ultralytics_prediction(config, frames, monkeypatch):
    from pathlib import Path

    import torch
    from ultralytics import YOLOWorld
    from ultralytics.nn.tasks import WorldModel

    def embed_prompts(self, prompts, **_):
        return torch.from_numpy(encode_prompts(Path(config.detector.text_weights), prompts))[None]

    monkeypatch.setattr(WorldModel, "get_text_pe", embed_prompts)
    reference_model, rgb = YOLOWorld(config.detector.weights), frames[0][0]
    openvino_detector, torch_detector = (
        YoloWorld(config.detector, Runtime(config.models)) for _ in "ab"
    )
    torch_detector._runner = create_torch_runner(
        create_network(Path(config.detector.weights)), "cpu"
    )
    for labels in (list(PROMPTS), ["picture", "cabinet"]):
        reference_model.set_classes([PROMPTS[label] for label in labels])
        result = reference_model.predict(
            rgb[..., ::-1].copy(), imgsz=128, agnostic_nms=True, device="cpu", save=False
        )[0]
        expected = {result.names[int(row[5])]: row[:5] for row in result.boxes.data.numpy()[::-1]}
        assert len(expected) == len(labels)
        for row in expected.values():
            row[4] = YoloWorld.score_scale.convert_to_probabilities(row[4])
        for detector, tolerance in (
            (torch_detector, 0.01),
            (openvino_detector, 1.5),
        ):  # 1.5 allows for bf16 on some CPUs
            detector.set_vocabulary(make_vocabulary(labels))
            actual = {
                prediction.prompt: (*prediction.corners, prediction.probability)
                for prediction in detector.detect_boxes([rgb, rgb[::-1]])[0][::-1]
            }
            assert actual.keys() == expected.keys()
            assert all(
                actual[prompt] == pytest.approx(expected[prompt], abs=tolerance)
                for prompt in actual
            )
