"""`vultus token`, `vultus case` and `vultus study`: what the server stores, from the command line."""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from vultus.cli.app import (
    GalleryArgument,
    JsonOption,
    PackOption,
    ReportOption,
    SeedOption,
    YesOption,
    app,
    command_group,
)
from vultus.cli.present import confirm, say, show, show_json, show_table

if TYPE_CHECKING:
    from vultus.gallery.store import Store

token_app = command_group("Say who may use a gallery's server.")
case_app = command_group("Read, print and delete the cases that examiners have saved.")
study_app = command_group("Set up and export studies of people's judgements.")
app.add_typer(token_app, name="token")
app.add_typer(case_app, name="case")
app.add_typer(study_app, name="study")

Reference = Annotated[str, typer.Argument(help="The case's reference.")]


class Kind(StrEnum):
    quality = "quality"
    pairs = "pairs"


def _opened(gallery: str) -> "Store":
    from vultus.gallery.store import Store

    return Store.open(gallery)


@token_app.command("add")
def add_token(
    gallery: GalleryArgument,
    name: Annotated[str, typer.Argument(help="Who the audit log will say acted.")],
    role: Annotated[str, typer.Option(metavar="rater|examiner|admin")] = "examiner",
    json: JsonOption = False,
) -> None:
    """Make a token and print its secret, which is not stored."""
    from vultus.workflows import tokens

    with _opened(gallery) as store:
        made = tokens.add_token(store, name, role)
    if json:
        show_json(made)
        return
    say(f"The token of {made.name} ({made.role}); it is not shown again:")
    show(made.token)


@token_app.command("list")
def list_tokens(gallery: GalleryArgument, json: JsonOption = False) -> None:
    """List who has a token."""
    from vultus.workflows import tokens

    with _opened(gallery) as store:
        found = tokens.list_tokens(store)
    if json:
        show_json(found)
        return
    show_table(("Name", "Role", "Created"), ((token.name, token.role, token.created) for token in found))


@token_app.command("revoke")
def revoke_token(gallery: GalleryArgument, name: str, json: JsonOption = False) -> None:
    """End a token and its browser sessions at once."""
    from vultus.workflows import tokens

    with _opened(gallery) as store:
        revoked = tokens.revoke_token(store, name)
    show_json(revoked) if json else show(f"Revoked the token of {revoked.name}")


@case_app.command("list")
def list_cases(gallery: GalleryArgument, json: JsonOption = False) -> None:
    """List the cases, newest first."""
    from vultus.workflows import cases

    with _opened(gallery) as store:
        page = cases.list_cases(store)
    if json:
        show_json(page)
        return
    rows = ((c.reference, c.opened, c.opened_by, c.searches, c.reviews, c.awaiting) for c in page.cases)
    show_table(("Case", "Opened", "By", "Searches", "Decisions", "Awaiting a second"), rows)


@case_app.command("show")
def show_case(
    gallery: GalleryArgument, reference: Reference, report: ReportOption = None, json: JsonOption = False
) -> None:
    """Print a case with every decision, sealed ones too."""
    from vultus.reports.wording import how_often
    from vultus.workflows import cases

    with _opened(gallery) as store:
        case = cases.show_case(store, reference)
        if report:
            cases.case_report(store, reference, output=report)
    if json:
        show_json(case)
        return
    for search in case.searches:
        files = ", ".join(probe.name if probe else "(erased)" for probe in search.probes)
        rows = (
            (
                *(lead.rank, lead.subject or "(erased)", "yes" if lead.match else None),
                how_often(lead.strength.fpir) if lead.strength and lead.strength.fpir is not None else None,
                "; ".join(f"{review.examiner}: {review.decision}" for review in lead.reviews),
            )
            for lead in search.leads
        )
        headers = ("Rank", "Subject", "Match", "Strangers' searches as high", "Decisions")
        show_table(headers, rows, title=f"{search.time}, {search.examiner} searched with {files}")


@case_app.command("delete")
def delete_case(
    gallery: GalleryArgument, reference: Reference, yes: YesOption = False, json: JsonOption = False
) -> None:
    """Erase a case with its probes and notes."""
    from vultus.workflows import cases

    with _opened(gallery) as store:
        case = cases.show_case(store, reference)
        confirm(f"Erase the case {case.reference}?", yes)
        cases.delete_case(store, case.id)
    show_json({"deleted": case.reference}) if json else show(f"Erased the case {case.reference}")


@study_app.command("create")
def create_study(
    gallery: GalleryArgument,
    name: str,
    kind: Annotated[Kind, typer.Option(help="Rate which photo is better, or judge same or different.")],
    pairs: Annotated[int, typer.Option(help="Pairs for each rater.")] = 100,
    photos: Annotated[int, typer.Option(help="Photos that a quality study draws on.")] = 200,
    cue: Annotated[list[str] | None, typer.Option(metavar="LABEL", help="Show this label in a second round.")] = None,
    seed: SeedOption = 0,
    json: JsonOption = False,
) -> None:
    """Draw a study from the enrolled faces, for raters to answer in the web app."""
    from vultus.workflows import studies

    with _opened(gallery) as store:
        study = studies.create_study(store, name, kind.value, pairs=pairs, photos=photos, cues=cue or (), seed=seed)
    show_json(study) if json else show(f"Created {study.name}, with {study.pairs} pairs for each rater")


@study_app.command("list")
def list_studies(gallery: GalleryArgument, json: JsonOption = False) -> None:
    """List the studies and how far their raters are."""
    from vultus.workflows import study_results

    with _opened(gallery) as store:
        found = study_results.list_studies(store)
    if json:
        show_json(found)
        return
    rows = (
        (
            one.study.name,
            one.study.kind,
            one.study.pairs,
            len(one.raters),
            sum(r.answered == r.trials for r in one.raters),
        )
        for one in found
    )
    show_table(("Study", "Kind", "Pairs", "Raters", "Finished"), rows)


@study_app.command("export")
def export_study(
    gallery: GalleryArgument,
    name: str,
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FILE", help="A CSV, TSV or Parquet table.")],
    pack: PackOption = None,
    json: JsonOption = False,
) -> None:
    """Write the answers for `train quality` or `evaluate`, and the pictures in a folder beside them."""
    from vultus.workflows import study_results
    from vultus.workflows.gallery import Gallery

    with Gallery(gallery, pack=pack) as opened:
        written = study_results.export_study(opened.session.bound(), name, output)
    if json:
        show_json(written)
        return
    show(f"Wrote {written.answers:,} answers of {written.raters} raters to {written.table}, and {written.photos}/")


@study_app.command("delete")
def delete_study(gallery: GalleryArgument, name: str, yes: YesOption = False, json: JsonOption = False) -> None:
    """Delete a study with its answers."""
    from vultus.workflows import studies

    with _opened(gallery) as store:
        confirm(f"Delete the study {name} and its answers?", yes)
        study = studies.delete_study(store, name)
    show_json(study) if json else show(f"Deleted the study {study.name}")
