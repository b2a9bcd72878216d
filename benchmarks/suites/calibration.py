"""The shipped calibrations against plain cosine, on people whom they never saw."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from unittest import mock

import numpy as np
import polars as pl

import vultus
from benchmarks.bench import Bench
from benchmarks.people import seen_in_fit
from scripts.fit_calibration import DATASETS
from vultus.arrays import Flags, Integers
from vultus.evaluation.assessment import Assessment
from vultus.evaluation.bootstrap import Rate
from vultus.evaluation.folds import fold_accuracies
from vultus.evaluation.rates import ErrorCurve, cllr
from vultus.matching.calibration import Calibration, load_calibration
from vultus.matching.projection import unit
from vultus.matching.strength import DEFAULT_FMR, DEFAULT_FPIR, fmr_for
from vultus.matching.templates import Templates
from vultus.models.pack import Pack, load_pack
from vultus.tables.entry import Entry
from vultus.tables.pairs import read_pairs
from vultus.training.calibration import AllPairs, fit_calibration
from vultus.training.labelled import LabelledFaces
from vultus.workflows.acquire import Acquired, Reader, acquire
from vultus.workflows.calibrate import labelled_faces
from vultus.workflows.sources import read_source

_QUICK_FILES = 700


class Faces:
    """Faces with each one's data set, view and name, and whether the shipped fit saw its person."""

    def __init__(self, read: Sequence[Acquired], faces: LabelledFaces, rows: Integers) -> None:
        self.all = faces
        entries = [read[row].entry for row in rows]
        self.names = np.array([entry.name for entry in entries])
        self.dataset = np.array([entry.covariates["dataset"] for entry in entries])
        self.view = np.array([entry.covariates.get("view", "") for entry in entries])
        self.smiling = np.array([entry.covariates.get("expression") == "smiling" for entry in entries])
        self.seen = np.array([_seen(entry) for entry in entries])

    def of(self, dataset: str) -> Flags:
        return (self.dataset == dataset) & self.all.photo

    def unseen(self, dataset: str) -> Flags:
        return self.of(dataset) & ~self.seen

    def templates(self, rows: Flags | Integers, scorer: Calibration) -> Templates:
        return scorer.templates(self.all.embeddings[rows], sketch=self.all.sketch[rows])

    def pairs(self, rows: Flags, scorer: Calibration) -> AllPairs:
        return AllPairs.of(self.all[rows], self.templates(rows, scorer))

    def first(self, rows: Flags) -> Integers:
        """Return each person's first row."""
        return np.flatnonzero(rows)[np.unique(self.all.people[rows], return_index=True)[1]]


def run(bench: Bench) -> None:
    pack = load_pack("standard")
    entries = _entries(bench)
    faces = _read(entries, pack)
    shipped, cosine = load_calibration(pack), Calibration.cosine(pack.fingerprint)
    lfw = {scorer: _curve(faces.pairs(faces.unseen("lfw"), scorer)) for scorer in (cosine, shipped)}
    thresholds = {cosine: lfw[cosine].threshold_at_fmr(DEFAULT_FMR), shipped: shipped.threshold(DEFAULT_FMR)}
    headers = ["Plain cosine", "Calibrated"]
    bench.table("False matches in 10,000 at --fmr 1e-4", ["Pairs", "People", *headers], _promise(faces, thresholds))
    bench.table("Recognition", ["Measure", *headers], _recognition(faces, thresholds, lfw))
    bench.table("Searches for strangers at --fpir 0.01", ["Search", "Enrolled", "Matches"], _strangers(faces, shipped))
    rates = (1e-2, 1e-3, 1e-4, 1e-5, 1e-6)
    measured = [f"{lfw[shipped].fmr(shipped.threshold(rate)):.1e}" for rate in rates]
    bench.table("The tail on LFW", ["Stated", *(f"{rate:.0e}" for rate in rates)], [["Measured", *measured]])
    headers = ["People", "Photos pooled", "Against one photo", "Against a pool", "The same, uncorrected"]
    bench.table("Pooled templates: false matches in 10,000 at --fmr 1e-4", headers, _pooled(faces, shipped))
    if not bench.quick:
        bench.table("LFW's ten folds", ["Scorer", "Pairs", "Accuracy"], _lfw_folds(bench, faces, cosine, shipped))
    headers = ["Embeddings", "EER", "FNMR at --fmr 1e-4", "Mean mated score"]
    bench.table("Precision, on LFW and FG-NET", headers, _precision(entries, faces, shipped))
    bench.table("The classic pack", ["Measure", "Plain cosine", "Calibrated"], _classic(entries))


def _entries(bench: Bench) -> list[Entry]:
    return [
        replace(entry, subject=f"{name}/{entry.subject}", covariates={**entry.covariates, "dataset": name})
        for name in DATASETS
        for entry in read_source(bench.data / name / "manifest.csv")[: _QUICK_FILES if bench.quick else None]
    ]


def _seen(entry: Entry) -> bool:
    return seen_in_fit(*(entry.subject or "").split("/", 1))


def _read(entries: list[Entry], pack: Pack, *, degraded: int = 2000) -> Faces:
    read = list(acquire(entries, Reader(pack, "center")))
    print(f"\n{pack.name}: {sum(bool(one.faces) for one in read):,} of {len(read):,} files gave a face")
    return Faces(read, *labelled_faces(read, pack, degraded=degraded))


def _curve(pairs: AllPairs) -> ErrorCurve:
    return ErrorCurve.of(pairs.scores[pairs.mated], pairs.scores[pairs.non_mated])


def _assessed(pairs: AllPairs, chosen: Flags, threshold: float) -> Assessment:
    one, other = np.nonzero(chosen)
    people = pl.Series(pairs.faces.people).cast(pl.String)
    table = {"score": pairs.scores[chosen], "reference_subject": people[one], "probe_subject": people[other]}
    return vultus.evaluate(pl.DataFrame(table), threshold=threshold, bootstrap=500).only


def _rate(hits: Flags, people: Integers, partners: Integers | None = None) -> Rate:
    """Return the share of (n,) or (n, m) trials that hit, with a subject bootstrap; `partners` own the columns."""
    everyone = np.random.default_rng(0).poisson(
        size=(500, max(people.max(), -1 if partners is None else partners.max()) + 1)
    )
    weights = everyone[:, people].astype(np.float32)
    if partners is None:
        return Rate.of(int(hits.sum()), hits.size, weights @ hits / weights.sum(axis=1))
    tried = people[:, None] < partners if people is partners else people[:, None] != partners
    counts = [
        ((weights @ part.astype(np.float32)) * everyone[:, partners]).sum(axis=1) for part in (hits & tried, tried)
    ]
    return Rate.of(int((hits & tried).sum()), int(tried.sum()), counts[0] / counts[1])


def _per_10_000(rate: Rate) -> str:
    return f"{rate.value * 1e4:,.1f} ({rate.low * 1e4:,.1f}–{rate.high * 1e4:,.1f})"


def _percent(rate: Rate) -> str:
    return f"{rate.value:.1%} ({rate.low:.1%}–{rate.high:.1%})"


def _false_matches(
    faces: Faces, rows: Flags, scorer: Calibration, threshold: float, others: Flags | None = None
) -> Rate:
    people, probes = faces.all.people[rows], faces.templates(rows, scorer)
    if others is None:
        return _rate(probes.against(probes) >= threshold, people, people)
    return _rate(probes.against(faces.templates(others, scorer)) >= threshold, people, faces.all.people[others])


def _promise(faces: Faces, thresholds: dict[Calibration, float]) -> Iterator[list[object]]:
    labelled, utkface = faces.all, faces.unseen("utkface")
    kinds = labelled.age_bands() | labelled.sexes() | labelled.groups()
    populations = {f"UTKFace, {name}": rows & utkface for name, rows in kinds.items()}
    populations |= {
        "LFW": faces.unseen("lfw"),
        "FG-NET, ages 0–12": faces.unseen("fgnet") & (labelled.age <= 12),
        "London, all views": faces.unseen("london"),
        "CFP profiles": faces.unseen("cfp") & (faces.view == "profile"),
        "Badly degraded copies": labelled.degraded & ~faces.seen,
        "CUFS sketches against photos": labelled.sketch & ~faces.seen,
    }
    for name, rows in populations.items():
        if labelled.count_people(rows) > 1:
            others = faces.of("cufs") if name.startswith("CUFS") else None
            rates = (_false_matches(faces, rows, scorer, limit, others) for scorer, limit in thresholds.items())
            yield [name, f"{labelled.count_people(rows):,}", *map(_per_10_000, rates)]


def _rank_one(faces: Faces, probes: Templates, people: Integers, gallery: Integers, scorer: Calibration) -> Flags:
    return np.asarray(
        faces.all.people[gallery][probes.against(faces.templates(gallery, scorer)).argmax(axis=1)] == people
    )


def _identified(faces: Faces, probes: Flags, gallery: Flags, scorer: Calibration) -> str:
    people = faces.all.people[probes]
    return _percent(
        _rate(_rank_one(faces, faces.templates(probes, scorer), people, faces.first(gallery), scorer), people)
    )


def _pools(faces: Faces, groups: Sequence[Integers], scorer: Calibration, pooled: int) -> Templates:
    return scorer.templates(np.array([unit(faces.all.embeddings[rows]).mean(axis=0) for rows in groups]), pooled=pooled)


def _recognition(
    faces: Faces, thresholds: dict[Calibration, float], lfw: dict[Calibration, ErrorCurve]
) -> Iterator[list[str]]:
    labelled = faces.all
    profiles, fronts = faces.unseen("cfp") & (faces.view == "profile"), faces.of("cfp") & (faces.view == "frontal")
    mugshots = faces.of("london") & (faces.view == "front") & ~faces.smiling
    turned = {view: faces.unseen("london") & np.strings.endswith(faces.view, view) for view in ("3quarter", "profile")}
    columns = []
    for scorer, threshold in thresholds.items():
        aging = faces.pairs(faces.unseen("fgnet"), scorer)
        age, people = aging.faces.age, aging.faces.people
        child = (age >= 4) & (age <= 12)
        close = aging.mated & child & child[:, None] & (np.abs(age - age[:, None]) <= 3)
        owners = people[np.nonzero(close)[0]]
        among_children = ErrorCurve.of(aging.scores[close], aging.within(child, aging.non_mated))
        needed = among_children.fmr(np.quantile(among_children.mated, 0.1))
        result = _assessed(aging, aging.mated | aging.non_mated, threshold)
        curve, probed = lfw[scorer], np.unique(labelled.people[profiles])
        pools = _pools(faces, [np.flatnonzero(profiles & (labelled.people == one)) for one in probed], scorer, 4)
        columns.append(
            {
                "Children recognised at the default threshold": _percent(
                    _rate(aging.scores[close] >= threshold, owners)
                ),
                "FMR among those children at which 90% would be": f"{needed:.2%}",
                "FG-NET EER, all pairs": "{:.1%} ({:.1%}–{:.1%})".format(result.eer, *result.eer_interval),
                "LFW FNMR at a measured FMR of 1e-4": f"{curve.fnmr(curve.threshold_at_fmr(DEFAULT_FMR)):.2%}",
                "LFW FNMR at the default threshold": f"{curve.fnmr(threshold):.2%}",
                "Rank 1: a CFP profile against one front each": _identified(faces, profiles, fronts, scorer),
                "Rank 1: four CFP profiles pooled": _percent(
                    _rate(_rank_one(faces, pools, probed, faces.first(fronts), scorer), probed)
                ),
                "Rank 1: London three-quarter views against fronts": _identified(
                    faces, turned["3quarter"], mugshots, scorer
                ),
                "Rank 1: London profiles against fronts": _identified(faces, turned["profile"], mugshots, scorer),
                "Rank 1: CUFS sketches": _identified(faces, labelled.sketch & ~faces.seen, faces.of("cufs"), scorer),
                "Cllr on LFW": _cllr(curve, scorer),
                "Cllr on FG-NET": _cllr(_curve(aging), scorer),
            }
        )
    return ([name, *(column[name] for column in columns)] for name in columns[0])


def _cllr(curve: ErrorCurve, scorer: Calibration) -> str:
    return f"{cllr(scorer.log10_lr(curve.mated), scorer.log10_lr(curve.non_mated)):.3f}" if scorer.calibrated else ""


def _strangers(faces: Faces, scorer: Calibration) -> Iterator[list[str]]:
    people, children = faces.all.people, faces.all.age <= 12
    unseen = faces.first(faces.unseen("lfw"))
    enrolled = np.r_[unseen[: len(unseen) // 2], faces.first(faces.of("lfw") & faces.seen)][:2000]
    searches = {
        "LFW against LFW": (faces.unseen("lfw") & ~np.isin(people, people[enrolled]), enrolled),
        "FG-NET's children against those and UTKFace's children": (
            faces.unseen("fgnet") & children,
            np.r_[enrolled, np.flatnonzero(faces.of("utkface") & children)],
        ),
        "CFP profiles against London, all views": (
            faces.unseen("cfp") & (faces.view == "profile"),
            np.flatnonzero(faces.of("london")),
        ),
    }
    for name, (probes, gallery) in searches.items():
        best = faces.templates(probes, scorer).against(faces.templates(gallery, scorer)).max(axis=1)
        rate = _rate(best >= scorer.threshold(fmr_for(DEFAULT_FPIR, len(gallery))), people[probes])
        yield [f"{name}, {rate.total:,} searches", f"{len(gallery):,}", _percent(rate)]


def _pooled(faces: Faces, scorer: Calibration) -> Iterator[list[object]]:
    random, threshold = np.random.default_rng(0), scorer.threshold(DEFAULT_FMR)
    for dataset, sizes in (("lfw", (2, 5, 20)), ("cfp", (2, 5, 12)), ("fgnet", (2, 8))):
        rows = faces.unseen(dataset)
        everyone, counts = np.unique(faces.all.people[rows], return_counts=True)
        for size in sizes:
            able = everyone[counts >= size]
            if len(able) < 10:
                continue
            people = np.resize(able, max(len(able), 1000))
            groups = [
                random.choice(np.flatnonzero(rows & (faces.all.people == one)), size, replace=False) for one in people
            ]
            pools, uncorrected = (_pools(faces, groups, scorer, pooled) for pooled in (size, 1))
            rates = [_rate(pools.against(faces.templates(rows, scorer)) >= threshold, people, faces.all.people[rows])]
            rates += [_rate(each.against(each) >= threshold, people, people) for each in (pools, uncorrected)]
            yield [f"{len(able)} of {dataset}", size, *map(_per_10_000, rates)]


def _lfw_folds(bench: Bench, faces: Faces, cosine: Calibration, shipped: Calibration) -> Iterator[list[str]]:
    entries = read_source(bench.data / "lfw/manifest.csv")
    listed = read_pairs(bench.data / "lfw/pairs.txt", entries, entries)
    row_of = {faces.names[row]: row for row in np.flatnonzero(faces.of("lfw"))}
    rows = np.array([row_of.get(entry.name, -1) for entry in entries])
    one, other = rows[listed.references], rows[listed.probes]
    mated, folds = listed.labels["mated"].to_numpy(), listed.labels["fold"].to_numpy()
    without = fit_calibration(faces.all[faces.seen & (faces.dataset != "lfw")], np.random.default_rng(0))
    everything, unseen = np.ones(len(one), bool), ~faces.seen[one] & ~faces.seen[other]
    for name, scorer, kept in (
        ("Plain cosine", cosine, everything),
        ("The shipped fit, repeated without LFW", replace(shipped, fitted=without), everything),
        ("Plain cosine, pairs of unseen people", cosine, unseen),
        ("Shipped, pairs of unseen people", shipped, unseen),
        ("Shipped, all pairs (it saw half of the people)", shipped, everything),
    ):
        scores = faces.templates(one, scorer).paired_with(faces.templates(other, scorer))
        scores[(one < 0) | (other < 0)] = np.nan
        accuracies = fold_accuracies(scores[kept], mated[kept], folds[kept])
        error = accuracies.std(ddof=1) / np.sqrt(len(accuracies))
        yield [name, f"{kept.sum():,}", f"{accuracies.mean():.2%} ± {error:.2%}"]


def _precision(entries: list[Entry], fast: Faces, scorer: Calibration) -> Iterator[list[str]]:
    chosen = [entry for entry in entries if entry.covariates["dataset"] in ("lfw", "fgnet") and not _seen(entry)]
    # FG-NET comes last, so this is all of it and part of LFW.
    chosen = chosen[-1500:]
    with mock.patch.dict(os.environ, VULTUS_PRECISION="f32"):
        exact = _read(chosen, load_pack("standard"), degraded=0)
    for dataset in ("lfw", "fgnet"):
        for name, faces in (("default", fast), ("float32", exact)):
            curve = _curve(faces.pairs(faces.of(dataset) & np.isin(faces.names, exact.names), scorer))
            misses = curve.fnmr(scorer.threshold(DEFAULT_FMR))
            yield [f"{dataset}, {name}", f"{curve.eer():.2%}", f"{misses:.2%}", f"{curve.mated.mean():.4f}"]


def _classic(entries: list[Entry]) -> Iterator[list[str]]:
    def wanted(entry: Entry) -> bool:
        dataset, view = entry.covariates["dataset"], entry.covariates.get("view")
        return view == "front" if dataset == "london" else dataset == "utkface" and not _seen(entry)

    pack = load_pack("classic")
    faces = _read(list(filter(wanted, entries)), pack, degraded=0)
    shipped, cosine = load_calibration(pack), Calibration.cosine(pack.fingerprint)
    bands = {name: rows & faces.of("utkface") for name, rows in faces.all.age_bands().items()}
    adults = faces.pairs(bands["adults"], cosine)
    limits = {cosine: _curve(adults).threshold_at_fmr(DEFAULT_FMR), shipped: shipped.threshold(DEFAULT_FMR)}
    if (smiles := faces.unseen("london") & faces.smiling).any():
        ranks = (_identified(faces, smiles, faces.of("london") & ~faces.smiling, scorer) for scorer in limits)
        yield ["Rank 1: London smiling against neutral fronts", *ranks]
    for name, rows in (bands | {"London": faces.unseen("london")}).items():
        rates = (_false_matches(faces, rows, scorer, limit) for scorer, limit in limits.items())
        yield [f"False matches in 10,000 at --fmr 1e-4: {name}", *map(_per_10_000, rates)]
