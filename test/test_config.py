import pytest

from xiao_hei_vln.config import Config, load_config, parse_assignment
from xiao_hei_vln.errors import UserError
from xiao_hei_vln.sensors.topics import get_topic_roles

ROBOT_CAMERA_OFFSET = (-0.12, -0.075, 0.255)


@pytest.mark.parametrize(
    "text",
    [
        "camera:\n  offset: [-0.12, -0.075, 0.255]\n",
        "\ufeff# mine\r\n\r\ncamera.offset:\t[-0.12,\t-0.075, 0.255]\r\n",
        "/**:\n ros__parameters:\n  use_sim_time: true\n  camera.offset: [-0.12, -0.075, 0.255]",
    ],
)
def test_load_config_accepts_nested_dotted_and_ros_parameter_files(tmp_path, text):
    (tmp_path / "a.yaml").write_bytes(text.encode())
    assert load_config(tmp_path / "a.yaml") == Config().with_overrides(
        {"camera.offset": ROBOT_CAMERA_OFFSET}
    )


def test_presets_load_and_round_trip_through_yaml(tmp_path):
    assert load_config() == Config()
    robot_config = load_config("challenge_robot")
    (tmp_path / "a.yaml").write_text(robot_config.to_yaml())
    assert load_config(tmp_path / "a.yaml") == robot_config
    assert robot_config.camera.offset == ROBOT_CAMERA_OFFSET


def test_assignments_are_converted_to_field_types():
    assignments = [
        "camera.offset=[0,0,0.235]",
        "views.spacing=2",
        "models.cache=2027",
        "stages.naming=false",
    ]
    values = Config().with_overrides(dict(map(parse_assignment, assignments))).to_flat_dict()
    assert [values[assignment.partition("=")[0]] for assignment in assignments] == [
        [0, 0, 0.235],
        2.0,
        "2027",
        False,
    ]


@pytest.mark.parametrize(
    ("text", "expected_message"),
    [
        ("detector.nmae=detr", "nearest is 'detector.name'"),
        ("map.voxel=7", "less than or equal to 0.5"),
        ("map.voxel=nan", "finite"),
        ("camera.offset=[1,2", "not valid YAML"),
        ("detr", "KEY=VALUE"),
    ],
)
def test_invalid_assignment_raises_error_with_cause(text, expected_message):
    with pytest.raises(UserError, match=expected_message):
        Config().with_overrides(dict([parse_assignment(text)]))


@pytest.fixture
def load_text(tmp_path):
    """A function that loads YAML text as a config file."""

    def load(text, node_name=""):
        (tmp_path / "a.yaml").write_text(text)
        return load_config(tmp_path / "a.yaml", node_name)

    return load


@pytest.mark.parametrize("preset", ["challenge_sim", "challenge_robot"])
def test_challenge_presets_read_only_permitted_topics(preset):
    config = load_config(preset)
    assert {*get_topic_roles(config)} == {"/camera/image", "/registered_scan", "/state_estimation"}
    assert not config.topics.is_depth_automatic


@pytest.mark.parametrize(
    "text",
    [
        "views.turn: 030",
        "---\ncamera:\n  # offset: [0, 0, 1]\nviews:\n  turn: 30\n---\n",
        "/**: {ros__parameters: {robot_name: r1, map: a.yaml, views.turn: 30}}",
        "amcl: {ros__parameters: {camera.rate: 5}}\n"
        "perception_node: {ros__parameters: {views.turn: 30}}",
        "/perception_node:\n ros__parameters:\n  config: default\n  topics: {camera_info: ''}\n"
        "  qos_overrides: {/tf: {subscription: {depth: 5}}}\n  views: {turn: 30.0}",
    ],
)
def test_config_file_variants_give_the_same_settings(load_text, text):
    assert load_text(text) == Config().with_overrides({"views.turn": 30})


@pytest.mark.parametrize(
    ("text", "expected_message"),
    [
        ("views.turn: 20\nviews: {turn: 30}", "given twice"),
        ("detector.min_score: yes", "valid number"),
        ("/**: {ros__parameters: {views.trun: 30}}", "nearest is 'views.turn'"),
        ("views.turn: 20\n---\nviews.turn: 30", "one document"),
        ("topics.clock_offsets: /points", "should match pattern"),
    ],
)
def test_ambiguous_or_mistyped_config_file_raises_error(load_text, text, expected_message):
    with pytest.raises(UserError, match=expected_message):
        load_text(text)


def test_boolean_is_not_accepted_as_a_number():
    with pytest.raises(UserError, match="boolean"):
        Config().with_overrides({"detector.min_score": True})


def test_parameter_file_section_is_selected_by_node_name(load_text):
    text = (
        "/**: {ros__parameters: {config: challenge_robot}}\n"
        "/a/*: {ros__parameters: {views.turn: 20}}\n"
        "b: {perception_node: {ros__parameters: {topics.scan: /points}}}"
    )
    expected = load_config("challenge_robot").with_overrides({"views.turn": 20})
    assert load_text(text, "/a/perception_node") == expected
    with pytest.raises(UserError, match=r"/a/\* and /b/perception_node"):
        load_text(text)
