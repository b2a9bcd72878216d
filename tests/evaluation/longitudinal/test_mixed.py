"""The fitter against a likelihood written with whole covariance matrices."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.linalg import block_diag
from scipy.stats import multivariate_normal

from vultus import InputError
from vultus.evaluation.longitudinal import likelihood
from vultus.evaluation.longitudinal.likelihood import Likelihood, SubjectSums
from vultus.evaluation.longitudinal.mixed import Design, MixedFit


def design(seed, subjects=25, random_size=2, spread=(1, 0.2, 0.5, 0.5), noise=1):
    random = np.random.default_rng(seed)
    who = np.repeat(np.arange(subjects), 1 + random.poisson(5, subjects))
    columns = {"intercept": np.ones(len(who)), "elapsed": random.uniform(0, 12, len(who))}
    columns |= {name: random.normal(size=len(who)) for name in "ab"}
    own = random.normal(size=(subjects, 4)) * spread
    terms = np.column_stack(list(columns.values()))
    scores = terms @ [1, -0.1, 0.3, 0] + (terms * own[who])[:, :random_size].sum(axis=1)
    scores += noise * random.normal(size=len(who))
    return Design(scores, who, columns, dict(list(columns.items())[:random_size]))


def matrices(data):
    fixed, random = (np.column_stack(list(part.values())) for part in (data.fixed, data.random))
    return fixed, block_diag(*(random[data.subjects == each] for each in np.unique(data.subjects)))


def dense_covariance(data, between, residual):
    random = matrices(data)[1]
    return random @ np.kron(np.eye(data.subjects[-1] + 1), between) @ random.T + residual * np.eye(len(random))


def dense_deviance(data, fixed, between, residual):
    mean = matrices(data)[0] @ fixed
    return -2 * multivariate_normal(mean, dense_covariance(data, between, residual)).logpdf(data.scores)


def parts(fit):
    return fit.estimates.fixed[0], fit.estimates.random_covariance[0], fit.estimates.residual_variance[0]


def resampled(data, counts):
    own = np.split(np.arange(len(data.scores)), np.flatnonzero(np.diff(data.subjects)) + 1)
    rows = [own[each] for each in np.repeat(np.arange(len(counts)), counts)]
    taken = np.concatenate(rows)
    columns = ({name: column[taken] for name, column in part.items()} for part in (data.fixed, data.random))
    return Design(data.scores[taken], np.repeat(np.arange(len(rows)), list(map(len, rows))), *columns)


@given(st.integers(0, 10_000), st.integers(1, 4))
def test_the_fit_is_a_minimum_of_the_dense_deviance(seed, random_size):
    data = design(seed, subjects=12, random_size=random_size)
    fit = MixedFit(data)
    fixed, between, residual = parts(fit)
    assert fit.converged
    assert fit.deviance == pytest.approx(dense_deviance(data, fixed, between, residual), abs=1e-7)
    random = np.random.default_rng(seed)
    for _ in range(3):
        turn = np.eye(random_size) + 0.003 * random.normal(size=between.shape)
        nearby = (
            fixed + 0.002 * random.normal(size=4),
            turn @ between @ turn.T,
            residual * random.normal(1, 0.003),
        )
        assert dense_deviance(data, *nearby) > fit.deviance


def test_standard_errors_and_subject_effects_follow_the_dense_formulas():
    data = design(1, random_size=3)
    fit = MixedFit(data)
    fixed, between, residual = parts(fit)
    terms, random = matrices(data)
    inverse = np.linalg.inv(dense_covariance(data, between, residual))
    assert fit.standard_errors() == pytest.approx(np.diag(np.linalg.inv(terms.T @ inverse @ terms)) ** 0.5)
    effects = (random.T @ inverse @ (data.scores - terms @ fixed)).reshape(-1, 3) @ between
    assert fit.subject_effects().effects == pytest.approx(effects)


def test_the_gradient_is_the_deviances_slope_however_the_work_is_cut(monkeypatch):
    data, random = design(2, random_size=3), np.random.default_rng(0)
    sums = SubjectSums.of(
        data.subjects, np.array([*data.fixed.values(), data.scores]), np.array([*data.random.values()])
    )
    weighted = Likelihood(sums, random.poisson(1, (2, 25)).astype(float))
    point, second = random.normal(size=10), np.ones(10, dtype=int)
    up, down = (weighted(point + step * np.eye(10), second).deviance for step in (1e-6, -1e-6))
    monkeypatch.setattr(likelihood, "_BLOCK", 16)
    monkeypatch.setattr(likelihood, "_LEAST_SUBJECTS_IN_BLOCK", 7)
    gradients = weighted(np.tile(point, (5, 1)), np.array([0, 0, 1, 0, 1])).gradient
    assert gradients[4] == pytest.approx((up - down) / 2e-6, rel=1e-5, abs=1e-5)


@pytest.mark.parametrize(("subjects", "spread"), [(30, 0.2), (30, 0), (3000, 0.2), (12_000, 0)])
def test_a_weight_is_the_same_as_drawing_the_subject_that_often(subjects, spread):
    data = design(3, subjects, spread=(1, spread, 0, 0))
    counts = np.random.default_rng(0).multinomial(subjects, np.full(subjects, 1 / subjects), size=2)
    refits = MixedFit(data).refit(counts.astype(float))
    for sample, drawn in enumerate(counts):
        whole = MixedFit(resampled(data, drawn))
        assert np.abs((refits.fixed[sample] - whole.estimates.fixed[0]) / whole.standard_errors()).max() < 0.05
        assert refits.random_covariance[sample] == pytest.approx(parts(whole)[1], abs=0.2 / subjects**0.5)


def test_the_bootstrap_is_seeded_and_agrees_with_the_standard_errors():
    fit = MixedFit(design(4, subjects=400))
    draws = fit.bootstrap(400, seed=7)
    assert len(draws.fixed) == 400
    assert draws.fixed.std(axis=0) == pytest.approx(fit.standard_errors(), rel=0.15)
    assert np.array_equal(draws.fixed, fit.bootstrap(400, seed=7).fixed)
    assert not np.array_equal(draws.fixed[:20], fit.bootstrap(20, seed=8).fixed)


def test_samples_without_the_only_subject_of_a_level_are_left_out():
    data = design(5, subjects=40)
    data.fixed["rare"] = (data.subjects == 0).astype(float)
    assert len(MixedFit(data).bootstrap(300, seed=0).fixed) == pytest.approx(300 * (1 - 1 / np.e), abs=30)


def test_units_change_nothing():
    data = design(6)
    days = {"elapsed": 730_000 + 365.25 * data.fixed["elapsed"]}
    other = MixedFit(Design(5e6 + 1e4 * data.scores, data.subjects, data.fixed | days, data.random | days))
    fit = MixedFit(data)
    assert other.deviance - 2 * fit.scores * np.log(1e4) == pytest.approx(fit.deviance, abs=1e-6)
    assert other.estimates.fixed[0, 1] * 365.25 / 1e4 == pytest.approx(fit.estimates.fixed[0, 1])


def test_identical_subjects_make_a_singular_fit():
    elapsed, who = np.tile([1.0, 2, 5, 9], 20), np.repeat(np.arange(20), 4)
    terms = {"intercept": np.ones(80), "elapsed": elapsed}
    fit = MixedFit(Design(np.tile([0.9, 0.6, 0.7, 0.2], 20), who, terms, terms))
    assert (fit.singular, fit.converged) == (True, True)
    assert not MixedFit(design(7, subjects=100)).singular


def test_scores_exactly_on_each_subjects_line_do_not_converge():
    assert not MixedFit(design(8, noise=0)).converged


@pytest.mark.parametrize(
    ("column", "cause"),
    [
        (lambda x: 2 * x["a"] - x["elapsed"], "c is collinear with elapsed, a,"),
        (lambda x: 3 * x["intercept"], "c does not vary"),
        (lambda x: 0 * x["a"], "c does not vary"),
        (lambda x: np.where(x["a"] > 0, np.inf, 0), "c is not a finite number"),
    ],
)
def test_an_unusable_term_is_named(column, cause):
    data = design(9)
    data.fixed["c"] = column(data.fixed)
    with pytest.raises(InputError, match=cause):
        MixedFit(data)
