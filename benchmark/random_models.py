"""The product's model architectures with random weights, for runs that download nothing."""

import json
import string
from pathlib import Path
from typing import Any

from xiao_hei_vln.config import Config

_CHARACTERS = string.ascii_lowercase
_TINY_TRANSFORMER = {
    "hidden_size": 32,
    "intermediate_size": 32,
    "num_hidden_layers": 1,
    "num_attention_heads": 1,
}
_CLIP_TOKEN_IDS = {"bos_token_id": 2 * len(_CHARACTERS), "eos_token_id": 2 * len(_CHARACTERS) + 1}


def create_random_config(directory: Path, detector_name: str, *, is_tiny: bool = False) -> Config:
    """Return a config whose models are in `directory`, saving those that are missing.

    They have the released sizes, or with `is_tiny` a few narrow layers.
    """
    import torch
    import transformers

    transformers.logging.disable_progress_bar()
    directory.mkdir(parents=True, exist_ok=True)
    savers = {
        "owl-vit": _save_owl_vit,
        "detr": _save_detr,
        "yolo-world": _save_yolo_world,
        "segmenter": _save_sam,
        "namer": _save_siglip,
    }
    overrides = {"detector.name": detector_name, "models.cache": str(directory)}
    for name in (detector_name, "segmenter", "namer"):
        path = directory / ("random-worldv2.pt" if name == "yolo-world" else name)
        if not path.exists():
            torch.manual_seed(0)
            savers[name](path, is_tiny)
        overrides[f"{'detector' if name == detector_name else name}.weights"] = str(path)
    if detector_name == "yolo-world":
        overrides["detector.text_weights"] = str(directory / "clip")
    return Config().with_overrides(overrides)


def _save_owl_vit(directory: Path, is_tiny: bool) -> None:
    from transformers import OwlViTConfig, OwlViTForObjectDetection

    sizes = _TINY_TRANSFORMER if is_tiny else {}
    config = OwlViTConfig(text_config=sizes | _CLIP_TOKEN_IDS, vision_config=sizes)
    config.projection_dim = config.text_config.hidden_size
    model = OwlViTForObjectDetection(config)
    _reset_linear_layers(model.box_head, model.class_head)
    model.save_pretrained(directory)
    _save_clip_tokenizer(directory)


def _save_detr(directory: Path, is_tiny: bool) -> None:
    from transformers import DetrConfig, DetrForObjectDetection, ResNetConfig

    sizes: dict[str, Any] = {}
    backbone_sizes: dict[str, Any] = {}
    if is_tiny:
        sizes = {"d_model": 32, "encoder_layers": 1, "decoder_layers": 1}
        backbone_sizes = {"embedding_size": 8, "hidden_sizes": [16] * 4, "depths": [1] * 4}
    backbone_config = ResNetConfig(out_features=["stage4"], **backbone_sizes)
    labels = dict(enumerate(["chair", "couch", "bed", "tv"]))
    config = DetrConfig(backbone_config=backbone_config, id2label=labels, **sizes)
    DetrForObjectDetection(config).save_pretrained(directory)


def _save_yolo_world(path: Path, is_tiny: bool) -> None:
    import torch
    from transformers import CLIPConfig, CLIPModel
    from ultralytics.nn.tasks import WorldModel

    model = WorldModel(f"yolov8{'n' if is_tiny else 'x'}-worldv2.yaml", verbose=False)
    for module in model.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.momentum = 1.0
    with torch.no_grad():  # without batch statistics, the output does not depend on the image
        model.train()(torch.rand(2, 3, 256, 256))
    torch.save({"model": model.eval(), "train_args": {}}, path)
    # The prompts are embedded only once, so CLIP's size does not affect any timing.
    text_config = _TINY_TRANSFORMER | _CLIP_TOKEN_IDS
    clip = CLIPModel(CLIPConfig(text_config=text_config, vision_config=_TINY_TRANSFORMER))
    clip.save_pretrained(path.with_name("clip"))
    _save_clip_tokenizer(path.with_name("clip"))


def _save_sam(directory: Path, is_tiny: bool) -> None:
    from transformers import Sam2Config, Sam2HieraDetConfig, Sam2Model, Sam2VisionConfig

    config = Sam2Config()
    if is_tiny:
        backbone_config = Sam2HieraDetConfig(
            hidden_size=8,
            embed_dim_per_stage=[8, 16, 32, 64],
            blocks_per_stage=[1, 1, 1, 1],
            global_attention_blocks=[],
        )
        config = Sam2Config(
            vision_config=Sam2VisionConfig(
                backbone_config=backbone_config, backbone_channel_list=[64, 32, 16, 8]
            )
        )
    model = Sam2Model(config)
    _reset_linear_layers(model.mask_decoder)
    for mlp in model.mask_decoder.output_hypernetworks_mlps:
        mlp.proj_out.weight.data *= (
            200  # logits well beyond the stability thresholds, as if trained
        )
    model.save_pretrained(directory)


def _save_siglip(directory: Path, is_tiny: bool) -> None:
    from tokenizers import Tokenizer, models
    from transformers import SiglipConfig, SiglipModel

    sizes = _TINY_TRANSFORMER if is_tiny else {}
    SiglipModel(SiglipConfig(text_config=sizes, vision_config=sizes)).save_pretrained(directory)
    id_by_token = {token: index for index, token in enumerate(["</s>", *_CHARACTERS])}
    Tokenizer(models.BPE(id_by_token, [])).save(str(directory / "tokenizer.json"))
    (directory / "tokenizer_config.json").write_text(json.dumps({"pad_token": "</s>"}))


def _save_clip_tokenizer(directory: Path) -> None:
    from transformers import CLIPTokenizer

    tokens = [character + suffix for suffix in ("", "</w>") for character in _CHARACTERS]
    tokens += ["<|startoftext|>", "<|endoftext|>"]
    id_by_token = {token: index for index, token in enumerate(tokens)}
    CLIPTokenizer(vocab=id_by_token, merges=[]).save_pretrained(directory)


def _reset_linear_layers(*modules: Any) -> None:
    """Apply PyTorch's default initialization, under which outputs neither vanish nor saturate."""
    import torch

    for module in modules:
        for layer in module.modules():
            if isinstance(layer, torch.nn.Linear):
                layer.reset_parameters()
