"""Fixtures shared by all tests."""

import os
from pathlib import Path

import numpy as np
import pytest

from support import block_scene, depth_rig

os.environ["ROS_PYTHON_CHECK_FIELDS"] = "1"
SHARED_DATA_DIRECTORY = Path(__file__).parent.parent.parent / "shared" / "data"


@pytest.fixture(params=range(12))
def rng(request):
    """A seeded random generator; the test runs once for each of 12 seeds."""
    return np.random.default_rng(request.param)


@pytest.fixture(scope="session")
def shared_data_directory():
    """The directory of real recordings; the test is skipped if it is missing."""
    if not SHARED_DATA_DIRECTORY.is_dir():
        pytest.skip("../shared/data is missing: the real recordings cannot be redistributed")
    return SHARED_DATA_DIRECTORY


@pytest.fixture(scope="session")
def block_bag(tmp_path_factory):
    """The directory of a bag of the block scene."""
    return block_scene.write_bag(
        tmp_path_factory.mktemp("blocks") / "bag", block_scene.record_messages()
    )


@pytest.fixture(scope="session")
def depth_bag(tmp_path_factory):
    """The directory of a bag of the block scene from an RGB-D camera."""
    return block_scene.write_bag(
        tmp_path_factory.mktemp("depth") / "bag", depth_rig.record_messages()
    )


@pytest.fixture(scope="session")
def block_run(block_bag):
    """The result of replaying `block_bag` with the default settings."""
    return block_scene.replay_bag(block_bag)


@pytest.fixture(scope="session")
def inference_cache_path(tmp_path_factory):
    """The inference cache shared by the real-model tests, so each image is inferred once."""
    return str(tmp_path_factory.mktemp("inference_cache") / "cache.sqlite")
