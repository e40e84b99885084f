"""A directory of rooms, each with a `bag` and an `object_list.txt`, and their scoring rule."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from benchmark.real.model_fitting import TrainingScene
from xiao_hei_vln.evaluation.label_synonyms import LabelRules, is_scored, load_label_map
from xiao_hei_vln.geometry.transforms import invert_transform
from xiao_hei_vln.graph.model import SceneObject
from xiao_hei_vln.graph.serialization import load_graph
from xiao_hei_vln.pipeline.pipeline import Pipeline

TRUTH_FILENAME = "object_list.txt"
# Truth boxes a shelf of books or papers as one object or not at all, and door frames at random.
EXCLUDED_LABELS = ("book", "paper", "door frame", "doorframe")
RENDERED_WEIGHT = 0.3  # of a rendered scene's tracks in the fit; real rooms are the measure


@dataclass(frozen=True)
class Room:
    """One recording with its true objects."""

    name: str
    bag_path: Path
    true_objects: Sequence[SceneObject]
    is_rendered: bool = False  # and so its truth is complete


def find_rooms(directory: Path, names: Sequence[str], bag_name: str) -> list[Room]:
    """Return the rooms `names` in `directory`, or all that have a bag called `bag_name`."""
    paths = [directory / name for name in names] or [
        path.parent
        for path in sorted(directory.glob(f"*/{TRUTH_FILENAME}"))
        if (path.parent / bag_name).exists()
    ]
    return [Room(p.name, p / bag_name, load_graph(p / TRUTH_FILENAME).objects) for p in paths]


def load_label_rules(label_map_path: Path | None) -> LabelRules:
    """Return the rules for real rooms: the label map, if any, and `EXCLUDED_LABELS`."""
    return LabelRules(load_label_map(label_map_path) if label_map_path else None, EXCLUDED_LABELS)


def create_training_scene(pipeline: Pipeline, room: Room, rules: LabelRules) -> TrainingScene:
    """Return the tracks of the finished `pipeline`, with the truth of `room` in their frame."""

    def canonicalize_label(label: str) -> str | None:
        is_used = rules.is_selected(label) and (is_scored(label) or label == "unknown")
        return rules.get_class_key(label) if is_used else None

    world_from_map = invert_transform(pipeline.mapper.submap_integrator.map_from_world)
    world_objects = []
    for true_object in room.true_objects:
        if label := canonicalize_label(true_object.label):
            box = true_object.box.apply_transform(world_from_map)
            world_objects.append(
                replace(true_object, label=label, center=box.center, size=box.size, yaw=box.yaw)
            )
    evidence = [candidate.evidence for candidate in pipeline.compute_candidates()]
    context = pipeline.get_class_context()
    weight = RENDERED_WEIGHT if room.is_rendered else 1
    return TrainingScene(
        evidence,
        context,
        pipeline.mapper.submap_integrator.voxel_map,
        world_objects,
        canonicalize_label,
        room.is_rendered,
        weight,
    )
