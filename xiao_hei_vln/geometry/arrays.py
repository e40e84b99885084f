"""Array type aliases and vector norms."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]
Pixels = NDArray[Any]


def compute_norms(vectors: Floats) -> Floats:
    """Return Euclidean norms along the last axis; several times faster than `np.linalg.norm`."""
    return np.sqrt(np.einsum("...i,...i->...", vectors, vectors))
