"""Whole studies of tables of scores, through `vultus.aging`."""

import json
from itertools import combinations
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from scipy.stats import chi2

import vultus
from benchmarks import simulated_histories as paper

FORMULA = "score ~ log(elapsed) * Sex + I(reference_age^2) + (0 + elapsed | subject)"


@pytest.fixture(scope="module")
def scores():
    return paper.simulate(200, covariates=True)


@pytest.fixture(scope="module")
def fitted(scores):
    return vultus.aging(scores, raw=True, bootstrap=0, knots=5, formula=FORMULA)


def quick(scores, **options):
    return vultus.aging(scores, **{"bootstrap": 0, "models": "BT", **options})


def as_ours(named):
    return {name.replace("(Intercept)", "intercept"): value for name, value in named}


@pytest.mark.parametrize("name", ["A", "BT", "CT", "CA", "D", "E", "Q", "PW", "formula"])
def test_each_model_matches_lme4(fitted, name):
    theirs = pl.read_csv(Path(__file__).with_name("lme4_fits.csv")).filter(model=name)
    ours = fitted.models[name]
    for measure, value in theirs.filter(kind="fit").select("term", "value").rows():
        assert getattr(ours, measure) == pytest.approx(value, abs=1e-5)
    for kind in ("fixed", "standard_errors"):
        expected = as_ours(theirs.filter(kind=kind).select("term", "value").rows())
        found = {term.replace("Sex", "sex"): value for term, value in getattr(ours, kind).items()}
        assert found == pytest.approx(expected, rel=1e-4)
    covariance = theirs.filter(kind="random_covariance")["value"].to_numpy()
    assert np.ravel(ours.random_covariance) == pytest.approx(covariance, rel=1e-3)
    assert ours.converged


@pytest.mark.parametrize("table", ["simulated", "sleepstudy"])
def test_the_reference_fits_are_matched(data, table):
    found = vultus.aging(data / "aging" / f"{table}.csv", raw=True, bootstrap=0).models
    for name, theirs in json.loads((data / "aging" / "lme4.json").read_text())[table].items():
        assert found[name].deviance == pytest.approx(theirs["deviance"], abs=1e-3)
        assert found[name].fixed == pytest.approx(as_ours(theirs["fixed"].items()), rel=1e-4)
        assert found[name].singular == theirs["singular"]


def test_models_are_compared_with_the_one_that_they_contain(fitted):
    a, trend, with_age = (fitted.models[name] for name in ("A", "BT", "CT"))
    test = with_age.likelihood_ratio
    assert (test.against, test.degrees) == ("BT", 1)
    assert test.p_value == pytest.approx(chi2.sf(trend.deviance - with_age.deviance, 1))
    assert trend.pseudo_r2 == {"residual": pytest.approx(1 - trend.residual_variance / a.residual_variance)}
    assert with_age.pseudo_r2["intercept"] == pytest.approx(
        1 - with_age.random_covariance[0][0] / trend.random_covariance[0][0]
    )
    assert a.intraclass_correlation == pytest.approx(1 / (1 + a.residual_variance / a.random_covariance[0][0]))
    assert fitted.models["formula"].likelihood_ratio is None


def test_a_simulation_at_the_papers_size_recovers_its_parameters_and_years():
    found = quick(paper.simulate(paper.SUBJECTS), raw=True, threshold=list(paper.THRESHOLDS.values()), bootstrap=100)
    fit = found.models["BT"]
    assert fit.scores == paper.SCORES
    assert list(fit.fixed.values()) == pytest.approx([paper.INTERCEPT, paper.SLOPE], rel=0.02)
    assert fit.residual_variance == pytest.approx(paper.RESIDUAL_VARIANCE, rel=0.02)
    assert np.array(fit.random_covariance) == pytest.approx(np.array(paper.RANDOM_COVARIANCE), rel=0.04, abs=0.001)
    assert [answer.years for answer in found.answers] == pytest.approx([4.46, 8.08, 8.33, 11.85], abs=0.15)
    assert all(0.05 < answer.interval[1] - answer.interval[0] < 0.5 for answer in found.answers)
    for period in found.periods:
        assert period.observed == pytest.approx(period.modelled, abs=1.5 / period.subjects**0.5)
    assert len(found.outliers) == pytest.approx(paper.SUBJECTS / 100, rel=0.2)


def test_standardising_and_distances_leave_the_years_alone(scores):
    expected = quick(scores, raw=True, threshold=-2).answers[0].years
    standardised = quick(scores.with_columns(score=pl.col("score") * 50 + 300), threshold=200)
    assert standardised.answers[0].years == pytest.approx(expected)
    assert (standardised.genuine["score"].mean(), standardised.genuine["score"].std()) == pytest.approx((0, 1))
    turned = quick(scores.with_columns(-pl.col("score")), threshold=2, distances=True)
    assert turned.answers[0].years == pytest.approx(expected)
    assert turned.periods[-1].observed == standardised.periods[-1].observed


@pytest.mark.parametrize(
    ("threshold", "rise", "status"),
    [(-2, 0, "observed"), (0, 0, "not_reached"), (-9, 0, "beyond_observed"), (-9, 1, "never")],
)
def test_an_answer_says_whether_the_data_reach_it(scores, threshold, rise, status):
    table = scores.with_columns(pl.col("score") + rise * pl.col("elapsed"))
    assert quick(table, threshold=threshold, bootstrap=20).answers[0].status == status


def test_each_kind_of_person_is_answered_from_its_own_scores(scores):
    found = quick(scores.with_columns(site=pl.col("subject") == "s0"), threshold=-2, by="Site")
    strata = {(each.column, each.level): each for each in found.strata}
    assert {column for column, _ in strata} == {"reference_age", "sex", "group", "reference_quality", "site"}
    alone = quick(scores.filter(sex="female"), threshold=-2)
    assert strata["sex", "female"].answers[0].years == pytest.approx(alone.answers[0].years)
    assert strata["reference_age", "18–29"].scores == len(scores.filter(pl.col("reference_age") < 30))
    assert strata["site", "true"].problem == "fewer than 10 people"


def test_a_mislabelled_subject_leads_the_outliers(scores):
    wrong = scores.with_columns(pl.col("score") - 4 * (pl.col("subject") == "s17"))
    first = quick(wrong).outliers[0]
    assert (first.subject, first.direction) == ("s17", "low")


def test_rows_without_a_covariate_are_counted_and_tests_use_the_same_rows(scores):
    gaps = scores.with_columns(reference_age=pl.when(pl.col("group") != "a").then("reference_age"))
    found = vultus.aging(gaps, bootstrap=0, raw=True).models
    complete = quick(scores.filter(pl.col("group") != "a"), models="CT", raw=True).models["CT"]
    assert (found["BT"].left_out, found["CT"].left_out) == (0, len(scores.filter(group="a")))
    assert found["CT"].likelihood_ratio.statistic == pytest.approx(complete.likelihood_ratio.statistic)


def test_quality_measures_are_fitted_alone_and_together(scores):
    random = np.random.default_rng(0)
    measures = {
        f"{side}_{name}": random.normal(size=len(scores))
        for side in ("reference", "probe")
        for name in ("yaw", "eye_distance")
    }
    table = scores.with_columns(**measures)
    usual = quick(table, models=["q", "QF", "QI", "QFI"]).models
    assert [fit.parameters for fit in usual.values()] == [14, 14, 14, 23]
    chosen = quick(table, models=["Q", "Q_frontalness"], quality=["frontalness", "probe_eye_distance"]).models
    assert (chosen["Q"].deviance, chosen["Q_frontalness"].deviance) == (
        usual["QFI"].deviance,
        usual["QF"].deviance,
    )


def test_a_knot_may_be_a_calendar_year(scores):
    dated = scores.with_columns(reference_taken=pl.lit("1998-01-01"))
    assert quick(dated, knots=2003).models["PW"].deviance == pytest.approx(
        quick(dated, knots=5).models["PW"].deviance, abs=0.01
    )


def test_a_model_that_cannot_be_fitted_is_skipped_unless_asked_for(scores):
    twins = scores.with_columns(group=pl.col("sex"))
    assert "groupmale is collinear with sexmale" in vultus.aging(twins, bootstrap=0).skipped["E"]
    with pytest.raises(vultus.InputError, match="model E cannot be fitted: groupmale is collinear with sexmale"):
        quick(twins, models="E")


def with_impostors(scores, gap_effect, seed=0):
    random = np.random.default_rng(seed)
    people = scores.unique("subject").sort("subject")
    first, second = np.array(list(combinations(range(len(people)), 2))).T
    ages, lambs = people["reference_age"].to_numpy(), random.normal(0, 0.3, len(people))
    score = -4 + gap_effect * np.abs(ages[first] - ages[second]) + lambs[first] + lambs[second]
    impostors = {
        "reference_subject": people["subject"].gather(first),
        "probe_subject": people["subject"].gather(second),
        "score": (score + random.normal(0, 0.4, len(first))).round(1),
        "reference_age": ages[first],
        "probe_age": ages[second].astype(float),
    }
    genuine = scores.select("score", "elapsed", "reference_age", reference_subject="subject", probe_subject="subject")
    return pl.concat([genuine, pl.DataFrame(impostors)], how="diagonal")


def test_thresholds_come_from_the_non_mated_scores_that_can_show_the_rate(scores):
    table = with_impostors(scores, 0)
    found = quick(table)
    non_mated = table.filter(pl.col("elapsed").is_null())["score"]
    (threshold,) = found.thresholds
    assert (threshold.fmr, threshold.source) == (1e-3, "table")
    assert (non_mated >= threshold.score).mean() <= 1e-3 < (non_mated >= threshold.score - 0.05).mean()
    assert sum(cell.false_matches[0] for cell in found.impostors.cells) == (non_mated >= threshold.score).sum()
    assert "No years are given at FMR 0.01%: that takes 30,000 non-mated scores" in found.notes[0]
    with pytest.raises(vultus.InputError, match="give --distances"):
        quick(table.with_columns(-pl.col("score")))
    assert quick(table.with_columns(-pl.col("score")), distances=True).thresholds[0].score == -threshold.score


def test_impostor_intervals_allow_for_people_who_resemble_everyone(scores):
    slopes = [quick(with_impostors(scores, -0.02, seed), raw=True).impostors.slopes for seed in range(20)]
    for name, truth in (("age_gap", -0.02), ("younger_age", 0)):
        estimates = [each[name].estimate for each in slopes]
        assert sum(each[name].interval[0] < truth < each[name].interval[1] for each in slopes) >= 17
        assert np.ptp(slopes[0][name].interval) / 4 == pytest.approx(np.std(estimates), rel=0.4)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"models": "Z"}, "no model Z: choose from A, BT"),
        ({"quality": "blur"}, "model Q cannot be fitted: column reference_blur is missing"),
        ({"knots": 50}, "elapsed_after_50 does not vary"),
        ({"by": "site"}, "no column site"),
        ({"share": 99}, "a share of people is a fraction"),
        ({"fmr": 0}, "an FMR is a fraction"),
        ({"threshold": float("nan")}, "finite"),
        ({"bootstrap": 10**9}, "from 0 to 100,000"),
        ({"threshold_from": "calibration"}, "no calibration is known"),
        ({"formula": "score ~ elapsed"}, "one group of random effects"),
        ({"formula": "score ~ elapsed + (1 | group)"}, "one group of random effects"),
        ({"formula": "score ~ height + (1 | subject)"}, "column height is missing"),
        ({"formula": "score ~ elapsed + * + (1 | subject)"}, "cannot be evaluated"),
        ({"formula": "score ~ nothing(elapsed) + (1 | subject)"}, "cannot be evaluated"),
        ({"formula": "score ~ log(probe_quality) + (1 | subject)"}, "not a finite number"),
        ({"formula": "score ~ elapsed + probe_age + reference_age + (1 | subject)"}, "collinear"),
    ],
)
def test_a_wrong_call_names_its_cause(scores, options, cause):
    with pytest.raises(vultus.InputError, match=cause):
        quick(scores, **options)


def test_one_score_a_subject_is_refused(scores):
    with pytest.raises(vultus.InputError, match="every subject has a single genuine score"):
        quick(scores.unique("subject"))
