"""Nothing downstream of a detector depends on the range of its scores."""

import numpy as np
import pytest
from scipy.special import expit, logit

from support import block_scene
from xiao_hei_vln.config import Config, DetectorSettings
from xiao_hei_vln.pipeline.replay import replay_bag
from xiao_hei_vln.vision.appearance import create_detection
from xiao_hei_vln.vision.detectors.base import Detector
from xiao_hei_vln.vision.frontend import DETECTOR_TYPES


def create_frontend_type(scale):
    """Return a frontend whose raw scores lie at fixed positions between the anchors of `scale`."""
    weak, strong = logit([scale.weak_score, scale.strong_score])
    score_by_label = {
        label: expit(weak + position * (strong - weak))
        for label, position in zip(block_scene.BLOCKS, (0.6, 0.8, 1.0, 1.3), strict=True)
    }

    class ScaledDetector(Detector):
        score_scale = scale

        def set_vocabulary(self, vocabulary):
            self.class_by_prompt = {label: vocabulary.find_class(label) for label in score_by_label}

        def compute_scores(self, images):
            boxes = np.array([(0.1 + 0.2 * index, 0.5, 0.1, 0.1) for index in range(4)])
            return [(boxes, np.diag(list(score_by_label.values())))]

    class ScaledFrontend(block_scene.ColorFrontend):
        def detect_objects(self, image):
            detector = ScaledDetector(DetectorSettings())
            detector.set_vocabulary(self.vocabulary)
            probabilities = {b.prompt: b.probability for b in detector.detect_boxes([image.rgb])[0]}
            return [
                create_detection(image, d.mask, {d.object_class: probabilities[d.prompt]}, d.prompt)
                for d in super().detect_objects(image)
            ]

    return ScaledFrontend


def test_same_detections_in_each_detectors_score_range_give_the_same_graph(block_bag):
    first, *others = (
        replay_bag(block_bag, Config(), load_frontend=create_frontend_type(detector.score_scale))
        for detector in DETECTOR_TYPES.values()
    )
    block_scene.assert_blocks_found(first.snapshot.graph.objects)
    assert [result.snapshot.graph for result in others] == [first.snapshot.graph] * 2


def test_usual_yolo_world_scores_are_more_likely_right_than_wrong():
    scale = DETECTOR_TYPES["yolo-world"].score_scale
    probabilities = scale.convert_to_probabilities(np.array([0.1, 0.26, 0.5]))
    assert probabilities[[0, 2]] == pytest.approx([0.2, 0.8])
    assert probabilities[1] > 0.5
