"""CDR serialization of the occupancy grid, for both the node and the recorder."""

import numpy as np

from xiao_hei_vln.navigation.occupancy_grid import CellState, OccupancyGrid
from xiao_hei_vln.report.ros_messages import (
    MESSAGE_TYPE_BY_TOPIC,
    make_header,
    make_message,
    serialize_message,
)

MAP_TOPIC = "scene_graph/map"


def serialize_map_message(grid: OccupancyGrid, frame_id: str, stamp: int) -> dict[str, bytes]:
    """Return `grid` as Nav2 expects it (0 free, 100 occupied, -1 unknown), keyed by its topic."""
    values = np.where(grid.states == CellState.FREE, np.int8(0), np.int8(-1))
    values[grid.occupied_mask] = 100
    header, (x, y) = make_header(frame_id, stamp), grid.origin
    position = make_message("geometry_msgs/msg/Point", x=x, y=y, z=grid.floor_height)
    metadata = make_message(
        "nav_msgs/msg/MapMetaData",
        map_load_time=header.stamp,
        resolution=grid.resolution,
        width=values.shape[1],
        height=values.shape[0],
        origin=make_message("geometry_msgs/msg/Pose", position=position),
    )
    message = make_message(
        MESSAGE_TYPE_BY_TOPIC[MAP_TOPIC], header=header, info=metadata, data=values.ravel()
    )
    return {MAP_TOPIC: serialize_message(message)}
