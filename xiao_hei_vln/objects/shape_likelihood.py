"""How typical a box is of a class, by the statistics of annotated rooms.

`benchmark/real/shape_statistics.py` estimates the distributions.
"""

import json
import math
from collections.abc import Sequence
from functools import cache
from typing import Any

from scipy.stats import multivariate_t

from xiao_hei_vln.files import DATA_DIRECTORY, read_text
from xiao_hei_vln.objects.class_priors import Measurement, get_unseen_base_height
from xiao_hei_vln.records import ObjectClass
from xiao_hei_vln.tracking.tolerances import MEASUREMENT_ERROR_M

STATISTICS_PATH = DATA_DIRECTORY / "class_shapes.json"
ALL_CLASSES_KEY = "*"
DEFAULT_LOG_RATIO = 1.5  # that of an average track; used where there are no statistics or no floor
MAX_LOG_RATIO = 5.0  # in either direction; the tails are estimated from few boxes


def describe_shape(length: float, height: float, elevation: float) -> list[float]:
    """Return the variables of the distributions, for a box `elevation` meters above the floor."""
    sizes = [math.log(size + MEASUREMENT_ERROR_M) for size in (length, height)]
    return sizes + [
        math.sqrt(max(z, 0) + MEASUREMENT_ERROR_M) for z in (elevation, elevation + height)
    ]


def compute_shape_log_ratio(
    object_class: ObjectClass, labels: Sequence[str], measurement: Measurement
) -> float:
    """Return the log of how much likelier the box is for `object_class` than for any object.

    `labels` are its own and its ancestors'; the first that has statistics is used.
    """
    distributions, box = _load_distributions(), measurement.box
    label = next((label for label in labels if label in distributions), None)
    elevation = box.bottom - measurement.floor_height
    if label is None or math.isnan(elevation):
        return DEFAULT_LOG_RATIO
    shapes = [
        describe_shape(box.size[0], box.size[2] + base_height, elevation - base_height)
        for base_height in (0, get_unseen_base_height(object_class, measurement))
    ]
    log_ratios = distributions[label].logpdf(shapes) - distributions[ALL_CLASSES_KEY].logpdf(shapes)
    return float(log_ratios.max().clip(-MAX_LOG_RATIO, MAX_LOG_RATIO))


@cache
def _load_distributions() -> dict[str, Any]:
    statistics = json.loads(read_text(STATISTICS_PATH))
    return {label: multivariate_t(**parameters) for label, parameters in statistics.items()}
