"""Several matchers' scores of the same pairs, fused into one scores table."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import get_args

import numpy as np
import polars as pl

from vultus.arrays import Floats
from vultus.errors import InputError
from vultus.evaluation import fusion
from vultus.evaluation.alignment import Aligned, MatcherRows, align, read_matchers
from vultus.evaluation.fusion import Normalisation, RankRule, ScoreRule
from vultus.evaluation.rates import ErrorCurve, require_polarity
from vultus.output import NOT_IN_JSON
from vultus.tables.columns import pieces
from vultus.tables.reader import TableSource
from vultus.tables.scores import SUBJECTS, open_scores
from vultus.tables.writer import check_table_path, write_table
from vultus.workflows.evaluate import Location, matcher_names, named_sources, polarities

_LEADING = ("reference", "probe", *SUBJECTS, "mated", "score", "match", "matcher")
_ROWS_WRITTEN_AT_ONCE = 200_000


@dataclass(frozen=True, eq=False)
class Fusion:
    """`scores` is the fused table, which has no decisions. `incomplete` pairs lack some matcher's score."""

    matcher: str
    matchers: tuple[str, ...]
    pairs: int
    incomplete: int
    output: Path | None
    scores: pl.LazyFrame = field(repr=False, metadata=NOT_IN_JSON)
    roots: Sequence[Path] = field(repr=False, metadata=NOT_IN_JSON)


def fuse(
    scores: TableSource | Sequence[TableSource] | Mapping[str, TableSource],
    *,
    output: Location | None = None,
    rule: ScoreRule | RankRule = "sum",
    normalise: Normalisation = "z-norm",
    weights: Sequence[float] | None = None,
    distances: bool | Sequence[bool] = False,
) -> Fusion:
    """Fuse the matchers of one or more tables, and write the result to `output` if that is given.

    Each matcher's scores are normalised over all its pairs; the rank rules rank each probe's references.
    `weighted` weighs a score by its pair's quality in that table, times the matcher's entry in `weights`.
    """
    for option, value, allowed in (
        ("rule", rule, get_args(ScoreRule) + get_args(RankRule)),
        ("normalise", normalise, get_args(Normalisation)),
    ):
        if value not in allowed:
            raise InputError(f"{option} must be one of {', '.join(allowed)}, not {value!r}")
    if weights is not None and rule != "weighted":
        raise InputError("--weight goes with --rule weighted")
    if output is not None:
        check_table_path(output)
    sources = named_sources(scores)
    labelled = [
        (label, rows)
        for (label, source), negate in zip(sources, polarities(distances, len(sources)), strict=True)
        for rows in _checked(
            read_matchers(open_scores(source), distances=negate, with_quality=rule == "weighted"), negate
        )
    ]
    matchers = [rows for _, rows in labelled]
    if len(matchers) < 2:
        raise InputError(f"{matchers[0].table.name}: holds one matcher, and fusion needs two or more")
    names = matcher_names(
        [label for label, _ in labelled],
        [rows.matcher for rows in matchers],
        given=isinstance(scores, Mapping),
    )

    aligned = align(matchers)
    if rule in ("highest-rank", "borda"):
        fused, method = _by_rank(aligned, rule, matchers[0].table.name), str(rule)
    else:
        weighed = _weights(aligned, weights, matchers) if rule == "weighted" else None
        fused = _by_score(aligned.scores, rule, normalise, weighed)
        method = rule if normalise == "none" else f"{normalise} {rule}"
    name = f"{method} of {' + '.join(names)}"
    table = aligned.pairs.with_columns(
        score=pl.Series(fused).fill_nan(None),
        match=pl.lit(None, pl.Boolean),
        matcher=pl.lit(name, pl.Enum([name])),
    )
    leading = [column for column in _LEADING if column in table.columns]
    table = table.select(pl.selectors.by_name(*leading, *(column for column in table.columns if column not in leading)))
    if output is not None:
        write_table(table.iter_slices(_ROWS_WRITTEN_AT_ONCE), output)
    incomplete = int((np.isnan(aligned.scores).any(axis=0) & ~np.isnan(fused)).sum())
    written = None if output is None else Path(output)
    return Fusion(
        name, tuple(names), len(table), incomplete, written, table.lazy(), getattr(sources[0][1], "roots", ())
    )


def _checked(matchers: list[MatcherRows], distances: bool) -> list[MatcherRows]:
    """Refuse distances taken for scores, which would cancel the other matchers out."""
    for rows in matchers:
        scored = rows.table.frame.select("score", "mated").drop_nulls()
        curve = ErrorCurve.of(*(scored["score"].filter(scored["mated"] == truth).to_numpy() for truth in (True, False)))
        if len(curve.mated) and len(curve.non_mated):
            try:
                require_polarity(curve, distances=distances)
            except InputError as error:
                raise InputError(f"{rows.table.name}: {error}, or --distances-in for this table alone") from error
    return matchers


def _by_score(scores: Floats, rule: ScoreRule, normalise: Normalisation, weights: Floats | None) -> Floats:
    # A matcher and a piece at a time, and in place: the temporaries would outweigh the tables.
    for row in scores:
        row[:] = fusion.normalise(row, normalise)
    weights = np.broadcast_to(1.0 if weights is None else weights, scores.shape)
    return np.concatenate(
        [fusion.fuse_scores(scores[:, piece], rule, weights=weights[:, piece]) for piece in pieces(scores.shape[1])]
    )


def _by_rank(aligned: Aligned, rule: RankRule, table: str) -> Floats:
    sizes = np.unique(aligned.searches, return_counts=True)[1]
    if sizes.min() != sizes.max() or sizes.max() < 2:
        raise InputError(
            f"{table}: ranks need every probe to have met one gallery, but in column probe they met from "
            f"{sizes.min():,} to {sizes.max():,} references"
        )
    ranked = np.array([fusion.ranks(scores, searches=aligned.searches) for scores in aligned.scores])
    return fusion.fuse_ranks(ranked, rule)


def _weights(aligned: Aligned, weights: Sequence[float] | None, matchers: Sequence[MatcherRows]) -> Floats:
    if weights is not None and (
        len(weights) != len(matchers) or not any(weights) or not all(0 <= each < math.inf for each in weights)
    ):
        raise InputError(f"give --weight once for each of the {len(matchers)} matchers: 0 or more, and not all 0")
    stated = np.array(weights or [1.0] * len(matchers), np.float64)[:, None]
    shares = []
    for index, rows in enumerate(matchers):
        quality = np.empty(0) if aligned.qualities is None else aligned.qualities[index]
        known = quality[~np.isnan(quality)]
        if not len(known):
            if weights is None:
                raise InputError(
                    f"{rows.table.name}: has no column quality, reference_quality or probe_quality "
                    "to weigh by; give --weight"
                )
            return stated
        if known.min() < 0 or known.max() > 100:
            raise InputError(f"{rows.table.name}: its quality must lie from 0 to 1, or from 0 to 100")
        shares.append(np.nan_to_num(quality, nan=known.mean()) / (100 if known.max() > 1 else 1))
    return np.asarray(stated * shares)
