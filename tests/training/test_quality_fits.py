import numpy as np
import pytest
from sklearn.svm import SVR

from vultus.matching.templates import Templates
from vultus.quality.cues import CUES
from vultus.training.score_labels import best_photos, score_labels
from vultus.training.utility import Examples, fit_predictor, held_out_correlation


def templates(degrees):
    angles = np.radians(degrees)
    return Templates(np.column_stack([np.cos(angles), np.sin(angles)]), np.zeros(len(angles)))


def examples(label):
    inputs = np.random.default_rng(0).normal(size=(300, len(CUES) + 20)).astype(np.float32)
    return Examples(inputs, label(inputs), np.arange(300) // 5, np.zeros(300, bool))


def test_the_best_photo_is_the_most_central_or_of_two_the_surer():
    people, confidence = np.array([0, 1, 0, 0, 1, 2]), np.array([0.9, 0.7, 0.6, 0.9, 0.8, 0.5])
    assert best_photos(templates([0, 90, 20, 45, 100, 180]), people, confidence).tolist() == [2, 4, 5]


def test_a_label_is_the_genuine_score_in_impostor_deviations():
    # The impostor scores are 0 and -1, so their mean is -0.5 and their deviation 0.5.
    assert score_labels(templates([0]), np.array([1]), templates([90, 60, 180])) == pytest.approx([2])


@pytest.mark.parametrize("model", ["svr", "ridge"])
def test_held_out_correlation_tells_signal_from_what_is_true_of_each_person_only(model):
    assert held_out_correlation(examples(lambda inputs: inputs[:, 2] - inputs[:, 5]), model) > 0.9
    random = np.random.default_rng(1)
    looks, luck = random.normal(size=(60, len(CUES) + 20)).astype(np.float32), random.normal(size=60)
    people = np.arange(300) // 5
    assert held_out_correlation(Examples(looks[people], luck[people], people, np.zeros(300, bool)), model) < 0.3


def test_the_stored_svr_predicts_as_scikit_learn_does():
    given = examples(lambda inputs: np.sin(inputs[:, 0]))
    predictor = fit_predictor(given, "svr", "pack")
    projected = (given.inputs - predictor.mean) @ predictor.projection
    logits = 0.5 + 1.6 * (given.labels - given.labels.mean()) / given.labels.std()
    expected = SVR(gamma=1, epsilon=0.3, C=2).fit(projected, logits).predict(projected)
    assert predictor.utilities(given.inputs) == pytest.approx(100 / (1 + np.exp(-expected)), abs=0.1)
