"""Pair classifiers in five folds of people: across age on FG-NET, and across pose and expression on London."""

import time

import numpy as np

from benchmarks.bench import Bench
from benchmarks.people import seen_in_fit
from vultus.evaluation.rates import ErrorCurve
from vultus.matching.calibration import load_calibration
from vultus.models.pack import load_pack
from vultus.workflows.sources import read_source
from vultus.workflows.train_pairs import PairsResult, train_pairs


def run(bench: Bench) -> None:
    fgnet = read_source(bench.data / "fgnet" / "manifest.csv")[:: 3 if bench.quick else 1]
    plain = train_pairs(fgnet, cues="age", face="center")
    grouped = train_pairs(fgnet, per="age", face="center")
    show(bench, "FG-NET", [plain, grouped])
    rows = [(*beside_calibration(plain), f"{plain.least_fmr:.2g}")]
    headers = ("Pairs", "adaboost", "standard, calibrated", "Least FMR of the classifier")
    bench.table("FG-NET, people whom the shipped calibration never saw: EER", headers, rows)
    scoring_speed(bench, grouped)

    london = [entry for entry in read_source(bench.data / "london" / "manifest.csv") if "profile" not in entry.name]
    london = [entry for entry in london if not bench.quick or str(entry.subject) < "040"]
    for title, train_on in (("both", ()), ("fronts only", "view=front"), ("neutral only", "expression=neutral")):
        options = {} if train_on else {"cues": ("sex", "group")}
        result = train_pairs(london, train_on=train_on, by=("view", "expression"), face="center", **options)
        show(bench, f"London, trained on {title}", [result])


def show(bench: Bench, title: str, results: list[PairsResult]) -> None:
    """Print the tables of runs on the same pairs side by side."""
    matchers = {name: result for result in results for name in result.matchers}
    rows = [
        (
            f"{table.by}: {level.level}",
            level.mated,
            level.non_mated,
            *(f"{one.tables[t].levels[row].eer.get(name, np.nan):.1%}" for name, one in matchers.items()),
        )
        for t, table in enumerate(results[0].tables)
        for row, level in enumerate(table.levels)
        if level.eer
    ]
    bench.table(f"{title}: EER", ("Pairs", "Mated", "Non-mated", *matchers), rows)


def beside_calibration(result: PairsResult) -> tuple[int, str, str]:
    held_out, pairs = result.held_out, result.held_out.pairs
    templates = load_calibration(load_pack()).templates(held_out.embeddings)
    unseen = np.array([not seen_in_fit("fgnet", str(entry.subject)) for entry in held_out.entries])
    fair = unseen[pairs.first] & unseen[pairs.second]
    boosted, calibrated = (
        f"{ErrorCurve.of(scores[fair & pairs.mated], scores[fair & ~pairs.mated]).eer():.1%}"
        for scores in (held_out.scores["adaboost"], templates[pairs.first].paired_with(templates[pairs.second]))
    )
    return int(fair.sum()), boosted, calibrated


def scoring_speed(bench: Bench, result: PairsResult) -> None:
    faces = list(np.random.default_rng(0).integers(0, 256, (600, 112, 112, 3), np.uint8))
    first, second = np.triu_indices(len(faces), 1)
    start = time.process_time()
    scorer = result.classifier.scorer(faces, [{"age": "30"}] * len(faces))
    described = time.process_time()
    scorer(first, second)
    rates = (f"{(described - start) / len(faces) * 1e3:.1f}", f"{len(first) / (time.process_time() - described):,.0f}")
    bench.table("Scoring with AdaBoost, in processor time", ("ms to describe a face", "Pairs a second"), [rates])
