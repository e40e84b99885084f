"""The coarse-to-fine search against the direct one."""

import cv2
import numpy as np

from xiao_hei_vln.navigation import grid_search
from xiao_hei_vln.navigation.grid_search import Crossings, search_route


def test_coarse_search_reaches_the_same_stages_at_nearly_the_same_cost(rng, monkeypatch):
    noise = cv2.GaussianBlur(rng.normal(size=(121, 150)).astype(np.float32), (0, 0), 5)
    cell_costs = np.where(noise > np.quantile(noise, 0.65), np.float32(np.inf), np.float32(1))
    cell_costs[[0, -1]] = cell_costs[:, [0, -1]] = np.inf
    cells = rng.choice(np.flatnonzero(np.isfinite(cell_costs)), (4, 1))
    start, *stages = (Crossings(cell, cell, np.zeros(1)) for cell in cells)
    expected_legs = search_route(cell_costs, 0.05, start, stages)
    monkeypatch.setattr(grid_search, "MAX_DIRECT_SEARCH_CELL_COUNT", 0)
    legs = search_route(cell_costs, 0.05, start, stages)
    assert len(legs) == len(expected_legs)
    for index, (leg, expected_leg) in enumerate(zip(legs, expected_legs, strict=True)):
        assert (leg[0], leg[-1]) == (cells[index], cells[index + 1])
        assert np.isfinite(cell_costs.take(leg)).all()
        assert np.abs(np.diff(np.divmod(leg, 150))).max() <= 1
        assert len(leg) <= 1.2 * len(expected_leg)
