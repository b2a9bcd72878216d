import re

import polars as pl
import pytest

from benchmarks.simulated_histories import simulate

QUICK = ("--model", "BT", "--bootstrap", 20)


@pytest.fixture(scope="module")
def scores():
    return simulate(120, covariates=True)


@pytest.fixture
def table(scores, tmp_path):
    scores.write_csv(tmp_path / "scores.csv")
    return tmp_path / "scores.csv"


def test_json_has_the_documented_fields_and_repeats(cli, table):
    ran = cli("aging", table, *QUICK, "--model", "a", "--json")
    assert ran.code == 0
    assert list(ran.json["models"]) == ["BT", "A"]
    trend = ran.json["models"]["BT"]
    assert {"deviance", "aic", "bic", "residual_variance", "random_covariance", "singular"} <= set(trend)
    low, high = trend["bootstrap"]["fixed"]["elapsed"]
    assert low < trend["fixed"]["elapsed"] < high < 0
    assert cli("aging", table, *QUICK, "--model", "a", "--json").out == ran.out
    assert cli("aging", table, "--bootstrap", 0, "--json").json["models"]["BT"]["bootstrap"] is None


@pytest.mark.parametrize(
    ("threshold", "said"),
    [
        (
            -2,
            r"At threshold -2, 99% of people still verify after \d\.\d years \(95% interval \S+ to \S+\)",
        ),
        (-9, r"At threshold -9, 99% .* an extrapolation, beyond the 15\.\d years observed\.$"),
        (0, r"At threshold 0, fewer than 99% of people verify from the start"),
    ],
)
def test_the_answer_comes_first(cli, table, threshold, said):
    assert re.match(said, cli("aging", table, *QUICK, "--threshold", threshold).out.splitlines()[0])


def test_without_a_threshold_the_output_says_how_to_get_years(cli, table):
    assert "--threshold" in cli("aging", table, *QUICK).out.splitlines()[0]


def test_a_model_that_misses_the_counted_failures_is_called_out(cli, tmp_path):
    sudden = pl.col("score") - 2 * pl.col("elapsed").is_between(2, 5)
    for scores, warned in ((simulate(300), False), (simulate(300).with_columns(sudden), True)):
        scores.write_csv(tmp_path / "scores.csv")
        ran = cli("aging", tmp_path / "scores.csv", *QUICK, "--threshold", -2)
        assert ("Model BT is too" in ran.out) == warned


def test_a_bent_trend_and_young_references_are_called_out(cli, scores, table):
    options = ("--model", "PW", "--knot", 4, "--bootstrap", 0, "--raw")
    assert not re.search("not straight|--min-age", cli("aging", table, *options).out)
    bent = pl.col("score") + 0.3 * (pl.col("elapsed") - 4).clip(0)
    scores.with_columns(bent, reference_age=pl.lit(2)).write_csv(table)
    said = cli("aging", table, *options).out
    assert re.search(r"not straight.* -0\.1\d? at first and 0\.1\d? after year 4", said)
    assert "120 of the 120 people were under 13" in said


def test_quality_takes_several_columns(cli, scores, tmp_path):
    shuffled = {f"{side}_blur": pl.col(f"{side}_quality").reverse() for side in ("reference", "probe")}
    scores.with_columns(**shuffled).write_csv(path := tmp_path / "scores.csv")
    ran = cli("aging", path, "--quality", "quality", "blur", "--bootstrap", 0, "--json")
    assert ran.json["models"]["Q"]["random_terms"] == ["intercept", "elapsed", "probe_quality", "probe_blur"]
    assert cli("aging", path, "blur").code == 2


def test_the_report_is_one_page_in_which_names_stay_text(cli, scores, tmp_path):
    name = "<script>$x^$"
    odd = pl.col("subject") == "s3"
    renamed = scores.with_columns(
        pl.col("score") - 5 * odd, subject=pl.when(odd).then(pl.lit(name)).otherwise("subject")
    )
    renamed.write_csv(tmp_path / "scores.csv")
    ran = cli("aging", tmp_path / "scores.csv", *QUICK, "--threshold", -2, "--report", tmp_path / "aging.html")
    page = (tmp_path / "aging.html").read_text(encoding="utf-8")
    assert ran.out.splitlines()[0] in page
    assert page.count("<svg") == 3
    assert "<script" not in page
    assert "&lt;script&gt;$x^$" in page


def test_a_fit_that_does_not_converge_gives_no_years(cli, scores, tmp_path):
    exact = pl.col("reference_quality") - pl.col("elapsed") * pl.col("reference_age") / 400
    scores.with_columns(score=exact).write_csv(tmp_path / "scores.csv")
    ran = cli("aging", tmp_path / "scores.csv", *QUICK, "--threshold", -2, "--report", tmp_path / "aging.html")
    assert ran.code == 0
    assert "Model BT did not converge" in ran.out
    assert "still verify" not in ran.out


def test_the_report_cannot_replace_the_table(cli, table):
    before = table.read_bytes()
    assert cli("aging", table, "--report", table).code == 2
    assert table.read_bytes() == before
