"""Text-to-image retrieval of objects for phrases that match no label, and `likeness.npz`."""

import io
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from xiao_hei_vln.errors import UserError
from xiao_hei_vln.geometry.arrays import Floats
from xiao_hei_vln.records import ObjectEmbedding

FILENAME = "likeness.npz"
SIMILARITY_TOLERANCE = 0.015  # matches this close to the highest similarity are also returned


@dataclass(frozen=True)
class EmbeddingSearch:
    """Matches a phrase's text embedding against the image embeddings of objects."""

    embeddings: Mapping[int, ObjectEmbedding]  # by object id
    embed_texts: Callable[[Sequence[str]], Floats]  # may load a model; no rows if it is unavailable
    min_similarity: float = 0.085  # the cosine that unrelated phrases reach with SigLIP 2

    def find_label_margins(self, phrase: str) -> dict[int, float]:
        """Return the objects that `phrase` describes best, as {id: margin}.

        The margin is the object's similarity to `phrase` minus that to its own label.
        """
        similarities = {
            object_id: float(object_embedding.embedding @ text_embedding)
            for text_embedding in self.embed_texts([phrase])
            for object_id, object_embedding in self.embeddings.items()
        }
        # The threshold is only midway to the object's best label similarity, because a paraphrase
        # never scores as high as a label that matches very well.
        matches = {
            object_id: similarity
            for object_id, similarity in similarities.items()
            if similarity
            > max(
                self.min_similarity,
                (self.min_similarity + self.embeddings[object_id].max_label_similarity) / 2,
            )
        }
        cutoff = max(matches.values(), default=0) - SIMILARITY_TOLERANCE
        return {
            object_id: similarity - self.embeddings[object_id].max_label_similarity
            for object_id, similarity in matches.items()
            if similarity > cutoff
        }


def serialize_embeddings(embeddings: Mapping[int, ObjectEmbedding]) -> bytes:
    """Return the content of `likeness.npz` for `embeddings`, which is keyed by object id."""
    vectors = np.array([value.embedding for value in embeddings.values()], np.float32)
    similarities = [value.max_label_similarity for value in embeddings.values()]
    np.savez(buffer := io.BytesIO(), ids=list(embeddings), embeddings=vectors, best=similarities)
    return buffer.getvalue()


def load_embeddings(path: Path) -> dict[int, ObjectEmbedding]:
    """Return the embeddings in the file `path` by object id. Raise UserError if it is invalid."""
    try:
        with np.load(path) as arrays:
            rows = zip(arrays["ids"].tolist(), arrays["embeddings"], arrays["best"], strict=True)
            return {
                object_id: ObjectEmbedding(vector, float(similarity))
                for object_id, vector, similarity in rows
            }
    except Exception as error:  # zipfile, zlib and NumPy raise unrelated exception types
        raise UserError(f"{path}: invalid embeddings file: {error}") from error
