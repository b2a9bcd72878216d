"""Running one function over many items on every core."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

from vultus.cores import usable_cores
from vultus.workflows.cluster import map_on_cluster

Item = TypeVar("Item")
Result = TypeVar("Result")

# Enough to keep the cores busy while the caller writes a batch, and no more.
_AHEAD_FOR_EACH_CORE = 16


def map_in_order(
    function: Callable[[Item], Result],
    items: Iterable[Item],
    *,
    scheduler: str | None = None,
    on_leaving: Callable[[], None] | None = None,
) -> Iterator[Result]:
    """Yield each item's result in order, working only a little ahead of the caller.

    With `scheduler`, the address of a Dask cluster, the work is done there. `on_leaving` is called before
    waiting for the items under way, so that it can cut them short.
    """
    if scheduler:
        yield from map_on_cluster(function, items, scheduler)
        return
    cores = usable_cores()
    pool = ThreadPoolExecutor(cores)
    pending: deque[Future[Result]] = deque()
    try:
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) >= _AHEAD_FOR_EACH_CORE * cores:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        if on_leaving:
            on_leaving()
        pool.shutdown(cancel_futures=True)
