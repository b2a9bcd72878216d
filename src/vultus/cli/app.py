"""The command tree, and the options and exit codes that commands share."""

from enum import IntEnum
from pathlib import Path
from typing import Annotated

import typer


def command_group(summary: str) -> typer.Typer:
    # Plain help: laying it out with Rich would double the time that --help takes.
    return typer.Typer(
        help=summary,
        no_args_is_help=True,
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
    )


app = command_group("Identify and verify faces, and say how far each answer can be trusted.")
gallery_app = command_group("Inspect and maintain a gallery.")
train_app = command_group("Train a quality predictor, a pair classifier or attribute estimators.")
app.add_typer(gallery_app, name="gallery")
app.add_typer(train_app, name="train")


class Exit(IntEnum):
    NO_MATCH = 1
    UNUSABLE = 2
    SOME_REFUSED = 3
    INCONCLUSIVE = 4
    BUG = 70
    INTERRUPTED = 130


GalleryArgument = Annotated[str, typer.Argument(metavar="GALLERY", help="A gallery file or postgresql:// URL.")]
JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON.")]
PackOption = Annotated[
    str | None,
    typer.Option(metavar="NAME|FOLDER", help="standard (the default), classic, or a pack's folder."),
]
FaceOption = Annotated[
    str | None,
    typer.Option(metavar="center|largest|N", help="The face to use where there are several; N counts from the left."),
]
CalibrationOption = Annotated[
    Path | None,
    typer.Option(metavar="FILE", help="A file made by `vultus calibrate`, in place of the pack's own."),
]
ClassifierOption = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Score with a classifier made by `vultus train pairs`.")
]
MinQualityOption = Annotated[
    float | None, typer.Option(min=0, max=100, help="Refuse faces whose utility (0-100) is lower.")
]
CaseOption = Annotated[str | None, typer.Option(help="A case reference for the audit log.")]
SchedulerOption = Annotated[str | None, typer.Option(metavar="ADDRESS", help="Spread the work over this Dask cluster.")]
ReportOption = Annotated[Path | None, typer.Option(metavar="FILE.html", help="Write a self-contained report.")]
SeedOption = Annotated[int, typer.Option(min=0, help="The same seed gives the same result.")]
YesOption = Annotated[bool, typer.Option("--yes", "-y", help="Do not ask first.")]
FmrOption = Annotated[float, typer.Option(help="The share of pairs of different people that may match.")]
FpirOption = Annotated[float, typer.Option(help="The share of searches for a stranger that may find a match.")]
