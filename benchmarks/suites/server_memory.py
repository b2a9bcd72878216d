"""The server's memory and errors over many searches."""

from benchmarks.bench import Bench
from benchmarks.serving import CLIENTS, crowd_and_probes, serving

ROUNDS = 5


def run(bench: Bench) -> None:
    size, passes = (5_000, 1) if bench.quick else (100_000, 4)
    location, photos = crowd_and_probes(bench, size)
    batch, rows = photos * passes, []
    with serving(location) as served:
        for done in range(1, ROUNDS + 1):
            statuses = served.search_all([batch[client::CLIENTS] for client in range(CLIENTS)])[:, 0]
            memory = f"{served.process.memory_info().rss / 1e6:.0f} MB"
            rows.append((f"{done * len(batch):,}", memory, served.process.num_fds(), (statuses != 200).sum()))
    bench.table(f"{CLIENTS} clients searching {size:,} faces", ["Requests", "Memory", "Open files", "Errors"], rows)
