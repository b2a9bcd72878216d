"""vultus quality"""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from vultus.cli import app as shared
from vultus.cli.app import Exit, app
from vultus.cli.present import progress_bars, say, show, show_json
from vultus.errors import InputError

if TYPE_CHECKING:
    from vultus.workflows.quality import QualityResult


class Format(StrEnum):
    VULTUS = "vultus"
    OFIQ = "ofiq"


def _show_profile(wanted: bool) -> None:
    if wanted:
        from vultus.quality.profile import BUILT_IN

        show(BUILT_IN["passport"].read_text(encoding="utf-8").rstrip())
        raise typer.Exit


@app.command()
def quality(
    sources: Annotated[list[Path], typer.Argument(metavar="SOURCE...", help="Photos, clips, folders or manifests.")],
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help="Write the table: .csv, .tsv or .parquet.")
    ] = None,
    profile: Annotated[
        str | None, typer.Option(metavar="passport|FILE", help="Pass or fail each check, and give advice.")
    ] = None,
    reference: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Measure against this photo, or a folder or manifest with one a subject."),
    ] = None,
    table_format: Annotated[Format, typer.Option("--format", help="The table's columns.")] = Format.VULTUS,
    predictor: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A file made by `vultus train quality`, for the utility.")
    ] = None,
    report: shared.ReportOption = None,
    face: shared.FaceOption = None,
    pack: shared.PackOption = None,
    calibration: shared.CalibrationOption = None,
    fmr: shared.FmrOption = 1e-4,
    as_json: shared.JsonOption = False,
    show_profile: Annotated[
        bool,
        typer.Option(
            "--show-profile", help="Print the passport profile, to copy.", callback=_show_profile, is_eager=True
        ),
    ] = False,
) -> None:
    """Predict which photos will fail to match, and say how to retake them.

    Exits with 0 when every file was assessed, whether or not it passed, and with 3 when some had no usable face.
    """
    from vultus.output import check_output
    from vultus.workflows.quality import assess_quality

    ofiq = table_format is Format.OFIQ
    if ofiq and not (output or as_json):
        raise InputError("--format ofiq needs -o FILE.csv or --json")
    for target in (output, report):
        check_output(target, [*sources, reference, predictor])
    if report and report.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"{report}: a report's name must end in .html")
    if output:
        from vultus.tables.writer import check_table_path

        check_table_path(output)
    with progress_bars() as progress:
        result = assess_quality(
            sources,
            profile=profile,
            reference=reference,
            pack=pack,
            face=face,
            predictor=predictor,
            calibration=calibration,
            fmr=fmr,
            progress=progress,
        )
    if output:
        result.save(output, format="ofiq" if ofiq else "vultus")
    if report:
        result.save(report)
    if as_json:
        for record in result.table("ofiq").to_dicts() if ofiq else result.photos:
            show_json(record)
    else:
        _show(result, each=not output)
    for photo in result.photos:
        if photo.message:
            say(photo.message)
    if result.refused:
        raise typer.Exit(Exit.SOME_REFUSED)


def _show(result: "QualityResult", *, each: bool) -> None:
    from vultus.cli.reporting import show_text_table
    from vultus.reports import quality_text as text

    tables = [text.photos_table(result.photos), text.reference_table(result.photos)] if each else []
    if len(result.photos) == 1:
        tables.append(text.checks_table(result.photos[0]))
    if result.summary:
        tables.append(text.correlations_table(result.summary))
    for table in tables:
        if table.rows:
            show_text_table(table)
    show(text.headline(result.photos, result.profile))
    if result.summary:
        show(text.decisions(result.summary))
    if len(result.photos) == 1 and result.profile:
        for sentence in result.photos[0].advice:
            show(f"- {sentence}")
