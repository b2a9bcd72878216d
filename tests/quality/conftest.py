import cv2
import pytest
import skimage.data

from vultus.tables.entry import Entry
from vultus.workflows.quality import Assessor


@pytest.fixture(scope="session")
def portrait():
    """NASA's photo of Eileen Collins, cut to her head and shoulders: sharp, well lit, frontal and smiling."""
    return cv2.resize(skimage.data.astronaut()[0:250, 110:340], None, fx=1.5, fy=1.5, interpolation=cv2.INTER_LANCZOS4)


@pytest.fixture(scope="session")
def assess(standard):
    assessor = Assessor.create(standard)
    return lambda media: assessor.assess(Entry("photo", media))
