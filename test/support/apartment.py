"""A scene graph of three rooms, with colors and a robot pose, for tests of queries."""

import math

from support.object_factories import make_scene_objects
from xiao_hei_vln.graph.model import Room, SceneGraph
from xiao_hei_vln.graph.relations import compute_relations
from xiao_hei_vln.vocabulary.classes import load_vocabulary

_CHAIR_SIZE = (0.45, 0.45, 0.9)
_ROWS = (
    ("sofa", "brown", (3, 4.4, 0.45), (2, 0.9, 0.9)),  # 0
    ("pillow", "yellow", (2.4, 4.4, 0.65), (0.4, 0.2, 0.4)),
    ("pillow", "purple", (3.6, 4.4, 0.65), (0.4, 0.2, 0.4)),
    ("picture", "red", (2.5, 4.97, 1.6), (0.6, 0.03, 0.6)),
    ("picture", "blue", (3.5, 4.97, 1.6), (0.4, 0.03, 0.4)),
    ("coffee table", "black", (3, 3.2, 0.2), (1, 0.6, 0.4)),  # 5
    ("tv remote", "black", (3.2, 3.2, 0.42), (0.18, 0.05, 0.03)),
    ("book", "red", (2.7, 3.2, 0.42), (0.2, 0.15, 0.04)),
    ("tv cabinet", "white", (3, 0.25, 0.25), (1.4, 0.45, 0.5)),
    ("tv", "black", (3, 0.25, 0.85), (1.1, 0.1, 0.7)),
    ("armchair", "blue", (0.6, 2.2, 0.5), (0.8, 0.8, 1)),  # 10
    ("floor lamp", "white", (4.5, 4.6, 0.8), (0.4, 0.4, 1.6)),
    ("potted plant", "green", (1.3, 4.5, 0.45), (0.6, 0.6, 0.9)),
    ("door", "white", (0.02, 1, 1.05), (0.04, 0.9, 2.1)),
    ("table", "brown", (8, 2, 0.375), (1.4, 0.9, 0.75)),
    ("chair", "brown", (7.6, 1.2, 0.45), _CHAIR_SIZE),  # 15
    ("chair", "brown", (8.4, 1.2, 0.45), _CHAIR_SIZE),
    ("chair", "gray", (8, 2.8, 0.45), _CHAIR_SIZE),
    ("bottle", "green", (8.2, 2, 0.9), (0.08, 0.08, 0.3)),
    ("cup", "white", (7.6, 2.1, 0.8), (0.08, 0.08, 0.1)),
    ("refrigerator", "gray", (9.55, 4.55, 0.9), (0.8, 0.8, 1.8)),  # 20
    ("ceiling lamp", "white", (8, 2, 2.4), (0.4, 0.4, 0.6)),
    ("window", "white", (9.97, 2, 1.6), (0.05, 1.2, 1.2)),
    ("trash can", "gray", (8.7, 4.7, 0.25), (0.3, 0.3, 0.5)),
    ("bed", "white", (3, 7.9, 0.3), (1.6, 2.1, 0.6)),
    ("pillow", "white", (3, 8.6, 0.7), (0.6, 0.3, 0.2)),  # 25
    ("nightstand", "brown", (1.85, 8.7, 0.25), (0.45, 0.45, 0.5)),
    ("lamp", "beige", (1.85, 8.7, 0.7), (0.25, 0.25, 0.4)),
    ("wardrobe", "brown", (5.65, 7, 1.1), (0.6, 1.5, 2.2)),
    ("ball", "red", (3, 7.5, 0.1), (0.2, 0.2, 0.2)),
    ("potted plant", "green", (0.5, 5.6, 0.65), (0.5, 0.5, 1.3)),  # 30
)
_OBJECTS = make_scene_objects(
    *((label, center, size, {"color": color}) for label, color, center, size in _ROWS)
)
APARTMENT = SceneGraph(
    objects=_OBJECTS,
    relations=compute_relations(_OBJECTS),
    merged={77: 25},
    looked_for=tuple(
        label for label, definition in load_vocabulary().definitions.items() if not definition.part
    ),
    rooms=(
        Room(-1, "living room", (3, 2.5, 1.35), (6, 5, 2.7), 0, tuple(range(14))),
        Room(-2, "kitchen", (8, 2.5, 1.35), (4, 5, 2.7), 0, tuple(range(14, 24))),
        Room(-3, "bedroom", (3, 7, 1.35), (6, 4, 2.7), 0, tuple(range(24, 31))),
    ),
    stamp=1_700_000_000_123_456_789,
    robot_pose=(3, 2, math.pi / 2),
)
