"""Simulated raters, who answer "which photo is better?" from a known quality."""

import numpy as np
import polars as pl

from vultus.arrays import Floats

TUTORIAL, REPEATS = 6, 21
_ANSWERS = np.array(["right_much", "right_slightly", "similar", "left_slightly", "left_much"])


def simulated_ratings(
    quality: Floats, names: list[str], *, raters: int, pairs: int, careless: int = 0, seed: int = 0
) -> pl.DataFrame:
    """Return a ratings table. Each rater has a taste, a noise and a readiness to say "similar" of their own.

    The last `careless` raters pass the tutorial and then click at random.
    """
    random = np.random.default_rng(seed)
    quality = (quality - quality.mean()) / quality.std()
    tastes = random.normal(size=(2, len(quality)))
    order, photos = np.argsort(quality), np.array(names)
    tables = []
    for rater in range(raters):
        opinion = quality + random.normal(0, 0.5, 2) @ tastes
        left = random.integers(len(quality), size=pairs)
        right = (left + random.integers(1, len(quality), pairs)) % len(quality)
        left, right = np.r_[left, right[:REPEATS]], np.r_[right, left[:REPEATS]]
        seen = opinion[left] - opinion[right] + random.normal(0, random.uniform(0.3, 0.8), len(left))
        similar = random.uniform(0.1, 0.9)
        answers = np.digitize(seen, [-2, -similar, similar, 2])
        if rater >= raters - careless:
            answers = random.integers(len(_ANSWERS), size=len(left))
        columns = {
            "rater": f"rater {rater + 1}",
            "left": photos[np.r_[order[-TUTORIAL:], left]],
            "right": photos[np.r_[order[:TUTORIAL], right]],
            "answer": ["left_much"] * TUTORIAL + _ANSWERS[answers].tolist(),
            "expected": ["left"] * TUTORIAL + [None] * len(left),
        }
        tables.append(pl.DataFrame(columns))
    return pl.concat(tables)
