"""Who is who among a set of photos."""

from collections.abc import Sequence

import numpy as np

from vultus.arrays import Integers


def number_people(subjects: Sequence[str | None]) -> Integers:
    """Return a number from 0 for each photo's person; a photo without a subject is a person of its own."""
    numbers: dict[str | int, int] = {}
    return np.array([numbers.setdefault(who or row, len(numbers)) for row, who in enumerate(subjects)], np.int64)
