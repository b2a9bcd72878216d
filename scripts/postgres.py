"""A throw-away PostgreSQL server for tests and benchmarks, reachable only through its own socket."""

import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path


def binaries() -> Path | None:
    """Return the folder with initdb and pg_ctl, of a build that has pgvector."""
    folder = os.environ.get("VULTUS_POSTGRES_BIN")
    return Path(folder).resolve() if folder else None


@dataclass(frozen=True)
class Server:
    bin: Path
    folder: Path
    settings: str

    def run(self, program: str, *arguments: object) -> None:
        # PostgreSQL refuses to run as root.
        user = "nobody" if os.geteuid() == 0 else None
        command = [self.bin / program, *map(str, arguments)]
        done = subprocess.run(command, user=user, cwd=self.folder, capture_output=True, text=True)
        if done.returncode:
            raise RuntimeError(f"{program} failed: {done.stdout}{done.stderr}")

    def start(self) -> None:
        options = f"-k {self.folder} -c listen_addresses='' {self.settings}"
        self.run("pg_ctl", "start", "-w", "-D", "data", "-l", "log", "-o", options)

    def stop(self) -> None:
        self.run("pg_ctl", "stop", "-w", "-D", "data", "-m", "immediate")

    def new_database(self, name: str) -> str:
        """Create a database and return its URL."""
        self.run("createdb", "-h", self.folder, "-U", "vultus", name)
        return f"postgresql://vultus@/{name}?host={self.folder}"


@contextmanager
def temporary_server(bin: Path, settings: str = "-c fsync=off") -> Iterator[Server]:
    # Straight under the system's folder, since a socket's path may have about 100 characters.
    with tempfile.TemporaryDirectory(prefix="vultus-pg-") as folder:
        if os.geteuid() == 0:
            shutil.chown(folder, "nobody")
        server = Server(bin, Path(folder), settings)
        server.run("initdb", "-D", "data", "-U", "vultus", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync")
        server.start()
        try:
            yield server
        finally:
            server.stop()
