from datetime import date

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from vultus.errors import InputError
from vultus.matching.conditions import Condition
from vultus.matching.filters import Exclusion, ages_now, failing_ages, failing_labels
from vultus.matching.reranking import Clue, Record, agrees, order_by_features, order_by_labels, order_softly

TODAY = date(2030, 6, 1)


@pytest.mark.parametrize(
    ("text", "label", "verdict"),
    [
        (" Sex = MALE ", "male ", True),
        ("sex=male", "M", True),
        ("sex=f", "Male", False),
        ("sex=male", "Unknown", None),
        ("sex!=male", "", None),
        ("group=a,b", "B", True),
        ("group!=a|b", "c", True),
        ("city=Paris, Texas", "paris,  texas", True),
        ("height=170-180", "180", True),
        ("height=170-180", "180.5", False),
        ("height>=170", "170.0", True),
        ("height<170", "tall", None),
        ("taken<=2010", "2010-12-31", True),
        ("taken>2010-05", "2010-05-31", False),
    ],
)
def test_a_label_meets_a_condition(text, label, verdict):
    assert Condition.parse(text).accepts(label) is verdict


@pytest.mark.parametrize("text", ["male", "sex=", "=male", "age=old", "age=30-20", "age>20-30", "age=>3", "a=b,c=d"])
def test_a_malformed_condition_is_refused(text):
    with pytest.raises(InputError):
        Condition.parse(text)


def test_only_someone_recorded_as_nothing_else_is_ruled_out():
    subjects, codes = np.array([1, 2, 3, 3, 4]), np.array([0, 1, 0, 1, 2])
    failing = failing_labels(Condition.parse("sex=male"), subjects, codes, ("male", "female", "unknown"))
    exclusion = Exclusion.of([failing])
    assert exclusion.count == 1
    assert exclusion.excludes([1, 2, 3, 4, 99]).tolist() == [False, True, False, False, False]


def ruled_out(text, records):
    ages, taken = zip(*records, strict=True)
    bounds = ages_now(np.array(ages, float), np.array(taken, "datetime64[D]"), TODAY)
    return bool(failing_ages(Condition.parse(text), np.ones(len(ages), int), *bounds)[1])


@pytest.mark.parametrize(
    ("text", "records", "out"),
    [
        ("age=20-30", [(5, date(2010, 6, 1))], False),
        ("age=0-10", [(5, date(2010, 6, 1))], True),
        ("age=20-30", [(30, TODAY)], False),
        ("age=20-30", [(31, TODAY)], True),
        ("age=25", [(24, date(2030, 1, 1))], False),
        ("age=2", [(0, date(2027, 6, 2))], False),
        ("age=25", [(0, date(2004, 6, 2))], False),
        ("age>=18", [(17, TODAY)], True),
        ("age>17", [(17, TODAY)], True),
        ("age=80+", [(5, None)], False),
        ("age<=30", [(31, None)], True),
        ("age=80+", [(5, None), (20, TODAY)], True),
    ],
)
def test_age_allows_for_the_years_since(text, records, out):
    assert ruled_out(text, records) is out


@given(st.dates(date(1950, 1, 1), date(2020, 1, 1)), st.lists(st.tuples(st.floats(0, 1), st.booleans()), min_size=1))
def test_nobody_is_ruled_out_by_their_true_age(born, photos):
    def age_on(day):
        return day.year - born.year - ((day.month, day.day) < (born.month, born.day))

    days = [(born + (TODAY - born) * share, dated) for share, dated in photos]
    records = [(age_on(day), day if dated else None) for day, dated in days]
    text = f"age={age_on(TODAY)}"
    assert not ruled_out(text, records)
    assert agrees(Condition.parse(text), [Record({}, *record) for record in records], TODAY) is not False


def people(*labels):
    return [[Record(dict(zip(("sex", "group"), one.split(), strict=False)))] for one in labels]


def test_stepwise_order_puts_sex_before_group_and_keeps_the_unknown_in_place():
    clues = [Clue.stated("group=a"), Clue.stated("sex=male")]
    candidates = people("female a", "male b", "", "male a", "female b")
    assert order_by_labels(clues, candidates, TODAY).tolist() == [2, 3, 1, 0, 4]


def test_soft_order_weighs_the_confidence_against_the_gap_in_score():
    candidates = people("female", "male", "female", "female", "female")

    def first(best, label):
        return order_softly(np.array([best, 0.30, 0.29, 0.28, 0.27]), [Clue.stated(label)], candidates, TODAY)[0]

    assert [first(0.33, "sex=male:0.9"), first(0.33, "sex=male:10%"), first(0.9, "sex=male:1")] == [1, 0, 0]


def test_a_class_that_the_estimator_never_learned_is_not_held_against_anyone():
    options = ((Condition.parse("group=a"), 1.9), (Condition.parse("group=b"), 0.1))
    clue = Clue(options[0][0], options, 1.0, 0.8)
    candidates = people("male b", "male c", "male a")
    assert [clue.ratio(records, TODAY) for records in candidates] == [0.1, 1.0, 1.9]
    assert order_by_labels([clue], candidates, TODAY).tolist() == [1, 2, 0]


def test_features_lift_a_close_second_and_missing_ones_change_nothing():
    scores = np.array([0.5, 0.49, 0.1])
    assert order_by_features(scores, [np.array([0.1, 0.9, np.nan])]).tolist() == [1, 0, 2]
    assert order_by_features(scores, [np.full(3, np.nan)]).tolist() == [0, 1, 2]
