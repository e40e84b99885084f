"""Tests of the nearest-neighbor search and the per-voxel principal component analysis."""

import numpy as np
import pytest
from scipy.spatial import KDTree

from xiao_hei_vln.survey.local_features import LocalFeatures
from xiao_hei_vln.survey.nearest_neighbors import (
    MAX_NEIGHBOR_DISTANCE_M,
    NEIGHBOR_COUNT,
    find_nearest_neighbors,
)


@pytest.mark.parametrize("point_count", [1, 11, 3000])
@pytest.mark.parametrize("extent", [(2, 2, 2), (12, 12, 0), (15, 15, 15), (0, 300, 0)])
def test_nearest_neighbors_match_kd_tree(rng, point_count, extent):
    centers = rng.normal(size=(point_count, 3)) * np.divide(extent, 3)
    indices, distances = find_nearest_neighbors(centers)
    expected = KDTree(centers).query(centers, NEIGHBOR_COUNT)[0]
    np.testing.assert_allclose(distances, expected.clip(max=MAX_NEIGHBOR_DISTANCE_M), atol=1e-5)
    np.testing.assert_allclose(
        np.linalg.norm(centers[indices] - centers[:, None], axis=2),
        np.where(expected < MAX_NEIGHBOR_DISTANCE_M, expected, 0),
        atol=1e-5,
    )


def test_nearest_neighbor_ties_go_to_the_lower_index():
    indices, _ = find_nearest_neighbors(np.arange(20.0)[:, None] * [0.25, 0, 0])
    assert indices[10].tolist() == [10, 9, 11, 8, 12, 7, 13, 6, 14, 5, 15, 4]


def test_closed_form_pca_matches_eigh(rng):
    points = (
        rng.normal(size=(300, 3))
        * rng.uniform(0.01, 0.4, 3)
        @ np.linalg.qr(rng.normal(size=(3, 3)))[0]
    )
    features = LocalFeatures.from_centers(points + 100)
    variances, eigenvectors = np.linalg.eigh(
        [np.cov(points[indices].T, bias=True) for indices in features.neighbor_indices]
    )
    np.testing.assert_allclose(features.principal_deviations, np.sqrt(variances), atol=1e-4)
    np.testing.assert_allclose(
        np.abs((features.normals * eigenvectors[..., 0]).sum(axis=1)), 1, atol=1e-4
    )
