"""Whether clips are told apart into the right people."""

import itertools
from collections.abc import Iterator

import cv2
import numpy as np

from benchmarks.bench import Bench
from benchmarks.clips import write_clip
from benchmarks.people import seen_in_fit
from vultus.arrays import Pixels
from vultus.media.photo import read_photo
from vultus.media.video import Clip
from vultus.models.pack import load_pack
from vultus.tables.entry import Entry
from vultus.workflows.acquire import Reader
from vultus.workflows.sources import read_source
from vultus.workflows.verify import verify

# Model-labelled: who signs in each sample clip.
SIGNERS = {"again": 1, "book": 2, "help": 1, "no": 1, "thanks": 3, "yes": 1}


def run(bench: Bench) -> None:
    reader = Reader(load_pack())
    paths = {name: bench.data / "video" / f"{name}.mkv" for name in SIGNERS}
    pairs = list(itertools.combinations(SIGNERS, 2))
    right = sum(verify(paths[a], paths[b], pack=reader.pack).match == (SIGNERS[a] == SIGNERS[b]) for a, b in pairs)
    alone = sum(len(reader.read_everyone(Entry(name, path))) == 1 for name, path in paths.items())
    bench.table("Sample clips", ["One person found", "Pairs decided rightly"], [(f"{alone} of 6", f"{right} of 15")])

    signing = [(SIGNERS[name], frame.pixels) for name, path in paths.items() for frame in Clip(path, name).frames()]
    cases = [(f"Sample clips joined, {640 // by} px wide", 30, list(_shrunk(signing, by))) for by in (1, 2, 4)]
    london = read_source(bench.data / "london" / "manifest.csv")
    unseen = [entry for entry in london if not seen_in_fit("london", entry.subject or "")]
    for view in ("front",) if bench.quick else ("front", "left_3quarter", "left_profile"):
        # Everyone comes twice, in the same place before the same wall: neutral, and later smiling.
        shown = [
            entry for mood in ("neutral", "smiling") for entry in unseen if entry.name.startswith(f"{mood}_{view}")
        ]
        frames = [(entry.subject, read_photo(entry.media, "").pixels) for entry in shown]
        cases.append((f"London, {view}", 5, [frame for frame in frames for _ in range(3)]))
    rows = []
    for title, rate, frames in cases:
        clip = write_clip(bench.scratch / "joined.mp4", (pixels for _, pixels in frames), rate=rate)
        people = reader.read_everyone(Entry(title, clip))
        shows = [{frames[round((face.time or 0) * rate)][0] for face in person.faces} for person in people]
        everyone = {who for who, _ in frames}
        missed = len(everyone - set().union(*shows))
        rows.append((title, len(everyone), len(people), sum(len(who) > 1 for who in shows), missed))
    bench.table("People in a clip with cuts", ["Clip", "People", "Listed", "Mixed up", "Missed"], rows)


def _shrunk(frames: list[tuple[int, Pixels]], by: int) -> Iterator[tuple[int, Pixels]]:
    random = np.random.default_rng(0)
    for who, pixels in frames:
        small = cv2.resize(pixels, None, fx=1 / by, fy=1 / by, interpolation=cv2.INTER_AREA)
        yield who, small if by == 1 else (small + random.normal(0, 5, small.shape)).clip(0, 255).astype(np.uint8)
