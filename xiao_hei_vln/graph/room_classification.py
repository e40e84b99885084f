"""Classifies a room from the labels of the objects that it contains."""

from collections import Counter
from collections.abc import Iterable

# "label weight" pairs for each room type. An unlisted label is looked up by its last word.
_INDICATORS_BY_ROOM = {
    "bedroom": "bed 6, crib 5, nightstand 2, bedside table 2, wardrobe 2, dresser 1, blanket 1",
    "living room": "sofa 4, couch 4, coffee table 2, armchair 1, tv 1, tv cabinet 1, fireplace 2",
    "kitchen": "refrigerator 3, stove 4, oven 3, dishwasher 3, microwave 2, kitchen counter 3, "
    "kitchen cabinet 2, range hood 3, sink 1, kettle 1, toaster 1",
    "bathroom": "toilet 6, bathtub 5, shower 5, sink 1, towel 1",
    "office": "desk 2, office chair 2, monitor 2, keyboard 1, file cabinet 2, whiteboard 2, "
    "printer 2, laptop 1",
    "dining room": "dining table 2, table 1, chair 1, plate 1, wine glass 1",
    "laundry room": "washing machine 4, dryer 3, ironing board 2, laundry basket 1",
}
_LABEL_WEIGHTS_BY_ROOM = {
    room: {indicator[:-2]: int(indicator[-1]) for indicator in indicators.split(", ")}
    for room, indicators in _INDICATORS_BY_ROOM.items()
}
ROOM_LABEL_BY_NAME = {name: name for name in (*_INDICATORS_BY_ROOM, "corridor", "room")}
ROOM_LABEL_BY_NAME |= dict.fromkeys(("livingroom", "lounge", "sitting room"), "living room")
ROOM_LABEL_BY_NAME |= {
    "study": "office",
    "restroom": "bathroom",
    "hallway": "corridor",
    "hall": "corridor",
}
MIN_ROOM_SCORE = 3
MAX_CORRIDOR_WIDTH_M = 2.2


def compute_room_scores(labels: Iterable[str]) -> list[tuple[str, float]]:
    """Return (room label, score) for every room type, highest score first.

    Each distinct object label adds its weight times the square root of its count, capped at 4.
    """
    label_counts = Counter(label.lower() for label in labels)

    def compute_score(weights: dict[str, int]) -> float:
        terms = (
            (weights.get(label) or weights.get(label.rpartition(" ")[2], 0), count)
            for label, count in label_counts.items()
        )
        return float(sum(weight * min(count, 4) ** 0.5 for weight, count in terms))

    return sorted(
        ((room, compute_score(weights)) for room, weights in _LABEL_WEIGHTS_BY_ROOM.items()),
        key=lambda pair: -pair[1],
    )


def classify_room(labels: Iterable[str], length: float, width: float) -> str:
    """Return the room type that the object `labels` indicate.

    Below `MIN_ROOM_SCORE`, return "corridor" or "room" from `length` and `width`, in meters.
    """
    room_label, score = compute_room_scores(labels)[0]
    if score >= MIN_ROOM_SCORE:
        return room_label
    return "corridor" if width <= MAX_CORRIDOR_WIDTH_M and length > 2.5 * width else "room"
