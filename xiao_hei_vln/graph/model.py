"""The scene graph's immutable data model. Field names are the keys of `graph.json`."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

from xiao_hei_vln.geometry.boxes import Box, Vector

Predicate = Literal["on", "in", "above", "below", "near", "hanging on"]
EventKind = Literal["appeared", "moved", "removed"]
CorrectionAction = Literal["rename", "delete", "merge", "pin", "name-room", "name-location"]


@dataclass(frozen=True)
class SceneObject:
    """A labeled object with an upright bounding box, in meters and radians."""

    id: int
    label: str
    center: Vector
    size: Vector
    yaw: float = 0.0
    score: float = 1.0
    aliases: tuple[str, ...] = ()
    color: str | None = None
    names: dict[str, float] = field(default_factory=dict)  # class probabilities by label
    votes: dict[str, float] = field(default_factory=dict)  # detector vote fractions by label
    views: int = 0  # number of viewpoints that observed it
    nearest_range: float | None = None
    placed_by: str | None = None
    bearings: tuple[float, ...] = ()  # from the object to each viewpoint that observed it
    missed: int = 0  # number of viewpoints in which it was unoccluded but not detected
    approach: Vector | None = None  # (x, y, yaw) of a collision-free pose that faces it
    storey: int = 0  # the `id` of its storey
    first_seen: int | None = None  # nanoseconds, on the sensors' clock
    last_seen: int | None = None

    @cached_property
    def box(self) -> Box:
        """The bounding box given by `center`, `size` and `yaw`."""
        return Box(self.center, self.size, self.yaw)


@dataclass(frozen=True)
class Relation:
    """A directed spatial relation between the objects with the ids `subject` and `object`."""

    subject: int
    predicate: Predicate
    object: int


@dataclass(frozen=True)
class Room:
    """A labeled room with an upright bounding box and the ids of the objects that it contains."""

    id: int  # negative, so that it cannot collide with an object id
    label: str
    center: Vector
    size: Vector
    yaw: float
    objects: tuple[int, ...]
    approach: Vector | None = None  # (x, y, yaw) of a collision-free pose inside it
    storey: int = 0

    @property
    def as_object(self) -> SceneObject:
        """A `SceneObject` with this room's id, label and bounding box."""
        box_fields = (self.center, self.size, self.yaw)
        return SceneObject(
            self.id, self.label, *box_fields, approach=self.approach, storey=self.storey
        )


@dataclass(frozen=True)
class Storey:
    """One level of a building."""

    id: int
    floor_height: float  # z in the graph's frame


@dataclass(frozen=True)
class Event:
    """A change of the object `object`, which the robot observed at `stamp` nanoseconds."""

    stamp: int
    kind: EventKind
    object: int
    label: str
    origin: Vector | None = None  # its center before; None if it appeared
    destination: Vector | None = None  # its center after; None if it was removed
    last_seen: int | None = None  # at `origin`
    size: Vector = (0.0, 0.0, 0.0)


@dataclass(frozen=True)
class Correction:
    """A user's edit of the objects `ids`, or the name of the room or location at `position`."""

    number: int
    action: CorrectionAction
    ids: tuple[int, ...] = ()
    name: str = ""
    position: Vector | None = None
    yaw: float = 0.0
    pinned_object: SceneObject | None = None  # whose center and yaw are `position` and `yaw`


@dataclass(frozen=True)
class UncorrectedItems:
    """The originals of the items that corrections changed or removed, for undoing them."""

    objects: tuple[SceneObject, ...] = ()
    rooms: tuple[Room, ...] = ()
    events: tuple[Event, ...] = ()


@dataclass(frozen=True)
class SceneGraph:
    """Objects, rooms and spatial relations in the coordinate frame `frame_id`."""

    frame_id: str = "map"
    objects: tuple[SceneObject, ...] = ()
    relations: tuple[Relation, ...] = ()
    merged: dict[int, int] = field(default_factory=dict)  # surviving id by retired id
    models: dict[str, str] = field(default_factory=dict)
    looked_for: tuple[str, ...] | None = None  # detectable labels; None if the graph is exhaustive
    has_lidar: bool = True
    rooms: tuple[Room, ...] = ()
    stamp: int | None = None  # of the newest sensor data in the map, in nanoseconds
    robot_pose: Vector | None = None  # x, y and yaw at `stamp`
    crs: str | None = None  # WKT of a survey's coordinate reference system
    meters_per_unit: Vector | None = None  # divides a survey's x, y and z to give them in `crs`
    point_files: tuple[str, ...] = ()  # names of a survey's classified LAZ files
    storeys: tuple[Storey, ...] = ()  # empty if there is only one
    robot_storey: int = 0  # at `stamp`
    events: tuple[Event, ...] = ()  # oldest first
    locations: tuple[Room, ...] = ()  # named by corrections; each `approach` is the named pose
    corrections: tuple[Correction, ...] = ()  # oldest first
    uncorrected: UncorrectedItems | None = None
