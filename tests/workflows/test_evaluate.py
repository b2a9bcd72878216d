import numpy as np
import polars as pl
import pytest

import vultus
from vultus.evaluation.rates import cllr
from vultus.tables.writer import write_table


@pytest.fixture(scope="module")
def scores():
    random = np.random.default_rng(0)
    reference, probe = np.divmod(np.arange(60 * 60), 60)
    mated, quality = reference == probe, random.uniform(0, 100, 60)
    score = random.normal(size=len(mated)) + mated * (1 + quality[probe] / 25)
    return pl.DataFrame(
        {
            "reference": [f"g/{each}.jpg" for each in reference],
            "probe": [f"p/{each}.jpg" for each in probe],
            "reference_subject": [f"{each:03}" for each in reference],
            "probe_subject": [f"{each:03}" for each in probe],
            "mated": mated,
            "score": score,
            "reference_quality": 100.0,
            "probe_quality": quality[probe],
        }
    )


@pytest.fixture
def saved(tmp_path):
    def save(table, name="scores.csv"):
        write_table(table, tmp_path / name)
        return tmp_path / name

    return save


def test_the_command_gives_the_documented_fields_for_every_format(cli, scores, saved):
    result = cli("evaluate", saved(scores), "--json").json
    assert (result["mated"], result["non_mated"], len(result["cmc"])) == (60, 3540, 60)
    bar = scores.filter(~pl.col("mated"))["score"].sort(descending=True)[3]
    assert result["fnmr_at_fmr"]["0.001"] == (scores.filter("mated")["score"] <= bar).mean()
    assert result["eer_interval"][0] < result["eer"] < result["eer_interval"][1]
    assert result["quality"]["quality"]["spearman"] > 0.5
    assert cli("evaluate", saved(scores.reverse()), "--json").json["eer_interval"] == result["eer_interval"]
    assert cli("evaluate", saved(scores, "scores.parquet"), "--json").json == result


def test_a_missing_score_is_a_failure_to_acquire(scores):
    failed = scores.with_columns(score=pl.when(pl.col("probe_subject") >= "006").then("score"))
    result, rest = (vultus.evaluate(table, bootstrap=0).only for table in (failed, failed.drop_nulls()))
    assert (result.fta, result.mated, result.eer) == (0.1, 54, rest.eer)
    errors = result.at_threshold
    assert (errors.far, errors.frr) == pytest.approx((errors.fmr.value * 0.9, 0.1 + errors.fnmr.value * 0.9))


def test_distances_give_the_same_rates_on_their_own_scale(scores):
    plain = vultus.evaluate(scores, threshold=2).only
    turned = vultus.evaluate(scores.with_columns(-pl.col("score")), threshold=-2, distances=True).only
    assert (turned.eer, turned.cmc, turned.at_threshold.fmr) == (plain.eer, plain.cmc, plain.at_threshold.fmr)
    assert (turned.eer_threshold, turned.lowest_mated[0].score) == (-plain.eer_threshold, -plain.lowest_mated[0].score)


def test_decisions_likelihood_ratios_and_folds(scores):
    table = scores.with_columns(
        match=pl.col("score") > 2, log10_lr=pl.col("score") - 1, fold=pl.col("probe_subject").str.slice(-1)
    )
    result = vultus.evaluate(table, threshold=2).only
    assert (result.decisions.fmr.count, result.decisions.fnmr.count) == (
        result.at_threshold.fmr.count,
        result.at_threshold.fnmr.count,
    )
    ratios, mated = table["log10_lr"].to_numpy(), table["mated"].to_numpy()
    assert result.cllr == pytest.approx(cllr(ratios[mated], ratios[~mated]))
    assert len(result.folds.accuracies) == 10


def test_matchers_are_kept_apart(cli, scores, saved):
    worse = scores.with_columns(pl.col("score") - pl.col("mated"))
    both = pl.concat([scores.with_columns(matcher=pl.lit("a")), worse.with_columns(matcher=pl.lit("b"))]).sort(
        "probe", maintain_order=True
    )
    evaluation = vultus.evaluate(both)
    assert [evaluation[name].eer for name in "ab"] == [vultus.evaluate(table).eer for table in (scores, worse)]
    with pytest.raises(vultus.InputError, match="several matchers"):
        _ = evaluation.eer
    vendor = saved(scores.with_columns(-pl.col("score")), "vendor.csv")
    ran = cli("evaluate", saved(both), vendor, "--distances-in", vendor, "--json")
    assert [each["matcher"] for each in ran.json["matchers"]] == ["a", "b", "vendor"]


def test_a_rate_that_the_data_cannot_show_is_not_printed_as_zero(cli, scores, saved):
    ran = cli("evaluate", saved(scores.with_columns(pl.col("score") + 99 * pl.col("mated"))), "--fmr", 1e-6)
    assert "each is under 5%" in ran.out
    assert "needs 3,000,000 non-mated" in ran.out


def test_quality_columns_by_name(scores):
    table = scores.with_columns(blur=-pl.col("probe_quality"), probe_yaw=pl.col("probe_quality") - 100)
    effects = vultus.evaluate(table, quality="blur:low", bootstrap=0).only.quality
    assert effects["blur"].spearman == effects["yaw"].spearman == effects["quality"].spearman


@pytest.mark.parametrize(
    ("change", "options", "cause"),
    [
        (lambda table: table.filter("mated"), [], "no non-mated scores: column mated"),
        (
            lambda table: table.with_columns(score=pl.when(~pl.col("mated")).then("score")),
            [],
            "no mated scores: column score",
        ),
        (lambda table: table.with_columns(score=-1.79e308), [], "row 2, column score"),
        (lambda table: table.clear(), [], "no rows"),
        (lambda table: table.drop("score"), [], "no column named score"),
        (lambda table: table.drop("mated", "probe_subject"), [], "needs a column mated"),
        (lambda table: table.with_columns(table["score"].cast(str).scatter(4, "high")), [], "row 6, column score"),
        (
            lambda table: table.drop("mated").with_columns(table["probe_subject"].clone().scatter(0, None)),
            [],
            "row 2, column probe_subject",
        ),
        (lambda table: table.with_columns(-pl.col("score")), [], "give --distances"),
        (lambda table: table, ["--distances"], "leave out --distances"),
        (lambda table: table[1:], ["--cmc"], "probe p/0.jpg met 59 of 60"),
    ],
)
def test_bad_input_gets_one_line_that_names_the_cause(cli, scores, saved, change, options, cause):
    ran = cli("evaluate", saved(change(scores)), *options)
    assert (ran.code, ran.out, ran.err.count("\n")) == (2, "", 1)
    assert "scores.csv" in ran.err
    assert cause in ran.err


def test_the_report_never_replaces_its_input(cli, scores, saved):
    path = saved(scores)
    assert cli("evaluate", path, "--report", path).code == 2
    assert vultus.evaluate(path).mated == 60


def test_the_smallest_table(cli, saved, tmp_path):
    path = saved(pl.DataFrame({"mated": [True, False], "score": [1, 1]}))
    assert cli("evaluate", path, "--report", tmp_path / "r.html", "--json").json["eer"] == 0.5


def test_published_score_files(data):
    """The EERs and the matrix's rank 1 are bob.measure 6.1.1's; d′ and the AUC are pyeer 0.5.6's."""
    matrix = vultus.evaluate(data / "scores/bssr1/face-C.csv", bootstrap=0).only
    assert (matrix.eer, matrix.cmc[0], matrix.d_prime) == pytest.approx((0.04448, 457 / 517, 2.049233), abs=1e-6)
    genuine, impostors = (data / f"scores/pyeer/hist/exp1_{truth}.txt" for truth in ("true", "false"))
    tied = vultus.evaluate(genuine, impostors=impostors, histogram=True, bootstrap=0).only
    assert (tied.eer, tied.auc) == pytest.approx((0.117096, 0.908759), abs=1e-6)
