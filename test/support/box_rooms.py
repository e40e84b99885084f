"""A furnished room of boxes with a lap around it, for tests of long-term mapping."""

import numpy as np

from benchmark.localization.box_world import Drive, create_object, create_room, measure_errors
from benchmark.trajectory import Trajectory

ROOM = [
    create_room(6, 5),
    create_object("cabinet", 1.8, 4.6),
    create_object("chair", 3, 2.4),
    create_object("sofa", 5.5, 2.6),
    create_object("trash can", 3.8, 0.3),
    create_object("picture", 3.9, 4.985, 1.2),
]
WAYPOINTS = [(1.1, 1.2), (4.3, 1.3), (4.3, 3.6), (1.2, 3.5)]
LAP = Trajectory(WAYPOINTS)
SPEED_FACTOR = 1.5
LAP_SECONDS = LAP.duration / SPEED_FACTOR


def get_lap_pose(time):
    return LAP.interpolate_pose(SPEED_FACTOR * time)


def create_lap(solids=ROOM, **fields):
    """Return the lap among `solids`; `fields` override those of the `Drive`."""
    defaults = {"get_solids": lambda _: solids, "get_pose": get_lap_pose, "end_time": LAP_SECONDS}
    return Drive(**defaults | fields)


def assert_objects_found(objects, solids=ROOM, map_from_building=None, tolerance=0.15):
    """Assert that `objects` are exactly the labeled `solids`, each within `tolerance` meters."""
    errors, unused_objects = measure_errors(objects, solids, map_from_building)
    assert not unused_objects, [(o.label, o.center, o.size) for o in unused_objects]
    assert max(errors) < tolerance, np.round(errors, 2)
