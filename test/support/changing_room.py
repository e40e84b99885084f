"""A rendered room of blocks whose contents change between days."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from benchmark import history
from benchmark.trajectory import Trajectory
from xiao_hei_vln.config import Config
from xiao_hei_vln.geometry.boxes import Box
from xiao_hei_vln.graph.model import SceneGraph
from xiao_hei_vln.persistence.map_archive import deserialize_map_state, serialize_map_state
from xiao_hei_vln.pipeline.pipeline import Pipeline

ROOM_SIZE = (5.5, 4.0, 2.4)
LAP = Trajectory([(0.7, 2.0), (4.8, 2.0)], {0: 5.0})  # carving starts after relocalization
CONFIG = Config().with_overrides({"map.frame": "map"})


def create_block(label, x, y):
    """Return a block of the class `label` that stands on the floor at (`x`, `y`)."""
    size = history.SIZE_BY_LABEL[label]
    color_index = 6 + list(history.SIZE_BY_LABEL).index(label)
    return history.Block(color_index, Box((x, y, size[2] / 2), size, 0.5))


CABINET, CHAIR = create_block("cabinet", 1.7, 3.2), create_block("chair", 3.8, 3.3)
MOVED_CHAIR, SUITCASE = create_block("chair", 4.2, 0.7), create_block("suitcase", 1.3, 0.8)
STOOL = create_block("stool", 2.7, 0.7)
FIRST_BLOCKS, SECOND_BLOCKS = (CABINET, CHAIR, SUITCASE), (CABINET, MOVED_CHAIR, STOOL)


class Day(NamedTuple):
    """The results of one day."""

    archive: bytes
    graph: SceneGraph


def create_pipeline(archive=None, transform_state=lambda map_state: map_state, live=False):
    """Return a pipeline that resumes the content `archive` of a map.zip, if there is one."""
    frontend = history.NoisyColorFrontend(np.random.default_rng(0), miss_probability=0)
    map_state = archive and transform_state(deserialize_map_state(archive))
    return Pipeline(CONFIG, frontend, live=live, map_state=map_state)


def map_day(blocks, day, archive=None):
    """Drive past `blocks` on `day`, and return the results."""
    pipeline = create_pipeline(archive)
    history.process_records(pipeline, history.generate_records(blocks, day, ROOM_SIZE, LAP))
    return capture_day(pipeline)


def capture_day(pipeline):
    """Return the current results of `pipeline`."""
    snapshot, map_state = pipeline.capture_state()
    return Day(serialize_map_state(map_state), snapshot.graph)


def get_ids(graph):
    """Return the id of each label in `graph`."""
    return {scene_object.label: scene_object.id for scene_object in graph.objects}


def transform_views(store, new_from_old):
    """Move the stored views of `store` by `new_from_old`, as a loop closure does."""
    for viewpoint_id, views in store.views_by_viewpoint.items():
        store.views_by_viewpoint[viewpoint_id] = tuple(
            replace(view, world_from_camera=new_from_old @ view.world_from_camera) for view in views
        )
