"""Loads a saved scene graph for querying."""

import logging
from collections.abc import Mapping, Sequence
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from xiao_hei_vln.config import Config, load_config
from xiao_hei_vln.errors import UserError
from xiao_hei_vln.geometry.arrays import Floats
from xiao_hei_vln.graph import embedding_search
from xiao_hei_vln.graph.query import Answerer
from xiao_hei_vln.graph.serialization import find_run_file, load_graph
from xiao_hei_vln.navigation.occupancy_grid import OccupancyGrid
from xiao_hei_vln.records import ObjectEmbedding

if TYPE_CHECKING:
    from xiao_hei_vln.vision.embedder import Embedder

log = logging.getLogger(__name__)

# The search thresholds of the models, other than the default, that made a run's embeddings.
MIN_SIMILARITY_BY_REPO_ID = {"google/siglip-base-patch16-224": 0.06}  # used by version 0.2


def answerer_of(path: Path | str) -> Answerer:
    """Return an `Answerer` for the graph file or run directory at `path`.

    If the run saved object embeddings, a phrase that matches no label is searched for among them.
    Instructions are planned on the run's occupancy grid, with its `navigation.robot_radius`.
    """
    run_path = Path(path).expanduser()
    graph, search, settings_path = load_graph(run_path), None, None
    if embeddings_path := find_run_file(run_path, embedding_search.FILENAME):
        # A survey has no embeddings, and its settings are of another type.
        settings_path = find_run_file(run_path, "settings.yaml")
        embeddings = embedding_search.load_embeddings(embeddings_path)
        search = _create_search(embeddings, settings_path, graph.models.get("namer", ""))

    def load_grid() -> OccupancyGrid:
        from xiao_hei_vln.persistence.occupancy_file import load_occupancy_grid  # slow import

        return load_occupancy_grid(run_path, graph)

    robot_radius = _load_run_config(settings_path).navigation.robot_radius
    return Answerer(graph, search=search, load_grid=load_grid, robot_radius=robot_radius)


def _create_search(
    embeddings: Mapping[int, ObjectEmbedding], settings_path: Path | None, model_name: str
) -> embedding_search.EmbeddingSearch:
    """Return a search that embeds text with the model that made `embeddings`."""
    if min_similarity := MIN_SIMILARITY_BY_REPO_ID.get(model_name):
        embed_texts = partial(_embed_texts, settings_path, model_name)
        return embedding_search.EmbeddingSearch(embeddings, embed_texts, min_similarity)
    return embedding_search.EmbeddingSearch(embeddings, partial(_embed_texts, settings_path, None))


def _load_run_config(settings_path: Path | None) -> Config:
    return load_config(settings_path or "default")


def _embed_texts(settings_path: Path | None, repo_id: str | None, phrases: Sequence[str]) -> Floats:
    """Return the embeddings of `phrases`, or no rows if the run's model is not available here."""
    try:
        return _get_embedder(settings_path, repo_id).embed_texts(phrases)
    except UserError as error:
        log.warning("cannot search by appearance: %s", error)
        return np.empty((0, 0))


@cache
def _get_embedder(settings_path: Path | None, repo_id: str | None) -> "Embedder":
    from xiao_hei_vln.vision.embedder import REPO_ID, Embedder  # slow import, rarely needed
    from xiao_hei_vln.vision.inference_cache import InferenceCache
    from xiao_hei_vln.vision.runtime import Runtime

    config = _load_run_config(settings_path).with_overrides({"models.device": "auto"})
    return Embedder(config.namer, Runtime(config.models), InferenceCache(""), repo_id or REPO_ID)
