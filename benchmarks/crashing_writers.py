"""Writers that are killed at random moments, and what they had acknowledged by then."""

import hashlib
import multiprocessing
import os
import random
import secrets
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from vultus.face.record import Crop, Face
from vultus.gallery.records import Enrolment, Source
from vultus.gallery.store import Store
from vultus.matching.calibration import Calibration
from vultus.models.identity import PackIdentity
from vultus.workflows.gallery_upkeep import check_gallery

PACK = PackIdentity("made-up", "made-up", "0" * 16, 128)
FACES_EACH = 3


@dataclass(frozen=True)
class Aftermath:
    enrolments: int
    erasures: int
    lost: int
    half_written: int
    not_found: int
    came_back: int
    problems: tuple[str, ...]


def embeddings_of(name: str) -> np.ndarray:
    return np.random.default_rng(list(name.encode())).standard_normal((FACES_EACH, PACK.dimension), np.float32)


def enrolment_of(name: str) -> Enrolment:
    crop = Crop(os.urandom(5000), np.eye(2, 3))
    faces = [Face((0, 0, 1, 1), np.zeros((5, 2)), 1.0, row, 0.0, 1.0, crop=crop) for row in embeddings_of(name)]
    return Enrolment(name, Source(f"{name}.mp4", hashlib.sha256(name.encode()).hexdigest()), faces)


def write_until_killed(location: str, log: Path) -> None:
    """Enrol, index and erase. Each line of the log is one write, so a kill cannot tear it."""
    with log.open("ab", buffering=0) as said, Store.open_or_create(location, PACK) as store:
        index = store.index(Calibration.cosine(PACK.fingerprint))
        while True:
            names = [secrets.token_hex(8) for _ in range(4)]
            store.add([enrolment_of(name) for name in names], pack_fingerprint=PACK.fingerprint)
            said.write("".join(f"added {name}\n" for name in names).encode())
            index.refresh()
            if secrets.randbelow(3) == 0:
                said.write(f"erasing {names[0]}\n".encode())
                store.erase_subject(names[0])
                said.write(f"erased {names[0]}\n".encode())


def kill_writers(location: str, log: Path, *, kills: int, writers: int = 4) -> Aftermath:
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload([__name__])
    log.touch()

    def started() -> multiprocessing.Process:
        process = context.Process(target=write_until_killed, args=(location, log), daemon=True)
        process.start()
        return process

    running, chance, failures = [started() for _ in range(writers)], random.Random(0), 0
    try:
        for _ in range(kills):
            size = log.stat().st_size
            # Only once there is new work to lose.
            while log.stat().st_size == size and all(process.is_alive() for process in running):
                time.sleep(0.005)
            time.sleep(chance.uniform(0, 0.1))
            victim = running.pop(chance.randrange(writers))
            failures += not victim.is_alive()
            victim.kill()
            victim.join()
            running.append(started())
    finally:
        for process in running:
            failures += not process.is_alive()
            process.kill()
            process.join()
    if failures:
        raise RuntimeError(f"{failures} writers stopped by themselves")
    return aftermath(location, log)


def aftermath(location: str, log: Path) -> Aftermath:
    said: dict[str, set[str]] = {"added": set(), "erasing": set(), "erased": set()}
    for line in log.read_text().splitlines():
        said[line.split()[0]].add(line.split()[1])
    kept = sorted(said["added"] - said["erasing"])
    with Store.open(location) as store:
        present = {subject.name: subject for subject in store.subjects().subjects}
        cosine = Calibration.cosine(PACK.fingerprint)
        probes = cosine.templates(np.array([embeddings_of(name)[0] for name in kept]))
        found = store.index(cosine).search(probes, 1).subject_ids[:, 0].tolist()
        names = store.names(found)
        return Aftermath(
            enrolments=len(said["added"]),
            erasures=len(said["erased"]),
            lost=len(set(kept) - set(present)),
            half_written=sum(subject.faces != FACES_EACH for subject in present.values()),
            not_found=sum(names.get(subject_id) != name for subject_id, name in zip(found, kept, strict=True)),
            came_back=len(said["erased"] & set(present)),
            problems=check_gallery(store).problems,
        )
