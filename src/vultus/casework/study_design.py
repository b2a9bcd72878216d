"""Which pairs a study shows, and in what order.

Quality ratings follow Best-Rowden (2016), chapter 3: a tutorial that must be passed, random pairs, and
repeats that must agree. Same-or-different judgements are made first without cues and then with them.
"""

import random
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias

from vultus.errors import InputError

StudyKind: TypeAlias = Literal["quality", "pairs"]
Stage: TypeAlias = Literal["tutorial", "main", "repeat", "cued"]
Pair: TypeAlias = tuple[int, int]

# Answers run from -2 to 2: from "left is much better" to "right is much better", or from "surely different
# people" to "surely the same person".
ANSWERS = range(-2, 3)
# The better side in each tutorial pair, whose other side is a spoiled copy of the same face.
TUTORIAL = (-1, 1, 1, -1, 1, -1)
_REPEATS_A_PAIR = 21 / 974
# `train quality` judges nobody on fewer.
_LEAST_REPEATS = 5


@dataclass(frozen=True, slots=True)
class Enrolled:
    face_id: int
    subject_id: int
    source_id: int


@dataclass(frozen=True, slots=True)
class Trial:
    stage: Stage
    left_id: int
    right_id: int
    answer: int | None = None
    seconds: float | None = None


def draw_faces(enrolled: Sequence[Enrolled], count: int, chance: random.Random) -> list[int]:
    """Return up to `count` faces, no two from one file."""
    files = _one_a_file(enrolled)
    if len(files) < 2:
        raise InputError("a quality study needs at least two enrolled photos")
    return [face.face_id for face in chance.sample(files, min(count, len(files)))]


def draw_pairs(enrolled: Sequence[Enrolled], count: int, chance: random.Random) -> list[Pair]:
    """Return up to `count` different pairs, half of one person and half of two, spread over the subjects."""
    by_subject: dict[int, list[int]] = defaultdict(list)
    for face in _one_a_file(enrolled):
        by_subject[face.subject_id].append(face.face_id)
    everyone = list(by_subject.values())
    repeated = [faces for faces in everyone if len(faces) > 1]
    if not repeated or len(everyone) < 2:
        raise InputError("a same-or-different study needs two subjects, and one with two photos")
    chance.shuffle(repeated)
    mated: dict[frozenset[int], Pair] = {}
    non_mated: dict[frozenset[int], Pair] = {}
    wanted = max(count // 2, 1)
    # A small gallery has fewer pairs than were asked for, so the tries are counted.
    for turn in range(20 * wanted):
        own, other = repeated[turn % len(repeated)], chance.choice(everyone)
        first, second = chance.sample(own, 2)
        if len(mated) < wanted:
            mated.setdefault(frozenset((first, second)), (first, second))
        if len(non_mated) < wanted and other is not own:
            pair = (chance.choice(own), chance.choice(other))
            non_mated.setdefault(frozenset(pair), pair)
    half = min(len(mated), len(non_mated))
    return [*list(mated.values())[:half], *list(non_mated.values())[:half]]


def quality_trials(faces: Sequence[int], examples: Sequence[int], count: int, chance: random.Random) -> list[Trial]:
    """Return one rater's trials. Each face is shown about equally often; a repeat comes with its sides swapped."""
    count = min(count, len(faces) * (len(faces) - 1) // 2)
    pairs: dict[frozenset[int], Trial] = {}
    while len(pairs) < count:
        order = chance.sample(faces, len(faces))
        for left, right in zip(order[::2], order[1::2], strict=False):
            pairs.setdefault(frozenset((left, right)), Trial("main", left, right))
    trials = list(pairs.values())[:count]
    repeats = min(count, max(_LEAST_REPEATS, round(count * _REPEATS_A_PAIR)))
    # Repeats are scattered, so that a rater who stops early has met some, but never close to their originals.
    for first in chance.sample(trials, repeats):
        earliest = min(trials.index(first) + 10, len(trials))
        trials.insert(chance.randint(earliest, len(trials)), Trial("repeat", first.right_id, first.left_id))
    shown = (examples[step % len(examples)] for step in range(len(TUTORIAL)))
    return [*(Trial("tutorial", face, face) for face in shown), *trials]


def pair_trials(pairs: Sequence[Pair], *, cued: bool, chance: random.Random) -> list[Trial]:
    """Return every pair in a rater's own order, and then, if there are cues, every pair again."""
    stages: tuple[Stage, ...] = ("main", "cued") if cued else ("main",)
    return [Trial(stage, *pair) for stage in stages for pair in chance.sample(pairs, len(pairs))]


def passes_tutorial(step: int, answer: int) -> bool:
    return answer * TUTORIAL[step] > 0


def _one_a_file(enrolled: Sequence[Enrolled]) -> list[Enrolled]:
    """Frames of one clip are too alike to tell anything."""
    return list({face.source_id: face for face in enrolled}.values())
