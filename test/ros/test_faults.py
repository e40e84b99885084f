"""Tests of transport and configuration faults, over real rclpy and Fast DDS."""

import array
import resource
import signal
import time
from pathlib import Path

import numpy as np
import pytest

from benchmark import messages
from support import block_scene, message_factories
from xiao_hei_vln.config import Config
from xiao_hei_vln.errors import UserError
from xiao_hei_vln.geometry.transforms import create_transform
from xiao_hei_vln.graph.serialization import load_graph, parse_graph_json
from xiao_hei_vln.sensors.topics import get_camera_info_topics

rclpy = pytest.importorskip("rclpy")
TFMessage = pytest.importorskip("tf2_msgs.msg").TFMessage

from diagnostic_msgs.msg import DiagnosticArray  # noqa: E402
from nav_msgs.msg import Odometry  # noqa: E402
from sensor_msgs.msg import Image, PointCloud2  # noqa: E402
from std_msgs.msg import String  # noqa: E402
from std_srvs.srv import Trigger  # noqa: E402

from xiao_hei_vln.ros import qos  # noqa: E402
from xiao_hei_vln.ros.parameters import declare_config  # noqa: E402


def create_publisher(harness, message_type, topic, *, depth=100, reliable=True, latched=False):
    profile = qos.create_sensor_profile(depth, reliable=reliable, latched=latched)
    return harness.node.create_publisher(message_type, topic, profile)


def serialize_message(message):
    return bytes(messages.TYPESTORE.serialize_cdr(message, message.__msgtype__))


def get_counter(harness, key):
    """Return the /diagnostics value for `key` as an integer, or 0 if it is absent."""
    return int(harness.diagnostics.get(key, 0))


def wait_for_diagnostic(harness, *expected_substrings, on_poll=lambda: None):
    """Wait until one status message has all `expected_substrings`, calling `on_poll` repeatedly."""
    harness.wait_until(
        lambda: on_poll() or all(text in harness.diagnostics[""] for text in expected_substrings)
    )


def test_node_matches_publisher_qos_and_diagnoses_timeouts_and_lost_messages(harness):
    # These publishers, and the only latched static transform, precede the node's start.
    odometry_publisher = create_publisher(harness, Odometry, "/state_estimation", reliable=False)
    latched_tf_publisher = create_publisher(harness, TFMessage, "/tf_static", latched=True)
    latched_tf_publisher.publish(
        serialize_message(
            message_factories.make_tf_message(0, ("sensor", "arm", create_transform((0, 0, 1))))
        )
    )
    volatile_tf_publisher = create_publisher(harness, TFMessage, "/tf_static")
    wrong_type_publisher = create_publisher(harness, String, "/registered_scan")
    other_publishers = [create_publisher(harness, Image, f"/{name}/image") for name in "ab"]
    node = harness.start_node("use_sim_time:=true", "camera.model:=panorama")
    wait_for_diagnostic(
        harness,
        "/clock is silent",
        "/registered_scan is a std_msgs/msg/String, not a sensor_msgs/msg/PointCloud2",
        "nothing publishes /camera/image; set topics.image to one of: /a/image, /b/image",
        "/state_estimation is silent, and its QoS is best effort",
    )
    assert "/clock is silent" in harness.logs

    # These publishers are created after the node's start.
    for publisher in (wrong_type_publisher, *other_publishers):
        harness.node.destroy_publisher(publisher)
    image_publisher = create_publisher(harness, Image, "/camera/image")
    scan_publisher = create_publisher(
        harness, PointCloud2, "/registered_scan", depth=1, reliable=False
    )

    def publish_scan(stamp, frame_id="lidar"):
        scan_publisher.publish(
            serialize_message(messages.make_point_cloud(stamp, frame_id, np.ones((9, 3))))
        )

    def publish_sensor_data(scan_delay_ns=0):
        publish_scan(time.time_ns() - scan_delay_ns)
        odometry_publisher.publish(
            serialize_message(messages.make_odometry(time.time_ns(), np.eye(4), ("map", "sensor")))
        )

    wait_for_diagnostic(harness, "nothing links 'lidar' to 'map'", on_poll=publish_sensor_data)
    harness.wait_until(lambda: get_counter(harness, "received on /tf_static"))
    volatile_tf_publisher.publish(
        serialize_message(message_factories.make_tf_message(0, ("arm", "lidar", np.eye(4))))
    )
    harness.wait_until(lambda: publish_sensor_data() or get_counter(harness, "scans"))
    wait_for_diagnostic(
        harness,
        "clock offset: its stamps are -500.",
        on_poll=lambda: publish_sensor_data(500_500_000_000),
    )

    # 3.7 MB images at 10 Hz. Wait after every 10, so that CPU load cannot overflow the queue.
    image = Image(height=640, width=1920, encoding="bgr8", step=5760)
    image.data = array.array("B", bytes(640 * 5760))
    harness.wait_until(image_publisher.get_subscription_count)
    for sent_count in range(1, 31):
        image_publisher.publish(image)
        time.sleep(0.1)
        harness.wait_until(
            lambda n=sent_count: n % 10 or get_counter(harness, "received on /camera/image") == n
        )

    # A suspended node loses messages, and reports their exact count.
    harness.node.destroy_publisher(image_publisher)
    wait_for_diagnostic(
        harness, "/camera/image is silent: its publisher has gone", "/registered_scan is silent"
    )
    received_key, lost_key = (
        "received on /registered_scan",
        "dropped from /registered_scan: lost in DDS",
    )
    initial_count = get_counter(harness, received_key) + get_counter(harness, lost_key)
    node.send_signal(signal.SIGSTOP)
    for _ in range(3000):
        publish_scan(1)
    node.send_signal(signal.SIGCONT)
    harness.wait_until(lambda: get_counter(harness, lost_key))
    publish_scan(1)  # a sequence gap is detected only at the next message
    harness.wait_until(
        lambda: (
            get_counter(harness, received_key) + get_counter(harness, lost_key)
            >= initial_count + 3001
        )
    )
    assert (
        get_counter(harness, received_key) + get_counter(harness, lost_key) == initial_count + 3001
    )
    assert "lost in DDS: its QoS is best effort" in harness.logs
    assert "Traceback" not in harness.logs


def test_namespaced_nodes_handle_remapping_and_write_failure(harness, block_bag, tmp_path):
    objects_by_namespace, status_names = {}, set()
    harness.node.create_subscription(
        DiagnosticArray,
        "/diagnostics",
        lambda message: status_names.add(message.status[0].name),
        qos.EVENTS,
    )

    def start_namespaced_node(name, *arguments):
        def on_graph(message):
            objects_by_namespace[name] = parse_graph_json(message.data).objects

        harness.node.create_subscription(String, f"/{name}/scene_graph", on_graph, qos.LATCHED)
        namespace_arguments = ("-r", f"__ns:=/{name}", "-p", f"output.directory:={tmp_path / name}")
        return harness.start_process(
            "support.block_node", "--ros-args", *namespace_arguments, *arguments
        )

    remap_arguments = "-p topics.scan:=points -r points:=/registered_scan"
    remap_arguments += " -p topics.image:=image -r image:=/camera/image"
    left_node, right_node = (
        start_namespaced_node("left", *remap_arguments.split()),
        start_namespaced_node("right"),
    )
    harness.wait_until(lambda: len(objects_by_namespace) == 2, timeout=120)
    player = harness.start_process("support.bag_player", block_bag, "two-nodes")
    harness.wait_until(lambda: player.poll() == 0)
    harness.wait_until(
        lambda: all(
            len(objects) == len(block_scene.BLOCKS) for objects in objects_by_namespace.values()
        )
    )
    assert status_names == {"/left/perception_node", "/right/perception_node"}

    run_directory = Path(harness.call_service(Trigger, "/right/scene_graph/save").message)
    original_limits = resource.prlimit(right_node.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(right_node.pid, resource.RLIMIT_FSIZE, (20_000, original_limits[1]))
    response = harness.call_service(Trigger, "/right/scene_graph/save")
    assert not response.success
    assert "cannot write" in response.message
    block_scene.assert_blocks_found(load_graph(run_directory).objects, tolerance=0.3)
    resource.prlimit(right_node.pid, resource.RLIMIT_FSIZE, original_limits)

    left_node.terminate()
    right_node.terminate()
    assert (left_node.wait(30), right_node.wait(30)) == (0, 0)
    (shutdown_graph_path,) = (tmp_path / "left").glob("*/graph.json")
    block_scene.assert_blocks_found(load_graph(shutdown_graph_path).objects, tolerance=0.3)
    assert "Traceback" not in harness.logs


def create_sensor_data_publisher(harness):
    odometry_publisher = create_publisher(harness, Odometry, "/state_estimation")
    image_publisher = create_publisher(harness, Image, "/camera/image")

    def publish_sensor_data():
        stamp = time.time_ns()
        pose = create_transform((stamp % 10**12 / 1e8, 0, 0))
        odometry_publisher.publish(
            serialize_message(messages.make_odometry(stamp, pose, ("map", "sensor")))
        )
        image_publisher.publish(
            serialize_message(
                message_factories.make_image(np.zeros((32, 96, 3), np.uint8), "rgb8", stamp=stamp)
            )
        )

    return publish_sensor_data


SLOW_IO_NODE_SCRIPT = """import sys, threading
from support.block_scene import ColorFrontend
from xiao_hei_vln.ros import map_saver
from xiao_hei_vln.ros.process import run_node
from xiao_hei_vln.tracking.keyframe_selection import KeyframeSelector

def block_forever(*_, **__):
    print(threading.current_thread().name, "is blocked", flush=True)
    threading.Event().wait()

map_saver.write_files = KeyframeSelector.add_frame = block_forever
run_node(sys.argv[1:], ColorFrontend)
"""


def test_blocked_image_decoding_and_blocked_save_do_not_block_sensor_callbacks(
    harness, tmp_path, monkeypatch
):
    (tmp_path / "slow_io_node.py").write_text(SLOW_IO_NODE_SCRIPT)
    monkeypatch.chdir(tmp_path)
    harness.start_node("camera.model:=panorama", module="slow_io_node")
    publish_sensor_data = create_sensor_data_publisher(harness)
    harness.wait_until(lambda: "/scene_graph" in harness.latest_messages)
    client = harness.node.create_client(Trigger, "/scene_graph/save")
    harness.wait_until(client.service_is_ready)
    client.call_async(Trigger.Request())
    harness.wait_until(lambda: "map_saver_0 is blocked" in harness.logs)
    harness.wait_until(lambda: publish_sensor_data() or harness.logs.count("is blocked") == 2)
    assert "MainThread is blocked" not in harness.logs
    harness.wait_until(
        lambda: publish_sensor_data() or get_counter(harness, "received on /camera/image") > 30
    )
    harness.wait_until(lambda: "/camera/image: queue full" in harness.logs)


BLOCKING_NODE_SCRIPT = """import sys, threading
from support.block_scene import ColorFrontend
from xiao_hei_vln.ros.process import run_node

def block_forever(*_, **__):
    print("inference is blocked", flush=True)
    threading.Event().wait()

ColorFrontend.detect_objects = block_forever
run_node(sys.argv[1:], ColorFrontend)
"""


def test_blocked_inference_does_not_block_ingestion_queries_or_shutdown(
    harness, tmp_path, monkeypatch
):
    (tmp_path / "blocking_node.py").write_text(BLOCKING_NODE_SCRIPT)
    monkeypatch.chdir(tmp_path)
    node = harness.start_node("camera.model:=panorama", "views.backlog:=2", module="blocking_node")
    publish_sensor_data = create_sensor_data_publisher(harness)

    harness.wait_until(lambda: publish_sensor_data() or "inference is blocked" in harness.logs)
    initial_frame_count = get_counter(harness, "frames")
    harness.wait_until(
        lambda: publish_sensor_data() or get_counter(harness, "frames") > initial_frame_count + 20
    )
    assert get_counter(harness, "frames waiting") == 2
    assert harness.send_query("how many boxes")["count"] == 0
    node.terminate()
    assert node.wait(30) == 0


@pytest.fixture
def create_configured_node(harness):
    """A function from a string of ROS arguments to a node and its declared configuration."""

    def create_node(arguments):
        node = rclpy.create_node(
            f"configured_{len(nodes)}",
            cli_args=["--ros-args", *arguments.split()],
            automatically_declare_parameters_from_overrides=True,
        )
        nodes.append(node)
        return node, declare_config(node)

    nodes = []
    yield create_node
    for node in nodes:
        node.destroy_node()


def test_declare_config_describes_all_settings_and_rejects_invalid_values(create_configured_node):
    node, config = create_configured_node("-p views.spacing:=2")
    assert config == Config().with_overrides({"views.spacing": 2.0})
    assert node.get_parameter("views.spacing").value == 2.0
    for name, value in config.to_flat_dict().items():
        descriptor = node.describe_parameter(name)
        assert descriptor.description, name
        ranges = [*descriptor.floating_point_range, *descriptor.integer_range]
        assert len(ranges) == (type(value) in (int, float)), name
    (voxel_range,) = node.describe_parameter("map.voxel").floating_point_range
    assert (voxel_range.from_value, voxel_range.to_value) == (0.01, 0.5)

    with pytest.raises(UserError, match=r"less than or equal to 0\.5"):
        create_configured_node("-p map.voxel:=3")
    with pytest.raises(UserError, match="'/my-lidar' is not a valid topic name"):
        create_configured_node("-p topics.scan:=/my-lidar")


@pytest.mark.parametrize(
    ("extra_remapping", "expected_topic"),
    [("", "/left/camera_info"), ("-r /camera/camera_info:=/info", "/info")],
)
def test_camera_info_topic_follows_image_remapping(
    create_configured_node, extra_remapping, expected_topic
):
    _, config = create_configured_node(f"-r /camera/image:=/left/image_rect {extra_remapping}")
    assert get_camera_info_topics(config.topics) == {"/left/image_rect": expected_topic}
