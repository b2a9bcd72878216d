"""Fit the shipped quality models on the half of each data set's people that no published figure uses.

python -m scripts.fit_quality DATA standard|classic|occlusion|baselines
"""

import sys
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.people import seen_in_fit
from vultus.matching.baselines import BASELINES, fit_baseline
from vultus.models.pack import load_pack
from vultus.quality import occlusion, utility
from vultus.quality.cues import aligned_of
from vultus.tables.entry import Entry
from vultus.tables.manifest import read_manifest
from vultus.workflows.acquire import Reader, acquire
from vultus.workflows.quality_reference import SHIPPED_BASELINES
from vultus.workflows.train_occlusion import train_occlusion
from vultus.workflows.train_quality import train_quality

_BASELINE_AXES = 64


def seen_entries(data: Path, *datasets: str) -> list[Entry]:
    return [
        replace(entry, subject=f"{dataset}/{entry.subject}")
        for dataset in datasets
        for entry in read_manifest(data / dataset / "manifest.csv")
        if seen_in_fit(dataset, entry.subject or "")
    ]


def frontal(entries: list[Entry]) -> list[Entry]:
    return [entry for entry in entries if entry.covariates.get("view", "front").startswith("front")]


def fit_utility(data: Path, name: str) -> None:
    pack = load_pack(name)
    entries = seen_entries(data, "lfw", "cfp", "fgnet", "london")
    photos = Counter(entry.subject for entry in entries)
    entries = [entry for entry in entries if photos[entry.subject] > 1]
    if name == "classic":
        # Its detector is slow, and does not see profiles.
        people = set(sorted(photos)[::3])
        entries = frontal([entry for entry in entries if entry.subject in people])
    trained = train_quality(entries, pack.folder / utility.FILE_NAME, pack=pack, face="center", model="ridge")
    print(trained.faces, "faces")


def fit_baselines(data: Path) -> None:
    entries = frontal(seen_entries(data, "lfw", "cfp", "london"))
    read = [one for one in acquire(entries, Reader(load_pack(), "center", aligned=True)) if one.faces]
    faces, subjects = [aligned_of(one.faces[0]) for one in read], [one.entry.subject for one in read]
    fitted = [fit_baseline(name, faces, subjects) for name in BASELINES]
    axes = {baseline.name: baseline.projection[:, :_BASELINE_AXES].astype(np.float16) for baseline in fitted}
    np.savez_compressed(SHIPPED_BASELINES, mean=fitted[0].mean, **axes)


def main(data: Path, what: str) -> None:
    if what == "occlusion":
        entries = seen_entries(data, "lfw", "utkface", "london")
        print(train_occlusion(entries, occlusion.SHIPPED, face="center").faces, "faces")
    elif what == "baselines":
        fit_baselines(data)
    else:
        fit_utility(data, what)


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2])
