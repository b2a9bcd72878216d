"""Whether memory stays flat, and people stay themselves, over an hour of 720p video."""

import json

from benchmarks.bench import Bench
from benchmarks.clips import loop_clip, signers_720p


def run(bench: Bench) -> None:
    source = signers_720p(bench.data, bench.scratch)
    rows = []
    for minutes in (1, 20 if bench.quick else 60):
        done = bench.vultus("faces", loop_clip(source, bench.scratch / "looped.mp4", 60 * minutes), "--json")
        rows.append((minutes, len(json.loads(done.output)["people"]), f"{done.peak_mb:.0f} MB"))
    bench.table("A long clip of three people", ["Minutes", "People found", "Peak memory"], rows)
