"""Even random sampling of the points of dense range sensors."""

import numpy as np

from xiao_hei_vln.geometry.arrays import Ints


def sample_indices(count: int, sample_count: int, seed: int) -> Ints:
    """Return `sample_count` ascending indices below `count`, which must be larger.

    There is one random index per stratum, because a fixed stride would alias with the sensor's
    rows. A new `seed` for each message lets a stationary sensor fill in the gaps.
    """
    bounds = np.arange(sample_count + 1) * count // sample_count
    fractions = np.random.default_rng(seed).random(sample_count)
    return bounds[:-1] + (fractions * np.diff(bounds)).astype(int)
