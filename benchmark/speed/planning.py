"""The CPU time of path planning in a building: `python -m benchmark.speed.planning`."""

import time

import numpy as np

from xiao_hei_vln.geometry.boxes import Vector
from xiao_hei_vln.graph.model import SceneObject
from xiao_hei_vln.graph.obstacles import build_grid_from_objects
from xiao_hei_vln.navigation.goals import Goal
from xiao_hei_vln.navigation.path_planner import plan_path

ROOM_COUNT, ROOMS_PER_ROW, TABLES_PER_ROOM = 22, 5, 8
ROOM_LENGTH_M, ROOM_WIDTH_M = 7.7, 6.2
PLAN_COUNT, GOAL_COUNT = 30, 3


def generate_building(rng: np.random.Generator) -> list[SceneObject]:
    """Return the boxes of adjacent rooms, with a door in each inner wall and random tables."""
    rows: list[tuple[str, Vector, Vector, float]] = []
    for index in range(ROOM_COUNT):
        row, column = divmod(index, ROOMS_PER_ROW)
        x, y = (column + 0.5) * ROOM_LENGTH_M, (row + 0.5) * ROOM_WIDTH_M
        rows.append(("floor", (x, y, -0.05), (ROOM_LENGTH_M, ROOM_WIDTH_M, 0.1), 0))
        rows.append(("walls", (x, y, 1.3), (ROOM_LENGTH_M, ROOM_WIDTH_M, 2.6), 0))
        if column:
            rows.append(("door frame", (x - ROOM_LENGTH_M / 2, y, 1), (0.2, 1.2, 2), 0))
        if row:
            rows.append(("door frame", (x, y - ROOM_WIDTH_M / 2, 1), (1.2, 0.2, 2), 0))
        samples = rng.uniform(
            (-2.3, -1.6, 0.3, 0.3, 0), (2.3, 1.6, 1.2, 1.2, 3), (TABLES_PER_ROOM, 5)
        )
        for dx, dy, length, width, yaw in samples.tolist():
            rows.append(("table", (x + dx, y + dy, 0.4), (length, width, 0.8), yaw))
    return [SceneObject(index, *row) for index, row in enumerate(rows)]


def main() -> None:
    """Print the median and the maximum CPU time of a plan to `GOAL_COUNT` random tables."""
    rng = np.random.default_rng(0)
    objects = generate_building(rng)
    grid = build_grid_from_objects(objects)
    goals = [Goal("go", (item.box,)) for item in objects if item.label == "table"]
    milliseconds, planned_count = [], 0
    for indices in rng.integers(len(goals), size=(PLAN_COUNT, GOAL_COUNT)).tolist():
        start_time = time.process_time()
        plan = plan_path(grid, (0.7, 0.7), [goals[index] for index in indices], robot_radius=0.35)
        milliseconds.append(1000 * (time.process_time() - start_time))
        planned_count += plan.status == "planned"
    print(
        f"{planned_count} of {PLAN_COUNT} planned: median {np.median(milliseconds):.0f} ms, "
        f"maximum {max(milliseconds):.0f} ms"
    )


if __name__ == "__main__":
    main()
