"""Running one function over many items on every core."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

from vultus.models.runtime import usable_cores

Item = TypeVar("Item")
Result = TypeVar("Result")

# Enough to keep the cores busy while the caller writes a batch, and no more.
_AHEAD_FOR_EACH_CORE = 32


def map_in_order(function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """Yield each item's result in order, working only a little ahead of the caller."""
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
        pool.shutdown(cancel_futures=True)
