"""What `gallery dedupe` finds in LFW as it is labelled, and what the other gallery commands take on real crops."""

import json

from benchmarks.bench import Bench


def run(bench: Bench) -> None:
    gallery, lfw = bench.scratch / "lfw.vultus", bench.data / "lfw"
    people = sorted(folder for folder in lfw.iterdir() if folder.is_dir())
    source = lfw / "manifest.csv"
    if bench.quick:
        source = bench.scratch / "some.csv"
        source.write_text(
            "path,subject\n" + "".join(f"{p},{p.parent.name}\n" for f in people[:100] for p in f.iterdir())
        )
    bench.vultus("enroll", gallery, source, "--face", "center", exit_codes=(0, 3))
    commands = {
        "dedupe": (gallery, "--json"),
        "rates": (gallery,),
        "check": (gallery,),
        "backup": (gallery, bench.scratch / "copy.vultus"),
        "export": (gallery, bench.scratch / "export"),
        "import": (bench.scratch / "imported.vultus", bench.scratch / "export"),
    }
    runs = {action: bench.vultus("gallery", action, *arguments) for action, arguments in commands.items()}
    found = json.loads(runs["dedupe"].output)
    bench.table(
        f"{found['faces']:,} faces with crops, {gallery.stat().st_size / 1e6:.0f} MB",
        ["`vultus gallery`", "Time", "Peak memory"],
        [(action, f"{run.seconds:.1f} s", f"{run.peak_mb:.0f} MB") for action, run in runs.items()],
    )
    bench.table(
        f"The first of {len(found['duplicates']):,} pairs",
        ["Photo", "Also enrolled as", "Best score", "Typical score", "Pairs this high by chance"],
        [
            (
                p["first_file"],
                p["second_file"],
                f"{p['score']:.2f}",
                f"{p['typical_score']:.2f}",
                f"{p['by_chance']:.1g}",
            )
            for p in found["duplicates"][:15]
        ],
    )
    bench.table(
        f"The first of {len(found['mixed']):,} divided subjects",
        ["Odd photos", "Score", "Strangers this high"],
        [(", ".join(one["odd_files"]), f"{one['score']:.2f}", f"{one['fmr']:.0%}") for one in found["mixed"][:10]],
    )
