"""What the utility adds to reading a face, and how long the ID-photo checks take."""

import itertools
import time

import numpy as np

from benchmarks.bench import Bench
from benchmarks.photo_faults import passport_crop
from vultus.media.photo import encode_jpeg
from vultus.models.arcface import ArcFaceRecogniser, Preprocessing
from vultus.models.files import SFACE
from vultus.models.pack import SFACE_RANGES
from vultus.tables.entry import Entry
from vultus.tables.manifest import read_manifest
from vultus.workflows.acquire import Reader
from vultus.workflows.quality import Assessor


def run(bench: Bench) -> None:
    assessor = Assessor.create()
    _utility(bench, assessor)
    fronts = read_manifest(bench.data / "london" / "manifest.csv")[: 5 if bench.quick else 20]
    read = [assessor.reader.read(entry) for entry in fronts]
    rows = []
    for height in (1134, 3928):
        files = [encode_jpeg(passport_crop(one.picture().pixels, one.faces[0].landmarks, height)) for one in read]
        entries = itertools.cycle([Entry("portrait", file) for file in files])
        seconds = bench.seconds(lambda entries=entries: assessor.assess(next(entries)), repeats=2 * len(files) + 1)
        rows.append(
            [f"One {height**2 * 35 / 45 / 1e6:.0f}-megapixel JPEG, from its bytes", f"{seconds * 1000:.1f} ms", ""]
        )
    london = bench.data / "london"
    for label, source in (
        ("one photo", fronts[0].media),
        ("102 photos", london / "neutral_front"),
        ("1,020 photos", london),
    ):
        if source != london or not bench.quick:
            done = bench.vultus(
                "quality", source, "--profile", "passport", "-o", bench.scratch / "q.csv", exit_codes=(0, 3)
            )
            rows.append([f"`vultus quality`, {label} of 450 px", f"{done.seconds:.2f} s", f"{done.peak_mb:.0f} MB"])
    bench.table("Every check, with decoding, detection and embedding", ["Input", "Time", "Peak memory"], rows)


def _utility(bench: Bench, assessor: Assessor) -> None:
    """Time the prediction right after an embedding, when the caches are as cold as they are in an enrolment."""
    pack = assessor.reader.pack
    reader = Reader(pack, "center", crop=True, aligned=True)
    steps = Preprocessing(mean=0.0, std=1.0)
    without_traits = ArcFaceRecogniser(SFACE.fetch, SFACE.sha256, steps, bfloat16=True, ranges=SFACE_RANGES)
    entries = read_manifest(bench.data / "lfw" / "manifest.csv")[: 50 if bench.quick else 300]
    faces = [reader.read(entry).faces[0] for entry in entries]

    def milliseconds(call, argument) -> float:
        start = time.perf_counter()
        call(argument)
        return (time.perf_counter() - start) * 1000

    whole = np.median([milliseconds(reader.read, entry) for entry in entries])
    times = []
    for face in faces:
        # Each network's second run is timed, so that both have their weights in the cache.
        bare, full = (
            [milliseconds(one.embed, face.aligned) for _ in range(2)][1] for one in (without_traits, pack.recogniser)
        )
        times.append((bare, full, milliseconds(reader.predictor.predict, face)))
    plain, with_traits, predicting = np.median(times, axis=0)
    added = predicting + with_traits - plain
    rows = [[f"{whole:.2f}", f"{with_traits - plain:.2f}", f"{predicting:.2f}", f"{added / (whole - added):.1%}"]]
    bench.table(
        "The utility's cost on LFW, in ms a face", ["Reading a face", "Inner layers", "Predicting", "Added"], rows
    )
