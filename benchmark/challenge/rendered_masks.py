"""A model-free frontend: the renderer draws instance ids, from which true masks are read.

It tests exploration, mapping and planning. It says nothing about detection.
"""

from collections.abc import Sequence

import numpy as np

from benchmark.render import Renderer
from benchmark.scene import Scene
from xiao_hei_vln.geometry.arrays import Floats
from xiao_hei_vln.geometry.cameras import Panorama
from xiao_hei_vln.geometry.masks import Mask
from xiao_hei_vln.records import CameraImage, Detection
from xiao_hei_vln.vision.appearance import create_detection
from xiao_hei_vln.vocabulary.classes import Vocabulary, load_vocabulary

CAMERA = Panorama(960, 320)
MIN_MASK_PIXEL_COUNT = 40  # a 0.15 m square at 3.6 m


def render_instance_image(
    renderer: Renderer, scene: Scene, world_from_camera: Floats
) -> CameraImage:
    """Return an image whose gray level is 1 plus the index of the object, or 0 for structure."""
    mesh_counts = [len(scene.structure_meshes), *(len(o.model.meshes) for o in scene.objects)]
    level_by_mesh = np.append(np.repeat(np.arange(len(mesh_counts)), mesh_counts), 0)
    levels = level_by_mesh[renderer.render_mesh_indices(world_from_camera, CAMERA)]
    return CameraImage(np.dstack([levels.astype(np.uint8)] * 3), CAMERA, has_color=False)


class RenderedMaskFrontend:
    """Stands in for `VisionFrontend`, on the instance images of objects with `labels`."""

    classifier = embedder = None
    is_open_vocabulary, has_region_proposals = True, False

    def __init__(self, labels: Sequence[str]) -> None:
        self.model_names, self._labels = {"detector": "rendered masks"}, labels
        self.set_vocabulary(load_vocabulary())

    def set_vocabulary(self, vocabulary: Vocabulary) -> None:
        """Detect the classes of `vocabulary`."""
        self.vocabulary, self.detectable_labels = vocabulary, tuple(vocabulary.class_by_label)
        self.detector_classes = frozenset(vocabulary.class_by_label.values())

    def detect_objects(self, image: CameraImage) -> list[Detection]:
        """Return the true mask and class of each object with over `MIN_MASK_PIXEL_COUNT` pixels."""
        levels, width, detections = image.rgb[..., 0], image.camera.width, []
        for index in np.flatnonzero(np.bincount(levels.ravel())[1:] > MIN_MASK_PIXEL_COUNT):
            bitmap, label = levels == index + 1, self._labels[int(index)]
            # Start at an empty column, so that an object on the panorama's seam is contiguous.
            shift = int(bitmap.any(axis=0).argmin())
            mask = Mask.create_trimmed(shift, 0, np.roll(bitmap, -shift, axis=1), width)
            is_in_roi = image.roi_mask is None or image.roi_mask[bitmap].any()
            if mask and is_in_roi and (object_class := self.vocabulary.find_class(label)):
                detections.append(create_detection(image, mask, {object_class: 0.9}, label))
        return detections
