"""Runs independent tasks on Dask's threads or on a Dask cluster."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

from dask.base import compute
from dask.delayed import delayed
from dask.system import CPU_COUNT

from xiao_hei_vln.errors import UserError
from xiao_hei_vln.survey.settings import TileSettings

# Calls a function with each tuple of arguments, and returns the results in order.
TaskMapper = Callable[[Callable[..., Any], Iterable[tuple[Any, ...]]], Sequence[Any]]


@contextmanager
def open_task_mapper(settings: TileSettings) -> Iterator[TaskMapper]:
    """Yield a `TaskMapper`. Local runs use threads, which open no port.

    Raise UserError if the cluster at `tiles.scheduler` is unavailable.
    """
    if not settings.scheduler:
        worker_count = settings.workers or min(CPU_COUNT, 8)
        yield partial(_map_tasks, scheduler="threads", num_workers=worker_count)
        return
    from distributed import Client  # slow to import

    try:
        client = Client(settings.scheduler, timeout=10, set_as_default=False)
        client.wait_for_workers(1, timeout=60)
    except (OSError, ValueError) as error:
        raise UserError(
            f"no Dask cluster is available at tiles.scheduler={settings.scheduler}: {error}"
        ) from error
    with client:
        yield partial(_map_tasks, scheduler=client)


def _map_tasks(
    function: Callable[..., Any], tasks: Iterable[tuple[Any, ...]], **options: Any
) -> Sequence[Any]:
    # `partial` prevents Dask from traversing the arguments in search of nested tasks.
    return compute(*(delayed(partial(function, *arguments))() for arguments in tasks), **options)
