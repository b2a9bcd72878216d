"""Duplicates planted among a million faces."""

import json

import numpy as np

from benchmarks.bench import Bench
from benchmarks.people import seen_in_fit
from benchmarks.synthetic_gallery import Faces, World, measured_command, real_faces
from vultus.matching.calibration import load_calibration
from vultus.models.pack import load_pack

_SECOND_NAME = " again"


def run(bench: Bench) -> None:
    size, world = 20_000 if bench.quick else 1_000_000, World(bench)
    kinds = _planted(bench, world)
    planted = [table for first, second in kinds.values() for table in (first.table(), second.table(_SECOND_NAME))]
    path, count = bench.scratch / "planted.vultus", sum(map(len, planted)) // 2
    world.fill(bench, path, size, planted)
    listed = json.loads(measured_command(bench, size, "dedupe", path, "--json"))["duplicates"][: 2 * count]
    found = {pair["first"] for pair in listed if pair["second"] == pair["first"] + _SECOND_NAME}
    calibration, rows = load_calibration(load_pack()), []
    for kind, (first, second) in kinds.items():
        scores = calibration.templates(first.embeddings).paired_with(calibration.templates(second.embeddings))
        hits = len(found.intersection(first.subjects))
        rows.append(
            (kind, len(scores), f"{hits} ({hits / len(scores):.1%})", (scores >= listed[-1]["score"] - 1e-6).sum())
        )
    headers = ["Planted twice", "People", f"Among the first {2 * count:,} pairs", "With an exact score that high"]
    bench.table("Planted duplicates", headers, rows)


def _planted(bench: Bench, world: World) -> dict[str, tuple[Faces, Faces]]:
    """Return, for each kind of duplicate, two photos of each person in the same order."""
    london = _unseen("london", real_faces(bench, "london"))
    neutral, smiling = (
        london[np.char.startswith(london.paths, view)].nth_of_each(0) for view in ("neutral_front", "smiling_front")
    )
    lfw = _unseen("lfw", world.probes)
    random = np.random.default_rng(2**32)
    people, names = world.people(random, 500), np.array([f"twice {n}" for n in range(500)])
    return {
        "London: neutral and smiling ID-style photos": (neutral, smiling),
        "LFW: two news photos": (world.planted[np.isin(world.planted.subjects, lfw.subjects)], lfw),
        "Made-up people: two draws with LFW's variation": tuple(
            Faces(names, names, world.photos(random, people)) for _ in range(2)
        ),
    }


def _unseen(dataset: str, faces: Faces) -> Faces:
    return faces[np.array([not seen_in_fit(dataset, subject) for subject in faces.subjects])]
