"""Zero-shot classification: the similarity of an image embedding to each vocabulary class."""

from dataclasses import dataclass

import numpy as np

from xiao_hei_vln.geometry.arrays import Floats, Ints
from xiao_hei_vln.vision.embedder import Embedder
from xiao_hei_vln.vocabulary.classes import Vocabulary


@dataclass(frozen=True, eq=False)
class ZeroShotClassifier:
    """The text embeddings of a vocabulary's prompts, which are grouped by class."""

    prompt_embeddings: Floats
    first_prompt_indices: Ints  # of each class, in the vocabulary's order

    def compute_similarities(self, embedding: Floats) -> Floats:
        """Return, for each class, the highest cosine of `embedding` with one of its prompts."""
        return np.maximum.reduceat(self.prompt_embeddings @ embedding, self.first_prompt_indices)


def create_classifier(embedder: Embedder, vocabulary: Vocabulary) -> ZeroShotClassifier:
    """Return the classifier for `vocabulary`, embedding the prompts that are not cached."""
    labels = np.array([object_class.label for object_class in vocabulary.class_by_prompt.values()])
    first_prompt_indices = np.flatnonzero(np.append(True, labels[1:] != labels[:-1]))
    prompt_embeddings = embedder.embed_texts(list(vocabulary.class_by_prompt))
    return ZeroShotClassifier(prompt_embeddings, first_prompt_indices)
