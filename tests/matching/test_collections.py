"""The stated error rates, on made-up people whose faces vary as a test says."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from vultus.matching.calibration import load_calibration
from vultus.matching.collections import Collection, Enrolled, Rule, score_subjects
from vultus.matching.consistency import outsiders
from vultus.matching.pooling import Sightings
from vultus.matching.strength import fmr_for, fpir_of, one_in
from vultus.workflows.acquire import Reader, acquire
from vultus.workflows.sources import read_source


@pytest.fixture(scope="module")
def calibration(standard):
    return load_calibration(standard)


@pytest.fixture(scope="module")
def faces(orl, standard):
    return [[one.faces[0] for one in acquire(read_source(photos[:4]), Reader(standard))] for photos in orl.values()]


def enrolled(people, calibration):
    seen = Sightings.of([face for person in people for face in person])
    return Enrolled(seen, seen.templates(calibration), np.cumsum([0, *map(len, people[:-1])]))


@given(st.floats(1e-6, 0.5), st.integers(1, 10**8))
def test_a_search_rate_and_its_comparison_rate_are_inverses(fpir, subjects):
    assert fpir_of(np.array(fmr_for(fpir, subjects)), subjects) == pytest.approx(fpir)


def test_rates_in_words():
    assert [one_in(rate) for rate in (0.9, 2e-4, 4e-6, 0)] == [
        "over 1 in 2",
        "1 in 5,000",
        "1 in 250,000",
        "fewer than 1 in a million",
    ]


@given(st.permutations(range(3)), st.sampled_from(["pooled", "max", "sum", "weighted", "borda"]))
def test_the_order_of_files_does_not_matter(faces, calibration, order, fusion):
    gallery = enrolled([person[3:] for person in faces], calibration)
    scores = [
        score_subjects(Collection.of([[faces[0][at]] for at in places]), gallery, calibration, Rule(fusion))
        for places in (range(3), order)
    ]
    assert scores[0] == pytest.approx(scores[1], abs=1e-4)


def test_more_photos_raise_mates_scores_but_not_strangers_rates(faces, calibration):
    def table(photos):
        gallery = enrolled([person[:photos] for person in faces], calibration)
        probes = [Collection.of([[face] for face in person[2 : 2 + photos]]) for person in faces]
        return np.array([score_subjects(probe, gallery, calibration, Rule()) for probe in probes])

    single, pooled = table(1), table(2)
    strangers = ~np.eye(len(faces), dtype=bool)
    assert pooled.diagonal().mean() > single.diagonal().mean()
    assert np.quantile(pooled[strangers], 0.95) <= np.quantile(single[strangers], 0.95) + 0.01


def test_a_crowd_is_not_chained_into_one_person(faces, calibration):
    crowd = Sightings.of([person[0] for person in faces]).templates(calibration)
    assert outsiders(crowd, np.ones(len(crowd), bool), calibration).mean() > 0.7
    for person in faces:
        assert not outsiders(Sightings.of(person).templates(calibration), np.ones(4, bool), calibration).any()
