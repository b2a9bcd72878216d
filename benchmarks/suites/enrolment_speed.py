"""Enrolment against a loop over OpenCV's detector and recogniser, each as a whole process."""

import os
import statistics
import sys

from scripts.plain_onnx import write_plain_copy
from vultus.models.files import SFACE, YUNET

_ROUNDS = 5


def run(bench):
    count = 200 if bench.quick else 2_000
    photos = sorted((bench.data / "lfw").glob("*/*.jpg"))
    (bench.scratch / "photos.txt").write_text("\n".join(map(str, photos[:count])))
    models = [write_plain_copy(model.fetch(), bench.scratch / model.name) for model in (YUNET, SFACE)]
    made = iter(range(100))

    def enrol(count, precision=""):
        manifest = bench.scratch / "manifest.csv"
        manifest.write_text("path,subject\n" + "".join(f"{photo},{photo.parent.name}\n" for photo in photos[:count]))
        os.environ["VULTUS_PRECISION"] = precision
        try:
            return bench.vultus("enroll", bench.scratch / f"{next(made)}.vultus", manifest, "--face", "center")
        finally:
            del os.environ["VULTUS_PRECISION"]

    contenders = {
        "OpenCV loop": lambda: bench.process(
            sys.executable, "-m", "benchmarks.opencv_loop", *models, bench.scratch / "photos.txt"
        ),
        "vultus enroll": lambda: enrol(count),
        "vultus enroll, held to float32": lambda: enrol(count, "f32"),
    }
    for precision in ("", "f32"):
        enrol(2, precision)  # Compiles the networks into the cache.
    rounds = [[contender() for contender in contenders.values()] for _ in range(_ROUNDS)]
    medians = [(statistics.median(run.seconds for run in runs), runs[0].peak_mb) for runs in zip(*rounds, strict=True)]
    rows = [
        (name, count, f"{count / seconds:.0f}", f"{medians[0][0] / seconds:.2f}", f"{peak:.0f}")
        for name, (seconds, peak) in zip(contenders, medians, strict=True)
    ]
    if not bench.quick:
        whole = enrol(len(photos))
        rows.append(("vultus enroll", len(photos), f"{len(photos) / whole.seconds:.0f}", "", f"{whole.peak_mb:.0f}"))
    bench.table("Enrolment", ("Program", "Photos", "Photos a second", "× OpenCV", "Peak MB"), rows)
