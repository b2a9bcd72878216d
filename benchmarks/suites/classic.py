"""The `classic` pack's acquisition and rank-1, with the PCA and LDA baselines on the same faces."""

import time
from collections.abc import Sequence

import numpy as np

from benchmarks.bench import Bench
from benchmarks.people import seen_in_fit
from scripts.test_assets import CACHE
from vultus.matching.baselines import BASELINES, fit_baseline
from vultus.matching.calibration import Calibration, load_calibration
from vultus.models.pack import load_pack
from vultus.workflows.acquire import Acquired, Reader, acquire
from vultus.workflows.demo_faces import orl_faces
from vultus.workflows.sources import read_source, single_entry


def run(bench: Bench) -> None:
    london = read_source(bench.data / "london" / "manifest.csv")
    orl = [path for photos in orl_faces(CACHE / "vultus").values() for path in photos]
    sets = {
        "London, neutral fronts": [entry for entry in london if entry.name.startswith("neutral_front")],
        "London, smiling fronts": [entry for entry in london if entry.name.startswith("smiling_front")],
        "ORL": [single_entry(path, path.name) for path in orl],
        # The landmarker was fitted on even rows.
        "UTKFace, every eighth row": read_source(bench.data / "utkface" / "manifest.csv")[1::8],
    }
    reader = Reader(load_pack("classic"), aligned=True)
    reader.pack.detector.load()
    read, rows = {}, []
    for name, entries in sets.items():
        entries = entries[:20] if bench.quick else entries
        start = time.process_time()
        read[name] = [one for one in acquire(entries, reader) if one.faces]
        rows.append((name, len(entries), len(read[name]), f"{(time.process_time() - start) / len(entries) * 1e3:.0f}"))
    bench.table("classic: acquisition", ("Set", "Photos", "Acquired", "Processor ms a photo"), rows)
    identify(bench, reader, read["London, neutral fronts"], read["London, smiling fronts"])


def identify(bench: Bench, reader: Reader, references: Sequence[Acquired], probes: Sequence[Acquired]) -> None:
    faces = [one.faces[0] for one in (*references, *probes)]
    embeddings, aligned = np.array([face.embedding for face in faces]), np.array([face.aligned for face in faces])
    subjects, count = [one.entry.subject for one in references], len(references)
    matchers = {
        "HLBP, calibrated": load_calibration(reader.pack).templates(embeddings),
        "HLBP, plain cosine": Calibration.cosine(reader.pack.fingerprint).templates(embeddings),
        **{name: fit_baseline(name, aligned[:count], subjects).templates(aligned) for name in BASELINES},
    }
    unseen = np.array([not seen_in_fit("london", str(one.entry.subject)) for one in probes])
    rows = []
    for name, templates in matchers.items():
        best = templates[count:].against(templates[:count]).argmax(axis=1)
        right = np.array([subjects[row] == one.entry.subject for row, one in zip(best, probes, strict=True)])
        rows.append((name, f"{right[unseen].mean():.1%}", f"{right.mean():.1%}"))
    headers = ("Matcher", f"{unseen.sum()} people unseen by the calibration", f"All {len(probes)}")
    bench.table("London, smiling against neutral fronts: rank-1", headers, rows)
