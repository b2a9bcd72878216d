"""From any matcher's scores to error rates, curves and a report."""

import math
import os
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from vultus.arrays import Pixels
from vultus.errors import InputError, Refused
from vultus.evaluation.assessment import Assessment, Plan, assess
from vultus.evaluation.loading import load_comparisons
from vultus.output import NOT_IN_JSON
from vultus.progress import Progress, silent
from vultus.tables.foreign_scores import with_impostors, with_true_pairs
from vultus.tables.reader import TableFile, TableSource
from vultus.tables.scores import open_scores

_MOST_BOOTSTRAP_SAMPLES = 10_000
_MOST_FMRS = 50
_THUMBNAIL_PIXELS = 200

Location = str | os.PathLike[str]


@dataclass(frozen=True, eq=False)
class Evaluation:
    """An `Assessment` for each matcher, by position in `matchers` or as `evaluation[name]`.

    Where there is one matcher, it is `only`, and its main figures are repeated here.
    """

    matchers: tuple[Assessment, ...]
    # For each matcher, the folders in which its photos are sought.
    photo_folders: tuple[tuple[Path, ...], ...] = field(repr=False, metadata=NOT_IN_JSON)

    def __getitem__(self, matcher: str) -> Assessment:
        return {each.matcher: each for each in self.matchers}[matcher]

    @property
    def only(self) -> Assessment:
        if len(self.matchers) > 1:
            names = ", ".join(repr(each.matcher) for each in self.matchers)
            raise InputError(f"there are several matchers: choose one of {names} with evaluation[name]")
        return self.matchers[0]

    @property
    def mated(self) -> int:
        return self.only.mated

    @property
    def non_mated(self) -> int:
        return self.only.non_mated

    @property
    def eer(self) -> float:
        return self.only.eer

    @property
    def fnmr_at_fmr(self) -> dict[str, float]:
        return self.only.fnmr_at_fmr

    @property
    def cmc(self) -> tuple[float, ...] | None:
        return self.only.cmc

    def save(self, target: Location, *, faces: bool = True) -> None:
        """Write the report: one HTML page, with the photos of the worst errors unless `faces` is false."""
        from vultus.reports.evaluation import evaluation_page
        from vultus.reports.page import save_page

        save_page(evaluation_page(self.matchers, self._photo if faces else lambda *_: None), target)

    def _photo(self, matcher: int, name: str, probe: bool) -> Pixels | None:
        # Of two sources, the second holds the probes; the same name may occur in both.
        folders = self.photo_folders[matcher]
        for folder in folders[1::-1] + folders[2:] if probe else folders:
            path = folder / name.replace("\\", "/")
            if os.path.isfile(path):  # noqa: PTH113 - Path.is_file raises for a name that is too long
                from vultus.media.photo import read_photo

                try:
                    return read_photo(path, name, enough=_THUMBNAIL_PIXELS).pixels
                except Refused:
                    return None
        return None


def evaluate(
    scores: TableSource | Sequence[TableSource] | Mapping[str, TableSource],
    *,
    by: str | Sequence[str] = (),
    fmr: float | Sequence[float] = (),
    threshold: float | None = None,
    quality: str | Sequence[str] = (),
    distances: bool | Sequence[bool] = False,
    cmc: bool = False,
    leave_one_out: bool = False,
    impostors: Location | None = None,
    histogram: bool = False,
    true_pairs: Location | None = None,
    photos: Location | Sequence[Location] = (),
    bootstrap: int = 1000,
    seed: int = 0,
    progress: Progress = silent,
) -> Evaluation:
    """Measure each matcher in one scores table, a list of them, or a mapping of names to them.

    `by` names covariates, whose levels share `threshold`, or else the threshold of the first `fmr`.
    `quality` names further quality columns. `distances`, for all tables or for each, says that lower is more
    alike. `cmc` refuses a table that gives no CMC, and `leave_one_out` makes one from all pairs of one source.
    `impostors`, `histogram` and `true_pairs` are for pyeer's files. `photos` are the folders in which the
    report finds the references and the probes. `bootstrap` is the number of samples behind each interval.
    """
    plan = Plan(np.ravel(fmr).astype(float).tolist(), threshold, cmc, leave_one_out, bootstrap, seed)
    _check(plan)
    sources = named_sources(scores)
    if (impostors or true_pairs) and len(sources) > 1:
        raise InputError("--impostors and --true-pairs go with one file of scores")
    if histogram and not impostors:
        raise InputError("--histogram describes the file given with --impostors")

    assessments, labels, folders = [], [], []
    for done, ((label, source), negate) in enumerate(zip(sources, polarities(distances, len(sources)), strict=True)):
        progress("Evaluating", done, len(sources))
        table = _open(source, impostors, histogram, true_pairs)
        for assessment in _assess_table(table, plan, negate, _listed(by), _listed(quality)):
            assessments.append(assessment)
            labels.append(label)
            folders.append(_photo_folders(photos, source, table))
    progress("Evaluating", len(sources), len(sources))
    names = matcher_names(labels, [each.matcher for each in assessments], given=isinstance(scores, Mapping))
    named = (replace(each, matcher=name) for each, name in zip(assessments, names, strict=True))
    return Evaluation(tuple(named), tuple(folders))


def named_sources(scores: TableSource) -> list[tuple[str, TableSource]]:
    """Return one or several tables, each with a short name."""
    if isinstance(scores, Mapping):
        sources = [(str(name), source) for name, source in scores.items()]
    else:
        listed = scores if isinstance(scores, list | tuple) else [scores]
        sources = [(Path(each).stem if isinstance(each, str | os.PathLike) else "scores", each) for each in listed]
    if not sources:
        raise InputError("give at least one table of scores")
    return sources


def polarities(distances: bool | Sequence[bool], tables: int) -> list[bool]:
    if isinstance(distances, bool):
        return [distances] * tables
    if len(distances) != tables:
        raise InputError(f"distances has {len(distances)} values for {tables} tables")
    return list(distances)


def matcher_names(tables: Sequence[str], matchers: Sequence[str], *, given: bool) -> list[str]:
    """Name each matcher as its table does, or after its table where that is needed or was asked for."""
    names = [
        matcher if matcher and matchers.count(matcher) == 1 and not given
        else f"{table}: {matcher}" if matcher and tables.count(table) > 1
        else table
        for table, matcher in zip(tables, matchers, strict=True)
    ]  # fmt: skip
    uses = Counter(names)
    return [
        name if uses[name] == 1 else f"{name} ({names[: index + 1].count(name)})" for index, name in enumerate(names)
    ]


def _listed(names: str | Sequence[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(names)


def _check(plan: Plan) -> None:
    if len(plan.fmr) > _MOST_FMRS or not all(0 < rate < 1 for rate in plan.fmr):
        raise InputError(f"--fmr takes up to {_MOST_FMRS} fractions between 0 and 1, such as 0.001")
    if plan.threshold is not None and not math.isfinite(plan.threshold):
        raise InputError("--threshold must be a finite number")
    if not 0 <= plan.bootstrap <= _MOST_BOOTSTRAP_SAMPLES or plan.seed < 0:
        raise InputError(f"--bootstrap takes 0 to {_MOST_BOOTSTRAP_SAMPLES:,} samples, and --seed a number from 0")


def _open(source: TableSource, impostors: Location | None, histogram: bool, true_pairs: Location | None) -> TableFile:
    if impostors:
        if not isinstance(source, str | os.PathLike):
            raise InputError("impostors goes with a file of genuine scores")
        return with_impostors(Path(source), Path(impostors), histogram=histogram)
    table = open_scores(source)
    return with_true_pairs(table, Path(true_pairs)) if true_pairs else table


def _assess_table(
    table: TableFile, plan: Plan, distances: bool, by: Sequence[str], quality: Sequence[str]
) -> Iterator[Assessment]:
    matchers = load_comparisons(table, distances=distances, by=by, quality=quality)
    for pairs in matchers:
        try:
            yield assess(pairs, plan)
        except InputError as error:
            which = f", matcher {pairs.name}" if len(matchers) > 1 else ""
            raise InputError(f"{table.name}{which}: {error}") from error


def _photo_folders(photos: Location | Sequence[Location], source: TableSource, table: TableFile) -> tuple[Path, ...]:
    """Return the references' folder, the probes' folder, and any others to try."""
    given = [photos] if isinstance(photos, str | os.PathLike) else list(photos)
    for folder in given:
        if not Path(folder).is_dir():
            raise InputError(f"{folder}: is not a folder of photos")
    roots = [Path(root).absolute() for root in given or getattr(source, "roots", None) or [table.folder or "."]]
    return (roots[0], *(roots[1:] or roots), Path.cwd())
