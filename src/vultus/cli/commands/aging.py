"""vultus aging"""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from vultus.cli.app import (
    CalibrationOption,
    Exit,
    FaceOption,
    JsonOption,
    PackOption,
    ReportOption,
    SeedOption,
    app,
)
from vultus.cli.present import progress_bars, say, show, show_json
from vultus.cli.reporting import show_text_table
from vultus.output import check_output

if TYPE_CHECKING:
    from vultus.workflows.aging import Aging

_MOST_OUTLIERS = 10


class ThresholdSource(StrEnum):
    TABLE = "table"
    CALIBRATION = "calibration"


# An option takes one value, so the further columns of `--quality A B` arrive as extra arguments.
@app.command(context_settings={"allow_extra_args": True})
def aging(
    context: typer.Context,
    scores: Annotated[Path, typer.Argument(metavar="SCORES", help="A scores table, or a manifest with ages or dates.")],
    model: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME",
            help="A, BT, CT, CA, D, E, Q, QF, QI, QFI or PW; repeatable. Default: all that fit the columns.",
        ),
    ] = None,
    formula: Annotated[
        list[str] | None,
        typer.Option(metavar="TEXT", help="Your own model: 'score ~ elapsed * sex + (elapsed | subject)'."),
    ] = None,
    quality: Annotated[list[str] | None, typer.Option(metavar="COLUMN...", help="The measures of model Q.")] = None,
    knot: Annotated[
        list[float] | None,
        typer.Option(metavar="YEARS", help="Where model PW bends: an elapsed time or a calendar year."),
    ] = None,
    by: Annotated[
        list[str] | None, typer.Option(metavar="COLUMN", help="Also answer for each level of this column.")
    ] = None,
    min_age: Annotated[float, typer.Option(metavar="YEARS", min=0, help="Leave out photos taken before this age.")] = 0,
    fmr: Annotated[list[float] | None, typer.Option(metavar="RATE", help="Repeatable. Default: 1e-4 and 1e-3.")] = None,
    share: Annotated[
        list[float] | None,
        typer.Option(metavar="FRACTION", help="Of people who must verify; repeatable. Default: 0.99 and 0.95."),
    ] = None,
    threshold: Annotated[
        list[float] | None,
        typer.Option(metavar="SCORE", help="The threshold in use, in the table's units; replaces --fmr."),
    ] = None,
    threshold_from: Annotated[
        ThresholdSource | None, typer.Option(help="Default: the table, if it has enough non-mated scores.")
    ] = None,
    bootstrap: Annotated[int, typer.Option(metavar="N", help="Bootstrap samples of subjects; 0 for none.")] = 1000,
    seed: SeedOption = 0,
    raw: Annotated[bool, typer.Option("--raw", help="Do not standardise the scores.")] = False,
    distances: Annotated[bool, typer.Option("--distances", help="A lower score is more alike.")] = False,
    matcher: Annotated[
        str | None, typer.Option(metavar="NAME", help="The one to study, in a table of several.")
    ] = None,
    pack: PackOption = None,
    calibration: CalibrationOption = None,
    face: FaceOption = None,
    report: ReportOption = None,
    as_json: JsonOption = False,
) -> None:
    """Say when to re-enrol: model how genuine scores fall with time."""
    from vultus.workflows import aging as workflow

    if context.args and not quality:
        context.fail(f"Got unexpected extra argument ({context.args[0]})")
    check_output(report, [scores, calibration])
    with progress_bars() as progress:
        result = workflow.aging(
            scores,
            models=model or (),
            formula=formula or (),
            quality=[*(quality or ()), *context.args],
            knots=knot or (),
            by=by or (),
            min_age=min_age,
            fmr=fmr or workflow.RATES,
            share=share or workflow.SHARES,
            threshold=threshold or (),
            threshold_from=threshold_from.value if threshold_from else None,
            bootstrap=bootstrap,
            seed=seed,
            raw=raw,
            distances=distances,
            matcher=matcher,
            pack=pack,
            calibration=calibration,
            face=face,
            progress=progress,
        )
    if as_json:
        show_json(result)
    else:
        _show(result, coefficients=bool(model or formula))
    for piece in result.refused:
        say(f"{piece.status}: {piece.message}")
    if report:
        result.save(report)
        say(f"Wrote {report}")
    if result.refused:
        raise typer.Exit(Exit.SOME_REFUSED)


def _show(result: "Aging", *, coefficients: bool) -> None:
    from vultus.reports import aging_tables as tables
    from vultus.reports import aging_text as text

    for lines in (text.headlines(result), text.findings(result), text.provenance(result)):
        if lines:
            show("\n".join(lines) + "\n")
    shown = [
        tables.answer_rows(result),
        *(tables.stratum_rows(result, index) for index in range(len(result.thresholds))),
        tables.period_rows(result),
        tables.outlier_rows(result, _MOST_OUTLIERS),
        *([tables.impostor_rows(result, result.impostors)] if result.impostors else []),
        tables.model_rows(result),
        *(tables.coefficient_rows(name, fit) for name, fit in result.models.items() if coefficients or name == "BT"),
    ]
    for table in shown:
        if table.rows:
            show_text_table(table)
