"""Simulated people, whose true error rates can be measured on as many others as a test likes."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import norm

from vultus.evaluation.rates import ErrorCurve
from vultus.matching.calibration import Calibration
from vultus.training.calibration import AllPairs, fit_calibration
from vultus.training.labelled import LabelledFaces
from vultus.training.tail import fit_tail

WIDTH = 64


def simulate(people, seed, *, infants=0.3):
    """Two photos and a sketch each. Infants share a look; light and the pencil move everyone the same way."""
    random = np.random.default_rng(seed)
    person = np.repeat(np.arange(people), 3)
    infant, sketch = (np.arange(people) < infants * people)[person], np.arange(len(person)) % 3 == 2
    embeddings = random.normal(size=(people, WIDTH))[person] + random.normal(0, 0.6, (len(person), WIDTH))
    embeddings[:, 0] += 12 * infant
    embeddings[:, 1:4] += random.normal(0, 4, (len(person), 3))
    embeddings[:, 4] += 12 * sketch
    unknown = np.full(len(person), "")
    age = np.where(infant, 1.0, 30.0)
    return LabelledFaces(embeddings, person, age, 0 * age, sketch, age < 0, unknown, unknown)


def fit(faces, base=None):
    return Calibration("test", "pack", fitted=fit_calibration(faces, np.random.default_rng(0), base=base))


def curve(calibration, faces):
    pairs = AllPairs.of(faces, calibration.templates(faces.embeddings, sketch=faces.sketch))
    return ErrorCurve.of(pairs.scores[pairs.mated], pairs.scores[pairs.non_mated])


@pytest.fixture(scope="module")
def fitted():
    return fit(simulate(500, 1))


@pytest.fixture(scope="module")
def adults():
    faces = simulate(600, 2, infants=0)
    return faces[faces.photo]


@pytest.fixture(scope="module")
def infants():
    faces = simulate(600, 3, infants=1)
    return faces[faces.photo]


def test_the_stated_rate_holds_for_infants_whom_cosine_confuses(fitted, adults, infants):
    cosine = Calibration.cosine("pack")
    assert curve(cosine, infants).fmr(curve(cosine, adults).threshold_at_fmr(1e-3)) > 0.1
    for faces in (adults, infants):
        measured = curve(fitted, faces)
        assert 1e-4 < measured.fmr(fitted.threshold(1e-3)) < 3e-3
        assert measured.fnmr(fitted.threshold(1e-3)) < 0.2


def test_infants_are_found_without_their_ages(infants):
    faces = simulate(500, 1)
    blind = fit(replace(faces, age=faces.age * np.nan))
    assert curve(blind, infants).fmr(blind.threshold(1e-3)) < 5e-3


def test_building_on_a_calibration_keeps_its_care_for_those_absent(fitted, adults, infants):
    anew, built = fit(adults[adults.people < 100]), fit(adults[adults.people < 100], fitted.fitted)
    assert curve(built, infants).fmr(built.threshold(1e-3)) < 5e-3 < curve(anew, infants).fmr(anew.threshold(1e-3))


def test_what_varies_within_a_person_is_played_down(fitted, adults):
    assert curve(fitted, adults).eer() < curve(Calibration.cosine("pack"), adults).eer() / 2


def test_sketches_are_brought_to_photos(fitted):
    faces = simulate(300, 4, infants=0)
    photos = fitted.templates(faces.embeddings[::3])
    adapted, plain = (fitted.templates(faces.embeddings[2::3], sketch=sketch) for sketch in (True, False))
    assert np.median(adapted.paired_with(photos)) > np.median(plain.paired_with(photos)) + 0.1
    assert np.mean(adapted.against(photos)[~np.eye(300, dtype=bool)] >= fitted.threshold(1e-3)) < 3e-3


def test_one_person_under_two_names_does_not_raise_the_threshold(fitted):
    faces = simulate(500, 1)
    renamed = np.where((faces.people % 5 == 0) & (np.arange(len(faces)) % 3 == 0), faces.people + 500, faces.people)
    assert fit(replace(faces, people=renamed)).threshold(1e-4) == pytest.approx(fitted.threshold(1e-4), abs=0.05)


def test_a_wide_embedding_is_narrowed():
    faces = simulate(150, 5)
    wide = replace(faces, embeddings=faces.embeddings @ np.random.default_rng(0).normal(size=(WIDTH, 600)))
    calibration = fit(wide[wide.people % 2 == 0])
    assert calibration.templates(wide.embeddings).vectors.shape[1] <= 256
    assert curve(calibration, wide[wide.people % 2 == 1]).eer() < 0.1


def test_normal_scores_give_their_known_rates_and_ratios():
    random = np.random.default_rng(0)
    mated, non_mated = random.normal(3, 1, 100_000), random.normal(0, 1, 1_000_000)
    tail = fit_tail(mated, np.ones(len(mated)), non_mated, [], people=len(mated), pairs=len(non_mated))
    for rate in (1e-2, 1e-4, 1e-8):
        assert tail.threshold(rate) == pytest.approx(norm.isf(rate), abs=0.15)
    scores = np.array([0.5, 1.5, 3.0])
    np.testing.assert_allclose(tail.likelihood(scores), (3 * scores - 4.5) / np.log(10), atol=0.15)
    assert tail.likelihood(50.0) == pytest.approx(-np.log10(tail.least_measured))


def test_no_population_is_left_far_above_the_stated_rate():
    random = np.random.default_rng(0)
    mated, usual, alike = random.normal(5, 1, 1000), random.normal(0, 1, 200_000), random.normal(1, 1, 50_000)
    tail = fit_tail(
        mated, np.ones(1000), usual, [np.array([alike, np.ones(len(alike))])], people=1000, pairs=len(usual)
    )
    assert 2e-4 < norm.sf(tail.threshold(1e-4), loc=1) < 5e-4


def test_two_much_photographed_lookalikes_do_not_set_everyones_threshold():
    random = np.random.default_rng(0)
    people = np.r_[np.arange(200), np.repeat([200, 201], 15)]
    faces = replace(simulate(len(people), 0, infants=0)[::3], people=people)
    scores = random.normal(size=(len(people), len(people)))
    scores[200:, 200:] += 3.5
    population = AllPairs(faces, scores, scores > np.inf, people[:, None] < people).weighed_impostors(faces.photo)
    mated, usual = random.normal(5, 1, 1000), random.normal(0, 1, 200_000)

    def threshold(*populations):
        return fit_tail(mated, np.ones(1000), usual, populations, people=1000, pairs=len(usual)).threshold(1e-4)

    assert threshold(population) == pytest.approx(threshold(), abs=0.05)
    assert threshold(np.array([population[0], np.ones(population.shape[1])])) > threshold() + 0.5
