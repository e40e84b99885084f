"""Suspends the cyclic garbage collector for commands that load large graphs."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def suspend_garbage_collection() -> Iterator[None]:
    """Disable the collector, which would repeatedly scan a graph's millions of live objects."""
    gc.disable()
    try:
        yield
    finally:
        gc.enable()
