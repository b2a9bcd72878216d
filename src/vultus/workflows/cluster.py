"""Running one function over many items on a Dask cluster."""

import itertools
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any, TypeVar

from vultus.errors import Error, MissingExtra

Item = TypeVar("Item")
Result = TypeVar("Result")

# How long a cluster may be without its scheduler, or without any worker, before the job stops.
PATIENCE_SECONDS = 30.0
_TASKS_AHEAD_FOR_EACH_THREAD = 4


def map_on_cluster(
    function: Callable[[Item], Result], items: Iterable[Item], scheduler: str, *, batch: int = 16
) -> Iterator[Result]:
    """Yield each item's result in order. `function` is sent once; a lost worker's tasks are run again."""
    try:
        import distributed
    except ImportError as error:
        raise MissingExtra("--scheduler", "cluster") from error
    try:
        client = distributed.Client(scheduler, timeout=PATIENCE_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise Error(f"{scheduler}: no Dask scheduler answers there") from error
    lost = (distributed.KilledWorker, distributed.CancelledError, distributed.comm.core.CommClosedError)
    with client:
        try:
            # Wrapped in `partial`, so that Dask does not look inside the arguments for its own keys.
            shared = client.submit(partial(_same, function), pure=False)
            remaining = iter(items)
            pending: deque[Any] = deque()
            ahead = _TASKS_AHEAD_FOR_EACH_THREAD * max(2, sum(client.nthreads().values()))
            while some := list(itertools.islice(remaining, batch)):
                pending.append(client.submit(partial(_apply, items=some), shared, pure=False))
                if len(pending) >= ahead:
                    yield from _awaited(pending.popleft(), client, scheduler)
            while pending:
                yield from _awaited(pending.popleft(), client, scheduler)
        except Exception as error:
            if isinstance(error, lost) or client.status != "running":
                raise Error(f"{scheduler}: the cluster lost the job; run the command again to finish it") from error
            raise


def _awaited(task: Any, client: Any, scheduler: str) -> Any:
    workers_seen = time.monotonic()
    while True:
        try:
            return task.result(timeout=1)
        except TimeoutError:
            if client.nthreads():
                workers_seen = time.monotonic()
            elif time.monotonic() - workers_seen > PATIENCE_SECONDS:
                raise Error(f"{scheduler}: the cluster has no workers; start some and run the command again") from None


def _same(function: Callable[[Item], Result]) -> Callable[[Item], Result]:
    return function


def _apply(function: Callable[[Item], Result], items: list[Item]) -> list[Result]:
    return [function(item) for item in items]
