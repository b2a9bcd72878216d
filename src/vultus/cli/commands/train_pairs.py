from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from vultus.cli import app as shared
from vultus.cli.app import train_app
from vultus.cli.present import progress_bars, show, show_table
from vultus.cli.trained import report

if TYPE_CHECKING:
    from vultus.workflows.train_pairs import PairsResult


@train_app.command()
def pairs(
    source: Annotated[Path, typer.Argument(metavar="SOURCE", help="A folder of subjects' folders, or a manifest.")],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FILE.npz", help="Where to write it.")],
    method: Annotated[
        str, typer.Option(metavar="adaboost|linear|nonlinear", help="The one to keep; all three are tested.")
    ] = "adaboost",
    cue: Annotated[
        list[str] | None, typer.Option(metavar="COLUMN", help="Let it use this column too (repeatable).")
    ] = None,
    per: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="A model for each group; by age, for children and adults.")
    ] = None,
    by: Annotated[
        list[str] | None, typer.Option(metavar="COLUMN", help="Break the errors down by this column (repeatable).")
    ] = None,
    train_on: Annotated[
        list[str] | None,
        typer.Option(metavar="CONDITION", help="Train only on such photos, as in view=front, but test on all."),
    ] = None,
    face: shared.FaceOption = None,
    pack: shared.PackOption = None,
    seed: shared.SeedOption = 0,
    json: shared.JsonOption = False,
) -> None:
    """Train a classifier on the HLBP differences of pairs of faces.

    Use the file with --classifier FILE in `vultus verify` and `vultus compare`.
    """
    from vultus.workflows.train_pairs import train_pairs

    with progress_bars() as progress:
        result = train_pairs(
            source,
            output,
            method=method,
            cues=cue or (),
            per=per,
            by=by or (),
            train_on=train_on or (),
            pack=pack,
            face=face,
            seed=seed,
            progress=progress,
        )
    report(result, _show, json=json)


def _show(result: "PairsResult") -> None:
    for table in result.tables:
        rows = (
            (
                level.level,
                f"{level.mated:,}",
                f"{level.non_mated:,}",
                *(f"{level.eer[name]:.1%}" if level.eer else "too few" for name in result.matchers),
            )
            for level in table.levels
        )
        headers = ("Pairs", "Mated", "Non-mated", *result.matchers)
        show_table(headers, rows, title=f"Equal error rate in five folds of people: {table.by}")
    show(
        f"{result.output}: {result.kept}, from {result.photos:,} photos of {result.people:,} people, for the pack "
        f"{result.pack}; it decides at --fmr {result.least_fmr:.2g} or more"
    )
