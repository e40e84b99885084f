"""Analysis of a bag's topics, frames and clocks."""

import math
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from xiao_hei_vln.config import Config
from xiao_hei_vln.errors import UserError
from xiao_hei_vln.geometry.cameras import Pinhole
from xiao_hei_vln.inspection.clock_offsets import estimate_clock_offsets
from xiao_hei_vln.inspection.dry_run import DryRun
from xiao_hei_vln.inspection.lidar_overlay import LidarOverlay
from xiao_hei_vln.inspection.topic_selection import select_topics
from xiao_hei_vln.inspection.topic_statistics import TopicStatistics
from xiao_hei_vln.pipeline.replay import check_usable_message_counts
from xiao_hei_vln.records import MAX_STAMP_NS
from xiao_hei_vln.sensors.bags import open_bag
from xiao_hei_vln.sensors.faults import FaultLog
from xiao_hei_vln.sensors.headers import get_frame_id
from xiao_hei_vln.sensors.image_topics import is_rectified_topic
from xiao_hei_vln.sensors.topics import SENSOR_ROLES, TopicRole, get_topic_roles


@dataclass
class InspectionResult:
    """The statistics, suggested config and diagnostics of one bag."""

    start_time: int  # ns
    end_time: int  # ns
    topic_statistics: dict[str, TopicStatistics]
    config: Config | None  # None if the bag lacks an input that no setting can replace
    blocking_errors: list[str]
    warnings: list[str]
    tf_edges: set[tuple[str, str, str]] = field(default_factory=set)  # parent, child, topic
    camera_summaries: list[str] = field(default_factory=list)
    overlays: dict[str, list[LidarOverlay]] = field(default_factory=dict)


def inspect_bag(path: Path, config: Config) -> InspectionResult:
    """Dry-run the bag at `path` with `config` adapted to its topics and its sensors' clocks."""
    result = _analyze_bag(path, config)
    if not (
        result.config
        and (entries := estimate_clock_offsets(result.config, result.topic_statistics))
    ):
        return result
    offsets = [*config.topics.clock_offsets, *entries]
    result = _analyze_bag(path, config.with_overrides({"topics.clock_offsets": offsets}))
    result.warnings.insert(
        0,
        f"clock offset: topics.clock_offsets is set to {', '.join(entries)}, from the recording "
        "times; each includes its topic's latency, so check the overlay",
    )
    return result


def _analyze_bag(path: Path, config: Config) -> InspectionResult:
    with open_bag(path) as bag:
        statistics = {
            topic: TopicStatistics(message_type)
            for topic, message_type in sorted(bag.topic_types.items())
        }
        result = InspectionResult(
            bag.start_time_ns,
            bag.start_time_ns + bag.duration_ns,
            statistics,
            *select_topics(config, bag),
        )
        faults = FaultLog(quiet=True)
        dry_run = (
            DryRun(result.config, faults, bag.start_time_ns, bag.duration_ns)
            if result.config
            else None
        )
        for topic, message, receive_time in bag.read_messages(statistics, faults):
            statistics[topic].add_message(message, receive_time)
            for transform in getattr(message, "transforms", [message]):
                if hasattr(transform, "child_frame_id"):
                    result.tf_edges.add(
                        (get_frame_id(transform), transform.child_frame_id.lstrip("/"), topic)
                    )
            if dry_run:
                dry_run.add_message(topic, message, receive_time)
    if dry_run and result.config:
        dry_run.process_ready_records(MAX_STAMP_NS)
        _analyze_dry_run(result, result.config, dry_run, faults)
    result.warnings += faults.get_warnings()
    result.warnings += [
        f"dropped {count} from {faults.get_drop_detail(key)}"
        for key, count in faults.get_drop_counts().items()
    ]
    return result


def _analyze_dry_run(
    result: InspectionResult, config: Config, dry_run: DryRun, faults: FaultLog
) -> None:
    """Add blocking errors, warnings, camera summaries and overlays to `result`."""
    try:
        if dry_run.blocking_error:
            raise dry_run.blocking_error
        image_count = sum(dry_run.used_message_counts[topic] for topic in config.topics.image)
        check_usable_message_counts(config, image_count, dry_run.scan_count, faults)
    except UserError as error:
        result.blocking_errors.append(str(error))
    if not config.topics.has_range_sensor:
        result.warnings.append(
            "there is no lidar or depth topic, so objects are triangulated from their masks"
        )
    if rewind_count := max(
        (edge.rewind_count for edge in dry_run.synchronizer.frames.tree.edges), default=0
    ):
        result.warnings.append(f"pose stamps jump backward {rewind_count} times")
    for topic, role in get_topic_roles(config).items():
        if (
            role in (*SENSOR_ROLES, TopicRole.ODOMETRY, TopicRole.TF)
            and topic in result.topic_statistics
        ):
            gap_seconds, gap_start = result.topic_statistics[topic].find_longest_gap(
                result.start_time, result.end_time
            )
            if gap_seconds > max(1, 5 * result.topic_statistics[topic].median_period):
                result.warnings.append(
                    f"{topic} is silent for {gap_seconds:.1f} s from {gap_start:.1f} s"
                )

    extrinsics_source = (
        f"camera.offset {list(config.camera.offset)}"
        if dry_run.synchronizer.record_builder.camera_poses.uses_camera_offset
        else "TF"
    )
    for topic, overlay_by_segment in dry_run.overlays.items():
        overlays = list(overlay_by_segment.values())
        camera = overlays[0].image.camera
        camera_model = "pinhole" if isinstance(camera, Pinhole) else "360-degree panorama"
        lens_note = ""
        if isinstance(camera, Pinhole):
            lens_note = (
                "; rectified, by its name"
                if is_rectified_topic(topic)
                else "; undistorted with its CameraInfo"
            )
        tilt_cosines = [overlay.camera_frame.map_from_camera[2, 2] for overlay in overlays]
        tilt_degrees = math.degrees(math.acos(np.clip(np.median(tilt_cosines), -1, 1)))
        result.camera_summaries.append(
            f"{topic}: {camera_model}, placed by {extrinsics_source}, "
            f"{tilt_degrees:.0f} degrees from upright{lens_note}"
        )
        if tilt_degrees > 75:
            result.warnings.append(
                f"{topic} is far from upright ({tilt_degrees:.0f} degrees): check that its frame "
                "is an optical frame and that the map's z axis points up"
            )
        if any(overlay.scans for overlay in overlays):
            result.overlays[topic] = overlays
            if not any(len(overlay.project_visible_points()[1]) for overlay in overlays):
                result.warnings.append(
                    f"no lidar return is in view of {topic}: check its extrinsics"
                )
