"""Four writers that enrol, index and erase, killed 100 times; on PostgreSQL too if VULTUS_POSTGRES_BIN is set."""

from dataclasses import astuple

from benchmarks.bench import Bench
from benchmarks.crashing_writers import kill_writers
from scripts import postgres


def run(bench: Bench) -> None:
    kills = 5 if bench.quick else 100
    found = {"SQLite": kill_writers(str(bench.scratch / "killed.vultus"), bench.scratch / "file.log", kills=kills)}
    if binaries := postgres.binaries():
        with postgres.temporary_server(binaries, "") as server:
            found["PostgreSQL"] = kill_writers(server.new_database("killed"), bench.scratch / "server.log", kills=kills)
    headers = ["Store", "Enrolled", "Erased", "Lost", "Half written", "Not found", "Came back", "`gallery check`"]
    rows = [(store, *astuple(after)[:-1], "; ".join(after.problems) or "passes") for store, after in found.items()]
    bench.table(f"{kills} kills of four writers", headers, rows)
