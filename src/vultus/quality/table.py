"""Assessments as a table."""

from collections.abc import Sequence

import polars as pl

from vultus.quality.assessment import Assessment
from vultus.quality.measures import REGION_OF
from vultus.quality.ofiq import ofiq_values
from vultus.quality.profile import Outcome, Profile
from vultus.quality.reference import MEASURES


def quality_table(photos: Sequence[Assessment], profile: Profile | None) -> pl.DataFrame:
    columns = [
        pl.Series("path", [photo.path for photo in photos], pl.String),
        pl.Series("status", [photo.status.value for photo in photos], pl.String),
        *(pl.Series(name, [photo.measures.get(name) for photo in photos], pl.Float64) for name in REGION_OF),
        pl.Series("view", [photo.view for photo in photos], pl.String),
        pl.Series("time", [photo.time for photo in photos], pl.Float64),
        *(_check_columns(photos, profile) if profile else ()),
        *(_reference_columns(photos) if any(photo.reference for photo in photos) else ()),
        pl.Series("advice", [" ".join(photo.advice) or None for photo in photos], pl.String),
        pl.Series("message", [photo.message or None for photo in photos], pl.String),
    ]
    return pl.DataFrame(columns)


def ofiq_table(photos: Sequence[Assessment]) -> pl.DataFrame:
    rows = [{"Filename": photo.path, **ofiq_values(photo.measures)} for photo in photos]
    schema = {name: pl.Int64 if name.endswith(".scalar") else pl.Float64 for name in ofiq_values({})}
    return pl.DataFrame(rows, schema={"Filename": pl.String, **schema})


def _check_columns(photos: Sequence[Assessment], profile: Profile) -> list[pl.Series]:
    def outcomes(place: int) -> list[str]:
        return [(photo.checks[place].outcome if photo.checks else Outcome.NOT_CHECKED).value for photo in photos]

    return [
        pl.Series("passed", [photo.passed for photo in photos], pl.Boolean),
        pl.Series("failed", [" ".join(check.name for check in photo.failed) or None for photo in photos], pl.String),
        *(pl.Series(f"check_{rule.name}", outcomes(place)) for place, rule in enumerate(profile.rules)),
    ]


def _reference_columns(photos: Sequence[Assessment]) -> list[pl.Series]:
    def column(name: str, field: str) -> pl.Series:
        return pl.Series(name, [photo.reference and getattr(photo.reference, field) for photo in photos])

    matchers = next(list(photo.scores) for photo in photos if photo.scores)
    scores = {name: [photo.scores.get(name) for photo in photos] for name in matchers}
    return [
        *(column(name, name) for name in (*MEASURES, "overall")),
        column("class", "grade"),
        # The pack's own comes first.
        *(
            pl.Series(f"score_{name}" if place else "score", [one and one.score for one in scores[name]], pl.Float64)
            for place, name in enumerate(matchers)
        ),
        pl.Series("match", [one and one.match for one in scores[matchers[0]]], pl.Boolean),
    ]
