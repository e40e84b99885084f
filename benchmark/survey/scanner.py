"""Simulates a mobile scanner with two crossed heads, whose beams give multiple returns at edges."""

from dataclasses import dataclass
from pathlib import Path

import laspy
import numpy as np
import open3d as o3d
import pyproj

from benchmark.survey.corridor import Corridor, generate_corridor
from xiao_hei_vln.geometry.arrays import Floats, Ints
from xiao_hei_vln.geometry.box_fitting import fit_box
from xiao_hei_vln.geometry.boxes import rotate_about_z
from xiao_hei_vln.graph.model import SceneObject
from xiao_hei_vln.survey.point_classes import ROAD_FURNITURE_CLASSES, PointClass

PULSES_PER_METER = 24_000  # per meter traveled
RAYS_PER_BEAM = 4
BEAM_DIVERGENCE_RAD = 0.0015  # standard deviation of a ray's angle from the beam axis
RANGE_RESOLUTION_M = 0.3  # hits closer than this merge into one return
RANGE_NOISE_M, MAX_RANGE_M = 0.005, 35.0
ORIGIN = np.array([512_000.0, 5_403_000.0, 240.0])
_COLORS: dict[int, tuple[int, int, int]] = {
    PointClass.GROUND: (105, 100, 92),
    PointClass.GRASS: (150, 160, 80),
    PointClass.SHRUB: (80, 120, 55),
}
_COLORS |= {PointClass.TREE: (55, 100, 50), PointClass.SIGN: (40, 80, 180)}


@dataclass(frozen=True, eq=False)
class SimulatedScan:
    """A simulated point cloud with per-point ground truth."""

    xyz: Floats
    returns: Ints  # each point's return number, and its pulse's number of returns
    point_classes: Ints
    instance_ids: Ints  # each point's index into `Corridor.meshes`
    copy_offset: Floats  # translation from the start of the road to its end

    def compute_ground_truth_objects(self) -> list[SceneObject]:
        """Return each scanned tree and road furniture object, with a box fitted to its points."""
        is_object = np.isin(self.point_classes, (PointClass.TREE, *ROAD_FURNITURE_CLASSES))
        objects = []
        for instance_id in np.unique(self.instance_ids[is_object]).tolist():
            indices = np.flatnonzero(self.instance_ids == instance_id)
            box = fit_box(self.xyz[indices]).with_z_range(
                self.xyz[indices, 2].min(), self.xyz[indices, 2].max()
            )
            objects.append(
                SceneObject(
                    instance_id,
                    PointClass(self.point_classes[indices[0]]).label,
                    box.center,
                    box.size,
                    box.yaw,
                )
            )
        return objects

    def write_las(self, path: Path, copy_count: int = 1) -> Path:
        """Write `copy_count` unclassified copies of the scan, end to end, to `path`; return it."""
        header = laspy.LasHeader(version="1.4", point_format=7)
        header.scales, header.offsets = np.full(3, 0.001), ORIGIN
        header.add_crs(pyproj.CRS.from_epsg(25832))
        records = laspy.ScaleAwarePointRecord.zeros(len(self.xyz), header=header)
        records.return_number, records.number_of_returns = self.returns.T
        palette = np.array(
            [_COLORS.get(point_class, (185, 188, 192)) for point_class in range(128)]
        )
        brightness = np.random.default_rng(0).uniform(0.8, 1.2, (len(self.xyz), 1))
        records.red, records.green, records.blue = (
            palette[self.point_classes] * brightness
        ).astype(int).T * 256
        records.intensity = (3000 * brightness[:, 0]).astype(int)
        with laspy.open(path, "w", header=header) as writer:
            for copy_index in range(copy_count):
                records.x, records.y, records.z = (self.xyz + copy_index * self.copy_offset).T
                records.gps_time = 10 * copy_index + np.cumsum(self.returns[:, 0] == 1) * 2e-6
                writer.write_points(records)
        return path


def simulate_scan(
    seed: int, length: float = 80.0, pulses_per_meter: int = PULSES_PER_METER
) -> SimulatedScan:
    """Return a scan of the corridor of `seed`, `length` meters long, at a random heading."""
    corridor = generate_corridor(seed, length)
    triangles = np.concatenate([mesh for _, mesh in corridor.meshes]).astype(np.float32)
    instance_id_by_triangle = np.repeat(
        np.arange(len(corridor.meshes)), [len(mesh) for _, mesh in corridor.meshes]
    )
    scene = o3d.t.geometry.RaycastingScene()
    vertex_indices = np.arange(triangles.size // 3, dtype=np.uint32).reshape(-1, 3)
    scene.add_triangles(triangles.reshape(-1, 3), vertex_indices)
    segments = [
        _scan_segment(corridor, scene, start, pulses_per_meter)
        for start in range(-10, int(length) + 10, 5)
    ]
    xyz, returns, triangle_indices = map(np.concatenate, zip(*segments, strict=True))
    is_in_bounds = (xyz[:, 0] > -5) & (xyz[:, 0] < length + 5)
    instance_ids = instance_id_by_triangle[triangle_indices[is_in_bounds]]
    point_classes = np.array([point_class for point_class, _ in corridor.meshes], np.uint8)[
        instance_ids
    ]
    heading = corridor.rng.uniform(0, 2 * np.pi)
    start, end = rotate_about_z(
        corridor.map_to_terrain(np.array([[-5, 0, 0], [length + 5, 0, 0]])), heading
    )
    return SimulatedScan(
        rotate_about_z(xyz[is_in_bounds], heading) + ORIGIN,
        returns[is_in_bounds],
        point_classes,
        instance_ids,
        end - start,
    )


def _scan_segment(
    corridor: Corridor, scene: o3d.t.geometry.RaycastingScene, start_x: float, pulses_per_meter: int
) -> tuple[Floats, Ints, Ints]:
    """Scan 5 m of road from `start_x`; return the points, return numbers and triangle indices."""
    rng, pulse_count = corridor.rng, 5 * pulses_per_meter
    x = start_x + np.arange(pulse_count) / pulses_per_meter
    sensor_origins = corridor.map_to_terrain(
        np.column_stack([x, np.full(pulse_count, -2), np.full(pulse_count, 2.4)])
    )
    # Both the profiles per meter and the pulses per profile scale with sqrt(pulses_per_meter).
    mirror_angle = 2 * np.pi * x * np.sqrt(pulses_per_meter / 90)
    head_yaw = np.where(np.arange(pulse_count) % 2, 0.7, -0.7)
    directions = np.column_stack(
        [
            np.cos(mirror_angle) * np.sin(head_yaw),
            np.cos(mirror_angle) * np.cos(head_yaw),
            np.sin(mirror_angle),
        ]
    )
    rays = np.empty((pulse_count, RAYS_PER_BEAM, 6), np.float32)
    rays[..., :3] = sensor_origins[:, None]
    rays[..., 3:] = directions[:, None] + BEAM_DIVERGENCE_RAD * rng.standard_normal(
        (pulse_count, RAYS_PER_BEAM, 3), np.float32
    )
    hits = scene.cast_rays(rays)
    ranges, triangle_indices = (
        np.minimum(hits["t_hit"].numpy(), 2 * MAX_RANGE_M),
        hits["primitive_ids"].numpy(),
    )
    order = np.argsort(ranges, axis=1)
    ranges, triangle_indices = (
        np.take_along_axis(values, order, axis=1) for values in (ranges, triangle_indices)
    )
    is_return = (np.diff(ranges, axis=1, prepend=-1) > RANGE_RESOLUTION_M) & (ranges < MAX_RANGE_M)
    pulse_indices = np.nonzero(is_return)[0]
    measured_ranges = ranges[is_return] + rng.normal(0, RANGE_NOISE_M, len(pulse_indices))
    returns = np.column_stack(
        [is_return.cumsum(axis=1)[is_return], is_return.sum(axis=1)[pulse_indices]]
    )
    return (
        sensor_origins[pulse_indices] + directions[pulse_indices] * measured_ranges[:, None],
        returns.astype(np.uint8),
        triangle_indices[is_return],
    )
