"""Scans of a building whose rooms have the same walls and random furniture."""

from collections.abc import Iterator

import numpy as np

from benchmark.localization.box_world import (
    RANGE_NOISE_M,
    START_STAMP,
    Solid,
    cast_rays,
    create_object,
    create_room,
    sample_beams,
)
from xiao_hei_vln.geometry.transforms import create_pose, create_transform, transform_points
from xiao_hei_vln.records import NS_PER_SECOND, LidarScan

ROOM_SIZE_M = (6.0, 5.0)
WALL_THICKNESS_M = 0.2
COLUMN_COUNT = 6
SCAN_RATE_HZ, SCANS_PER_ROOM = 4, 16


def furnish_room(seed: int) -> list[Solid]:
    """Return a room with five objects, which leave a lane along its middle free."""
    rng = np.random.default_rng(seed)
    return [create_room(*ROOM_SIZE_M)] + [
        create_object(
            label, rng.uniform(0.7, 5.3), 2.5 + rng.choice((-1, 1)) * rng.uniform(1.3, 1.6)
        )
        for label in ("cabinet", "chair", "table", "sofa", "shelf")
    ]


def scan_room(index: int, rng: np.random.Generator) -> Iterator[LidarScan]:
    """Yield the scans of a random drive along the lane of room `index`, in the building's frame."""
    solids, (row, column) = furnish_room(index), divmod(index, COLUMN_COUNT)
    corner = np.add(ROOM_SIZE_M, WALL_THICKNESS_M) * (column, row)
    start, end = rng.uniform((0.8, 2.3), (2, 2.7)), rng.uniform((4, 2.3), (5.2, 2.7))
    for step, position in enumerate(np.linspace(start, end, SCANS_PER_ROOM)):
        pose, beams = create_pose((*position, 0.75)), sample_beams(rng)
        ranges = cast_rays(solids, pose, beams)[0] + rng.normal(0, RANGE_NOISE_M, len(beams))
        pose = create_transform((*corner, 0)) @ pose
        stamp = START_STAMP + (index * SCANS_PER_ROOM + step) * NS_PER_SECOND // SCAN_RATE_HZ
        yield LidarScan(stamp, 0, pose, transform_points(pose, beams * ranges[:, None]))
