import cv2
import numpy as np

from vultus.quality.occlusion import SHIPPED, OcclusionModel, network_input
from vultus.tables.entry import Entry
from vultus.workflows.acquire import Reader


def test_the_mask_is_where_the_cover_is_and_another_runtime_agrees(standard, portrait):
    aligned = Reader(standard, aligned=True).read(Entry("photo", portrait)).faces[0].aligned
    model, other = OcclusionModel(), cv2.dnn.readNetFromONNX(str(SHIPPED))
    assert not model.hidden(aligned)[30:105, 28:84].any()
    for rows in (slice(0, 62), slice(70, 112)):
        covered = aligned.copy()
        covered[rows] = 128
        truth = np.zeros((112, 112), bool)
        truth[rows] = True
        hidden = model.hidden(covered)
        assert (hidden == truth)[20:105, 28:84].mean() > 0.93
        other.setInput(network_input(covered)[None])
        assert (hidden == (cv2.resize(other.forward().reshape(14, 14), (112, 112)) > 0)).mean() > 0.999
