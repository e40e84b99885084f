"""Selects topics where `replay` would report an ambiguity, so that the written config works."""

from collections.abc import Mapping

from xiao_hei_vln.config import Config, TopicSettings
from xiao_hei_vln.errors import UserError
from xiao_hei_vln.sensors.bags import Bag
from xiao_hei_vln.sensors.topics import (
    TopicRole,
    apply_namespace,
    find_candidate_topics,
    get_camera_info_topics,
    get_default_topics,
    resolve_topics,
    select_namespace,
)

_GRAYSCALE_KEYWORDS = ("mono", "infra", "gray", "/ir")


def select_topics(config: Config, bag: Bag) -> tuple[Config | None, list[str], list[str]]:
    """Return `config` adapted to `bag`, the blocking errors, and notes on the selections made.

    The config is None if there is a blocking error.
    """
    topic_types = {
        topic: message_type
        for topic, message_type in bag.topic_types.items()
        if bag.message_counts[topic] or "tf_static" in topic
    }
    config = apply_namespace(config)
    topic_types = select_namespace(config, topic_types)
    if errors := _find_missing_inputs(config, topic_types, bag.encodings):
        return None, errors, []
    defaults, notes = get_default_topics(config), []
    for role in (TopicRole.IMAGE, TopicRole.SCAN, TopicRole.ODOMETRY):
        key, candidates = role.value, find_candidate_topics(role, topic_types, bag.encodings)
        configured = getattr(config.topics, key)
        topic_name = configured[0] if role is TopicRole.IMAGE else configured
        if (
            configured != getattr(defaults, key)
            or not candidates
            or {topic_name, f"{topic_name}/compressed"} & {*topic_types}
        ):
            continue
        if role is TopicRole.IMAGE:
            selected = _select_camera_topics(
                candidates, topic_types, allow_multiple=_has_any_tf(config, topic_types)
            )
        else:
            selected = [max(candidates, key=lambda topic: bag.message_counts[topic])]
        config = config.with_overrides(
            {f"topics.{key}": selected if role is TopicRole.IMAGE else selected[0]}
        )
        if len(available := find_candidate_topics(role, bag.topic_types, bag.encodings)) > 1:
            notes.append(f"topics.{key} is set to {', '.join(selected)}, of {', '.join(available)}")
    try:
        return resolve_topics(config, topic_types, bag.encodings), [], notes
    except UserError as error:
        return None, [str(error)], []


def _has_any_tf(config: Config, topic_types: Mapping[str, str]) -> bool:
    return bool(config.topics.tf and find_candidate_topics(TopicRole.TF, topic_types))


def _select_camera_topics(
    image_topics: list[str], topic_types: Mapping[str, str], *, allow_multiple: bool
) -> list[str]:
    """Return one image topic per CameraInfo topic, preferring names that indicate color.

    Only the first is returned unless `allow_multiple`, because multiple cameras require TF.
    """
    ranked_topics = sorted(
        image_topics,
        key=lambda topic: (
            any(word in topic for word in _GRAYSCALE_KEYWORDS),
            "color" not in topic,
        ),
    )
    image_by_info_topic: dict[str, str] = {}
    for image_topic, info_topic in get_camera_info_topics(
        TopicSettings(image=ranked_topics)
    ).items():
        if info_topic in topic_types:
            image_by_info_topic.setdefault(info_topic, image_topic)
    return list(image_by_info_topic.values() or ranked_topics)[
        : None if allow_multiple and image_by_info_topic else 1
    ]


def _find_missing_inputs(
    config: Config, topic_types: Mapping[str, str], encodings: Mapping[str, str]
) -> list[str]:
    """Return an error for every missing input; `replay` reports only the first."""
    errors = []
    if not (
        find_candidate_topics(TopicRole.IMAGE, topic_types, encodings)
        or {*config.topics.image} & {*topic_types}
    ):
        excluded_topics = ", ".join(
            topic
            for topic, message_type in topic_types.items()
            if message_type in TopicRole.IMAGE.message_types
        )
        reason = (
            f"{excluded_topics}: depth or lidar output" if excluded_topics else "no image topic"
        )
        errors.append(f"there is no camera ({reason})")
    # A stationary rig needs only static transforms, provided that `map.frame` is set.
    is_stationary = config.map.frame and _has_any_tf(config, topic_types)
    if not (
        is_stationary
        or find_candidate_topics(TopicRole.ODOMETRY, topic_types)
        or (
            config.topics.tf
            and topic_types.keys() & find_candidate_topics(TopicRole.TF, topic_types)
        )
    ):
        errors.append("there are no poses (no odometry, no moving TF; on a tripod, set map.frame)")
    return errors
