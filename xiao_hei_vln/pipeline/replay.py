"""Runs a bag through the pipeline, using the bag's receive times as the clock."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from xiao_hei_vln.config import Config
from xiao_hei_vln.errors import UserError
from xiao_hei_vln.graph.snapshot import Snapshot
from xiao_hei_vln.persistence.node_saves import resume_map
from xiao_hei_vln.pipeline.pipeline import Pipeline
from xiao_hei_vln.sensors.bags import open_bag
from xiao_hei_vln.sensors.faults import FaultLog
from xiao_hei_vln.sensors.topics import get_topic_roles
from xiao_hei_vln.vision.frontend import VisionFrontend


@dataclass(frozen=True)
class ReplayResult:
    """The final snapshot of a replay, with the pipeline that produced it."""

    config: Config  # with the topics resolved from the bag
    snapshot: Snapshot
    pipeline: Pipeline


def check_usable_message_counts(
    config: Config, image_count: int, scan_count: int, faults: FaultLog
) -> None:
    """Raise `UserError` if `image_count` is 0, or if there is a range sensor and no scan.

    An unusable bag is thus reported as an error instead of producing an empty graph.
    """
    if not image_count:
        cause = faults.get_most_common_drop(*config.topics.image) or (
            f"no messages on topics.image={list(config.topics.image)}"
        )
        raise UserError(f"no image in the bag is usable: {cause}")
    if config.topics.has_range_sensor and not scan_count:
        cause = faults.get_most_common_drop(*config.topics.range_topics) or (
            f"no messages on {', '.join(config.topics.range_topics)}"
        )
        raise UserError(f"no scan in the bag is usable: {cause}")


def replay_bag(
    bag_path: Path,
    config: Config,
    *,
    load_frontend: Callable[[Config], VisionFrontend] = VisionFrontend,
    on_progress: Callable[[int, int], None] = lambda elapsed_ns, duration_ns: None,
    on_message: Callable[[Pipeline, int], None] | None = None,
) -> ReplayResult:
    """Process the bag at `bag_path` deterministically and return the result.

    After each message, `on_message` receives the pipeline and the receive time, and `on_progress`
    the elapsed and total bag time, all in nanoseconds. Raises `UserError` if the bag is unusable.
    """
    with open_bag(bag_path) as bag:
        config = bag.resolve_topics(config)
        map_state = resumed.map_state if (resumed := resume_map(config)) else None
        pipeline = Pipeline(config, load_frontend(config), map_state=map_state)
        for topic, message, receive_time in bag.read_messages(
            get_topic_roles(config), pipeline.faults
        ):
            pipeline.sensor_input.ingest_message(topic, message, receive_time)
            while pipeline.run_next_job():
                pass
            if on_message:
                on_message(pipeline, receive_time)
            on_progress(receive_time - bag.start_time_ns, bag.duration_ns)
        pipeline.drain_queues()
        on_progress(bag.duration_ns, bag.duration_ns)
    counts = pipeline.counts
    # A resumed map may already cover every frame, so zero keyframes is not an error.
    image_count = counts["frames"] if map_state else counts["looks"]
    check_usable_message_counts(config, image_count, counts["scans"], pipeline.faults)
    return ReplayResult(config, pipeline.create_snapshot(), pipeline)
