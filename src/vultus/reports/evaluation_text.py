"""An evaluation in words and tables, for the terminal and the report alike."""

import math
from collections.abc import Iterator, Sequence

from vultus.evaluation.assessment import Assessment, Errors
from vultus.evaluation.bootstrap import Rate
from vultus.evaluation.covariates import FEWEST_PAIRS, FEWEST_PEOPLE, Breakdown, Disparity, Matrix
from vultus.evaluation.identification import Identification
from vultus.evaluation.verification import FEWEST_ERRORS
from vultus.reports.page import number, percent
from vultus.reports.text_table import TextTable

_WIDEST_MATRIX = 12
_NOTABLE_RATIO = 1.5
_SMALL = " †"


def error_rate(value: float, count: int, total: int) -> str:
    """Spell a rate, or its bound where the errors are too few to show it."""
    if total and count < FEWEST_ERRORS and value * total < FEWEST_ERRORS:
        return f"under {percent(FEWEST_ERRORS / total)}" if total > 10 else f"{count} of {total}"
    return percent(value)


def _error(rate: Rate) -> str:
    return error_rate(rate.value, rate.count, rate.total)


def _eer(result: Assessment) -> str:
    return error_rate(result.eer, round(result.eer * result.mated), result.mated)


def _span(low: float, high: float) -> str:
    return "–" if math.isnan(low) else f"{percent(low).removesuffix('%')}–{percent(high)}"


def _bracket(low: float, high: float) -> str:
    return "" if math.isnan(low) else f" (95% interval {_span(low, high)})"


def _cells(rate: Rate, *, errors: bool = True) -> list[str]:
    value = _error(rate) if errors else percent(rate.value)
    return [
        value,
        _span(rate.low, rate.high),
        f"{rate.count:,} of {rate.total:,}" if rate.total else "no pairs",
    ]


def _one_in(rate: float) -> str:
    return f"1 in {1 / rate:,.0f}" if rate <= 0.1 else percent(rate)


def _score(threshold: float | None) -> str:
    return "–" if threshold is None else str(threshold).removesuffix(".0")


def findings(result: Assessment) -> list[str]:
    """Return the main results in plain words."""
    people = f" from {result.subjects:,} people" if result.subjects else ""
    found = [
        f"The test holds {result.mated:,} pairs of the same person and {result.non_mated:,} pairs of "
        f"different people{people}."
    ]
    if result.failures_to_acquire:
        found.append(
            f"A further {result.failures_to_acquire:,} pairs ({percent(result.fta)}) have no score, because a face "
            "could not be acquired. FMR and FNMR leave them out."
        )
    found.append(
        f"Where both kinds of error are equally likely, each is {_eer(result)}{_bracket(*result.eer_interval)}."
    )
    for point in [point for point in result.operating_points if point.supported and point.target >= 1e-4][-1:]:
        found.append(
            f"Set to accept at most {_one_in(point.target)} pairs of different people, the matcher misses "
            f"{_error(point.fnmr)} of the pairs of the same person{_bracket(point.fnmr.low, point.fnmr.high)}."
        )
    if result.decisions:
        found.append(
            f"Its own decisions accepted {result.decisions.fmr.count:,} of {result.decisions.fmr.total:,} pairs of "
            f"different people, and missed {_error(result.decisions.fnmr)} of the pairs of the same person."
        )
    if result.folds:
        folds = result.folds
        found.append(
            f"Over {len(folds.accuracies)} folds, {folds.accuracy:.2%} of the pairs are decided rightly "
            f"(standard error {folds.standard_error:.2%})."
        )
    if result.identification:
        found.append(_search_finding(result.identification))
    for breakdown in result.by.values():
        found += _level_findings(breakdown)
    useful = [
        effect for effect in result.quality.values() if effect.discard.relative_area < 0.9 and effect.pairs >= 200
    ]
    for effect in sorted(useful, key=lambda effect: effect.discard.relative_area)[:1]:
        found.append(
            f"Discarding up to a fifth of the pairs, worst {effect.column} first, cuts the misses on average to "
            f"{effect.discard.relative_area:.0%} of their starting rate."
        )
    return found


def _search_finding(searches: Identification) -> str:
    first = searches.ranks[1]
    finding = (
        f"Searching {searches.gallery:,} people puts the right one first in {percent(first.value)} of "
        f"{first.total:,} searches{_bracket(first.low, first.high)}."
    )
    for point in [point for point in searches.open_set if point.supported and point.target >= 0.01][-1:]:
        finding += (
            f" If at most {_one_in(point.target)} searches for a stranger may return anyone, "
            f"{percent(point.dir.value)} still succeed."
        )
    return finding


def _level_findings(breakdown: Breakdown) -> Iterator[str]:
    kinds = ("Misses", breakdown.fnmr_disparity), ("False matches", breakdown.fmr_disparity)
    if not any(disparity for _, disparity in kinds):
        yield f"By {breakdown.column}, fewer than two levels have enough pairs and people to be compared."
    for kind, disparity in kinds:
        if disparity and disparity.clear:
            yield (
                f"{kind} depend on {breakdown.column}: they are {_ratio(disparity)} as common for "
                f"“{disparity.worst}” as for “{disparity.best}”."
            )
        elif disparity and disparity.ratio >= _NOTABLE_RATIO:
            yield (
                f"{kind} were {_ratio(disparity)} as common for {breakdown.column} “{disparity.worst}” as for "
                f"“{disparity.best}”, but the intervals overlap: it would take more people to tell."
            )
        elif disparity:
            yield f"{kind} show no clear difference by {breakdown.column}."


def _ratio(disparity: Disparity) -> str:
    return f"{'at least ' if disparity.at_least else ''}{disparity.ratio:,.{int(disparity.ratio < 10)}f} times"


def comparison_table(results: Sequence[Assessment]) -> TextTable:
    """Return the matchers side by side."""
    supported = [{point.target: point for point in each.operating_points if point.supported} for each in results]
    targets = [target for target in supported[0] if all(target in points for points in supported)][-3:]
    columns = {
        "Matcher": [each.matcher for each in results],
        "Scores": [f"{each.mated + each.non_mated:,}" for each in results],
        "FTA": [percent(each.fta) for each in results],
        "EER": [_eer(each) for each in results],
        "95% interval": [_span(*each.eer_interval) for each in results],
    }
    for target in targets:
        columns[f"FNMR at FMR {percent(target)}"] = [_error(points[target].fnmr) for points in supported]
    if any(each.cmc for each in results):
        columns["Rank 1"] = [percent(each.cmc[0] if each.cmc else None) for each in results]
    return TextTable(
        "Matchers side by side", list(columns), list(zip(*columns.values(), strict=True)), _verdict(results)
    )


def _verdict(results: Sequence[Assessment]) -> str:
    if len({each.mated + each.non_mated + each.failures_to_acquire for each in results}) > 1:
        return "The tables hold different pairs, so a difference may lie in the test and not in the matcher."
    best, *others = sorted(results, key=lambda each: each.eer)
    if not others or best.eer == others[0].eer:
        return ""
    close = [each.matcher for each in others if each.eer_interval[0] <= best.eer_interval[1]]
    doubt = f", though its interval overlaps that of {' and of '.join(close)}" if close else ""
    return f"{best.matcher} has the lowest equal error rate{doubt}."


def verification_tables(result: Assessment) -> Iterator[TextTable]:
    rows = [
        [percent(point.target), _score(point.threshold), *_cells(point.fnmr)]
        if point.supported
        else [
            percent(point.target),
            "–",
            "not shown",
            "–",
            f"needs {round(FEWEST_ERRORS / point.target):,} non-mated",
        ]
        for point in result.operating_points
    ]
    rows.append(["Equal to FNMR (EER)", _score(result.eer_threshold), _eer(result), _span(*result.eer_interval), ""])
    summary = f"d′ {number(result.d_prime)}; area under the ROC {result.auc:.5f}"
    summary += "." if result.cllr is None else f"; Cllr {number(result.cllr)}."
    yield TextTable("Verification", ["FMR at most", "Threshold", "FNMR", "95% interval", "Misses"], rows, summary)

    def row(name: str, errors: Errors) -> list[str]:
        with_failures = [error_rate(errors.far, errors.fmr.count, errors.fmr.total), percent(errors.frr)]
        return [name, *_cells(errors.fmr), *_cells(errors.fnmr), *(with_failures if result.fta else [])]

    rules = [row(f"Threshold {_score(result.at_threshold.threshold)}", result.at_threshold)]
    rules += [row("The table’s decisions", result.decisions)] if result.decisions else []
    headers = ["Rule", "FMR", "95% interval", "False matches", "FNMR", "95% interval", "Misses"]
    note = "FAR and FRR count a failure to acquire as a rejection." if result.fta else ""
    yield TextTable("Errors of a fixed rule", headers + (["FAR", "FRR"] if result.fta else []), rules, note)


def identification_table(searches: Identification) -> TextTable:
    rows = [[f"Within rank {rank}", *_cells(rate, errors=False)] for rank, rate in searches.ranks.items()]
    rows += [
        [
            f"First, at FPIR {percent(point.target)} (threshold {_score(point.threshold)})",
            *_cells(point.dir, errors=False),
        ]
        for point in searches.open_set
        if point.supported
    ]
    note = f"{searches.gallery:,} people in the gallery; "
    note += f"mean average precision {percent(searches.mean_average_precision)}. "
    note += "Each photo searched all the others. " if searches.leave_one_out else ""
    note += (
        f"FPIR is from {searches.non_mated_searches:,} searches without a mate."
        if searches.non_mated_searches
        else "Every probe has a mate, so FPIR is from the same searches with their mates taken out."
    )
    return TextTable("Identification", ["The mate is found", "Share", "95% interval", "Searches"], rows, note)


def level_tables(result: Assessment, breakdown: Breakdown) -> Iterator[TextTable]:
    def cells(rate: Rate, judged: bool) -> list[str]:
        value, *rest = _cells(rate)
        return [value + ("" if judged or not rate.total else _SMALL), *rest]

    rows = [
        [each.name, *cells(each.fnmr, each.fnmr_judged), *cells(each.fmr, each.fmr_judged)] for each in breakdown.levels
    ]
    notes = [
        f"All levels share the threshold {_score(result.at_threshold.threshold)}, "
        f"at which FMR is {_error(result.at_threshold.fmr)} overall."
    ]
    for kind, disparity in ("FNMR", breakdown.fnmr_disparity), ("FMR", breakdown.fmr_disparity):
        notes += [f"Worst to best {kind}: {_ratio(disparity)}."] if disparity else []
    if any(cell.endswith(_SMALL) for row in rows for cell in row[1:]):
        notes.append(
            f"† Too small to judge: under {FEWEST_PAIRS} pairs or {FEWEST_PEOPLE} people, "
            "or too few pairs to show the overall FMR."
        )
    if breakdown.unlabelled:
        notes.append(f"{breakdown.unlabelled:,} pairs have no value and are left out.")
    headers = [breakdown.column, "FNMR", "95% interval", "Misses", "FMR", "95% interval", "False matches"]
    yield TextTable(f"By {breakdown.column}", headers, rows, " ".join(notes))
    names = [level.name for level in breakdown.levels]
    for kind, matrix in ("FMR", breakdown.fmr_matrix), ("FNMR", breakdown.fnmr_matrix):
        if matrix and len(names) <= _WIDEST_MATRIX and matrix.pairs.sum() > matrix.pairs.trace():
            yield _matrix_table(f"{kind} across levels of {breakdown.column}", names, matrix)


def _matrix_table(title: str, names: Sequence[str], matrix: Matrix) -> TextTable:
    def cell(rate: float, errors: int, pairs: int) -> str:
        return error_rate(rate, errors, pairs).replace("under ", "<") + (_SMALL if 0 < pairs < FEWEST_PAIRS else "")

    rows = [
        [name, *map(cell, *row)] for name, *row in zip(names, matrix.rates, matrix.errors, matrix.pairs, strict=True)
    ]
    small = ((matrix.pairs > 0) & (matrix.pairs < FEWEST_PAIRS)).any()
    return TextTable(title, ["Reference ↓ Probe →", *names], rows, f"† Under {FEWEST_PAIRS} pairs." if small else "")


def quality_table(result: Assessment) -> TextTable:
    rows = [
        [
            effect.column,
            f"{effect.pairs:,}",
            *(number(value, 2) for value in (effect.spearman, effect.pearson)),
            number(effect.discard.partial_area),
            number(effect.discard.relative_area, 2),
        ]
        for effect in result.quality.values()
    ]
    headers = ["Measure", "Mated pairs", "Spearman", "Pearson", "Partial area", "Share of starting FNMR"]
    note = (
        "A pair has the quality of its worse photo; for an angle, that is the more turned one. The area runs from "
        "an FNMR of 5% to a fifth of the pairs discarded. A share of 1 predicts nothing, and lower is better."
    )
    return TextTable("Quality and mated scores", headers, rows, note)


def all_tables(result: Assessment) -> Iterator[TextTable]:
    yield from verification_tables(result)
    if result.identification:
        yield identification_table(result.identification)
    for breakdown in result.by.values():
        yield from level_tables(result, breakdown)
    if result.quality:
        yield quality_table(result)
