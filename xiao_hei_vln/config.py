"""Typed settings with their units and default values, and configuration file loading."""

import difflib
from collections.abc import Mapping
from decimal import Decimal
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar, get_args, get_origin

import yaml
from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError
from pydantic.fields import FieldInfo

from xiao_hei_vln.errors import UserError
from xiao_hei_vln.files import DATA_DIRECTORY, parse_yaml, read_yaml_mapping
from xiao_hei_vln.parameter_files import flatten_mapping, select_parameters

PRESET_DIRECTORY = DATA_DIRECTORY / "config"
DEFAULT_PRESET = "default"


def _coerce_to_list(value: Any) -> Any:
    return ([value] if value else []) if isinstance(value, str) else value


def _check_direction(vector: list[float]) -> list[float]:
    if vector and (len(vector) != 3 or not any(vector)):
        raise ValueError("expected a nonzero vector [x, y, z]")
    return vector


CoerceToList = BeforeValidator(_coerce_to_list)
StringList = Annotated[list[str], CoerceToList]
ClockOffset = Annotated[str, Field(pattern=r"^[^=\s]+=[-+]?[0-9]{1,10}(\.[0-9]+)?$")]


class StrictModel(BaseModel):
    """An immutable pydantic model that rejects unknown fields, infinity and NaN."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class TopicSettings(StrictModel):
    """Input topic names."""

    image: StringList = Field(
        ["/camera/image"],
        min_length=1,
        description="Image, CompressedImage or video topic, or a list with one for each camera.",
    )
    camera_info: StringList = Field(
        [], description="CameraInfo topic of each image topic. Empty: its sibling `camera_info`."
    )
    depth: StringList = Field(
        ["auto"],
        description="Depth image topics. `auto`: find them by their encoding. Empty: none.",
    )
    scan: str = Field("/registered_scan", description="PointCloud2 topic. Empty: no lidar.")
    odometry: str = Field(
        "/state_estimation", description="Odometry or pose topic. Empty: use only TF."
    )
    tf: str = Field(
        "/tf", description="TF topic; the static one has the suffix `_static`. Empty: no TF."
    )
    namespace: str = Field(
        "", description="A robot's namespace, for the default, relative and discovered topics."
    )
    clock_offsets: Annotated[list[ClockOffset], CoerceToList] = Field(
        [], description="`TOPIC=SECONDS` entries. The seconds are added to that topic's stamps."
    )

    @property
    def clock_offsets_ns(self) -> dict[str, int]:
        """The entries of `clock_offsets`, as nanoseconds by topic."""
        pairs = (entry.split("=") for entry in self.clock_offsets)
        return {topic: int(Decimal(seconds) * 10**9) for topic, seconds in pairs}

    @property
    def is_depth_automatic(self) -> bool:
        """Whether the depth topics are still to be discovered."""
        return self.depth == ["auto"]

    @property
    def depth_topics(self) -> list[str]:
        """The depth image topics that are configured or have been discovered."""
        return [] if self.is_depth_automatic else self.depth

    @property
    def range_topics(self) -> list[str]:
        """The lidar topic, if there is one, followed by the depth image topics."""
        return [topic for topic in (self.scan, *self.depth_topics) if topic]

    @property
    def has_range_sensor(self) -> bool:
        """Whether a lidar or a depth camera is configured."""
        return bool(self.range_topics)


class CameraSettings(StrictModel):
    """Camera model and fallback mounting offset."""

    model: Literal["auto", "panorama", "pinhole"] = Field(
        "auto", description="`auto` is pinhole where there is a CameraInfo, else a panorama."
    )
    offset: tuple[float, float, float] = Field(
        (0.0, 0.0, 0.10),
        description="Camera position in the odometry's child frame, in metres, if TF has none.",
    )
    rotation: tuple[float, float, float] = Field(
        (0.0, 0.0, 0.0),
        description="Roll, pitch and yaw added to the camera's pose, in degrees; x forward, z up.",
    )
    axes: Literal["auto", "optical", "body"] = Field(
        "auto", description="Axes of the image's frame: `optical` is z forward, `body` x forward."
    )


class DetectorSettings(StrictModel):
    """Box detector, its weights, vocabulary and score threshold."""

    name: Literal["yolo-world", "owl-vit", "detr"] = Field(
        "yolo-world", description="The box detector."
    )
    weights: str = Field(
        "", description="A YOLO-World `.pt` file, or another model's directory. Empty: download it."
    )
    text_weights: str = Field(
        "", description="Directory of YOLO-World's CLIP text encoder. Empty: download it."
    )
    vocabulary: str = Field("", description="Vocabulary file. Empty: the bundled one.")
    min_score: float = Field(
        0.0, ge=0, le=1, description="Minimum detection score. 0: the detector's default threshold."
    )


class SegmenterSettings(StrictModel):
    """Weights of the SAM segmenter."""

    weights: str = Field("", description="SAM 2.1 model directory. Empty: download it.")


class ClassifierSettings(StrictModel):
    """Weights of the SigLIP classifier."""

    weights: str = Field(
        "", description="SigLIP 2 or SigLIP model directory. Empty: download SigLIP 2."
    )


class StageSettings(StrictModel):
    """Switches for optional pipeline stages, to reduce run time or for ablation."""

    naming: bool = Field(True, description="Classify objects' image crops with SigLIP 2.")
    discovery: bool = Field(
        True,
        description="Propose regions, if the detector lacks some classes. Needs `stages.naming`.",
    )
    completion: bool = Field(True, description="Extend boxes over their unobserved sides.")
    triangulation: bool = Field(
        True, description="Triangulate objects that have no range measurements."
    )
    change: bool = Field(True, description="Clear voxels that later rays pass through.")
    registration: bool = Field(True, description="Correct drift by registering each submap.")


class ModelSettings(StrictModel):
    """Model cache directory, inference device and inference cache file."""

    cache: str = Field(
        "~/.cache/xiao_hei_vln", description="Directory for downloaded and converted models."
    )
    device: Literal["auto", "cpu", "cuda"] = Field(
        "auto", description="`cpu` runs OpenVINO, `cuda` PyTorch; `auto` is CUDA if there is one."
    )
    precision: Literal["auto", "int8", "float32"] = Field(
        "auto",
        description="Number type on a CPU. `auto` is bfloat16 where the CPU has it, or else int8.",
    )
    threads: int = Field(
        0, ge=0, le=1024, description="Maximum CPU threads for inference. 0: one per core."
    )
    memo: str = Field(
        "", description="Inference cache file, reused by later runs. Empty: no cache."
    )


class MapSettings(StrictModel):
    """Map frame, voxel size, lidar range limit and the saved map to resume from."""

    frame: str = Field(
        "", description="Fixed frame of the outputs. Empty: `map`, or else the poses' fixed frame."
    )
    voxel: float = Field(0.03, ge=0.01, le=0.5, description="Voxel edge length, in metres.")
    max_range: float = Field(
        80.0, ge=1, le=200, description="Maximum range of a point from its sensor, in metres."
    )
    min_range: float = Field(
        0.0, ge=0, le=20, description="Minimum range of a point from its sensor, in metres."
    )
    up: Annotated[list[float], CoerceToList, AfterValidator(_check_direction)] = Field(
        [],
        description="Up vector in a tilted frame; outputs are then in `FRAME_level`. "
        "Empty: check that z is up.",
    )
    resume: str = Field(
        "",
        description="Saved map or run directory to resume; `latest` is the node's last save.",
    )


class KeyframeSettings(StrictModel):
    """Keyframe selection thresholds and queue capacity."""

    spacing: float = Field(
        1.2,
        ge=0.01,
        le=100,
        description="Distance between panorama viewpoints, in metres; halved for a pinhole.",
    )
    turn: float = Field(
        15.0, ge=1, le=180, description="Rotation between pinhole viewpoints, in degrees."
    )
    backlog: int = Field(
        32, ge=1, le=1000, description="Maximum number of keyframes queued for inference."
    )


class NavigationSettings(StrictModel):
    """The robot's footprint, for approach poses and paths."""

    robot_radius: float = Field(
        0.35, ge=0.01, le=5, description="Clearance around the robot's centre, in metres."
    )


class OutputSettings(StrictModel):
    """Output directory and save period of the node."""

    directory: str = Field(
        "~/.ros/xiao_hei_vln", description="Parent of the node's timestamped run directories."
    )
    save_period: float = Field(
        60.0, ge=0, le=86400, description="Autosave period of the node, in seconds. 0: disabled."
    )


class ChallengeSettings(StrictModel):
    """Question and answer topics of the challenge interface."""

    question: str = Field(
        "/challenge_question",
        description="Topic on which a question is published repeatedly. Empty: none.",
    )
    answers: bool = Field(
        False, description="Publish answers on `/numerical_response` and `/selected_object_marker`."
    )
    autonomous: bool = Field(
        False,
        description="Drive the robot through `/way_point_with_heading`: explore, answer, and "
        "follow instructions. Turns off TF, CameraInfo and depth, as the challenge requires.",
    )
    time_limit: float = Field(
        600.0, ge=1, le=86400, description="Seconds for one question in an autonomous run."
    )


SettingsT = TypeVar("SettingsT", bound="Settings")


class Settings(StrictModel):
    """Base class for groups of settings, each setting addressed by the dotted name `group.key`."""

    def get_fields(self) -> dict[str, FieldInfo]:
        """Return the pydantic field of every setting, keyed by dotted name."""
        return {
            f"{group}.{key}": field
            for group, group_settings in self
            for key, field in type(group_settings).model_fields.items()
        }

    def to_flat_dict(self) -> dict[str, Any]:
        """Return the JSON-compatible value of every setting, keyed by dotted name."""
        return dict(flatten_mapping(self.model_dump(mode="json")))

    def with_overrides(self: SettingsT, overrides: Mapping[str, Any]) -> SettingsT:
        """Return a copy with `overrides` (dotted or nested keys) applied.

        Raises UserError for an unknown setting or an invalid value.
        """
        tree, fields = self.model_dump(), self.get_fields()
        assigned_names = set()
        for name, value in flatten_mapping(overrides):
            if name in tree and value is None:  # a group whose entries are commented out
                continue
            if name not in fields:
                closest_name = difflib.get_close_matches(name, fields, n=1, cutoff=0)[0]
                raise UserError(f"unknown setting {name!r}; the nearest is {closest_name!r}")
            if name in assigned_names:
                raise UserError(f"the setting {name!r} is given twice, both dotted and nested")
            assigned_names.add(name)
            items = value if isinstance(value, list | tuple) else [value]
            if fields[name].annotation is not bool and any(
                isinstance(item, bool) for item in items
            ):
                raise UserError(f"{name}={value!r}: input should not be a boolean")
            group, key = name.split(".")
            tree[group][key] = "" if value is None else value
        try:
            return self.model_validate(tree)
        except ValidationError as error:
            first_error = error.errors()[0]
            name = ".".join(map(str, first_error["loc"][:2]))
            raise UserError(
                f"{name}={first_error['input']!r}: {first_error['msg'].lower()}"
            ) from error

    def to_yaml(self) -> str:
        """Return all settings as nested YAML, in declaration order."""
        return yaml.safe_dump(self.model_dump(mode="json"), sort_keys=False)


class Config(Settings):
    """All settings of the perception pipeline."""

    topics: TopicSettings = TopicSettings()
    camera: CameraSettings = CameraSettings()
    detector: DetectorSettings = DetectorSettings()
    segmenter: SegmenterSettings = SegmenterSettings()
    namer: ClassifierSettings = ClassifierSettings()
    stages: StageSettings = StageSettings()
    models: ModelSettings = ModelSettings()
    map: MapSettings = MapSettings()
    views: KeyframeSettings = KeyframeSettings()
    navigation: NavigationSettings = NavigationSettings()
    output: OutputSettings = OutputSettings()
    challenge: ChallengeSettings = ChallengeSettings()

    def with_overrides(self, overrides: Mapping[str, Any]) -> "Config":
        """Return a copy with `overrides`; in an autonomous run, only with the permitted inputs."""
        config = super().with_overrides(overrides)
        if not config.challenge.autonomous:
            return config
        inputs = {"topics.tf": "", "topics.depth": [], "camera.model": "panorama"}
        return Settings.with_overrides(config, inputs)


SETTING_FIELDS = Config().get_fields()


def load_config(source: str | Path = DEFAULT_PRESET, node_name: str = "") -> Config:
    """Return the defaults overridden by `source`, a preset name or a YAML file path.

    `node_name`, fully qualified, selects among the sections of a ROS parameter file. A `config`
    entry names a base preset or file. Raises UserError if `source` does not exist or is invalid.
    """
    settings = _read_settings(source, node_name)
    base_settings = _read_settings(settings.pop("config", None) or DEFAULT_PRESET, node_name)
    base_settings.pop("config", None)
    return Config().with_overrides(base_settings).with_overrides(settings)


def _read_settings(source: str | Path, node_name: str) -> dict[str, Any]:
    presets = {path.stem: path for path in sorted(PRESET_DIRECTORY.glob("*.yaml"))}
    path = presets.get(str(source), Path(str(source)).expanduser())
    if not path.exists():
        raise UserError(f"no config file or preset {str(source)!r}; presets: {', '.join(presets)}")
    content = read_yaml_mapping(path, keep_strings=True)
    return select_parameters(content, SETTING_FIELDS.keys(), node_name)


def parse_assignment(text: str) -> tuple[str, Any]:
    """Parse `KEY=VALUE`, such as `camera.offset=[0,0,0.2]`, into (name, value).

    Raises UserError if `text` has no `=` or its list value is invalid YAML.
    """
    name, separator, value = text.partition("=")
    if not separator:
        raise UserError(f"expected KEY=VALUE, got {text!r}")
    # Scalars stay strings until validation converts them, so that a directory named `2027` or `no`
    # is not parsed as a number or a boolean.
    value = value.strip()
    return name.strip(), parse_yaml(value, text, keep_strings=True) if value.startswith(
        "["
    ) else value


def format_allowed_values(field: FieldInfo) -> str:
    """Return the choices (`a, b`) or range (`0 to 1`) of `field`; empty if it has neither."""
    if get_origin(field.annotation) is Literal:
        return ", ".join(get_args(field.annotation))
    bounds = [
        getattr(constraint, attribute)
        for constraint in field.metadata
        for attribute in ("ge", "le")
        if hasattr(constraint, attribute)
    ]
    return " to ".join(map(str, bounds))
