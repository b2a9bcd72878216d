import math
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from vultus.cli import app as shared
from vultus.cli.app import Exit, app
from vultus.cli.present import progress_bars, say, show, show_json, show_table

if TYPE_CHECKING:
    from vultus.workflows.calibrate import CalibrationResult


@app.command()
def calibrate(
    source: Annotated[Path, typer.Argument(metavar="SOURCE", help="A folder of subjects' folders, or a manifest.")],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FILE.npz", help="Where to write it.")],
    fresh: Annotated[
        bool, typer.Option("--fresh", help="Fit everything anew, keeping nothing of the pack's own calibration.")
    ] = False,
    degraded: Annotated[int, typer.Option(min=0, help="Photos to spoil, to learn how bad ones score.")] = 3000,
    name: Annotated[str | None, typer.Option(help="What results call it; by default, the file's name.")] = None,
    population: Annotated[
        str | None, typer.Option(metavar="TEXT", help="Who these people are; quoted beside likelihood ratios.")
    ] = None,
    fmr: Annotated[float, typer.Option(help="The false-match rate at which to check it.")] = 1e-4,
    face: shared.FaceOption = None,
    pack: shared.PackOption = None,
    seed: shared.SeedOption = 0,
    json: shared.JsonOption = False,
) -> None:
    """Fit scores and error rates to your own people.

    Use the file with --calibration FILE, or give it to a gallery with `vultus gallery calibrate`.
    """
    from vultus.workflows.calibrate import calibrate as fit

    with progress_bars() as progress:
        result = fit(
            source,
            output,
            pack=pack,
            face=face,
            fmr=fmr,
            fresh=fresh,
            degraded=degraded,
            name=name,
            population=population,
            seed=seed,
            progress=progress,
        )
    for file in result.refused:
        say(f"{file.status}: {file.message}")
    if json:
        show_json(result)
    else:
        _show(result)
    if result.refused:
        raise typer.Exit(Exit.SOME_REFUSED)


def _show(result: "CalibrationResult") -> None:
    def change(before: float, after: float, form: str) -> str:
        if math.isnan(after):
            return ""
        return f"{after:{form}}" if math.isnan(before) else f"{before:{form}} → {after:{form}}"

    rows = [
        (
            check.population,
            f"{check.people:,}",
            f"{check.mated:,}",
            f"{check.non_mated:,}",
            change(check.before.fmr, check.after.fmr, ".2g"),
            change(check.before.fnmr, check.after.fnmr, ".1%"),
            change(check.before.eer, check.after.eer, ".1%"),
            change(check.before.cllr, check.after.cllr, ".2f"),
        )
        for check in result.checks
    ]
    show_table(
        ("Population", "People", "Mated", "Non-mated", "FMR", "FNMR", "EER", "Cllr"),
        rows,
        title=f"People held out of a trial fit, at --fmr {result.fmr:g}: {result.before} → {result.name}",
    )
    show(
        f"{result.output}: fitted to {result.faces:,} faces of {result.people:,} people for the pack {result.pack}; "
        f"rates below {result.least_measured_fmr:.1g} are extrapolated"
    )
    for note in result.notes:
        show(f"Note: {note}")
