import numpy as np
import pytest

from xiao_hei_vln.errors import UserError
from xiao_hei_vln.geometry.cameras import Panorama
from xiao_hei_vln.geometry.masks import Mask
from xiao_hei_vln.records import CameraImage
from xiao_hei_vln.vision.appearance import classify_color, create_detection, render_classifier_input
from xiao_hei_vln.vision.classifier import create_classifier
from xiao_hei_vln.vision.inference_cache import InferenceCache
from xiao_hei_vln.vocabulary.classes import load_vocabulary

VOCABULARY = load_vocabulary()


def test_default_vocabulary_maps_prompts_to_labels():
    assert VOCABULARY.detector_prompts["recessed ceiling light"].label == "focus light"
    assert VOCABULARY.find_class("Dining Table").label == "table"
    assert VOCABULARY.get_label_and_ancestors("armchair") == ["armchair", "chair"]
    assert "wall" not in VOCABULARY.detector_prompts


def test_custom_vocabulary_is_loaded_and_validated(tmp_path):
    path = tmp_path / "a.yaml"
    path.write_text(
        "forklift:\npallet: wooden pallet\ndrum: {prompts: [oil drum, barrel], rests: floor}"
    )
    labels = {
        prompt: object_class.label
        for prompt, object_class in load_vocabulary(str(path)).class_by_prompt.items()
    }
    assert labels == {
        "forklift": "forklift",
        "wooden pallet": "pallet",
        "oil drum": "drum",
        "barrel": "drum",
    }
    for text, expected_message in (
        ("", "needs 1 to"),
        ("a: x\nb: x", "under 'a' and 'b'"),
        ("a: {sise: 1}", "a.sise"),
    ):
        path.write_text(text)
        with pytest.raises(UserError, match=expected_message):
            load_vocabulary(str(path))


class OneHotEmbedder:
    def embed_texts(self, prompts):
        return np.eye(len(prompts))


def test_class_similarity_is_that_of_its_best_prompt(rng):
    embedding = rng.normal(size=len(VOCABULARY.class_by_prompt))
    similarities = create_classifier(OneHotEmbedder(), VOCABULARY).compute_similarities(embedding)
    expected = dict.fromkeys(VOCABULARY.class_by_label, -np.inf)
    for object_class, value in zip(VOCABULARY.class_by_prompt.values(), embedding, strict=True):
        expected[object_class.label] = max(expected[object_class.label], value)
    assert similarities.tolist() == list(expected.values())


@pytest.mark.parametrize("left", [2, 150, 390])
def test_classifier_input_fades_only_pixels_outside_the_mask(left):
    camera, bitmap = Panorama(400, 200), np.tri(60, dtype=bool)
    image = CameraImage(np.zeros((200, 400, 3), np.uint8), camera)
    detection = create_detection(image, Mask(left, 50, bitmap, camera.width), {}, "")
    pixels = render_classifier_input(detection, camera)
    assert pixels.shape == (82, 82, 3)
    assert pixels[60, 20].max() == 0 < pixels[20, 60].min()


def test_classify_color_returns_basic_color_names():
    rgb_by_color = {
        "black": (20, 22, 25),
        "white": (240, 238, 235),
        "gray": (120, 122, 128),
        "red": (160, 25, 35),
        "brown": (110, 75, 45),
        "beige": (215, 195, 160),
        "blue": (40, 70, 160),
        "pink": (235, 160, 180),
        "orange": (240, 140, 30),
    }
    assert [classify_color(np.array([rgb], np.uint8)) for rgb in rgb_by_color.values()] == list(
        rgb_by_color
    )


def test_inference_cache_hit_requires_same_context_and_input(tmp_path):
    path = str(tmp_path / "cache.sqlite")
    InferenceCache(path).load_or_compute_result("detr", b"pixels", lambda: b"first")
    keys = [("detr", b"pixels"), ("yolo", b"pixels"), ("detr", b"other")]
    assert [InferenceCache(path).load_or_compute_result(*key, lambda: b"new") for key in keys] == [
        b"first",
        b"new",
        b"new",
    ]
