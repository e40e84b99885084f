"""An archive that unpacks to far more than its size, or has a broken pose graph, is refused."""

import io
import json
import tracemalloc
import zipfile

import numpy as np
import pytest

from xiao_hei_vln.errors import UserError
from xiao_hei_vln.geometry.masks import Mask
from xiao_hei_vln.persistence.map_archive import deserialize_map_state, serialize_map_state


def repack_archive(block_run, mutate):
    with zipfile.ZipFile(io.BytesIO(serialize_map_state(block_run.pipeline.export_state()))) as old:
        members = {name: old.read(name) for name in old.namelist()}
    mutate(members, map_json := json.loads(members["map.json"]))
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED, compresslevel=1) as new:
        for name, content in (members | {"map.json": json.dumps(map_json)}).items():
            new.writestr(name, content)
    return file.getvalue()


def add_full_masks(_, map_json):
    mask = Mask(0, 0, np.ones((4096, 4096), bool), 4096).to_json_fields()
    track = map_json["tracks"][0]
    track["observations"] = [track["observations"][0] | {"mask": mask}] * 150
    for view in map_json["views"]:
        view["camera"] = {"width": 4096, "height": 4096}


@pytest.mark.parametrize(
    ("mutate", "expected_message"),
    [
        (add_full_masks, "unpack to over the limit"),
        (lambda members, _: members.update({"voxels.bin": bytes(60 << 20)}), "uncompressed size"),
        (lambda _, map_json: map_json["pose_graph"].update(current_node=999), "node ids must be"),
        (lambda _, map_json: map_json["pose_graph"].update(active_partition=7), "its partitions"),
        (lambda _, map_json: map_json["path"].pop(), r"expected \d+ node ids"),
    ],
)
def test_invalid_archive_is_refused_in_little_memory(block_run, mutate, expected_message):
    data = repack_archive(block_run, mutate)
    tracemalloc.start()
    try:
        with pytest.raises(UserError, match=expected_message):
            deserialize_map_state(data)
        assert tracemalloc.get_traced_memory()[1] < 100e6
    finally:
        tracemalloc.stop()


def test_archive_without_a_pose_graph_opens_as_one_rigid_part(block_run):
    data = repack_archive(block_run, lambda _, map_json: map_json.pop("pose_graph"))
    state = deserialize_map_state(data).voxel_map_state
    assert len(state.graph.nodes) == 1
    assert len(state.graph.voxel_node_ids) == len(state.voxels) > 0
