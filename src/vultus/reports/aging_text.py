"""A longitudinal study in sentences, for the terminal and the page alike."""

import math
from collections.abc import Iterator
from itertools import accumulate

import polars as pl

from vultus.evaluation.longitudinal.answers import FEWEST_SUBJECTS, Answer, Threshold
from vultus.evaluation.longitudinal.histories import describe
from vultus.evaluation.longitudinal.impostors import ImpostorAging, Slope
from vultus.evaluation.longitudinal.resampling import Interval
from vultus.evaluation.longitudinal.study import Study
from vultus.reports.page import number, percent

_SOURCES = {
    "table": "from the non-mated scores",
    "calibration": "from the pack's calibration",
    "given": "as given",
}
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
    span = f" (95% interval {year_span(answer.interval)})" if answer.interval and answer.interval[1] else ""
    if answer.status == "not_reached":
        start = f"from the start ({percent(answer.share_at_start)} by the model)"
        return f"{at}, fewer than {share} of people verify {start}: 0 years{span}."
    if answer.status == "never":
        return f"{at}, {share} of people still verify for all {seen[1]:.1f} years observed, with no end{span}."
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
            cell: cell.false_matches[index] / cell.pairs for cell in impostors.cells if cell.false_matches[index] >= 10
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
            yield f"By {spoken(column)}, the share of scores that pass at {at} runs from {low} to {high}."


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
            said.append(f"{setting(each)} is a threshold of {number(each.score, 4)}, {_SOURCES[each.source]}{doubt}.")
    return said


def spoken(column: str) -> str:
    return column.replace("_", " ")


def spell_years(years: float) -> str:
    return "no end" if math.isinf(years) else f"{years:.1f}"


def year_span(interval: Interval) -> str:
    return f"{spell_years(interval[0])} to {spell_years(interval[1])}"
