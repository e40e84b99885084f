"""Furnishing procedures for each room type."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from benchmark.layout import CEILING_HEIGHT_M, RoomLayout, measure_surface_height
from benchmark.scene import ObjectInstance
from xiao_hei_vln.geometry.boxes import Box, rotate_about_z, to_vector

ORNAMENTS = ("vase", "small potted plant", "photo", "candle", "book", "clock", "bowl")


def _sample_names(room: RoomLayout, names: Sequence[str], count: int) -> list[str]:
    return [str(name) for name in room.rng.choice(names, count, replace=False)]


def _add_wall_furniture(room: RoomLayout, name: str, *supported_names: str) -> None:
    for support in room.place_against_wall([room.create_object(name)]):
        room.place_on_support(support, supported_names)
        _add_front_keepout(room, support)


def _add_front_keepout(room: RoomLayout, instance: ObjectInstance) -> None:
    width, depth, _ = instance.model.size
    center = rotate_about_z(np.array([0, -depth / 2 - 0.3, 0.5]), instance.yaw) + instance.position
    room.keepout_boxes.append(Box(to_vector(center), (width, 0.6, 1), instance.yaw))


def _scatter_along_walls(room: RoomLayout, *names: str) -> None:
    for name in names:
        room.place_against_wall([room.create_object(name, yaw=room.rng.normal(0, 0.3))])


def _create_pillows(
    room: RoomLayout, seat: ObjectInstance, count: int, y: float
) -> list[ObjectInstance]:
    """Return `count` pillows in a row on `seat`, spaced so that adjacent pillows touch."""
    first_x = room.rng.uniform(-0.15, 0.15) - 0.22 * (count - 1)
    pillows = [room.create_object("pillow", first_x + 0.44 * i, y) for i in range(count)]
    base_z = measure_surface_height(seat, 0.1, y - 0.12) - 0.02
    return [replace(pillow, position=(*pillow.position[:2], base_z)) for pillow in pillows]


def _add_fixtures(room: RoomLayout, *, window_count: int) -> None:
    for door in room.place_against_wall([room.create_object("door")]):
        recessed_door = door.apply_transform(
            rotate_about_z(np.array([0, door.model.size[1] / 2, 0]), door.yaw), 0
        )
        room.scene.objects[-1] = recessed_door
        _add_front_keepout(room, recessed_door)
    for _ in range(window_count):
        room.mount_on_wall("window", 1.6)
    room.mount_on_wall("light switch", 1.15)
    room.mount_on_wall("wall lamp", 1.85)
    for name in ["ceiling lamp"] + ["focus light"] * 3:
        room.mount_on_ceiling(name)


def _add_wall_shelf(room: RoomLayout) -> None:
    for shelf in room.mount_on_wall("shelf", room.rng.uniform(1.2, 1.5)):
        room.place_on_support(shelf, _sample_names(room, ORNAMENTS, 3))


def _add_bookcase(room: RoomLayout) -> None:
    for bookcase in room.place_against_wall([room.create_object("bookcase")]):
        _add_front_keepout(room, bookcase)
        for height in np.linspace(0.55, 1.75, 9):
            room.place_on_support(
                bookcase,
                _sample_names(room, ("book", "small potted plant", "photo", "clock"), 1),
                height=height,
            )


def _add_dining_set(room: RoomLayout, *supported_names: str) -> None:
    table, chair = room.create_object("table"), room.create_object("chair")
    width, depth, _ = table.model.size
    group = [table]
    for x, side in ((-1, -1), (1, -1), (-1, 1), (1, 1)):
        y_offset = depth / 2 + room.rng.choice([0.0, 0.0, 0.25])  # 0: half under the table
        yaw = (math.pi if side < 0 else 0) + room.rng.normal(0, 0.1)
        group.append(replace(chair, position=(x * width / 5, side * y_offset, 0), yaw=yaw))
    for placed_table in room.place_in_free_space(group, max_yaw=0.4)[:1]:
        room.place_on_support(placed_table, supported_names)


def _add_desk(room: RoomLayout, *supported_names: str) -> None:
    desk = room.create_object("desk")
    chair = room.create_object(
        "office chair", 0.1, -desk.model.size[1] / 2 - 0.25, 0, room.rng.normal(math.pi, 0.4)
    )
    for placed_desk in room.place_against_wall([desk, chair])[:1]:
        room.place_on_support(placed_desk, supported_names)


def furnish_living_room(room: RoomLayout) -> None:
    """Add a sofa group, a dining set, fixtures, cabinets and decorations to `room`."""
    sofa = room.create_object("sofa")
    back_y = sofa.model.size[1] / 2
    group = [
        room.create_object("coffee table", 0, -back_y - 0.85, 0.015),
        sofa,
        room.create_object("carpet", 0, -back_y - 0.9),
    ]
    group += _create_pillows(room, sofa, 3, 0.0) + room.create_row("picture", 1.55, 3, back_y)
    for table in room.place_against_wall(group)[:1]:
        room.place_on_support(table, ["book", "cup", "tv remote", "bowl"])
    _add_dining_set(room, "vase", "bottle", "cup", "laptop")
    _add_fixtures(room, window_count=2)
    _add_wall_furniture(room, "tv cabinet", "tv")
    _add_wall_furniture(room, "cabinet", "lamp", *_sample_names(room, ORNAMENTS, 3))
    _add_bookcase(room)
    _add_wall_shelf(room)
    _scatter_along_walls(
        room, "armchair", "floor lamp", "potted plant", "potted plant", "speaker", "guitar"
    )
    _scatter_along_walls(room, "suitcase", "stool")
    room.mount_on_wall("picture", 1.6)


def furnish_bedroom(room: RoomLayout) -> None:
    """Add a bed with nightstands, a wardrobe, a desk, fixtures and decorations to `room`."""
    bed, nightstand = room.create_object("bed"), room.create_object("nightstand")
    width, length, _ = bed.model.size
    y = length / 2 - nightstand.model.size[1] / 2
    group = [replace(nightstand, position=(side * (width / 2 + 0.32), y, 0)) for side in (-1, 1)]
    group += [
        bed,
        *_create_pillows(room, bed, 2, length / 2 - 0.62),
        *room.create_row("picture", 1.7, 2, length / 2),
    ]
    for placed_nightstand, extra_name in zip(
        room.place_against_wall(group), ("clock", "book"), strict=False
    ):
        room.place_on_support(placed_nightstand, ["lamp", extra_name])
    _add_wall_furniture(room, "wardrobe")
    _add_desk(room, "laptop", "lamp", "cup", "book")
    _add_fixtures(room, window_count=1)
    _add_wall_furniture(room, "cabinet", "teddy bear", *_sample_names(room, ORNAMENTS, 3))
    _add_wall_shelf(room)
    _add_wall_shelf(room)
    room.place_in_free_space([room.create_object("carpet")], max_yaw=0.3)
    _scatter_along_walls(
        room, "armchair", "potted plant", "suitcase", "shoes", "ball", "trash can", "box"
    )
    room.mount_on_wall("picture", 1.6, count=2)
    room.mount_on_wall("air conditioner", CEILING_HEIGHT_M - 0.3)


def furnish_office(room: RoomLayout) -> None:
    """Add three desks, a meeting table, fixtures, storage and office equipment to `room`."""
    _add_desk(room, "monitor", "phone", "cup", "lamp")
    _add_desk(room, "monitor", "monitor", "book", "small potted plant")
    _add_desk(room, "laptop", "printer", "bottle", "photo")
    _add_dining_set(room, "laptop", "cup", "cup", "book")
    _add_fixtures(room, window_count=2)
    _add_bookcase(room)
    _add_wall_furniture(room, "file cabinet", "small potted plant")
    _add_wall_furniture(room, "cabinet", "coffee machine", "vase", "clock")
    _scatter_along_walls(room, "whiteboard", "water cooler", "potted plant", "trash can", "box")
    _scatter_along_walls(room, "fire extinguisher")
    room.mount_on_wall("picture", 1.7, count=3)
    _add_wall_shelf(room)


def furnish_kitchen(room: RoomLayout) -> None:
    """Add a row of kitchen units, a dining set, fixtures and decorations to `room`."""
    units, x = [], 0.0
    for name in ("refrigerator", *["kitchen cabinet"] * 2, "stove", "kitchen cabinet"):
        width, depth, _ = (instance := room.create_object(name)).model.size
        units.append(replace(instance, position=(x + width / 2, -depth / 2, 0)))
        x += width + 0.01
    hood = room.create_object("range hood")
    units.append(replace(hood, position=(units[3].position[0], -hood.model.size[1] / 2, 1.6)))
    names_by_unit = (["microwave"], ["coffee machine", "cup"], ["pot"], ["toaster", "bottle"])
    for unit, names in zip(room.place_against_wall(units)[1:], names_by_unit, strict=False):
        room.place_on_support(unit, names)
        _add_front_keepout(room, unit)
    _add_dining_set(room, "bowl", "cup", "cup", "bottle", "teapot")
    _add_fixtures(room, window_count=1)
    _add_wall_furniture(room, "cabinet", "bottle", *_sample_names(room, ORNAMENTS, 3))
    _add_wall_shelf(room)
    _add_wall_shelf(room)
    _scatter_along_walls(room, "stool", "stool", "trash can", "potted plant", "box", "radiator")
    room.mount_on_wall("picture", 1.6, count=2)


# room type: (furnishing function, (width, depth) in meters)
ROOM_TYPES: dict[str, tuple[Callable[[RoomLayout], None], tuple[float, float]]] = {
    "living_room": (furnish_living_room, (7.6, 6.2)),
    "bedroom": (furnish_bedroom, (6.2, 5.6)),
    "office": (furnish_office, (7.2, 6.2)),
    "kitchen": (furnish_kitchen, (6.2, 5.6)),
}
