from pathlib import Path
from typing import Annotated

import typer

from vultus.cli import app as shared
from vultus.cli.app import Exit, app
from vultus.cli.present import progress_bars, say, show, show_json


@app.command()
def compare(
    source: Annotated[Path, typer.Argument(metavar="SOURCE", help="A folder of subjects' folders, or a manifest.")],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FILE", help="The table: .csv, .tsv or .parquet.")],
    other: Annotated[Path | None, typer.Argument(metavar="[PROBES]", help="A second source, of probes.")] = None,
    pairs: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Only these: LFW's pairs.txt, or a reference,probe table."),
    ] = None,
    pack: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME|FOLDER", help="The pack; repeat it to run several side by side."),
    ] = None,
    baseline: Annotated[
        list[str] | None, typer.Option(metavar="pca|lda", help="Add a matcher fitted on the references; repeatable.")
    ] = None,
    classifier: shared.ClassifierOption = None,
    fmr: shared.FmrOption = 1e-4,
    face: shared.FaceOption = None,
    min_quality: shared.MinQualityOption = None,
    calibration: shared.CalibrationOption = None,
    scheduler: shared.SchedulerOption = None,
    json: shared.JsonOption = False,
) -> None:
    """Score many pairs of photos into a table."""
    from vultus.workflows.compare import compare as compare_sources

    with progress_bars() as progress:
        comparison = compare_sources(
            source,
            other,
            pairs=pairs,
            output=output,
            pack=pack,
            calibration=calibration,
            baseline=baseline or (),
            classifier=classifier,
            fmr=fmr,
            face=face,
            min_quality=min_quality,
            scheduler=scheduler,
            progress=progress,
        )
    for piece in comparison.refused:
        say(f"{piece.status}: {piece.message}")
    names = [matcher.name for matcher in comparison.matchers]
    if json:
        show_json({"output": output, "rows": len(comparison), "matchers": names, "refused": comparison.refused})
    else:
        show(f"{output}: {len(comparison):,} comparisons of {len(comparison.entries):,} files by {', '.join(names)}")
    if comparison.refused:
        raise typer.Exit(Exit.SOME_REFUSED)
