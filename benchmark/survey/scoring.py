"""Confusion counts that can be summed over scans, and the metrics derived from them."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from scipy.optimize import linear_sum_assignment

from xiao_hei_vln.geometry.arrays import Bools, Ints
from xiao_hei_vln.graph.model import SceneObject
from xiao_hei_vln.survey.point_classes import POST_CLASSES, PointClass

VEGETATION_CLASSES = (PointClass.SHRUB, PointClass.TREE)
# Horizontal distance between box centers.
MAX_MATCH_DISTANCE_M = {PointClass.TREE: 2.0} | dict.fromkeys(POST_CLASSES, 1.0)


class ConfusionCounts(Counter[tuple[str, str]]):
    """Counts keyed by (metric name, "correct" | "predicted" | "expected")."""

    def add_masks(self, name: str, predicted: Bools, expected: Bools) -> None:
        """Add the per-point boolean masks `predicted` and `expected` to the metric `name`."""
        self._add_counts(
            name, int((predicted & expected).sum()), int(predicted.sum()), int(expected.sum())
        )

    def _add_counts(self, name: str, correct: int, predicted: int, expected: int) -> None:
        self.update(
            {
                (name, "correct"): correct,
                (name, "predicted"): predicted,
                (name, "expected"): expected,
            }
        )

    def compute_precision_recall(self, name: str) -> tuple[float, float]:
        """Return (precision, recall) of the metric `name`; each is 0 if its denominator is 0."""
        return self[name, "correct"] / max(self[name, "predicted"], 1), self.compute_recall(name)

    def compute_recall(self, name: str) -> float:
        """Return the recall of the metric `name`, or 0 if nothing is expected."""
        return self[name, "correct"] / max(self[name, "expected"], 1)

    def compute_f1(self, name: str) -> float:
        """Return the F1 score of the metric `name`, or 0 if it has no counts."""
        return 2 * self[name, "correct"] / max(self[name, "predicted"] + self[name, "expected"], 1)

    def compute_iou(self, name: str) -> float:
        """Return the intersection over union of the metric `name`, or 0 if it has no counts."""
        return self.compute_f1(name) / (2 - self.compute_f1(name))

    def add_roadside_points(self, predicted: Ints, expected: Ints) -> None:
        """Add per-class counts and guardrail/vegetation confusions from per-point class codes."""
        for point_class in (
            PointClass.GROUND,
            PointClass.GRASS,
            PointClass.SHRUB,
            PointClass.TREE,
            PointClass.GUARDRAIL,
        ):
            self.add_masks(
                f"{point_class.label} points", predicted == point_class, expected == point_class
            )
        is_vegetation = (predicted >= PointClass.GRASS) & (predicted <= PointClass.TREE)
        self.add_masks(
            "shrub as guardrail", predicted == PointClass.GUARDRAIL, expected == PointClass.SHRUB
        )
        self.add_masks(
            "guardrail as tree", predicted == PointClass.TREE, expected == PointClass.GUARDRAIL
        )
        self.add_masks("guardrail as any plant", is_vegetation, expected == PointClass.GUARDRAIL)

    def add_objects(
        self, predicted: Sequence[SceneObject], expected: Sequence[SceneObject]
    ) -> None:
        """Add the object-level counts of each class in MAX_MATCH_DISTANCE_M."""
        for point_class in MAX_MATCH_DISTANCE_M:
            class_predicted, class_expected = (
                [o for o in x if o.label == point_class.label] for x in (predicted, expected)
            )
            pairs = match_objects(
                class_predicted, class_expected, MAX_MATCH_DISTANCE_M[point_class]
            )
            self._add_counts(
                f"{point_class.label}s", len(pairs), len(class_predicted), len(class_expected)
            )


def match_objects(
    predicted: Sequence[SceneObject], expected: Sequence[SceneObject], max_distance: float
) -> list[tuple[SceneObject, SceneObject]]:
    """Return one-to-one (predicted, expected) pairs within `max_distance` meters horizontally."""
    a, b = (np.reshape([obj.center[:2] for obj in x], (-1, 2)) for x in (predicted, expected))
    distances = np.linalg.norm(a[:, None] - b, axis=2)
    pairs = zip(
        *linear_sum_assignment(np.where(distances <= max_distance, distances, 1e6)), strict=True
    )
    return [(predicted[i], expected[j]) for i, j in pairs if distances[i, j] <= max_distance]


def print_markdown_table(headers: str, rows: Sequence[Sequence[object]]) -> None:
    """Print a Markdown table with the comma-separated `headers`; floats have 3 decimals."""
    for row in (column_names := headers.split(","), ["---"] * len(column_names), *rows):
        print("|", " | ".join(f"{x:.3f}" if isinstance(x, float) else str(x) for x in row), "|")
    print()
