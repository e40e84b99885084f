"""Tests of pairing the objects of two runs and describing their changes."""

from dataclasses import replace

import numpy as np
import pytest

from support.object_factories import make_scene_objects
from xiao_hei_vln.evaluation.graph_diff import find_changes


def describe_changes(before_rows, after_rows, point_object_ids=None):
    before, after = make_scene_objects(*before_rows), make_scene_objects(*after_rows)
    return sorted((c.kind, c.amount) for c in find_changes(before, after, point_object_ids))


@pytest.mark.parametrize(
    ("after_row", "expected"),
    [
        (("desk", (0.02, 0, 0.5), (2, 1, 1)), []),
        (("desk", (0, 0, 0.5), (1, 2, 1), {"yaw": np.pi / 2}), []),
        (("desk", (0.3, 0.4, 0.5), (2, 1, 1)), [("moved", "by 0.50 m")]),
        (("desk", (0, 0, 0.5), (2, 1, 1), {"yaw": 1.0}), [("turned", "by 57°")]),
        (
            ("desk", (0.3, 0, 2.5), (2, 1, 5), {"yaw": 0.3}),
            [("grew", "from 2.00 x 1.00 x 1.00 m to 2.00 x 1.00 x 5.00 m")],
        ),
        (("bed", (0, 0.3, 0.5), (2, 1, 1)), [("relabelled", "from desk to bed; moved by 0.30 m")]),
        (
            ("desk", (5, 0, 0.5), (2, 1, 1)),
            [("added", "2.00 x 1.00 x 1.00 m"), ("removed", "2.00 x 1.00 x 1.00 m")],
        ),
    ],
)
def test_change_has_kind_and_amount(after_row, expected):
    assert describe_changes([("desk", (0, 0, 0.5), (2, 1, 1))], [after_row]) == expected


def test_trees_merge_and_split_instead_of_disappearing():
    separate = [("tree", (0, 0, 5), (6, 6, 10)), ("tree", (5, 0, 3), (4, 4, 6))]
    joined = [("tree", (2, 0, 9), (10, 6, 18))]
    (first_kind, _), merge = describe_changes(separate, joined)
    assert (first_kind, merge) == ("grew", ("merged", "100% into tree 0"))
    assert [kind for kind, _ in describe_changes(joined, separate)] == ["shrank", "split"]


def test_shared_points_distinguish_removal_from_merge_inside_one_box():
    canopy, sapling = ("tree", (0, 0, 9), (12, 12, 18)), ("tree", (3, 0, 1), (2, 2, 2))
    old_ids = np.array([0, 0, 0, 0, 1, 1])
    for new_id, expected_kind in ((0, "merged"), (-1, "removed")):
        new_ids = np.where(old_ids == 1, new_id, 0)
        changes = describe_changes([canopy, sapling], [canopy], (old_ids, new_ids))
        assert [kind for kind, _ in changes] == [expected_kind]


def test_only_the_deleted_object_differs_whatever_the_order_and_ids(rng):
    before = make_scene_objects(
        *(
            (rng.choice(["chair", "box"]), tuple(rng.uniform(0, 6, 3)), tuple(rng.uniform(0, 1, 3)))
            for _ in range(60)
        )
    )
    deleted, *kept = (before[index] for index in rng.permutation(len(before)))
    after = [replace(scene_object, id=100 + index) for index, scene_object in enumerate(kept)]
    assert [(c.before, c.after) for c in find_changes(before, after)] == [(deleted, None)]
    assert [(c.before, c.after) for c in find_changes(after, before)] == [(None, deleted)]
