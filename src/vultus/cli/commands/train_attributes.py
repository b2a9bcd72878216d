from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from vultus.cli import app as shared
from vultus.cli.app import train_app
from vultus.cli.present import progress_bars, show, show_table
from vultus.cli.trained import report

if TYPE_CHECKING:
    from vultus.workflows.train_attributes import AttributesResult


@train_app.command()
def attributes(
    source: Annotated[Path, typer.Argument(metavar="SOURCE", help="A manifest with label columns.")],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FILE.npz", help="Where to write them.")],
    column: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="A column to learn (repeatable); by default, all.")
    ] = None,
    keep: Annotated[
        str, typer.Option(metavar="METHOD", help="half-face, whole-face, embedding, or the best of them.")
    ] = "best",
    age_groups: Annotated[str, typer.Option(metavar="AGES", help="Ages at which a group starts.")] = "21,31,46",
    epochs: Annotated[int, typer.Option(min=1, max=1000, help="Passes over the photos.")] = 10,
    face: shared.FaceOption = None,
    pack: shared.PackOption = None,
    seed: shared.SeedOption = 0,
    json: shared.JsonOption = False,
) -> None:
    """Train estimators of labels such as sex, group and age.

    Use the file with `vultus search --rerank FILE`. Train only on labels that you are entitled to use.
    """
    from vultus.workflows.train_attributes import train_attributes

    if not all(age.strip().isdecimal() for age in age_groups.split(",")):
        raise typer.BadParameter("give whole ages with commas, such as 21,31,46", param_hint="--age-groups")
    with progress_bars() as progress:
        result = train_attributes(
            source,
            output,
            columns=column or (),
            keep=keep,
            age_groups=[int(age) for age in age_groups.split(",")],
            epochs=epochs,
            pack=pack,
            face=face,
            seed=seed,
            progress=progress,
        )
    report(result, _show, json=json)


def _show(result: "AttributesResult") -> None:
    for column in result.columns:
        show_table(
            ("Method", "True class", "Photos", *column.classes),
            (
                (confusion.method, name, f"{sum(row):,}", *(f"{count / sum(row):.1%}" for count in row))
                for confusion in column.confusions[1:]
                for name, row in zip(column.classes, confusion.counts, strict=True)
            ),
            title=f"{column.column}: what each class was estimated as",
        )
    show_table(
        ("Column", "Photos", *(confusion.method for confusion in result.columns[0].confusions)),
        (
            (column.column, f"{column.photos:,}", *(f"{c.accuracy:.1%} ± {c.deviation:.1%}" for c in column.confusions))
            for column in result.columns
        ),
        title="Accuracy in five folds of people",
    )
    bound = f", for the pack {result.pack}" if result.kept == "embedding" else ""
    show(f"{result.output}: the {result.kept} estimators, trained on everyone{bound}")
