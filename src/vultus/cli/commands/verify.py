from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from vultus.cli import app as shared
from vultus.cli.app import Exit, app
from vultus.cli.present import say, show, show_json
from vultus.errors import InputError, Status

if TYPE_CHECKING:
    from vultus.workflows.verify import Verification


@app.command()
def verify(
    first: Annotated[Path, typer.Argument(metavar="A", help="A photo or clip.")],
    second: Annotated[Path | None, typer.Argument(metavar="[B]", help="Another, unless --gallery is given.")] = None,
    gallery: Annotated[str | None, typer.Option(help="Compare A with a subject of this gallery.")] = None,
    subject: Annotated[str | None, typer.Option(metavar="ID", help="That subject.")] = None,
    fmr: shared.FmrOption = 1e-4,
    face: shared.FaceOption = None,
    min_quality: shared.MinQualityOption = None,
    pack: shared.PackOption = None,
    calibration: shared.CalibrationOption = None,
    classifier: shared.ClassifierOption = None,
    case: shared.CaseOption = None,
    json: shared.JsonOption = False,
) -> None:
    """Say whether two files show the same person.

    Exits with 0 for a match, 1 for no match, 2 for an unusable file and 4 when it cannot decide.
    """
    if second and gallery is None and subject is None:
        from vultus.workflows.verify import verify as verify_files

        result = verify_files(
            first,
            second,
            classifier=classifier,
            fmr=fmr,
            pack=pack,
            calibration=calibration,
            face=face,
            min_quality=min_quality,
        )
    elif gallery and subject and not (second or classifier):
        from vultus.workflows.gallery import Gallery

        with Gallery(gallery, pack=pack, calibration=calibration) as opened:
            result = opened.verify(first, subject, fmr=fmr, face=face, min_quality=min_quality, case=case)
    else:
        raise InputError("verify takes two files, or one file with --gallery and --subject and no --classifier")
    if json:
        show_json(result)
    elif result.status is Status.OK:
        _show(result, fmr)
    if result.message:
        say(f"vultus: {result.message}")
    if result.status is not Status.OK:
        raise typer.Exit(Exit.UNUSABLE)
    if not result.match:
        raise typer.Exit(Exit.INCONCLUSIVE if result.match is None else Exit.NO_MATCH)


def _show(result: "Verification", fmr: float) -> None:
    from vultus.matching.strength import one_in

    if result.fmr is None:
        show(f"Inconclusive: score {result.score:.3f}")
        return
    verdict = "Match" if result.match else "No match"
    show(f"{verdict}: score {result.score:.3f}, threshold {result.threshold:.3f} for a false-match rate of {fmr:g}")
    mark = " (extrapolated)" if result.extrapolated else ""
    show(f"Pairs of different people that score this high: {one_in(result.fmr)}{mark}")
    if result.log10_lr is not None:
        odds = float(f"{10 ** abs(result.log10_lr):.2g}")
        side = "the same person" if result.log10_lr >= 0 else "different people"
        show(f"Likelihood ratio: {odds:,.10g} to 1 for {side}, among {result.population}")
