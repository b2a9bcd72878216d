"""A longitudinal study in words and rows, for the terminal and the page alike."""

import math
from collections.abc import Iterator, Sequence
from itertools import accumulate

import polars as pl

from vultus.evaluation.longitudinal.answers import FEWEST_SUBJECTS, Answer, Stratum, Threshold
from vultus.evaluation.longitudinal.comparison import ModelFit
from vultus.evaluation.longitudinal.histories import describe
from vultus.evaluation.longitudinal.impostors import ImpostorAging, Slope
from vultus.evaluation.longitudinal.outliers import SURPRISING
from vultus.evaluation.longitudinal.resampling import Interval
from vultus.evaluation.longitudinal.study import Study
from vultus.reports.page import number, percent
from vultus.reports.text_table import TextTable

_SOURCES = {
    "table": "from the non-mated scores",
    "calibration": "from the pack's calibration",
    "given": "as given",
}
_MARKS = {"beyond_observed": "*", "before_observed": "*"}
_CHILD = 13


def setting(at: Answer | Threshold) -> str:
    score = at.threshold if isinstance(at, Answer) else at.score
    return f"threshold {number(score, 4)}" if at.fmr is None else f"FMR {percent(at.fmr)}"


def headlines(study: Study) -> list[str]:
    """Return the answer for each threshold and share, but say only once that a threshold is out of reach."""
    said: dict[tuple[str, float], str] = {}
    for answer in study.answers:
        key = (setting(answer), answer.share if answer.years else 0)
        said.setdefault(key, _headline(answer, study.years_observed))
    return list(said.values())


def _headline(answer: Answer, seen: Interval) -> str:
    at, share = f"At {setting(answer)}", percent(answer.share)
    span = f" (95% interval {_span(answer.interval)})" if answer.interval and answer.interval[1] else ""
    if answer.status == "not_reached":
        start = f"from the start ({percent(answer.share_at_start)} by the model)"
        return f"{at}, fewer than {share} of people verify {start}: 0 years{span}."
    if answer.status == "never":
        return (
            f"{at}, {share} of people still verify for all {seen[1]:.1f} years observed, with no end{span}."
        )
    said = f"{at}, {share} of people still verify after {answer.years:.1f} years{span}"
    if answer.status == "beyond_observed":
        return f"{said}: an extrapolation, beyond the {seen[1]:.1f} years observed."
    if answer.status == "before_observed":
        return f"{said}: an extrapolation, as the shortest gap observed is {seen[0]:.1f} years."
    return f"{said}."


def findings(study: Study) -> list[str]:
    """Return what else an issuer should know before acting on the answer."""
    intercept, slope = study.trend.fixed[0] * study.scale.deviation
    said = [
        *study.notes,
        f"The mean genuine score starts at {number(study.scale.mean + intercept)} and "
        f"{'falls' if slope < 0 else 'rises'} by {number(abs(slope), 2)} a year.",
        *_children(study),
        *_bend(study),
        *_misfit(study),
        *_contrasts(study),
    ]
    if study.impostors:
        said += [
            _impostor_finding(study.impostors, study.scale.deviation),
            *_look_alikes(study, study.impostors),
        ]
    return said


def _children(study: Study) -> Iterator[str]:
    if "reference_age" in study.genuine.columns:
        young = study.genuine.filter(pl.col("reference_age") < _CHILD)["subject"].n_unique()
        if young > study.subjects / 20:
            yield (
                f"{young:,} of the {study.subjects:,} people were under {_CHILD} in their reference photo, "
                "and children's faces change fastest. For adults alone, give --min-age 18."
            )


def _bend(study: Study) -> Iterator[str]:
    fit = study.models.get("PW")
    if fit and fit.likelihood_ratio and fit.likelihood_ratio.p_value < 0.01:
        slopes = list(accumulate(list(fit.fixed.values())[1:]))
        knot = list(fit.fixed)[-1].rpartition("_")[2]
        first, last = (number(study.scale.deviation * slope, 2) for slope in (slopes[0], slopes[-1]))
        yield (
            f"The trend is not straight, so the years are rough: the change a year is {first} at first "
            f"and {last} after year {knot} (model PW)."
        )


def _look_alikes(study: Study, impostors: ImpostorAging) -> Iterator[str]:
    """Name the ages with the highest FMR, if it rests on ten false matches and is thrice the overall rate."""
    for index, threshold in enumerate(study.thresholds):
        overall = sum(cell.false_matches[index] for cell in impostors.cells) / impostors.pairs
        rates = {
            cell: cell.false_matches[index] / cell.pairs
            for cell in impostors.cells
            if cell.false_matches[index] >= 10
        }
        if rates and rates[worst := max(rates, key=rates.__getitem__)] >= 3 * overall:
            yield (
                f"At {setting(threshold)}, {percent(rates[worst])} of pairs of different people aged "
                f"{worst.age} and {worst.gap} years apart are accepted, against {percent(overall)} overall."
            )
            return


def _misfit(study: Study) -> Iterator[str]:
    """Warn where model BT misses the counted failures by more than chance would."""
    for index, threshold in enumerate(study.thresholds):
        for period in study.periods:
            counted, modelled = 1 - period.observed[index], 1 - period.modelled[index]
            # A person's scores go together, so chance is judged by the number of people.
            chance = 3 * math.sqrt(max(counted * (1 - counted), modelled * (1 - modelled)) / period.subjects)
            if abs(counted - modelled) > max(chance, min(counted, modelled) / 2):
                yield (
                    f"Model BT is too {'hopeful' if counted > modelled else 'gloomy'}: after {period.years} "
                    f"years at {setting(threshold)} it has {percent(modelled)} failing, and "
                    f"{percent(counted)} did. Weigh its years against the counted shares."
                )
                return


def _contrasts(study: Study) -> Iterator[str]:
    """Name the kinds of people with the lowest and highest counted share, if 5 points or more apart."""
    for column in dict.fromkeys(stratum.column for stratum in study.strata if study.thresholds):
        kinds = [kind for kind in study.strata if kind.column == column and kind.subjects >= FEWEST_SUBJECTS]
        kinds.sort(key=lambda kind: kind.passing[0])
        if kinds and kinds[-1].passing[0] - kinds[0].passing[0] >= 0.05:
            low, high = (f"{percent(kind.passing[0])} for {kind.level}" for kind in (kinds[0], kinds[-1]))
            at = setting(study.thresholds[0])
            yield f"By {_spoken(column)}, the share of scores that pass at {at} runs from {low} to {high}."


def _impostor_finding(impostors: ImpostorAging, deviation: float) -> str:
    def change(slope: Slope) -> str:
        if slope.interval and slope.interval[0] <= 0 <= slope.interval[1]:
            return "shows no clear change with"
        per_decade = 10 * deviation * slope.estimate
        ends = sorted(10 * abs(deviation * end) for end in slope.interval or ())
        span = f" (95% interval {number(ends[0], 2)} to {number(ends[1], 2)})" if ends else ""
        way = "falls" if per_decade < 0 else "rises"
        return f"{way} by {number(abs(per_decade), 2)}{span} for each 10 years of"

    names = {"younger_age": "the younger person's age", "age_gap": "the gap between their ages"}
    changes = (f"{change(slope)} {names[name]}" for name, slope in impostors.slopes.items())
    return f"The mean score of two different people {', and '.join(changes)}."


def provenance(study: Study) -> list[str]:
    """Return what went in, what was left out, and where the thresholds came from."""
    shortest, longest = study.years_observed
    said = [
        f"{study.scores:,} genuine scores of {study.subjects:,} people, "
        f"{shortest:.1f} to {longest:.1f} years after each one's youngest photo.",
        f"Left out: {describe(study.left_out) or 'no rows'}.",
    ]
    for each in study.thresholds:
        if each.fmr is not None:
            doubt = " (extrapolated)" if each.extrapolated else ""
            said.append(
                f"{setting(each)} is a threshold of {number(each.score, 4)}, {_SOURCES[each.source]}{doubt}."
            )
    return said


def _spoken(column: str) -> str:
    return column.replace("_", " ")


def _years(years: float) -> str:
    return "no end" if math.isinf(years) else f"{years:.1f}"


def _span(interval: Interval) -> str:
    return f"{_years(interval[0])} to {_years(interval[1])}"


def _with_interval(answer: Answer) -> str:
    span = f" ({_span(answer.interval)})" if answer.interval and answer.interval[1] else ""
    return f"{_years(answer.years)}{_MARKS.get(answer.status, '')}{span}"


def _p_value(p: float) -> str:
    return "<0.0001" if p < 1e-4 else number(p, 2)


def answer_rows(study: Study) -> TextTable:
    return TextTable(
        "Years until fewer than a share of people verify",
        ["Setting", "Share", "Years (95% interval)", "Trends only", "Dissertation's band"],
        [
            [
                setting(each),
                percent(each.share),
                _with_interval(each),
                _years(each.trend_years),
                _years(each.paper_years),
            ]
            for each in study.answers
            if each.trend_years
        ],
        "Plan by the first figure, which is about a person's next comparison. The last two are about "
        "people's trends and ignore the scatter from photo to photo." + _extrapolation_note(study.answers),
    )


def _extrapolation_note(answers: Sequence[Answer]) -> str:
    return " * Outside the years observed." if any(answer.status in _MARKS for answer in answers) else ""


def stratum_rows(study: Study, index: int) -> TextTable:
    """Return each kind of person's answers at one threshold."""
    threshold = study.thresholds[index]

    def at_threshold(answers: Sequence[Answer]) -> list[Answer]:
        each = len(answers) // len(study.thresholds)
        return list(answers[index * each : (index + 1) * each])

    shares = [answer.share for answer in at_threshold(study.answers)]

    def row(kind: Stratum) -> list[str]:
        years = [_with_interval(answer) for answer in at_threshold(kind.answers)] or ["–"] * len(shares)
        counts = [f"{kind.subjects:,}", f"{kind.years_observed[1]:.1f}", percent(kind.passing[index])]
        return [
            f"{_spoken(kind.column)} {kind.level}",
            *counts,
            *years,
            kind.problem or "singular" * kind.singular,
        ]

    return TextTable(
        f"Years for each kind of person, at {setting(threshold)}",
        [
            "Who",
            "People",
            "Years seen",
            "Scores that pass",
            *(f"Years for {percent(share)}" for share in shares),
            "Fit",
        ],
        [row(kind) for kind in study.strata] if shares else [],
        "Each row is model BT fitted to those people alone, with 95% intervals; "
        "0.0 means fewer verify from the start."
        + _extrapolation_note([answer for kind in study.strata for answer in at_threshold(kind.answers)]),
    )


def period_rows(study: Study) -> TextTable:
    return TextTable(
        "Share of genuine scores that pass, by years since the reference",
        ["Years", "Scores", "People", *(f"At {setting(each)}: counted (model)" for each in study.thresholds)],
        [
            [
                period.years,
                f"{period.scores:,}",
                f"{period.subjects:,}",
                *(
                    f"{percent(a)} ({percent(b)})"
                    for a, b in zip(period.observed, period.modelled, strict=True)
                ),
            ]
            for period in (study.periods if study.thresholds else ())
        ],
    )


def model_rows(study: Study) -> TextTable:
    def row(name: str, fit: ModelFit) -> list[str]:
        test = fit.likelihood_ratio
        flags = [
            *["not converged"] * (not fit.converged),
            *["singular"] * fit.singular,
            *[f"{fit.left_out:,} rows left out"] * bool(fit.left_out),
        ]
        return [
            name,
            str(fit.parameters),
            *(f"{value:,.1f}" for value in (fit.deviance, fit.aic, fit.bic)),
            percent(fit.intraclass_correlation),
            f"{fit.pseudo_r2['residual']:.1%}" if fit.pseudo_r2 else "",
            f"{test.against}: {_p_value(test.p_value)}" if test else "",
            ", ".join(flags),
        ]

    skipped: dict[str, list[str]] = {}
    for name, cause in study.skipped.items():
        skipped.setdefault(cause, []).append(name)
    uneven = len({fit.left_out for fit in study.models.values()}) > 1
    return TextTable(
        "Models",
        ["Model", "Parameters", "Deviance", "AIC", "BIC", "ICC", "Pseudo-R²", "Test against: p", "Fit"],
        [row(name, fit) for name, fit in study.models.items()],
        "Lower AIC and BIC are better"
        + (", but only between models of the same rows." if uneven else ".")
        + "".join(f" Not fitted: {', '.join(names)} ({cause})." for cause, names in skipped.items()),
    )


def coefficient_rows(name: str, fit: ModelFit) -> TextTable:
    resampled = fit.bootstrap

    def row(term: str, value: float, error: float | None, interval: Interval | None) -> list[str]:
        ends = [f"{interval[0]:.4g} to {interval[1]:.4g}"] if interval else []
        return [term, f"{value:.4g}", "" if error is None else f"{error:.3g}", *ends]

    cells = [
        row(term, value, fit.standard_errors[term], resampled.fixed[term] if resampled else None)
        for term, value in fit.fixed.items()
    ]
    for a, one in enumerate(fit.random_terms):
        for b, other in enumerate(fit.random_terms[: a + 1]):
            term = f"variance of {one}" if a == b else f"covariance of {other}, {one}"
            cells.append(
                row(
                    term,
                    fit.random_covariance[a][b],
                    None,
                    resampled.random_covariance[a][b] if resampled else None,
                )
            )
    cells.append(
        row(
            "residual variance",
            fit.residual_variance,
            None,
            resampled.residual_variance if resampled else None,
        )
    )
    return TextTable(
        f"Model {name}: {fit.formula}",
        [
            "Term",
            "Estimate",
            "Standard error",
            *([f"95% of {resampled.samples:,} samples"] if resampled else []),
        ],
        cells,
    )


def outlier_rows(study: Study, most: int) -> TextTable:
    named = any(outlier.worst_probe for outlier in study.outliers)
    return TextTable(
        "People with outlying trends",
        ["Subject", "Scores", "Side", "Start", "Change a year", "p", *["Reference", "Worst photo"] * named],
        [
            [
                each.subject,
                str(each.scores),
                each.direction,
                number(study.scale.mean + study.scale.deviation * each.intercept),
                number(study.scale.deviation * each.slope, 2),
                _p_value(each.p_value),
                *[each.reference or "", each.worst_probe or ""] * named,
            ]
            for each in study.outliers[:most]
        ],
        f"{len(study.outliers):,} of {study.subjects:,} people lie outside the 99% region, where chance "
        f"alone would put {number(SURPRISING * study.subjects, 2)}. Check low ones for a wrong label or "
        "a bad reference photo, and high ones for copies of one photo."
        + (" The JSON output lists them all." if len(study.outliers) > most else ""),
    )


def impostor_rows(study: Study, impostors: ImpostorAging) -> TextTable:
    """Return the younger age against the age gap: mean scores, with the FMR at the first threshold."""
    gaps = sorted(
        {cell.gap for cell in impostors.cells}, key=lambda gap: int(gap.rstrip("+").partition("–")[0])
    )
    grid: dict[str, dict[str, str]] = {}
    for cell in impostors.cells:
        said = f"{study.scale.mean + study.scale.deviation * cell.mean:.3g}"
        if study.thresholds and (cell.false_matches[0] >= 3 or cell.pairs >= 300):
            # Fewer than three events do not show a rate.
            rate = max(cell.false_matches[0], 3) / cell.pairs
            said += f" ({'<' * (cell.false_matches[0] < 3)}{number(100 * rate, 2)}%)"
        grid.setdefault(cell.age, {})[cell.gap] = said
    rates = (
        f", and in brackets the share accepted at {setting(study.thresholds[0])}" if study.thresholds else ""
    )
    return TextTable(
        "Different people, by the younger one's age and the gap between their ages",
        ["Age", *(f"Gap {gap}" for gap in gaps)],
        [[age, *(row.get(gap, "") for gap in gaps)] for age, row in grid.items()],
        f"The mean score{rates}; {impostors.pairs:,} pairs.",
    )
