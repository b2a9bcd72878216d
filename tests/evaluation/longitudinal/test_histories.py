from itertools import combinations, permutations

import polars as pl
import pytest

from vultus import InputError
from vultus.evaluation.longitudinal import histories
from vultus.evaluation.longitudinal.histories import read_histories
from vultus.tables.scores import open_scores

# Not in order of age, and with two youngest photos of one age.
PHOTOS = {"a9": 9, "a2": 2, "a5": 5, "b30": 30, "b20x": 20, "b20y": 20, "b24": 24}
YOUNGER = "a reference that is not the subject's youngest photo"


def pairs(choose=combinations):
    return pl.DataFrame(
        {
            "reference": a,
            "probe": b,
            "reference_subject": a[0],
            "probe_subject": b[0],
            "score": 1 / (1 + abs(PHOTOS[a] - PHOTOS[b])),
            "reference_age": PHOTOS[a],
            "probe_age": PHOTOS[b],
            "reference_quality": 100 + PHOTOS[a],
            "probe_quality": 100 + PHOTOS[b],
        }
        for a, b in choose(PHOTOS, 2)
    )


def read(table, **options):
    return read_histories(open_scores(table), **options)


def test_every_pair_of_one_source_is_cut_down_to_those_with_the_youngest_photo():
    found = read(pairs())
    assert found.genuine.select("reference", "probe", "elapsed", "reference_quality", "probe_quality").rows() == [
        ("a2", "a5", 3, 102, 105),
        ("a2", "a9", 7, 102, 109),
        ("b20x", "b20y", 0, 120, 120),
        ("b20x", "b24", 4, 120, 124),
        ("b20x", "b30", 10, 120, 130),
    ]
    assert found.left_out == {YOUNGER: 4}
    assert len(found.non_mated) == len(found.impostors) == 12


def test_pairs_listed_both_ways_count_once():
    found = read(pairs(permutations))
    assert found.genuine["probe"].to_list() == read(pairs()).genuine["probe"].to_list()
    assert found.left_out == {YOUNGER: 8, "a pair that is already listed": 5}


def test_elapsed_time_alone_shows_the_youngest_photo():
    ordered = pairs(permutations).with_columns(elapsed=pl.col("probe_age") - pl.col("reference_age"))
    found = read(ordered.filter(pl.col("elapsed") >= 0).drop("reference_age", "probe_age"))
    assert found.genuine["elapsed"].to_list() == [3, 7, 0, 4, 10]


def test_negative_elapsed_time_is_turned_round_only_where_the_ages_agree():
    signed = pairs().with_columns(elapsed=pl.col("probe_age") - pl.col("reference_age"))
    assert read(signed).genuine.equals(read(pairs()).genuine)
    with pytest.raises(InputError, match="makes elapsed time negative"):
        read(signed.with_columns(-pl.col("elapsed").abs()))


def test_a_minimum_age_moves_the_reference():
    found = read(pairs(), min_age=5)
    assert found.genuine.filter(subject="a").select("reference", "probe").rows() == [("a5", "a9")]
    assert found.left_out["a photo taken before age 5"] == 2
    assert len(found.impostors) == len(found.non_mated) == 8


def test_the_next_youngest_serves_where_the_youngest_gave_no_face():
    failed = (pl.col("reference") == "a2") | (pl.col("probe") == "a2")
    found = read(pairs().with_columns(score=pl.when(~failed).then("score")))
    assert found.genuine.filter(subject="a").select("reference", "probe").rows() == [("a5", "a9")]
    assert found.left_out["no score"] == 2


def test_dates_give_elapsed_time_and_ages(tmp_path):
    path = tmp_path / "vendor.csv"
    path.write_text(
        "Subject;Score;Born;Reference taken;Probe taken;Sex\n"
        "1;0,8;01/02/1980;01/02/2000;25/02/2004;Male\n"
        "1;0,6;01/02/1980;01/02/2000;01/08/2010;\n"
        "1;0,7;01/02/1980;25/02/2004;01/08/2010;male\n"
        ";0,7;01/02/1980;25/02/2004;01/08/2010;male\n"
        "2;0,7;01/02/1980;;01/08/2010;male\n"
    )
    found = read(path)
    assert found.genuine["elapsed"].to_list() == pytest.approx([4.07, 10.5], abs=0.01)
    assert found.genuine["probe_age"].to_list() == pytest.approx([24.07, 30.5], abs=0.01)
    assert found.genuine["sex"].to_list() == ["male", "male"]
    assert found.left_out == {"no subject": 1, "no elapsed time, ages or dates": 1, YOUNGER: 1}


def test_only_a_sample_of_impostors_is_kept_whole(monkeypatch):
    monkeypatch.setattr(histories, "IMPOSTOR_SAMPLE", 5)
    found = read(pairs())
    assert (len(found.impostors), len(found.non_mated)) == (5, 12)


def test_one_matcher_of_several_must_be_chosen():
    both = pl.concat([pairs().with_columns(matcher=pl.lit(name)) for name in ("old", "new")])
    with pytest.raises(InputError, match="new, old: choose one with --matcher"):
        read(both)
    assert len(read(both, matcher="new").non_mated) == 12


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (
            "subject,score,elapsed\n1,0.5,2\n1,0.4,-3\n",
            "row 3, column elapsed: '-3' makes elapsed time negative",
        ),
        (
            "subject,score,reference_age,probe_age\n1,0.5,20,18\n",
            "row 2, column probe_age.*elapsed time negative",
        ),
        ("subject,score,elapsed\n1,0.5,2\n2,0.4,2\n", "elapsed time does not vary"),
        ("subject,score,elapsed\n1,0.5,730\n", "give elapsed time in years"),
        ("subject,score\n1,0.5\n", "does not say how much time has passed"),
        ("score,elapsed\n0.5,1\n", "no column named subject"),
        ("subject,score,elapsed\n", "has no"),
        ("subject,score,elapsed\n1,,2\n", "no genuine score.* 1 with no score"),
        ("reference_subject,probe_subject,score,elapsed\n1,2,0.5,1\n", "needs several photos"),
        (
            "subject,score,reference_taken,probe_taken\n1,0.5,01/02/2001,03/04/2005\n",
            "day or the month first",
        ),
    ],
)
def test_an_unusable_table_is_refused_with_its_cause(tmp_path, text, cause):
    path = tmp_path / "bad.csv"
    path.write_text(text)
    with pytest.raises(InputError, match=rf"bad\.csv: .*{cause}"):
        read(path)
