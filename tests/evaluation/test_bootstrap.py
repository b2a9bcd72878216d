import numpy as np
import pytest

from vultus.evaluation import bootstrap as module
from vultus.evaluation.bootstrap import Bootstrap
from vultus.evaluation.comparisons import Coded, Comparisons
from vultus.evaluation.rates import ErrorCurve
from vultus.evaluation.verification import operating_points


def people_who_differ(seed, people=60, photos=5):
    """All pairs of photos, where some people are hard to match and some are easy to take for others."""
    random = np.random.default_rng(seed)
    first, second = (side // photos for side in np.triu_indices(people * photos, 1))
    hard, common = random.normal(size=people), random.normal(0, 0.4, people)
    scores = random.normal(size=len(first)) + np.where(first == second, 3 + hard[first], common[first] + common[second])
    return Comparisons(scores, first == second, subjects=Coded(["", *map(str, range(people))], first + 1, second + 1))


def intervals(pairs, samples=1000, seed=0):
    eer, (point,) = operating_points(pairs.curve(), [0.01], Bootstrap(pairs, samples=samples, seed=seed))
    return np.array([[eer.low, eer.high], [point.fnmr.low, point.fnmr.high]])


@pytest.mark.parametrize("exact_pairs", [20_000, 1000])
def test_intervals_agree_with_drawing_people_and_copying_their_pairs(monkeypatch, exact_pairs):
    monkeypatch.setattr(module, "_EXACT_PAIRS", exact_pairs)
    pairs, random, figures = people_who_differ(0), np.random.default_rng(1), []
    for _ in range(400):
        drawn = np.bincount(random.integers(1, 61, 60), minlength=61)
        copies = drawn[pairs.subjects.reference] * np.where(pairs.mated, 1, drawn[pairs.subjects.probe])
        curve = ErrorCurve.of(*(np.repeat(pairs.scores[rows], copies[rows]) for rows in (pairs.mated, ~pairs.mated)))
        figures.append([curve.eer(), curve.fnmr(curve.threshold_at_fmr(0.01))])
    expected = np.quantile(figures, [0.025, 0.975], axis=0).T
    assert (np.abs(intervals(pairs) - expected) < 0.12 * np.diff(expected)).all()


def test_resampling_people_gives_wider_intervals_than_resampling_pairs():
    pairs = people_who_differ(2, photos=10)
    assert (np.diff(intervals(pairs)) > 2 * np.diff(intervals(Comparisons(pairs.scores, pairs.mated)))).all()


def test_the_seed_decides_the_interval():
    pairs = people_who_differ(3, people=20)
    assert (intervals(pairs, 100) == intervals(pairs, 100)).all()
    assert (intervals(pairs, 100) != intervals(pairs, 100, seed=1)).any()
    assert np.isnan(intervals(pairs, 0)).all()


def test_no_errors_is_not_certainty():
    pairs = people_who_differ(4, people=10)
    rate = Bootstrap(pairs, samples=100, seed=0).rate(np.zeros_like(pairs.mated), pairs.mated)
    assert (rate.value, rate.total, rate.low) == (0, 100, 0)
    assert rate.high >= 3 / 100
