"""vultus train quality and vultus train occlusion"""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from vultus.cli import app as shared
from vultus.cli.app import Exit, train_app
from vultus.cli.present import progress_bars, say, show, show_json


class Model(StrEnum):
    SVR = "svr"
    RIDGE = "ridge"


@train_app.command("quality")
def train_quality(
    source: Annotated[
        Path,
        typer.Argument(metavar="SOURCE", help="A folder or manifest with subjects, or a table of pairwise ratings."),
    ],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FILE.npz", help="The predictor to write.")],
    model: Annotated[
        Model, typer.Option(help="An SVR's file describes real faces; a ridge model's holds only aggregates.")
    ] = Model.SVR,
    degrade: Annotated[bool, typer.Option(help="Also learn from a spoiled copy of each scored photo.")] = True,
    photos: Annotated[
        Path | None, typer.Option(metavar="FOLDER", help="Where the rated photos are, if not beside the table.")
    ] = None,
    pack: shared.PackOption = None,
    calibration: shared.CalibrationOption = None,
    face: shared.FaceOption = None,
    seed: shared.SeedOption = 0,
    as_json: shared.JsonOption = False,
) -> None:
    """Train a utility predictor on your own people's scores, or on ratings of which photo is better."""
    from vultus.output import check_output
    from vultus.workflows import train_quality as workflow

    check_output(output, [source, calibration])
    with progress_bars() as progress:
        trained = workflow.train_quality(
            source,
            output,
            model="svr" if model is Model.SVR else "ridge",
            degrade=degrade,
            photos=photos,
            pack=pack,
            calibration=calibration,
            face=face,
            seed=seed,
            progress=progress,
        )
    if as_json:
        show_json(trained)
    else:
        for rater in trained.raters:
            if not rater.accepted:
                show(f"Left out {rater.name}, who {rater.reason}.")
        copies = f" and {trained.degraded:,} degraded copies" if trained.degraded else ""
        show(f"Fitted to the {trained.labels} of {trained.faces:,} faces{copies}.")
        unseen = "photos" if trained.raters else "people"
        show(f"Spearman correlation with the labels, on {unseen} left out of the fit: {trained.spearman:.2f}")
        show(f"Use it with: vultus quality --predictor {output}")
    _finish([piece.message for piece in trained.refused])


@train_app.command("occlusion")
def train_occlusion(
    source: Annotated[Path, typer.Argument(metavar="SOURCE", help="A folder or manifest of uncovered faces.")],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FILE.onnx", help="The network to write.")],
    steps: Annotated[int, typer.Option(help="Batches of 32 faces to learn from.")] = 4000,
    face: shared.FaceOption = None,
    seed: shared.SeedOption = 0,
    as_json: shared.JsonOption = False,
) -> None:
    """Train the network that finds covered parts of a face, for a quality profile's occlusion_model."""
    from vultus.output import check_output
    from vultus.workflows import train_occlusion as workflow

    check_output(output, [source])
    with progress_bars() as progress:
        trained = workflow.train_occlusion(source, output, face=face, steps=steps, seed=seed, progress=progress)
    if as_json:
        show_json(trained)
    else:
        show(f"Trained on {trained.faces:,} faces. Name {output} as occlusion_model in a profile.")
    _finish([piece.message for piece in trained.refused])


def _finish(refusals: list[str]) -> None:
    for message in refusals:
        say(message)
    if refusals:
        raise typer.Exit(Exit.SOME_REFUSED)
