"""The thread that poses and decodes sensor messages, so that no sensor callback waits."""

import threading
import time
from collections import defaultdict
from queue import Empty, SimpleQueue
from typing import Any

from xiao_hei_vln.errors import BadMessageError
from xiao_hei_vln.pipeline.sensor_input import SensorInput
from xiao_hei_vln.sensors.faults import FaultLog

CLOCK_PERIOD_SECONDS = 0.2  # with no messages, timeouts are still checked this often


class SensorWorker(threading.Thread):
    """Passes submitted messages to `sensor_input`, in order of arrival."""

    def __init__(self, sensor_input: SensorInput, faults: FaultLog) -> None:
        super().__init__(daemon=True)
        self.exception: Exception | None = None
        self._sensor_input, self._faults = sensor_input, faults
        self._queue: SimpleQueue[tuple[str, Any, int] | None] = SimpleQueue()
        # Each counter has one writer; their difference is the topic's queue length.
        self._submitted_counts: dict[str, int] = defaultdict(int)
        self._processed_counts: dict[str, int] = defaultdict(int)

    def submit_message(self, topic: str, message: Any, max_queue_length: int) -> None:
        """Queue `message` without blocking; drop it if `topic` has `max_queue_length` queued."""
        if self._submitted_counts[topic] - self._processed_counts[topic] >= max_queue_length:
            detail = f"{max_queue_length} messages are already waiting to be decoded"
            self._faults.record_drop(topic, BadMessageError("queue full", detail))
            return
        self._submitted_counts[topic] += 1
        self._queue.put((topic, message, time.monotonic_ns()))

    def stop(self, timeout: float) -> None:
        """End the thread after the queued messages, waiting at most `timeout` seconds."""
        self._queue.put(None)
        self.join(timeout)

    def run(self) -> None:
        """Process messages until `stop`. An exception ends the thread and is kept."""
        try:
            while self._process_next_message():
                pass
        except Exception as error:  # the main thread raises it, after saving
            self.exception = error

    def _process_next_message(self) -> bool:
        try:
            entry = self._queue.get(timeout=CLOCK_PERIOD_SECONDS)
        except Empty:
            self._sensor_input.advance_clock(time.monotonic_ns())
            return True
        if entry is not None:
            self._sensor_input.ingest_message(*entry)
            self._processed_counts[entry[0]] += 1
        return entry is not None
