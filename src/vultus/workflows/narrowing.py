"""`search --where`: the subjects whom their recorded labels rule out."""

from collections.abc import Sequence
from datetime import date

import numpy as np

from vultus.arrays import Flags
from vultus.errors import InputError
from vultus.gallery.records import State
from vultus.gallery.store import Store
from vultus.matching.conditions import Condition, listed
from vultus.matching.filters import Exclusion, ages_now, birth_dates, failing_ages, failing_labels

_FILTERS_KEPT = 16


def check_condition(store: Store, condition: Condition) -> None:
    """Refuse a column or a value that the gallery does not know, naming those that it does."""
    columns = store.label_columns()
    if condition.column == "age":
        if "age" in columns or "born" in columns or len(store.ages().ages):
            return
    elif condition.column in columns:
        condition.check_against(store.labels(condition.column).values)
        return
    known = f"it has {listed(columns)}" if columns else "it has no labels; enrol a manifest to add some"
    raise InputError(f"{store.name}: has no column {condition.column}; {known}")


def exclusion(store: Store, where: Sequence[Condition], today: date) -> Exclusion:
    """Return who fails any condition. A subject whose value is unknown fails none."""
    return Exclusion.of([_failing(store, condition, today) for condition in where])


class Exclusions:
    """One open gallery's recent filters, so that repeating one costs nothing. Threads may share it."""

    def __init__(self) -> None:
        self._recent: dict[tuple[str, date, tuple[Condition, ...]], Exclusion] = {}

    def of(self, store: Store, state: State, where: Sequence[Condition]) -> Exclusion:
        today = date.today()
        key = state.revision_hash, today, tuple(where)
        found = self._recent.get(key)
        if found is None:
            found = exclusion(store, where, today)
            self._recent = dict([*self._recent.items(), (key, found)][-_FILTERS_KEPT:])
        return found


def _failing(store: Store, condition: Condition, today: date) -> Flags:
    check_condition(store, condition)
    if condition.column != "age":
        labels = store.labels(condition.column)
        return failing_labels(condition, labels.subject_ids, labels.codes, labels.values)
    recorded = store.ages()
    subject_ids, ages, taken = recorded.subject_ids, recorded.ages, recorded.taken
    if "born" in store.label_columns():
        # A date of birth is a record of age 0.
        born = store.labels("born")
        subject_ids = np.concatenate([subject_ids, born.subject_ids])
        ages = np.concatenate([ages, np.zeros(len(born.codes))])
        taken = np.concatenate([taken, birth_dates(born.values)[born.codes]])
    return failing_ages(condition, subject_ids, *ages_now(ages, taken, today))
