import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score, roc_curve

from vultus.evaluation.folds import fold_accuracies
from vultus.evaluation.rates import ErrorCurve, cllr, threshold_at_fmr

tied_scores = st.lists(st.integers(-6, 6).map(lambda value: value / 3), min_size=1, max_size=40)


@given(tied_scores, tied_scores, st.sampled_from([0.001, 0.1, 0.25, 0.5]))
def test_rates_agree_with_scikit_learn_on_tied_scores(mated, non_mated, target):
    curve = ErrorCurve.of(mated, non_mated)
    truth = [1] * len(mated) + [0] * len(non_mated)
    fmr, tmr, _ = roc_curve(truth, mated + non_mated, drop_intermediate=False)
    closest = np.abs(fmr - (1 - tmr)).round(12).argmin()
    assert curve.eer() == pytest.approx((fmr[closest] + 1 - tmr[closest]) / 2)
    assert curve.auc() == pytest.approx(roc_auc_score(truth, mated + non_mated))
    threshold = curve.threshold_at_fmr(target)
    assert curve.fmr(threshold) <= target < curve.fmr(math.nextafter(threshold, -math.inf))
    assert curve.fnmr(threshold) == pytest.approx(1 - tmr[fmr <= target].max())


@given(*[st.lists(st.floats(-1e300, 1e300), min_size=1, max_size=9)] * 2)
def test_a_quoted_threshold_makes_the_same_errors(mated, non_mated):
    curve = ErrorCurve.of(mated, non_mated)
    for threshold in curve.threshold_at_fmr(0.2), curve.eer_threshold():
        quoted = float(str(curve.quotable(threshold)))
        assert (curve.fmr(quoted), curve.fnmr(quoted)) == (curve.fmr(threshold), curve.fnmr(threshold))


def test_a_rate_that_rounds_down_still_allows_its_full_count():
    assert (np.arange(100) >= threshold_at_fmr(np.arange(100.0), fmr=0.29)).sum() == 29


def test_d_prime_and_cllr():
    assert ErrorCurve.of([3, 5], [-1, 1]).d_prime() == 4
    assert cllr(np.zeros(3), np.zeros(2)) == pytest.approx(1)
    assert cllr(np.array([1.0, 400]), np.array([2.0])) == pytest.approx((math.log2(1.1) / 2 + math.log2(101)) / 2)


def test_a_fold_is_judged_at_the_threshold_of_the_others():
    scores = np.array([10, 0, 4, 3, np.nan, np.nan])
    mated, folds = np.array([True, False] * 3), np.array([1, 1, 2, 2, 3, 3])
    # Fold 2 could be told apart on its own, but not at 5. Fold 3 has no scores, so both its pairs are rejected.
    assert fold_accuracies(scores, mated, folds).tolist() == [1, 0.5, 0.5]
