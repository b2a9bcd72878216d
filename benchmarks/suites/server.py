"""Searches over HTTP against the same searches through the Python API; a long clip; the pages."""

import itertools
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np
from threadpoolctl import threadpool_limits

import vultus
from benchmarks.bench import Bench
from benchmarks.clips import loop_clip, signers_720p
from benchmarks.serving import CLIENTS, SEARCH, Served, crowd_and_probes, serving

ROUNDS = 5


def run(bench: Bench) -> None:
    size, requests, clip_seconds = (5_000, 500, 10) if bench.quick else (100_000, 2_500, 120)
    location, photos = crowd_and_probes(bench, size)
    clip = loop_clip(signers_720p(bench.data, bench.scratch), bench.scratch / "long.mp4", clip_seconds).read_bytes()
    # The API gets the one BLAS thread that the server gives itself.
    with serving(location) as served, vultus.Gallery(location) as gallery, threadpool_limits(1, "blas"):
        with closing(served.connect()) as connection:
            first = served.ask(connection, SEARCH, photos[0])[1]
        _load(bench, served, lambda photo: gallery.search(photo, face="center"), photos, requests, size)
        _beside_a_clip(bench, served, photos, clip, clip_seconds)
        _one_at_a_time(bench, served, photos, first)


def _api_rate(search: Callable[[bytes], object], photos: list[bytes], threads: int) -> float:
    start = time.perf_counter()
    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(search, photos))
    return len(photos) / (time.perf_counter() - start)


def _load(
    bench: Bench, served: Served, search: Callable[[bytes], object], photos: list[bytes], requests: int, size: int
) -> None:
    """Take turns between the API and HTTP, so that a change in the machine's speed touches both."""
    batch = list(itertools.islice(itertools.cycle(photos), requests // ROUNDS))
    _api_rate(search, photos[:20], CLIENTS)
    api: dict[int, list[float]] = {3: [], CLIENTS: []}
    http, replies = [], []
    for _ in range(ROUNDS):
        for threads, rates in api.items():
            rates.append(_api_rate(search, batch[: len(batch) // 4], threads))
        start = time.perf_counter()
        replies.append(served.search_all([batch[client::CLIENTS] for client in range(CLIENTS)]))
        http.append(len(batch) / (time.perf_counter() - start))
    statuses, seconds = np.vstack(replies).T
    best = max(map(np.median, api.values()))
    rows = [
        *((f"Python API, {threads} threads", f"{np.median(rates):.0f} a second") for threads, rates in api.items()),
        (f"HTTP, {CLIENTS} clients", f"{np.median(http):.0f} a second, {np.median(http) / best:.0%} of the API's best"),
        ("Latency: median, p99, worst", _milliseconds(*np.percentile(seconds, (50, 99, 100)))),
        ("Errors", f"{(statuses != 200).sum()} of {len(statuses):,}"),
    ]
    bench.table(f"Searching {size:,} faces with a photo", ["Measure", "Result"], rows)


def _beside_a_clip(bench: Bench, served: Served, photos: list[bytes], clip: bytes, length: int) -> None:
    with ThreadPoolExecutor(1) as pool, closing(served.connect()) as connection:
        slow = pool.submit(served.ask, connection, SEARCH, clip)

        def meanwhile() -> Iterator[bytes]:
            return itertools.takewhile(lambda _: not slow.done(), itertools.cycle(photos))

        statuses, seconds = served.search_all([meanwhile() for _ in range(CLIENTS)]).T
    status, taken = slow.result()
    rows = [
        ("The clip's search", f"{taken:.1f} s, status {status}"),
        ("Photo searches meanwhile", f"{len(seconds) / taken:.0f} a second, {(statuses != 200).sum()} errors"),
        ("Their latency: median, p99, worst", _milliseconds(*np.percentile(seconds, (50, 99, 100)))),
    ]
    bench.table(f"{CLIENTS} clients beside a {length} s clip of {len(clip) / 1e6:.0f} MB", ["Measure", "Result"], rows)


def _one_at_a_time(bench: Bench, served: Served, photos: list[bytes], first: float) -> None:
    rows = [("Start, until it listens", _milliseconds(served.start_seconds)), ("First search", _milliseconds(first))]
    uploads = (SEARCH, "/search?face=center", "/api/quality?face=center", "/desk/check?face=center")
    with closing(served.connect()) as connection:
        for path in (*uploads, "/search", "/gallery", "/gallery?search=bush", "/audit"):
            replies = [served.ask(connection, path, photo if path in uploads else None) for photo in photos[:11]]
            statuses, seconds = np.array(replies).T
            assert (statuses == 200).all(), path
            rows.append((f"{'POST' if path in uploads else 'GET'} {path}", _milliseconds(np.median(seconds))))
    bench.table("One client", ["Request", "Median"], rows)


def _milliseconds(*seconds: float) -> str:
    return f"{', '.join(f'{1000 * value:,.0f}' for value in seconds)} ms"
