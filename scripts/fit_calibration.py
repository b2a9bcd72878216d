"""Fit a built-in pack's calibration to the half of the research data that benchmarks do not test on.

python -m scripts.fit_calibration DATA standard
"""

import argparse
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import polars as pl

from benchmarks.people import seen_in_fit
from vultus.cli.app import Exit
from vultus.cli.main import run
from vultus.matching.calibration import FILE_NAME
from vultus.models.pack import BUILT_IN, load_pack
from vultus.tables.entry import Entry
from vultus.workflows.sources import read_source

DATASETS = ("lfw", "cfp", "fgnet", "utkface", "london", "cufs")
POPULATION = "a mix of public figures, volunteers and children in research photos"


def fitting_entries(data: Path, pack: str) -> Iterator[Entry]:
    for dataset in DATASETS:
        entries = read_source(data / dataset / "manifest.csv")
        if pack == "classic":
            # Its detector finds no profiles, and is slow.
            entries = [entry for entry in entries if "profile" not in entry.covariates.get("view", "")]
            entries = entries[: len(entries) // 3] if dataset in ("lfw", "cfp") else entries
        if pack == "classic" and dataset == "london":
            # Strangers in one pose and light look alike to LBP, so they are a population with its own guard.
            entries = [
                replace(entry, covariates={**entry.covariates, "group": "studio fronts"})
                if entry.covariates["view"] == "front"
                else entry
                for entry in entries
            ]
        for entry in entries:
            if seen_in_fit(dataset, entry.subject or ""):
                yield replace(entry, subject=f"{dataset}/{entry.subject}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("pack", choices=BUILT_IN)
    asked = parser.parse_args()
    rows = [
        {"path": str(entry.media.absolute()), "subject": entry.subject, "kind": entry.kind, "age": entry.age}
        | {column: entry.covariates.get(column) for column in ("sex", "group")}
        for entry in fitting_entries(asked.data, asked.pack)
    ]
    target = load_pack(asked.pack).folder / FILE_NAME
    with tempfile.TemporaryDirectory() as folder:
        manifest = Path(folder, "manifest.csv")
        pl.DataFrame(rows, infer_schema_length=None).write_csv(manifest)
        options = ["--pack", asked.pack, "--face", "center", "--name", "general", "--population", POPULATION]
        if asked.pack == "classic":
            options += ["--degraded", "400"]
        code = run(["calibrate", str(manifest), "-o", str(target), "--fresh", *options])
    # A few faces are always missed.
    if code not in (0, Exit.SOME_REFUSED):
        sys.exit(code)
    target.chmod(0o644)


if __name__ == "__main__":
    main()
