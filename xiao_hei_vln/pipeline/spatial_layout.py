"""Derives the rooms, the occupancy grid and the approach poses of each storey."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from xiao_hei_vln.config import Config
from xiao_hei_vln.geometry.arrays import Floats, compute_norms
from xiao_hei_vln.geometry.boxes import to_vector
from xiao_hei_vln.geometry.transforms import invert_transform, transform_points
from xiao_hei_vln.graph.model import Room, SceneObject, Storey
from xiao_hei_vln.graph.obstacles import get_solid_boxes
from xiao_hei_vln.graph.room_classification import classify_room
from xiao_hei_vln.mapping.published_map import PublishedMap, PublishedStorey
from xiao_hei_vln.mapping.storeys import NOMINAL_CAMERA_HEIGHT_M
from xiao_hei_vln.navigation.approach_pose import ApproachPoseSelector
from xiao_hei_vln.navigation.floor_plan import FloorPlan
from xiao_hei_vln.navigation.occupancy_grid import OccupancyGrid
from xiao_hei_vln.navigation.voxel_occupancy import build_grid_from_voxels


@dataclass(frozen=True)
class SpatialLayout:
    """The objects with their approach poses, the rooms and the grid, in the map frame."""

    objects: tuple[SceneObject, ...]
    rooms: tuple[Room, ...] = ()
    occupancy_grid: OccupancyGrid | None = None  # of the robot's storey
    storeys: tuple[Storey, ...] = ()  # empty if there is only one


def compute_spatial_layout(
    objects: Sequence[SceneObject],
    sensor_origins: Sequence[Floats],
    published_map: PublishedMap,
    config: Config,
) -> SpatialLayout:
    """Return the layout of `objects`, which are in the map frame and have their `storey`.

    `sensor_origins[i]` (N x 3, N >= 1) are the world positions from which `objects[i]` was
    observed, best view first.
    """
    layouts = []
    for storey in published_map.storeys:
        indices = [index for index, o in enumerate(objects) if o.storey == storey.id]
        members, origins = [objects[i] for i in indices], [sensor_origins[i] for i in indices]
        layouts.append(_compute_storey_layout(members, origins, storey, published_map, config))
    object_by_id = {o.id: o for layout in layouts for o in layout.objects}
    rooms = [replace(r, storey=id_) for id_, layout in enumerate(layouts) for r in layout.rooms]
    grids = [layout.occupancy_grid for layout in layouts]
    storeys = [
        Storey(storey.id, grid.floor_height if grid else _estimate_floor_height(storey))
        for storey, grid in zip(published_map.storeys, grids, strict=True)
        if len(grids) > 1
    ]
    return SpatialLayout(
        tuple(object_by_id[o.id] for o in objects),
        tuple(replace(room, id=-1 - index) for index, room in enumerate(rooms)),
        grids[published_map.robot_storey.id],
        tuple(storeys),
    )


def _estimate_floor_height(storey: PublishedStorey) -> float:
    """Return the map height of a floor that no lidar has measured."""
    heights = transform_points(storey.map_from_world, storey.trajectory)[:, 2]
    return round(float(np.median(heights)) - NOMINAL_CAMERA_HEIGHT_M, 3) if len(heights) else 0.0


def _compute_storey_layout(
    objects: Sequence[SceneObject],
    sensor_origins: Sequence[Floats],
    storey: PublishedStorey,
    published_map: PublishedMap,
    config: Config,
) -> SpatialLayout:
    voxel_rows = published_map.state.voxels.take(storey.voxel_ids)
    if not len(voxel_rows):
        return SpatialLayout(tuple(objects))
    trajectory, map_from_world = storey.trajectory, storey.map_from_world
    robot_radius = config.navigation.robot_radius
    grid = build_grid_from_voxels(
        voxel_rows,
        trajectory,
        get_solid_boxes(objects),
        map_from_world=map_from_world,
        robot_radius=robot_radius,
    )
    selector = ApproachPoseSelector(
        grid, transform_points(map_from_world, trajectory), robot_radius
    )
    objects = [
        replace(
            o,
            approach=selector.select_object_pose(o.box, transform_points(map_from_world, origins)),
        )
        for o, origins in zip(objects, sensor_origins, strict=True)
    ]
    floor_plan = FloorPlan(voxel_rows, has_walls=published_map.state.has_walls)
    world_from_map = invert_transform(map_from_world)
    room_ids = [
        _find_room_id(transform_points(world_from_map, np.array(o.center)), origins[0], floor_plan)
        for o, origins in zip(objects, sensor_origins, strict=True)
    ]
    rooms = _create_rooms(floor_plan, objects, room_ids, trajectory, map_from_world, selector)
    return SpatialLayout(tuple(objects), rooms, grid)


def _find_room_id(center: Floats, sensor_origin: Floats, floor_plan: FloorPlan) -> int:
    """Return the room id at up to 0.25 m from `center` toward `sensor_origin`, so that an object
    on a wall belongs to the room from which it was observed.
    """
    sensor_offset = sensor_origin - center
    position = center + 0.25 * sensor_offset / np.maximum(compute_norms(sensor_offset), 0.25)
    return int(floor_plan.get_room_ids(position[None])[0])


def _create_rooms(
    floor_plan: FloorPlan,
    objects: Sequence[SceneObject],
    room_ids: list[int],
    trajectory: Floats,
    map_from_world: Floats,
    selector: ApproachPoseSelector,
) -> tuple[Room, ...]:
    """Return the visited rooms in order of entry, then the other rooms that contain objects."""
    visited_room_ids = floor_plan.get_room_ids(trajectory).tolist()
    rooms: list[Room] = []
    for room_id in filter(None, dict.fromkeys([*visited_room_ids, *room_ids])):
        room_objects = [o for o, r in zip(objects, room_ids, strict=True) if r == room_id]
        box = floor_plan.compute_room_box(room_id).apply_transform(map_from_world)
        positions = transform_points(map_from_world, floor_plan.compute_room_positions(room_id))
        rooms.append(
            Room(
                -1 - len(rooms),
                classify_room((o.label for o in room_objects), *box.size[:2]),
                to_vector(np.round(box.center, 3)),
                to_vector(np.round(box.size, 3)),
                round(box.yaw, 3),
                tuple(o.id for o in room_objects),
                approach=selector.select_room_pose(box, positions),
            )
        )
    return tuple(rooms)
