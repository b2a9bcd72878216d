"""Running a function over every pair of a gallery's blocks of faces, here or on a cluster."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

from threadpoolctl import threadpool_limits

from vultus.progress import Progress
from vultus.workflows.cluster import map_on_cluster
from vultus.workflows.parallel import map_in_order

Block = TypeVar("Block")
Setting = TypeVar("Setting")
Result = TypeVar("Result")


def map_blocks(
    function: Callable[[tuple[Block, Block | None, Setting]], Result],
    blocks: Sequence[Block],
    setting: Callable[[], Setting],
    scheduler: str | None,
    progress: Progress,
) -> Iterator[Result]:
    """Yield the result for each block against itself (None) and against each later one."""
    pairs = itertools.combinations_with_replacement(blocks, 2)
    tasks = ((one, None if other is one else other, setting()) for one, other in pairs)
    # The tasks fill the cores already, and each is large enough to travel alone.
    with threadpool_limits(1, "blas"):
        results = map_on_cluster(function, tasks, scheduler, batch=1) if scheduler else map_in_order(function, tasks)
        for done, result in enumerate(results, start=1):
            progress("Comparing", done, len(blocks) * (len(blocks) + 1) // 2)
            yield result
