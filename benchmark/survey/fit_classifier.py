"""Fit the survey's voxel classifier to the IGN tiles in a directory, and write its coefficients."""

import argparse
import json
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import laspy
import lightgbm
import numpy as np

from xiao_hei_vln.geometry.arrays import Floats, Ints
from xiao_hei_vln.survey import voxel_classifier
from xiao_hei_vln.survey.block_store import BlockStore
from xiao_hei_vln.survey.cloud_analysis import analyze_points
from xiao_hei_vln.survey.context_features import generate_context_features
from xiao_hei_vln.survey.las_reader import open_survey_input
from xiao_hei_vln.survey.settings import SurveyConfig
from xiao_hei_vln.survey.task_execution import open_task_mapper
from xiao_hei_vln.survey.tiles import build_tiles
from xiao_hei_vln.survey.voxel_classifier import CLASS_COUNT, TREE_DEPTH, TreeEnsemble

# Each tile is also thinned, so that the model covers sparser scans: (fraction kept, voxel count).
THINNING_LEVELS = ((1.0, 12_000), (0.4, 4_000), (0.12, 2_000))
ROUND_COUNT = 60
PARAMETERS = {
    "objective": "multiclass",
    "num_class": CLASS_COUNT,
    "max_depth": TREE_DEPTH,
    "num_leaves": 2**TREE_DEPTH,
    "learning_rate": 0.15,
    "feature_fraction": 0.3,
    "min_data_in_leaf": 80,
    "lambda_l2": 20,
    "max_bin": 63,
    "use_missing": False,
    "deterministic": True,
    "force_col_wise": True,
    "num_threads": 1,
    "verbose": -1,
}
_TARGET_BY_IGN_CLASS = np.full(256, -1)
_TARGET_BY_IGN_CLASS[[1, 64]] = voxel_classifier.OTHER_INDEX
_TARGET_BY_IGN_CLASS[[3, 4, 5]] = voxel_classifier.VEGETATION_INDEX
_TARGET_BY_IGN_CLASS[6] = voxel_classifier.BUILDING_INDEX

Samples = tuple[Floats, Ints]  # feature rows and class indices


def find_tiles(data_directory: Path) -> list[Path]:
    """Return the sorted paths of the IGN tiles in `data_directory`."""
    return sorted(data_directory.glob("ign_*.laz"))


def extract_samples(tile_path: Path) -> Samples:
    """Return a random sample of the labeled voxels of `tile_path`, at each thinning level."""
    las, rng, samples = laspy.read(tile_path), np.random.default_rng(0), []
    for fraction, sample_count in THINNING_LEVELS:
        with tempfile.TemporaryDirectory() as directory:
            thinned = las[rng.random(len(las)) < fraction]
            thinned.write(path := Path(directory) / "thinned.las")
            targets = _TARGET_BY_IGN_CLASS[np.asarray(thinned.classification)]
            rows, targets = _concatenate_samples(_compute_samples(path, targets))
        indices = rng.permutation(len(rows))[:sample_count]
        samples.append((rows[indices], targets[indices]))
    return _concatenate_samples(samples)


def fit_model(samples: Iterable[Samples]) -> TreeEnsemble:
    """Return gradient-boosted trees fitted to `samples`."""
    booster = lightgbm.train(
        PARAMETERS, lightgbm.Dataset(*_concatenate_samples(samples)), ROUND_COUNT
    )
    trees = [_flatten_tree(tree["tree_structure"]) for tree in booster.dump_model()["tree_info"]]
    return TreeEnsemble(*map(np.array, zip(*trees, strict=True)))


def _concatenate_samples(samples: Iterable[Samples]) -> Samples:
    rows, targets = zip(*samples, strict=True)
    return np.concatenate(rows), np.concatenate(targets)


def _compute_samples(path: Path, point_targets: Ints) -> Iterator[Samples]:
    """Yield each processing tile's labeled voxels. A voxel has the target of its first point."""
    config = SurveyConfig()
    with open_task_mapper(config.tiles) as map_tasks:
        las_files = open_survey_input([path], config.input).files
        store = BlockStore(path.parent, las_files, config.input, map_tasks)
        tiles = build_tiles(store, config.tiles.points, map_tasks)
    for tile in tiles:
        points, survey_indices, point_indices = tile.load_points()
        analysis = analyze_points(points, tile.build_terrain_raster(), config)
        cloud, targets = analysis.cloud, np.empty(len(points.xyz), int)
        targets[point_indices] = point_targets[survey_indices]
        targets = targets[cloud.source_indices[cloud.voxel_starts[:-1]]]
        is_used = (targets >= 0) & tile.contains_points(cloud.centers)
        rows = np.array(list(generate_context_features(analysis)), np.float32).T
        yield rows[is_used], targets[is_used]


def _flatten_tree(root: dict[str, Any]) -> tuple[list[int], list[float], list[float]]:
    """Return a LightGBM tree as a row of `TreeEnsemble`. A shallow leaf is its own two children."""
    level, nodes = [root], []
    for _ in range(TREE_DEPTH):
        nodes += level
        level = [node.get(side, node) for node in level for side in ("left_child", "right_child")]
    return (
        [node.get("split_feature", 0) for node in nodes],
        [round(node.get("threshold", 0), 5) for node in nodes],
        [round(node["leaf_value"], 4) for node in level],
    )


def main() -> None:
    """Fit the model to all tiles, and overwrite `MODEL_PATH` with one tree per line."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a directory of labeled `ign_*.laz` tiles")
    if not (tile_paths := find_tiles(parser.parse_args().data)):
        parser.error("the directory contains no `ign_*.laz` tile")
    model = fit_model(map(extract_samples, tile_paths))
    trees = zip(*(array.tolist() for array in vars(model).values()), strict=True)
    lines = (json.dumps(tree, separators=(",", ":")) for tree in trees)
    voxel_classifier.MODEL_PATH.write_text("[" + ",\n".join(lines) + "]\n")


if __name__ == "__main__":
    main()
