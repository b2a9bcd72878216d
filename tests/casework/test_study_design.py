import random
from collections import Counter

from hypothesis import given
from hypothesis import strategies as st

from vultus.casework import study_design as design
from vultus.casework.study_design import Enrolled


def test_the_dissertations_session_has_its_counts():
    trials = design.quality_trials(range(500), [1, 2], 974, random.Random(0))
    assert Counter(trial.stage for trial in trials) == {"tutorial": 6, "main": 974, "repeat": 21}
    shown = Counter(face for trial in trials if trial.stage == "main" for face in (trial.left_id, trial.right_id))
    assert len(shown) == 500 and max(shown.values()) <= 4


@given(st.integers(2, 12), st.integers(2, 80), st.integers(0, 999))
def test_pairs_differ_and_a_repeat_follows_its_original_with_the_sides_swapped(faces, count, seed):
    trials = design.quality_trials(range(faces), [0], count, random.Random(seed))
    main = [frozenset((trial.left_id, trial.right_id)) for trial in trials if trial.stage == "main"]
    assert len(set(main)) == len(main) == min(count, faces * (faces - 1) // 2)
    repeats = [position for position, trial in enumerate(trials) if trial.stage == "repeat"]
    assert len(repeats) == min(5, len(main))
    for position in repeats:
        assert design.Trial("main", trials[position].right_id, trials[position].left_id) in trials[:position]


@given(st.lists(st.integers(1, 4), min_size=1, max_size=10), st.integers(2, 60), st.integers(0, 999))
def test_pairs_are_half_mated_and_never_from_one_file(files, count, seed):
    owners = [subject for subject, number in enumerate([2, *files]) for _ in range(number)]
    enrolled = [Enrolled(2 * file + frame, subject, file) for file, subject in enumerate(owners) for frame in (0, 1)]
    pairs = design.draw_pairs(enrolled, count, random.Random(seed))
    assert 0 < len(pairs) == len(set(map(frozenset, pairs))) <= count
    assert all(first // 2 != second // 2 for first, second in pairs)
    assert 2 * sum(owners[first // 2] == owners[second // 2] for first, second in pairs) == len(pairs)
