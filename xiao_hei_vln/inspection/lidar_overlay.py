"""Projects lidar scans onto a camera image to reveal extrinsic and clock errors."""

from dataclasses import dataclass, field

import cv2
import numpy as np

from xiao_hei_vln.geometry.arrays import Floats, Pixels
from xiao_hei_vln.geometry.cameras import is_in_image
from xiao_hei_vln.geometry.transforms import invert_transform, transform_points
from xiao_hei_vln.records import NS_PER_SECOND, CameraFrame, CameraImage, LidarScan

SCANS_PER_OVERLAY = 3  # a single scan of a sparse lidar shows too few edges
MAX_STAMP_DIFFERENCE_NS = NS_PER_SECOND  # between a scan and the image
MIN_IMAGE_WIDTH = 1280  # px; narrower images are upscaled so that points do not cover them


@dataclass
class LidarOverlay:
    """A camera image with the lidar scans whose stamps are closest to its own."""

    camera_frame: CameraFrame
    image: CameraImage
    elapsed_seconds: float  # since the start of the bag
    scans: list[LidarScan] = field(default_factory=list)

    def add_scan(self, scan: LidarScan) -> None:
        """Keep `scan` if it is among the `SCANS_PER_OVERLAY` closest in time to the image."""
        if (
            scan.epoch == self.camera_frame.epoch
            and abs(scan.stamp - self.camera_frame.stamp) <= MAX_STAMP_DIFFERENCE_NS
        ):
            nearest = sorted(
                [*self.scans, scan], key=lambda other: abs(other.stamp - self.camera_frame.stamp)
            )
            self.scans = nearest[:SCANS_PER_OVERLAY]

    def project_visible_points(self) -> tuple[Floats, Floats]:
        """Return the pixel coordinates and ranges (m) of the points that project into the image."""
        points = np.concatenate([np.empty((0, 3)), *(scan.points for scan in self.scans)])
        points = transform_points(invert_transform(self.camera_frame.map_from_camera), points)
        pixels = self.image.camera.project_points(points)
        in_view = is_in_image(self.image.camera, pixels)
        return pixels[in_view], np.linalg.norm(points[in_view], axis=1)

    def render_image(self) -> Pixels:
        """Return a captioned BGR image with the lidar points colored by range.

        The camera image is darkened and converted to grayscale, so that only points have color.
        """
        scale = max(MIN_IMAGE_WIDTH / self.image.camera.width, 1)
        dimmed = cv2.convertScaleAbs(cv2.cvtColor(self.image.rgb, cv2.COLOR_RGB2GRAY), alpha=0.7)
        image = cv2.cvtColor(cv2.resize(dimmed, None, fx=scale, fy=scale), cv2.COLOR_GRAY2BGR)
        pixels, ranges = self.project_visible_points()
        legend = "no lidar return is in view"
        if len(ranges):
            # Subsample to keep the image visible; randomly, because a fixed stride would alias.
            max_point_count = image.size // 100
            indices = np.random.default_rng(0).permutation(len(ranges))[:max_point_count]
            indices = indices[np.argsort(-ranges[indices])]
            min_range, max_range = np.percentile(ranges, [2, 98])
            colormap_indices = np.interp(
                np.log(ranges[indices] + 1e-3),
                np.log([min_range + 1e-3, max_range + 2e-3]),
                [235, 20],
            )
            colors = cv2.applyColorMap(
                colormap_indices.astype(np.uint8), cv2.COLORMAP_TURBO
            ).reshape(-1, 3)
            for pixel, color in zip(
                (pixels[indices] * scale).astype(int).tolist(), colors.tolist(), strict=True
            ):
                cv2.circle(image, pixel, 1, color, -1)
            legend = f"lidar from red at {min_range:.1f} m to blue at {max_range:.1f} m"
        image = cv2.copyMakeBorder(image, 34, 0, 0, 0, cv2.BORDER_CONSTANT)
        text = f"{self.camera_frame.topic} near {self.elapsed_seconds:.0f} s: {legend}"
        font, white = cv2.FONT_HERSHEY_SIMPLEX, (255, 255, 255)
        return cv2.putText(image, text, (8, 23), font, 0.6, white, 1, cv2.LINE_AA)
