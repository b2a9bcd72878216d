"""A scores table read once, in batches, into the arrays of each of its matchers."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from vultus.arrays import Flags, Floats, Integers
from vultus.errors import InputError
from vultus.evaluation.comparisons import Coded, Comparisons
from vultus.evaluation.levels import UNSIGNED, Covariate, LevelReader, bare, sides
from vultus.evaluation.rates import likelihood_ratio_cost
from vultus.tables.cells import Table
from vultus.tables.columns import Coder, Growing
from vultus.tables.reader import TableFile, column_name
from vultus.tables.scores import SUBJECTS, known_truth, matcher_batches, score_values, truth_columns

MOST_ROWS = 500_000_000
_SAMPLES = ("reference", "probe")
_OPTIONAL = ("matcher", "match", "fold", "log10_lr", *_SAMPLES)
_QUALITY_NAMES = re.compile(r"quality|utility|^eye_distance$|^yaw$")


@dataclass(frozen=True)
class QualityMeasure:
    """Where a measure lies in a table. One that was not `asked` for is dropped if it is not numeric."""

    name: str
    columns: Sequence[str]
    lower_is_better: bool
    asked: bool

    @classmethod
    def find(cls, table: TableFile, request: str, *, asked: bool = True) -> "QualityMeasure":
        """Read `sharpness`, or `blur:low` for a measure whose low values are the good ones."""
        name = column_name(request.removesuffix(":low"))
        table.require(*sides(table, name) or [name])
        return cls(name, sides(table, name), request.endswith(":low") or bare(name) in UNSIGNED, asked)

    def of_pairs(self, rows: Table) -> Floats:
        """Return the quality of each pair's worse photo, higher being better."""
        try:
            values = np.array([rows.numbers(column).to_numpy() for column in self.columns])
        except InputError:
            if self.asked:
                raise
            return np.full(len(rows), np.nan)
        values = np.abs(values) if bare(self.name) in UNSIGNED else values
        worse: Floats = np.fmin.reduce(-values if self.lower_is_better else values)
        return worse


def load_comparisons(
    table: TableFile, *, distances: bool = False, by: Sequence[str] = (), quality: Sequence[str] = ()
) -> list[Comparisons]:
    """Return the comparisons of each matcher in the table, in the order in which they first appear."""
    covariates = [Covariate.find(table, request) for request in by]
    usual = dict.fromkeys(bare(column) for column in table.columns if _QUALITY_NAMES.search(bare(column)))
    measures = [QualityMeasure.find(table, name, asked=False) for name in usual]
    measures += [QualityMeasure.find(table, request) for request in quality]
    columns = ["score", *truth_columns(table), *(column for column in _OPTIONAL if column in table.columns)]
    for found in covariates, measures:
        columns += [column for each in found for column in each.columns]

    matchers: dict[str, _Matcher] = defaultdict(lambda: _Matcher(table, covariates, measures))
    rows = 0
    for name, batch in matcher_batches(table, columns):
        rows += len(batch)
        if rows > MOST_ROWS:
            raise InputError(f"{table.name}: has more than {MOST_ROWS:,} rows")
        matchers[name].add(batch)
    if not matchers:
        raise InputError(f"{table.name}: has no rows of scores")
    return [matcher.finish(name, -1 if distances else 1) for name, matcher in matchers.items()]


class _Labels:
    """The reference's and the probe's column of one kind of name, where the table has them."""

    def __init__(self, table: TableFile, columns: Sequence[str]) -> None:
        self._coder = Coder(escaped=table.separator is not None)
        self._columns = columns
        self._drafts = {column: Growing(np.uint32) for column in columns if column in table.columns}

    def add(self, batch: Table) -> None:
        for column, draft in self._drafts.items():
            draft.extend(self._coder.draft(batch.frame[column]))

    def finish(self) -> Coded:
        labels, codes = self._coder.finish(*self._drafts.values())
        complete = {column: side for column, side in zip(self._drafts, codes, strict=True) if side.all()}
        return Coded(labels, *(complete.get(column) for column in self._columns))


class _Matcher:
    """One matcher's columns while they are being read."""

    def __init__(self, table: TableFile, covariates: Sequence[Covariate], measures: Sequence[QualityMeasure]) -> None:
        self._scores, self._mated, self._decisions = Growing(np.float64), Growing(np.bool_), Growing(np.int8)
        self._subjects, self._samples = _Labels(table, SUBJECTS), _Labels(table, _SAMPLES)
        self._folds = _Labels(table, ["fold"])
        self._levels = {covariate.name: LevelReader(table, covariate) for covariate in covariates}
        self._qualities = {measure.name: (measure, Growing(np.float64)) for measure in measures}
        # For non-mated, then mated pairs. Summed as they come, since the ratios are needed for nothing else.
        self._ratio_costs, self._ratios = np.zeros(2), np.zeros(2)

    def add(self, batch: Table) -> None:
        self._scores.extend(score_values(batch).to_numpy())
        truth = known_truth(batch)
        mated = truth.to_numpy()
        self._mated.extend(mated)
        for reader in self._readers():
            reader.add(batch)
        if "match" in batch.columns:
            self._decisions.extend(batch.booleans("match").cast(int).fill_null(-1).to_numpy())
        if "log10_lr" in batch.columns:
            self._add_ratios(batch.numbers("log10_lr").to_numpy(), mated)
        if self._qualities:
            mated_rows = batch.filter(truth)
            for measure, values in self._qualities.values():
                values.extend(measure.of_pairs(mated_rows))

    def _readers(self) -> Iterator[_Labels | LevelReader]:
        yield from (self._subjects, self._samples, self._folds)
        yield from self._levels.values()

    def _add_ratios(self, log10_lr: Floats, mated: Flags) -> None:
        given = ~np.isnan(log10_lr)
        for truth, signed in enumerate((-log10_lr[given & ~mated], log10_lr[given & mated])):
            self._ratio_costs[truth] += likelihood_ratio_cost(signed).sum()
            self._ratios[truth] += len(signed)

    def finish(self, name: str, sign: int) -> Comparisons:
        scores = self._scores.take()
        scores *= sign
        decisions: Integers = self._decisions.take()
        return Comparisons(
            scores,
            self._mated.take(),
            name,
            sign,
            subjects=self._subjects.finish(),
            samples=self._samples.finish(),
            decisions=decisions if decisions.max(initial=-1) >= 0 else None,
            folds=self._folds.finish().reference,
            cllr=float(np.mean(self._ratio_costs / self._ratios)) if self._ratios.all() else None,
            levels={name: reader.finish() for name, reader in self._levels.items()},
            qualities={name: values.take() for name, (_, values) in self._qualities.items()},
        )
