"""Selects the objects that exploration should see again, in general and for one query."""

import math

import numpy as np

from xiao_hei_vln.geometry.arrays import Floats
from xiao_hei_vln.geometry.boxes import Box, Vector, rotate_about_z
from xiao_hei_vln.graph.instruction_planning import find_avoided_regions
from xiao_hei_vln.graph.model import SceneGraph, SceneObject
from xiao_hei_vln.graph.query import Answer, Answerer
from xiao_hei_vln.navigation.next_view import (
    COVERAGE_RANGE_M,
    MIN_GAIN,
    NextView,
    ViewPlanner,
    ViewTarget,
)
from xiao_hei_vln.navigation.occupancy_grid import OccupancyGrid
from xiao_hei_vln.records import ObjectClass
from xiao_hei_vln.vocabulary.classes import Vocabulary

MAX_TARGET_COUNT = 200  # of each kind; the nearest to the robot are kept
UNSEEN_SIDE_GAIN = 0.1 * MIN_GAIN
NAMED_OBJECT_RANGE_M = 2.0
SEARCH_RANGE_M = 1.2  # from the center of each tile of a support
SEARCH_TILE_SIZE_M = 0.8
MAX_TILE_COUNT = 10  # along one side of a support
MIN_SUPPORT_AREA_M2 = 0.1
MIN_SUPPORT_HEIGHT_M = 0.3


def suggest_next_view(
    grid: OccupancyGrid,
    trajectory: Floats,
    answerer: Answerer,
    query: str | None,
    *,
    pose: Vector,
    vocabulary: Vocabulary,
    robot_radius: float,
) -> tuple[NextView | None, float]:
    """Return the next best view from `pose` after `trajectory` (N x 3), and the map's coverage.

    The view is drawn to what `query` needs, and keeps out of the regions that it avoids.
    """
    graph, avoid = answerer.graph, []
    planner = ViewPlanner(grid, np.vstack([trajectory[:, :2], pose[:2]]), robot_radius)
    targets = select_side_targets(graph, pose)
    if query:
        answer = answerer.ask(query, pose)
        targets += select_query_targets(graph, answer, vocabulary, pose)
        avoid = find_avoided_regions(answer.route, graph, grid)
    return planner.select_next_view(pose, targets, avoid), planner.coverage


def select_side_targets(graph: SceneGraph, pose: Vector) -> list[ViewTarget]:
    """Return a target for the unseen sides of each object near `pose`."""
    objects = [o for o in graph.objects if o.storey == graph.robot_storey]
    return _keep_nearest(
        [ViewTarget(o.box, UNSEEN_SIDE_GAIN, COVERAGE_RANGE_M, o.bearings) for o in objects],
        pose,
    )


def select_query_targets(
    graph: SceneGraph, answer: Answer, vocabulary: Vocabulary, pose: Vector
) -> list[ViewTarget]:
    """Return the objects that the query of `answer` names, and the supports on which its missing
    objects are likely to be. `answer` must come from `graph`.
    """
    named_indices: set[int] = set()
    missing_classes = []
    for noun in answer.resolved_nouns:
        named_indices.update(noun.node_indices or noun.alternative_indices)
        # A count may lack instances, and a relation that nothing satisfies lacks its subject.
        if not noun.node_indices or answer.is_count_query or answer.status == "none":
            label = noun.resolved_noun
            missing_classes.append(vocabulary.find_class(label) or ObjectClass(label))
    # One near view confirms a goal, but a reference needs a whole box.
    bearing_change = math.pi if answer.route else math.pi / 2
    targets: list[ViewTarget] = []
    for index, scene_object in enumerate(graph.objects):
        if scene_object.storey != graph.robot_storey:
            continue
        if any(_can_support(scene_object, c, vocabulary) for c in missing_classes):
            gain = MIN_GAIN * (2 if index in named_indices else 1)
            targets += (
                ViewTarget(tile, gain, SEARCH_RANGE_M, min_bearing_change=math.pi)
                for tile in _compute_tile_centers(scene_object.box)
            )
        if index in named_indices:
            targets.append(
                ViewTarget(scene_object.box, MIN_GAIN, NAMED_OBJECT_RANGE_M, (), bearing_change)
            )
    return _keep_nearest(targets, pose)


def _can_support(support: SceneObject, object_class: ObjectClass, vocabulary: Vocabulary) -> bool:
    """Return whether an object of `object_class` may rest on or in `support`."""
    support_class = vocabulary.find_class(support.label) or ObjectClass(support.label)
    length, width, height = support.size
    is_furniture = support_class.rests[:1] == ("floor",) and height > MIN_SUPPORT_HEIGHT_M
    return (
        (not object_class.rests or "furniture" in object_class.rests)
        and (support_class.holds or is_furniture)
        and length * width > MIN_SUPPORT_AREA_M2
        and max(length, width) > object_class.size[0]
    )


def _compute_tile_centers(box: Box) -> list[Box]:
    """Return a box of no size at the center of each tile of the footprint of `box`."""
    counts = np.ceil(np.array(box.size[:2]) / SEARCH_TILE_SIZE_M).clip(1, MAX_TILE_COUNT)
    fractions = (np.array([*np.ndindex(*counts.astype(int))]) + 0.5) / counts - 0.5
    centers = rotate_about_z(fractions * box.size[:2], box.yaw) + box.center[:2]
    return [Box((x, y, box.top), (0, 0, 0)) for x, y in centers.tolist()]


def _keep_nearest(targets: list[ViewTarget], pose: Vector) -> list[ViewTarget]:
    return sorted(targets, key=lambda t: math.dist(t.box.center[:2], pose[:2]))[:MAX_TARGET_COUNT]
