"""Assessments in words, for the terminal and the report alike."""

from collections import Counter
from collections.abc import Sequence

from vultus.errors import Status
from vultus.quality.assessment import Assessment
from vultus.quality.profile import Check, Outcome, Profile
from vultus.quality.reference import MEASURES
from vultus.quality.summary import ReferenceSummary
from vultus.reports.text_table import TextTable


def result_of(photo: Assessment) -> str:
    if photo.status is not Status.OK:
        return photo.status.value
    if not photo.checks:
        return "ok"
    return {True: "pass", False: "fail", None: "incomplete"}[photo.passed]


def reading(check: Check) -> str:
    """Spell a check's value beside its limits, such as "yaw 23.1 (-10 to 10)"."""
    if check.value is None or check.measure is None:
        return "could not be measured" if check.measure else "for a person to check"
    if check.minimum is None or check.maximum is None:
        limits = f"at most {check.maximum:g}" if check.minimum is None else f"at least {check.minimum:g}"
    else:
        limits = f"{check.minimum:g} to {check.maximum:g}"
    return f"{check.measure.replace('_', ' ')} {round(check.value, 3):.3g} ({limits})"


def headline(photos: Sequence[Assessment], profile: Profile | None) -> str:
    counts = Counter(map(result_of, photos))
    parts = ", ".join(f"{count:,} {result}" for result, count in counts.most_common())
    against = f" against the {profile.name} profile" if profile else ""
    return f"{len(photos):,} {'file' if len(photos) == 1 else 'files'}{against}: {parts}."


def photos_table(photos: Sequence[Assessment]) -> TextTable:
    rows = [
        [
            photo.path,
            result_of(photo),
            *(
                "" if value is None else str(round(value))
                for value in (photo.utility, photo.yaw, photo.pitch, photo.roll)
            ),
            ", ".join(check.name for check in photo.failed) or " ".join(photo.advice),
        ]
        for photo in photos
    ]
    return TextTable("", ("File", "Result", "Utility", "Yaw", "Pitch", "Roll", "Faults"), rows)


def checks_table(photo: Assessment) -> TextTable:
    rows = [[check.title, check.outcome.value.replace("_", " "), reading(check)] for check in photo.checks]
    return TextTable("", ("Check", "Result", "Measured"), rows)


def tally_table(photos: Sequence[Assessment], profile: Profile) -> TextTable:
    counts = Counter((check.name, check.outcome) for photo in photos for check in photo.checks)
    rows = [
        [rule.title, *(f"{counts[rule.name, outcome]:,}" for outcome in Outcome), rule.source] for rule in profile.rules
    ]
    return TextTable("Checks", ("Check", "Pass", "Fail", "Not checked", "Source of the limit"), rows)


def reference_table(photos: Sequence[Assessment]) -> TextTable:
    matchers = next((list(photo.scores) for photo in photos if photo.scores), [])
    rows = [
        [
            photo.path,
            *(f"{getattr(photo.reference, measure):.2f}" for measure in (*MEASURES, "overall")),
            f"{photo.reference.grade} {photo.reference.label}",
            *(f"{photo.scores[name].score:.3f}" for name in matchers),
            {True: "match", False: "no match", None: ""}[photo.scores[matchers[0]].match],
        ]
        for photo in photos
        if photo.reference
    ]
    headers = ("File", *map(str.capitalize, MEASURES), "Overall", "Class", *matchers, "Decision")
    return TextTable("Against the reference", headers, rows)


def decisions(summary: ReferenceSummary) -> str:
    undecided = f", {summary.undecided:,} undecided" if summary.undecided else ""
    classes = ", ".join(f"{count:,} {label}" for label, count in summary.classes.items() if count)
    return (
        f"Against the reference: {summary.accepted:,} accepted, {summary.rejected:,} rejected{undecided}, "
        f"{summary.failures_to_acquire:,} failed to acquire. Classes: {classes or 'none'}."
    )


def correlations_table(summary: ReferenceSummary) -> TextTable:
    rows = [
        [measure.capitalize(), *(f"{r:.2f}".replace("nan", "–") for r in by_matcher.values())]
        for measure, by_matcher in summary.correlations.items()
    ]
    matchers = next(iter(summary.correlations.values()), {})
    return TextTable("Correlation with each matcher's scores", ("Measure", *matchers), rows)
