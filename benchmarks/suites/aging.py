"""Longitudinal models: agreement with lme4 and the dissertation, the intervals' coverage, and FG-NET."""

import json

import numpy as np

import vultus
from benchmarks import simulated_histories as paper
from vultus.evaluation.longitudinal.mixed import Estimates
from vultus.evaluation.longitudinal.trend import Band, years_to_threshold
from vultus.matching.calibration import Calibration
from vultus.models.pack import load_pack
from vultus.reports import aging_tables, aging_text

PUBLISHED = Estimates(
    np.array([[paper.INTERCEPT, paper.SLOPE]]),
    np.array([paper.RANDOM_COVARIANCE]),
    np.array([paper.RESIDUAL_VARIANCE]),
)


def run(bench):
    _against_lme4(bench)
    _years(bench)
    _coverage(bench)
    _fgnet(bench)


def _against_lme4(bench):
    folder, rows = bench.data / "aging", []
    for table in ("simulated", "sleepstudy"):
        ours = vultus.aging(folder / f"{table}.csv", raw=True, bootstrap=0).models
        for name, theirs in json.loads((folder / "lme4.json").read_text())[table].items():
            fixed = np.array(list(ours[name].fixed.values())) / list(theirs["fixed"].values())
            gaps = (abs(ours[name].deviance - theirs["deviance"]), np.abs(fixed - 1).max())
            rows.append([table, name, *(f"{gap:.0e}" for gap in gaps)])
    bench.table("Largest differences from lme4", ["Data", "Model", "Deviance", "Fixed effects, relative"], rows)


def _years(bench):
    thresholds = list(paper.THRESHOLDS.values())
    found = vultus.aging(paper.simulate(paper.SUBJECTS), models="BT", raw=True, threshold=thresholds)
    rows = []
    for answer in found.answers:
        bands = (band(answer.share) for band in (Band.of_comparisons, Band.of_trends, Band.of_paper))
        published = (years_to_threshold(PUBLISHED, answer.threshold, band)[0] for band in bands)
        refitted = (answer.years, answer.trend_years, answer.paper_years)
        rows.append(
            [
                answer.threshold,
                answer.share,
                *(f"{a:.2f} / {b:.2f}" for a, b in zip(published, refitted, strict=True)),
            ]
        )
    headers = ["Threshold", "Share", "Comparisons", "Trends only", "Dissertation's band"]
    bench.table("Years: from the published parameters / from a fit to their simulation", headers, rows)
    bench.table(
        "Parameters",
        ["", "Intercept", "Slope", "Residual variance", "Intercept variance", "Covariance", "Slope variance"],
        [
            [
                name,
                *(
                    f"{value:.4f}"
                    for value in (
                        *each.fixed[0],
                        *each.residual_variance,
                        *each.random_covariance[0][np.tril_indices(2)],
                    )
                ),
            ]
            for name, each in (("Published", PUBLISHED), ("Recovered", found.trend))
        ],
    )


def _coverage(bench):
    threshold, runs, rows = paper.THRESHOLDS[1e-4], 10 if bench.quick else 200, []
    truth = years_to_threshold(PUBLISHED, threshold, Band.of_comparisons(0.99))[0]
    for subjects in (20, 60, 500):
        held = 0
        for seed in range(runs):
            scores = paper.simulate(subjects, seed=seed)
            low, high = vultus.aging(scores, models="BT", raw=True, threshold=threshold).answers[0].interval
            held += low <= truth <= high
        rows.append([subjects, f"{held} of {runs}"])
    bench.table("Simulations whose 95% interval holds the true years", ["People", "Held"], rows)


def _fgnet(bench):
    # Plain cosine, so that nothing behind these scores was fitted to FG-NET's people.
    cosine = Calibration.cosine(load_pack().fingerprint)
    comparison = vultus.compare(bench.data / "fgnet" / "manifest.csv", calibration=cosine)
    for min_age in (0, 18):
        found = vultus.aging(comparison, min_age=min_age)
        said = [*aging_text.headlines(found), *aging_text.findings(found), *aging_text.provenance(found)]
        print(f"\n### FG-NET, from age {min_age}\n", *said, sep="\n")
        periods = aging_tables.period_rows(found)
        bench.table(periods.title, periods.headers, periods.rows)
