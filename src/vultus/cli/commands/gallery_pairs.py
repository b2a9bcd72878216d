"""vultus gallery dedupe | rates"""

import math
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from vultus.cli.app import (
    CalibrationOption,
    CaseOption,
    GalleryArgument,
    JsonOption,
    PackOption,
    SchedulerOption,
    gallery_app,
)
from vultus.cli.present import progress_bars, say, show, show_json, show_table

if TYPE_CHECKING:
    from vultus.workflows.gallery_dedupe import Dedupe

_TABLE_ROWS = 40


def _figure(value: float, form: str) -> str | None:
    return None if math.isnan(value) else format(value, form)


@gallery_app.command()
def dedupe(
    gallery: GalleryArgument,
    fmr: Annotated[float, typer.Option(metavar="RATE", help="List only pairs that match at this rate.")] = 1e-4,
    top: Annotated[int, typer.Option(metavar="N", help="Keep at most this many of each kind.")] = 5000,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help="Write the pairs as CSV or Parquet.")
    ] = None,
    pack: PackOption = None,
    calibration: CalibrationOption = None,
    scheduler: SchedulerOption = None,
    case: CaseOption = None,
    as_json: JsonOption = False,
) -> None:
    """Find one person under two names, and two people under one. Nothing is changed."""
    from vultus.workflows.gallery_dedupe import find_duplicates
    from vultus.workflows.session import Session

    if output:
        from vultus.tables.writer import check_table_path

        check_table_path(output)
    with closing(Session(gallery, pack, calibration)) as session, progress_bars() as progress:
        found = find_duplicates(session.bound(), fmr=fmr, top=top, scheduler=scheduler, case=case, progress=progress)
    if output:
        found.save(output)
    if as_json:
        show_json(found)
    else:
        _show_leads(found)
    if found.truncated:
        say(f"There are more than {top:,} leads of one kind; --top keeps more")


def _show_leads(found: "Dedupe") -> None:
    pairs = [
        (
            pair.first,
            pair.second,
            f"{pair.score:.3f}",
            f"{pair.typical_score:.3f}",
            "same file" if pair.same_file else "under 0.01" if pair.by_chance < 0.01 else _count(pair.by_chance),
            f"{pair.first_face}, {pair.second_face}",
        )
        for pair in found.duplicates[:_TABLE_ROWS]
    ]
    mixed = [
        (
            subject.subject,
            f"{subject.score:.3f}",
            _figure(subject.fmr, ".0%"),
            f"{len(subject.odd_faces)} of {len(subject.odd_faces) + len(subject.faces)}",
            ", ".join(subject.odd_files[:3]) + (", …" if len(subject.odd_files) > 3 else ""),
        )
        for subject in found.mixed[:_TABLE_ROWS]
    ]
    if pairs:
        headers = [
            "Subject",
            "Also enrolled as",
            "Best score",
            "Typical",
            "Pairs this high by chance",
            "Faces",
        ]
        show_table(headers, pairs, title="One person under two names?")
    if mixed:
        headers = ["Subject", "Score", "Strangers this high", "Odd faces", "Their files"]
        show_table(headers, mixed, title="Two people under one name?")
    show(f"{found.faces:,} faces: {len(found.duplicates):,} pairs and {len(found.mixed):,} subjects to review")
    if len(pairs) + len(mixed) < len(found.duplicates) + len(found.mixed):
        say(f"The tables stop at {_TABLE_ROWS} rows; --json has all, and -o FILE all the pairs")


def _count(expected: float) -> str | None:
    return _figure(expected, ",.0f" if expected >= 10 else ".2g")


@gallery_app.command()
def rates(
    gallery: GalleryArgument,
    pack: PackOption = None,
    calibration: CalibrationOption = None,
    scheduler: SchedulerOption = None,
    as_json: JsonOption = False,
) -> None:
    """Measure error rates over every pair of faces, without writing the pairs down."""
    from vultus.workflows.gallery_rates import error_rates
    from vultus.workflows.session import Session

    with closing(Session(gallery, pack, calibration)) as session, progress_bars() as progress:
        found = error_rates(session.bound(), scheduler=scheduler, progress=progress)
    if as_json:
        show_json(found)
        return
    show(f"{found.mated:,} mated and {found.non_mated:,} non-mated pairs")
    if found.mated:
        show(f"Equal error rate {found.eer:.3%}\n")
        rows = [(f"{fmr:.0e}", f"{fnmr:.3%}") for fmr, fnmr in found.fnmr_at_fmr.items()]
        show_table(["FMR", "FNMR"], rows, title="At the gallery's own thresholds")
    points = [
        (
            f"{at.promised_fmr:.0e}",
            f"{at.threshold:.4f}",
            f"{at.false_matches:,}",
            f"{at.fmr:.1e}",
            _figure(at.fnmr, ".3%"),
        )
        for at in found.operating_points
    ]
    if points:
        headers = ["Promised FMR", "Threshold", "False matches", "FMR found", "FNMR"]
        show_table(headers, points, title="At the calibration's thresholds")
