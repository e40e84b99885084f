"""Top-down projection of the map: a raster background with SVG polygons and labels."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from xiao_hei_vln.geometry.arrays import Floats
from xiao_hei_vln.graph.box_distances import pack_boxes, sample_footprints
from xiao_hei_vln.graph.model import SceneObject
from xiao_hei_vln.report.data_uri import encode_image_uri
from xiao_hei_vln.report.label_layout import assign_label_rows

LONG_SIDE_LENGTH, LINE_HEIGHT, CHARACTER_WIDTH = 1000, 14, 7  # in drawing units


@dataclass(frozen=True)
class TopDownView:
    """Maps an xy rectangle of the map, in meters, to drawing coordinates with y pointing down."""

    min_corner: Floats
    max_corner: Floats

    @classmethod
    def from_contents(cls, objects: tuple[SceneObject, ...], *clouds: Floats) -> "TopDownView":
        """Return a view that covers `objects` and the central 99% of each of `clouds` per axis."""
        point_sets = [sample_footprints(pack_boxes(objects)).reshape(-1, 2)] if objects else []
        point_sets += [
            np.percentile(cloud[:, :2], [0.5, 99.5], axis=0) for cloud in clouds if len(cloud)
        ]
        points = np.concatenate(point_sets or [np.zeros((1, 2))])
        margin = 0.3 + 0.02 * np.ptp(points, axis=0).max()
        return cls(points.min(axis=0) - margin, points.max(axis=0) + margin)

    @property
    def scale(self) -> float:
        """Drawing units per meter."""
        return float(LONG_SIDE_LENGTH / (self.max_corner - self.min_corner).max())

    @property
    def size(self) -> list[float]:
        """Width and height in drawing units."""
        return [round(float(side), 1) for side in (self.max_corner - self.min_corner) * self.scale]

    def project_points(self, points: Floats) -> Floats:
        """Return the drawing coordinates of map-frame `points`."""
        top_left = np.array([self.min_corner[0], self.max_corner[1]])
        return (points[..., :2] - top_left) * np.array([1, -1]) * self.scale

    def format_polygon_points(self, points: Floats) -> str:
        """Return map-frame `points` as the `points` attribute of an SVG polygon."""
        return " ".join(f"{x:.1f},{y:.1f}" for x, y in self.project_points(points))

    def layout_labels(self, objects: Sequence[SceneObject]) -> list[tuple[int, int, str]]:
        """Return (x, y, text) for the labels of `objects`, in order of priority.

        A label that would overlap an earlier one moves up to three rows up or down, or is omitted.
        """
        centers = self.project_points(np.reshape([item.center for item in objects], (-1, 3)))
        widths = np.array([CHARACTER_WIDTH * len(item.label) for item in objects])
        xs = np.clip(centers[:, 0], widths / 2, self.size[0] - widths / 2)
        rows = assign_label_rows(
            np.column_stack([xs, centers[:, 1], widths]) / LINE_HEIGHT, (0, 1, -1, 2, -2, 3, -3)
        )
        return [
            (round(x), row * LINE_HEIGHT, scene_object.label)
            for scene_object, x, row in zip(objects, xs, rows, strict=True)
            if row is not None and 0 < row * LINE_HEIGHT < self.size[1]
        ]

    def render_background(self, points: Floats) -> str:
        """Return a PNG data URI in which cells darken with their count of `points`."""
        cell_size = max(0.03 * self.scale, 1.5)
        width, height = (int(side / cell_size) + 1 for side in self.size)
        columns, rows = np.floor(self.project_points(points) / cell_size).astype(int).T
        in_bounds = (columns >= 0) & (columns < width) & (rows >= 0) & (rows < height)
        counts = np.bincount((rows * width + columns)[in_bounds], minlength=width * height)
        intensity = 255 - np.minimum(counts, 1) * 10 - np.minimum(counts, 24) * 6
        image = np.repeat(intensity.reshape(height, width, 1), 3, axis=2).astype(np.uint8)
        return encode_image_uri("png", image)
