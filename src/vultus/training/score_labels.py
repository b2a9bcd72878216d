"""Quality labels from scores (Best-Rowden, 2016, section 3.3.2)."""

import numpy as np

from vultus.arrays import Floats, Integers
from vultus.matching.templates import Templates

_BLOCK = 1024


def best_photos(templates: Templates, people: Integers, confidence: Floats) -> Integers:
    """Return, for each person 0, 1, ..., the row of the photo that matches their others best.

    Of two photos neither does, and the detector's `confidence` decides.
    """
    best = []
    for rows in np.split(np.argsort(people, kind="stable"), np.bincount(people).cumsum()[:-1]):
        scores = templates[rows].against(templates[rows])
        merit = scores.sum(axis=1) - scores.diagonal() if len(rows) > 2 else confidence[rows]
        best.append(rows[merit.argmax()])
    return np.array(best)


def score_labels(probes: Templates, people: Integers, gallery: Templates) -> Floats:
    """Return by how many standard deviations each probe's genuine score lies above its impostor scores.

    `gallery` has one template for each person, and `people` gives each probe's row in it.
    """
    labels = np.empty(len(probes))
    for start in range(0, len(probes), _BLOCK):
        block = slice(start, start + _BLOCK)
        scores = probes[block].against(gallery)
        own = people[block, None] == np.arange(len(gallery))
        impostors = scores[~own].reshape(len(scores), -1)
        labels[block] = (scores[own] - impostors.mean(axis=1)) / (impostors.std(axis=1) + 1e-9)
    return labels
