"""vultus gallery list | show | audit | erase | merge"""

import math
from typing import Annotated

import typer

from vultus.cli.app import CaseOption, GalleryArgument, JsonOption, YesOption, gallery_app
from vultus.cli.present import confirm, say, show, show_json, show_table
from vultus.errors import InputError

# A table longer than this is slow to draw and of no use to read; JSON has no such limit.
_TABLE_ROWS = 1000

LimitOption = Annotated[
    int | None,
    typer.Option(min=0, max=2**62, metavar="N", help=f"Default: {_TABLE_ROWS}, or all with --json."),
]
OffsetOption = Annotated[int, typer.Option(min=0, max=2**62, metavar="N", help="Skip this many.")]


def _limit(limit: int | None, as_json: bool) -> int | None:
    return _TABLE_ROWS if limit is None and not as_json else limit


def _faces(count: int) -> str:
    return f"{count:,} face{'' if count == 1 else 's'}"


def _whole(value: float | None) -> str | None:
    return None if value is None or math.isnan(value) else str(round(value))


@gallery_app.command("list")
def list_subjects(
    gallery: GalleryArgument,
    search: Annotated[str, typer.Option(metavar="TEXT", help="Only names that contain this.")] = "",
    limit: LimitOption = None,
    offset: OffsetOption = 0,
    as_json: JsonOption = False,
) -> None:
    """List the subjects, by name."""
    from vultus.gallery.store import Store

    with Store.open(gallery) as store:
        state, page = store.state(), store.subjects(search, offset, _limit(limit, as_json))
    if as_json:
        listed = [{"subject": subject.name, "id": subject.id, "faces": subject.faces} for subject in page.subjects]
        show_json({"pack": state.pack.name, "faces": state.faces, "total": page.total, "subjects": listed})
        return
    show_table(["Subject", "Faces"], [(subject.name, subject.faces) for subject in page.subjects])
    show(f"{state.subjects:,} subjects, {_faces(state.faces)}, pack {state.pack.name}")
    if len(page.subjects) < page.total:
        say(f"Showing {len(page.subjects):,} of {page.total:,}; see --search, --offset and --limit")


@gallery_app.command("show")
def show_gallery(
    gallery: GalleryArgument,
    subject: Annotated[str | None, typer.Argument(metavar="[SUBJECT]")] = None,
    as_json: JsonOption = False,
) -> None:
    """Show a subject's faces and labels, or without one, the gallery's pack and size."""
    from vultus.gallery.store import Store
    from vultus.workflows.gallery_upkeep import show_subject

    with Store.open(gallery) as store:
        state, shown = store.state(), None if subject is None else show_subject(store, subject)
    if as_json:
        show_json(shown or state)
    elif shown is None:
        own = state.calibration_id and f"the gallery's own ({state.calibration_id[:12]})"
        show(f"Subjects     {state.subjects:,}\nFaces        {state.faces:,}")
        show(f"Pack         {state.pack.location} ({state.pack.fingerprint}, {state.pack.dimension} values)")
        show("Calibration  " + (own or "the pack's"))
    else:
        rows = [
            (
                face.id,
                face.file if face.time is None else f"{face.file} at {face.time:.1f} s",
                face.kind,
                face.view,
                _whole(face.eye_distance),
                _whole(face.quality),
                ", ".join(f"{name}={value}" for name, value in face.covariates.items()),
            )
            for face in shown.faces
        ]
        headers = ["Face", "File", "Kind", "View", "Eyes, px", "Quality", "Labels"]
        show_table(headers, rows, title=f"{shown.subject} (subject {shown.id} in the audit log)")


@gallery_app.command()
def audit(
    gallery: GalleryArgument,
    subject: Annotated[str | None, typer.Option(metavar="NAME", help="Only records of this subject.")] = None,
    case: Annotated[str | None, typer.Option(help="Only records of this case.")] = None,
    action: Annotated[str | None, typer.Option(help="Only this action, such as search or erase.")] = None,
    limit: LimitOption = None,
    offset: OffsetOption = 0,
    as_json: JsonOption = False,
) -> None:
    """Show the latest records of the audit log, which names subjects only by number."""
    from vultus.gallery.store import Store

    limit = _limit(limit, as_json)
    with Store.open(gallery) as store:
        subject_id = None if subject is None else store.subject(subject).id
        records = store.audit(subject_id, case, action, offset, limit, newest_first=True)[::-1]
    if as_json:
        show_json(records)
        return
    rows = [
        (
            record.sequence,
            record.time[:19].replace("T", " "),
            record.actor,
            record.case,
            record.action,
            _brief(record.subjects),
            ", ".join(f"{name}={_brief(value)}" for name, value in record.details.items()),
        )
        for record in records
    ]
    show_table(["No.", "Time, UTC", "Actor", "Case", "Action", "Subjects", "Details"], rows)
    if len(records) == limit:
        say(f"Showing the latest {limit:,}; see --offset and --limit")


def _brief(value: object) -> str:
    if isinstance(value, list | tuple):
        return " ".join(map(_brief, value[:5])) + (f" and {len(value) - 5:,} more" if len(value) > 5 else "")
    text = f"{value:.3g}" if isinstance(value, float) else str(value)
    return text if len(text) <= 24 else f"{text[:16]}…"


@gallery_app.command()
def erase(
    gallery: GalleryArgument,
    subject: Annotated[str | None, typer.Argument(metavar="[SUBJECT]")] = None,
    face: Annotated[
        int | None,
        typer.Option(min=1, max=2**62, metavar="ID", help="Only this face, as `gallery show` numbers it."),
    ] = None,
    yes: YesOption = False,
    case: CaseOption = None,
    as_json: JsonOption = False,
) -> None:
    """Erase a subject or one face, leaving nothing of them in the gallery's files."""
    from vultus.gallery.store import Store

    with Store.open(gallery) as store:
        if face is not None:
            stored = store.faces([face]).get(face)
            if stored is None or (subject is not None and store.subject(subject).id != stored.subject_id):
                raise InputError(f"{store.name}: {'there is' if subject is None else f'{subject} has'} no face {face}")
            name = store.names([stored.subject_id]).get(stored.subject_id)
            confirm(f"Erase face {face} ({stored.source.name}) of {name}?", yes)
            erased = store.erase_face(face, case=case)
        elif subject is not None:
            name = subject
            confirm(f"Erase {name} and their {_faces(store.subject(name).faces)}?", yes)
            erased = store.erase_subject(name, case=case)
        else:
            raise InputError("name a SUBJECT to erase, or a face with --face ID")
    if as_json:
        show_json(erased)
    elif erased.subject_gone:
        show(f"Erased {name} and their {_faces(erased.faces)}")
    else:
        show(f"Erased face {face} of {name}")


@gallery_app.command()
def merge(
    gallery: GalleryArgument,
    keep: Annotated[str, typer.Argument(metavar="KEEP", help="The subject whose name stays.")],
    absorb: Annotated[str, typer.Argument(metavar="ABSORB", help="The subject whose name is erased.")],
    yes: YesOption = False,
    case: CaseOption = None,
    as_json: JsonOption = False,
) -> None:
    """Make one subject of two who are the same person."""
    from vultus.gallery.store import Store

    with Store.open(gallery) as store:
        kept, absorbed = store.subject(keep), store.subject(absorb)
        confirm(f"Give the {_faces(absorbed.faces)} of {absorbed.name} to {kept.name}?", yes)
        merged = store.merge(keep, absorb, case=case)
    if as_json:
        show_json({"subject": merged.name, "id": merged.id, "faces": merged.faces})
    else:
        show(f"{merged.name} now has {_faces(merged.faces)}, and the name {absorbed.name} is erased")
