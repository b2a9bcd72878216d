"""How much work the server takes on. Past its limits it refuses at once, before reading an upload."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from anyio import CapacityLimiter, to_thread
from fastapi import HTTPException

from vultus.server.limits import Limits

Result = TypeVar("Result")


class Workload:
    """Photos and long jobs run on separate threads, so that no clip stands in a photo's way.

    The counts need no lock: only the event loop touches them.
    """

    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self._quick = CapacityLimiter(limits.photo_threads)
        self._long = CapacityLimiter(limits.long_threads)
        self._by_token: Counter[str] = Counter()
        self._large_uploads = 0
        self.requests = 0
        self.long_jobs = 0

    @contextmanager
    def admitted(self, token: str, *, large: bool) -> Iterator[None]:
        """Hold a place for one request. A `large` upload takes room on disk while it arrives."""
        if self._by_token[token] >= self._limits.requests_a_token:
            raise _refusal(429, f"this token has {self._by_token[token]} requests under way", seconds=1)
        if self.requests >= self._limits.requests:
            raise _refusal(503, "the server is busy", seconds=1)
        if large and self._large_uploads >= self._limits.long_jobs:
            raise _refusal(503, "the server is busy with other large uploads", seconds=10)
        self._count(token, large, +1)
        try:
            yield
        finally:
            self._count(token, large, -1)

    async def run(self, job: Callable[[], Result], *, long: bool = False) -> Result:
        if not long:
            return await to_thread.run_sync(job, limiter=self._quick)
        if self.long_jobs >= self._limits.long_jobs:
            raise _refusal(503, "the server is busy with other clips and long jobs", seconds=10)
        self.long_jobs += 1
        try:
            return await to_thread.run_sync(job, limiter=self._long)
        finally:
            self.long_jobs -= 1

    def _count(self, token: str, large: bool, step: int) -> None:
        self._by_token[token] += step
        self._large_uploads += step * large
        self.requests += step


def _refusal(status: int, cause: str, *, seconds: int) -> HTTPException:
    return HTTPException(status, f"{cause}; try again shortly", headers={"Retry-After": str(seconds)})
