from pathlib import Path
from typing import Annotated

import typer

from vultus.cli import app as shared
from vultus.cli.app import Exit, app
from vultus.cli.present import progress_bars, say, show, show_json, show_table


@app.command()
def enroll(
    gallery: shared.GalleryArgument,
    sources: Annotated[
        list[Path],
        typer.Argument(metavar="SOURCE...", help="A folder of subjects' folders, a manifest, or files with --subject."),
    ],
    subject: Annotated[str | None, typer.Option(metavar="ID", help="Whom the files show.")] = None,
    check_duplicates: Annotated[
        bool, typer.Option("--check-duplicates", help="List newcomers who match another subject.")
    ] = False,
    fpir: shared.FpirOption = 0.01,
    again: Annotated[bool, typer.Option("--again", help="Read enrolled files anew, as after a wrong --face.")] = False,
    face: shared.FaceOption = None,
    min_quality: shared.MinQualityOption = None,
    pack: shared.PackOption = None,
    calibration: shared.CalibrationOption = None,
    scheduler: shared.SchedulerOption = None,
    case: shared.CaseOption = None,
    json: shared.JsonOption = False,
) -> None:
    """Add people's photos and clips to a gallery."""
    from vultus.matching.strength import one_in
    from vultus.workflows.gallery import Gallery

    with Gallery(gallery, pack=pack, calibration=calibration) as opened, progress_bars() as progress:
        result = opened.enroll(
            sources,
            subject=subject,
            face=face,
            min_quality=min_quality,
            again=again,
            check_duplicates=check_duplicates,
            fpir=fpir,
            scheduler=scheduler,
            case=case,
            progress=progress,
        )
    for file in result.files:
        if file.outcome is None:
            say(f"{file.status}: {file.message}")
    for contradiction in result.contradictions:
        say(f"check: {contradiction.message}")
    if json:
        show_json(result)
    else:
        counts = {
            "already there": result.unchanged,
            "relabelled": result.relabelled,
            "replaced": result.replaced,
            "refused": result.refused,
        }
        others = "".join(f", {count:,} {label}" for label, count in counts.items() if count)
        show(f"Files: {result.added:,} added{others}. Subjects: {result.subjects:,}. Faces: {result.faces:,}.")
        if result.duplicates:
            rows = [(one.subject, one.other, f"{one.score:.3f}", one_in(one.fpir)) for one in result.duplicates]
            show_table(("Newcomer", "Looks like", "Score", "By chance"), rows, title="\nPossible duplicates")
        elif check_duplicates:
            show("No newcomer matches another subject.")
    if result.refused:
        raise typer.Exit(Exit.UNUSABLE if len(result.files) == 1 else Exit.SOME_REFUSED)
