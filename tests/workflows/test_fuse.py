import numpy as np
import polars as pl
import pytest
from scipy.stats import zscore

import vultus
from vultus.tables.writer import write_table


def matcher(seed, scale=1.0):
    reference, probe = np.divmod(np.arange(50 * 50), 50)
    score = scale * (np.random.default_rng(seed).normal(size=len(probe)) + 2 * (reference == probe))
    names = {"reference": [f"=g{each}" for each in reference], "probe": [f"p{each}" for each in probe]}
    return pl.DataFrame(names | {"mated": reference == probe, "score": score, "fmr": 0.1, "probe_sex": "f"})


FIRST, SECOND = matcher(0), matcher(1, scale=300)


def fused(tables, **options):
    return vultus.fuse(tables, **options).scores.collect()["score"].to_numpy()


def test_rows_are_matched_by_pair_whatever_their_order_or_direction():
    expected = zscore(FIRST["score"]) + zscore(SECOND["score"])
    turned = SECOND.rename({"reference": "probe", "probe": "reference"})
    for second in SECOND.reverse(), pl.concat([SECOND[:900], turned[900:]], how="diagonal"):
        assert fused([FIRST, second]) == pytest.approx(expected)
    one_table = pl.concat([FIRST.with_columns(matcher=pl.lit("a")), SECOND.with_columns(matcher=pl.lit("b"))])
    assert fused(one_table) == pytest.approx(expected)


@pytest.mark.parametrize(
    "options",
    [
        ["--normalise", "min-max"],
        ["--normalise", "tanh"],
        ["--rule", "max"],
        ["--rule", "borda"],
        ["--rule", "highest-rank"],
    ],
)
def test_two_independent_matchers_beat_either(cli, tmp_path, options):
    first, second, output = (tmp_path / name for name in ("a.csv", "b.parquet", "fused.csv"))
    write_table(FIRST, first)
    write_table(SECOND.with_columns(-pl.col("score")), second)
    ran = cli("fuse", first, second, "--distances-in", second, "-o", output, "--json", *options)
    assert (ran.json["pairs"], ran.json["matchers"]) == (2500, ["a", "b"])
    header, row = output.read_text().splitlines()[:2]
    assert (header, row[:4]) == ("reference,probe,mated,score,match,matcher,probe_sex", "'=g0")
    *singles, both = vultus.evaluate([FIRST, SECOND, output], bootstrap=0).matchers
    assert both.auc > max(single.auc for single in singles)


def test_weights_follow_the_worse_photo_of_each_pair():
    tables = [FIRST.with_columns(reference_quality=90, probe_quality=20), SECOND.with_columns(quality=0.6)]
    first, second = zscore(FIRST["score"]), zscore(SECOND["score"])
    assert fused(tables, rule="weighted") == pytest.approx((first + 3 * second) / 4)
    assert fused(tables, rule="weighted", weights=[3, 1]) == pytest.approx((first + second) / 2)
    assert fused([FIRST, SECOND], rule="weighted", weights=[1, 0]) == pytest.approx(first)


def test_names_as_another_system_spells_them_and_pairs_listed_twice():
    first = pl.concat([FIRST, FIRST[:1].with_columns(score=50.0)]).with_columns(probe="a/" + pl.col("probe"))
    second = first.with_columns(probe=" " + pl.col("probe").str.replace("/", "\\")).sort("probe", maintain_order=True)
    assert fused([first, second], normalise="none") == pytest.approx(2 * first["score"].to_numpy())


def test_a_pair_that_one_matcher_lacks_rests_on_the_other():
    fusion = vultus.fuse([FIRST[:-1], SECOND[2:]], rule="max", normalise="none")
    scores = fusion.scores.collect()["score"]
    assert (fusion.pairs, fusion.incomplete) == (2500, 3)
    assert (scores[0], scores[-1]) == (FIRST["score"][0], SECOND["score"][-1])


@pytest.mark.parametrize(
    ("tables", "options", "cause"),
    [
        ([FIRST], {}, "needs two or more"),
        ([FIRST, SECOND.with_columns(-pl.col("score"))], {}, "Are they distances"),
        ([FIRST, SECOND.with_columns(probe="x" + pl.col("probe"))], {}, "row 1, .*is not in"),
        ([FIRST, SECOND.with_columns(SECOND["mated"].clone().scatter(4, True))], {}, "row 5, column mated"),
        ([FIRST, SECOND.drop("probe")], {}, "needs the columns reference and probe"),
        ([FIRST[1:], SECOND[1:]], {"rule": "borda"}, "from 49 to 50 references"),
        ([FIRST, SECOND], {"rule": "weighted"}, "no column quality"),
        ([FIRST, SECOND], {"rule": "weighted", "weights": [1]}, "each of the 2 matchers"),
        ([FIRST, SECOND], {"rule": "product"}, "must be one of"),
    ],
)
def test_refusals(tables, options, cause):
    with pytest.raises(vultus.InputError, match=cause):
        vultus.fuse(tables, **options)
