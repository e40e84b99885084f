"""Estimates whether each voxel is vegetation, building or other, with gradient-boosted trees.

`python -m benchmark.survey.fit_classifier` fits the trees to airborne scans.
"""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache

import numpy as np
from numba import njit
from scipy.special import softmax

from xiao_hei_vln.files import DATA_DIRECTORY
from xiao_hei_vln.geometry.arrays import Bools, Floats, Ints
from xiao_hei_vln.survey.cloud_analysis import CloudAnalysis
from xiao_hei_vln.survey.context_features import generate_context_features

MODEL_PATH = DATA_DIRECTORY / "survey_classifier.json"
OTHER_INDEX, VEGETATION_INDEX, BUILDING_INDEX, CLASS_COUNT = 0, 1, 2, 3
TREE_DEPTH = 5
MAX_POINTS_PER_VOXEL = 10  # the training scans are sparser
_SMOOTHING_STEP_COUNT = 2
_BATCH_SIZE = 2048  # voxels; their features fit in the CPU's cache


@dataclass(frozen=True, eq=False)
class TreeEnsemble:
    """Complete binary trees in heap order, one per row. Tree n scores class n % `CLASS_COUNT`."""

    feature_indices: Ints
    thresholds: Floats  # the right child takes the values above it
    leaf_values: Floats

    def predict_probabilities(self, features: Iterable[Floats]) -> Floats:
        """Return the `CLASS_COUNT` x N probabilities of N samples, given each feature's N values.

        A value is reduced to one byte at once: the number of the feature's thresholds below it.
        """
        bins, threshold_bins = [], np.zeros(self.thresholds.shape, np.uint8)
        for index, values in enumerate(features):
            is_used = self.feature_indices == index
            edges, threshold_bins[is_used] = np.unique(
                self.thresholds[is_used].astype(np.float32), return_inverse=True
            )
            bins.append(_count_edges_below(np.ascontiguousarray(values, np.float32), edges))
        scores = _sum_leaf_values(
            np.array(bins), self.feature_indices, threshold_bins, self.leaf_values.astype("f4")
        )
        return softmax(scores, axis=0)


@cache
def load_model() -> TreeEnsemble:
    """Return the fitted model in `MODEL_PATH`."""
    feature_indices, thresholds, leaf_values = zip(*json.loads(MODEL_PATH.read_text()), strict=True)
    return TreeEnsemble(np.array(feature_indices), np.array(thresholds), np.array(leaf_values))


def find_supported_voxels(analysis: CloudAnalysis) -> Bools:
    """Return a mask of the voxels that have return counts and an airborne scan's density."""
    cloud, points = analysis.cloud, analysis.cloud.points
    is_airborne = (points.return_counts > 0) & ~points.is_street_level
    mean_point_counts = analysis.features.average_neighbors(cloud.point_counts * 1.0)
    return is_airborne[cloud.voxel_starts[:-1]] & (mean_point_counts < MAX_POINTS_PER_VOXEL)


def estimate_probabilities(analysis: CloudAnalysis, is_supported: Bools) -> Floats:
    """Return the class probabilities of the voxels in `is_supported`, smoothed over neighbors.

    The result has one row per class.
    """
    probabilities = load_model().predict_probabilities(generate_context_features(analysis))
    probabilities *= is_supported
    for row in probabilities:
        row += 2 * analysis.features.diffuse_values(row, _SMOOTHING_STEP_COUNT)
    probabilities = probabilities.compress(is_supported, axis=1)
    return probabilities / probabilities.sum(axis=0)


@njit(cache=True, nogil=True)
def _count_edges_below(values: Floats, edges: Floats) -> Ints:
    """Return `np.searchsorted(edges, values)`, with comparisons that compile to SIMD."""
    counts = np.zeros(len(values), np.uint8)
    for start in range(0, len(values), _BATCH_SIZE):
        batch = values[start : start + _BATCH_SIZE]
        batch_counts = np.zeros(len(batch), np.int32)
        for edge in edges:
            for n in range(len(batch)):
                batch_counts[n] += batch[n] > edge
        for n in range(len(batch)):
            counts[start + n] = batch_counts[n]
    return counts


@njit(cache=True, nogil=True)
def _sum_leaf_values(
    bins: Ints, feature_indices: Ints, threshold_bins: Ints, leaf_values: Floats
) -> Floats:
    """Return each class's scores. A batch visits every node, which compiles to branchless SIMD."""
    scores = np.zeros((CLASS_COUNT, bins.shape[1]), np.float32)
    for start in range(0, bins.shape[1], _BATCH_SIZE):
        stop = min(start + _BATCH_SIZE, bins.shape[1])
        nodes = np.empty(stop - start, np.uint8)
        for tree in range(len(leaf_values)):
            nodes[:] = 0
            for index in range(2**TREE_DEPTH - 1):
                values = bins[feature_indices[tree, index]][start:stop]
                node, threshold = np.uint8(index), threshold_bins[tree, index]
                left, right = np.uint8(2 * index + 1), np.uint8(2 * index + 2)
                for n in range(len(nodes)):
                    child = right if values[n] > threshold else left
                    nodes[n] = child if nodes[n] == node else nodes[n]
            leaves, class_scores = leaf_values[tree], scores[tree % CLASS_COUNT][start:stop]
            for n in range(len(nodes)):
                class_scores[n] += leaves[np.uint8(nodes[n] - (2**TREE_DEPTH - 1))]
    return scores
