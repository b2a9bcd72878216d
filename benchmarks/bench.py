"""What a suite is given: the data, a scratch folder, a stopwatch and peers' environments."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from scripts.test_assets import CACHE

# A child's peak memory starts from its parent's, so a small launcher stands between the suite and the command.
_LAUNCHER = """
import os, sys, time
start = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawnp(sys.argv[2], sys.argv[2:], os.environ), 0)
print(time.perf_counter() - start, usage.ru_maxrss / 1024, file=open(sys.argv[1], "w"))
sys.exit(os.waitstatus_to_exitcode(status))
"""


@dataclass(frozen=True)
class Run:
    seconds: float
    peak_mb: float
    output: str


@dataclass(frozen=True)
class Bench:
    data: Path
    scratch: Path
    quick: bool

    def process(self, *command: object, exit_codes: Sequence[int] = (0,)) -> Run:
        """Time a whole process, start-up included."""
        with tempfile.NamedTemporaryFile("r") as figures:
            launch = [sys.executable, "-S", "-c", _LAUNCHER, figures.name, *map(str, command)]
            done = subprocess.run(launch, capture_output=True, text=True)
            if done.returncode not in exit_codes:
                raise RuntimeError(f"{command[:3]} exited with {done.returncode}: {done.stderr[-2000:]}")
            seconds, peak_mb = map(float, figures.read().split())
        return Run(seconds, peak_mb, done.stdout)

    def vultus(self, *arguments: object, exit_codes: Sequence[int] = (0,)) -> Run:
        return self.process(Path(sys.executable).with_name("vultus"), *arguments, exit_codes=exit_codes)

    def seconds(self, call: Callable[[], object], *, repeats: int = 5) -> float:
        """Return the median time of a call."""
        times = []
        for _ in range(repeats):
            start = time.perf_counter()
            call()
            times.append(time.perf_counter() - start)
        return sorted(times)[repeats // 2]

    def peer_python(self, name: str, *requirements: str) -> Path:
        """Return the Python of a peer's own environment, made on first use."""
        folder = CACHE / "peers" / name
        python, ready = folder / "bin" / "python", folder / "ready"
        if not ready.exists():
            subprocess.run([sys.executable, "-m", "venv", "--clear", folder], check=True)
            subprocess.run([python, "-m", "pip", "install", "--quiet", *requirements], check=True)
            ready.touch()
        return python

    def table(self, title: str, headers: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
        print(f"\n### {title} ({os.cpu_count()} cores)\n")
        for row in (headers, ["---"] * len(headers), *rows):
            print("| " + " | ".join(map(str, row)) + " |", flush=True)
