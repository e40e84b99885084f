"""Counters for dropped messages, and active warnings, by source and cause."""

import logging
import threading
from collections import Counter

from xiao_hei_vln.errors import BadMessageError

log = logging.getLogger(__name__)


class FaultLog:
    """Thread-safe record of drops and warnings, keyed by "source: cause".

    Each key is logged on its first occurrence, at DEBUG level if `quiet`, else at WARNING.
    """

    def __init__(self, *, quiet: bool = False) -> None:
        self._log_level = logging.DEBUG if quiet else logging.WARNING
        self._lock = threading.Lock()
        self._drop_counts: Counter[str] = Counter()
        self._drop_details: dict[str, str] = {}
        self._warnings: dict[str, str] = {}

    def record_drop(self, source: str, error: BadMessageError, count: int = 1) -> None:
        """Count `count` messages from `source` as dropped because of `error`."""
        key, detail = f"{source}: {error.cause}", f"{source}: {error}"
        with self._lock:
            self._drop_counts[key] += count
            is_first = key not in self._drop_details
            self._drop_details[key] = detail
        if is_first:
            log.log(self._log_level, "dropped from %s", detail)

    def set_warning(self, source: str, warning: BadMessageError) -> None:
        """Set a warning for `source`: no message was dropped, but the result may be wrong."""
        key, detail = f"{source}: {warning.cause}", f"{source}: {warning}"
        with self._lock:
            is_first = key not in self._warnings
            self._warnings[key] = detail
        if is_first:
            log.log(self._log_level, "%s", detail)

    def clear_warning(self, source: str, cause: str) -> None:
        """Remove the warning for `source` and `cause`, if there is one."""
        with self._lock:
            self._warnings.pop(f"{source}: {cause}", None)

    def get_warnings(self) -> list[str]:
        """Return the text of each active warning."""
        with self._lock:
            return list(self._warnings.values())

    def get_drop_detail(self, key: str) -> str:
        """Return the latest error text for `key`, a key of `get_drop_counts()`."""
        with self._lock:
            return self._drop_details[key]

    def get_drop_counts(self) -> dict[str, int]:
        """Return the number of dropped messages for each "source: cause" key."""
        with self._lock:
            return dict(self._drop_counts)

    def get_most_common_drop(self, *sources: str) -> str | None:
        """Return the latest error text of the most frequent drop cause, or None if there is none.

        If `sources` are given, only their drops are considered.
        """
        prefixes = tuple(f"{source}: " for source in sources) or ""
        with self._lock:
            ranked_counts = self._drop_counts.most_common()
            return next(
                (self._drop_details[key] for key, _ in ranked_counts if key.startswith(prefixes)),
                None,
            )
