"""A `vultus serve` process on a free loopback port, and a client that costs little beside it."""

import http.client
import itertools
import json
import signal
import subprocess
import sys
import time
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import psutil

from benchmarks.bench import Bench
from benchmarks.synthetic_gallery import World

CLIENTS = 8
SEARCH = "/api/search?face=center"
_BOUNDARY = "9c1f0e7a5b3d4c26"


@dataclass(frozen=True)
class Served:
    url: str
    token: str
    process: psutil.Process
    start_seconds: float

    def connect(self) -> http.client.HTTPConnection:
        return http.client.HTTPConnection(self.url.removeprefix("http://"))

    def ask(self, connection: http.client.HTTPConnection, path: str, upload: bytes | None = None) -> tuple[int, float]:
        """Make one request, a POST if there is an upload; return its status and its seconds."""
        headers, body = {"Authorization": f"Bearer {self.token}"}, None
        if upload is not None:
            headers["Content-Type"] = f"multipart/form-data; boundary={_BOUNDARY}"
            head = f'--{_BOUNDARY}\r\nContent-Disposition: form-data; name="file"; filename="probe"\r\n\r\n'
            body = head.encode() + upload + f"\r\n--{_BOUNDARY}--\r\n".encode()
        start = time.perf_counter()
        connection.request("GET" if body is None else "POST", path, body, headers)
        reply = connection.getresponse()
        reply.read()
        return reply.status, time.perf_counter() - start

    def search_all(self, shares: list[Iterable[bytes]]) -> np.ndarray:
        """Return each request's status and seconds, with a client for each share of the photos."""

        def client(share: Iterable[bytes]) -> list[tuple[int, float]]:
            with closing(self.connect()) as connection:
                return [self.ask(connection, SEARCH, photo) for photo in share]

        with ThreadPoolExecutor(len(shares)) as pool:
            return np.array(list(itertools.chain(*pool.map(client, shares))))


def crowd_and_probes(bench: Bench, size: int) -> tuple[Path, list[bytes]]:
    """Return a new gallery of `size` faces, and 500 photos of people in it."""
    world, location = World(bench), bench.scratch / "served.vultus"
    world.fill(bench, location, size)
    return location, [(bench.data / "lfw" / path).read_bytes() for path in world.probes.paths[:500]]


@contextmanager
def serving(gallery: Path) -> Iterator[Served]:
    """Serve a gallery that has no administrator yet."""
    command = [Path(sys.executable).with_name("vultus"), "serve", gallery, "--port", "0", "--json"]
    start = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        try:
            started = json.loads(process.stdout.readline())
            yield Served(started["url"], started["token"], psutil.Process(process.pid), time.perf_counter() - start)
        finally:
            process.send_signal(signal.SIGINT)
