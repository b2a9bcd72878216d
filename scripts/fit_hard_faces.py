"""Fit what marks SFace's embedding of a child or an unclear face: python -m scripts.fit_hard_faces DATA"""

import sys
from pathlib import Path

import numpy as np
from scipy.special import logit
from sklearn.linear_model import LogisticRegression

from scripts.fit_calibration import fitting_entries
from vultus.matching.projection import unit
from vultus.models.pack import SFACE_HARD_FACES, load_pack
from vultus.training.labelled import ADULT_FROM
from vultus.workflows.acquire import Reader, acquire

# A needless second look costs only time, so a face need not be more likely a child's than not.
LEAST_PROBABILITY = 0.3
# Unclear faces have short embeddings. This share of news photos holds most of the misses.
UNCLEAR_SHARE = 0.025


def main():
    entries = list(fitting_entries(Path(sys.argv[1]), "standard"))
    read = [one for one in acquire(entries, Reader(load_pack(), "center")) if one.faces]
    embeddings = np.array([one.faces[0].embedding for one in read])
    children = np.array([one.entry.age for one in read], float) < ADULT_FROM
    model = LogisticRegression(C=10, max_iter=500).fit(unit(embeddings), children)
    news = [one.entry.subject.startswith("lfw/") for one in read]
    np.savez(
        SFACE_HARD_FACES,
        childhood=model.coef_[0].astype(np.float32),
        child_from=logit(LEAST_PROBABILITY) - model.intercept_[0],
        shortest=np.quantile(np.linalg.norm(embeddings[news], axis=1), UNCLEAR_SHARE),
    )


if __name__ == "__main__":
    main()
