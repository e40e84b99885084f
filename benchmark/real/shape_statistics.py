"""Estimate each class's distribution of size and elevation from the object lists of many rooms."""

import argparse
import json
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from xiao_hei_vln.graph.serialization import load_graph
from xiao_hei_vln.objects.shape_likelihood import ALL_CLASSES_KEY, STATISTICS_PATH, describe_shape
from xiao_hei_vln.vocabulary.classes import load_vocabulary

MIN_INSTANCE_COUNT = 8
DEGREES_OF_FREEDOM = 4  # of Student's t; partial scans give heavy tails
COVARIANCE_FRACTION = 0.7  # the scale matrix of such a distribution is below its covariance
MEASUREMENT_VARIANCES = (0.04, 0.04, 0.01, 0.01)  # a track's box is less exact than an annotation


def estimate_distribution(shapes: Sequence[Sequence[float]]) -> dict[str, object]:
    """Return the arguments of `scipy.stats.multivariate_t` that describe `shapes`."""
    scale = COVARIANCE_FRACTION * np.cov(np.transpose(shapes)) + np.diag(MEASUREMENT_VARIANCES)
    center = np.median(shapes, axis=0)
    return {
        "loc": center.round(2).tolist(),
        "shape": scale.round(3).tolist(),
        "df": DEGREES_OF_FREEDOM,
    }


def main() -> None:
    """Rewrite the bundled statistics from the object lists on the command line."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("paths", type=Path, nargs="+", help="object lists with the floor at z = 0")
    vocabulary, shapes_by_label = load_vocabulary(), defaultdict(list)
    for path in parser.parse_args().paths:
        for o in load_graph(path).objects:
            names = (o.label, o.label.removesuffix("s"), o.label.removesuffix("es"), f"{o.label}s")
            object_class = next(filter(None, map(vocabulary.find_class, names)), None)
            if object_class and not object_class.part:
                shape = describe_shape(max(o.size[:2]), o.size[2], o.box.bottom)
                shapes_by_label[object_class.label].append(shape)
                shapes_by_label[ALL_CLASSES_KEY].append(shape)
    lines = [
        f"{json.dumps(label)}: {json.dumps(estimate_distribution(shapes))}"
        for label, shapes in sorted(shapes_by_label.items())
        if len(shapes) >= MIN_INSTANCE_COUNT
    ]
    STATISTICS_PATH.write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    main()
