"""The standard pack on LFW, FG-NET, CFP and London, by `compare` and `evaluate`, on people the fit never saw."""

import polars as pl

import vultus
from benchmarks.bench import Bench
from benchmarks.people import seen_in_fit
from vultus.evaluation.assessment import Assessment
from vultus.evaluation.bootstrap import Rate
from vultus.reports.evaluation_text import error_rate, level_tables
from vultus.reports.page import percent
from vultus.tables.manifest import read_manifest
from vultus.tables.pairs import read_pairs
from vultus.workflows.comparison import Comparison

_QUICK_PEOPLE = 24


def run(bench: Bench) -> None:
    _lfw(bench)
    fgnet = _unseen(_photos(bench, "fgnet"))
    aging = vultus.evaluate(vultus.compare(fgnet), by="elapsed", fmr=0.001, leave_one_out=True).only
    results = {"FG-NET, all pairs": aging}

    cfp = _unseen(_photos(bench, "cfp"))
    first_front = pl.col("path").str.ends_with("frontal/01.jpg")
    results |= _by_view("CFP", vultus.compare(cfp.filter(first_front), cfp.filter(~first_front)))
    london = _unseen(_photos(bench, "london")).with_columns(pl.col("view").str.replace("^(left|right)_", ""))
    mugshot = (pl.col("view") == "front") & (pl.col("expression") == "neutral")
    results |= _by_view("London", vultus.compare(london.filter(mugshot), london.filter(~mugshot)))

    rows = [
        [
            name,
            result.subjects,
            f"{result.mated:,} / {result.non_mated:,}",
            percent(result.fta),
            _with_interval(Rate(result.eer, *result.eer_interval, round(result.eer * result.mated), result.mated)),
            *(_with_interval(point.fnmr) if point.supported else "not shown" for point in result.operating_points[1:3]),
            percent(result.cmc[0]),
        ]
        for name, result in results.items()
    ]
    headers = ["Test", "People", "Mated / non-mated", "FTA", "EER", "FNMR at FMR 1%", "At 0.1%", "Rank 1"]
    bench.table("FG-NET, CFP and London", headers, rows)
    levels = next(level_tables(aging, aging.by["elapsed"]))
    bench.table("FG-NET by years between the photos, at an overall FMR of 0.1%", levels.headers, levels.rows)


def _lfw(bench: Bench) -> None:
    photos = _photos(bench, "lfw")
    entries = read_manifest(bench.data / "lfw/manifest.csv")
    listed = read_pairs(bench.data / "lfw/pairs.txt", entries, entries)
    paths, unseen = pl.Series([str(entry.media) for entry in entries]), _unseen(photos)
    pairs = listed.labels.with_columns(reference=paths.gather(listed.references), probe=paths.gather(listed.probes))
    pairs = pairs.filter(*(pl.col(side).is_in(unseen["path"].implode()) for side in ("reference", "probe")))
    rows = []
    if not bench.quick:
        result = vultus.evaluate(vultus.compare(unseen, pairs=pairs, face="center")).only
        name = f"Ten-fold accuracy, {result.mated:,} mated and {result.non_mated:,} non-mated pairs"
        rows.append([name, f"{result.folds.accuracy:.2%} (standard error {result.folds.standard_error:.2%})"])

    # Every third unseen person is a stranger. Everyone else has one photo enrolled.
    stranger = pl.col("subject").is_in(unseen["subject"].unique(maintain_order=True).gather_every(3).implode())
    enrolled = pl.col("subject").is_first_distinct() & ~stranger
    comparison = vultus.compare(photos.filter(enrolled).drop("seen"), _unseen(photos.filter(~enrolled)), face="center")
    searches = vultus.evaluate(comparison, cmc=True).only.identification
    sizes = f"{searches.gallery:,}; {searches.mated_searches:,}; {searches.non_mated_searches:,}"
    rows.append(["People enrolled; searches with a mate; searches for strangers", sizes])
    rows += [
        [f"Closed set, rank {rank}", _with_interval(rate)] for rank, rate in searches.ranks.items() if rank in (1, 10)
    ]
    rows += [
        [f"Open set, DIR at FPIR {percent(point.target)}", _with_interval(point.dir)]
        for point in searches.open_set
        if point.supported
    ]
    bench.table("LFW", ["Measure", "Result"], rows)


def _photos(bench: Bench, dataset: str) -> pl.DataFrame:
    photos = pl.read_csv(bench.data / dataset / "manifest.csv", infer_schema=False)
    if bench.quick:
        people = photos["subject"].value_counts().sort("count", "subject").tail(_QUICK_PEOPLE)["subject"]
        photos = photos.filter(pl.col("subject").is_in(people.implode()))
    seen = pl.Series([seen_in_fit(dataset, subject) for subject in photos["subject"]])
    return photos.with_columns(path=f"{bench.data / dataset}/" + pl.col("path"), seen=seen)


def _unseen(photos: pl.DataFrame) -> pl.DataFrame:
    return photos.filter(~pl.col("seen")).drop("seen")


def _by_view(dataset: str, comparison: Comparison) -> dict[str, Assessment]:
    views = comparison.scores.collect().partition_by("probe_view")
    return {
        f"{dataset}, {rows['probe_view'][0].replace('3q', 'three-q')} probes": vultus.evaluate(rows, cmc=True).only
        for rows in views
    }


def _with_interval(rate: Rate) -> str:
    spelled = error_rate(rate.value, rate.count, rate.total)
    return spelled if spelled.startswith("under") else f"{spelled} ({100 * rate.low:.1f}–{100 * rate.high:.1f})"
