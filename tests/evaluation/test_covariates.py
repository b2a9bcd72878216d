import numpy as np
import polars as pl
import pytest

import vultus


@pytest.fixture(scope="module")
def scores():
    """All pairs of 90 people's three photos. Children score high against each other; one person is very old."""
    random = np.random.default_rng(0)
    subject = np.arange(270) // 3
    age = np.where(subject < 40, 2, 30) + np.arange(270) % 3 * 0.5 + subject / 1000 + 50 * (subject == 89)
    sides = dict(zip(("reference", "probe"), np.triu_indices(270, 1), strict=True))
    columns = {"subject": subject, "age": age, "sex": np.array(["f", "m"])[subject % 2]}
    frame = pl.DataFrame(
        {f"{side}_{name}": values[rows] for side, rows in sides.items() for name, values in columns.items()}
    )
    children = (pl.col("reference_age") < 4) & (pl.col("probe_age") < 4)
    same = pl.col("reference_subject") == pl.col("probe_subject")
    return frame.with_columns(mated=same, score=pl.Series(random.normal(size=len(frame))) + 3 * same + children)


def by(scores, request, **options):
    return next(iter(vultus.evaluate(scores, by=request, threshold=2.5, bootstrap=100, **options).only.by.values()))


@pytest.mark.parametrize("dtype", [pl.Float64, pl.String])
def test_levels_share_one_threshold_and_use_the_pairs_within_them(scores, dtype):
    breakdown = by(scores.with_columns(pl.col("reference_age", "probe_age").cast(dtype)), "age")
    assert [level.name for level in breakdown.levels] == ["0 to <4", "30 to <45", "60 and over"]
    children, adults, old = breakdown.levels
    young = scores.filter(pl.col("probe_age") < 4)
    assert children.fmr.value == (young.filter(~pl.col("mated"))["score"] >= 2.5).mean()
    assert children.fnmr.value == (young.filter("mated")["score"] < 2.5).mean()
    across = scores.filter(pl.col("reference_age") < 4, pl.col("probe_age").is_between(30, 45))
    assert breakdown.fmr_matrix.rates[0, 1] == (across["score"] >= 2.5).mean()
    assert (old.fnmr.total, old.fnmr_judged, adults.fnmr_judged) == (3, False, True)
    gap = breakdown.fmr_disparity
    assert (gap.worst, gap.best, gap.clear) == ("0 to <4", "30 to <45", True)
    assert gap.ratio == children.fmr.value / adults.fmr.value


def test_a_covariate_without_effect_shows_no_clear_difference(scores):
    assert not by(scores, "Sex").fmr_disparity.clear


@pytest.mark.parametrize(
    ("request_", "names"),
    [
        ("age:18", ["under 18", "18 and over"]),
        ("age gap", ["0 to <2", "20 to <30", "30 and over"]),
        ("probe_sex", ["f", "m"]),
    ],
)
def test_ways_to_name_a_covariate(scores, request_, names):
    assert [level.name for level in by(scores, request_).levels] == names


def test_other_numbers_fall_into_fifths_and_empty_cells_into_none(scores):
    light = pl.Series(np.linspace(0, 1, len(scores))).scatter(range(10), None)
    breakdown = by(scores.with_columns(light=light), "light")
    assert [level.name for level in breakdown.levels][:2] == ["under 0.2", "0.2 to <0.4"]
    assert (breakdown.unlabelled, breakdown.fmr_matrix) == (10, None)


def test_against_one_kind_of_reference_the_probe_gives_the_level(scores):
    breakdown = by(scores.with_columns(reference_sex=pl.lit("f")), "sex")
    assert sum(level.fnmr.total for level in breakdown.levels) == 270


def test_refusals(scores):
    with pytest.raises(vultus.InputError, match="no column named glasses"):
        by(scores, "glasses")
    with pytest.raises(vultus.InputError, match="row 8, column probe_age: 'about 3'"):
        by(scores.with_columns(scores["probe_age"].cast(pl.String).scatter(7, "about 3")), "age")
    with pytest.raises(vultus.InputError, match="at most 100 can be compared"):
        by(scores.with_columns(note="n" + pl.col("score").cast(pl.String)), "note")
