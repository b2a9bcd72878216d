"""Attribute estimators on UTKFace: five-fold confusion matrices, and the time that training takes."""

import json

import polars as pl

from benchmarks.bench import Bench


def run(bench: Bench) -> None:
    manifest, options = bench.data / "utkface" / "manifest.csv", []
    if bench.quick:
        few = pl.read_csv(manifest).head(100).with_columns(path=f"{manifest.parent}/" + pl.col("path"))
        manifest, options = bench.scratch / "few.csv", ["--epochs", 1]
        few.write_csv(manifest)
    command = ["train", "attributes", manifest, "-o", bench.scratch / "half-face.npz", "--keep", "half-face"]
    ran = bench.vultus(*command, "--face", "center", "--json", *options, exit_codes=(0, 3))
    bench.table("train attributes", ("Seconds", "Peak MB"), [(f"{ran.seconds:.0f}", f"{ran.peak_mb:.0f}")])
    show(bench, json.loads(ran.output)["columns"])


def show(bench: Bench, columns: list[dict]) -> None:
    bench.table(
        "Accuracy in five folds",
        ("Column", "Photos", *(one["method"] for one in columns[0]["confusions"])),
        (
            (
                column["column"],
                column["photos"],
                *(f"{one['accuracy']:.1%} ± {100 * one['deviation']:.1f}" for one in column["confusions"]),
            )
            for column in columns
        ),
    )
    for column in columns:
        methods = column["confusions"][1:]
        rows = []
        for true, name in enumerate(column["classes"]):
            counts = [method["counts"][true] for method in methods]
            cells = (" / ".join(f"{100 * n / sum(counts[0]):.0f}" for n in each) for each in zip(*counts, strict=True))
            rows.append((name, sum(counts[0]), *cells))
        title = f"{column['column']}: percent estimated as each class, by {' / '.join(m['method'] for m in methods)}"
        bench.table(title, ("True class", "Photos", *column["classes"]), rows)
