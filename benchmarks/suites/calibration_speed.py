"""What a calibration costs: to load, to apply and to fit."""

import numpy as np

from benchmarks.bench import Bench
from vultus.matching.calibration import load_calibration
from vultus.models.pack import load_pack


def run(bench: Bench) -> None:
    pack, count = load_pack("standard"), 10_000 if bench.quick else 1_000_000
    calibration = load_calibration(pack)
    embeddings = np.random.default_rng(0).standard_normal((count, pack.dimension), np.float32)
    manifest, output = bench.data / "fgnet/manifest.csv", bench.scratch / "own.npz"
    fit = bench.vultus("calibrate", manifest, "-o", output, "--face", "center", exit_codes=(0, 3))
    rows = [
        ["Loading the standard pack's", f"{bench.seconds(lambda: load_calibration(pack)) * 1e3:.0f} ms"],
        [
            "One face's template",
            f"{bench.seconds(lambda: calibration.templates(embeddings[:1]), repeats=99) * 1e3:.2f} ms",
        ],
        [f"{count:,} templates", f"{bench.seconds(lambda: calibration.templates(embeddings), repeats=1):.1f} s"],
        ["`vultus calibrate` on FG-NET's 754 photos", f"{fit.seconds:.1f} s, {fit.peak_mb:.0f} MB"],
    ]
    bench.table("Calibration", ["Step", "Cost"], rows)
