"""Assignment of topics to input roles."""

import re
from collections.abc import Mapping
from enum import Enum
from types import MappingProxyType

from xiao_hei_vln.config import Config, TopicSettings
from xiao_hei_vln.errors import UserError
from xiao_hei_vln.sensors.image_topics import (
    TRANSPORT_SUFFIXES,
    classify_image_topic,
    get_base_topic,
    get_sibling_camera_info,
    remove_transport_duplicates,
    select_camera_streams,
    split_words,
)
from xiao_hei_vln.sensors.video import VIDEO_MESSAGE_DEFINITIONS

IMAGE_TYPE = "sensor_msgs/msg/Image"
COMPRESSED_IMAGE_TYPE = "sensor_msgs/msg/CompressedImage"
ODOMETRY_TYPE = "nav_msgs/msg/Odometry"
_COMMAND_WORDS = frozenset({"goal", "initialpose", "setpoint", "target", "waypoint"})
# An accumulated map or a costmap's debug output has no sensor origin, so it is not a scan.
_MAP_CLOUD_PATTERN = re.compile(r"costmap|octomap|[/_](map|surround)(_[^/]*)?$", re.IGNORECASE)
_NO_ENCODINGS: Mapping[str, str] = MappingProxyType({})


class TopicRole(Enum):
    """The role of an input topic. Each value is the role's key in the `topics` settings."""

    IMAGE = "image"
    DEPTH = "depth"
    CAMERA_INFO = "camera_info"
    SCAN = "scan"
    ODOMETRY = "odometry"
    TF = "tf"
    TF_STATIC = "tf_static"

    @property
    def message_types(self) -> tuple[str, ...]:
        """The message types that this role accepts, the most common first."""
        return _MESSAGE_TYPES_BY_ROLE[self]


_MESSAGE_TYPES_BY_ROLE = {
    TopicRole.IMAGE: (IMAGE_TYPE, COMPRESSED_IMAGE_TYPE, *VIDEO_MESSAGE_DEFINITIONS),
    TopicRole.DEPTH: (IMAGE_TYPE, COMPRESSED_IMAGE_TYPE),
    TopicRole.CAMERA_INFO: ("sensor_msgs/msg/CameraInfo",),
    TopicRole.SCAN: ("sensor_msgs/msg/PointCloud2",),
    TopicRole.ODOMETRY: (
        ODOMETRY_TYPE,
        "geometry_msgs/msg/PoseStamped",
        "geometry_msgs/msg/PoseWithCovarianceStamped",
    ),
    TopicRole.TF: ("tf2_msgs/msg/TFMessage", "tf/msg/tfMessage"),
    TopicRole.TF_STATIC: ("tf2_msgs/msg/TFMessage", "tf/msg/tfMessage"),
}
INPUT_TYPES = frozenset(name for role in TopicRole for name in role.message_types)
SENSOR_ROLES = (TopicRole.IMAGE, TopicRole.DEPTH, TopicRole.SCAN)


def get_camera_info_topics(topics: TopicSettings) -> dict[str, str]:
    """Return the CameraInfo topic of each image topic; the default is its sibling `camera_info`.

    Raises UserError if `topics.camera_info` is set and differs in length from `topics.image`.
    """
    if topics.camera_info and len(topics.camera_info) != len(topics.image):
        raise UserError(
            "topics.camera_info must list one topic for each of topics.image: "
            f"got {len(topics.camera_info)}, expected {len(topics.image)}"
        )
    sibling_topics = list(map(get_sibling_camera_info, topics.image))
    return dict(zip(topics.image, topics.camera_info or sibling_topics, strict=True))


def get_topic_roles(config: Config) -> dict[str, TopicRole]:
    """Return the role of every topic that `config` requires reading."""
    topics = config.topics
    roles = dict.fromkeys(topics.image, TopicRole.IMAGE)
    for topic in topics.depth_topics:
        roles |= {topic: TopicRole.DEPTH, get_sibling_camera_info(topic): TopicRole.CAMERA_INFO}
    if topics.scan:
        roles[topics.scan] = TopicRole.SCAN
    if config.camera.model != "panorama":
        roles |= dict.fromkeys(get_camera_info_topics(topics).values(), TopicRole.CAMERA_INFO)
    if topics.odometry:
        roles[topics.odometry] = TopicRole.ODOMETRY
    if topics.tf:
        roles |= {topics.tf: TopicRole.TF, f"{topics.tf}_static": TopicRole.TF_STATIC}
    return roles


def find_image_topics(topic_types: Mapping[str, str]) -> list[str]:
    """Return the sorted camera and depth image topics, with one transport for each."""
    return remove_transport_duplicates(_find_topics_by_type(TopicRole.IMAGE, topic_types))


def _find_topics_by_type(role: TopicRole, topic_types: Mapping[str, str]) -> list[str]:
    """Return the sorted topics of a type that `role` accepts, except this node's own outputs."""
    return sorted(
        topic
        for topic, name in topic_types.items()
        if name in role.message_types and "/scene_graph/" not in topic
    )


def find_candidate_topics(
    role: TopicRole, topic_types: Mapping[str, str], encodings: Mapping[str, str] = _NO_ENCODINGS
) -> list[str]:
    """Return the sorted topics that fit `role`; image topics are classified by `encodings`."""
    if role in (TopicRole.IMAGE, TopicRole.DEPTH):
        return [
            topic
            for topic in find_image_topics(topic_types)
            if classify_image_topic(topic, encodings.get(topic, "")) == role.value
        ]
    topics = _find_topics_by_type(role, topic_types)
    if role is TopicRole.SCAN:
        return [topic for topic in topics if not _MAP_CLOUD_PATTERN.search(topic)]
    if role is TopicRole.ODOMETRY:
        # Pose messages also carry navigation goals, so Odometry is preferred.
        return [topic for topic in topics if topic_types[topic] == ODOMETRY_TYPE] or [
            topic for topic in topics if _COMMAND_WORDS.isdisjoint(split_words(topic))
        ]
    if role is TopicRole.TF:
        return sorted({topic.removesuffix("_static") for topic in topics})
    return topics


def check_message_type(topic: str, message_type: str, role: TopicRole) -> None:
    """Raise UserError if `role` does not accept `message_type`, the type of `topic`."""
    if message_type not in role.message_types:
        livox_hint = (
            "; set the Livox driver's xfer_format to 0"
            if message_type.endswith("CustomMsg")
            else ""
        )
        expected_types = " or ".join(role.message_types[:2])
        raise UserError(f"{topic} is a {message_type}, not a {expected_types}{livox_hint}")


def has_tf(config: Config, topic_types: Mapping[str, str]) -> bool:
    """Return whether `topic_types` contains the configured TF topic or its static counterpart."""
    return bool(tf_topic := config.topics.tf) and (
        tf_topic in topic_types or f"{tf_topic}_static" in topic_types
    )


def apply_namespace(config: Config) -> Config:
    """Return `config` with its default and relative topic names under `topics.namespace`."""
    if not (namespace := config.topics.namespace.strip("/")):
        return config
    topics, defaults = config.topics, TopicSettings()
    default_names = {*defaults.image, defaults.scan, defaults.odometry, defaults.tf}

    def add_prefix(name: str) -> str:
        is_unchanged = name in ("", "auto") or (name[0] == "/" and name not in default_names)
        return name if is_unchanged else f"/{namespace}/{name.lstrip('/')}"

    lists = {
        key: list(map(add_prefix, getattr(topics, key)))
        for key in ("image", "depth", "camera_info")
    }
    entries = (entry.split("=") for entry in topics.clock_offsets)
    lists["clock_offsets"] = [f"{add_prefix(name)}={seconds}" for name, seconds in entries]
    names = {key: add_prefix(getattr(topics, key)) for key in ("scan", "odometry", "tf")}
    return config.with_overrides({"topics": {**lists, **names}})


def get_default_topics(config: Config) -> TopicSettings:
    """Return the default topic names in the namespace of `config`."""
    topics = TopicSettings(namespace=config.topics.namespace)
    return apply_namespace(Config(topics=topics)).topics


def select_namespace(config: Config, topic_types: Mapping[str, str]) -> dict[str, str]:
    """Return the entries of `topic_types` that are in `topics.namespace`, configured, or /tf."""
    namespace = config.topics.namespace.strip("/")
    names = {*get_topic_roles(config), "/tf", "/tf_static"}
    return {
        topic: message_type
        for topic, message_type in topic_types.items()
        if not namespace
        or topic.startswith(f"/{namespace}/")
        or get_base_topic(topic) in names
        or topic in names
    }


def _select_tf_topic(config: Config, topic_types: Mapping[str, str]) -> str:
    """Return `topics.tf` if it exists or no TF topic does, else the only other TF topic."""
    candidates = find_candidate_topics(TopicRole.TF, topic_types)
    if has_tf(config, topic_types) or not candidates:
        return config.topics.tf
    if len(candidates) > 1:
        raise UserError(
            f"the bag has no {config.topics.tf}; set topics.namespace, or topics.tf to one of: "
            f"{', '.join(candidates)}"
        )
    return candidates[0]


def resolve_topics(
    config: Config, topic_types: Mapping[str, str], encodings: Mapping[str, str] = _NO_ENCODINGS
) -> Config:
    """Return `config` with its default topics replaced by unambiguous matches in `topic_types`.

    `encodings` has the pixel encoding of each image topic, which separates cameras from depth.
    Selects the pinhole camera model if CameraInfo is available and the model is not `panorama`.
    Raises UserError if a required topic is missing, ambiguous or of the wrong type.
    """
    config = apply_namespace(config)
    topic_types = select_namespace(config, topic_types)
    defaults = get_default_topics(config)
    if config.topics.tf == defaults.tf:
        config = config.with_overrides({"topics.tf": _select_tf_topic(config, topic_types)})
    topics = config.topics
    image_topics = [
        _select_topic(TopicRole.IMAGE, topic, defaults.image[0], topic_types, encodings)
        for topic in topics.image
    ]
    depth_candidates = find_candidate_topics(TopicRole.DEPTH, topic_types, encodings)
    depth_topics = [
        _select_topic(TopicRole.DEPTH, topic, "", topic_types, encodings)
        for topic in topics.depth_topics
    ]
    if topics.is_depth_automatic:
        camera_base_topics = set(map(get_base_topic, image_topics))
        depth_topics = [
            topic for topic in depth_candidates if get_base_topic(topic) not in camera_base_topics
        ]
    has_lidar = (
        topics.scan in topic_types
        or find_candidate_topics(TopicRole.SCAN, topic_types)
        or any(message_type.endswith("CustomMsg") for message_type in topic_types.values())
    )
    uses_lidar = topics.scan and (has_lidar or topics.scan != defaults.scan)
    scan_topic = (
        _select_topic(TopicRole.SCAN, topics.scan, defaults.scan, topic_types) if uses_lidar else ""
    )
    odometry_topic = topics.odometry
    if (
        has_tf(config, topic_types)
        and odometry_topic == defaults.odometry
        and odometry_topic not in topic_types
    ):
        candidates = find_candidate_topics(TopicRole.ODOMETRY, topic_types)
        odometry_topic = candidates[0] if len(candidates) == 1 else ""
    elif odometry_topic:
        odometry_topic = _select_topic(
            TopicRole.ODOMETRY, odometry_topic, defaults.odometry, topic_types
        )
    config = config.with_overrides(
        {
            "topics": {
                "image": image_topics,
                "depth": depth_topics,
                "scan": scan_topic,
                "odometry": odometry_topic,
            }
        }
    )

    camera_info_topics = list(get_camera_info_topics(config.topics).values())
    depth_info_topics = set(map(get_sibling_camera_info, depth_candidates))
    candidates = [
        topic
        for topic in find_candidate_topics(TopicRole.CAMERA_INFO, topic_types)
        if topic not in depth_info_topics
    ]
    if config.camera.model == "panorama":
        return config
    if topics.camera_info:
        camera_info_topics = [
            _select_topic(TopicRole.CAMERA_INFO, topic, "", topic_types)
            for topic in camera_info_topics
        ]
    elif not all(topic in topic_types for topic in camera_info_topics):
        camera_count = len(find_candidate_topics(TopicRole.IMAGE, topic_types, encodings))
        if not len(candidates) == 1 == camera_count == len(image_topics):
            return config
        camera_info_topics = candidates
    return config.with_overrides(
        {"topics.camera_info": camera_info_topics, "camera.model": "pinhole"}
    )


def _select_topic(
    role: TopicRole,
    requested_topic: str,
    default_topic: str,
    topic_types: Mapping[str, str],
    encodings: Mapping[str, str] = _NO_ENCODINGS,
) -> str:
    for variant in (
        f"{prefix}{requested_topic}{suffix}"
        for suffix in TRANSPORT_SUFFIXES
        for prefix in ("", "/")
    ):
        if variant in topic_types:
            check_message_type(variant, topic_types[variant], role)
            return variant
    candidates = find_candidate_topics(role, topic_types, encodings)
    preferred = (
        select_camera_streams(candidates, encodings) if role is TopicRole.IMAGE else candidates
    )
    if requested_topic == default_topic and len(preferred) == 1:
        return preferred[0]
    setting = f"topics.{role.value}"
    if candidates:
        raise UserError(
            f"the bag has no {requested_topic}; set {setting} to one of: {', '.join(candidates)}"
        )
    for topic, message_type in topic_types.items():
        if role is TopicRole.SCAN and message_type.endswith("CustomMsg"):
            check_message_type(topic, message_type, role)
    expected_type = "camera image" if role is TopicRole.IMAGE else role.message_types[0]
    raise UserError(
        f"the bag has no {expected_type} for {setting}; "
        f"it has {', '.join(sorted(topic_types)) or 'no topics'}"
    )
