import numpy as np
import polars as pl
import pytest
from scipy.stats import spearmanr

from benchmarks.simulated_raters import simulated_ratings
from vultus.errors import InputError
from vultus.training.completion import complete_ratings, median_rating
from vultus.training.ratings import rate_faces

QUALITY = np.random.default_rng(1).normal(size=200)
NAMES = [f"{number:03}.jpg" for number in range(200)]


def table(*rows):
    return pl.DataFrame(
        [row.split(",") for row in rows], ["rater", "left", "right", "answer", "expected"], orient="row"
    )


def test_labels_recover_the_quality_that_simulated_raters_saw():
    rated = rate_faces(simulated_ratings(QUALITY, NAMES, raters=20, pairs=120, careless=4))
    assert list(rated.photos) == NAMES
    assert spearmanr(rated.labels, QUALITY).statistic > 0.85
    assert 0 <= rated.labels.min() < rated.labels.max() <= 1
    assert sum(rater.accepted for rater in rated.raters[:16]) >= 15
    assert sum(rater.accepted for rater in rated.raters[16:]) <= 1


def test_completion_finds_each_raters_own_taste_for_faces_they_never_saw():
    random = np.random.default_rng(0)
    opinions = random.normal(size=(2, 150))[np.arange(40) % 2]
    raters = np.repeat(np.arange(40), 100)
    left, right = random.integers(150, size=(2, len(raters)))
    ratings = complete_ratings(raters, left, right, (np.sign(opinions[raters, left] - opinions[raters, right]) + 1) / 2)
    for rater in (0, 1):
        unseen = np.setdiff1d(np.arange(150), [left[raters == rater], right[raters == rater]])
        assert spearmanr(ratings[rater, unseen], opinions[rater, unseen]).statistic > 0.8


def test_each_rater_is_scaled_before_the_median():
    assert median_rating(np.array([[0, 1, 4.0], [100, 150, 200], [3, 2, 1]])) == pytest.approx([0, 0.5, 1])


def test_one_rater_is_enough():
    rated = rate_faces(table("a,x,y,left,", "a,y,z,Left much better,", "a,z,x,right_slightly,"))
    assert rated.labels == pytest.approx([1, 0.5, 0], abs=0.01)


def test_rater_checks():
    def repeats(rater, agreeing):
        first = [f"{rater},p{number},q,left_much," for number in range(21)]
        return first + [f"{rater},q,p{n},{'right_slightly' if n < agreeing else 'similar'}," for n in range(21)]

    rows = [*repeats("ten", 10), *repeats("nine", 9), "ten,t,u,right_much,right", "rash,t,u,similar,right"]
    rated = rate_faces(table(*rows, "rash,p1,q,left,", "bland,p1,q,similar,"))
    assert [(r.name, r.repeats, r.agreeing, r.accepted) for r in rated.raters] == [
        ("ten", 21, 10, True),
        ("nine", 21, 9, False),
        ("rash", 0, 0, False),
        ("bland", 0, 0, False),
    ]
    assert "t" not in rated.photos


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("a,x,y,left worse,", "column answer: 'left worse' is not"),
        ("a,x,y,,", "column answer: an empty cell"),
        (",x,y,left,", "column rater"),
        ("a,x,x,left,", "same photo"),
        ("a,x,y,left,right", "no rater passed"),
    ],
)
def test_a_bad_table_is_refused(row, cause):
    with pytest.raises(InputError, match=cause):
        rate_faces(table(row))
