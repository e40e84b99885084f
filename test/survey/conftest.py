"""A synthetic roadside of uniformly sampled primitives, independent of the benchmark simulator."""

from dataclasses import dataclass
from functools import cache

import laspy
import numpy as np
import pyproj
import pytest
from laspy.vlrs.known import GeoKeyEntryStruct

from xiao_hei_vln.survey.distributed_labeling import label_las_files
from xiao_hei_vln.survey.las_reader import open_survey_input
from xiao_hei_vln.survey.settings import SurveyConfig
from xiao_hei_vln.survey.task_execution import open_task_mapper

ORIGIN = np.array([400_010.0, 5_000_020.0, 100.0])
POINTS_PER_M2 = 500  # surface sampling density


def generate_shapes(rng):
    """Return (points, multi-return fraction) by shape name, with z relative to the ground."""

    def sample_box(min_corner, max_corner, point_count):
        return rng.uniform(min_corner, max_corner, (int(point_count), 3))

    def sample_cylinder(x, y, radius, top, bottom=0):
        angle, z, _ = sample_box(
            0, [2 * np.pi, top - bottom, 0], 8 * POINTS_PER_M2 * radius * (top - bottom) + 100
        ).T
        return np.column_stack([x + radius * np.cos(angle), y + radius * np.sin(angle), z + bottom])

    def sample_rectangle(min_corner, max_corner):
        return sample_box(
            min_corner,
            max_corner,
            POINTS_PER_M2 * np.prod(np.sort(np.subtract(max_corner, min_corner))[1:]),
        )

    def sample_ellipsoid(center, radii, point_count):
        points = sample_box(-1, 1, point_count)
        return points[np.linalg.norm(points, axis=1) < 1] * radii + center

    shapes = {"ground": (sample_box([0, -10, 0], [48, 14, 0], 90_000), 0)}
    for n, (x, top) in enumerate([(6, 14), (12, 16), (18, 13), (24, 15)]):
        shapes[f"trunk {n}"] = sample_cylinder(x, 8, 0.2, 5), 0
        shapes[f"crown {n}"] = (
            sample_ellipsoid([x, 8, (top + 4) / 2], [3.6, 3.6, (top - 4) / 2], 18_000),
            0.7,
        )
    return shapes | {
        "undergrowth": (sample_ellipsoid([10, 7, 0.9], [1, 1, 0.7], 3000), 0.7),
        "grass": (sample_box([13, 6, 0.18], [16, 8, 0.45], 2500), 0.6),
        "shrub": (sample_ellipsoid([40, -7, 1], [1.2, 1.2, 0.9], 3000), 0.7),
        "mast": (sample_cylinder(15, 5.6, 0.08, 9), 0.3),
        "pole": (sample_cylinder(32, -6, 0.09, 8), 0.6),
        "sign": (
            np.vstack(
                [
                    sample_cylinder(40, 5, 0.04, 2.6),
                    sample_rectangle([40.05, 4.6, 2], [40.05, 5.4, 2.8]),
                ]
            ),
            0.1,
        ),
        "buried sign": (
            np.vstack(
                [
                    sample_cylinder(8, -7, 0.04, 2.6),
                    sample_rectangle([8.05, -7.4, 2], [8.05, -6.6, 2.8]),
                ]
            ),
            0,
        ),
        "thicket": (sample_ellipsoid([8, -7, 2.4], [1, 1, 0.8], 30_000), 1),
        "floating sign": (
            np.vstack(
                [
                    sample_cylinder(30, 0, 0.04, 2.6, 1.7),
                    sample_rectangle([30.05, -0.4, 2.2], [30.05, 0.4, 2.8]),
                ]
            ),
            0,
        ),
        "delineator": (sample_cylinder(22, -6, 0.05, 1.05), 0.2),
        "rail": (sample_rectangle([2, 3, 0.45], [46, 3, 0.75]), 0),
        "hedge": (sample_box([27, 2.7, 0.2], [33, 3.9, 1.5], 7000), 0.7),
        "billboard": (sample_rectangle([20, 6, 0.4], [24, 6, 5.5]), 0),
        "roof": (sample_box([36, 8, 5], [46, 14, 5], 5000), 0),
    }


@dataclass
class RoadsideScene:
    """A point cloud with the name of the shape that generated each point."""

    xyz: np.ndarray
    shape_names: np.ndarray
    returns: np.ndarray  # N x 2: return number, return count

    def add_points(self, shape_name, local_xyz):
        """Return a copy with single-return points at `local_xyz`, relative to `ORIGIN`."""
        return RoadsideScene(
            np.vstack([self.xyz, local_xyz + ORIGIN]),
            np.append(self.shape_names, [shape_name] * len(local_xyz)),
            np.vstack([self.returns, np.ones((len(local_xyz), 2), int)]),
        )

    def write_las(
        self,
        path,
        *,
        selection=slice(None),
        meters_per_unit=1.0,
        crs=None,
        point_format=6,
        geo_keys=(),
        **dimensions,
    ):
        """Write the points in `selection`, with any given `dimensions`, and return `path`."""
        header = laspy.LasHeader(point_format=point_format)
        header.scales, header.offsets = np.full(3, 0.001), np.round(self.xyz[0] / meters_per_unit)
        if crs:
            header.add_crs(pyproj.CRS(crs))
        for key_id, value in geo_keys:
            header.vlrs.get("GeoKeyDirectoryVlr")[0].geo_keys.append(
                GeoKeyEntryStruct(key_id, 0, 1, value)
            )
        las = laspy.LasData(header)
        las.xyz = self.xyz[selection] / meters_per_unit
        las.return_number, las.number_of_returns = self.returns[selection].T
        for name, values in dimensions.items():
            las[name] = values
        las.write(path)
        return path


@pytest.fixture(scope="session")
def roadside():
    """The shapes on a 6% slope, with 4 mm of noise, in random point order."""
    rng = np.random.default_rng(0)
    shapes = generate_shapes(rng)
    point_counts = [len(points) for points, _ in shapes.values()]
    xyz = np.vstack([points for points, _ in shapes.values()])
    xyz += rng.normal(0, 0.004, xyz.shape)
    xyz[:, 2] += 0.06 * xyz[:, 0]
    is_multi_return = rng.random(len(xyz)) < np.repeat(
        [fraction for _, fraction in shapes.values()], point_counts
    )
    return_counts = np.where(is_multi_return, rng.integers(2, 5, len(xyz)), 1)
    shape_names = np.repeat(list(shapes), point_counts)
    return_numbers = np.where(shape_names == "thicket", 1, rng.integers(1, return_counts + 1))
    order = rng.permutation(len(xyz))
    return RoadsideScene(
        (xyz + ORIGIN)[order],
        shape_names[order],
        np.column_stack([return_numbers, return_counts])[order],
    )


@pytest.fixture(scope="session")
def roadside_path(roadside, tmp_path_factory):
    """The path of a LAS file that contains `roadside`."""
    return roadside.write_las(tmp_path_factory.mktemp("scan") / "road.las")


@pytest.fixture(scope="session")
def label_files(tmp_path_factory):
    """A cached function that labels LAS files; `a__b=value` overrides the setting `a.b`."""

    @cache
    def label_paths(*paths, **overrides):
        config = SurveyConfig().with_overrides(
            {key.replace("__", "."): value for key, value in overrides.items()}
        )
        las_files = open_survey_input(paths, config.input).files
        with open_task_mapper(config.tiles) as map_tasks:
            return label_las_files(las_files, config, tmp_path_factory.mktemp("scratch"), map_tasks)

    return label_paths


@pytest.fixture(scope="session")
def grove():
    """An airborne scan of 40 x 40 m of level ground, with four trees 10 m tall and 6 m wide."""
    rng = np.random.default_rng(0)
    ball = rng.uniform(-3, 3, (3000, 3))
    ball = ball[np.linalg.norm(ball, axis=1) < 3]
    crowns = [np.add(ball, [x, y, 7]) for x in (10, 30) for y in (10, 30)]
    xyz = np.vstack([rng.uniform([0, 0, -0.03], [40, 40, 0.03], (16_000, 3)), *crowns])
    is_crown = xyz[:, 2] > 1
    return_counts = np.where(is_crown, rng.integers(2, 4, len(xyz)), 1)
    returns = np.column_stack([rng.integers(1, return_counts + 1), return_counts])
    return RoadsideScene(xyz + ORIGIN, np.where(is_crown, "crown", "ground"), returns)
