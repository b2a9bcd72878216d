"""The scores table of a comparison, made a block of rows at a time."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from polars.io.plugins import register_io_source

from vultus.arrays import Flags, Floats, Integers
from vultus.progress import Progress, silent
from vultus.tables.entry import Entry
from vultus.tables.manifest import DAYS_A_YEAR
from vultus.tables.pairs import Pairs
from vultus.tables.writer import write_table
from vultus.workflows.matchers import Matcher
from vultus.workflows.probes import Piece

_BLOCK_ROWS = 250_000


@dataclass(frozen=True, slots=True, eq=False)
class Comparison:
    """The scores of `entries`, which are worked out when asked for, so that no table need fit in memory.

    The first `references` entries are compared with the rest, or with each other if there are no more;
    with `pairs`, only those. `roots` are the folders that the two sides' paths are relative to.
    """

    entries: Sequence[Entry]
    references: int
    pairs: Pairs | None
    matchers: Sequence[Matcher]
    fmr: float
    refused: tuple[Piece, ...]
    roots: tuple[Path, ...]

    def __len__(self) -> int:
        listed = None if self.pairs is None else len(self.pairs.probes)
        return count_pairs(self.references, len(self.entries), listed) * len(self.matchers)

    def __repr__(self) -> str:
        return f"Comparison({len(self):,} rows, {len(self.refused)} files refused)"

    @property
    def scores(self) -> pl.LazyFrame:
        """The table; `.collect()` brings it into memory."""

        def frames(
            columns: list[str] | None, keep: pl.Expr | None, limit: int | None, _: Any
        ) -> Iterator[pl.DataFrame]:
            for frame in self.frames():
                if limit is not None:
                    frame, limit = frame.head(limit), max(limit - frame.height, 0)
                yield (frame if keep is None else frame.filter(keep)).select(columns or pl.all())
                if limit == 0:
                    return

        return register_io_source(frames, schema=next(self.frames()).schema)

    def save(self, path: str | os.PathLike[str], *, progress: Progress = silent) -> int:
        """Write the table as CSV or Parquet, by extension, and return its rows."""
        return write_table(self.frames(progress), path)

    def frames(self, progress: Progress = silent) -> Iterator[pl.DataFrame]:
        labels = _Labels(self.entries)
        names = pl.Series("matcher", [matcher.name for matcher in self.matchers])
        done = 0
        for position, matcher in enumerate(self.matchers):
            for first, second, listed in self._blocks():
                scores = matcher.scores(first, second)
                if self.references == len(self.entries):
                    swap = labels.mated(first, second) & (labels.years(first, second) < 0)
                    first, second = np.where(swap, second, first), np.where(swap, first, second)
                name = _repeated(names).gather(np.full(len(first), position, np.uint32))
                yield self._frame(labels, matcher, name, first, second, scores, listed)
                done += len(first)
                progress("Comparing", done, len(self))

    def _blocks(self) -> Iterator[tuple[Integers, Integers, pl.DataFrame]]:
        total, within = len(self.entries), self.references == len(self.entries)
        if self.pairs is not None:
            probes = self.pairs.probes + (0 if within else self.references)
            for start in range(0, len(probes), _BLOCK_ROWS):
                rows = slice(start, start + _BLOCK_ROWS)
                yield self.pairs.references[rows], probes[rows], self.pairs.labels[rows]
            return
        step = max(1, _BLOCK_ROWS // total)
        for start in range(0, self.references - within, step):
            references = np.arange(start, min(start + step, self.references))
            lowest = references + 1 if within else np.full(len(references), self.references)
            row, probes = np.nonzero(np.arange(total) >= lowest[:, None])
            yield references[row], probes, pl.DataFrame()

    def _frame(
        self,
        labels: "_Labels",
        matcher: Matcher,
        name: pl.Series,
        first: Integers,
        second: Integers,
        scores: Floats,
        listed: pl.DataFrame,
    ) -> pl.DataFrame:
        mated = labels.mated(first, second)
        truth = _unless(mated, labels.unnamed[first] | labels.unnamed[second])
        if "mated" in listed.columns:
            truth = listed["mated"].fill_null(truth)
        scale = matcher.scale
        threshold = scale.threshold(self.fmr)
        columns = {
            "reference": labels.paths.gather(first),
            "probe": labels.paths.gather(second),
            "reference_subject": labels.subjects.gather(first),
            "probe_subject": labels.subjects.gather(second),
            "mated": truth,
            "score": _numbers(scores),
            "match": _unless(scores >= threshold, np.isnan(scores - threshold)),
            "matcher": name,
        }
        for column in (*labels.covariates, *matcher.measures):
            columns[f"reference_{column.name}"] = column.gather(first)
            columns[f"probe_{column.name}"] = column.gather(second)
        if labels.dated:
            years = labels.years(first, second)
            columns["elapsed"] = pl.Series(np.where(mated, years, np.abs(years)).round(4), nan_to_null=True)
        columns["fmr"] = _numbers(np.where(np.isnan(scores), np.nan, scale.fmr(scores)))
        columns["log10_lr"] = _numbers(np.where(np.isnan(scores), np.nan, scale.log10_lr(scores)).round(3))
        if "fold" in listed.columns:
            columns["fold"] = listed["fold"]
        return pl.DataFrame(columns)


def count_pairs(references: int, entries: int, listed: int | None) -> int:
    if listed is not None:
        return listed
    return references * (entries - references) or references * (references - 1) // 2


class _Labels:
    """What the sources say of each entry, as columns."""

    def __init__(self, entries: Sequence[Entry]) -> None:
        self.paths = _repeated(pl.Series([entry.name for entry in entries]))
        self.subjects = _repeated(pl.Series([entry.subject for entry in entries], dtype=pl.String))
        self.unnamed = self.subjects.is_null().to_numpy()
        self._subject_codes = self.subjects.to_physical().cast(pl.Int64).fill_null(-1).to_numpy()
        names = dict.fromkeys(name for entry in entries for name in entry.covariates)
        # A manifest's own `yaw` or `quality` must not be mistaken for, or hide, what was measured.
        self.covariates = [
            _repeated(
                pl.Series(
                    f"stated_{name}" if name in Matcher.MEASURES else name,
                    [entry.covariates.get(name) for entry in entries],
                    pl.String,
                )
            )
            for name in names
        ]
        self._ages = np.array([entry.age for entry in entries], float)
        self._dates = np.array([entry.taken and entry.taken.toordinal() / DAYS_A_YEAR for entry in entries], float)
        self.dated = not (np.isnan(self._ages) & np.isnan(self._dates)).all()

    def mated(self, first: Integers, second: Integers) -> Flags:
        same = self._subject_codes[first] == self._subject_codes[second]
        return np.asarray(same & ~self.unnamed[first])

    def years(self, first: Integers, second: Integers) -> Floats:
        """Return the time from each first photo to its second: by their dates, or else by the ages."""
        by_date = self._dates[second] - self._dates[first]
        return np.asarray(np.where(np.isnan(by_date), self._ages[second] - self._ages[first], by_date))


def _repeated(text: pl.Series) -> pl.Series:
    """Hold text that many rows will repeat as a number for each row."""
    return text.cast(pl.Enum(text.drop_nulls().unique(maintain_order=True)))


def _numbers(values: Floats) -> pl.Series:
    return pl.Series(values.astype(np.float32), nan_to_null=True)


def _unless(flags: Flags, unknown: Flags) -> pl.Series:
    series = pl.Series(flags)
    return series.set(pl.Series(unknown), None) if unknown.any() else series
