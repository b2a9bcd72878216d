import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.stats import rankdata, zscore

from vultus.evaluation.fusion import fuse_ranks, fuse_scores, normalise, ranks

NAN = np.nan


def test_normalisations_pass_over_missing_scores():
    scores = np.array([[1, 5, NAN, 2], [0.1, 0.1, NAN, 0.1]])
    standard = zscore(scores[0], nan_policy="omit")
    assert_allclose(normalise(scores, "z-norm"), [standard, [0, 0, NAN, 0]])
    assert_allclose(normalise(scores, "min-max"), [[0, 1, NAN, 0.25], [0.5, 0.5, NAN, 0.5]])
    assert_allclose(normalise(scores, "tanh")[0], (np.tanh(0.01 * standard) + 1) / 2)


@pytest.mark.parametrize(("rule", "fused"), [("sum", [4, 4, NAN]), ("max", [3, 2, NAN]), ("weighted", [2.5, 2, NAN])])
def test_score_rules(rule, fused):
    assert_allclose(fuse_scores(np.array([[1, 2, NAN], [3, NAN, NAN]]), rule, weights=np.array([1, 3])), fused)


@given(st.lists(st.tuples(st.integers(0, 2), st.integers(0, 4)), min_size=1))
def test_ranks_within_searches(rows):
    searches, scores = np.array(rows).T
    ranked = ranks(scores.astype(float), searches=searches)
    for search in set(searches):
        assert_allclose(ranked[searches == search], rankdata(-scores[searches == search], "max"))


def test_rank_rules():
    ranked = np.array([[1, 2, 3, 4], [4, 2, 1, 3]], float)
    assert fuse_ranks(ranked, "borda").tolist() == [-5, -4, -4, -7]
    assert np.argsort(-fuse_ranks(ranked, "highest-rank")).tolist() == [2, 0, 1, 3]
