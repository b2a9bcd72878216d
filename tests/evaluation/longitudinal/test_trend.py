import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks import simulated_histories as paper
from vultus.evaluation.longitudinal.mixed import Estimates
from vultus.evaluation.longitudinal.trend import Band, mean_and_spread, years_to_threshold


def trend(slope=paper.SLOPE):
    return Estimates(
        np.array([[paper.INTERCEPT, slope]]),
        np.array([paper.RANDOM_COVARIANCE]),
        np.array([paper.RESIDUAL_VARIANCE]),
    )


@pytest.mark.parametrize(
    ("fmr", "share", "expected"),
    [
        (1e-4, 0.99, (5.60, 7.85, 4.46)),
        (1e-4, 0.95, (7.45, 10.25, 8.08)),
        (1e-3, 0.99, (8.74, 11.03, 8.33)),
        (1e-3, 0.95, (10.61, 13.64, 11.85)),
    ],
)
def test_the_published_parameters_give_the_known_years(fmr, share, expected):
    bands = (Band.of_paper(share), Band.of_trends(share), Band.of_comparisons(share))
    years = [years_to_threshold(trend(), paper.THRESHOLDS[fmr], band)[0] for band in bands]
    assert years == pytest.approx(expected, abs=0.01)


@given(st.floats(-0.5, 0.5), st.floats(-4, 2), st.floats(0.5, 0.999), st.booleans())
def test_years_are_where_a_search_first_finds_the_edge_under_the_threshold(slope, threshold, share, residual):
    band, elapsed = Band(Band.of_trends(share).width, residual), np.linspace(0, 200, 20_001)
    mean, spread = mean_and_spread(trend(slope), elapsed, residual=residual)
    under = np.append(elapsed[mean - band.width * spread <= threshold], 200)
    assert min(years_to_threshold(trend(slope), threshold, band)[0], 200) == pytest.approx(under[0], abs=0.011)
