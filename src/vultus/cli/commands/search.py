from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from vultus.cli import app as shared
from vultus.cli.app import Exit, app
from vultus.cli.present import progress_bars, say, show, show_json, show_table
from vultus.errors import InputError, Status

if TYPE_CHECKING:
    from vultus.workflows.search import SearchOptions
    from vultus.workflows.search_results import Candidate, SearchResult


@app.command()
def search(
    gallery: shared.GalleryArgument,
    media: Annotated[
        list[Path] | None,
        typer.Argument(metavar="MEDIA...", help="Photos and clips of one person, or a manifest."),
    ] = None,
    sketch: Annotated[list[Path] | None, typer.Option(metavar="FILE", help="A drawing of them; repeatable.")] = None,
    each: Annotated[bool, typer.Option("--each", help="Search with each file by itself.")] = False,
    all_faces: Annotated[bool, typer.Option("--all-faces", help="Search for each person in each file.")] = False,
    same_person: Annotated[
        bool, typer.Option("--same-person", help="Use the files together even if they do not look alike.")
    ] = False,
    top: Annotated[int, typer.Option(help="Candidates to list.")] = 10,
    fpir: shared.FpirOption = 0.01,
    where: Annotated[
        list[str] | None,
        typer.Option(
            metavar="CONDITION", help="Leave out subjects recorded otherwise: sex=male, age=20-30; repeatable."
        ),
    ] = None,
    rerank: Annotated[
        list[str] | None,
        typer.Option(metavar="LABEL[:CONFIDENCE]|FILE", help="Reorder by a stated label, or by trained estimators."),
    ] = None,
    rerank_by: Annotated[Literal["soft", "labels", "features"], typer.Option(help="How --rerank reorders.")] = "soft",
    fusion: Annotated[
        Literal["pooled", "max", "sum", "weighted", "highest-rank", "borda"],
        typer.Option(help="How the files are joined. Only pooled and max give decisions."),
    ] = "pooled",
    within: Annotated[
        Literal["mean", "max"],
        typer.Option(help="How sum, weighted and the rank rules join one kind of media."),
    ] = "mean",
    views: Annotated[
        Literal["suited", "all", "confidence"],
        typer.Option(help="How a subject's front and side views are used."),
    ] = "suited",
    rescore: Annotated[
        Literal["parts", "corrected"] | None,
        typer.Option(help="Rank the best 100 by 3D facial parts or pose-corrected views. Gives no decision."),
    ] = None,
    face: shared.FaceOption = None,
    min_quality: shared.MinQualityOption = None,
    pack: shared.PackOption = None,
    calibration: shared.CalibrationOption = None,
    case: shared.CaseOption = None,
    save: Annotated[bool, typer.Option("--save", help="Keep the search in the --case, to review and print.")] = False,
    json: shared.JsonOption = False,
) -> None:
    """Find who a person is, or that they are unknown."""
    from vultus.workflows.gallery import Gallery

    if save and (each or all_faces):
        raise InputError("--save keeps one search, so it cannot go with --each or --all-faces")
    statuses: Counter[bool] = Counter()
    piece_refused = False
    with Gallery(gallery, pack=pack, calibration=calibration) as opened, progress_bars() as progress:
        options: SearchOptions = {
            "sketch": sketch or [],
            "same_person": same_person,
            "top": top,
            "fpir": fpir,
            "where": where,
            "rerank": rerank,
            "rerank_by": rerank_by,
            "fusion": fusion,
            "within": within,
            "views": views,
            "rescore": rescore,
            "face": face,
            "min_quality": min_quality,
            "case": case,
            "progress": progress,
        }
        if save:
            results = iter([opened.search_and_save(media or [], **options)])
        else:
            results = opened.search_each(media or [], each=each, all_faces=all_faces, **options)
        for result in results:
            statuses[result.status is Status.OK] += 1
            piece_refused |= any(piece.status is not Status.OK for piece in result.pieces)
            if json:
                show_json(result)
            elif result.status is Status.OK:
                _show(result)
            for piece in result.pieces:
                if piece.status is not Status.OK:
                    say(f"{piece.status}: {piece.message}")
            if result.status is Status.SEVERAL_PEOPLE:
                say(f"{result.status}: {result.message}")
    if statuses == {False: 1}:
        raise typer.Exit(Exit.UNUSABLE)
    if statuses[False] or piece_refused:
        raise typer.Exit(Exit.SOME_REFUSED)


def _show(result: "SearchResult") -> None:
    probe = ", ".join(result.probe) + (f", face {result.face}" if result.face else "")
    verdict = "no decision" if result.threshold is None else f"match: {result.match}" if result.match else "unknown"
    excluded = f", {result.excluded:,} of them left out by --where" if result.excluded else ""
    show(f"{probe} -> {verdict} ({result.subjects:,} enrolled{excluded})")
    for label in result.reranked_by:
        show(f"Reordered by {label.label} ({'estimated' if label.estimated else 'stated'}, {label.confidence:.0%})")
    if result.message:
        show(f"Note: {result.message}")
    if not result.candidates:
        return
    pieces = [Path(evidence.path).name for evidence in result.candidates[0].evidence[:4]]
    show_table(
        ("Rank", "Subject", "Score", "A stranger scores so high in", "", *pieces),
        map(_row, result.candidates),
    )
    if pieces:
        show("Under each file: its score alone, and what it added to the whole.\n")


def _row(candidate: "Candidate") -> list[object]:
    from vultus.matching.strength import one_in

    strength = "" if candidate.fpir is None else f"{one_in(candidate.fpir)} searches"
    marks = ", ".join(["match"] * bool(candidate.match) + ["extrapolated"] * bool(candidate.extrapolated))
    evidence = [f"{piece.score:.2f} ({piece.added:+.2f})" for piece in candidate.evidence[:4]]
    return [candidate.rank, candidate.subject, f"{candidate.score:.3f}", strength, marks, *evidence]
