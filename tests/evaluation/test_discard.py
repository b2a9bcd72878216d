import numpy as np
import pytest
from scipy.stats import spearmanr

from vultus.evaluation.discard import error_against_discard, rank_correlation


def test_the_area_of_a_perfect_and_of_a_constant_measure():
    scores = np.arange(10_000.0)
    # The FNMR left after discarding d is (0.05 - d) / (1 - d).
    exact = 0.05 + 0.95 * np.log(0.95)
    assert error_against_discard(scores, scores).partial_area == pytest.approx(exact, rel=0.01)
    assert error_against_discard(scores, np.ones_like(scores)).relative_area == pytest.approx(1)


def test_equal_qualities_are_discarded_together():
    curve = error_against_discard(np.arange(40.0), np.array([0, 1, 0, 0] + [2] * 36))
    assert curve.discarded.tolist() == [0, 3 / 40, 4 / 40]
    assert curve.fnmr.tolist() == [2 / 40, 1 / 37, 0]


def test_rank_correlation_with_ties():
    first, second = np.random.default_rng(0).integers(5, size=(2, 50))
    assert rank_correlation(first, first + second) == pytest.approx(spearmanr(first, first + second).statistic)
    assert np.isnan(rank_correlation(first, np.ones(50)))
