import cv2
import numpy as np
import pytest

from vultus.quality.reference import MEASURES, fidelity, grade_of, image_distance
from vultus.tables.entry import Entry
from vultus.workflows.acquire import Reader


@pytest.fixture(scope="module")
def against(standard, portrait):
    reader = Reader(standard, aligned=True)
    reference = reader.read(Entry("reference", portrait)).faces[0]
    return lambda pixels: fidelity(reference, reader.read(Entry("probe", pixels)).faces[0])


def test_a_photo_is_perfect_against_itself(against, portrait):
    same = against(portrait)
    assert [getattr(same, measure) for measure in (*MEASURES, "overall")] == pytest.approx([1] * 6, abs=1e-3)
    assert (same.grade, same.label) == (5, "excellent")


def test_each_measure_follows_its_own_fault(against, portrait):
    assert against(cv2.resize(portrait, None, fx=0.5, fy=0.5)).faceness == pytest.approx(0.5, abs=0.03)
    # SSIM's terms for a picture at half the level: 2 × 0.5 / (1 + 0.25).
    dark = against(portrait // 2)
    assert (dark.luminance, dark.contrast) == pytest.approx((0.8, 0.8), abs=0.02)
    assert min(dark.pose, dark.similarity) > 0.8
    mirrored = against(portrait[:, ::-1])
    assert mirrored.pose < dark.pose
    assert mirrored.similarity < dark.similarity


def test_imed_equals_its_definition_by_a_metric_matrix():
    difference = np.pad(cv2.GaussianBlur(np.random.default_rng(0).normal(size=(14, 14)), (0, 0), 1), 5)
    places = np.indices(difference.shape).reshape(2, -1).T
    metric = np.exp(-np.square(places[:, None] - places).sum(axis=2) / 2) / (2 * np.pi)
    expected = np.sqrt(difference.ravel() @ metric @ difference.ravel())
    assert image_distance(difference, np.zeros_like(difference)) == pytest.approx(expected, rel=0.01)


def test_the_papers_classes():
    assert [grade_of(score) for score in (0, 0.39, 0.4, 0.6, 0.79, 0.8, 0.9, 1)] == [1, 1, 2, 3, 3, 4, 5, 5]
