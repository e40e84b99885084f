"""Process lifecycle of the nodes: startup, signal handling and saving the map at shutdown."""

import logging
import signal
import threading
from collections.abc import Callable

import rclpy
from rclpy.executors import SingleThreadedExecutor
from rclpy.signals import SignalHandlerOptions

from xiao_hei_vln.config import Config
from xiao_hei_vln.errors import UserError
from xiao_hei_vln.ros.node import PerceptionNode
from xiao_hei_vln.vision.frontend import VisionFrontend

log = logging.getLogger("xiao_hei_vln")


class _RosLogHandler(logging.Handler):
    """Forwards Python log records to the node's ROS logger."""

    def __init__(self, node: PerceptionNode) -> None:
        super().__init__()
        self._logger = node.get_logger()

    def emit(self, record: logging.LogRecord) -> None:
        # rclpy allows only one severity per call site.
        if record.levelno >= logging.ERROR:
            self._logger.error(record.getMessage())
        elif record.levelno >= logging.WARNING:
            self._logger.warning(record.getMessage())
        else:
            self._logger.info(record.getMessage())


def run_node(
    ros_args: list[str], load_frontend: Callable[[Config], VisionFrontend] = VisionFrontend
) -> bool:
    """Spin the perception node until SIGINT or SIGTERM, then save the map if it has changed.

    Returns false if the worker thread is still running a model, in which case ROS is not shut down.
    Re-raises, after saving, an exception that ended a worker thread.
    """
    stop_event = init_ros(ros_args)
    node = PerceptionNode(load_frontend)
    log.handlers, log.propagate = [_RosLogHandler(node)], False
    workers = (node.sensor_worker, node.worker)
    for worker in workers:
        worker.start()
    executor = SingleThreadedExecutor()
    executor.add_node(node)
    try:
        while not stop_event.is_set() and all(worker.is_alive() for worker in workers):
            executor.spin_once(timeout_sec=0.1)
    finally:
        for worker in workers:
            worker.stop(timeout=1)
        node.query_server.stop()
        if run_directory := node.map_saver.submit_save(node.config, only_if_changed=True).result():
            log.info("saved %s", run_directory)
    if exception := node.worker.exception or node.sensor_worker.exception:
        raise exception
    executor.shutdown()
    if node.worker.is_alive():
        return False
    node.destroy_node()
    rclpy.shutdown()
    return True


def init_ros(ros_args: list[str]) -> threading.Event:
    """Initialize rclpy with `ros_args`, and return an event that SIGINT or SIGTERM sets."""
    stop_event = threading.Event()
    for signal_number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(signal_number, lambda *_: stop_event.set())
    try:
        rclpy.init(args=["xiao-hei", *ros_args], signal_handler_options=SignalHandlerOptions.NO)
    except RuntimeError as error:
        raise UserError(f"invalid ROS arguments {ros_args}: {error}") from error
    return stop_event
