import itertools

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import average_precision_score

import vultus

COLUMNS = ["reference", "probe", "reference_subject", "probe_subject", "score"]


def table(pairs, seed=0, digits=9):
    """Photos are named `subject/number`."""
    random, rows = np.random.default_rng(seed), []
    for reference, probe in pairs:
        first, second = reference.split("/")[0], probe.split("/")[0]
        rows.append((reference, probe, first, second, round(random.normal(2.0 * (first == second)), digits)))
    return pl.DataFrame(rows, COLUMNS, orient="row").sample(fraction=1, shuffle=True, seed=seed)


def photos(subjects, numbers):
    return [f"{subject}/{number}" for subject in subjects for number in numbers]


def identify(scores, **options):
    return vultus.evaluate(scores, bootstrap=20, cmc=True, **options).only.identification


@pytest.mark.parametrize("seed", range(3))
def test_ranks_and_open_set_by_their_definitions_with_ties(seed):
    scores = table(itertools.product(photos(range(12), "ab"), photos(range(4, 40), "c")), seed, digits=0)
    found, strangers = [], []
    for search in scores.partition_by("probe"):
        best = dict(search.group_by("reference_subject").agg(pl.col("score").max()).rows())
        mate = best.get(search["probe_subject"][0])
        if mate is None:
            strangers.append(max(best.values()))
        else:
            found.append((sum(score >= mate for score in best.values()), mate))
    result = identify(scores)
    assert (result.gallery, result.mated_searches, result.non_mated_searches) == (12, 8, 28)
    assert result.cmc == pytest.approx([np.mean([rank <= k for rank, _ in found]) for k in range(1, 13)])
    bar = sorted(strangers)[-3]
    assert result.open_set[0].dir.value == np.mean([rank == 1 and mate > bar for rank, mate in found])


def test_mean_average_precision_agrees_with_scikit_learn():
    scores = table(itertools.product(photos(range(9), "abc"), photos(range(9), "de")))
    expected = [
        average_precision_score(search["reference_subject"] == search["probe_subject"], search["score"])
        for search in scores.partition_by("probe")
    ]
    assert identify(scores).mean_average_precision == pytest.approx(np.mean(expected))


def test_a_probe_without_scores_is_never_found():
    scores = table(itertools.product(photos(range(4), "a"), photos(range(4), "b")))
    failed = scores.with_columns(score=pl.when(pl.col("probe") != "0/b").then("score"))
    assert identify(failed).cmc[-1] == 0.75


def test_probe_labels_that_recur_between_subjects():
    scores = table(itertools.product(photos(range(6), "a"), photos(range(6), "bc")))
    assert identify(scores.with_columns(pl.col("probe").str.slice(-1))).cmc == identify(scores).cmc


def test_leaving_one_out_searches_each_photo_among_the_others():
    scores = table(itertools.combinations(photos(range(7), "abc"), 2))
    turned = scores.rename(
        dict(zip(COLUMNS[:4], ["probe", "reference", "probe_subject", "reference_subject"], strict=True))
    )
    both_ways = pl.concat([scores, turned], how="diagonal")
    tops = [search.top_k(1, by="score").row(0) for search in both_ways.partition_by("probe")]
    result = identify(scores, leave_one_out=True)
    assert (result.mated_searches, result.cmc[0]) == (21, pytest.approx(np.mean([top[2] == top[3] for top in tops])))
    assert identify(both_ways, leave_one_out=True).mean_average_precision == result.mean_average_precision
    assert "--leave-one-out" in vultus.evaluate(scores, bootstrap=0).only.no_cmc


@pytest.mark.parametrize("padded", [False, True])
def test_probes_that_met_different_galleries(padded):
    scores = table(itertools.product(photos(range(5), "a"), photos(range(5), "b")))
    scores = scores.filter((pl.col("probe") != "3/b") | (pl.col("reference") != "1/a"))
    scores = pl.concat([scores, scores]) if padded else scores
    assert vultus.evaluate(scores, bootstrap=0).cmc is None
    with pytest.raises(vultus.InputError, match="different galleries: probe 3/b met 4 of 5"):
        identify(scores)
