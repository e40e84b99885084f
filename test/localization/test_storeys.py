"""Each storey has its own floor, rooms and occupancy, and no relation crosses storeys."""

import numpy as np
import pytest

from benchmark.localization.box_world import (
    Solid,
    cast_rays,
    create_object,
    create_room,
    sample_beams,
)
from benchmark.localization.resume import save_and_load
from support.box_rooms import (
    LAP_SECONDS,
    ROOM,
    assert_objects_found,
    create_lap,
    get_lap_pose,
)
from xiao_hei_vln.geometry.transforms import create_transform
from xiao_hei_vln.mapping.storeys import find_storeys
from xiao_hei_vln.mapping.submap_graph import SubmapGraph
from xiao_hei_vln.navigation.occupancy_grid import CellState
from xiao_hei_vln.persistence.occupancy_file import derive_occupancy_grid
from xiao_hei_vln.records import LidarScan
from xiao_hei_vln.sensors.pose_continuity import LiftDetector

RIDE_SECONDS = 3


def create_upper_room(z):
    return [
        create_room(6, 5, z),
        create_object("table", 2.9, 2.4, z),
        create_object("shelf", 0.3, 2, z),
    ]


def ride_lift(destination, rise, seconds_after=LAP_SECONDS):
    """Drive a lap, ride a lift by `rise` meters to the room `destination`, and drive back."""

    def get_height(time):
        return rise * np.clip((time - LAP_SECONDS) / RIDE_SECONDS, 0, 1)

    def get_solids(time):
        if LAP_SECONDS <= time < LAP_SECONDS + RIDE_SECONDS:
            return [Solid((0.5, 2.8, get_height(time), 1.9, 4.2, get_height(time) + 2.2))]
        return ROOM if time < LAP_SECONDS else destination

    def get_pose(time):
        lap_time = min(time, 2 * LAP_SECONDS + RIDE_SECONDS - time)
        return create_transform((0, 0, get_height(time))) @ get_lap_pose(lap_time)

    end_time = LAP_SECONDS + RIDE_SECONDS + seconds_after
    return create_lap(get_solids=get_solids, get_pose=get_pose, end_time=end_time).run_pipeline()


@pytest.mark.parametrize("rise", [3, 0], ids=["pose rises", "planar localizer"])
def test_lift_ride_keeps_both_storeys_whole_and_unrelated(rise):
    pipeline = ride_lift(upper_room := create_upper_room(rise), rise)
    snapshot = pipeline.create_snapshot()
    graph, storey_by_id = snapshot.graph, {o.id: o.storey for o in snapshot.graph.objects}
    for storey_id, solids in enumerate((ROOM, upper_room)):
        objects = [o for o in graph.objects if o.storey == storey_id]
        assert_objects_found(objects, solids, tolerance=0.2)
        assert all(o.approach for o in objects)
        (room,) = (room for room in graph.rooms if room.storey == storey_id)
        assert room.objects == tuple(o.id for o in objects)
        assert (room.center[2], room.size[2]) == pytest.approx(
            (rise * storey_id + 1.35, 2.7), abs=0.1
        )
    assert [storey.floor_height for storey in graph.storeys] == pytest.approx([0, rise], abs=0.05)
    assert all(storey_by_id[r.subject] == storey_by_id[r.object] for r in graph.relations)
    assert graph.robot_storey == 1
    for grid in (snapshot.occupancy_grid, derive_occupancy_grid(graph, save_and_load(pipeline))):
        sofa_cell = grid.find_cells(np.array([[5.3, 2.6]]))
        assert grid.states.take(sofa_cell) == CellState.FREE


def test_lift_that_opens_on_the_same_storey_adds_none():
    graph = ride_lift(ROOM, 0, seconds_after=3).create_snapshot().graph
    assert_objects_found(graph.objects)
    assert not graph.storeys


def test_middle_of_a_small_room_is_not_a_lift():
    detector, beams = LiftDetector(), sample_beams(np.random.default_rng(0))
    for second, x in enumerate([0.4, 1, *[1.5] * 5, 1, 0.4]):
        pose = create_transform((x, 1.5, 0.7))
        ranges = cast_rays([create_room(3, 3)], pose, beams)[0]
        scan = LidarScan(second * 10**9, 0, pose, pose[:3, 3] + beams * ranges[:, None])
        assert detector.filter_record(scan) is scan


def find_boundaries(waypoints, get_sensor_height=lambda _: 0.7):
    """Return the heights between the storeys of a path, on whose steep parts no floor is known."""
    graph = SubmapGraph()
    for start, end in zip(np.array(waypoints[:-1]), np.array(waypoints[1:]), strict=True):
        length = np.linalg.norm(end - start)
        for position in np.linspace(start, end, int(length / 1.2) + 1):
            is_level = abs(end[2] - start[2]) < 0.15 * length
            height = get_sensor_height(position) if is_level else np.nan
            graph.advance_to(position, height, can_reuse=False)
    return [round(storey.min_z, 1) for storey in find_storeys(graph, 0)[1:]]


def test_stairs_and_ramps_part_stacked_storeys_but_not_landings_hills_or_flights():
    stairs = [(0, 0, 0), (9, 0, 0), (12, 0, 2.1), (13.5, 0, 2.1), (10, 2, 4.2), (0, 2, 4.2)]
    assert find_boundaries(stairs) == pytest.approx([3.35], abs=0.1)
    ramp = [(0, 0, 0), (9, 0, 0), (27, 0, -1.5), (9, 3, -3), (0, 3, -3)]
    assert find_boundaries(ramp) == pytest.approx([-0.85], abs=0.1)
    assert not find_boundaries([(0, 0, 0), (9, 0, 0), (109, 0, 8), (120, 0, 8)])
    flight = [(0, 0, 1), (9, 0, 1), (9, 0, 4), (0, 0, 4)]
    assert not find_boundaries(flight, lambda position: position[2])
