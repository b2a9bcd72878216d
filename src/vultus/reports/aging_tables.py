"""A longitudinal study in tables, for the terminal and the page alike."""

from collections.abc import Sequence

from vultus.evaluation.longitudinal.answers import Answer, Stratum
from vultus.evaluation.longitudinal.comparison import ModelFit
from vultus.evaluation.longitudinal.impostors import ImpostorAging
from vultus.evaluation.longitudinal.outliers import SURPRISING
from vultus.evaluation.longitudinal.resampling import Interval
from vultus.evaluation.longitudinal.study import Study
from vultus.reports.aging_text import setting, spell_years, spoken, year_span
from vultus.reports.page import number, percent
from vultus.reports.text_table import TextTable

_MARKS = {"beyond_observed": "*", "before_observed": "*"}


def _with_interval(answer: Answer) -> str:
    span = f" ({year_span(answer.interval)})" if answer.interval and answer.interval[1] else ""
    return f"{spell_years(answer.years)}{_MARKS.get(answer.status, '')}{span}"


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
                spell_years(each.trend_years),
                spell_years(each.paper_years),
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
            f"{spoken(kind.column)} {kind.level}",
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
        "Each row is model BT fitted to those people alone, with 95% intervals (too narrow "
        "for a few dozen people); 0.0 means fewer verify from the start."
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
                *(f"{percent(a)} ({percent(b)})" for a, b in zip(period.observed, period.modelled, strict=True)),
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
    gaps = sorted({cell.gap for cell in impostors.cells}, key=lambda gap: int(gap.rstrip("+").partition("–")[0]))
    grid: dict[str, dict[str, str]] = {}
    for cell in impostors.cells:
        said = f"{study.scale.mean + study.scale.deviation * cell.mean:.3g}"
        if study.thresholds and (cell.false_matches[0] >= 3 or cell.pairs >= 300):
            # Fewer than three events do not show a rate.
            rate = max(cell.false_matches[0], 3) / cell.pairs
            said += f" ({'<' * (cell.false_matches[0] < 3)}{number(100 * rate, 2)}%)"
        grid.setdefault(cell.age, {})[cell.gap] = said
    rates = f", and in brackets the share accepted at {setting(study.thresholds[0])}" if study.thresholds else ""
    return TextTable(
        "Different people, by the younger one's age and the gap between their ages",
        ["Age", *(f"Gap {gap}" for gap in gaps)],
        [[age, *(row.get(gap, "") for gap in gaps)] for age, row in grid.items()],
        f"The mean score{rates}; {impostors.pairs:,} pairs.",
    )
